"""Two point estimates from group probabilities b. A row adds N and D to its group's rate, and has design weight w.

    proxy_weighted:  sum of w b_g (N - D theta_g) = 0     (Chen et al. 2019)
    proxy_linear:    sum of w b (N - D b' theta) = 0      (Elzayn et al.)

The second regresses on b among the rows in the denominator, and reads the fit at b = 1. Each row's influence is its
term in the equation, times the inverse of the derivative in theta. Where b was mended, so is the error of that fit.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairmiss_stats.data.design import Design
from fairmiss_stats.data.group_probabilities import GroupProbabilities
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.inference.estimate import Estimate, Status
from fairmiss_stats.inference.intervals import Limits, confidence_limits, t_quantile
from fairmiss_stats.inference.overlap import FEWEST_EFFECTIVE_ROWS, FEWEST_IN_DENOMINATOR
from fairmiss_stats.inference.recalibration import Recalibration
from fairmiss_stats.inference.row_covariance import row_covariance

WEIGHTED, LINEAR = PROXY_ESTIMATORS = ("proxy_weighted", "proxy_linear")
_STEP = 1e-5
_SINGULAR = 1e-10


@dataclass(frozen=True, eq=False)
class ProbableGroups:
    """All that is known of each row's group. `codes` is -1 where that is not the group itself."""

    given: GroupProbabilities
    codes: np.ndarray
    design: Design
    folds: np.ndarray

    @cached_property
    def recalibration(self) -> Recalibration | None:
        return Recalibration(self.given, self.codes, self.design, self.folds) if (self.codes >= 0).any() else None

    @cached_property
    def probabilities(self) -> np.ndarray:
        """Groups x rows, mended where some groups are known; 0 where there are none."""
        return np.nan_to_num(self.given.values if self.recalibration is None else self.recalibration.mended())

    def with_known(self, probabilities: np.ndarray) -> np.ndarray:
        members = self.codes == np.arange(len(probabilities))[:, None]
        return np.where(self.codes >= 0, members, np.nan_to_num(probabilities))

    @cached_property
    def shares(self) -> np.ndarray:
        """Groups x rows: the known group, or else the probabilities."""
        return self.with_known(self.probabilities)

    @cached_property
    def df(self) -> np.ndarray:
        """By group: the design's, but no more than the group's effective number of clusters allows."""
        design = self.design
        df = np.full(len(self.shares), float(design.degrees_of_freedom))
        if design.clusters is not None:
            sums = np.array([np.bincount(design.clusters, design.weights * each) for each in self.shares])
            df = np.minimum(df, sums.sum(axis=1) ** 2 / np.maximum((sums**2).sum(axis=1), 1e-300) - 1)
        return np.maximum(df, 1)


def row_states(sample: Sample) -> np.ndarray:
    """What is known of each row: 3 * outcome + prediction, with 2 for unknown."""
    return (3 * np.nan_to_num(sample.outcome, nan=2) + np.nan_to_num(sample.prediction, nan=2)).astype(np.intp)


def possible_cells(sample: Sample) -> np.ndarray:
    """States x cells."""
    values = np.array([0, 1, np.nan])
    return sample.family.possible_terms(np.repeat(values, 3), np.tile(values, 3))


def _by_state(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Metrics x states: N and D, which are 0 in a state that leaves either open."""
    family, possible = sample.family, possible_cells(sample)
    both = np.where(possible, np.stack([family.numerators, family.denominators])[:, :, None], np.nan)
    settled = (np.nanmin(both, axis=3) == np.nanmax(both, axis=3)).all(axis=0)
    numerators, denominators = np.nanmax(both, axis=3) * settled
    return numerators, denominators


def expected_counts(sample: Sample, groups: ProbableGroups, weights: np.ndarray) -> np.ndarray:
    """Groups x metrics: the expected weight of the rows that are known to be in each denominator."""
    states, counted = row_states(sample), _by_state(sample)[1] > 0
    return np.array([np.bincount(states, weights * each, 9) for each in groups.shares]) @ counted.T


def are_thin(sizes: np.ndarray) -> np.ndarray:
    """From the effective sizes, groups x metrics."""
    return (sizes < FEWEST_IN_DENOMINATOR) | (sizes.max(axis=1, keepdims=True) < FEWEST_EFFECTIVE_ROWS)


def _never_seen(sample: Sample, present: np.ndarray) -> np.ndarray:
    """By metric: whether it leaves out rows of a kind that is never complete, such as the refused where only the
    approved have an outcome. `present` says which states occur."""
    possible = possible_cells(sample)
    seen = possible[present & (possible.sum(axis=1) == 1)].any(axis=0)
    left_out = (_by_state(sample)[1] == 0) & (sample.family.denominators @ possible.T > 0)
    return (left_out & present & ~(possible & seen).any(axis=1)).any(axis=1)


def _solve(estimator: str, shares: np.ndarray, weights: np.ndarray, states: np.ndarray, sample: Sample) -> np.ndarray:
    """Metrics x groups x (1 + groups): the rates, and beside them the inverse of the equations' derivative."""
    numerators, denominators = _by_state(sample)
    n_groups, weighted = len(shares), shares * weights
    totals = np.array([np.bincount(states, each, 9) for each in weighted])
    products = np.zeros((9, n_groups, n_groups))
    for state in np.flatnonzero(totals.any(axis=0)):
        rows = states == state
        products[state] = np.diag(totals[:, state]) if estimator == WEIGHTED else weighted[:, rows] @ shares[:, rows].T
    derivatives = np.einsum("ms,sgh->mgh", denominators, products)
    inverses = np.linalg.pinv(derivatives, rtol=_SINGULAR, hermitian=True)
    # A rate is estimable only where its group's unit vector lies in the span of the rows' probabilities.
    estimable = np.abs(np.einsum("mgh,mhg->mg", inverses, derivatives) - 1) < 1e-6
    rates = np.einsum("mgh,mh->mg", inverses, numerators @ totals.T)
    return np.dstack([rates, np.where(estimable[:, :, None], inverses, np.nan)])


def proxy_estimate(estimator: str, sample: Sample, groups: ProbableGroups) -> Estimate:
    """From the rows that have a group or a probability, and the values that each metric needs."""
    weights, states, shares, mending = sample.design.weights, row_states(sample), groups.shares, groups.recalibration
    solved = _solve(estimator, shares, weights, states, sample)
    rates, inverses, estimable = solved[:, :, 0], np.nan_to_num(solved[:, :, 1:]), ~np.isnan(solved[:, :, 1]).T
    if mending is not None:
        shifts = _STEP * np.eye(2 * len(shares)).reshape(-1, len(shares), 2)
        moved = (_solve(estimator, groups.with_known(mending.mended(each)), weights, states, sample) for each in shifts)
        slopes = np.array([(each[:, :, 0] - rates) / _STEP for each in moved])
    covariances, weighted, rows = [], shares * weights, np.arange(len(weights))
    for at, (numerator, denominator) in enumerate(zip(*_by_state(sample), strict=True)):
        fitted = rates[at][:, None] if estimator == WEIGHTED else rates[at] @ shares
        influence = inverses[at] @ (weighted * (numerator[states] - denominator[states] * fitted))
        if mending is not None:
            influence[:, mending.rows] += (mending.influence @ slopes[:, at]).T
        covariances.append(row_covariance(sample.design, rows, influence.T))

    sizes = expected_counts(sample, groups, weights) ** 2
    sizes /= np.maximum(expected_counts(sample, groups, weights**2), 1e-300)
    estimable &= ~_never_seen(sample, np.bincount(states, weighted.sum(axis=0), 9) > 0)
    values, none = np.where(estimable, rates.T, np.nan), np.zeros(sizes.shape)
    # A group that drew no events still has variance, so it gets half a row of each kind, as in Jeffreys' prior.
    padded = (np.clip(rates.T, 0, 1) * sizes + 0.5) / (sizes + 1)
    return Estimate(
        family=sample.family,
        levels=sample.groups.names,
        values=values,
        covariance=np.dstack(covariances),
        status=np.select([~estimable, are_thin(sizes)], [Status.UNDEFINED, Status.THIN], Status.OK),
        df=none + groups.df[:, None],
        sizes=sizes,
        unvaried=np.isclose(values, 0) | np.isclose(values, 1),
        unseen_shift=padded - np.clip(rates.T, 0, 1),
        unseen_variance=0.5 * (padded**2 + (1 - padded) ** 2) / (sizes + 1) ** 2,
        slack=none,
        skewness=none,
        shortfall=sizes,
        influence=(None,) * len(rates),
    )


def proxy_limits(estimator: str, estimate: Estimate, conf_level: float) -> Limits:
    """A regression's fit at b = 1 can leave 0 to 1, and its error need not shrink near them, so it has a t interval.
    Where events are rare that is too short, so it reaches at least as far as Wilson's would with the groups known."""
    if estimator == WEIGHTED:
        return confidence_limits(estimate, conf_level)
    values, reach = estimate.values, t_quantile((1 + conf_level) / 2, estimate.df) * estimate.std_errors
    inside = np.clip(values, 0, 1)
    wilson = confidence_limits(estimate, conf_level, inside, inside * (1 - inside) / np.maximum(estimate.sizes, 1))
    return Limits(values, np.minimum(wilson.low, values - reach), np.maximum(wilson.high, values + reach), wilson.slack)
