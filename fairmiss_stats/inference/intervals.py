"""The one routine that gives a group's value its confidence limits. q is the t quantile, and s the standard error.

A proportion p gets Wilson's interval on the effective sample size p (1 - p) / s^2.

A mean gets a t interval on an exponential scale, since a sample that misses the long tail has a small standard error
too. The limit on the side of the tail lies

    s (exp(a q) - 1) / a

from the estimate, where a is the estimate's skewness. Two thirds of that would cancel the effect to first order (Hall
1992), but a sample understates the skewness of a long tail. For a mean of positive values a is at least s / mean,
which is the log scale.
"""

from dataclasses import dataclass

import numpy as np

from fairmiss_stats.inference.estimate import Estimate, Status

_NO_VARIANCE = 1e-14
_MOST_STRETCH = 2.5


@dataclass(frozen=True, eq=False)
class Limits:
    """Values and the limits of their sampling error, beyond which lies any `slack`. The last two axes are groups and
    metrics."""

    values: np.ndarray
    low: np.ndarray
    high: np.ndarray
    slack: np.ndarray

    def where(self, kept: np.ndarray, other: Limits) -> Limits:
        return Limits(
            *(
                np.where(kept, own, theirs)
                for own, theirs in zip(vars(self).values(), vars(other).values(), strict=True)
            )
        )


def t_quantile(probability: float, df: np.ndarray) -> np.ndarray:
    """NaN without degrees of freedom."""
    from scipy.special import stdtrit

    return stdtrit(np.where(df > 0, df, np.nan), probability)


def confidence_limits(
    estimate: Estimate, conf_level: float, values: np.ndarray | None = None, variances: np.ndarray | None = None
) -> Limits:
    """NaN where the status allows none. `values` and `variances` replace the estimate's own, and may have further
    leading axes."""
    values = estimate.values if values is None else values
    variances = (estimate.variances if variances is None else variances) + estimate.unseen_variance
    quantile, proportions = t_quantile((1 + conf_level) / 2, estimate.df), estimate.family.proportions
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        ends = np.where(
            proportions,
            _wilson(estimate, values, variances, quantile) if proportions.any() else np.nan,
            np.nan if proportions.all() else _skewed_t(estimate, values, variances, quantile),
        )
    # A proportion from a single sampling unit can be anything, which is an interval too.
    has_limits = (estimate.status <= Status.THIN) | (proportions & (estimate.status == Status.SINGLE_UNIT))
    low, high = np.where(has_limits, ends, np.nan)
    return Limits(values, np.minimum(low, values), np.maximum(high, values), estimate.slack)


def _wilson(estimate: Estimate, values: np.ndarray, variances: np.ndarray, quantile: np.ndarray) -> np.ndarray:
    padded = np.clip(values + estimate.unseen_shift, 0, 1)
    spread = padded * (1 - padded)
    sizes = np.where((variances < _NO_VARIANCE) | (spread < _NO_VARIANCE), estimate.sizes, spread / variances)
    sizes = np.where(estimate.unvaried, np.minimum(sizes, estimate.sizes), sizes)
    shrinkage = quantile**2 / sizes
    centre = (values + shrinkage / 2) / (1 + shrinkage)
    half_width = np.sqrt(shrinkage * np.maximum(values * (1 - values), 0) + shrinkage**2 / 4) / (1 + shrinkage)
    return np.stack([np.fmax(centre - half_width, 0), np.fmin(centre + half_width, 1)])


def _skewed_t(estimate: Estimate, values: np.ndarray, variances: np.ndarray, quantile: np.ndarray) -> np.ndarray:
    errors, least = np.sqrt(np.where(variances > 0, variances, np.nan)), estimate.family.limits[0]
    on_log_scale = np.where((least == 0) & (values > 0), errors / values, 0)
    below = _stretched(quantile, np.where(least == 0, -on_log_scale, np.maximum(-estimate.skewness, 0)))
    above = _stretched(quantile, np.maximum(estimate.skewness, on_log_scale))
    return np.stack([np.maximum(values - errors * below, least), values + errors * above])


def _stretched(quantile: np.ndarray, rate: np.ndarray) -> np.ndarray:
    exponent = np.minimum(rate * quantile, _MOST_STRETCH)
    return quantile * np.where(exponent == 0, 1, np.expm1(exponent) / exponent)
