"""A propensity from any classifier: out-of-fold scores, made probabilities by Platt's scaling on the other folds.

On a large table the named models learn from samples. Each tree of a forest takes its own, so the forest still sees
every row, and its leaves are the steadier for it. The SVM has only 200 coefficients to fit.
"""

from typing import Any

import numpy as np

from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.data.covariates import Covariate, main_effects
from fairmiss_stats.data.folds import assign_folds
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.learners.models import make_estimator
from fairmiss_stats.nuisance.ridge import expit, fit_ridge, logit

_FOLDS, _ROWS_FOR_TWO_FOLDS = 5, 40_000
_MOST_TRAINING_ROWS, _MOST_SVM_ROWS = 100_000, 25_000
_ROWS_FOR_A_TREE, _SHARE_FOR_A_TREE = 4_000, 0.1
_ROWS_AT_ONCE = 32_768


def calibrated_chances(
    sample: Sample, covariates: tuple[Covariate, ...], rows: np.ndarray, response: np.ndarray, model: Any, seed: int
) -> np.ndarray:
    labels, n_folds = response.astype(np.intp), _FOLDS if len(rows) < _ROWS_FOR_TWO_FOLDS else 2
    clusters = None if sample.design.clusters is None else sample.design.clusters[rows]
    folds = assign_folds(len(rows), n_folds, derive_seed(seed, "propensity"), strata=labels, clusters=clusters)
    rng = np.random.default_rng(derive_seed(seed, "training rows"))
    scores, probabilities = np.zeros(len(rows)), np.empty(len(rows))

    def inputs(places: np.ndarray) -> np.ndarray:
        return main_effects(covariates, rows[places])[:, 1:]

    for fold in np.unique(folds):
        training, held = rng.permutation(np.flatnonzero(folds != fold)), np.flatnonzero(folds == fold)
        training = training[: _MOST_SVM_ROWS if model == "svm" else _MOST_TRAINING_ROWS]
        if len(np.unique(labels[training])) == 2:
            classifier = make_estimator(model, "classification", seed)
            if model == "forest" and len(training) > _ROWS_FOR_A_TREE:
                classifier.set_params(max_samples=max(_ROWS_FOR_A_TREE, int(_SHARE_FOR_A_TREE * len(training))))
            classifier.fit(inputs(training), labels[training])
            for some in np.split(held, range(_ROWS_AT_ONCE, len(held), _ROWS_AT_ONCE)):
                scores[some] = _logits(classifier, inputs(some))
    matrix = np.column_stack([np.ones(len(rows)), (scores - scores.mean()) / (scores.std() or 1)])
    for fold in np.unique(folds):
        own = folds == fold
        scaling = fit_ridge(matrix[~own], labels[~own], np.arange(2), binary=True, tolerance=1e-4)
        probabilities[own] = expit(matrix[own] @ scaling.coefficients)
    return probabilities


def _logits(classifier: Any, inputs: np.ndarray) -> np.ndarray:
    if not hasattr(classifier, "predict_proba"):
        return classifier.decision_function(inputs)
    return logit(classifier.predict_proba(inputs)[:, 1], 1e-3)
