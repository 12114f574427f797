"""Each row's probability of being in each group, read from one column for each level."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.base.errors import FairmissError, listed, unknown
from fairmiss_stats.base.limits import require_within
from fairmiss_stats.data.covariates import Covariate, as_covariate, missing_indicator
from fairmiss_stats.data.groups import UNKNOWN, Groups, assign_groups
from fairmiss_stats.data.labels import finite_numbers
from fairmiss_stats.data.levels import Levels, level_text
from fairmiss_stats.data.names import folded

OTHER = "(other)"
PROBABILITY_ROLE = "group probability"
_MOST_LEVELS = 20
_LEAST_ROUNDING, _ROUNDING_PER_COLUMN, _FLOAT_ERROR = 0.02, 0.005, 1e-6
_SMALLEST = 0.001
"""A published 0 or 1 is a rounded value, and has no logit."""


@dataclass(frozen=True, eq=False)
class GroupProbabilities:
    """`values` is groups x rows. A row's values sum to 1, or are all NaN. `columns` go with the first groups."""

    values: np.ndarray
    columns: tuple[str, ...]
    notes: tuple[str, ...]

    @cached_property
    def given(self) -> np.ndarray:
        return ~np.isnan(self.values[0])

    @cached_property
    def logits(self) -> np.ndarray:
        inside = np.clip(self.values, _SMALLEST, 1 - _SMALLEST)
        return np.log(inside) - np.log1p(-inside)

    @property
    def covariates(self) -> list[Covariate]:
        """Of two groups, one logit says all."""
        names = self.columns[:1] if len(self.values) == 2 else self.columns
        logits = (pd.Series(self.logits[at], name=f"logit of {name}") for at, name in enumerate(names))
        found = [as_covariate(column)[0] for column in logits if column.min() < column.max()]
        return found if self.given.all() else [*found, missing_indicator("the group probability", self.given)]


def read_probable_groups(
    frame: pd.DataFrame,
    columns: Mapping[Hashable, Any],
    group: Sequence[Any],
    reference: Any,
    cuts: Mapping[Any, Sequence[float]],
    weights: np.ndarray,
) -> tuple[Groups, GroupProbabilities]:
    """The groups are the levels of `columns` and, where anything is left, `OTHER`. `group` names one column or none."""
    names = _level_names(columns)
    values = np.array([_column(frame[name]) for name in columns.values()])
    has_rest = _leaves_rest(values, list(columns.values()))
    notes, codes = [], np.full(len(frame), -1)
    said: tuple[str, ...] = ()
    if group and frame[group[0]].notna().any():
        recorded = assign_groups([frame[group[0]]], None, cuts)
        places = [_find(name, recorded.names, f"level of {str(group[0])!r} called") for name in names]
        names, said = [recorded.names[at] for at in places], recorded.parts[0].notes
        recode = np.append(np.full(len(recorded), len(names)), -1)
        recode[places] = range(len(names))
        codes = recode[recorded.codes]
        if pooled := [name for name in recorded.names if name not in names]:
            notes.append(f"In {str(group[0])!r}, levels with no probability count as {OTHER}: {listed(pooled)}.")
        elif has_rest:
            notes.append(f"No row of {str(group[0])!r} has another level, so the probabilities are scaled to sum to 1.")
        has_rest = bool(pooled)
    if has_rest:
        names.append(OTHER)
        values = np.vstack([values, np.maximum(1 - values.sum(axis=0), 0)])
    total = values.sum(axis=0)
    values = values / np.where(total > 0, total, np.nan)
    if not ((total > 0) & (weights > 0)).any():
        raise FairmissError(f"No row has a value in all of {listed(columns.values())}. Check --group-probability.")
    if (codes >= 0).any() and not ((codes >= 0) & (total > 0) & (weights > 0)).any():
        raise FairmissError(
            "No row has both a group and probabilities, so those cannot be tested or mended. Compute them for the rows "
            "of known group too. Or give those rows probabilities of 0 and 1, and leave out --group."
        )
    if n_lacking := np.count_nonzero(np.isnan(values[0]) & (codes < 0)):
        notes.append(
            f"Rows with neither a group nor all of its probabilities: {n_lacking:,}. The proxy bounds allow them any "
            "group, and the two proxy estimates leave them out."
        )
    sizes = np.bincount(codes + 1)[1:] if (codes >= 0).any() else np.nansum(values * weights, axis=1)
    chosen = int(sizes.argmax()) if reference is None else _find(reference, names, "group")
    groups = Groups(codes, tuple(names), chosen, (Levels(codes, tuple(names), said),), np.arange(len(names))[:, None])
    return groups, GroupProbabilities(values, tuple(map(str, columns.values())), tuple(notes))


def _level_names(columns: Mapping[Hashable, Any]) -> list[str]:
    require_within(len(columns), _MOST_LEVELS, "levels with a probability", "Add the rarer ones up with --query.")
    names = [level_text(level) for level in columns]
    if len({*map(folded, names), OTHER, UNKNOWN, ""}) < len(names) + 3:
        raise FairmissError(
            f"Each --group-probability needs a level of its own, other than {OTHER} and {UNKNOWN}: {listed(names)}."
        )
    if len(set(columns.values())) < len(columns):
        raise FairmissError("Two levels have the same column of probabilities. Give each its own.")
    return names


def _find(level: Any, names: Sequence[str], kind: str) -> int:
    wanted = folded(level_text(level[0] if isinstance(level, list | tuple) and len(level) == 1 else level))
    if wanted not in (known := [folded(name) for name in names]):
        raise unknown(kind, level, names)
    return known.index(wanted)


def _column(column: pd.Series) -> np.ndarray:
    values, name = finite_numbers(column, PROBABILITY_ROLE), repr(str(column.name))
    if negative := np.count_nonzero(values < -_FLOAT_ERROR):
        raise FairmissError(
            f"The {PROBABILITY_ROLE} {name} is negative in {negative:,} rows. For a missing code use --na."
        )
    if large := np.count_nonzero(values > 1 + _FLOAT_ERROR):
        raise FairmissError(
            f"The {PROBABILITY_ROLE} {name} is over 1 in {large:,} rows. If it holds percentages, divide it by "
            "100 with --query. For a missing code use --na."
        )
    return np.clip(values, 0, 1)


def _leaves_rest(values: np.ndarray, columns: list[Any]) -> bool:
    """Whether some row's sum falls short of 1 by more than rounding to two decimals explains."""
    total = values.sum(axis=0)
    rounding = max(_LEAST_ROUNDING, _ROUNDING_PER_COLUMN * len(values)) + _FLOAT_ERROR
    if over := np.count_nonzero(total > 1 + rounding):
        raise FairmissError(
            f"The probabilities {listed(columns)} sum to more than 1 in {over:,} rows, beyond rounding. The levels "
            "must not overlap: leave one out, or mend the columns."
        )
    return len(values) == 1 or bool((total < 1 - rounding).any())
