"""A stratified sample of the incomplete rows that estimates the sum of their influence values well.

With N_h rows in stratum h, the variance S_h^2 of their values and the mean cost c_h, chasing n_h of them leaves

    sum over h of N_h^2 (1 / n_h - 1 / N_h) S_h^2,

which for a given cost is least where n_h is proportional to N_h S_h / sqrt(c_h) (Neyman 1934; Cochran 1977, 5.5). So
strata are split wherever that lowers the sum of N_h S_h sqrt(c_h) most.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

FEWEST_CHASED = 20
_CHASED_PER_STRATUM, _FEWEST_IN_STRATUM, _MOST_STRATA = 20, 4, 30
_LEAST_GAIN = 0.002
_FLOOR = 0.2
"""No chance is under this share of a simple random sample's, so that the other gaps can be estimated too."""


@dataclass(frozen=True, eq=False)
class Guess:
    """The mean and variance of each row's influence, given what is known of it."""

    means: np.ndarray
    variances: np.ndarray

    def take(self, rows: np.ndarray) -> Guess:
        return Guess(self.means[rows], self.variances[rows])

    def stratum_variances(self, strata: np.ndarray) -> np.ndarray:
        sizes = np.bincount(strata)
        first, second = (np.bincount(strata, each) / sizes for each in (self.means, self.variances + self.means**2))
        return np.maximum(second - first**2, 0)


@dataclass(frozen=True, eq=False)
class Allocation:
    """`strata` runs along the rows, and the others along the strata."""

    strata: np.ndarray
    sizes: np.ndarray
    n_chased: np.ndarray

    def variance(self, guess: Guess) -> float:
        return float(self.sizes * (self.sizes / self.n_chased - 1) @ guess.stratum_variances(self.strata))

    def draw(self, seed: int) -> np.ndarray:
        """Which rows are chosen: a simple random sample of each stratum."""
        order = np.lexsort((np.random.default_rng(seed).random(len(self.strata)), self.strata))
        ranks = np.argsort(order) - (np.cumsum(self.sizes) - self.sizes)[self.strata]
        return ranks < self.n_chased[self.strata]


def stratifications(guess: Guess, costs: np.ndarray, kinds: np.ndarray) -> Iterator[np.ndarray]:
    """Each has one stratum more than the last. The first split keeps the two `kinds` of row apart."""
    strata = np.zeros(len(costs), dtype=np.int8)
    yield strata
    if 0 < kinds.sum() < len(kinds):
        yield (strata := kinds.astype(np.int8))
    whole = np.sqrt(len(costs) * guess.stratum_variances(0 * strata)[0] * costs.sum())
    splits = [_best_split(guess, costs, np.flatnonzero(strata == each)) for each in range(strata.max() + 1)]
    while len(splits) < _MOST_STRATA:
        at = int(np.argmax([gain for gain, _ in splits]))
        gain, moved = splits[at]
        if gain <= _LEAST_GAIN * whole:
            return
        strata = strata.copy()
        strata[moved] = len(splits)
        splits[at] = _best_split(guess, costs, np.flatnonzero(strata == at))
        splits.append(_best_split(guess, costs, np.sort(moved)))
        yield strata


def _best_split(guess: Guess, costs: np.ndarray, rows: np.ndarray) -> tuple[float, np.ndarray]:
    """Its gain, and the rows on one side."""

    def burden(sums: np.ndarray) -> np.ndarray:
        count, first, second, cost = sums
        return np.sqrt(np.maximum(second - first**2 / count, 0) * cost)

    means, variances, best = guess.means[rows], guess.variances[rows], (0.0, rows[:0])
    columns = np.stack([np.ones(len(rows)), means, variances + means**2, costs[rows]])
    for key in (variances / costs[rows], means, costs[rows]):
        order = np.argsort(key, kind="stable")
        if len(ends := np.flatnonzero(np.diff(key[order]) > 1e-9 * np.abs(key).max())):
            sums = columns[:, order].cumsum(axis=1)
            gains = burden(sums[:, -1]) - burden(sums[:, ends]) - burden(sums[:, -1:] - sums[:, ends])
            if gains.max() > best[0]:
                best = float(gains.max()), rows[order[: ends[gains.argmax()] + 1]]
    return best


def allocate(choices: list[np.ndarray], guess: Guess, costs: np.ndarray, budget: float, scale: float = 1) -> Allocation:
    """With the finest of the `choices` of strata that the budget fills. Each row stands for `scale` rows."""
    for strata in reversed(choices[: max(int(budget / np.median(costs) / _CHASED_PER_STRATUM), 1)]):
        sizes = np.rint(scale * np.bincount(strata))
        unit_costs = np.bincount(strata, costs) / np.bincount(strata)
        least = np.clip(np.floor(_FLOOR * budget / (sizes @ unit_costs) * sizes), _FEWEST_IN_STRATUM, sizes)
        if least @ unit_costs <= budget / 2:
            break
    deviations = np.sqrt(guess.stratum_variances(strata))
    # Strata that do not bear on the gap share whatever the others cannot use.
    shares = sizes * np.maximum(deviations, 1e-6 * deviations.max() or 1) / np.sqrt(unit_costs)

    from scipy.optimize import brentq

    def counts(log_factor: float) -> np.ndarray:
        return np.clip(np.exp(log_factor) * shares, least, sizes)

    if sizes @ unit_costs <= budget:
        return Allocation(strata, sizes, sizes)
    ideal = counts(brentq(lambda each: counts(each) @ unit_costs - budget, -300, 300))
    n_chased = np.floor(ideal)
    order = np.argsort(n_chased - ideal, kind="stable")
    affordable = np.cumsum(unit_costs[order]) <= budget - n_chased @ unit_costs + 1e-6
    n_chased[order[affordable]] += 1
    return Allocation(strata, sizes, np.minimum(n_chased, sizes))
