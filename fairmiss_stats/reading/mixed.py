"""Measurements that had to stay text: a few words are among them, or their decimal mark is open.

A reader does not know which columns matter, so it refuses none. The job that gives them roles decides.
"""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.base.errors import FairmissError, listed
from fairmiss_stats.reading.spelling import FEW_VALUES, Numerals

BANDS = 20
_GLANCE = 1000
_DIGIT = re.compile(r"\d")


def require_plain(frame: pd.DataFrame, names: Iterable[Any]) -> None:
    """Refuse measurements among these columns that would otherwise pass for categories."""
    for name in names:
        if (found := _numerals(frame[name])) is None:
            continue
        rows, numerals = found
        if numerals.has_strays:
            at = np.flatnonzero(np.isin(rows, numerals.strays.index))
            first = numerals.text[rows[at[0]]]
            raise FairmissError(
                f"Column {str(name)!r} holds numbers, but data row {at[0] + 1:,} has {first!r}"
                + (f" ({len(at):,} cells are not numbers: {listed(numerals.strays)})" if len(at) > 1 else "")
                + ". Correct it, leave out the line with --skip if it is not data, or read it as missing with "
                f"--na {f'{name}={first}'!r}."
            )
        if len(numerals.open_marks):
            raise FairmissError(
                f"In column {str(name)!r}, {numerals.open_marks.iloc[0]!r} could have a decimal mark or a thousands "
                "separator. Save the file with commas between fields, decimal points and no thousands separators."
            )


def band_notes(banded: list[Any]) -> list[str]:
    note = (
        f"As features or covariates, columns that mix numbers with text ({listed(banded)}) are used as categories: "
        f"up to {BANDS} bands of their numbers, and one for each text."
    )
    return [note] if banded else []


def with_bands(frame: pd.DataFrame, names: Iterable[Any]) -> tuple[pd.DataFrame, list[Any]]:
    """Those of the columns that have words among their measurements, as categories that a model can learn from.

    Numbers go into bands of equal size, and each word is a level, so no cell becomes a hole. Also gives their names.
    """
    frame, banded = frame.copy(deep=False), []
    for name in names:
        if (found := _numerals(frame[name])) is None or not found[1].has_strays:
            continue
        rows, numerals = found
        codes = np.ceil(BANDS * pd.Series(numerals.values.reindex(rows).to_numpy()).rank(pct=True)) - 1
        word = numerals.strays.sort_values().index.get_indexer(rows)
        codes = np.where(word >= 0, BANDS + word, codes.fillna(-1)).astype(int)
        levels = [f"band {at + 1:02}" for at in range(BANDS)] + [f"text {at + 1:02}" for at in range(FEW_VALUES)]
        frame[name] = pd.Categorical.from_codes(codes, levels).remove_unused_categories()
        banded.append(name)
    return frame, banded


def _numerals(column: pd.Series) -> tuple[np.ndarray, Numerals] | None:
    """Each row's position among the distinct values, and those values. None for what is plainly something else."""
    if column.dtype.kind != "O" or getattr(column.dtype, "ordered", False):
        return None
    held = column.cat.categories if isinstance(column.dtype, pd.CategoricalDtype) else column
    if (kind := pd.api.types.infer_dtype(held)) not in ("string", "mixed", "mixed-integer"):
        return None
    for part in (column.iloc[:_GLANCE], column):
        rows, distinct = pd.factorize(part if kind == "string" else part.astype(object).map(str, na_action="ignore"))
        has_digits = any(map(_DIGIT.search, distinct))
        numerals = Numerals.of(pd.Series(distinct.to_numpy(), dtype="str").str.strip(), None) if has_digits else None
        if len(distinct if numerals is None else numerals.strays) > FEW_VALUES:
            return None
    return None if numerals is None else (rows, numerals)
