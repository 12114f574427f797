"""The order of the stages: one whose values predict another's holes comes first.

The evidence that stage j drives stage k is a score statistic. Among the rows in which j is seen, take the residuals u
of j's values and r of k's being seen, both given the covariates:

    z^2 = (sum of u r)^2 / (sum of (u r)^2)

To second order this is what the log-likelihood of the holes gains, twice over, when j is put before k.
"""

from collections.abc import Sequence

import numpy as np

from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.metrics import Role
from fairmiss_stats.nuisance.basis import Basis, switch_columns
from fairmiss_stats.nuisance.ridge import picked
from fairmiss_stats.nuisance.stages import Stage

_FEWEST_ROWS, _MOST_CELLS = 20_000, 500_000
_MOST_TERMS = 300
_MOST_VALUE_TERMS = 24


def dependence(stages: Sequence[Stage], covariates: Sequence[Covariate], counted: np.ndarray) -> np.ndarray:
    """Stages x stages: by how much the largest z^2 for j driving k exceeds what noise would give."""
    evidence = np.zeros((len(stages), len(stages)))
    if len(stages) < 2:
        return evidence
    rows = np.flatnonzero(counted)
    most = max(_FEWEST_ROWS, _MOST_CELLS // len(stages))
    rows = rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
    context = _terms(covariates, rows, min(_MOST_TERMS, len(rows) // 10 + 1))
    gram = context.T @ context + 1e-3 * np.eye(context.shape[1])
    seen = np.column_stack([stage.seen[rows] for stage in stages])
    residuals = (seen - context @ np.linalg.solve(gram, context.T @ seen)).astype(np.float32)
    squares = residuals**2
    switches = [covariates[at].values[rows] == level for at, level in switch_columns(covariates, rows)]
    subsets = np.column_stack([np.ones(len(rows), bool), *switches, *(~each for each in switches)])
    for at, stage in enumerate(stages):
        values, own = _terms(stage.shows, rows, _MOST_VALUE_TERMS)[:, 1:], seen[:, at, None]
        lost = context[~seen[:, at]]
        slopes = np.linalg.solve(gram - lost.T @ lost, context.T @ (values * own))
        values = ((values - context @ slopes) * own).astype(np.float32)
        tested = (values[:, :, None] * subsets[:, None]).reshape(len(rows), -1)
        statistics = (tested.T @ residuals) ** 2 / ((tested**2).T @ squares + 1)
        noise = 2 * np.log(max(len(statistics), 1) * (len(stages) - 1)) + 1
        evidence[at] = np.maximum(statistics.max(axis=0, initial=0) - noise, 0)
    np.fill_diagonal(evidence, 0)
    return evidence


def best_order(stages: Sequence[Stage], evidence: np.ndarray) -> list[int]:
    """Greedily, the stage that the rest drive least. Without evidence: the group, then the fewest holes."""
    waiting = sorted(range(len(stages)), key=lambda at: (Role.GROUP not in stages[at].serves, -stages[at].seen.sum()))
    order: list[int] = []
    while waiting:
        among = evidence[np.ix_(waiting, waiting)]
        order.append(waiting.pop(int(np.maximum(among - among.T, 0).sum(axis=0).argmin())))
    return order


def _terms(covariates: Sequence[Covariate], rows: np.ndarray, most: int) -> np.ndarray:
    """An intercept, main effects and parabolas, in that order of preference."""
    basis = Basis.of(covariates)
    columns = np.argsort(basis.degrees, kind="stable")[: min(most, np.count_nonzero(basis.degrees <= 2))]
    parts = np.array_split(rows, 1 + len(rows) * len(basis.owners) // 10_000_000)
    return np.concatenate([picked(basis.matrix(covariates, part), columns) for part in parts]).astype(float)
