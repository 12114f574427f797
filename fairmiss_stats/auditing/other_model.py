"""The other of two models that are compared: how a baseline is read, and how either is adjusted for the other.

Who is followed up often depends on the model that was in use. So the other model's class and score are covariates.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.adjustment import Adjustment
from fairmiss_stats.auditing.predictions import COMPLETE_DATA, DEPLOYED, Predictions, predict
from fairmiss_stats.auditing.roles import Table
from fairmiss_stats.auditing.selective import unseen_class
from fairmiss_stats.auditing.staging import Plan
from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.data.covariates import Covariate, as_covariate, missing_indicator
from fairmiss_stats.data.labels import class_key, exceeds_two_values, finite_numbers
from fairmiss_stats.data.prediction_rules import ByThreshold
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.metrics import Role
from fairmiss_stats.nuisance.stages import Stage, is_nested

_ITS_CLASS = "(the other model's class)"
_LEAST_SEEN = 0.5
"""How often it is seen where the prediction is not, over how often where that is. Unrelated holes give 1."""


@dataclass(frozen=True, eq=False)
class OtherModel:
    """`values` are its classes or numbers, and `scores` are in the user's terms. Both are NaN where unknown.
    `masked` says that they were hidden in rows with a missing feature."""

    name: str
    values: np.ndarray
    scores: np.ndarray | None
    masked: bool

    @classmethod
    def of(cls, table: Table, predictions: Predictions, target: str) -> OtherModel:
        values, column, scores = predictions.by_target[target], table.options.prediction, None
        if column is not None and isinstance(predictions.rule, ByThreshold) and exceeds_two_values(table.frame[column]):
            scores = np.where(np.isnan(values), np.nan, finite_numbers(table.frame[column], "prediction"))
        elif predictions.scale is not None:
            scores = predictions.scale.turned(predictions.scores[target])
        masked = target == COMPLETE_DATA and not predictions.features_known.all()
        return cls("(model)" if column is None else str(column), values, scores, masked)

    @property
    def seen(self) -> np.ndarray:
        return ~np.isnan(self.values)

    @property
    def value_name(self) -> str:
        return self.name if self.scores is None else _ITS_CLASS

    def covariates(self, n_classes: int) -> list[Covariate]:
        value = as_covariate(pd.Series(self.values, name=self.value_name))[0]
        if n_classes:
            value = Covariate(self.value_name, np.nan_to_num(self.values).astype(np.int8), n_classes)
        return [value] if self.scores is None else [value, as_covariate(pd.Series(self.scores, name=self.name))[0]]


def baseline_table(table: Table) -> Table:
    """The same table, with the two models' parts exchanged."""
    own = table.options
    if own.baseline in table.features and own.prediction is None and own.model is None:
        raise FairmissError(
            f"{str(own.baseline)!r} is the baseline, so it cannot be a learner's feature. Leave it out."
        )
    options = replace(own, prediction=own.baseline, baseline=own.prediction, model=None, learner=None, imputer=None)
    beside_score = own.prediction is None or exceeds_two_values(table.frame[own.prediction])
    if beside_score and _holds_classes(table):
        options = replace(options, threshold=None, lower_is_positive=None)
    return replace(table, options=options)


def _holds_classes(table: Table) -> bool:
    column = table.frame[table.options.baseline]
    if column.dtype.kind in "iuf" and exceeds_two_values(column):
        return False
    return {*map(class_key, column.dropna().unique())} <= {"0", "1", *table.outcome.classes}


def baseline_predictions(table: Table) -> Predictions:
    """Of a `baseline_table`. It has both targets, even where they are the same."""
    name = repr(str(table.options.prediction))
    if not table.frame[table.options.prediction].count():
        raise FairmissError(f"The baseline {name} is missing in every row. Check --baseline, and --na.")
    try:
        made = predict(table)
    except FairmissError as error:
        raise FairmissError(
            f"The baseline {name} must have the form of a prediction, and is read by the same options. If it needs "
            f"others, recode it with --query. {error}"
        ) from None
    scores = {DEPLOYED: made.scores[COMPLETE_DATA]} | made.scores if made.scores else {}
    return replace(made, by_target={DEPLOYED: made.by_target[COMPLETE_DATA]} | made.by_target, scores=scores)


def read_other_model(table: Table, target: str) -> OtherModel | None:
    if table.options.baseline is None:
        return None
    exchanged = baseline_table(table)
    return OtherModel.of(exchanged, baseline_predictions(exchanged), target)


def adjustment_with_other(adjustment: Adjustment, other: OtherModel | None, table: Table, sample: Sample) -> Adjustment:
    """It is a covariate as seen, or a stage where some role is never seen without it, as any column is."""
    if other is None or not _is_adjusted_for(other, table, sample):
        return adjustment
    present = [*adjustment.covariates, *(each for stage in adjustment.stages for each in stage.shows)]
    shows = [
        each
        for each in other.covariates(sample.family.n_classes)
        if not any(np.array_equal(each.values, twin.values) for twin in present)
    ]
    seen, stages = other.seen | ~sample.counted, list(adjustment.stages)
    indicator = [missing_indicator(other.name, seen)]
    if (at := _host(stages, other)) is not None:
        shows += indicator if (stages[at].seen & ~seen).any() else []
        stages[at] = replace(stages[at], shows=(*stages[at].shows, *shows))
        return replace(adjustment, stages=tuple(stages))
    if serves := frozenset(role for role in Role if is_nested(seen, sample.seen(role), sample.design.counts)):
        stages.append(Stage(other.name, seen, serves, tuple(shows)))
        return replace(adjustment, stages=tuple(stages))
    return replace(adjustment, covariates=(*adjustment.covariates, *shows, *([] if seen.all() else indicator)))


def _is_adjusted_for(other: OtherModel, table: Table, sample: Sample) -> bool:
    """As the prediction is: unless covariates were named without it, and it does not settle whose outcome is seen."""
    named = table.options.covariates
    if named is None or table.options.baseline in named:
        return True
    return bool(sample.family.n_classes) and unseen_class(replace(sample, prediction=other.values)) is not None


def _host(stages: list[Stage], other: OtherModel) -> int | None:
    """The prediction's stage, if the other model mostly goes missing with it. It then cannot explain those holes, and
    as a covariate its own holes would give them away."""
    for at, stage in enumerate(stages):
        if any(each.role is Role.PREDICTION for each in stage.shows) and stage.seen.any():
            together = other.seen[~stage.seen].mean() < _LEAST_SEEN * other.seen[stage.seen].mean()
            return at if other.masked or together else None
    return None


def plan_with_other(plan: Plan, table: Table) -> Plan:
    """Where features are filled in, later stages see the model as it was deployed, and so the other one too."""
    if plan.shown is None or (other := read_other_model(table, DEPLOYED)) is None:
        return plan
    if not _is_adjusted_for(other, table, plan.sample):
        return plan
    holes = [] if other.seen.all() else [missing_indicator(other.name, other.seen)]
    shown = replace(plan.shown, shows=(*plan.shown.shows, *other.covariates(table.family.n_classes), *holes))
    return replace(plan, shown=shown, stages=tuple(shown if each is plan.shown else each for each in plan.stages))
