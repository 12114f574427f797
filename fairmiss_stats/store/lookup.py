"""Tables that live in DuckDB (stored data sets, masks and other people's tables), read with only the needed columns."""

from dataclasses import replace
from pathlib import Path

import duckdb

from fairmiss_stats.base.confinement import confine, overstepped
from fairmiss_stats.base.errors import FairmissError, listed, unknown
from fairmiss_stats.data.names import quoted
from fairmiss_stats.reading.frames import batches_of
from fairmiss_stats.reading.packed import Batches, Packed
from fairmiss_stats.reading.selection import Selection, select
from fairmiss_stats.reading.source import Source
from fairmiss_stats.store.connection import CATALOG, Connection, opened
from fairmiss_stats.store.datasets import find_dataset, table_of
from fairmiss_stats.store.masks import find_mask, load_mask


def is_duckdb_file(path: Path) -> bool:
    # By name: opening the file to look would release a lock that this process holds on it.
    return path.suffix.lower() in (".duckdb", ".ddb", ".db")


def read_stored(con: Connection, name: str, selection: Selection) -> Source | None:
    """Columns may be left on disk, so `select` must follow while the connection is open."""
    if data_hash := find_dataset(con, name):
        return replace(_read(con, table_of(data_hash), name, selection), stored_hash=data_hash)
    if (mask_id := find_mask(con, name)) is not None:
        _, mask = load_mask(con, mask_id)
        return Source(Packed.of(mask.apply()), name, column_names=tuple(mask.source.columns), unmasked=mask.source)
    return None


def read_table(path: Path, name: str | None, selection: Selection) -> Source:
    """The selection from a table or view of any DuckDB file, which is opened read-only."""
    with opened(path, read_only=True) as con:
        confine(con)  # a view is its author's SQL
        found = con.execute(
            "SELECT table_schema, table_name, table_type FROM information_schema.tables "
            "WHERE table_catalog = current_database() ORDER BY ALL"
        ).fetchall()
        tables = {
            f"{schema}.{table}".removeprefix("main."): (f"{quoted(schema)}.{quoted(table)}", kind == "VIEW")
            for schema, table, kind in found
        }
        if name is None and len(tables) != 1:
            raise FairmissError(f"{path} holds {listed(tables) or 'no table'}. Name one, as in {path}::TABLE.")
        wanted = (name or next(iter(tables))).lower()
        match = next((table for table in tables if table.lower() == wanted), None)
        if match is None:
            raise unknown("table", name, tables)
        table, is_view = tables[match]
        try:
            return select(replace(_read(con, table, match, selection, is_view), path=path), selection)
        except duckdb.Error as error:
            if overstepped(error):
                raise FairmissError(
                    f"The view {match!r} reaches outside {path}, which is not allowed. "
                    "Give the file that it reads as the data, or make the view a table."
                ) from error
            raise FairmissError(f"Cannot read {match!r} from {path}: {error}") from error


def _read(con: Connection, table: str, name: str, selection: Selection, is_view: bool = False) -> Source:
    """A view is read only once, as it need not give the same rows, or the same order, a second time."""
    names = con.sql(f"SELECT * FROM {table}").columns
    needed = con.sql(f"SELECT {', '.join(map(quoted, selection.needed(names)))} FROM {table}")
    packed = Packed.of_relation(needed, {} if is_view else selection.left_on_disk(names))

    def reread(some: list[str]) -> Batches:
        # A connection has one result open at a time, and SQL may scan the table twice at once.
        with con.cursor() as own:
            yield from batches_of(own.sql(f"SELECT {', '.join(map(quoted, some))} FROM {CATALOG}.{table}"))

    return Source(replace(packed, reread=reread), name, column_names=tuple(names))
