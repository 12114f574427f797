"""CPU seconds of each kind of audit through the command line, Python and R, on a table like a lender's.

    python -m benchmarks.features [--rows 1000 50000 1000000] [--doors command Python R] [--only NAME ...] [--out FILE]

The command also starts Python, reads a Parquet file, and writes the store and the report. A call in Python or R
computes every table, once its data is in memory and its libraries are loaded.
"""

import argparse
import json
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import fairmiss_stats as fm
from benchmarks.processes import ROOT, cli, run

COVARIATES = ["income", "debts", "age", "enquiries", "tenure", "branch", "product", "channel"]
OF_CLASSES = {"outcome": "repaid", "group": "origin", "prediction": "flag"}
OF_SCORES = OF_CLASSES | {"prediction": "risk", "threshold": 0.5}
JOBS = {
    "classes": OF_CLASSES,
    "decisions": {"group": "stated", "prediction": "flag"},
    "unknown groups": OF_CLASSES | {"group": "stated"},
    "survey design": OF_CLASSES | {"weights": "weight", "cluster": "household"},
    "amounts": {"outcome": "loss", "group": "origin", "prediction": "expected_loss"},
    "selective labels": OF_CLASSES | {"outcome": "repaid_if_approved", "unseen_rate": "lower"},
    "proxies": {"prediction": "flag", "group_probabilities": {"north": "p_north"}},
    "scores": OF_SCORES,
    "censoring": OF_SCORES | {"outcome": "event", "time": "months", "horizon": 24},
    "baseline": OF_SCORES | {"baseline": "old_risk"},
    "slices": OF_CLASSES | {"by": "quarter"},
    "after a follow-up": OF_CLASSES | {"follow_up": "plan.csv"},
}
IN_PYTHON = """
import json, sys, time, warnings, fairmiss_stats as fm
warnings.simplefilter("ignore")
for path, options in json.loads(sys.argv[1]):
    frame = fm.read(path)
    start = time.process_time()
    fm.audit(frame, **options).run
print("seconds:", time.process_time() - start)
"""


def loans(n_rows):
    """With `truth`, the outcome of every row."""
    rng = np.random.default_rng(5)

    def levels(names, shares=None):
        return pd.Categorical.from_codes(rng.choice(len(names), n_rows, p=shares), names)

    origin, sizes = levels(["north", "south", "east", "west"], [0.5, 0.3, 0.15, 0.05]), 1 / np.arange(1, 121)
    income, age = rng.lognormal(10 - 0.1 * origin.codes, 0.6).round(), rng.integers(18, 80, n_rows)
    enquiries = rng.poisson(1.2, n_rows)
    index = np.log(income) - 9.6 + (age - 45) / 30 - 0.3 * enquiries
    truth, risk = rng.random(n_rows) < expit(index), expit(index + rng.normal(0, 0.4, n_rows))
    event, leaving = rng.exponential(24 / (risk + 0.1)), rng.exponential(60 + age)
    loss = rng.gamma(2, 1 + enquiries)
    columns = {
        "income": income,
        "debts": (income * rng.exponential(0.5, n_rows) * (rng.random(n_rows) < 0.6)).round(),
        "age": age,
        "enquiries": enquiries,
        "tenure": np.where(rng.random(n_rows) < 0.15, np.nan, rng.exponential(6, n_rows).round(1)),
        "branch": levels([f"branch {at}" for at in range(120)], sizes / sizes.sum()),
        "product": levels(["car", "card", "home", "personal", "study"]),
        "channel": levels(["desk", "web"]),
        "quarter": levels([f"2025 Q{at}" for at in range(1, 5)] + [f"2026 Q{at}" for at in range(1, 5)]),
        "origin": origin,
        "stated": pd.Series(origin).mask(rng.random(n_rows) < 0.1 + age / 800),
        "p_north": np.clip(0.3 + 0.4 * (origin.codes == 0) + rng.normal(0, 0.15, n_rows), 0.01, 0.99).round(3),
        "weight": rng.lognormal(0, 0.5, n_rows).round(2),
        "household": rng.integers(n_rows // 2, size=n_rows),
        "risk": risk.round(4),
        "old_risk": expit(index + rng.normal(0, 0.8, n_rows)).round(4),
        "flag": 1 * (risk > 0.5),
        "truth": 1.0 * truth,
        "repaid": np.where(rng.random(n_rows) < expit(1 + (age - 45) / 25 - 0.2 * enquiries), truth, np.nan),
        "repaid_if_approved": np.where(risk > 0.5, truth, np.nan),
        "event": 1 * (event < leaving),
        "months": np.minimum(event, leaving).round(1) + 0.1,
        "loss": np.where(rng.random(n_rows) < expit(1 + (age - 45) / 25), loss.round(2), np.nan),
        "expected_loss": 2.0 * (1 + enquiries) + (age - 45) / 50,
    }
    return pd.DataFrame(columns)


def saved(frame, job, folder):
    """The job's own table, and its options. A follow-up chases a tenth of the rows, and finds four in five."""
    options = JOBS[job]
    roles = [*(value for value in options.values() if isinstance(value, str)), "p_north" * (job == "proxies")]
    table, stem = frame[[name for name in frame if name in COVARIATES or name in roles]], f"{len(frame)}"
    if "follow_up" in options:
        plan = fm.audit(table, **OF_CLASSES, covariates=["age"]).follow_up(len(frame) // 10)
        found = plan.query("chosen")["row"].sample(frac=0.8, random_state=0)
        table.loc[found, "repaid"] = frame["truth"][found]
        plan.to_csv(Path(folder, f"plan-{stem}.csv"), index=False)
        options = options | {"follow_up": f"plan-{stem}.csv"}
    table.to_parquet(Path(folder, f"{stem}.parquet"))
    return f"{stem}.parquet", options


def flags(options):
    for name, value in options.items():
        if isinstance(value, dict):
            yield from ("--group-probability", *(f"{level}={column}" for level, column in value.items()))
        else:
            yield from (f"--{name.replace('_', '-')}", value)


def r_call(path, options):
    def written(value):
        if isinstance(value, dict):
            return f"c({', '.join(f'{name} = {each!r}' for name, each in value.items())})"
        return repr(value)

    arguments = ", ".join(f"{name} = {written(value)}" for name, value in options.items())
    return f"frame <- fm_read({path!r}); spent <- system.time(suppressWarnings(fm_audit(frame, {arguments})))\n"


def cpu_seconds(door, warm_up, timed, folder):
    if door == "command":
        Path(folder, "fairmiss.duckdb").unlink(missing_ok=True)
        return cli(["report", timed[0], *flags(timed[1]), "--out", "report.html"], folder).cpu_seconds
    if door == "Python":
        return run([sys.executable, "-c", IN_PYTHON, json.dumps([warm_up, timed])], folder).seconds
    code = f"library(fairmiss)\n{r_call(*warm_up)}{r_call(*timed)}cat('seconds:', spent[[1]] + spent[[2]])"
    Path(folder, "timed.R").write_text(code)
    return run(["Rscript", "timed.R"], folder).seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 50_000, 1_000_000])
    parser.add_argument("--doors", nargs="+", default=["command", "Python", "R"])
    parser.add_argument("--only", nargs="+", default=list(JOBS), choices=list(JOBS))
    parser.add_argument("--out", type=Path)
    args, records = parser.parse_args(), []
    warnings.simplefilter("ignore", fm.FairmissWarning)
    with tempfile.TemporaryDirectory() as folder:
        if "R" in args.doors:
            run(["R", "CMD", "INSTALL", "--library", folder, ROOT / "r_bridge"], folder)
        for n_rows in args.rows:
            frame = loans(n_rows)
            for job in args.only:
                warm_up, timed = saved(loans(3000), job, folder), saved(frame, job, folder)
                seconds = {door: round(cpu_seconds(door, warm_up, timed, folder), 2) for door in args.doors}
                records.append({"job": job, "rows": n_rows} | seconds)
                print(records[-1], flush=True)
    if args.out:
        pd.DataFrame(records).to_csv(args.out, index=False)


if __name__ == "__main__":
    main()
