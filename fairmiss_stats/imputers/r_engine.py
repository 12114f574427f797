"""Tables to and from R's mice. Only numbers cross over: no name or level of the user's ever becomes R code."""

import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fairmiss_stats.base.errors import FairmissError, FairmissWarning, listed
from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.data.encoding import Standardised
from fairmiss_stats.imputers.draws import nearest
from fairmiss_stats.imputers.equations import Equations
from fairmiss_stats.imputers.predictors import MAX_LEVELS, common_levels
from fairmiss_stats.imputers.r_worker import DEFAULT_TIMEOUT, run_r


@dataclass(frozen=True, eq=False)
class _Sent:
    """A column as mice gets it: numbers standardised, and the rarest of very many levels pooled into the last."""

    observed: np.ndarray
    values: np.ndarray
    size: int
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def of(cls, observed: np.ndarray, size: int) -> _Sent:
        if not size:
            line = Standardised.learn(observed)
            return cls(observed, (observed - line.centre) / line.scale, 0, line.centre, line.scale)
        if size <= MAX_LEVELS:
            return cls(observed, observed, size)
        common = common_levels(observed)
        return cls(
            observed, np.where(np.isin(observed, common), common.searchsorted(observed), len(common)), len(common) + 1
        )

    @property
    def constant(self) -> bool:
        return bool(self.values.min() == self.values.max())

    def back(self, drawn: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The observed value nearest to each draw; one at random, for the pooled level."""
        drawn = nearest(np.unique(self.values), drawn)
        order = self.values.argsort(kind="stable")
        low, high = (self.values[order].searchsorted(drawn, side=side) for side in ("left", "right"))
        return self.observed[order[low + (rng.random(drawn.shape) * (high - low)).astype(np.intp)]]


def r_chains(
    matrix: np.ndarray,
    equations: Equations,
    names: tuple[Any, ...],
    m: int,
    seed: int,
    iterations: int,
    *,
    only_pmm: bool = False,
    timeout: float = DEFAULT_TIMEOUT,
) -> tuple[np.ndarray, np.ndarray]:
    """Each chain's imputed cells, column by column; and their mean and sd, by chain, incomplete column and sweep."""
    holes, incomplete = equations.holes, sorted(equations.incomplete)
    sent = [_Sent.of(column[~holes[:, j]], equations.candidates.sizes[j]) for j, column in enumerate(matrix.T)]
    sweeps = 1 if equations.nested else iterations
    # A constant column is filled here: mice has no model for it.
    drawn = {j: np.full((m, holes[:, j].sum()), sent[j].values[0], dtype=float) for j in incomplete}
    moments = {j: np.tile([sent[j].values[0], 0.0], (m, sweeps, 1)) for j in incomplete}
    if modelled := [j for j in incomplete if not sent[j].constant]:
        # mice wants two columns at least, so there is a spare one that nothing uses.
        data = np.column_stack([np.where(holes, np.nan, 0), np.arange(len(matrix))])
        predictors = np.zeros((data.shape[1], data.shape[1]))
        for j, column in enumerate(sent):
            data[slice(None) if column.constant else ~holes[:, j], j] = 0 if column.constant else column.values
        for j in modelled:
            predictors[j, _predictors(equations, j, names[j])] = 1
        order = [j + 1 for j in equations.incomplete if j in modelled]
        sizes = [0 if column.constant else column.size for column in sent] + [0]
        arguments = (data, sizes, predictors, order, m, sweeps, derive_seed(seed, "r-mice"), only_pmm)
        cells, *traces = _call("mice_chains.R", arguments, {f"V{j + 1}": name for j, name in enumerate(names)}, timeout)
        parts = np.split(cells.reshape(m, -1), holes[:, modelled].sum(axis=0).cumsum()[:-1], axis=1)
        drawn |= dict(zip(modelled, parts, strict=True))
        moments |= dict(zip(modelled, np.reshape(traces, (2, m, sweeps, -1)).transpose(3, 1, 2, 0), strict=True))
    if unfilled := [names[j] for j in incomplete if np.isnan(drawn[j]).any()]:
        raise FairmissError(f"R's mice could not fill {listed(unfilled)}. Leave that out, or use the imputer 'mice'.")
    rng = np.random.default_rng(derive_seed(seed, "pooled levels"))
    imputed = np.hstack([np.empty((m, 0)), *(sent[j].back(drawn[j], rng) for j in incomplete)])
    scaled = [moments[j] * sent[j].scale + [sent[j].centre, 0] for j in incomplete]
    return imputed, np.reshape(scaled, (len(incomplete), m, sweeps, 2)).swapaxes(0, 1)


def _predictors(equations: Equations, column: int, name: Any) -> np.ndarray:
    """mice's models have next to no penalty, and fail as their terms come near to the observed rows in number."""
    wanted = np.unique(equations.predictors(column, first=equations.nested).owners)
    max_terms = (len(equations.holes) - equations.holes[:, column].sum() - 1) // 2
    if equations.candidates.widths[wanted].sum() <= max_terms:
        return wanted
    note = f"R's mice: {str(name)!r} has too few values for all predictors, so only the most correlated were used."
    warnings.warn(note, FairmissWarning, stacklevel=2)
    return np.intersect1d(wanted, equations.candidates.screen(column, equations.always, max_terms))


@dataclass(frozen=True, eq=False)
class RMatching:
    """A column's model for new rows. R fits it to the completed training rows, alike each time for one seed."""

    equations: Equations
    training: np.ndarray
    column: int
    seed: int
    timeout: float

    def __call__(self, filled: np.ndarray, rows: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        observed = np.flatnonzero(~self.equations.holes[:, self.column])
        sent = _Sent.of(self.training[observed, self.column], self.equations.candidates.sizes[self.column])
        drawn = np.full(len(rows), sent.values[0])
        if not sent.constant:
            predictors = self.equations.predictors(self.column, first=False)
            terms = np.vstack([predictors.of(self.training, observed), predictors.of(filled, rows)])
            (drawn,) = _call("mice_match.R", (sent.values, terms, sent.size > 0, self.seed), {}, self.timeout)
        return sent.back(drawn, np.random.default_rng(self.seed))


def _call(file: str, arguments: tuple[Any, ...], names: Mapping[str, Any], timeout: float) -> list[np.ndarray]:
    code = "\n".join(Path(__file__).with_name(part).read_text(encoding="utf-8") for part in ("mice_methods.R", file))
    values, said = run_r(code, *arguments, timeout=timeout)
    for message in said:
        named = re.sub(r"<(V\d+)>", lambda match: repr(str(names[match[1]])), message)
        warnings.warn(f"R's mice: {named}.", FairmissWarning, stacklevel=2)
    return values
