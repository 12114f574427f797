"""Coverage of the slices' intervals, and the size of the test that their gaps differ.

python -m benchmarks.slices DESIGN REPLICATES
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit

import fairmiss_stats as fm

DESIGNS = {
    "small": {"n_slices": 30, "size": 120},
    "holes": {"n_slices": 4, "size": 600, "holes": True},
    "trend": {"n_slices": 4, "size": 600, "holes": True, "trend": 1.0},
    "spanning": {"n_slices": 12, "size": 600, "clusters": 30},
    "nested": {"n_slices": 12, "size": 600, "clusters": 10, "nested": True},
}


def draw(seed, n_slices, size, holes=False, trend=0.0, clusters=0, nested=False):
    """Errors depend on x, and so do the holes: in opposite ways in the two groups, and in alternate slices. Each
    cluster has a gap of its own. The gaps differ between slices only with a `trend`."""
    rng, n = np.random.default_rng(seed), n_slices * size
    month, x, first, y = np.arange(n) % n_slices, rng.normal(size=n), rng.random(n) < 0.4, rng.random(n) < 0.5
    frame, effect = pd.DataFrame({"month": month, "x": x, "sex": np.where(first, "F", "M"), "y": 1.0 * y}), 0
    if clusters:
        frame["site"] = rng.integers(clusters, size=n) + (clusters * month if nested else 0)
        effect = rng.normal(size=frame["site"].max() + 1)[frame["site"]]
    right = rng.random(n) < expit(1.3 + x - first * (0.5 + effect + trend * month / (n_slices - 1)))
    frame["yhat"] = 1 * (y == right)
    if holes:
        seen = expit(0.5 + 0.3 * month + x * np.where(first == month % 2, 0.8, -0.8))
        frame["y"] = frame["y"].where(rng.random(n) < seen)
    return frame


def true_gaps(n_slices, trend=0.0, clusters=0, **_):
    """In the true positive rate, and so in accuracy, by quadrature."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    spread, shifts = np.sqrt(2 if clusters else 1), 0.5 + trend * np.linspace(0, 1, n_slices)
    return (expit(1.3 + spread * nodes - shifts[:, None]) - expit(1.3 + nodes)) @ weights / weights.sum()


def simulate(design, replicates):
    found, truth = [], true_gaps(**design)
    for seed in range(replicates):
        frame = draw(seed, **design)
        options = {"cluster": "site" if "site" in frame else None, "estimators": ["aipw"], "reference": "M"}
        audit = fm.audit(frame, "y", "sex", "yhat", by="month", **options)
        gaps, tests = audit.slices.query("metric == 'tpr'"), audit.slice_tests.set_index("metric")
        found.append(
            {
                "covered": ((gaps["conf_low"] <= truth) & (truth <= gaps["conf_high"])).mean(),
                "tpr rejected": tests.loc["tpr", "p_value"] < 0.05,
                "all tests rejected": (tests["p_value"].dropna() < 0.05).mean(),
                "any differs": tests["differs"].any(),
            }
        )
    return pd.DataFrame(found).mean()


if __name__ == "__main__":
    print(sys.argv[1], simulate(DESIGNS[sys.argv[1]], int(sys.argv[2])).round(3).to_dict())
