"""The store's format: numbered folders of SQL in sql/migrations, each applied once."""

from pathlib import Path

import duckdb

from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.base.resources import shipped


def _migrations() -> dict[int, Path]:
    return {int(folder.name): folder for folder in sorted((shipped("sql") / "migrations").glob("[0-9]*"))}


def newest_format() -> int:
    return max(_migrations())


def is_store(con: duckdb.DuckDBPyConnection) -> bool:
    try:
        con.execute("SELECT version FROM meta.fairmiss_format LIMIT 0")
    except duckdb.CatalogException, duckdb.BinderException:
        return False
    return True


def format_of(con: duckdb.DuckDBPyConnection, path: Path) -> int:
    """The format version of a store that this release may use."""
    if not is_store(con):
        raise FairmissError(
            f"{path} is a DuckDB file but not a fairmiss-stats store, and was left as it is. "
            f"Name another --db. To read a table from it, give {path}::TABLE as the data."
        )
    [(version,)] = con.execute("SELECT max(version) FROM meta.fairmiss_format").fetchall()
    if version is None:
        raise FairmissError(f"{path} has lost the record of its format, and was left as it is. Name another --db.")
    if version > newest_format():
        raise FairmissError(
            f"{path} has format {version}, from a newer release; this one knows format {newest_format()}. "
            "It was left as it is. Upgrade fairmiss-stats, or name another --db."
        )
    return version


def migrate(con: duckdb.DuckDBPyConnection, current: int) -> None:
    for version, folder in _migrations().items():
        if version > current:
            for script in sorted(folder.glob("*.sql")):
                con.execute(script.read_text(encoding="utf-8"))
            con.execute("INSERT INTO meta.fairmiss_format (version) VALUES (?)", [version])
