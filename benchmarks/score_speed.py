"""Audits of scores beside their peers, in one run.

    python -m benchmarks.score_speed [--scale 0.1] [--out FOLDER]

Both sides get the same threads, and are timed once their data is in memory and their libraries are loaded.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.processes import python, r

CENSORED_ROWS, COMPLETE_ROWS, HORIZON, N_COVARIATES = 10_000, 1_000_000, 1.0, 5
SETUP = "import fairmiss_stats as fm, pandas as pd\nframe = pd.read_parquet('cohort.parquet')\n"
FAIRLEARN = "from fairlearn.metrics import MetricFrame\nfrom sklearn.metrics import roc_auc_score"
METRIC_FRAME = "MetricFrame(metrics=roc_auc_score, y_true=frame.y, y_pred=frame.risk, sensitive_features=frame.sex)"
R_SETUP = """
suppressMessages({library(survival); library(prodlim); library(riskRegression)})
d <- read.csv("cohort.csv")
covariates <- grep("^x", names(d), value = TRUE)
score <- function(rows, terms) Score(
  list(rows$risk), reformulate(terms, quote(Hist(time, event))), rows, times = %g, metrics = c("auc", "brier"),
  cens.model = "cox", conservative = FALSE, null.model = FALSE, verbose = 0
)
invisible(score(head(d, 200), covariates))
"""


def cohort(n_rows):
    """About a quarter are censored before the horizon, depending on sex and on x0 and x1."""
    rng = np.random.default_rng(1)
    x, male = rng.normal(size=(N_COVARIATES, n_rows)).round(3), rng.random(n_rows) < 0.5
    index = 0.7 * x[0] + 0.4 * x[1] + 0.3 * x[2]
    event, censoring = rng.exponential(np.exp([0.8 - index, 1.1 - 0.4 * x[0] + 0.3 * x[1] - 0.3 * male]))
    columns = {f"x{at}": values for at, values in enumerate(x)}
    columns |= {"sex": np.where(male, "Male", "Female"), "risk": expit(1.2 * index - 0.5), "y": 1 * (event <= HORIZON)}
    return pd.DataFrame(columns | {"time": np.minimum(event, censoring), "event": 1 * (event <= censoring)})


def row(job, n_rows, ours, peer, theirs, target):
    seconds = {"seconds": ours.seconds, "megabytes": ours.megabytes, "peer_seconds": theirs.seconds}
    speedup = {"speedup": theirs.seconds / ours.seconds, "target": target}
    return {"job": job, "rows": n_rows, "peer": peer} | seconds | speedup


def censored(folder, n_rows):
    frame = cohort(n_rows).drop(columns="y")
    frame.to_parquet(Path(folder, "cohort.parquet"))
    frame.to_csv(Path(folder, "cohort.csv"), index=False)
    ours = python(SETUP, f"fm.audit(frame, 'event', 'sex', 'risk', time='time', horizon={HORIZON}).gaps", folder, 3)
    # Score's time grows faster than the rows, so one call for each group is the harder comparison.
    for peer, call, target in (
        ("Score, all rows at once", "score(d, c(covariates, 'sex'))", 20),
        ("Score, in each group", "lapply(split(d, d$sex), score, covariates)", None),
    ):
        yield row("censored gaps, all metrics", n_rows, ours, peer, r(R_SETUP % HORIZON, call, folder), target)


def complete(folder, n_rows):
    cohort(n_rows)[["sex", "risk", "y"]].to_parquet(Path(folder, "cohort.parquet"))
    ours = python(SETUP, "fm.audit(frame, 'y', 'sex', 'risk').gaps", folder, 3)
    theirs = python(SETUP + FAIRLEARN, f"{METRIC_FRAME}.difference()", folder, 3)
    yield row("gaps with intervals, AUC among them", n_rows, ours, "MetricFrame, AUC with no interval", theirs, 10)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1, help="The share of the full sizes to run.")
    parser.add_argument("--out", type=Path, help="A folder for a CSV file of the results.")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sizes = {censored: CENSORED_ROWS, complete: COMPLETE_ROWS}
        results = pd.DataFrame(each for part, full in sizes.items() for each in part(scratch, round(args.scale * full)))
    print(results.round(3).to_string(index=False))
    if args.out:
        results.to_csv(args.out / "score_speed.csv", index=False, float_format="%.4g")
