"""How far each metric of a score moves in the model of `tilting`.

Where only outcomes are unknown, the model lets an unseen row's probability m of a positive outcome rise to

    min(gamma m, 1 - (1 - m) / gamma)

or fall likewise, and each extreme has every row at one of its two limits. The Brier score rises with the outcome
below a score of 1/2 and falls above it, and observed over expected always rises. For the AUC, rows rise on one side of
a cut in the score and fall on the other, as in `worst_case_auc`, and the best cut is found by a scan.

Net benefit is a function of the confusion cells, so it has a bound whatever is unknown. The slope has none here.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairmiss_stats.bounds.sensitivity import effects_of, no_effects
from fairmiss_stats.bounds.tilting import KNOTS, CellTilt, interpolated, tilted
from fairmiss_stats.bounds.worst_case_auc import centred_ranks, least_per_pair
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.inference.augmentation import Augmentation, Entries
from fairmiss_stats.inference.influence import group_sums
from fairmiss_stats.metrics import CONFUSION, Metric
from fairmiss_stats.metrics.scores import FUNCTIONS, Points

_OF_OUTCOMES = ("auc", "brier", "observed_expected")
_CUTS = 500
"""The scan tries about so many cuts, and any share of the rows between two. The bound is flat at the best one."""
_FLAGGED_SHARES = replace(
    CONFUSION,
    metrics=(
        Metric("true", "", "true positives per person", (0, 0, 0, 1), (1, 1, 1, 1)),
        Metric("false", "", "false positives per person", (0, 1, 0, 0), (1, 1, 1, 1)),
    ),
)


def tiltable(sample: Sample) -> np.ndarray:
    """Which of the score's metrics have a bound, when some row is not usable."""
    only_outcomes = (sample.grouped & ~np.isnan(sample.scores))[sample.counted].all()
    return np.isin(sample.scale.metrics.names, ["net_benefit", *(_OF_OUTCOMES if only_outcomes else ())])


def score_tilt_effects(sample: Sample, entries: Entries | None) -> np.ndarray:
    """As `tilt_effects`, and NaN for a metric that is not `tiltable`."""
    names, n_groups = np.array(sample.scale.metrics.names), len(sample.groups)
    effects = no_effects(n_groups, len(names))
    if entries is None:
        return effects
    effects[..., ~tiltable(sample)] = np.nan
    if (benefit := names == "net_benefit").any():
        effects[..., benefit] = effects_of(sample, BenefitTilt(entries, n_groups, sample.scale.odds))
    if (chosen := tiltable(sample) & ~benefit).any():
        counted = Augmentation.of(entries, lambda some: sample.counted[some.rows])
        effects[..., chosen] = effects_of(sample, OutcomeTilt(counted, n_groups, sample, tuple(names[chosen])))
    return effects


@dataclass(frozen=True)
class BenefitTilt:
    """The most true positives with the fewest false ones, or the reverse. One distribution gives both if groups are
    known. Otherwise the bound is valid, but not sharp."""

    entries: Entries
    n_groups: int
    odds: float

    @cached_property
    def _cells(self) -> CellTilt:
        return CellTilt(self.entries, self.n_groups, _FLAGGED_SHARES)

    def rates(self, gammas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lower, upper = self._cells.rates(gammas)
        return lower[..., :1] - self.odds * upper[..., 1:], upper[..., :1] - self.odds * lower[..., 1:]

    def shares(self, some: Augmentation, gamma: float, sign: int) -> tuple[np.ndarray, np.ndarray]:
        """The two shares can have different denominators, so this gives influence values, over a size of 1."""

        def influence(sign: int) -> np.ndarray:
            tops, bottoms = self._cells.shares(some, gamma, sign)
            totals, sizes = (group_sums(some.groups, each, self.n_groups)[some.groups] for each in (tops, bottoms))
            sizes = np.where(sizes > 0, sizes, np.inf)
            return (tops - totals / sizes * bottoms) / sizes

        values = influence(sign)[:, :1] - self.odds * influence(-sign)[:, 1:]
        return values, 1 / np.bincount(some.groups)[some.groups, None]


@dataclass(frozen=True)
class _Group:
    """One group's entries in order of score. `observed`, `imputed` and `expected` are those of a positive outcome."""

    scores: np.ndarray
    weights: np.ndarray
    missing: np.ndarray
    observed: np.ndarray
    imputed: np.ndarray
    expected: np.ndarray

    @cached_property
    def _ties(self) -> np.ndarray:
        return np.flatnonzero(np.append(True, self.scores[1:] != self.scores[:-1]))

    @cached_property
    def _ranks(self) -> np.ndarray:
        lengths = np.diff(self._ties, append=len(self.scores))
        return np.repeat(centred_ranks(np.add.reduceat(self.weights, self._ties)), lengths)

    @cached_property
    def _blocks(self) -> np.ndarray:
        """Where each run between two cuts starts. Equal scores are never parted, and a long tie is its own run."""
        at = np.searchsorted(self._ties, np.linspace(0, len(self.scores) - 1, _CUTS), side="right")
        return self._ties[np.unique(np.minimum([at - 1, at], len(self._ties) - 1))]

    def positive(self, factor: float) -> np.ndarray:
        return self.observed + tilted(self.imputed, self.missing, self.expected >= 1 / (1 + factor), factor)

    def extreme(self, name: str, towards: np.ndarray, away: np.ndarray, sign: int) -> np.ndarray:
        """The positive masses at a bound. Those `towards` it are tilted by gamma ** sign, and the others `away`."""
        if name == "auc":
            return self._auc(towards, away, sign)[1]
        return np.where(self.scores < 0.5, towards, away) if name == "brier" else towards

    def bound(self, name: str, towards: np.ndarray, away: np.ndarray, sign: int) -> float:
        if name == "auc":
            return self._auc(towards, away, sign)[0]
        positive = self.extreme(name, towards, away, sign)
        if name == "brier":
            return (positive @ (1 - 2 * self.scores) + self.weights @ self.scores**2) / self.weights.sum()
        return positive.sum() / expected if (expected := self.weights @ self.scores) > 0 else np.nan

    def _auc(self, towards: np.ndarray, away: np.ndarray, sign: int) -> tuple[float, np.ndarray]:
        """As the cut moves up through a run, its rows turn from `towards` to `away`."""
        change, total = away - towards, self.weights.sum()
        steps, rises = (np.add.reduceat(each, self._blocks) for each in (change, change * self._ranks))
        sizes, sums = np.cumsum(np.append(towards.sum(), steps)), np.cumsum(np.append(towards @ self._ranks, rises))
        moves = np.abs(steps) > 1e-12 * total
        slopes = np.divide(rises, steps, out=np.zeros(len(steps)), where=moves)
        values, best = least_per_pair(
            sizes[:-1], sizes[1:], -sign * sums[:-1], -sign * slopes, total, self.weights.min() / 2, whole=False
        )
        run = values.argmin()
        start, stop = np.append(self._blocks, len(change))[run : run + 2]
        change[start:stop] *= np.clip((best[run] - sizes[run]) / steps[run], 0, 1) if moves[run] else 0
        change[stop:] = 0
        return float(np.clip(0.5 - sign * values[run], 0, 1)), towards + change


@dataclass(frozen=True)
class OutcomeTilt:
    """For entries whose scores and groups are all known."""

    entries: Augmentation
    n_groups: int
    sample: Sample
    names: tuple[str, ...]

    def _groups(self, some: Augmentation) -> Iterator[tuple[int, np.ndarray, _Group]]:
        positive = (each[:, 2] + each[:, 3] for each in (some.observed, some.imputed, some.expected))
        columns = self.sample.scores[some.rows], self.sample.design.weights[some.rows], some.missing, *positive
        for group in np.flatnonzero(np.bincount(some.groups)):
            own = np.flatnonzero(some.groups == group)
            own = own[np.argsort(columns[0][own])]
            yield int(group), own, _Group(*(each[own] for each in columns))

    def rates(self, gammas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lower, upper = np.full((2, len(KNOTS), self.n_groups, len(self.names)), np.nan)
        for at, _, group in self._groups(self.entries):
            for knot, gamma in enumerate(KNOTS):
                fallen, risen = group.positive(1 / gamma), group.positive(gamma)
                lower[knot, at] = [group.bound(name, fallen, risen, -1) for name in self.names]
                upper[knot, at] = [group.bound(name, risen, fallen, 1) for name in self.names]
        return interpolated(gammas, KNOTS, lower), interpolated(gammas, KNOTS, upper)

    def shares(self, some: Augmentation, gamma: float, sign: int) -> tuple[np.ndarray, np.ndarray]:
        """Influence values, over a size of 1. The choice of the cut adds nothing to them, since it is an optimum."""
        influence = np.zeros((len(some.rows), len(self.names)))
        for _, own, group in self._groups(some):
            towards, away = group.positive(gamma**sign), group.positive(gamma**-sign)
            for at, name in enumerate(self.names):
                positive = group.extreme(name, towards, away, sign)
                points = Points(group.scores, np.zeros(len(own), bool), group.weights - positive, positive, 0.0)
                found = FUNCTIONS[name](points, self.sample.scale)
                influence[own, at] = points.negative * found.by_negative + positive * found.by_positive
        return influence, 1 / np.bincount(some.groups)[some.groups, None]
