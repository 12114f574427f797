"""Populations with a known gap and known models, for the coverage benchmark and the tests.

Nothing here calls the product, so the truth and the oracle are independent of it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr, ndtri
from scipy.stats import qmc

RATIOS = {  # over the cells tn, fp, fn, tp
    "accuracy": ([1, 0, 0, 1], [1, 1, 1, 1]),
    "selection_rate": ([0, 1, 0, 1], [1, 1, 1, 1]),
    "tpr": ([0, 0, 0, 1], [0, 0, 1, 1]),
    "fpr": ([0, 1, 0, 0], [1, 1, 0, 0]),
    "ppv": ([0, 0, 0, 1], [0, 1, 0, 1]),
    "npv": ([1, 0, 0, 0], [1, 0, 1, 0]),
    "f1": ([0, 0, 0, 2], [0, 1, 1, 2]),
    "fnr": ([0, 0, 1, 0], [0, 0, 1, 1]),
}
MEANS = {name: (np.eye(4)[at], np.eye(4)[3]) for at, name in enumerate(("mae", "mse", "mean_residual"))}
CLUSTER_SIZE = 10
DRAWS = 2**17


def linear_usable(v):
    return 0.6 + 0.7 * v.x1 - 0.3 * v.x2 - 0.5 * v.b + 0.3 * (v.site == 1)


def linear_right(v):
    return 1.2 + 0.8 * v.x1 - 0.3 * v.x2 - 0.4 * v.b


@dataclass(frozen=True)
class Design:
    """`usable` and `right` are the logits of a usable row and of a right prediction. Group b is shifted in x1."""

    usable: Callable = linear_usable
    right: Callable = linear_right
    lost: str = "prediction"
    shift: float = 0.3
    clustered: bool = False
    small_group: bool = False
    regression: bool = False

    @property
    def ratios(self):
        return MEANS if self.regression else RATIOS

    def share(self, n):
        # Half of a small group's rows are usable.
        return 60 / n if self.small_group else 0.4


DESIGNS = {
    "mcar": Design(usable=lambda v: 0.6 + 0 * v.x1),
    "linear": Design(),
    "curved": Design(
        usable=lambda v: 1.4 - (0.3 + 0.6 * v.b) * np.minimum(v.x1**2, 4),
        right=lambda v: 2.0 - 0.8 * v.x1**2 - 0.3 * v.b,
    ),
    "interaction": Design(
        usable=lambda v: 0.8 + (0.4 + 1.2 * v.b) * np.tanh(v.x1 * v.x2),
        right=lambda v: 1.2 + 1.0 * v.x1 * v.x2 - 0.4 * v.b,
    ),
    "on outcome": Design(usable=lambda v: 1.2 - (0.5 + 1.0 * v.b) * v.y + 0.4 * v.x1),
    "missing outcomes": Design(usable=lambda v: 0.2 + 0.6 * v.x1 + 1.0 * v.g - 0.5 * v.b, lost="outcome"),
    "missing groups": Design(usable=lambda v: 0.4 + 0.6 * v.x1 + 0.8 * (v.y == v.g), lost="group"),
    "clusters": Design(clustered=True),
    "30 usable rows": Design(usable=lambda v: 0.7 * (1 - v.b) + 0.7 * (v.x1 - 0.3 * v.b), small_group=True),
    "identical groups": Design(
        usable=lambda v: 0.6 + 0.7 * v.x1, right=lambda v: 1.2 + 0.8 * v.x1 - 0.3 * v.x2, shift=0.0
    ),
    "regression": Design(regression=True),
}
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(12)


def _covariates(design, n, b, rng):
    x = rng.normal(size=(3, n))
    return SimpleNamespace(x1=x[0] + design.shift * b, x2=x[1], x3=x[2], site=rng.integers(3, size=n), b=b)


def _positive(v):
    return expit(-0.2 + 0.6 * v.x2 + 0.4 * v.x3)


def _error_law(v):
    return 0.3 * v.x1 + 0.2 * v.b, np.exp(0.25 * v.x1 + 0.1 * v.b)


def expected_terms(design, v):
    """E[terms | covariates, group]."""
    if design.regression:
        mean, sd = _error_law(v)
        absolute = sd * np.sqrt(2 / np.pi) * np.exp(-(mean**2) / (2 * sd**2)) + mean * (1 - 2 * ndtr(-mean / sd))
        return np.column_stack([absolute, mean**2 + sd**2, mean, np.ones_like(mean)])
    right, y = expit(design.right(v)), _positive(v)
    if design.clustered:
        right = expit(design.right(v)[:, None] + 0.7 * _NODES) @ _NODE_WEIGHTS / _NODE_WEIGHTS.sum()
    return np.column_stack([(1 - y) * right, (1 - y) * (1 - right), y * (1 - right), y * right])


@cache
def true_gaps(name):
    """b minus a, by integration over a Sobol sequence, whose error is far below any standard error here."""
    design, means, x = DESIGNS[name], [], ndtri(qmc.Sobol(3, rng=0).random(DRAWS)).T
    for b in (0, 1):
        v = SimpleNamespace(x1=x[0] + design.shift * b, x2=x[1], x3=x[2], b=b)
        means.append(expected_terms(design, v).mean(axis=0))
    return {m: means[1] @ n / (means[1] @ d) - means[0] @ n / (means[0] @ d) for m, (n, d) in design.ratios.items()}


def draw(name, n, seed, gamma=1.0):
    """The table that an auditor sees, and everything behind it.

    With `gamma`, a bad prediction changes the odds of being usable by that factor: down in a, and up in b.
    """
    design, rng = DESIGNS[name], np.random.default_rng(seed)
    cluster = np.arange(n) // CLUSTER_SIZE
    b = (rng.random(n) < design.share(n)).astype(int)
    if design.clustered:  # groups are segregated by cluster, so that its effect does not cancel in a gap
        b = (rng.random(n) < np.where(rng.random(n) < 0.375, 0.9, 0.1)[cluster]).astype(int)
    if design.small_group:
        b = (np.arange(n) < 60).astype(int)
    v = _covariates(design, n, b, rng)
    if design.regression:
        mean, sd = _error_law(v)
        v.g = 2 + v.x2 + 0.5 * v.x3
        v.y = v.g + mean + sd * rng.normal(size=n)
    else:
        v.y = (rng.random(n) < _positive(v)).astype(float)
        right = rng.random(n) < expit(design.right(v) + design.clustered * 0.7 * rng.normal(size=n)[cluster])
        v.g = np.where(right, v.y, 1 - v.y)
    hidden = (np.abs(v.y - v.g) > 0.9) * (2 * b - 1)
    v.propensity = expit(design.usable(v) + np.log(gamma) * hidden)
    v.usable = rng.random(n) < v.propensity
    while design.small_group and v.usable[:60].sum() != 30:
        v.usable[:60] = rng.random(60) < v.propensity[:60]
    v.cluster = cluster if design.clustered else np.arange(n)
    frame = pd.DataFrame({"x1": v.x1, "x2": v.x2, "x3": v.x3, "site": pd.Categorical.from_codes(v.site, list("pqr"))})
    frame = frame.assign(group=pd.Categorical.from_codes(b, ["a", "b"]), outcome=v.y, prediction=v.g)
    lost = "outcome" if design.regression else design.lost
    frame[lost] = frame[lost].where(v.usable)
    return (frame.assign(cluster=cluster) if design.clustered else frame), v


def roles(name):
    options = {"outcome": "outcome", "prediction": "prediction", "group": "group", "reference": "a"}
    return options | ({"cluster": "cluster"} if DESIGNS[name].clustered else {})


def oracle_errors(name, v):
    """Standard errors of the doubly robust gaps, given the true propensity and the true model of the terms."""
    design, n = DESIGNS[name], len(v.b)
    expected = np.stack([expected_terms(design, SimpleNamespace(**vars(v) | {"b": np.full(n, b)})) for b in (0, 1)])
    own = np.stack([v.b == 0, v.b == 1])[:, :, None]
    if design.regression:
        terms = np.column_stack([np.abs(v.y - v.g), (v.y - v.g) ** 2, v.y - v.g, np.ones(n)])
        expected = expected * own
    else:
        terms, cells = np.eye(4)[(2 * v.y + v.g).astype(int)], np.arange(4)
        if design.lost == "group":
            density = np.stack([0.6 * np.exp(-(v.x1**2) / 2), 0.4 * np.exp(-((v.x1 - design.shift) ** 2) / 2)])
            expected = expected * terms * density[:, :, None]
        else:
            seen = cells // 2 == v.y[:, None] if design.lost == "prediction" else cells % 2 == v.g[:, None]
            expected = expected * seen * own
        expected /= expected.sum(axis=(0, 2), keepdims=True)
    shares = expected + (v.usable / v.propensity)[:, None] * (own * terms - expected)
    errors = {}
    for metric, (numerator, denominator) in design.ratios.items():
        top, bottom = shares @ numerator, shares @ denominator
        influence = (top - (top.sum(1) / bottom.sum(1))[:, None] * bottom) / bottom.sum(1)[:, None]
        errors[metric] = float(np.sqrt((np.bincount(v.cluster, influence[1] - influence[0]) ** 2).sum()))
    return errors
