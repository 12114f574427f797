"""The chance that a row which has reached a stage passes it. A row's propensity is the product over its stages."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any

import numpy as np

from fairmiss_stats.base.threads import thread_map
from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.learners.models import learner_name
from fairmiss_stats.metrics import Role
from fairmiss_stats.nuisance.calibrated import calibrated_chances
from fairmiss_stats.nuisance.censoring_cox import CoxFit, fit_cox
from fairmiss_stats.nuisance.crossfit import CrossFit
from fairmiss_stats.nuisance.logistic import LogisticFit, fit_logistic
from fairmiss_stats.nuisance.stages import Step

_FEWEST_OF_EACH_KIND = 10
_ROWS_FOR_EMPTY_CLASS, _ROWS_FOR_EMPTY_LEVEL = 20, 100
"""So many rows with none seen are taken to have no chance, where a model would shrink toward the others."""


@dataclass(frozen=True, eq=False)
class Propensity:
    """`hazards` has, for each step, the chance of passing it; 1 for a row that did not reach it.

    `fits` are the logistic and Cox fits, whose own uncertainty enters the standard error of `ipw`. They and the
    `notes` come with the group that they are for, or with None if they are for all rows.
    """

    steps: tuple[Step, ...]
    hazards: tuple[np.ndarray, ...]
    fits: Sequence[tuple[int | None, LogisticFit | CoxFit]] = field(default_factory=list)
    notes: list[tuple[int | None, str]] = field(default_factory=list)

    @cached_property
    def chances(self) -> np.ndarray:
        return reduce(np.multiply, self.hazards) if self.hazards else np.ones(1)


def adaptive_hazard(step: Step, crossfit: CrossFit) -> np.ndarray:
    """One model serves all groups, so that a small group borrows from the rest."""
    hazard = settled_hazard(step.stage.seen, step.reached, step.given, by_level=not step.stage.whole_clusters)
    if (modelled := np.isnan(hazard)).any():
        (fitted,) = crossfit.predict(
            f"who has {step.stage.name}", step.stage.seen, modelled, step.given, undersmooth=True
        )
        for fold in range(crossfit.n_folds):
            own, others = modelled & (crossfit.folds == fold), modelled & (crossfit.folds != fold)
            hazard[own] = np.maximum(fitted[own], least_chance(fitted[others], step.stage.seen[others]))
    return hazard


def least_chance(fitted: np.ndarray, seen: np.ndarray) -> float:
    """A logistic curve falls to 0 wherever it is extrapolated, though real chances often level off. So the hazard is
    max(curve, a), and this is the posterior geometric mean of a, from a flat prior up to half the share seen. Where
    many rows have a low curve and none is seen, it is near 0, and overlap still fails."""
    if not seen.any():
        return 0.0
    floors = np.geomspace(1e-4, 0.5, 100) * seen.mean()
    low = np.flatnonzero(fitted < floors[-1])
    fitted, seen, first = fitted[low], seen[low], np.searchsorted(floors, fitted[low], side="right")
    n_seen, n_unseen, before = (
        np.bincount(first, each, len(floors)).cumsum()
        for each in (seen, ~seen, np.log(np.where(seen, fitted, 1 - fitted)))
    )
    gains = n_seen * np.log(floors) + n_unseen * np.log1p(-floors) - before
    return float(np.exp(np.average(np.log(floors), weights=floors * np.exp(gains - gains.max()))))


def settled_hazard(
    seen: np.ndarray, reached: np.ndarray, given: Sequence[Covariate], by_level: bool, counts: np.ndarray | None = None
) -> np.ndarray:
    """1 or 0 where no model is needed, and NaN elsewhere.

    Where all rows of a group and class are seen, there are none to stand in for, so a weight of 1 is exact. Where none
    of a group, or of many rows of a class or level, is seen, no weight can help, and a chance of 0 says so.
    """
    groups = next((each.values for each in given if each.role is Role.GROUP), np.zeros(len(seen), np.intp))[reached]
    passed, classes = seen[reached], groups.astype(np.intp)
    for each in given:
        if each.role in (Role.OUTCOME, Role.PREDICTION) and each.n_levels:
            classes = each.n_levels * classes + each.values[reached]
    chances = np.where((np.bincount(classes, ~passed) == 0)[classes], 1.0, np.nan)
    strata = [(groups, 1), (classes, _ROWS_FOR_EMPTY_CLASS)]
    if by_level:
        levelled = (each for each in given if each.n_levels and each.role is None)
        strata += [(groups * each.n_levels + each.values[reached], _ROWS_FOR_EMPTY_LEVEL) for each in levelled]
    for keys, fewest in strata:
        empty = (np.bincount(keys, passed) == 0) & (
            np.bincount(keys, None if counts is None else counts[reached]) >= fewest
        )
        if empty.any():
            chances[empty[keys]] = 0
    hazard = np.ones(len(seen))
    hazard[reached] = chances
    return hazard


def fitted_propensity(sample: Sample, steps: tuple[Step, ...], model: Any, seed: int) -> Propensity:
    """By a model of the user's choice: a separate one within each group, from the stage at which that is known."""
    if steps and steps[-1].stage.follow_up is not None:
        return _with_censoring(sample, fitted_propensity(sample, steps[:-1], model, seed), steps[-1])
    counts = sample.design.counts
    hazards = tuple(settled_hazard(each.stage.seen, each.reached, each.given, False, counts) for each in steps)
    jobs: list[tuple[int, int | None, np.ndarray]] = []
    for at, step in enumerate(steps):
        by_group = enumerate(sample.members) if Role.GROUP in step.known else [(None, np.arange(len(step.reached)))]
        modelled = np.isnan(hazards[at])
        jobs += [(at, group, rows[modelled[rows]]) for group, rows in by_group if modelled[rows].any()]

    def fit(job: tuple[int, int | None, np.ndarray]) -> tuple[LogisticFit | None, str]:
        at, group, rows = job
        stage, hazard = steps[at].stage, hazards[at]
        covariates = tuple(each for each in steps[at].given if each.role is not Role.GROUP and not each.derived)
        response = stage.seen[rows]
        name = f"knowing {stage.name}" if group is None else repr(sample.groups.names[group])
        if isinstance(model, str) and model == "logistic":
            fitted = fit_logistic(covariates, rows, response, sample.design.counts)
            hazard[rows] = fitted.probabilities
            note = f"The logistic propensity for {name} has a ridge penalty, because of {fitted.penalised}."
            return fitted, note if fitted.penalised else ""
        if min(response.sum(), (~response).sum()) < _FEWEST_OF_EACH_KIND or not covariates:
            hazard[rows] = response.mean()
            return None, f"The propensity for {name} is a constant: {learner_name(model)} has too little to learn from."
        hazard[rows] = calibrated_chances(sample, covariates, rows, response, model, seed)
        return None, ""

    done = list(zip(jobs, thread_map(fit, jobs, "Fitting propensities"), strict=True))
    fits = [(group, fitted) for (_, group, _), (fitted, _) in done if fitted]
    return Propensity(steps, hazards, fits, [(group, note) for (_, group, _), (_, note) in done if note])


def _with_censoring(sample: Sample, earlier: Propensity, step: Step) -> Propensity:
    """A Cox model in each group, with a baseline for each predicted class where that is a covariate."""
    follow_up, hazard = step.stage.follow_up, np.ones(len(step.reached))
    assert follow_up is not None
    given = [each for each in step.given if each.role is not Role.GROUP and not each.derived]
    classes = next((each.values for each in given if each.role is Role.PREDICTION), np.zeros(len(hazard), np.int8))
    covariates = [each for each in given if each.role is None]
    selecting = [earlier.hazards[earlier.steps.index(each)] for each in step.selecting]
    weights, fits, notes = sample.design.weights * step.weights(selecting), list(earlier.fits), list(earlier.notes)
    for group, members in enumerate(sample.members):
        rows = members[step.reached[members]]
        if follow_up.censored[rows].any():
            fitted = fit_cox(follow_up, covariates, rows, classes[rows], weights[rows])
            hazard[rows] = fitted.probabilities
            fits.append((group, fitted))
            if fitted.penalised:
                name = repr(sample.groups.names[group])
                notes.append((group, f"The Cox model of censoring in {name} has a ridge penalty: few are censored."))
    return Propensity((*earlier.steps, step), (*earlier.hazards, hazard), fits, notes)
