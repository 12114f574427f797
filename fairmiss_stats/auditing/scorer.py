"""Scores any rows of a table, as they are or with features filled in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.base.threads import thread_map
from fairmiss_stats.data.prediction_rules import AsNumbers, Rule

Output = Callable[[pd.DataFrame], np.ndarray | pd.Series]


@dataclass(frozen=True)
class Scorer:
    """The model at hand. Row i is only ever scored by `models[folds[i]]`, which did not train on it.

    The `rule` makes predictions of the models' output. `scoring` gives their scores, and is `models` itself where
    that output is one.
    """

    columns: list[Any]
    folds: np.ndarray
    models: tuple[Output, ...]
    rule: Rule = field(default_factory=AsNumbers)
    scoring: tuple[Output, ...] = ()

    def predict(self, features: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
        """`features` has one line for each of `rows`, which may repeat."""
        return replace(self, scoring=()).evaluate(features, rows)[0]

    def evaluate(self, features: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
        """2 x rows: the predictions, and the scores in the user's terms, which are NaN if there are none."""
        found, folds = np.full((2, len(rows)), np.nan), self.folds[rows] % len(self.models)

        def score(fold: int) -> None:
            own = features.loc[folds == fold, self.columns]
            output = self.models[fold](own)
            found[0, folds == fold] = self.rule.apply(pd.Series(output))
            if self.scoring:
                found[1, folds == fold] = output if self.scoring is self.models else self.scoring[fold](own)

        thread_map(score, np.flatnonzero(np.bincount(folds)).tolist(), "Scoring")
        return found

    def predict_filled(self, frame: pd.DataFrame, rows: np.ndarray, donors: Mapping[Any, np.ndarray]) -> np.ndarray:
        """For `rows` of the frame, with each feature in `donors` taken from those rows instead."""
        return replace(self, scoring=()).evaluate_filled(frame, rows, donors)[0]

    def evaluate_filled(self, frame: pd.DataFrame, rows: np.ndarray, donors: Mapping[Any, np.ndarray]) -> np.ndarray:
        filled = {name: frame[name].array.take(donors.get(name, rows)) for name in self.columns}
        return self.evaluate(pd.DataFrame(filled, copy=False), rows)
