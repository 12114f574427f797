"""An audit after a follow-up. `follow_up` leads, and the usual estimators stand beside it for comparison."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd

from fairmiss_stats.auditing import bounds
from fairmiss_stats.auditing.analysis import Analysis
from fairmiss_stats.auditing.chasing.plan import (
    Chase,
    as_written,
    check_chase_options,
    match_plan,
    planned_rows,
    unplanned,
)
from fairmiss_stats.auditing.chasing.two_phase import TwoPhaseFit
from fairmiss_stats.auditing.diagnostics import diagnostics, people_behind
from fairmiss_stats.auditing.facts import AuditFacts, FollowUpFacts
from fairmiss_stats.auditing.fit import Fit
from fairmiss_stats.auditing.judgement import Judgement
from fairmiss_stats.auditing.options import FOLLOW_UP, AuditOptions
from fairmiss_stats.auditing.part import Part
from fairmiss_stats.auditing.predictions import COMPLETE_DATA
from fairmiss_stats.auditing.roles import Table
from fairmiss_stats.auditing.target import Target
from fairmiss_stats.auditing.tidy import Block
from fairmiss_stats.bounds.solvers import SOLVERS
from fairmiss_stats.bounds.worst_case import Ranges
from fairmiss_stats.bounds.worst_case_interval import worst_case_end
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.inference.contrasts import Contrast, Difference, Ratio
from fairmiss_stats.inference.estimate import Status
from fairmiss_stats.inference.intervals import Limits, confidence_limits
from fairmiss_stats.metrics import Role

_BESIDE = ("rates", "gaps", "ratios", "parity")
_INSTEAD = (
    "sensitivity",
    "tipping",
    "ratio_sensitivity",
    "ratio_tipping",
    "calibration",
    "thresholds",
    "threshold_gaps",
)
_ASSUMES = "Nothing about the missing values. The chased rows are a sample, so it allows for sampling error."


@dataclass(frozen=True, eq=False, kw_only=True)
class TwoPhaseTarget(Target):
    """Its `aipw` is `follow_up`, and its worst case is over the rows that were not found."""

    judges_worst_case = False

    chase: Chase

    @cached_property
    def fits(self) -> list[Fit]:
        return [TwoPhaseFit(self.name, self.table, each, chase=self.chase) for each in self.splits]

    @cached_property
    def adjusted(self) -> bool:
        return True

    def needing(self, needs: frozenset[Role]) -> Sample:
        return [part for part in self.fit.parts if needs <= part.needs][-1].sample

    @cached_property
    def worst_case(self) -> Ranges:
        solve = SOLVERS[self.table.family].worst_case

        def ranges(part: Part) -> Ranges:
            return solve(part.sample, self.span(part.sample.outcome), self.span(part.sample.prediction))

        masks = [part.metrics for part in self.fit.parts]
        return Ranges.mean([Ranges.by_metric(masks, [ranges(part) for part in fit.parts]) for fit in self.fits])

    @cached_property
    def worst_case_limits(self) -> list[Limits]:
        """Of its lower and its upper ends."""
        estimate, conf_level, limits = self.estimate("aipw"), self.table.options.conf_level, []
        for sign, ends in ((-1, self.worst_case.rate_low), (1, self.worst_case.rate_high)):
            found = estimate
            for part in (part for part in self.fit.parts if part.sample.needs_adjusting):
                spans = self.span(part.sample.outcome), self.span(part.sample.prediction)
                end = worst_case_end(part.sample, spans, ends, sign, ~np.isnan(ends) & part.metrics, estimate)
                end = replace(end, df=np.minimum(end.df, estimate.df), unseen_variance=estimate.unseen_variance)
                end = replace(end, status=np.where(estimate.status == Status.FEW_CHASED, estimate.status, end.status))
                found = found.with_metrics(part.metrics, end)
            limits.append(confidence_limits(found, conf_level))
        return limits


@dataclass(frozen=True, eq=False, kw_only=True)
class FollowedTarget(Target):
    """The updated table as the usual estimators see it."""

    chase: Chase

    @cached_property
    def two_phase(self) -> TwoPhaseTarget:
        """The design needs no covariate, so it sees no column without a role."""
        table = self.table
        options = replace(table.options, estimators=["aipw"], propensity=None)
        table = replace(table, frame=table.frame[list(table.roles)], options=options, known_propensities=None)
        return TwoPhaseTarget(self.name, table, self.splits, chase=self.chase)

    def on(self, table: Table) -> Target:
        return FollowedTarget(self.name, table, self.splits, chase=self.chase)

    def leading_judgement(self, kind: type[Contrast] = Difference) -> Judgement:
        return self.two_phase.leading_judgement(kind)


def _worst_case(target: FollowedTarget, kind: type[Contrast]) -> Iterator[Block]:
    """The range over every filling of the whole table still holds, and at times is the narrower."""
    pairs, two_phase = kind.from_reference(target.table.groups), target.two_phase
    lower, upper = two_phase.worst_case_limits
    low, high = pairs.interval(lower, upper, two_phase.estimate("aipw").correlations)
    least, most = target.worst_case.between(pairs)
    low, high = np.fmin(np.fmax(low, least), most), np.fmax(np.fmin(high, most), least)
    assumes = np.where((low == least) & (high == most), "Nothing.", _ASSUMES)
    block = {"method": "worst_case", "low": low, "high": high, "assumes": assumes}
    yield bounds.bounded(target, block | {"unless": bounds.why_no_worst_case(target.table)}, kind)


def _diagnostics(target: FollowedTarget) -> Iterator[Block]:
    """Reports hide figures by these counts, so they are of the fewest people that any estimator rests on."""
    used = people_behind(target.two_phase)
    for block in diagnostics(target):
        own = used.get(str(block["name"]))
        yield block if own is None else {**block, "value": np.where(own > 0, own, block["value"])}


class FollowUpAnalysis(Analysis):
    def __init__(
        self, frame: pd.DataFrame, options: AuditOptions, plan: pd.DataFrame, unsliced: pd.DataFrame | None
    ) -> None:
        check_chase_options(options, planning=False)
        super().__init__(frame, options, None, unsliced, keep_rows=True)
        self._plan = as_written(plan, self.roles.options)
        self._rows = planned_rows(self._plan, self.roles)
        self.targets  # noqa: B018 (a plan that does not match is refused at once)
        for name, kind in (("bounds", Difference), ("ratio_bounds", Ratio)):
            if name in self._recipes:
                self._recipes[name] = (partial(_worst_case, kind=kind), self._recipes[name][1])
        self._recipes["diagnostics"] = (_diagnostics, self._recipes["diagnostics"][1])
        self._recipes["gamma_scale"] = (lambda _target: (), self._recipes["gamma_scale"][1])

    @cached_property
    def targets(self) -> list[FollowedTarget]:  # type: ignore[override]
        """A plan serves one. Unlike a column's, a model's deployed predictions are lost once features are filled."""
        names = list(self.predictions.by_target) if self.roles.options.prediction is not None else [COMPLETE_DATA]
        samples = {name: Target(name, self.roles, self.splits).sample for name in names}
        name = min(names, key=lambda each: unplanned(self._rows, samples[each]))
        chase = match_plan(self._plan, self._rows, self.roles, samples[name])
        return [FollowedTarget(name, self.roles, self.splits, chase=chase)]

    def _of_target(self, name: str, build: Callable[..., Iterable[Block]], target: Target) -> Iterator[Block]:
        if name not in _INSTEAD:
            yield from super()._of_target(name, build, target)
        if name in (*_BESIDE, *_INSTEAD):
            for block in super()._of_target(name, build, self.targets[0].two_phase):
                yield {**block, "estimator": FOLLOW_UP}

    def facts(self) -> AuditFacts:
        facts, chase, usable = super().facts(), self.targets[0].chase, self.targets[0].sample.usable
        rows = (chase.planned, chase.chosen, chase.chosen & ~usable, chase.planned & ~chase.chosen & usable)
        counts = FollowUpFacts(*(int(each.sum()) for each in rows))
        return replace(facts, estimators=[*facts.estimators, FOLLOW_UP], headline=FOLLOW_UP, follow_up=counts)
