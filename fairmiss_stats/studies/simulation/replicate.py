"""One cell of a simulation: draw a sample, remove values, and audit what is left with one estimator."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.adjustment import PREDICTED
from fairmiss_stats.auditing.analysis import Analysis
from fairmiss_stats.auditing.bounds import fixed_model_bound, uniform_bound_radius
from fairmiss_stats.auditing.estimates import gaps
from fairmiss_stats.auditing.options import AuditOptions
from fairmiss_stats.auditing.predictions import COMPLETE_DATA, predict
from fairmiss_stats.auditing.roles import assign_roles
from fairmiss_stats.auditing.scorer import Scorer
from fairmiss_stats.auditing.target import Target
from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.bounds.finite_sample import WeightedRows, error_floor
from fairmiss_stats.studies.runner import Cell, Context
from fairmiss_stats.studies.simulation.design import TRUE_WEIGHTS, Mechanism, Method
from fairmiss_stats.studies.simulation.models import Scenario, Truth, for_rows, scored, train, true_gaps
from fairmiss_stats.studies.simulation.terms import expand, with_terms


@dataclass(frozen=True, eq=False)
class Draw:
    """What the auditor sees, and the truth behind it. `probabilities` is each row's of staying complete."""

    frame: pd.DataFrame
    prediction: str
    scorer: Scorer | None
    probabilities: np.ndarray
    groups: np.ndarray
    truth: Truth
    seed: int


def run_replicate(cell: Cell, context: Context) -> dict[str, Any]:
    """Arrays that broadcast to other groups x metrics."""
    scenario, method = context.payload, Method(**cell.spec["method"])
    draw = context.once("draw", lambda: draw_sample(scenario, cell.spec))
    target = _audit(scenario, draw, method, cell.spec["options"])
    sample, truth = target.sample, draw.truth
    if sample.groups.names != scenario.population.levels:
        raise FairmissError("The mechanism hid a whole group. Use a larger size, or a lower rate.")
    others, reference = sample.groups.others, sample.groups.reference
    (block,) = gaps(target)
    true_rows = WeightedRows.of(sample, 1 / draw.probabilities[sample.usable_rows])
    result = {key: block[key] for key in ("estimate", "std_error", "conf_low", "conf_high")} | {
        "n_usable": (sample.n_usable[others] + sample.n_usable[reference])[:, None],
        "truth": truth.gaps,
        "truth_error": truth.errors,
        "reference_rate": target.estimate(method.estimator).values[reference],
        "true_reference_rate": truth.rates[reference],
        "floor": _of_first_metric(error_floor(sample, true_rows)[others], truth),
    }
    return result | (_error_bounds(target, draw) if method.estimator in ("complete_case", "ipw") else {})


def draw_sample(scenario: Scenario, spec: Mapping[str, Any]) -> Draw:
    """The seeds leave out the mechanism, scoring and estimator, so those are compared on the same rows."""
    population, counts, scoring = scenario.population, spec["counts"], spec["scoring"]
    seed = derive_seed(spec["seed"], counts, spec["replicate"])
    rng = np.random.default_rng(derive_seed(seed, "rows"))
    sample, rest = (population.resample(counts, rng), None) if scoring == "fixed" else population.split(counts, rng)
    mask = population.mask(sample, Mechanism(**spec["mechanism"]), seed)
    frame, scorer, truth = mask.apply(sample), scenario.scorer, scenario.truth
    inputs = [name not in (population.outcome, population.group) for name in mask.columns]
    unscored, prediction = mask.cells[:, inputs].any(axis=1), population.prediction or PREDICTED

    if scoring == "out_of_fold":
        options = AuditOptions.of(
            **population.roles, features=population.features, learner=scenario.learner, imputer="none", seed=seed
        )
        made = predict(assign_roles(frame, options))
        scorer, values = made.scorer, made.by_target[COMPLETE_DATA]
    elif scoring == "in_sample":
        complete = sample.take(np.flatnonzero(~mask.cells.any(axis=1)))
        scorer = for_rows(train(population, scenario.learner, complete, seed), len(sample))
        values = scorer.predict(sample, np.arange(len(sample)))
    else:
        scorer, values = scorer and for_rows(scorer, len(sample)), frame[prediction].to_numpy()
    if rest is not None and scorer is not None:
        truth = true_gaps(scored(rest, scorer))
    assert truth is not None
    # Masking leaves a wide frame in hundreds of pieces, and pandas warns of that if a column is assigned.
    predictions = pd.Series(np.where(unscored, np.nan, values), name=prediction)
    frame = pd.concat([frame.drop(columns=prediction, errors="ignore"), predictions], axis=1)
    groups = np.searchsorted(np.cumsum(counts), np.arange(len(sample)), side="right")
    return Draw(frame, prediction, scorer, mask.probabilities, groups, truth, seed)


def _audit(scenario: Scenario, draw: Draw, method: Method, settings: Mapping[str, Any]) -> Target:
    population, imputes = scenario.population, method.estimator == "mi"
    covariates = None if method.covariates is None else expand(method.covariates, population.frame.columns)
    options = AuditOptions.of(
        **population.roles,
        **settings,
        prediction=draw.prediction,
        features=population.features if imputes else None,
        covariates=covariates,
        estimators=method.estimator,
        propensity=draw.probabilities if method.propensity == TRUE_WEIGHTS else method.propensity,
        seed=draw.seed,
    )
    target = Analysis(with_terms(draw.frame, covariates or ()), options, keep_rows=True).targets[0]
    # With the model at hand, mi fills the features and scores them again.
    return (
        Target(target.name, target.table, [replace(target.fit.predictions, scorer=draw.scorer)]) if imputes else target
    )


def _error_bounds(target: Target, draw: Draw) -> dict[str, np.ndarray]:
    """As the audit's, but with the total variation measured, and a regression's loss scaled by its largest value."""
    sample, truth = target.sample, draw.truth
    loss = np.nanmax(np.abs(sample.outcome - sample.prediction), initial=truth.largest_loss)
    smallest, largest = sample.family.row_limits((0, loss), np.empty(0))
    radii = uniform_bound_radius(target, largest[0], _total_variations(target, draw))
    low, high = fixed_model_bound(target, smallest, largest)
    return {"upper_bound": _of_first_metric(radii[:, 0], truth), "fixed_model_low": low, "fixed_model_high": high}


def _total_variations(target: Target, draw: Draw) -> np.ndarray:
    """Between each group and its weighted complete cases, whose relative density is true over fitted propensity."""
    fitted = target.chances(target.weighting)
    with np.errstate(divide="ignore", invalid="ignore"):
        density = draw.probabilities / (1.0 if fitted is None else fitted)
        density = np.where(draw.probabilities == 0, 0, density)
        sizes = np.bincount(draw.groups)
        density /= (np.bincount(draw.groups, density) / sizes)[draw.groups]
    return np.bincount(draw.groups, np.abs(density - 1)) / sizes / 2


def _of_first_metric(values: np.ndarray, truth: Truth) -> np.ndarray:
    """The theorems are about the gap in accuracy, or in mean absolute error."""
    return np.where(np.arange(truth.gaps.shape[1]) == 0, values[:, None], np.nan)
