"""The models and estimates of one target, for one set of predictions. Each is made when first needed, and once."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fairmiss_stats.auditing.adjustment import Adjustment, choose_adjustment
from fairmiss_stats.auditing.other_model import OtherModel, adjustment_with_other, plan_with_other, read_other_model
from fairmiss_stats.auditing.part import Part
from fairmiss_stats.auditing.predictions import COMPLETE_DATA, Predictions
from fairmiss_stats.auditing.roles import Table
from fairmiss_stats.auditing.staging import Plan, default_plan, plain_plan
from fairmiss_stats.bounds.sensitivity import tilt_effects
from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.inference import estimators
from fairmiss_stats.inference.augmentation import Entries
from fairmiss_stats.inference.estimate import Estimate
from fairmiss_stats.inference.score_estimates import Weighing, plain_weighing, score_estimate
from fairmiss_stats.metrics import Role
from fairmiss_stats.nuisance.censoring import Censoring, fit_censoring
from fairmiss_stats.nuisance.clusters import cluster_covariates, fold_units
from fairmiss_stats.nuisance.crossfit import CrossFit
from fairmiss_stats.nuisance.group_model import group_probabilities
from fairmiss_stats.nuisance.hazards import adaptive_hazard
from fairmiss_stats.nuisance.ordering import dependence
from fairmiss_stats.nuisance.saturated import Saturated
from fairmiss_stats.nuisance.stages import Stage, Step


@dataclass(frozen=True, eq=False)
class Fit:
    target: str
    table: Table
    predictions: Predictions
    _models: dict[Any, Any] = field(default_factory=dict)

    @cached_property
    def sample(self) -> Sample:
        table = self.table
        values = self.predictions.by_target[self.target]
        scale = self.predictions.scale
        scored = None if scale is None else (self.predictions.scores[self.target], scale)
        return Sample(table.family, table.outcome.values, values, table.groups, table.design, scored=scored)

    @cached_property
    def other_model(self) -> OtherModel | None:
        return read_other_model(self.table, self.target)

    @cached_property
    def adjustment(self) -> Adjustment:
        adjustment = choose_adjustment(self.table, self.sample, needs_features=self.target == COMPLETE_DATA)
        adjustment = adjustment_with_other(adjustment, self.other_model, self.table, self.sample)
        if not self.predictions.has_classes:
            # The cut at the median is only a step in the score, which is named itself.
            adjustment = replace(adjustment, unnamed=(Role.GROUP, Role.PREDICTION))
        return adjustment

    @cached_property
    def plain_plan(self) -> Plan:
        return plain_plan(self.sample, self.adjustment, self._dependence)

    @cached_property
    def plan(self) -> Plan:
        """That of `aipw`."""
        if self.table.options.propensity is not None or not self.adjustment.features:
            return self.plain_plan
        plan = default_plan(self.table, self.sample, self.adjustment, self.predictions, self._dependence)
        return plan_with_other(plan, self.table)

    def _dependence(self, stages: Sequence[Stage], before: Sequence[Stage] = ()) -> np.ndarray:
        covariates = (*self.adjustment.covariates, *self.clusters, *(x for each in before for x in each.as_seen))
        if self.saturated:
            return self.saturated.dependence(stages, covariates)
        return dependence(stages, covariates, self.sample.counted, self.table.options.seed)

    @cached_property
    def saturated(self) -> Saturated | None:
        """The models of a table of counts, which take the place of the cross-fitted ones."""
        counts = self.table.design.counts
        return None if counts is None else Saturated(counts * self.sample.counted)

    @cached_property
    def clusters(self) -> tuple[Covariate, ...]:
        return cluster_covariates(self.sample.design) if self.table.options.covariates is None else ()

    @cached_property
    def parts(self) -> list[Part]:
        """Metrics whose needs differ only in roles without holes share a part. The first needs every role."""
        whole = frozenset(role for role in Role if self.sample.seen(role).all())
        needs = [metric.needs | whole for metric in self.sample.family.metrics]
        return [Part(self, each, np.array(needs) == each) for each in dict.fromkeys([frozenset(Role), *needs])]

    @property
    def main(self) -> Part:
        return self.parts[0]

    def estimate(self, estimator: str) -> Estimate:
        """`complete_case` drops every incomplete row, whatever the metric needs."""
        if estimator == "complete_case":
            return estimators.complete_case(self.sample)
        estimate = self.main.estimate(estimator)
        for part in self.parts[1:]:
            estimate = estimate.with_metrics(part.metrics, part.estimate(estimator))
        return estimate

    def weighing(self, estimator: str) -> Weighing:
        """For a sample with scores. It is as large as the table, so it is made again when it is wanted."""
        return self.main.weighing(estimator) if self.main.adjusts(estimator) else plain_weighing(self.sample)

    def score_estimate(self, estimator: str) -> Estimate:
        if (key := ("scores", estimator)) not in self._models:
            self._models[key] = score_estimate(self.weighing(estimator))
        return self._models[key]

    def tilt_effects(self) -> np.ndarray:
        found = (tilt_effects(part.sample, part.fit.entries_to_tilt(part)) for part in self.parts)
        return np.select([part.metrics for part in self.parts], list(found))

    def entries_to_tilt(self, part: Part) -> Entries | None:
        return part.augmented if part.adjusts("aipw") else None

    def crossfit(self, whole_clusters: bool = False) -> CrossFit:
        if ("folds", whole_clusters) not in self._models:
            split = self.clusters and not whole_clusters
            covariates = [*self.adjustment.covariates, *self.clusters]
            together = fold_units(self.sample.design) if split else self.sample.design.clusters
            self._models["folds", whole_clusters] = CrossFit.of(
                self.sample, covariates, self.table.options.seed, together
            )
        return self._models["folds", whole_clusters]

    def hazard(self, step: Step) -> np.ndarray:
        if self.saturated:
            return self.saturated.hazard(step)
        if step.stage.follow_up is not None:
            return self.censoring(step).hazard
        if (key := ("hazard", *_identity(step))) not in self._models:
            self._models[key] = adaptive_hazard(step, self.crossfit(step.stage.whole_clusters))
        return self._models[key]

    def censoring(self, step: Step) -> Censoring:
        if (key := ("censoring", *_identity(step))) not in self._models:
            earlier = [self.hazard(each) for each in step.selecting]
            self._models[key] = fit_censoring(self.sample, step, earlier, self.crossfit())
        return self._models[key]

    def group_probabilities(self, step: Step) -> np.ndarray:
        training = step.reached & self.sample.grouped
        if self.saturated:
            return self.saturated.group_probabilities(self.sample, step.given, training)
        if (key := ("membership", *_identity(step))) not in self._models:
            crossfit = self.crossfit(step.stage.whole_clusters)
            self._models[key] = group_probabilities(self.sample, step.given, training, crossfit)
        return self._models[key]


def _identity(step: Step) -> tuple[Any, ...]:
    """The same for steps of two parts that can share their models."""
    return step.stage.name, step.reached.sum(), step.passed.sum(), *(each.name for each in step.given)
