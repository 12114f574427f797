"""A factor for each row, from its group and classes, by which other effects are multiplied.

The same things often make a value go missing in every group, but more strongly in one than in another. Separate
coefficients for each group would be shrunk toward the common ones, and bias a small group toward the rest. One slope
for each group, on the common index s, costs a single degree of freedom (Tukey 1949):

    link(mean) = a_group + slope_group s(covariates)
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.nuisance.ridge import dispersion_of, expit

_CRITICAL = 1.5
"""In standard deviations of Cochran's Q."""

Multiplier = tuple[tuple[int, tuple[float, ...]], ...]
"""A product over covariates, each with a factor for each of its levels."""


def multiplied(multiplier: Multiplier, covariates: Sequence[Covariate], rows: np.ndarray) -> np.ndarray:
    product = np.ones(len(rows), np.float32)
    for at, factors in multiplier:
        product *= np.array(factors, np.float32)[covariates[at].values[rows].astype(np.intp)]
    return product


def updated_slopes(
    slopes: Multiplier,
    covariates: Sequence[Covariate],
    rows: np.ndarray,
    index: np.ndarray,
    response: np.ndarray,
    linear: np.ndarray,
    binary: bool,
) -> Multiplier:
    """One Newton step for each switch. `linear` is the predictor so far: it holds the `index` times the `slopes`."""
    mean = expit(linear) if binary else linear
    dispersion = dispersion_of(response - mean, binary)
    weights = (mean * (1 - mean) if binary else np.ones(len(rows))) / dispersion
    residuals = (response - mean) / dispersion
    found = dict(slopes)
    for at in (at for at, each in enumerate(covariates) if each.switch):
        codes = covariates[at].values[rows].astype(np.intp)
        by_level = partial(np.bincount, codes, minlength=covariates[at].n_levels)
        present = found.pop(at, None)
        regressor = index * multiplied(tuple(found.items()), covariates, rows)
        regressor = regressor - (by_level(weights * regressor) / (by_level(weights) + 1e-9))[codes]
        information = by_level(weights * regressor**2) + 1e-6
        estimates = np.array(present or 1) + by_level(regressor * residuals) / information
        if shrunk := _shrunk_slopes(estimates, information, critical=0 if present else _CRITICAL):
            found[at] = shrunk
    return tuple(found.items())


def _shrunk_slopes(estimates: np.ndarray, information: np.ndarray, critical: float) -> tuple[float, ...]:
    """As random effects (DerSimonian and Laird 1986), scaled to a mean square of 1. Empty unless they differ."""
    centre, df = np.average(estimates, weights=information), len(estimates) - 1
    excess = information @ (estimates - centre) ** 2 - df
    if not df or excess <= critical * np.sqrt(2 * df):
        return ()
    variance = excess / max(information.sum() - information @ information / information.sum(), 1e-9)
    shrunk = centre + (estimates - centre) * variance / (variance + 1 / information)
    return tuple(shrunk / np.sqrt(np.average(shrunk**2, weights=information)))
