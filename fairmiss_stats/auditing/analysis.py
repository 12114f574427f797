"""An audit of one table. Roles are checked at once; each table is computed when it is first read."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from math import isnan

import pandas as pd

from fairmiss_stats.auditing import (
    bounds,
    change_tables,
    diagnostics,
    estimates,
    holes,
    impact,
    score_bounds,
    score_curves,
)
from fairmiss_stats.auditing.baseline import Baseline
from fairmiss_stats.auditing.counts import choose_tables
from fairmiss_stats.auditing.facts import (
    AuditFacts,
    DesignFacts,
    HorizonFacts,
    PredictionFacts,
    ScoreFacts,
    TargetFacts,
)
from fairmiss_stats.auditing.full_data import errors
from fairmiss_stats.auditing.one_sided import check_unseen_rate, one_sided
from fairmiss_stats.auditing.options import AuditOptions
from fairmiss_stats.auditing.predictions import (
    COMPLETE_DATA,
    DEPLOYED,
    FOLDS,
    Predictions,
    predict_in_splits,
)
from fairmiss_stats.auditing.score_target import check_score_options
from fairmiss_stats.auditing.selective import find_selective_labels
from fairmiss_stats.auditing.slices import SLICE_TABLES, slice_recipes
from fairmiss_stats.auditing.target import Target
from fairmiss_stats.auditing.tidy import Block, layout, tidy
from fairmiss_stats.auditing.training import DEFAULT_LEARNER
from fairmiss_stats.base.threads import one_blas_thread
from fairmiss_stats.data.design import Design
from fairmiss_stats.data.membership import require_few_entries
from fairmiss_stats.inference.contrasts import Ratio
from fairmiss_stats.learners.models import learner_name
from fairmiss_stats.metrics import Role

_GAP = "target metric level reference"
_ESTIMATE = "estimate std_error conf_low conf_high"
_Recipe = tuple[Callable[..., Iterable[Block]], dict[str, str]]
_GAPS = layout(f"{_GAP} estimator", _ESTIMATE, verdict="text", note="text", status="text")
_BOUNDS = layout(f"{_GAP} method", "low high", informative="flag", assumes="text", note="text")
_SENSITIVITY = layout(_GAP, "gamma low high conf_low conf_high")
_TIPPING = layout(f"{_GAP} changes", "gamma", note="text", status="text")
_BY_TARGET: dict[str, _Recipe] = {
    "rates": (estimates.rates, layout("target metric level estimator", _ESTIMATE, note="text", status="text")),
    "gaps": (estimates.gaps, _GAPS),
    "parity": (
        estimates.parity,
        layout("target criterion estimator", "estimate conf_low conf_high", verdict="text", note="text", status="text"),
    ),
    "bounds": (bounds.bounds, _BOUNDS),
    "sensitivity": (bounds.sensitivity, _SENSITIVITY),
    "tipping": (bounds.tipping, _TIPPING),
    "gamma_scale": (bounds.gamma_scale, layout("target covariate", "gamma")),
    "ledger": (holes.ledger, layout("target level reason", n_rows="count")),
    "diagnostics": (diagnostics.diagnostics, layout("target estimator level name", "value", note="text")),
    "overlap": (
        diagnostics.overlap,
        layout("target estimator level", "low high", n_usable="count", n_unusable="count"),
    ),
    "balance": (diagnostics.balance, layout("target covariate level estimator", "difference")),
}
_FOR_CLASSES: dict[str, _Recipe] = {
    "ratios": (partial(estimates.gaps, kind=Ratio), _GAPS),
    "ratio_bounds": (bounds.ratio_bounds, _BOUNDS),
    "ratio_sensitivity": (partial(bounds.sensitivity, kind=Ratio), _SENSITIVITY),
    "ratio_tipping": (partial(bounds.tipping, kind=Ratio), _TIPPING),
    "impact": (impact.impact, impact.LAYOUT),
    "impact_shown": (impact.impact_shown, impact.LAYOUT),
    "calibration": (score_curves.calibration, score_curves.CALIBRATION),
    "thresholds": (score_curves.thresholds, score_curves.THRESHOLDS),
    "threshold_gaps": (score_curves.threshold_gaps, score_curves.THRESHOLD_GAPS),
}
_FOR_MI: dict[str, _Recipe] = {
    "pooling": (estimates.pooling, layout(_GAP, "missing_information degrees_of_freedom")),
    "traces": (
        estimates.traces,
        layout("target stratum column", chain="count", iteration="count", mean="number", sd="number"),
    ),
}
_ONE_SIDED = layout(_GAP, "low high conf_low conf_high", verdict="text", assumes="text", note="text")
_ERRORS = layout(f"{_GAP} estimator", "estimate full_data error", covered="flag", note="text")
_BY_TABLE: dict[str, _Recipe] = {
    "missingness": (holes.missingness, layout("column role level", n_rows="count", n_missing="count", share="number")),
    "patterns": (holes.patterns, layout("pattern level", n_rows="count")),
    "suspects": (holes.suspects, layout("column role value", n_rows="count")),
}
_OF_SCORES: dict[str, Callable[..., Iterable[Block]]] = {
    "rates": estimates.rates,
    "gaps": estimates.gaps,
    "bounds": score_bounds.bounds,
    "sensitivity": score_bounds.sensitivity,
    "tipping": score_bounds.tipping,
}
"""What the metrics of a score add to a table."""
_NEED_NO_CLASSES = ("gamma_scale", "ledger", "diagnostics", "overlap", "balance", "traces", *change_tables.RECIPES)
_OF_EVERY_COLUMN = ("missingness", "suspects")


class Analysis:
    def __init__(
        self,
        frame: pd.DataFrame,
        options: AuditOptions,
        unmasked: pd.DataFrame | None = None,
        unsliced: pd.DataFrame | None = None,
        keep_rows: bool = False,
    ) -> None:
        tables = choose_tables(frame, options, unmasked, unsliced, keep_rows)
        self.roles, self._recorded = tables.audited, tables.recorded
        if {"aipw", "mi"} & set(options.estimators):
            self.check_limits()
        self._recipes = _BY_TARGET | _BY_TABLE | (_FOR_MI if "mi" in options.estimators else {})
        if self.roles.family.n_classes:
            self._recipes |= _FOR_CLASSES
        if options.unseen_rate is not None:
            check_unseen_rate(self.roles)
            self._recipes["one_sided"] = (one_sided, _ONE_SIDED)
        if unmasked is not None:
            self._recipes["errors"] = (partial(errors, unmasked=tables.unmasked), _ERRORS)
        if options.baseline is not None:
            for name, (build, columns) in change_tables.RECIPES.items():
                self._recipes[name] = (partial(self._against_baseline, build), columns)
        if options.by is not None:
            self._recipes |= slice_recipes(self.roles, self._recorded)
        self._tables: dict[str, pd.DataFrame] = {}

    def check_limits(self) -> None:
        """For the tables that model unknown groups: those of `aipw` and `mi`, and the sensitivity of any estimator."""
        require_few_entries(self.roles.groups.codes, len(self.roles.groups))

    @cached_property
    def splits(self) -> list[Predictions]:
        splits = predict_in_splits(self.roles)
        check_score_options(self.roles.options, splits[0])
        return splits

    @property
    def predictions(self) -> Predictions:
        return self.splits[0]

    @cached_property
    def targets(self) -> list[Target]:
        return [Target(name, self.roles, self.splits) for name in self.predictions.by_target]

    @cached_property
    def baseline(self) -> Baseline | None:
        return None if self.roles.options.baseline is None else Baseline.of(self.targets)

    def _against_baseline(self, build: Callable[..., Iterable[Block]], target: Target) -> Iterator[Block]:
        for comparison in self.baseline.comparisons[target.name] if self.baseline else ():
            yield from build(comparison)

    def table_names(self) -> list[str]:
        return list(self._recipes)

    def table(self, name: str) -> pd.DataFrame:
        if name not in self._tables:
            with one_blas_thread():
                self._tables[name] = tidy(self._recipes[name][1], self._blocks(name))
        return self._tables[name]

    def _blocks(self, name: str) -> Iterator[Block]:
        build = self._recipes[name][0]
        if name in _BY_TABLE:
            yield from build(self._recorded if name in _OF_EVERY_COLUMN else self.roles)
            return
        for target in self.targets:
            yield from self._of_target(name, build, target)

    def _of_target(self, name: str, build: Callable[..., Iterable[Block]], target: Target) -> Iterator[Block]:
        if self.predictions.has_classes or name in _NEED_NO_CLASSES or name in SLICE_TABLES:
            yield from build(target)
        if name in _OF_SCORES and target.scores and target.sample.grouped.any():
            yield from _OF_SCORES[name](target.scores)

    def facts(self) -> AuditFacts:
        table, options, predictions = self.roles, self.roles.options, self.predictions
        propensity = None if options.propensity is None else learner_name(options.propensity)
        ends = table.outcome.follow_up
        return AuditFacts(
            n_rows=table.design.n_people(),
            task=table.family.task,
            outcome=None if options.outcome is None else str(options.outcome),
            positive=table.outcome.positive_name,
            group=[str(name) for name in options.group],
            levels=list(table.groups.names),
            reference=table.groups.names[table.groups.reference],
            prediction=self._prediction_facts(),
            features=[str(name) for name in table.features],
            features_left_out=table.features_left_out,
            estimators=options.estimators,
            headline=options.headline,
            propensity="known" if table.known_propensities is not None else propensity,
            imputations=len(options.completions or ()) or options.imputations,
            engine=options.engine if options.completions is None else "given",
            tolerance=table.tolerance,
            conf_level=options.conf_level,
            design=_design_facts(options, table.design),
            targets={target.name: _target_facts(target) for target in self.targets},
            notes=[*table.notes, *predictions.notes],
            leading_target=self._leading_target(),
            empty_features=table.empty_features,
            slips=list(predictions.slips),
            unknown_levels=table.unknown_level_notes,
            horizon=HorizonFacts(str(options.time), ends.horizon, list(ends.competing_names)) if ends else None,
            min_cell=options.min_cell,
            min_ratio=options.min_ratio,
            scores=self._score_facts(),
            baseline_slips=self.baseline.slips if self.baseline else [],
        )

    def _score_facts(self) -> ScoreFacts | None:
        if (target := self.targets[0].scores) is None:
            return None
        names, scale = target.metrics.names, target.sample.scale
        tolerances = {
            name: each for name, each in zip(names, target.tolerances.tolist(), strict=True) if not isnan(each)
        }
        return ScoreFacts(names, tolerances, scale.threshold, self.predictions.has_classes, target.withheld)

    def _leading_target(self) -> str:
        """Predictions that were given for every row are the ones that people met. `deployed` also leads where
        overlap fails for `complete_data` alone."""
        if len(self.targets) == 1:
            return self.targets[0].name
        options = self.roles.options
        all_given = options.prediction is not None and self.targets[1].sample.seen(Role.PREDICTION).all()
        complete_fails, deployed_fails = (each.estimate(options.headline).weights_fail.any() for each in self.targets)
        return DEPLOYED if all_given or (complete_fails and not deployed_fails) else COMPLETE_DATA

    def _prediction_facts(self) -> PredictionFacts:
        options, predictions = self.roles.options, self.predictions
        how = predictions.threshold, predictions.imputer, FOLDS, len(self.splits), *predictions.level_names
        if options.prediction is not None:
            return PredictionFacts("column", str(options.prediction), *how)
        if options.model is not None:
            return PredictionFacts("model", learner_name(options.model), *how)
        return PredictionFacts(
            "learner", learner_name(DEFAULT_LEARNER if options.learner is None else options.learner), *how
        )


def _design_facts(options: AuditOptions, design: Design) -> DesignFacts:
    weights, strata, cluster = (
        None if name is None else str(name) for name in (options.weights, options.strata, options.cluster)
    )
    return DesignFacts(
        weights or ("the inverse sampling fractions" if design.weighted else None),
        strata,
        cluster,
        design.degrees_of_freedom,
        fpc_stages=len(design.stages) if design.has_fpc else 0,
        lonely_psu=options.lonely_psu if any(stage.lonely.any() for stage in design.stages) else None,
        calibrated=design.calibration is not None,
        n_replicates=len(design.replicates.scales) if design.replicates else 0,
        replicate_type=design.replicates.type if design.replicates else None,
    )


def _target_facts(target: Target) -> TargetFacts:
    estimators, fit, n_usable = target.table.options.estimators, target.fit, int(target.sample.n_usable.sum())
    selective = find_selective_labels(target.table, target.sample)
    if not target.adjusted:
        return TargetFacts(n_usable, selective=selective)
    adjustment = fit.adjustment
    weighted = [
        part.propensity(name)
        for name in ("ipw", "aipw")
        if name in estimators
        for part in fit.parts
        if part.adjusts(name)
    ]
    notes = [*adjustment.notes, *(note for propensity in weighted for _, note in propensity.notes)]
    notes += target.imputed.notes if "mi" in estimators else ()
    if n_set_aside := fit.main.n_set_aside():
        notes.append(
            f"Weighting sets aside {n_set_aside:,} usable rows. They lack a column without which hardly any row is "
            "usable, and are too few to stand for the other rows that lack it."
        )
    facts = TargetFacts(
        n_usable,
        adjusted=True,
        covariates=[covariate.name for covariate in adjustment.named],
        left_out=adjustment.left_out,
        derived=adjustment.derived,
        doubts=fit.main.doubts,
        notes=list(dict.fromkeys(notes)),
        selective=selective,
    )
    if "aipw" not in estimators:
        return facts
    filled = [str(name) for name in fit.plan.features.columns] if fit.plan.features else []
    facts = replace(facts, stages=[stage.name for stage in fit.plan.stages], filled=filled)
    return replace(facts, saturated=True) if fit.saturated else replace(facts, folds=fit.crossfit().n_folds)
