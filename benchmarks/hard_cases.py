"""Coverage where intervals are hardest to get right: heavy-tailed losses, and a learner's split into folds.

python -m benchmarks.hard_cases [--runs 1000] [--seeds 12] [--jobs 1]
"""

import argparse

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

import fairmiss_stats as fm
from fairmiss_stats.studies.runner import Cell, run_cells

ERRORS = {
    "t, 3 df": stats.t(3),
    "t, 5 df": stats.t(5),
    "lognormal, sd 0.7": stats.lognorm(0.7),
    "lognormal, sd 1": stats.lognorm(1),
}
SCALE = 1.5
ROLES = {"outcome": "y", "group": "g", "reference": "A", "estimators": "aipw"}


def heavy_replicate(cell, _context):
    """The smaller group's errors are `SCALE` times the other's, so its tail dominates the gap."""
    rng, n, law = np.random.default_rng(cell.seed("data")), cell.spec["n"], ERRORS[cell.spec["errors"]]
    b, x = rng.random(n) < 0.3, rng.normal(size=n)
    y = x + np.where(b, SCALE, 1) * (law.rvs(n, random_state=rng) - law.mean())
    seen = rng.random(n) < expit(1 + 0.5 * x - 0.5 * b)
    table = pd.DataFrame(
        {"g": np.where(b, "B", "A"), "x": x, "y": np.where(seen, y, np.nan), "p": x + rng.normal(0, 1e-3, n)}
    )
    gap = fm.audit(table, prediction="p", **ROLES).gaps.query("metric == 'mse'").iloc[0]
    return bool(gap.conf_low <= (SCALE**2 - 1) * law.var() <= gap.conf_high)


def heavy_tails(runs, sizes=(500, 3000), jobs=1):
    """Coverage of the gap in `mse`."""
    rows = []
    for spec in ({"errors": errors, "n": n} for errors in ERRORS for n in sizes):
        done = run_cells(
            [Cell(spec | {"run": run}, batch=run // 50) for run in range(runs)], heavy_replicate, jobs=jobs
        )
        rows.append(spec | {"runs": runs, "coverage": np.mean([outcome.value for outcome in done.values()])})
    return pd.DataFrame(rows)


def fold_noise(seeds, n=3000):
    """How far a learner's gaps move with the seed alone, on rows of Adult."""
    table = fm.read("adult").dropna().sample(n, random_state=0).drop(columns="fnlwgt")
    options = {"outcome": "income", "positive": ">50K", "group": "sex", "estimators": "aipw"}
    gaps = pd.concat(fm.audit(table, **options, seed=seed).gaps for seed in range(seeds))
    return gaps.groupby("metric", sort=False).agg(between_seeds=("estimate", "std"), std_error=("std_error", "mean"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for number, default in (("--runs", 1000), ("--seeds", 12), ("--jobs", 1)):
        parser.add_argument(number, type=int, default=default)
    args = parser.parse_args()
    print(heavy_tails(args.runs, jobs=args.jobs).to_string(index=False), end="\n\n")
    print((100 * fold_noise(args.seeds)).round(2).to_string())
