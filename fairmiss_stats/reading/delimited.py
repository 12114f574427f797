"""CSV and its kin. Every line ends up as a row, as a reported line that is not data, or as an error that names it.

Arrow parses the text. DuckDB's read_csv is not used: it guesses types from a sample, and after one over-long last
row it drops all the rows before it.
"""

import csv
import io
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import IO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from fairmiss_stats.base.errors import FairmissError, listed
from fairmiss_stats.reading.fields import MISSING, unguarded
from fairmiss_stats.reading.layout import Layout, Row, find_layout, records
from fairmiss_stats.reading.notes import Notes
from fairmiss_stats.reading.packed import Batches, Packed
from fairmiss_stats.reading.packing import RawColumn, pack
from fairmiss_stats.reading.selection import Selection
from fairmiss_stats.reading.slicing import mentions
from fairmiss_stats.reading.source import Source
from fairmiss_stats.reading.spelling import IDENTIFIER, PLAIN_NUMBER, narrowed, typed_text
from fairmiss_stats.reading.text_options import TextOptions

BLOCK_CHARS = 2**23
_SAMPLE_CHARS = 2**16
_SAMPLE_LINES = 30
_ROW_NAMES = ("", "Unnamed: 0")

Opener = Callable[[], IO[str]]
"""Opens the text afresh, with every line end read as a line feed."""


def read_delimited(
    open_text: Opener, label: str, selection: Selection, options: TextOptions, separator: str | None = None
) -> Source:
    with open_text() as text:
        head = _first_lines(text, options)
    if head and "\0" in head[0]:
        raise FairmissError(
            f"{label} is not a text file. Give it the extension of its format, or save it as CSV. "
            "If it is UTF-16 text, give --encoding utf-16-le."
        )
    layout = find_layout(head, separator, label, options)
    notes = Notes()
    names = _column_names(layout, notes)
    known = [name for at, name in names.items() if layout.names[at] or any(row[at] for row in layout.sample)]
    needed = set(selection.needed(known))
    wanted = {at: name for at, name in names.items() if name in needed or selection.columns is None}
    left_on_disk = selection.left_on_disk(list(names.values()))
    if selection.where and not selection.query:  # its columns are kept, to spare a third pass over the text
        left_on_disk = {name: each for name, each in left_on_disk.items() if not mentions(selection.where, name)}

    # Columns that start as plain numbers are parsed as such; one that turns out otherwise is read again as text.
    numeric = {at for at in wanted if _starts_as_numbers(layout, at)}
    while True:
        scan = _Scan(layout, label, options, wanted, numeric)
        try:
            columns = pack(scan.batches(open_text), left_on_disk)
            break
        except _NotNumbersError as error:
            numeric.remove(error.args[0])

    if skipped := [*layout.above, *scan.skipped]:
        notes.add(
            f"These lines were not read as data: {listed(number for number, _ in skipped)}.".replace("'", ""),
            example=f"Skipped: {listed(f'line {number}: {content[:40]}' for number, content in skipped)}.",
        )
    if not options.skips_nothing:
        _doubt_last_row(*scan.last_row, layout, label, options, notes)
    codes = selection.codes(list(names.values()))

    def typed() -> Iterator[tuple[RawColumn, pd.Series]]:
        for at, raw in zip(wanted, columns, strict=True):
            if at in numeric:
                cells = narrowed(pd.Series(raw.values.to_numpy()))
            else:
                text = raw.values.combine_chunks()
                cells = typed_text(text, raw.name, codes[raw.name], layout.mark, notes, raw.counts)
            if layout.quotes_everything and cells.dtype == "category" and any(row[at] == "NA" for row in layout.sample):
                notes.add(f'In {raw.name!r}, "NA" was read as missing, as this file puts every field in quotes.')
            if layout.names[at] or cells.notna().any():
                yield raw, cells

    def reread(some: list[str]) -> Batches:
        chosen = set(some)
        again = {at: name for at, name in wanted.items() if name in chosen}
        return _Scan(layout, label, options, again, numeric).batches(open_text)

    table = replace(Packed.of_raw(typed()), reread=reread)
    return notes.onto(Source(table, label, column_names=tuple(dict.fromkeys([*known, *table.names]))))


def _first_lines(text: IO[str], options: TextOptions) -> list[str]:
    """Enough to show the layout. Lines to skip are left empty, so that the others keep their numbers."""
    head, size, beyond = [], 0, 0
    for number, line in enumerate(text, 1):
        head.append("\n" if options.skips(number) else line)
        if not options.skips(number):
            size, beyond = size + len(line), beyond + (size > _SAMPLE_CHARS)
        if beyond >= _SAMPLE_LINES:
            break
    return head


def _doubt_last_row(line: int, row: Row, layout: Layout, label: str, options: TextOptions, notes: Notes) -> None:
    if layout.is_unknown_summary(row):
        raise FairmissError(
            f"Line {line} of {label} looks like a summary ({row[0]!r}). "
            f"Give {options.also_skipping(line)} to leave it out, or --skip 0 if it is data."
        )
    if layout.starts_like_summary(row):
        notes.add(
            f"Line {line} starts like a summary, but could be data and was kept. "
            f"To leave it out, give {options.also_skipping(line)}."
        )


def _column_names(layout: Layout, notes: Notes) -> dict[int, str]:
    names = {
        at: unicodedata.normalize("NFC", unguarded(name)) or f"column_{at + 1}" for at, name in enumerate(layout.names)
    }
    first = [row[0] for row in layout.sample if row[0]]
    if layout.names[0] in _ROW_NAMES and first and len(set(first)) == len(first) and len(names) > 1:
        notes.add("The first column has no name: it was taken for row names, and left out.")
        del names[0]
    return names


def _starts_as_numbers(layout: Layout, at: int) -> bool:
    cells = {row[at] for row in layout.sample}.difference(MISSING)
    plain, identifier = re.compile(PLAIN_NUMBER[layout.mark or "."]), re.compile(IDENTIFIER)
    if layout.mark is None and any("." in cell for cell in cells):
        return False
    return bool(cells) and all(plain.fullmatch(cell) and not identifier.fullmatch(cell) for cell in cells)


class _NotNumbersError(Exception):
    """Carries the position of the column."""


@dataclass
class _Scan:
    """One pass over the file: quick while every line is one record, and record by record from where that ends."""

    layout: Layout
    label: str
    options: TextOptions
    wanted: dict[int, str]
    numeric: set[int]
    skipped: list[tuple[int, str]] = field(default_factory=list)
    last_row: tuple[int, Row] = (0, [])
    """With its line, if the slow pass reached it."""

    def __post_init__(self) -> None:
        text = pa.dictionary(pa.int32(), pa.string())
        self.types = {at: pa.float64() if at in self.numeric else text for at in self.wanted}
        self._header_start = "\n" + re.escape(self.layout.separator).join(
            f' *"?{re.escape(name)}"? *' for name in self.layout.names[:2]
        )

    def batches(self, open_text: Opener) -> Batches:
        names = list(self.wanted.values())
        yield pa.Table.from_batches([], pa.schema(zip(names, self.types.values(), strict=True)))
        with open_text() as text:
            for table in self._tables(text):
                for at, column in zip(self.wanted, table.columns, strict=False):
                    if at in self.numeric and (np.abs(column.to_numpy()) >= 2**53).any():
                        raise _NotNumbersError(at)  # perhaps identifiers, which a float would round together
                yield pa.Table.from_arrays(table.columns[: len(names)], names)

    def _tables(self, text: IO[str]) -> Iterator[pa.Table]:
        line = self.layout.header_end
        for _ in range(line):
            text.readline()
        while self.options.skips(line + 1) and text.readline():
            line += 1
        while block := text.read(BLOCK_CHARS) + text.readline():
            count = block.count("\n") + (block[-1] != "\n")
            is_regular = self._looks_regular(block) and not self.options.skips(line + 1, count)
            table = self._parse(block, count) if is_regular else None
            if table is None:
                break
            yield table
            line += count
        for batch in _batched(self._data_lines(chain(io.StringIO(block), text), line)):
            table = self._parse("".join(batch), len(batch))
            if table is None:
                raise FairmissError(f"The quotation marks in {self.label} are irregular. Save it again as CSV.")
            yield table

    def _looks_regular(self, block: str) -> bool:
        separator = self.layout.separator
        last = next(records([block[block.rfind("\n", 0, -1) + 1 :]], separator), [])
        bare = separator * (len(self.layout.names) - 1) + "\n"
        spacers = not self.layout.has_empty_records and (block.startswith(bare) or "\n" + bare in block)
        padded_quotes = '"' in block and (f'{separator} "' in block or '\n""' + separator + '""' in block)
        # A header that comes again is left to the slow pass, which names its line.
        if len(self.layout.names) > 1 and re.search(self._header_start, "\n" + block):
            return False
        if self.layout.is_unknown_summary(last):
            return False
        return not (separator == " " or spacers or padded_quotes or self.layout.could_be_footer(last, after_gap=True))

    def _parse(self, block: str, count: int) -> pa.Table | None:
        """None unless the block is exactly `count` records of the right width."""
        encoded = block.encode()
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(encoded),
                pyarrow.csv.ReadOptions(
                    column_names=[str(at) for at in range(len(self.layout.names))],
                    block_size=len(encoded) + 1,
                    use_threads=False,
                ),
                pyarrow.csv.ParseOptions(delimiter=self.layout.separator, newlines_in_values=True),
                pyarrow.csv.ConvertOptions(
                    include_columns=[str(at) for at in self.wanted],
                    column_types={str(at): kind for at, kind in self.types.items()},
                    null_values=[*MISSING, *(" " + marker for marker in MISSING)],
                    strings_can_be_null=True,
                    quoted_strings_can_be_null=self.layout.quotes_everything,
                    decimal_point=self.layout.mark or ".",
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid as error:
            if column := re.match(r"In CSV column #(\d+)", str(error)):
                raise _NotNumbersError(int(column[1])) from error
            return None
        return table if table.num_rows == count else None

    def _data_lines(self, lines: Iterable[str], line: int) -> Iterator[str]:
        """Each record's text. Lines that may be a footer are held back until it is known whether data follows."""
        layout, width = self.layout, len(self.layout.names)
        held: list[tuple[int, Row, str]] = []
        for number, row, raw in self._records(lines, line):
            if self.options.skips(number):
                continue
            if layout.repeats_header(row):
                raise FairmissError(
                    f"Line {number} of {self.label} repeats the header. Give {self.options.also_skipping(number)}."
                )
            if layout.could_be_footer(row, after_gap=bool(held)):
                held.append((number, row, raw))
                continue
            for each, cells, text in [*held, (number, row, raw)]:
                is_blank = not "".join(cells).strip()
                if is_blank and len(cells) == width > 1 and layout.has_empty_records:
                    yield text
                elif is_blank and width == 1:
                    yield "NA\n"
                elif is_blank or (len(cells) < width and text.startswith("#")):
                    self._skip(each, cells)
                elif len(cells) < width or "".join(cells[width:]).strip():
                    raise FairmissError(
                        f"Line {each} of {self.label} has {len(cells)} fields, but the header has {width}. "
                        f"Correct it, or leave it out with {self.options.also_skipping(each)}. "
                        f"Text that holds {layout.separator!r} needs double quotes around it."
                    )
                elif len(cells) > width or layout.separator == " " or ' "' in text:
                    yield self._rewritten(cells[:width], text)
                else:
                    yield text
            held, self.last_row = [], (number, row)
        for number, row, _ in held:
            self._skip(number, row)

    def _records(self, lines: Iterable[str], line: int) -> Iterator[tuple[int, Row, str]]:
        """The first line's number, the cells and the text of each record."""
        taken: list[str] = []

        def remembered() -> Iterator[str]:
            for text in lines:
                taken.append(text)
                yield text

        try:
            for row in records(remembered(), self.layout.separator, strict=True):
                yield line + 1, row, "".join(taken)
                line += len(taken)
                taken.clear()
        except csv.Error as error:
            raise FairmissError(
                f"Line {line + 1} of {self.label} opens a quotation mark that is not closed where the field ends. "
                'Close it, and write a quotation mark inside a field as "".'
            ) from error

    def _skip(self, number: int, row: Row) -> None:
        if len(row) > 1 or "".join(row).strip():  # an empty line is not worth a note
            self.skipped.append((number, " ".join(" ".join(row).split())))

    def _rewritten(self, cells: Row, text: str) -> str:
        """Without the padding that Arrow would take for text, and with only the quotation marks that it had."""
        escaped = ('"' + cell.replace('"', '""') + '"' for cell in cells)
        fields = (quoted if quoted in text else cell for cell, quoted in zip(cells, escaped, strict=True))
        return self.layout.separator.join(fields) + "\n"


def _batched(lines: Iterable[str]) -> Iterator[list[str]]:
    batch, size = [], 0
    for line in lines:
        batch.append(line)
        size += len(line)
        if size > BLOCK_CHARS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
