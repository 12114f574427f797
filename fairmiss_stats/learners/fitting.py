"""Fit any learner on a mixed-type frame."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.data.withheld import withheld_columns
from fairmiss_stats.learners.encoding import Encoder, fit_encoder
from fairmiss_stats.learners.models import final_step, learner_name, make_estimator
from fairmiss_stats.metrics import Task
from fairmiss_stats.metrics.confusion import PROBABILITY_THRESHOLD


@dataclass(frozen=True)
class FittedLearner:
    task: Task
    estimator: Any
    """None where training showed a single outcome value, or no feature: every score is then `constant`."""
    encoder: Encoder | None = None
    constant: float = np.nan

    def score(self, frame: pd.DataFrame) -> np.ndarray:
        """The probability of class 1, or the predicted value."""
        if self.estimator is None or not len(frame):
            return np.full(len(frame), self.constant)
        inputs = frame if self.encoder is None else self.encoder.transform(frame)
        if self.task == "classification" and hasattr(self.estimator, "predict_proba"):
            return self.estimator.predict_proba(inputs)[:, 1].astype(float)
        if self.task == "classification" and hasattr(self.estimator, "decision_function"):
            return (1 + np.tanh(self.estimator.decision_function(inputs) / 2)) / 2
        return np.asarray(self.estimator.predict(inputs), dtype=float).ravel()

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        scores = self.score(frame)
        return (scores >= PROBABILITY_THRESHOLD).astype(np.intp) if self.task == "classification" else scores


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
    """Encode, standardise and fit. Classes are 0 and 1. Rows with the same code in `sources` share an inner fold.

    A learner that takes NaN gets the holes; any other gets the mean and an indicator. A pipeline that begins with a
    ColumnTransformer prepares its own columns, and gets the frame as it is.
    """
    from sklearn.utils import get_tags

    estimator = make_estimator(learner, task, seed)
    if withheld := withheld_columns(features):
        features = features.drop(columns=list(withheld))
    outcome = np.asarray(outcome, dtype=np.intp if task == "classification" else float)
    if not len(outcome):
        raise FairmissError("There are no rows to train the learner on. Use more rows, or features with fewer holes.")
    if outcome.min() == outcome.max() or not features.shape[1]:
        return FittedLearner(task, None, constant=float(np.average(outcome, weights=sample_weight)))
    steps = [step for _, step in getattr(estimator, "steps", [("", estimator)]) if hasattr(step, "fit")]
    encoder = None
    inputs: pd.DataFrame | np.ndarray = features
    if not hasattr(steps[0], "transformers"):
        keep_holes = all(get_tags(step).input_tags.allow_nan for step in steps)
        encoder, inputs = fit_encoder(features, outcome, seed=seed, sources=sources, keep_holes=keep_holes)
    return FittedLearner(task, estimator.fit(inputs, outcome, **_weighting(estimator, sample_weight)), encoder)


def _weighting(estimator: Any, sample_weight: np.ndarray | None) -> dict[str, np.ndarray]:
    from sklearn.utils.validation import has_fit_parameter

    if sample_weight is None:
        return {}
    if not has_fit_parameter(final_step(estimator), "sample_weight"):
        raise FairmissError(f"{learner_name(estimator)} cannot weight its training rows. Choose a learner that can.")
    prefix = f"{estimator.steps[-1][0]}__" if hasattr(estimator, "steps") else ""
    return {f"{prefix}sample_weight": sample_weight}
