"""The change in each group's values from one model to another, on the same rows.

A row's influence on the change is its influence on the new value less that on the old, so what the two models share
cancels. The covariance is the design's, of those differences. Imputations and splits are pooled by Rubin's rules.

Where the models disagree on few rows, that variance is itself a count of few events, and is 0 if the sample drew none.
So the interval allows for disagreements that were not drawn. Among n effective rows it adds the variance

    (d z / (n + z^2))^2

where d is what one disagreement adds to the total. For a proportion d is 1, and no disagreement at all then gives the
limits z^2 / (n + z^2), as Wilson's interval does for no events. A loss or a score has no largest d. It gets two
standard deviations of a row's value, times the share of rows on which the models agree exactly, which is mostly 0.
Both values' `unseen_variance` is added too, for rows that would have carried a large weight. The change in a mean is
skewed where few rows make it, and gets the skewed t interval of `intervals`, with Satterthwaite's degrees of freedom.

A gap a is smaller in size than a gap b when (a - b) (a + b) < 0. That is clear when the intervals of both factors
exclude 0, which is an intersection-union test (Berger 1982) and needs no allowance for there being two.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from statistics import NormalDist
from typing import cast

import numpy as np

from fairmiss_stats.inference.contrasts import UNDETERMINED, Difference
from fairmiss_stats.inference.estimate import Estimate
from fairmiss_stats.inference.influence import Influence, differences
from fairmiss_stats.inference.intervals import confidence_limits
from fairmiss_stats.inference.pooling import pool_estimates, with_gravest_status
from fairmiss_stats.metrics import MetricSet, Span

SMALLER, LARGER = "smaller", "larger"
_LEAST_AGREEMENT = 1e-6
"""So that a change which is the same in every row has an interval, and rounding error is never a clear change."""
_FEWEST_DF = 2

Pair = tuple[Estimate, Estimate]
"""The new model's estimate, and the old one's."""


@dataclass(frozen=True, eq=False)
class Change:
    """`estimate` is `new` less `old`."""

    new: Estimate
    old: Estimate
    estimate: Estimate

    def sizes(self, gap: Difference, interval: Span, conf_level: float) -> np.ndarray:
        """Whether each gap is clearly smaller in size than it was, or larger. `interval` is that of its change."""
        low, high = self._sum_interval(gap, conf_level)
        signs = _clear_sign(*interval) * _clear_sign(low, high)
        return np.select([signs < 0, signs > 0], [SMALLER, LARGER], UNDETERMINED)

    def _sum_interval(self, gap: Difference, conf_level: float) -> Span:
        """Of the two gaps, from their own limits. var(a - b) gives their correlation."""
        (a, a_low, a_high), (b, b_low, b_high) = (_gap_limits(each, gap, conf_level) for each in (self.new, self.old))
        var_a, var_b, var_change = (gap.variances(each.covariance) for each in (self.new, self.old, self.estimate))
        scale = 2 * np.sqrt(var_a * var_b)
        r = np.clip(np.divide(var_a + var_b - var_change, scale, out=np.ones_like(scale), where=scale > 0), -1, 1)
        low = gap.lower_limit(a, a - a_low, -b, b - b_low, -r)
        return low, -gap.lower_limit(-a, a_high - a, b, b_high - b, -r)


def paired_change(new: Estimate, old: Estimate, pairs: Sequence[Pair], agreement: float, conf_level: float) -> Change:
    """`new` and `old` are the estimates as they are reported. They were pooled from the `pairs`, which still have
    their influence values. `agreement` is the share of rows in which the models give the same number."""
    z, steps = NormalDist().inv_cdf((1 + conf_level) / 2), _steps(new.family)

    def undrawn(each: Estimate) -> np.ndarray:
        typical = 2 * np.sqrt(each.variances * each.sizes) * max(agreement, _LEAST_AGREEMENT)
        unseen = each.unseen_variance * (steps > 0)
        return (np.where(steps > 0, steps, typical) * z / (each.sizes + z**2)) ** 2 / 2 + unseen

    estimate = replace(
        pool_estimates([_difference(*pair) for pair in pairs]),
        values=new.values - old.values,
        unseen_variance=undrawn(new) + undrawn(old),
        slack=new.slack + old.slack,
    )
    return Change(new, old, with_gravest_status(with_gravest_status(estimate, new), old))


def of_metrics(estimate: Estimate, names: list[str]) -> Estimate:
    places = [estimate.family.names.index(name) for name in names]
    parts = {each.name: getattr(estimate, each.name) for each in fields(estimate)}
    chosen = {name: each[..., places] for name, each in parts.items() if isinstance(each, np.ndarray)}
    family = MetricSet(tuple(estimate.family.metrics[at] for at in places))
    influence = tuple(estimate.influence[at] for at in places)
    return replace(estimate, **chosen, family=family, influence=influence)  # type: ignore[arg-type]


def _difference(new: Estimate, old: Estimate) -> Estimate:
    covariance, skewness, df = np.empty_like(new.covariance), np.zeros_like(new.values), np.minimum(new.df, old.df)
    sides = (cast(Sequence[Influence], each.influence) for each in (new, old))
    for at, influence in enumerate(differences(*sides)):
        covariance[:, :, at] = influence.covariance()
        if not _steps(new.family)[at] and influence.design.counts is None:
            skewness[:, at], tail_df = influence.shape()
            df[:, at] = np.minimum(df[:, at], np.maximum(tail_df, _FEWEST_DF))
    return replace(
        new,
        family=_of_changes(new.family),
        values=new.values - old.values,
        covariance=covariance,
        df=df,
        skewness=skewness,
        influence=(None,) * len(new.influence),
        pads_errors=False,
    )


def _steps(family: MetricSet) -> np.ndarray:
    """For a metric that counts predicted classes, the most that a row adds by changing its class. Otherwise 0."""
    counts = [each.name == "net_benefit" or (each.is_proportion and bool(each.numerator)) for each in family.metrics]
    return np.where(counts, np.abs(family.limits).max(axis=0), 0)


def _of_changes(family: MetricSet) -> MetricSet:
    """The same metrics, with the limits that their changes have."""
    widths = family.limits[1] - family.limits[0]
    metrics = (replace(each, limits=(-width, width)) for each, width in zip(family.metrics, widths, strict=True))
    return MetricSet(tuple(metrics))


def _gap_limits(estimate: Estimate, gap: Difference, conf_level: float) -> tuple[np.ndarray, ...]:
    limits = confidence_limits(estimate, conf_level)
    return gap.of(estimate.values), *gap.interval(limits, limits, estimate.correlations)


def _clear_sign(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return (low > 0).astype(int) - (high < 0)
