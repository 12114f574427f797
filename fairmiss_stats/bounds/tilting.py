"""How far each rate moves when, given V, unusable rows may differ from usable ones by a factor of gamma.

The extreme distribution is a greedy fill over the four cells, or a quantile cut for a loss (Dorn and Guo 2023).
Both are estimated in the doubly robust form of Dorn, Guo and Kallus (2025), which is `aipw` at gamma = 1.
`sign` is +1 for the upper bound and -1 for the lower.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from fairmiss_stats.inference.augmentation import Augmentation, Entries
from fairmiss_stats.inference.influence import group_sums
from fairmiss_stats.metrics import Family

KNOTS = np.array([1, 1.1, 1.25, 1.5, 1.75, 2, 2.5, 3, 4, 5, 7, 10, 20, 50, 200, 1000])
"""Where a bound that needs a pass over the rows for each gamma is computed. Between them it is interpolated."""
_STEP = 0.005
_HALF_BINS = 1400
"""Expected shares are binned on the logit scale, so that one pass over the rows serves every gamma up to 1,000."""


class Tilt(Protocol):
    @property
    def entries(self) -> Entries: ...

    @property
    def n_groups(self) -> int: ...

    def rates(self, gammas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The lower and upper bounds, each gammas x groups x metrics."""

    def shares(self, some: Augmentation, gamma: float, sign: int) -> tuple[np.ndarray, np.ndarray]:
        """Each entry's numerator and denominator, for every metric."""


def interpolated(gammas: np.ndarray, known_at: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Along the first axis of `values`, linearly in log gamma."""
    blend = np.array([np.interp(np.log(gammas), np.log(known_at), unit) for unit in np.eye(len(known_at))])
    return np.tensordot(blend, values, axes=(0, 0))


def tilted(imputed: np.ndarray, missing: np.ndarray, capped: np.ndarray, factor: np.ndarray | float) -> np.ndarray:
    """The mass of a set of cells, multiplied by `factor` except where the rest, divided by it, sets the limit."""
    return np.where(capped, missing - (missing - imputed) / factor, imputed * factor)


@dataclass(frozen=True)
class CellTilt:
    entries: Entries
    n_groups: int
    family: Family

    @cached_property
    def _sets(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Metrics x cells, for successes and for failures; and what a success counts."""
        numerators, denominators = self.family.numerators, self.family.denominators
        return 1.0 * (numerators > 0), 1.0 * (denominators > numerators), numerators.max(axis=1)

    def rates(self, gammas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        successes, failures, credit = self._sets
        distinct, position = np.unique(np.vstack([successes, failures]), axis=0, return_inverse=True)
        masses = self._masses(distinct, gammas)[..., position.ravel()]
        gained, lost = credit * masses[..., : len(credit)], masses[::-1, ..., len(credit) :]
        with np.errstate(divide="ignore", invalid="ignore"):
            lower, upper = np.maximum(gained, 0) / (np.maximum(gained, 0) + np.maximum(lost, 0))
        return lower, upper

    def _masses(self, sets: np.ndarray, gammas: np.ndarray) -> np.ndarray:
        """(least, most) x gammas x groups x sets of cells."""
        n_bins = 2 * _HALF_BINS
        observed, binned = np.zeros((self.n_groups, len(sets))), np.zeros((2, len(sets), self.n_groups * n_bins))
        for block in self.entries.blocks():
            observed += group_sums(block.groups, block.observed, self.n_groups) @ sets.T
            for at, cells in enumerate(sets):
                share = np.clip((block.expected @ cells).astype(np.float32), 1e-6, 1 - 1e-6)
                bins = np.clip(np.log(share / (1 - share)) / _STEP + _HALF_BINS, 0, n_bins - 1).astype(np.intp)
                bins += n_bins * block.groups
                np.add.at(binned[0, at], bins, block.imputed @ cells)
                np.add.at(binned[1, at], bins, block.missing)
        imputed, missing = (each.reshape(len(sets), self.n_groups, n_bins).cumsum(axis=2).T for each in binned)
        factors = np.stack([1 / gammas, gammas])[:, :, None, None]
        last_free = np.rint(_HALF_BINS - 1 - np.log(factors[..., 0, 0]) / _STEP).astype(np.intp)
        capped = tilted(imputed[-1] - imputed[last_free], missing[-1] - missing[last_free], np.array(True), factors)
        return observed + factors * imputed[last_free] + capped

    def shares(self, some: Augmentation, gamma: float, sign: int) -> tuple[np.ndarray, np.ndarray]:
        successes, failures, credit = self._sets

        def mass(cells: np.ndarray, factor: float) -> np.ndarray:
            capped = some.expected @ cells.T >= 1 / (1 + factor)
            return some.observed @ cells.T + tilted(some.imputed @ cells.T, some.missing[:, None], capped, factor)

        gained = credit * mass(successes, gamma**sign)
        return gained, gained + mass(failures, gamma**-sign)


@dataclass(frozen=True)
class LossTilt:
    """Given V a loss is its expected value plus a scale times a residual, whose distribution the group shares.

    That model decides how sharp the bound is. With right weights the bound is valid without it.
    """

    entries: Augmentation
    n_groups: int
    family: Family

    @classmethod
    def of(cls, entries: Entries, n_groups: int, family: Family) -> LossTilt:
        return cls(Augmentation.of(entries), n_groups, family)

    def _scales(self, some: Augmentation) -> np.ndarray:
        return np.maximum(some.expected[:, [0, 1, 0]], self._least_scales * some.expected[:, 3:])

    @cached_property
    def _least_scales(self) -> np.ndarray:
        return np.maximum(0.1 * self.entries.expected[:, [0, 1, 0]].mean(axis=0), 1e-150)

    def _residuals(self, some: Augmentation) -> np.ndarray:
        seen = some.inverse_odds[:, None] > 0
        losses = np.divide(some.observed[:, :3], some.observed[:, 3:], out=some.expected[:, :3].copy(), where=seen)
        return np.divide(losses - some.expected[:, :3], self._scales(some), out=np.zeros_like(losses), where=seen)

    @cached_property
    def _distributions(self) -> dict[tuple[int, int], tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each group and metric: residuals in order, their cumulative weight, and their cumulative mean."""
        usable = self.entries.take(np.flatnonzero(self.entries.inverse_odds > 0))
        residuals, weights = self._residuals(usable), usable.inverse_odds[:, None] * self._scales(usable)
        order = np.argsort(usable.groups.astype(np.int16), kind="stable")
        members = np.split(order, np.cumsum(np.bincount(usable.groups, minlength=self.n_groups))[:-1])
        found = {}
        for group, at in np.ndindex(self.n_groups, 3):
            rows = members[group][np.argsort(residuals[members[group], at])]
            if len(rows):
                values, shares = residuals[rows, at], weights[rows, at] / weights[rows, at].sum()
                found[group, at] = values, np.append(0, shares.cumsum()), np.append(0, (shares * values).cumsum())
        return found

    def _cuts(self, gammas: np.ndarray, sign: int) -> tuple[np.ndarray, np.ndarray]:
        """Gammas x groups x metrics: the quantile at which the weight jumps, and the shift in the mean residual."""
        quantiles, shifts = np.zeros((2, len(gammas), self.n_groups, 3))
        factors = gammas**sign
        for (group, at), (values, weight, mean) in self._distributions.items():
            cut = factors / (1 + factors)
            below = np.interp(cut, weight, mean)
            quantiles[:, group, at] = values[np.minimum(np.searchsorted(weight[1:], cut), len(values) - 1)]
            shifts[:, group, at] = below / factors + (mean[-1] - below) * factors - mean[-1]
        return quantiles, shifts

    def rates(self, gammas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        entries = self.entries
        if self._regrouped is not None:
            lower, upper = (interpolated(gammas, KNOTS, self._regrouped[sign]) for sign in (-1, 1))
            return lower, upper
        totals = group_sums(entries.groups, entries.observed + entries.imputed, self.n_groups)
        unseen = group_sums(entries.groups, entries.missing[:, None] * self._scales(entries), self.n_groups)
        with np.errstate(divide="ignore", invalid="ignore"):
            lower, upper = ((totals[:, :3] + unseen * self._cuts(gammas, sign)[1]) / totals[:, 3:] for sign in (-1, 1))
        return lower, upper

    @cached_property
    def _regrouped(self) -> dict[int, np.ndarray] | None:
        """Where groups are unknown, a row is drawn to each group whose bound it pushes out. That depends on the
        bound itself, so each gamma starts from the last one's."""
        if (self.entries.expected[:, 3] == 1).all():
            return None
        found = {}
        for sign in (-1, 1):
            bounds = [np.zeros((self.n_groups, 3))]
            for gamma in KNOTS:
                shares = self._shares(self.entries, gamma, sign, bounds[-1])
                tops, sizes = (group_sums(self.entries.groups, each, self.n_groups) for each in shares)
                bounds.append(np.divide(tops, sizes, out=bounds[-1].copy(), where=sizes > 0))
            found[sign] = np.array(bounds[1:])
        return found

    def shares(self, some: Augmentation, gamma: float, sign: int) -> tuple[np.ndarray, np.ndarray]:
        bounds = None if self._regrouped is None else self.rates(np.array([gamma]))[sign > 0][0]
        return self._shares(some, gamma, sign, bounds)

    def _shares(
        self, some: Augmentation, gamma: float, sign: int, bounds: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        quantiles, shifts = (each[0, some.groups] for each in self._cuts(np.array([gamma]), sign))
        beyond, scales = self._residuals(some) - quantiles, self._scales(some)
        moved = beyond * (np.where(beyond > 0, gamma**sign, gamma**-sign) - 1)
        values = some.observed + some.imputed
        tops = values[:, :3] + scales * (some.missing[:, None] * shifts + some.inverse_odds[:, None] * (moved - shifts))
        if bounds is None:
            return tops, np.repeat(values[:, 3:], 3, axis=1)
        membership, mass = np.maximum(some.expected[:, 3:], 1e-300), some.imputed[:, 3:]
        means, tilted_means = some.expected[:, :3] / membership, (some.expected[:, :3] + scales * shifts) / membership
        factors = np.where(membership < 1, gamma ** (sign * np.sign(tilted_means - bounds[some.groups])), 1)
        capped = membership >= 1 / (1 + factors)
        gained = tilted(mass, some.missing[:, None], capped, factors) - mass
        corrections = (np.where(capped, 1 / factors, factors) - 1) * (some.imputed[:, :3] - mass * means)
        return tops + gained * tilted_means + corrections, values[:, 3:] + gained
