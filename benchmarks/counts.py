"""Coverage of the saturated models of a table of counts, beside the cross-fitted ones on its rows; and their speed.

python -m benchmarks.counts [--runs 1000] [--row-runs 100] [--case NAME] [--speed]

A gap is `covered` among those with an interval, and `judged` where its status lets the interval carry a verdict.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

import fairmiss_stats as fm
from fairmiss_stats.auditing.analysis import Analysis
from fairmiss_stats.auditing.options import AuditOptions

ROLES = {"outcome": "y", "prediction": "hired", "group": ["sex", "race"]}
RACES = {14: [0.3, 0.2, 0.15, 0.12, 0.1, 0.08, 0.05], 4: [0.6, 0.4]}
CASES = {  # people, groups, and about what share lacks each attribute, and the outcome
    "200 in 14, few unknown": (200, 14, 0.03, 0),
    "200 in 14, outcomes": (200, 14, 0, 0.3),
    "200 in 14, both": (200, 14, 0.03, 0.2),
    "200 in 4, both": (200, 4, 0.1, 0.3),
    "300 in 4, most outcomes": (300, 4, 0, 0.6),
    "1,000 in 14, many unknown": (1000, 14, 0.2, 0),
    "1,000 in 14, both": (1000, 14, 0.1, 0.3),
    "1,000 in 4, most outcomes": (1000, 4, 0, 0.75),
    "5,000 in 14, both": (5000, 14, 0.1, 0.3),
    "1,000,000 in 14, both": (10**6, 14, 0.1, 0.3),
    "300,000,000 in 14, both": (3 * 10**8, 14, 0.1, 0.3),
}
MOST_ROWS = 5000


def population(n_groups, unknown=0, unseen=0):
    """Cells and their probabilities. Sex is seen given the decision, race given sex too, and the outcome given all."""
    races = np.array(RACES[n_groups])
    sex, race, y, hired, has_sex, has_race, has_y = np.indices((2, len(races), 2, 2, 2, 2, 2)).reshape(7, -1)

    def chance(event, probability):
        return np.where(event, probability, 1 - probability)

    def lost(share, shift):
        return expit(np.log(share / (1 - share)) + shift) if share else 0

    p = races[race] * chance(sex, 0.45) * chance(y, 0.45 - 0.03 * race)
    p = p * chance(hired, expit(-1.4 + 2 * y + 0.4 * sex - 0.3 * (race % 3)))
    p = p * chance(1 - has_sex, lost(unknown, 0.4 - 1.2 * hired))
    p = p * chance(1 - has_race, lost(unknown, 0.2 - 1.2 * hired + 0.5 * sex * has_sex))
    p = p * chance(1 - has_y, lost(unseen, 0.4 - 1.2 * hired + 0.5 * (race % 2) * has_sex * has_race))
    cells = {
        "sex": np.where(has_sex, np.array(["F", "M"])[sex], None),
        "race": np.where(has_race, np.array(list("ABCDEFG"))[race], None),
        "y": np.where(has_y, y, np.nan),
        "hired": hired,
    }
    return pd.DataFrame(cells | {"p": p}).groupby(list(cells), dropna=False, as_index=False).sum()


def drawn(cells, n_people, rng):
    return cells.drop(columns="p").assign(n=rng.multinomial(n_people, cells.p))


def gaps(table, keep_rows=False):
    options = AuditOptions.of(**ROLES, count="n", reference="F & A", estimators="aipw")
    return Analysis(table, options, keep_rows=keep_rows).table("gaps").set_index(["metric", "level"])


def coverage(case, runs, keep_rows):
    n_people, n_groups, unknown, unseen = CASES[case]
    whole, cells = population(n_groups), population(n_groups, unknown, unseen)
    truth = gaps(whole.drop(columns="p").assign(n=(1e10 * whole.p).round())).estimate
    found = pd.concat(gaps(drawn(cells, n_people, np.random.default_rng(run)), keep_rows) for run in range(runs))
    found["truth"] = truth.reindex(found.index)
    covered = (found.conf_low <= found.truth) & (found.truth <= found.conf_high)
    has_interval, judged = found.conf_low.notna(), found.status.isin(["ok", "widened", "multiplicity"])
    return {
        "case": case,
        "models": "cross-fitted" if keep_rows else "saturated",
        "runs": runs,
        "interval": has_interval.mean(),
        "covered": covered[has_interval].mean(),
        "worst metric": covered[has_interval].groupby("metric").mean().min(),
        "judged": judged.mean(),
        "covered if judged": covered[judged].mean(),
        "width": (found.conf_high - found.conf_low).median(),
    }


def speed():
    """Seconds, the best of three, once the libraries are loaded."""
    cells, rng = population(14, 0.1), np.random.default_rng(0)
    cells = cells.groupby(["sex", "race", "hired"], dropna=False, as_index=False).p.sum()
    million = drawn(cells, 10**6, rng)
    tables = {
        "a million, as counts": (million, "n"),
        "300 million, as counts": (drawn(cells, 3 * 10**8, rng), "n"),
        "a million rows": (million.loc[rng.permutation(million.index.repeat(million.n))].drop(columns="n"), None),
    }
    for name, (table, count) in tables.items():
        seconds = []
        for _ in range(3):
            start = time.perf_counter()
            audit = fm.audit(table, prediction="hired", group=["sex", "race"], count=count)
            audit.table("gaps")
            middle = time.perf_counter()
            for each in audit.table_names():
                audit.table(each)
            seconds.append((middle - start, time.perf_counter() - start))
        yield {"table": name} | dict(zip(["gaps", "every table"], np.min(seconds, axis=0), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--row-runs", type=int, default=100)
    parser.add_argument("--case", action="append", choices=CASES)
    parser.add_argument("--speed", action="store_true")
    asked = parser.parse_args()
    warnings.simplefilter("ignore")
    lines = (
        speed()
        if asked.speed
        else (
            coverage(case, runs, keep_rows)
            for case in asked.case or CASES
            for runs, keep_rows in ((asked.runs, False), (asked.row_runs, True))
            if runs and not (keep_rows and CASES[case][0] > MOST_ROWS)
        )
    )
    print(pd.DataFrame(lines).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
