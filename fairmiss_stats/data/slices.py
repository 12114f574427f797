"""The slices of a table: the values of one column, such as a month or a site, in their natural order."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.base.limits import MAX_SLICES
from fairmiss_stats.data.groups import UNKNOWN
from fairmiss_stats.data.levels import as_levels, factorized

_IDENTIFIER_ROWS = 20
_MIDNIGHT = re.compile(r" 00:00:00([+-]\d\d:\d\d)?$")
_DATE_FORMATS = ("%b", "%B", "%b %Y", "%B %Y", "%b-%y", "%b-%Y", "%m/%Y", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y")


@dataclass(frozen=True, eq=False)
class Slice:
    """The rows with no value are the slice `UNKNOWN`, which comes last."""

    name: str
    rows: np.ndarray


def read_slices(column: pd.Series, people: np.ndarray) -> list[Slice]:
    name = repr(str(column.name))
    remedy = "Derive a coarser column with --query, such as strftime(day, '%Y-%m') AS month, and give that to --by."
    # Spellings of one value are merged only later, so the first check leaves room for them.
    n_values = len(factorized(column)[1])
    levels = as_levels(column, people) if n_values <= 4 * MAX_SLICES else None
    if levels is None or len(levels.names) > MAX_SLICES:
        raise FairmissError(f"{name} has {n_values:,} values, past the limit of {MAX_SLICES:,} slices. {remedy}")
    names, n_known = list(levels.names), int(people[levels.codes >= 0].sum())
    if n_known >= _IDENTIFIER_ROWS and len(names) > n_known / 2:
        raise FairmissError(f"{name} has {len(names):,} values in {n_known:,} rows, like an identifier. {remedy}")
    if len(names) < 2:
        raise FairmissError(f"{name} has fewer than two values, so there are no slices to compare. Leave out --by.")
    if UNKNOWN in names:
        raise FairmissError(f"{name} has the value {UNKNOWN!r}, our name for rows with none. Declare it with --na.")
    if all(_MIDNIGHT.search(each) for each in names):
        names = [_MIDNIGHT.sub("", each) for each in names]
    has_order = column.dtype.kind in "iufbM" or getattr(column.dtype, "ordered", False)
    order = range(len(names)) if has_order else _natural_order(names)
    slices = [Slice(names[at], np.flatnonzero(levels.codes == at)) for at in order]
    if (levels.codes < 0).any():
        slices.append(Slice(UNKNOWN, np.flatnonzero(levels.codes < 0)))
    return slices


def _natural_order(names: list[str]) -> list[int]:
    """Of text: by value if all are numbers or dates, and otherwise with `site 2` before `site 10`."""
    texts = pd.Series(names)
    readings = [pd.to_datetime(texts, format=form, errors="coerce") for form in _DATE_FORMATS]
    for values in (pd.to_numeric(texts, errors="coerce"), *readings):
        if values.notna().all():
            return values.argsort(kind="stable").tolist()

    def key(at: int) -> list[str | int]:
        parts = re.split(r"(\d{1,18})", names[at].casefold())
        return [int(part) if place % 2 else part for place, part in enumerate(parts)]

    return sorted(range(len(names)), key=key)
