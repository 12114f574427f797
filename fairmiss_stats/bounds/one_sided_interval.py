"""Sampling error around the one-sided bounds, so that they hold for the population.

An end is a smooth function of its group's totals, partly through the caps, which are seen rates. Its influence values
give its variance under the design, and that gives Wilson limits. A cap from few rows, or near 0 or 1, can rise further
than its variance says. With d the distance to its own Wilson limit, v its variance, q the quantile and b the end's
derivative in it, the end's squared reach grows by

    b^2 max(d^2 - q^2 v, 0)

As for the worst case, each end has two-sided limits, which is a little wider than Imbens and Manski (2004).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairmiss_stats.bounds.one_sided import End, MonotoneSelection
from fairmiss_stats.inference.contrasts import Contrast
from fairmiss_stats.inference.estimate import Estimate, Status
from fairmiss_stats.inference.estimators import complete_case
from fairmiss_stats.inference.influence import Contributions, totals_covariance
from fairmiss_stats.inference.intervals import Limits, confidence_limits, t_quantile
from fairmiss_stats.inference.overlap import FEWEST_EFFECTIVE_ROWS, FEWEST_IN_DENOMINATOR
from fairmiss_stats.metrics import Span


@dataclass(frozen=True, eq=False)
class SampledEnds:
    selection: MonotoneSelection

    def interval(self, pairs: Contrast, conf_level: float) -> Span:
        """NaN where a group has too few effective rows."""
        lower, upper = (self._limits(side, conf_level) for side in range(2))
        # The low end of a contrast joins its level's lower end to its reference's upper end, and the high end the rest.
        deviations = np.sqrt(np.maximum(np.einsum("gsgsm->gsm", self._covariance), 0))
        scale = deviations[:, None, 0] * deviations[None, :, 1]
        across = np.divide(self._covariance[:, 0, :, 1], scale, out=np.zeros_like(scale), where=scale > 1e-14)
        across = np.clip(across, -1, 1)
        return pairs.interval(lower, upper, across)[0], pairs.interval(lower, upper, across.swapaxes(0, 1))[1]

    @cached_property
    def _ends(self) -> list[End]:
        return [self.selection.end(sign, self.selection.caps) for sign in (-1, 1)]

    @cached_property
    def _covariance(self) -> np.ndarray:
        """Groups x ends x groups x ends x metrics."""
        sample, (rows, groups, kinds) = self.selection.sample, self.selection.entries
        influence, weights = np.stack([end.influence for end in self._ends], axis=2), sample.design.weights[rows, None]
        by_metric = (
            Contributions(rows, groups, weights * influence[groups, kinds, :, at]) for at in range(influence.shape[3])
        )
        return np.stack([totals_covariance(sample.design, each, len(sample.groups)) for each in by_metric], axis=-1)

    @cached_property
    def _everyone(self) -> tuple[Estimate, np.ndarray]:
        """An estimate with the effective sizes and degrees of freedom of whole groups, and the groups' weights."""
        zeros = np.zeros(len(self.selection.sample.outcome))
        sample = replace(self.selection.sample, outcome=zeros, prediction=zeros)
        return complete_case(sample), sample.totals(sample.design.weights[sample.usable_rows]).sum(axis=1)

    @cached_property
    def _seen_rates(self) -> list[Estimate]:
        """For each class and then the whole group. With the capped outcome as the prediction, a cap is a selection
        rate."""
        sample = self.selection.sample
        capped = (sample.outcome == self.selection.capped_outcome).astype(float)
        pools = sample.prediction == 0, sample.prediction == 1, sample.counted
        return [complete_case(replace(sample, prediction=np.where(pool, capped, np.nan))) for pool in pools]

    def _cap_excess(self, conf_level: float) -> np.ndarray:
        """Groups x classes: max(d^2 - q^2 v, 0)."""
        at, found = self.selection.sample.family.names.index("selection_rate"), []
        for rate in self._seen_rates:
            rise = confidence_limits(rate, conf_level).high - rate.values
            allowed_for = np.nan_to_num(t_quantile((1 + conf_level) / 2, rate.df) ** 2 * rate.variances)
            found.append(np.fmax(rise**2 - allowed_for, 0)[:, at])
        return np.where(self.selection.has_own_cap, np.column_stack(found[:2]), found[2][:, None])

    def _sizes(self, end: End) -> np.ndarray:
        """Effective rows in the denominators."""
        everyone, weights = self._everyone
        return end.denominators * (everyone.sizes.max(axis=1) / np.where(weights > 0, weights, np.inf))[:, None]

    @property
    def thin(self) -> np.ndarray:
        """Groups x metrics: where a denominator is too small for a verdict. It still has limits, since a count of
        outcomes that decided which limits are given would bias those that are."""
        return np.minimum(*map(self._sizes, self._ends)).round(6) < FEWEST_IN_DENOMINATOR

    def _limits(self, side: int, conf_level: float) -> Limits:
        end, everyone = self._ends[side], self._everyone[0]
        sizes, none = self._sizes(end), np.zeros(end.values.shape)
        sound = (everyone.sizes.max(axis=1, keepdims=True).round(6) >= FEWEST_EFFECTIVE_ROWS) & (sizes > 0)
        estimate = replace(
            everyone,
            values=end.values,
            covariance=self._covariance[:, side, :, side],
            status=np.where(sound, Status.OK, Status.UNDEFINED),
            sizes=sizes,
            unvaried=none > 0,
        )
        limits = confidence_limits(estimate, conf_level)
        on_caps = np.einsum("gcm,gc->gm", end.cap_slopes**2, self._cap_excess(conf_level))
        fall, rise = (np.sqrt((limit - end.values) ** 2 + on_caps) for limit in (limits.low, limits.high))
        return Limits(end.values, np.maximum(end.values - fall, 0), np.minimum(end.values + rise, 1), none)
