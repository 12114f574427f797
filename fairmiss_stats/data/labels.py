"""What outcomes and predictions have in common: cells read as classes, or as finite numbers."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np
import pandas as pd

from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.data.codebook import as_numbers
from fairmiss_stats.data.levels import factorized, level_text
from fairmiss_stats.data.names import folded

MOST_CLASSES = 1000
_LARGEST = 1e60
"""Variances of squared errors take fourth powers, which must stay finite."""
_TRUTH = dict.fromkeys(("true", "t", "yes", "y", "positive"), "1") | dict.fromkeys(
    ("false", "f", "no", "n", "negative"), "0"
)


def class_key(value: object) -> str:
    """TRUE, yes, 1 and 1.0 are one class."""
    text = folded(level_text(value))
    try:
        return level_text(float(text))
    except ValueError:
        return _TRUTH.get(text, text)


def class_names(values: Iterable[object]) -> dict[str, str]:
    """Each class's key, with the first of its spellings in alphabetical order. A blank is no class."""
    spellings = sorted(((level_text(value), class_key(value)) for value in values), reverse=True)
    return {key: text for text, key in spellings if key}


def is_yes_or_no(keys: Collection[str]) -> bool:
    """Whether it is evident that the class 1 is the positive one."""
    return set(keys) <= {"0", "1"} or set(keys) == {"-1", "1"}


def indicator(column: pd.Series, positive: Collection[str]) -> np.ndarray:
    """1 where the class's key is among `positive`, 0 for another class, and NaN for none."""
    codes, values = factorized(column)
    keys = map(class_key, values)
    return np.array([*(float(key in positive) if key else np.nan for key in keys), np.nan])[codes]


def any_of(names: Sequence[str]) -> str:
    """As in "1, 2 or 3"."""
    return "".join(names) if len(names) <= 1 else f"{', '.join(names[:-1])} or {names[-1]}"


def finite_numbers(column: pd.Series, role: str) -> np.ndarray:
    name = repr(str(column.name))
    if column.dtype.kind not in "iufb":
        try:
            column = pd.to_numeric(column.astype(object))
        except (ValueError, TypeError) as error:
            raise FairmissError(f"The {role} {name} must be numeric: {error}. For a missing code use --na.") from None
    values = as_numbers(column)
    if huge := np.count_nonzero(np.abs(values) > _LARGEST):
        raise FairmissError(
            f"The {role} {name} is infinite (or beyond {_LARGEST:g}) in {huge:,} rows. Mend them, or read them as "
            "missing with --na."
        )
    return values


def exceeds_two_values(column: pd.Series) -> bool:
    return column.iloc[:1000].nunique() > 2 or column.nunique() > 2
