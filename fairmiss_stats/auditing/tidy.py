"""Arrays over groups and metrics as tidy tables."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.target import Target

Block = Mapping[str, Any]
"""Columns that broadcast against each other."""


def by_rate(target: Target, groups: Sequence[int] | None = None) -> dict[str, Any]:
    """The key columns of a groups x metrics array."""
    names = np.array(target.sample.groups.names, dtype=object)
    metrics = np.array(target.metrics.names, dtype=object)
    return {
        "target": target.name,
        "metric": metrics,
        "level": (names if groups is None else names[list(groups)])[:, None],
    }


def by_gap(target: Target) -> dict[str, Any]:
    groups = target.sample.groups
    return by_rate(target, groups.others) | {"reference": groups.names[groups.reference]}


def tidy(columns: Mapping[str, str], blocks: Iterable[Block]) -> pd.DataFrame:
    """`columns` maps names to types. Within a block the last axis varies slowest, so that rows come by metric.
    An empty text is NULL.
    """
    parts: dict[str, list[np.ndarray]] = {name: [] for name in columns}
    for block in blocks:
        arrays = [np.asarray(block.get(name, _BLANK[kind]), dtype=_STORED[kind]) for name, kind in columns.items()]
        for name, array in zip(columns, np.broadcast_arrays(*arrays), strict=True):
            parts[name].append(array.T.ravel())
    table = {}
    for name, kind in columns.items():
        values = np.concatenate(parts[name] or [np.empty(0, dtype=_STORED[kind])])
        if kind == "text":
            values[values == ""] = None
        table[name] = pd.array(values, dtype="str") if kind == "text" else values
    return pd.DataFrame(table, copy=False)


def layout(text: str = "", number: str = "", **rest: str) -> dict[str, str]:
    """Column types in order: text keys, then numbers, then the `rest` as name=type."""
    return dict.fromkeys(text.split(), "text") | dict.fromkeys(number.split(), "number") | rest


def joined(*notes: np.ndarray) -> np.ndarray:
    """Arrays of notes as one, without repeats."""
    return np.frompyfunc(lambda *each: " ".join(dict.fromkeys(filter(None, each))), len(notes), 1)(*notes)


_STORED: dict[str, Any] = {"text": object, "number": float, "count": np.int64, "flag": bool}
_BLANK: dict[str, Any] = {"text": "", "number": np.nan, "count": 0, "flag": False}
