"""The tables of estimates: `rates`, `gaps`, `ratios` and `parity`; and for `mi`, `pooling` and `traces`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fairmiss_stats.auditing import notes
from fairmiss_stats.auditing.judgement import Judgement
from fairmiss_stats.auditing.target import Target
from fairmiss_stats.auditing.tidy import Block, by_gap, by_rate, joined
from fairmiss_stats.inference.contrasts import (
    OUTSIDE,
    Contrast,
    Difference,
    largest_gap,
    largest_gap_limits,
    simultaneous_level,
    verdicts,
)
from fairmiss_stats.inference.estimate import Status
from fairmiss_stats.inference.intervals import confidence_limits


def rates(target: Target, estimators: Sequence[str] = ()) -> Iterator[Block]:
    for name in estimators or target.table.options.estimators:
        estimate = target.estimate(name)
        limits = confidence_limits(estimate, target.table.options.conf_level)
        yield by_rate(target) | {
            "estimator": name,
            "estimate": estimate.values,
            "std_error": estimate.std_errors,
            "conf_low": np.maximum(limits.low - limits.slack, target.metrics.limits[0]),
            "conf_high": np.minimum(limits.high + limits.slack, target.metrics.limits[1]),
            "note": _rate_notes(target, name),
            "status": notes.status_codes(estimate.status),
        }


def gaps(target: Target, kind: type[Contrast] = Difference, estimators: Sequence[str] = ()) -> Iterator[Block]:
    table = target.table
    gap = kind.from_reference(table.groups)
    for name in estimators or table.options.estimators:
        estimate, judgement = target.estimate(name), target.judgement(name, kind)
        low, high = judgement.interval(gap, table.options.conf_level)
        verdict, status = judgement.gaps
        said = [status == Status.MULTIPLICITY, status == Status.WORST_CASE]
        on_verdict = np.select(said, [notes.MULTIPLICITY, notes.BY_WORST_CASE], why_no_verdicts(judgement))
        values = gap.of(estimate.values)
        over_zero = ~np.isfinite(values) & ~np.isnan(target.gap.of(estimate.values))
        yield by_gap(target) | {
            "estimator": name,
            "estimate": np.where(over_zero, np.nan, values),
            "std_error": gap.std_errors(estimate),
            "conf_low": low,
            "conf_high": high,
            "verdict": verdict,
            "note": joined(*gap.sides(_rate_notes(target, name)), np.where(over_zero, notes.OVER_ZERO, ""), on_verdict),
            "status": notes.status_codes(status),
        }


def why_no_verdicts(judgement: Judgement) -> Any:
    if judgement.withheld:
        return notes.WITHHELD
    return np.where(np.isnan(np.array(judgement.tolerance, dtype=float)), notes.NO_TOLERANCE, "")[()]


def _rate_notes(target: Target, estimator: str) -> np.ndarray:
    on_weights = np.full(target.estimate(estimator).values.shape, "", dtype=object)
    for part in target.fit.parts if estimator in ("ipw", "aipw") else ():
        for group, note in part.propensity(estimator).notes if part.adjusts(estimator) else ():
            # The metrics of a score need every role, as the first part's do.
            own = part.metrics if target.metrics is target.table.family else part is target.fit.main
            groups = slice(None) if group is None else group
            on_weights[groups] = np.where(own, note, on_weights[groups])
    held = np.where(target.held(estimator), notes.HELD, "")
    return joined(notes.status_notes(target.estimate(estimator)), held, on_weights)


def parity(target: Target) -> Iterator[Block]:
    for name in target.table.options.estimators:
        judgement = target.judgement(name)
        reasons = notes.status_notes(judgement.estimate)
        for criterion in target.table.family.criteria:
            keys = {"target": target.name, "criterion": criterion, "estimator": name}
            yield keys | _criterion(judgement, target.table.family.positions(criterion), reasons)


def _criterion(judgement: Judgement, metrics: list[int], reasons: np.ndarray) -> dict[str, object]:
    """Its size and interval are over the values that exist, so that one group's lack blanks nothing else."""
    estimate, n_groups = judgement.estimate, len(judgement.estimate.levels)
    statuses = estimate.status[:, metrics]
    size = largest_gap(np.where(statuses >= Status.POOR_OVERLAP, np.nan, estimate.values[:, metrics]))
    level = simultaneous_level(judgement.conf_level, n_groups, len(metrics))
    low, high = largest_gap_limits(
        *(end[:, metrics] for end in judgement.interval(Difference.between_all(n_groups), level))
    )
    verdict, status = judgement.criterion(metrics)
    said = []
    if not (sound := estimate.sound[:, metrics]).all():
        said.append(reasons[:, metrics].ravel()[statuses.argmax()])
        if (n_lacking := (~sound).any(axis=1).sum()) > 1:
            said.append(f"In all, {n_lacking:,} groups have too little to go on.")
        if verdict == OUTSIDE and status is Status.OK:
            said.append("The verdict rests on the other comparisons.")
    elif verdict != verdicts(np.array(low), np.array(high), judgement.tolerance):
        said.append("The verdict follows those of its metrics, whose own intervals are a little narrower.")
    if (statuses == Status.WIDENED).any():
        said.append("Overlap fails in a few rows, so the interval is widened to allow for any values there.")
    if status is Status.WORST_CASE:
        said.append(notes.BY_WORST_CASE)
    if judgement.tolerance is None:
        said.append(why_no_verdicts(judgement))
    ends = {"estimate": size, "conf_low": low, "conf_high": np.maximum(high, size)}
    return ends | {"verdict": verdict, "note": " ".join(said), "status": status.code}


def pooling(target: Target) -> Iterator[Block]:
    if target.adjusted:
        for keys, pooled in ((by_rate(target), target.imputed.rates), (by_gap(target), target.imputed.gaps)):
            yield keys | {"missing_information": pooled.missing_information, "degrees_of_freedom": pooled.df}


def traces(target: Target) -> Iterator[Block]:
    if target.adjusted:
        yield {"target": target.name, **dict(target.imputed.traces.items())}
