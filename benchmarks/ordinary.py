"""Coverage on each case of ../shared/ordinary_tables.py, and the width that many holey features cost.

python -m benchmarks.ordinary [--runs 300] [--first 0] [--cases NAME,...] [--jobs 1] [--out FILE]
"""

import argparse
import importlib.util
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import fairmiss_stats as fm
from benchmarks.worlds import SHARED_DATA
from fairmiss_stats.studies.runner import Cell, run_cells

SCRIPT = SHARED_DATA.parent / "ordinary_tables.py"
ESTIMATORS = ["complete_case", "aipw"]
WIDTH = "feature_width"
MOST_RUNS = {"two_million_rows": 20, WIDTH: 20}
CORRELATIONS = {"independent": 0.0, "correlated": 0.5}
FEATURES, SHARE_MISSING = 24, 0.09
# An exact estimate differs from the truth by rounding.
ROUNDING = 1e-9


def script():
    spec = importlib.util.spec_from_file_location(SCRIPT.stem, SCRIPT)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _gaps(table, **options):
    with warnings.catch_warnings(action="ignore"):
        gaps = fm.audit(table, outcome="y", group="g", reference="A", estimators=ESTIMATORS, **options).gaps
    return gaps[gaps.target == "complete_data"]


def _seeds(name, first, runs):
    return range(first, first + min(runs, MOST_RUNS.get(name, runs)))


def replicate(cell, _context):
    """Each estimator's estimate and interval, less the gap of the table before any value was removed."""
    full, holed, options, metric = getattr(script(), cell.spec["case"])(np.random.default_rng(cell.spec["seed"]))
    gaps = _gaps(holed, **options)
    ends = gaps[gaps.metric == metric].set_index("estimator").reindex(ESTIMATORS)[["estimate", "conf_low", "conf_high"]]
    return ends.to_numpy(float) - script().true_gap(full, metric)


def coverage(names, runs=300, first=0, jobs=1):
    """One row for each case and estimator. An absent interval is a miss, and so is an error."""
    cells = {
        name: [Cell({"benchmark": "ordinary", "case": name, "seed": seed}) for seed in _seeds(name, first, runs)]
        for name in names
    }
    done = run_cells([cell for some in cells.values() for cell in some], replicate, jobs=jobs, label="Ordinary tables")
    absent, rows = np.full((len(ESTIMATORS), 3), np.nan), []
    for name, some in cells.items():
        outcomes = [done[cell.key] for cell in some]
        errors = [outcome.error for outcome in outcomes if outcome.error]
        if errors:
            warnings.warn(f"{name}: {len(errors)} runs failed: {errors[0]}", stacklevel=2)
        ends = np.array([absent if outcome.error else outcome.value for outcome in outcomes], float)
        for at, estimator in enumerate(ESTIMATORS):
            error, low, high = map(pd.Series, ends[:, at].T)
            covered = (low <= ROUNDING) & (high >= -ROUNDING)
            rows.append(
                {"case": name, "estimator": estimator, "runs": len(some), "coverage": covered.mean()}
                | {"misses": (~covered).sum(), "no_interval": (high - low).isna().sum(), "errors": len(errors)}
                | {"bias": error.mean(), "width": (high - low).mean()}
            )
    return pd.DataFrame(rows)


def width_replicate(cell, _context):
    """By metric, the width of the `aipw` interval over that of the unmasked table."""
    rng, n, correlation = np.random.default_rng(cell.spec["seed"]), cell.spec["n"], cell.spec["correlation"]
    b = rng.random(2 * n) < 0.3
    x = np.sqrt(correlation) * rng.normal(size=(2 * n, 1))
    x = x + np.sqrt(1 - correlation) * rng.normal(size=(2 * n, FEATURES)) + 0.1 * b[:, None]
    # The logit has a standard deviation of about 2, whatever the correlation.
    logits = 2 * x.sum(axis=1) / np.sqrt(FEATURES * (1 + (FEATURES - 1) * correlation))
    x, y = pd.DataFrame(x).add_prefix("x"), (rng.random(2 * n) < expit(logits)).astype(int)
    model = LogisticRegression().fit(x[n:], y[n:])
    roles, x = {"g": np.where(b[:n], "B", "A"), "y": y[:n]}, x[:n]
    widths = []
    for features in (x.mask(rng.random(x.shape) < SHARE_MISSING), x):
        gaps = _gaps(features.assign(**roles), model=model).query("estimator == 'aipw'").set_index("metric")
        widths.append(gaps.conf_high - gaps.conf_low)
    return (widths[0] / widths[1]).to_dict()


def feature_width(runs=20, first=0, jobs=1, n=20_000):
    """The mean ratio of widths, for independent and for correlated features. It is NaN if any interval is absent."""
    rows = []
    for name, correlation in CORRELATIONS.items():
        spec = {"benchmark": WIDTH, "n": n, "correlation": correlation}
        cells = [Cell(spec | {"seed": seed}) for seed in _seeds(WIDTH, first, runs)]
        done = run_cells(cells, width_replicate, jobs=jobs, label="Widths").values()
        if failed := [outcome.error for outcome in done if outcome.error]:
            raise RuntimeError(f"{len(failed)} runs failed: {failed[0]}")
        ratios = pd.DataFrame([outcome.value for outcome in done]).mean(skipna=False)
        common = {"case": WIDTH, "estimator": "aipw", "runs": len(cells), "features": name}
        rows += [common | {"metric": metric, "width_to_unmasked": ratio} for metric, ratio in ratios.items()]
    return pd.DataFrame(rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for number, default in (("--runs", 300), ("--first", 0), ("--jobs", 1)):
        parser.add_argument(number, type=int, default=default)
    parser.add_argument("--cases", help=f"The script's cases, and {WIDTH}. The default is all of them.")
    parser.add_argument("--out", help="A CSV file for the figures.")
    args = parser.parse_args()
    if not SCRIPT.is_file():
        parser.error(f"There is no {SCRIPT}.")
    known = [*(case.__name__ for case in script().CASES), WIDTH]
    chosen = args.cases.split(",") if args.cases else known
    if unknown := [name for name in chosen if name not in known]:
        parser.error(f"There is no case {unknown[0]}. The cases are {', '.join(known)}.")
    found = []
    if cases := [name for name in chosen if name != WIDTH]:
        found.append(coverage(cases, args.runs, args.first, args.jobs))
        print(found[-1].round(4).to_string(index=False), flush=True)
    if WIDTH in chosen:
        found.append(feature_width(args.runs, args.first, args.jobs))
        print(f"\nWidth over the unmasked table's, with {FEATURES} features that are each {SHARE_MISSING:.0%} missing")
        print(found[-1].pivot_table("width_to_unmasked", "metric", "features", sort=False, dropna=False).round(2))
    if args.out:
        pd.concat(found).round(5).to_csv(args.out, index=False)
