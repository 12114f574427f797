"""A user's own estimator. It gets the columns as they are, in their order, and decides for itself."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.base.errors import FairmissError, listed
from fairmiss_stats.learners.models import LEARNERS, estimator_scores, learner_name
from fairmiss_stats.metrics import Task

_QUOTED = re.compile(r"(?<!\w)['\"].*['\"]|\[.*")


class ModelError(FairmissError):
    """A user's model or estimator failed on the rows that it was given."""


@dataclass(frozen=True)
class FittedEstimator:
    task: Task
    estimator: Any
    columns: list[Any]
    swapped: bool

    def score(self, frame: pd.DataFrame) -> np.ndarray:
        """The probability of the positive class, or the predicted value."""
        if not len(frame):
            return np.empty(0)
        with explained_failure(self.estimator, "score", frame):
            scores = estimator_scores(self.estimator, frame[self.columns], self.task)
        return 1 - scores if self.swapped else scores

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        if self.task != "classification" or not len(frame):
            return self.score(frame)
        with explained_failure(self.estimator, "score", frame):
            decisions = np.ravel(self.estimator.predict(frame[self.columns]))
        if not np.isin(decisions, (0, 1)).all():
            raise FairmissError(f"{learner_name(self.estimator)} must predict the classes 0 and 1. Pass a classifier.")
        return decisions.astype(np.intp) ^ self.swapped


@contextmanager
def explained_failure(estimator: Any, action: str, frame: pd.DataFrame) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # A study stores this message, and libraries quote the cell that they stumbled on. The traceback keeps it all.
        said = _QUOTED.sub("...", str(error).strip().partition("\n")[0].rstrip("."))
        raise ModelError(
            f"{learner_name(estimator)} could not {action} the columns {listed(frame.columns)} "
            f"({type(error).__name__}: {said}). {_remedy(frame)}"
        ) from error


def _remedy(frame: pd.DataFrame) -> str:
    needs = []
    if text := [name for name, dtype in frame.dtypes.items() if dtype.kind not in "biuf"]:
        needs.append(f"encodes {listed(text)}, as OneHotEncoder(handle_unknown='ignore') in a ColumnTransformer does")
    if holey := list(frame.columns[frame.isna().any()]):
        needs.append(f"fills the holes in {listed(holey)}, as SimpleImputer does")
    advice = f"Make sure that it is a Pipeline that {', and '.join(needs)}" if needs else "Check its settings"
    return (
        f"Your estimator gets these columns as they are, and classes as 0 and 1. {advice}; or name other features; "
        f"or name a learner that prepares its own columns: {', '.join(LEARNERS)}."
    )
