"""A model's score as a covariate of `aipw`, wherever its prediction is one. Who is followed up often depends on it."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.adjustment import Adjustment
from fairmiss_stats.auditing.predictions import Predictions, rough_outputs
from fairmiss_stats.auditing.roles import Table
from fairmiss_stats.auditing.staging import Plan
from fairmiss_stats.data.covariates import Covariate, as_covariate
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.metrics import Role


def _with_score(covariates: tuple[Covariate, ...], sample: Sample) -> tuple[Covariate, ...]:
    if sample.scored is None or all(each.role is not Role.PREDICTION for each in covariates):
        return covariates
    values = sample.scale.logits(sample.scores) if sample.scale.is_probability else sample.scores
    return *covariates, replace(as_covariate(pd.Series(values, name="(score)"))[0], derived=True)


def adjustment_with_score(adjustment: Adjustment, table: Table, sample: Sample) -> Adjustment:
    if table.options.prediction is not None:
        return adjustment
    stages = tuple(replace(each, shows=_with_score(each.shows, sample)) for each in adjustment.stages)
    return replace(adjustment, covariates=_with_score(adjustment.covariates, sample), stages=stages)


def plan_with_score(plan: Plan, table: Table, predictions: Predictions) -> Plan:
    if plan.features is None or plan.shown is None:
        return plan
    scores = np.where(np.isnan(plan.sample.prediction), np.nan, rough_outputs(table, predictions)[1])
    sample = plan.sample.with_scores(scores)
    shown = replace(plan.shown, shows=_with_score(plan.shown.shows, sample))
    stages = tuple(shown if each is plan.shown else each for each in plan.stages)
    features = replace(plan.features, score=partial(predictions.evaluate_filled, table.frame))
    return replace(plan, sample=sample, stages=stages, shown=shown, features=features)
