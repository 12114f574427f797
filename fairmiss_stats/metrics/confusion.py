"""Metrics of a two-class prediction. A row's terms indicate its cell: tn, fp, fn or tp, that is 2 y + g."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fairmiss_stats.metrics.definition import Family, Metric, Regression, Role, Rows, Span, stacked

_N_CELLS = 4
_ALL = (1, 1, 1, 1)

PROBABILITY_THRESHOLD = 0.5
_METRICS = (
    Metric("accuracy", "accuracy", "the share predicted correctly", (1, 0, 0, 1), _ALL),
    Metric(
        "selection_rate",
        "selection rate",
        "the share predicted positive",
        (0, 1, 0, 1),
        _ALL,
        needs=frozenset({Role.GROUP, Role.PREDICTION}),
    ),
    Metric(
        "tpr",
        "true positive rate",
        "the share of actual positives that are predicted positive",
        (0, 0, 0, 1),
        (0, 0, 1, 1),
        "rows with positive outcomes",
    ),
    Metric(
        "fpr",
        "false positive rate",
        "the share of actual negatives that are predicted positive",
        (0, 1, 0, 0),
        (1, 1, 0, 0),
        "rows with negative outcomes",
    ),
    Metric(
        "ppv",
        "positive predictive value",
        "the share of positive predictions that are right",
        (0, 0, 0, 1),
        (0, 1, 0, 1),
        "rows with positive predictions",
    ),
    Metric(
        "npv",
        "negative predictive value",
        "the share of negative predictions that are right",
        (1, 0, 0, 0),
        (1, 0, 1, 0),
        "rows with negative predictions",
    ),
    Metric(
        "f1",
        "F1 score",
        "the harmonic mean of the true positive rate and the positive predictive value",
        (0, 0, 0, 2),
        (0, 1, 1, 2),
        "rows with positive outcomes or predictions",
    ),
    Metric(
        "fnr",
        "false negative rate",
        "the share of actual positives that are predicted negative",
        (0, 0, 1, 0),
        (0, 0, 1, 1),
        "rows with positive outcomes",
    ),
)
_CRITERIA: dict[str, tuple[str, ...]] = {
    "accuracy_parity": ("accuracy",),
    "demographic_parity": ("selection_rate",),
    "equal_opportunity": ("tpr",),
    "equalized_odds": ("tpr", "fpr"),
    "predictive_parity": ("ppv",),
}


class Confusion(Family):
    def terms(self, outcome: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return stacked(*_cells(outcome, prediction, prediction)).astype(float, copy=False)

    def totals(
        self,
        outcome: np.ndarray,
        prediction: np.ndarray,
        groups: np.ndarray,
        n_groups: int,
        weights: np.ndarray | None = None,
    ) -> np.ndarray:
        keys = _N_CELLS * groups.astype(np.intp) + (2 * outcome + prediction).astype(np.intp)
        return np.bincount(keys, weights, _N_CELLS * n_groups).reshape(n_groups, -1).astype(float)

    def expected_terms(
        self, outcome: np.ndarray, prediction: np.ndarray, unknown: Sequence[Role], regress: Regression, rows: Rows
    ) -> np.ndarray:
        """P(first) P(second | first). Each factor is fitted where it is seen, which is right in that order alone."""
        values = {Role.OUTCOME: outcome, Role.PREDICTION: prediction}
        first, second = sorted(values, key=lambda role: unknown.index(role) if role in unknown else -1)
        if first in unknown:
            positive = regress(f"the {first}", values[first], binary=True)
            if_negative, if_positive = regress(f"the {second}", values[second], binary=True, by=values[first])
        else:
            positive = np.nan_to_num(values[first][rows])
            known = second not in unknown
            if_negative = if_positive = (
                np.nan_to_num(values[second][rows]) if known else regress(f"the {second}", values[second], binary=True)
            )
        neither, second_only, first_only, both = _cells(positive, if_negative, if_positive)
        fp, fn = (second_only, first_only) if first is Role.OUTCOME else (first_only, second_only)
        return stacked(neither, fp, fn, both)

    def possible_terms(self, outcome: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return stacked(*((outcome != 1 - y) & (prediction != 1 - g) for y in (0, 1) for g in (0, 1)))

    def extreme_fillings(self, outcome: Span, prediction: Span) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(y, g) for y in outcome for g in prediction]

    def row_limits(self, value_range: tuple[float, float], prediction: np.ndarray) -> Span:
        return self.limits


def _cells(positive: np.ndarray, if_negative: np.ndarray, if_positive: np.ndarray) -> tuple[np.ndarray, ...]:
    """Of two binary values, from the chance that the first is 1, and the second's for each value of the first."""
    negative = 1 - positive
    return negative * (1 - if_negative), negative * if_negative, positive * (1 - if_positive), positive * if_positive


CONFUSION = Confusion(
    _METRICS,
    "classification",
    _CRITERIA,
    error=(0, 1, 1, 0),
    n_classes=2,
    default_tolerance=0.05,
    default_threshold=PROBABILITY_THRESHOLD,
    value_range=(0, 1),
)
SELECTION = replace(
    CONFUSION,
    task="selection",
    metrics=tuple(metric for metric in _METRICS if Role.OUTCOME not in metric.needs),
    criteria={"demographic_parity": ("selection_rate",)},
    error=(0, 1, 0, 1),
)
"""Decisions alone. Every outcome is taken as 0, which no metric here reads."""
