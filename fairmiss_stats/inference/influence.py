"""Influence values, and their covariances by cluster within stratum as in R's survey package.

With u_hi the sum of the influence values in sampling unit i of stratum h, which has n_h units,

    covariance = sum over h of n_h / (n_h - 1) * sum over i of (u_hi - mean_h) (u_hi - mean_h)'

In a table of counts each person is a sampling unit.

With a second phase, a row of expansion a has the value m + c a (u - m), where m is its stratum's estimated mean. With
n drawn at the rate f, c^2 = f + (1 - f) n / (n - 1). That gives the two-phase variance (Cochran 1977, 12.3).
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from fairmiss_stats.base.chunks import chunked
from fairmiss_stats.data.design import Design, SecondPhase

_CELLS_AT_ONCE = 2**21


class Contributions(NamedTuple):
    """Entry e adds `values[e]` (by term) from row `rows[e]` to the totals of group `groups[e]`."""

    rows: np.ndarray
    groups: np.ndarray
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class Influence:
    """Of one metric. `slopes` (groups x terms) are its derivatives in the totals. The `contributions` are as large as
    the table, so they are made again when they are wanted."""

    design: Design
    contributions: Callable[[], Contributions]
    slopes: np.ndarray

    def by_unit(self) -> Any:
        """Sparse, sampling units x groups. Estimates from the same rows can be combined unit by unit. In a table of
        counts a row takes the place of its people, and has their sums of squares and products."""
        from scipy import sparse

        rows, groups, values = self.contributions()
        units = self.design.units
        influence = np.einsum("et,et->e", self.design.for_squaring(values, rows), self.slopes[groups])
        return sparse.csr_array((influence, (units[rows], groups)), shape=(units.max() + 1, len(self.slopes)))

    def shape(self) -> tuple[np.ndarray, np.ndarray]:
        """For each group, the skewness of its estimate, and Satterthwaite's degrees of freedom for its variance."""
        sums, n_groups = self.by_unit().tocoo(), len(self.slopes)
        units, groups = sums.coords
        scaled = sums.data / np.sqrt(np.maximum(np.bincount(groups, sums.data**2, n_groups), 1e-300))[groups]
        # A row of n people has n times one person's powers, and holds the root of n times that person's value.
        people, squares = 1 if self.design.counts is None else self.design.counts[units], scaled**2
        skewness = np.bincount(groups, squares * scaled / np.sqrt(people), n_groups)
        return skewness, 2 / np.maximum(np.bincount(groups, squares**2 / people, n_groups), 1e-300)

    def covariance(self) -> np.ndarray:
        """Groups x groups."""
        totals = totals_covariance(self.design, self.contributions(), len(self.slopes))
        return np.einsum("gt,gthu,hu->gh", self.slopes, totals, self.slopes)


def differences(first: Sequence[Influence], second: Sequence[Influence]) -> Iterator[Influence]:
    """Metric by metric, the influence of one estimate less another from the same rows."""
    # Successive metrics mostly share their contributions, so each side's latest are kept.
    made = lru_cache(maxsize=2)(lambda contributions: contributions())

    def entries(influence: Influence, sign: int) -> Contributions:
        rows, groups, values = made(influence.contributions)
        return Contributions(rows, groups, sign * np.einsum("et,et->e", values, influence.slopes[groups])[:, None])

    for one, other in zip(first, second, strict=True):
        a, b = entries(one, 1), entries(other, -1)
        if np.array_equal(a.rows, b.rows) and np.array_equal(a.groups, b.groups):
            both = [a.rows, a.groups, a.values + b.values]
        else:
            both = [np.concatenate(each) for each in zip(a, b, strict=True)]
        yield Influence(one.design, partial(Contributions, *both), np.ones((len(one.slopes), 1)))


def group_sums(groups: np.ndarray, values: np.ndarray, n_groups: int) -> np.ndarray:
    """Groups x columns."""
    return np.column_stack([np.bincount(groups, column, n_groups) for column in values.T])


def group_products(groups: np.ndarray, values: np.ndarray, n_groups: int) -> np.ndarray:
    """Groups x columns x columns: each group's sum of outer products."""
    width = values.shape[1]
    products = np.empty((n_groups, width, width))
    for i, j in combinations_with_replacement(range(width), 2):
        products[:, i, j] = products[:, j, i] = np.bincount(groups, values[:, i] * values[:, j], n_groups)
    return products


def independent_covariance(sums: np.ndarray, products: np.ndarray, n_rows: int) -> np.ndarray:
    """For independent rows that each add to one group."""
    covariance = -np.multiply.outer(sums, sums) / n_rows
    own = np.arange(len(sums))
    covariance[own, :, own, :] += products
    return covariance * (n_rows / max(n_rows - 1, 1))


def totals_covariance(design: Design, contributions: Contributions, n_groups: int) -> np.ndarray:
    """Groups x terms x groups x terms."""
    rows, groups, values = contributions
    if _independent(design, rows):
        sums = group_sums(groups, values, n_groups)
        products = group_products(groups, design.for_squaring(values, rows), n_groups)
        return independent_covariance(sums, products, design.n_people())

    def squares(matrix: Any) -> np.ndarray:
        if matrix.nnz < 0.1 * np.prod(matrix.shape):
            return (matrix.T @ matrix).toarray()
        parts = (part.toarray() for part in chunked(matrix, max(_CELLS_AT_ONCE // matrix.shape[1], 1)))
        return reduce(np.add, (dense.T @ dense for dense in parts))

    by_unit, by_stratum = _scaled_sums(design, rows, groups, values, n_groups)
    return (squares(by_unit) - squares(by_stratum)).reshape(2 * (n_groups, values.shape[1]))


def totals_variances(design: Design, contributions: Contributions, n_groups: int) -> np.ndarray:
    """Groups x terms: the diagonal of `totals_covariance`, for values that sum to 0 in each group."""
    rows, groups, values = contributions
    if _independent(design, rows):
        return group_sums(groups, design.for_squaring(values, rows) ** 2, n_groups)
    by_unit, by_stratum = (
        np.bincount(each.indices, each.data**2, each.shape[1])
        for each in _scaled_sums(design, rows, groups, values, n_groups)
    )
    return (by_unit - by_stratum).reshape(n_groups, -1)


def _independent(design: Design, rows: np.ndarray) -> bool:
    return design.simple and int(np.bincount(rows, minlength=1).max()) <= 1


def _scaled_sums(design: Design, rows: np.ndarray, groups: np.ndarray, values: np.ndarray, n_groups: int) -> Any:
    """Sparse sums by sampling unit and by stratum. The covariance is the first's cross-product less the second's."""
    from scipy import sparse

    units = design.units
    strata, width = np.zeros(units.max() + 1, dtype=np.intp), values.shape[1]
    if design.strata is not None:
        strata[units] = design.strata
    people = np.ones(len(strata)) if design.counts is None else design.counts
    sizes = np.bincount(strata, people) if design.n_sampled is None else design.n_sampled
    columns, starts = (width * groups[:, None] + np.arange(width)).ravel(), np.arange(0, values.size + 1, width)
    by_entry = sparse.csr_array((values.ravel(), columns, starts), shape=(len(rows), n_groups * width))

    def sums(keys: np.ndarray, n_keys: int) -> Any:
        # A product adds up the entries of a key without the sorting that building from coordinates would need.
        return (
            sparse.csr_array((np.ones(len(keys)), (keys, np.arange(len(keys)))), shape=(n_keys, len(keys))) @ by_entry
        )

    if design.second_phase is None:
        by_unit = sums(units[rows], len(strata))
    else:
        to_units = sparse.csr_array((np.ones(len(units)), (units, np.arange(len(units)))))
        by_unit = to_units @ _two_phase_values(design.second_phase, sums(rows, len(units)))
    by_stratum = sparse.csr_array(((sizes[strata] - 1) ** -0.5, (strata, np.arange(len(strata))))) @ by_unit
    by_unit.data *= np.repeat(np.sqrt((sizes / (sizes - 1))[strata] / people), np.diff(by_unit.indptr))
    return by_unit, by_stratum


def _two_phase_values(second: SecondPhase, by_row: Any) -> Any:
    from scipy import sparse

    rows, strata, n_rows = second.rows, second.strata, by_row.shape[0]
    sizes, drawn = np.bincount(strata), np.bincount(strata, second.expansions > 0)
    factors = np.ones(n_rows)
    factors[rows] = np.sqrt(drawn / sizes + (1 - drawn / sizes) * drawn / (drawn - 1))[strata]
    means = sparse.csr_array((1 / sizes[strata], (strata, rows)), shape=(len(sizes), n_rows)) @ by_row
    of_means = sparse.csr_array((1 - factors[rows] * second.expansions, (rows, strata)), shape=(n_rows, len(sizes)))
    return sparse.diags_array(factors) @ by_row + of_means @ means
