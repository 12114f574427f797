"""The tables `changes` and `rate_changes`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fairmiss_stats.auditing import notes
from fairmiss_stats.auditing.baseline import Comparison
from fairmiss_stats.auditing.tidy import Block, by_gap, by_rate, joined, layout
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.inference.changes import Change, rounded
from fairmiss_stats.inference.contrasts import UNDETERMINED, simultaneous_level
from fairmiss_stats.inference.estimate import Status
from fairmiss_stats.inference.intervals import confidence_limits
from fairmiss_stats.metrics import Role

_ESTIMATE = "estimate std_error conf_low conf_high"
CHANGES = layout("target metric level reference estimator", _ESTIMATE) | layout("verdict note status", "gap baseline_gap")
CHANGES |= {"size": "text"}
RATE_CHANGES = layout("target metric level estimator", _ESTIMATE)
RATE_CHANGES |= layout("note status", "rate baseline_rate n_changed n_fewest")


def changes(compared: Comparison) -> Iterator[Block]:
    options, gap = compared.new.table.options, compared.new.gap
    # Among many groups some gap grows by chance.
    among_all = simultaneous_level(options.conf_level, len(compared.new.sample.groups))
    for name in options.estimators:
        change, judgement = compared.change(name), compared.judgement(name)
        estimate, (verdict, status) = change.estimate, judgement.gaps
        low, high = map(rounded, judgement.interval(gap, options.conf_level))
        size = change.sizes(gap, judgement.safe_interval(gap, among_all), among_all)
        on_verdict = np.where(status == Status.MULTIPLICITY, notes.MULTIPLICITY, notes.why_no_verdicts(judgement))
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
    at_stake = [n_changed, _denominators(compared, old)]
    # Beside `rates`, complete cases of both models single out the rows that only the audited one has.
    unshared = [_people(new, new.usable & ~old.usable), _denominators(compared, old.among(new.usable))]
    for name in options.estimators:
        change = compared.change(name)
        estimate, limits = change.estimate, confidence_limits(change.estimate, options.conf_level)
        yield by_rate(compared.new) | {
            "metric": compared.metrics,
            "estimator": name,
            "estimate": estimate.values,
            "std_error": estimate.std_errors,
            "conf_low": rounded(np.maximum(limits.low - limits.slack, estimate.family.limits[0])),
            "conf_high": rounded(np.minimum(limits.high + limits.slack, estimate.family.limits[1])),
            "note": _notes(change),
            "status": notes.status_codes(estimate.status),
            "rate": change.new.values,
            "baseline_rate": change.old.values,
            "n_changed": n_changed,
            "n_fewest": _fewest(*at_stake, *(unshared if name == "complete_case" else [])),
        }


def _notes(change: Change) -> np.ndarray:
    new, old = notes.status_notes(change.new), notes.status_notes(change.old)
    return joined(new, np.where((old != "") & (old != new), "For the baseline: " + old, ""))


def _people(sample: Sample, rows: np.ndarray) -> np.ndarray:
    """Groups x 1."""
    return sample.design.tally(sample.groups.codes[rows], len(sample.groups), rows)[:, None]


def _needing(compared: Comparison, sample: Sample) -> list[Sample]:
    """By metric."""
    needs = [compared.new.metrics.metrics[at].needs for at in compared.places(compared.new)]
    samples = {each: sample.needing(each) for each in set(needs)}
    return [samples[each] for each in needs]


def _n_changed(compared: Comparison) -> np.ndarray:
    new, old = compared.new.sample, compared.old.sample
    differs = new.scores != old.scores if compared.of_scores else new.prediction != old.prediction
    # Of a score's metrics, only the net benefit counts classes.
    by_metric = [new.prediction != old.prediction if name == "net_benefit" else differs for name in compared.metrics]
    known = old.seen(Role.PREDICTION)
    return np.hstack(
        [_people(each, each.usable & known & rows) for each, rows in zip(_needing(compared, new), by_metric, strict=True)]
    )


def _denominators(compared: Comparison, sample: Sample) -> np.ndarray:
    """The people behind each value. A score's metrics take the rarer outcome's."""
    if compared.of_scores:
        return _fewest(*(_people(sample, sample.usable & (sample.outcome == each)) for each in (0, 1)))
    counted = sample.family.denominators > 0
    return np.column_stack([each.totals(None) @ counted[at] for at, each in enumerate(_needing(compared, sample))])


def _fewest(*counts: Any) -> np.ndarray:
    """The least that is not 0; NaN if all are."""
    stacked = np.stack(np.broadcast_arrays(*counts))
    return np.fmin.reduce(np.where(stacked > 0, stacked, np.nan))
