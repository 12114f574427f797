"""One reader for each kind of file, chosen by its extension."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from fairmiss_stats.base.errors import FairmissError, listed, unknown
from fairmiss_stats.reading.delimited import read_delimited
from fairmiss_stats.reading.frames import BATCH_ROWS, as_series, as_tables, from_arrow
from fairmiss_stats.reading.labelled import READSTAT, read_readstat
from fairmiss_stats.reading.packed import Batches, Packed, Reread
from fairmiss_stats.reading.packing import pack
from fairmiss_stats.reading.selection import Selection
from fairmiss_stats.reading.source import Source
from fairmiss_stats.reading.text_options import TextOptions

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_WORKSPACES = (".rdata", ".rda")
_PARQUET = (".parquet", ".pq")
_FEATHER = (".feather", ".arrow")
_NOT_READ = (".json", ".jsonl", ".pkl", ".pickle", ".html", ".pdf", ".docx", ".toml", ".sqlite")


def _open_zip(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(members) != 1:
            raise FairmissError(f"{path} holds {len(members)} files ({listed(members)}). Unpack the one to read.")
        return archive.open(members[0])


_UNPACKERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": pa.input_stream,
    ".zip": _open_zip,
}


def dataset_name(path: Path) -> str:
    return Path(path.stem).stem if path.suffix.lower() in _UNPACKERS else path.stem


def read_file(path: Path, part: str | None, selection: Selection, options: TextOptions) -> Source:
    suffix = path.suffix.lower()
    if suffix in _NOT_READ:
        raise FairmissError(f"Cannot read {suffix} files. Save the table as CSV, Parquet, xlsx, sav, dta or rds.")
    if part is not None and suffix not in (*_WORKBOOKS, *_WORKSPACES):
        raise FairmissError(f"{path} holds one table, so leave out '::{part}'.")
    if suffix in (*_PARQUET, *_FEATHER, *READSTAT, *_WORKSPACES, ".rds"):
        options.refuse(of=path)
    with _blaming(path):
        version = _version(path)
        if suffix in _PARQUET:
            source = _read_parquet(path, selection)
        elif suffix in _FEATHER:
            source = _read_feather(path, selection)
        elif suffix in _WORKBOOKS:
            source = _read_workbook(path, part, selection, options)
        elif suffix in READSTAT:
            source = read_readstat(path, selection)
        elif suffix in (*_WORKSPACES, ".rds"):
            from fairmiss_stats.reading.r_files import read_r_file

            source = read_r_file(path, part, selection)
        else:
            source = _read_text(path, selection, options)
    if reread := source.table.reread:
        source = replace(source, table=replace(source.table, reread=partial(_read_again, reread, path, version)))
    return replace(source, name=dataset_name(path), path=path)


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except FairmissError, MemoryError:
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        raise FairmissError(
            f"Cannot read {path}: {error or type(error).__name__}. "
            "Check that it is whole and that its extension is right, or save it again."
        ) from error


def _version(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns


def _read_again(reread: Reread, path: Path, version: tuple[int, int, int], names: list[str]) -> Batches:
    """Columns of two versions of a file would be joined row by row."""
    with _blaming(path), closing(reread(names)) as batches:
        for batch in batches:
            if _version(path) != version:
                raise FairmissError(f"{path} changed while it was being read. Try again once it is complete.")
            yield batch


def _read_text(path: Path, selection: Selection, options: TextOptions) -> Source:
    unpack = _UNPACKERS.get(path.suffix.lower(), lambda plain: plain.open("rb"))
    try:
        return read_delimited(lambda: io.TextIOWrapper(unpack(path), options.codec), str(path), selection, options)
    except UnicodeError as error:
        raise FairmissError(
            f"{path} is not {options.encoding or 'UTF-8'} text. Name its encoding with --encoding: cp1252 for Western "
            'Windows, utf-16 for Excel\'s "Unicode text". Or save it as UTF-8.'
        ) from error


def _read_parquet(path: Path, selection: Selection) -> Source:
    """Arrow reads it, and not DuckDB, which does not restore ordered categories, durations or time zones."""
    with _open_parquet(path) as file:
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        needed, left_on_disk = selection.needed(names), selection.left_on_disk(names)
        # A column at a time, so that the table is never in memory twice.
        columns = (raw for name in needed for raw in pack(_parquet_batches(file, [name]), left_on_disk))
        table = Packed.of_raw((raw, as_series(raw.values)) for raw in columns)

    def reread(names: list[str]) -> Batches:
        with _open_parquet(path) as file:
            yield from _parquet_batches(file, names)

    return Source(replace(table, reread=reread), path.name, column_names=tuple(names))


def _open_parquet(path: Path) -> Any:
    import pyarrow.parquet

    # By default Arrow holds all the bytes of the columns that it reads.
    return pyarrow.parquet.ParquetFile(path, pre_buffer=False, buffer_size=2**16)


def _parquet_batches(file: Any, names: list[str]) -> Batches:
    schema = file.read_row_groups([], names).schema
    return as_tables(file.iter_batches(BATCH_ROWS, columns=names, use_threads=False), schema)


def _read_feather(path: Path, selection: Selection) -> Source:
    with pa.OSFile(str(path)) as file:
        return read_arrow(pa.ipc.open_file(file).read_all(), path.name, selection)


def read_arrow(table: pa.Table, label: str, selection: Selection) -> Source:
    names = [name for name in table.column_names if not name.startswith("__index_level_")]
    needed = set(selection.needed(names))
    frame = from_arrow(table.select([at for at, name in enumerate(table.column_names) if name in needed]))
    return Source(Packed.of(frame), label, column_names=tuple(names))


def _read_workbook(path: Path, sheet: str | None, selection: Selection, options: TextOptions) -> Source:
    """A sheet has the titles, footers and mixed cells of a CSV file, so it is read as one."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    options.refuse("encoding", of=path)
    knows_merges = path.suffix.lower() != ".ods"
    with CalamineWorkbook.from_path(path) as book:
        visible = [each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible]
        if sheet is not None and sheet not in book.sheet_names:
            raise unknown("sheet", sheet, book.sheet_names)
        load = partial(book.get_sheet_by_name, load_merged_cells=knows_merges)
        # A cover sheet is a single column of text.
        tables = (each for each in map(load, visible) if each.width > 1 and each.height > 1)
        chosen = (None if sheet else next(tables, None)) or load(sheet or visible[0])
        rows = chosen.to_python(skip_empty_area=False)
        for (top, left), (bottom, right) in (knows_merges and chosen.merged_cell_ranges) or ():
            if left == right and top > 0:  # one value shown beside several rows is the value of each
                for row in rows[top + 1 : bottom + 1]:
                    row[left : left + 1] = rows[top][left : left + 1]
    text = io.StringIO()
    csv.writer(text).writerows([_as_shown(cell) for cell in row] for row in rows)
    source = read_delimited(lambda: io.StringIO(text.getvalue(), newline=None), str(path), selection, options, ",")
    if sheet is None and len(visible) > 1:
        note = f"Of the sheets {listed(visible)}, {chosen.name!r} was read. For another, give {path.name}::SHEET."
        return replace(source, notes=(note, *source.notes))
    return source


def _as_shown(cell: object) -> object:
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell
