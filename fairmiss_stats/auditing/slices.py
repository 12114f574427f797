"""The tables of `--by`: the gaps within each slice, whether they differ, and the counts behind them.

A slice has a say in a test only where its gap is sound. The rows with no slice have none, as they are no value of the
column. A target's tests are one family, with Bonferroni's adjustment.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from math import isnan
from typing import Any

import numpy as np

from fairmiss_stats.auditing import diagnostics, estimates
from fairmiss_stats.auditing.roles import Table
from fairmiss_stats.auditing.subpopulation import target_on
from fairmiss_stats.auditing.target import Target
from fairmiss_stats.auditing.tidy import Block, layout
from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.base.progress import progress
from fairmiss_stats.data.groups import UNKNOWN
from fairmiss_stats.data.slices import Slice, read_slices
from fairmiss_stats.inference.estimate import Status
from fairmiss_stats.inference.homogeneity import (
    Wald,
    correlations_between,
    gap_influence,
    moderation,
    shared_units,
    wald_test,
)
from fairmiss_stats.inference.intervals import t_quantile

_GAPS = layout("target slice metric level reference estimator", "estimate std_error conf_low conf_high")
_GAPS |= layout("verdict note status")
_TESTS = layout("target metric level reference estimator", n_slices="count")
_TESTS |= layout("", "statistic df df_denominator p_value p_adjusted", differs="flag", note="text", status="text")
_COUNTS = layout("target slice level name", "value")
SLICE_TABLES = ("slices", "slice_tests", "slice_counts")
_FEW_SLICES = "No test: fewer than two slices have enough data."
_FEW_UNITS = "No test: there are too few sampling units for so many slices."


def _check_options(table: Table) -> None:
    options = table.options
    if (role := table.roles.get(options.by)) not in (None, "strata", "cluster"):
        raise FairmissError(f"{str(options.by)!r} is the {role}, so it cannot give the slices. Name another with --by.")
    if options.group_probabilities:
        raise FairmissError(
            "--by needs known groups, as probabilities that are calibrated overall need not be so in each slice. "
            "Leave out --group-probability, or audit each slice with --where."
        )
    if options.completions is not None:
        raise FairmissError(
            "Completed tables may have been imputed as if all slices had the same gaps. With --by, leave them out: "
            "--estimator mi imputes within each slice."
        )


def slice_recipes(table: Table, recorded: Table) -> dict[str, tuple[Callable[..., Iterable[Block]], dict[str, str]]]:
    """The three tables share each target's fits. `table` may hold only the cells of `recorded`."""
    _check_options(recorded)
    slices = read_slices(table.frame[table.options.by], table.design.people)
    made: dict[str, SlicedTarget] = {}

    def sliced(target: Target) -> SlicedTarget:
        return made.setdefault(target.name, SlicedTarget(target, slices))

    return {
        "slices": (lambda target: sliced(target).gaps(), _GAPS),
        "slice_tests": (lambda target: sliced(target).tests(), _TESTS),
        "slice_counts": (lambda target: sliced(target).counts(), _COUNTS),
    }


@dataclass(frozen=True, eq=False)
class SlicedTarget:
    whole: Target
    slices: Sequence[Slice]

    @cached_property
    def _parts(self) -> dict[Slice, Target]:
        """Rows of zero weight are outside the population, and a slice of them alone is none of it."""
        counted = self.whole.sample.counted
        return {each: target_on(self.whole, each.rows) for each in self.slices if counted[each.rows].any()}

    def gaps(self) -> Iterator[Block]:
        for each in progress(list(self._parts), "Slices"):
            for view in _views(self._parts[each]):
                yield from ({"slice": each.name, **block} for block in estimates.gaps(view))

    def counts(self) -> Iterator[Block]:
        for each, part in self._parts.items():
            yield from ({"slice": each.name, **block} for block in diagnostics.counts(part))

    def tests(self) -> Iterator[Block]:
        options = self.whole.table.options
        found: list[dict[str, Any]] = []
        known = {each: _views(part) for each, part in self._parts.items() if each.name != UNKNOWN}
        for at, whole in enumerate(_views(self.whole)):
            found += _tests(whole, {each: views[at] for each, views in known.items()})
        n_tests = sum(not isnan(test["p_value"]) for test in found)
        for test in found:
            adjusted = np.minimum(n_tests * test["p_value"], 1)
            differs = adjusted < 1 - options.conf_level and test["status"] == Status.OK.code
            yield test | {"p_adjusted": adjusted, "differs": differs}


def _views(target: Target) -> list[Target]:
    """For the metrics of its predictions, and for those of its score."""
    views = [target] if target.splits[0].has_classes else []
    return [*views, target.scores] if target.scores else views


@dataclass(frozen=True, eq=False)
class _Gaps:
    """One slice's, by the headline estimator, as levels x metrics. See `wald_test` for `falls` and `rises`."""

    values: np.ndarray
    std_errors: np.ndarray
    falls: np.ndarray
    rises: np.ndarray
    df: np.ndarray
    sound: np.ndarray

    @classmethod
    def of(cls, target: Target) -> _Gaps:
        options, gap = target.table.options, target.gap
        estimate = target.estimate(options.headline)
        values, df = gap.of(estimate.values), np.minimum(*gap.sides(estimate.df))
        low, high = target.judgement(options.headline).interval(gap, options.conf_level)
        quantile = t_quantile((1 + options.conf_level) / 2, df)
        sound = np.logical_and(*gap.sides(estimate.sound)) & (high > low)
        return cls(values, gap.std_errors(estimate), (values - low) / quantile, (high - values) / quantile, df, sound)


def _tests(whole: Target, parts: dict[Slice, Target]) -> Iterator[dict[str, Any]]:
    groups, design, headline = whole.table.groups, whole.table.design, whole.table.options.headline
    gaps = {each: _Gaps.of(part) for each, part in parts.items()}
    for metric, name in enumerate(whole.metrics.names):
        for pair, level in enumerate(groups.others):
            sound = [each for each in parts if gaps[each].sound[pair, metric]]
            test, rows = Wald(), [each.rows for each in sound]
            if len(sound) > 1:
                values, std_errors, falls, rises, df = (
                    np.array([getattr(gaps[each], figure)[pair, metric] for each in sound])
                    for figure in ("values", "std_errors", "falls", "rises", "df")
                )
                correlations = np.eye(len(sound))
                if not design.simple:
                    influences = [_influence(parts[each], metric, level) for each in sound]
                    correlations = correlations_between(design, rows, influences, std_errors)
                if design.clusters is not None:
                    factors = moderation((falls + rises) / 2, df)
                    falls, rises = factors * falls, factors * rises
                test = wald_test(values, falls, rises, correlations, df, shared_units(design, rows))
            keys = {"target": whole.name, "metric": name, "level": groups.names[level], "estimator": headline}
            keys |= {"reference": groups.names[groups.reference]}
            yield {**keys, "n_slices": len(sound), **asdict(test), **_standing(whole, test, len(sound), len(parts))}


def _influence(target: Target, metric: int, level: int) -> np.ndarray:
    """A pooled estimate keeps no influence values, so they are the first split's, and for `mi` those of `aipw`."""
    of_fit = target.fit.estimate if target.metrics is target.table.family else target.fit.score_estimate
    influence = of_fit(target.weighting).influence[metric]
    assert influence is not None
    return gap_influence(influence, level, target.table.groups.reference)


def _standing(whole: Target, test: Wald, n_sound: int, n_slices: int) -> dict[str, str]:
    if isnan(test.p_value):
        return {"status": Status.UNDEFINED.code, "note": _FEW_SLICES if n_sound < 2 else _FEW_UNITS}
    note = f"It leaves out {n_slices - n_sound:,} of {n_slices:,} slices, which have too little to go on."
    return {
        "status": (Status.WITHHELD if whole.withheld else Status.OK).code,
        "note": note if n_sound < n_slices else "",
    }
