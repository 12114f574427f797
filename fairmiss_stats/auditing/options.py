"""What an audit was asked to do, checked before any data is read."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Annotated, Any, Literal, Protocol

import numpy as np
import pandas as pd
from pydantic import AfterValidator, BeforeValidator, SkipValidation, Strict

from fairmiss_stats.auditing.design_options import with_design_checked
from fairmiss_stats.base.errors import FairmissError, require_known
from fairmiss_stats.base.language import KEYWORDS
from fairmiss_stats.base.limits import MAX_IMPUTATIONS, MAX_STUDY_CELLS, require_within
from fairmiss_stats.base.validation import (
    Number,
    Real,
    Seed,
    checked,
    checked_fields,
    mapping,
    native,
    one_of,
    refusal,
)
from fairmiss_stats.data.names import as_list
from fairmiss_stats.data.survey.replicate_types import TYPES
from fairmiss_stats.data.survey.stages import LONELY_RULES
from fairmiss_stats.imputers.registry import ENGINES, IMPUTERS
from fairmiss_stats.inference.proxy import PROXY_ESTIMATORS
from fairmiss_stats.learners.models import LEARNERS, learner_name

ESTIMATORS = ("complete_case", "ipw", "aipw", "mi")
PROPENSITIES = ("logistic", "forest", "svm", "xgboost")
FOLLOW_UP = "follow_up"
MEDIAN = "median"
UNSEEN_RATES = ("lower", "higher")
_DEFAULT_REPLICATES = 100
# No flag can give lower_is_positive a wrong value.
_OWN_NAMES = {keyword: flag for flag, keyword in KEYWORDS.items()} | {"lower_is_positive": "lower_is_positive"}


def _at_least_one(numbers: list[float]) -> list[float]:
    if not numbers:
        raise refusal("at least one number")
    return numbers


def _low_and_high(ends: list[float]) -> list[float]:
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise refusal("two numbers, the lower first, such as 0,100")
    return ends


def _one_line(label: Any) -> str:
    if len(str(label).strip().splitlines()) != 1:
        raise refusal("one line of text, such as 2026-03")
    return str(label).strip()


def _type_in_any_case(name: Any) -> Any:
    return {each.lower(): each for each in TYPES}.get(str(name).lower(), name)


def _in_lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _as_truth(value: Any) -> Any:
    return bool(value) if native(value) in (0, 1) else value


Column = SkipValidation[Hashable]
"""A column's name, which in Python need not be text. It is checked against the table."""
Level = SkipValidation[Hashable]
type Several[T] = Annotated[list[T], BeforeValidator(as_list)]
"""One value or several, without repeats."""
type _Each[T] = Annotated[list[T], BeforeValidator(lambda given: list(given) if np.ndim(given) else [given])]
"""The same with repeats, as where two stages have one sampling fraction."""

ConfidenceLevel = Annotated[float, Number(ge=0.5, le=0.9999)]
Imputations = Annotated[int, Number(ge=2, le=MAX_IMPUTATIONS)]
UpToBillion = Annotated[int, Number(ge=1, le=10**9)]
_Amount = Annotated[float, Number(ge=0)]
_ReplicateType = Annotated[str, BeforeValidator(_type_in_any_case), one_of("replicate type", TYPES)]
_Threshold = Annotated[Real | Literal["median"], BeforeValidator(_in_lower_case)]
_Cuts = Annotated[
    Mapping[Column, Annotated[Several[Real], AfterValidator(_at_least_one)]],
    mapping('a mapping from a column to its cut points, such as {"age": [25, 45]}'),
]
_Probabilities = Annotated[
    Mapping[Level, Column], mapping('a mapping from a level to its column, such as {"Black": "p"}')
]
_Tolerances = Annotated[Mapping[str, _Amount], mapping('a mapping from a metric to a number, such as {"brier": 0.02}')]


class Model(Protocol):
    def predict(self, features: Any) -> Any: ...


class Learner(Protocol):
    def fit(self, features: Any, outcome: Any) -> Any: ...


@dataclass(frozen=True)
class AuditOptions:
    """docs/reference.md says what each one means. Make them with `of`, which checks them."""

    outcome: Column | None = None
    group: Several[Column] = field(default_factory=list)
    group_probabilities: _Probabilities = field(default_factory=dict)
    prediction: Column | None = None
    predicted_positive: Several[Level] = field(default_factory=list)
    threshold: _Threshold | None = None
    lower_is_positive: Annotated[bool, Strict(), BeforeValidator(_as_truth)] | None = None
    baseline: Column | None = None
    by: Column | None = None
    time: Column | None = None
    horizon: _Amount | None = None
    model: SkipValidation[Model | None] = None
    learner: SkipValidation[str | Learner | None] = None
    imputer: Annotated[str, one_of("imputer", IMPUTERS)] | None = None
    features: Several[Column] | None = None
    covariates: Several[Column] | None = None
    positive: Several[Level] = field(default_factory=list)
    reference: SkipValidation[Hashable | list[Hashable] | None] = None
    keep_levels: Several[Level] = field(default_factory=list)
    cuts: _Cuts = field(default_factory=dict)
    estimators: Several[str] = field(default_factory=list)
    propensity: SkipValidation[Hashable | Learner | np.ndarray | None] = None
    imputations: Imputations = 20
    engine: Annotated[str, one_of("engine", ENGINES)] = "mice"
    completions: SkipValidation[Sequence[pd.DataFrame] | None] = None
    follow_up: SkipValidation[str | pd.DataFrame | None] = None
    id: Column | None = None
    cost: Column | None = None
    count: Column | None = None
    weights: Column | None = None
    strata: Column | None = None
    cluster: Column | None = None
    subcluster: Several[Column] | None = None
    fpc: _Each[Column] | None = None
    lonely_psu: Annotated[str, one_of("rule for lonely units", LONELY_RULES)] | None = None
    replicate_weights: Several[Column] | None = None
    replicate_type: _ReplicateType | None = None
    fay_rho: Annotated[float, Number(ge=0, lt=1, example="0.5")] | None = None
    replicate_scale: _Each[_Amount] | None = None
    replicate_mse: bool | None = None
    replicate_df: UpToBillion | None = None
    r_design: SkipValidation[Mapping[str, Any] | None] = None
    tolerance: _Amount | None = None
    tolerances: _Tolerances = field(default_factory=dict)
    min_ratio: Annotated[float, Number(ge=0.01, le=1)] = 0.8
    unseen_rate: Annotated[str, one_of("unseen rate", UNSEEN_RATES)] | None = None
    conf_level: ConfidenceLevel = 0.95
    outcome_range: Annotated[Several[Real], AfterValidator(_low_and_high)] | None = None
    pseudo_dimension: UpToBillion | None = None
    total_variation: Annotated[float, Number(ge=0, le=1)] = 0.0
    min_cell: UpToBillion = 5
    seed: Seed = 0
    label: Annotated[str, BeforeValidator(_one_line)] | None = None

    @classmethod
    def of(cls, **given: Any) -> AuditOptions:
        """Lists may be given as one value and whole numbers as floats, which is how R passes them."""
        require_known("option", given, [each.name for each in fields(cls)])
        given = {name: value for name, value in given.items() if value is not None}
        options = cls(**checked_fields(cls, given, _flag, from_text=True))
        options = replace(options, estimators=options._chosen_estimators(named="estimators" in given))
        options._check()
        return with_design_checked(options)

    def _chosen_estimators(self, named: bool) -> list[str]:
        default = list(ESTIMATORS[:3] if self.completions is None else ESTIMATORS)
        estimators = self.estimators if named else default
        if self.group_probabilities:
            # With probabilities these two are always given, so naming them changes nothing.
            estimators = [name for name in estimators if name not in PROXY_ESTIMATORS] or default
        if FOLLOW_UP in estimators:
            if self.follow_up is None:
                raise FairmissError(f"The estimator {FOLLOW_UP} needs the plan. Give --follow-up.")
            estimators = [name for name in estimators if name != FOLLOW_UP] or ["complete_case"]
        require_known("estimator", estimators, ESTIMATORS)
        if not estimators:
            raise FairmissError(f"Name at least one estimator: {', '.join(ESTIMATORS)}.")
        return [name for name in ESTIMATORS if name in estimators]

    def _check(self) -> None:
        require_within(len(self.completions or ()), MAX_IMPUTATIONS, "imputations", "Give fewer completions.")
        sources = [name for name in ("prediction", "model", "learner") if getattr(self, name) is not None]
        if len(sources) > 1:
            raise FairmissError(f"Predictions come from one source, but {' and '.join(sources)} were given. Keep one.")
        if self.lower_is_positive and self.prediction is None and self.model is None:
            raise FairmissError("A learner's scores are for the positive class. Leave out --lower-is-positive.")
        if self.imputer is not None and self.prediction is not None:
            raise FairmissError("--imputer feeds a model or a learner. With --prediction there is none: leave it out.")
        if self.model is not None and not hasattr(self.model, "predict"):
            raise FairmissError("The model has no predict method. Pass a fitted estimator, or a prediction column.")
        if isinstance(self.learner, str):
            require_known("learner", [self.learner], LEARNERS)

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
    return checked(_Amount | None, budget, "--budget", from_text=True), checked(Seed, seed, "--seed", from_text=True)


def replicates_of(rehearse: Any) -> int:
    """`rehearse` is true, false or a number of replicates."""
    if rehearse is None or isinstance(rehearse, bool | np.bool_):
        return _DEFAULT_REPLICATES if rehearse else 0
    return checked(Annotated[int, Number(ge=2, le=MAX_STUDY_CELLS)], rehearse, "--replicates", from_text=True)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return value if isinstance(value, str | int | float) else str(value)


def _flag(option: str) -> str:
    return _OWN_NAMES.get(option, "--" + option.replace("_", "-"))
