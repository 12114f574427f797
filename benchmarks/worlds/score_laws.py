"""The joint law of a score and an outcome, and the true metrics that follow from it."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import fftconvolve
from scipy.special import expit, logit, ndtr

from benchmarks.designs import RATIOS

SCORE_METRICS = ("auc", "brier", "observed_expected", "calibration_slope", "net_benefit")
# The error of each rule on this grid is of the order of the step squared.
STEP = 0.01
GRID = STEP * np.arange(-4000, 4001)


@dataclass(frozen=True)
class Law:
    values: np.ndarray
    masses: np.ndarray
    """Of each value with the outcome 0, and with the outcome 1. They need not sum to 1."""

    @property
    def prevalence(self):
        return self.masses[1].sum() / self.masses.sum()

    def mean(self, terms):
        return self.masses.sum(axis=0) @ terms / self.masses.sum()


def on_grid(values, masses, group, levels):
    """For each group, the masses at `GRID`. Each is shared between its two neighbours, which keeps the mean."""
    place = (np.clip(values, GRID[0], GRID[-2]) - GRID[0]) / STEP
    below = place.astype(int)
    at, upper, size = group * len(GRID) + below, masses * (place - below), levels * len(GRID)
    return (np.bincount(at, masses - upper, size) + np.bincount(at + 1, upper, size)).reshape(levels, -1)


def with_noise(masses, sd, breaks=()):
    """The law of a value on `GRID` plus normal noise, in narrow cells of which none spans a break."""
    reach = int(8 * sd / STEP) + 1
    kernel = np.diff(ndtr(STEP * np.arange(-reach - 1, reach + 1) / sd))
    below = fftconvolve(masses, kernel[None], axes=1).clip(0).cumsum(axis=1)
    points = GRID[0] + STEP * (np.arange(below.shape[1]) - reach)
    edges = np.union1d(points, np.clip(breaks, points[0], points[-1]))
    cells = np.diff([np.interp(edges, points, each) for each in below])
    return Law((edges[:-1] + edges[1:]) / 2, cells)


def logistic_slope(x, masses):
    """Of the outcome on x, with an intercept. Newton's method from 0, with steps halved until they gain."""
    design, total = np.array([np.ones(len(x)), x]), masses.sum(axis=0)

    def likelihood(coefficients):
        logits = coefficients @ design
        return masses[1] @ logits - total @ np.logaddexp(0, logits)

    coefficients = np.zeros(2)
    best = likelihood(coefficients)
    for _ in range(100):
        fitted = expit(coefficients @ design)
        information = (design * (total * fitted * (1 - fitted))) @ design.T
        step = np.linalg.solve(information, design @ (masses[1] - total * fitted))
        if np.abs(step).max() < 1e-5:
            return coefficients[1] + step[1]
        while (reached := likelihood(coefficients + step)) < best:
            step /= 2
        coefficients, best = coefficients + step, reached
    raise RuntimeError("The calibration slope did not converge.")


def metrics(law, threshold):
    """The confusion metrics and the metrics of scores. A score at the threshold is positive."""
    score, at = np.unique(law.values, return_inverse=True)
    masses = np.array([np.bincount(at, each) for each in law.masses]) / law.masses.sum()
    (negative, positive), flagged = masses, score >= threshold
    tn, fp, fn, tp = (each[side].sum() for each in masses for side in (~flagged, flagged))
    cells = np.array([tn, fp, fn, tp])
    return {metric: (top @ cells) / (bottom @ cells) for metric, (top, bottom) in RATIOS.items()} | {
        "auc": positive @ (negative.cumsum() - negative / 2) / (positive.sum() * negative.sum()),
        "brier": negative @ score**2 + positive @ (1 - score) ** 2,
        "observed_expected": positive.sum() / ((negative + positive) @ score),
        "calibration_slope": logistic_slope(logit(score), masses),
        "net_benefit": tp - fp * threshold / (1 - threshold),
    }
