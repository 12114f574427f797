"""The holes that are expected at deployment, named or learned from a sample, and copies of rows that have them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.base.errors import FairmissError, require_known

# Rates are drawn a little past 0 and 1, so that losing none of a set, or all of it, is common.
_RATE_RANGE = (-0.1, 1.2)
_SURPRISE_ROWS, _SURPRISE_RATE = 0.2, 0.3


@dataclass(frozen=True)
class Expected:
    """`sets[i, j]` is true where set i holds the frame's column j. Learned sets have `shares`; named ones do not."""

    sets: np.ndarray
    shares: np.ndarray | None = None

    @classmethod
    def of(cls, frame: pd.DataFrame, patterns: Any, deployment: pd.DataFrame | None) -> Expected:
        if patterns is not None and deployment is not None:
            raise FairmissError("Give either the patterns or a deployment sample to learn them from, not both.")
        if patterns is None:
            return cls._learned(frame if deployment is None else deployment, frame.columns)
        if isinstance(patterns, pd.DataFrame):
            raise FairmissError("`patterns` takes column names. Pass a sample as fit(X, y, deployment=sample).")
        nested = pd.api.types.is_list_like
        patterns = list(patterns) if nested(patterns) else [patterns]
        sets = [list(one) if nested(one) else [one] for one in patterns] if any(map(nested, patterns)) else [patterns]
        require_known("column", [name for names in sets for name in names], frame.columns)
        if not all(sets):
            raise FairmissError("A pattern is empty. Name the columns that may be missing at deployment.")
        return cls(np.array([frame.columns.isin(names) for names in sets]))

    @classmethod
    def _learned(cls, sample: pd.DataFrame, columns: pd.Index) -> Expected:
        require_known("column in the deployment sample", columns, sample.columns)
        holes = sample[columns].isna().to_numpy()
        if not holes.any():
            raise FairmissError(
                "There are no missing values to learn patterns from. Name the columns in `patterns`, "
                "or pass rows that have holes as fit(X, y, deployment=sample)."
            )
        sets, counts = np.unique(holes[holes.any(axis=1)], axis=0, return_counts=True)
        return cls(sets, counts / counts.sum())

    @property
    def columns(self) -> np.ndarray:
        return np.flatnonzero(self.sets.any(axis=0))

    def draw_whole(self, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        """Each row loses all of one set."""
        return self.sets[rng.choice(len(self.sets), n_rows, p=self.shares)]

    def draw_mixed(self, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        """Each row loses each named set at a rate of its own, or one learned set; some lose other cells too.

        Without those surprises, a learner would meet a hole in any other column for the first time when deployed.
        """
        shape = (n_rows, self.sets.shape[1])
        holes = rng.random(shape) < _SURPRISE_RATE * (rng.random((n_rows, 1)) < _SURPRISE_ROWS)
        holes[:, self.columns] = False
        if self.shares is not None:
            return holes | self.draw_whole(n_rows, rng)
        for members in self.sets:
            holes[:, members] |= rng.random((n_rows, members.sum())) < rng.uniform(*_RATE_RANGE, (n_rows, 1))
        return holes


def masked_copies(frame: pd.DataFrame, rows: np.ndarray, holes: np.ndarray) -> pd.DataFrame:
    copies = frame.iloc[rows].reset_index(drop=True)
    for name, lost in zip(frame.columns, holes.T, strict=True):
        if lost.any():
            copies[name] = copies[name].mask(lost)
    return copies
