"""Reports that could be slow, beside the default report on the same table: CPU time and peak memory of the command.

    python -m benchmarks.corners [unknown] [propensity] [wide] [--rows 200000]

The covariates say something of the group, and which groups are unknown depends on them.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.processes import cli
from benchmarks.speed import ROLES
from benchmarks.tables import table


def with_groups(n_rows, n_groups, unknown_share):
    frame, rng = table(n_rows, "text"), np.random.default_rng(2)
    ranks = (frame["x2"] + frame["x3"] ** 2 / 2 + rng.normal(size=n_rows)).rank(method="first").to_numpy()
    codes = ((ranks - 1) * n_groups // n_rows).astype(int)
    lost = rng.random(n_rows) < unknown_share * (1 + np.tanh(frame["x2"]) / 2)
    return frame.assign(sex=np.where(lost, None, np.array([f"group {at}" for at in range(n_groups)])[codes]))


def cost(frame, folder, options=""):
    frame.to_parquet(Path(folder, "table.parquet"))
    return cli(f"report table.parquet {ROLES} {options}", folder)


def show(name, ours, default):
    print(
        f"{name}: {ours.cpu_seconds:.1f} s against {default.cpu_seconds:.1f} "
        f"({ours.cpu_seconds / default.cpu_seconds:.1f} times), {ours.megabytes:.0f} MiB against "
        f"{default.megabytes:.0f} ({ours.megabytes / default.megabytes:.1f} times)",
        flush=True,
    )


def unknown(n_rows, folder):
    for n_groups in (5, 40):
        known = cost(with_groups(n_rows, n_groups, 0), folder)
        show(f"{n_groups} groups, 10% unknown", cost(with_groups(n_rows, n_groups, 0.1), folder), known)


def propensity(n_rows, folder):
    frame = table(n_rows, "text")
    default = cost(frame, folder)
    for model in ("forest", "svm", "xgboost"):
        show(f"--propensity {model}", cost(frame, folder, f"--propensity {model}"), default)


def wide(_, folder):
    """missforest on 2,000 rows of 300 columns that share five factors, with a tenth of every column removed."""
    rng = np.random.default_rng(3)
    values = rng.normal(size=(2000, 5)) @ rng.normal(size=(5, 300)) + rng.normal(size=(2000, 300))
    frame = pd.DataFrame(np.where(rng.random(values.shape) < 0.1, np.nan, values)).add_prefix("x")
    frame.to_parquet(Path(folder, "wide.parquet"))
    spent = cli("impute wide.parquet --imputer missforest --out filled.parquet", folder)
    print(f"missforest, 2,000 x 300: {spent.cpu_seconds:.1f} s, {spent.megabytes:.0f} MiB", flush=True)


if __name__ == "__main__":
    parts = {"unknown": unknown, "propensity": propensity, "wide": wide}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--rows", type=int, default=200_000)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in args.parts:
            parts[part](args.rows, scratch)
