"""A propensity from any classifier: out-of-fold scores, made probabilities by Platt's scaling on the other folds.

Where a score says nothing, it is lower in the folds that had more rows seen, since those are what it left out. A
negative slope would turn that into knowledge of the rows' own labels, so the slope is held at 0 or above. A forest's
out-of-bag scores have that fault row by row, and are not used.
"""

from typing import Any

import numpy as np

from fairmiss_stats.base.chunks import chunked
from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.data.covariates import Covariate, main_effects
from fairmiss_stats.data.folds import assign_folds
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.learners.models import make_estimator
from fairmiss_stats.nuisance.ridge import expit, fit_ridge, logit

_FOLDS, _ROWS_FOR_TWO_FOLDS = 5, 40_000
_MOST_TRAINING_ROWS, _MOST_SVM_ROWS = 100_000, 25_000
_ROWS_FOR_A_TREE, _SHARES_FOR_A_TREE = 5_000, (0.1, 0.5)
"""Each tree takes its own sample, so the forest still sees every row, and its leaves are the steadier for it."""
_ROWS_AT_ONCE = 32_768
_LEAST_CHANCE = 1e-3


def calibrated_chances(
    sample: Sample, covariates: tuple[Covariate, ...], rows: np.ndarray, response: np.ndarray, model: Any, seed: int
) -> np.ndarray:
    labels, n_folds = response.astype(np.intp), _FOLDS if len(rows) < _ROWS_FOR_TWO_FOLDS else 2
    clusters = None if sample.design.clusters is None else sample.design.clusters[rows]
    folds = assign_folds(len(rows), n_folds, derive_seed(seed, "propensity"), strata=labels, clusters=clusters)
    scores = _out_of_fold(covariates, rows, labels, folds, model, seed)
    matrix = np.column_stack([np.ones(len(rows)), (scores - scores.mean()) / (scores.std() or 1)])
    probabilities = np.empty(len(rows))
    for fold in np.unique(folds):
        own = folds == fold
        scaling = fit_ridge(matrix[~own], labels[~own], np.arange(2), binary=True, tolerance=1e-4)
        if scaling.coefficients[1] > 0:
            probabilities[own] = expit(matrix[own] @ scaling.coefficients)
        else:
            probabilities[own] = (labels[~own].sum() + 0.5) / ((~own).sum() + 1)
    return probabilities


def _out_of_fold(
    covariates: tuple[Covariate, ...], rows: np.ndarray, labels: np.ndarray, folds: np.ndarray, model: Any, seed: int
) -> np.ndarray:
    rng, scores = np.random.default_rng(derive_seed(seed, "training rows")), np.zeros(len(rows))
    for fold in np.unique(folds):
        training, held = rng.permutation(np.flatnonzero(folds != fold)), np.flatnonzero(folds == fold)
        training = training[: _MOST_SVM_ROWS if model == "svm" else _MOST_TRAINING_ROWS]
        if len(np.unique(labels[training])) == 2:
            fitted = _classifier(model, len(training), seed).fit(_inputs(covariates, rows[training]), labels[training])
            for some in chunked(held, _ROWS_AT_ONCE):
                scores[some] = _logits(fitted, _inputs(covariates, rows[some]))
    return scores


def _classifier(model: Any, n_rows: int, seed: int) -> Any:
    if model == "svm":
        from fairmiss_stats.learners.svm import KernelSvmMargins

        return KernelSvmMargins(random_state=seed)
    classifier = make_estimator(model, "classification", seed)
    if model == "forest":
        classifier.set_params(max_samples=int(np.clip(_ROWS_FOR_A_TREE, *np.multiply(n_rows, _SHARES_FOR_A_TREE))))
    return classifier


def _inputs(covariates: tuple[Covariate, ...], rows: np.ndarray) -> np.ndarray:
    return main_effects(covariates, rows)[:, 1:]


def _logits(classifier: Any, inputs: np.ndarray) -> np.ndarray:
    if not hasattr(classifier, "predict_proba"):
        return classifier.decision_function(inputs)
    return logit(classifier.predict_proba(inputs)[:, 1], _LEAST_CHANCE)
