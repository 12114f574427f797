"""An outcome as numbers: 1 for a positive class, 0 for any other, NaN where unknown."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.base.errors import FairmissError, listed, unknown
from fairmiss_stats.data.follow_up_times import FollowUp
from fairmiss_stats.data.labels import (
    MOST_CLASSES,
    any_of,
    class_key,
    class_names,
    exceeds_two_values,
    finite_numbers,
    indicator,
    is_yes_or_no,
)
from fairmiss_stats.data.levels import factorized
from fairmiss_stats.metrics import Task


@dataclass(frozen=True)
class Outcome:
    """`classes` maps each class's key to its name; `positive` holds keys. Both are empty unless it has classes."""

    task: Task
    values: np.ndarray
    classes: dict[str, str]
    positive: tuple[str, ...] = ()
    follow_up: FollowUp | None = None
    """Where the values are those at a horizon."""

    @property
    def positive_name(self) -> str | None:
        return any_of([self.classes.get(key, key) for key in self.positive]) if self.positive else None

    @property
    def zero_one(self) -> bool:
        return self.task == "classification" and self.classes.keys() <= {"0", "1"}


def no_outcome(n_rows: int) -> Outcome:
    """For an audit of decisions alone. No metric reads the zeros; they keep every row usable."""
    return Outcome("selection", np.zeros(n_rows), {})


def read_outcome(column: pd.Series, positive: Sequence[Any]) -> Outcome:
    name = repr(str(column.name))
    if column.dtype.kind in "Mm":
        raise FairmissError(f"The outcome {name} holds dates or times. Derive a class or a number with --query.")
    if not positive and column.dtype.kind in "iuf" and exceeds_two_values(column):
        return Outcome("regression", finite_numbers(column, "outcome"), {})
    values = factorized(column)[1]
    if len(values) > MOST_CLASSES:
        raise FairmissError(f"The outcome {name} has {len(values):,} classes. Derive two with --query.")
    classes = class_names(values)
    if not classes:
        raise FairmissError(f"The outcome {name} is missing in every row, so nothing can be measured.")
    if not positive and not is_yes_or_no(classes):
        raise FairmissError(
            f"The outcome {name} has the classes {listed(sorted(classes.values()))}. Say which is the positive one "
            "with --positive, and declare any missing code with --na."
        )
    chosen = named_classes(positive, classes, f"class of {name}") or ("1",)
    if len(chosen) > 1 and classes.keys() <= set(chosen):
        raise FairmissError(f"Every class of {name} is named with --positive. Leave out those that are negative.")
    return Outcome("classification", indicator(column, chosen), classes, chosen)


def named_classes(named: Sequence[Any], classes: dict[str, str], kind: str) -> tuple[str, ...]:
    """The keys of the classes that the user named. Of yes and no, one that no row has can be named too."""
    for each in named:
        key = class_key(each)
        if key not in classes and not (key in ("0", "1") and is_yes_or_no(classes)):
            raise unknown(f"{kind} called", each, sorted(classes.values()))
    return tuple(dict.fromkeys(map(class_key, named)))
