"""Coverage of the confidence limits under --unseen-rate, in populations whose gaps are known.

python -m benchmarks.selective [--runs 1000]

At the `edge`, the unseen of both groups do exactly as well as the seen. At the `corner`, those of one group do, and
none of the other's has a positive outcome, so that most true gaps are an end of their bounds.
"""

import argparse
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit

import fairmiss_stats as fm
from fairmiss_stats.metrics import FAMILIES

UNSEEN_SHARES = {"inside": (0.6, 0.4), "edge": (1, 1), "corner": (1, 0)}
"""By group: the rate of positives among the unseen, as a share of that among the seen."""
SEEN_RATES = np.array([[0.5, 0.8], [0.6, 0.93]])
"""By group and predicted class."""
_PER_CLUSTER = 20
_POPULATION = 4_000_000


@dataclass(frozen=True)
class World:
    """Outcomes are seen for those whom the `model` approves, or an `earlier` policy did."""

    decided_by: str
    unseen: str
    n: int
    design: str = "simple"

    def draw(self, rng, n):
        """The table, and its full form. A cluster's shock has mean 0, and moves the groups in opposite ways."""
        group, cluster = rng.integers(2, size=n), np.arange(n) // _PER_CLUSTER
        predicted = 1 * (rng.random(n) < 0.5 + 0.2 * group)
        seen = predicted == 1 if self.decided_by == "model" else rng.random(n) < expit(2.5 * predicted - 0.8)
        rate = SEEN_RATES[group, predicted if self.decided_by == "earlier" else 1]
        rate = rate * np.where(seen, 1, np.array(UNSEEN_SHARES[self.unseen])[group])
        if self.design == "survey":
            shock = rng.choice([-0.8, 0.8], cluster.max() + 1)[cluster] * (2 * group - 1)
            rate = rate + shock * np.minimum(rate, 1 - rate)
        full = pd.DataFrame({"g": np.array(["A", "B"])[group], "yhat": predicted, "y": 1.0 * (rng.random(n) < rate)})
        frame = full.assign(y=full["y"].where(seen))
        if self.design == "survey":
            frame = frame.assign(w=rng.lognormal(0, 0.6, n), psu=cluster, stratum=cluster % 4)
        if self.design == "holes":
            frame = frame.assign(**{name: frame[name].where(rng.random(n) > 0.02) for name in ("g", "yhat")})
        return frame, full

    def truth(self, n=_POPULATION):
        full, family = self.draw(np.random.default_rng(0), n)[1], FAMILIES["classification"]
        totals = family.totals(full["y"].to_numpy(), full["yhat"].to_numpy(), (full["g"] == "B").to_numpy(), 2)
        return np.subtract(*family.rates(totals))

    def covered(self, runs, population=_POPULATION):
        """Runs x metrics; NaN where there are no limits."""
        survey = {"weights": "w", "cluster": "psu", "strata": "stratum"} if self.design == "survey" else {}
        roles = {"outcome": "y", "prediction": "yhat", "group": "g", "reference": "B", "unseen_rate": "lower"}
        truth, found = self.truth(population), []
        for run in range(runs):
            table = fm.audit(self.draw(np.random.default_rng(run + 1), self.n)[0], **roles, **survey).one_sided
            held = (table["conf_low"] <= truth) & (truth <= table["conf_high"])
            found.append(np.where(table["conf_low"].isna(), np.nan, held))
        return pd.DataFrame(found, columns=table["metric"])


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--runs", type=int, default=1000)
    runs, rows = parser.parse_args().runs, []
    sizes = [(200, "simple"), (2000, "simple"), (2000, "survey"), (2000, "holes")]
    for decided_by, unseen, (n, design) in product(("model", "earlier"), UNSEEN_SHARES, sizes):
        covered = (world := World(decided_by, unseen, n, design)).covered(runs)
        # These need no unseen outcome, so their limits are the usual ones.
        covered = covered.drop(columns=["selection_rate", *(["ppv"] if decided_by == "model" else [])])
        coverage = covered.mean()
        rows.append(
            vars(world)
            | {"least": coverage.min(), "mean": coverage.mean(), "no_limits": covered.isna().mean(axis=None)}
        )
    print(pd.DataFrame(rows).round(3).to_string(index=False))


if __name__ == "__main__":
    main()
