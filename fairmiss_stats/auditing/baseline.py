"""An earlier model as a second target on the same table, and the paired changes from it to the audited one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.adjustment import Adjustment
from fairmiss_stats.auditing.fit import Fit
from fairmiss_stats.auditing.imputation import pooled_like
from fairmiss_stats.auditing.judgement import Judgement
from fairmiss_stats.auditing.other_model import OtherModel, baseline_predictions, baseline_table
from fairmiss_stats.auditing.score_target import ScoreTarget
from fairmiss_stats.auditing.target import Target
from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.data.codebook import with_plain_types
from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.data.labels import finite_numbers
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.inference.changes import Change, Pair, of_metrics, paired_change
from fairmiss_stats.inference.contrasts import Difference
from fairmiss_stats.inference.estimate import Estimate
from fairmiss_stats.inference.estimators import complete_case
from fairmiss_stats.inference.pooling import pool_estimates
from fairmiss_stats.inference.score_estimates import plain_weighing, score_estimate
from fairmiss_stats.metrics import Role
from fairmiss_stats.nuisance.stages import Step


@dataclass(frozen=True, eq=False, kw_only=True)
class BaselineFit(Fit):
    """Where both models have the same holes it takes the `audited` one's adjustment, so that rows have the same weights
    in both, and the change is that of the predictions alone."""

    audited: Fit

    @cached_property
    def other_model(self) -> OtherModel:
        return OtherModel.of(self.audited.table, self.audited.predictions, self.target)

    @cached_property
    def same_holes(self) -> bool:
        return np.array_equal(self.sample.seen(Role.PREDICTION), self.audited.sample.seen(Role.PREDICTION))

    @cached_property
    def adjustment(self) -> Adjustment:
        if not self.same_holes:
            return super().adjustment
        theirs, own = self.audited.adjustment, self.audited.other_model
        assert own is not None
        if np.array_equal(self.sample.prediction, self.audited.sample.prediction, equal_nan=True):
            return theirs

        def exchanged(covariates: Sequence[Covariate]) -> tuple[Covariate, ...]:
            plain = (replace(each, role=None) if each.role is Role.PREDICTION else each for each in covariates)
            return tuple(replace(x, role=Role.PREDICTION) if x.name == own.value_name else x for x in plain)

        stages = tuple(replace(each, shows=exchanged(each.shows)) for each in theirs.stages)
        if any(each.role is Role.PREDICTION for stage in theirs.stages for each in stage.shows) and not any(
            each.role is Role.PREDICTION for stage in stages for each in stage.shows
        ):
            return super().adjustment  # covariates were named without the baseline, which still needs its stage
        return replace(theirs, covariates=exchanged(theirs.covariates), stages=stages)

    @property
    def _shares_models(self) -> bool:
        return self.adjustment.error is self.audited.adjustment.error and self.audited.plan.features is None

    def hazard(self, step: Step) -> np.ndarray:
        return self.audited.hazard(step) if self._shares_models else super().hazard(step)

    def group_probabilities(self, step: Step) -> np.ndarray:
        return self.audited.group_probabilities(step) if self._shares_models else super().group_probabilities(step)


@dataclass(frozen=True, eq=False, kw_only=True)
class BaselineTarget(Target):
    """It has a fit beside each of the `audited` target's."""

    audited: Target

    @cached_property
    def fits(self) -> list[Fit]:
        return [BaselineFit(self.name, self.table, self.splits[0], audited=fit) for fit in self.audited.fits]


@dataclass(frozen=True, eq=False)
class Comparison:
    """Two models, in the `metrics` that both have of one kind: those of the predictions, or of the scores."""

    new: Target
    old: Target
    metrics: list[str]
    _changes: dict[str, Change] = field(default_factory=dict)

    def change(self, estimator: str) -> Change:
        estimator = estimator if self.new.adjusted or self.old.adjusted else "complete_case"
        if estimator not in self._changes:
            reported, pairs = self._estimates(estimator)
            new, old = (of_metrics(each, self.metrics) for each in reported)
            pairs = [(of_metrics(one, self.metrics), of_metrics(other, self.metrics)) for one, other in pairs]
            people = self.new.sample.design.n_people
            agreement = 1 - people(self.differing(self.of_scores)) / max(people(self._both_known), 1)
            self._changes[estimator] = paired_change(new, old, pairs, agreement, self.new.table.options.conf_level)
        return self._changes[estimator]

    def judgement(self, estimator: str) -> Judgement:
        """Of the change in each gap against the tolerance."""
        new, withheld = self.new, self.new.withheld or self.old.withheld
        tolerance = new.tolerances[self.places(new)] if isinstance(new, ScoreTarget) else new.tolerance(Difference)
        estimate, conf_level = self.change(estimator).estimate, new.table.options.conf_level
        return Judgement(estimate, new.gap, conf_level, None if withheld else tolerance, None, withheld)

    def differing(self, in_scores: bool) -> np.ndarray:
        """The rows on which the models are known to differ."""
        new, old = self.new.sample, self.old.sample
        return self._both_known & (new.scores != old.scores if in_scores else new.prediction != old.prediction)

    @property
    def _both_known(self) -> np.ndarray:
        return self.new.sample.seen(Role.PREDICTION) & self.old.sample.seen(Role.PREDICTION)

    def places(self, target: Target) -> list[int]:
        return [target.metrics.names.index(name) for name in self.metrics]

    @property
    def of_scores(self) -> bool:
        return isinstance(self.new, ScoreTarget)

    def _estimates(self, estimator: str) -> tuple[Pair, list[Pair]]:
        """As they are reported, and for each split or imputation."""
        new, old = self.new, self.old
        if estimator == "complete_case":
            both = new.sample.usable & old.sample.usable
            earlier = self._plain(old.sample.among(both))
            pairs = [(self._plain(fit.sample.among(both)), earlier) for fit in new.fits]
            return (pool_estimates([each for each, _ in pairs]), earlier), pairs
        if estimator == "mi":
            pairs = [(self._plain(one), self._plain(other)) for one, other in self._completed()]
            return (new.estimate("mi"), pooled_like([each for _, each in pairs], self._fitted(old.fit, "aipw"))), pairs
        fits = zip(new.fits, old.fits, strict=True)
        pairs = [(self._fitted(one, estimator), self._fitted(other, estimator)) for one, other in fits]
        return (new.estimate(estimator), old.estimate(estimator)), pairs

    def _plain(self, sample: Sample) -> Estimate:
        estimate = score_estimate(plain_weighing(sample)) if self.of_scores else complete_case(sample)
        return self.new.table.doubting_censored(estimate)

    def _fitted(self, fit: Fit, estimator: str) -> Estimate:
        return fit.score_estimate(estimator) if self.of_scores else fit.estimate(estimator)

    def _completed(self) -> Iterator[tuple[Sample, Sample]]:
        """The audited model's completed samples, each beside the same one with the baseline's predictions."""
        target = self.new.of_classes if isinstance(self.new, ScoreTarget) else self.new
        old, rule, frames = self.old.sample, self.old.splits[0].rule, target.table.options.completions
        own, holes = target.fit.other_model, ~old.seen(Role.PREDICTION)
        assert own is not None
        # No regression finds that two columns are the same, so separate draws would make up disagreements.
        same = frames is None and self._both_known.any() and not self.differing(self.of_scores).any()
        for at, (sample, drawn) in enumerate(target.imputed.completed):
            each = replace(old, outcome=sample.outcome, groups=sample.groups)
            if holes.any() and same:
                each = replace(each, prediction=np.where(holes, sample.prediction, old.prediction))
                each = each.with_scores(np.where(holes, sample.scores, old.scores)) if self.of_scores else each
            elif holes.any():
                column = pd.Series(drawn) if frames is None else self._given_column(frames[at])
                values = column.to_numpy() if frames is None and own.scores is None else rule.apply(column)
                each = replace(each, prediction=np.where(holes, values, old.prediction))
                if old.scored:
                    scores = old.scale.turned(finite_numbers(column, "baseline"))
                    each = each.with_scores(np.where(holes, scores, old.scores))
            yield sample, each

    def _given_column(self, completed: pd.DataFrame) -> pd.Series:
        name = self.old.table.options.prediction
        if (~self.old.sample.seen(Role.PREDICTION) & self.old.table.frame[name].notna().to_numpy()).any():
            raise FairmissError(
                "Some of the baseline's predictions were made from incomplete features, and the completed tables "
                "cannot say what they would have been. Leave out the completions, or --baseline."
            )
        if name not in completed or completed[name].hasnans:
            raise FairmissError(f"A completed table still lacks the baseline, {str(name)!r}. Impute that too.")
        return with_plain_types(completed[[name]])[name]


@dataclass(frozen=True, eq=False)
class Baseline:
    """`comparisons` are by target. `slips` withhold the verdicts on changes, and no others."""

    comparisons: dict[str, list[Comparison]]
    slips: list[str]

    @classmethod
    def of(cls, targets: Sequence[Target]) -> Baseline:
        table = baseline_table(targets[0].table)
        predictions = baseline_predictions(table)
        slips = [
            f"The baseline {str(table.options.prediction)!r} may not be what was meant. {slip} Options apply to both "
            "models: to mend the baseline alone, use --query."
            for slip in predictions.slips
        ]
        pairs = ((new, BaselineTarget(new.name, table, [predictions], audited=new)) for new in targets)
        return cls({new.name: _comparisons(new, old) for new, old in pairs}, slips)


def _comparisons(new: Target, old: Target) -> list[Comparison]:
    if new.table.known_propensities is not None and (new.sample.usable != old.sample.usable).any():
        raise FairmissError(
            "A known propensity is one model's chance of a usable row, but the baseline has other holes than the "
            "prediction. Leave out --propensity, or --baseline."
        )
    found = []
    if new.splits[0].has_classes and old.splits[0].has_classes:
        found.append(Comparison(new, old, new.metrics.names))
    if new.scores and old.scores:
        # Net benefits at two thresholds, as two medians are, put different costs on a false positive.
        shared = [each.name for each in new.scores.metrics.metrics if each in old.scores.metrics.metrics]
        found.append(Comparison(new.scores, old.scores, shared))
    if not found:
        raise FairmissError(
            "One model gives only classes, and the other a score with no threshold, so they have no metric in "
            "common. Give --threshold: a number, or median."
        )
    return found
