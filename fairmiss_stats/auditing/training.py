"""A learner, trained once for each fold on the complete rows of the others."""

from typing import Any

import numpy as np

from fairmiss_stats.auditing.options import MEDIAN
from fairmiss_stats.auditing.roles import Table
from fairmiss_stats.auditing.scorer import Scorer
from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.base.threads import thread_map
from fairmiss_stats.data.prediction_rules import AsNumbers, ByThreshold, Rule
from fairmiss_stats.learners.fitting import FittedLearner, fit_learner
from fairmiss_stats.learners.models import in_users_coding, is_users, learner_name, scoring_method

DEFAULT_LEARNER = "xgboost"
_FEWEST_TRAINING_ROWS = 10


def learner_rule(table: Table) -> Rule:
    """No threshold for a numeric outcome, where a user's estimator decides for itself, or until a median is found."""
    learner, threshold = _learner(table), table.options.threshold
    if threshold is None:
        default = table.family.default_threshold
        return AsNumbers() if is_users(learner) or default is None else ByThreshold(default)
    if threshold != MEDIAN and not 0 < float(threshold) < 1:
        raise FairmissError("A learner's threshold is a probability. Give one between 0 and 1, or median.")
    if is_users(learner) and not scoring_method(learner):
        raise FairmissError(f"{learner_name(learner)} gives no scores, so a threshold does not apply. Leave it out.")
    return AsNumbers() if threshold == MEDIAN else ByThreshold(float(threshold))


def trained_scorer(table: Table, labelled: np.ndarray, folds: np.ndarray) -> Scorer:
    """It gives scores, unless a user's estimator is to decide for itself."""
    _require_trainable(table, labelled)
    options, outcome = table.options, table.outcome
    learner = in_users_coding(_learner(table), outcome)
    # Ours get sorted columns, so that their order cannot break a tie between two splits.
    columns = table.features if is_users(learner) else sorted(table.features, key=str)

    def train(fold: int) -> FittedLearner:
        rows = labelled & (folds != fold)
        sources = None if table.design.clusters is None else table.design.clusters[rows]
        seed = derive_seed(options.seed, "learner", fold)
        features = table.frame.loc[rows, columns]
        return fit_learner(learner, features, outcome.values[rows], task=outcome.task, seed=seed, sources=sources)

    fitted = thread_map(train, range(folds.max() + 1), "Training the learner")
    scoring = tuple(each.score for each in fitted)
    if not is_users(learner) or options.threshold is not None:
        return Scorer(columns, folds, scoring, scoring=scoring)
    deciding = tuple(each.predict for each in fitted)
    return Scorer(columns, folds, deciding, scoring=scoring if scoring_method(_learner(table)) else ())


def learner_gives_probabilities(table: Table) -> bool:
    return not is_users(_learner(table)) or scoring_method(_learner(table)) == "predict_proba"


def _learner(table: Table) -> Any:
    return DEFAULT_LEARNER if table.options.learner is None else table.options.learner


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
