"""A study's settings and cells, all checked before anything is fitted."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import joblib
import numpy as np
import pandas as pd

from fairmiss_stats.base.errors import FairmissError, require_known
from fairmiss_stats.base.limits import require_within
from fairmiss_stats.data.names import column_resolver
from fairmiss_stats.learners.models import in_users_coding, learner_key, make_estimator
from fairmiss_stats.metrics import FAMILIES
from fairmiss_stats.studies.runner import Cell, CellResult
from fairmiss_stats.studies.simulation.design import MOST_ROWS, Experiment, Mechanism
from fairmiss_stats.studies.simulation.models import LINEAR_LEARNERS, Scenario, fixed_scenario, resolve_learner
from fairmiss_stats.studies.simulation.population import Population
from fairmiss_stats.studies.simulation.summary import GAP, SETTING
from fairmiss_stats.studies.simulation.terms import expand, with_terms

_MEASURED = (
    *("n_usable", "truth", "truth_error", "estimate", "std_error", "conf_low", "conf_high", "upper_bound", "floor"),
    *("fixed_model_low", "fixed_model_high", "reference_rate", "true_reference_rate"),
)
_FEWEST_ROWS = 2


@dataclass(frozen=True, eq=False)
class Setting:
    """One line of the summary for each gap. `keys` follows SETTING, and `cells` are its replicates."""

    keys: tuple[Any, ...]
    population: Population
    metrics: tuple[str, ...]
    n_rows: int
    cells: list[Cell]
    scenario: Callable[[], Scenario]


def plan_settings(
    experiment: Experiment, population: Population, distance: float | None, seed: int
) -> Iterator[Setting]:
    known = FAMILIES[population.task].names
    metrics = experiment.metrics or (known[0],)
    require_known(f"{population.task} metric", metrics, known)
    for method in experiment.methods:
        names = expand(method.covariates or (), population.frame.columns)
        columns = with_terms(population.frame.head(1), names).columns
        resolve = column_resolver(columns)
        for name in names:
            resolve(name)
    options = experiment.audit_options
    if options["pseudo_dimension"] is None and population.prediction is None and experiment.learner in LINEAR_LEARNERS:
        # Categories are target-encoded, so each of their levels is free.
        features = (population.frame[name] for name in population.features)
        options["pseudo_dimension"] = 1 + sum(1 if x.dtype.kind in "iuf" else x.nunique() - 1 for x in features)

    for scoring, mechanism in product(experiment.scoring, experiment.mechanisms):
        payload, scenario = _scenario(experiment, population, scoring, seed)
        complete = _complete_shares(experiment, population, mechanism)
        for ratio, size in product(experiment.crossed["ratios"], experiment.sizes):
            counts = population.counts(size, ratio, complete)
            _require_rows(population, counts, f"A size of {size:,}", held_out=scoring != "fixed")
            spec = {"simulation": payload, "seed": seed, "scoring": scoring, "counts": counts, "options": options}
            spec["mechanism"] = asdict(replace(mechanism, name=""))
            batch = joblib.hash(spec)
            for method in experiment.methods:
                own = spec | {"method": asdict(replace(method, name=""))}
                cells = [Cell(own | {"replicate": at}, (batch, at), payload) for at in range(experiment.replicates)]
                keys = (experiment.name, mechanism.label, scoring, distance, ratio, size, method.label)
                yield Setting(keys, population, tuple(dict.fromkeys(metrics)), sum(counts), cells, scenario)


def _scenario(
    experiment: Experiment, population: Population, scoring: str, seed: int
) -> tuple[str, Callable[[], Scenario]]:
    """A name for all that the scenario depends on, and how to build it: a resumed study may never need to."""
    learner = resolve_learner(experiment.learner, population.task)
    if population.coding is not None:
        learner = in_users_coding(learner, population.coding)
    make_estimator(learner, population.task, 0)
    identity = [population.identity, seed, learner_key(learner)]
    if scoring != "fixed":
        if population.prediction is not None:
            raise FairmissError(
                f"The predictions are given, so no model is trained: the scoring cannot be {scoring!r}."
            )
        return joblib.hash(repr(identity)), partial(Scenario, population, learner)
    rows = experiment.training_rows
    if population.prediction is None:
        _require_rows(population, population.counts(rows), f"training_rows = {rows:,}", held_out=True)
    return joblib.hash(repr([*identity, rows])), partial(fixed_scenario, population, learner, rows, seed)


def _complete_shares(experiment: Experiment, population: Population, mechanism: Mechanism) -> np.ndarray | float:
    """The share of each group's rows that a size counts. Drawing the mask also checks the mechanism."""
    probabilities = population.mask(population.frame, mechanism, 0).probabilities
    shares = np.array([probabilities[rows].mean() for rows in population.members])
    if not shares.min() > 0:
        raise FairmissError(f"The mechanism {mechanism.label!r} leaves a group no complete row. Make it milder.")
    return shares if experiment.count == "complete" else 1.0


def _require_rows(population: Population, counts: list[int], cause: str, held_out: bool) -> None:
    require_within(sum(counts), MOST_ROWS, "rows in one sample", "Use a smaller size, or a milder mechanism.")
    for level, count, members in zip(population.levels, counts, population.members, strict=True):
        if count < _FEWEST_ROWS:
            raise FairmissError(f"{cause} gives the group {level!r} {count} rows. Use more rows, or a milder ratio.")
        if held_out and population.generate is None and count > len(members) - _FEWEST_ROWS:
            raise FairmissError(
                f"{cause} takes {count:,} of the {len(members):,} complete rows of {level!r}, and the truth needs "
                "rows that the model has not seen. Use fewer."
            )


def replicate_table(settings: list[Setting], outcomes: Mapping[str, CellResult]) -> pd.DataFrame:
    """A row for each setting, gap and replicate. One that failed has its error as a note, and no numbers."""
    blocks = []
    for setting in settings:
        population, done = setting.population, [outcomes[cell.key] for cell in setting.cells]
        names, levels = FAMILIES[population.task].names, list(population.levels)
        reference = levels.pop(population.reference)
        values = np.full((len(_MEASURED), len(done), len(levels), len(names)), np.nan)
        for replicate, outcome in enumerate(done):
            for name, value in (outcome.value or {}).items():
                values[_MEASURED.index(name), replicate] = value
        for metric, (at, level) in product(setting.metrics, enumerate(levels)):
            keys = dict(zip((*SETTING, *GAP), (*setting.keys, metric, level, reference), strict=True))
            measured = dict(zip(_MEASURED, values[:, :, at, names.index(metric)], strict=True))
            undefined = np.where(np.isnan(measured["estimate"] - measured["truth"]), "Undefined: too few rows.", "")
            notes = [outcome.error or str(why) or None for outcome, why in zip(done, undefined, strict=True)]
            block = keys | {"replicate": range(len(done)), "n_rows": setting.n_rows} | measured | {"note": notes}
            blocks.append(pd.DataFrame(block).astype({"distance": float, "ratio": float, "note": "str"}))
    return pd.concat(blocks, ignore_index=True)
