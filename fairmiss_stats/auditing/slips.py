"""Signs that the predictions are not those that the user meant to audit. Each withholds every verdict.

With such predictions the gaps are right as arithmetic, and often near 0, so a verdict would pass a model unseen.
"""

from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.roles import Table
from fairmiss_stats.data.codebook import is_numeric
from fairmiss_stats.data.labels import finite_numbers
from fairmiss_stats.data.prediction_rules import ByThreshold, Rule, weighted_median

_REVERSED_Z = -3.09
"""Predictions that are unrelated to the outcome fall below this in one table of a thousand."""
_FEWEST_IN_CLASS, _LEAST_SHARE = 10, 0.01
_NEARLY_PERFECT = 0.01
"""Squared error over the outcome's variance."""
_FEW_ERRORS, _ERRORS_PER_RARE_ROW = 0.02, 0.2
_MOST_OF_IT = 0.7


def find_slips(table: Table, predictions: np.ndarray, rule: Rule) -> tuple[str, ...]:
    labelled = ~np.isnan(table.outcome.values + predictions)
    learns = table.options.prediction is None and table.options.model is None
    slip = _one_class(table, predictions, rule)
    if not slip and labelled.any():
        slip = (_giveaway if learns else _reversed)(table, predictions, labelled)
    return (slip,) if slip else ()


def flags_one_class(table: Table, predictions: np.ndarray, rule: Rule) -> bool:
    return bool(_one_class(table, predictions, rule))


def _people(table: Table) -> np.ndarray:
    """How many each row stands for. Survey weights add nobody to the evidence."""
    return np.ones(len(table.frame)) if table.options.count is None else table.design.weights


def _one_class(table: Table, predictions: np.ndarray, rule: Rule) -> str:
    """A rare class is a sign only where a threshold made it, ours or a model's own. Decisions that were recorded as
    classes are facts, and an employer may well hire one applicant in 200."""
    people = _people(table)
    n_people, n_flagged = people[~np.isnan(predictions)].sum(), people[predictions == 1].sum()
    if not table.family.n_classes or not n_people:
        return ""
    n_fewer = min(n_flagged, n_people - n_flagged)
    recorded = table.options.prediction is not None and not isinstance(rule, ByThreshold)
    enough = n_fewer >= _FEWEST_IN_CLASS and not _on_another_scale(table, rule)
    if n_fewer >= _LEAST_SHARE * n_people or enough or (recorded and n_fewer):
        return ""
    who = ("almost " if n_fewer else "") + ("everybody" if n_flagged > n_fewer else "nobody")
    if not isinstance(rule, ByThreshold):
        flag = "--predicted-positive" if table.options.predicted_positive or not table.outcome.classes else "--positive"
        return f"The predictions flag {who}, so groups can hardly differ in them. Check the prediction and {flag}."
    if rule.is_median:
        return (
            f"So many scores are tied at the median, {rule.threshold:g}, that it flags {who}, and groups can hardly "
            "differ in it. Give --threshold a number."
        )
    return f"The threshold of {rule.threshold:g} flags {who}, so groups can hardly differ in it. Check --threshold."


def _on_another_scale(table: Table, rule: Rule) -> bool:
    """Whether a probability's threshold was given for scores that are none."""
    if table.options.prediction is None or not isinstance(rule, ByThreshold) or not 0 < rule.threshold < 1:
        return False
    return weighted_median(finite_numbers(table.frame[table.options.prediction], "prediction"), _people(table)) > 1


def _reversed(table: Table, predictions: np.ndarray, labelled: np.ndarray) -> str:
    """The signed root of Pearson's chi-squared, for the table of predictions by outcomes."""
    if not table.outcome.classes or table.options.lower_is_positive is not None:
        return ""
    cells = (2 * table.outcome.values + predictions)[labelled].astype(np.intp)
    tn, fp, fn, tp = counts = np.bincount(cells, _people(table)[labelled], minlength=4)
    margins = (tn + fp) * (fn + tp) * (tn + fn) * (fp + tp)
    if not margins or (tp * tn - fp * fn) * np.sqrt(counts.sum() / margins) >= _REVERSED_Z:
        return ""
    remedy = "Give --lower-is-positive if a low score predicts it, or check --positive."
    if table.options.predicted_positive:
        remedy = "Check --predicted-positive and --positive."
    return (
        f"The score looks reversed: rows that are predicted positive have the positive outcome, "
        f"{table.outcome.positive_name!r}, less often than the others. {remedy} --higher-is-positive confirms the "
        "direction as it stands."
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
