"""Fit any learner on a mixed-type frame."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.data.withheld import withheld_columns
from fairmiss_stats.learners.encoding import Encoder, fit_encoder
from fairmiss_stats.learners.given import FittedEstimator, explained_failure
from fairmiss_stats.learners.models import Swapped, estimator_scores, is_users, learner_name, make_estimator
from fairmiss_stats.metrics import Task
from fairmiss_stats.metrics.confusion import PROBABILITY_THRESHOLD


@dataclass(frozen=True)
class FittedEncoded:
    task: Task
    estimator: Any
    """None where training showed a single outcome value, or no feature: every score is then `constant`."""
    encoder: Encoder | None = None
    constant: float = np.nan

    def score(self, frame: pd.DataFrame) -> np.ndarray:
        """The probability of class 1, or the predicted value."""
        if self.encoder is None or not len(frame):
            return np.full(len(frame), self.constant)
        return estimator_scores(self.estimator, self.encoder.transform(frame), self.task)

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        scores = self.score(frame)
        return (scores >= PROBABILITY_THRESHOLD).astype(np.intp) if self.task == "classification" else scores


FittedLearner = FittedEncoded | FittedEstimator


def fit_learner(
    learner: Any,
    features: pd.DataFrame,
    outcome: np.ndarray,
    *,
    task: Task,
    seed: int,
    sample_weight: np.ndarray | None = None,
    sources: np.ndarray | None = None,
) -> FittedLearner:
    """Classes are 0 and 1. A user's estimator gets the frame as it is; for ours it is encoded and standardised.

    There, rows with the same code in `sources` share an inner fold. A learner of ours that takes NaN gets the holes,
    and any other the mean and an indicator.
    """
    from sklearn.utils import get_tags

    estimator = make_estimator(learner, task, seed)
    if withheld := withheld_columns(features):
        features = features.drop(columns=list(withheld))
    outcome = np.asarray(outcome, dtype=np.intp if task == "classification" else float)
    if not len(outcome):
        raise FairmissError("There are no rows to train the learner on. Use more rows, or features with fewer holes.")
    if outcome.min() == outcome.max() or not features.shape[1]:
        return FittedEncoded(task, None, constant=float(np.average(outcome, weights=sample_weight)))
    weighting = {} if sample_weight is None else {_weight_parameter(estimator): sample_weight}
    if is_users(learner):
        swapped = isinstance(learner, Swapped)
        with explained_failure(estimator, "be fitted on", features):
            estimator.fit(features, 1 - outcome if swapped else outcome, **weighting)
        return FittedEstimator(task, estimator, list(features.columns), swapped)
    keep_holes = get_tags(estimator).input_tags.allow_nan
    encoder, inputs = fit_encoder(features, outcome, seed=seed, sources=sources, keep_holes=keep_holes)
    return FittedEncoded(task, estimator.fit(inputs, outcome, **weighting), encoder)


def _weight_parameter(estimator: Any) -> str:
    """The argument of `fit` that carries weights to the model, through pipelines and searches."""
    from sklearn.utils.validation import has_fit_parameter

    if hasattr(estimator, "steps"):
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_parameter(last)}"
    inner = getattr(estimator, "estimator", None)
    if inner is not None and (hasattr(estimator, "param_grid") or hasattr(estimator, "param_distributions")):
        return _weight_parameter(inner)
    if not has_fit_parameter(estimator, "sample_weight"):
        raise FairmissError(f"{learner_name(estimator)} cannot weight its training rows. Choose a learner that can.")
    # CalibratedClassifierCV would weight the calibration alone.
    if hasattr(inner, "steps"):
        raise FairmissError(
            f"{learner_name(estimator)} cannot weight the rows of a Pipeline. Make it the Pipeline's last step."
        )
    return "sample_weight"
