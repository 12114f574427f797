"""Cumulative hazards of one way in which follow-up ends: a relative risk in each interval, times a baseline.

    Lambda(t | V) = sum over the times u <= t of r(V, u's interval) a(u),    a = -log(1 - D / S) d / D

Of those at risk at u in the stratum, S is the sum of r, D that sum over the ones who end so at u, and d their number.
This is Kalbfleisch and Prentice's baseline where there are no ties. With r = 1, exp(-Lambda) is Kaplan-Meier's curve.
"""

from dataclasses import dataclass

import numpy as np

from fairmiss_stats.data.follow_up_times import End

_NEARLY_ALL = 1 - 1e-12


@dataclass(frozen=True, eq=False)
class RiskSets:
    """`times` are the distinct times of the `cases`. A row is at risk at the first `n_at_risk` of them, and has
    outlasted the first `n_outlasted`."""

    times: np.ndarray
    cases: np.ndarray
    n_at_risk: np.ndarray
    n_outlasted: np.ndarray

    @classmethod
    def of(cls, times: np.ndarray, ends: np.ndarray, end: End) -> RiskSets:
        cases = ends == end
        distinct = np.unique(times[cases])
        outlasted = np.searchsorted(distinct, times)
        if end is End.CENSORED:
            # Events come first, so a row with one is not at risk of censoring at that time.
            return cls(distinct, cases, outlasted + cases, outlasted)
        return cls(distinct, cases, np.searchsorted(distinct, times, side="right"), outlasted)

    def at_risk(self, values: np.ndarray) -> np.ndarray:
        """For each time, the sum over the rows at risk."""
        return _sums_beyond(self.n_at_risk, values, len(self.times))

    def outlasting(self, values: np.ndarray) -> np.ndarray:
        return _sums_beyond(self.n_outlasted, values, len(self.times))

    def ending(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.n_outlasted[self.cases], values[self.cases], len(self.times))

    def column_sums(self, weights: np.ndarray, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`at_risk` and `ending` of every weighted column at once. Each is times x columns."""
        from scipy.sparse import csc_array

        # A case's time is the last at which it is at risk, so one pass gives both.
        keys, n_rows = 2 * self.n_at_risk + self.cases, len(weights)
        by_key = csc_array((weights, keys, np.arange(n_rows + 1)), shape=(2 * len(self.times) + 2, n_rows)) @ matrix
        others, cases = by_key[2::2], by_key[3::2]
        return (others + cases)[::-1].cumsum(axis=0)[::-1], cases

    def baseline(self, weights: np.ndarray, risks: np.ndarray) -> np.ndarray:
        """Its increments, a."""
        ending = self.ending(weights * risks)
        share = np.minimum(ending / self.at_risk(weights * risks), _NEARLY_ALL)
        return -np.log1p(-share) * self.ending(weights) / ending


def _sums_beyond(counts: np.ndarray, values: np.ndarray, n_times: int) -> np.ndarray:
    return np.bincount(counts, values, n_times + 1)[::-1].cumsum()[::-1][1:]


def running(increments: np.ndarray) -> np.ndarray:
    """Sums of the first 0, 1, 2, ... along the first axis."""
    return np.concatenate([np.zeros((1, *increments.shape[1:])), increments.cumsum(axis=0)])


@dataclass(frozen=True, eq=False)
class CumulativeHazard:
    """Of one stratum's rows. `risks` is intervals x rows, and interval k begins at `times[starts[k]]`."""

    times: np.ndarray
    totals: np.ndarray
    starts: np.ndarray
    risks: np.ndarray

    @classmethod
    def of(cls, sets: RiskSets, weights: np.ndarray, risks: np.ndarray, edges: np.ndarray) -> CumulativeHazard:
        """`edges` are the times at which the intervals after the first begin."""
        starts = np.array([0, *np.searchsorted(sets.times, edges), len(sets.times)])
        increments = [sets.baseline(weights, each)[starts[k] : starts[k + 1]] for k, each in enumerate(risks)]
        return cls(sets.times, running(np.concatenate(increments)), starts, risks)

    def before(self, time: np.ndarray | float) -> np.ndarray:
        return self._of_first(np.searchsorted(self.times, time))

    def through(self, time: float) -> np.ndarray:
        return self._of_first(np.searchsorted(self.times, time, side="right"))

    def _of_first(self, n_times: np.ndarray | np.intp) -> np.ndarray:
        total = np.zeros(self.risks.shape[1])
        for risks, first, last in zip(self.risks, self.starts, self.starts[1:], strict=False):
            total += risks * (self.totals[np.clip(n_times, first, last)] - self.totals[first])
        return total


def kaplan_meier_weights(times: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """1 / G(T-) for each row, with G the Kaplan-Meier curve of censoring."""
    sets, ones = RiskSets.of(times, ends, End.CENSORED), np.ones(len(times))
    return np.exp(running(sets.baseline(ones, ones))[sets.n_outlasted])
