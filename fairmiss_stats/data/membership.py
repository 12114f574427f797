"""Which rows count in which group. Known and probable groups have one form, so the estimators have one path."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Membership:
    """Entry e says that row `rows[e]` belongs to group `groups[e]` with probability `shares[e]`."""

    rows: np.ndarray
    groups: np.ndarray
    shares: np.ndarray

    @classmethod
    def known(cls, codes: np.ndarray) -> Membership:
        """One entry for each row. A row of unknown group (code -1) has no share."""
        return cls(np.arange(len(codes)), np.maximum(codes, 0), codes >= 0)

    @classmethod
    def probable(cls, probabilities: np.ndarray) -> Membership:
        """From groups x rows. Row i's entry for group g is at g * n_rows + i."""
        n_groups, n_rows = probabilities.shape
        return cls(np.tile(np.arange(n_rows), n_groups), np.repeat(np.arange(n_groups), n_rows), probabilities.ravel())


def spread_over_groups(values: np.ndarray, codes: np.ndarray, n_groups: int) -> np.ndarray:
    """Values along the entries of `Membership.known`, moved to those of `Membership.probable`."""
    spread, rows = np.zeros((n_groups * len(codes), values.shape[1]), order="F"), np.flatnonzero(codes >= 0)
    spread[codes[rows] * len(codes) + rows] = values[rows]
    return spread
