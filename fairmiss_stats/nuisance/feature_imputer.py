"""Draws a row's missing features given the rest, for any pattern of holes, as the values of donor rows.

The features' scores are taken to be jointly normal around a regression on the covariates, and are fitted by
stochastic EM. A normal draw then picks a donor: one with a like conditional mean, at the same conditional quantile.
`fillings` corrects this imputer's errors, so it needs to be close and fast, and not right.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.nuisance.basis import Basis

_MOST_TRAINING_ROWS = 20_000
_MOST_TERMS = 400
_ITERATIONS = 6
_PENALTIES = np.array([1e-3, 3, 30, 100])
"""For the intercept, a main effect, a parabola and a hinge."""
_DONORS_PER_BAND, _MOST_BANDS = 30, 200


@dataclass(frozen=True, eq=False)
class Normal:
    """Of the features' residuals."""

    root: np.ndarray
    precision: np.ndarray

    @classmethod
    def of(cls, covariance: np.ndarray) -> Normal:
        variances, axes = np.linalg.eigh(covariance)
        variances = np.maximum(variances, 0.01)
        return cls((axes * np.sqrt(variances)).T.astype(np.float32), (axes / variances @ axes.T).astype(np.float32))

    def noise(self, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        return rng.standard_normal((n_rows, len(self.root)), dtype=np.float32) @ self.root

    def completed(self, residuals: np.ndarray, holes: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Conditions unconditional draws on the seen values. The same noise gives close draws for close patterns."""
        filled = np.where(holes, noise, residuals)
        gradient, counts = (filled - noise) @ self.precision, holes.sum(axis=1)
        for count in np.unique(counts[counts > 0]):
            rows = np.flatnonzero(counts == count)
            columns = np.nonzero(holes[rows])[1].reshape(-1, count)
            block, side = self.precision[columns[:, :, None], columns[:, None]], gradient[rows[:, None], columns]
            step = side / block[:, 0] if count == 1 else np.linalg.solve(block, side[..., None])[..., 0]
            filled[rows[:, None], columns] -= step
        return filled

    def conditional_residuals(self, residuals: np.ndarray) -> np.ndarray:
        """Each value less its mean given all the others."""
        return residuals @ (self.precision / np.diag(self.precision))


@dataclass(frozen=True, eq=False)
class Donors:
    """Rows in bands of their conditional mean, and within each band by value."""

    edges: np.ndarray
    starts: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, means: np.ndarray, scores: np.ndarray) -> Donors:
        n_bands = int(np.clip(len(rows) // _DONORS_PER_BAND, 1, _MOST_BANDS))
        ordered = np.sort(means)
        edges = np.unique(ordered[len(rows) * np.arange(1, n_bands) // n_bands])
        edges = edges[edges > ordered[0]]
        bands = np.searchsorted(edges, means, side="right")
        return cls(edges, np.append(0, np.bincount(bands).cumsum()), rows[np.lexsort((scores, bands))])

    def pick(self, means: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
        bands = np.searchsorted(self.edges, means, side="right")
        start, size = self.starts[bands], np.diff(self.starts)[bands]
        return self.rows[start + np.minimum((quantiles * size).astype(np.intp), size - 1)]


@dataclass(frozen=True, eq=False)
class FeatureImputer:
    """`scores` is rows x features, NaN at the holes."""

    scores: np.ndarray
    covariates: Sequence[Covariate]
    columns: np.ndarray
    slopes: np.ndarray
    normal: Normal
    donors: list[Donors]

    def means(self, rows: np.ndarray) -> np.ndarray:
        return Basis.of(self.covariates).matrix(self.covariates, rows)[:, self.columns] @ self.slopes

    def draw(self, rows: np.ndarray, means: np.ndarray, holes: np.ndarray, noise: np.ndarray) -> np.ndarray:
        """Rows x features: the row to take each value from, which is the row itself where there is no hole."""
        from scipy.special import ndtr

        residuals = self.normal.completed(self.scores[rows] - means, holes, noise)
        conditional_residuals = self.normal.conditional_residuals(residuals)
        sources = np.empty(holes.shape, dtype=np.intp, order="F")
        sources[:] = rows[:, None]
        for at, donors in enumerate(self.donors):
            lost = np.flatnonzero(holes[:, at])
            deviation = conditional_residuals[lost, at]
            quantiles = ndtr(deviation * np.sqrt(self.normal.precision[at, at]))
            sources[lost, at] = donors.pick(means[lost, at] + residuals[lost, at] - deviation, quantiles)
        return sources


def fit_feature_imputer(
    scores: np.ndarray, covariates: Sequence[Covariate], rows: np.ndarray, rng: np.random.Generator
) -> FeatureImputer:
    rows, basis = rng.permutation(rows)[:_MOST_TRAINING_ROWS], Basis.of(covariates)
    columns = np.argsort(basis.degrees, kind="stable")[:_MOST_TERMS]
    matrix = basis.matrix(covariates, rows)[:, columns].astype(float)
    holes, filled = np.isnan(scores[rows]), np.nan_to_num(scores[rows])
    crowding = 1 + 10 * len(columns) ** 2 / (len(rows) + 1)
    gram = matrix.T @ matrix + np.diag(_PENALTIES[basis.degrees[columns]] * crowding)
    # EM is slow where most of a column is missing, so it starts from each column's own seen rows.
    starts = (
        np.linalg.solve(gram - matrix[lost].T @ matrix[lost], x @ matrix)
        for x, lost in zip(filled.T, holes.T, strict=True)
    )
    slopes = np.column_stack(list(starts))
    residuals, pairs = (filled - matrix @ slopes) * ~holes, (~holes).T.astype(float) @ ~holes
    prior = np.eye(scores.shape[1]) * scores.shape[1]
    normal = Normal.of((residuals.T @ residuals + prior) / (pairs + scores.shape[1]))
    for _ in range(_ITERATIONS):
        means = matrix @ slopes
        filled = means + normal.completed(filled - means, holes, normal.noise(len(rows), rng))
        slopes = np.linalg.solve(gram, matrix.T @ filled)
        residuals = filled - matrix @ slopes
        normal = Normal.of((residuals.T @ residuals + prior) / (len(rows) + scores.shape[1]))
    means = filled - normal.conditional_residuals(residuals)
    donors = []
    for at, lost in enumerate(holes.T):
        if lost.all():
            # No training row has it. Any row that has will do, since overlap fails here anyway.
            anywhere = np.flatnonzero(~np.isnan(scores[:, at]))
            donors.append(Donors.of(anywhere, np.zeros(len(anywhere)), scores[anywhere, at]))
        else:
            donors.append(Donors.of(rows[~lost], means[~lost, at], filled[~lost, at]))
    return FeatureImputer(scores, covariates, columns, slopes.astype(np.float32), normal, donors)


def normal_scores(covariate: Covariate, seen: np.ndarray, prediction: np.ndarray) -> np.ndarray:
    """Of a feature's seen values, standardised. Categories are ranked by the model's mean prediction."""
    from scipy.special import ndtri

    values = covariate.values[seen]
    if covariate.n_levels:
        centred = np.nan_to_num(prediction[seen] - np.nanmean(prediction))
        values = (np.bincount(values, centred) / (np.bincount(values) + _DONORS_PER_BAND))[values] + 1e-9 * values
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    normal = ndtri((counts.cumsum() - counts / 2) / len(values))[position]
    scores = np.full(len(seen), np.nan, dtype=np.float32)
    scores[seen] = (normal - normal.mean()) / (normal.std() or 1)
    return scores
