"""The chance that each block of features is seen, given the covariates and the earlier blocks as they were seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.nuisance.adaptive import AdaptiveModel, Constant, fit_adaptive
from fairmiss_stats.nuisance.basis import Basis, switch_columns
from fairmiss_stats.nuisance.hazards import least_chance
from fairmiss_stats.nuisance.stages import Stage

_MOST_BLOCKS_UNSCREENED = 5
_ROWS_SCREENED = 30_000
_MANY_LEVELS = 12


@dataclass(frozen=True, eq=False)
class BlockHazard:
    """`blocks` has, for each of the model's covariates, the block that shows it; -1 if none does."""

    model: AdaptiveModel | Constant
    covariates: list[Covariate]
    blocks: np.ndarray
    least: float

    def predict(self, rows: np.ndarray) -> np.ndarray:
        return np.maximum(self.model.predict(self.covariates, rows), self.least)

    def reacts_to(self, hidden: np.ndarray) -> np.ndarray:
        """Which rows of `hidden` (rows x blocks) hide something that the model reads."""
        return hidden[:, self.blocks[self.blocks >= 0]].any(axis=1)

    def predict_hiding(self, rows: np.ndarray, hidden: np.ndarray) -> np.ndarray:
        """Had the `hidden` blocks of these rows not been seen."""
        changed = []
        for covariate, block in zip(self.covariates, self.blocks, strict=True):
            values = covariate.values[rows]
            if block >= 0:
                values[hidden[:, block]] = covariate.unseen
            changed.append(replace(covariate, values=values))
        return np.maximum(self.model.predict(changed, np.arange(len(rows))), self.least)


def fit_block_hazards(
    blocks: Sequence[Stage],
    shown: Sequence[Sequence[Covariate]],
    context: Sequence[Covariate],
    modelled: Sequence[np.ndarray],
    training: np.ndarray,
    seed: int,
) -> list[BlockHazard]:
    """`shown` has each block's covariates as seen, and `modelled` the rows whose chance is neither 0 nor 1."""
    covariates = [*context, *(each for some in shown for each in some)]
    owners = np.repeat(np.arange(-1, len(blocks)), [len(context), *map(len, shown)])
    related = np.ones((len(blocks), len(covariates)), dtype=bool)
    if len(blocks) > _MOST_BLOCKS_UNSCREENED:
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(training))[:_ROWS_SCREENED]
        related = _related(blocks, covariates, rows)
    hazards = []
    for at, block in enumerate(blocks):
        chosen = np.flatnonzero(related[at] & (owners < at))
        own, rows = [covariates[each] for each in chosen], np.flatnonzero(training & modelled[at])
        model = fit_adaptive(own, rows, block.seen, binary=True, seed=derive_seed(seed, at))
        least = least_chance(model.predict(own, rows), block.seen[rows])
        hazards.append(BlockHazard(model, own, owners[chosen], least))
    return hazards


def _related(blocks: Sequence[Stage], covariates: Sequence[Covariate], rows: np.ndarray) -> np.ndarray:
    """Blocks x covariates: those whose score statistic, overall or in one group or class, exceeds what noise would
    give. Switches are always kept, and so are covariates with many levels, which have a test of their own."""
    basis = Basis.of(covariates)
    columns = np.flatnonzero((basis.degrees == 1) | (basis.degrees == 2))
    matrix = basis.matrix(covariates, rows)[:, columns]
    switches = [covariates[at].values[rows] == level for at, level in switch_columns(covariates, rows)]
    base = np.column_stack([np.ones(len(rows)), *switches]).astype(np.float32)
    seen = np.column_stack([block.seen[rows] for block in blocks]).astype(np.float32)
    residuals = seen - base @ np.linalg.lstsq(base, seen)[0]
    matrix -= matrix.mean(axis=0)
    squares, best = matrix**2, np.zeros((len(blocks), len(columns)))
    for subset in (np.ones(len(rows), bool), *switches, *(~each for each in switches)):
        some = (residuals * subset[:, None]).T
        best = np.maximum(best, (some @ matrix) ** 2 / (some**2 @ squares + 1))
    related = np.zeros((len(blocks), len(covariates)), dtype=bool)
    block, column = np.nonzero(best > 2 * np.log(len(columns) * (1 + 2 * len(switches)) + 1))
    related[block, basis.owners[columns[column]]] = True
    return related | [
        each.switch or (each.levels is not None and len(each.levels) > _MANY_LEVELS) for each in covariates
    ]
