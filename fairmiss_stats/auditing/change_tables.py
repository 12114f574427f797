"""The tables `changes` and `rate_changes`."""

from collections.abc import Iterator

import numpy as np

from fairmiss_stats.auditing import notes
from fairmiss_stats.auditing.baseline import Comparison
from fairmiss_stats.auditing.estimates import why_no_verdicts
from fairmiss_stats.auditing.tidy import Block, by_gap, by_rate, joined, layout
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.inference.changes import Change
from fairmiss_stats.inference.contrasts import UNDETERMINED, simultaneous_level
from fairmiss_stats.inference.estimate import Status
from fairmiss_stats.inference.intervals import confidence_limits
from fairmiss_stats.metrics import Role

_ESTIMATE = "estimate std_error conf_low conf_high"
_CHANGES = layout("target metric level reference estimator", _ESTIMATE)
_CHANGES |= layout("verdict note status", "gap baseline_gap", size="text")
_RATE_CHANGES = layout("target metric level estimator", _ESTIMATE)
_RATE_CHANGES |= layout("note status", "rate baseline_rate n_changed n_fewest")


def changes(compared: Comparison) -> Iterator[Block]:
    options, gap = compared.new.table.options, compared.new.gap
    # Among many groups some gap grows by chance.
    among_all = simultaneous_level(options.conf_level, len(compared.new.sample.groups))
    for name in options.estimators:
        change, judgement = compared.change(name), compared.judgement(name)
        estimate, (verdict, status) = change.estimate, judgement.gaps
        low, high = judgement.interval(gap, options.conf_level)
        size = change.sizes(gap, judgement.safe_interval(gap, among_all), among_all)
        on_verdict = np.where(status == Status.MULTIPLICITY, notes.MULTIPLICITY, why_no_verdicts(judgement))
        yield by_gap(compared.new) | {
            "metric": compared.metrics,
            "estimator": name,
            "estimate": gap.of(estimate.values),
            "std_error": gap.std_errors(estimate),
            "conf_low": low,
            "conf_high": high,
            "verdict": verdict,
            "note": joined(*gap.sides(_notes(change)), on_verdict),
            "status": notes.status_codes(status),
            "gap": gap.of(change.new.values),
            "baseline_gap": gap.of(change.old.values),
            "size": UNDETERMINED if judgement.withheld else size,
        }


def rate_changes(compared: Comparison) -> Iterator[Block]:
    options, n_changed = compared.new.table.options, _n_changed(compared)
    new, old = compared.new.sample, compared.old.sample
    at_stake = _fewest(n_changed, _denominators(compared, old), _denominators(compared, new))
    # Beside `rates`, complete cases of both models single out the rows that only the audited one has. So does any
    # estimator where the models differ in nothing else.
    at_stake = _fewest(at_stake, np.where(n_changed == 0, _people(new, new.usable ^ old.usable), 0))
    shared = (_denominators(compared, each) for each in (new.among(old.usable), old.among(new.usable)))
    if_complete = _fewest(at_stake, _people(new, new.usable & ~old.usable), *shared)
    for name in options.estimators:
        change = compared.change(name)
        estimate, limits = change.estimate, confidence_limits(change.estimate, options.conf_level)
        yield by_rate(compared.new) | {
            "metric": compared.metrics,
            "estimator": name,
            "estimate": estimate.values,
            "std_error": estimate.std_errors,
            "conf_low": np.maximum(limits.low - limits.slack, estimate.family.limits[0]),
            "conf_high": np.minimum(limits.high + limits.slack, estimate.family.limits[1]),
            "note": _notes(change),
            "status": notes.status_codes(estimate.status),
            "rate": change.new.values,
            "baseline_rate": change.old.values,
            "n_changed": n_changed,
            "n_fewest": if_complete if name == "complete_case" else at_stake,
        }


RECIPES = {"changes": (changes, _CHANGES), "rate_changes": (rate_changes, _RATE_CHANGES)}


def _notes(change: Change) -> np.ndarray:
    new, old = notes.status_notes(change.new), notes.status_notes(change.old)
    return joined(new, np.where((old != "") & (old != new), "For the baseline: " + old, ""))


def _people(sample: Sample, rows: np.ndarray) -> np.ndarray:
    """Groups x 1."""
    return sample.design.tally(sample.groups.codes[rows], len(sample.groups), rows)[:, None]


def _needs_outcome(compared: Comparison) -> np.ndarray:
    """By metric."""
    return np.array([Role.OUTCOME in compared.new.metrics.metrics[at].needs for at in compared.places(compared.new)])


def _people_by_metric(compared: Comparison, sample: Sample, rows: np.ndarray) -> np.ndarray:
    """Among these rows, those with all that each metric needs."""
    any_outcome = sample.needing(frozenset({Role.GROUP, Role.PREDICTION}))
    return np.where(_needs_outcome(compared), *(_people(each, each.usable & rows) for each in (sample, any_outcome)))


def _n_changed(compared: Comparison) -> np.ndarray:
    new = compared.new.sample
    own, classes = (_people_by_metric(compared, new, compared.differing(each)) for each in (compared.of_scores, False))
    # Of a score's metrics, only the net benefit counts classes.
    return np.where(np.array(compared.metrics) == "net_benefit", classes, own)


def _denominators(compared: Comparison, sample: Sample) -> np.ndarray:
    """The people behind each value. Those that use the outcome help to solve for each other, so they take the least."""
    everybody = _people_by_metric(compared, sample, sample.counted)
    if not sample.family.n_classes:
        return everybody
    least = _fewest(*(sample.plain_totals @ (sample.family.denominators > 0).T).T)
    return np.where(_needs_outcome(compared), least[:, None], everybody)


def _fewest(*counts: np.ndarray) -> np.ndarray:
    """The least that is not 0; NaN if all are."""
    stacked = np.stack(np.broadcast_arrays(*counts))
    return np.fmin.reduce(np.where(stacked > 0, stacked, np.nan))
