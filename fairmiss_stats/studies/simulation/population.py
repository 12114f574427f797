"""The complete rows that a simulation samples from, generated or read, with their roles."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.options import AuditOptions
from fairmiss_stats.auditing.predictions import column_rule
from fairmiss_stats.auditing.roles import assign_roles
from fairmiss_stats.base.errors import FairmissError, listed
from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.data.codebook import as_numbers
from fairmiss_stats.data.outcomes import Outcome
from fairmiss_stats.metrics import Task
from fairmiss_stats.missingness.ampute import ampute
from fairmiss_stats.missingness.mask import Mask
from fairmiss_stats.missingness.mimic import Patterns, learn_patterns
from fairmiss_stats.reading.presets import fill_roles
from fairmiss_stats.reading.source import Source, content_hash
from fairmiss_stats.studies.simulation import generators
from fairmiss_stats.studies.simulation.design import Experiment, Mechanism
from fairmiss_stats.studies.simulation.terms import expand, with_terms


@dataclass(frozen=True, eq=False)
class Population:
    """Classes in `frame` are 0 and 1. `codes` index `levels`. `identity` tells one population from any other."""

    frame: pd.DataFrame
    task: Task
    outcome: str
    group: str
    features: list[str]
    prediction: str | None
    codes: np.ndarray
    levels: tuple[str, ...]
    reference: int
    identity: Any
    generate: Callable[[np.ndarray, np.random.Generator], pd.DataFrame] | None = None
    holey: pd.DataFrame | None = None
    notes: tuple[str, ...] = ()
    coding: Outcome | None = None

    @cached_property
    def members(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.codes == code) for code in range(len(self.levels))]

    @cached_property
    def patterns(self) -> Patterns:
        return learn_patterns(self.frame if self.holey is None else self.holey)

    @property
    def roles(self) -> dict[str, Any]:
        return {"outcome": self.outcome, "group": self.group, "reference": self.levels[self.reference]}

    @property
    def fewest_rows(self) -> dict[str, int]:
        """Each group's rows in its rarest class of outcome or prediction; for numbers, all of its rows."""
        classes = [name for name in (self.outcome, self.prediction) if name] if self.task == "classification" else []
        return {
            level: int(min([len(rows), *(self.frame[name].iloc[rows].value_counts().min() for name in classes)]))
            for level, rows in zip(self.levels, self.members, strict=True)
        }

    def resample(self, counts: list[int], rng: np.random.Generator) -> pd.DataFrame:
        """With replacement, so that the rows are independent and the frame's own gap is the exact truth."""
        return self.frame.take(self._rows(counts, rng, again=True)).reset_index(drop=True)

    def split(self, counts: list[int], rng: np.random.Generator) -> tuple[pd.DataFrame, Population]:
        """A sample, and a population that has none of its rows."""
        if self.generate is not None:
            return self.generate(np.repeat(np.arange(len(counts)), counts), rng), self
        taken = self._rows(counts, rng, again=False)
        left = np.delete(np.arange(len(self.frame)), taken)
        sample, rest = (self.frame.take(rows).reset_index(drop=True) for rows in (taken, left))
        return sample, replace(self, frame=rest, codes=self.codes[left])

    def _rows(self, counts: list[int], rng: np.random.Generator, again: bool) -> np.ndarray:
        """Group by group."""
        pairs = zip(self.members, counts, strict=True)
        return np.concatenate([rng.choice(members, count, replace=again) for members, count in pairs])

    def counts(self, size: int, ratio: float | None = None, complete: np.ndarray | float = 1.0) -> list[int]:
        """Rows for each group, so that `size` and `ratio` hold for the share of them that is `complete`."""
        shares = np.bincount(self.codes) / len(self.codes) * complete
        if ratio is not None:
            shares[self.reference] = ratio * (shares.sum() - shares[self.reference])
        return [round(count) for count in size * shares / shares.sum() / complete]

    def mask(self, frame: pd.DataFrame, mechanism: Mechanism, seed: int) -> Mask:
        """For `frame`, which holds rows of this population."""
        columns = self.frame.columns
        options: dict[str, Any] = {
            key: expand(names, columns)
            for key in ("columns", "related", "predictive")
            if (names := getattr(mechanism, key)) is not None
        }
        if mechanism.coefficients is not None:
            pairs = mechanism.coefficients.items()
            options["coefficients"] = {term: value for names, value in pairs for term in expand([names], columns)}
            frame = with_terms(frame, options["coefficients"])
        if mechanism.mechanism == "mimic":
            options["patterns"] = self.patterns
        elif mechanism.mechanism == "mcar" and not options:
            options["columns"] = self.features or [self.prediction]
        elif mechanism.level is not None and mechanism.related is None:
            raise FairmissError(f"Name the `related` columns of {mechanism.label!r}, so that every replicate has them.")
        elif "-" in mechanism.mechanism and mechanism.predictive is None:
            raise FairmissError(f"Name the `predictive` columns of {mechanism.label!r}.")
        options |= {"group": self.group, "level": mechanism.level, "intercept": mechanism.intercept}
        return ampute(frame, mechanism.mechanism, mechanism.rate, outcome=self.outcome, seed=seed, **options)


def generated(experiment: Experiment, distance: float | None, seed: int) -> Population:
    name, distance = str(experiment.population), 1.0 if distance is None else distance
    generate = partial(generators.generate, name, centre=experiment.centre, distance=distance)
    n_rows = generators.WIDE_ROWS if name == "wide" else experiment.pool
    codes = np.arange(n_rows) % 2
    frame = generate(codes, np.random.default_rng(derive_seed(seed, "population")))
    return Population(
        frame=frame,
        task="regression" if name in ("regression", "wide") else "classification",
        outcome=generators.OUTCOME,
        group=generators.GROUP,
        features=[column for column in frame.columns if column.startswith("x")],
        prediction=generators.PREDICTION if generators.PREDICTION in frame else None,
        codes=codes,
        levels=("0", "1"),
        reference=1,
        identity=[name, experiment.centre, distance, n_rows],
        generate=None if name == "wide" else generate,
        notes=(generators.DESCRIPTIONS[name],),
    )


def from_table(experiment: Experiment, source: Source) -> Population:
    """The rows that have an outcome, a group, every feature and any prediction."""
    whole = source.full_frame
    table = assign_roles(whole, _options(experiment, source, whole.columns))
    options, groups = table.options, table.groups
    if options.group[0] in table.features:
        raise FairmissError("The group cannot be a feature here. Derive a copy of it with `query`.")
    group, features = options.group[0], table.features
    # Ordered, so that every sample lists its groups as the population does.
    levels = pd.Categorical.from_codes(groups.codes, pd.Index(groups.names), ordered=True)
    changed: dict[Any, Any] = {options.outcome: table.outcome.values, group: levels}
    if options.prediction is not None:
        changed[options.prediction] = column_rule(table).apply(table.frame[options.prediction])
    whole = table.frame.assign(**changed)
    complete = whole[[*changed, *features]].notna().all(axis=1).to_numpy()
    if thin := [name for code, name in enumerate(groups.names) if complete[groups.codes == code].sum() < 2]:
        raise FairmissError(f"{listed(thin)} has under 2 complete rows. List fewer `features`, or use a `query`.")
    notes = [*source.notes, *table.notes]
    if not complete.all():
        notes.append(f"Left out as incomplete: {(~complete).sum():,} of {len(complete):,} rows.")
    if experiment.standardise:
        notes.append("Numeric features are standardised.")
        numbers = {name: as_numbers(whole[name]) for name in features if whole[name].dtype.kind in "iuf"}
        whole = whole.assign(**{k: (v - v[complete].mean()) / (v[complete].std() or 1) for k, v in numbers.items()})
    # Other columns stay as covariates, unless they have holes of their own or would only name the rows.
    named = {*changed, *features}
    kept = [name for name in whole if name in named or not (whole[name].hasnans or name in table.features_left_out)]
    holey = whole[kept].reset_index(drop=True)
    return Population(
        frame=holey[complete].reset_index(drop=True),
        task=table.outcome.task,
        outcome=str(options.outcome),
        group=str(group),
        features=features,
        prediction=None if options.prediction is None else str(options.prediction),
        codes=groups.codes[complete],
        levels=groups.names,
        reference=groups.reference,
        identity=[content_hash(holey), options.outcome, group, features, options.prediction, groups.reference],
        holey=holey,
        notes=tuple(notes),
        coding=table.outcome,
    )


def _options(experiment: Experiment, source: Source, columns: pd.Index) -> AuditOptions:
    filled = fill_roles(source.preset, experiment.outcome or None, experiment.group or None, experiment.positive)
    roles = {"outcome": filled.outcome, "group": filled.group, "positive": filled.positive}
    roles |= {key: getattr(experiment, key) for key in ("reference", "prediction", "threshold")}
    if filled.has_preset_outcome and experiment.prediction is None and not experiment.query:
        roles["features"] = filled.features_without([filled.group])
    if missing := [key for key in ("outcome", "group") if roles[key] is None]:
        raise FairmissError(f"The key {missing[0]!r} is missing. Name its column, from {listed(columns)}.")
    if experiment.features is not None:
        roles["features"] = expand(experiment.features, columns)
    return AuditOptions.of(**roles)
