"""`--where` and `query`: the user's SQL, run in DuckDB over a table called `data`, and nothing else."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import duckdb
import numpy as np
import pandas as pd

from fairmiss_stats.base.confinement import confine, new_connection, overstepped
from fairmiss_stats.base.errors import FairmissError, unknown
from fairmiss_stats.data.names import folded, quoted
from fairmiss_stats.reading.frames import fetch, registered

_ROW = "_fairmiss_row"


def mentions(sql: str, name: object) -> bool:
    """Whether the SQL might use this column. A false yes only costs the time to read it."""
    return folded(name).replace('"', '""') in folded(sql) or "columns" in folded(sql)


def rows_where(frame: pd.DataFrame, where: str, names: Sequence[object]) -> tuple[np.ndarray, int]:
    """Positions of the rows for which the condition is true, and the number for which a hole makes it NULL."""
    used = frame[[name for name in frame.columns if mentions(where, name)]].assign(**{_ROW: np.arange(len(frame))})
    # Line breaks keep a trailing SQL comment from swallowing the bracket.
    condition = f"(\n{where}\n)"
    with _as_data(used, "--where", names) as con:
        duckdb.SQLExpression(where)  # refuses text that closes the bracket to add a clause or a statement
        kept = np.sort(con.sql(f"SELECT {_ROW} FROM data WHERE {condition}").fetchnumpy()[_ROW])
        [(undecided,)] = con.sql(f"SELECT count(*) FROM data WHERE {condition} IS NULL").fetchall()
    return kept, undecided


def run_query(frame: pd.DataFrame, query: str) -> pd.DataFrame:
    with _as_data(frame, "The query", list(frame.columns)) as con:
        if [statement.type.name for statement in con.extract_statements(query)] != ["SELECT"]:
            raise FairmissError("The query must be a SELECT from the table `data`.")
        return fetch(con.sql(query))


@contextmanager
def _as_data(frame: pd.DataFrame, what: str, names: Sequence[object]) -> Iterator[duckdb.DuckDBPyConnection]:
    with new_connection() as con, registered(con, frame) as rows:
        # One thread, so that a join or GROUP BY gives its rows in the same order each time, and a seed one result.
        con.execute("SET threads = 1")
        confine(con)
        try:
            con.execute(f"CREATE TEMP VIEW data AS SELECT * {_ignoring_case(frame)} FROM ({rows})")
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
            raise FairmissError(
                f"{what} failed: {cause}\nThe table is called data. "
                "SQL puts text in 'single quotes', and awkward column names in \"double quotes\"."
            ) from error


def _ignoring_case(frame: pd.DataFrame) -> str:
    """Where f and F both occur they are one level, so sex = 'F' must keep both."""
    untidy = []
    for name, column in frame.items():
        if column.dtype.kind == "O" and not getattr(column.dtype, "ordered", False):
            levels = [level.lower() for level in column.unique() if isinstance(level, str)]
            if len(set(levels)) < len(levels):
                untidy.append(f"{quoted(name)}::VARCHAR COLLATE NOCASE AS {quoted(name)}")
    return f"REPLACE ({', '.join(untidy)})" if untidy else ""
