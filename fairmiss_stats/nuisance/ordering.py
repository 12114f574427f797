"""The order of the stages: one whose values predict another's holes comes first.

The evidence that stage j drives stage k is a score statistic. Among the rows in which j is seen, take the residuals u
of j's values and r of k's being seen, both given the covariates:

    z^2 = (sum of u r)^2 / (sum of (u r)^2)

To second order this is what the log-likelihood of the holes gains, twice over, when j is put before k.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations

import numpy as np

from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.base.threads import thread_map
from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.metrics import Role
from fairmiss_stats.nuisance.basis import Basis, switch_columns
from fairmiss_stats.nuisance.crossfit import CrossFit
from fairmiss_stats.nuisance.ridge import picked
from fairmiss_stats.nuisance.stages import Stage

_FEWEST_ROWS, _MOST_CELLS = 20_000, 200_000
_CLEAR_EVIDENCE, _LEAST_CORRELATION = 40, 0.07
_MOST_TERMS = 300
_MOST_ADAPTIVE = 3
_MANY_LEVELS, _ROWS_PER_LEVEL = 12, 5
_MOST_VALUE_TERMS = 24


def dependence(stages: Sequence[Stage], covariates: Sequence[Covariate], counted: np.ndarray, seed: int) -> np.ndarray:
    """Stages x stages: by how much the largest z^2 for j driving k exceeds what noise would give.

    Among the first few stages r comes from the adaptive model, and elsewhere from least squares. j may act in one
    group or class alone, or change how strongly the covariates act, so u is tried times each of those too.
    """
    evidence = np.zeros((len(stages), len(stages)))
    if len(stages) < 2:
        return evidence
    rows, rng = np.flatnonzero(counted), np.random.default_rng(derive_seed(seed, "order"))
    most = most_rows(len(stages))
    rows = rows if len(rows) <= most else np.sort(rng.choice(rows, most, replace=False))
    covariates = [replace(each, values=each.values[rows]) for each in covariates]
    everyone, crossfit = np.arange(len(rows)), CrossFit(rng.permutation(len(rows)) % 2, seed)
    context = _terms(covariates, everyone, min(_MOST_TERMS, len(rows) // 10 + 1))
    gram = context.T @ context + 1e-3 * np.eye(context.shape[1])
    seen = np.column_stack([stage.seen[rows] for stage in stages])
    linear = (context @ np.linalg.solve(gram, context.T @ seen)).astype(np.float32)
    switches = [covariates[at].values == level for at, level in switch_columns(covariates, everyone)]
    subsets = np.column_stack([np.ones(len(rows), bool), *switches, *(~each for each in switches)])

    def chances(pair: tuple[int, int]) -> np.ndarray:
        """Of the second stage being seen, learnt where the first is."""
        return crossfit.predict("the order", seen[:, pair[1]], seen[:, pair[0]], covariates)[0]

    pairs = list(permutations(range(min(len(stages), _MOST_ADAPTIVE)), 2))
    adaptive = dict(zip(pairs, thread_map(chances, pairs, "Modelling the order"), strict=True))
    for at, stage in enumerate(stages):
        own, fitted = seen[:, at], linear.copy()
        for other in (other for first, other in pairs if first == at):
            fitted[:, other] = adaptive[at, other]
        values = _terms(stage.shows, rows, _MOST_VALUE_TERMS)[:, 1:] * own[:, None]
        values -= context @ np.linalg.solve(gram - context[~own].T @ context[~own], context.T @ values)
        values = _within_levels(values, covariates, own).astype(np.float32)
        tested = (values[:, :, None] * subsets[:, None]).reshape(len(rows), -1)
        residuals, strengths = seen - fitted, (fitted - fitted.mean(axis=0)) / (fitted.std(axis=0) + 1e-9)
        statistics = np.vstack(
            [(tested.T @ r) ** 2 / ((tested**2).T @ r**2 + 1) for r in (residuals, residuals * strengths)]
        )
        noise = 2 * np.log(max(len(statistics), 1) * (len(stages) - 1)) + 1
        evidence[at] = np.maximum(statistics.max(axis=0, initial=0) - noise, 0)
    np.fill_diagonal(evidence, 0)
    return evidence


def most_rows(n_stages: int) -> int:
    return max(_FEWEST_ROWS, _MOST_CELLS // n_stages)


def is_strong(evidence: np.ndarray, n_rows: int) -> np.ndarray:
    """Both far beyond noise and large: z^2 over the rows is a squared partial correlation."""
    return evidence > max(_CLEAR_EVIDENCE, _LEAST_CORRELATION**2 * min(n_rows, most_rows(max(len(evidence), 1))))


def _within_levels(values: np.ndarray, covariates: Sequence[Covariate], seen: np.ndarray) -> np.ndarray:
    """Less their means in each site or the like, which the context's terms do not reach; 0 where not seen."""
    values = values * seen[:, None]
    for each in covariates:
        if each.levels is not None and _MANY_LEVELS < len(each.levels) <= len(seen) / _ROWS_PER_LEVEL:
            codes = np.searchsorted(each.levels, each.values)
            for column in values.T:
                column -= seen * (np.bincount(codes, column) / np.maximum(np.bincount(codes, seen), 1))[codes]
    return values


def best_order(stages: Sequence[Stage], evidence: np.ndarray, people: np.ndarray | int = 1) -> list[int]:
    """Greedily, the stage that the rest drive least. Without evidence: the group, then the fewest holes."""
    n_seen = [(people * stage.seen).sum() for stage in stages]
    waiting = sorted(range(len(stages)), key=lambda at: (Role.GROUP not in stages[at].serves, -n_seen[at]))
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
