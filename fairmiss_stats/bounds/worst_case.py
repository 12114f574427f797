"""The range of each rate, gap and ratio over every way to fill the unknown outcomes, predictions and groups."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntFlag
from math import ceil, floor, inf, sqrt

import numpy as np

from fairmiss_stats.data.sample import Sample
from fairmiss_stats.inference.contrasts import Contrast, Ratio
from fairmiss_stats.metrics import Span


@dataclass(frozen=True)
class Ranges:
    """Groups x metrics. A gap or a ratio is against the reference. NaN where no filling defines the value.

    A range that is not `exact` still holds every filling, but none may reach its ends.
    """

    rate_low: np.ndarray
    rate_high: np.ndarray
    gap_low: np.ndarray
    gap_high: np.ndarray
    exact: np.ndarray
    ratios: np.ndarray | None = None
    """The low ends, then the high ones, which may be infinite. Only proportions have them."""

    @classmethod
    def of(cls, ends: np.ndarray, exact: np.ndarray, ratios: np.ndarray | None = None) -> Ranges:
        # Adding 0 turns a negative zero into a plain one.
        rate_low, rate_high, gap_low, gap_high = np.where(np.isfinite(ends), ends + 0.0, np.nan)
        return cls(rate_low, rate_high, gap_low, gap_high, exact, ratios)

    @classmethod
    def mean(cls, ranges: Sequence[Ranges]) -> Ranges:
        """Holds the means of rates that each lie in one of the `ranges`. A ratio of means lies among the ratios."""
        ends = np.mean([[each.rate_low, each.rate_high, each.gap_low, each.gap_high] for each in ranges], axis=0)
        rate_low, rate_high, gap_low, gap_high = ends
        exact = np.all([each.exact for each in ranges], axis=0)
        if ranges[0].ratios is None:
            return cls(rate_low, rate_high, gap_low, gap_high, exact)
        lows, highs = np.stack([each.ratios for each in ranges if each.ratios is not None], axis=1)
        return cls.of(ends, exact, np.stack([lows.min(axis=0), highs.max(axis=0)]))

    @classmethod
    def by_metric(cls, masks: Sequence[np.ndarray], ranges: Sequence[Ranges]) -> Ranges:
        """Each of the `ranges` gives the metrics that its mask marks."""
        if len(ranges) == 1:
            return ranges[0]
        return cls(*(np.select(masks, [vars(each)[name] for each in ranges], False) for name in vars(ranges[0])))

    def between(self, pairs: Contrast) -> Span:
        """For a contrast with the reference."""
        is_ratio = isinstance(pairs, Ratio) and self.ratios is not None
        low, high = np.asarray(self.ratios) if is_ratio else (self.gap_low, self.gap_high)
        return low[pairs.levels], high[pairs.levels]


class _Part(IntFlag):
    """What a row can be to the difference of two rates: a success or a failure in the first or second, or neither."""

    FIRST_SUCCESS = 1
    FIRST_FAILURE = 2
    SECOND_SUCCESS = 4
    SECOND_FAILURE = 8
    NEITHER = 16


_COUNTED = tuple(int(role) for role in _Part if role is not _Part.NEITHER)
_HELPFUL = int(_Part.FIRST_SUCCESS | _Part.SECOND_FAILURE)
_NEITHER = int(_Part.NEITHER)
# What is known of a row is 3 * outcome + prediction, with 2 for unknown. These are the cells that each state allows.
_CELLS = [[2 * y + g for y in ys for g in gs] for ys in ([0], [1], [0, 1]) for gs in ([0], [1], [0, 1])]


def confusion_ranges(sample: Sample, outcome: Span, prediction: Span) -> Ranges:
    """Exact, over the fillings that define the metric. Each row's outcome and prediction lie within their spans."""
    groups, weights, n_groups = sample.groups, sample.design.weights, len(sample.groups)
    y, g = (np.where(low == high, low, 2) for low, high in (outcome, prediction))
    states = (3 * y + g).astype(np.intp)
    known = np.bincount(9 * (groups.codes + 1) + states, weights, 9 * (n_groups + 1)).reshape(-1, 9)[1:]
    patterns, allowed, n_allowed = groups.candidates()
    loose = np.bincount(9 * patterns + states[~sample.grouped], weights[~sample.grouped], 9 * len(allowed))
    loose = loose.reshape(-1, 9)
    unit = float(weights[weights > 0].min()) if sample.design.weighted else 1.0

    def largest(at: int, first: int | None, second: int | None) -> list[float]:
        """The gap, and the ratio."""
        metric = sample.family.metrics[at]
        cell_roles = [
            1 if n else 2 if d else _NEITHER for n, d in zip(metric.numerator, metric.denominator, strict=True)
        ]
        in_first, in_second = (np.zeros(len(allowed), bool) if g is None else allowed[:, g] for g in (first, second))
        places = in_first + 2 * in_second + 4 * (n_allowed > in_first.astype(int) + in_second)
        by_place = np.zeros((8, 9))
        np.add.at(by_place, places, loose)
        for place, group in ((1, first), (2, second)):
            by_place[place] += 0 if group is None else known[group]
        masses: dict[int, float] = defaultdict(float)
        for place, state in np.argwhere(by_place > 0).tolist():
            roles = sum({cell_roles[cell] for cell in _CELLS[state]})
            choices = (roles & 3) * bool(place & 1) | (roles & 3) * 4 * bool(place & 2)
            masses[choices | (roles & _NEITHER) | _NEITHER * bool(place & 4)] += by_place[place, state]
        # A missing side is held at a rate of 0, which turns the largest gap into an end of one rate.
        settled = {1: 0.0, 2: float(first is None), 4: 0.0, 8: float(second is None)}
        for role in _COUNTED:
            settled[role] += masses.pop(role, 0.0)
        credit, whole = max(metric.numerator), not sample.design.weighted
        return [_largest(aim, masses, settled, credit, unit, whole) for aim in (_largest_gap, _largest_ratio)]

    ends = np.full((4, n_groups, len(sample.family.metrics)), np.nan)
    ratios = np.full((2, *ends.shape[1:]), np.nan)
    for group, at in np.ndindex(ends.shape[1:]):
        ends[:2, group, at] = -largest(at, None, group)[0], largest(at, group, None)[0]
        if group != groups.reference:
            below, above = largest(at, groups.reference, group), largest(at, group, groups.reference)
            ends[2:, group, at] = -below[0], above[0]
            # Both are 0 only where every filling gives 0 over 0.
            if max(below[1], above[1]) > 0:
                ratios[:, group, at] = 1 / below[1] if below[1] else inf, above[1]
    # Weighted rows that either group could use are split between them, where a filling moves whole rows.
    exact = np.full(ends.shape[1:], not (sample.design.weighted and len(patterns)))
    return Ranges.of(ends, exact, ratios)


def _largest(
    aim: Callable[..., float],
    masses: dict[int, float],
    settled: dict[int, float],
    credit: float,
    unit: float,
    whole: bool,
) -> float:
    """`masses` maps a set of possible roles to the weight of the rows that have it. A success counts `credit` times."""
    for side in ((1, 2), (4, 8)):
        if not settled[side[0]] + settled[side[1]]:
            # The rate is defined only if some row joins its denominator, even one that hurts: try each kind.
            tries = (
                _largest(aim, {**masses, roles: mass - unit}, {**settled, role: unit}, credit, unit, whole)
                for roles, mass in masses.items()
                for role in side
                if roles & role and mass > unit / 2
            )
            return max(tries, default=-inf)
    totals, contested = dict(settled), 0.0
    for roles, mass in masses.items():
        if roles & _HELPFUL == _HELPFUL:
            contested += max(mass, 0)
        elif roles & _HELPFUL or not roles & _NEITHER:
            totals[roles & _HELPFUL or roles] += max(mass, 0)
    # Only rows that would help in either group leave a choice: how many of them are `moved` to the first.
    failures, successes = totals[2], credit * totals[4]
    first_size, second_size = credit * totals[1] + failures, successes + totals[8] + contested

    def choices(stationary: float) -> tuple[float, ...]:
        best = min(max(stationary, 0), contested)
        return (floor(best), ceil(best)) if whole else (best,)

    return aim(failures, first_size, successes, second_size, credit, choices)


_Choices = Callable[[float], tuple[float, ...]]


def _largest_gap(
    failures: float, first_size: float, successes: float, second_size: float, credit: float, choices: _Choices
) -> float:
    """The rates are 1 - failures / (first_size + credit moved), and successes / (second_size - moved). Their
    difference is concave in `moved`."""
    first, second = sqrt(failures * credit), sqrt(successes)
    stationary = (first * second_size - second * first_size) / (first + second * credit) if first else 0
    return max(
        1 - failures / (first_size + credit * moved) - successes / (second_size - moved)
        for moved in choices(stationary)
    )


def _largest_ratio(
    failures: float, first_size: float, successes: float, second_size: float, credit: float, choices: _Choices
) -> float:
    """Of the same rates. Its logarithm is concave. It is 0 wherever the first rate is."""
    stationary = (sqrt(failures * (first_size + credit * second_size)) - first_size) / credit

    def ratio(moved: float) -> float:
        rate = 1 - failures / (first_size + credit * moved)
        return rate * (second_size - moved) / successes if successes else inf if rate else 0.0

    return max(map(ratio, choices(stationary if successes else inf)))
