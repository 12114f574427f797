"""Replicate weights. With theta_r the estimate under the weights of replicate r, and c_r its scale,

    variance = sum over r of c_r (theta_r - centre)^2

as in R's survey. The centre is the replicates' mean, or with `mse` the full sample's estimate.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

_IDLE = 0.25
"""A row whose factors move less than this share of what is usual was taken with certainty."""
_ROWS_FOR_RANK, _RANK_TOLERANCE = 20, 1e-5


@dataclass(frozen=True, eq=False)
class Replicates:
    """`factors` (rows x replicates) multiply the weights. `type` is one of survey's."""

    factors: np.ndarray
    scales: np.ndarray
    type: str
    mse: bool
    stated_df: int | None = None

    def on(self, rows: np.ndarray) -> Replicates:
        return replace(self, factors=self.factors[rows])

    @cached_property
    def units(self) -> np.ndarray:
        return hidden_units(self.factors)

    @cached_property
    def df(self) -> int:
        if self.stated_df is not None:
            return self.stated_df
        rows = np.random.default_rng(0).permutation(np.unique(self.units, return_index=True)[1])
        factors = self.factors[rows[: _ROWS_FOR_RANK * len(self.scales)]]
        return max(int(np.linalg.matrix_rank(factors, rtol=_RANK_TOLERANCE)) - 1, 0)

    @cached_property
    def spared(self) -> np.ndarray:
        """By row: the share of its own square that the variance leaves out, as a finite-population correction does."""
        return np.maximum(1 - (self.factors - 1) ** 2 @ self.scales, 0)

    def root(self, changes: np.ndarray) -> np.ndarray:
        """Its cross-product is the covariance. `changes` (replicates x columns) are from the full sample's estimates.
        As in survey, a replicate in which one is undefined is left out for it."""
        counted = ~np.isnan(changes) & (self.scales > 0)[:, None]
        changes = np.where(counted, changes, 0)
        centre = 0 if self.mse else changes.sum(axis=0) / np.maximum(counted.sum(axis=0), 1)
        return (changes - centre) * counted * np.sqrt(self.scales)[:, None]

    def covariance(self, changes: np.ndarray) -> np.ndarray:
        root = self.root(changes)
        return root.T @ root


def is_idle(factors: np.ndarray) -> np.ndarray:
    spread = np.minimum(np.maximum(factors.max(axis=1) - 1, 1 - factors.min(axis=1)), 1)
    return spread <= max(_IDLE * np.quantile(spread, 0.9), 1e-9)


def hidden_units(factors: np.ndarray) -> np.ndarray:
    """Each row's sampling unit, numbered from 0. Rows of one unit are dropped, or lowered, in the same replicates.
    Unlike the factors themselves, that outlasts the adjustments which a producer makes to each replicate."""
    least, most = factors.min(axis=1, keepdims=True), factors.max(axis=1, keepdims=True)
    marked = np.where(least == 0, factors == 0, factors < (1 + least) / 2)
    # In a paired jackknife half of the units are only ever raised.
    only_raised = (least > 0.75) & (most - 1 > 3 * (1 - least))
    marked = np.where(only_raised, factors > (1 + most) / 2, marked)
    patterns = np.packbits(np.hstack([only_raised, marked]), axis=1)
    codes = np.unique(np.ascontiguousarray(patterns).view(f"V{patterns.shape[1]}").ravel(), return_inverse=True)[1]
    return pd.factorize(np.where(is_idle(factors), -1 - np.arange(len(codes)), codes))[0]
