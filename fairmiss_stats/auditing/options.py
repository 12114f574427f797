"""What an audit was asked to do, checked before any data is read."""

import operator
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from math import inf, isfinite
from typing import Any, Literal, Protocol

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.design_options import with_design_checked
from fairmiss_stats.base.errors import FairmissError, require_known
from fairmiss_stats.base.limits import MAX_IMPUTATIONS, MAX_STUDY_CELLS, require_within
from fairmiss_stats.data.names import as_list
from fairmiss_stats.imputers.registry import ENGINES, IMPUTERS
from fairmiss_stats.inference.proxy import PROXY_ESTIMATORS
from fairmiss_stats.learners.models import LEARNERS, learner_name

ESTIMATORS = ("complete_case", "ipw", "aipw", "mi")
PROPENSITIES = ("logistic", "forest", "svm", "xgboost")
FOLLOW_UP = "follow_up"
MEDIAN = "median"
UNSEEN_RATES = ("lower", "higher")
_DEFAULT_REPLICATES = 100
_LEAST_MIN_RATIO = 0.01


Column = Hashable
"""A column's name. In Python that need not be text."""


class Model(Protocol):
    def predict(self, features: Any) -> Any: ...


class Learner(Protocol):
    def fit(self, features: Any, outcome: Any) -> Any: ...


@dataclass(frozen=True)
class AuditOptions:
    """docs/reference.md says what each one means. Make them with `of`, which checks them."""

    outcome: Column | None = None
    group: list[Column] = field(default_factory=list)
    group_probabilities: Mapping[Hashable, Column] = field(default_factory=dict)
    prediction: Column | None = None
    predicted_positive: list[Hashable] = field(default_factory=list)
    threshold: float | Literal["median"] | None = None
    lower_is_positive: bool | None = None
    baseline: Column | None = None
    by: Column | None = None
    time: Column | None = None
    horizon: float | None = None
    model: Model | None = None
    learner: str | Learner | None = None
    imputer: str | None = None
    features: list[Column] | None = None
    covariates: list[Column] | None = None
    positive: list[Hashable] = field(default_factory=list)
    reference: Hashable | list[Hashable] | None = None
    keep_levels: list[Hashable] = field(default_factory=list)
    cuts: Mapping[Column, Sequence[float]] = field(default_factory=dict)
    estimators: list[str] = field(default_factory=list)
    propensity: Column | Learner | np.ndarray | None = None
    imputations: int = 20
    engine: str = "mice"
    completions: Sequence[pd.DataFrame] | None = None
    follow_up: str | pd.DataFrame | None = None
    id: Column | None = None
    cost: Column | None = None
    count: Column | None = None
    weights: Column | None = None
    strata: Column | None = None
    cluster: Column | None = None
    subcluster: list[Column] | None = None
    fpc: list[Column] | None = None
    lonely_psu: str | None = None
    replicate_weights: list[Column] | None = None
    replicate_type: str | None = None
    fay_rho: float | None = None
    replicate_scale: list[float] | None = None
    replicate_mse: bool | None = None
    replicate_df: int | None = None
    r_design: Mapping[str, Any] | None = None
    tolerance: float | None = None
    tolerances: Mapping[str, float] = field(default_factory=dict)
    min_ratio: float = 0.8
    unseen_rate: str | None = None
    conf_level: float = 0.95
    outcome_range: Sequence[float] | None = None
    pseudo_dimension: int | None = None
    total_variation: float = 0.0
    min_cell: int = 5
    seed: int = 0
    label: str | None = None

    @classmethod
    def of(cls, **given: Any) -> AuditOptions:
        """Lists may be given as one value and whole numbers as floats, which is how R passes them."""
        require_known("option", given, [each.name for each in fields(cls)])
        options = cls(**{name: value for name, value in given.items() if value is not None})
        if not isinstance(options.cuts, Mapping):
            raise FairmissError('Give cuts as a mapping from a column to its cut points, such as {"age": [25, 45]}.')
        if not isinstance(options.group_probabilities, Mapping):
            raise FairmissError('Give group_probabilities as a mapping from a level to its column: {"Black": "p"}.')
        if not isinstance(options.tolerances, Mapping):
            raise FairmissError('Give tolerances as a mapping from a metric to a number, such as {"brier": 0.02}.')
        default = ESTIMATORS[:3] if options.completions is None else ESTIMATORS
        estimators = as_list(default if given.get("estimators") is None else options.estimators)
        if options.group_probabilities:
            # With probabilities these two are always given, so naming them changes nothing.
            estimators = [name for name in estimators if name not in PROXY_ESTIMATORS] or list(default)
        if FOLLOW_UP in estimators:
            if options.follow_up is None:
                raise FairmissError(f"The estimator {FOLLOW_UP} needs the plan. Give --follow-up.")
            estimators = [name for name in estimators if name != FOLLOW_UP] or ["complete_case"]
        require_known("estimator", estimators, ESTIMATORS)
        require_within(len(options.completions or ()), MAX_IMPUTATIONS, "imputations", "Give fewer completions.")
        options = replace(
            options,
            group=as_list(options.group),
            positive=as_list(options.positive),
            predicted_positive=as_list(options.predicted_positive),
            keep_levels=as_list(options.keep_levels),
            features=None if options.features is None else as_list(options.features),
            covariates=None if options.covariates is None else as_list(options.covariates),
            estimators=[name for name in ESTIMATORS if name in estimators],
            cuts={name: _numbers("cut points", points) for name, points in options.cuts.items()},
            outcome_range=None if options.outcome_range is None else _numbers("outcome range", options.outcome_range),
            threshold=_threshold(options.threshold),
            tolerance=_number("tolerance", options.tolerance, 0, inf),
            tolerances={name: _number("tolerance", each, 0, inf) for name, each in options.tolerances.items()},
            horizon=_number("horizon", options.horizon, 0, inf),
            min_ratio=_number("least ratio", options.min_ratio, _LEAST_MIN_RATIO, 1),
            conf_level=_number("confidence level", options.conf_level, 0.5, 0.9999),
            total_variation=_number("total variation", options.total_variation, 0, 1),
            pseudo_dimension=_whole("pseudo-dimension", options.pseudo_dimension, 1, 10**9),
            imputations=_whole("number of imputations", options.imputations, 2, MAX_IMPUTATIONS),
            min_cell=_whole("smallest cell", options.min_cell, 1, 10**9),
            seed=_whole("seed", options.seed, 0, 2**63 - 1),
            label=_label(options.label),
        )
        options._check()
        return with_design_checked(options)

    def _check(self) -> None:
        if not self.estimators:
            raise FairmissError(f"Name at least one estimator: {', '.join(ESTIMATORS)}.")
        sources = [name for name in ("prediction", "model", "learner") if getattr(self, name) is not None]
        if len(sources) > 1:
            raise FairmissError(f"Predictions come from one source, but {' and '.join(sources)} were given. Keep one.")
        if self.lower_is_positive not in (None, True, False):
            raise FairmissError(f"lower_is_positive is true or false, not {self.lower_is_positive!r}.")
        if self.lower_is_positive and self.prediction is None and self.model is None:
            raise FairmissError("A learner's scores are for the positive class. Leave out --lower-is-positive.")
        if self.imputer is not None and self.prediction is not None:
            raise FairmissError("--imputer feeds a model or a learner. With --prediction there is none: leave it out.")
        if self.model is not None and not hasattr(self.model, "predict"):
            raise FairmissError("The model has no predict method. Pass a fitted estimator, or a prediction column.")
        if isinstance(self.learner, str):
            require_known("learner", [self.learner], LEARNERS)
        require_known("imputer", [self.imputer or "none"], IMPUTERS)
        require_known("engine", [self.engine], ENGINES)
        require_known("unseen rate", as_list(self.unseen_rate), UNSEEN_RATES)
        ends = self.outcome_range
        if ends is not None and (len(ends) != 2 or ends[0] >= ends[1]):
            raise FairmissError("The outcome range is two numbers, the lower first, such as 0,100.")

    @property
    def headline(self) -> str:
        return next(name for name in ("aipw", "mi", "ipw", "complete_case") if name in self.estimators)

    def as_json(self) -> dict[str, Any]:
        """The options that differ from their defaults. An object is recorded by the name of its class."""
        plain = AuditOptions.of()
        values = {each.name: getattr(self, each.name) for each in fields(self) if each.name != "r_design"}
        for name in ("model", "learner", "propensity", "completions", "follow_up"):
            if not isinstance(values[name], str | None):
                values[name] = f"<{learner_name(values[name])}>"
        if len(self.positive) == 1:
            values["positive"] = self.positive[0]
        return {name: _plain(value) for name, value in values.items() if value != getattr(plain, name)}


def budget_and_seed(budget: Any, seed: Any) -> tuple[float | None, int]:
    return _number("budget", budget, 0, inf), _whole("seed", seed, 0, 2**63 - 1)


def replicates_of(rehearse: Any) -> int:
    """`rehearse` is true, false or a number of replicates."""
    if rehearse is None or isinstance(rehearse, bool | np.bool_):
        return _DEFAULT_REPLICATES if rehearse else 0
    return _whole("number of replicates", rehearse, 2, MAX_STUDY_CELLS)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return value if isinstance(value, str | int | float) else str(value)


def _number(what: str, value: Any, low: float, high: float) -> Any:
    try:
        if value is None or (isfinite(float(value)) and low <= float(value) <= high):
            return value if value is None else float(value)
    except TypeError, ValueError:
        pass
    limits = "" if low == -inf else f" of {low:g} or more" if high == inf else f" from {low:,.10g} to {high:,.10g}"
    raise FairmissError(f"The {what} must be a number{limits}, not {value!r}.")


def _label(value: Any) -> str | None:
    if value is not None and len(str(value).strip().splitlines()) != 1:
        raise FairmissError(f"A label is one line of text, such as 2026-03, not {value!r}.")
    return None if value is None else str(value).strip()


def _threshold(value: Any) -> Any:
    if isinstance(value, str) and value.strip().lower() == MEDIAN:
        return MEDIAN
    return _number(f"threshold, unless it is {MEDIAN!r},", value, -inf, inf)


def _whole(what: str, value: Any, low: int, high: int) -> Any:
    number = _number(what, value, low, high)
    if number is not None and not number.is_integer():
        raise FairmissError(f"The {what} must be a whole number, not {value!r}.")
    return operator.index(value) if hasattr(value, "__index__") else None if number is None else int(number)


def _numbers(what: str, values: Any) -> list[float]:
    if not as_list(values):
        raise FairmissError(f"The {what} must hold at least one number.")
    return [_number(what, value, -inf, inf) for value in as_list(values)]
