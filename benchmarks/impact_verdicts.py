"""How often an impact ratio is called outside when none is, and how often the intervals cover.

python -m benchmarks.impact_verdicts [--runs 200] [--jobs 1]

Groups have unequal sizes. In `equal`, all have one selection rate. In `at the edge`, every other group's is 0.8 of it,
which is the hardest case for a false verdict. In half of the runs, the group is unknown for 20% of the selected and
10% of the rest.
"""

import argparse
import warnings
from itertools import product

import numpy as np
import pandas as pd

import fairmiss_stats as fm
from fairmiss_stats.studies.runner import Cell, run_cells

PEOPLE = 5000


def one_run(n_groups, rate, least, seed):
    rng = np.random.default_rng([n_groups, round(100 * rate), round(100 * least), seed])
    truth = np.where(np.arange(n_groups) % 2, least, 1)
    group = rng.choice(n_groups, PEOPLE, p=rng.dirichlet(np.full(n_groups, 3.0)))
    hired = rng.random(PEOPLE) < rate * truth[group]
    known = rng.random(PEOPLE) >= np.where(hired, 0.2, 0.1) * (seed % 2)
    table = pd.DataFrame({"group": pd.Series(group).where(known), "hired": hired})
    with warnings.catch_warnings(action="ignore"):
        impact = fm.audit(table, group="group", prediction="hired").impact
    own = truth[impact.level.astype(int)]
    covered = (impact.conf_low <= own) & (own <= impact.conf_high)
    return {"fails": bool((impact.verdict == "outside").any()), "covers": covered[impact.conf_low.notna()].mean()}


def _replicate(cell, _context):
    return one_run(**cell.spec)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    grid = product((2, 3, 7, 14), (0.02, 0.3), (1.0, 0.8), range(args.runs))
    cells = [Cell(dict(zip(("n_groups", "rate", "least", "seed"), each, strict=True))) for each in grid]
    done = run_cells(cells, _replicate, jobs=args.jobs, label="Runs")
    results = pd.DataFrame([{**cell.spec, **done[cell.key].value} for cell in cells])
    results["design"] = results.least.map({1.0: "equal", 0.8: "at the edge"})
    print((100 * results.groupby(["design", "rate", "n_groups"])[["fails", "covers"]].mean()).round(1).to_string())
