"""The tables that say how much rests on missing at random: `bounds`, `sensitivity`, `tipping` and `gamma_scale`.

The first three have counterparts for ratios.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fairmiss_stats.auditing.model_range import NUMERIC_VALUES
from fairmiss_stats.auditing.one_sided import one_sided_bound
from fairmiss_stats.auditing.roles import Table
from fairmiss_stats.auditing.target import Target
from fairmiss_stats.auditing.tidy import Block, by_gap
from fairmiss_stats.bounds.finite_sample import WeightedRows, fixed_model_limits, uniform_radius
from fairmiss_stats.bounds.gamma_scale import covariate_gammas
from fairmiss_stats.bounds.sensitivity import GAMMAS, LARGEST_GAMMA, REPORTED_GAMMAS, Curves
from fairmiss_stats.bounds.worst_case import Ranges
from fairmiss_stats.inference.contrasts import OUTSIDE, WITHIN, Contrast, Difference, Ratio
from fairmiss_stats.inference.estimate import Status
from fairmiss_stats.learners.models import final_step
from fairmiss_stats.metrics import Span

_NEEDS_RANGE = "Needs the range of the outcome: give --outcome-range."
_UNDEFINED = "Undefined: a group has no usable rows for this metric."
INEXACT = "It holds every filling, but can be a little wider than exact, since rows of unknown group are shared out."
NO_FILLING = "Undefined however the holes are filled."
_NO_OVERLAP = "Does not apply: it needs weights that stand for all rows, and there are none."
_CLUSTERED = "Does not apply: it needs independent rows, and these are clustered."


def bounds(target: Target) -> Iterator[Block]:
    smallest, largest = target.table.family.row_limits(target.table.value_range, target.sample.prediction)
    for block in (*_identification_bounds(target, target.gap), *_error_bounds(target, smallest, largest)):
        yield bounded(target, block, Difference)


def ratio_bounds(target: Target) -> Iterator[Block]:
    for block in _identification_bounds(target, Ratio.from_reference(target.table.groups)):
        yield bounded(target, block, Ratio)


def bounded(target: Target, block: Block, kind: type[Contrast]) -> Block:
    if kind is Ratio:
        return within(target, block, 0, np.inf, "ratio")
    smallest, largest = target.table.family.row_limits(target.table.value_range, target.sample.prediction)
    widest = np.nan_to_num(largest - smallest, nan=np.inf)[: np.shape(block["low"])[1]]
    return within(target, block, -widest, widest, "gap")


def why_no_worst_case(table: Table) -> str:
    return NO_FILLING if np.isfinite(table.value_range).all() else _NEEDS_RANGE


def within(target: Target, block: Block, least: Any, most: Any, noun: str) -> Block:
    """A bound that reaches the `least` and the `most` that are possible says nothing."""
    low, high = np.broadcast_arrays(np.maximum(block["low"], least), np.minimum(block["high"], most))
    informative = (low > least) | (high < most)
    empty = f"Says nothing: it allows every possible {noun}."
    note = np.where(np.isnan(low + high), block["unless"], np.where(informative, block.get("note", ""), empty))
    return by_gap(target) | dict(block) | {"low": low, "high": high, "informative": informative, "note": note}


def _identification_bounds(target: Target, pairs: Contrast) -> Iterator[Block]:
    others = target.sample.groups.others
    stated, unless = target.table.options.outcome_range, why_no_worst_case(target.table)
    in_range = f"Unknown values lie from {stated[0]:g} to {stated[1]:g}." if stated else ""

    def block(method: str, ranges: Ranges, assumes: str, note: str = "") -> Block:
        notes = np.where(ranges.exact[others], note, f"{INEXACT} {note}".strip())
        ends = dict(zip(("low", "high"), ranges.between(pairs), strict=True))
        return ends | {"method": method, "assumes": assumes.strip(), "unless": unless, "note": notes}

    yield block("worst_case", target.worst_case, in_range or "Nothing.")
    if target.table.options.unseen_rate is not None:
        yield one_sided_bound(target, pairs)
    if ranges := target.model_ranges:
        found = ranges[0]
        assumes = "A missing feature has one of its observed values."
        if found.thinned:
            assumes += f" The model is no more extreme between {NUMERIC_VALUES} quantiles of a number than at them."
        unscored = f"{found.n_unscored:,} rows had too many fillings to score, so any prediction is allowed there."
        note = unscored if found.n_unscored else ""
        yield block("worst_case_model", target.ranges([each.span for each in ranges]), f"{assumes} {in_range}", note)


def fixed_model_bound(target: Target, smallest: np.ndarray, largest: np.ndarray) -> Span:
    delta = 1 - target.table.options.conf_level
    return target.gap.range(*fixed_model_limits(target.sample, target.weighted_rows, smallest, largest, delta))


def uniform_bound_radius(target: Target, largest_loss: float, total_variation: np.ndarray | float) -> np.ndarray:
    """For each gap in the first metric, as a column."""
    radii = largest_loss * (uniform_radii(target, target.weighted_rows) + total_variation)
    return np.add(*target.gap.sides(radii[:, None]))


def _error_bounds(target: Target, smallest: np.ndarray, largest: np.ndarray) -> Iterator[Block]:
    """Both take the weights to be right, which they cannot be where overlap fails."""
    sample, options, estimate = target.sample, target.table.options, target.estimate(target.weighting)
    clustered = sample.design.clusters is not None
    failed = estimate.weights_fail
    # These bounds weight complete rows, so a metric that needs less still rests on their overlap.
    failed |= failed[:, :1] & ~target.fit.main.metrics
    withheld = np.where(np.logical_or(*target.gap.sides(failed)) | clustered, np.nan, 0)
    general = _CLUSTERED if clustered else _NEEDS_RANGE if np.isnan(largest[0]) else _UNDEFINED
    unless = np.where(np.isnan(withheld) & (not clustered), _NO_OVERLAP, general)

    low, high = fixed_model_bound(target, smallest, largest)
    assumes = f"Rows are independent, and the model did not train on them. {_weight_assumption(target)}"
    if options.prediction is None and options.model is None:
        assumes += " Each fold's model trained on the other folds, so the bound is approximate: it takes them as fixed."
    yield {
        "method": "fixed_model",
        "low": low + withheld,
        "high": high + withheld,
        "assumes": assumes,
        "unless": unless,
    }

    d = pseudo_dimension(target.table)
    radius = uniform_bound_radius(target, largest[0], options.total_variation) + withheld[:, :1]
    gap = target.gap.of(sample.family.rates(target.weighted_rows.means))[:, :1]
    lacks_d = "Needs --pseudo-dimension, which is known only for a linear model."
    yield {
        "metric": by_gap(target)["metric"][:1],
        "method": "uniform",
        "low": gap - radius,
        "high": gap + radius,
        "assumes": (
            f"Rows are independent, the model's class has pseudo-dimension {d or 'd'}, and each group's weighted "
            f"usable rows are within total variation {options.total_variation:g} of its population."
        ),
        "unless": unless[:, :1] if d or clustered or np.isnan(largest[0]) else lacks_d,
    }


def _weight_assumption(target: Target) -> str:
    if not target.adjusted:
        return "No weight exceeds the largest seen." if target.sample.design.weighted else "Nothing is missing."
    if target.weighting == "complete_case":
        return "Rows are missing completely at random."
    kind = "known" if target.table.known_propensities is not None else "estimated"
    return f"The {kind} weights of {target.weighting} are taken as true and fixed, and none exceeds the largest seen."


def pseudo_dimension(table: Table) -> int | None:
    """As given; or for a linear model, its number of coefficients and one more."""
    options = table.options
    model: Any = None if options.model is None else final_step(options.model)
    if options.pseudo_dimension is None and isinstance(options.learner, str) and options.learner == "logistic":
        # A category's levels are each free, whatever encoding carries them.
        columns = (table.frame[name] for name in table.features)
        return 1 + sum((1 if each.dtype.kind in "iufMm" else max(each.nunique() - 1, 1)) for each in columns)
    if options.pseudo_dimension is None and hasattr(model, "coef_"):
        return int(np.size(model.coef_)) + 1
    return options.pseudo_dimension


def uniform_radii(target: Target, rows: WeightedRows) -> np.ndarray:
    if (d := pseudo_dimension(target.table)) is None:
        return np.full(len(rows.n), np.nan)
    return uniform_radius(rows.n, rows.largest_weight, rows.second_moment, d, 1 - target.table.options.conf_level)


def _has_curves(target: Target) -> bool:
    """Gamma measures the distance from missing at random, which complete cases do not even assume."""
    return target.table.options.headline != "complete_case"


def sensitivity(target: Target, kind: type[Contrast] = Difference) -> Iterator[Block]:
    if _has_curves(target):
        at = np.searchsorted(GAMMAS, REPORTED_GAMMAS)
        # Without overlap, a bound that starts from the estimate holds no better than an interval would.
        withheld = np.where(np.isnan(target.curves(kind).conf_low[0]), np.nan, 0)
        ends = {name: values[at] + withheld for name, values in vars(target.curves(kind)).items()}
        yield by_gap(target) | ends | {"gamma": GAMMAS[at, None, None]}


def tipping(target: Target, kind: type[Contrast] = Difference) -> Iterator[Block]:
    if not _has_curves(target):
        return
    curves, tolerance = Curves(*map(kind.centred, vars(target.curves(kind)).values())), target.tolerance(kind)
    first, status = target.leading_judgement(kind).gaps
    certain = status == Status.WORST_CASE
    edge = np.nan if tolerance is None else tolerance
    beyond = np.maximum(curves.conf_low, -curves.conf_high)
    inside = edge - np.maximum(curves.conf_high, -curves.conf_low)
    # Each margin is positive while its conclusion holds.
    margins = {
        "sign": np.maximum(curves.low, -curves.high),
        "significance": beyond,
        "verdict": np.where(first == OUTSIDE, beyond - edge, np.where(first == WITHIN, inside, 0)),
    }
    noun, even = ("ratio", 1) if kind is Ratio else ("gap", 0)
    already = {
        "sign": f"The estimate is {even}.",
        "significance": f"The confidence interval already includes {even}.",
        "verdict": "The verdict is already undetermined.",
    }
    never = f"No gamma up to {LARGEST_GAMMA:,} changes it."
    for changes, margin in margins.items():
        settled = certain & (changes == "verdict")
        undefined = np.isnan(curves.low[0] + curves.conf_low[0] + margin[0]) & ~settled
        gamma = np.where(undefined | settled, np.nan, _first_crossing(margin))
        cases = [undefined, np.isnan(gamma), gamma == 1]
        yield by_gap(target) | {
            "changes": changes,
            "gamma": gamma,
            "note": np.select(cases, [f"Undefined: the {noun} has no interval.", never, already[changes]], ""),
            "status": np.select(cases, ["undefined", "never", "already"], "ok"),
        }


def _first_crossing(margin: np.ndarray) -> np.ndarray:
    after = np.argmax(margin <= 0, axis=0)
    before = np.maximum(after - 1, 0)
    above, below = (np.take_along_axis(margin, at[None], axis=0)[0] for at in (before, after))
    share = np.divide(above, above - below, out=np.zeros_like(above), where=after > 0)
    return np.where(below <= 0, GAMMAS[before] + share * (GAMMAS[after] - GAMMAS[before]), np.nan)


def gamma_scale(target: Target) -> Iterator[Block]:
    if _has_curves(target) and (chances := target.chances("aipw")) is not None:
        covariates = target.fit.adjustment.named
        gammas = covariate_gammas(target.sample, chances, covariates)
        order = np.argsort(-gammas, kind="stable")
        yield {"target": target.name, "covariate": [covariates[at].name for at in order], "gamma": gammas[order]}
