"""The sensitive groups: the levels of one column, or the intersections of several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.base.errors import FairmissError, unknown
from fairmiss_stats.base.limits import MAX_GROUPS, require_within
from fairmiss_stats.data.codebook import as_numbers
from fairmiss_stats.data.levels import Levels, as_levels, level_text
from fairmiss_stats.data.names import folded

UNKNOWN = "(unknown)"
JOIN = " & "
_IDENTIFIER_ROWS = 20


@dataclass(frozen=True)
class Groups:
    """`codes` index `names`, with -1 where any part is unknown. `combinations` is groups x parts."""

    codes: np.ndarray
    names: tuple[str, ...]
    reference: int
    parts: tuple[Levels, ...]
    combinations: np.ndarray

    def __len__(self) -> int:
        return len(self.names)

    @property
    def others(self) -> list[int]:
        return [group for group in range(len(self)) if group != self.reference]

    def candidates(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """What is known of each row of unknown group: its pattern, which groups each pattern allows, and how many
        combinations of levels it allows in all (some may be in no row)."""
        known_parts = np.column_stack([part.codes[self.codes < 0] for part in self.parts])
        patterns, pattern_of_row = np.unique(known_parts, axis=0, return_inverse=True)
        allowed = ((patterns[:, None] == self.combinations) | (patterns[:, None] < 0)).all(axis=2)
        sizes = [len(part.names) for part in self.parts]
        return pattern_of_row.ravel(), allowed, np.where(patterns < 0, sizes, 1).prod(axis=1)


def assign_groups(
    columns: Sequence[pd.Series], reference: Any, cuts: Mapping[Any, Sequence[float]], counts: np.ndarray | None = None
) -> Groups:
    """`counts` are the people in each row, where that is not one."""
    parts = tuple(_cut(each, cuts[each.name]) if each.name in cuts else _levels(each, counts) for each in columns)
    sizes = [len(part.names) for part in parts]
    known = np.logical_and.reduce([part.codes >= 0 for part in parts])
    codes, combinations = parts[0].codes, np.arange(sizes[0])[:, None]
    if len(parts) > 1:
        require_within(prod(sizes), 2**62, "possible intersections", "Name fewer group columns.")
        keys = np.ravel_multi_index([part.codes[known] for part in parts], [max(size, 1) for size in sizes])
        codes = np.full(len(known), -1)
        codes[known], present = pd.factorize(keys, sort=True)
        require_within(len(present), MAX_GROUPS, "groups", "Name fewer group columns, or merge levels with --query.")
        combinations = np.column_stack(np.unravel_index(present, [max(size, 1) for size in sizes]))
    names = tuple(JOIN.join(part.names[at] for part, at in zip(parts, row, strict=True)) for row in combinations)
    described = " and ".join(repr(str(column.name)) for column in columns)
    if len(names) < 2:
        found = f"only one group, {names[0]!r}" if names else "no known group"
        raise FairmissError(f"{described} gives {found}, and a gap needs two. Check --group, --where and --keep-level.")
    if len({*names, UNKNOWN}) <= len(names):
        raise FairmissError(f"The levels of {described} clash with {JOIN.strip()!r} or {UNKNOWN!r}. Rename them.")
    largest = int(np.bincount(codes + 1, counts)[1:].argmax())
    return Groups(codes, names, largest if reference is None else find_level(reference, names), parts, combinations)


def find_level(level: Any, names: tuple[str, ...]) -> int:
    wanted = folded(JOIN.join(map(level_text, level)) if isinstance(level, list | tuple) else level_text(level))
    for code, name in enumerate(names):
        if folded(name) == wanted:
            return code
    raise unknown("group", level, names)


def _levels(column: pd.Series, counts: np.ndarray | None) -> Levels:
    name = repr(str(column.name))
    remedy = f"Choose another column, or cut a numeric one with --cut {column.name}=A,B."
    # Looks at a bounded number of rows first, so that millions of distinct values are refused at once.
    require_within(column.iloc[: 20 * MAX_GROUPS].astype(str).nunique(), 4 * MAX_GROUPS, f"levels of {name}", remedy)
    levels = as_levels(column, counts)
    n_known = int(np.bincount(levels.codes + 1, counts)[1:].sum())
    if n_known >= _IDENTIFIER_ROWS and len(levels.names) > n_known / 2:
        raise FairmissError(
            f"{name} has {len(levels.names):,} values in {n_known:,} rows, so it is an identifier or a measurement, "
            f"not a grouping. {remedy}"
        )
    require_within(len(levels.names), MAX_GROUPS, f"levels of {name}", remedy)
    return levels


def _cut(column: pd.Series, points: Sequence[float]) -> Levels:
    """Each band includes its lower end. Bands with no rows are no group."""
    if column.dtype.kind not in "iuf":
        raise FairmissError(f"Only a numeric column can be cut, and {str(column.name)!r} is not one.")
    edges = sorted({float(point) for point in points})
    marks = [level_text(edge) for edge in edges]
    names = [f"under {marks[0]}", *(f"{low} to under {high}" for low, high in pairwise(marks)), f"{marks[-1]} and over"]
    values = as_numbers(column)
    codes = np.where(np.isnan(values), -1, np.searchsorted(edges, values, side="right"))
    return as_levels(pd.Series(pd.Categorical.from_codes(codes, names, ordered=True), name=column.name))
