"""Where the table is in a delimited file: its separator, its header, and the lines around it that are not data."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, takewhile

from fairmiss_stats.base.errors import FairmissError, listed
from fairmiss_stats.reading.fields import MISSING
from fairmiss_stats.reading.spelling import decimal_mark, number_of
from fairmiss_stats.reading.text_options import TextOptions

_SEPARATORS = "\t;|,"  # a comma comes last, as the others often stand beside decimal commas
_QUOTED = re.compile(r'"[^"]*"')
_REMARK = re.compile(r"#|\*|`|©|\(\d+ rows?|(sources?|notes?|exported|generated)\b.*:", re.IGNORECASE)
_TOTAL = re.compile(r"((grand )?totals?|sum|summe|gesamt|average):?", re.IGNORECASE)
_MOST_HEADER_ROWS = 5
_FEWEST_ROWS_PER_LEVEL = 5

Row = list[str]


@dataclass(frozen=True)
class Layout:
    """`names` has one entry per field, "" where the header gives none. `sample` is the first full-width records."""

    separator: str
    names: Row
    header_end: int
    above: list[tuple[int, str]]
    sample: list[Row]
    quotes_everything: bool

    @cached_property
    def mark(self) -> str | None:
        """The decimal mark. Semicolons are chosen where it is a comma, but not only there."""
        proven = decimal_mark({cell for row in self.sample for cell in row})
        grouped = any(re.fullmatch(r"-?\d{1,3}(,\d{3})+", cell) for row in self.sample for cell in row)
        return proven or (None if grouped or self.separator == ";" else ".")

    @cached_property
    def has_empty_records(self) -> bool:
        """Whether a row of bare separators can be a record, and not a spacer: every column has other holes."""
        filled = [row for row in self.sample if any(row)]
        return all("" in column for column in zip(*filled, strict=True))

    @cached_property
    def _first_cells(self) -> Counter[str]:
        return Counter(row[0] for row in self.sample if row[0] not in MISSING)

    @cached_property
    def _starts_with_numbers(self) -> bool:
        return 2 * sum(number_of(cell) is not None for cell in self._first_cells) > len(self._first_cells)

    def repeats_header(self, row: Row) -> bool:
        """As where two files were joined."""
        if len(row) < 2 or row[0].strip() != self.names[0] or [cell.strip() for cell in row] != self.names:
            return False
        return not _has_number(row) and any(map(_has_number, self.sample))

    def starts_like_summary(self, row: Row) -> bool:
        if len(self.names) < 2 or not row or not _TOTAL.fullmatch(label := row[0].strip()):
            return False
        figures = (number_of(cell) is not None or "," in cell for cell in row[1:] if cell.strip())
        return self._first_cells[label] <= 1 and all(figures)

    def is_unknown_summary(self, row: Row) -> bool:
        """Such as `Mean,49.8,0.45`: a word among numbers, beside figures that no row could have."""
        if not row or number_of(row[0]) is not None or row[0].strip() in MISSING or self._first_cells[row[0]] > 1:
            return False
        return self._starts_with_numbers and self._has_summary_figure(row, sums=True, means=True)

    def _has_summary_figure(self, summary: Row, *, sums: bool, means: bool) -> bool:
        """A figure as large as the sum of its column, or a fraction under whole numbers."""
        others = [row for row in self.sample if row[0] != summary[0].strip()]
        for cell, column in zip(summary, zip(*others, strict=True), strict=False):
            numbers = [number for each in column if (number := number_of(each)) is not None]
            figure = number_of(cell.replace(",", "") if self.mark == "." else cell)
            if figure is None or len(numbers) < 2:
                continue
            if sums and max(numbers) < figure >= 0.999 * sum(numbers):
                return True
            if means and not figure.is_integer() and all(number.is_integer() for number in numbers):
                return True
        return False

    def could_be_footer(self, row: Row, after_gap: bool = False) -> bool:
        filled = [cell.strip() for cell in row if cell.strip()]
        if not filled:
            return True
        if number_of(filled[0]) is not None or filled[0] in MISSING or self._first_cells[filled[0]] > 1:
            return False
        if self.starts_like_summary(row):
            is_mean = "average" in row[0].lower()
            is_apart = after_gap or self._starts_with_numbers or len(row) != len(self.names)
            return is_apart or self._has_summary_figure(row, sums=not is_mean, means=is_mean)
        is_short = len(row) < len(self.names)
        if not is_short and (len(filled) > 1 or not row[0].strip() or len(self.names) == 1):
            return False
        is_prose = len(filled) == 1 and (self._starts_with_numbers or (is_short and " " in filled[0]))
        return after_gap or is_prose or bool(_REMARK.match(filled[0]))


def records(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), 2**27))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def find_layout(lines: list[str], separator: str | None, label: str, options: TextOptions) -> Layout:
    """From the first lines of a file, in which those to skip are empty."""
    separator = separator or _sniff(lines)
    reader = records(lines, separator)
    numbered = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]  # type: ignore[attr-defined]
    numbered = [(end, row) for end, row in numbered if any(row) and not (end == 1 and lines[0].startswith("sep="))]
    if not numbered:
        raise FairmissError(f"{label} is empty. Check that it was exported whole, and any --skip.")
    rows = [row for _, row in numbered]
    widths = Counter(len(row) for row in rows if len(row) > 1 and not _REMARK.match(row[0]))
    width = max(widths, key=widths.__getitem__) if 2 * widths.total() >= len(rows) or len(widths) == 1 else 1
    if (names := options.header) is None:
        at = _header_position(rows, width)
        (header_end, names), body = numbered[at], numbered[at + 1 :]
        if len(names) == width - 1 and (full := [row for _, row in body if len(row) == width]):
            if not any(row[-1] for row in full):
                names = [*names, ""]
            elif _has_row_names(full, next(line for line in lines[header_end:] if line.strip())):
                names = ["", *names]
    else:
        at, body = 0, numbered
        header_end = int(lines[0].startswith("sep="))
        if len(names) != width and not any(len(row) > len(names) > 0 == _filled(row[len(names) :]) for row in rows):
            raise FairmissError(f"--names gives {len(names)} names, but the lines of {label} have {width} fields.")
    sample = [row for _, row in body if len(row) == len(names)]
    if options.names is None:
        _require_names(names, sample, f"Line {header_end} of {label}")
    if not options.skips_nothing and (extra := _extra_header_rows(sample)):
        first = next(number for number, line in enumerate(lines, 1) if number > header_end and line.strip())
        last = [end for end, row in body if len(row) == len(names)][extra - 1]
        where = f"Line {last} of {label} looks" if first == last else f"Lines {first} to {last} of {label} look"
        raise FairmissError(
            f"{where} like headings, not data: {listed(filter(None, sample[0][:3]))}. "
            f"Give {options.also_skipping(first, last)} to leave that out, or --skip 0 if it is data."
        )
    unquoted = _QUOTED.sub("", "".join(lines[header_end:][:50]))
    above = [(end, " ".join(filter(None, row))) for end, row in numbered[:at]]
    return Layout(separator, names, header_end, above, sample, not unquoted.strip(separator + " \n"))


def _sniff(lines: list[str]) -> str:
    # Quoted text, apostrophes and titles mislead the sniffer, so it sees none of them.
    bare = _QUOTED.sub("x", "".join(lines[:100])).replace("'", "").replace('"', "").split("\n")
    bare = [line for line in bare if line.strip() and not _REMARK.match(line)]
    divided = [line for line in bare if any(separator in line for separator in _SEPARATORS)]
    if not divided:
        widths = {len(line.split()) for line in bare[1:]}
        return " " if len(widths) == 1 and min(widths) > 1 and len(bare[0].split()) > 1 else ","
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    with suppress(csv.Error):
        return sniffer.sniff("\n".join(divided), _SEPARATORS).delimiter
    # The rows are ragged, and reading them will say where.
    return max(_SEPARATORS, key=lambda separator: sum(separator in line for line in divided))


def _has_row_names(full: list[Row], first_line: str) -> bool:
    """R's write.table gives its row names no header. They are quoted and distinct, or count from 1."""
    cells = [row[0] for row in full]
    counts = cells == [str(at + 1) for at in range(len(cells))]
    return counts or (first_line.startswith('"') and len(set(cells)) == len(cells))


def _header_position(rows: list[Row], width: int) -> int:
    """The first row that names most columns, unless the next one is names too, and names more."""
    used = len({position for row in rows for position, cell in enumerate(row[:width]) if cell})
    for at, (row, following) in enumerate(pairwise(rows)):
        unnamed = used - _filled(row) - (not row[0] or len(row) == width - 1 > 2)
        if unnamed <= 0 and not _REMARK.match(row[0]):
            return at
        below = rows[at + 2 : at + 30]
        is_title = 2 * _filled(row) <= used and (_filled(row) < 2 or not _is_data(following, below))
        outdone = _filled(following) >= _filled(row) and not _is_data(following, below) and bool(below)
        if not (is_title or outdone):
            return at
    return len(rows) - 1


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_data(row: Row, below: list[Row]) -> bool:
    return any(number_of(cell) is not None or (cell and cell in MISSING) for cell in row) or _recurring(row, below) > 0


def _recurring(row: Row, below: list[Row]) -> int:
    """How many of the row's cells are values of their column too, which a name seldom is."""
    others = [other for other in below if len(other) == len(row)]
    return sum(
        bool(cell) and any(other[at] == cell and other != row for other in others) for at, cell in enumerate(row)
    )


def _has_number(row: Row) -> bool:
    return any(number_of(cell) is not None for cell in row)


def _extra_header_rows(sample: list[Row]) -> int:
    """How many of the first rows are words that occur nowhere below, above numbers or above columns of few levels."""

    def stands_apart(at: int) -> bool:
        words = ["" if cell in MISSING else cell for cell in sample[at]]
        return _filled(words) > 1 and not _has_number(words) and not _recurring(words, sample[at + 1 :])

    count = len(list(takewhile(stands_apart, range(min(len(sample), _MOST_HEADER_ROWS + 1)))))
    if not 0 < count <= _MOST_HEADER_ROWS:
        return 0
    columns = zip(sample[count - 1], zip(*sample[count:], strict=True), strict=False)
    below = [[cell for cell in column if cell not in MISSING] for word, column in columns if word not in MISSING]
    numeric = any(len(cells) > 1 and all(number_of(cell) is not None for cell in cells) for cells in below)
    levelled = [cells for cells in below if cells and min(Counter(cells).values()) >= _FEWEST_ROWS_PER_LEVEL]
    return count if numeric or len(levelled) > 1 else 0


def _require_names(names: Row, sample: list[Row], where: str) -> None:
    """A first row with a number above every column of numbers is data, unless they count up, as years do."""
    first = sample[0] if sample else []
    above = [number_of(name) for name, cell in zip(names, first, strict=False) if name and number_of(cell) is not None]
    numbers = [number for number in above if number is not None]
    counts_up = {later - earlier for earlier, later in pairwise(numbers)} == {1} and (
        numbers != [0, 1] or len(names) == 2
    )
    if not counts_up and (len(numbers) == len(above) > 0 or 2 * _recurring(names, sample[:30]) > len(names) > 1):
        raise FairmissError(f"{where} looks like data, not column names. Name the columns with --names A,B.")
