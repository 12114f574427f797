"""The logistic propensity of `ipw`: unpenalised where the data allow, as R's glm would fit it."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial, reduce

import numpy as np

from fairmiss_stats.base.chunks import chunk_slices
from fairmiss_stats.data.covariates import Covariate, main_effects
from fairmiss_stats.nuisance.compact_matrix import CompactMatrix
from fairmiss_stats.nuisance.ridge import expit, fit_ridge, picked, weighted_gram

_LARGEST_LOGIT = 25
_MOST_STEPS, _SMALLEST_STEP = 20, 1e-6
_ROWS_FOR_START = 20_000
_ROWS_AT_ONCE = 65_536

Matrices = Callable[[], Iterator[tuple[slice, CompactMatrix]]]
"""A model matrix in slices of rows. That of a large table takes more memory than the table does."""


@dataclass(frozen=True)
class LogisticFit:
    """`penalised` gives the reason for a penalty, and is empty where there was none."""

    covariates: tuple[Covariate, ...]
    rows: np.ndarray
    columns: np.ndarray
    response: np.ndarray
    people: np.ndarray
    probabilities: np.ndarray
    information: np.ndarray
    penalised: str

    def explained(self, values: np.ndarray) -> np.ndarray:
        """The part of weighted `values` (the fit's rows x any columns) that comes from estimating the weights."""
        matrices, explained = _matrices(self.covariates, self.rows, self.columns), np.empty(values.shape, order="F")
        gradient = sum(matrix.cross(values[at] * (1 - self.probabilities[at, None])) for at, matrix in matrices())
        slopes, residuals = np.linalg.solve(self.information, gradient), self._residuals()
        for at, matrix in matrices():
            explained[at] = matrix.times(slopes) * residuals[at, None]
        return explained

    def explained_by_group(self, values: np.ndarray, groups: np.ndarray, n_groups: int) -> Iterator[np.ndarray]:
        """The same for each group in turn, of the values in that group's rows."""
        matrix, residuals = CompactMatrix.of(self.covariates, self.rows, self.columns), self._residuals()
        for group in range(n_groups):
            own = np.flatnonzero(groups == group)
            in_group = CompactMatrix.of(self.covariates, self.rows[own], self.columns)
            gradient = in_group.cross(values[own] * (1 - self.probabilities[own, None]))
            yield matrix.times(np.linalg.solve(self.information, gradient)) * residuals[:, None]

    def _residuals(self) -> np.ndarray:
        return self.people * (self.response - self.probabilities)


def fit_logistic(
    covariates: tuple[Covariate, ...], rows: np.ndarray, response: np.ndarray, counts: np.ndarray | None
) -> LogisticFit:
    """`response` is true or false along the `rows`. `counts` are the people in all of the table's rows, if not one."""
    people = np.broadcast_to(1, len(rows)) if counts is None else counts[rows]
    every = np.arange(1 + sum(each.linear.width for each in covariates))
    grams = (matrix.gram(np.ones(len(matrix.dense))) for _, matrix in _matrices(covariates, rows, every)())
    columns = independent_columns(reduce(np.add, grams))
    # Five rows of the rarer kind for each coefficient is the usual rule. The first five get by with one each.
    if min(people[response].sum(), people[~response].sum()) < len(columns) + 4 * max(len(columns) - 5, 0):
        reason = "too few rows"
    elif _has_pure_level(covariates, rows, response):
        reason = "separation"
    elif (fitted := _unpenalised(covariates, rows, columns, response, people)) is not None:
        return LogisticFit(covariates, rows, columns, response, people, *fitted, "")
    else:
        reason = "separation or collinearity"
    probabilities, information = _penalised(main_effects(covariates, rows), response.astype(float), people)
    return LogisticFit(covariates, rows, every, response, people, probabilities, information, reason)


def _matrices(covariates: tuple[Covariate, ...], rows: np.ndarray, columns: np.ndarray) -> Matrices:
    @lru_cache(maxsize=1)
    def matrix(at: slice) -> CompactMatrix:
        return CompactMatrix.of(covariates, rows[at], columns)

    return lambda: ((at, matrix(at)) for at in chunk_slices(len(rows), _ROWS_AT_ONCE))


def independent_columns(gram: np.ndarray) -> np.ndarray:
    """Leaves out the columns that others determine exactly. That changes no fitted value."""
    from scipy.linalg.lapack import dpstrf

    scale = np.sqrt(np.maximum(np.diag(gram), 1e-300))
    _, order, rank, _ = dpstrf(gram / np.outer(scale, scale), tol=1e-10)
    return np.sort(order[:rank] - 1)


def _has_pure_level(covariates: tuple[Covariate, ...], rows: np.ndarray, response: np.ndarray) -> bool:
    for covariate in covariates:
        if covariate.n_levels:
            sizes, ones = (np.bincount(covariate.values[rows], weights) for weights in (None, response))
            if ((sizes > 0) & ((ones == 0) | (ones == sizes))).any():
                return True
    return False


def _unpenalised(
    covariates: tuple[Covariate, ...], rows: np.ndarray, columns: np.ndarray, response: np.ndarray, people: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """The probabilities and the information, or None where there is no finite maximum.

    statsmodels fits the rows, or a sample of very many. It takes no frequencies, and needs its matrix whole, so
    counts and large tables go on by Newton's method.
    """
    start, stride = None, 1 if len(rows) <= _ROWS_AT_ONCE else len(rows) // _ROWS_FOR_START
    if people.max() == 1:
        start = _fit_rows(picked(main_effects(covariates, rows[::stride]), columns), 1.0 * response[::stride])
        if start is None and stride == 1:
            return None
    newton = partial(_newton, _matrices(covariates, rows, columns), response, people)
    # A sample's coefficients can be far out for the few rows in a long tail.
    return (None if start is None else newton(start)) or newton(np.zeros(len(columns)))


def _newton(
    matrices: Matrices, response: np.ndarray, people: np.ndarray, coefficients: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    width, logits = len(coefficients), np.empty(len(response))
    # The logit of a rare event falls by about 1 a step, and can be as low as -log(people).
    for _ in range(_MOST_STEPS + int(np.log(people.sum()) / 2)):
        information, score = np.zeros((width, width)), np.zeros(width)
        for at, matrix in matrices():
            fitted = expit(matrix.times(coefficients))
            information += matrix.gram(people[at] * fitted * (1 - fitted))
            score += matrix.cross(people[at] * (response[at] - fitted))
        try:
            step = np.linalg.solve(information, score)
        except np.linalg.LinAlgError:
            return None
        coefficients = coefficients + step
        if np.abs(step).max() < _SMALLEST_STEP:
            for at, matrix in matrices():
                logits[at] = matrix.times(coefficients)
            separated = np.average(np.abs(logits) > _LARGEST_LOGIT, weights=people) > 0.5
            return None if separated else (expit(logits), information)
    return None


def _fit_rows(matrix: np.ndarray, response: np.ndarray) -> np.ndarray | None:
    from statsmodels.discrete.discrete_model import Logit
    from statsmodels.tools.sm_exceptions import PerfectSeparationError

    class SlicedLogit(Logit):
        def hessian(self, params: np.ndarray) -> np.ndarray:
            # statsmodels' own copies the whole matrix at every step.
            probabilities = expit(self.exog @ params)
            return -weighted_gram(self.exog, probabilities * (1 - probabilities))

    # Another thread can undo a filter of warnings, but not NumPy's own setting.
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            model = SlicedLogit(response, matrix, check_rank=False, hasconst=False)
            model.raise_on_perfect_prediction = True
            fit = model.fit(maxiter=_MOST_STEPS, disp=False, tol=_SMALLEST_STEP, skip_hessian=True)
        except np.linalg.LinAlgError, PerfectSeparationError:
            return None
    return fit.params if fit.mle_retvals["converged"] and np.isfinite(fit.params).all() else None


def _penalised(matrix: np.ndarray, response: np.ndarray, people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A ridge penalty, chosen by the marginal likelihood."""
    reduced = matrix
    if matrix.shape[1] > len(matrix) + 1:
        # One shared penalty is blind to rotations, so wide data can be fitted in the span of its rows.
        reduced = np.column_stack([matrix[:, 0], np.linalg.qr(matrix[:, 1:].T, mode="r").T])
    blocks = np.minimum(np.arange(reduced.shape[1]), 1)
    fit = fit_ridge(reduced, response, blocks, binary=True, tolerance=1e-3, people=people)
    probabilities = expit(reduced @ fit.coefficients)
    penalties = fit.penalties[np.minimum(np.arange(matrix.shape[1]), 1)]
    return probabilities, weighted_gram(matrix, people * probabilities * (1 - probabilities)) + np.diag(penalties)
