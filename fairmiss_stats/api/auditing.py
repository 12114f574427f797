"""`fm.audit`."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from fairmiss_stats.api.chasing import planner, with_outlook
from fairmiss_stats.api.gate import Gate
from fairmiss_stats.api.results import Result
from fairmiss_stats.api.sources import open_data
from fairmiss_stats.auditing.analysis import Analysis
from fairmiss_stats.auditing.chasing.analysis import FollowUpAnalysis
from fairmiss_stats.auditing.chasing.plan import check_chase_options
from fairmiss_stats.auditing.counts import counted
from fairmiss_stats.auditing.design_options import check_rehearsable, whole_sample_columns
from fairmiss_stats.auditing.options import AuditOptions, budget_and_seed, replicates_of
from fairmiss_stats.auditing.proxy_analysis import ProxyAnalysis
from fairmiss_stats.auditing.roles import needed_columns
from fairmiss_stats.base.errors import FairmissError, FairmissWarning
from fairmiss_stats.base.language import caller
from fairmiss_stats.base.progress import progress
from fairmiss_stats.base.run import Run
from fairmiss_stats.base.threads import one_blas_thread
from fairmiss_stats.data.names import as_list
from fairmiss_stats.reading import adult
from fairmiss_stats.reading.packed import Packed
from fairmiss_stats.reading.presets import Preset, fill_roles
from fairmiss_stats.reading.source import Source
from fairmiss_stats.store.connection import StorePath, store_path

if TYPE_CHECKING:
    from fairmiss_stats.studies.simulation.rehearsal import Rehearsal

_IDLE_COVARIATES = "The covariates did nothing, as nothing is missing. Gaps are never adjusted for them."


class Audit(Result):
    """An audit. Each table is an attribute and a plain DataFrame, computed when it is first read."""

    def __init__(
        self,
        source: Source,
        options: AuditOptions,
        asked: Mapping[str, Any],
        replicates: int,
        unsliced: pd.DataFrame | None,
    ) -> None:
        self._source, self._options, self._replicates = source, options, replicates
        self._inputs, self._language = [source.path], caller()
        if replicates:
            check_rehearsable(options)
        if replicates and options.group_probabilities:
            raise FairmissError("A rehearsal does not use --group-probability. Leave out --rehearse.")
        if replicates and options.time is not None:
            raise FairmissError("A rehearsal cannot censor rows as the real ones were. Leave out --rehearse.")
        if options.follow_up is not None:
            if replicates or source.unmasked is not None:
                raise FairmissError("A follow-up is of real holes. Leave out --rehearse, and give a file for a mask.")
            plan = open_data(options.follow_up)
            self._inputs.append(plan.path)
            self._analysis: Analysis = FollowUpAnalysis(source.frame, options, plan.frame, unsliced)
        elif options.group_probabilities:
            self._analysis = ProxyAnalysis(source.frame, options, source.unmasked, unsliced)
        elif not replicates and source.unmasked is None and (cells := counted(source.table, options)):
            self._analysis = Analysis(*cells)
        else:
            self._analysis = Analysis(source.frame, options, source.unmasked, unsliced, keep_rows=bool(replicates))
        self._asked = dict(asked) | ({"rehearse": replicates} if replicates else {})
        predictions = self._analysis.predictions
        if replicates and not predictions.has_classes:
            raise FairmissError("A rehearsal is of predicted classes. Give --threshold, or leave out --rehearse.")
        for note in (*source.notes, *self._analysis.roles.notes, *predictions.notes, *predictions.slips):
            warnings.warn(note, FairmissWarning, stacklevel=3)
        for slip in self._analysis.baseline.slips if self._analysis.baseline else ():
            warnings.warn(slip, FairmissWarning, stacklevel=3)
        if options.covariates and not any(target.sample.needs_adjusting for target in self._analysis.targets):
            warnings.warn(_IDLE_COVARIATES, FairmissWarning, stacklevel=3)

    def table_names(self) -> list[str]:
        return self._analysis.table_names() + ["rehearsal"] * bool(self._replicates)

    def table(self, name: str) -> pd.DataFrame:
        return (self._rehearsal.table if name == "rehearsal" else self._analysis.table(name)).copy()

    def follow_up(
        self, budget: float | None = None, metric: str | None = None, level: Any = None, seed: int | None = None
    ) -> pd.DataFrame:
        """Which incomplete rows to chase, so that a gap no longer rests on why values are missing.

        `budget` is a number of rows, or with the audit's `cost` an amount. The plan aims at the headline gap, or at
        that of `metric` and `level`. It has one line for each incomplete row: find the values of those that are
        `chosen`, and audit the updated table with `follow_up=plan`. With no budget, this gives the interval to expect
        for each of several.
        """
        options, analysis = self._options, self._analysis
        check_chase_options(options, planning=True)
        budget, seed = budget_and_seed(budget, options.seed if seed is None else seed)
        if budget is not None and options.id is None and self._asked.keys() & {"where", "query"}:
            raise FairmissError("After --where or --query, a row's number is not that in your table. Give --id.")
        if analysis.roles.design.counts is not None:
            analysis = Analysis(self._source.frame, options, keep_rows=True)
        with one_blas_thread():
            made = planner(analysis, self.run, metric, level)
            return made.outlook() if budget is None else made.plan(budget, seed)

    @cached_property
    def _rehearsal(self) -> Rehearsal:
        from fairmiss_stats.studies.simulation.rehearsal import rehearse

        return rehearse(self._analysis.targets[0], self._replicates)

    @cached_property
    def run(self) -> Run:  # type: ignore[override]
        source, analysis = self._source, self._analysis
        analysis.check_limits()
        tables = {name: self.table(name) for name in progress(self.table_names(), "Auditing")}
        facts = asdict(analysis.facts()) | ({"rehearsal": self._rehearsal.facts} if self._replicates else {})
        facts |= {
            "data": source.name,
            "credit": source.credit,
            "language": self._language,
            "input_files": [str(path.resolve()) for path in self._inputs if path],
            "notes": [*source.notes, *facts["notes"]],
        }
        return with_outlook(analysis, Run("audit", self._asked, facts, tables, self._options.seed, source.data_hash))


def audit(
    data: Any,
    outcome: Any = None,
    group: Any = None,
    prediction: Any = None,
    *,
    group_probabilities: Mapping[Any, Any] | None = None,
    predicted_positive: Any = None,
    threshold: float | Literal["median"] | None = None,
    lower_is_positive: bool | None = None,
    baseline: Any = None,
    by: Any = None,
    time: Any = None,
    horizon: float | None = None,
    model: Any = None,
    learner: Any = None,
    imputer: str | None = None,
    features: Sequence[Any] | None = None,
    covariates: Sequence[Any] | None = None,
    positive: Any = None,
    reference: Any = None,
    keep_levels: Sequence[Any] | None = None,
    cuts: Mapping[Any, Sequence[float]] | None = None,
    estimators: Sequence[str] | None = None,
    propensity: Any = None,
    imputations: int = 20,
    engine: str = "mice",
    completions: Sequence[Any] | None = None,
    follow_up: Any = None,
    id: Any = None,
    cost: Any = None,
    count: Any = None,
    weights: Any = None,
    strata: Any = None,
    cluster: Any = None,
    subcluster: Any = None,
    fpc: Any = None,
    lonely_psu: Literal["fail", "remove", "certainty", "adjust", "average"] | None = None,
    replicate_weights: str | Sequence[Any] | None = None,
    replicate_type: str | None = None,
    fay_rho: float | None = None,
    replicate_scale: float | Sequence[float] | None = None,
    replicate_mse: bool | None = None,
    replicate_df: int | None = None,
    r_design: Mapping[str, Any] | None = None,
    tolerance: float | None = None,
    tolerances: Mapping[str, float] | None = None,
    min_ratio: float = 0.8,
    unseen_rate: Literal["lower", "higher"] | None = None,
    conf_level: float = 0.95,
    outcome_range: Sequence[float] | None = None,
    pseudo_dimension: int | None = None,
    total_variation: float = 0.0,
    min_cell: int = 5,
    rehearse: bool | int = False,
    seed: int = 0,
    label: str | None = None,
    fail_on: Literal["outside", "undetermined"] | None = None,
    criterion: str | Sequence[str] | None = None,
    where: str | None = None,
    query: str | None = None,
    na: Any = (),
    encoding: str | None = None,
    skip: int | str | None = None,
    names: Sequence[str] | None = None,
    db: StorePath = None,
) -> Audit:
    """How unfair is a model in the whole population, and could the missing data overturn that?

    `data` is a frame, a file, a data set or mask in the store `db`, or "adult". Predictions come from the column
    `prediction`, from a fitted `model`, or else from a `learner` that is scored out of fold. The other options are
    the flags of `fairmiss-stats report`. No file is written until you call `save` or `to_html`. With `fail_on`,
    an audit that fails raises `GateError`, whose `audit` is the result.
    """
    given = {name: value for name, value in locals().items() if name in AuditOptions.__dataclass_fields__}
    if isinstance(follow_up, os.PathLike):
        given["follow_up"] = os.fspath(follow_up)
    if completions is not None:
        given["completions"] = [open_data(each, where=where, query=query, na=na).frame for each in completions]
    options, replicates = AuditOptions.of(**given), replicates_of(rehearse)
    gate = Gate.of(fail_on, criterion)
    text: dict[str, Any] = {"encoding": encoding, "skip": skip, "names": None if names is None else as_list(names)}
    # A built-in data set brings roles of its own.
    columns = None if isinstance(data, str) and data == adult.NAME else needed_columns(options)
    source = open_data(data, db=db, where=where, query=query, columns=columns, na=na, **text)
    asked = options.as_json()
    if ".imp" in source.column_names:
        source, given["completions"] = _unstacked(open_data(data, db=db, where=where, query=query, na=na, **text))
        options = AuditOptions.of(**given)
    if source.preset:
        options = AuditOptions.of(**_with_presets(given, options, source.preset))
        asked = options.as_json()
    reading = {"data": os.fspath(data) if isinstance(data, str | os.PathLike) else None, "where": where, "query": query}
    reading |= {"na": na, "db": os.fspath(db) if db and source.path == store_path(db) else None}
    asked = {name: value for name, value in text.items() if value is not None} | asked
    unsliced = None
    if where and (units := whole_sample_columns(options, source.column_names)):
        unsliced = open_data(data, db=db, query=query, columns=units, na=na, **text).frame
    made = Audit(
        source, options, {name: value for name, value in reading.items() if value} | asked, replicates, unsliced
    )
    if gate is not None:
        gate.check(made._analysis)
        gate.enforce(made)
    return made


def _unstacked(source: Source) -> tuple[Source, list[pd.DataFrame]]:
    """mice's long form holds each row once as it was and once for each completion. Those are not more rows."""
    frame, labels = source.frame, [".imp", ".id"]
    copies = dict(list(frame.groupby(".imp"))) if ".id" in frame else {}
    if 0 not in copies or any(list(copy[".id"]) != list(copies[0][".id"]) for copy in copies.values()):
        raise FairmissError(
            "The column .imp marks stacked imputations. To pool them, each needs the same rows (.id) as the original "
            "data, which has .imp = 0. In mice, use complete(imp, 'long', include = TRUE)."
        )
    original, *completions = (copies[at].drop(columns=labels).reset_index(drop=True) for at in sorted(copies))
    note = f"The table stacks {len(completions)} imputations of {len(original):,} rows. `mi` pools them."
    return replace(source, table=Packed.of(original), notes=(*source.notes, note)), completions


def _with_presets(given: dict[str, Any], options: AuditOptions, preset: Preset) -> dict[str, Any]:
    """A built-in data set's roles fill in what was not given, as far as they still make sense."""
    roles = fill_roles(preset, given["outcome"], given["group"], given["positive"])
    filled = {"outcome": roles.outcome, "group": roles.group, "positive": roles.positive}
    if options.features is None and options.prediction is None and options.model is None:
        taken = [*options.group, options.baseline, options.weights, options.strata, options.cluster]
        filled["features"] = roles.features_without(taken)
    return given | filled
