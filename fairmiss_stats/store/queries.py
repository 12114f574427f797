"""The user's own SQL against a store. Nothing here loads pandas."""

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from fairmiss_stats.base.confinement import overstepped
from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.store.connection import StorePath, reading, writing
from fairmiss_stats.store.damage import is_damage


@contextmanager
def answer(db: StorePath, sql: str, *, write: bool = False) -> Iterator[duckdb.DuckDBPyRelation | None]:
    """Yields the last statement's rows, if it has any. With `write`, all statements are one transaction."""
    with (writing if write else reading)(db) as con:
        try:
            kinds = [statement.type.name for statement in con.extract_statements(sql)]
            if not kinds:
                raise FairmissError('The query is empty. Try "SHOW TABLES".')
            if "TRANSACTION" in kinds:
                raise FairmissError("Leave out BEGIN and COMMIT: the statements already run as one transaction.")
            yield con.sql(sql)
        except duckdb.Error as error:
            if is_damage(error):
                raise  # for the connection to explain
            if not write and (overstepped(error) or "read-only mode" in str(error)):
                raise FairmissError(
                    "Queries are read-only: they change nothing, and use no other file, extension or setting. "
                    "Add --write if you mean it."
                ) from error
            raise FairmissError(f"The query failed: {error}") from error
