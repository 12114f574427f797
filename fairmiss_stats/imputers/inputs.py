"""What our estimators take as X: a frame, whose columns go by name, or an array, whose columns go by position."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from sklearn.utils import check_array

from fairmiss_stats.base.errors import FairmissError, listed
from fairmiss_stats.reading.from_r import restored


def as_frame(table: Any) -> pd.DataFrame:
    if _is_array(table):
        try:
            array = check_array(table, dtype=None, ensure_all_finite=False)
        except (TypeError, ValueError) as error:
            raise FairmissError(f"X must be a DataFrame or a dense two-dimensional array. {error}") from error
        # As one array, rows that mix numbers and text would be all text.
        return pd.DataFrame(table if isinstance(table, list | tuple) else array).infer_objects()
    frame = restored(table) if isinstance(table, pd.DataFrame) else table.to_pandas()
    if imaginary := [name for name, dtype in frame.dtypes.items() if dtype.kind == "c"]:
        raise FairmissError(f"There are complex numbers in {listed(imaginary)}. Give each part its own column.")
    return frame


def as_fitted_frame(estimator: Any, table: Any, columns: Sequence[Any]) -> pd.DataFrame:
    """An array gets the names of the `columns` that the estimator was fitted with."""
    frame = as_frame(table)
    if not _is_array(table):
        return frame
    if frame.shape[1] != len(columns):
        raise FairmissError(
            f"X has {frame.shape[1]} features, but {type(estimator).__name__} is expecting {len(columns)} features "
            "as input. Pass the columns that it was fitted with."
        )
    return frame.set_axis(list(columns), axis="columns")


def record_columns(estimator: Any, columns: pd.Index) -> None:
    """As scikit-learn does, which records names only if all are text."""
    estimator.n_features_in_ = len(columns)
    vars(estimator).pop("feature_names_in_", None)
    if all(isinstance(name, str) for name in columns):
        estimator.feature_names_in_ = columns.to_numpy(dtype=object)


def _is_array(table: Any) -> bool:
    return not (isinstance(table, pd.DataFrame) or hasattr(table, "to_pandas"))
