"""Bias and coverage of group rates at a horizon: python -m benchmarks.censoring [--replicates N] [--rows N] [CASE ...]

The event and censoring both depend on x, which the score sees only in part. A model is made wrong by hiding every
covariate from it.
"""

import argparse
import warnings
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import fairmiss_stats as fm
from fairmiss_stats.data.follow_up_times import End
from fairmiss_stats.nuisance import censoring

HORIZON, THRESHOLD = 4.0, 0.4
CASES = (
    "informative",
    "censoring model wrong",
    "event model wrong",
    "both wrong",
    "competing events",
    "yearly visits",
    "closing date",
    "unknown groups",
    "missing status",
    "missing features",
)
_BLIND = {"censoring model wrong": [End.CENSORED], "event model wrong": [End.EVENT], "both wrong": list(End)}
ESTIMATORS = ["complete_case", "ipw", "aipw"]


class Model:
    classes_ = np.array([0, 1])

    def predict_proba(self, frame):
        risk = expit(-0.6 + 0.4 * frame["x"] + 0.9 * frame["z"]).to_numpy()
        return np.column_stack([1 - risk, risk])

    def predict(self, frame):
        return 1 * (self.predict_proba(frame)[:, 1] >= THRESHOLD)


def cohort(case, n_rows, seed):
    """The table with no hole but censoring, and each row's outcome at the horizon."""
    rng = np.random.default_rng(seed)
    second, z = rng.random(n_rows) < 0.4, rng.normal(size=n_rows)
    x = rng.uniform(-1.7, 1.7, n_rows) + 0.3 * second
    event = 6 * rng.weibull(1.4, n_rows) * np.exp(-0.7 * x - (0.6 - 0.3 * second) * z)
    competing = rng.exponential(10 * np.exp(-0.4 * x)) if case == "competing events" else np.inf
    lost = rng.exponential(9 * np.exp(-0.7 * x - 0.3 * second))
    frame = pd.DataFrame({"group": np.where(second, "b", "a"), "x": x, "z": z})
    if case == "yearly visits":
        event, lost = np.ceil(event), np.ceil(lost)
    if case == "closing date":
        # Only the year of entry is recorded, and some of the last year's rows reach the horizon.
        frame["year"] = np.clip(np.round(1 + 0.7 * x + rng.normal(size=n_rows)), 0, 2)
        lost = 8 - frame["year"].to_numpy() - rng.uniform(0, 5, n_rows)
    first = np.minimum(event, competing)
    frame["time"], frame["status"] = np.minimum(first, lost), np.where(lost < first, 0, 1 + (competing < event))
    frame["risk"] = Model().predict_proba(frame)[:, 1]
    return frame, (event <= HORIZON) & (event <= competing)


def truth(case, n_rows=1_000_000):
    frame, outcome = cohort(case, n_rows, 0)
    found = {}
    for level in "ab":
        y, risk = outcome[frame.group == level], frame.risk[frame.group == level].to_numpy()
        flagged = risk >= THRESHOLD
        values = {"tpr": flagged[y].mean(), "fpr": flagged[~y].mean(), "ppv": y[flagged].mean()}
        values |= {"auc": roc_auc_score(y, risk), "brier": np.mean((y - risk) ** 2)}
        found |= {(metric, level): value for metric, value in values.items()}
    return pd.Series(found, name="truth").rename_axis(["metric", "level"])


@contextmanager
def _blinded(ends):
    fitted = censoring.relative_risks

    def risks(follow_up, end, covariates, training, crossfit):
        return fitted(follow_up, end, covariates, training & (end not in ends), crossfit)

    with patch.object(censoring, "relative_risks", risks):
        yield


def rates(case, n_rows, seed, estimators=ESTIMATORS):
    frame, _ = cohort(case, n_rows, seed)
    draws, options = np.random.default_rng([seed, 1]).random(n_rows), {"prediction": "risk"}
    if case == "unknown groups":
        censored = (frame.status == 0) & (frame.time < HORIZON)
        frame["group"] = frame.group.mask(draws < expit(-1.8 + 0.5 * frame.x + 1.2 * censored))
    if case == "missing status":
        frame["status"] = frame.status.mask(draws < expit(-1.5 + 0.8 * frame.x))
    if case == "missing features":
        frame["z"] = frame.z.mask(draws < expit(-1.2 + 0.7 * frame.x))
        frame, options = frame.drop(columns="risk"), {"model": Model(), "features": ["x", "z"]}
    options |= {"time": "time", "horizon": HORIZON, "positive": 1, "threshold": THRESHOLD, "seed": seed}
    with _blinded(_BLIND.get(case, [])), warnings.catch_warnings(action="ignore"):
        found = fm.audit(frame, "status", "group", estimators=estimators, **options).rates
    return found[found.target == "complete_data"]


def summary(case, n_rows, replicates):
    found = pd.concat(rates(case, n_rows, seed) for seed in range(1, replicates + 1))
    found = found.merge(truth(case).reset_index())
    found["error"] = 100 * (found.estimate - found.truth)
    found["covered"] = 100 * found.truth.between(found.conf_low, found.conf_high).where(found.conf_low.notna())
    bias = found.groupby(["estimator", "metric", "level"]).error.mean().abs().groupby("estimator").max()
    by_estimator = found.astype({"covered": float}).groupby("estimator").covered
    columns = {"largest bias": bias, "coverage": by_estimator.mean(), "intervals": by_estimator.count()}
    return pd.DataFrame(columns).loc[ESTIMATORS].unstack().swaplevel()[ESTIMATORS]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", choices=CASES, metavar="CASE")
    parser.add_argument("--replicates", type=int, default=200)
    parser.add_argument("--rows", type=int, default=3000)
    asked = parser.parse_args()
    table = pd.DataFrame({case: summary(case, asked.rows, asked.replicates) for case in asked.cases or CASES}).T
    print(table.round(1).to_string())


if __name__ == "__main__":
    main()
