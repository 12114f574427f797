"""The keys of a study file for `simulate`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod
from typing import Annotated, Any

from fairmiss_stats.auditing.options import ESTIMATORS, PROPENSITIES, ConfidenceLevel, Imputations, UpToBillion
from fairmiss_stats.base.errors import FairmissError, listed, require_known
from fairmiss_stats.base.validation import Number, Rate, Real, Seed, one_of
from fairmiss_stats.missingness.ampute import MECHANISMS
from fairmiss_stats.studies.runner import require_study_size
from fairmiss_stats.studies.study_file import Coefficients, Level, Many, Table, build, entry_of, require_distinct

POPULATIONS = ("classification", "regression", "quadratic", "wide")
SCORINGS = ("fixed", "in_sample", "out_of_fold")
TRUE_WEIGHTS = "true"
MOST_ROWS = 20_000_000
_TABLE_KEYS = ("query", "na", "outcome", "positive", "group", "reference", "features", "prediction", "standardise")
_Rows = Annotated[int, Number(ge=10, le=MOST_ROWS)]


@dataclass(frozen=True)
class Mechanism:
    """All but `name` are arguments of `ampute`."""

    name: str = ""
    mechanism: Annotated[str, one_of("mechanism", MECHANISMS)] = "logistic"
    rate: Rate | None = None
    intercept: Real | None = None
    coefficients: Coefficients | None = None
    columns: Many[str] | None = None
    level: Many[Level] | None = None
    related: Many[str] | None = None
    predictive: Many[str] | None = None

    @property
    def label(self) -> str:
        return self.name or self.mechanism


@dataclass(frozen=True)
class Method:
    """An estimator with its weights."""

    estimator: str
    propensity: str | None = None
    covariates: Many[str] | None = None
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

    mechanisms: Many[Annotated[Mechanism, entry_of("mechanisms")]]
    sizes: Many[_Rows]
    name: str = ""
    description: str = ""
    population: Annotated[str, one_of("population", POPULATIONS)] | None = None
    centre: Real = 1.0
    pool: _Rows = 200_000
    data: Any = None
    query: str | None = None
    na: Many[Level] = ()
    outcome: str | None = None
    positive: Level | None = None
    group: str | None = None
    reference: Level | None = None
    features: Many[str] | None = None
    prediction: str | None = None
    threshold: Real | None = None
    standardise: bool = False
    credit: str | None = None
    learner: Any = "forest"
    training_rows: _Rows = 2000
    pseudo_dimension: UpToBillion | None = None
    scoring: Many[Annotated[str, one_of("scoring", SCORINGS)]] = ("fixed",)
    estimators: Many[str | Annotated[Method, entry_of("estimators")]] = ("complete_case", "ipw", "aipw")
    covariates: Many[str] | None = None
    metrics: Many[str] | None = None
    ratios: Many[Annotated[float, Number(gt=0, example="9 for nine reference rows to one other")]] | None = None
    distances: Many[Real] | None = None
    count: Annotated[str, one_of("count", ("rows", "complete"))] = "rows"
    replicates: Annotated[int, Number(ge=2)] = 100
    imputations: Imputations = 20
    conf_level: ConfidenceLevel = 0.95

    def __post_init__(self) -> None:
        if (self.population is None) == (self.data is None):
            raise FairmissError(f"Give either `data`, a table, or a `population`: one of {listed(POPULATIONS)}.")
        if self.population is not None and (given := [key for key in _TABLE_KEYS if getattr(self, key)]):
            raise FairmissError(f"{listed(given)} describes a table, and a built-in population has its own roles.")
        if self.distances is not None and self.population in (None, "wide"):
            raise FairmissError("The groups of a table cannot be moved apart. Leave `distances` out.")
        if self.threshold is not None and self.prediction is None:
            raise FairmissError("`threshold` cuts a `prediction` column. Name that column, or leave it out.")
        for key, values in self.crossed.items():
            require_distinct(key, values)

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
    seed: Seed = 0
    experiments: Many[Table[Any]] = ()
    quick: Table[Any] | None = None


@dataclass(frozen=True)
class SimulationDesign:
    name: str
    description: str
    seed: int
    quick: bool
    experiments: tuple[Experiment, ...]


def read_design(table: Mapping[str, Any], where: str, quick: bool) -> SimulationDesign:
    """Each experiment takes the keys that it lacks from the top of the file."""
    own = _Heading.__dataclass_fields__
    heading = build(_Heading, {key: value for key, value in table.items() if key in own}, where)
    shared = {key: value for key, value in table.items() if key not in own}
    experiments = []
    for position, entry in enumerate(heading.experiments or ({"name": heading.name},), 1):
        keys = {"name": f"experiment {position}", **shared, **entry}
        place = f"{where}, experiment {keys['name']!r}" if heading.experiments else where
        own_quick = build(_Heading, {"quick": keys.pop("quick", None)}, place).quick
        faster = (heading.quick or {}) | (own_quick or {})
        # Both forms are checked, so that a mistake in the one that is not run does not lie in wait.
        full = build(Experiment, keys, place)
        brief = build(Experiment, keys | {"replicates": min(full.replicates, 5)} | faster, f"the quick form of {place}")
        experiments.append(brief if quick else full)
    require_distinct("experiments", tuple(each.name for each in experiments))
    require_study_size(sum(each.replicates * prod(map(len, each.crossed.values())) for each in experiments))
    return SimulationDesign(heading.name, heading.description, heading.seed, quick, tuple(experiments))
