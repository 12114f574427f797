"""The `impact` table: each group's selection rate over the highest, for each attribute and for their intersection.

`rate` and `ratio` are as counted among the people whose group and decision are known, which is what New York City's
Local Law 144 asks for (6 RCNY 5-301). The worst case is that ratio's range over every assignment of the others. The
`estimate`, its interval and the verdict are for the whole population, by the headline estimator.

The highest rate is chosen from the data, so the interval is projected from those of the pairs. The impact ratio is the
least of a group's ratios to each group, itself included. The least upper limit needs them all to hold at once. The
least lower limit needs only the true comparator's, so it takes no adjustment.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from math import prod

import numpy as np

from fairmiss_stats.auditing import notes
from fairmiss_stats.auditing.judgement import Judgement
from fairmiss_stats.auditing.target import Target
from fairmiss_stats.auditing.tidy import Block, joined, layout
from fairmiss_stats.base.limits import MAX_GROUPS
from fairmiss_stats.bounds.impact_range import Applicants, impact_range
from fairmiss_stats.data.groups import JOIN, Groups
from fairmiss_stats.data.outcomes import no_outcome
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.inference.contrasts import UNDETERMINED, WITHIN, Ratio, simultaneous_level
from fairmiss_stats.inference.estimate import Status

SMALL_SHARE = 0.02
"""Of all people. The rule lets an auditor leave a smaller category out of the ratios."""
LAYOUT = (
    layout("target attribute level", n_rows="count", n_selected="count")
    | layout("", "rate ratio conf_low conf_high worst_low worst_high", verdict="text", estimate="number")
    | layout("comparator", small="flag", ratio_to_large="number", n_unknown="count", n_undecided="count")
    | layout("note status")
)
_REJECTED, _SELECTED, _UNDECIDED = range(3)
_NOBODY = "Nobody was selected, so there is no ratio."
_INEXACT = "The worst case holds every assignment, but can be a little wider than exact."
_TOO_MANY = f"No worst case: the attributes have over {MAX_GROUPS} combinations."
_OTHERS_LACK = "Another group has too little to go on, and could be the most selected."


def impact(target: Target) -> Iterator[Block]:
    return _tables(target, None)


def impact_shown(target: Target) -> Iterator[Block]:
    """What a report shows where a group has under `min_cell` people. Its figures could be had by subtraction from an
    attribute's, or from any ratio to it, so here its people are left out of everything. It could still be the most
    selected, so the unknown people may join it, and no group beside it is within."""
    sample, hidden = target.sample, np.zeros(len(target.sample.prediction), dtype=bool)
    decided = sample.counted & ~np.isnan(sample.prediction)
    while True:
        before = hidden.sum()
        for groups, rows in product(_groupings(sample.groups).values(), (decided, sample.counted)):
            people = _people(sample, groups.codes + 1, rows & ~hidden, len(groups) + 1)
            hidden |= rows & (groups.codes >= 0) & (people < target.table.options.min_cell)[groups.codes + 1]
        if hidden.sum() == before:
            break
    if hidden.any():
        yield from _tables(target, hidden)


def _people(sample: Sample, keys: np.ndarray, rows: np.ndarray, length: int) -> np.ndarray:
    return sample.design.tally(keys[rows], length, rows)


def _groupings(groups: Groups) -> dict[int | None, Groups]:
    """By the attribute's place, with None for them all."""
    alone: dict[int | None, Groups] = {
        at: Groups(part.codes, part.names, 0, (part,), np.arange(len(part.names))[:, None])
        for at, part in enumerate(groups.parts)
        if len(groups.parts) > 1 and len(part.names) > 1
    }
    return {**alone, None: groups}


def _tables(target: Target, hidden: np.ndarray | None) -> Iterator[Block]:
    names = target.table.options.group
    for at, groups in _groupings(target.sample.groups).items():
        attributes = names if at is None else [names[at]]
        # Complete cases would drop a known decision for want of its outcome.
        as_it_is = at is None and hidden is None and target.table.options.headline != "complete_case"
        own = target if as_it_is else _regrouped(target, attributes, groups, hidden)
        present = own.sample.n_rows > 0
        if hidden is not None and present.sum() < 2:
            continue
        block = _table(own, present) | {"level": np.array(groups.names, dtype=object)}
        if hidden is not None and not present.all():
            unsettled = block["verdict"] == WITHIN
            block["verdict"] = np.where(unsettled, UNDETERMINED, block["verdict"])
            block["note"] = joined(block["note"], np.where(unsettled, _OTHERS_LACK, ""))
        keys = {"target": target.name, "attribute": JOIN.join(map(str, attributes))}
        yield keys | {name: np.broadcast_to(values, len(groups))[present] for name, values in block.items()}


def _regrouped(target: Target, attributes: list, groups: Groups, hidden: np.ndarray | None) -> Target:
    """An audit of the same decisions alone. The other attributes, and any outcome, become covariates as seen."""
    table, design = target.table, target.table.design
    cuts = {name: points for name, points in table.options.cuts.items() if name in attributes}
    options = replace(table.options, outcome=None, positive=[], group=attributes, cuts=cuts, reference=None)
    if hidden is not None:
        design = replace(design, weights=design.weights * ~hidden)
    table = replace(table, options=options, groups=groups, outcome=no_outcome(len(table.frame)), design=design)
    return target.on(table)


def _table(target: Target, present: np.ndarray) -> dict[str, np.ndarray]:
    sample, names = target.sample, np.array(target.sample.groups.names, dtype=object)
    decisions = np.nan_to_num(sample.prediction, nan=_UNDECIDED).astype(np.intp)
    keys, length = 3 * (sample.groups.codes + 1) + decisions, 3 * (len(names) + 1)
    people = _people(sample, keys, sample.counted, length).reshape(-1, 3)
    masses = np.bincount(keys, sample.design.weights, length).reshape(-1, 3)[1:]
    rates = Ratio.compare(masses[:, _SELECTED], masses[:, :_UNDECIDED].sum(axis=1))
    small = people[1:].sum(axis=1) < SMALL_SHARE * people.sum()
    ratios = Ratio.compare(rates, np.fmax.reduce(rates))
    to_large = Ratio.compare(rates, np.fmax.reduce(rates[~small], initial=np.nan))
    low, high, on_range = _worst_case(sample, masses, decisions)
    population = _in_population(target.leading_judgement(Ratio), present)
    nobody = np.where(np.isnan(ratios) & ~np.isnan(rates), _NOBODY, "")
    return population | {
        "n_rows": people[1:, :_UNDECIDED].sum(axis=1),
        "n_selected": people[1:, _SELECTED],
        "rate": rates,
        "ratio": ratios,
        "worst_low": low,
        "worst_high": high,
        "comparator": names[np.nan_to_num(rates, nan=-1).argmax()],
        "small": small,
        "ratio_to_large": np.where(np.isinf(to_large), np.nan, to_large),
        "n_unknown": people[0].sum(),
        "n_undecided": people[1:, _UNDECIDED],
        "note": joined(nobody, population["note"], on_range),
    }


def _worst_case(sample: Sample, masses: np.ndarray, decisions: np.ndarray) -> tuple[np.ndarray, ...]:
    """The people of unknown group may also form a combination of levels that no other row has."""
    groups, loose = sample.groups, ~sample.grouped
    sizes, combinations = [len(part.names) for part in groups.parts], groups.combinations
    if loose.any():
        if prod(sizes) > MAX_GROUPS:
            return np.array(np.nan), np.array(np.nan), np.array(_TOO_MANY)
        absent = np.setdiff1d(np.arange(prod(sizes)), np.ravel_multi_index(combinations.T, sizes))
        combinations = np.vstack([combinations, np.column_stack(np.unravel_index(absent, sizes))])
    n_absent = len(combinations) - len(groups)
    patterns, allowed, _ = replace(groups, combinations=combinations).candidates()
    unplaced = np.bincount(3 * patterns + decisions[loose], sample.design.weights[loose], 3 * len(allowed))
    known = np.pad(masses, ((0, n_absent), (0, 0)))
    applicants = Applicants(known, unplaced.reshape(-1, 3), allowed, whole=not sample.design.weighted)
    low, high, exact = (each[: len(groups)] for each in impact_range(applicants))
    # Weighted people are shared out, where an assignment moves them whole.
    return low, high, np.where(exact & (applicants.whole or not loose.any()), "", _INEXACT)


def _in_population(judgement: Judgement, present: np.ndarray) -> dict[str, np.ndarray]:
    estimate, n_groups = judgement.estimate, len(present)
    at = estimate.family.names.index("selection_rate")
    pairs = Ratio(*np.indices((n_groups, n_groups)).reshape(2, -1))
    simultaneous = simultaneous_level(judgement.conf_level, max(int(present.sum()), 2))
    others = present & ~np.eye(n_groups, dtype=bool)

    def against_others(values: np.ndarray) -> np.ndarray:
        """Levels x comparators."""
        return np.where(others, values[:, at].reshape(n_groups, n_groups), 1)

    status, sound = estimate.status[:, at], estimate.sound[:, at]
    lows, highs = map(against_others, judgement.interval(pairs, judgement.conf_level))
    has_interval = ~np.isnan(highs).all(axis=1, where=others)
    high = np.fmin.reduce(np.where(sound, against_others(judgement.interval(pairs, simultaneous)[1]), 1), axis=1)
    safe_low = against_others(judgement.safe_interval(pairs, judgement.conf_level)[0]).min(axis=1)
    safe_high = np.fmin.reduce(against_others(judgement.safe_interval(pairs, simultaneous)[1]), axis=1)
    verdict = pairs.verdicts(safe_low, safe_high, judgement.tolerance if present.sum() > 1 else None)

    by_worst_case = (verdict != UNDETERMINED) & (~sound | ((verdict == WITHIN) & ~sound[present].all()))
    others_lack = sound & ~sound[present].all() & (verdict == UNDETERMINED)
    on_verdict = np.select(
        [by_worst_case, np.array(judgement.withheld), others_lack],
        [notes.BY_WORST_CASE, notes.WITHHELD, _OTHERS_LACK],
        "",
    )
    least_status = Status.WITHHELD if judgement.withheld else Status.OK
    rates = np.where(present, estimate.values[:, at], np.nan)
    return {
        "estimate": Ratio.compare(rates, np.fmax.reduce(rates)),
        "conf_low": np.where(has_interval, np.nan_to_num(lows).min(axis=1), np.nan),
        "conf_high": np.where(has_interval, high, np.nan),
        "verdict": verdict,
        "note": joined(notes.status_notes(estimate)[:, at], on_verdict),
        "status": notes.status_codes(np.where(by_worst_case, Status.WORST_CASE, np.maximum(status, least_status))),
    }
