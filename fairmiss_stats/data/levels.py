"""A column's values as named levels, with spellings that differ only in case or spacing taken as one."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairmiss_stats.base.errors import FairmissError, listed
from fairmiss_stats.base.language import caller
from fairmiss_stats.data.names import folded


@dataclass(frozen=True)
class Levels:
    """`codes` index `names`; -1 is a missing value."""

    codes: np.ndarray
    names: tuple[str, ...]
    notes: tuple[str, ...] = ()


def level_text(value: object) -> str:
    """Whole numbers read the same whether or not holes turned their column into floats."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    if isinstance(value, bool | np.bool_) and caller() == "r":
        return str(value).upper()
    return str(value).strip()


def factorized(column: pd.Series) -> tuple[np.ndarray, pd.Index]:
    try:
        return pd.factorize(column)
    except TypeError:
        raise FairmissError(f"Column {str(column.name)!r} holds lists or objects. Give one value per cell.") from None


def as_levels(column: pd.Series, people: np.ndarray | None = None) -> Levels:
    """Levels are ordered by value (or as an ordered category says), never by the order of the rows."""
    codes, values = factorized(column)
    counts = np.bincount(codes + 1, people, len(values) + 1)[1:]
    texts = [level_text(value) for value in values]
    by_value = values.dtype.kind in "iufbM" or getattr(values.dtype, "ordered", False)
    order = values.argsort() if by_value else sorted(range(len(texts)), key=lambda at: folded(texts[at]))
    spellings: dict[str, list[int]] = {}
    for at in order:
        if texts[at]:
            spellings.setdefault(folded(texts[at]), []).append(at)
    recode = np.full(len(values) + 1, -1)
    names, notes = [], []
    for code, same in enumerate(spellings.values()):
        recode[same] = code
        names.append(texts[min(same, key=lambda at: (-counts[at], texts[at]))])
        if len(same) > 1:
            merged = listed(sorted(str(values[at]) for at in same))
            notes.append(f"In {str(column.name)!r}, {merged} were read as one level, {names[-1]!r}.")
    return Levels(recode[codes], tuple(names), tuple(notes))
