"""The scale of a set of replicate weights: that of a stated type, or of the type that the factors show.

The scale runs from 1 for a jackknife to 1 / R for half-samples, so a wrong one can be wrong many times over. Two facts
guard against that. Each type leaves its own pattern in the factors f. And whatever the type, a unit's own square
counts once in the variance, so that

    sum over r of c_r (f_r - 1)^2 = 1

but for a finite-population correction. That alone does not settle the scale, because a correction may be built into
the factors. So a type is told only from its pattern, and the sum checks a type that is stated.
"""

from typing import NamedTuple

import numpy as np

from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.data.survey.replicates import hidden_units, is_idle
from fairmiss_stats.data.survey.stages import summing

TYPES = {
    "JK1": "a delete-one jackknife",
    "JKn": "a stratified jackknife",
    "JK2": "a paired jackknife",
    "BRR": "balanced repeated replication",
    "Fay": "Fay’s balanced repeated replication",
    "bootstrap": "a bootstrap",
    "ACS": "successive differences",
    "successive-difference": "successive differences",
    "other": "a method with a stated scale",
}
_PLAUSIBLE_SUM = (0.55, 1.8)
_MOST_IDLE_ROWS = 0.05
_UNITS_COMPARED = 200
_CUSTOMARY_RHO = (0, 0.3, 0.5)
"""Any other may be one of these with a finite-population correction built in."""
_LEAST_UNDRAWN = 0.2
"""A bootstrap leaves out a third of its units or more. Raked half-samples can have its variance, but not that."""


class Scheme(NamedTuple):
    type: str
    scales: np.ndarray
    rho: float | None = None


def find_scheme(factors: np.ndarray, weights: np.ndarray, stated: str | None, rho: float | None) -> Scheme:
    """From the whole sample's factors. A `stated` type may lack what the factors can tell: JKn's strata, Fay's rho."""
    idle = is_idle(factors)
    if idle.all():
        raise FairmissError("Every replicate weight equals the weight, so they give no variance. Check the columns.")
    units = hidden_units(factors[~idle])
    to_units = summing(units, units.max() + 1, weights[~idle])
    by_unit = to_units @ factors[~idle] / to_units.sum(axis=1)[:, None]
    if stated is None:
        # Rows that no replicate moves are a sign that columns were left out. In a jackknife, one column leaves few.
        found = _recognised(by_unit)
        if found is None or idle.mean() > (0 if found.type.startswith("JK") else _MOST_IDLE_ROWS):
            raise FairmissError(
                "The replicate weights do not show how they were made, and the standard errors depend on it. Check "
                "that all of their columns are named. Then give --replicate-type from the survey's documentation "
                f"({', '.join(list(TYPES)[:-1])}), or its variance formula's multiplier with --replicate-scale."
            )
        return found
    if stated == "JK1" and idle.any():
        raise FairmissError(
            f"JK1 drops every unit once, but no replicate drops {np.count_nonzero(idle):,} of the rows. Check that all "
            "the columns are named. If those rows were taken with certainty, give --replicate-scale."
        )
    scheme = _stated(by_unit, stated, rho)
    total = float(np.median((by_unit - 1) ** 2 @ scheme.scales))
    if not _PLAUSIBLE_SUM[0] < total < _PLAUSIBLE_SUM[1]:
        raise FairmissError(
            f"The replicate weights do not fit the type {stated}: it would make standard errors about {total**0.5:.2g} "
            "times what these weights imply. Check --replicate-type, and that all the columns are named. If the "
            "survey's documentation gives this multiplier, state it with --replicate-scale."
        )
    return scheme


def _stated(factors: np.ndarray, name: str, rho: float | None) -> Scheme:
    n = factors.shape[1]
    if name == "JKn":
        if (found := _jackknife(factors)) is None:
            raise FairmissError(
                "The replicate weights do not show the strata of the jackknife. Give --replicate-scale, with "
                "(n - 1) / n for each replicate, where n is the number of units in its stratum."
            )
        return found
    if name == "Fay":
        if rho is None and (rho := _half_sample_rho(factors)) is None:
            raise FairmissError("The replicate weights do not show Fay's coefficient. Give --fay-rho.")
        return Scheme(name, np.full(n, 1 / (n * (1 - rho) ** 2)), rho)
    scales = {"JK1": (n - 1) / n, "JK2": 1, "BRR": 1 / n, "bootstrap": 1 / (n - 1)}
    return Scheme(name, np.full(n, (scales | dict.fromkeys(("ACS", "successive-difference"), 4 / n))[name], float))


def _recognised(factors: np.ndarray) -> Scheme | None:
    """`factors` is units x replicates."""
    if (found := _jackknife(factors)) is not None:
        return found
    # A bootstrap of pairs has halves too, but they are not balanced.
    if (rho := _half_sample_rho(factors)) is not None and _is_balanced(factors):
        # A copy of the weight adds no variance, but would count in the scale.
        sure = rho in _CUSTOMARY_RHO and not is_idle(factors.T).any()
        return _stated(factors, "Fay" if rho else "BRR", rho) if sure else None
    return _stated(factors, "ACS", None) if _is_successive_difference(factors) else _bootstrap(factors)


def _jackknife(factors: np.ndarray) -> Scheme | None:
    """Each replicate drops one of a stratum's n units, and raises the others to n / (n - 1)."""
    dropped, n_replicates = factors == 0, factors.shape[1]
    if (dropped.sum(axis=0) != 1).any() or (dropped.sum(axis=1) > 1).any():
        return None
    raised = factors > (1 + factors.max(axis=0)) / 2
    n_raised = np.maximum(raised.sum(axis=0), 1)
    fits = raised.any(axis=0).all() and (np.abs(factors - 1 + dropped - raised / n_raised) < 0.25 / n_raised).all()
    ever_dropped = dropped.any(axis=1)
    if not ever_dropped.all():
        paired = fits and (n_raised == 1).all() and not raised[ever_dropped].any()
        return _stated(factors, "JK2", None) if paired else None
    if fits and (n_raised < n_replicates - 1).any():
        return Scheme("JKn", n_raised / (n_raised + 1))
    # Strata that stay hidden within this margin have over 20 units, and move a standard error by under 2.5%.
    even = (np.abs(factors[~dropped] - n_replicates / (n_replicates - 1)) < 0.05).all()
    return _stated(factors, "JK1", None) if fits or even else None


def _half_sample_rho(factors: np.ndarray) -> float | None:
    """Where half of the factors are near rho, and half near 2 - rho."""
    high = factors > 1
    if abs(high.mean() - 0.5) > 0.1:
        return None
    rho = float(np.median(factors[~high]))
    scatter = np.quantile(np.abs(factors - np.where(high, 2 - rho, rho)), 0.75) / max(1 - rho, 1e-9)
    if not 0 <= rho < 0.99 or scatter > 0.25:
        return None
    # Adjustments blur the factors, and then only a customary value can be told.
    customary = round(rho * 20) / 20
    return round(rho, 4) if scatter < 1e-3 else customary if abs(rho - customary) < 0.02 * (1 - rho) else None


def _is_balanced(factors: np.ndarray) -> bool:
    """Units of different strata follow orthogonal rows of a Hadamard matrix. A bootstrap's seldom are orthogonal."""
    signs = np.where(factors[:_UNITS_COMPARED] > 1, 1.0, -1.0)
    return bool(np.mean(signs @ signs.T == 0) >= 0.5)


def _is_successive_difference(factors: np.ndarray) -> bool:
    """Half of the factors are near 1, and a quarter near each of 1 - 0.71 and 1 + 0.71 (Fay and Train 1995)."""
    steps = (factors - 1) * np.sqrt(2)
    nearest = np.clip(np.round(steps), -1, 1)
    shares = np.bincount((nearest.ravel() + 1).astype(np.intp), minlength=3) / nearest.size
    if (np.abs(shares - [0.25, 0.5, 0.25]) > 0.05).any() or np.median(np.abs(steps - nearest)) > 0.2:
        return False
    return all(abs(np.median(steps[nearest == side]) - side) < 0.1 for side in (-1, 1))


def _bootstrap(factors: np.ndarray) -> Scheme | None:
    """The factors have a variance of 1. Whole numbers are draws of n units from n, whose variance is (n - 1) / n."""
    if np.mean(factors < 0.1) < _LEAST_UNDRAWN:
        return None
    n_replicates, inflation = factors.shape[1], 1.0
    if np.allclose(factors, np.round(factors), atol=0.01) and np.mean(np.round(factors) == 1) > 0.2:
        axes, lengths, _ = np.linalg.svd(np.round(factors) - 1, full_matrices=False)
        if (rank := np.count_nonzero(lengths > 1e-8)) < min(factors.shape):
            # Draws sum to n in each stratum, so what the replicates do not span gives each unit's 1 / n.
            inverse_sizes = 1 - (axes[:, :rank] ** 2).sum(axis=1)
            inflation = 1 / max(1 - (inverse_sizes**2).sum() / (len(factors) - rank), 0.5)
    variance, noise = inflation * np.mean((factors - 1) ** 2), 3 * np.sqrt(3 / factors.size)
    if not 0.95 - min(noise, 0.25) < variance < 1.25 + min(noise, 0.25):
        return None
    return Scheme("bootstrap", np.full(n_replicates, inflation / (n_replicates - 1)))
