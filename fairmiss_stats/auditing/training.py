"""A learner, trained once for each fold on the complete rows of the others."""

from functools import partial

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.roles import Table
from fairmiss_stats.auditing.scorer import Scorer
from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.base.threads import thread_map
from fairmiss_stats.learners.fitting import FittedLearner, fit_learner

DEFAULT_LEARNER = "xgboost"
_FEWEST_TRAINING_ROWS = 10


def trained_scorer(table: Table, labelled: np.ndarray, folds: np.ndarray, threshold: float | None) -> Scorer:
    _require_trainable(table, labelled)
    # Sorted, so that the order of the columns cannot break a tie between two splits.
    columns, options, outcome = sorted(table.features, key=str), table.options, table.outcome
    learner = DEFAULT_LEARNER if options.learner is None else options.learner

    def train(fold: int) -> FittedLearner:
        rows = labelled & (folds != fold)
        sources = None if table.design.clusters is None else table.design.clusters[rows]
        seed = derive_seed(options.seed, "learner", fold)
        features = table.frame.loc[rows, columns]
        return fit_learner(learner, features, outcome.values[rows], task=outcome.task, seed=seed, sources=sources)

    fitted = thread_map(train, range(folds.max() + 1), "Training the learner")
    return Scorer(columns, folds, tuple(partial(_learner_predictions, each, threshold) for each in fitted))


def _learner_predictions(fitted: FittedLearner, threshold: float | None, features: pd.DataFrame) -> np.ndarray:
    return fitted.score(features) if threshold is None else fitted.score(features) >= threshold


def _require_trainable(table: Table, labelled: np.ndarray) -> None:
    values = table.outcome.values
    if np.nanmin(values) == np.nanmax(values):
        raise FairmissError(f"The outcome {str(table.options.outcome)!r} has one value, so no learner can be trained.")
    too_few = labelled.sum() < _FEWEST_TRAINING_ROWS
    if not too_few and values[labelled].min() < values[labelled].max():
        return
    lost = ~labelled if too_few else ~np.isnan(values) & (values != values[labelled][0])
    shares = table.frame.loc[lost, table.features].isna().mean()
    cause = f"Only {labelled.sum()} rows are complete" if too_few else "Every complete row has the same outcome"
    remedy = "Use more rows, or give --prediction."
    if shares.max() > 0:
        remedy = (
            f"{str(shares.idxmax())!r} is missing in {shares.max():.0%} of the others. If it is missing by design, "
            "name --features without it."
        )
    raise FairmissError(f"{cause}, so no learner can be trained. {remedy}")
