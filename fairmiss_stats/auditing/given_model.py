"""A model that the user fitted: which columns it reads, and its output as predictions of the outcome."""

from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.fairlearn_models import predict_arguments, sensitive_columns, unwrapped
from fairmiss_stats.auditing.options import AuditOptions
from fairmiss_stats.base.errors import FairmissError, listed
from fairmiss_stats.data.labels import Outcome, class_key, finite_numbers, read_prediction, thresholded
from fairmiss_stats.learners.given import ModelError
from fairmiss_stats.learners.models import learner_name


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


def model_predictions(options: AuditOptions, outcome: Outcome, features: pd.DataFrame) -> np.ndarray:
    model, threshold = options.model, options.threshold
    recorder = unwrapped(model)
    keys = [class_key(name) for name in getattr(recorder, "classes_", ())]
    scoring = [name for name in ("predict_proba", "decision_function") if hasattr(model, name)]
    if threshold is not None and keys and not scoring:
        raise FairmissError("The model gives classes and no scores, so a threshold does not apply. Leave it out.")
    if options.lower_is_positive and threshold is None:
        raise FairmissError("With a model, lower_is_positive needs a threshold.")
    recoded = keys == ["0", "1"] and not outcome.classes.keys() <= set(keys)
    if recoded and (len(outcome.classes) == 2 and outcome.positive_name != max(outcome.classes.values())):
        raise FairmissError(
            f"The model's classes are 0 and 1, and the outcome's are {listed(sorted(outcome.classes.values()))}, so "
            f"{outcome.positive_name!r} could be either. Code the outcome as it was coded for the model."
        )
    method = scoring[0] if threshold is not None and scoring else "predict"
    # A model fitted on a bare array warns when it is given names.
    bare = hasattr(recorder, "n_features_in_") and not hasattr(recorder, "feature_names_in_")
    arguments = predict_arguments(options, features) if method == "predict" else {}
    if features[sensitive_columns(options)].isna().any(axis=None):
        raise ModelError("The model decides by group, so it cannot score a row whose group is unknown.")
    features = features[options.features]
    try:
        output = np.asarray(getattr(model, method)(features.to_numpy() if bare else features, **arguments))
    except Exception as error:
        raise ModelError(f"The model could not score the columns {listed(features.columns)}: {error}") from error
    if threshold is not None and scoring:
        positive = "1" if recoded or not keys else outcome.positive
        if keys and positive not in keys:
            raise FairmissError(f"The model has no class {outcome.positive_name!r}. Check positive=.")
        scores = np.column_stack([-output, output]) if output.ndim == 1 else output
        scores = scores[:, keys.index(positive) if keys else 1]
        return thresholded(scores, threshold, options.lower_is_positive)
    if output.size != len(features):
        raise FairmissError("The model must give one prediction for each row.")
    column = pd.Series(output.ravel(), name=learner_name(model))
    if recoded:
        return finite_numbers(column, "prediction")
    return (
        read_prediction(column, outcome, threshold, options.lower_is_positive)[0]
        if outcome.classes
        else finite_numbers(column, "prediction")
    )
