"""With the model at hand, a row that lacks some features still says much about its prediction.

Let m_r be the mean of a row's terms over draws of the features that pattern r hides, and pi_r that pattern's chance.

    row's value = m_r                                                  if its pattern is r
                = terms + sum over r of (pi_r / pi_complete) (terms - m_r)   if it is complete

The sum is the imputer's error on a complete row that is masked as the others were, and is drawn by Monte Carlo. The
mean is unbiased when the chances are right, however poor the imputer.

With many incomplete features, complete rows are too few to carry that correction. The features are then cut into
batches, and each batch is corrected on the rows that are complete in it. That removes the imputer's bias to first
order: what remains is the product of its errors in two batches, in the rows that lack something from both.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fairmiss_stats.base.chunks import chunk_slices
from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.base.threads import thread_map
from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.data.folds import assign_folds
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.nuisance.feature_hazards import BlockHazard, fit_block_hazards
from fairmiss_stats.nuisance.feature_imputer import FeatureImputer, fit_feature_imputer, normal_scores
from fairmiss_stats.nuisance.hazards import settled_hazard
from fairmiss_stats.nuisance.stages import Stage

_LEAST_COMPLETE_SHARE = 0.4
_FEWEST_BLOCKS_IN_BATCH = 3
_DRAWS_RANGE = (3, 8)
_SCORED_CELLS = 20_000_000
_CELLS_AT_ONCE = 2_000_000
_ROWS_FOR_TWO_FOLDS = 3000
_UNSEEN_DRAWS = 0.25

Score = Callable[[np.ndarray, dict[Any, np.ndarray]], np.ndarray]
"""The model's predictions and scores (2 x rows) for some rows, with the named features taken from other rows."""


@dataclass(frozen=True, eq=False)
class IncompleteFeatures:
    """`blocks` are in order. `columns` names their features, in the order in which the blocks show them."""

    blocks: tuple[Stage, ...]
    columns: tuple[Any, ...]
    n_features: int
    score: Score
    rough_prediction: np.ndarray
    """Made after a simple fill, so known for every row."""


class Draws(NamedTuple):
    """The same `values`, as each row's shares at the scores that it drew. Empty where the model has no score."""

    rows: np.ndarray
    predictions: np.ndarray
    scores: np.ndarray
    shares: np.ndarray


@dataclass(frozen=True, eq=False)
class Fillings:
    """`values` are the rows' values above, and `means` those before the correction. For sensitivity bounds,
    `expected` has an incomplete row's terms as the imputer sees them, and a complete row's once it is masked.

    `chances` are those of having every feature. `batches` has, for each batch, who is complete in it and their chance.
    """

    values: np.ndarray
    means: np.ndarray
    expected: np.ndarray
    chances: np.ndarray
    batches: list[tuple[np.ndarray, np.ndarray]]
    draws: Draws


def fill_features(
    sample: Sample,
    features: IncompleteFeatures,
    context: Sequence[Covariate],
    reached: np.ndarray,
    weights: np.ndarray,
    seed: int,
) -> Fillings:
    """For the rows that have `reached` this far. `weights` make them stand for all rows, which the models must do."""
    blocks, n_rows, rng = features.blocks, len(reached), np.random.default_rng(derive_seed(seed, "fillings"))
    block_of = np.repeat(np.arange(len(blocks)), [len(block.shows) for block in blocks])
    scores = np.column_stack([normal_scores(x, b.seen, features.rough_prediction) for b in blocks for x in b.shows])
    holes, shown = ~np.column_stack([block.seen for block in blocks]), [block.as_seen for block in blocks]
    settled = [settled_hazard(block.seen, reached, context, by_level=True) for block in blocks]
    modelled = [np.isnan(each) for each in settled]
    n_folds = 2 if reached.sum() >= _ROWS_FOR_TWO_FOLDS or len(blocks) > 5 else 5
    folds = assign_folds(n_rows, n_folds, derive_seed(seed, "feature folds"))
    # Sampling in proportion to the weights takes the place of weighted fits.
    kept = reached & (rng.random(n_rows) * np.quantile(weights[reached], 0.9) < weights)

    def fit(fold: int) -> tuple[FeatureImputer, list[BlockHazard]]:
        training, own_seed = kept & (folds != fold), derive_seed(seed, "features", fold)
        imputer = fit_feature_imputer(scores, context, np.flatnonzero(training), np.random.default_rng(own_seed))
        return imputer, fit_block_hazards(blocks, shown, context, modelled, training, own_seed)

    batches = batches_of(holes[reached])
    complete = [reached & ~holes[:, batch].any(axis=1) for batch in batches]
    work = (reached & holes.any(axis=1)).sum() + sum(each.sum() * (1 - each.sum() / reached.sum()) for each in complete)
    n_draws = int(np.clip(_SCORED_CELLS / max(work * features.n_features, 1), *_DRAWS_RANGE))
    values, means, expected = np.zeros((3, len(sample.family.error), n_rows)).transpose(0, 2, 1)
    chances, size = np.ones((len(batches), n_rows)), max(_CELLS_AT_ONCE // (n_draws * len(block_of)), 100)
    drawn = [Draws(np.empty(0, dtype=np.intp), *np.empty((3, 0)))]
    for fold, (imputer, hazards) in enumerate(thread_map(fit, range(n_folds), "Modelling the features")):
        held = np.flatnonzero(reached & (folds == fold))
        for rows in (held[at] for at in chunk_slices(len(held), size)):
            draws = _Draws(sample, features, imputer, block_of, rows, holes[rows], n_draws, rng)
            fixed = np.column_stack([each[rows] for each in settled])
            own = np.where(np.isnan(fixed), np.column_stack([hazard.predict(rows) for hazard in hazards]), fixed)
            values[rows] = means[rows] = draws.mean_terms
            expected[rows] = draws.smoothed_terms()
            for at, batch in enumerate(batches):
                # As at any stage, a row's chance runs only as far as its first hole.
                beyond = holes[rows][:, batch].cumsum(axis=1) > holes[rows][:, batch]
                chances[at, rows] = np.where(beyond, 1, own[:, batch]).prod(axis=1)
                weights_of = 1 / np.where(complete[at][rows], chances[at, rows], 1)
                errors, masked, terms = draws.errors(
                    complete[at][rows], weights_of, batch, hazards, own, np.isnan(fixed)
                )
                values[rows] += errors
                whole = ~holes[rows[masked]].any(axis=1)
                expected[rows[masked[whole]]] = terms[whole]
            drawn += draws.shares() if sample.scored else []
    by_batch = list(zip(complete, chances, strict=True))
    all_drawn = Draws(*map(np.concatenate, zip(*drawn, strict=True)))
    return Fillings(values, means, expected, chances.prod(axis=0), by_batch, all_drawn)


def batches_of(holes: np.ndarray) -> list[np.ndarray]:
    """Runs of blocks. One ends before too few rows are complete in it, unless later blocks are lost along with it:
    the rows that lack something from one batch need rows like them that are complete in the next."""
    holes = holes[:: 1 + len(holes) // 50_000]
    starts, whole = [0], np.ones(len(holes), dtype=bool)
    for at in range(holes.shape[1]):
        full = at - starts[-1] >= _FEWEST_BLOCKS_IN_BATCH and (whole & ~holes[:, at]).mean() < _LEAST_COMPLETE_SHARE
        if full and not whole.all():
            later = ~holes[:, at:]
            if (later[~whole].mean(axis=0) >= later.mean(axis=0) / 2).all():
                starts.append(at)
                whole[:] = True
        whole &= ~holes[:, at]
    return np.split(np.arange(holes.shape[1]), starts[1:])


class _Draws:
    """Several draws of some rows' missing features. Draw d of the i-th row is at i * n_draws + d."""

    def __init__(
        self,
        sample: Sample,
        features: IncompleteFeatures,
        imputer: FeatureImputer,
        block_of: np.ndarray,
        rows: np.ndarray,
        holes: np.ndarray,
        n_draws: int,
        rng: np.random.Generator,
    ) -> None:
        self._sample, self._features, self._imputer, self._block_of = sample, features, imputer, block_of
        self._rows, self._holes, self._n_draws, self._rng = rows, holes, n_draws, rng
        self._means, self._noise = imputer.means(rows), imputer.normal.noise(len(rows) * n_draws, rng)
        self._terms = np.repeat(sample.terms(rows), n_draws, axis=0)
        incomplete = np.flatnonzero(np.repeat(holes.any(axis=1), n_draws))
        own_scores = sample.scores[rows] if sample.scored else np.nan
        self._outputs = np.repeat(np.stack(np.broadcast_arrays(sample.prediction[rows], own_scores)), n_draws, axis=1)
        self._terms[incomplete], self._outputs[:, incomplete] = self._scored(incomplete, holes[incomplete // n_draws])
        self._shares, self._masked = np.full(len(rows) * n_draws, 1 / n_draws), list[Draws]()
        self.mean_terms = self._terms.reshape(len(rows), n_draws, -1).mean(axis=1)

    def _scored(self, draws: np.ndarray, holes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        at = draws // self._n_draws
        rows = self._rows[at]
        sources = self._imputer.draw(rows, self._means[at], holes[:, self._block_of], self._noise[draws])
        outputs = self._features.score(rows, dict(zip(self._features.columns, sources.T, strict=True)))
        return self._sample.family.terms(self._sample.outcome[rows], outputs[0]), outputs

    def shares(self) -> list[Draws]:
        """A complete row's draws are all alike, so they count as one."""
        shares, complete = self._shares.reshape(-1, self._n_draws).copy(), ~self._holes.any(axis=1)
        shares[complete, 0], shares[complete, 1:] = shares[complete].sum(axis=1), 0
        kept = np.flatnonzero(shares)
        predictions, scores = self._outputs[:, kept]
        return [Draws(self._rows[kept // self._n_draws], predictions, scores, shares.ravel()[kept]), *self._masked]

    def smoothed_terms(self) -> np.ndarray:
        """A few draws that all agree do not show that no other prediction is possible, so a part of one more is
        given to the prediction of some other row."""
        others = self._features.rough_prediction[self._rng.permutation(self._rows)]
        share = _UNSEEN_DRAWS / self._n_draws
        return (1 - share) * self.mean_terms + share * self._sample.family.terms(
            self._sample.outcome[self._rows], others
        )

    def errors(
        self,
        complete: np.ndarray,
        weights: np.ndarray,
        batch: np.ndarray,
        hazards: Sequence[BlockHazard],
        chances: np.ndarray,
        modelled: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Masks the rows that are `complete` in the batch, block by block. Gives each row's mean of terms less masked
        terms, times its weight; and for each draw that hid something, its row's position and its terms."""
        draws = np.flatnonzero(np.repeat(complete, self._n_draws))
        at = draws // self._n_draws
        hidden = np.zeros((len(draws), self._holes.shape[1]), dtype=bool, order="F")
        for block in batch:
            chance = chances[at, block]
            changed = np.flatnonzero(hazards[block].reacts_to(hidden) & modelled[at, block])
            chance[changed] = hazards[block].predict_hiding(self._rows[at[changed]], hidden[changed])
            hidden[:, block] = self._rng.random(len(draws)) >= chance
        masked = hidden.any(axis=1)
        draws, at = draws[masked], at[masked]
        terms, outputs = self._scored(draws, self._holes[at] | hidden[masked])
        self._shares[draws] += weights[at] / self._n_draws
        self._masked.append(Draws(self._rows[at], outputs[0], outputs[1], -weights[at] / self._n_draws))
        sums = [np.bincount(at, each, len(self._rows)) for each in (self._terms[draws] - terms).T]
        return np.column_stack(sums) * (weights / self._n_draws)[:, None], at, terms
