"""Choosing thresholds from held-out scores."""

import numpy as np

from fairmiss_stats.metrics import CONFUSION
from fairmiss_stats.metrics.confusion import PROBABILITY_THRESHOLD

CANDIDATES = np.arange(1, 200) / 200
_F1, _TPR, _FPR = (CONFUSION.names.index(name) for name in ("f1", "tpr", "fpr"))
# The top of the F1 curve is flat, so where exactly it peaks is noise.
_F1_PLATEAU = 0.002


def implied_threshold(scores: np.ndarray, decisions: np.ndarray) -> float:
    """The threshold that best reproduces an estimator's own decisions; of several, that nearest 0.5."""
    rejected, accepted = (np.sort(scores[decisions == label]) for label in (0, 1))
    overturned = np.searchsorted(accepted, CANDIDATES) - np.searchsorted(rejected, CANDIDATES)
    return _nearest(overturned == overturned.min(), PROBABILITY_THRESHOLD)


def restoring_threshold(scores: np.ndarray, unbalanced: np.ndarray, outcome: np.ndarray, usual: float) -> float:
    """The threshold nearest the `usual` one at which `scores` have the F1 of `unbalanced`, or else about their best."""
    f1 = _rates(scores, outcome)[:, _F1]
    wanted = min(_rates(unbalanced, outcome)[usual == CANDIDATES, _F1].item(), f1.max() - _F1_PLATEAU)
    return _nearest(f1 >= wanted, usual)


def error_rates(scores: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Candidates x (true positive rate, false positive rate)."""
    return _rates(scores, outcome)[:, [_TPR, _FPR]]


def matching_threshold(rates: np.ndarray, reference: np.ndarray, common: float) -> float:
    """The threshold whose `rates` have the least equalized-odds gap to the `reference` rates at `common`."""
    gaps = np.abs(rates - reference[common == CANDIDATES]).max(axis=1)
    return _nearest(gaps == gaps.min(), common)


def _nearest(allowed: np.ndarray, value: float) -> float:
    return float(CANDIDATES[allowed][np.abs(CANDIDATES[allowed] - value).argmin()])


def _rates(scores: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    totals = []
    for label in (0, 1):
        ordered = np.sort(scores[outcome == label])
        below = np.searchsorted(ordered, CANDIDATES)
        totals += [below, len(ordered) - below]
    return CONFUSION.rates(np.column_stack(totals).astype(float))
