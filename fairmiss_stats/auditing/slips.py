"""Signs that the predictions are not those that the user meant to audit. Each withholds every verdict.

With such predictions the gaps are right as arithmetic, and often near 0, so a verdict would pass a model unseen.
"""

from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.roles import Table
from fairmiss_stats.data.codebook import is_numeric
from fairmiss_stats.data.labels import finite_numbers

_REVERSED_Z = -3.09
"""Predictions that are unrelated to the outcome fall below this in one table of a thousand."""
_FEWEST_IN_CLASS, _LEAST_SHARE = 10, 0.01
_NEARLY_PERFECT = 0.01
"""Squared error over the outcome's variance."""
_FEW_ERRORS, _ERRORS_PER_RARE_ROW = 0.02, 0.2
_MOST_OF_IT = 0.7


def find_slips(table: Table, predictions: np.ndarray, threshold: float | None) -> tuple[str, ...]:
    labelled = ~np.isnan(table.outcome.values + predictions)
    learns = table.options.prediction is None and table.options.model is None
    slip = _one_class(table, predictions, threshold)
    if not slip and labelled.any():
        slip = (_giveaway if learns else _reversed)(table, predictions, labelled)
    return (slip,) if slip else ()


def _one_class(table: Table, predictions: np.ndarray, threshold: float | None) -> str:
    n_rows, n_flagged = np.count_nonzero(~np.isnan(predictions)), np.count_nonzero(predictions == 1)
    if not table.family.n_classes or not n_rows:
        return ""
    n_fewer = min(n_flagged, n_rows - n_flagged)
    if n_fewer >= _LEAST_SHARE * n_rows or (n_fewer >= _FEWEST_IN_CLASS and not _on_another_scale(table, threshold)):
        return ""
    who = ("almost " if n_fewer else "") + ("everybody" if n_flagged > n_fewer else "nobody")
    if threshold is None:
        return f"The predictions flag {who}, so groups can hardly differ in them. Check the prediction and --positive."
    return f"The threshold of {threshold:g} flags {who}, so groups can hardly differ in it. Check --threshold."


def _on_another_scale(table: Table, threshold: float | None) -> bool:
    """Whether a probability's threshold was given for scores that are none."""
    if table.options.prediction is None or threshold is None or not 0 < threshold < 1:
        return False
    return bool(np.nanmedian(finite_numbers(table.frame[table.options.prediction], "prediction")) > 1)


def _reversed(table: Table, predictions: np.ndarray, labelled: np.ndarray) -> str:
    """The signed root of Pearson's chi-squared, for the table of predictions by outcomes."""
    outcome, predicted = table.outcome.values[labelled], predictions[labelled]
    if not table.family.n_classes or table.options.lower_is_positive is not None or not outcome.var() * predicted.var():
        return ""
    if np.corrcoef(outcome, predicted)[0, 1] * np.sqrt(len(outcome)) >= _REVERSED_Z:
        return ""
    return (
        f"The score looks reversed: rows that are predicted positive have the positive outcome, "
        f"{table.outcome.positive_name!r}, less often than the others. Give --lower-is-positive if a low score "
        "predicts it, or check --positive. --higher-is-positive confirms the direction as it stands."
    )


def _giveaway(table: Table, predictions: np.ndarray, labelled: np.ndarray) -> str:
    """One feature can rightly all but fix a number, as last year's weight does this year's. For a class it seldom
    can, so classes are doubted sooner."""
    outcome = pd.Series(table.outcome.values[labelled])
    error, rarer = np.mean((outcome - predictions[labelled]) ** 2), min(outcome.mean(), 1 - outcome.mean())
    nearly_perfect = error < _NEARLY_PERFECT * outcome.var()
    if not nearly_perfect and not (table.family.n_classes and error < min(_FEW_ERRORS, _ERRORS_PER_RARE_ROW * rarer)):
        return ""
    n_bands = np.clip(len(outcome) // 20, 2, 100)

    def explained(name: Any) -> float:
        column = table.frame.loc[labelled, name].reset_index(drop=True)
        bands = (n_bands * column.rank(pct=True)).round() if is_numeric(column) else column
        return float(outcome.groupby(bands).transform("mean").var() / outcome.var())

    best = max(table.features, key=explained)
    if not nearly_perfect and explained(best) < _MOST_OF_IT:
        return ""
    return (
        f"The feature {str(best)!r} seems to give the outcome away: the learner predicts it almost perfectly, and "
        "mostly from that. Name --features without it, or audit your own model with --prediction."
    )
