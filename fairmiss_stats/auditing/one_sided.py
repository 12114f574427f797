"""What --unseen-rate adds: the method `one_sided` of the bounds, and the table `one_sided` with confidence limits."""

from collections.abc import Iterator

import numpy as np

from fairmiss_stats.auditing.roles import Table
from fairmiss_stats.auditing.selective import unseen_class
from fairmiss_stats.auditing.target import Target
from fairmiss_stats.auditing.tidy import Block, by_gap, joined
from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.bounds.one_sided import MonotoneSelection
from fairmiss_stats.bounds.one_sided_interval import SampledEnds
from fairmiss_stats.inference.contrasts import OUTSIDE, UNDETERMINED, Contrast, simultaneous_level, verdicts
from fairmiss_stats.metrics import Role

_UNDEFINED = "Undefined in every filling that meets the assumption."
_UNPLACED = "It holds every such filling, but can be wider than exact, since some rows lack a group or a prediction."
_WEIGHTED = "It lets a row's weight be split between the two outcomes, so it can be a little wider than exact."
_NOTHING_SEEN = "A group has no seen outcomes, so the assumption says nothing about it."
_TOO_FEW = "No confidence limits: a group has too few effective rows."
_THIN = "No verdict where a group has too few effective rows in the metric's denominator."


def check_unseen_rate(table: Table) -> None:
    if not table.family.n_classes:
        raise FairmissError(
            f"--unseen-rate is for an outcome with two classes, and {str(table.options.outcome)!r} is numeric. "
            "Leave it out. To bound a numeric outcome, give --outcome-range."
        )


def one_sided_bound(target: Target, pairs: Contrast) -> Block:
    """For `bounds` or `ratio_bounds`."""
    selections = _selections(target)
    ends = pairs.range(*np.mean([each.rates() for each in selections], axis=0))
    # Where one end of a ratio is 0 / 0, every filling that defines it gives the other.
    ends = np.fmin(*ends), np.fmax(*ends)
    # Each group's range takes the rows of unknown group for itself, which the worst case does not allow.
    low, high = np.clip(ends, *target.worst_case.between(pairs))
    uses_outcome = np.array([Role.OUTCOME in metric.needs for metric in target.table.family.metrics])
    wide = uses_outcome & ~np.isclose(low, high, rtol=0, atol=1e-12)

    def either(groups: np.ndarray) -> np.ndarray:
        return wide & np.logical_or(*pairs.sides(groups[:, None]))

    unplaced = either(~np.all([each.placed for each in selections], axis=0))
    inexact = np.select([unplaced, wide & target.sample.design.weighted], [_UNPLACED, _WEIGHTED], "")
    note = joined(np.where(either(~selections[0].has_seen), _NOTHING_SEEN, ""), inexact)
    assumes = _assumption(target, selections[0].unseen_class)
    return {"method": "one_sided", "low": low, "high": high, "assumes": assumes, "unless": _UNDEFINED, "note": note}


def one_sided(target: Target) -> Iterator[Block]:
    """A verdict follows the rule of `gaps`: to be outside, it must be so once all the pairs are allowed for."""
    bound, conf_level = one_sided_bound(target, target.gap), target.table.options.conf_level
    tolerance = None if target.withheld else target.table.tolerance
    splits, undefined = [SampledEnds(each) for each in _selections(target)], np.isnan(bound["low"])

    def interval(level: float) -> np.ndarray:
        # The standard error of a mean over splits is at most the mean of theirs.
        return np.where(undefined, np.nan, np.mean([each.interval(target.gap, level) for each in splits], axis=0))

    low, high = interval(conf_level)
    verdict = verdicts(low, high, tolerance)
    strict_low, strict_high = interval(simultaneous_level(conf_level, len(target.sample.groups)))
    by_chance = (verdict == OUTSIDE) & (verdicts(strict_low, strict_high, tolerance) != OUTSIDE)
    no_limits = np.isnan(low + high)
    thin = np.logical_or(*target.gap.sides(np.any([each.thin for each in splits], axis=0)))
    lacks = np.select([no_limits, thin], [_TOO_FEW, _THIN], "")
    yield {**by_gap(target), **bound} | {
        "conf_low": np.where(no_limits, np.nan, low),
        "conf_high": np.where(no_limits, np.nan, high),
        "verdict": np.where(by_chance | thin, UNDETERMINED, verdict),
        "note": np.where(undefined, _UNDEFINED, joined(bound["note"], lacks)),
    }


def _selections(target: Target) -> list[MonotoneSelection]:
    """One for each split."""
    capped, unseen = int(target.table.options.unseen_rate == "lower"), unseen_class(target.sample)
    return [MonotoneSelection(fit.sample, capped, unseen) for fit in target.fits]


def _assumption(target: Target, unseen: int | None) -> str:
    common = "no more common" if target.table.options.unseen_rate == "lower" else "no less common"
    classes = "A class with no seen outcomes is"
    if unseen is not None:
        classes = f"The rows predicted {'positive' if unseen else 'negative'}, and any class with no seen outcomes, are"
    splits = " That holds in each split into folds." if len(target.fits) > 1 else ""
    return (
        f"In each group and predicted class, the positive outcome is {common} where the outcome is unseen than where "
        f"it is seen. {classes} compared with all of the group's seen outcomes instead.{splits}"
    )
