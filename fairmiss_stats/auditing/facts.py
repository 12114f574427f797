"""What an audit decided or found that is no table. A run holds it as plain JSON."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from fairmiss_stats.metrics import Task


@dataclass(frozen=True)
class PredictionFacts:
    source: Literal["column", "model", "learner"]
    name: str
    threshold: float | None
    imputer: str | None
    folds: int
    splits: int = 1
    positive: str | None = None
    negative: str | None = None
    """Its levels of either kind, where it has levels."""


@dataclass(frozen=True)
class ScoreFacts:
    """`threshold` is that of the net benefit. Without `has_classes`, the audit has no other metrics than these."""

    metrics: list[str]
    tolerances: dict[str, float]
    threshold: float | None
    has_classes: bool
    withheld: bool


@dataclass(frozen=True)
class HorizonFacts:
    """`time` is the column of follow-up times, and `competing` the outcome's levels that are competing events."""

    time: str
    horizon: float
    competing: list[str]


@dataclass(frozen=True)
class DesignFacts:
    weights: str | None
    strata: str | None
    cluster: str | None
    degrees_of_freedom: int
    fpc_stages: int = 0
    """The stages of sampling that count in the variance, where it has a finite-population correction."""
    lonely_psu: str | None = None
    """The rule for strata with a single unit, if there is one."""
    calibrated: bool = False
    n_replicates: int = 0
    replicate_type: str | None = None


@dataclass(frozen=True)
class FollowUpFacts:
    """`n_turned_up` rows were not chosen, and are complete by now."""

    n_planned: int
    n_chosen: int
    n_not_found: int
    n_turned_up: int


@dataclass(frozen=True)
class OutlookFacts:
    """Of the gap that the next step is about. `n_to_settle` is None where no follow-up would probably settle its
    verdict, and `chance` is that of doing so."""

    metric: str
    level: str
    n_incomplete: int
    n_to_settle: int | None
    chance: float | None


@dataclass(frozen=True)
class SelectiveLabels:
    """Outcomes are all but never seen in the predicted class `unseen_class`, or at one value of `column`, or both.
    That value is a cell, and is not kept. `never` is whether there is no exception."""

    unseen_class: int | None
    column: str | None
    never: bool


@dataclass(frozen=True)
class TargetFacts:
    """`derived` is the part of `left_out` that was judged from the values, and `doubts` say why a status is
    `ambiguous`. `stages` are those of `aipw`, in order, and `filled` the features that it fills in."""

    n_usable: int
    adjusted: bool = False
    covariates: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)
    derived: dict[str, str] = field(default_factory=dict)
    doubts: list[str] = field(default_factory=list)
    stages: list[str] = field(default_factory=list)
    filled: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    folds: int | None = None
    selective: SelectiveLabels | None = None
    saturated: bool = False
    """Whether the models of `aipw` are the means of cells, and so have no folds."""


@dataclass(frozen=True)
class AuditFacts:
    """`empty_features` gives the share missing of each column that is too empty to be a feature by default.
    `slips` are signs of a mistake in the roles, and while there is one no verdict is given.
    `unknown_levels` say which levels of the group were read as unknown."""

    n_rows: int
    task: Task
    outcome: str | None
    positive: str | None
    group: list[str]
    levels: list[str]
    reference: str
    prediction: PredictionFacts
    features: list[str]
    features_left_out: dict[str, str]
    estimators: list[str]
    headline: str
    propensity: str | None
    imputations: int
    engine: str
    tolerance: float | None
    conf_level: float
    design: DesignFacts
    targets: dict[str, TargetFacts]
    notes: list[str]
    leading_target: str = "complete_data"
    empty_features: dict[str, float] = field(default_factory=dict)
    slips: list[str] = field(default_factory=list)
    unknown_levels: list[str] = field(default_factory=list)
    horizon: HorizonFacts | None = None
    min_cell: int = 5
    min_ratio: float = 0.8
    scores: ScoreFacts | None = None
    baseline_slips: list[str] = field(default_factory=list)
    follow_up: FollowUpFacts | None = None
    outlook: OutlookFacts | None = None
    data: str = ""
    credit: str | None = None

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> AuditFacts:
        parts = {
            "prediction": _record(PredictionFacts, stored["prediction"]),
            "scores": stored.get("scores") and _record(ScoreFacts, stored["scores"]),
            "horizon": stored.get("horizon") and _record(HorizonFacts, stored["horizon"]),
            "follow_up": stored.get("follow_up") and _record(FollowUpFacts, stored["follow_up"]),
            "outlook": stored.get("outlook") and _record(OutlookFacts, stored["outlook"]),
            "design": _record(DesignFacts, stored["design"]),
            "targets": {name: _target(each) for name, each in stored["targets"].items()},
        }
        return _record(cls, {**stored, **parts})


def _target(stored: Mapping[str, Any]) -> TargetFacts:
    selective = stored.get("selective")
    return _record(TargetFacts, {**stored, "selective": selective and _record(SelectiveLabels, selective)})


def _record[Record](kind: type[Record], stored: Mapping[str, Any]) -> Record:
    names = {each.name for each in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: value for name, value in stored.items() if name in names})
