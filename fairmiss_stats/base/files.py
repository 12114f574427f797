"""Output files: replaced atomically, and never when they are an input or a store."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from fairmiss_stats.base.descriptors import first_bytes
from fairmiss_stats.base.errors import FairmissError

REPORT_FORMATS = {".html": "html", ".htm": "html", ".docx": "docx", ".md": "md", ".json": "json", ".tex": "tex"}
REPORT_FORMATS |= {".txt": "text"}


def report_format(path: str | Path) -> str:
    if (form := REPORT_FORMATS.get(Path(path).suffix.lower())) is None:
        raise FairmissError(
            f"Cannot tell a report's format from {Path(path).name!r}. End it in .html, .docx, .md, .json or .tex."
        )
    return form


def check_output(path: str | Path, inputs: Iterable[str | Path | None] = ()) -> Path:
    """The real path to write. Call it before long work too, so that a mistyped path costs nothing."""
    target = check_place(path)
    # An input need not exist yet: the store is created after this check.
    for source in (_real(source) for source in inputs if source):
        same_file = target.exists() and os.path.exists(source) and target.samefile(source)  # noqa: PTH110 (long names)
        if same_file or source in (target, _owner_of_log(target)):
            raise FairmissError(
                f"Cannot write {path}: it is an input or the store. Choose another name for the output."
            )
    if _is_database(target):
        raise FairmissError(f"Cannot write {path}: it is a store or other DuckDB file. Choose another name.")
    return target


def check_place(path: str | Path) -> Path:
    """The real path, if a file may be kept there."""
    target = _real(path)
    if not target.parent.is_dir():
        raise FairmissError(f"Cannot write {path}: there is no folder {target.parent}. Create it first.")
    if os.path.lexists(target) and not target.is_file():
        raise FairmissError(f"Cannot write {path}: it is not a regular file. Give the name of a file.")
    if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise FairmissError(f"Cannot write {path}: it or its folder is read-only. Choose another place.")
    if (owner := _owner_of_log(target)) and _is_database(owner):
        raise FairmissError(f"Cannot write {path}: DuckDB keeps the log of {owner.name} there. Choose another name.")
    return target


def check_folder(path: str | Path) -> Path:
    """The real path, if files may be written there once it is created."""
    folder = _real(path)
    nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    if not nearest.is_dir():
        raise FairmissError(f"Cannot write to the folder {path}: {nearest} is a file. Choose another name.")
    if not os.access(nearest, os.W_OK):
        raise FairmissError(f"Cannot write to the folder {path}: {nearest} is read-only. Choose another place.")
    return folder


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111 (pathlib raises for ~name and link loops)


def _owner_of_log(path: Path) -> Path | None:
    named = re.fullmatch(r"(.+)\.wal(\.checkpoint|\.recovery)?", path.name, re.IGNORECASE)
    return path.parent / named[1] if named else None


def _is_database(path: Path) -> bool:
    try:
        return path.is_file() and first_bytes(path, 12)[8:] == b"DUCK"
    except OSError:  # write-only, which no database is
        return False


@contextmanager
def draft_of(target: Path) -> Iterator[Path]:
    """A path with the target's name, in a scratch folder on the same file system."""
    with TemporaryDirectory(prefix=".fairmiss-", dir=target.parent) as folder:
        yield Path(folder) / target.name


@contextmanager
def replacing(path: str | Path, inputs: Iterable[str | Path | None] = ()) -> Iterator[Path]:
    """Yields a path to write, which takes the place of `path` only if the block succeeds."""
    target = check_output(path, inputs)
    try:
        with draft_of(target) as draft:
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise FairmissError(f"Cannot write {path}: {error.strerror or error}. Nothing was replaced.") from error


def write_bytes(path: str | Path, content: bytes, inputs: Iterable[str | Path | None] = ()) -> None:
    with replacing(path, inputs) as draft:
        draft.write_bytes(content)


def write_text(path: str | Path, text: str, inputs: Iterable[str | Path | None] = ()) -> None:
    write_bytes(path, text.encode("utf-8"), inputs)
