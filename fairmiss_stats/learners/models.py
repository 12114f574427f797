"""The named learners, and any scikit-learn estimator made seeded and single-threaded."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fairmiss_stats.base.errors import FairmissError, require_known
from fairmiss_stats.data.outcomes import Outcome
from fairmiss_stats.metrics import Task

LEARNERS = ("xgboost", "forest", "logistic", "svm")


@dataclass(frozen=True)
class Encoded:
    """An estimator of ours that is treated as the named learners are: it gets encoded, standardised columns."""

    estimator: Any


@dataclass(frozen=True)
class Swapped:
    """A user's estimator, for an outcome of 0 and 1 whose positive class is 0.

    Its class weights, threshold and constraints refer to the user's coding, so it is trained in that.
    """

    estimator: Any


def in_users_coding(learner: Any, outcome: Outcome) -> Any:
    zero_is_positive = outcome.positive == ("0",) and outcome.classes.keys() == {"0", "1"}
    return Swapped(learner) if zero_is_positive and is_users(learner) else learner


def is_users(learner: Any) -> bool:
    return not isinstance(learner, str | Encoded)


def make_estimator(learner: Any, task: Task, seed: int) -> Any:
    """A fresh, unfitted estimator. For regression, `logistic` is its linear counterpart, a ridge regression."""
    if not isinstance(learner, str):
        return _seeded_clone(learner.estimator if isinstance(learner, Encoded | Swapped) else learner, task, seed)
    require_known("learner", [learner], LEARNERS)
    classify = task == "classification"
    if learner == "xgboost":
        from xgboost import XGBClassifier, XGBRegressor

        return (XGBClassifier if classify else XGBRegressor)(n_jobs=1, random_state=seed)
    if learner == "forest":
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        if classify:
            return RandomForestClassifier(min_samples_leaf=3, n_jobs=1, random_state=seed)
        return RandomForestRegressor(min_samples_leaf=5, max_features=1 / 3, n_jobs=1, random_state=seed)
    if learner == "logistic":
        from sklearn.linear_model import LogisticRegression, Ridge

        return LogisticRegression(max_iter=1000) if classify else Ridge()
    from fairmiss_stats.learners.svm import KernelSvmClassifier, KernelSvmRegressor

    return (KernelSvmClassifier if classify else KernelSvmRegressor)(random_state=seed)


def scoring_method(estimator: Any) -> str | None:
    return next((name for name in ("predict_proba", "decision_function") if hasattr(estimator, name)), None)


def estimator_scores(estimator: Any, inputs: Any, task: Task) -> np.ndarray:
    """The probability of class 1, or the predicted value."""
    if task == "classification" and hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(inputs), dtype=float)[:, 1]
    if task == "classification" and hasattr(estimator, "decision_function"):
        return (1 + np.tanh(estimator.decision_function(inputs) / 2)) / 2
    return np.asarray(estimator.predict(inputs), dtype=float).ravel()


def learner_name(learner: Any) -> str:
    return learner if isinstance(learner, str) else type(final_step(learner)).__name__


def learner_key(learner: Any) -> str:
    """Names a learner in a study's stored cells. What columns it gets is part of what it is."""
    import joblib

    return (
        learner if isinstance(learner, str) else joblib.hash(["as given" if is_users(learner) else "encoded", learner])
    )


def final_step(estimator: Any) -> Any:
    return estimator.steps[-1][1] if hasattr(estimator, "steps") else estimator


def _seeded_clone(estimator: Any, task: Task, seed: int) -> Any:
    from sklearn.base import clone, is_classifier, is_regressor

    if isinstance(estimator, type) or not (hasattr(estimator, "fit") and hasattr(estimator, "get_params")):
        raise FairmissError(
            f"The learner {estimator!r} is neither a name ({', '.join(LEARNERS)}) nor a scikit-learn estimator. "
            "Pass an instance, such as LogisticRegression()."
        )
    if is_regressor(estimator) if task == "classification" else is_classifier(estimator):
        wanted = "classifier" if task == "classification" else "regressor"
        raise FairmissError(
            f"The outcome calls for {task}, which {learner_name(estimator)} does not do. Pass a {wanted}."
        )
    fresh = clone(estimator)
    changes = {}
    for name, value in fresh.get_params().items():
        owner, _, last = name.rpartition("__")
        if last == "random_state" and value is None:
            changes[name] = seed
        elif last == "cv" and getattr(value, "random_state", seed) is None:
            value.random_state = seed  # the clone has its own copy of the splitter, which has no set_params
        elif last == "n_jobs":
            # To scikit-learn None means one thread (and some estimators warn at any other value); elsewhere, all.
            holder = fresh.get_params()[owner] if owner else fresh
            if value is not None or not type(holder).__module__.startswith("sklearn"):
                changes[name] = 1
    return fresh.set_params(**changes)
