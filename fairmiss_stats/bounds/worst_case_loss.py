"""The worst case for a numeric outcome, whose unknown values lie in a stated range."""

import heapq
from dataclasses import dataclass
from itertools import count

import numpy as np

from fairmiss_stats.bounds.worst_case import Ranges
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.metrics import Span

_MOST_SEARCHED_ROWS = 40
_MOST_BRANCHES = 200
_OUT, _FREE, _IN = range(3)


@dataclass(frozen=True)
class _Mean:
    """A group's mean, to be raised by the rows of unknown group. `order` runs from their largest value down."""

    total: float
    size: float
    totals: np.ndarray
    sizes: np.ndarray
    order: np.ndarray
    places: np.ndarray

    def largest(self, places: np.ndarray) -> tuple[float, np.ndarray]:
        """The mean, and the rows that it takes: those that must join, and each free one that raises it."""
        taken, free = places == _IN, self.order[places[self.order] == _FREE]
        totals = np.cumsum(np.append(self.total + self.totals[taken].sum(), self.totals[free]))
        sizes = np.cumsum(np.append(self.size + self.sizes[taken].sum(), self.sizes[free]))
        means = np.divide(totals, sizes, out=np.where(totals > 0, np.inf, -np.inf), where=sizes > 0)
        taken[free[: means.argmax()]] = True
        return float(means.max()), taken


def loss_ranges(sample: Sample, outcome: Span, prediction: Span) -> Ranges:
    """Each row's outcome and prediction lie within their spans. NaN where an infinite span leaves no bound."""
    extremes = [sample.family.terms(*filling) for filling in sample.family.extreme_fillings(outcome, prediction)]
    found = []
    for numerator in sample.family.numerators:
        values = [terms[:, numerator != 0] @ numerator[numerator != 0] for terms in extremes]
        found.append(ratio_ends(sample, np.min(values, axis=0), np.max(values, axis=0)))
    return Ranges.of(*(np.stack(each, axis=-1) for each in zip(*found, strict=True)))


def ratio_ends(
    sample: Sample, least: np.ndarray, most: np.ndarray, sizes: Span | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """For the mean of a value that lies from `least` to `most` in each row: (least mean, greatest mean, least gap,
    greatest gap) x groups, and whether each gap's are exact. With `sizes`, which go with the least and with the
    greatest values, it is the ratio of their sums."""
    groups, reference = sample.groups, sample.groups.reference
    patterns, allowed, n_allowed = groups.candidates()
    places = np.where(allowed, _FREE, _OUT).astype(np.int8)[patterns]
    ends, exact = np.full((4, len(groups)), np.nan), np.ones(len(groups), dtype=bool)
    low_sizes, high_sizes = sizes or 2 * (np.ones(len(least)),)
    lowered, raised = _means(sample, -least, low_sizes, places), _means(sample, most, high_sizes, places)
    for group, (down, up) in enumerate(zip(lowered, raised, strict=True)):
        ends[:2, group] = -down.largest(down.places)[0], up.largest(up.places)[0]
    for group in groups.others:
        bound = (n_allowed == allowed[:, [group, reference]].sum(axis=1))[patterns]
        below, low_exact = _largest_sum(lowered[group], raised[reference], bound)
        above, high_exact = _largest_sum(raised[group], lowered[reference], bound)
        ends[2:, group], exact[group] = (-below, above), low_exact and high_exact
    return ends, exact


def _means(sample: Sample, values: np.ndarray, sizes: np.ndarray, places: np.ndarray) -> list[_Mean]:
    weights, n_groups, loose = sample.design.weights, len(sample.groups), ~sample.grouped
    tops, bottoms = weights * np.where(weights > 0, values, 0), weights * sizes
    totals, own_sizes = (np.bincount(sample.groups.codes + 1, each, n_groups + 1)[1:] for each in (tops, bottoms))
    shared = tops[loose], bottoms[loose], np.argsort(-values[loose] / np.maximum(sizes[loose], 1e-200))
    return [_Mean(totals[group], own_sizes[group], *shared, places[:, group]) for group in range(n_groups)]


def _largest_sum(first: _Mean, second: _Mean, bound: np.ndarray) -> tuple[float, bool]:
    """Branch and bound. No row may join both groups, and a `bound` row must join one.

    With many contested rows the search stops early, and returns an upper bound that is not exact.
    """
    queue: list[tuple[float, int, np.ndarray, np.ndarray]] = []
    ticket = count()

    def add(places: np.ndarray) -> None:
        (one, in_first), (other, in_second) = first.largest(places[0]), second.largest(places[1])
        clashes = np.flatnonzero((in_first & in_second) | (bound & ~in_first & ~in_second))
        heapq.heappush(queue, (-(one + other), -next(ticket), places, clashes))

    start = np.stack([first.places, second.places])
    add(np.where(bound & (start[::-1] == _OUT), _IN, start))
    for _ in range(_MOST_BRANCHES):
        value, _, places, clashes = heapq.heappop(queue)
        if not len(clashes) or len(clashes) > _MOST_SEARCHED_ROWS or not np.isfinite(value):
            break
        row = clashes[0]
        for choice in ((_IN, _OUT), (_OUT, _IN if bound[row] else _FREE)):
            branch = places.copy()
            branch[:, row] = choice
            add(branch)
    return -value, not len(clashes)
