"""`--where`, `query` and counting, run in DuckDB. The user's SQL sees a table called `data`, and nothing else.

DuckDB is fed the cleaned rows in batches. So it needs no access to the file, and the table is never whole in memory.
"""

import re
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import partial, reduce
from math import prod
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairmiss_stats.base.confinement import confine, new_connection, overstepped
from fairmiss_stats.base.errors import FairmissError, unknown
from fairmiss_stats.data.names import folded, literal, quoted, sql_name
from fairmiss_stats.reading.comparisons import with_ordered_constants
from fairmiss_stats.reading.frames import batches_of, for_sql, have_time_of_day, is_naive_time, typed_in_sql
from fairmiss_stats.reading.packed import CodedColumn, Packed

_ANY_COLUMN = re.compile(r"columns|#\d")
_JOIN = re.compile('"name": "[A-Z_]*(JOIN|PRODUCT)"')
_TIME_AND_NUMBER = re.compile(r"INTERVAL|\(TIMESTAMP\w*, |, TIMESTAMP\w*\)")
_MOST_COMBINATIONS = 2**20


class _TimeArithmeticError(FairmissError):
    """SQL mixed times or durations with plain numbers."""


def mentions(sql: str, name: object) -> bool:
    """Whether the SQL might use this column. A false yes only costs the time to read it."""
    return folded(sql_name(name)).replace('"', '""') in folded(sql) or bool(_ANY_COLUMN.search(folded(sql)))


def rows_where(table: Packed, where: str, names: Sequence[object]) -> tuple[np.ndarray, int]:
    """Marks the rows for which the condition is true, and counts those for which a hole makes it NULL."""
    used = table.only([name for name in table.names if mentions(where, name)] or table.names[:1])
    return _counting_days(partial(_rows_where, used, where, names), used)


def run_query(table: Packed, query: str) -> Packed:
    return _counting_days(partial(_run_query, table, query), table)


def _counting_days[T](run: Callable[[bool], T], table: Packed) -> T:
    """Dates are held as times, whose difference is an interval. SQL that wants a number of days, as `left - came > 30`
    does, fails on those. It is then run with whole days as SQL's own dates."""
    try:
        return run(False)
    except _TimeArithmeticError:
        if not any(_is_whole_days(cells) for _, cells in _cells(table)):
            raise
    return run(True)


def _rows_where(used: Packed, where: str, names: Sequence[object], days: bool) -> tuple[np.ndarray, int]:
    kept, undecided = np.zeros(used.n_rows, bool), 0
    # Line breaks keep a trailing SQL comment from swallowing the bracket.
    condition = f"(\n{where}\n)"
    with _Stream(used) as rows, _as_data(rows, used, "--where", names, days) as con:
        duckdb.SQLExpression(where)  # refuses text that closes the bracket to add a clause or a statement
        condition = with_ordered_constants(con, f"SELECT {condition}", _cells(used)).removeprefix("SELECT ")
        # Bound but not run: it refuses an aggregate, which the SELECT below would take.
        con.sql(f"FROM data WHERE {condition}")
        for batch in batches_of(con.sql(f"SELECT row_number() OVER () - 1, {condition}::BOOLEAN FROM data")):
            numbers, *tests = batch.columns
            holds = reduce(pc.and_kleene, tests)  # COLUMNS(*) gives a test for each
            kept[numbers.filter(holds).to_numpy()] = True
            undecided += holds.null_count
    return kept, undecided


def _run_query(table: Packed, query: str, days: bool) -> Packed:
    names, found = list(table.names), None
    with _Stream(table) as rows, _as_data(rows, table, "The query", names, days) as con:
        if [statement.type.name for statement in con.extract_statements(query)] != ["SELECT"]:
            raise FairmissError("The query must be a SELECT from the table `data`.")
        query = with_ordered_constants(con, query, _cells(table))
        if not _JOIN.search(con.sql(query).explain(format="json")):
            found = Packed.of_relation(con.sql(query))
    if found is None:
        # DuckDB takes a stream for one row, and the plan of a join, with the order of its rows, depends on the size.
        with _as_data(for_sql(table.subset(None).frame()), table, "The query", names, days) as con:
            found = Packed.of_relation(con.sql(query))
    index = None if table.index is None else pd.RangeIndex(found.n_rows)
    return replace(found, index=index, attrs=table.attrs)  # a withheld column stays withheld


def distinct_rows(table: Packed) -> tuple[pd.DataFrame, np.ndarray] | None:
    """Each combination of cells, and the number of rows that have it. None if there could be too many.

    Cells that were spelt differently stay apart, even where cleaning made them equal.
    """
    coded = [column for column in table.columns if isinstance(column, CodedColumn)]
    if len(coded) < len(table.columns) or prod(len(column.cells) for column in coded) > _MOST_COMBINATIONS:
        return None
    with new_connection() as con:
        con.register("cells", pa.table({f"c{at}": column.codes for at, column in enumerate(coded)}))
        *codes, counts = con.sql("SELECT *, count(*) FROM cells GROUP BY ALL ORDER BY ALL").fetchnumpy().values()
    columns = [CodedColumn(column.cells, each) for column, each in zip(coded, codes, strict=True)]
    return Packed(table.names, columns, len(counts), attrs=table.attrs).frame(), counts


class _Stream(ExitStack):
    """The table's rows for DuckDB, which asks for them anew for each scan. Leaving it ends the unfinished scans."""

    def __init__(self, table: Packed) -> None:
        super().__init__()
        self._table = table
        self.schema = pa.schema([(sql_name(name), column.array.type) for name, column in table.items()])
        self.failure: BaseException | None = None

    def __arrow_c_schema__(self) -> Any:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        batches = self.enter_context(closing(self._batches()))
        return pa.RecordBatchReader.from_batches(self.schema, batches).__arrow_c_stream__(requested_schema)

    def __exit__(self, *details: Any) -> None:
        super().__exit__(*details)
        if self.failure is not None:  # DuckDB passes on only its text, as if the SQL were at fault
            raise self.failure from None

    def _batches(self) -> Generator[pa.RecordBatch]:
        try:
            with closing(self._table.batches()) as batches:
                for arrays in batches:
                    yield from pa.table(arrays, schema=self.schema).combine_chunks().to_batches()
        except (Exception, KeyboardInterrupt) as error:
            self.failure = error
            raise


@contextmanager
def _as_data(
    rows: _Stream | pa.Table, table: Packed, what: str, names: Sequence[object], days: bool
) -> Iterator[duckdb.DuckDBPyConnection]:
    """`rows` are those of the table. With `days`, times that are all at midnight are dates."""
    columns = _cells(table)
    selected = typed_in_sql(columns)
    with new_connection() as con:
        con.register("_frame", rows)
        # One thread, so that a join or GROUP BY gives its rows in the same order each time, and a seed one result.
        con.execute("SET threads = 1")
        con.execute(f"SET TimeZone = {literal(_time_zone(columns))}")
        confine(con)
        try:
            con.execute(
                f"CREATE TEMP VIEW data AS SELECT * {_as_audited(columns, days)} FROM (SELECT {selected} FROM _frame)"
            )
            yield con
        except duckdb.Error as error:
            if overstepped(error):
                raise FairmissError(
                    f"{what} may use the table data only, and no file or setting. "
                    "To add columns from another file, join the two first and give the result as the data."
                ) from error
            cause = str(error).split("\n\nLINE")[0]
            if missing := re.search('Referenced column "(.*)" (?:was )?not found', cause):
                cause = str(unknown("column", missing[1], names))
            elif _TIME_AND_NUMBER.search(cause):
                raise _TimeArithmeticError(
                    f"{what} failed: {cause}\nA span of time needs its unit, as in b - a > INTERVAL 30 DAY or "
                    "date_diff('hour', a, b) > 12."
                ) from error
            raise FairmissError(
                f"{what} failed: {cause}\nThe table is called data. "
                "SQL puts text in 'single quotes', and awkward column names in \"double quotes\"."
            ) from error


def _cells(table: Packed) -> list[tuple[Any, pd.Series]]:
    return [(name, column.cells) for name, column in table.items()]


def _time_zone(columns: Sequence[tuple[Any, pd.Series]]) -> str:
    """Years and days are those of the table's own zone, and never of the machine's."""
    zones = {getattr(zone, "key", "UTC") for _, column in columns if (zone := getattr(column.dtype, "tz", None))}
    return zones.pop() if len(zones) == 1 else "UTC"


def _is_whole_days(cells: pd.Series) -> bool:
    return is_naive_time(cells) and not have_time_of_day(cells).any()


def _as_audited(columns: Sequence[tuple[Any, pd.Series]], days: bool) -> str:
    """Where f, F and 'F ' occur they are one level, so sex = 'F' must keep them all. An empty column has no type."""
    replaced = []
    for name, column in columns:
        if column.dtype == float and not column.count():
            replaced.append(f"NULL AS {quoted(name)}")
        elif days and _is_whole_days(column):
            replaced.append(f"{quoted(name)}::DATE AS {quoted(name)}")
        elif column.dtype.kind == "O" and not getattr(column.dtype, "ordered", False):
            levels = [level for level in column.unique() if isinstance(level, str)]
            n_cased, n_spaced = len({level.lower() for level in levels}), len(set(map(folded, levels)))
            text = f"{quoted(name)}::VARCHAR"
            if n_spaced < n_cased:
                text = rf"trim(regexp_replace(nfc_normalize({text}), '[\s\pZ]+', ' ', 'g'))"
            if n_spaced < len(levels):
                replaced.append(f"{text} COLLATE NOCASE AS {quoted(name)}")
    return f"REPLACE ({', '.join(replaced)})" if replaced else ""
