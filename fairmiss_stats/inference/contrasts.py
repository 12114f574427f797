"""How groups are compared: the one place where values become gaps, with their intervals and verdicts.

A gap's limits come from those of its two values, by the method of variance estimates recovery (Newcombe 1998). If the
first may fall by d and the second rise by u, and their correlation is r, the gap may fall by sqrt(d^2 + u^2 - 2 r d u).
"""

from dataclasses import dataclass

import numpy as np

from fairmiss_stats.data.groups import Groups
from fairmiss_stats.inference.estimate import Estimate
from fairmiss_stats.inference.intervals import Limits
from fairmiss_stats.metrics import Family, Span

WITHIN, OUTSIDE, UNDETERMINED = "within", "outside", "undetermined"


@dataclass(frozen=True, eq=False)
class Difference:
    """`levels` minus `references`, pair by pair. It turns ... x groups x metrics into ... x pairs x metrics."""

    levels: np.ndarray
    references: np.ndarray

    @classmethod
    def from_reference(cls, groups: Groups) -> "Difference":
        return cls(np.array(groups.others), np.full(len(groups) - 1, groups.reference))

    @classmethod
    def between_all(cls, n_groups: int) -> "Difference":
        return cls(*np.triu_indices(n_groups, 1))

    def sides(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return values[..., self.levels, :], values[..., self.references, :]

    def of(self, values: np.ndarray) -> np.ndarray:
        return np.subtract(*self.sides(values))

    def range(self, low: np.ndarray, high: np.ndarray) -> Span:
        """Where each value can lie anywhere from `low` to `high`."""
        (level_low, reference_low), (level_high, reference_high) = self.sides(low), self.sides(high)
        return level_low - reference_high, level_high - reference_low

    def variances(self, covariance: np.ndarray) -> np.ndarray:
        own = np.add(*self.sides(np.einsum("ggm->gm", covariance)))
        return np.maximum(own - 2 * covariance[self.levels, self.references], 0)

    def std_errors(self, estimate: Estimate) -> np.ndarray:
        variances = self.variances(estimate.covariance) + np.add(*self.sides(estimate.padding))
        return np.where(np.isnan(self.of(estimate.std_errors)), np.nan, np.sqrt(variances))

    def interval(self, lower: Limits, upper: Limits, correlations: np.ndarray) -> Span:
        """Each value lies between a `lower` and an `upper` estimate. For a point estimate they are the same."""
        correlation = correlations[self.levels, self.references]
        low, high = self.range(lower.values - lower.slack, upper.values + upper.slack)
        falls, rises = self.sides(lower.values - lower.low), self.sides(upper.high - upper.values)

        def reach(fall: np.ndarray, rise: np.ndarray) -> np.ndarray:
            return np.sqrt(np.maximum(fall**2 + rise**2 - 2 * correlation * fall * rise, 0))

        return low - reach(falls[0], rises[1]), high + reach(falls[1], rises[0])


def largest_gap(values: np.ndarray) -> float:
    """Between two groups in any of these metrics (groups x metrics), among the values that are defined."""
    compared = np.count_nonzero(~np.isnan(values), axis=0) >= 2
    return float((np.fmax.reduce(values) - np.fmin.reduce(values))[compared].max()) if compared.any() else np.nan


def parity_values(family: Family, values: np.ndarray) -> dict[str, float]:
    """Each criterion's largest gap. NaN unless every group has all that it compares."""
    chosen = {name: values[:, family.positions(name)] for name in family.criteria}
    return {name: np.nan if np.isnan(some).any() else largest_gap(some) for name, some in chosen.items()}


def largest_gap_limits(low: np.ndarray, high: np.ndarray) -> tuple[float, float]:
    """Projected from simultaneous intervals for the signed gaps. It reaches 0 whenever all of those contain 0."""
    known = ~np.isnan(low + high)
    if not known.any():
        return np.nan, np.nan
    least, most = np.maximum(np.maximum(low, -high), 0)[known].max(), np.maximum(high, -low)[known].max()
    return float(least), float(most)


def simultaneous_level(conf_level: float, n_groups: int, n_metrics: int = 1) -> float:
    """Bonferroni's, for every pair of groups."""
    return 1 - (1 - conf_level) / (n_metrics * n_groups * (n_groups - 1) / 2)


def verdicts(low: np.ndarray, high: np.ndarray, tolerance: float | None) -> np.ndarray:
    if tolerance is None:
        return np.full(np.shape(low), UNDETERMINED)
    within, outside = (low >= -tolerance) & (high <= tolerance), (low > tolerance) | (high < -tolerance)
    return np.where(within, WITHIN, np.where(outside, OUTSIDE, UNDETERMINED))
