"""The metrics of a score from an estimator's masses. A row's influence is the sum over its points of mass times
derivative, so designs, unknown groups and contrasts work as for any other metric.

Sizes, overlap and degrees of freedom are those of the same estimator's confusion metrics, which use the same rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fairmiss_stats.base.threads import thread_map
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.inference.estimate import Estimate, Status
from fairmiss_stats.inference.estimators import (
    FEWEST_WEIGHT_DF,
    PSEUDO_EVENTS,
    complete_case,
    unseen_weights,
    usable_weights,
)
from fairmiss_stats.inference.influence import Contributions, Influence, replicate_changes
from fairmiss_stats.inference.masses import Masses, weighted_masses
from fairmiss_stats.inference.overlap import FEWEST_IN_DENOMINATOR, Overlap
from fairmiss_stats.metrics import Role
from fairmiss_stats.metrics.scores import FUNCTIONS, Linearised, Points

_SYMMETRIC_FROM = 20_000
"""With so many effective rows of each outcome, skewness no longer moves an interval."""
_NEED_BOTH_CLASSES = ("auc", "calibration_slope")


@dataclass(frozen=True, eq=False)
class Weighing:
    """All that one estimator makes of a sample with scores. `like` holds its confusion metrics. `net_of_fitting` takes
    influence values to those that allow for the fit of its weights."""

    sample: Sample
    masses: Masses
    like: Estimate
    overlap: Overlap
    net_of_fitting: Callable[[Contributions], Contributions] = lambda contributions: contributions

    def by_row(self, values: np.ndarray) -> Contributions:
        """Points x columns, summed so that a row has at most one entry in each group."""
        rows, groups, n_rows = self.masses.rows, self.masses.groups, len(self.sample.usable)
        if (rows[1:] > rows[:-1]).all():
            return Contributions(rows, groups, values)
        codes = np.maximum(self.sample.groups.codes, 0)
        spread = (groups != codes[rows]).any()
        keys, n_keys = (groups * n_rows + rows, len(self.sample.groups) * n_rows) if spread else (rows, n_rows)
        entries = np.flatnonzero(np.bincount(keys, minlength=n_keys)) if spread else np.arange(n_keys)
        sums = np.column_stack([np.bincount(keys, each, n_keys)[entries] for each in values.T])
        return Contributions(entries % n_rows, entries // n_rows if spread else codes, sums)

    def by_group(self) -> list[tuple[np.ndarray, float]]:
        """For each group, the places of its points among the masses, and its `Points.own_pairs`."""
        masses, n_groups = self.masses, len(self.sample.groups)
        _, groups, totals = self.by_row(np.column_stack([masses.negative, masses.positive]))
        own_pairs = np.bincount(groups, totals[:, 0] * totals[:, 1], n_groups)
        order = np.argsort(masses.groups.astype(np.int16), kind="stable")
        places = np.split(order, np.cumsum(np.bincount(masses.groups, minlength=n_groups))[:-1])
        return list(zip(places, own_pairs, strict=True))


def plain_weighing(sample: Sample) -> Weighing:
    """That of `complete_case`."""
    masses = weighted_masses(sample, usable_weights(sample, None))
    return Weighing(sample, masses, complete_case(sample), Overlap.perfect(sample))


def score_estimate(weighing: Weighing) -> Estimate:
    sample, like = weighing.sample, weighing.like
    metrics, shape = sample.scale.metrics, (len(sample.groups), len(sample.scale.metrics.names))
    values, slack, unseen_variance = np.zeros((3, *shape))
    influence = np.zeros((len(weighing.masses.rows), shape[1]), order="F")
    unseen, alike = unseen_weights(sample, weighing.overlap), _rates_alike(weighing)
    unsupported = np.take_along_axis(weighing.overlap.unsupported, alike, axis=1)
    class_sizes = like.sizes[:, [like.family.names.index(name) for name in ("fpr", "tpr")]]
    by_group, replicates = weighing.by_group(), sample.design.replicates
    remainders = np.zeros((len(replicates.scales) if replicates else 0, *shape))

    def linearise(group: int) -> None:
        places, own_pairs = by_group[group]
        places = places[np.argsort(weighing.masses.scores[places])]
        scores, flagged, negatives, positives = (each[places] for each in weighing.masses[2:])
        points = Points(scores, flagged, negatives, positives, own_pairs)
        for at, name in enumerate(metrics.names):
            found = FUNCTIONS[name](points, sample.scale)
            # As in DeLong's variance, each class has lost one degree of freedom to its mean.
            negative, positive = np.sqrt(1 + (name == "auc") / np.maximum(class_sizes[group] - 1, 1))
            influence[places, at] = (
                negative * points.negative * found.by_negative + positive * points.positive * found.by_positive
            )
            values[group, at] = found.value
            if replicates is not None and not np.isnan(found.value):
                factors = (each[weighing.masses.rows[places]] for each in replicates.factors.T)
                remainders[:, group, at] = [
                    FUNCTIONS[name](_reweighted(points, each), sample.scale).value
                    - found.value
                    - (each - 1) @ influence[places, at]
                    for each in factors
                ]
            if unseen[group].any():
                classes = (1,) if like.family.names[alike[group, at]] == "ppv" else (0, 1)
                unseen_variance[group, at] = _pseudo_events(points, found, unseen[group], classes)
            if unsupported[group, at] and len(places):
                slack[group, at] = unsupported[group, at] * np.ptp([found.by_negative, found.by_positive])

    thread_map(linearise, range(shape[0]), "Scores")
    rows, groups, by_metric = weighing.net_of_fitting(weighing.by_row(influence))
    replicated: list[Any] = [None] * shape[1]
    if replicates is not None:
        # The linear part allows for fitted weights and a second phase, and the remainder makes the rest exact.
        linear = replicate_changes(sample.design, Contributions(rows, groups, by_metric), shape[0])
        replicated = list(np.moveaxis(linear + remainders, -1, 0))
    columns = (partial(Contributions, rows, groups, by_metric[:, at : at + 1]) for at in range(shape[1]))
    influences = [
        Influence(sample.design, column, np.ones((shape[0], 1)), each)
        for column, each in zip(columns, replicated, strict=True)
    ]
    covariance = np.stack(thread_map(Influence.covariance, influences, "Scores"), axis=-1)

    unvaried = np.einsum("ggm->gm", covariance) < 1e-24
    status, shortfall, sizes = _statuses(
        like, metrics.names, alike, class_sizes, values, unvaried & ~metrics.proportions
    )
    df, skewness = np.repeat(like.df[:, :1], shape[1], axis=1), np.zeros(shape)
    if class_sizes.min() < _SYMMETRIC_FROM:
        skewness, tail_df = np.stack([each.shape() for each in influences], axis=-1)
        df = np.minimum(df, np.maximum(tail_df, FEWEST_WEIGHT_DF))
    values = np.clip(np.where(status >= Status.UNSTABLE, np.nan, values), *metrics.limits)
    return Estimate(
        metrics,
        like.levels,
        values,
        covariance,
        status,
        df,
        sizes,
        unvaried,
        np.zeros(shape),
        unseen_variance,
        slack,
        skewness,
        shortfall,
        tuple(influences),
        like.pads_errors,
    )


def _reweighted(points: Points, factors: np.ndarray) -> Points:
    negative, positive = points.negative * factors, points.positive * factors
    pairs = points.negative.sum() * points.positive.sum()
    own_pairs = points.own_pairs * negative.sum() * positive.sum() / pairs if pairs else 0.0
    return points._replace(negative=negative, positive=positive, own_pairs=own_pairs)


def _rates_alike(weighing: Weighing) -> np.ndarray:
    """Groups x metrics: the rate that needs the outcomes of the same rows. Mostly that is the accuracy. But the net
    benefit needs only those of the flagged, if the estimator counts every row whatever it lacks, as `aipw` does."""
    sample, like = weighing.sample, weighing.like
    accuracy, ppv = (like.family.names.index(name) for name in ("accuracy", "ppv"))
    counts_all = like.pads_errors and (sample.grouped & sample.seen(Role.PREDICTION))[sample.counted].all()
    by_flagged = counts_all & (like.status[:, ppv] < like.status[:, accuracy])
    return np.where(by_flagged[:, None] & (np.array(sample.scale.metrics.names) == "net_benefit"), ppv, accuracy)


def _pseudo_events(points: Points, found: Linearised, weights: np.ndarray, classes: tuple[int, ...]) -> float:
    """The variance of half an unseen row in each cell of the predicted classes whose outcomes count, at a score like
    those of its class."""
    variance, masses = 0.0, np.abs(points.negative + points.positive)
    for flagged in classes:
        if (size := (own := masses * (points.flagged == flagged)).sum()) > 0:
            variance += weights[flagged] ** 2 * (own @ found.by_negative / size) ** 2
            variance += weights[2 + flagged] ** 2 * (own @ found.by_positive / size) ** 2
    return PSEUDO_EVENTS * variance


def _statuses(
    like: Estimate,
    names: list[str],
    alike: np.ndarray,
    class_sizes: np.ndarray,
    values: np.ndarray,
    unvaried: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """With the figure behind each, and the effective sizes. A metric takes the gravest status of the rates that
    count the same rows."""
    status, shortfall, sizes = np.zeros(values.shape, np.intp), np.zeros(values.shape), np.zeros(values.shape)
    groups = np.arange(len(values))
    for at, name in enumerate(names):
        classes = [like.family.names.index(each) for each in ("tpr", "fpr") if name in _NEED_BOTH_CLASSES]
        columns = np.column_stack([alike[:, at], np.tile(classes, (len(groups), 1))]).astype(np.intp)
        gravest = columns[groups, np.take_along_axis(like.status, columns, axis=1).argmax(axis=1)]
        status[:, at], shortfall[:, at] = like.status[groups, gravest], like.shortfall[groups, gravest]
        least = np.take_along_axis(like.sizes, columns, axis=1).min(axis=1)
        sizes[:, at] = class_sizes[:, 1] if name == "observed_expected" else least
    few = (sizes < FEWEST_IN_DENOMINATOR) & (status < Status.THIN)
    own = np.select([np.isnan(values), unvaried, few], [Status.UNSTABLE, Status.NO_VARIATION, Status.THIN], Status.OK)
    return np.maximum(status, own), np.where(few, sizes, shortfall), sizes
