"""MissForest (Stekhoven and Bühlmann 2012): each column is predicted from the others by a random forest, in turn.

A noisy column is predicted as well by coarse trees on a few thousand rows as by any, and a smooth one needs fine trees
on all of them. So each column's trees are made finer for as long as that may lower their error on held-out rows. A few
pilot trees tell that. If the errors of K trees in a row have the mean e and the variance s^2, a forest of T trees has
the expected squared error e^2 - s^2 (1 / K - 1 / T) there.

The search for a split keeps m = 64 sums. A tree deals more classes than that among the sums at random. Two classes then
share one with a chance c of about 1 / m, so the expected Gini impurity of every node is 1 - c times its true one.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from fairmiss_stats.base.chunks import chunked
from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.base.validation import Count, checked
from fairmiss_stats.imputers.bins import LEVEL_BINS, Bins
from fairmiss_stats.imputers.equations import ColumnModel
from fairmiss_stats.imputers.sweeping import Fitter, SweepingImputer
from fairmiss_stats.imputers.trees import add_votes, grow_tree, summarise_leaves

_IN_BAG = 0.632
"""The share of the rows that a bootstrap sample would hold."""
_COARSE_ROWS, _COARSE_LEAF, _FINE_LEAF = 4_000, 5, 2
_COARSE_BREADTH, _BREADTH = 1.0, 1.5
_MORE_ROWS = 5
_PILOT_TREES, _PILOT_ROWS, _LEAST_GAIN = 3, 3_000, 0.04
_MOST_PREDICTORS, _SCREENING_TREES, _SCREENING_LEAVES = 40, 16, 25
_EARLY_SHARE = 6
_VOTES_AT_ONCE = 2**20

Tree = tuple[np.ndarray, ...]


class MissForestImputer(SweepingImputer):
    """Fills each hole with a random forest's mean, or its likeliest category.

    Parameters
    ----------
    iterations : int, default 3
        The number of sweeps through the columns.
    n_estimators : int, default 28
        The trees for each column in the last sweep. Earlier sweeps grow a sixth as many.
    max_rows : int, optional
        A tree trains on as many rows as its column gains from, and on at most this many.
    random_state : int, optional
        One seed gives one result.

    Examples
    --------
    >>> import fairmiss_stats as fm
    >>> people = fm.read("adult", columns=["age", "sex", "workclass"]).head(200)
    >>> filled = fm.MissForestImputer(random_state=1).fit_transform(people)
    >>> int(people["workclass"].count()), int(filled["workclass"].count())
    (190, 200)
    """

    def __init__(
        self,
        iterations: int = 3,
        *,
        n_estimators: int = 28,
        max_rows: int | None = None,
        random_state: int | None = None,
    ) -> None:
        self.iterations = iterations
        self.n_estimators = n_estimators
        self.max_rows = max_rows
        self.random_state = random_state

    def _fitter(self, matrix: np.ndarray, sizes: np.ndarray) -> Fitter:
        max_rows = len(matrix) if self.max_rows is None else checked(Count, self.max_rows, "max_rows")
        n_trees = checked(Count, self.n_estimators, "n_estimators")
        early_trees: dict[int | None, int] = dict.fromkeys(range(self.n_iter_ - 1), -(-n_trees // _EARLY_SHARE))
        return _Grower(Bins.learn(matrix, sizes), np.isnan(matrix), early_trees, n_trees, max_rows, self.seed_)


@dataclass(frozen=True, eq=False)
class _Forest:
    bins: Bins
    predictors: np.ndarray
    n_classes: int
    centre: float
    trees: list[Tree]

    def __call__(self, filled: np.ndarray, rows: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        size = max(1, _VOTES_AT_ONCE // max(self.n_classes, 16))
        return np.concatenate([self._predict(filled, some) for some in chunked(rows, size)])

    def _predict(self, filled: np.ndarray, rows: np.ndarray) -> np.ndarray:
        bins, coded = self.bins.of(filled, rows, self.predictors), self.bins.sizes[self.predictors] > 0
        votes = _votes(self.trees, bins, coded, self.n_classes)
        return votes.argmax(axis=1) if self.n_classes else self.centre + votes[:, 0] / len(self.trees)


def _votes(trees: list[Tree], bins: np.ndarray, coded: np.ndarray, n_classes: int) -> np.ndarray:
    votes = np.zeros((bins.shape[1], max(n_classes, 1)))
    for tree in trees:
        add_votes(votes, bins, coded, *tree)
    return votes


@dataclass(frozen=True)
class _Grain:
    """The rows that a tree trains on, and the fewest in a leaf. Of p predictors a split tries `breadth` x sqrt(p)."""

    n_rows: int
    min_leaf: int
    breadth: float = _BREADTH


@dataclass(frozen=True, eq=False)
class _Training:
    """A column's observed rows. Row i adds `values[i]` to the sum of its class `labels[i]`, or of class 0 for a number.
    The search for a split has a sum for each of the `slots`."""

    bins: np.ndarray
    coded: np.ndarray
    values: np.ndarray
    labels: np.ndarray
    slots: np.ndarray

    def trees(self, n_trees: int, grain: _Grain, rows: np.ndarray, rng: np.random.Generator) -> list[Tree]:
        tries, n_slots, trees = int(np.ceil(grain.breadth * np.sqrt(len(self.bins)))), int(self.slots.max()) + 1, []
        n_classes = int(self.labels.max()) + 1
        for _ in range(n_trees):
            sample = rng.choice(rows, min(grain.n_rows, len(rows)), replace=False, shuffle=False)
            bins, values, slots = self.bins.take(sample, axis=1), self.values[sample], self.slots[sample]
            if n_classes > LEVEL_BINS:
                slots = (rng.permutation(n_classes) % n_slots).astype(np.uint8)[self.labels[sample]]
            nodes, rules, order = grow_tree(bins, self.coded, values, slots, n_slots, tries, grain.min_leaf, rng)
            trees.append((nodes, rules, *summarise_leaves(nodes, self.labels[sample[order]], values[order])))
        return trees

    def most_used(self, rng: np.random.Generator) -> np.ndarray:
        """The predictors that small trees split on most, and earliest."""
        rows = np.arange(len(self.values))
        n_rows = min(int(np.ceil(_IN_BAG * len(rows))), _COARSE_ROWS)
        uses = np.zeros(len(self.bins))
        for nodes, *_ in self.trees(_SCREENING_TREES, _Grain(n_rows, 1 + n_rows // _SCREENING_LEAVES), rows, rng):
            inner = np.flatnonzero(nodes[:, 0] >= 0)
            np.add.at(uses, nodes[inner, 0], (1 + inner) ** -0.5)
        return np.sort(np.argsort(-uses, kind="stable")[:_MOST_PREDICTORS])

    def best_grain(self, grains: list[_Grain], n_trees: int, rng: np.random.Generator) -> _Grain:
        if len(grains) == 1:
            return grains[0]
        n_classes = int(self.labels.max()) + 1
        n_held = min(len(self.values) // 4, _PILOT_ROWS, 1 + _VOTES_AT_ONCE // n_classes)
        held, rest = np.split(rng.permutation(len(self.values)), [n_held])
        bins, truth = self.bins.take(held, axis=1), np.zeros((n_held, n_classes))
        truth[np.arange(n_held), self.labels[held]] = self.values[held]

        def losses(grain: _Grain) -> np.ndarray:
            trees = self.trees(_PILOT_TREES, grain, rest, rng)
            misses = np.array([_votes([tree], bins, self.coded, n_classes) - truth for tree in trees])
            between_trees = misses.var(axis=0, ddof=1) * (1 / _PILOT_TREES - 1 / n_trees)
            return (misses.mean(axis=0) ** 2 - between_trees).sum(axis=1)

        best, before = grains[0], losses(grains[0])
        for grain in grains[1:]:
            gains = before - (after := losses(grain))
            # A few large errors can hide a gain, so the finer trees have the benefit of the doubt.
            if gains.mean() + gains.std() / np.sqrt(n_held) <= _LEAST_GAIN * before.mean():
                break
            best, before = grain, after
        return best


def _grains(n_observed: int, max_rows: int) -> Iterator[_Grain]:
    """From coarse to fine."""
    most = min(int(np.ceil(_IN_BAG * n_observed)), max_rows)
    grain = _Grain(min(most, _COARSE_ROWS), min(_COARSE_LEAF, 1 + n_observed // 50), _COARSE_BREADTH)
    yield grain
    while _MORE_ROWS * grain.n_rows < most:
        yield (grain := _Grain(_MORE_ROWS * grain.n_rows, _FINE_LEAF))
    if grain.n_rows < most or grain.min_leaf > _FINE_LEAF:
        yield _Grain(most, min(grain.min_leaf, _FINE_LEAF))


@dataclass(frozen=True, eq=False)
class _Grower:
    """A column's predictors and grain are chosen when its first forest is grown."""

    bins: Bins
    holes: np.ndarray
    early_trees: dict[int | None, int]
    n_trees: int
    max_rows: int
    seed: int
    _chosen: dict[int, tuple[np.ndarray, _Grain]] = field(default_factory=dict)

    def __call__(self, filled: np.ndarray, column: int, sweep: int | None) -> ColumnModel:
        rng = np.random.default_rng(derive_seed(self.seed, "forest", column, sweep))
        n_trees, n_classes = self.early_trees.get(sweep, self.n_trees), self.bins.sizes[column]
        observed = np.flatnonzero(~self.holes[:, column])
        predictors, grain = self._chosen.get(column) or (np.delete(np.arange(filled.shape[1]), column), None)
        if grain and len(observed) > n_trees * grain.n_rows:
            observed = np.sort(rng.choice(observed, n_trees * grain.n_rows, replace=False))
        target = filled[observed, column]
        bins, coded = self.bins.of(filled, observed, predictors), self.bins.sizes[predictors] > 0
        if n_classes:
            centre, slots = 0.0, self.bins.of(filled, observed, np.array([column]))[0]
            training = _Training(bins, coded, np.ones(len(target)), target.astype(np.int32), slots)
        else:
            centre, labels = np.median(target), np.zeros(len(target), dtype=np.int32)
            training = _Training(bins, coded, target - centre, labels, labels.astype(np.uint8))
        if grain is None:
            if len(predictors) > _MOST_PREDICTORS:
                kept = training.most_used(rng)
                predictors, training = predictors[kept], replace(training, bins=bins[kept], coded=coded[kept])
            grain = training.best_grain(list(_grains(len(observed), self.max_rows)), self.n_trees, rng)
            self._chosen[column] = predictors, grain
        trees = training.trees(n_trees, grain, np.arange(len(observed)), rng)
        return _Forest(self.bins, predictors, n_classes, centre, trees)
