"""Which rows count in which group. Known and probable groups have one form, so the estimators have one path.

While groups can be unknown, every row bears on every group, though mostly very little. With many groups, the small
entries are therefore sampled. One of size s, beside 1 for a typical row of the group, is kept with chance
q = min(1, 20 s) and weighted by 1 / q (Horvitz and Thompson 1952). Every total keeps its mean. Its variance, which the
standard errors count, grows by the sum of s^2 (1 / q - 1), and that is under the sum of s / 20.
"""

from dataclasses import dataclass

import numpy as np

from fairmiss_stats.base.limits import MAX_ROWS_BY_GROUPS, require_within
from fairmiss_stats.base.seeds import derive_seed

FEW_GROUPS = 5
_SMALL_ENTRY = 1 / 20


@dataclass(frozen=True, eq=False)
class Membership:
    """Entry e is for row `rows[e]` in group `groups[e]`, and stands for `expansions[e]` such entries."""

    rows: np.ndarray
    groups: np.ndarray
    expansions: np.ndarray

    @classmethod
    def known(cls, codes: np.ndarray) -> Membership:
        """One entry for each row. Where the group is unknown (code -1), that entry must be given no value."""
        return cls(np.arange(len(codes)), np.maximum(codes, 0), np.broadcast_to(1.0, len(codes)))

    @classmethod
    def by_group(cls, kept: list[tuple[np.ndarray, np.ndarray]]) -> Membership:
        """From each group's rows and their expansions."""
        rows, expansions = zip(*kept, strict=True)
        groups = np.repeat(np.arange(len(kept)), list(map(len, rows)))
        return cls(np.concatenate(rows), groups, np.concatenate(expansions))

    def own(self, codes: np.ndarray, among: slice = slice(None)) -> np.ndarray:
        """The positions, `among` some entries, of those of rows in their own groups."""
        return np.flatnonzero(self.groups[among] == codes[self.rows[among]])


def kept_entries(sizes: np.ndarray, group: int, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
    """Of each row's entry in one group: the rows whose entries are kept, and their expansions."""
    if n_groups <= FEW_GROUPS:
        return np.arange(len(sizes)), np.ones(len(sizes))
    # Every model of a table draws the same numbers, so that they add nothing to a difference between like models.
    draws = np.random.default_rng(derive_seed(0, "entries", group)).random(len(sizes))
    rows = np.flatnonzero(draws * _SMALL_ENTRY < sizes)
    return rows, np.maximum(_SMALL_ENTRY / sizes[rows], 1)


def require_few_entries(codes: np.ndarray, n_groups: int) -> None:
    if codes.min() < 0 <= codes.max():
        what, remedy = "rows times groups, with some groups unknown,", "Merge groups with --query, or audit a sample."
        require_within(len(codes) * n_groups, MAX_ROWS_BY_GROUPS, what, remedy)
