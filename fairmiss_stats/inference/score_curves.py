"""The confusion metrics of other cuts of a score, from an estimator's masses: across thresholds, and in bins.

The scores are sorted into bands, and a cut flags some of the bands. Its four totals are sums of the bands' negative
and positive masses, so one pass over the rows gives the totals and covariance of every cut. From there on a cut is
estimated as the model's own prediction is, with its own effective sizes and overlap. In particular

    share positive in a bin  =  the positive predictive value of the cut that flags that bin alone
    net benefit at t         =  (tp - fp t / (1 - t)) / all                                (Vickers and Elkin 2006)
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, floor, log10

import numpy as np
import pandas as pd

from fairmiss_stats.data.design import Design
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.inference.estimate import Estimate, Status
from fairmiss_stats.inference.estimators import ratios_of_totals, usable_weights
from fairmiss_stats.inference.influence import Contributions, group_sums, totals_covariance
from fairmiss_stats.inference.overlap import SMALL_PROPENSITY, Overlap, measure_overlap
from fairmiss_stats.inference.score_estimates import Weighing
from fairmiss_stats.metrics import CONFUSION, MetricSet
from fairmiss_stats.metrics.scores import Scale

MOST_BINS, ROWS_PER_BIN = 10, 50
_MOST_THRESHOLDS = 19
_ROUND_STEPS = (1, 1.5, 2, 2.5, 3, 4, 5, 8, 10, 15, 20)
_TAIL = 0.01
_MOST_JOINT_BANDS = 500
"""Over all groups. Their covariance grows with the square of this."""
_CHANCE_CLASSES = 300


def round_thresholds(scores: np.ndarray) -> np.ndarray:
    """Multiples of a round step, over all but the outer 1% of the scores at each end. Unlike a quantile, none is taken
    from anybody's score. Whole scores get whole steps."""
    scores = scores[~np.isnan(scores)]
    low, high = np.quantile(scores, [_TAIL, 1 - _TAIL])
    if low == high:
        low, high = scores.min(), scores.max()
    if low == high:
        return np.empty(0)
    power, whole = floor(log10((high - low) / (_MOST_THRESHOLDS + 1))), (scores == scores.round()).all()
    steps = (each * 10.0 ** (max(power, 0) if whole else power) for each in _ROUND_STEPS)
    for step in (each for each in steps if not whole or each.is_integer()):
        # The ends are left out, whatever the rounding, except that the top of a scale in points can flag many.
        multiples = np.arange(floor(low / step + 1e-9) + 1, ceil(high / step + (1e-9 if whole else -1e-9)))
        if len(multiples) <= _MOST_THRESHOLDS:
            break
    return np.round(multiples * step, 1 - power) + 0.0


def threshold_bands(sample: Sample, thresholds: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """How many of the thresholds flag each of these scores. As in `ByThreshold`, a score that equals a threshold is
    high, and scores in single precision meet thresholds in single precision."""
    scale = sample.scale
    some = scale.turned(sample.scores[sample.usable_rows[:1000]])
    if np.abs(some).max(initial=0) < np.finfo(np.float32).max and (some == some.astype(np.float32)).all():
        thresholds = thresholds.astype(np.float32).astype(float)
    return np.searchsorted(np.sort(scale.turned(thresholds)), scores, "left" if scale.lower_is_positive else "right")


def bin_edges(sample: Sample, effective_sizes: np.ndarray) -> np.ndarray:
    """Groups x edges: quantiles of the scores of each group's usable rows, filled up with infinity. An edge belongs to
    the bin below it, so ties stay together."""
    edges = np.full((len(sample.groups), MOST_BINS - 1), np.inf)
    for group, members in enumerate(sample.members):
        rows = members[sample.usable[members]]
        n_bins = min(int(effective_sizes[group] / ROWS_PER_BIN + 1e-9), MOST_BINS)
        if n_bins > 1 and len(rows):
            rows = rows[np.argsort(sample.scores[rows])]
            people = np.cumsum(sample.design.people[rows])
            ranks = np.arange(1, n_bins) * (people[-1] - 1) // n_bins
            own = np.unique(sample.scores[rows[np.searchsorted(people, ranks, "right")]])
            own = own[own < sample.scores[rows[-1]]]
            edges[group, : len(own)] = own
    return edges


def bins_of(edges: np.ndarray, groups: np.ndarray, scores: np.ndarray) -> np.ndarray:
    bins = np.zeros(len(scores), np.int8)
    for edge in edges.T:
        bins += scores > edge[groups]
    return bins.astype(np.intp)


@dataclass(frozen=True, eq=False)
class Cut:
    """All that the estimator needs of one cut. `sample` is condensed to a few rows that stand for many people."""

    like: Estimate
    sample: Sample
    overlap: Overlap
    totals: np.ndarray
    covariance: np.ndarray
    weights: tuple[np.ndarray, np.ndarray]

    def confusion(self) -> Estimate:
        return self._estimate(self.sample, self.overlap)

    def _estimate(self, sample: Sample, overlap: Overlap) -> Estimate:
        found = ratios_of_totals(sample, overlap, None, self.totals, self.covariance, self.weights, self.like.df[:, 0])
        # A doubt about how the values went missing holds wherever the score is cut.
        return replace(found, pads_errors=self.like.pads_errors).doubted((self.like.status == Status.AMBIGUOUS).any())

    def net_benefit(self, scale: Scale) -> Estimate:
        """At the threshold of this `scale`. It is estimated as a mean from 0 to 1, and then stretched back."""
        gains, stretch = np.array([0, -scale.odds, 0, 1]), 1 + scale.odds
        mean = replace(CONFUSION.metrics[0], numerator=tuple((gains + scale.odds) / stretch))
        of_all_rows = {name: getattr(self.overlap, name)[:, :1] for name in ("poor", "never", "unsupported")}
        found = self._estimate(
            replace(self.sample, family=replace(CONFUSION, metrics=(mean,))), replace(self.overlap, **of_all_rows)
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            shares = np.maximum(self.totals, 0) / np.maximum(self.totals, 0).sum(axis=1, keepdims=True)
            second, third = ((shares * (gains - (shares @ gains)[:, None]) ** k).sum(axis=1)[:, None] for k in (2, 3))
            skewness = np.where(second > 0, third / second**1.5 / np.sqrt(found.sizes), 0)
        return replace(
            found,
            family=MetricSet(scale.metrics.metrics[-1:]),
            values=stretch * found.values - scale.odds,
            covariance=stretch**2 * found.covariance,
            status=np.maximum(found.status, np.where(second == 0, Status.NO_VARIATION, Status.OK)),
            unseen_variance=stretch**2 * found.unseen_variance,
            slack=stretch * found.slack,
            skewness=np.nan_to_num(skewness, posinf=0, neginf=0),
        )


@dataclass(frozen=True, eq=False)
class Banded:
    """A weighing, with the band of each of its points and rows. `chances` are those of its weights, if it has any, and
    `nets_fitting` says whether its variance allows for their fit."""

    weighing: Weighing
    chances: np.ndarray | None
    nets_fitting: bool
    of_points: np.ndarray
    of_rows: np.ndarray

    def cuts(self, flags: np.ndarray) -> Iterator[Cut]:
        """`flags` is cuts x bands."""
        weighing, (cells, bands, chances, weights) = self.weighing, self._cells
        for flagged, moments in zip(flags, self._moments(flags), strict=True):
            sample, overlap = replace(cells, prediction=cells.prediction + flagged[bands]), weighing.overlap
            if self.chances is not None:
                overlap = measure_overlap(sample, ~sample.usable, chances)
            if np.isfinite(weighing.overlap.most_rows).any():
                # Rows that lack a feature lack a score under any cut, so the model's own cut speaks for them.
                overlap = overlap.beside(weighing.overlap, weighing.overlap.most_rows)
            seen, squares = (sample.totals(each[sample.usable_rows]) for each in weights)
            yield Cut(weighing.like, sample, overlap, *moments, (seen, squares))

    def mean_scores(self, n_bands: int) -> np.ndarray:
        """Groups x bands."""
        masses, n_groups = self.weighing.masses, len(self.weighing.sample.groups)
        keys, sizes = masses.groups.astype(np.intp) * n_bands + self.of_points, masses.negative + masses.positive
        sums, totals = (np.bincount(keys, each, n_groups * n_bands) for each in (sizes * masses.scores, sizes))
        return np.divide(sums, totals, out=np.full(len(sums), np.nan), where=totals > 0).reshape(n_groups, -1)

    def _moments(self, flags: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each cut's totals, and their covariance."""
        weighing, masses = self.weighing, self.weighing.masses
        design, n_groups, n_bands = weighing.sample.design, len(weighing.sample.groups), flags.shape[1]
        values = np.stack([masses.negative, masses.positive]).T
        by_band = Contributions(masses.rows, masses.groups.astype(np.intp) * n_bands + self.of_points, values)
        totals = group_sums(by_band.groups, values, n_groups * n_bands).reshape(n_groups, -1)
        joint = None
        if not self.nets_fitting and n_groups * n_bands <= _MOST_JOINT_BANDS:
            joint = totals_covariance(design, by_band, n_groups * n_bands).reshape(2 * totals.shape)
        for flagged in flags:
            # From (band, outcome) to the cell 2 outcome + prediction.
            to_cells = np.eye(4)[(flagged[:, None] + [0, 2]).ravel()]
            if joint is not None:
                covariance = np.einsum("at,gahu->gthu", to_cells, joint @ to_cells)
            else:
                cells = np.repeat(values, 2, axis=1) * (flagged[self.of_points, None] == [0, 1, 0, 1])
                covariance = totals_covariance(design, weighing.net_of_fitting(weighing.by_row(cells)), n_groups)
            yield totals @ to_cells, covariance

    @cached_property
    def _cells(self) -> tuple[Sample, np.ndarray, np.ndarray, np.ndarray]:
        """One row for all those that count alike in sizes and overlap under any cut, with a prediction of 0 where it
        is known. With it come the bands, the mean chances, and the sums of the weights and of their squares."""
        sample = self.weighing.sample
        design, chances = sample.design, np.ones(len(sample.usable)) if self.chances is None else self.chances
        keys = (sample.groups.codes.astype(np.intp) + 1) * (self.of_rows.max() + 1) + self.of_rows
        for flag in (
            sample.usable,
            sample.counted,
            np.isnan(sample.prediction),
            sample.outcome == 0,
            sample.outcome == 1,
        ):
            keys = 2 * keys + flag
        if len(small := np.flatnonzero(chances <= SMALL_PROPENSITY)):
            # Overlap turns on how small a chance is, so only those within 5% of each other share a row.
            steps = 20 * np.log(SMALL_PROPENSITY / np.maximum(chances[small], 1e-300))
            keys *= _CHANCE_CLASSES + 1
            keys[small] += np.where(
                chances[small] == 0, _CHANCE_CLASSES, np.minimum(1 + steps, _CHANCE_CLASSES - 1)
            ).astype(np.intp)
        cell_of, distinct = pd.factorize(keys)
        rows = np.empty(len(distinct), np.intp)
        rows[cell_of] = np.arange(len(keys))
        kept = sample.counted[rows]
        rows, people = rows[kept], design.tally(cell_of)[kept]
        weights = usable_weights(sample, self.chances)
        sums = [
            np.bincount(cell_of[sample.usable_rows], each, len(kept))[kept]
            for each in (weights, weights**2 / sample.usable_people)
        ]
        if (second := design.second_phase) is not None:
            # Under another cut, an unseen row of either predicted class may fall on either side.
            either = second.unseen_weights.reshape(-1, 2, 2).max(axis=2)
            second = replace(second, unseen_weights=np.repeat(either, 2, axis=1))
        cells = Sample(
            sample.family,
            sample.outcome[rows],
            0 * sample.prediction[rows],
            replace(sample.groups, codes=sample.groups.codes[rows]),
            Design(np.bincount(cell_of, design.weights)[kept], design.weighted, counts=people, second_phase=second),
            set_aside=~sample.usable[rows],
        )
        return cells, self.of_rows[rows], np.bincount(cell_of, design.people * chances)[kept] / people, np.array(sums)
