"""Columns that depend on whether a needed value was seen, and so must not be adjusted for.

`y == 1` looks fully observed, but is False wherever y is missing. An amount lost is 0 unless a default was recorded.
Adjusting for either would fill the outcome's holes with one class. Their common sign is one value in every such hole.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairmiss_stats.data.codebook import as_numbers, is_numeric
from fairmiss_stats.nuisance.stages import is_nested

_FEWEST_HOLES = 5
_ROWS_COMPARED_FIRST = 200
_CLEAR_Z = 4
_MOST_CODES = 10
_MOST_UNEXPLAINED = 0.25
_NEARLY_ALL = 0.9


@dataclass(frozen=True, eq=False)
class Original:
    """A needed column with holes. `sources` are what a recoding of it could be made from."""

    name: str
    seen: np.ndarray
    sources: list[pd.Series]
    is_outcome: bool = False


@dataclass(frozen=True)
class Derived:
    """`doubtful` says that the column could as well be a cause of being seen, which the data cannot tell."""

    why: str
    doubtful: bool = False


def judge_derived(column: pd.Series, originals: Sequence[Original]) -> Derived | None:
    for original in originals:
        holes = np.flatnonzero(~original.seen)
        heads = (holes[:_ROWS_COMPARED_FIRST], holes)
        if len(holes) < _FEWEST_HOLES or any(column.iloc[rows].nunique(dropna=False) > 1 for rows in heads):
            continue
        if pd.isna(value := column.iloc[holes[0]]):
            if original.is_outcome and is_nested(original.seen, column.notna().to_numpy()):
                return Derived(f"recorded only where {original.name} is")
        elif any(_is_function(column, source) for source in original.sources):
            return Derived(f"a recoding of {original.name} that hides its holes")
        elif original.is_outcome and (
            found := _after_outcome(column, column.eq(value).fillna(False).to_numpy(bool), original)
        ):
            return found
    return None


def _is_function(column: pd.Series, source: pd.Series) -> bool:
    pairs = pd.DataFrame({"source": source, "value": column}).dropna().drop_duplicates()
    if pairs["value"].nunique() < 2 or not pairs["source"].is_unique:
        return False
    if not is_numeric(source):
        return True
    # Any column is a function of a measurement that never repeats, so this one must also follow its order.
    values = pairs.sort_values("source")["value"]
    steps = np.diff(as_numbers(values) if is_numeric(values) else pd.factorize(values)[0])
    return bool((steps >= 0).all() or (steps <= 0).all())


def _separates(outcome: np.ndarray, marked: np.ndarray) -> bool:
    """Whether nearly all marked rows have an outcome beyond nearly all of the others'."""
    if marked.all():
        return False
    (low, high), (other_low, other_high) = (
        np.quantile(outcome[rows], [1 - _NEARLY_ALL, _NEARLY_ALL]) for rows in (marked, ~marked)
    )
    return bool(low > other_high or high < other_low)


def _after_outcome(column: pd.Series, blank: np.ndarray, outcome: Original) -> Derived | None:
    """`blank` marks the value that the column has wherever the outcome is missing.

    A real cause has that sign too, if everyone whom it flags is followed up, and it may well predict the outcome. The
    two are told apart only where the column all but gives the outcome away, or is a measurement that is written
    whenever the outcome is. Short of that a flag is taken for a cause, as in two-phase designs, and a measurement is in
    doubt.
    """
    if not is_nested(outcome.seen, ~blank):
        return None
    known = outcome.sources[0].notna().to_numpy()
    y, written, values = outcome.sources[0].to_numpy()[known], ~blank[known], column[known]
    signs = [written * 1.0, *([np.nan_to_num(as_numbers(values))] if is_numeric(values) else [])]
    correlation = max((abs(np.corrcoef(each, y)[0, 1]) for each in signs if each.std() and y.std()), default=0)
    if correlation * np.sqrt(len(y)) < _CLEAR_Z:
        return None
    levels = values[written]
    measured = is_numeric(column) and levels.nunique() > _MOST_CODES
    bands = np.ceil(_MOST_CODES * levels.rank(pct=True)) if measured else levels
    within = pd.Series(y[written]).groupby(pd.factorize(bands)[0]).transform("mean")
    pure = np.mean((y[written] - within) ** 2) <= _MOST_UNEXPLAINED * y.var()
    if pure or _separates(y, written) or (measured and written.mean() > _NEARLY_ALL):
        return Derived(f"seems to be written after {outcome.name}")
    return Derived(f"may be written after {outcome.name}", doubtful=True) if measured else None
