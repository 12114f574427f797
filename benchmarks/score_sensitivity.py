"""Coverage of the sensitivity intervals of a score's metrics, when the unseen outcomes are as far off as gamma allows.

python -m benchmarks.score_sensitivity [repeats]
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit

import fairmiss_stats as fm

BOUNDED = ["auc", "brier", "observed_expected", "net_benefit"]
THRESHOLD = 0.3
_ROLES = {"outcome": "y", "prediction": "yhat", "group": "sex", "reference": "M", "threshold": THRESHOLD}


def world(n: int, seed: int = 0, gamma: float = 1, by_score: bool = True) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table with holes, and without. An unseen row's probability is at a limit that gamma allows: in F the upper
    one, and in M the lower. `by_score` reverses that below a score of 1/2, which moves the AUC and the Brier score."""
    rng = np.random.default_rng(seed)
    x, female = rng.normal(size=n), rng.random(n) < 0.5
    seen, m = rng.random(n) < expit(0.7 + 0.5 * x), expit(np.where(female, 1.0, 1.5) * x)
    upper, lower = np.minimum(gamma * m, 1 - (1 - m) / gamma), np.maximum(m / gamma, 1 - gamma * (1 - m))
    y = 1.0 * (rng.random(n) < np.where(seen, m, np.where(female ^ (by_score & (x < 0)), upper, lower)))
    full = pd.DataFrame({"y": y, "yhat": expit(x), "sex": np.where(female, "F", "M")})
    return full.assign(y=full.y.where(seen)), full


def _true_gaps(full: pd.DataFrame) -> pd.Series:
    def metrics(rows: pd.DataFrame) -> pd.Series:
        y, s = rows.y, rows.yhat
        auc = (s.rank()[y == 1].mean() - (y.sum() + 1) / 2) / (1 - y).sum()
        benefit = ((s >= THRESHOLD) * (y - (1 - y) * THRESHOLD / (1 - THRESHOLD))).mean()
        return pd.Series([auc, ((y - s) ** 2).mean(), y.sum() / s.sum(), benefit], BOUNDED)

    return metrics(full[full.sex == "F"]) - metrics(full[full.sex == "M"])


def coverage(n: int, repeats: int, gamma: float, by_score: bool, population: int = 300_000) -> pd.DataFrame:
    """By metric. The `end` is that of the bound on the side to which the world pushes the gap."""
    truth, found = _true_gaps(world(population, repeats, gamma, by_score)[1]), []
    for seed in range(repeats):
        curves = fm.audit(world(n, seed, gamma, by_score)[0], **_ROLES).sensitivity.set_index(["gamma", "metric"])
        at_1, at_gamma = (curves.loc[each].loc[BOUNDED] for each in (1, gamma))
        upper = truth.index != "brier"
        end, limit = at_gamma.high.where(upper, at_gamma.low), at_gamma.conf_high.where(upper, at_gamma.conf_low)
        columns = {
            "covered": truth.between(at_gamma.conf_low, at_gamma.conf_high),
            "covered_at_1": truth.between(at_1.conf_low, at_1.conf_high),
            "end_less_truth": end - truth,
            "margin": (limit - end).abs(),
        }
        found.append(pd.DataFrame(columns))
    by_metric = pd.concat(found).groupby(level=0)
    return by_metric.mean().assign(end_sd=by_metric.end_less_truth.std())


def main(repeats: int = 1000) -> None:
    for n, gamma in ((1000, 2), (4000, 2), (4000, 5)):
        for by_score, pushed in ((True, BOUNDED[:2]), (False, BOUNDED[2:])):
            print(f"\n{n:,} rows, gamma {gamma}")
            print(coverage(n, repeats, gamma, by_score, population=3_000_000).loc[pushed].round(4), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
