"""The verdicts on gaps, ratios and parity criteria. Those that share their limits cannot contradict each other.

A value that is not sound has no say, unless the worst case has confidence limits of its own for it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from fairmiss_stats.bounds.worst_case_interval import worst_case_end
from fairmiss_stats.inference.contrasts import (
    OUTSIDE,
    UNDETERMINED,
    WITHIN,
    Contrast,
    Tolerance,
    simultaneous_level,
)
from fairmiss_stats.inference.estimate import Estimate, Status
from fairmiss_stats.inference.intervals import Limits, confidence_limits
from fairmiss_stats.metrics import Span

if TYPE_CHECKING:
    from fairmiss_stats.auditing.target import Target


@dataclass(frozen=True, eq=False)
class Judgement:
    """`ends` are the worst case's lower and upper ends, where they could settle a verdict that the estimate cannot."""

    estimate: Estimate
    gap: Contrast
    conf_level: float
    tolerance: Tolerance
    ends: tuple[Estimate, Estimate] | None
    withheld: bool

    @property
    def _least_status(self) -> Status:
        return Status.WITHHELD if self.withheld else Status.OK

    def interval(self, pairs: Contrast, conf_level: float) -> Span:
        """The estimate's own."""
        limits, (least, most) = confidence_limits(self.estimate, conf_level), self.estimate.family.limits
        low, high = pairs.interval(limits, limits, self.estimate.correlations)
        return np.maximum(low, pairs.compare(least, most)), np.minimum(high, pairs.compare(most, least))

    def safe_interval(self, pairs: Contrast, conf_level: float) -> Span:
        """The one that a verdict may rest on; NaN where there is none."""
        sound, own = self.estimate.sound, confidence_limits(self.estimate, conf_level)
        nothing = Limits(*np.full((4, *sound.shape), np.nan))
        lower, upper = (
            (nothing, nothing) if self.ends is None else (confidence_limits(e, conf_level) for e in self.ends)
        )
        correlations = self.estimate.correlations * (sound[:, None] & sound)
        return pairs.interval(own.where(sound, lower), own.where(sound, upper), correlations)

    def _verdicts(self, pairs: Contrast, simultaneous: bool) -> np.ndarray:
        level = simultaneous_level(self.conf_level, len(self.estimate.levels)) if simultaneous else self.conf_level
        return pairs.verdicts(*self.safe_interval(pairs, level), self.tolerance)

    @cached_property
    def gaps(self) -> tuple[np.ndarray, np.ndarray]:
        """Verdicts and statuses. Among many groups some gap is outside by chance, so that verdict must also hold once
        all the pairs are allowed for."""
        verdict, status = self._verdicts(self.gap, False), np.maximum(*self.gap.sides(self.estimate.status))
        by_chance = (verdict == OUTSIDE) & (self._verdicts(self.gap, True) != OUTSIDE)
        verdict = np.where(by_chance, UNDETERMINED, verdict)
        by_worst_case = (status > Status.WIDENED) & (verdict != UNDETERMINED)
        changed = [by_worst_case, by_chance & (status <= Status.WIDENED)]
        return verdict, np.select(
            changed, [Status.WORST_CASE, Status.MULTIPLICITY], np.maximum(status, self._least_status)
        )

    @cached_property
    def _all_pairs(self) -> np.ndarray:
        return self._verdicts(self.gap.between_all(len(self.estimate.levels)), True)

    def criterion(self, metrics: list[int]) -> tuple[str, Status]:
        """Outside if any pair is, in any of its metrics; within only if all are."""
        found, statuses = self._all_pairs[:, metrics], self.estimate.status[:, metrics]
        sound = np.maximum(*self.gap.between_all(len(statuses)).sides(statuses)) <= Status.WIDENED
        if (found == OUTSIDE).any():
            return OUTSIDE, Status.OK if (found == OUTSIDE)[sound].any() else Status.WORST_CASE
        if (found == WITHIN).all():
            return WITHIN, Status.OK if sound.all() else Status.WORST_CASE
        return UNDETERMINED, max(Status(statuses.max()), self._least_status)


def settling_ends(
    target: Target, estimate: Estimate, kind: type[Contrast], tolerance: Tolerance
) -> tuple[Estimate, Estimate] | None:
    """The worst case's ends, where they could settle a verdict that an unsound estimate cannot."""
    sample, unsound = target.sample, ~estimate.sound
    if tolerance is None or not sample.needs_adjusting or not unsound.any():
        return None
    worst, pairs = target.worst_case, kind.between_all(len(sample.groups))
    low, high = (np.where(unsound, end, estimate.values) for end in (worst.rate_low, worst.rate_high))
    # Sampling error only widens a range, so there is no need to find it where the range itself settles nothing.
    settled, wanted = pairs.verdicts(*pairs.range(low, high), tolerance) != UNDETERMINED, np.zeros_like(unsound)
    for side in (pairs.levels, pairs.references):
        np.logical_or.at(wanted, side, settled)
    if not (wanted := wanted & unsound).any():
        return None
    spans = target.span(sample.outcome), target.span(sample.prediction)
    return (
        worst_case_end(sample, spans, worst.rate_low, -1, wanted, estimate),
        worst_case_end(sample, spans, worst.rate_high, 1, wanted, estimate),
    )
