"""How groups are compared: the one place where values become gaps or ratios, with their intervals and verdicts.

A contrast's limits come from those of its two values, by the method of variance estimates recovery. If the first value,
a, may fall by d and the second, b, rise by u, and their correlation is r, then

    a - b   may fall by sqrt(d^2 + u^2 - 2 r d u)                              (Newcombe 1998)
    a / b   may fall to the R at which that lower limit of a - R b is 0        (Donner and Zou 2012)

The second needs no logarithm, so it holds where a group has few events or none.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fairmiss_stats.data.groups import Groups
from fairmiss_stats.inference.estimate import Estimate
from fairmiss_stats.inference.intervals import Limits
from fairmiss_stats.metrics import Family, Span

WITHIN, OUTSIDE, UNDETERMINED = "within", "outside", "undetermined"
_LARGEST_RATIO = 1e12
Tolerance = float | np.ndarray | None
"""One for all metrics, or one for each, which is NaN where it has none."""


@dataclass(frozen=True, eq=False)
class Contrast(ABC):
    """`levels` against `references`, pair by pair. It turns ... x groups x metrics into ... x pairs x metrics."""

    levels: np.ndarray
    references: np.ndarray

    @classmethod
    def from_reference(cls, groups: Groups) -> Self:
        return cls(np.array(groups.others), np.full(len(groups) - 1, groups.reference))

    @classmethod
    def between_all(cls, n_groups: int) -> Self:
        return cls(*np.triu_indices(n_groups, 1))

    def sides(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return values[..., self.levels, :], values[..., self.references, :]

    def of(self, values: np.ndarray) -> np.ndarray:
        return self.compare(*self.sides(values))

    def range(self, low: np.ndarray, high: np.ndarray) -> Span:
        """Where each value can lie anywhere from `low` to `high`."""
        (level_low, reference_low), (level_high, reference_high) = self.sides(low), self.sides(high)
        return self.compare(level_low, reference_high), self.compare(level_high, reference_low)

    def interval(self, lower: Limits, upper: Limits, correlations: np.ndarray) -> Span:
        """Each value lies between a `lower` and an `upper` estimate. For a point estimate they are the same."""
        correlation = correlations[self.levels, self.references]
        least, most = self.sides(lower.values - lower.slack), self.sides(upper.values + upper.slack)
        falls, rises = self.sides(lower.values - lower.low), self.sides(upper.high - upper.values)
        low = self.lower_limit(least[0], falls[0], most[1], rises[1], correlation)
        return low, self.inverse(self.lower_limit(least[1], falls[1], most[0], rises[0], correlation))

    def verdicts(self, low: np.ndarray, high: np.ndarray, tolerance: Tolerance) -> np.ndarray:
        """The tolerance is on the `centred` scale."""
        return verdicts(self.centred(low), self.centred(high), tolerance)

    @staticmethod
    @abstractmethod
    def compare(first: np.ndarray, second: np.ndarray) -> np.ndarray: ...

    @staticmethod
    @abstractmethod
    def inverse(contrast: np.ndarray) -> np.ndarray:
        """With the two sides exchanged."""

    @staticmethod
    @abstractmethod
    def centred(contrast: Any) -> Any:
        """On the scale where equal values give 0, and exchanging them changes the sign."""

    @staticmethod
    @abstractmethod
    def lower_limit(a: np.ndarray, fall: np.ndarray, b: np.ndarray, rise: np.ndarray, r: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def std_errors(self, estimate: Estimate) -> np.ndarray: ...


class Difference(Contrast):
    @staticmethod
    def compare(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return first - second

    @staticmethod
    def inverse(contrast: np.ndarray) -> np.ndarray:
        return 0.0 - contrast

    @staticmethod
    def centred(contrast: Any) -> Any:
        return contrast

    @staticmethod
    def lower_limit(a: np.ndarray, fall: np.ndarray, b: np.ndarray, rise: np.ndarray, r: np.ndarray) -> np.ndarray:
        return a - b - np.sqrt(np.maximum(fall**2 + rise**2 - 2 * r * fall * rise, 0))

    def variances(self, covariance: np.ndarray) -> np.ndarray:
        own = np.add(*self.sides(np.einsum("ggm->gm", covariance)))
        return np.maximum(own - 2 * covariance[self.levels, self.references], 0)

    def std_errors(self, estimate: Estimate) -> np.ndarray:
        variances = self.variances(estimate.covariance) + np.add(*self.sides(estimate.padding))
        return np.where(np.isnan(self.of(estimate.std_errors)), np.nan, np.sqrt(variances))


class Ratio(Contrast):
    """Of values that cannot be negative. A positive value over 0 is infinite, and 0 over 0 is NaN."""

    @staticmethod
    def compare(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.abs(np.maximum(first, 0) / np.maximum(second, 0))

    @staticmethod
    def inverse(contrast: np.ndarray) -> np.ndarray:
        return Ratio.compare(np.ones(1), contrast)

    @staticmethod
    def centred(contrast: Any) -> Any:
        return np.log(np.clip(contrast, 1 / _LARGEST_RATIO, _LARGEST_RATIO))

    @staticmethod
    def lower_limit(a: np.ndarray, fall: np.ndarray, b: np.ndarray, rise: np.ndarray, r: np.ndarray) -> np.ndarray:
        """The least positive root of (b^2 - rise^2) R^2 - 2 (a b - r fall rise) R + a^2 - fall^2."""
        constant, middle = np.maximum(a, fall) ** 2 - fall**2, a * b - r * fall * rise
        root = Ratio.compare(constant, middle + np.sqrt(np.maximum(middle**2 - constant * (b**2 - rise**2), 0)))
        return np.where((constant == 0) & ~np.isnan(middle), 0, root)

    def std_errors(self, estimate: Estimate) -> np.ndarray:
        """By the delta method."""
        (a, b), (error_a, error_b) = self.sides(estimate.values), self.sides(estimate.std_errors)
        b = np.where(b > 0, b, np.nan)
        covariance = estimate.covariance[self.levels, self.references]
        return np.sqrt(np.maximum(error_a**2 - 2 * (a / b) * covariance + (a / b * error_b) ** 2, 0)) / b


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


def verdicts(low: np.ndarray, high: np.ndarray, tolerance: Tolerance) -> np.ndarray:
    if tolerance is None:
        return np.full(np.shape(low), UNDETERMINED)
    within, outside = (low >= -tolerance) & (high <= tolerance), (low > tolerance) | (high < -tolerance)
    return np.where(within, WITHIN, np.where(outside, OUTSIDE, UNDETERMINED))
