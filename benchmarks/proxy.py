"""Group probabilities: the coverage of the `proxy` bounds, and the bias and coverage of the estimates beside them.

python -m benchmarks.proxy calibrated --replicates 1000
python -m benchmarks.proxy mended --replicates 500
python -m benchmarks.proxy compas --replicates 200 --data ../shared/data/compas_proxies.csv
"""

import argparse
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.analysis import Analysis
from fairmiss_stats.auditing.options import AuditOptions
from fairmiss_stats.auditing.proxy_analysis import ProxyAnalysis
from fairmiss_stats.metrics import CONFUSION
from fairmiss_stats.nuisance.ridge import expit, logit

POPULATION = 2_000_000
KNOWN_SHARE = 0.1
Rule = Callable[..., np.ndarray]


def _by_both(b: np.ndarray, member: np.ndarray, **_: Any) -> np.ndarray:
    return 0.2 + 0.15 * member + 0.3 * b


def _at_edge(b: np.ndarray, draw: np.ndarray, **_: Any) -> np.ndarray:
    """The draw that makes a row a member also selects it, so members take every selection that they can."""
    return draw < 0.2 + 0.3 * b


@dataclass(frozen=True)
class World:
    """A row is a member if its uniform `draw` is under b, which has a beta distribution of this `shape`."""

    selected: Rule = _by_both
    shape: tuple[float, float] = (0.5, 0.8)
    n_rows: int = 2000
    published: Rule = lambda b: b
    known: Rule | None = None
    holes: bool = False
    survey: bool = False
    third_level: bool = False

    def draw(self, n_rows: int, rng: np.random.Generator) -> pd.DataFrame:
        b, draw = rng.beta(*self.shape, n_rows), rng.random(n_rows)
        cluster = np.arange(n_rows) // 40
        if self.survey:
            draw = np.where(rng.random(n_rows) < 0.3, rng.random(cluster[-1] + 1)[cluster], draw)
        member, third = draw < b, (1 - b) * rng.beta(0.4, 0.8, n_rows) * self.third_level
        decision = rng.random(n_rows) < self.selected(b=b, member=member, draw=draw)
        outcome = rng.random(n_rows) < 0.25 + 0.4 * decision + 0.1 * member
        group = np.select([member, draw < b + third], ["a", "c"], "(other)")
        columns = {"group": group, "b": b, "c": third, "decision": 1.0 * decision, "outcome": 1.0 * outcome}
        return pd.DataFrame(columns | {"cluster": cluster, "weight": rng.lognormal(0, 0.6, n_rows)})

    def as_seen(self, table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
        seen = table.assign(b=self.published(table["b"].to_numpy()))
        if self.holes:
            # Neither is missing at random.
            hidden = (table["group"] == "a") & (table["decision"] == 1) & (rng.random(len(table)) < 0.3)
            seen["outcome"] = table["outcome"].mask(hidden)
            seen["b"] = seen["b"].mask(rng.random(len(table)) < 0.2 * table["b"])
        if self.known is None:
            return seen.drop(columns="group")
        chance = self.known(b=table["b"].to_numpy(), decision=table["decision"].to_numpy())
        return seen.assign(group=table["group"].where(rng.random(len(table)) < chance))

    def options(self, seed: int) -> dict[str, Any]:
        options = {"outcome": "outcome", "prediction": "decision", "reference": "(other)", "seed": seed}
        options["group_probabilities"] = {"a": "b", "c": "c"} if self.third_level else {"a": "b"}
        if self.known is not None:
            options |= {"group": "group", "estimators": "aipw", "covariates": ["decision", "outcome"]}
        return options | ({"weights": "weight", "cluster": "cluster"} if self.survey else {})


def _at_random(b: np.ndarray, **_: Any) -> np.ndarray:
    return np.full(len(b), KNOWN_SHARE)


def _too_low(b: np.ndarray) -> np.ndarray:
    return expit(1.4 * logit(b, 1e-6) - 2)


CALIBRATED = {
    "The group decides": World(lambda member, **_: 0.25 + 0.2 * member),
    "The proxy decides": World(lambda b, **_: 0.2 + 0.4 * b),
    "Both decide": World(),
    "At the edge of the bounds": World(_at_edge),
    "At the edge, 200 rows": World(_at_edge, n_rows=200),
    "At the edge, 50,000 rows": World(_at_edge, n_rows=50_000),
    "At the edge, weights and clusters": World(_at_edge, survey=True),
    "At the edge, three groups": World(_at_edge, third_level=True),
    "Half of members, and nobody else": World(lambda member, **_: 0.5 * member),
    "Members exactly": World(lambda member, **_: member),
    "b nearly 0 or 1": World(shape=(0.01, 0.02)),
    "b nearly 0 or 1, at the edge": World(_at_edge, shape=(0.01, 0.02)),
    "A group of 5%, selected at 2%": World(lambda member, **_: 0.05 - 0.03 * member, shape=(0.002, 0.038)),
    "Holes in b and the outcome": World(_at_edge, holes=True),
}
MENDED = {
    "Calibrated": World(n_rows=5000, known=_at_random),
    "Too low": World(n_rows=5000, published=_too_low, known=_at_random),
    "Too low, at the edge": World(_at_edge, n_rows=5000, published=_too_low, known=_at_random),
    "Too low, at the edge, 100 known": World(_at_edge, n_rows=1000, published=_too_low, known=_at_random),
    "Not logistic, at the edge": World(_at_edge, n_rows=5000, published=lambda b: 0.3 + 0.4 * b**3, known=_at_random),
    "Too low, b nearly 0 or 1": World(shape=(0.05, 0.1), n_rows=5000, published=_too_low, known=_at_random),
    "Known more as b rises, at the edge": World(
        _at_edge, n_rows=5000, published=_too_low, known=lambda b, **_: 0.04 + 0.16 * b
    ),
    "Known more if selected, at the edge": World(
        _at_edge, n_rows=5000, published=_too_low, known=lambda decision, **_: 0.05 + 0.15 * decision
    ),
}


def true_gaps(table: pd.DataFrame) -> pd.Series:
    """Level a minus (other), by metric."""
    cells = 2 * table["outcome"] + table["decision"]
    counts = [np.bincount(cells[table["group"] == level].astype(int), minlength=4) for level in ("a", "(other)")]
    return pd.Series(np.subtract(*CONFUSION.rates(np.array(counts, dtype=float))), CONFUSION.names)


def intervals(table: pd.DataFrame, options: dict[str, Any]) -> pd.DataFrame:
    """For level a: the bounds and every estimate; and where some groups are known, aipw without the probabilities."""
    audit = ProxyAnalysis(table, AuditOptions.of(**options))
    parts = [audit.table("gaps").rename(columns={"conf_low": "low", "conf_high": "high", "estimator": "method"})]
    if "group" in options:
        plain = Analysis(table.drop(columns="b"), AuditOptions.of(**options | {"group_probabilities": None}))
        parts.append(plain.table("gaps").rename(columns={"conf_low": "low", "conf_high": "high"}))
        parts[-1]["method"] = "aipw without b"
    found = pd.concat([audit.table("bounds").query("method == 'proxy'"), *parts], ignore_index=True)
    return found.loc[found["level"] == "a", ["method", "metric", "estimate", "low", "high"]]


def scored(runs: Iterable[pd.DataFrame], truth: pd.Series, metric: str) -> pd.DataFrame:
    """For one metric, and the least coverage of any that is defined. A missing interval does not cover."""
    found = pd.concat(runs)
    found = found[found["metric"].isin(truth.dropna().index)]
    true = found["metric"].map(truth).astype(float)
    found = found.assign(
        error=found["estimate"] - true,
        width=found["high"] - found["low"],
        covered=true.between(found["low"], found["high"]),
    )
    own = found[found["metric"] == metric].groupby("method", sort=False)
    summary = own.agg(low=("low", "mean"), high=("high", "mean"), bias=("error", "mean"), coverage=("covered", "mean"))
    summary["rmse"] = own["error"].apply(lambda errors: np.sqrt((errors**2).mean()))
    summary["least_coverage"] = found.groupby(["method", "metric"])["covered"].mean().groupby("method").min()
    return summary.assign(truth=truth[metric])


def simulate(world: World, replicates: int, population: int = POPULATION) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    truth = true_gaps(world.draw(population, rng))
    tables = (world.as_seen(world.draw(world.n_rows, rng), rng) for _ in range(replicates))
    return scored((intervals(table, world.options(seed)) for seed, table in enumerate(tables)), truth, "selection_rate")


def compas(path: str, replicates: int) -> None:
    """The false positive rate of `decile_score >= 5`, Black defendants minus all others."""
    read = pd.read_csv(path)
    table = pd.DataFrame({"group": np.where(read["race"] == "African-American", "a", "(other)"), "b": read["p_black"]})
    table = table.assign(outcome=read["two_year_recid"], decision=(read["decile_score"] >= 5).astype(int))
    for title, rows in (("Rows with a probability", table.dropna()), ("All rows", table)):
        cut = rows.dropna().assign(group=lambda each: np.where(each["b"] > 0.5, "a", "(other)"))
        print(f"\n{title} ({len(rows):,}): true {true_gaps(rows)['fpr']:.3f}, cut at 0.5 {true_gaps(cut)['fpr']:.3f}")
        _show(intervals(rows.drop(columns="group"), World().options(0)).query("metric == 'fpr'"))

    def partly_known(seed: int) -> pd.DataFrame:
        known = np.random.default_rng(seed).random(len(table)) < KNOWN_SHARE
        return intervals(table.assign(group=table["group"].where(known)), World(known=_at_random).options(seed))

    runs = [partly_known(seed) for seed in range(replicates)]
    print("\nAll rows, 10% known, seed 0")
    _show(runs[0].query("metric == 'fpr'"))
    print(f"\nAll rows, 10% known, {replicates} draws")
    _show(scored(runs, true_gaps(table), "fpr").reset_index())


def _show(table: pd.DataFrame) -> None:
    print(table.to_string(index=False, float_format="{:.3f}".format, na_rep=""), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["calibrated", "mended", "compas"])
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--data", default="../shared/data/compas_proxies.csv")
    arguments = parser.parse_args()
    if arguments.part == "compas":
        compas(arguments.data, arguments.replicates)
        return
    for name, world in (CALIBRATED if arguments.part == "calibrated" else MENDED).items():
        print(f"\n{name}")
        _show(simulate(world, arguments.replicates).reset_index())


if __name__ == "__main__":
    main()
