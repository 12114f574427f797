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

from fairmiss_stats.base.confinement import confine, new_connection
from fairmiss_stats.base.descriptors import descriptors_of
from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.base.files import check_place, draft_of
from fairmiss_stats.data.names import literal
from fairmiss_stats.store import damage, schema

DEFAULT_STORE = "fairmiss.duckdb"
CATALOG = "fairmiss_store"
BUSY_SECONDS = 10.0
# DuckDB 2's own format does not open in R.
_STORAGE_VERSION = "v1.2.0"
_DISK_ERRORS = (duckdb.IOException, duckdb.FatalException, duckdb.TransactionException)
# File locks belong to a process, so they do not keep its threads apart.
_ONE_THREAD = threading.RLock()
# Each store as this process last left it, found sound. A study writes often, and need not read it all each time.
_SOUND: dict[Path, tuple[int, ...]] = {}

Connection = duckdb.DuckDBPyConnection
StorePath = str | Path | None


class StoreUnavailableError(FairmissError):
    """The store is busy, or its disk failed. The same write may succeed later."""


class StoreDamagedError(StoreUnavailableError):
    """The file is cut short or corrupt. The same write may succeed once it is restored."""


def store_path(db: StorePath) -> Path:
    return Path(DEFAULT_STORE if db is None else db).expanduser()


def exists(db: StorePath) -> bool:
    path = store_path(db)
    return path.is_file() and path.stat().st_size > 0


def check_writable(db: StorePath) -> None:
    """Before long work: refuse a path that could never take the result. A store that is only busy passes."""
    check_place(store_path(db))
    if exists(db):
        try:
            _require_sound(store_path(db), wait=False)
        except StoreDamagedError:
            raise
        except StoreUnavailableError:
            pass


@contextmanager
def reading(db: StorePath) -> Iterator[Connection]:
    """A read-only connection that reaches no other file. Do not open the store again inside the block."""
    path = store_path(db)
    if not exists(path):
        raise FairmissError(f"There is no store at {path}. Name one with --db; `report` and `import` create it.")
    with opened(path, read_only=True) as con:
        if _format_of_whole(con, path) == schema.newest_format():
            confine(con)
            yield con
            return
    with ExitStack() as stack:
        try:
            _upgrade(path)
        except StoreDamagedError:
            raise
        except FairmissError:  # read-only, or held by another reader
            path = stack.enter_context(_upgraded_copy(path))
        con = stack.enter_context(opened(path, read_only=True))
        confine(con)
        yield con


def _format_of_whole(con: Connection, path: Path) -> int:
    if missing := damage.missing_bytes(con, path):
        raise _damaged(path, f"it is cut short by at least {missing:,} bytes.")
    return schema.format_of(con, path)


def _require_sound(path: Path, *, wait: bool = True) -> None:
    """Opening a file for writing can already change it, so a damaged one, or someone else's, is found out read-only."""
    with opened(path, read_only=True, wait=wait) as con:
        _format_of_whole(con, path)
        if _SOUND.get(path) != (state := _state(path)):
            damage.read_every_table(con)
            _SOUND[path] = state


def _state(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def _damaged(path: Path, cause: object) -> StoreDamagedError:
    return StoreDamagedError(
        f"{path} is damaged, and was left as it is. Restore it from a copy, or name another file. Cause: {cause}"
    )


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
    target = check_place(path)
    try:
        with _ONE_THREAD:
            if not exists(target):
                _create(target)
            _require_sound(path)
            with opened(path, read_only=False) as con:
                con.begin()
                schema.migrate(con, schema.format_of(con, path))
                yield con
                con.commit()
            _SOUND[path] = _state(path)
    except (*_DISK_ERRORS, OSError) as error:
        raise StoreUnavailableError(
            f"Cannot write to {path}: {error}. What it held before is intact. Free some space, or name another --db."
        ) from error


@contextmanager
def opened(path: Path, *, read_only: bool, wait: bool = True) -> Iterator[Connection]:
    """Any DuckDB file. Closing the connection rolls back whatever was not committed."""
    try:
        with _ONE_THREAD, new_connection() as con:
            _refuse_if_open_here(path, read_only)
            _attach(con, path, read_only, time.monotonic() + (BUSY_SECONDS if wait else 0))
            yield con
    except (RuntimeError, duckdb.Error) as error:
        if str(error) == "Query interrupted" or "failed: KeyboardInterrupt" in str(error):  # how DuckDB reports Ctrl-C
            raise KeyboardInterrupt from error
        if damage.is_damage(error):
            raise _damaged(path, error) from error
        raise


def _attach(con: Connection, path: Path, read_only: bool, deadline: float) -> None:
    mode = "READ_ONLY" if read_only else f"STORAGE_VERSION '{_STORAGE_VERSION}'"
    while True:
        try:
            # Under a fixed name, or a file called result.duckdb would clash with the schema of that name.
            con.execute(f"ATTACH {literal(path.resolve())} AS {CATALOG} (TYPE duckdb, {mode}); USE {CATALOG}")
            return
        except duckdb.Error as error:
            if damage.is_damage(error):
                raise
            if not _is_busy(error, path, read_only):
                raise FairmissError(
                    f"Cannot open {path} as a DuckDB file, and it was left as it is: {error}"
                ) from error
            if time.monotonic() >= deadline:
                raise StoreUnavailableError(
                    f"{path} is busy: another program still held it after {BUSY_SECONDS:g} seconds. "
                    f"Close it there, or name another --db. DuckDB says: {str(error).split(' See also')[0]}"
                ) from error
            time.sleep(random.SystemRandom().uniform(0.01, 0.1))


def _is_busy(error: duckdb.Error, path: Path, read_only: bool) -> bool:
    """By DuckDB's own words: the system's reason, which follows them, is in the user's language."""
    access = os.R_OK if read_only else os.R_OK | os.W_OK
    # Windows has no separate step of locking: a file that is held cannot be opened.
    return "Could not set lock" in str(error) or ("Cannot open file" in str(error) and os.access(path, access))


def _refuse_if_open_here(path: Path, read_only: bool) -> None:
    """Within one process (R's duckdb beside reticulate) the file lock protects nothing, and a commit can be lost.

    Even reading is unsafe beside a writer: closing our descriptor would release its lock.
    """
    if any(writes or not read_only for writes in descriptors_of(path).values()):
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
