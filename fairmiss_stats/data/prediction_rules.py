"""The rule that turns a column of predictions into numbers: 1 for positive, 0 for negative, NaN where unknown.

A rule is chosen once, from the table as it was given. Imputations, fillings and resamples are read by the same rule.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.base.errors import FairmissError, listed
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
from fairmiss_stats.data.levels import factorized, level_text
from fairmiss_stats.data.names import folded
from fairmiss_stats.data.outcomes import Outcome, named_classes
from fairmiss_stats.data.unknown_levels import means_unknown
from fairmiss_stats.metrics.confusion import PROBABILITY_THRESHOLD

_MOST_CODES = 3
_A_REFUSAL = re.compile(r"(declin|refus|withh)(?!.*\bto\b)")
"""As a group, "Declined" is unknown. As a decision it is a no, unlike "Declined to state"."""


@dataclass(frozen=True)
class AsNumbers:
    """Predictions of a numeric outcome, or those that are 0 and 1 already."""

    def apply(self, column: pd.Series) -> np.ndarray:
        return finite_numbers(column, "prediction")


@dataclass(frozen=True)
class ByLevel:
    """`levels` maps the key of each level that can be predicted to its name; `positive` holds keys."""

    levels: dict[str, str]
    positive: tuple[str, ...]

    @property
    def positive_name(self) -> str:
        return any_of([self.levels.get(key, key) for key in self.positive])

    @property
    def negative_name(self) -> str:
        return any_of([name for key, name in self.levels.items() if key not in self.positive])

    def apply(self, column: pd.Series) -> np.ndarray:
        return indicator(column, self.positive)

    def foresees(self, column: pd.Series) -> bool:
        return _levels(column).keys() <= {*self.levels, *self.positive}


@dataclass(frozen=True)
class ByThreshold:
    """A score that equals the threshold counts as high. One that equals a median is never positive."""

    threshold: float
    lower_is_positive: bool = False
    is_median: bool = False

    def apply(self, column: pd.Series) -> np.ndarray:
        scores, cut = finite_numbers(column, "prediction"), self.threshold
        # In single precision 0.7 is a little under 0.7.
        if not self.is_median and column.dtype.kind == "f" and column.dtype.itemsize == 4:
            cut = float(np.float32(cut))
        high = scores > cut if self.is_median else scores >= cut
        return np.where(np.isnan(scores), np.nan, scores < cut if self.lower_is_positive else high)


Rule = AsNumbers | ByLevel | ByThreshold


def choose_rule(
    column: pd.Series,
    outcome: Outcome,
    threshold: float | None = None,
    lower_is_positive: bool | None = None,
    positive_levels: Sequence[Any] = (),
) -> Rule:
    if outcome.task == "regression":
        _refuse_coded_classes(finite_numbers(column, "prediction"), outcome.values, _name(column))
        return AsNumbers()
    if positive_levels:
        return _named_levels(column, positive_levels)
    if threshold is None and not lower_is_positive and (rule := _evident_levels(column, outcome)):
        return rule
    require_scores(column, outcome, lower_is_positive)
    if threshold is None:
        _require_probabilities(column)
    return ByThreshold(PROBABILITY_THRESHOLD if threshold is None else threshold, bool(lower_is_positive))


def is_plain_score(column: pd.Series) -> bool:
    """Whether it is surely a score and no probability. A few values outside 0 to 1 could be classes, or codes for
    missing."""
    return column.dtype.kind in "iuf" and column[~column.between(0, 1)].iloc[:100_000].nunique() > _MOST_CODES


def median_rule(scores: np.ndarray, weights: np.ndarray, lower_is_positive: bool | None) -> ByThreshold:
    """Strictly above the median of everyone who has a score, whether or not their group is known, as in the scoring
    rate of New York City's Local Law 144."""
    if not weights[~np.isnan(scores)].any():
        raise FairmissError("No row that counts has a score, so there is no median. Check the prediction.")
    return ByThreshold(weighted_median(scores, weights), bool(lower_is_positive), is_median=True)


def weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    """With whole weights, the median of the rows each repeated that often: where exactly half of the weight lies at or
    under a value, midway to the next. NaN is left out."""
    counts = ~np.isnan(values) & (weights > 0)
    order = np.argsort(values[counts])
    running = np.cumsum(weights[counts][order], dtype=np.longdouble)
    # Rescaled weights reach the half only up to rounding.
    middle = np.searchsorted(running / running[-1], [0.5 - 1e-13, 0.5 + 1e-13])
    return float(values[counts][order[middle]].mean())


def require_scores(column: pd.Series, outcome: Outcome, lower_is_positive: bool | None) -> None:
    """Numbers whose direction is known."""
    if not _holds_numbers(column):
        _refuse_unknown_levels(column, _levels(column))
        raise FairmissError(
            f"The prediction {_name(column)} must be numeric to have a threshold. If it holds classes or bands, name "
            "the positive ones with --predicted-positive instead. For a missing code use --na."
        )
    if outcome.zero_one and outcome.positive == ("0",) and lower_is_positive is None:
        raise FairmissError(
            f"The prediction {_name(column)} is a score, and the positive class is {outcome.positive_name!r}, so a "
            "high score could mean either class. Give --lower-is-positive or --higher-is-positive."
        )


def require_median(column: pd.Series, outcome: Outcome, lower_is_positive: bool | None) -> None:
    if 0 < len(_levels(column)) <= 2:
        raise FairmissError(
            f"The prediction {_name(column)} has no more than two values, and a median is for scores. Leave out "
            "--threshold, and if need be name the positive value with --predicted-positive."
        )
    require_scores(column, outcome, lower_is_positive)


def _named_levels(column: pd.Series, named: Sequence[Any]) -> ByLevel:
    levels = _levels(column)
    if not levels:
        raise FairmissError(f"The prediction {_name(column)} is missing in every row. Check --prediction, and --na.")
    has_fractions = column.dtype.kind == "f" and (column.dropna() % 1).any()
    if len(levels) > MOST_CLASSES or (has_fractions and not {*map(class_key, named)} <= levels.keys()):
        raise FairmissError(
            f"The prediction {_name(column)} looks like a score, and not like levels such as {listed(named)}. Leave "
            "those out. A score needs --threshold, unless it is a probability."
        )
    positive = named_classes(named, levels, f"level of {_name(column)}")
    _refuse_unknown_levels(column, {key: name for key, name in levels.items() if key not in positive})
    return ByLevel(({"0": "0", "1": "1"} if is_yes_or_no(levels) else {}) | levels, positive)


def _evident_levels(column: pd.Series, outcome: Outcome) -> ByLevel | None:
    """The outcome's own classes, or yes and no. None for numbers that are neither, and so may be scores."""
    # A class that no row has can still be predicted.
    classes = ({"0": "0", "1": "1"} if outcome.zero_one else {}) | outcome.classes
    if column.dtype.kind in "iuf" and len(classes) <= 2 and exceeds_two_values(column):
        return None
    levels = _levels(column)
    _refuse_unknown_levels(column, {key: name for key, name in levels.items() if key not in outcome.positive})
    strangers = [name for key, name in levels.items() if key not in classes]
    if classes and not strangers and (len(classes) <= 2 or not levels.keys() <= {"0", "1"}):
        return ByLevel(classes | levels, outcome.positive)
    if levels.keys() <= {"0", "1"} or (not classes and is_yes_or_no(levels)):
        # Read as the outcome's classes, or as "is it positive?". Where both readings are possible they must agree.
        if "0" in outcome.positive or (classes and not strangers and "1" not in outcome.positive):
            raise FairmissError(
                f"The prediction {_name(column)} holds only yes and no, or 0 and 1. Those could be two of the "
                f"outcome's classes, or say whether the class is {outcome.positive_name!r}. Name the value that "
                "predicts it with --predicted-positive."
            )
        return ByLevel({"0": "0", "1": "1"} | levels, ("1",))
    if _holds_numbers(column):
        return None
    if not classes:
        raise FairmissError(
            f"The prediction {_name(column)} has the levels {listed(sorted(strangers))}. Name each that counts as "
            "selected with --predicted-positive. Declare any missing code with --na, and leave out with --where those "
            "who got no decision, as by withdrawing."
        )
    raise FairmissError(
        f"The prediction {_name(column)} holds {listed(sorted(strangers))}, but the outcome's classes are "
        f"{listed(sorted(outcome.classes.values()))}. Name each of its positive levels with --predicted-positive, use "
        "the same labels, or declare a missing code with --na."
    )


def _require_probabilities(column: pd.Series) -> None:
    scores = finite_numbers(column, "prediction")
    if not ((scores < 0) | (scores > 1)).any():
        return
    if not exceeds_two_values(column):
        raise FairmissError(
            f"The prediction {_name(column)} has the codes {listed(sorted(_levels(column).values()))}. Name the "
            "positive one with --predicted-positive, give --threshold, or declare a missing code with --na."
        )
    raise FairmissError(
        f"The prediction {_name(column)} is a score from {np.nanmin(scores):g} to {np.nanmax(scores):g}. Give "
        "--threshold: a number, at or above which it is positive, or median. If these are codes, name the positive "
        "ones with --predicted-positive, and declare a missing code with --na."
    )


def _refuse_unknown_levels(column: pd.Series, levels: dict[str, str]) -> None:
    if found := [name for name in levels.values() if means_unknown(name) and not _A_REFUSAL.search(folded(name))]:
        raise FairmissError(
            f"The prediction {_name(column)} holds {listed(sorted(found))}, which says only that it is not known. "
            "Declare that missing with --na. If it is a negative prediction, rename it with --query."
        )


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


def _levels(column: pd.Series) -> dict[str, str]:
    """Of a score with very many values, enough to show that it has too many."""
    return class_names(factorized(column)[1][: 2 * MOST_CLASSES])


def _holds_numbers(column: pd.Series) -> bool:
    if column.dtype.kind in "iufb":
        return True
    values = pd.Series(factorized(column)[1].astype(object))
    return bool((pd.to_numeric(values, errors="coerce").notna() | values.eq("")).all())


def _name(column: pd.Series) -> str:
    return repr(str(column.name))
