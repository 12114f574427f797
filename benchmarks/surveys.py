"""Coverage under survey designs, for the gap in one finite population whose outcomes go missing at random.

python -m benchmarks.surveys REPLICATES [DESIGN ...]
"""

import sys
import warnings

import numpy as np
import pandas as pd
from scipy.linalg import hadamard
from scipy.special import expit

import fairmiss_stats as fm

ROLES = {"outcome": "y", "group": "g", "prediction": "s", "threshold": 0.5, "reference": "a"}
DESIGNS = {
    "census": {"fpc": "rate"},
    "strata": {"strata": "stratum", "fpc": "rate"},
    "households": {"cluster": "household", "fpc": "rate"},
    "two stages": {"cluster": "area", "fpc": ["rate", "later_rate"]},
    "jackknife": {"replicate_weights": "rep*", "replicate_scale": (1 - 0.6) * 59 / 60},
    "Fay": {"replicate_weights": "rep*"},
}
SIZES = {"census": 1200, "strata": 2400, "households": 2000, "two stages": 3000, "jackknife": 2000, "Fay": 62_000}
METRICS = ["accuracy", "tpr", "fpr", "ppv", "brier"]
_ROWS_IN_AREA = 20


def population(n_rows: int, rng: np.random.Generator) -> pd.DataFrame:
    """Areas differ in their outcomes. A household has two rows, and both have its `chance` of being seen."""
    rows = np.arange(n_rows)
    area, household = rows // _ROWS_IN_AREA, rows // 2
    x, is_b = rng.normal(size=n_rows)[household], rng.random(n_rows)[household] < 0.4
    signal = x + rng.normal(size=n_rows)
    y = rng.random(n_rows) < expit(signal + 0.6 * is_b + 0.6 * rng.normal(size=n_rows)[area])
    columns = {"y": y * 1.0, "g": np.where(is_b, "b", "a"), "s": expit(0.8 * signal), "x": x}
    return pd.DataFrame(columns | {"area": area, "household": household, "chance": expit(0.7 + 0.6 * x - 0.4 * is_b)})


def draw(people: pd.DataFrame, design: str, rng: np.random.Generator) -> pd.DataFrame:
    def some(labels: pd.Series, rate: float) -> pd.Series:
        return labels.isin(rng.choice(labels.unique(), round(rate * labels.nunique()), replace=False))

    luck = rng.random(len(people))
    people = people.assign(
        y=people["y"].where((luck[people["household"]] if design == "households" else luck) < people["chance"])
    )
    if design == "census":
        return people.assign(rate=1)
    if design == "strata":
        people["stratum"] = people.index % 3
        people["rate"] = people["stratum"].map({0: 0.2, 1: 0.5, 2: 0.8})
        return pd.concat(each.sample(frac=rate, random_state=rng) for rate, each in people.groupby("rate"))
    if design == "households":
        return people[some(people["household"], 0.6)].assign(rate=0.6)
    if design == "two stages":
        areas = people[some(people["area"], 0.6)].groupby("area")
        return areas.sample(frac=0.7, random_state=rng).assign(rate=0.6, later_rate=0.7)
    table = people[some(people["area"], 0.6 if design == "jackknife" else 0.02)]
    unit = rng.permutation(table["area"].nunique())[pd.factorize(table["area"])[0]]
    if design == "jackknife":
        factors = (unit[:, None] != np.arange(60)) * 60 / 59
    else:
        factors = 1 + 0.5 * hadamard(32)[1 + unit // 2] * (2 * (unit % 2) - 1)[:, None]
    return table.drop(columns="area").join(pd.DataFrame(factors, table.index).add_prefix("rep"))


def gaps(table: pd.DataFrame, **options: object) -> pd.DataFrame:
    unknown = [name for name in ("chance", "area", "household") if name != options.get("cluster")]
    found = fm.audit(table.drop(columns=unknown, errors="ignore"), **ROLES, **options).gaps  # type: ignore[arg-type]
    return found[found["metric"].isin(METRICS)]


def main(replicates: int, designs: list[str]) -> None:
    warnings.simplefilter("ignore")
    print("| Design | Estimator | Coverage, % | Standard error over standard deviation |\n| --- | --- | --- | --- |")
    for design in designs:
        rng = np.random.default_rng(list(DESIGNS).index(design))
        people = population(SIZES[design], rng)
        truth = gaps(people, estimators="complete_case").set_index("metric")["estimate"]
        options = DESIGNS[design] | {"estimators": ["ipw", "aipw"]}
        found = pd.concat(gaps(draw(people, design, rng), **options) for _ in range(replicates))
        found["covered"] = found["metric"].map(truth).between(found["conf_low"], found["conf_high"])
        for estimator, own in found.groupby("estimator", sort=False):
            by_metric = own.groupby("metric")
            ratio = (by_metric["std_error"].mean() / by_metric["estimate"].std()).mean()
            print(f"| {design} | `{estimator}` | {100 * own['covered'].mean():.1f} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2:] or list(DESIGNS))
