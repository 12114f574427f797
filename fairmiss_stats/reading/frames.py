"""Frames into and out of Arrow and DuckDB, with one rule for each kind of column."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairmiss_stats.base.errors import FairmissError, listed
from fairmiss_stats.data.names import literal, quoted


def from_arrow(parts: pa.Table | Iterable[pa.Table]) -> pd.DataFrame:
    """A table, or several side by side. Text becomes Categorical, and whole numbers with holes become floats."""
    columns = [
        _as_series(column).rename(name)
        for table in ([parts] if isinstance(parts, pa.Table) else parts)
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]
    return pd.concat(columns, axis=1) if columns else pd.DataFrame()


def _as_series(column: pa.ChunkedArray) -> pd.Series:
    column = _without_decimals(column) if pa.types.is_decimal(column.type) else column
    kind = column.type
    if pa.types.is_null(kind):
        return column.cast(pa.float64()).to_pandas()
    if pa.types.is_interval(kind):  # how DuckDB returns durations; it counts a month as 30 days
        spans = [span and pd.Timedelta(days=30 * span[0] + span[1], nanoseconds=span[2]) for span in column.to_pylist()]
        return pd.Series(spans, dtype="timedelta64[us]")
    if pa.types.is_boolean(kind) and column.null_count:
        return column.to_pandas().astype("boolean")
    if pa.types.is_integer(kind) and column.null_count and max(map(abs, _extremes(column))) >= 2**53:
        return column.to_pandas(types_mapper={pa.int64(): pd.Int64Dtype(), pa.uint64(): pd.UInt64Dtype()}.get)
    if pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind):
        column = column.cast(pa.large_string()).dictionary_encode()
    elif pa.types.is_dictionary(kind) and pa.types.is_string_view(kind.value_type):
        column = column.cast(pa.dictionary(pa.int32(), pa.large_string(), kind.ordered))
    series = column.to_pandas(date_as_object=False)
    if isinstance(series.dtype, pd.CategoricalDtype) and not series.cat.ordered:
        return series.cat.reorder_categories(series.cat.categories.sort_values())
    return series


def _without_decimals(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Floats, but for long whole numbers: those may be identifiers, which floats would round together."""
    floats = column.cast(pa.float64())
    largest = max(map(abs, _extremes(floats)))
    if largest < 2**53 or any(value != int(value) for value in column.drop_null().unique().to_pylist()):
        return floats
    return column.cast(pa.int64() if largest < 2**63 else pa.string())


def _extremes(column: pa.ChunkedArray) -> list[int]:
    return [value or 0 for value in pc.min_max(column).as_py().values()]


def to_arrow(frame: pd.DataFrame) -> pa.Table:
    """NaN becomes NULL, categories become text, and the index is left out."""
    return pa.Table.from_arrays([_as_array(column) for _, column in frame.items()], names=list(map(str, frame.columns)))


def _as_array(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = column.cat.codes.to_numpy()
        levels = pa.array(list(map(str, column.cat.categories)), pa.string())
        return pa.DictionaryArray.from_arrays(pa.array(codes, mask=codes < 0), levels, ordered=column.cat.ordered)
    try:
        return pa.array(column.astype("float32") if column.dtype == "float16" else column, from_pandas=True)
    except pa.ArrowException, OverflowError:  # an object column of mixed types
        return pa.array(column.astype(str), from_pandas=True)


@contextmanager
def registered(con: duckdb.DuckDBPyConnection, frame: pd.DataFrame) -> Iterator[str]:
    """Yields a SELECT of the frame's rows. Ordered categories are ENUMs, so that SQL keeps their order."""
    names = pd.Index([str(name).lower() for name in frame.columns])
    if names.has_duplicates:
        twins = listed(frame.columns[names.duplicated(keep=False)])
        raise FairmissError(f"SQL cannot tell the columns {twins} apart, as it ignores letter case. Rename one.")
    columns = []
    for name, column in frame.items():
        ordered = getattr(column.dtype, "ordered", False) and len(column.cat.categories)
        cast = f"::ENUM({', '.join(map(literal, column.cat.categories))})" if ordered else ""
        columns.append(f"{quoted(name)}{cast} AS {quoted(name)}")
    con.register("_frame", to_arrow(frame))
    yield f"SELECT {', '.join(columns)} FROM _frame"
    # Not in a `finally`: after an error the transaction is aborted, and this would hide the cause.
    con.unregister("_frame")


def fetch(relation: duckdb.DuckDBPyRelation) -> pd.DataFrame:
    """A query's rows, typed as a file's would be."""
    frame = from_arrow(relation.to_arrow_table())
    for position, kind in enumerate(relation.types):
        if kind.id == "enum":
            levels = dict(kind.children)["values"]
            frame.isetitem(
                position, frame.iloc[:, position].astype("category").cat.set_categories(levels, ordered=True)
            )
    return frame


def without_unused_levels(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.copy(deep=False)
    for name in frame.select_dtypes("category"):
        frame[name] = frame[name].cat.remove_unused_categories()
    return frame
