"""Coverage of the paired changes from a baseline, and how far two separate runs overstate their standard errors.

    python -m benchmarks.baseline [replicates] [scenario ...]

The truth is the change among a million complete rows.
"""

import sys
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

import fairmiss_stats as fm

KEYS = ["metric", "level"]
_POPULATION = 1_000_000


@dataclass(frozen=True)
class World:
    """The new model differs from the old in the share `revised` of the rows. `holes` names the columns with some."""

    n: int = 1500
    minority: float = 0.35
    intercept: float = -0.5
    threshold: float = 0.5
    revised: float = 1.0
    holes: tuple[str, ...] = ()
    regression: bool = False

    def complete(self, n: int, rng: np.random.Generator) -> pd.DataFrame:
        minority = rng.random(n) < self.minority
        x, u, noise = rng.normal(size=(3, n))
        risk = self.intercept + x + 0.7 * u + 0.3 * minority
        old = self.intercept + x + 0.4 * u + 0.4 * noise - 0.3 * minority
        new = np.where(rng.random(n) < self.revised, risk + 0.2 * noise, old)
        y = risk + rng.normal(size=n) if self.regression else 1.0 * (rng.random(n) < expit(risk))
        old, new = (old, new) if self.regression else (expit(old), expit(new))
        return pd.DataFrame({"y": y, "g": np.where(minority, "b", "a"), "new": new, "old": old, "x": x})

    def sample(self, seed: int) -> pd.DataFrame:
        """Outcomes are verified mostly where the old model's score is high."""
        rng = np.random.default_rng(seed)
        frame = self.complete(self.n, rng)
        old = frame["old"].rank(pct=True) - 0.5
        by_x = expit(1.7 + 0.6 * frame["x"])
        chances = {"y": expit(0.6 + 3.5 * old), "g": by_x, "new": by_x, "old": by_x}
        return frame.assign(**{name: frame[name].where(rng.random(self.n) < chances[name]) for name in self.holes})

    def audit(self, frame: pd.DataFrame, prediction: str = "new", **options):
        threshold = None if self.regression else self.threshold
        return fm.audit(frame, "y", "g", prediction, threshold=threshold, reference="a", **options)

    def truth(self, n: int = _POPULATION) -> dict[str, pd.Series]:
        """From two audits without a baseline."""
        frame = self.complete(n, np.random.default_rng(2**32))
        new, old = (self.audit(frame, name, estimators=["complete_case"]) for name in ("new", "old"))
        return {
            changes: new.table(name).set_index(KEYS)["estimate"] - old.table(name).set_index(KEYS)["estimate"]
            for changes, name in (("changes", "gaps"), ("rate_changes", "rates"))
        }


WORLDS = {
    "complete": World(),
    "few_disagree": World(revised=0.02),
    "rare_outcome": World(n=3000, intercept=-4, threshold=0.08),
    "small_group": World(n=600, minority=0.1),
    "verified_by_old": World(holes=("y",)),
    "verified_few_disagree": World(holes=("y",), revised=0.03),
    "baseline_missing": World(holes=("old",)),
    "all_missing": World(n=2500, holes=("y", "g", "new")),
    "regression": World(holes=("y",), regression=True),
    "regression_few_disagree": World(revised=0.01, regression=True),
}


def measure(world: World, replicates: int, population: int = _POPULATION) -> pd.DataFrame:
    """By estimator. `separate` is the median over gaps of the unpaired standard error over the paired one."""
    truth, found = world.truth(population), []
    estimators = ["complete_case", "ipw", "aipw"] if world.holes else ["complete_case"]
    for seed in range(replicates):
        frame = world.sample(seed)
        audit = world.audit(frame, baseline="old", estimators=estimators, seed=seed)
        for name, true in truth.items():
            rows = audit.table(name).join(true.rename("truth"), on=KEYS).assign(table=name)
            if name == "changes" and seed < 10:
                alone = world.audit(frame, "old", estimators=estimators, seed=seed).gaps
                rows["separate"] = np.hypot(audit.gaps["std_error"], alone["std_error"]) / rows["std_error"]
            found.append(rows.dropna(subset="conf_low"))
    rows = pd.concat(found)
    rows["covered"] = rows["truth"].between(rows["conf_low"], rows["conf_high"])
    cells = rows.groupby(["estimator", "table", *KEYS])["covered"].mean().groupby("estimator")
    lowest_at = cells.idxmin().map(lambda key: " ".join(key[1:]))
    separate = rows.groupby("estimator")["separate"].median()
    return pd.DataFrame({"coverage": cells.mean(), "lowest": cells.min(), "at": lowest_at, "separate": separate})


if __name__ == "__main__":
    warnings.simplefilter("ignore", fm.FairmissWarning)
    n_replicates = int(sys.argv[1]) if sys.argv[1:] else 1000
    results = {name: measure(WORLDS[name], n_replicates) for name in sys.argv[2:] or WORLDS}
    print(pd.concat(results).round(3).to_string())
