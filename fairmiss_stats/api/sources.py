"""DATA, whatever it is (a file, a stored name, `adult` or a frame), as a Source."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from fairmiss_stats.base.errors import FairmissError, FairmissWarning
from fairmiss_stats.reading import adult
from fairmiss_stats.reading.formats import read_arrow, read_file
from fairmiss_stats.reading.from_r import restored
from fairmiss_stats.reading.packed import Packed
from fairmiss_stats.reading.selection import Selection, select
from fairmiss_stats.reading.source import Source
from fairmiss_stats.reading.text_options import TextOptions
from fairmiss_stats.store import connection, datasets
from fairmiss_stats.store.connection import StorePath
from fairmiss_stats.store.lookup import is_duckdb_file, read_stored, read_table


def read(
    data: Any,
    *,
    db: StorePath = None,
    where: str | None = None,
    query: str | None = None,
    columns: Sequence[Any] | None = None,
    na: Any = (),
    encoding: str | None = None,
    skip: int | str | None = None,
    names: Sequence[str] | None = None,
) -> pd.DataFrame:
    """Read a table as every command does. What was skipped or changed on the way is told in warnings.

    Parameters
    ----------
    data : DataFrame, str or Path
        A file (`FILE::PART` picks a sheet or a DuckDB table), a data set or mask in the store `db`, "adult", or a
        pandas, Arrow or Polars frame.
    db : str or Path, optional
        The store, by default fairmiss.duckdb.
    where : str, optional
        Keep only the rows for which this DuckDB condition holds, after any `query`.
    query : str, optional
        A SELECT from the table `data`, which derives the table to use.
    columns : list of columns, optional
        Keep only these.
    na : list, or mapping of column to list, optional
        More codes to read as missing.
    encoding : str, optional
        Of a text file that is not UTF-8.
    skip : int or str, optional
        A number of lines to leave out at the top, or ranges of lines such as "2-3".
    names : list of str, optional
        The columns of a file that has no header.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> import fairmiss_stats as fm
    >>> fm.read("adult", where="age >= 90", columns=["age", "sex"]).shape
    (55, 2)
    """
    source = open_data(
        data, db=db, where=where, query=query, columns=columns, na=na, encoding=encoding, skip=skip, names=names
    )
    for note in source.notes:
        warnings.warn(note, FairmissWarning, stacklevel=2)
    return source.frame


def open_data(
    data: Any,
    *,
    db: StorePath = None,
    where: str | None = None,
    query: str | None = None,
    columns: Sequence[Any] | None = None,
    na: Any = (),
    encoding: str | None = None,
    skip: int | str | None = None,
    names: Sequence[str] | None = None,
) -> Source:
    """The caller passes on the source's notes. Its examples are told here, so that no caller has to handle cells."""
    text = TextOptions(encoding, skip, names)
    selection = Selection([columns] if isinstance(columns, str) else columns, where, query, na)
    if isinstance(data, str) and data == adult.NAME:
        text.refuse(of=repr(data))
        source = select(read_file(adult.PATH, None, selection, text), selection)
        source = replace(source, path=None, preset=adult.preset(source.column_names))
    elif isinstance(data, str | os.PathLike):
        source = _read_named(os.fspath(data), db, selection, text)
    else:
        text.refuse(of="a frame")
        source = select(_read_frame(data, selection), selection)
    if where and not isinstance(data, pd.DataFrame):
        unmasked = None if source.unmasked is None else source.unmasked.reset_index(drop=True)
        source = replace(source, table=replace(source.table, index=None), unmasked=unmasked)
    for example in source.examples:
        warnings.warn(example, FairmissWarning, stacklevel=3)
    return source


def located(data: Any, folder: Path) -> Any:
    """A path is relative to the folder. A name without a suffix, and without such a file, is a stored data set's."""
    if not isinstance(data, str | os.PathLike) or data == adult.NAME:
        return data
    path = folder / Path(data).expanduser()
    return path if path.suffix or split_part(str(path))[0].is_file() else data


def split_part(data: str) -> tuple[Path, str | None]:
    """`book.xlsx::Sheet 2` as a path and the part of it."""
    if "::" in data and not os.path.exists(data):  # noqa: PTH110 (Path.exists raises for an over-long name)
        file, part = data.rsplit("::", 1)
        return Path(file).expanduser(), part
    return Path(data).expanduser(), None


def _read_named(data: str, db: StorePath, selection: Selection, text: TextOptions) -> Source:
    path, part = split_part(data)
    if os.path.isfile(path):  # noqa: PTH113
        if not is_duckdb_file(path):
            return select(read_file(path, part, selection, text), selection)
        text.refuse(of=path)
        return read_table(path, part, selection)
    known = [adult.NAME]
    if connection.exists(db):
        with connection.reading(db) as con:
            if stored := read_stored(con, data, selection):
                text.refuse(of=f"the stored {data!r}")
                return select(replace(stored, path=connection.store_path(db)), selection)
            known += datasets.dataset_names(con)
    if os.path.exists(path):  # noqa: PTH110
        raise FairmissError(f"{data!r} is a folder or a stream. Name a file.")
    known += [str(path.with_name(each.name)) for each in path.parent.glob("*.*")]
    nearest = get_close_matches(data, known, n=1, cutoff=0.7)
    remedy = f"Did you mean {nearest[0]!r}?" if nearest else "Check the path, and --db for a stored name."
    raise FairmissError(f"There is no file or stored data set {data!r}. {remedy}")


def _read_frame(data: Any, selection: Selection) -> Source:
    if hasattr(data, "collect_schema") and hasattr(data, "collect"):  # a lazy Polars frame
        data = data.collect()
    if isinstance(data, pd.DataFrame):
        if data.columns.nlevels > 1:
            raise FairmissError("The frame's columns have several levels. Give each column a single name.")
        data = restored(data, warn=True)
        names = list(data.columns)
        frame = data.loc[:, data.columns.isin(selection.needed(names))]
    elif hasattr(data, "__arrow_c_stream__") and not isinstance(data, pd.Series):
        return read_arrow(pa.table(data), "data", selection)
    else:
        raise FairmissError(
            f"Cannot read data of type {type(data).__name__}. Give a file's path, or a pandas, Arrow or Polars frame."
        )
    return Source(Packed.of(frame), "data", column_names=tuple(names))
