"""Tests and mends group probabilities b on the rows whose group is known (Cox 1958). For each group,

    logit P(group | b) = intercept + slope * logit b

and calibration is an intercept of 0 with a slope of 1. The test is the score test of both, which needs no fit and so
survives separation. The mended probabilities come from the other folds' fits, and are scaled to sum to 1.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairmiss_stats.data.design import Design
from fairmiss_stats.data.group_probabilities import GroupProbabilities
from fairmiss_stats.inference.row_covariance import row_covariance
from fairmiss_stats.nuisance.ridge import expit

_CALIBRATED = np.array([0.0, 1.0])
_PRIOR_PRECISION = 1 / 2.5**2
"""A weak normal prior around calibration keeps the mending finite under separation."""
_NO_PRIOR = 1e-9
_LARGEST_COEFFICIENT, _MOST_STEPS = 15, 60


@dataclass(frozen=True)
class CalibrationTest:
    """`coefficients` are the intercept and slope. They are NaN where the likelihood has no single finite maximum."""

    mean_probability: float
    share: float
    coefficients: np.ndarray
    std_errors: np.ndarray
    p_value: float


@dataclass(frozen=True, eq=False)
class Recalibration:
    probabilities: GroupProbabilities
    codes: np.ndarray
    design: Design
    folds: np.ndarray

    @cached_property
    def rows(self) -> np.ndarray:
        """Those that have both a group and a probability."""
        return np.flatnonzero((self.codes >= 0) & self.probabilities.given & (self.design.weights > 0))

    @property
    def df(self) -> int:
        return min(self.design.degrees_of_freedom, len(np.unique(self.design.units[self.rows])) - 1)

    def _data(self, group: int, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        matrix = np.column_stack([np.ones(len(rows)), self.probabilities.logits[group, rows]])
        weights = self.design.weights[rows]
        return matrix, self.codes[rows] == group, weights / (weights.mean() if len(rows) else 1)

    @cached_property
    def coefficients(self) -> np.ndarray:
        """Groups x 2 x folds."""
        others = [self.rows[self.folds[self.rows] != fold] for fold in range(self.folds.max() + 1)]
        groups = range(len(self.probabilities.values))
        fits = [[_fit(*self._data(group, rows), _PRIOR_PRECISION)[0] for rows in others] for group in groups]
        return np.swapaxes(fits, 1, 2)

    def mended(self, shift: np.ndarray | None = None) -> np.ndarray:
        """Groups x rows. `shift` (groups x 2) is added to every fold's coefficients."""
        fitted = self.coefficients if shift is None else self.coefficients + shift[:, :, None]
        values = expit(fitted[:, 0, self.folds] + fitted[:, 1, self.folds] * self.probabilities.logits)
        return values / values.sum(axis=0)

    @cached_property
    def influence(self) -> np.ndarray:
        """Of `rows` on the coefficients: rows x (groups x 2)."""
        groups = range(len(self.probabilities.values))
        return np.hstack([_fit(*self._data(group, self.rows), _PRIOR_PRECISION)[1] for group in groups])

    def test(self, group: int) -> CalibrationTest:
        from scipy.stats import chi2, f

        matrix, member, weights = self._data(group, self.rows)
        given = self.probabilities.values[group, self.rows]
        coefficients, influence = _fit(matrix, member, weights, _NO_PRIOR)
        errors = np.sqrt(np.maximum(np.diag(row_covariance(self.design, self.rows, influence)), 0))
        logits, outside = matrix[member, 1], matrix[~member, 1]
        overlap = len(logits) and len(outside) and logits.min() < outside.max() and outside.min() < logits.max()
        if not overlap or np.abs(coefficients).max() > _LARGEST_COEFFICIENT:
            coefficients = errors = np.full(2, np.nan)

        scores = matrix * (weights * (member - given))[:, None]
        if self.design.clusters is None:
            inside = expit(matrix[:, 1])
            covariance = (matrix.T * (weights**2 * inside * (1 - inside))) @ matrix
        else:
            covariance = row_covariance(self.design, self.rows, scores)
        score, rank = scores.sum(axis=0), np.linalg.matrix_rank(covariance, rtol=1e-10)
        statistic = score @ np.linalg.pinv(covariance, rtol=1e-10) @ score
        if self.design.clusters is None:
            p_value = chi2.sf(statistic, rank)
        else:
            # Hotelling's, since the covariance is estimated from the clusters.
            left = self.df - rank + 1
            p_value = f.sf(statistic * left / max(rank * self.df, 1), rank, left)
        mean_probability, share = np.average([given, member], axis=1, weights=weights)
        return CalibrationTest(mean_probability, share, coefficients, errors, float(p_value))


def _fit(matrix: np.ndarray, member: np.ndarray, weights: np.ndarray, prior: float) -> tuple[np.ndarray, np.ndarray]:
    """A weighted logistic fit by Newton's method with step halving: its coefficients, and each row's influence."""

    def loss(at: np.ndarray) -> float:
        logits = matrix @ at
        return float(
            weights @ (np.logaddexp(0, logits) - member * logits) + prior * np.sum((at - _CALIBRATED) ** 2) / 2
        )

    coefficients = np.zeros(2)
    for _ in range(_MOST_STEPS):
        fitted = expit(matrix @ coefficients)
        inverse = np.linalg.pinv((matrix.T * (weights * fitted * (1 - fitted))) @ matrix + prior * np.eye(2))
        residuals = weights * (member - fitted)
        step, before = inverse @ (residuals @ matrix - prior * (coefficients - _CALIBRATED)), loss(coefficients)
        while np.abs(step).max() > 1e-7 and loss(coefficients + step) > before:
            step /= 2
        coefficients = coefficients + step
        if np.abs(step).max() <= 1e-7:
            break
    return coefficients, (matrix * residuals[:, None]) @ inverse
