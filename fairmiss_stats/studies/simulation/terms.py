"""Column names in a study file: ranges such as `x1..x5`, and terms such as `x1^2*A`."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.data.codebook import as_numbers
from fairmiss_stats.data.names import column_resolver, resolve_column

_POWER = re.compile(r"(.*?)(\^[1-9])?", re.DOTALL)


def expand(names: Iterable[str], columns: pd.Index) -> list[str]:
    """A range runs over the table's columns in order, and may carry a power. A column's own name always wins."""
    expanded = []
    for name in names:
        base, power = _split(name)
        if name in columns or ".." not in base:
            expanded.append(name)
            continue
        first, last = (list(columns).index(resolve_column(end.strip(), columns)) for end in base.split("..", 1))
        if first > last:
            raise FairmissError(f"The range {name!r} runs backwards. Put the table's earlier column first.")
        expanded += [f"{column}{power}" for column in columns[first : last + 1]]
    return list(dict.fromkeys(expanded))


def with_terms(frame: pd.DataFrame, names: Iterable[str]) -> pd.DataFrame:
    """The frame, and a column for each name that is a power or a product."""
    resolve = column_resolver(frame.columns)

    def factor(text: str) -> np.ndarray:
        base, power = _split(text.strip())
        column = frame[resolve(base)]
        if column.dtype.kind not in "iufb":
            raise FairmissError(f"{base!r} is not numeric, so it has no powers or products. Derive one with `query`.")
        return as_numbers(column) ** int(power[1:] or 1)

    derived = [name for name in names if name not in frame.columns and ("*" in name or _split(name)[1])]
    terms = {name: np.prod([factor(text) for text in name.split("*")], axis=0) for name in derived}
    return pd.concat([frame, pd.DataFrame(terms, index=frame.index)], axis=1) if terms else frame


def _split(name: str) -> tuple[str, str]:
    base, power = _POWER.fullmatch(name).groups("")  # type: ignore[union-attr]
    return base, power
