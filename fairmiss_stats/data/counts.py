"""Tables in which a row stands for several people."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.base.limits import MAX_PEOPLE, require_within
from fairmiss_stats.data.labels import finite_numbers
from fairmiss_stats.data.levels import factorized
from fairmiss_stats.data.names import folded
from fairmiss_stats.data.unknown_levels import means_unknown

_THOUSANDS = re.compile(r"\s*[1-9]\d{0,2}([,'\s])\d{3}(\1\d{3})*\s*")
_TOTAL = re.compile(r"\b((sub)?totals?|all(?! other)|overall|both|combined|everyone|any(?! other))\b")


def read_counts(column: pd.Series) -> np.ndarray:
    name = repr(str(column.name))
    if column.dtype.kind in "bMm":
        raise FairmissError(f"The count {name} must hold numbers of people. Check --count.")
    if column.dtype.kind == "O":
        # A count is whole, so the comma of "1,390" is no decimal mark.
        column = column.astype(object).map(_without_separators)
    counts = finite_numbers(column, "count")
    if holes := np.count_nonzero(np.isnan(counts)):
        raise FairmissError(
            f"The count {name} is missing in {holes:,} rows. Write 0 where there is nobody, or leave the rows out with "
            "--where."
        )
    if negative := np.count_nonzero(counts < 0):
        raise FairmissError(f"The count {name} is negative in {negative:,} rows. Mend those rows.")
    if broken := np.count_nonzero(counts != counts.round()):
        raise FairmissError(
            f"The count {name} is not a whole number in {broken:,} rows. Give numbers of people, or for survey weights "
            "use --weights."
        )
    if not counts.any():
        raise FairmissError(f"The count {name} is zero in every row. Check --count and --where.")
    require_within(int(counts.sum()), MAX_PEOPLE, "people", "Check --count.")
    return counts.astype(np.int64)


def _without_separators(cell: Any) -> Any:
    return re.sub(r"\D", "", cell) if isinstance(cell, str) and _THOUSANDS.fullmatch(cell) else cell


def refuse_totals(columns: Sequence[pd.Series], counts: np.ndarray, kept: Collection[str]) -> None:
    """A margin of a published table would count its people twice. It has a level with a name such as "Total", and as
    many people as the body of the table, with or without those of unknown group. Where the margins of two attributes
    are stacked there is no body, and every row has such a name.

    `kept` are the folded names of levels that the user wants audited as groups.
    """
    named, unknown = np.zeros((2, len(counts), len(columns)), dtype=bool)
    for at, column in enumerate(columns):
        codes, levels = factorized(column)
        if column.dtype.kind == "O":
            texts = [folded(level) for level in levels]
            named[:, at] = np.array([*(bool(_TOTAL.search(each)) and each not in kept for each in texts), False])[codes]
            unknown[:, at] = np.array([*map(means_unknown, texts), False])[codes]
        unknown[:, at] |= codes < 0
    body = ~named.any(axis=1)
    for margin in np.unique(named[~body], axis=0):
        rows = (named == margin).all(axis=1)
        wholes = (body, body & ~unknown[:, margin].any(axis=1), body & ~unknown.any(axis=1))
        stacked = not body.any() and not rows.all()
        if stacked or counts[rows].sum() in [counts[whole].sum() for whole in wholes]:
            column = columns[margin.argmax()]
            name, level = str(column.name), str(column.iloc[rows.argmax()])
            raise FairmissError(
                f"In {name!r}, the count of {level!r} is a total of other levels, so it counts people "
                f"twice. Leave it out with --where \"{name} IS DISTINCT FROM '{level}'\", or if it is a group, name it "
                "with --keep-level."
            )


def collapsed(frame: pd.DataFrame, counts: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    """The distinct rows, in an order that does not depend on the frame's, and the people in each."""
    cells = np.zeros(len(frame), dtype=np.intp)
    for _, column in frame.items():
        cells = split_cells(cells, column)
    examples = np.empty(cells.max() + 1, dtype=np.intp)
    examples[cells] = np.arange(len(cells))
    distinct = frame.iloc[examples]
    # Adding 0 turns -0.0 into 0.0. They are one cell, of which either may be the example.
    keys = (column + 0 if column.dtype.kind == "f" else column for _, column in distinct.items())
    order = np.lexsort([np.array(list(map(str, column))) for column in keys])
    return distinct.iloc[order].reset_index(drop=True), np.bincount(cells, counts)[order].astype(np.int64)


def split_cells(cells: np.ndarray, values: np.ndarray | pd.Series) -> np.ndarray:
    """Each row's cell, numbered from 0, once the cells are divided by these values too."""
    codes, levels = pd.factorize(values)
    return pd.factorize(cells * (len(levels) + 1) + codes + 1)[0]
