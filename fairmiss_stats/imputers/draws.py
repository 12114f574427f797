"""One column given the others, with parameters drawn from their posterior, as Rubin's rules require.

A model may train on a sample of the observed rows. Sampling d of n rows already varies the parameters, so what is
added to that is scaled by d / n: the draw then has the posterior spread of d rows, and never less than that of n.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

from fairmiss_stats.data.multinomial import fit_multinomial
from fairmiss_stats.imputers.predictors import Predictors, common_levels

_DONORS = 20
DONOR_SPREAD = _DONORS / (_DONORS - 2)
"""A bootstrap of few donors understates their mean's variance. For pooling, weights vary this much more."""
_TIE = 1e-9
_POINT_MASS = 0.05
_PRIOR_PRECISION = 0.1
_STEEP_SLOPE_ROWS = 200


def _precision(n_rows: int, n_terms: int) -> float:
    """A weak normal prior on each coefficient, which tightens as terms come near to rows in number."""
    return _PRIOR_PRECISION + n_terms * min(1, n_terms / n_rows) ** 2


def nearest(ascending: np.ndarray, values: np.ndarray) -> np.ndarray:
    return ascending[((ascending[1:] + ascending[:-1]) / 2).searchsorted(values)]


def _bootstrap_weights(sampled_share: float | np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """Mean 1. With every row sampled these are the Bayesian bootstrap's exponential weights."""
    return rng.gamma(1 / sampled_share, sampled_share, size)


@dataclass(frozen=True, eq=False)
class Matching:
    """Type 1 predictive mean matching: a recipient's drawn score is matched to the donors' fitted scores.

    Matching drawn scores to drawn scores would pull the imputations towards the observed mean, since part of their
    spread is noise. Donors are sorted by fitted score, and `cumulative` holds the running sum of their weights.
    """

    predictors: Predictors
    coefficients: np.ndarray
    """The fitted ones, then the drawn ones."""
    intercepts: np.ndarray
    scale: float
    fitted_scores: np.ndarray
    drawn_scores: np.ndarray
    values: np.ndarray
    cumulative: np.ndarray
    support: np.ndarray
    point_masses: np.ndarray

    def __call__(self, filled: np.ndarray, rows: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        fitted, drawn = self.predictors.times(filled, rows, self.coefficients) + self.intercepts[:, None]
        low, high = self._candidates(fitted, drawn)
        height = self.cumulative[low] + uniforms * (self.cumulative[high] - self.cumulative[low])
        donors = np.minimum(self.cumulative.searchsorted(height, side="right"), high) - 1
        # Where donors are far off, plain matching is biased: move the value by the gap in scores, then to the
        # nearest observed value. A value that many rows share, such as a zero, stays as it is. Both scores of the
        # gap are drawn ones: with the donor's fitted score, the draw would repeat variance that the weights give.
        values = self.values[donors]
        moved = values + (drawn - self.drawn_scores[donors]) * self.scale
        return np.where(np.isin(values, self.point_masses), values, nearest(self.support, moved))

    def _candidates(self, fitted: np.ndarray, drawn: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each recipient's donors start and end."""
        scores = self.fitted_scores
        count = min(_DONORS, len(scores))
        start = np.clip(scores.searchsorted(drawn) - count // 2, 0, len(scores) - count)
        # With categorical predictors, many donors have the recipient's own values, and all of those are candidates.
        # A drawn score ties with none of them: it would pick a few at their edge, or donors of another category.
        low, high = scores.searchsorted(fitted - _TIE), scores.searchsorted(fitted + _TIE)
        tied = high - low >= count
        return np.where(tied, low, start), np.where(tied, high, start + count)


class NumberEquation:
    """A Bayesian linear regression gives the scores, and a Bayesian bootstrap weights the donors."""

    def __init__(
        self, values: np.ndarray, observed: np.ndarray, max_rows: int, rng: np.random.Generator, spread: float
    ) -> None:
        self._rng = rng
        self._share = min(1.0, max_rows / len(observed))
        self._rows = np.sort(rng.choice(observed, max_rows, replace=False)) if self._share < 1 else observed
        self._values = values[self._rows]
        self._support, counts = np.unique(self._values, return_counts=True)
        self._point_masses = self._support[counts >= max(3, _POINT_MASS * len(self._rows))]
        self._weights = _bootstrap_weights(self._share * spread, len(self._rows), rng)

    def draw(self, predictors: Predictors, filled: np.ndarray) -> Matching:
        terms, n_rows = predictors.of(filled, self._rows), len(self._rows)
        scale = self._values.std() or 1.0
        target = (self._values - self._values.mean()) / scale
        coefficients, sums = np.zeros((2, predictors.width)), np.ones(n_rows) @ terms
        if predictors.width:
            moments = target @ terms
            gram = terms.T @ terms - np.outer(sums, sums / n_rows)
            root = cholesky(gram + _precision(n_rows, predictors.width) * np.eye(predictors.width), check_finite=False)
            fitted = cho_solve((root, False), moments, check_finite=False)
            variance = max(target @ target - fitted @ moments, 0) / self._rng.chisquare(max(n_rows - 1, 1))
            noise = solve_triangular(root, self._rng.standard_normal(predictors.width), check_finite=False)
            coefficients[:] = fitted, fitted + np.sqrt(variance * self._share) * noise
        # Both scores have mean 0 over the donors, so that one can be matched to the other.
        intercepts = -coefficients @ sums / n_rows
        fitted_scores, drawn_scores = coefficients @ terms.T + intercepts[:, None]
        # The jitter orders tied donors at random, and not by rounding error or by their place in the file.
        fitted_scores += self._rng.random(n_rows) * (_TIE / 2)
        order = fitted_scores.argsort()
        return Matching(
            predictors=predictors,
            coefficients=coefficients,
            intercepts=intercepts,
            scale=scale,
            fitted_scores=fitted_scores[order],
            drawn_scores=drawn_scores[order],
            values=self._values[order],
            cumulative=np.concatenate([[0], self._weights[order].cumsum()]),
            support=self._support,
            point_masses=self._point_masses,
        )


@dataclass(frozen=True, eq=False)
class Multinomial:
    """Class k is the level `levels[k]`. A further class, if there is one, pools the `rare` values."""

    predictors: Predictors
    coefficients: np.ndarray
    intercepts: np.ndarray
    levels: np.ndarray
    rare: np.ndarray

    def __call__(self, filled: np.ndarray, rows: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        scores = self.predictors.times(filled, rows, self.coefficients) + self.intercepts[:, None]
        cumulative = np.exp(scores - scores.max(axis=0))
        last = cumulative[-1].copy()
        for k in range(1, len(cumulative)):
            cumulative[k] += cumulative[k - 1]
        height = uniforms * cumulative[-1]
        classes = (cumulative[:-1] <= height).sum(axis=0)
        values = np.append(self.levels, -1)[classes]
        if (pooled := classes == len(self.levels)).any():
            place = (cumulative[-1, pooled] - height[pooled]) / last[pooled]
            values[pooled] = self.rare[np.minimum(place * len(self.rare), len(self.rare) - 1).astype(np.intp)]
        return values


class LevelEquation:
    """Multinomial logistic regression, drawn by a weighted likelihood bootstrap with a randomly centred prior.

    That needs no Hessian and stays finite under separation. The weights last for a whole chain, so that each fit
    starts near its answer.
    """

    def __init__(
        self, values: np.ndarray, observed: np.ndarray, max_rows: int, rng: np.random.Generator, tolerance: float
    ) -> None:
        self._rng, self._tolerance = rng, tolerance
        codes = values[observed].astype(np.intp)
        self._levels = common_levels(codes)
        class_of = np.full(codes.max() + 1, len(self._levels))
        class_of[self._levels] = np.arange(len(self._levels))
        classes = class_of[codes]
        rare = codes[classes == len(self._levels)]
        self._rare = rng.choice(rare, len(rare))
        # Large classes are thinned first, so that a sample loses no small one.
        counts = np.bincount(classes)
        shares = np.minimum(1, _cap_for_total(counts, max_rows) / counts)
        kept = rng.random(len(classes)) < shares[classes]
        self._rows, self._classes = observed[kept], classes[kept]
        weights = _bootstrap_weights(shares[self._classes], len(self._rows), rng)
        weights *= (counts / np.maximum(np.bincount(self._classes, minlength=len(counts)), 1))[self._classes]
        self._weights = (weights / weights.mean()).astype(np.float32)
        self._frequencies = counts / counts.sum()
        self._last: Multinomial | None = None
        self._prior_noise = np.empty(0)

    def draw(self, predictors: Predictors, filled: np.ndarray) -> Multinomial:
        n_classes, n_rows = len(self._frequencies), len(self._rows)
        # Terms in rows and a constant first: each class's scores are then contiguous.
        terms = predictors.of(filled, self._rows, np.float32)
        centres = self._weights @ terms / n_rows
        terms = np.hstack([np.ones((n_rows, 1), dtype=np.float32), terms - centres])
        start = np.zeros((n_classes, predictors.width + 1))
        start[:, 0] = np.log(self._frequencies)
        if self._prior_noise.shape != start.shape:
            self._prior_noise = self._rng.standard_normal(start.shape)
        # A number that all but decides the class needs steep slopes. With enough rows, the prior makes way for them.
        precision = np.full(predictors.width + 1, _precision(n_rows, predictors.width) + _PRIOR_PRECISION)
        precision[: predictors.n_numeric + 1] *= np.clip(_STEEP_SLOPE_ROWS / n_rows, 0.08, 1) ** 2
        prior = start + self._prior_noise / np.sqrt(precision)
        if self._last is not None:
            start[:, 1:][:, np.isin(predictors.owners, self._last.predictors.owners)] = self._last.coefficients
            start[:, 0] = self._last.intercepts + start[:, 1:] @ centres
        fitted = start
        if n_classes > 1:
            priors = {"start": start, "prior": prior, "precision": precision}
            fitted = fit_multinomial(
                terms, self._classes, self._weights, self._frequencies, **priors, tolerance=self._tolerance
            )
        self._last = Multinomial(
            predictors, fitted[:, 1:], fitted[:, 0] - fitted[:, 1:] @ centres, self._levels, self._rare
        )
        return self._last


def _cap_for_total(counts: np.ndarray, total: int) -> float:
    """The largest cap on each count that keeps their sum within `total`; at least 20, so that no class is lost."""
    ordered = np.sort(counts)
    caps = (total - (ordered.cumsum() - ordered)) / np.arange(len(counts), 0, -1)
    return max(caps.max(), 20)
