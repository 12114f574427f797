"""Follow-up plans: coverage under holes that are far from random, and how many rows a plan saves.

    python -m benchmarks.follow_up [coverage] [saving] [--first 0] [--runs 100] [--jobs 1]

Each run draws its own design: the size, the minority's share, the prevalence, the model and the holes.
"""

import argparse
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

import fairmiss_stats as fm
from fairmiss_stats.studies.runner import Cell, run_cells

KINDS = ("outcome", "group", "feature")
METRICS = ["accuracy", "selection_rate", "tpr", "fpr", "ppv", "npv", "auc", "brier"]
POPULATION, NOT_FOUND = 200_000, 0.3


@dataclass
class Model:
    slopes: np.ndarray
    intercept: float
    classes_ = np.array([0, 1])

    def predict_proba(self, features):
        risk = expit(self.intercept + features.to_numpy(float) @ self.slopes)
        return np.column_stack([1 - risk, risk])

    def predict(self, features):
        return 1 * (self.predict_proba(features)[:, 1] >= 0.5)


@dataclass
class Case:
    population: pd.DataFrame
    full: pd.DataFrame
    masked: pd.DataFrame
    roles: dict
    hidden_error: np.ndarray

    def updated(self, rows):
        table = self.masked.copy()
        table.iloc[rows] = self.full.iloc[rows]
        return table


def draw_case(seed, kind, at_random=False, n_rows=None):
    """The minority is from 5% to 15%. Unless `at_random`, holes depend on the hidden value in opposite ways."""
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    size = n_rows or int(rng.choice([4000, 8000, 16000]))
    minority = rng.random(POPULATION) < rng.uniform(0.05, 0.15)
    x = rng.normal(size=(POPULATION, 3)) + np.outer(minority, rng.uniform(-0.4, 0.4, 3))
    slopes, intercept = rng.uniform(0.5, 1.2, 3), rng.uniform(-1.2, 0.2)
    y = 1 * (rng.random(POPULATION) < expit(intercept + x @ slopes + rng.uniform(-0.5, 0.5) * minority))
    population = pd.DataFrame(x, columns=["x0", "x1", "x2"]).assign(group=np.where(minority, "b", "a"), y=y)
    model = Model(slopes * [1, 1, 0.3], intercept + rng.uniform(0, 0.5))
    risk = model.predict_proba(population[["x0", "x1", "x2"]])[:, 1]
    roles = {"outcome": "y", "group": "group", "reference": "a"}
    if kind == "feature":
        roles |= {"model": model, "features": ["x0", "x1", "x2"]}
    else:
        population, roles = population.assign(risk=risk), roles | {"prediction": "risk"}

    wrong, side = (risk >= 0.5) != y, np.where(minority, 1, -1)
    hidden = {
        "outcome": 2.5 * side * (y - 0.5),
        "group": 3 * minority * (wrong - 0.3),
        "feature": 1.5 * side * x[:, 0],
    }[kind]
    odds = rng.uniform(-0.7, 0.3) + 0.5 * x[:, 2] + (0 if at_random else rng.uniform(0.8, 1.3) * hidden)
    full, column = population.head(size), {"outcome": "y", "group": "group", "feature": "x0"}[kind]
    masked = full.assign(**{column: full[column].mask(rng.random(size) < expit(odds[:size]))})
    return Case(population, full, masked, roles, (side * np.where(wrong, 1, -1))[:size])


def _gaps(audit, estimator):
    return audit.gaps.query("estimator == @estimator and target == 'complete_data'").set_index("metric")


def _after(case, plan, found=None):
    rows = plan.row[plan.chosen].to_numpy()
    table = case.updated(rows if found is None else found)
    return fm.audit(table, **case.roles, follow_up=plan, estimators="follow_up")


def coverage(seed, kind):
    case, rng = draw_case(seed, kind), np.random.default_rng(seed)
    truth, in_rows = (
        _gaps(fm.audit(each, **case.roles, estimators="complete_case"), "complete_case").estimate[METRICS]
        for each in (case.population, case.full)
    )

    def covered(table, ends=("conf_low", "conf_high"), values=truth):
        low, high = (table[end].reindex(METRICS) for end in ends)
        return ((low - 1e-9 <= values) & (values <= high + 1e-9)).astype(float).where(low.notna())

    before = fm.audit(case.masked, **case.roles)
    found = {"aipw": covered(_gaps(before, "aipw"))}
    for budget in (200, 1000):
        plan = before.follow_up(budget, metric="tpr", seed=seed)
        found[f"follow_up, {budget}"] = covered(_gaps(_after(case, plan), "follow_up"))
        # Those not found are the ones that push the gap in accuracy furthest.
        rows = plan.row[plan.chosen].to_numpy()
        kept = rows[np.argsort(case.hidden_error[rows] + rng.random(len(rows)))[: round((1 - NOT_FOUND) * len(rows))]]
        bounds = _after(case, plan, kept).bounds.query("method == 'worst_case'").set_index("metric")
        found[f"bounds, {budget}"] = covered(bounds, ("low", "high"), in_rows)
    return [{"kind": kind, "what": what} | values.to_dict() for what, values in found.items()]


def simple_plan(plan, budget, rng):
    chosen = rng.permutation(len(plan)) < budget
    return plan[["row", "fetch"]].assign(probability=budget / len(plan), chosen=chosen)


def saving(seed, kind):
    """Widths for the gap in `tpr`, of the plan, and of simple random chases of as many and of twice as many rows."""
    rows, rng = [], np.random.default_rng(seed)
    for at_random in (True, False):
        case = draw_case(seed, kind, at_random)
        before = fm.audit(case.masked, **case.roles)
        for budget in (200, 500):
            plan = before.follow_up(budget, metric="tpr", seed=seed)
            plans = {"plan": plan, "same": simple_plan(plan, budget, rng), "twice": simple_plan(plan, 2 * budget, rng)}
            gaps = {name: _gaps(_after(case, each), "follow_up").loc["tpr"] for name, each in plans.items()}
            widths = {name: gap.conf_high - gap.conf_low for name, gap in gaps.items()}
            keys = {"kind": kind, "at_random": at_random, "budget": budget}
            ratios = {f"over_{name}": widths["plan"] / widths[name] for name in ("same", "twice")}
            rows.append(keys | ratios | {"over_promised": widths["plan"] / plan.attrs["width"]})
    return rows


def _replicate(cell, _context):
    with warnings.catch_warnings(action="ignore"):
        part = coverage if cell.spec["part"] == "coverage" else saving
        return {"rows": part(cell.spec["seed"], cell.spec["kind"])}


def run(part, first, runs, jobs):
    cells = [Cell({"part": part, "seed": seed, "kind": kind}) for seed in range(first, first + runs) for kind in KINDS]
    done = run_cells(cells, _replicate, jobs=jobs, label=part)
    if failed := [f"{cell.spec}: {done[cell.key].error}" for cell in cells if done[cell.key].error]:
        raise RuntimeError(f"{len(failed)} runs failed; {failed[0]}")
    return pd.DataFrame(row for cell in cells for row in done[cell.key].value["rows"])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["coverage", "saving"])
    for name, default in (("first", 0), ("runs", 100), ("jobs", 1)):
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    if "coverage" in args.parts:
        results = run("coverage", args.first, args.runs, args.jobs)
        results = results.assign(all=results[METRICS].mean(axis=1), given=results[METRICS].notna().mean(axis=1))
        print((100 * results.groupby(["kind", "what"]).mean()).round(1).to_string())
    if "saving" in args.parts:
        results = run("saving", args.first, args.runs, args.jobs)
        results["promise_kept"] = results.over_promised.between(1 / 1.2, 1 / 0.8)
        by_case = results.groupby(["kind", "at_random", "budget"])
        print(by_case.mean().assign(worst_over_same=by_case.over_same.max()).round(2).to_string())
