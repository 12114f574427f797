"""Scores any rows of a table, as they are or with features filled in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.base.threads import thread_map
from fairmiss_stats.data.prediction_rules import Rule


@dataclass(frozen=True)
class Scorer:
    """The model at hand. Row i is only ever scored by `models[folds[i]]`, which did not train on it."""

    columns: list[Any]
    folds: np.ndarray
    models: tuple[Callable[[pd.DataFrame], np.ndarray | pd.Series], ...]

    def read_by(self, rule: Rule) -> "Scorer":
        return replace(self, models=tuple(partial(_read, rule, model) for model in self.models))

    def predict(self, features: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
        """`features` has one line for each of `rows`, which may repeat."""
        predictions, folds = np.empty(len(rows)), self.folds[rows] % len(self.models)

        def score(fold: int) -> None:
            predictions[folds == fold] = self.models[fold](features.loc[folds == fold, self.columns])

        thread_map(score, np.flatnonzero(np.bincount(folds)).tolist(), "Scoring")
        return predictions

    def predict_filled(self, frame: pd.DataFrame, rows: np.ndarray, donors: Mapping[Any, np.ndarray]) -> np.ndarray:
        """For `rows` of the frame, with each feature in `donors` taken from those rows instead."""
        filled = {name: frame[name].array.take(donors.get(name, rows)) for name in self.columns}
        return self.predict(pd.DataFrame(filled, copy=False), rows)


def _read(rule: Rule, model: Callable[[pd.DataFrame], np.ndarray | pd.Series], features: pd.DataFrame) -> np.ndarray:
    return rule.apply(pd.Series(model(features)))
