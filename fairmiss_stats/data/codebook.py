"""Mixed-type frames as float matrices: numbers stay, dates become days, and everything else becomes codes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types


def is_numeric(column: pd.Series) -> bool:
    """Whether a column is measured on a scale (numbers, dates, durations), as opposed to naming categories."""
    if types.is_bool_dtype(column.dtype):
        return False
    return types.is_numeric_dtype(column.dtype) or column.dtype.kind in "Mm"


def with_plain_types(frame: pd.DataFrame) -> pd.DataFrame:
    """Values that are held as Python objects, in sparse arrays or as Arrow's dates and text, in pandas' usual types."""
    plain = frame.copy(deep=False)
    for name, dtype in frame.dtypes.items():
        if isinstance(dtype, pd.SparseDtype):
            plain[name] = frame[name].sparse.to_dense()
        elif isinstance(dtype, pd.ArrowDtype) and dtype.type is pd.CategoricalDtype.type:
            plain[name] = frame[name].array.__arrow_array__().to_pandas().set_axis(frame.index)
        elif isinstance(dtype, pd.ArrowDtype) and dtype.kind == "U":
            plain[name] = frame[name].astype("str")
        elif types.is_object_dtype(dtype) or (isinstance(dtype, pd.ArrowDtype) and dtype.kind in "MO"):
            held = types.infer_dtype(frame[name])
            if held in ("floating", "integer", "mixed-integer-float", "decimal"):
                plain[name] = frame[name].astype(object).where(frame[name].notna(), np.nan).astype(float)
                if held in ("integer", "decimal") and 2**53 <= plain[name].abs().max() < np.inf:
                    plain[name] = frame[name].astype(str)  # identifiers, which floats would round together
            elif held in ("date", "datetime"):
                plain[name] = pd.to_datetime(frame[name].astype(object), utc=True)
    return plain


def as_numbers(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "M":
        column = column - pd.Timestamp(0, tz=column.dt.tz)
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(days=1)
    return column.to_numpy(dtype=float, na_value=np.nan)


@dataclass(frozen=True)
class Codebook:
    """`levels[j]` holds the categories seen in column j, in code order; it is None for a numeric column."""

    names: tuple[Any, ...]
    levels: tuple[pd.Index | None, ...]

    @classmethod
    def learn(cls, frame: pd.DataFrame) -> Codebook:
        levels = (None if is_numeric(column) else _seen_levels(column) for _, column in frame.items())
        return cls(tuple(frame.columns), tuple(levels))

    @property
    def sizes(self) -> np.ndarray:
        """Categories per column; 0 for a numeric one."""
        return np.array([0 if levels is None else len(levels) for levels in self.levels], dtype=np.intp)

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        """A missing cell is NaN, and a category that was not learned is -1."""
        matrix = np.empty((len(frame), len(self.names)), order="F")
        for j, (name, levels) in enumerate(zip(self.names, self.levels, strict=True)):
            matrix[:, j] = as_numbers(frame[name]) if levels is None else _as_codes(frame[name], levels)
        return matrix


def _seen_levels(column: pd.Series) -> pd.Index:
    seen = pd.Index(np.asarray(column.dropna().unique(), dtype=object), dtype=object)
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        return seen[np.argsort(column.dtype.categories.get_indexer(seen))]
    # Sorted as text, so that codes depend on neither row order nor the way the column is stored.
    return seen[np.argsort([str(level) for level in seen], kind="stable")]


def _as_codes(column: pd.Series, levels: pd.Index) -> np.ndarray:
    is_coded = isinstance(column.dtype, pd.CategoricalDtype) and len(column.dtype.categories) <= len(column)
    codes, seen = (column.array.codes, column.dtype.categories) if is_coded else pd.factorize(column)
    lookup = levels.get_indexer(pd.Index(np.asarray(seen, dtype=object), dtype=object))
    return np.append(lookup.astype(float), np.nan).take(codes)
