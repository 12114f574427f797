"""The default model of `aipw`. It needs no tuning, and is built from its training rows alone:

    link(mean) = splines and indicators + interactions + shrunken level effects + boosted trees

Each group and class may have its own slope on the terms that all share. Each part has its own penalty or test, so
a part that the data do not call for costs little.

The bias of `aipw` is the product of its two models' errors. Penalties that are best for prediction shrink both the same
way, so with many small effects that product is not small. So both are *undersmoothed*: their main effects and level
effects are all but freed, which trades that bias for noise that the standard error counts.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fairmiss_stats.base.chunks import chunk_slices
from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.metrics import Role
from fairmiss_stats.nuisance.additive import Additive, fit_additive
from fairmiss_stats.nuisance.basis import Basis
from fairmiss_stats.nuisance.boosting import boost
from fairmiss_stats.nuisance.level_effects import refit_level_effects
from fairmiss_stats.nuisance.ridge import expit, picked

_LOOSER_LEVELS = 20
_SAMPLE_RANGE = (25_000, 100_000)
_SAMPLE_WORK = 4e9
_MOST_TREE_COLUMNS = 150
_ROWS_FOR_SMALL_TREES = 40_000
_ROWS_FOR_LARGE_TREES = 100_000
_TREE_CELLS = (3_000_000, 30_000_000)
_ROWS_AT_ONCE = 16_384


@dataclass(frozen=True, eq=False)
class AdaptiveModel:
    binary: bool
    basis: Basis
    additive: Additive
    trees: Any = None
    centre: float = 0.0
    scale: float = 1.0

    @property
    def tree_columns(self) -> np.ndarray:
        """Among the additive part's columns, the main effects."""
        return np.flatnonzero(self.basis.degrees[self.additive.columns] == 1)[:_MOST_TREE_COLUMNS]

    def predict(self, covariates: Sequence[Covariate], rows: np.ndarray) -> np.ndarray:
        """The mean response. `covariates` are those of the fit, or the same with other values."""
        linear = self.linear(covariates, rows)
        return expit(linear) if self.binary else self.centre + self.scale * linear

    def linear(self, covariates: Sequence[Covariate], rows: np.ndarray) -> np.ndarray:
        linear = np.empty(len(rows))
        for at, matrix in self.matrices(covariates, rows):
            linear[at] = self.additive.linear(matrix, covariates, rows[at])
            if self.trees is not None:
                inputs = np.ascontiguousarray(matrix[:, self.tree_columns])
                linear[at] = self.trees.inplace_predict(inputs, predict_type="margin", base_margin=linear[at])
        return linear

    def matrices(self, covariates: Sequence[Covariate], rows: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        for at in chunk_slices(len(rows), _ROWS_AT_ONCE):
            yield at, picked(self.basis.matrix(covariates, rows[at]), self.additive.columns)


@dataclass(frozen=True)
class Constant:
    value: float

    def predict(self, covariates: Sequence[Covariate], rows: np.ndarray) -> np.ndarray:
        return np.full(len(rows), self.value)


def fit_adaptive(
    covariates: Sequence[Covariate],
    rows: np.ndarray,
    response: np.ndarray,
    *,
    binary: bool,
    seed: int,
    undersmooth: bool = False,
) -> AdaptiveModel | Constant:
    """`response` runs along the covariates' values, and only its `rows` are read.

    The splines learn from a sample of a large table. Level effects and trees, which can use more rows, get them all,
    since the bias must shrink faster than the standard error.
    """
    seen = response[rows]
    if not len(rows) or seen.min() == seen.max():
        # A probability stays off 0 and 1, since other rows may differ.
        return Constant((seen.sum() + 0.5) / (len(rows) + 1) if binary else seen.sum() / max(len(rows), 1))
    centre, scale = (0.0, 1.0) if binary else (float(seen.mean()), float(seen.std()))
    basis = Basis.of(covariates)
    rows, n_sampled = _shuffled(covariates, rows, len(basis.owners), np.random.default_rng(seed))
    response = ((response[rows] - centre) / scale).astype(np.float32)
    additive, matrix = fit_additive(basis, covariates, rows[:n_sampled], response[:n_sampled], binary, undersmooth)
    if additive.level_effects and (undersmooth or n_sampled < len(rows)):
        fixed = AdaptiveModel(binary, basis, replace(additive, level_effects=())).linear(covariates, rows)
        effects = refit_level_effects(additive.level_effects, covariates, rows, response, fixed, binary)
        if undersmooth:
            effects = [replace(each, variance=_LOOSER_LEVELS * each.variance) for each in effects]
            effects = refit_level_effects(effects, covariates, rows, response, fixed, binary, fixed_variances=True)
        additive = replace(additive, level_effects=effects)
    model = AdaptiveModel(binary, basis, additive)
    if not all(each.switch for each in covariates):
        model = _with_trees(model, covariates, rows, response, matrix, seed)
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


def _with_trees(
    model: AdaptiveModel,
    covariates: Sequence[Covariate],
    rows: np.ndarray,
    response: np.ndarray,
    matrix: np.ndarray,
    seed: int,
) -> AdaptiveModel:
    """Most tables need no trees, so on a large one they are tried on some rows before they are grown on all."""
    columns, binary = model.tree_columns, model.binary
    if len(rows) < _ROWS_FOR_LARGE_TREES:
        some = slice(min(len(matrix), _ROWS_FOR_SMALL_TREES))
        linear = model.additive.linear(matrix[some], covariates, rows[some])
        return replace(model, trees=boost(matrix[some, columns], response[some], linear, binary, seed))
    # The sample comes first and leans to small groups, so it is mixed in again.
    order, trees, n_used = np.random.default_rng(seed).permutation(len(rows)), None, 0
    for cells in _TREE_CELLS:
        taken = order[: max(cells // max(len(columns), 1), _ROWS_FOR_SMALL_TREES)]
        if n_used and (trees is None or len(taken) < 1.3 * n_used):
            break
        inputs = np.concatenate([each[:, columns] for _, each in model.matrices(covariates, rows[taken])])
        trees, n_used = boost(inputs, response[taken], model.linear(covariates, rows[taken]), binary, seed), len(taken)
    return replace(model, trees=trees)
