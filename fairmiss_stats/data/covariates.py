"""Which columns can explain why a row is incomplete, and those columns as covariates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.data.codebook import as_numbers, is_numeric
from fairmiss_stats.data.encoding import Coding, Indicators, Spline, Standardised, model_matrix
from fairmiss_stats.data.levels import as_levels
from fairmiss_stats.metrics import Role

MOST_LEVELS = 60
_MOST_FIXED_LEVELS = 20
_FEWEST_SHRUNKEN_LEVELS = 3
_FEWEST_ROWS_PER_CODE = 3
_FEWEST_ROWS_PER_DECIMAL_CODE = 20
"""More, since rounded measurements repeat too."""
_FEWEST_DUMMIES = 8
_FEWEST_ROWS_TO_JUDGE = 20
_ROWS_JUDGED = 50_000
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_IDENTIFIER_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|mrn|seqn|index|row|no|nr|number|unnamed)([\W_]|$))|(?<![abclpu])id$|(Id|ID)$|^$"
)


@dataclass(frozen=True, eq=False)
class Covariate:
    """Numbers, or codes into `n_levels` categories. Never missing: a hole has the value `unseen`.

    A `switch` is the group, or a class of outcome or prediction: the effect of any other covariate may differ by it.
    `role` is set where the covariate is that role's true value. One that is `derived` from others is for the adaptive
    model alone.
    """

    name: str
    values: np.ndarray
    n_levels: int = 0
    switch: bool = False
    role: Role | None = None
    unseen: float = 0
    derived: bool = False

    @cached_property
    def linear(self) -> Coding:
        """Its main effect. Every level has an indicator, so that none is special under a penalty."""
        if not self.n_levels:
            return Standardised.learn(self.values)
        if self.n_levels <= 2:
            return Standardised(0.5, 1.0)
        return Indicators(np.arange(self.n_levels)) if self.switch else Indicators.learn(self.values, MOST_LEVELS)

    @cached_property
    def smooth(self) -> Coding:
        """Its terms in the adaptive model, where the rarer levels get shrunken effects instead."""
        if not self.n_levels:
            return Spline.learn(self.values)
        if self.n_levels <= 2:
            # Centred, so that its product with another column is not nearly that column.
            return Standardised(float(self.values.mean()), 1.0)
        if self.switch:
            return self.linear
        return Indicators.learn(self.values, _MOST_FIXED_LEVELS, max(len(self.values) // 100, 1))

    @cached_property
    def levels(self) -> np.ndarray | None:
        """Its distinct values in order, if it could name sites or the like: numbers that repeat may be codes."""
        if self.switch:
            return None
        if self.n_levels:
            return np.arange(self.n_levels) if self.n_levels >= _FEWEST_SHRUNKEN_LEVELS else None
        some = self.values[:: -(-len(self.values) // _ROWS_JUDGED)]
        whole = np.mean(some == some.round()) >= 0.5
        if len(np.unique(some)) > len(some) / (_FEWEST_ROWS_PER_CODE if whole else _FEWEST_ROWS_PER_DECIMAL_CODE):
            return None
        distinct = np.sort(pd.unique(self.values))
        return distinct if len(distinct) >= _FEWEST_SHRUNKEN_LEVELS else None

    def held_at(self, value: int) -> Covariate:
        return replace(self, values=np.broadcast_to(value, len(self.values)))


def main_effects(covariates: Sequence[Covariate], rows: np.ndarray) -> np.ndarray:
    """An intercept, then the covariates' main effects."""
    return model_matrix([each.linear for each in covariates], (each.values[rows] for each in covariates), len(rows))


def why_uninformative(column: pd.Series) -> str | None:
    """Why a column should not be chosen by default, as a feature or as a covariate."""
    seen = column.dropna() if column.hasnans else column
    if seen.empty:
        return "empty"
    if is_numeric(column):
        values = as_numbers(seen)
        low, high = values.min(), values.max()
        if low == high:
            return "constant"
        counts_rows = high - low == len(values) - 1 and column.dtype.kind in "iuf"
        suspect = counts_rows or _IDENTIFIER_NAME.search(str(column.name))
        distinct = suspect and len(values) >= _FEWEST_ROWS_TO_JUDGE and seen.nunique() > 0.95 * len(values)
        return "identifier" if distinct and (values == values.round()).all() else None
    try:
        n_levels = seen.nunique()
    except TypeError:
        return "not one value per cell"
    if n_levels == 1:
        return "constant"
    varied = n_levels > len(seen) / 2 and len(seen) >= _FEWEST_ROWS_TO_JUDGE
    return "identifier or free text" if varied or n_levels > _ROWS_JUDGED else None


def with_times_read(column: pd.Series) -> pd.Series:
    """Times that are held as ISO text would pass for identifiers, or for many unrelated levels."""
    head = column.iloc[:_ROWS_JUDGED].dropna()
    if column.dtype.kind != "O" or head.empty or not _ISO_DATE.match(str(head.iloc[0])):
        return column
    times = pd.to_datetime(column.astype(str).where(column.notna()), format="ISO8601", errors="coerce", utc=True)
    return times if times.count() == column.count() and times.nunique() > MOST_LEVELS else column


def has_infinity(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and bool((np.abs(as_numbers(column)) > np.finfo(np.float32).max).any())


def as_covariate(column: pd.Series) -> tuple[Covariate, tuple[str, ...]]:
    """With notes on what was done to it. A category's holes are a level, and a number's are at its mean."""
    name = str(column.name)
    if has_infinity(column):
        raise FairmissError(
            f"The covariate {name!r} has infinite values. Mend them, or read them as missing with --na."
        )
    if is_numeric(column):
        values = as_numbers(column)
        if not column.hasnans:
            return Covariate(name, values), ()
        holes = np.isnan(values)
        mean = 0.0 if holes.all() else float(values[~holes].mean())
        return Covariate(name, np.where(holes, mean, values), unseen=mean), ()
    levels = as_levels(column)
    codes, unseen = levels.codes, len(levels.names)
    n_levels = unseen + int((codes < 0).any())
    values = np.where(codes < 0, unseen, codes).astype(np.min_scalar_type(-n_levels))
    # The levels' own notes quote cells.
    merged = f"In {name!r}, levels that differ only in letter case or spacing were read as one."
    return Covariate(name, values, n_levels, unseen=unseen), (merged,) if levels.notes else ()


def missing_indicator(name: str, seen: np.ndarray) -> Covariate:
    return Covariate(f"{name} is missing", (~seen).astype(np.int8), 2, unseen=1)


def with_dummies_merged(covariates: Sequence[Covariate]) -> list[Covariate]:
    """Many columns of 0 and 1 that are never 1 together are one category, and become that again. Nothing is lost."""
    families: list[tuple[np.ndarray, list[Covariate]]] = []
    dummies = [each for each in covariates if _is_dummy(each)]
    for dummy in dummies if len(dummies) >= _FEWEST_DUMMIES else ():
        ones = np.flatnonzero(dummy.values)
        family = next((each for each in families[:-_FEWEST_DUMMIES:-1] if not each[0][ones].any()), None)
        if family is None:
            families.append(family := (np.zeros(len(dummy.values), dtype=np.int16), []))
        family[1].append(dummy)
        family[0][ones] = len(family[1])
    merged = list(covariates)
    for codes, members in families:
        if len(members) >= _FEWEST_DUMMIES:
            merged = [each for each in merged if each not in members]
            merged.append(Covariate(f"{members[0].name} to {members[-1].name}", codes, len(members) + 1))
    return merged


def _is_dummy(covariate: Covariate) -> bool:
    parts = (covariate.values[:100], covariate.values)
    return not covariate.switch and all(((part == 0) | (part == 1)).all() for part in parts)
