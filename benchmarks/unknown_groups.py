"""Coverage of gaps when about 30% of the groups are unknown, on both sides of the switch to methods for many groups.

    python -m benchmarks.unknown_groups [--first 0] [--runs 40]

Each run has a population of its own. The group follows a curve in two numbers, their product and a site. Whether it is
known follows those, and the model's error. The truth is that of 400,000 people, with every group known.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import fairmiss_stats as fm

N_SITES, POPULATION = 40, 400_000
SIZES = {5: 6_000, 6: 6_000, 15: 10_000, 40: 20_000}
METRICS = ["accuracy", "selection_rate", "tpr", "fpr"]


def people(n_rows, n_groups, world, seed):
    """The table with every group, and who has theirs recorded."""
    fixed, rng = np.random.default_rng([world, 0]), np.random.default_rng([world, 1, seed])
    u, v = rng.normal(size=(2, n_rows))
    site = rng.integers(N_SITES, size=n_rows)
    scores = np.column_stack([u, v, u * v, np.abs(u)]) @ fixed.normal(0, 0.5, (4, n_groups))
    scores += fixed.normal(0, 0.7, (N_SITES, n_groups))[site]
    group = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    y = rng.random(n_rows) < expit(u + fixed.normal(0, 0.5, n_groups)[group])
    right = rng.random(n_rows) < expit(1 + v + fixed.normal(0, 0.5, n_groups)[group])
    recording = 0.8 + 0.7 * v - 0.4 * u * v + 0.6 * right + fixed.normal(0, 0.6, N_SITES)[site]
    columns = {"u": u, "v": v, "site": [f"site {each}" for each in range(N_SITES)]}
    columns |= {"site": pd.Categorical.from_codes(site, columns["site"]), "y": 1 * y, "yhat": 1 * (y == right)}
    names = pd.Categorical.from_codes(group, [f"g{each}" for each in range(n_groups)])
    return pd.DataFrame(columns | {"group": names}), rng.random(n_rows) < expit(recording)


def gaps(frame, estimators):
    found = fm.audit(frame, "y", "group", "yhat", reference="g0", estimators=estimators).gaps
    return found[found["metric"].isin(METRICS)].set_index(["level", "metric"])


def one_run(n_groups, world):
    truth = gaps(people(POPULATION, n_groups, world, 0)[0][["y", "yhat", "group"]], "complete_case")["estimate"]
    frame, known = people(SIZES[n_groups], n_groups, world, 1)
    found = gaps(frame.assign(group=frame["group"].where(known)), ["complete_case", "ipw", "aipw"]).dropna(
        subset="conf_low"
    )
    truth = truth.reindex(found.index)
    covered = (found["conf_low"] <= truth) & (truth <= found["conf_high"])
    return found.assign(covered=covered, z=(found["estimate"] - truth) / found["std_error"], world=world)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--runs", type=int, default=40)
    options = parser.parse_args()
    warnings.simplefilter("ignore", fm.FairmissWarning)
    for n_groups, n_rows in SIZES.items():
        runs = pd.concat(one_run(n_groups, world) for world in range(options.first, options.first + options.runs))
        for estimator, found in runs.groupby("estimator"):
            by_world = 100 * found.groupby("world")["covered"].mean()
            print(
                f"{n_groups} groups, {n_rows:,} rows, {estimator}: {by_world.mean():.1f}% ({by_world.sem():.1f}) of "
                f"{len(found):,} intervals cover; errors are {np.sqrt((found['z'] ** 2).mean()):.2f} standard errors",
                flush=True,
            )


if __name__ == "__main__":
    main()
