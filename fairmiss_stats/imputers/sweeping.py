"""Imputers that sweep over the columns again and again, predicting each from the others."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from fairmiss_stats.base.progress import progress
from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.base.threads import one_blas_thread
from fairmiss_stats.base.validation import Count, checked
from fairmiss_stats.imputers.equations import ColumnModel, visiting_order
from fairmiss_stats.imputers.table import TrainedColumns, typical_values
from fairmiss_stats.imputers.transformer import FrameImputer, fixed_seed

Fitter = Callable[[np.ndarray, int, int | None], ColumnModel]
"""Fits a column's model to the filled training rows, in a given sweep; None is for a column with no holes there."""


class SweepingImputer(FrameImputer):
    """Keeps the models of every sweep, and takes new rows through the same steps as the training rows.

    So `fit_transform` equals `fit` then `transform`, and a row's result depends on no other transformed row.
    """

    iterations: int
    random_state: int | None

    def _fitter(self, matrix: np.ndarray, sizes: np.ndarray) -> Fitter:
        raise NotImplementedError

    def _prepare(self, matrix: np.ndarray, layout: TrainedColumns) -> None:
        self.n_iter_ = checked(Count, self.iterations, "iterations")
        self.seed_ = fixed_seed(self.random_state)
        self.order_ = visiting_order(np.isnan(matrix))
        self.start_ = typical_values(matrix, layout.codebook.sizes)

    def _learn(self, matrix: np.ndarray, layout: TrainedColumns, index: pd.Index) -> np.ndarray:
        self._prepare(matrix, layout)
        self.fitter_ = self._fitter(matrix, layout.codebook.sizes)
        self.models_: dict[tuple[int, int | None], ColumnModel] = {}

        def fit(filled: np.ndarray, column: int, sweep: int) -> ColumnModel:
            self.models_[column, sweep] = self.fitter_(filled, column, sweep)
            return self.models_[column, sweep]

        # With one incomplete column, nothing changes from sweep to sweep.
        sweeps = range(self.n_iter_) if np.isnan(matrix).any(axis=0).sum() > 1 else [self.n_iter_ - 1]
        self.training_ = self._sweep(matrix, index, progress(sweeps, "Imputing"), fit, last_only=np.zeros(1, bool))
        return self.training_

    def _fill(self, matrix: np.ndarray, index: pd.Index) -> np.ndarray:
        one_hole = np.isnan(matrix).sum(axis=1) == 1
        return self._sweep(matrix, index, range(self.n_iter_), self._fitted, last_only=one_hole)

    def _fitted(self, filled: np.ndarray, column: int, sweep: int) -> ColumnModel:
        for key in (sweep, self.n_iter_ - 1, None):
            if (column, key) in self.models_:
                return self.models_[column, key]
        self.models_[column, None] = self.fitter_(self.training_, column, None)
        return self.models_[column, None]

    @one_blas_thread()
    def _sweep(
        self,
        matrix: np.ndarray,
        index: pd.Index,
        sweeps: Iterable[int],
        model: Callable[[np.ndarray, int, int], ColumnModel],
        last_only: np.ndarray,
    ) -> np.ndarray:
        holes = np.isnan(matrix)
        filled = np.ascontiguousarray(np.where(holes, self.start_, matrix))
        keys = _row_keys(filled, index)
        for sweep in sweeps:
            due = holes if sweep == self.n_iter_ - 1 else holes & ~last_only[:, None]
            for column in self.order_:
                if len(rows := np.flatnonzero(due[:, column])):
                    uniforms = _uniforms(keys[rows], derive_seed(self.seed_, sweep, column))
                    filled[rows, column] = model(filled, column, sweep)(filled, rows, uniforms)
        return filled


def _row_keys(filled: np.ndarray, index: pd.Index) -> np.ndarray:
    """A row's random numbers come from its label and values, not from its place among the rows transformed."""
    keys = pd.util.hash_pandas_object(index).to_numpy()
    for column in filled.T:
        keys = pd.util.hash_array(keys ^ column.view(np.uint64))
    return keys


def _uniforms(keys: np.ndarray, seed: int) -> np.ndarray:
    return (pd.util.hash_array(keys + np.uint64(seed)) >> np.uint64(11)) / 2.0**53
