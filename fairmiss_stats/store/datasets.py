"""Data sets, addressed by content. A name only points to a hash, and so does a run."""

from collections.abc import Sequence

import pandas as pd

from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.data.names import quoted
from fairmiss_stats.reading.frames import registered
from fairmiss_stats.reading.packed import Packed
from fairmiss_stats.reading.source import content_hash
from fairmiss_stats.store.connection import Connection

_SHORTEST_HASH = 8


def import_frame(con: Connection, frame: pd.DataFrame, name: str | None) -> str:
    """Store the frame unless its content is there already, point `name` (if any) to it, and return its hash."""
    data_hash = content_hash(frame)
    if not con.execute("SELECT 1 FROM meta.contents WHERE data_hash = ?", [data_hash]).fetchall():
        with registered(con, frame) as rows:
            con.execute(f"CREATE TABLE {table_of(data_hash)} AS {rows}")
        con.execute("INSERT INTO meta.contents VALUES (?, ?, ?, DEFAULT)", [data_hash, *frame.shape])
    if name is not None:
        if not name.strip():
            raise FairmissError("A data set's name cannot be empty. Give another with --name.")
        _drop_name(con, name)
        con.execute("INSERT INTO meta.names VALUES (?, ?)", [name, data_hash])
        con.execute(f"CREATE VIEW dataset.{quoted(name)} AS SELECT * FROM {table_of(data_hash)}")
    return data_hash


def table_of(data_hash: str) -> str:
    return f"content.{quoted('h' + data_hash)}"


def dataset_names(con: Connection) -> list[str]:
    return [name for (name,) in con.execute("SELECT name FROM meta.names ORDER BY name").fetchall()]


def find_dataset(con: Connection, name: str) -> str | None:
    """The hash that a name (in any letter case) or the start of a hash stands for."""
    found = con.execute("SELECT data_hash FROM meta.names WHERE lower(name) = lower(?)", [name]).fetchall()
    if not found and len(name) >= _SHORTEST_HASH:
        found = con.execute("SELECT data_hash FROM meta.contents WHERE starts_with(data_hash, ?)", [name]).fetchall()
    return found[0][0] if len(found) == 1 else None


def load_frame(con: Connection, data_hash: str, columns: Sequence[str] | None = None) -> pd.DataFrame:
    selected = "*" if columns is None else ", ".join(map(quoted, columns))
    return Packed.of_relation(con.sql(f"SELECT {selected} FROM {table_of(data_hash)}")).frame()


def is_last_name(con: Connection, name: str, data_hash: str) -> bool:
    """Whether deleting `name` would delete the rows too."""
    names = con.execute("SELECT lower(name) = lower(?) FROM meta.names WHERE data_hash = ?", [name, data_hash])
    matches = [match for (match,) in names.fetchall()]
    return all(matches) or not any(matches)


def delete_dataset(con: Connection, name: str, data_hash: str) -> None:
    """Remove the name, and the rows unless another name still points to them."""
    if not is_last_name(con, name, data_hash):
        _drop_name(con, name)
        return
    for (alias,) in con.execute("SELECT name FROM meta.names WHERE data_hash = ?", [data_hash]).fetchall():
        _drop_name(con, alias)
    for table in ("meta.contents", "meta.folds"):
        con.execute(f"DELETE FROM {table} WHERE data_hash = ?", [data_hash])
    con.execute(f"DROP TABLE {table_of(data_hash)}")


def _drop_name(con: Connection, name: str) -> None:
    for (used,) in con.execute("DELETE FROM meta.names WHERE lower(name) = lower(?) RETURNING name", [name]).fetchall():
        con.execute(f"DROP VIEW IF EXISTS dataset.{quoted(used)}")
