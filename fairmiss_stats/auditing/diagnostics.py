"""The tables that judge the weights: `diagnostics`, `overlap` and `balance`."""

from collections.abc import Iterator

import numpy as np

from fairmiss_stats.auditing.bounds import pseudo_dimension, uniform_radii
from fairmiss_stats.auditing.notes import status_notes
from fairmiss_stats.auditing.target import Target
from fairmiss_stats.auditing.tidy import Block
from fairmiss_stats.bounds.finite_sample import error_floor
from fairmiss_stats.inference.comparability import difference_test, standardised_differences
from fairmiss_stats.inference.estimators import usable_weights
from fairmiss_stats.inference.overlap import SMALL_PROPENSITY, effective_sizes

DENOMINATOR = "n_for_"
"""With a metric's name: the rows in its denominator that have all that it needs."""
_BINS = 20


def counts(target: Target) -> Iterator[Block]:
    """The people behind each group's rates."""
    sample = target.sample
    keys = {"target": target.name, "level": np.array(sample.groups.names, dtype=object)}
    for name, values in {"n_rows": sample.n_rows, **people_behind(target)}.items():
        yield keys | {"name": name, "value": values}


def diagnostics(target: Target) -> Iterator[Block]:
    sample, options = target.sample, target.table.options
    keys = {"target": target.name, "level": np.array(sample.groups.names, dtype=object)}
    yield from counts(target)
    yield from _difference_tests(target)
    for estimator in _weighters(target):
        chances, own = target.chances(estimator), keys | {"estimator": estimator}
        sizes = effective_sizes(
            sample.usable_groups, usable_weights(sample, chances), len(sample.groups), sample.usable_people
        )
        yield own | {
            "name": "effective_sample_size",
            "value": sizes,
            "note": status_notes(target.estimate(estimator))[:, 0],
        }
        if chances is not None:
            least = [chances[rows].min(initial=1.0) for rows in sample.members]
            n_small = [sample.design.n_people(rows[chances[rows] < SMALL_PROPENSITY]) for rows in sample.members]
            small = n_small / np.maximum(sample.n_rows, 1)
            yield own | {"name": "smallest_propensity", "value": least}
            yield own | {"name": "share_of_propensities_under_0.01", "value": small}
    if not target.splits[0].has_classes:
        return
    rows = target.weighted_rows
    floor = np.where(np.arange(len(rows.n)) == sample.groups.reference, np.nan, error_floor(sample, rows))
    terms = {
        "largest_weight": (rows.largest_weight, "B, with weights of mean 1."),
        "weight_second_moment": (rows.second_moment, "D."),
        "pseudo_dimension": (pseudo_dimension(target.table) or np.nan, "d."),
        "total_variation": (options.total_variation, "Assumed, not estimated. It is 0 for true weights."),
        "uniform_radius": (uniform_radii(target, rows), "This group's sampling term, for a loss from 0 to 1."),
        "error_floor": (floor, "The error of the gap to the reference is unlikely to be smaller. Not an interval."),
    }
    for name, (value, note) in terms.items():
        yield keys | {"estimator": target.weighting, "name": name, "value": value, "note": note}


def people_behind(target: Target) -> dict[str, np.ndarray]:
    """By group: the usable people, and those in each denominator."""
    sample = target.sample
    if not target.splits[0].has_classes:
        # The cut at the median is no part of the audit. An AUC rests on the rarer outcome.
        sizes = {"auc": sample.plain_totals.reshape(-1, 2, 2).sum(axis=2).min(axis=1)}
    else:
        metrics = sample.family.metrics
        totals = {needs: target.needing(needs).plain_totals for needs in {metric.needs for metric in metrics}}
        sizes = {metric.name: totals[metric.needs] @ (np.array(metric.denominator) > 0) for metric in metrics}
    return {"n_usable": sample.n_usable} | {DENOMINATOR + name: size for name, size in sizes.items()}


def _difference_tests(target: Target) -> Iterator[Block]:
    sample = target.sample
    note = "" if sample.design.clusters is None else "Takes the rows as independent, so it may overstate the evidence."
    for group in np.flatnonzero(sample.partly_usable):
        yield {
            "target": target.name,
            "level": sample.groups.names[group],
            "name": ["difference_chi_squared", "difference_degrees_of_freedom", "difference_p_value"],
            "value": difference_test(target.fit.adjustment.named, sample.members[group], sample),
            "note": note,
        }


def overlap(target: Target) -> Iterator[Block]:
    sample, edges = target.sample, np.linspace(0, 1, _BINS + 1)
    for estimator in _weighters(target):
        if (chances := target.chances(estimator)) is not None:
            bins = np.minimum((chances * _BINS).astype(np.intp), _BINS - 1)
            keys = 2 * (_BINS * (sample.groups.codes + 1) + bins) + sample.usable
            counts = sample.design.tally(keys[sample.counted], 2 * _BINS * (len(sample.groups) + 1), sample.counted)
            counts = counts.reshape(-1, _BINS, 2)[1:].T
            yield {
                "target": target.name,
                "estimator": estimator,
                "level": np.array(sample.groups.names, dtype=object),
                "low": edges[:-1, None],
                "high": edges[1:, None],
                "n_usable": counts[1],
                "n_unusable": counts[0],
            }


def balance(target: Target) -> Iterator[Block]:
    if not target.adjusted:
        return
    sample, estimators = target.sample, list(dict.fromkeys(["complete_case", *_weighters(target)]))
    weightings = [usable_weights(sample, target.chances(estimator)) for estimator in estimators]
    for covariate in target.fit.adjustment.named:
        yield {
            "target": target.name,
            "covariate": covariate.name,
            "level": np.array(sample.groups.names, dtype=object),
            "estimator": np.array(estimators, dtype=object)[:, None],
            "difference": standardised_differences(sample, covariate, weightings),
        }


def _weighters(target: Target) -> list[str]:
    return [name for name in target.table.options.estimators if name != "mi"]
