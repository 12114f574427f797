"""Products of basis columns that stand out in a model's residuals. A product is three columns; column 0 is ones."""

import numpy as np

_MOST_PRODUCTS = 10
_MOST_SWITCHES = 4
_FEWEST_ROWS = 20_000
_MOST_WORK = 20_000_000
_SHORTLIST = 60
_FEWEST_IN_BLOCK, _MOST_IN_BLOCK = 2, 120
_BLOCK_CRITICAL = 0.75
_FURTHEST = 3.0
"""A factor is held within this many standard deviations, or a chance product would give a far row an extreme weight."""


def products(matrix: np.ndarray, factors: np.ndarray) -> np.ndarray:
    return np.clip(matrix.T[factors], -_FURTHEST, _FURTHEST).prod(axis=1).T


def find_products(
    matrix: np.ndarray, residuals: np.ndarray, owners: np.ndarray, degrees: np.ndarray, switches: np.ndarray
) -> np.ndarray:
    """Forward selection by score statistics, above the largest that noise would give.

    A candidate is a main effect times another or times a parabola, perhaps times one of the `switches`: the columns
    of the group and of the classes, by which any effect may differ. A switch may also multiply a hinge.
    """
    first, second = np.flatnonzero(degrees == 1), np.flatnonzero((degrees == 1) | (degrees == 2))
    n_rows = max(_FEWEST_ROWS, _MOST_WORK // max(len(first) * len(second), 1))
    matrix, residuals = matrix[:n_rows], residuals[:n_rows].astype(np.float32)
    left, right = (np.clip(matrix[:, columns], -_FURTHEST, _FURTHEST) for columns in (first, second))
    distinct = (owners[first, None] != owners[second]) & ((degrees[second] == 2) | (first[:, None] < second))
    commonest = _commonest(matrix, switches)
    thirds, scores, squares = np.append(0, commonest), [], right**2
    for third in thirds:
        weighted = left * (residuals * matrix[:, third])[:, None]
        allowed = distinct & (owners[first, None] != owners[third]) & (owners[second] != owners[third])
        scores.append(np.where(allowed, (weighted.T @ right) ** 2 / ((weighted**2).T @ squares + 1), 0))
    hinges = np.flatnonzero(degrees == 3)
    switched, bends = matrix[:, commonest] * residuals[:, None], np.clip(matrix[:, hinges], -_FURTHEST, _FURTHEST)
    flat = np.append(scores, (switched.T @ bends) ** 2 / ((switched**2).T @ bends**2 + 1))
    candidates = np.vstack([_triples(thirds, first, second), _triples(np.zeros(1, np.intp), commonest, hinges)])
    threshold = 2 * np.log(20 + np.count_nonzero(flat))
    best = np.argsort(-flat, kind="stable")[:_SHORTLIST]
    shortlist = candidates[best[flat[best] > threshold]]

    # One real effect lifts every product that resembles it, so each choice is taken out of the rest.
    columns = products(matrix, shortlist).T.copy()
    chosen: list[int] = []
    while len(columns) and len(chosen) < min(_MOST_PRODUCTS, len(matrix) // 30):
        strength = (columns @ residuals) ** 2 / (columns**2 @ residuals**2 + 1)
        if strength.max() <= threshold:
            break
        chosen.append(strength.argmax())
        taken = columns[chosen[-1]].copy()
        columns -= np.outer(columns @ taken / (taken @ taken), taken)
    return shortlist[chosen]


def find_product_blocks(
    matrix: np.ndarray, residuals: np.ndarray, main: np.ndarray, switches: np.ndarray
) -> list[np.ndarray]:
    """For each switch by which many `main` effects differ a little: its products with all of them. The test is on the
    sum of their squared score statistics."""
    main = np.setdiff1d(main, switches)[: min(_MOST_IN_BLOCK, len(matrix) // 20)]
    if len(main) < _FEWEST_IN_BLOCK:
        return []
    commonest, columns = _commonest(matrix, switches), np.clip(matrix[:, main], -_FURTHEST, _FURTHEST)
    switched = (matrix[:, commonest] - matrix[:, commonest].mean(axis=0)) * residuals.astype(np.float32)[:, None]
    statistics = ((switched.T @ columns) ** 2 / ((switched**2).T @ columns**2 + 1)).sum(axis=1)
    found = commonest[statistics > len(main) + _BLOCK_CRITICAL * np.sqrt(2 * len(main))]
    return [_triples(np.zeros(1, np.intp), np.array([switch]), main) for switch in found]


def _commonest(matrix: np.ndarray, switches: np.ndarray) -> np.ndarray:
    return switches[np.argsort(-np.abs(matrix[:, switches]).sum(axis=0), kind="stable")[:_MOST_SWITCHES]]


def _triples(*choices: np.ndarray) -> np.ndarray:
    return np.stack(np.meshgrid(*choices, indexing="ij"), axis=-1).reshape(-1, 3)
