"""DuckDB connections for SQL that may be someone else's, such as a study file's."""

import duckdb


def new_connection() -> duckdb.DuckDBPyConnection:
    """An in-memory instance of its own, so that its settings reach no other connection of the process."""
    con = duckdb.connect(config={"autoinstall_known_extensions": "false", "python_enable_replacements": "false"})
    return con.execute("SET GLOBAL TimeZone = 'UTC'")  # so that year(time) is the same on every machine


def confine(con: duckdb.DuckDBPyConnection) -> None:
    """From now on SQL reaches what is attached or registered, and no file, extension or setting."""
    # With external access off, DuckDB still allows its spill folder (./.tmp) and the attached files by name.
    con.execute(
        "SET temp_directory = ''; SET autoload_known_extensions = false; SET enable_external_access = false; "
        "SET disabled_filesystems = 'LocalFileSystem'; SET lock_configuration = true"
    )


def overstepped(error: duckdb.Error) -> bool:
    """Whether confinement is what stopped the statement."""
    return isinstance(error, duckdb.PermissionException) or "configuration has been locked" in str(error)
