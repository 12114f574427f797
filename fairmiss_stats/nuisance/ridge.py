"""Penalised linear and logistic regression that learns its own penalties, one for each block of columns.

A block's penalty is the precision of a normal prior on its coefficients. MacKay's (1992) update sets it to the block's
effective degrees of freedom over the squared length of its coefficients, which raises the marginal likelihood.
"""

from dataclasses import dataclass

import numpy as np

from fairmiss_stats.base.chunks import chunk_slices

_PENALTY_RANGE = (0.02, 1e7)
_NOISE_ALLOWED = 0.15
"""The variance that blocks which only fit noise may add to the linear predictor."""
_WEAK, _FEWEST_WEAK = 12, 8
_ROWS_AT_ONCE = 4096
_LEAST_DISPERSION = 1e-4
_MOST_STEPS, _MOST_HALVINGS = 40, 12
_SUFFICIENT_GAIN = 0.25
"""Armijo's (1966) rule: a step must gain this share of what its slope promises. One that merely gains can throw a
rare level's logit out to where the likelihood is flat."""


@dataclass(frozen=True)
class Ridge:
    coefficients: np.ndarray
    penalties: np.ndarray


def expit(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(logits, -30, 30)))


def logit(chances: np.ndarray, least: float) -> np.ndarray:
    """Of chances that are held at least this far from 0 and 1."""
    held = np.clip(chances, least, 1 - least)
    return np.log(held / (1 - held))


def picked(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return matrix if np.array_equal(columns, np.arange(matrix.shape[1])) else matrix.T[columns].T


def weighted_gram(matrix: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """In slices that stay in the processor's cache."""
    gram = np.zeros((matrix.shape[1], matrix.shape[1]))
    roots = np.sqrt(weights).astype(matrix.dtype)[:, None]
    for at in chunk_slices(len(matrix), _ROWS_AT_ONCE):
        scaled = matrix[at] * roots[at]
        gram += scaled.T @ scaled
    return gram


def losses(linear: np.ndarray, response: np.ndarray, binary: bool) -> np.ndarray:
    if binary:
        return np.maximum(linear, 0) + np.log1p(np.exp(-np.abs(linear))) - response * linear
    return (response - linear) ** 2 / 2


def dispersion_of(residuals: np.ndarray, binary: bool) -> float:
    return 1.0 if binary else max(float(np.mean(residuals**2)), _LEAST_DISPERSION)


def fit_ridge(
    matrix: np.ndarray,
    response: np.ndarray,
    blocks: np.ndarray,
    *,
    binary: bool,
    start: Ridge | None = None,
    tolerance: float = 0.5,
    n_candidates: int = 1,
    offset: np.ndarray | float = 0.0,
    exchangeable: np.ndarray | None = None,
    fixed_penalties: bool = False,
    people: np.ndarray | None = None,
) -> Ridge:
    """Newton steps, with updates of the penalties in between.

    Column 0 is the intercept. A continuous response should be standardised. `tolerance` is on the squared length
    of a step, in standard errors: the default stops once steps are small beside the sampling noise.
    `n_candidates` counts the blocks, with any that were screened out before. The `exchangeable` columns also
    share a prior, so that many weak effects are kept where no one of them would be. `people` are the frequencies of
    the rows of a binary response.
    """
    frequencies, n_people = (1, len(response)) if people is None else (people, people.sum())
    if start is None:
        mean = ((frequencies * response).sum() + 0.5) / (n_people + 1)
        start = Ridge(np.zeros(matrix.shape[1]), np.ones(matrix.shape[1]))
        start.coefficients[0] = np.log(mean / (1 - mean)) if binary else 0.0
    coefficients, penalties = start.coefficients, start.penalties
    linear = matrix @ coefficients.astype(matrix.dtype) + np.asarray(offset, matrix.dtype)
    gram = None if binary else weighted_gram(matrix, np.ones(len(matrix)))
    sparsity = _sparsity(n_candidates, n_people * (float(response.var()) if binary else 0.25))
    overshot = False
    for _ in range(_MOST_STEPS):
        mean = expit(linear) if binary else linear
        residuals = (frequencies * (response - mean)).astype(matrix.dtype)
        information = weighted_gram(matrix, frequencies * mean * (1 - mean)) if gram is None else gram
        dispersion = dispersion_of(residuals, binary)
        working = information @ coefficients + residuals @ matrix
        # The update assumes a quadratic log-likelihood. Where it is not, steps and penalties would chase each other.
        for _ in range(0 if fixed_penalties or overshot else 2):
            penalties = _updated(information, working, penalties, blocks, dispersion, sparsity, exchangeable)
        curvature = information + np.diag(penalties)
        step = np.linalg.solve(curvature, working) - coefficients
        move = matrix @ step.astype(matrix.dtype)
        length = step @ curvature @ step / dispersion
        share = 1.0
        # A full Newton step can overshoot only where it moves some row's logit far.
        if binary and np.abs(move).max() > 2:
            before = (frequencies * losses(linear, response, binary)).sum() + penalties @ coefficients**2 / 2
            for _ in range(_MOST_HALVINGS):
                after = (frequencies * losses(linear + share * move, response, binary)).sum()
                after += penalties @ (coefficients + share * step) ** 2 / 2
                if before - after >= _SUFFICIENT_GAIN * share * length:
                    break
                share /= 2
        coefficients, linear, overshot = coefficients + share * step, linear + share * move, share < 1
        if length < tolerance:
            break
    return Ridge(coefficients, penalties)


def _sparsity(n_candidates: int, information: float) -> float:
    """Added to each block's degrees of freedom. It shrinks away a coefficient whose squared z is under a threshold,
    which rises where many candidates meet few rows."""
    threshold = 1.9 + 2 * np.log(max(1, n_candidates / (_NOISE_ALLOWED * information + 1)))
    return float((threshold - 1) ** 2 / (4 * threshold))


def _updated(
    information: np.ndarray,
    working: np.ndarray,
    penalties: np.ndarray,
    blocks: np.ndarray,
    dispersion: float,
    sparsity: float,
    exchangeable: np.ndarray | None,
) -> np.ndarray:
    inverse = np.linalg.inv(information + np.diag(penalties))
    variances, coefficients = np.diag(inverse), inverse @ working / np.sqrt(dispersion)
    df = np.bincount(blocks, np.maximum(1 - penalties * variances, 0))
    size = np.bincount(blocks, coefficients**2)
    # The floor grows with the rows, to stay above the rounding of a single-precision Gram matrix.
    floor = max(_PENALTY_RANGE[0], 2e-6 * information[0, 0])
    updated = np.clip((df + sparsity) / (size + 1e-12), floor, _PENALTY_RANGE[1])[blocks]
    if exchangeable is not None:
        shared = _shared_penalty(coefficients[exchangeable], variances[exchangeable], penalties[exchangeable])
        updated[exchangeable] = np.minimum(updated[exchangeable], max(shared, floor))
    updated[0] = floor
    return updated


def _shared_penalty(coefficients: np.ndarray, variances: np.ndarray, penalties: np.ndarray) -> float:
    """By the method of moments: the weak effects' squared z statistics exceed 1 by prior variance times information."""
    information = np.maximum(1 / variances - penalties, 1e-6)
    squares = (coefficients / variances) ** 2 / information
    weak = squares < _WEAK
    excess = (squares[weak] - 1).sum() - np.sqrt(2 * weak.sum())
    return float(information[weak].sum() / excess) if weak.sum() >= _FEWEST_WEAK and excess > 0 else np.inf
