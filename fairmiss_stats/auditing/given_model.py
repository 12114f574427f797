"""A model that the user fitted: which columns it reads, and its output as predictions of the outcome."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.fairlearn_models import predict_arguments, sensitive_columns, unwrapped
from fairmiss_stats.auditing.label_options import positive_levels
from fairmiss_stats.auditing.options import MEDIAN, AuditOptions
from fairmiss_stats.auditing.scorer import Output, Scorer
from fairmiss_stats.base.errors import FairmissError, listed
from fairmiss_stats.data.labels import class_key, class_names, is_yes_or_no
from fairmiss_stats.data.outcomes import Outcome, named_classes
from fairmiss_stats.data.prediction_rules import AsNumbers, ByLevel, ByThreshold, Rule, choose_rule, require_median
from fairmiss_stats.learners.given import ModelError
from fairmiss_stats.learners.models import learner_name, scoring_method

_NO_CLASSES = "The model gives one score and names no classes. Without an outcome, leave out positive=."


def model_features(model: Any) -> list[Any]:
    """Less the columns that a leading ColumnTransformer drops: a hole in one of those costs no row."""
    model = unwrapped(model)
    if (names := getattr(model, "feature_names_in_", None)) is None:
        raise FairmissError("The model does not record its columns. Name them, in its order, with features=.")
    model = getattr(model, "best_estimator_", model)
    steps = getattr(model.steps[0][1], "transformers_", ()) if hasattr(model, "steps") else ()
    dropped = [each for name, step, columns in steps if (name, step) == ("remainder", "drop") for each in columns]
    if len(dropped) == len(names) and all(isinstance(each, bool | np.bool_) for each in dropped):
        dropped = list(np.flatnonzero(dropped))
    return [name for at, name in enumerate(names) if name not in dropped and at not in dropped]


def model_scorer(options: AuditOptions, outcome: Outcome, features: pd.DataFrame, folds: np.ndarray) -> Scorer:
    """For a median, its rule leaves the scores as they are."""
    model, lower, names = options.model, options.lower_is_positive, list(features.columns)
    classes, method = list(getattr(unwrapped(model), "classes_", ())), scoring_method(model)
    if options.threshold is None and lower:
        raise FairmissError("With a model, lower_is_positive needs a threshold.")
    if options.threshold is None or method is None:
        rule, models = _rule_for_predict(options, outcome, classes, features), (partial(_predictions, options),)
        is_score = isinstance(rule, ByThreshold) or options.threshold == MEDIAN
        scoring = models if is_score else _scoring_beside_classes(options, outcome, classes, features)
        return Scorer(names, folds, models, rule, scoring)
    models = (_scoring(options, outcome, classes, method),)
    rule = AsNumbers() if options.threshold == MEDIAN else ByThreshold(float(options.threshold), bool(lower))
    return Scorer(names, folds, models, rule, models)


def _scoring(options: AuditOptions, outcome: Outcome, classes: list[Any], method: str) -> partial[pd.Series]:
    columns = _positive_columns(options, outcome, classes)
    if len(columns) > 1 and method != "predict_proba":
        raise FairmissError("The model has no probabilities to add up over the positive classes. Leave out threshold=.")
    return partial(_scores, options, method, columns)


def _scoring_beside_classes(
    options: AuditOptions, outcome: Outcome, classes: list[Any], features: pd.DataFrame
) -> tuple[Output, ...]:
    """A model that decides for itself is audited without scores if it cannot give those of the positive class."""
    method = scoring_method(options.model)
    if method is None or outcome.task != "classification" or options.predicted_positive:
        return ()
    try:
        scoring = _scoring(options, outcome, classes, method)
        scoring(features.dropna().head())
    except FairmissError:
        return ()
    return (scoring,)


def _rule_for_predict(options: AuditOptions, outcome: Outcome, classes: list[Any], features: pd.DataFrame) -> Rule:
    names, named = class_names(classes), positive_levels(options)
    if outcome.task == "regression":
        return AsNumbers()
    if classes and options.threshold is not None:
        raise FairmissError("The model gives classes and no scores, so a threshold does not apply. Leave it out.")
    if named and options.threshold is not None:
        raise FairmissError(_NO_CLASSES)
    if not named and _was_recoded(classes, outcome):
        return ByLevel(names, ("1",))
    if classes and (named or outcome.task == "selection"):
        return choose_rule(pd.Series(classes, name=learner_name(options.model)), outcome, positive_levels=named)
    if classes and names.keys() <= outcome.classes.keys():
        return ByLevel(outcome.classes, outcome.positive)
    # Only its output can say whether it gives classes or scores.
    complete = features.dropna()
    output = _predictions(options, complete if len(complete) else features.ffill().bfill())
    if options.threshold == MEDIAN:
        require_median(output, outcome, options.lower_is_positive)
        return AsNumbers()
    threshold = None if options.threshold is None else float(options.threshold)
    return choose_rule(output, outcome, threshold, options.lower_is_positive, named)


def _was_recoded(classes: list[Any], outcome: Outcome) -> bool:
    """Whether the model was fitted to 0 and 1 that stand for other classes, with 1 for the positive ones."""
    if list(map(class_key, classes)) != ["0", "1"] or outcome.classes.keys() <= {"0", "1"}:
        return False
    # Encoders number two classes in alphabetical order.
    is_first_of_two = len(outcome.classes) == 2 and outcome.positive_name != max(outcome.classes.values())
    if is_first_of_two or "0" in outcome.positive:
        raise FairmissError(
            f"The model's classes are 0 and 1, and the outcome's are {listed(sorted(outcome.classes.values()))}, so "
            f"{outcome.positive_name!r} could be either. Code the outcome as it was coded for the model, or name the "
            "model's positive class with predicted_positive=."
        )
    return True


def _positive_columns(options: AuditOptions, outcome: Outcome, classes: list[Any]) -> list[int]:
    """Among the model's scores, which have a column for each class."""
    names, named = class_names(classes), positive_levels(options)
    if not classes and named:
        raise FairmissError(_NO_CLASSES)
    if not classes or _was_recoded(classes, outcome):
        return [1]
    if outcome.task == "selection" and not named and not is_yes_or_no(names):
        raise FairmissError(
            f"The model's classes are {listed(sorted(names.values()))}. Say whose probability is the score with "
            "positive=."
        )
    positive = outcome.positive or named_classes(named, names, "class of the model") or ("1",)
    columns = [at for at, each in enumerate(classes) if class_key(each) in positive]
    if not columns:
        raise FairmissError(f"The model has no class {outcome.positive_name or positive[0]!r}. Check positive=.")
    if len(columns) == len(classes) > 1:
        raise FairmissError("Every class of the model is positive, so every score would be 1. Check positive=.")
    return columns


def _scores(options: AuditOptions, method: str, columns: list[int], features: pd.DataFrame) -> pd.Series:
    output = _call(options, method, features)
    scores = np.column_stack([-output, output]) if output.ndim == 1 else output
    return pd.Series(scores[:, columns].sum(axis=1), name=learner_name(options.model))


def _predictions(options: AuditOptions, features: pd.DataFrame) -> pd.Series:
    output = _call(options, "predict", features)
    if output.size != len(features):
        raise FairmissError("The model must give one prediction for each row.")
    return pd.Series(output.ravel(), name=learner_name(options.model))


def _call(options: AuditOptions, method: str, features: pd.DataFrame) -> np.ndarray:
    recorder = unwrapped(options.model)
    # A model fitted on a bare array warns when it is given names.
    bare = hasattr(recorder, "n_features_in_") and not hasattr(recorder, "feature_names_in_")
    arguments = predict_arguments(options, features) if method == "predict" else {}
    if features[sensitive_columns(options)].isna().any(axis=None):
        raise ModelError("The model decides by group, so it cannot score a row whose group is unknown.")
    features = features[options.features]
    try:
        return np.asarray(getattr(options.model, method)(features.to_numpy() if bare else features, **arguments))
    except Exception as error:
        raise ModelError(f"The model could not score the columns {listed(features.columns)}: {error}") from error
