"""Metrics of a score s, in one group. A point holds the mass n of a negative outcome and p of a positive one.

    auc                 sum over pairs of points of p_i n_j [s_i > s_j, ties half], over the same without the bracket
    brier               the mean of (y - s)^2
    observed_expected   sum of p, over sum of (n + p) s
    calibration_slope   b, where the mean of (y - expit(a + b logit s)) (1, logit s) is 0     (Cox 1958)
    net_benefit         the mean of [flagged] (y - (1 - y) t / (1 - t)) at the threshold t    (Vickers and Elkin 2006)

Masses may be negative, as those of a doubly robust estimator are (Alonzo and Pepe 2005). Each function gives the value
and its derivatives in the masses, from which the influence values follow.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fairmiss_stats.metrics.definition import Metric, MetricSet

_NEWTON_STEPS, _SMALLEST_STEP, _LARGEST_SLOPE = 50, 1e-7, 50
_POINTS_FOR_START = 20_000


@dataclass(frozen=True)
class Scale:
    """How a model's scores are read. Inside the package a higher score always predicts the positive class."""

    is_probability: bool
    lower_is_positive: bool = False
    threshold: float | None = None
    """In the user's terms. None where there is none, or the model decides in some other way."""
    margin: float = 0.0
    """How far inside a probability of exactly 0 or 1 is put, so that it has a logit."""

    def turned(self, scores: np.ndarray) -> np.ndarray:
        """From the user's terms to ours, or back."""
        if not self.lower_is_positive:
            return scores
        return 1 - scores if self.is_probability else -scores

    @property
    def odds(self) -> float:
        """The cost of a false positive, in true positives. NaN unless the threshold is a probability inside (0, 1)."""
        if not self.is_probability or self.threshold is None or not 0 < self.threshold < 1:
            return np.nan
        threshold = float(self.turned(np.array(self.threshold)))
        return threshold / (1 - threshold)

    def logits(self, scores: np.ndarray) -> np.ndarray:
        inside = np.clip(scores, self.margin, 1 - self.margin)
        return np.log(inside / (1 - inside))

    @cached_property
    def metrics(self) -> MetricSet:
        if not self.is_probability:
            return MetricSet(SCORES.metrics[:1])
        *others, benefit = SCORES.metrics
        return MetricSet((*others, *([] if np.isnan(self.odds) else [replace(benefit, limits=(-self.odds, 1))])))


class Points(NamedTuple):
    """One group's, in order of score. `own_pairs` is the sum over rows of their positive times their negative mass."""

    scores: np.ndarray
    flagged: np.ndarray
    negative: np.ndarray
    positive: np.ndarray
    own_pairs: float


class Linearised(NamedTuple):
    value: float
    by_negative: np.ndarray
    by_positive: np.ndarray


def _undefined(points: Points) -> Linearised:
    return Linearised(np.nan, *np.zeros((2, len(points.scores))))


def _mean(points: Points, if_negative: np.ndarray, if_positive: np.ndarray) -> Linearised:
    if (size := points.negative.sum() + points.positive.sum()) <= 0:
        return _undefined(points)
    value = (points.negative @ if_negative + points.positive @ if_positive) / size
    return Linearised(value, (if_negative - value) / size, (if_positive - value) / size)


def auc(points: Points, _scale: Scale) -> Linearised:
    """The derivatives are DeLong's placement values. A row is not paired with itself."""
    negatives, positives = points.negative.sum(), points.positive.sum()
    pairs = negatives * positives - points.own_pairs
    if min(negatives, positives, pairs) <= 0:
        return _undefined(points)
    starts = np.flatnonzero(np.append(True, points.scores[1:] != points.scores[:-1]))

    def below(masses: np.ndarray) -> np.ndarray:
        if len(starts) == len(masses):
            return np.cumsum(masses) - masses / 2
        tied = np.add.reduceat(masses, starts)
        return np.repeat(np.cumsum(tied) - tied / 2, np.diff(starts, append=len(masses)))

    beaten, beating = below(points.negative), positives - below(points.positive)
    concordant = points.positive @ beaten
    plain = concordant / (negatives * positives)
    value = (concordant - points.own_pairs / 2) / pairs
    return Linearised(value, (beating / positives - plain) / negatives, (beaten / negatives - plain) / positives)


def brier(points: Points, _scale: Scale) -> Linearised:
    return _mean(points, points.scores**2, (1 - points.scores) ** 2)


def observed_expected(points: Points, _scale: Scale) -> Linearised:
    if (expected := (points.negative + points.positive) @ points.scores) <= 0:
        return _undefined(points)
    value = points.positive.sum() / expected
    by_negative = -value / expected * points.scores
    return Linearised(value, by_negative, by_negative + 1 / expected)


def calibration_slope(points: Points, scale: Scale) -> Linearised:
    logits, masses = scale.logits(points.scores), points.negative + points.positive
    if min(points.negative.sum(), points.positive.sum()) <= 0 or logits[0] == logits[-1]:
        return _undefined(points)
    start = np.array([np.log(points.positive.sum() / points.negative.sum()), 0.0])
    if (stride := len(logits) // _POINTS_FOR_START) > 2:
        rough = _logistic_fit(logits[::stride], masses[::stride], points.positive[::stride], start)
        start = start if rough is None else rough[0]
    if (fit := _logistic_fit(logits, masses, points.positive, start)) is None:
        return _undefined(points)
    coefficients, fitted, inverse = fit
    leverage = inverse[1, 0] + inverse[1, 1] * logits
    return Linearised(coefficients[1], -fitted * leverage, (1 - fitted) * leverage)


def _logistic_fit(
    x: np.ndarray, masses: np.ndarray, positive: np.ndarray, coefficients: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """The coefficients, fitted values and inverse information, by Newton's method, since libraries take no negative
    weights. None where there is no finite maximum."""
    for _ in range(_NEWTON_STEPS):
        fitted = 1 / (1 + np.exp(np.minimum(-coefficients[0] - coefficients[1] * x, 700)))
        expected = masses * fitted
        residuals, weights = positive - expected, expected * (1 - fitted)
        information = np.array([[weights.sum(), cross := weights @ x], [cross, (weights * x) @ x]])
        if information[0, 0] <= 0 or np.linalg.det(information) <= 0 or abs(coefficients[1]) > _LARGEST_SLOPE:
            return None
        inverse = np.linalg.inv(information)
        step = inverse @ [residuals.sum(), residuals @ x]
        # A long step can overshoot to where the fitted values are all 0 or 1.
        coefficients = coefficients + step / max(1, np.abs(step).max() / 2)
        if np.abs(step).max() < _SMALLEST_STEP:
            return coefficients, fitted, inverse
    return None


def net_benefit(points: Points, scale: Scale) -> Linearised:
    return _mean(points, -scale.odds * points.flagged, 1.0 * points.flagged)


_BOTH_CLASSES = "rows of the rarer outcome"
SCORES = MetricSet(
    (
        Metric(
            "auc",
            "area under the ROC curve (AUC)",
            "the chance that someone with a positive outcome scores above someone with a negative one",
            among=_BOTH_CLASSES,
        ),
        Metric("brier", "Brier score", "the mean squared distance from probability to outcome"),
        Metric(
            "observed_expected",
            "observed over expected",
            "the number of positive outcomes over the number that the probabilities predict",
            among="rows with positive outcomes",
            limits=(0, np.inf),
        ),
        Metric(
            "calibration_slope",
            "calibration slope",
            "1 where the probabilities are as spread out as they should be, and less where they are too extreme",
            among=_BOTH_CLASSES,
            limits=(-np.inf, np.inf),
        ),
        Metric(
            "net_benefit",
            "net benefit",
            "true positives per person, less false positives weighted by the odds of the threshold",
            limits=(-np.inf, 1),
        ),
    )
)
FUNCTIONS: dict[str, Callable[[Points, Scale], Linearised]] = {
    each.__name__: each for each in (auc, brier, observed_expected, calibration_slope, net_benefit)
}
