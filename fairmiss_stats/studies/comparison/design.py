"""The keys of a study file for `compare`."""

from dataclasses import dataclass
from math import prod
from typing import Any

from fairmiss_stats.base.errors import FairmissError, require_known
from fairmiss_stats.imputers.registry import IMPUTERS
from fairmiss_stats.learners.models import learner_name, make_estimator
from fairmiss_stats.missingness.ampute import MECHANISMS
from fairmiss_stats.studies.runner import require_study_size
from fairmiss_stats.studies.study_file import require_distinct

INTERVENTIONS = ("none", "reweight", "eo-postprocess", "mra", "pattern-thresholds")
Level = str | int | float | bool


@dataclass(frozen=True)
class DatasetEntry:
    data: Any
    level: tuple[Level, ...]
    name: str = ""
    query: str | None = None
    na: tuple[Level, ...] = ()
    outcome: str | None = None
    positive: Level | None = None
    group: str | None = None
    cluster: str | None = None
    features: tuple[str, ...] | None = None
    related: int | tuple[str, ...] | None = None
    predictive: int | tuple[str, ...] | None = None
    edges: tuple[tuple[str, ...], ...] | None = None
    coefficients: dict[str, float] | None = None
    expected: tuple[str, ...] | None = None
    credit: str | None = None

    def __post_init__(self) -> None:
        for key in ("level", "features", "expected"):
            if getattr(self, key) is not None:
                require_distinct(key, getattr(self, key))


@dataclass(frozen=True)
class Design:
    datasets: tuple[DatasetEntry, ...]
    mechanisms: tuple[str, ...]
    train_rates: tuple[float, ...]
    test_rates: tuple[float, ...]
    imputers: tuple[str, ...] = ("mean-mode",)
    interventions: tuple[str, ...] = ("none",)
    learners: tuple[Any, ...] = ("xgboost",)
    folds: int = 5
    seed: int = 0
    name: str = "comparison"

    def __post_init__(self) -> None:
        if not self.datasets:
            raise FairmissError("There is no data set. Add a [[datasets]] entry.")
        if self.folds < 2:
            raise FairmissError(f"A study needs 2 folds or more, not {self.folds}.")
        require_known("mechanism", self.mechanisms, MECHANISMS)
        require_known("imputer", self.imputers, IMPUTERS)
        require_known("intervention", self.interventions, INTERVENTIONS)
        for rate in (*self.train_rates, *self.test_rates):
            if not 0 <= rate <= 1:
                raise FairmissError(f"A rate is a number from 0 to 1, such as 0.3 for 30%, not {rate:g}.")
        for learner in self.learners:
            make_estimator(learner, "classification", 0)
        for key, values in self.crossed.items():
            require_distinct(key, values)
        require_study_size(len(self.datasets) * self.folds * prod(map(len, self.crossed.values())))

    @property
    def crossed(self) -> dict[str, tuple[Any, ...]]:
        keys = ("mechanisms", "train_rates", "test_rates", "imputers", "interventions")
        return {key: getattr(self, key) for key in keys} | {"learners": tuple(map(learner_name, self.learners))}
