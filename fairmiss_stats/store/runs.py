"""Runs into and out of the store. A run's table `t` lives in `result.t`."""

import json
import secrets
from typing import Any

import pandas as pd

from fairmiss_stats.base.errors import FairmissError, listed
from fairmiss_stats.base.run import Run
from fairmiss_stats.data.names import quoted
from fairmiss_stats.data.private_cells import without_private_cells
from fairmiss_stats.reading.frames import registered
from fairmiss_stats.store.connection import Connection, StorePath, StoreUnavailableError, reading, store_path, writing


def save_run(db: StorePath, run: Run) -> int:
    """Store a run in one transaction. If the store is unavailable, the run goes to a spare one that the error names."""
    try:
        with writing(db) as con:
            return insert_run(con, run)
    except StoreUnavailableError as error:
        path = store_path(db)
        spare = path.with_name(f"{path.stem}-kept-{secrets.token_hex(3)}.duckdb")
        try:
            with writing(spare) as con:
                insert_run(con, run)
        except FairmissError:
            spare.unlink(missing_ok=True)
            raise error from None
        raise StoreUnavailableError(
            f"{error}\nThe finished run is kept in {spare}. To add it later: fairmiss-stats import {spare} --db {path}"
        ) from error


def load_run(db: StorePath, run_id: int) -> Run:
    with reading(db) as con:
        return select_run(con, run_id)


def insert_run(con: Connection, run: Run) -> int:
    run = without_private_cells(run)
    layout = {name: {column: str(kind) for column, kind in table.dtypes.items()} for name, table in run.tables.items()}
    documents = map(as_json, (run.options, run.facts, run.versions, layout))
    [(run_id,)] = con.execute(
        "INSERT INTO meta.runs (run_id, kind, seed, data_hash, options, facts, versions, layout, label) "
        "VALUES (nextval('meta.run_ids'), ?, ?, ?, ?, ?, ?, ?, ?) RETURNING run_id",
        [run.kind, int(run.seed), run.data_hash, *documents, run.label],
    ).fetchall()
    for name, table in run.tables.items():
        if len(table):
            with registered(con, table.assign(run_id=run_id, position=range(len(table)))) as rows:
                con.execute(f"INSERT INTO result.{quoted(name)} BY NAME {rows}")
    return run_id


def select_run(con: Connection, run_id: int) -> Run:
    _require_run(con, run_id)
    [(kind, seed, data_hash, *documents)] = con.execute(
        "SELECT kind, seed, data_hash, options, facts, versions, layout FROM meta.runs WHERE run_id = ?", [int(run_id)]
    ).fetchall()
    options, facts, versions, layout = map(json.loads, documents)
    tables = {name: _select_table(con, int(run_id), name, dtypes) for name, dtypes in layout.items()}
    return Run(kind, options, facts, tables, seed, data_hash, versions, int(run_id))


def run_ids(con: Connection) -> list[int]:
    return [run_id for (run_id,) in con.execute("SELECT run_id FROM meta.runs ORDER BY run_id").fetchall()]


def delete_run(con: Connection, run_id: int) -> None:
    _require_run(con, run_id)
    holders = con.execute(
        "SELECT schema_name, table_name FROM duckdb_columns() SEMI JOIN duckdb_tables() USING (table_oid) "
        "WHERE schema_name IN ('meta', 'result') AND column_name = 'run_id'"
    ).fetchall()
    for schema, table in holders:
        con.execute(f"DELETE FROM {schema}.{quoted(table)} WHERE run_id = ?", [run_id])


def _require_run(con: Connection, run_id: int) -> None:
    known = run_ids(con)
    if run_id not in known:
        remedy = f"The newest are {listed(reversed(known))}." if known else "The store holds none yet."
        raise FairmissError(f"There is no run {run_id!r}. {remedy}")


def _select_table(con: Connection, run_id: int, name: str, dtypes: dict[str, str]) -> pd.DataFrame:
    if not dtypes:
        return pd.DataFrame()
    query = f"SELECT {', '.join(map(quoted, dtypes))} FROM result.{quoted(name)} WHERE run_id = ? ORDER BY position"
    rows = con.sql(query, params=[run_id]).to_arrow_table()
    return pd.DataFrame(
        {column: pd.Series(rows[column].to_pylist(), dtype=object).astype(dtype) for column, dtype in dtypes.items()}
    )


def as_json(document: Any) -> str:
    return json.dumps(dict(document), default=lambda value: value.tolist() if hasattr(value, "tolist") else str(value))
