"""From text to values: missing markers, numbers, dates and truth values as people and spreadsheets spell them.

Each distinct spelling is looked at once, and the whole column decides its type.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa

from fairmiss_stats.base.errors import listed
from fairmiss_stats.reading.fields import MISSING, unguarded
from fairmiss_stats.reading.frames import are_whole
from fairmiss_stats.reading.notes import Notes

# In a column of text, "None" and "Nan" may well be levels.
_MISSING_AMONG_VALUES = {marker.lower() for marker in (*MISSING, "None", "NaT", "N.A.")}
FEW_VALUES = 12
_TYPOGRAPHY = str.maketrans("‘’“”–—−", "''\"\"---")

_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
PLAIN_NUMBER = {
    mark: rf"[+-]?(?:[0-9]+(?:[{mark}][0-9]*)?|[{mark}][0-9]+){_EXPONENT}|[+-]?(?i:inf|infinity)" for mark in ".,"
}
_GROUPING = {".": "[, '’]", ",": "[. '’]"}
_NUMBER = {
    mark: rf"{PLAIN_NUMBER[mark]}|[+-]?[1-9][0-9]{{0,2}}(?:{_GROUPING[mark]}[0-9]{{3}})+(?:[{mark}][0-9]*)?"
    for mark in ".,"
}
# Zip codes and long identifiers, which would lose digits as numbers.
IDENTIFIER = r"0[0-9]+|[0-9]{16,}"
_CURRENCY = r"^(-?)[$€£¥₹] ?| ?[€£]$"
_DATE = r"[0-9]{1,4}[-/. ](?:[0-9]{1,2}|[A-Za-z]{3,9})[-/. ][0-9]{1,4}(?:[ T].*)?|[A-Za-z]{3,9} [0-9]{1,2}, [0-9]{4}"
_DAYS = ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y")
_NAMED_DAYS = ("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y")
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M:%S %p", " %I:%M %p")


def number_of(text: str) -> float | None:
    """One cell or code as a number, under either decimal mark."""
    text = text.strip().replace(",", ".")
    return float(text) if re.fullmatch(PLAIN_NUMBER["."], text) else None


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that these cells prove, as 12,5 does and 1,234 does not."""
    point, comma = re.compile(_NUMBER["."]), re.compile(_NUMBER[","])
    proven = {
        (bool(point.fullmatch(cell)), bool(comma.fullmatch(cell))) for cell in cells if "." in cell or "," in cell
    }
    return {(True, False): ".", (False, True): ","}.get(((True, False) in proven, (False, True) in proven))


def typed_text(
    cells: pa.DictionaryArray,
    name: str,
    codes: list[str],
    mark: str | None,
    notes: Notes,
    counts: np.ndarray | None = None,
) -> pd.Series:
    """A column of raw text, as numbers, dates, truth values or trimmed levels.

    `codes` are the user's missing codes, and `mark` is the file's decimal mark if it is known. `counts` are the rows
    that each cell stands for, where that is not one.
    """
    raw, rows = pd.Series(cells.dictionary, dtype="str"), cells.indices.fill_null(-1).to_numpy()
    frequencies = np.bincount(rows + 1, counts, len(raw) + 1)[1:].astype(np.int64)
    text = raw.str.strip(" \t\r\n\0\u00a0\u3000")
    if not text.str.isascii().all():
        text = text.str.normalize("NFC")
    if (guarded := text.str.startswith("'")).any():
        text[guarded] = text[guarded].map(unguarded)
    # A bare marker that got this far was quoted, which is how R writes a level called "NA".
    text = text.mask((text == "") | (text.isin(MISSING) & (text != raw)))
    if (coded := text.isin(codes)).any():
        notes.add(f"In {name!r}, --na made {frequencies[coded].sum():,} cells missing.")
        text = text.mask(coded)
    present = text[text.notna() & ~text.str.lower().isin(_MISSING_AMONG_VALUES)]

    values = None
    if text.isna().all():
        values = pd.Series(dtype=float)
    elif len(present):
        values = _truths(present)
        values = _numbers(present, name, frequencies, mark, notes) if values is None else values
        values = _dates(present, name, notes) if values is None else values
    if values is None:
        values = _levels(text, raw, name, notes)
    elif (text.str.lower() == "none").any():
        notes.add(f"In {name!r}, 'None' was read as missing. If it means zero, write 0.")
    return narrowed(pd.Series(values.reindex(text.index).array.take(rows, allow_fill=True), name=name))


def narrowed(column: pd.Series) -> pd.Series:
    """Without holes, whole numbers are integers (12.0 is 12) and truth values are plain booleans."""
    if column.dtype == "boolean" and not column.hasnans:
        return column.astype(bool)
    if column.dtype == float:
        numbers = column.to_numpy()
        if are_whole(numbers[:100]).all() and are_whole(numbers).all():
            return column.astype(np.int64)
    return column


def _levels(text: pd.Series, raw: pd.Series, name: str, notes: Notes) -> pd.Series:
    """Spellings that differ only in typography are one level. Letter case is left to the roles."""
    plain = text if text.str.isascii().all() else text.str.normalize("NFKC").str.translate(_TYPOGRAPHY)
    if plain.str.contains(r"\s\s|[\t\n]|\.$").any():
        plain = plain.str.replace(r"\s+", " ", regex=True).str.replace(r"([A-Za-z])\.$", r"\1", regex=True)
    known = plain.notna()
    if (known & (plain != raw)).any() and (twins := known & plain.duplicated(keep=False)).any():
        text = text.mask(twins, plain)
        notes.add(
            f"In {name!r}, levels that differ only in spaces, punctuation or typeface were merged.",
            example=f"Spellings merged in {name!r}: {listed(raw[twins & (raw != text)])}.",
        )
    return text.astype("category")


def _truths(text: pd.Series) -> pd.Series | None:
    # T and F alone are left as text: a column of F may be a column of women.
    lower = text.str.lower()
    return (lower == "true").astype("boolean") if lower.isin(["true", "false"]).all() else None


@dataclass(frozen=True, eq=False)
class Numerals:
    """Distinct spellings, under the decimal mark that fits most. `bare` holds the numbers among them, undecorated."""

    text: pd.Series
    bare: pd.Series
    mark: str
    scale: int
    fits_either_mark: bool

    @classmethod
    def of(cls, text: pd.Series, mark: str | None) -> Numerals:
        bare, scale = (text, 1) if text.str.fullmatch(PLAIN_NUMBER["."]).all() else _undecorated(text)
        fits = {each: bare.str.fullmatch(_NUMBER[each]) for each in ".,"}
        best = max(".,", key=lambda each: (fits[each].sum(), each == mark))
        return cls(text, bare[fits[best]], best, scale, mark is None and fits["."].all() and fits[","].all())

    @property
    def values(self) -> pd.Series:
        plain = self.bare.str.replace(_GROUPING[self.mark], "", regex=True).str.replace(",", ".")
        if self.scale != 1:  # in floats, 1.1 / 100 is not 0.011
            return plain.map(lambda number: float(Decimal(number) / self.scale)).astype(float)
        return plain.astype("float64[pyarrow]").astype(float)

    @property
    def strays(self) -> pd.Series:
        return self.text.drop(self.bare.index)

    @property
    def are_codes(self) -> bool:
        return self.bare.str.fullmatch("[0-9]+").all() and self.bare.str.fullmatch(IDENTIFIER).any()

    @property
    def has_strays(self) -> bool:
        """Whether these are measurements with a few words among them, and not what may be codes (1, 2, 3+)."""
        measured = len(self.bare) > FEW_VALUES or self.bare.str.contains("[.,][0-9]*[1-9]").any()
        return measured and 0 < len(self.strays) <= min(FEW_VALUES, len(self.bare) - 1) and not self.are_codes

    @property
    def open_marks(self) -> pd.Series:
        """Spellings such as 1,234, if nothing shows what they mean."""
        return self.text[self.bare.str.contains("[.,]")] if self.fits_either_mark else self.text[:0]


def _numbers(text: pd.Series, name: str, frequencies: np.ndarray, mark: str | None, notes: Notes) -> pd.Series | None:
    if not text.str.fullmatch("[^A-DF-Za-df-z:/]*[0-9０-９][^A-DF-Za-df-z:/]*|(?i:[+-]?inf.*)").any():
        return None  # a quick way out for words, times and identifiers
    numerals = Numerals.of(text, mark)
    if len(strays := numerals.strays):
        count, numbers = frequencies[strays.index].sum(), len(numerals.bare)
        if numbers and (2 * count < frequencies.sum() or numbers > len(strays)):
            notes.add(
                f"Column {name!r} mixes numbers with text (in {count:,} of its cells), so it was read as text. "
                "If that text stands for missing values, name it with --na.",
                example=f"Text among the numbers of {name!r}: {listed(strays[:3])}.",
            )
    elif numerals.are_codes:
        notes.add(f"Column {name!r} holds codes, with a leading zero or 16 digits or more, and was read as text.")
    elif len(numerals.open_marks):
        notes.add(
            f"The numbers in {name!r} could have a decimal mark or a thousands separator, so they were read as text. "
            "Save the file with commas between fields, decimal points and no thousands separators."
        )
    else:
        if numerals.scale != 1:
            notes.add(f"Column {name!r} holds percentages, which were read as fractions.")
        return numerals.values
    return None


def _undecorated(text: pd.Series) -> tuple[pd.Series, int]:
    """Without currency signs, accountants' negatives and a percent sign on every value; and what to divide by."""
    if not text.str.isascii().all():
        # Not all of NFKC, which would turn 10² into 102.
        text = text.str.translate(str.maketrans("０１２３４５６７８９．，－−\u00a0\u202f\u2009", "0123456789.,--   "))
    if text.str.contains("[.,]").any() or len(text) > FEW_VALUES:  # otherwise (1) and 65- may be labels
        text = text.str.replace(r"^\((.*)\)$|^([0-9., ]+)-$", r"-\1\2", regex=True)
    if text.str.endswith("%").all():
        return text.str.rstrip("% "), 100
    return text.str.replace(_CURRENCY, r"\1", regex=True), 1


def _dates(text: pd.Series, name: str, notes: Notes) -> pd.Series | None:
    if text.str.fullmatch(_DATE).mean() <= 0.5:
        return None
    year_first = text.str.match("[0-9]{4}").all()
    readings = []
    for form in ["ISO8601"] if year_first else [day + time for day in (*_DAYS, *_NAMED_DAYS) for time in _TIMES]:
        with suppress(ValueError):
            readings.append(pd.to_datetime(text, format=form, utc=True).dt.tz_localize(None).dt.as_unit("us"))
    if readings and all(reading.equals(readings[0]) for reading in readings):
        return readings[0]
    cause = "the day could come first or second" if readings else "not all are whole dates in one format"
    notes.add(
        f"Column {name!r} looks like dates, but {cause}, so its values count as categories. Write them as YYYY-MM-DD."
    )
    return None
