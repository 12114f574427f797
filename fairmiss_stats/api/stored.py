"""What is in a store: querying it, adding to it and deleting from it."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from fairmiss_stats.api.sources import open_data, split_part
from fairmiss_stats.api.tables import StoredRun
from fairmiss_stats.base.errors import FairmissError, FairmissWarning, listed, unknown
from fairmiss_stats.base.validation import Count, checked
from fairmiss_stats.reading import adult
from fairmiss_stats.store import datasets, masks, runs, schema
from fairmiss_stats.store.connection import (
    Connection,
    StorePath,
    check_writable,
    opened,
    reading,
    store_path,
    writing,
)
from fairmiss_stats.store.lookup import is_duckdb_file
from fairmiss_stats.store.queries import answer


def query(sql: str, db: StorePath = None, *, write: bool = False) -> pd.DataFrame:
    """Run SQL on a store.

    Parameters
    ----------
    sql : str
        DuckDB's SQL. "SHOW TABLES" lists the views.
    db : str or Path, optional
        The store, by default fairmiss.duckdb.
    write : bool, default False
        Let the statements change the store and settings, and use other files.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> import fairmiss_stats as fm
    >>> people = fm.read("adult", columns=["sex", "income"])
    >>> run_id = fm.audit(people, group="sex", prediction="income", positive=">50K").save("runs.duckdb")
    >>> fm.query("SELECT level FROM impact WHERE verdict = 'outside'", "runs.duckdb")
        level
    0  Female
    """
    with answer(db, sql, write=write) as rows:
        return pd.DataFrame() if rows is None else rows.df()


def load_run(run_id: int, db: StorePath = None, *, min_cell: int | None = None) -> StoredRun:
    """A stored audit, comparison or simulation.

    Parameters
    ----------
    run_id : int
        As `save` returned it, or as the view `runs` lists it.
    db : str or Path, optional
        The store, by default fairmiss.duckdb.
    min_cell : int, optional
        Its reports hide the figures of fewer people. By default it is what the run was made with.

    Returns
    -------
    Result

    Examples
    --------
    >>> import fairmiss_stats as fm
    >>> people = fm.read("adult", columns=["sex", "income"])
    >>> run_id = fm.audit(people, group="sex", prediction="income", positive=">50K").save("runs.duckdb")
    >>> fm.load_run(run_id, "runs.duckdb").impact["level"].tolist()
    ['Female', 'Male']
    """
    run = runs.load_run(db, run_id)
    if min_cell is None:
        return StoredRun(run)
    min_cell = checked(Count, min_cell, "--min-cell")
    return StoredRun(replace(run, facts={**run.facts, "min_cell": min_cell}))


def import_data(data: str, db: StorePath, name: str | None, **selection: Any) -> str:
    """Store a table, or the runs of another store, and say what was done."""
    check_writable(db)
    path, part = split_part(data)
    if part is None and is_duckdb_file(path) and os.path.isfile(path):  # noqa: PTH113
        with opened(path, read_only=True) as con:
            is_store = schema.is_store(con)
        if is_store:
            return _import_runs(path, db)
    if name == adult.NAME and data != adult.NAME:
        raise FairmissError(f"The name {name!r} always means the built-in data. Choose another --name.")
    source = open_data(data, db=db, **selection)
    if name is None:
        taken = source.name == adult.NAME and (data != adult.NAME or any(selection.values()))
        name = f"{source.name}_imported" if taken else source.name
    for note in source.notes:
        warnings.warn(note, FairmissWarning, stacklevel=2)
    with writing(db) as con:
        if masks.find_mask(con, name) is not None:
            raise FairmissError(f"{name!r} is the name of a mask. Choose another --name.")
        before = datasets.find_dataset(con, name)
        data_hash = datasets.import_frame(con, source.frame, name)
    if before not in (None, data_hash):
        note = f"The name {name!r} now means the new data. Earlier runs and masks keep the old, which is {before}."
        warnings.warn(note, FairmissWarning, stacklevel=2)
    rows, columns = source.frame.shape
    return f"Stored {name!r}: {rows:,} rows, {columns:,} columns, hash {data_hash}."


def _import_runs(other: StorePath, db: StorePath) -> str:
    if store_path(other).resolve() == store_path(db).resolve():
        raise FairmissError(f"{other} is the store itself. Name the store to copy its runs to with --db.")
    with reading(other) as con:
        found = [runs.select_run(con, run_id) for run_id in runs.run_ids(con)]
    with writing(db) as con:
        copies = [f"Run {run.run_id} of {other} is now run {runs.insert_run(con, run)}." for run in found]
    return "\n".join(copies) or f"{other} holds no runs. For one of its data sets, give {other}::dataset.NAME."


def delete(db: StorePath, run_ids: Sequence[int], names: Sequence[str], mask_refs: Sequence[str]) -> None:
    """All of these or, after any error, none."""
    with reading(db):
        pass  # so that a mistyped --db is an error, not a new store
    with writing(db) as con:
        for run_id in dict.fromkeys(run_ids):
            runs.delete_run(con, run_id)
        for mask_id in {_mask_id(con, ref) for ref in mask_refs}:
            masks.delete_mask(con, mask_id)
        for name in dict.fromkeys(names):
            _delete_dataset(con, name)


def _delete_dataset(con: Connection, name: str) -> None:
    data_hash = datasets.find_dataset(con, name)
    if data_hash is None:
        raise unknown("stored data set", name, datasets.dataset_names(con))
    if datasets.is_last_name(con, name, data_hash) and (users := masks.masks_of(con, data_hash)):
        raise FairmissError(f"The masks {listed(users)} are made of {name!r}. Delete them too, with --mask.")
    datasets.delete_dataset(con, name, data_hash)


def _mask_id(con: Connection, ref: str) -> int:
    mask_id = masks.find_mask(con, f"mask:{ref}") or masks.find_mask(con, ref)
    if mask_id is None:
        raise FairmissError(f'There is no mask {ref!r}. To list them: fairmiss-stats sql "FROM masks"')
    return mask_id
