"""Multinomial logistic regression with independent normal priors on its coefficients, at the posterior mode."""

import numpy as np


def fit_multinomial(
    terms: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    shares: np.ndarray,
    *,
    start: np.ndarray,
    prior: np.ndarray,
    precision: np.ndarray,
    tolerance: float,
) -> np.ndarray:
    """Classes x terms, as are `start` and the `prior` means. `precision` is by term, and `shares` by class.

    L-BFGS, in coordinates where the Hessian is near the identity. It stops at steps that gain about `tolerance` in
    log-likelihood.
    """
    from scipy.optimize import minimize

    own = classes * len(terms) + np.arange(len(terms))
    rooted = terms * np.sqrt(weights)[:, None]
    spectrum, axes = np.linalg.eigh(rooted.T @ rooted / np.sqrt(np.outer(precision, precision)))
    axes /= np.sqrt(precision)[:, None]
    steps = (np.outer(shares, np.maximum(spectrum, 0)) / 2 + 1) ** -0.5

    def coefficients(point: np.ndarray) -> np.ndarray:
        return start + (point.reshape(start.shape) * steps) @ axes.T

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        current = coefficients(point)
        scores = current.astype(np.float32) @ terms.T
        scores -= scores.max(axis=0)
        own_scores = scores.ravel()[own]
        # The floor keeps out denormal numbers, which are slow.
        odds = np.exp(np.maximum(scores, -40, out=scores), out=scores)
        totals = odds.sum(axis=0)
        odds *= weights / totals
        odds.ravel()[own] -= weights
        offset = current - prior
        value = (weights * (np.log(totals) - own_scores)).sum(dtype=float) + (precision * offset**2).sum() / 2
        return value, ((odds @ terms + precision * offset) @ axes * steps).ravel()

    options = {"gtol": 0, "ftol": tolerance / len(terms), "maxiter": 200}
    return coefficients(minimize(loss, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options).x)
