"""Telling that a store's file is cut short or corrupt. DuckDB notices only when it needs the very block."""

from pathlib import Path

import duckdb

from fairmiss_stats.data.names import quoted

_HEADER_BYTES = 3 * 4096


def is_damage(error: BaseException) -> bool:
    signs = ("Corrupt database file", "Corrupt WAL file", "Could not read enough bytes", "Serialization Error:")
    return any(sign in str(error) for sign in signs)


def missing_bytes(con: duckdb.DuckDBPyConnection, path: Path) -> int:
    """By how much the file is too short for the blocks in use. Free blocks do not count: DuckDB trims those itself."""
    [(needed,)] = con.execute(
        "SELECT used_blocks * block_size FROM pragma_database_size() WHERE database_name = current_database()"
    ).fetchall()
    return max(0, _HEADER_BYTES + needed - path.stat().st_size)


def read_every_table(con: duckdb.DuckDBPyConnection) -> None:
    """DuckDB checks the checksum of each block that it reads."""
    tables = con.execute(
        "SELECT schema_name, table_name FROM duckdb_tables() "
        "WHERE database_name = current_database() AND estimated_size > 0"
    ).fetchall()
    for schema, table in tables:
        con.execute(f"SELECT bit_xor(hash(*COLUMNS(*))) FROM {quoted(schema)}.{quoted(table)}").fetchall()
