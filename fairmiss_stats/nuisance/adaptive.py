"""The default model of `aipw`. It needs no tuning, and is built from its training rows alone:

    link(mean) = splines and indicators + interactions + shrunken level effects + boosted trees

Each part has its own penalty or test, so a part that the data do not call for costs little.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.metrics import Role
from fairmiss_stats.nuisance.basis import Basis
from fairmiss_stats.nuisance.boosting import boost
from fairmiss_stats.nuisance.interactions import find_products, products
from fairmiss_stats.nuisance.level_effects import LevelEffects, find_level_effects, refit_level_effects
from fairmiss_stats.nuisance.ridge import Ridge, expit, fit_ridge, picked

_MOST_CURVED = 40
_MOST_SET_ASIDE = 500
_SEARCHES = 2
_SAMPLE_RANGE = (25_000, 100_000)
_SAMPLE_WORK = 4e9
_ROWS_FOR_PILOT = 40_000
_MOST_TREE_CELLS = 30_000_000
_ROWS_AT_ONCE = 16_384


@dataclass(frozen=True, eq=False)
class AdaptiveModel:
    """`columns` picks from the basis; `factors` and `tree_columns` pick from those."""

    binary: bool
    basis: Basis
    columns: np.ndarray
    coefficients: np.ndarray
    factors: np.ndarray
    level_effects: Sequence[LevelEffects]
    tree_columns: np.ndarray
    trees: Any = None
    centre: float = 0.0
    scale: float = 1.0

    def predict(self, covariates: Sequence[Covariate], rows: np.ndarray) -> np.ndarray:
        """The mean response. `covariates` are those of the fit, or the same with other values."""
        linear = self.linear(covariates, rows)
        return expit(linear) if self.binary else self.centre + self.scale * linear

    def linear(self, covariates: Sequence[Covariate], rows: np.ndarray) -> np.ndarray:
        linear = np.empty(len(rows))
        for at, matrix in self.matrices(covariates, rows):
            main, interactions = np.split(self.coefficients.astype(np.float32), [matrix.shape[1]])
            linear[at] = matrix @ main + products(matrix, self.factors) @ interactions
            linear[at] += sum(each.predict(covariates, rows[at]) for each in self.level_effects)
            if self.trees is not None:
                inputs = np.ascontiguousarray(matrix[:, self.tree_columns])
                linear[at] = self.trees.inplace_predict(inputs, predict_type="margin", base_margin=linear[at])
        return linear

    def matrices(self, covariates: Sequence[Covariate], rows: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            at = slice(start, start + _ROWS_AT_ONCE)
            yield at, picked(self.basis.matrix(covariates, rows[at]), self.columns)


@dataclass(frozen=True)
class Constant:
    value: float

    def predict(self, covariates: Sequence[Covariate], rows: np.ndarray) -> np.ndarray:
        return np.full(len(rows), self.value)


def fit_adaptive(
    covariates: Sequence[Covariate], rows: np.ndarray, response: np.ndarray, *, binary: bool, seed: int
) -> AdaptiveModel | Constant:
    """`response` runs along the covariates' values, and only its `rows` are read.

    The splines learn from a sample of a large table. Level effects and trees, which can use more rows, get them all:
    the bias of `aipw` is a product of two models' errors, and must shrink faster than its standard error.
    """
    seen = response[rows]
    if not len(rows) or seen.min() == seen.max():
        # A probability stays off 0 and 1, since other rows may differ.
        return Constant((seen.sum() + 0.5) / (len(rows) + 1) if binary else seen.sum() / max(len(rows), 1))
    centre, scale = (0.0, 1.0) if binary else (float(seen.mean()), float(seen.std()))
    basis = Basis.of(covariates)
    rows, n_sampled = _shuffled(covariates, rows, len(basis.owners), np.random.default_rng(seed))
    response = ((response[rows] - centre) / scale).astype(np.float32)
    sample = slice(n_sampled)
    model, inputs, linear = _fit_regression(basis, covariates, rows[sample], response[sample], binary)
    if model.level_effects and n_sampled < len(rows):
        fixed = replace(model, level_effects=()).linear(covariates, rows)
        effects = refit_level_effects(model.level_effects, covariates, rows, response, fixed, binary)
        model = replace(model, level_effects=effects)
        linear = model.linear(covariates, rows[sample])
    if not all(each.switch for each in covariates):
        model = _with_trees(model, covariates, rows, response, inputs, linear, seed)
    return replace(model, centre=centre, scale=scale)


def _shuffled(
    covariates: Sequence[Covariate], rows: np.ndarray, width: int, rng: np.random.Generator
) -> tuple[np.ndarray, int]:
    """The rows in random order, and how many of the first are the sample.

    The sample thins the largest groups first, which leaves P(response | group, covariates) as it is.
    """
    size = max(int(np.clip(_SAMPLE_WORK / width**2, *_SAMPLE_RANGE)), len(rows) // 10)
    rows = rng.permutation(rows)
    groups = next((each.values[rows] for each in covariates if each.role is Role.GROUP), None)
    if len(rows) > size and groups is not None:
        priority = rng.random(len(rows)) * np.bincount(groups)[groups]
        sampled = priority < np.partition(priority, size)[size]
        rows = np.concatenate([rows[sampled], rows[~sampled]])
    return rows, min(size, len(rows))


def _fit_regression(
    basis: Basis, covariates: Sequence[Covariate], rows: np.ndarray, response: np.ndarray, binary: bool
) -> tuple[AdaptiveModel, np.ndarray, np.ndarray]:
    """All but the trees; with the model's matrix and its linear predictor."""
    matrix, switches = basis.matrix(covariates, rows), [at for at, each in enumerate(covariates) if each.switch]
    curved, set_aside = _screened(basis, matrix, response, switches)
    columns = np.concatenate([curved, set_aside])
    matrix, owners, degrees = picked(matrix, columns), basis.owners[curved], basis.degrees[curved]
    blocks = np.unique(4 * owners + degrees, return_inverse=True)[1]
    exchangeable = np.flatnonzero((degrees == 1) & (np.bincount(blocks)[blocks] == 1))
    blocks = np.append(blocks, np.full(len(set_aside), blocks.max() + 1))
    n_candidates = len(np.unique(4 * basis.owners + basis.degrees))
    refit = partial(fit_ridge, binary=binary, tolerance=2.0, n_candidates=n_candidates, exchangeable=exchangeable)
    fit = refit(matrix, response, blocks)
    fixed = matrix @ fit.coefficients.astype(np.float32)

    effects = find_level_effects(covariates, rows, response, fixed, binary)
    offset = sum((each.predict(covariates, rows) for each in effects), np.zeros(len(rows)))
    if effects:
        fit = refit(matrix, response, blocks, start=fit, offset=offset)
        fixed = matrix @ fit.coefficients.astype(np.float32)

    factors, switched = np.empty((0, 3), dtype=np.intp), np.flatnonzero(np.isin(owners, switches))
    for _ in range(_SEARCHES):
        residuals = response - (expit(fixed + offset) if binary else fixed + offset)
        found = find_products(matrix[:, : len(curved)], residuals, owners, degrees, switched)
        if not len(found):
            break
        factors = np.vstack([factors, found])
        wider = np.asfortranarray(np.hstack([matrix, products(matrix, factors)]))
        blocks = np.append(blocks, blocks.max() + 1 + np.arange(len(found)))
        # A main effect that an interaction had hidden gets a second chance.
        penalties = np.append(np.minimum(fit.penalties, 100), np.ones(len(found)))
        start = Ridge(np.append(fit.coefficients, np.zeros(len(found))), penalties)
        fit = refit(wider, response, blocks, start=start, offset=offset)
        fixed = wider @ fit.coefficients.astype(np.float32)

    effects = refit_level_effects(effects, covariates, rows, response, fixed, binary)
    model = AdaptiveModel(binary, basis, columns, fit.coefficients, factors, effects, np.flatnonzero(degrees == 1))
    return model, matrix, fixed + sum(each.predict(covariates, rows) for each in effects)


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


def _with_trees(
    model: AdaptiveModel,
    covariates: Sequence[Covariate],
    rows: np.ndarray,
    response: np.ndarray,
    matrix: np.ndarray,
    linear: np.ndarray,
    seed: int,
) -> AdaptiveModel:
    """A pilot on some of the sample shows whether trees are worth growing on all of the rows."""
    pilot = slice(min(len(matrix), max(_ROWS_FOR_PILOT, len(rows) // 20)))
    trees = boost(matrix[pilot, model.tree_columns], response[pilot], linear[pilot], model.binary, seed)
    if trees is not None and len(rows) > 2 * pilot.stop:
        most = _MOST_TREE_CELLS // len(model.tree_columns)
        # The sample comes first and leans to small groups, so it is mixed in again.
        order = np.random.default_rng(seed).permutation(min(len(rows), most))
        inputs = np.concatenate([each[:, model.tree_columns] for _, each in model.matrices(covariates, rows[order])])
        trees = boost(inputs, response[order], model.linear(covariates, rows[order]), model.binary, seed)
    return replace(model, trees=trees)
