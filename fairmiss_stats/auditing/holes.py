"""The tables that describe the holes: `ledger`, `missingness`, `patterns` and `suspects`."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.design_options import REPLICATE_ROLE
from fairmiss_stats.auditing.predictions import COMPLETE_DATA
from fairmiss_stats.auditing.roles import Table
from fairmiss_stats.auditing.target import Target
from fairmiss_stats.auditing.tidy import Block
from fairmiss_stats.data.design import Design
from fairmiss_stats.data.groups import UNKNOWN
from fairmiss_stats.data.levels import level_text
from fairmiss_stats.data.names import folded
from fairmiss_stats.data.unknown_levels import means_unknown

_MOST_PATTERNS = 10
_NAMES_IN_PATTERN = 6
_NUMERIC_CODES = (-9999, -999, -99, -98, -97, -88, -77, -9, -8, -7, -1, 77, 88, 97, 98, 99, 999, 9999, 99999, 999999)
_TEXT_CODES = re.compile(r"na|none|[?.-]+|-9+|9999*")


def ledger(target: Target) -> Iterator[Block]:
    """A row is counted under the first reason that applies."""
    sample, follow_up = target.sample, target.table.outcome.follow_up
    lacks_prediction = np.isnan(sample.prediction)
    reasons = {
        "zero weight": sample.design.weights == 0,
        "group unknown": ~sample.grouped,
        "censored": np.zeros_like(sample.grouped) if follow_up is None else follow_up.censored,
        "outcome unknown": np.isnan(sample.outcome),
        "feature missing": lacks_prediction & ~target.fit.predictions.features_known & (target.name == COMPLETE_DATA),
        "prediction unknown": lacks_prediction,
    }
    names = np.array(["usable", *reasons], dtype=object)
    counts = _by_level(target.table, np.select(list(reasons.values()), range(1, len(names))), len(names))
    shown = counts > 0
    shown[:-1, 0] = True
    level, reason = np.nonzero(shown)
    yield {
        "target": target.name,
        "level": _levels(target.table)[level],
        "reason": names[reason],
        "n_rows": counts[shown],
    }


def missingness(table: Table) -> Iterator[Block]:
    for name, column in table.frame.items():
        if column.hasnans:
            counts = _by_level(table, column.isna().to_numpy(), 2)
            sizes = counts.sum(axis=1)
            yield {
                "column": str(name),
                "role": _role(table, name),
                "level": _levels(table)[sizes > 0],
                "n_rows": sizes[sizes > 0],
                "n_missing": counts[sizes > 0, 1],
                "share": counts[sizes > 0, 1] / sizes[sizes > 0],
            }


def patterns(table: Table) -> Iterator[Block]:
    """Over the columns whose holes make a row unusable."""
    holey = [name for name in dict.fromkeys([*table.roles, *table.features]) if table.frame[name].hasnans]
    holes = table.frame[holey].isna().to_numpy()
    codes = np.zeros(len(holes), dtype=np.intp)
    for start in range(0, len(holey), 24):
        some = holes[:, start : start + 24]
        codes = pd.factorize((codes << 24) + some @ (1 << np.arange(some.shape[1])))[0]
    common = np.argsort(-table.design.tally(codes), kind="stable")[:_MOST_PATTERNS]
    recode = np.full(codes.max() + 1, len(common))
    recode[common] = range(len(common))
    names = [_pattern_name([holey[at] for at in np.flatnonzero(holes[np.argmax(codes == code)])]) for code in common]
    counts = _by_level(table, recode[codes], len(common) + 1).T
    pattern, level = np.nonzero(counts)
    labels = np.array([*names, "(other patterns)"], dtype=object)
    yield {"pattern": labels[pattern], "level": _levels(table)[level], "n_rows": counts[pattern, level]}


def suspects(table: Table) -> Iterator[Block]:
    """Values that look like codes for missing. They are reported, and never changed."""
    for name, column in table.frame.items():
        if table.roles.get(name) not in ("weights", "strata", "cluster", "fpc", REPLICATE_ROLE, "count", "id", "cost"):
            found = (_numeric_codes if column.dtype.kind in "iuf" else _text_codes)(column, table.design)
            for value, count in found.items():
                yield {"column": str(name), "role": _role(table, name), "value": level_text(value), "n_rows": count}


def _numeric_codes(column: pd.Series, design: Design) -> dict[Any, int]:
    """A customary code counts only where it stands well apart from the other values."""
    found, values = {}, column.to_numpy(dtype=float, na_value=np.nan)
    for extreme, sign in ((np.fmin.reduce(values), -1), (np.fmax.reduce(values), 1)):
        if extreme in _NUMERIC_CODES and np.sign(extreme) == sign:
            rest = values[~np.isin(values, [code for code in _NUMERIC_CODES if 0 <= sign * (extreme - code) <= 2])]
            low, high = np.fmin.reduce(rest, initial=np.inf), np.fmax.reduce(rest, initial=-np.inf)
            distance = extreme - high if sign > 0 else low - extreme
            # A lone negative among counts is a code too, unless the column is just -1, 0 and 1.
            among_counts = sign < 0 <= low and high > 1
            if np.isfinite(low) and (among_counts or distance > max((high - low) / 2, 2)):
                found[extreme] = design.n_people(values == extreme)
    return found


def _text_codes(column: pd.Series, design: Design) -> dict[Any, int]:
    if column.dtype.kind in "bMm" or (column.dtype == object and pd.api.types.infer_dtype(column) == "mixed"):
        return {}
    if design.counts is None:
        counts = column.value_counts()
    else:
        counts = pd.Series(design.counts).groupby(column.array, sort=False, observed=True).sum()
    found = [
        (value, count)
        for value, count in counts.nlargest(1000).items()
        if count and (means_unknown(value) or _TEXT_CODES.fullmatch(folded(value)))
    ]
    return dict(sorted(found, key=lambda each: (-each[1], str(each[0]))))


def _role(table: Table, name: Any) -> str:
    return table.roles.get(name, "feature" if name in table.features else "other")


def _levels(table: Table) -> np.ndarray:
    return np.array([*table.groups.names, UNKNOWN], dtype=object)


def _by_level(table: Table, codes: np.ndarray, n_codes: int) -> np.ndarray:
    """Levels (the unknown one last) x codes."""
    keys = n_codes * (table.groups.codes + 1) + codes
    return np.roll(table.design.tally(keys, n_codes * (len(table.groups) + 1)).reshape(-1, n_codes), -1, axis=0)


def _pattern_name(columns: list[Any]) -> str:
    rest = len(columns) - _NAMES_IN_PATTERN
    return ", ".join(map(str, columns[:_NAMES_IN_PATTERN])) + (f" and {rest} more" if rest > 0 else "") or "(complete)"
