"""The keys of a study file for `simulate`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import isfinite, prod
from typing import Any

from fairmiss_stats.auditing.options import ESTIMATORS, PROPENSITIES, AuditOptions
from fairmiss_stats.base.errors import FairmissError, listed, require_known
from fairmiss_stats.missingness.ampute import MECHANISMS
from fairmiss_stats.studies.runner import require_study_size
from fairmiss_stats.studies.study_file import build, require_distinct

POPULATIONS = ("classification", "regression", "quadratic", "wide")
SCORINGS = ("fixed", "in_sample", "out_of_fold")
TRUE_WEIGHTS = "true"
MOST_ROWS = 20_000_000
_TABLE_KEYS = ("query", "na", "outcome", "positive", "group", "reference", "features", "prediction", "standardise")
Level = str | int | float | bool


@dataclass(frozen=True)
class Mechanism:
    """All but `name` are arguments of `ampute`."""

    name: str = ""
    mechanism: str = "logistic"
    rate: float | None = None
    intercept: float | None = None
    coefficients: dict[str, float] | None = None
    columns: tuple[str, ...] | None = None
    level: tuple[Level, ...] | None = None
    related: tuple[str, ...] | None = None
    predictive: tuple[str, ...] | None = None

    def __post_init__(self) -> None:
        require_known("mechanism", [self.mechanism], MECHANISMS)
        for term, value in (self.coefficients or {}).items():
            if isinstance(value, bool) or not isinstance(value, int | float):
                raise FairmissError(f"The coefficient of {term!r} must be a number. Put a term with dots in quotes.")

    @property
    def label(self) -> str:
        return self.name or self.mechanism


@dataclass(frozen=True)
class Method:
    """An estimator with its weights."""

    estimator: str
    propensity: str | None = None
    covariates: tuple[str, ...] | None = None
    name: str = ""

    def __post_init__(self) -> None:
        require_known("estimator", [self.estimator], ESTIMATORS)
        if self.propensity is not None:
            require_known("propensity", [self.propensity], (TRUE_WEIGHTS, *PROPENSITIES))
            if self.estimator not in ("ipw", "aipw"):
                raise FairmissError(f"{self.estimator!r} uses no propensity. Leave {self.propensity!r} out.")

    @classmethod
    def of(cls, given: str | Method) -> Method:
        """From a table, or from text such as "ipw:forest"."""
        if isinstance(given, Method):
            return given
        estimator, _, propensity = given.partition(":")
        return cls(estimator, propensity or None)

    @property
    def label(self) -> str:
        return self.name or ":".join(filter(None, (self.estimator, self.propensity)))


@dataclass(frozen=True)
class Experiment:
    """docs/simulate.md says what each key means."""

    mechanisms: tuple[Mechanism, ...]
    sizes: tuple[int, ...]
    name: str = ""
    description: str = ""
    population: str | None = None
    centre: float = 1.0
    pool: int = 200_000
    data: Any = None
    query: str | None = None
    na: tuple[Level, ...] = ()
    outcome: str | None = None
    positive: Level | None = None
    group: str | None = None
    reference: Level | None = None
    features: tuple[str, ...] | None = None
    prediction: str | None = None
    threshold: float | None = None
    standardise: bool = False
    credit: str | None = None
    learner: Any = "forest"
    training_rows: int = 2000
    pseudo_dimension: int | None = None
    scoring: tuple[str, ...] = ("fixed",)
    estimators: tuple[str | Method, ...] = ("complete_case", "ipw", "aipw")
    covariates: tuple[str, ...] | None = None
    metrics: tuple[str, ...] | None = None
    ratios: tuple[float, ...] | None = None
    distances: tuple[float, ...] | None = None
    count: str = "rows"
    replicates: int = 100
    imputations: int = 20
    conf_level: float = 0.95

    def __post_init__(self) -> None:
        if (self.population is None) == (self.data is None):
            raise FairmissError(f"Give either `data`, a table, or a `population`: one of {listed(POPULATIONS)}.")
        if self.population is not None:
            require_known("population", [self.population], POPULATIONS)
            if given := [key for key in _TABLE_KEYS if getattr(self, key)]:
                raise FairmissError(f"{listed(given)} describes a table, and a built-in population has its own roles.")
        if self.distances is not None and self.population in (None, "wide"):
            raise FairmissError("The groups of a table cannot be moved apart. Leave `distances` out.")
        if self.threshold is not None and self.prediction is None:
            raise FairmissError("`threshold` cuts a `prediction` column. Name that column, or leave it out.")
        require_known("scoring", self.scoring, SCORINGS)
        require_known("count", [self.count], ("rows", "complete"))
        for key, values in self.crossed.items():
            require_distinct(key, values)
        wholes = {"sizes": self.sizes, "pool": [self.pool], "training_rows": [self.training_rows]}
        for key, numbers in wholes.items():
            if not all(10 <= number <= MOST_ROWS for number in numbers):
                raise FairmissError(f"{key!r} must be from 10 to {MOST_ROWS:,}.")
        if self.replicates < 2:
            raise FairmissError(f"A Monte Carlo error needs 2 replicates or more, not {self.replicates}.")
        if not all(isfinite(ratio) and ratio > 0 for ratio in self.ratios or ()):
            raise FairmissError("Each of `ratios` must be above 0, such as 9 for nine reference rows to one other.")
        if not all(map(isfinite, (self.centre, *(self.distances or ())))):
            raise FairmissError("`centre` and `distances` must be finite numbers.")
        AuditOptions.of(**self.audit_options)

    @property
    def methods(self) -> list[Method]:
        methods = map(Method.of, self.estimators)
        return [replace(each, covariates=self.covariates) if each.covariates is None else each for each in methods]

    @property
    def audit_options(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ("imputations", "conf_level", "pseudo_dimension")}

    @property
    def crossed(self) -> dict[str, tuple[Any, ...]]:
        return {
            "mechanisms": tuple(each.label for each in self.mechanisms),
            "scoring": self.scoring,
            "distances": (None,) if self.distances is None else self.distances,
            "ratios": (None,) if self.ratios is None else self.ratios,
            "sizes": self.sizes,
            "estimators": tuple(each.label for each in self.methods),
        }


@dataclass(frozen=True)
class _Heading:
    name: str = "simulation"
    description: str = ""
    seed: int = 0
    experiments: tuple[dict[str, Any], ...] = ()
    quick: dict[str, Any] | None = None


@dataclass(frozen=True)
class Design:
    name: str
    description: str
    seed: int
    quick: bool
    experiments: tuple[Experiment, ...]


def read_design(table: Mapping[str, Any], where: str, quick: bool) -> Design:
    """Each experiment takes the keys that it lacks from the top of the file."""
    own = _Heading.__dataclass_fields__
    heading = build(_Heading, {key: value for key, value in table.items() if key in own}, where)
    if heading.seed < 0:
        raise FairmissError(f"In {where}: the seed must be 0 or more, not {heading.seed}.")
    shared = {key: value for key, value in table.items() if key not in own}
    experiments = []
    for position, entry in enumerate(heading.experiments or ({"name": heading.name},), 1):
        keys = {"name": f"experiment {position}", **shared, **entry}
        place = f"{where}, experiment {keys['name']!r}" if heading.experiments else where
        faster = (heading.quick or {}) | (build(_Heading, {"quick": keys.pop("quick", None)}, place).quick or {})
        # Both forms are checked, so that a mistake in the one that is not run does not lie in wait.
        full = build(Experiment, keys, place)
        brief = build(Experiment, keys | {"replicates": min(full.replicates, 5)} | faster, f"the quick form of {place}")
        experiments.append(brief if quick else full)
    require_distinct("experiments", tuple(each.name for each in experiments))
    require_study_size(sum(each.replicates * prod(map(len, each.crossed.values())) for each in experiments))
    return Design(heading.name, heading.description, heading.seed, quick, tuple(experiments))
