"""What the two meta-estimators share: scikit-learn's interface over a mixed-type frame with holes."""

from typing import Annotated, Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d

from fairmiss_stats.base.errors import FairmissError, listed
from fairmiss_stats.base.validation import Number, checked
from fairmiss_stats.data.names import require_unique
from fairmiss_stats.data.withheld import withheld_columns
from fairmiss_stats.imputers.inputs import as_fitted_frame, as_frame, record_columns


def as_features(table: Any) -> pd.DataFrame:
    """Whole numbers become floats, as they do once they have holes, so that training and deployment agree."""
    frame = as_frame(table)
    require_unique(frame.columns)
    frame = frame.drop(columns=list(withheld_columns(frame)))
    return frame.astype({name: float for name, dtype in frame.dtypes.items() if dtype.kind in "iu"})


def _two_classes(y: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The classes, and each row's as 0 or 1. The messages hold the words by which scikit-learn knows these faults."""
    try:
        labels = column_or_1d(y, warn=True)
    except ValueError as error:
        raise FairmissError(f"y needs one known label for each row of X: {error}") from error
    if len(labels) != n_rows or pd.isna(labels).any():
        raise FairmissError("y needs one known label for each row of X. Leave out the rows without one.")
    classes, outcome = np.unique(labels, return_inverse=True)
    if len(classes) == 1:
        raise FairmissError("y must have two classes, and has one class. Add rows of the other.")
    if len(classes) > 2:
        raise FairmissError(
            f"Only binary classification is supported. y must have two classes, and has {len(classes):,} values. "
            "Pass one against the rest, or cut a continuous outcome in two."
        )
    return classes, outcome


class FrameClassifier(ClassifierMixin, BaseEstimator):
    """Of the two classes, the one that sorts last is the positive one, as in scikit-learn."""

    fraction: float
    classes_: np.ndarray
    columns_: pd.Index

    def _score(self, frame: pd.DataFrame) -> np.ndarray:
        raise NotImplementedError

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's score for each of `classes_`.

        Parameters
        ----------
        X : DataFrame or array
            The rows, holes and all.
        """
        scores = self._score(self._fitted_columns(X))
        return np.column_stack([1 - scores, scores])

    def _start_fit(self, X: Any, y: Any, sensitive: Any) -> tuple[pd.DataFrame, np.ndarray, pd.Series | None]:
        """The features, the outcome as 0 and 1, and the groups if they are given."""
        checked(Annotated[float, Number(gt=0, le=1)], self.fraction, "fraction")
        frame = as_features(X).reset_index(drop=True)
        self.classes_, outcome = _two_classes(y, len(frame))
        self.columns_ = frame.columns
        record_columns(self, frame.columns)
        if sensitive is None:
            return frame, outcome, None
        if np.shape(sensitive) not in ((len(frame),), (len(frame), 1)):
            raise FairmissError("sensitive_features needs one value for each row of X, such as X['sex'].")
        return frame, outcome, pd.Series(np.asarray(sensitive).ravel(), name="sensitive_features")

    def _fitted_columns(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self, "model_")
        frame = as_features(as_fitted_frame(self, X, list(self.columns_)))
        if absent := [name for name in self.columns_ if name not in frame.columns]:
            raise FairmissError(f"The model was fitted with {listed(absent)}, which this table lacks. Add it.")
        return frame[self.columns_]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.categorical = tags.input_tags.string = True
        tags.classifier_tags.multi_class = False
        return tags
