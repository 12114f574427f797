"""Outcomes and predictions as numbers: 0 and 1 for classes, NaN where unknown."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.base.errors import FairmissError, listed, unknown
from fairmiss_stats.data.codebook import as_numbers
from fairmiss_stats.data.levels import factorized, level_text
from fairmiss_stats.data.names import folded
from fairmiss_stats.metrics import Task
from fairmiss_stats.metrics.confusion import PROBABILITY_THRESHOLD

_LARGEST = 1e60
"""Variances of squared errors take fourth powers, which must stay finite."""
_MOST_CLASSES = 1000
_TRUTH = dict.fromkeys(("true", "t", "yes", "y", "positive"), "1") | dict.fromkeys(
    ("false", "f", "no", "n", "negative"), "0"
)


@dataclass(frozen=True)
class Outcome:
    """`classes` maps each class's key to its name; `positive` is a key. Both are empty for regression."""

    task: Task
    values: np.ndarray
    classes: dict[str, str]
    positive: str = ""

    @property
    def positive_name(self) -> str | None:
        return self.classes.get(self.positive, self.positive) or None


def class_key(value: object) -> str:
    """TRUE, yes, 1 and 1.0 are one class."""
    text = folded(level_text(value))
    try:
        return level_text(float(text))
    except ValueError:
        return _TRUTH.get(text, text)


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


def read_outcome(column: pd.Series, positive: Any) -> Outcome:
    name = repr(str(column.name))
    if column.dtype.kind in "Mm":
        raise FairmissError(f"The outcome {name} holds dates or times. Derive a class or a number with --query.")
    if positive is None and column.dtype.kind in "iuf" and exceeds_two_values(column):
        return Outcome("regression", finite_numbers(column, "outcome"), {})
    codes, values = factorized(column)
    if len(values) > _MOST_CLASSES:
        raise FairmissError(f"The outcome {name} has {len(values):,} classes. Derive two with --query.")
    keys = [class_key(value) for value in values]
    classes = {key: text for text, key in sorted(zip(map(level_text, values), keys, strict=True), reverse=True) if key}
    if not classes:
        raise FairmissError(f"The outcome {name} is missing in every row, so nothing can be measured.")
    evident = classes.keys() <= {"0", "1"} or classes.keys() == {"-1", "1"}
    if positive is None and not evident:
        raise FairmissError(
            f"The outcome {name} has the classes {listed(sorted(classes.values()))}. Say which is the positive one "
            "with --positive, and declare any missing code with --na."
        )
    chosen = "1" if positive is None else class_key(positive)
    if chosen not in classes and not (evident and chosen in ("0", "1")):
        raise unknown(f"class of {name} called", positive, sorted(classes.values()))
    return Outcome("classification", _indicator(codes, keys, chosen), classes, chosen)


def read_prediction(
    column: pd.Series, outcome: Outcome, threshold: float | None, lower_is_positive: bool | None = None
) -> tuple[np.ndarray, float | None]:
    """The predictions, and the threshold that made classes of them if they were scores."""
    name = repr(str(column.name))
    if outcome.task == "regression":
        if threshold is not None or lower_is_positive:
            raise FairmissError(
                "The outcome is numeric, so a threshold does not apply. To audit a classifier, name the positive "
                "class with --positive."
            )
        values = finite_numbers(column, "prediction")
        _refuse_coded_classes(values, outcome.values, name)
        return values, None
    # A class that no row has can still be predicted.
    zero_one = outcome.classes.keys() <= {"0", "1"}
    possible = {*outcome.classes, *(("0", "1") if zero_one else ())}
    numeric = column.dtype.kind in "iuf"
    if (
        threshold is None
        and not lower_is_positive
        and not (numeric and len(possible) == 2 and exceeds_two_values(column))
    ):
        codes, seen = factorized(column)
        keys = [class_key(value) for value in seen[: _MOST_CLASSES + 1]]
        strangers = [value for value, key in zip(seen, keys, strict=False) if key and key not in possible]
        yes_or_no = set(keys) <= {"0", "1", ""} and not zero_one
        if yes_or_no and strangers and not numeric and not all(level_text(value).isdigit() for value in seen):
            return _indicator(codes, keys, "1"), None
        if yes_or_no and not strangers and len(possible) > 2 and outcome.positive != "1":
            raise FairmissError(
                f"The prediction {name} holds only yes and no, or 0 and 1. Those could be two of the outcome's "
                f"classes, or say whether the class is {outcome.positive_name!r}. For the second, give them as 0 and "
                "1, with --threshold 1."
            )
        if not strangers:
            return _indicator(codes, keys, outcome.positive), None
        if not numeric and not yes_or_no:
            raise FairmissError(
                f"The prediction {name} holds {listed(sorted(map(str, strangers)))}, but the outcome's classes are "
                f"{listed(sorted(outcome.classes.values()))}. Use the same labels, or declare a missing code with --na."
            )
    scores = finite_numbers(column, "prediction")
    if threshold is None and ((scores < 0) | (scores > 1)).any():
        raise FairmissError(
            f"The prediction {name} is a score from {np.nanmin(scores):g} to {np.nanmax(scores):g}. Give --threshold, "
            "at or above which it predicts the positive class, or declare a missing code with --na."
        )
    if zero_one and outcome.positive == "0" and lower_is_positive is None:
        raise FairmissError(
            f"The prediction {name} is a score, and the positive class is {outcome.positive_name!r}, so a high score "
            "could mean either class. Give --lower-is-positive or --higher-is-positive."
        )
    threshold = PROBABILITY_THRESHOLD if threshold is None else threshold
    # In single precision 0.7 is a little under 0.7.
    cut = (
        float(np.float32(threshold))
        if numeric and column.dtype.itemsize == 4 and column.dtype.kind == "f"
        else threshold
    )
    return thresholded(scores, cut, lower_is_positive), threshold


def thresholded(scores: np.ndarray, threshold: float, lower_is_positive: bool | None) -> np.ndarray:
    return np.where(np.isnan(scores), np.nan, scores < threshold if lower_is_positive else scores >= threshold)


def _refuse_coded_classes(predictions: np.ndarray, outcomes: np.ndarray, name: str) -> None:
    """Probabilities beside outcomes of 0, 1 and 9 are a classifier and a missing code, not a regression."""
    if ((predictions < 0) | (predictions > 1)).any():
        return
    values = pd.unique(outcomes[~np.isnan(outcomes)])
    if len(values) <= 4 and {0, 1} <= set(values) and (values == values.round()).all():
        raise FairmissError(
            f"The prediction {name} lies from 0 to 1, but the outcome takes {listed(map(level_text, sorted(values)))}. "
            "Declare a missing code with --na, or name the positive class with --positive."
        )


def exceeds_two_values(column: pd.Series) -> bool:
    return column.iloc[:1000].nunique() > 2 or column.nunique() > 2


def _indicator(codes: np.ndarray, keys: list[str], positive: str) -> np.ndarray:
    return np.array([*(float(key == positive) if key else np.nan for key in keys), np.nan])[codes]
