"""The predictors of a chained equation: standardised numbers, and indicators of all but the rarest levels."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from fairmiss_stats.base.chunks import chunked
from fairmiss_stats.data.encoding import Indicators, Standardised, model_matrix, term_owners

MAX_LEVELS = 50
_MIN_LEVEL_ROWS = 2
MAX_TERMS = 200
_SCREENING_ROWS = 2_000
_CHUNK_ROWS = 4_096


def common_levels(codes: np.ndarray) -> np.ndarray:
    return Indicators.learn(codes, MAX_LEVELS, _MIN_LEVEL_ROWS).levels


def _coding(observed: np.ndarray, size: int) -> Standardised | Indicators:
    if observed.min() == observed.max():
        return Indicators(np.empty(0))
    if not size:
        return Standardised.learn(observed)
    # Of two levels, one indicator says all.
    return Indicators(np.array([1]) if size == 2 else common_levels(observed))


class Candidates:
    """Every column of one table as a possible predictor. A constant column, or an identifier, has no terms."""

    def __init__(self, matrix: np.ndarray, sizes: np.ndarray) -> None:
        self.sizes = sizes
        self.codings = [_coding(column[~np.isnan(column)], size) for column, size in zip(matrix.T, sizes, strict=True)]
        self.widths = np.array([coding.width for coding in self.codings], dtype=np.intp)
        self._sample = matrix[:: -(-len(matrix) // _SCREENING_ROWS)].copy()

    def screen(self, target: int, always: Sequence[int] = (), max_terms: int = MAX_TERMS) -> np.ndarray:
        """All other columns; if their terms are too many, those in `always` and then the most correlated."""
        columns = np.flatnonzero((self.widths > 0) & (np.arange(len(self.widths)) != target))
        if self.widths[columns].sum() <= max_terms:
            return columns
        scores, owners = self._scores
        strength = np.zeros(len(self.widths))
        np.maximum.at(strength, owners, np.abs(scores.T @ scores[:, owners == target]).max(axis=1, initial=0))
        strength[list(always)] = np.inf
        ranked = columns[np.argsort(-strength[columns], kind="stable")]
        return np.sort(ranked[(self.widths[ranked].cumsum() <= max_terms) | np.isinf(strength[ranked])])

    @cached_property
    def _scores(self) -> tuple[np.ndarray, np.ndarray]:
        """Terms of a sample, scaled so that their products are correlations in which a hole counts for nothing."""
        every = Predictors(self, np.flatnonzero(self.widths))
        scores = np.nan_to_num(every.of(self._sample, np.arange(len(self._sample)), np.float32))
        known = ~np.isnan(self._sample)[:, every.owners]
        scores = (scores - scores.sum(axis=0) / np.maximum(known.sum(axis=0, dtype=np.float32), 1)) * known
        return scores / np.maximum(np.linalg.norm(scores, axis=0), 1e-6), every.owners


class Predictors:
    """The columns of one equation, numbers first. `owners[t]` is the column that term t comes from."""

    def __init__(self, candidates: Candidates, columns: np.ndarray) -> None:
        numeric = candidates.sizes[columns] == 0
        self._columns = np.concatenate([columns[numeric], columns[~numeric]])
        self._codings = [candidates.codings[j] for j in self._columns]
        self.owners = self._columns[term_owners(self._codings)[1:]]
        self.width, self.n_numeric = len(self.owners), int(numeric.sum())

    def of(self, filled: np.ndarray, rows: np.ndarray, dtype: Any = float) -> np.ndarray:
        """The model matrix of some rows, less its intercept."""
        return model_matrix(self._codings, filled.take(rows, axis=0).T[self._columns], len(rows), dtype)[:, 1:]

    def times(self, filled: np.ndarray, rows: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """Linear scores, with rows on the last axis."""
        chunks = chunked(rows, _CHUNK_ROWS)
        return np.concatenate([coefficients @ self.of(filled, chunk).T for chunk in chunks], axis=-1)
