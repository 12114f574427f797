"""The keys of a study file for `compare`."""

from dataclasses import dataclass
from math import prod
from typing import Annotated, Any

from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.base.validation import Number, Rate, Whole, one_of
from fairmiss_stats.imputers.registry import IMPUTERS
from fairmiss_stats.learners.models import learner_name, make_estimator
from fairmiss_stats.missingness.ampute import MECHANISMS
from fairmiss_stats.studies.runner import require_study_size
from fairmiss_stats.studies.study_file import Coefficients, Level, Many, entry_of, require_distinct

INTERVENTIONS = ("none", "reweight", "eo-postprocess", "mra", "pattern-thresholds")


@dataclass(frozen=True)
class DatasetEntry:
    data: Any
    level: Many[Level]
    name: str = ""
    query: str | None = None
    na: Many[Level] = ()
    outcome: str | None = None
    positive: Level | None = None
    group: str | None = None
    cluster: str | None = None
    features: Many[str] | None = None
    related: Whole | Many[str] | None = None
    predictive: Whole | Many[str] | None = None
    edges: Many[Many[str]] | None = None
    coefficients: Coefficients | None = None
    expected: Many[str] | None = None
    credit: str | None = None

    def __post_init__(self) -> None:
        for key in ("level", "features", "expected"):
            if getattr(self, key) is not None:
                require_distinct(key, getattr(self, key))


@dataclass(frozen=True)
class ComparisonDesign:
    datasets: Many[Annotated[DatasetEntry, entry_of("datasets")]]
    mechanisms: Many[Annotated[str, one_of("mechanism", MECHANISMS)]]
    train_rates: Many[Rate]
    test_rates: Many[Rate]
    imputers: Many[Annotated[str, one_of("imputer", IMPUTERS)]] = ("mean-mode",)
    interventions: Many[Annotated[str, one_of("intervention", INTERVENTIONS)]] = ("none",)
    learners: Many[Any] = ("xgboost",)
    folds: Annotated[int, Number(ge=2)] = 5
    seed: Whole = 0
    name: str = "comparison"

    def __post_init__(self) -> None:
        if not self.datasets:
            raise FairmissError("There is no data set. Add a [[datasets]] entry.")
        for learner in self.learners:
            make_estimator(learner, "classification", 0)
        for key, values in self.crossed.items():
            require_distinct(key, values)
        require_study_size(len(self.datasets) * self.folds * prod(map(len, self.crossed.values())))

    @property
    def crossed(self) -> dict[str, tuple[Any, ...]]:
        keys = ("mechanisms", "train_rates", "test_rates", "imputers", "interventions")
        return {key: getattr(self, key) for key in keys} | {"learners": tuple(map(learner_name, self.learners))}
