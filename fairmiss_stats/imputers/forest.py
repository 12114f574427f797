"""MissForest (Stekhoven and Bühlmann 2012): each column is predicted from the others by a random forest, in turn."""

from dataclasses import dataclass

import numpy as np

from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.imputers.equations import ColumnModel
from fairmiss_stats.imputers.sweeping import Fitter, SweepingImputer
from fairmiss_stats.imputers.table import require_count
from fairmiss_stats.imputers.trees import LEVEL_BINS, NUMBER_BINS, add_votes, grow_tree, summarise_leaves

_MIN_LEAF = 5
_EARLY_SHARE = 4
_VOTES_AT_ONCE = 2**20


class MissForestImputer(SweepingImputer):
    """Fills each hole with a forest's mean, or its likeliest category.

    The last sweep grows `n_estimators` trees for each column, and earlier sweeps a quarter as many. A tree trains on
    at most `max_rows` rows.
    """

    def __init__(
        self, iterations: int = 3, *, n_estimators: int = 32, max_rows: int = 8_000, random_state: int | None = None
    ) -> None:
        self.iterations = iterations
        self.n_estimators = n_estimators
        self.max_rows = max_rows
        self.random_state = random_state

    def _fitter(self, matrix: np.ndarray, sizes: np.ndarray) -> Fitter:
        require_count("n_estimators", self.n_estimators)
        require_count("max_rows", self.max_rows)
        trees: dict[int | None, int] = dict.fromkeys(range(self.iterations - 1), -(-self.n_estimators // _EARLY_SHARE))
        return _Grower(
            _Bins.learn(matrix, sizes), np.isnan(matrix), trees, self.n_estimators, self.max_rows, self.seed_
        )


@dataclass(frozen=True, eq=False)
class _Bins:
    """`tables[j]` holds a number's bin edges, or each code's bin. Rare and unseen levels share the last bin."""

    sizes: np.ndarray
    tables: tuple[np.ndarray, ...]

    @classmethod
    def learn(cls, matrix: np.ndarray, sizes: np.ndarray) -> _Bins:
        tables = []
        for column, size in zip(matrix.T, sizes, strict=True):
            observed = column[~np.isnan(column)]
            if size:
                counts = np.bincount(observed.astype(np.intp), minlength=size + 1)
                tables.append(np.minimum(np.argsort(-counts, kind="stable").argsort(), LEVEL_BINS - 1))
            else:
                distinct, counts = np.unique(observed, return_counts=True)
                # Half by rows and half by distinct values, so that a mass of zeros does not use up the bins.
                position = (counts.cumsum() / counts.sum() + np.arange(len(counts)) / len(counts)) / 2
                cuts = np.flatnonzero(np.diff((position * NUMBER_BINS).astype(np.intp)))
                tables.append(((distinct[:-1] + distinct[1:]) / 2)[cuts if len(counts) > NUMBER_BINS else slice(None)])
        return cls(sizes, tuple(tables))

    def of(self, filled: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        bins = np.empty((len(columns), len(rows)), dtype=np.uint8)
        for feature, j in zip(bins, columns, strict=True):
            values = filled[rows, j]
            feature[:] = (
                self.tables[j][values.astype(np.intp)] if self.sizes[j] else self.tables[j].searchsorted(values)
            )
        return bins


@dataclass(frozen=True, eq=False)
class _Forest:
    bins: _Bins
    predictors: np.ndarray
    n_classes: int
    centre: float
    trees: list[tuple[np.ndarray, ...]]

    def __call__(self, filled: np.ndarray, rows: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        step = max(1, _VOTES_AT_ONCE // max(self.n_classes, 16))
        return np.concatenate(
            [self._predict(filled, rows[start : start + step]) for start in range(0, len(rows), step)]
        )

    def _predict(self, filled: np.ndarray, rows: np.ndarray) -> np.ndarray:
        bins, coded = self.bins.of(filled, rows, self.predictors), self.bins.sizes[self.predictors] > 0
        votes = np.zeros((len(rows), max(self.n_classes, 1)))
        for tree in self.trees:
            add_votes(votes, bins, coded, *tree)
        return votes.argmax(axis=1) if self.n_classes else self.centre + votes[:, 0] / len(self.trees)


@dataclass(frozen=True, eq=False)
class _Grower:
    bins: _Bins
    holes: np.ndarray
    early_trees: dict[int | None, int]
    n_trees: int
    max_rows: int
    seed: int

    def __call__(self, filled: np.ndarray, column: int, sweep: int | None) -> ColumnModel:
        rng = np.random.default_rng(derive_seed(self.seed, "forest", column, sweep))
        n_trees, n_classes = self.early_trees.get(sweep, self.n_trees), self.bins.sizes[column]
        observed = np.flatnonzero(~self.holes[:, column])
        if len(observed) > n_trees * self.max_rows:
            observed = np.sort(rng.choice(observed, n_trees * self.max_rows, replace=False))
        predictors = np.delete(np.arange(filled.shape[1]), column)
        target = filled[observed, column]
        bins, coded = self.bins.of(filled, observed, predictors), self.bins.sizes[predictors] > 0
        if n_classes:
            centre, values, labels = 0.0, np.ones(len(target)), target.astype(np.int32)
            slots = self.bins.of(filled, observed, np.array([column]))[0]
        else:
            centre = np.median(target)
            values, labels = target - centre, np.zeros(len(target), dtype=np.int32)
            slots = labels.astype(np.uint8)
        tries = int(np.ceil(1.5 * np.sqrt(len(predictors))))
        min_leaf = min(_MIN_LEAF, 1 + len(observed) // 50)
        trees: list[tuple[np.ndarray, ...]] = []
        for _ in range(n_trees):
            sample = rng.integers(len(observed), size=min(len(observed), self.max_rows))
            nodes, rules, order = grow_tree(
                bins.take(sample, axis=1),
                coded,
                values[sample],
                slots[sample],
                int(slots.max()) + 1,
                tries,
                min_leaf,
                rng,
            )
            trees.append((nodes, rules, *summarise_leaves(nodes, labels[sample[order]], values[sample[order]])))
        return _Forest(self.bins, predictors, n_classes, centre, trees)
