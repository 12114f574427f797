"""Influence values, and their covariance under the design. `data/survey` has the formulas for stages and replicates.

In a table of counts each person is a sampling unit.

With a second phase, a row of expansion a has the value m + c a (u - m), where m is its stratum's estimated mean. With
n drawn at the rate f, c^2 = f + (1 - f) n / (n - 1). That gives the two-phase variance (Cochran 1977, 12.3).

Holes are not shrunk by a finite-population correction (Shao and Steel 1999): a census with holes still has an error.
A row that is seen with the chance pi has the value u = y + e, where y is its full value and e = (R / pi - 1) (y - m).
The design's formula counts only 1 - f of var(e), so f var(e) must be added. Since

    E[(1 - pi) u^2] = var(e) + (1 - pi) (E[y^2] - E[(y - m)^2]),

f times the variance of sqrt(1 - pi) u does that. It is exact for m = 0, and on the safe side for any m that predicts y
better than 0 does. It is summed within the last stage's units, whose rows may go missing together.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial, reduce
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from fairmiss_stats.base.chunks import chunked
from fairmiss_stats.data.design import Design, SecondPhase
from fairmiss_stats.data.survey.stages import Root, SamplingStage, summing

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
    replicated: np.ndarray | None = None
    """Replicates x groups: the metric under each set of replicate weights, less its value. Where clusters are few,
    that is not what the slopes would give."""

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
        linear, replicated = totals_covariance, np.zeros(())
        if self.design.replicates is not None and self.replicated is not None:
            linear, replicated = nonresponse_covariance, self.design.replicates.covariance(self.replicated)
        totals = linear(self.design, self.contributions(), len(self.slopes))
        return np.einsum("gt,gthu,hu->gh", self.slopes, totals, self.slopes) + replicated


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
        chances = [each.design.chances for each in (one, other) if each.design.chances is not None]
        design = replace(one.design, chances=reduce(np.minimum, chances)) if chances else one.design
        replicated = None if one.replicated is None or other.replicated is None else one.replicated - other.replicated
        yield Influence(design, partial(Contributions, *both), np.ones((len(one.slopes), 1)), replicated)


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
    entries = _Entries.of(design, contributions, n_groups)
    covariance = _cross_products([*entries.sampling_roots(), *entries.nonresponse_roots()])
    if design.calibration is not None:
        gain = entries.times(design.calibration.b).T @ entries.times(design.calibration.h)
        covariance -= gain + gain.T
    return covariance.reshape(2 * (n_groups, values.shape[1]))


def totals_variances(design: Design, contributions: Contributions, n_groups: int) -> np.ndarray:
    """Groups x terms: the diagonal of `totals_covariance`, for values that sum to 0 in each group."""
    rows, groups, values = contributions
    if _independent(design, rows):
        return group_sums(groups, design.for_squaring(values, rows) ** 2, n_groups)
    entries = _Entries.of(design, contributions, n_groups)
    roots = [*entries.sampling_roots(), *entries.nonresponse_roots()]
    variances = reduce(np.add, (sign * np.bincount(each.indices, each.data**2, each.shape[1]) for sign, each in roots))
    if design.calibration is not None:
        variances -= 2 * (entries.times(design.calibration.b) * entries.times(design.calibration.h)).sum(axis=0)
    return variances.reshape(n_groups, -1)


def nonresponse_covariance(design: Design, contributions: Contributions, n_groups: int) -> np.ndarray:
    """The part of `totals_covariance` that a finite-population correction would wrongly take away."""
    shape = 2 * (n_groups, contributions.values.shape[1])
    if design.chances is None:
        return np.zeros(shape)
    return _cross_products(_Entries.of(design, contributions, n_groups).nonresponse_roots()).reshape(shape)


def replicate_changes(design: Design, contributions: Contributions, n_groups: int) -> np.ndarray:
    """Replicates x groups x terms: each replicate's totals, less the full sample's."""
    return _Entries.of(design, contributions, n_groups).changes().reshape(-1, n_groups, contributions.values.shape[1])


def _independent(design: Design, rows: np.ndarray) -> bool:
    return design.simple and int(np.bincount(rows, minlength=1).max()) <= 1


def _cross_products(roots: Sequence[Root]) -> np.ndarray:
    def squares(matrix: Any) -> np.ndarray:
        if matrix.nnz < 0.1 * np.prod(matrix.shape):
            return (matrix.T @ matrix).toarray()
        parts = (part.toarray() for part in chunked(matrix, max(_CELLS_AT_ONCE // matrix.shape[1], 1)))
        return reduce(np.add, (dense.T @ dense for dense in parts))

    return reduce(np.add, (sign * squares(matrix) for sign, matrix in roots))


@dataclass(frozen=True, eq=False)
class _Entries:
    """`values` is sparse, with a line for each of the `rows`, and a column for each group and term."""

    design: Design
    rows: np.ndarray
    values: Any

    @classmethod
    def of(cls, design: Design, contributions: Contributions, n_groups: int) -> _Entries:
        from scipy import sparse

        (rows, groups, values), n_rows = contributions, len(design.weights)
        width = values.shape[1]
        columns, starts = (width * groups[:, None] + np.arange(width)).ravel(), np.arange(0, values.size + 1, width)
        by_entry = sparse.csr_array((values.ravel(), columns, starts), shape=(len(rows), n_groups * width))
        if design.second_phase is None:
            return cls(design, rows, by_entry)
        return cls(design, np.arange(n_rows), _two_phase_values(design.second_phase, summing(rows, n_rows) @ by_entry))

    def times(self, by_row: np.ndarray) -> np.ndarray:
        """The values' totals under each of its columns."""
        return ((summing(self.rows, len(by_row)) @ self.values).T @ by_row).T

    def changes(self) -> np.ndarray:
        assert self.design.replicates is not None
        return self.times(self.design.replicates.factors) - self.values.sum(axis=0)

    def sampling_roots(self) -> list[Root]:
        from scipy import sparse

        design = self.design
        if design.replicates is not None:
            return [(1, sparse.csr_array(design.replicates.root(self.changes())))]
        stages = design.stages or [
            SamplingStage.with_replacement(design.units, np.zeros_like(design.units), np.array([design.n_people()]))
        ]
        by_unit = (summing(stage.units[self.rows], len(stage.strata)) @ self.values for stage in stages)
        return [root for stage, sums in zip(stages, by_unit, strict=True) for root in stage.roots(sums, design.counts)]

    def nonresponse_roots(self) -> list[Root]:
        design, rows = self.design, self.rows
        if design.chances is None:
            return []
        shares = np.clip(1 - design.chances[rows], 0, 1)
        if design.replicates is not None:
            units, factors = design.units, np.sqrt(shares * design.replicates.spared[rows])
            return [(1, summing(units[rows], units.max() + 1, factors) @ self.values)]
        last = design.stages[-1]
        return last.spared_roots(summing(last.units[rows], len(last.strata), np.sqrt(shares)) @ self.values)


def _two_phase_values(second: SecondPhase, by_row: Any) -> Any:
    from scipy import sparse

    rows, strata, n_rows = second.rows, second.strata, by_row.shape[0]
    sizes, drawn = np.bincount(strata), np.bincount(strata, second.expansions > 0)
    factors = np.ones(n_rows)
    factors[rows] = np.sqrt(drawn / sizes + (1 - drawn / sizes) * drawn / (drawn - 1))[strata]
    means = sparse.csr_array((1 / sizes[strata], (strata, rows)), shape=(len(sizes), n_rows)) @ by_row
    of_means = sparse.csr_array((1 - factors[rows] * second.expansions, (rows, strata)), shape=(n_rows, len(sizes)))
    return sparse.diags_array(factors) @ by_row + of_means @ means
