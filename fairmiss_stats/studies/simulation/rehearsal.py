"""Rehearse an audit: its complete rows become the population, and get holes like the real ones again and again."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.estimates import gaps
from fairmiss_stats.auditing.predictions import DEPLOYED
from fairmiss_stats.auditing.roles import assign_roles
from fairmiss_stats.auditing.target import Target
from fairmiss_stats.auditing.tidy import by_gap, layout, tidy
from fairmiss_stats.data.labels import class_names
from fairmiss_stats.data.names import folded
from fairmiss_stats.missingness.ampute import ampute
from fairmiss_stats.missingness.mimic import Patterns, learn_patterns
from fairmiss_stats.studies.runner import Cell, Context, run_cells
from fairmiss_stats.studies.simulation.summary import performance

_MOST_GROUPS_APART = 20
_FEWEST_ROWS = 30
_COLUMNS = layout("target metric level reference estimator", "truth estimate conf_low conf_high")
_KEYS = list(_COLUMNS)[:5]


@dataclass(frozen=True)
class Rehearsal:
    table: pd.DataFrame
    facts: dict[str, Any]


@dataclass(frozen=True, eq=False)
class _Part:
    """Rows that share a model of their holes. `rate` is the real share of them that is incomplete."""

    holds: np.ndarray
    patterns: Patterns | None
    rate: float


@dataclass(frozen=True, eq=False)
class _Population:
    """`frame` has the columns that the audit used, and `seen` those that `mimic` reads."""

    target: Target
    frame: pd.DataFrame
    seen: pd.DataFrame
    parts: list[_Part]


def rehearse(target: Target, replicates: int) -> Rehearsal:
    """For the target `complete_data`. Where there is nothing to rehearse, the table is empty and a note says why."""
    sample, options = target.sample, target.table.options
    n_complete, notes, blocks = len(sample.usable_rows), [], []
    if n_complete == len(sample.usable):
        notes.append("No row is incomplete, so there is no missingness to rehearse.")
    elif n_complete < _FEWEST_ROWS or not 0 < sample.n_usable[sample.groups.reference] < n_complete:
        notes.append(f"A rehearsal needs {_FEWEST_ROWS} complete rows, with some in the reference group and another.")
    elif target.estimate(target.weighting).weights_fail.any():
        notes.append("The complete rows cannot stand for the rest, as where overlap fails, so no rehearsal was run.")
    else:
        cells = [Cell({"seed": options.seed, "rehearsal": at}, payload="population") for at in range(replicates)]
        outcomes = run_cells(
            cells, _replicate, payloads={"population": _population(target)}, label="Rehearsing"
        ).values()
        keys = by_gap(target) | {"truth": target.gap.of(target.fit.estimate("complete_case").values)}
        for position, estimator in enumerate(options.estimators):
            for outcome in outcomes:
                ends = {} if outcome.error else outcome.value[position]
                blocks.append(keys | {"estimator": estimator} | ends)
        if errors := [outcome.error for outcome in outcomes if outcome.error]:
            notes.append(f"{len(errors):,} of {replicates:,} replicates failed. The first error: {errors[0]}")
        if options.completions is not None:
            notes.append("The completed tables fit only the real holes, so here mi draws its own.")
        if target.table.known_propensities is not None:
            notes.append("The rehearsal's own true probabilities stand in for the known propensities.")
    facts = {"replicates": replicates, "n_complete": n_complete, "notes": notes}
    return Rehearsal(performance(tidy(_COLUMNS, blocks), _KEYS), facts)


def _population(target: Target) -> _Population:
    table, sample, options = target.table, target.sample, target.table.options
    covariates = target.fit.adjustment.named
    # Rows repeat in a resample, where an identifier would pass for a covariate. So only the columns in use go along.
    used = {name for name, role in table.roles.items() if role != "propensity"} | {*table.features}
    used |= {*target.fit.adjustment.columns}
    frame = table.frame[[name for name in table.frame if name in used]].reset_index(drop=True)

    known = {name: frame[name].notna().to_numpy() for name in table.features}
    known |= {name: part.codes >= 0 for name, part in zip(options.group, sample.groups.parts, strict=True)}
    known[options.outcome] = ~np.isnan(sample.outcome)
    if options.prediction is not None:
        known[options.prediction] = ~np.isnan(target.fit.predictions.by_target.get(DEPLOYED, sample.prediction))
    seen: dict[Any, Any] = {name: np.where(rows, 0.0, np.nan) for name, rows in known.items() if not rows.all()}
    for at, each in enumerate(covariates):
        seen[f"(covariate {at})"] = pd.Categorical(each.values) if each.n_levels else each.values
    holders = [np.ones(len(frame), dtype=bool)]
    if sample.grouped.all():
        seen["(group)"] = pd.Categorical(sample.groups.codes)
        if len(sample.groups) <= _MOST_GROUPS_APART:
            holders = [sample.groups.codes == code for code in np.flatnonzero(sample.n_usable)]
    holes, parts = pd.DataFrame(seen), []
    predictors = [name for name in holes if name not in known]
    for holds in holders:
        rate = float(holes[holds].isna().any(axis=1).mean())
        parts.append(_Part(holds, learn_patterns(holes[holds], predictors) if rate else None, rate))
    return _Population(target, frame, holes, parts)


def _resample(target: Target, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Complete rows drawn with replacement, as the design drew them; and for each, the number of its draw.

    Without strata or clusters the sample is as large as the real table, so it has about as many usable rows.
    """
    design, rows = target.sample.design, target.sample.usable_rows
    if design.simple:
        return rng.choice(rows, len(design.weights)), np.arange(len(design.weights))
    units = rows if design.clusters is None else design.clusters[rows]
    order = np.argsort(units, kind="stable")
    _, starts, sizes = np.unique(units[order], return_index=True, return_counts=True)
    strata = np.zeros(len(starts), dtype=int) if design.strata is None else design.strata[rows[order][starts]]
    peers = [np.flatnonzero(strata == stratum) for stratum in np.unique(strata)]
    drawn = np.concatenate([rng.choice(each, len(each)) for each in peers])
    draws = np.repeat(np.arange(len(drawn)), sizes[drawn])
    within = np.arange(len(draws)) - (np.cumsum(sizes[drawn]) - sizes[drawn])[draws]
    return rows[order[starts[drawn][draws] + within]], draws


def _replicate(cell: Cell, context: Context) -> list[dict[str, np.ndarray]]:
    population, real = context.payload, context.payload.target
    rows, draws = _resample(real, np.random.default_rng(cell.seed("rows")))
    frame, seen = (each.take(rows).reset_index(drop=True) for each in (population.frame, population.seen))
    pieces, probabilities = [], np.ones(len(rows))
    for at, part in enumerate(population.parts):
        own = part.holds[rows]
        if part.patterns is None or not own.any():
            pieces.append(frame[own])
        else:
            mask = ampute(seen[own], "mimic", part.rate, patterns=part.patterns, seed=cell.seed("holes", at))
            pieces.append(mask.apply(frame[own]))
            probabilities[own] = mask.probabilities
    target = _audit(real, pd.concat(pieces).sort_index(), rows, draws, probabilities, cell.seed("audit"))

    # A small group can be absent from a resample.
    found = pd.Index([folded(target.sample.groups.names[code]) for code in target.sample.groups.others])
    wanted = pd.Index([folded(real.sample.groups.names[code]) for code in real.sample.groups.others])
    places = found.get_indexer(wanted)
    ends = ("estimate", "conf_low", "conf_high")
    return [{end: np.where(places[:, None] < 0, np.nan, block[end][places]) for end in ends} for block in gaps(target)]


def _audit(
    real: Target, frame: pd.DataFrame, rows: np.ndarray, draws: np.ndarray, probabilities: np.ndarray, seed: int
) -> Target:
    """The real audit's options and predictions, on the masked resample. No learner is trained again."""
    table, groups = real.table, real.sample.groups
    options = replace(table.options, features=table.features, reference=groups.names[groups.reference], seed=seed)
    options = replace(options, completions=None, cluster=None)
    if len(table.outcome.positive) > 1:
        # A rare class can be absent from a resample.
        drawn = class_names(frame[options.outcome].dropna().unique())
        options = replace(options, positive=[key for key in table.outcome.positive if key in drawn] or options.positive)
    if table.known_propensities is not None:
        options = replace(options, propensity=probabilities)
    if table.options.cluster is not None:
        # A cluster that is drawn twice counts as two.
        spare = [table.options.cluster] if table.roles[table.options.cluster] == "cluster" else []
        named = {*table.features, *(options.covariates or ()), options.strata}
        frame = frame.drop(columns=[name for name in spare if name not in named]).assign(**{"(draw)": draws})
        options = replace(options, cluster="(draw)")
    masked = assign_roles(frame, options)
    return Target(real.name, masked, [real.fit.predictions.on(masked, rows)])
