"""From text to values: missing markers, numbers, dates and truth values as people and spreadsheets spell them.

Each distinct spelling is looked at once, and the whole column decides its type.
"""

import re
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa

from fairmiss_stats.base.errors import FairmissError, listed
from fairmiss_stats.reading.fields import MISSING, unguarded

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


def typed_text(cells: pa.DictionaryArray, name: str, codes: list[str], mark: str | None, notes: list[str]) -> pd.Series:
    """A column of raw text, as numbers, dates, truth values or trimmed levels.

    `codes` are the user's missing codes, and `mark` is the file's decimal mark if it is known.
    """
    raw, rows = pd.Series(cells.dictionary, dtype="str"), cells.indices.fill_null(-1).to_numpy()
    text = raw.str.strip(" \t\r\n\0\u00a0\u3000")
    if not text.str.isascii().all():
        text = text.str.normalize("NFC")
    if (guarded := text.str.startswith("'")).any():
        text[guarded] = text[guarded].map(unguarded)
    # A bare marker that got this far was quoted, which is how R writes a level called "NA".
    text = text.mask((text == "") | (text.isin(MISSING) & (text != raw)))
    if (coded := text.isin(codes)).any():
        notes.append(f"In {name!r}, --na made {coded.to_numpy()[rows[rows >= 0]].sum():,} cells missing.")
        text = text.mask(coded)
    present = text[text.notna() & ~text.str.lower().isin(_MISSING_AMONG_VALUES)]

    values = None
    if text.isna().all():
        values = pd.Series(dtype=float)
    elif len(present):
        values = _truths(present)
        values = _numbers(present, name, rows, mark, notes) if values is None else values
        values = _dates(present, name, notes) if values is None else values
    if values is None:
        values = _levels(text, raw, name, notes)
    elif (text.str.lower() == "none").any():
        notes.append(f"In {name!r}, 'None' was read as missing. If it means zero, write 0.")
    return narrowed(pd.Series(values.reindex(text.index).array.take(rows, allow_fill=True), name=name))


def narrowed(column: pd.Series) -> pd.Series:
    """Without holes, whole numbers are integers (12.0 is 12) and truth values are plain booleans."""
    if column.dtype == "boolean" and not column.hasnans:
        return column.astype(bool)
    if column.dtype == float:
        numbers = column.to_numpy()
        if all(((part == np.rint(part)) & (np.abs(part) < 2**53)).all() for part in (numbers[:100], numbers)):
            return column.astype(np.int64)
    return column


def _levels(text: pd.Series, raw: pd.Series, name: str, notes: list[str]) -> pd.Series:
    """Spellings that differ only in typography are one level. Letter case is left to the roles."""
    plain = text if text.str.isascii().all() else text.str.normalize("NFKC").str.translate(_TYPOGRAPHY)
    if plain.str.contains(r"\s\s|[\t\n]|\.$").any():
        plain = plain.str.replace(r"\s+", " ", regex=True).str.replace(r"([A-Za-z])\.$", r"\1", regex=True)
    known = plain.notna()
    if (known & (plain != raw)).any() and (twins := known & plain.duplicated(keep=False)).any():
        text = text.mask(twins, plain)
        changed = listed(raw[twins & (raw != text)])
        notes.append(f"In {name!r}, levels that differ only in spaces, punctuation or typeface were merged: {changed}.")
    return text.astype("category")


def _truths(text: pd.Series) -> pd.Series | None:
    # T and F alone are left as text: a column of F may be a column of women.
    lower = text.str.lower()
    return (lower == "true").astype("boolean") if lower.isin(["true", "false"]).all() else None


def _numbers(text: pd.Series, name: str, rows: np.ndarray, mark: str | None, notes: list[str]) -> pd.Series | None:
    if not text.str.fullmatch("[^A-DF-Za-df-z:/]*[0-9０-９][^A-DF-Za-df-z:/]*|(?i:[+-]?inf.*)").any():
        return None  # a quick way out for words, times and identifiers
    bare, scale = (text, 1) if text.str.fullmatch(PLAIN_NUMBER["."]).all() else _undecorated(text)
    fits = {each: bare.str.fullmatch(_NUMBER[each]) for each in ".,"}
    best = max(".,", key=lambda each: (fits[each].sum(), each == mark))
    if not fits[best].all():
        _report_strays(text[~fits[best]], bare[fits[best]], name, rows, notes)
        return None
    if bare.str.fullmatch("[0-9]+").all() and (codes := bare[bare.str.fullmatch(IDENTIFIER)]).size:
        notes.append(f"Column {name!r} holds codes such as {codes.iloc[0]!r}, and was read as text.")
        return None
    if mark is None and fits["."].all() and fits[","].all() and (open_ := text[bare.str.contains("[.,]")]).size:
        raise FairmissError(
            f"In column {name!r}, {open_.iloc[0]!r} could have a decimal mark or a thousands separator. "
            "Save the file with commas between fields, decimal points and no thousands separators."
        )
    if scale != 1:
        notes.append(f"Column {name!r} holds percentages, which were read as fractions: 50% is 0.5.")
    plain = bare.str.replace(_GROUPING[best], "", regex=True).str.replace(",", ".")
    return plain.astype("float64[pyarrow]").astype(float) / scale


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


def _report_strays(strays: pd.Series, numbers: pd.Series, name: str, rows: np.ndarray, notes: list[str]) -> None:
    """Measurements with a few words among them are refused. What may be codes (1, 2, 3+) stays text, with a note."""
    at = np.flatnonzero(np.isin(rows, strays.index))
    measured = len(numbers) > FEW_VALUES or numbers.str.contains("[.,][0-9]*[1-9]").any()
    if measured and len(strays) <= FEW_VALUES and len(strays) < len(numbers):
        first = strays[rows[at[0]]]
        raise FairmissError(
            f"Column {name!r} holds numbers, but data row {at[0] + 1:,} has {first!r}"
            + (f" ({len(at):,} cells are not numbers: {listed(strays)})" if len(at) > 1 else "")
            + f". Correct it, remove the row if it is not data, or read it as missing with --na {f'{name}={first}'!r}."
        )
    if len(numbers) and (2 * len(at) < np.count_nonzero(rows >= 0) or len(numbers) > len(strays)):
        notes.append(
            f"Column {name!r} mixes numbers with {listed(strays[:3])}, so its values count as categories. "
            "If those stand for missing values, name them with --na."
        )


def _dates(text: pd.Series, name: str, notes: list[str]) -> pd.Series | None:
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
    notes.append(
        f"Column {name!r} looks like dates ({text.iloc[0]!r}), but {cause}, so its values count as categories. "
        "Write them as YYYY-MM-DD."
    )
    return None
