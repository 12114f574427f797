"""The logistic propensity of `ipw`: unpenalised where the data allow, as R's glm would fit it."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fairmiss_stats.data.covariates import Covariate, main_effects
from fairmiss_stats.nuisance.ridge import expit, fit_ridge, picked, weighted_gram

_LARGEST_LOGIT = 25
_MOST_STEPS, _SMALLEST_STEP = 20, 1e-6
_ROWS_FOR_START = 20_000
_ROWS_AT_ONCE = 65_536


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
        chunks = [slice(start, start + _ROWS_AT_ONCE) for start in range(0, len(self.rows), _ROWS_AT_ONCE)]
        gradient = sum(self._matrix(at).T @ (values[at] * (1 - self.probabilities[at, None])) for at in chunks)
        slopes = np.linalg.solve(self.information, gradient)
        residuals = self.people * (self.response - self.probabilities)
        return np.concatenate([self._matrix(at) @ slopes for at in chunks]) * residuals[:, None]

    def explained_by_group(self, values: np.ndarray, groups: np.ndarray, n_groups: int) -> Iterator[np.ndarray]:
        """The same for each group in turn, of the values in that group's rows."""
        matrix, residuals = self._matrix(slice(None)), self.people * (self.response - self.probabilities)
        for group in range(n_groups):
            own = np.flatnonzero(groups == group)
            gradient = matrix[own].T @ (values[own] * (1 - self.probabilities[own, None]))
            yield (np.linalg.solve(self.information, gradient).T @ matrix.T * residuals).T

    def _matrix(self, at: slice) -> np.ndarray:
        return picked(main_effects(self.covariates, self.rows[at]), self.columns)


def fit_logistic(
    covariates: tuple[Covariate, ...], rows: np.ndarray, response: np.ndarray, people: np.ndarray
) -> LogisticFit:
    """`people` are the frequencies of the `rows`."""
    matrix, response = main_effects(covariates, rows), response.astype(float)
    every = np.arange(matrix.shape[1])
    columns = independent_columns(matrix.T @ matrix)
    # Five rows of the rarer kind for each coefficient is the usual rule. The first five get by with one each.
    if min(people @ response, people @ (1 - response)) < len(columns) + 4 * max(len(columns) - 5, 0):
        reason = "too few rows"
    elif _has_pure_level(covariates, rows, response):
        reason = "separation"
    elif (fitted := _unpenalised(picked(matrix, columns), response, people)) is not None:
        return LogisticFit(covariates, rows, columns, response, people, *fitted, "")
    else:
        reason = "separation or collinearity"
    probabilities, information = _penalised(matrix, response, people)
    return LogisticFit(covariates, rows, every, response, people, probabilities, information, reason)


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


def _unpenalised(matrix: np.ndarray, response: np.ndarray, people: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The probabilities and the information, or None where there is no finite maximum."""
    coefficients = _fit_rows(matrix, response) if people.max() == 1 else _fit_counts(matrix, response, people)
    if coefficients is None:
        return None
    logits = matrix @ coefficients
    if np.average(np.abs(logits) > _LARGEST_LOGIT, weights=people) > 0.5:
        return None
    probabilities = expit(logits)
    return probabilities, weighted_gram(matrix, people * probabilities * (1 - probabilities))


def _fit_counts(matrix: np.ndarray, response: np.ndarray, people: np.ndarray) -> np.ndarray | None:
    """Newton's method, as statsmodels runs it on rows. Its Logit takes no frequencies."""
    coefficients = np.zeros(matrix.shape[1])
    # The logit of a rare event falls by about 1 a step, and can be as low as -log(people).
    for _ in range(_MOST_STEPS + int(np.log(people.sum()) / 2)):
        fitted = expit(matrix @ coefficients)
        information = weighted_gram(matrix, people * fitted * (1 - fitted))
        try:
            step = np.linalg.solve(information, (people * (response - fitted)) @ matrix)
        except np.linalg.LinAlgError:
            return None
        coefficients += step
        if np.abs(step).max() < _SMALLEST_STEP:
            return coefficients
    return None


def _fit_rows(matrix: np.ndarray, response: np.ndarray) -> np.ndarray | None:
    from statsmodels.discrete.discrete_model import Logit
    from statsmodels.tools.sm_exceptions import PerfectSeparationError

    class SlicedLogit(Logit):
        def hessian(self, params: np.ndarray) -> np.ndarray:
            # statsmodels' own copies the whole matrix at every step.
            probabilities = expit(self.exog @ params)
            return -weighted_gram(self.exog, probabilities * (1 - probabilities))

    def maximum(stride: int, start: np.ndarray | None) -> np.ndarray | None:
        # Another thread can undo a filter of warnings, but not NumPy's own setting.
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            try:
                model = SlicedLogit(response[::stride], matrix[::stride], check_rank=False, hasconst=False)
                model.raise_on_perfect_prediction = True
                fit = model.fit(start, maxiter=_MOST_STEPS, disp=False, tol=_SMALLEST_STEP, skip_hessian=True)
            except np.linalg.LinAlgError, PerfectSeparationError:
                return None
        return fit.params if fit.mle_retvals["converged"] and np.isfinite(fit.params).all() else None

    stride = len(matrix) // _ROWS_FOR_START
    start = maximum(stride, None) if stride > 2 else None
    coefficients = maximum(1, start)
    if coefficients is None and start is not None:
        coefficients = maximum(1, None)
    return coefficients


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
