"""Columns to and from the R package, as plain arrays. r_bridge/R/convert.R is the other end.

reticulate's own conversion of frames loses missing values, and fails on dates with holes and on labelled columns.
"""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.base.errors import FairmissWarning
from fairmiss_stats.data.withheld import withhold
from fairmiss_stats.reading.labelled import with_labels
from fairmiss_stats.reading.notes import Notes
from fairmiss_stats.reading.selection import Selection

R_NA = -(2**31)
Wire = dict[str, Any]


def frame_from_r(wire: Mapping[str, Any], na: Any = ()) -> pd.DataFrame:
    """`na` matters here for labelled columns only: the user's codes are gone once the labels stand in for them."""
    names, columns = wire["names"], []
    notes = Notes()
    for name, column in zip(names, wire["columns"], strict=True):
        series = _series(column).rename(name)
        if labels := column.get("labels"):
            codes = Selection(na=na).codes(names)[name]
            series = with_labels(series, dict(zip(column["labelled"], labels, strict=True)), False, codes, notes)
        columns.append(series.rename(name))
    for note in (*notes.examples, *notes.told):
        warnings.warn(note, FairmissWarning, stacklevel=2)
    return withhold(pd.concat(columns, axis=1) if columns else pd.DataFrame(), wire["withheld"])


def _series(column: Mapping[str, Any]) -> pd.Series:
    # Every branch copies, as the array is R's own memory.
    kind, values = column["kind"], column["values"]
    if kind == "category":
        levels = pd.Index(column["levels"], dtype="str")
        categories = pd.Categorical.from_codes(np.maximum(values, 0) - 1, levels, ordered=column["ordered"])
        return pd.Series(categories if column["ordered"] else categories.reorder_categories(levels.sort_values()))
    if kind in ("logical", "integer"):
        holes = values == R_NA
        if kind == "logical":
            return pd.Series(pd.arrays.BooleanArray(values == 1, holes) if holes.any() else values == 1)
        whole = values.astype(np.int64)
        return pd.Series(pd.arrays.IntegerArray(whole, holes) if holes.any() else whole, copy=False)
    # R's NA is a signalling NaN, on which NumPy's arithmetic warns.
    numbers = pd.Series(np.where(np.isnan(values), np.nan, values), copy=False)
    if kind == "number":
        return numbers
    spans = (numbers.where(np.isfinite(numbers)) * 1e6).round().astype("timedelta64[us]")
    return spans if kind == "duration" else spans + pd.Timestamp(0, unit="us", tz="UTC" if kind == "time" else None)


def frame_to_r(frame: pd.DataFrame, like: pd.DataFrame | None = None) -> Wire:
    """`like` is a frame that came from R, whose classes and labels the columns are to take on again."""
    known = {} if like is None else dict(like.items())
    columns = [column_to_r(column, known.get(name)) for name, column in frame.items()]
    return {".frame": True, "names": list(map(str, frame.columns)), "columns": columns, "n_rows": len(frame)}


def column_to_r(column: pd.Series, like: pd.Series | None = None) -> Wire:
    kind = column.dtype.kind
    if kind == "b":
        return {"kind": "logical", "values": column.astype("Int32").to_numpy(np.int32, na_value=R_NA)}
    if kind in "iuf":
        numbers = column.to_numpy(float, na_value=np.nan)
        fits = kind != "f" and not (np.abs(numbers) >= -R_NA).any()
        return {"kind": "integer" if fits else "number", "values": numbers}
    if kind in "Mm":
        spans = column if kind == "m" else column - pd.Timestamp(0, unit="s", tz=column.dt.tz)
        return {"kind": "duration" if kind == "m" else "time", "values": spans.dt.total_seconds().to_numpy(float)}
    if column.dtype == object and any(isinstance(cell, list | dict | np.ndarray) for cell in column):
        cells = [cell.tolist() if isinstance(cell, np.ndarray) else None if cell is pd.NA else cell for cell in column]
        return {"kind": "list", "values": cells}
    codes, values = pd.factorize(column)
    if like is not None and isinstance(like.dtype, pd.CategoricalDtype):
        # A row of R's column that holds each value: whatever that column's class, R can take rows of it.
        donors = like.dropna().drop_duplicates()
        found = pd.Index(donors.to_numpy(object)).get_indexer(values.to_numpy(object))
        if (found >= 0).all():
            rows = np.append(donors.index.to_numpy()[found] + 1, R_NA).astype(np.int32)
            return {"kind": "rows", "values": rows[codes]}
    wire: Wire = {"kind": "text"}
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, values = column.array.codes, column.dtype.categories
        wire = {"kind": "category", "ordered": column.dtype.ordered}
    numbered = np.where(codes < 0, R_NA, codes.astype(np.int32) + 1)
    return wire | {"values": numbered, "levels": list(map(str, values.tolist()))}
