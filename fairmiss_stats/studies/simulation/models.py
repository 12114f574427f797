"""The model under audit: trained once, or in each replicate; and its true gaps."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.adjustment import PREDICTED
from fairmiss_stats.auditing.analysis import Analysis
from fairmiss_stats.auditing.estimates import gaps
from fairmiss_stats.auditing.options import AuditOptions
from fairmiss_stats.auditing.scorer import Scorer
from fairmiss_stats.base.errors import require_known
from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.learners.fitting import fit_learner
from fairmiss_stats.learners.models import LEARNERS, Encoded
from fairmiss_stats.metrics import Task
from fairmiss_stats.studies.simulation.population import Population

PAPER_LEARNERS = ("linear-svm", "full-forest")
LINEAR_LEARNERS = ("linear-svm", "logistic")


@dataclass(frozen=True)
class Truth:
    """`gaps` and their standard errors are other groups x metrics; `rates` is groups x metrics."""

    gaps: np.ndarray
    errors: np.ndarray
    rates: np.ndarray
    largest_loss: float


@dataclass(frozen=True, eq=False)
class Scenario:
    """What all replicates of a setting share. With a fixed model the population is scored, and `truth` is known."""

    population: Population
    learner: Any
    scorer: Scorer | None = None
    truth: Truth | None = None


def resolve_learner(learner: Any, task: Task) -> Any:
    """The audit's learners, and the two of Zhang and Long (2021), which have scikit-learn's defaults."""
    if not isinstance(learner, str) or learner in LEARNERS:
        return learner
    require_known("learner", [learner], (*LEARNERS, *PAPER_LEARNERS))
    classify = task == "classification"
    if learner == "linear-svm":
        from sklearn.svm import LinearSVC, LinearSVR

        return Encoded(LinearSVC(dual=False) if classify else LinearSVR(max_iter=100_000))
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    return Encoded(RandomForestClassifier() if classify else RandomForestRegressor())


def fixed_scenario(population: Population, learner: Any, training_rows: int, seed: int) -> Scenario:
    """The model trains on complete rows that no replicate can draw. The rest are scored once."""
    scorer = None
    if population.prediction is None:
        rng = np.random.default_rng(derive_seed(seed, "training rows"))
        training, population = population.split(population.counts(training_rows), rng)
        scorer = train(population, learner, training, seed)
        population = scored(population, scorer)
    truth = true_gaps(population)
    return Scenario(population, learner, scorer, replace(truth, errors=np.zeros_like(truth.errors)))


def train(population: Population, learner: Any, rows: pd.DataFrame, seed: int) -> Scorer:
    features, outcome = rows[population.features], rows[population.outcome].to_numpy(dtype=float)
    fitted = fit_learner(learner, features, outcome, task=population.task, seed=derive_seed(seed, "learner"))
    return Scorer(population.features, np.zeros(1, dtype=np.intp), (fitted.predict,))


def for_rows(scorer: Scorer, n_rows: int) -> Scorer:
    """For rows that none of its models trained on: they take turns."""
    return replace(scorer, folds=np.arange(n_rows) % len(scorer.models))


def scored(population: Population, scorer: Scorer) -> Population:
    frame = population.frame
    predictions = for_rows(scorer, len(frame)).predict(frame, np.arange(len(frame)))
    return replace(population, frame=frame.assign(**{PREDICTED: predictions}), prediction=PREDICTED)


def true_gaps(population: Population) -> Truth:
    options = AuditOptions.of(**population.roles, prediction=population.prediction, estimators="complete_case")
    target = Analysis(population.frame, options).targets[0]
    (block,) = gaps(target)
    largest_loss = float(np.abs(target.sample.outcome - target.sample.prediction).max())
    return Truth(block["estimate"], block["std_error"], target.estimate("complete_case").values, largest_loss)
