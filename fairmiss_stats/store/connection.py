"""Opening a store: held only while it is used, checked before it is touched, and written in one transaction."""

import os
import random
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb
import psutil

from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.base.files import check_output, draft_of
from fairmiss_stats.data.names import literal
from fairmiss_stats.store import schema

DEFAULT_STORE = "fairmiss.duckdb"
BUSY_SECONDS = 10.0
# DuckDB 2's own format does not open in R.
_STORAGE_VERSION = "v1.2.0"
_DISK_ERRORS = (duckdb.IOException, duckdb.FatalException, duckdb.TransactionException)
# File locks belong to a process, so they do not keep its threads apart.
_ONE_THREAD = threading.RLock()

Connection = duckdb.DuckDBPyConnection
StorePath = str | Path | None


class StoreUnavailableError(FairmissError):
    """The store is busy, or its disk failed. The same write may succeed later."""


def store_path(db: StorePath) -> Path:
    return Path(DEFAULT_STORE if db is None else db).expanduser()


def exists(db: StorePath) -> bool:
    path = store_path(db)
    return path.is_file() and path.stat().st_size > 0


def check_writable(db: StorePath) -> None:
    """Before long work: refuse a path that could never take the result. A store that is only busy passes."""
    check_output(store_path(db))
    if exists(db):
        with suppress(StoreUnavailableError), opened(store_path(db), read_only=True, wait=False) as con:
            schema.format_of(con, store_path(db))


@contextmanager
def reading(db: StorePath) -> Iterator[Connection]:
    """A read-only connection. Do not open the store again inside the block: pass the connection on."""
    path = store_path(db)
    if not exists(path):
        raise FairmissError(f"There is no store at {path}. Name one with --db; `report` and `import` create it.")
    with opened(path, read_only=True) as con:
        if schema.format_of(con, path) == schema.newest_format():
            yield con
            return
    with ExitStack() as stack:
        try:
            _upgrade(path)
        except FairmissError:  # read-only, or held by another reader
            path = stack.enter_context(_upgraded_copy(path))
        yield stack.enter_context(opened(path, read_only=True))


def _upgrade(path: Path) -> None:
    with writing(path):
        pass


@contextmanager
def _upgraded_copy(path: Path) -> Iterator[Path]:
    with TemporaryDirectory(prefix="fairmiss-") as folder:
        copy = Path(folder) / path.name
        try:
            # The connection keeps writers out. The log goes first, as closing the store's file releases that lock.
            with opened(path, read_only=True):
                with suppress(FileNotFoundError):
                    shutil.copyfile(f"{path.resolve()}.wal", f"{copy}.wal")
                shutil.copyfile(path, copy)
        except OSError as error:
            raise StoreUnavailableError(
                f"{path} has an older format, and neither it nor a temporary copy could be upgraded: {error}. "
                "Make it writable, or free some space."
            ) from error
        _upgrade(copy)
        yield copy


@contextmanager
def writing(db: StorePath) -> Iterator[Connection]:
    """One transaction, committed if the block succeeds. The store is created or migrated as needed."""
    path = store_path(db)
    target = check_output(path)
    try:
        with _ONE_THREAD:
            if not exists(target):
                _create(target)
            # Opening a file for writing can already change it, so someone else's is found out read-only.
            with opened(path, read_only=True) as con:
                schema.format_of(con, path)
            with opened(path, read_only=False) as con:
                con.begin()
                schema.migrate(con, schema.format_of(con, path))
                yield con
                con.commit()
    except (*_DISK_ERRORS, OSError) as error:
        raise StoreUnavailableError(
            f"Cannot write to {path}: {error}. What it held before is intact. Free some space, or name another --db."
        ) from error


@contextmanager
def opened(path: Path, *, read_only: bool, wait: bool = True) -> Iterator[Connection]:
    """Any DuckDB file. Closing the connection rolls back whatever was not committed."""
    config = {"autoinstall_known_extensions": "false", "python_enable_replacements": "false"}
    try:
        with _ONE_THREAD, duckdb.connect(config=dict(config)) as con:
            _refuse_if_open_here(path, read_only)
            _attach(con, path, read_only, time.monotonic() + (BUSY_SECONDS if wait else 0))
            yield con
    except (RuntimeError, duckdb.Error) as error:
        if str(error) == "Query interrupted" or "failed: KeyboardInterrupt" in str(error):  # how DuckDB reports Ctrl-C
            raise KeyboardInterrupt from error
        raise


def _attach(con: Connection, path: Path, read_only: bool, deadline: float) -> None:
    mode = "READ_ONLY" if read_only else f"STORAGE_VERSION '{_STORAGE_VERSION}'"
    while True:
        try:
            # Under a fixed name, or a file called result.duckdb would clash with the schema of that name.
            con.execute(f"ATTACH {literal(path.resolve())} AS fairmiss_store (TYPE duckdb, {mode}); USE fairmiss_store")
            return
        except duckdb.Error as error:
            if not any(sign in str(error) for sign in ("Could not set lock", "used by another process")):
                raise FairmissError(
                    f"Cannot open {path} as a DuckDB file, and it was left as it is: {error}"
                ) from error
            if time.monotonic() >= deadline:
                raise StoreUnavailableError(
                    f"{path} is busy: another program still held it after {BUSY_SECONDS:g} seconds. "
                    f"Close it there, or name another --db. DuckDB says: {str(error).split(' See also')[0]}"
                ) from error
            time.sleep(random.SystemRandom().uniform(0.01, 0.1))


def _refuse_if_open_here(path: Path, read_only: bool) -> None:
    """Within one process (R's duckdb beside reticulate) the file lock protects nothing, and a commit can be lost.

    Even reading is unsafe beside a writer: closing our descriptor would release its lock.
    """
    for file in psutil.Process().open_files():
        with suppress(OSError):
            if path.samefile(file.path) and not (read_only and getattr(file, "mode", "") == "r"):
                raise StoreUnavailableError(
                    f"{path} is open in another connection of this session, so using it could lose data. Close that "
                    "first: DBI::dbDisconnect(con, shutdown = TRUE) in R, or con.close() in Python."
                )


def _create(target: Path) -> None:
    """Build the store aside and link it in, so that a kill leaves no half-made file and a rival's is not replaced."""
    with draft_of(target) as draft:
        with opened(draft, read_only=False) as con:
            con.begin()
            schema.migrate(con, 0)
            con.commit()
            con.execute("CHECKPOINT")
        log = target.with_name(target.name + ".wal")
        if log.exists() and not exists(target):
            log.unlink(missing_ok=True)  # of a store that was deleted
        try:
            os.link(draft, target)
        except OSError:
            if not exists(target):  # an empty placeholder, or a file system without links
                draft.replace(target)
