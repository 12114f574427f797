"""Metrics of a numeric prediction. A row's terms are |r|, r squared, r and 1, where r = outcome - prediction."""

from collections.abc import Sequence

import numpy as np

from fairmiss_stats.metrics.definition import Family, Metric, Regression, Role, Rows, Span, stacked

_COUNT = (0, 0, 0, 1)
_POSITIVE, _ANY = (0.0, np.inf), (-np.inf, np.inf)

_METRICS = (
    Metric(
        "mae",
        "mean absolute error",
        "the mean distance from prediction to outcome",
        (1, 0, 0, 0),
        _COUNT,
        limits=_POSITIVE,
    ),
    Metric(
        "mse",
        "mean squared error",
        "the mean of that distance squared, in squared units",
        (0, 1, 0, 0),
        _COUNT,
        limits=_POSITIVE,
        squared=True,
    ),
    Metric("mean_residual", "mean residual", "the mean of outcome minus prediction", (0, 0, 1, 0), _COUNT, limits=_ANY),
)


class Loss(Family):
    def terms(self, outcome: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return _of_residuals(outcome - prediction)

    def expected_terms(
        self, outcome: np.ndarray, prediction: np.ndarray, unknown: Sequence[Role], regress: Regression, rows: Rows
    ) -> np.ndarray:
        residuals = outcome - prediction
        if not unknown:
            return _of_residuals(np.nan_to_num(residuals[rows]))
        absolute = np.maximum(regress("the absolute error", np.abs(residuals), binary=False), 0)
        squared = np.maximum(regress("the squared error", residuals**2, binary=False), 0)
        return stacked(absolute, squared, regress("the residual", residuals, binary=False), np.ones(1))

    def possible_terms(self, outcome: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        return np.ones((len(outcome), len(_COUNT)), dtype=bool)

    def extreme_fillings(self, outcome: Span, prediction: Span) -> list[tuple[np.ndarray, np.ndarray]]:
        low, high = outcome[0] - prediction[1], outcome[1] - prediction[0]
        # Only the residual matters.
        return [(residuals, np.zeros(len(low))) for residuals in (low, high, np.clip(0, low, high))]

    def row_limits(self, value_range: tuple[float, float], prediction: np.ndarray) -> Span:
        low, high = value_range
        # A prediction may stray outside the outcome's range, and its loss must still be covered.
        width = max(high - np.nanmin(prediction, initial=low), np.nanmax(prediction, initial=high) - low)
        ends = self.rates(_of_residuals(np.array([-width, 0, width]) if np.isfinite(width) else np.full(3, np.nan)))
        return ends.min(axis=0), ends.max(axis=0)


def _of_residuals(residuals: np.ndarray) -> np.ndarray:
    return stacked(np.abs(residuals), residuals**2, residuals, np.ones(1))


LOSS = Loss(
    _METRICS,
    "regression",
    {"accuracy_parity": ("mae",)},
    error=(1, 0, 0, 0),
    n_classes=0,
    default_tolerance=None,
    default_threshold=None,
    value_range=_ANY,
)
