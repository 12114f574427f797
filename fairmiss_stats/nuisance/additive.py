"""The regression part of the adaptive model: splines, level effects and interactions, each with its own penalty."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.nuisance.basis import Basis
from fairmiss_stats.nuisance.interactions import find_product_blocks, find_products, products
from fairmiss_stats.nuisance.level_effects import (
    LevelEffects,
    find_level_effects,
    refit_level_effects,
    switch_multipliers,
)
from fairmiss_stats.nuisance.multipliers import Multiplier, multiplied, updated_slopes
from fairmiss_stats.nuisance.ridge import Ridge, expit, fit_ridge, picked

_MOST_CURVED = 40
_MOST_SET_ASIDE = 500
_SEARCHES = 2
_ALTERNATIONS = 3
_ROWS_PER_FREE_TERM = 10
_LEAST_SHRINKAGE = 0.02


@dataclass(frozen=True, eq=False)
class Additive:
    """`columns` picks from the basis, and `factors` from those. The coefficients follow that order. The
    `common` terms involve no switch, and are multiplied by the `slopes`."""

    columns: np.ndarray
    factors: np.ndarray
    coefficients: np.ndarray
    level_effects: Sequence[LevelEffects]
    slopes: Multiplier
    common: np.ndarray

    def linear(self, matrix: np.ndarray, covariates: Sequence[Covariate], rows: np.ndarray) -> np.ndarray:
        both = np.column_stack([self.coefficients * self.common, self.coefficients * ~self.common])
        main, interactions = np.split(both.astype(np.float32), [matrix.shape[1]])
        index, rest = (matrix @ main + products(matrix, self.factors) @ interactions).T
        return multiplied(self.slopes, covariates, rows) * index + rest + _summed(self.level_effects, covariates, rows)


def fit_additive(
    basis: Basis,
    covariates: Sequence[Covariate],
    rows: np.ndarray,
    response: np.ndarray,
    binary: bool,
    undersmooth: bool,
) -> tuple[Additive, np.ndarray]:
    """With the matrix of its columns. `response` runs along the `rows`, and is standardised unless it is binary."""
    matrix, switches = basis.matrix(covariates, rows), [at for at, each in enumerate(covariates) if each.switch]
    curved, set_aside = _screened(basis, matrix, response, switches)
    columns = np.concatenate([curved, set_aside])
    matrix, owners, degrees = picked(matrix, columns), basis.owners[curved], basis.degrees[curved]
    blocks = np.unique(4 * owners + degrees, return_inverse=True)[1]
    exchangeable = np.flatnonzero((degrees == 1) & (np.bincount(blocks)[blocks] == 1))
    blocks = np.append(blocks, np.full(len(set_aside), blocks.max() + 1))
    n_candidates = len(np.unique(4 * basis.owners + basis.degrees))
    refit = partial(fit_ridge, binary=binary, tolerance=2.0, n_candidates=n_candidates, exchangeable=exchangeable)
    common, factors = ~np.isin(basis.owners[columns], [-1, *switches]), np.empty((0, 3), dtype=np.intp)
    fit, slopes = _fit_with_slopes(partial(refit, blocks=blocks), matrix, common, covariates, rows, response, binary)
    wider = _sloped(matrix, common, slopes, covariates, rows)

    def fixed_part() -> np.ndarray:
        return wider @ fit.coefficients.astype(np.float32)

    effects = find_level_effects(
        covariates, rows, response, fixed_part(), binary, [slopes, *switch_multipliers(covariates, rows)]
    )
    offset = _summed(effects, covariates, rows)
    if effects:
        fit = refit(wider, response, blocks, start=fit, offset=offset)

    main, switched = np.flatnonzero(basis.degrees[columns] == 1), np.flatnonzero(np.isin(owners, switches))
    for search in range(1 + _SEARCHES):
        linear = fixed_part() + offset
        residuals = response - (expit(linear) if binary else linear)
        if search == 0:
            added = find_product_blocks(matrix, residuals, main, switched)
        else:
            added = list(find_products(matrix[:, : len(curved)], residuals, owners, degrees, switched)[:, None])
            if not added:
                break
        if added:
            found = np.vstack(added)
            shared = ~np.isin(found, switched).any(axis=1)
            common, factors = np.append(common, shared), np.vstack([factors, found])
            wider = np.asfortranarray(
                np.hstack([wider, _sloped(products(matrix, found), shared, slopes, covariates, rows)])
            )
            blocks = np.append(blocks, blocks.max() + 1 + np.repeat(np.arange(len(added)), list(map(len, added))))
            # A main effect that an interaction had hidden gets a second chance.
            penalties = np.append(np.minimum(fit.penalties, 100), np.ones(len(found)))
            start = Ridge(np.append(fit.coefficients, np.zeros(len(found))), penalties)
            fit = refit(wider, response, blocks, start=start, offset=offset)

    if undersmooth:
        freed = np.append(main, np.arange(matrix.shape[1], wider.shape[1]))
        start = Ridge(fit.coefficients, _lighter(fit.penalties, freed, wider, response, binary))
        fit = refit(wider, response, blocks, start=start, offset=offset, fixed_penalties=True)
    effects = refit_level_effects(effects, covariates, rows, response, fixed_part(), binary)
    return Additive(columns, factors, fit.coefficients, effects, slopes, common), matrix


def _fit_with_slopes(
    refit: Callable[..., Ridge],
    matrix: np.ndarray,
    common: np.ndarray,
    covariates: Sequence[Covariate],
    rows: np.ndarray,
    response: np.ndarray,
    binary: bool,
) -> tuple[Ridge, Multiplier]:
    """Alternates between the index and its slopes. Level effects are part of the index."""
    slopes: Multiplier = ()
    fit = refit(matrix, response)
    fixed = matrix @ fit.coefficients.astype(np.float32)
    effects = find_level_effects(covariates, rows, response, fixed, binary, [slopes])
    for _ in range(_ALTERNATIONS):
        index = matrix @ (fit.coefficients * common).astype(np.float32)
        index = index + _summed([replace(each, multiplier=()) for each in effects], covariates, rows)
        linear, before = fixed + _summed(effects, covariates, rows), slopes
        slopes = updated_slopes(slopes, covariates, rows, index, response, linear, binary)
        if not slopes and not before:
            break
        sloped = _sloped(matrix, common, slopes, covariates, rows)
        effects = [replace(each, multiplier=slopes) for each in effects]
        fit = refit(sloped, response, start=fit, offset=_summed(effects, covariates, rows))
        fixed = sloped @ fit.coefficients.astype(np.float32)
        effects = refit_level_effects(effects, covariates, rows, response, fixed, binary)
    return fit, slopes


def _sloped(
    matrix: np.ndarray, common: np.ndarray, slopes: Multiplier, covariates: Sequence[Covariate], rows: np.ndarray
) -> np.ndarray:
    if not slopes:
        return matrix
    return np.multiply(matrix, multiplied(slopes, covariates, rows)[:, None], out=matrix.copy("F"), where=common)


def _summed(effects: Sequence[LevelEffects], covariates: Sequence[Covariate], rows: np.ndarray) -> np.ndarray:
    return sum((each.predict(covariates, rows) for each in effects), np.zeros(len(rows)))


def _lighter(
    penalties: np.ndarray, freed: np.ndarray, matrix: np.ndarray, response: np.ndarray, binary: bool
) -> np.ndarray:
    """As little shrinkage of the `freed` columns as leaves them ten rows for each degree of freedom."""
    variance = float(response.var())
    n_rows = len(response) * (4 * variance if binary else 1)
    shrinkage = max(_ROWS_PER_FREE_TERM * len(freed) / n_rows - 1, _LEAST_SHRINKAGE)
    information = variance * np.einsum("ij,ij->j", matrix, matrix)[freed]
    penalties = penalties.copy()
    penalties[freed] = np.minimum(penalties[freed], 1 + shrinkage * information)
    return penalties


def _screened(
    basis: Basis, matrix: np.ndarray, response: np.ndarray, switches: list[int]
) -> tuple[np.ndarray, np.ndarray]:
    """Of many covariates, those most related to the response keep all their columns. The main effects of the others
    are set aside, to share one penalty."""
    if len(basis.codings) <= _MOST_CURVED:
        return np.arange(matrix.shape[1]), np.empty(0, dtype=np.intp)
    centred = response - response.mean()
    strength = (centred @ matrix) ** 2 / (np.einsum("ij,ij->j", matrix, matrix) + 1)
    best = np.zeros(len(basis.codings))
    np.maximum.at(best, basis.owners[1:], np.where(basis.degrees <= 2, strength, 0)[1:])
    chosen = np.argsort(-best, kind="stable")[: min(_MOST_CURVED, max(5, len(matrix) // 20))]
    curved = np.isin(basis.owners, [-1, *chosen, *switches])
    set_aside = np.flatnonzero(~curved & (basis.degrees == 1))
    return np.flatnonzero(curved), set_aside[: min(_MOST_SET_ASIDE, len(matrix) // 2)]
