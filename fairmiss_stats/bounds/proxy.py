"""Bounds on each group's rates from probabilities b that are calibrated: P(group | b) = b.

A rate is S / (S + F), where S and F are the group's successes and failures. With s and f their indicators, Frechet's
limits (Kallus, Mao and Zhou 2022) are

    S <= E min(b, E[s | b])        F >= E max(0, b + E[f | b] - 1)

and give the rate's upper bound; the lower one swaps successes and failures. One group can take a bin's successes while
another takes its failures, so the ends of two groups are reached together, and bound their gap or ratio sharply.

Plugged into min and max, an estimate of E[s | b] would make the bounds too narrow. But for any h(b) and k(b) in {0, 1},

    S <= E[h b + (1 - h) s]        F >= E[k (b + f - 1)]

These are plain means. h and k are chosen on the other folds, so a poor choice only widens the bounds. The confidence
limit of S / F is Fieller's, after z^2 / 2 more successes as in Agresti and Coull (1998). Its variance also counts the
draw of each row's group from b, so that it holds the rate among these very rows too.

A row that lacks an outcome or a decision takes the one that pushes the bound out. So does a row with no b, its group.

Where some groups are known, those rows count as they are, and b is the mended probability. The bounds need only the
means of h * group and k * group over the other rows. So h b is corrected by the known rows' mean of h (group - b),
within strata of outcome, decision and b, and k b likewise. That removes the mending's error to first order, puts its
sampling error in the variance, and holds also where the group is known more often for the selected.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from fairmiss_stats.data.sample import Sample
from fairmiss_stats.inference.intervals import t_quantile
from fairmiss_stats.inference.proxy import ProbableGroups, possible_cells, row_states
from fairmiss_stats.inference.row_covariance import row_covariance
from fairmiss_stats.metrics import Span

_MOST_BINS = 40
_MOST_BANDS, _KNOWN_PER_BAND, _FEWEST_KNOWN_IN_STRATUM = 10, 50, 5
_N_STRATA = 9 * _MOST_BANDS


@dataclass(frozen=True, eq=False)
class ProxyBounds:
    """`totals` is 2 x groups x metrics x 2: for the lower and the upper end, the most of what pushes it out and the
    least of what holds it back. `unit` is the weight of one row, by group, and `credit` what a success counts for."""

    totals: np.ndarray
    covariances: np.ndarray
    unit: np.ndarray
    df: np.ndarray
    credit: np.ndarray

    def limits(self, conf_level: float) -> Span:
        """Groups x metrics. Each end is passed with a chance of at most half of 1 - `conf_level`."""
        z, unit = t_quantile((1 + conf_level) / 2, self.df)[:, None], self.unit[:, None]
        most, least = np.maximum(self.totals[..., 0], 0) + unit * z**2 / 2, self.totals[..., 1]
        # The greatest r with most - r least + z sd(most - r least) = 0 is a root of a r^2 - 2 b r + c.
        a = least**2 - z**2 * self.covariances[..., 1, 1]
        b = most * least - z**2 * self.covariances[..., 0, 1]
        c = most**2 - z**2 * (self.covariances[..., 0, 0] + unit**2 * z**2 / 2)
        root = np.maximum(b + np.sqrt(np.maximum(b**2 - a * c, 0)), 1e-300)
        inverse = np.where((a > 0) & (least > 0), np.maximum(a, 0), 0) / root
        return self.credit * inverse[0] / (1 + self.credit * inverse[0]), self.credit / (self.credit + inverse[1])


def mean_limits(bounds: Sequence[ProxyBounds], conf_level: float) -> Span:
    """For the mean rate over a learner's splits."""
    low, high = np.mean([each.limits(conf_level) for each in bounds], axis=0)
    return low, high


def proxy_bounds(sample: Sample, groups: ProbableGroups) -> ProxyBounds:
    family = sample.family
    successes = family.numerators > 0
    failures = (family.denominators > 0) & ~successes
    found = [_of_group(sample, groups, group, successes, failures) for group in range(len(sample.groups))]
    totals, covariances, units = zip(*found, strict=True)
    credit = family.numerators.max(axis=1)
    return ProxyBounds(np.stack(totals, axis=1), np.stack(covariances, axis=1), np.array(units), groups.df, credit)


def _of_group(
    sample: Sample, groups: ProbableGroups, group: int, successes: np.ndarray, failures: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    weights, states, possible = sample.design.weights, row_states(sample), possible_cells(sample)
    b, member, rows = groups.probabilities[group], groups.codes == group, np.arange(len(weights))
    strata = _Strata.of(groups, group, states)
    probable = strata.probable
    on_probable, on_members = weights * probable, weights * member
    on_anyone = weights * ((groups.codes < 0) & ~probable)
    residuals, draws = member - b, on_probable**2 * b * (1 - b)
    keys, state_shares = _state_shares(b, states, on_probable, groups.folds)

    @cache
    def end(pushes: tuple[bool, ...], holds: tuple[bool, ...]) -> tuple[np.ndarray, np.ndarray]:
        may_push, must_hold = possible[:, list(pushes)].any(axis=1), ~possible[:, ~np.array(holds)].any(axis=1)
        s, f = may_push[states], must_hold[states]
        h = (b <= (state_shares @ may_push)[keys]) & (b < 1)
        k = (b + (state_shares @ must_hold)[keys] > 1) | (b == 1)
        most = on_probable * np.where(h, b, s) + (on_members + on_anyone) * s + strata.carried_over(h, residuals)
        least = on_probable * k * (b + f - 1) + on_members * f + strata.carried_over(k, residuals)
        both = np.array([most, least])
        drawn = [[draws @ h, draws @ (h & k)], [draws @ (h & k), draws @ k]]
        return both.sum(axis=1), row_covariance(sample.design, rows, both.T) + drawn

    ends = [
        [end(tuple(pushes), tuple(holds)) for pushes, holds in zip(*sides, strict=True)]
        for sides in ((failures, successes), (successes, failures))
    ]
    totals, covariances = (np.array([[each[part] for each in side] for side in ends]) for part in (0, 1))
    carried, shares = weights * (1 + strata.odds), groups.shares[group]
    unit = carried**2 @ shares / (carried @ shares) if carried @ shares else float(weights.max())
    return totals, covariances, unit


def _state_shares(
    b: np.ndarray, states: np.ndarray, weights: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's key into the second array, which has the share of each state in the other folds of its bin of b.

    Bins are even on the arcsine scale. One more row, of the other folds' mean, gives an empty bin its shares.
    """
    n_bins, n_folds = int(np.clip(np.count_nonzero(weights) ** (1 / 3), 2, _MOST_BINS)), folds.max() + 1
    bins = np.minimum(n_bins * np.arcsin(np.sqrt(b)) / (np.pi / 2), n_bins - 1).astype(np.intp)
    keys = folds * n_bins + bins
    counts = np.bincount(9 * keys + states, weights, 9 * n_bins * n_folds).reshape(n_folds, n_bins, 9)
    others = counts.sum(axis=0) - counts
    others += others.sum(axis=1, keepdims=True) / np.maximum(others.sum(axis=(1, 2), keepdims=True), 1e-300)
    return keys, (others / np.maximum(others.sum(axis=2, keepdims=True), 1e-300)).reshape(-1, 9)


@dataclass(frozen=True, eq=False)
class _Strata:
    """The `known` rows stand for the `probable` ones of their stratum, at the `odds` of being one of those.

    In a stratum with hardly any known rows nothing checks the mending, so its rows are not `probable`: they may be in
    any group.
    """

    codes: np.ndarray
    known: np.ndarray
    probable: np.ndarray
    odds: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, groups: ProbableGroups, group: int, states: np.ndarray) -> _Strata:
        given, weights, b = groups.given.given, groups.design.weights, groups.given.values[group]
        probable, codes, odds = given & (groups.codes < 0), _MOST_BANDS * states, np.zeros(len(given))
        if groups.recalibration is None:
            return cls(codes, np.empty(0, dtype=np.intp), probable, odds, weights)
        known = groups.recalibration.rows
        for state, n_known in zip(*np.unique(states[known], return_counts=True), strict=True):
            rows, n_bands = given & (states == state), np.clip(n_known // _KNOWN_PER_BAND, 1, _MOST_BANDS)
            edges = np.quantile(b[rows], np.arange(1, n_bands) / n_bands, method="lower")
            codes[rows] += np.searchsorted(edges, b[rows])
        probable &= (np.bincount(codes[known], minlength=_N_STRATA) >= _FEWEST_KNOWN_IN_STRATUM)[codes]
        stood_for, standing = (np.bincount(codes[rows], weights[rows], _N_STRATA) for rows in (probable, known))
        odds[known] = stood_for[codes[known]] / standing[codes[known]]
        return cls(codes, known, probable, odds, weights)

    def carried_over(self, chosen: np.ndarray, residuals: np.ndarray) -> np.ndarray | float:
        """Each row's part, linearised, in the estimated total of the `chosen` residuals over the probable rows."""
        if not len(known := self.known):
            return 0.0
        codes, weights, values = self.codes[known], self.weights[known], chosen[known] * residuals[known]
        means = np.bincount(codes, weights * values, _N_STRATA)
        means /= np.maximum(np.bincount(codes, weights, _N_STRATA), 1e-300)
        parts = self.weights * self.probable * means[self.codes]
        parts[known] = weights * self.odds[known] * (values - means[codes])
        return parts
