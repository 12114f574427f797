"""Sampling in stages, each of units within strata, and calibration to known totals. The variances are R's survey's.

With u_hi the sum of the rows' values in unit i of stratum h, where n_h units were drawn at the rate f_h, a stage adds

    sum over h of reach_h (1 - f_h) n_h / (n_h - 1) * sum over i of (u_hi - mean_h) (u_hi - mean_h)'

`reach` is the product of the earlier stages' rates (Cochran 1977, chapter 10). So with no finite-population correction
only the first stage counts. A calibrated design takes the same variance of the residuals (Deville and Särndal 1992).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

LONELY_RULES = ("fail", "remove", "certainty", "adjust", "average")
_ALL_DRAWN = 1 - 1e-7

Root = tuple[int, Any]
"""A sign and a sparse matrix. A covariance is the signed sum of some matrices' cross-products."""


@dataclass(frozen=True, eq=False)
class SamplingStage:
    """`units` runs along the rows, `strata` along the units, and the other arrays along the strata. They describe the
    whole sample, of which the rows may be a subpopulation."""

    units: np.ndarray
    strata: np.ndarray
    n_sampled: np.ndarray
    fractions: np.ndarray
    reach: np.ndarray
    lonely_rule: str = "fail"

    @classmethod
    def with_replacement(cls, units: np.ndarray, strata: np.ndarray, n_sampled: np.ndarray) -> SamplingStage:
        """Here `strata` runs along the rows."""
        return cls(units, _by_key(units, strata), n_sampled, np.zeros(len(n_sampled)), np.ones(len(n_sampled)))

    def on(self, rows: np.ndarray) -> SamplingStage:
        return replace(self, units=self.units[rows])

    @property
    def lonely(self) -> np.ndarray:
        """The strata that have a variance, and a single unit to estimate it from."""
        return (self.n_sampled == 1) & (self.fractions < _ALL_DRAWN) & (self.reach > 0)

    def roots(self, by_unit: Any, people: np.ndarray | None = None) -> list[Root]:
        """Of the stage's variance, from sparse sums by unit. In a table of counts a unit stands for some `people`."""
        shares, lonely = self.reach * (1 - self.fractions), self.lonely
        if self.lonely_rule != "adjust":
            shares = shares * ~lonely
        if self.lonely_rule == "average":
            present = np.unique(self.strata[self.units])
            shares = shares * len(present) / max(np.count_nonzero(~lonely[present]), 1)
        return self._roots(by_unit, shares, people)

    def spared_roots(self, by_unit: Any) -> list[Root]:
        """For a last stage: of the variance that the finite-population corrections have taken away."""
        return self._roots(by_unit, self.reach * self.fractions, None)

    def _roots(self, by_unit: Any, shares: np.ndarray, people: np.ndarray | None) -> list[Root]:
        """A stratum's only unit is measured from 0, which is the mean of all influence values."""
        from scipy import sparse

        sizes, others = self.n_sampled, np.maximum(self.n_sampled - 1, 1)
        on_units = (shares * sizes / others)[self.strata] / (1 if people is None else people)
        on_strata = (shares * (sizes > 1) / others)[self.strata]
        by_stratum = summing(self.strata, len(sizes), np.sqrt(on_strata)) @ by_unit
        return [(1, sparse.diags_array(np.sqrt(on_units)) @ by_unit), (-1, by_stratum)]


def summing(keys: np.ndarray, n_keys: int, factors: np.ndarray | None = None) -> Any:
    """Sparse, keys x entries. Its product with a matrix adds up the lines of each key, without any sorting."""
    from scipy import sparse

    factors = np.ones(len(keys)) if factors is None else factors
    return sparse.csr_array((factors, (keys, np.arange(len(keys)))), shape=(n_keys, len(keys)))


def nested(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """Codes from 0 for the pairs: the same inner label in two outer ones is two things."""
    return pd.factorize((inner + 1).astype(np.int64) * (outer.max() + 2) + outer + 1)[0]


def stages_of(draws: Sequence[pd.DataFrame], lonely_rule: str) -> Iterator[SamplingStage]:
    """Each frame gives the rows' `stratum` and `unit` as codes, and their stratum's `n_sampled` and `fraction`."""
    units, reach = np.zeros(len(draws[0]), np.intp), np.ones(len(draws[0]))
    for draw in draws:
        strata = nested(units, draw["stratum"].to_numpy(np.intp))
        units, fractions = nested(strata, draw["unit"].to_numpy(np.intp)), draw["fraction"].to_numpy(float)
        n_sampled = _by_key(strata, draw["n_sampled"].to_numpy(float))
        yield SamplingStage(
            units, _by_key(units, strata), n_sampled, _by_key(strata, fractions), _by_key(strata, reach), lonely_rule
        )
        reach = reach * fractions


def _by_key(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    found = np.zeros(keys.max() + 1, values.dtype)
    found[keys] = values
    return found


@dataclass(frozen=True, eq=False)
class Calibration:
    """The values u have the residuals u - A B'u, and the stages give u the variance u'Qu. So that of the residuals is

        u'Qu - (B'u)'(H'u) - (H'u)'(B'u),    with H = QA - B A'QA / 2.

    Rows outside a subpopulation have residuals too, but in this form only the rows inside are needed."""

    b: np.ndarray
    h: np.ndarray

    @classmethod
    def of(cls, a: np.ndarray, b: np.ndarray, stages: Sequence[SamplingStage]) -> Calibration:
        roots = [root for stage in stages for root in stage.roots(summing(stage.units, len(stage.strata)))]
        qa = sum(sign * (root.T @ (root @ a)) for sign, root in roots)
        return cls(b, qa - b @ (a.T @ qa) / 2)

    def on(self, rows: np.ndarray) -> Calibration:
        return Calibration(self.b[rows], self.h[rows])
