"""What fairlearn's mitigated models need beyond scikit-learn's `predict(X)`: the groups, and a seed."""

from inspect import signature
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.options import AuditOptions
from fairmiss_stats.base.errors import FairmissError, listed
from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.learners.models import final_step


def unwrapped(model: Any) -> Any:
    """fairlearn's models record neither columns nor classes, but the estimators inside them do."""
    if not type(model).__module__.startswith("fairlearn."):
        return model
    inner = list(getattr(model, "predictors_", [getattr(model, "estimator_", model)]))
    # Some of a reduction's predictors are constants, which know one class.
    return max(inner, key=lambda each: len(getattr(each, "classes_", ())))


def sensitive_columns(options: AuditOptions) -> list[Any]:
    """The group's columns, if the model decides by them. They then count as features: a hole there stops it."""
    return options.group if _takes(options.model, "sensitive_features") else []


def predict_arguments(options: AuditOptions, features: pd.DataFrame) -> dict[str, Any]:
    arguments: dict[str, Any] = {}
    if _takes(options.model, "random_state"):
        # By size, so that the complete rows and the others do not get the same draws.
        arguments["random_state"] = derive_seed(options.seed, "model", len(features))
    if columns := sensitive_columns(options):
        _require_fitted_groups(final_step(options.model), features[columns].dropna())
        arguments["sensitive_features"] = features[columns if len(columns) > 1 else columns[0]]
    return arguments


def _takes(model: Any, name: str) -> bool:
    try:
        return model is not None and name in signature(final_step(model).predict).parameters
    except ValueError:  # a compiled method need not have a signature
        return False


def _require_fitted_groups(model: Any, groups: pd.DataFrame) -> None:
    """A ThresholdOptimizer silently rejects everyone in a group that it was not fitted on."""
    thresholds = getattr(getattr(model, "interpolated_thresholder_", model), "interpolation_dict", None)
    if thresholds is None:
        return
    distinct = groups.drop_duplicates().to_numpy()
    levels = distinct[:, 0] if groups.shape[1] == 1 else map(_joined, distinct.astype(str))
    if any(level not in thresholds for level in levels):
        raise FairmissError(
            f"The model has thresholds for the groups {listed(thresholds)}, and {listed(groups.columns)} holds others. "
            "Name as group= the columns that were its sensitive_features, coded and ordered as they were then. To "
            "audit other groups, put its predictions in a column and give prediction=."
        )


def _joined(levels: np.ndarray) -> str:
    """fairlearn's name for a combination of levels."""
    return ",".join(level.replace("\\", "\\\\").replace(",", "\\,") for level in levels)
