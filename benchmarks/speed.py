"""The audit beside its peers and by size, and the other jobs through the command line, Python and R.

    python -m benchmarks.speed [peers] [diabetes] [scaling] [doors] [--out FOLDER]

All sides get the same threads. A command is timed whole; a call in Python or R, once its data is in memory.
The imputers' peers take much longer, and have benchmarks of their own: imputers.py and grid.py. Audits through the
three doors are in features.py.
"""

import argparse
import sys
import tempfile
from functools import cache
from pathlib import Path

import pandas as pd

from benchmarks.processes import ROOT, cli, python, r, run
from benchmarks.worlds import SHARED_DATA
from fairmiss_stats.reading import adult

MILLION = 1_000_000
ROLES = "--outcome y --group sex --prediction yhat"
FAIRLEARN = """
from fairlearn.metrics import *
from sklearn.metrics import accuracy_score, f1_score, precision_score
metrics = dict(
    accuracy=accuracy_score, selection_rate=selection_rate, tpr=true_positive_rate, fpr=false_positive_rate,
    ppv=precision_score, npv=lambda y, g: precision_score(y, g, pos_label=0), f1=f1_score,
)
known = frame.dropna(subset="yhat")
given = dict(metrics=metrics, y_true=known.y, y_pred=known.yhat.astype(int), sensitive_features=known.sex)
"""
R_IPW = """{
  d$usable <- !is.na(d$yhat); d$right <- as.numeric(d$y == d$yhat); d$p <- NA
  terms <- reformulate(c(paste0("x", 0:19), "y"), "usable")
  for (a in unique(d$sex)) d$p[d$sex == a] <- fitted(glm(terms, binomial, d[d$sex == a, ]))
  design <- svydesign(~1, weights = ~I(1 / p), data = d[d$usable, c("right", "sex", "p")])
  svycontrast(svyby(~right, ~sex, design, svymean, covmat = TRUE), c(1, -1))
}"""
BARE_XGBOOST = f"""
import pandas as pd, xgboost
from sklearn.model_selection import cross_val_predict
frame = pd.read_parquet({str(adult.PATH)!r})
features = frame.drop(columns=["income", "sex", "fnlwgt"])
features = features.astype({{name: "category" for name in features.select_dtypes("str")}})
cross_val_predict(xgboost.XGBClassifier(enable_categorical=True), features, frame.income == ">50K", cv=5)
"""
DIABETES = SHARED_DATA / "diabetic_data.csv.gz"
BARE_DIABETES = f"""
import pandas as pd, xgboost
from sklearn.model_selection import cross_val_predict
frame = pd.read_csv({str(DIABETES)!r}, na_values="?", keep_default_na=False, low_memory=False)
features = frame.drop(columns=["readmitted", "race", "patient_nbr", "encounter_id"])
features = features.astype({{name: "category" for name in features.select_dtypes("str")}})
cross_val_predict(xgboost.XGBClassifier(enable_categorical=True), features, frame.readmitted == "<30", cv=5)
"""
BOOTSTRAP_DRAWS = 50
BOUND_TABLES = ("bounds", "sensitivity", "tipping", "gamma_scale")


def in_memory(n_rows, shape="numeric"):
    return f"import fairmiss_stats as fm\nfrom benchmarks.tables import table\nframe = table({n_rows}, {shape!r})\n"


@cache
def on_disk(folder, n_rows, shape="numeric"):
    name = f"{shape}-{n_rows}.csv"
    write = f"import pyarrow, pyarrow.csv\npyarrow.csv.write_csv(pyarrow.table(frame), {name!r})"
    run([sys.executable, "-c", in_memory(n_rows, shape) + write], folder)
    return name


def share_of_bounds(call, setup, folder):
    """The time of the bounds' tables, and of the rest of a default audit."""
    rest = f"[a.table(name) for name in a.table_names() if name not in {BOUND_TABLES}]"
    setup += f"\nfm.audit('adult', where='age = 30').run\ndef rest():\n    a = {call}\n    {rest}\n    return a"
    bounds = f"list(map(made.pop().table, {BOUND_TABLES}))"
    return python(setup + "\nmade = [rest(), rest()]", bounds, folder, 2), python(setup, "rest()", folder, 2)


def in_turn(ours, theirs, rounds):
    """The best time of each side. They take turns, since a shared machine's speed drifts within minutes."""
    pairs = [(ours(), theirs()) for _ in range(rounds)]
    return [min(costs, key=lambda cost: cost.seconds) for costs in zip(*pairs, strict=True)]


def peers(folder):
    def gaps(n_rows, estimator):
        return python(
            in_memory(n_rows), f"fm.audit(frame, 'y', 'sex', 'yhat', estimators={estimator!r}).gaps", folder, 3
        )

    def row(job, ours, peer, theirs, scale=1):
        seconds = {"seconds": ours.seconds, "megabytes": ours.megabytes, "peer_seconds": scale * theirs.seconds}
        return {"job": job, "peer": peer} | seconds | {"speedup": scale * theirs.seconds / ours.seconds}

    big, drawn = on_disk(folder, MILLION), f"n_boot={BOOTSTRAP_DRAWS}, ci_quantiles=[0.025, 0.975]"
    report, points = in_turn(
        lambda: cli(f"report {big} {ROLES}", folder),
        lambda: python(in_memory(MILLION) + FAIRLEARN, "MetricFrame(**given).difference()", folder),
        rounds=2,
    )
    yield row("complete-case gaps, 1M", gaps(MILLION, "complete_case"), "fairlearn MetricFrame", points)
    bootstrap = python(in_memory(10_000) + FAIRLEARN, f"MetricFrame(**given, {drawn}).difference_ci()", folder)
    label = f"fairlearn, 1,000 draws (from {BOOTSTRAP_DRAWS})"
    yield row("complete-case gaps, 10k", gaps(10_000, "complete_case"), label, bootstrap, 1000 / BOOTSTRAP_DRAWS)
    survey = r(
        f"library(survey); d <- read.csv('{big}', colClasses = c(rep('numeric', 20), NA, NA, NA))", R_IPW, folder
    )
    yield row("ipw, all metrics, 1M", gaps(MILLION, "ipw"), "R glm and survey, one metric", survey)
    yield row("report, CSV to HTML, 1M", report, "fairlearn MetricFrame", points)
    report, bare = in_turn(
        lambda: cli("report adult", folder), lambda: run([sys.executable, "-c", BARE_XGBOOST], folder), rounds=3
    )
    yield row("report adult", report, "bare XGBoost cross-validation", bare)
    imports = run([sys.executable, "-c", "import click, duckdb"], folder, 5)
    yield row("--help", cli("--help", folder, 5), "import click, duckdb", imports)
    yield row("sql", cli(["sql", "FROM parity LIMIT 5"], folder, 5), "import click, duckdb", imports)
    for name, call, setup in (
        ("Adult", "fm.audit('adult')", in_memory(1)),
        ("50k", "fm.audit(frame, 'y', 'sex', 'yhat')", in_memory(50_000)),
        ("1M", "fm.audit(frame, 'y', 'sex', 'yhat')", in_memory(MILLION)),
    ):
        bounds, rest = share_of_bounds(call, setup, folder)
        yield row(f"bounds and sensitivity, {name}", bounds, "the rest of the audit", rest)


def diabetes(folder):
    roles = ["--outcome", "readmitted", "--positive", "<30", "--group", "race", "--cluster", "patient_nbr"]
    ours, bare = cli(["report", DIABETES, *roles], folder), run([sys.executable, "-c", BARE_DIABETES], folder)
    yield {"seconds": ours.seconds, "bare_seconds": bare.seconds, "ratio": ours.seconds / bare.seconds}


def scaling(folder):
    sizes = {"numeric": (1000, 50_000, MILLION, 10 * MILLION), "wide": (1000, 50_000)}
    for shape in ("numeric", "text", "groups", "wide"):
        for n_rows in sizes.get(shape, (1000, 50_000, MILLION)):
            yield {"shape": shape, "rows": n_rows} | vars(
                cli(f"report {on_disk(folder, n_rows, shape)} {ROLES}", folder)
            )


def doors(folder):
    run(["R", "CMD", "INSTALL", "--library", folder, ROOT / "r_bridge"], folder)
    Path(folder, "scores.csv").write_text(
        "dataset,method,score\n" + "".join(f"d{at // 4},m{at % 4},{at * 37 % 101}\n" for at in range(120))
    )
    Path(folder, "simulation.toml").write_text(
        'population = "classification"\npool = 20000\nlearner = "logistic"\nsizes = [1000]\nreplicates = 20\n'
        '[[mechanisms]]\nrate = 0.3\ncoefficients = {x1 = 1}\ncolumns = ["x6"]\n'
    )
    for n_rows in (1000, 50_000, MILLION):
        data = on_disk(folder, n_rows, "text")
        Path(folder, "comparison.toml").write_text(
            'folds = 2\nmechanisms = ["ss-mar"]\ntrain_rates = [0.3]\ntest_rates = [0.3]\nimputers = ["mice"]\n'
            f'[[datasets]]\nname = "text"\ndata = "{data}"\noutcome = "y"\npositive = "1"\ngroup = "sex"\n'
            'level = "Female"\nrelated = ["x1", "t1"]\npredictive = ["x0"]\n'
        )
        # The same arguments serve Python and R.
        jobs = {
            "ampute": (
                f"ampute {data} --mechanism mcar --rate 0.3 --columns x1",
                "frame, 'mcar', rate=0.3, columns='x1'",
                ".apply(frame)",
            ),
            "impute": (f"impute {data} --out filled.parquet", "frame, m=1", ""),
        }
        if n_rows < MILLION:
            jobs["compare"] = ("compare comparison.toml", "'comparison.toml'", "")
        if n_rows == 1000:
            jobs["simulate"] = ("simulate simulation.toml", "'simulation.toml'", "")
            jobs["rank"] = ("rank scores.csv", "scores", "")
        for job, (arguments, given, after) in jobs.items():
            Path(folder, "fairmiss.duckdb").unlink(missing_ok=True)
            setup = in_memory(n_rows, "text") + "scores = fm.read('scores.csv')"
            in_r = f"library(fairmiss); frame <- fm_read('{data}'); scores <- read.csv('scores.csv')"
            costs = {
                "command": cli(arguments, folder),
                "Python": python(setup, f"fm.{job}({given}){after}", folder, 2),
                "R": r(in_r, f"fm_{job}({given})", folder, 2),
            }
            for door, cost in costs.items():
                yield {"job": job, "rows": n_rows, "door": door} | vars(cost)


if __name__ == "__main__":
    parts = {"peers": peers, "diabetes": diabetes, "scaling": scaling, "doors": doors}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--out", type=Path, help="A folder for one CSV file of each part.")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in args.parts:
            results = pd.DataFrame(parts[part](scratch))
            print(results.round(3).to_string(index=False), end="\n\n", flush=True)
            if args.out:
                results.to_csv(args.out / f"{part}.csv", index=False, float_format="%.4g")
