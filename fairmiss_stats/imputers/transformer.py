"""What the five imputers share: scikit-learn's interface over a mixed-type frame."""

import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from fairmiss_stats.base.errors import FairmissWarning, listed
from fairmiss_stats.imputers.inputs import as_fitted_frame, as_frame, record_columns
from fairmiss_stats.imputers.table import TrainedColumns


class FrameImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Keeps column types, category order, the index and every observed cell. `y` is never read.

    A subclass works on matrices of numbers and category codes, where NaN is a hole and -1 an unseen category.
    """

    def _learn(self, matrix: np.ndarray, layout: TrainedColumns, index: pd.Index) -> np.ndarray | None:
        """May return the filled training rows, if learning has made just what `_fill` would."""
        raise NotImplementedError

    def _fill(self, matrix: np.ndarray, index: pd.Index) -> np.ndarray:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn how to fill holes from these rows.

        Parameters
        ----------
        X : DataFrame or array
            The rows, holes and all.
        y : ignored
            Never read.
        """
        self._fit(as_frame(X))
        return self

    def transform(self, X: Any) -> pd.DataFrame:
        """Fill the holes, from what the training rows showed.

        Parameters
        ----------
        X : DataFrame or array
            The rows, holes and all.
        """
        check_is_fitted(self, "layout_")
        frame = as_fitted_frame(self, X, list(self.layout_.dtypes))
        completed = self._completed(frame, self.layout_.encode(frame), None)
        # In the fitted order: `set_output` labels by position, and so may the next step of a pipeline.
        return completed[[name for name in self.layout_.dtypes if name in completed.columns]]

    def fit_transform(self, X: Any, y: Any = None, **_: Any) -> pd.DataFrame:
        """Learn from these rows, and fill their holes.

        Parameters
        ----------
        X : DataFrame or array
            The rows, holes and all.
        y : ignored
            Never read.
        """
        frame = as_frame(X)
        return self._completed(frame, *self._fit(frame))

    def _fit(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray | None]:
        layout = TrainedColumns.learn(frame)
        matrix = layout.encode(frame)
        filled = self._learn(matrix, layout, frame.index)
        self.layout_ = layout
        record_columns(self, frame.columns)
        return matrix, filled

    def _completed(self, frame: pd.DataFrame, matrix: np.ndarray, filled: np.ndarray | None) -> pd.DataFrame:
        self.layout_.require_fillable(frame)
        if left := [name for name in self.layout_.withheld if name in frame.columns and frame[name].hasnans]:
            warnings.warn(f"The mask withholds {listed(left)}, so its holes stay.", FairmissWarning, stacklevel=3)
        holes = np.isnan(matrix)
        if not holes.any():
            return frame.copy(deep=False)
        return self.layout_.restore(frame, holes, self._fill(matrix, frame.index) if filled is None else filled)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = []
        return tags


def fixed_seed(random_state: Any) -> int:
    """One seed for the life of a fit, so that models fitted later are those that would have been fitted at once."""
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))
