"""Frames into and out of Arrow and DuckDB, with one rule for each kind of column."""

from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairmiss_stats.base.errors import FairmissError, listed
from fairmiss_stats.data.names import literal, quoted, sql_name

BATCH_ROWS = 2**16
"""A multiple of the 2,048 rows that DuckDB takes at a time, so that batches do not change what a query gives."""


def from_arrow(table: pa.Table) -> pd.DataFrame:
    columns = [as_series(column).rename(name) for name, column in zip(table.column_names, table.columns, strict=True)]
    return pd.concat(columns, axis=1) if columns else pd.DataFrame()


def as_series(column: pa.ChunkedArray) -> pd.Series:
    """Text becomes Categorical, and whole numbers with holes become floats."""
    column = _without_decimals(column) if pa.types.is_decimal(column.type) else without_views(column)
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
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        column = column.cast(pa.large_string()).dictionary_encode()
    series = column.to_pandas(date_as_object=False)
    if isinstance(series.dtype, pd.CategoricalDtype) and not series.cat.ordered:
        return series.cat.reorder_categories(series.cat.categories.sort_values())
    return series


def without_views(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Polars' text, which few of Arrow's functions take."""
    kind = column.type
    if pa.types.is_dictionary(kind) and pa.types.is_string_view(kind.value_type):
        return column.cast(pa.dictionary(pa.int32(), pa.large_string(), kind.ordered))
    return column.cast(pa.large_string()) if pa.types.is_string_view(kind) else column


def _without_decimals(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Floats, but for long whole numbers: those may be identifiers, which floats would round together."""
    floats = column.cast(pa.string()).cast(pa.float64())  # the direct cast gives 0.7000000000000001 for 0.70
    largest = max(map(abs, _extremes(floats)))
    if largest < 2**53 or any(value != int(value) for value in column.drop_null().unique().to_pylist()):
        return floats
    return column.cast(pa.int64() if largest < 2**63 else pa.string())


def _extremes(column: pa.ChunkedArray) -> list[int]:
    return [value or 0 for value in pc.min_max(column).as_py().values()]


def to_arrow(frame: pd.DataFrame) -> pa.Table:
    """NaN becomes NULL, categories become text, and the index is left out."""
    return pa.Table.from_arrays([as_array(column) for _, column in frame.items()], names=list(map(str, frame.columns)))


def for_sql(frame: pd.DataFrame) -> pa.Table:
    return to_arrow(frame).rename_columns(list(map(sql_name, frame.columns)))


def as_array(column: pd.Series) -> pa.Array:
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
    """Yields a SELECT of the frame's rows."""
    columns = typed_in_sql(list(frame.items()))
    con.register("_frame", for_sql(frame))
    yield f"SELECT {columns} FROM _frame"
    # Not in a `finally`: after an error the transaction is aborted, and this would hide the cause.
    con.unregister("_frame")


def typed_in_sql(columns: Sequence[tuple[Any, pd.Series]]) -> str:
    """The list of a SELECT. Ordered categories are ENUMs, so that SQL keeps their order. Whole numbers that are floats
    for the sake of their holes are integers again, so that `//` floors them."""
    spellings = Counter(sql_name(name).lower() for name, _ in columns)
    if twins := [name for name, _ in columns if spellings[sql_name(name).lower()] > 1]:
        raise FairmissError(
            f"SQL cannot tell the columns {listed(twins)} apart, as it ignores letter case. Rename one."
        )
    selected = []
    for name, column in columns:
        kind = "BIGINT" if _is_whole_with_holes(column) else enum_type(column)
        selected.append(f"{quoted(name)}{f'::{kind}' if kind else ''} AS {quoted(name)}")
    return ", ".join(selected)


def enum_type(column: pd.Series) -> str | None:
    ordered = getattr(column.dtype, "ordered", False) and len(column.cat.categories)
    return f"ENUM({', '.join(map(literal, column.cat.categories))})" if ordered else None


def _is_whole_with_holes(column: pd.Series) -> bool:
    if column.dtype != float or not are_whole(column.iloc[:100].dropna().to_numpy()).all():
        return False
    known = column.dropna().to_numpy()
    return 0 < len(known) < len(column) and bool(are_whole(known).all())


def are_whole(numbers: np.ndarray) -> np.ndarray:
    return (numbers == np.rint(numbers)) & (np.abs(numbers) < 2**53)


def is_naive_time(column: pd.Series) -> bool:
    return column.dtype.kind == "M" and column.dt.tz is None


def have_time_of_day(times: pd.Series) -> np.ndarray:
    return (times.notna() & (times != times.dt.normalize())).to_numpy(dtype=bool)


def with_enum_order(column: pd.Series, kind: duckdb.sqltypes.DuckDBPyType) -> pd.Series:
    if kind.id != "enum":
        return column
    return column.astype("category").cat.set_categories(dict(kind.children)["values"], ordered=True)


def batches_of(relation: duckdb.DuckDBPyRelation) -> Generator[pa.Table]:
    with relation.to_arrow_reader(BATCH_ROWS) as reader:
        try:
            yield from as_tables(reader, reader.schema)
        except OSError as error:  # how Arrow passes on an error that DuckDB meets after the first rows
            raise duckdb.Error(str(error)) from error


def as_tables(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Generator[pa.Table]:
    """An empty one first, so that the columns are known even if there is no row."""
    yield pa.Table.from_batches([], schema)
    for batch in batches:
        yield pa.Table.from_batches([batch])


def without_unused_levels(column: pd.Series) -> pd.Series:
    return column.cat.remove_unused_categories() if isinstance(column.dtype, pd.CategoricalDtype) else column
