"""Finite-sample bounds on the error of a weighted estimate. All of them take the weights to be right."""

from dataclasses import dataclass

import numpy as np

from fairmiss_stats.data.sample import Sample
from fairmiss_stats.inference.influence import group_products, group_sums

_BISECTIONS = 40


@dataclass(frozen=True)
class WeightedRows:
    """Per group, with weights of mean 1: the usable rows, B, D, and the mean and mean square of weighted terms."""

    n: np.ndarray
    largest_weight: np.ndarray
    second_moment: np.ndarray
    means: np.ndarray
    products: np.ndarray

    @classmethod
    def of(cls, sample: Sample, weights: np.ndarray) -> WeightedRows:
        groups, n_groups, people = sample.usable_groups, len(sample.groups), sample.usable_people
        sums = np.bincount(groups, weights, n_groups)
        n = np.where(sums > 0, sample.n_usable, np.nan)
        weights = weights * np.nan_to_num(n / np.where(sums > 0, sums, 1))[groups]
        largest = np.zeros(n_groups)
        np.maximum.at(largest, groups, weights / people)
        values = sample.terms(sample.usable_rows) * weights[:, None]
        means = group_sums(groups, values, n_groups) / n[:, None]
        products = (
            group_products(groups, sample.design.for_squaring(values, sample.usable_rows), n_groups) / n[:, None, None]
        )
        second_moment = np.bincount(groups, weights**2 / people, n_groups) / n
        return cls(n, np.where(sums > 0, largest, np.nan), second_moment, means, products)

    def variances(self, combinations: np.ndarray) -> np.ndarray:
        """Of weighted combinations of terms, which are groups x metrics x terms."""
        squares = np.einsum("gmt,gtu,gmu->gm", combinations, self.products, combinations)
        return np.maximum(squares - np.einsum("gmt,gt->gm", combinations, self.means) ** 2, 0)


def uniform_radius(
    n: np.ndarray, largest_weight: np.ndarray, second_moment: np.ndarray, pseudo_dimension: int, delta: float
) -> np.ndarray:
    """Each group's sampling term in Theorem 1 of Zhang and Long (2021), for a loss in [0, 1]."""
    d, ratio = pseudo_dimension, second_moment / largest_weight
    complexity = np.log((d + 1) / delta) + (d + 1) * np.log(8 * np.e) + d / 2 * np.log(n / (2 * second_moment))
    return largest_weight * np.sqrt(complexity / (n * ((1 + ratio) * np.log1p(1 / ratio) - 1)))


def error_floor(sample: Sample, rows: WeightedRows) -> np.ndarray:
    """Theorem 2, for each group's gap in error rate or mean absolute error."""
    loss = np.array(sample.family.error, dtype=float)
    variances = rows.variances(np.broadcast_to(loss, (len(rows.n), 1, len(loss))))[:, 0] / rows.n
    return np.sqrt(variances + variances[sample.groups.reference]) / 24


def fixed_model_limits(
    sample: Sample, rows: WeightedRows, smallest: np.ndarray, largest: np.ndarray, delta: float
) -> tuple[np.ndarray, np.ndarray]:
    """The rates theta, between each metric's `smallest` and `largest` value, at which the empirical Bernstein bound
    (Maurer and Pontil 2009) does not reject a mean of 0 for w (N - theta D). A gap spends `delta` on four ends."""
    numerators, denominators = sample.family.numerators, sample.family.denominators
    n, logarithm = rows.n[:, None], np.log(2 / (delta / 4))
    width = rows.largest_weight[:, None] * (largest - smallest) * denominators.max(axis=1)

    def accepts(theta: np.ndarray) -> np.ndarray:
        combinations = numerators - theta[:, :, None] * denominators
        with np.errstate(divide="ignore", invalid="ignore"):
            radius = np.sqrt(2 * rows.variances(combinations) * logarithm / (n - 1)) + 7 * width * logarithm / (
                3 * (n - 1)
            )
        return ~(np.abs(np.einsum("gmt,gt->gm", combinations, rows.means)) > radius)

    def end(limit: np.ndarray) -> np.ndarray:
        inside = sample.family.rates(rows.means)
        outside = np.where(np.isnan(inside), np.nan, limit)
        for _ in range(_BISECTIONS):
            middle = (inside + outside) / 2
            accepted = accepts(middle)
            inside, outside = np.where(accepted, middle, inside), np.where(accepted, outside, middle)
        return outside

    return end(smallest), end(largest)
