"""Rows by key. A report looks up thousands, which is slow in a DataFrame."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any


def rows_by(rows: Iterable[Any], columns: Sequence[str]) -> dict[tuple[Any, ...], list[Any]]:
    """A key that no row has gives an empty list."""
    index = defaultdict(list)
    for row in rows:
        index[tuple(getattr(row, name) for name in columns)].append(row)
    return index
