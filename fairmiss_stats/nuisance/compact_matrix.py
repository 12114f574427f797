"""The model matrix X of main effects, in which a factor with many levels is kept as its codes.

Its indicators are nearly all 0. So its part of X b is a look-up, and its parts of X'v and X'WX are sums by level.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fairmiss_stats.data.covariates import Covariate, main_effects
from fairmiss_stats.data.encoding import Indicators, term_owners
from fairmiss_stats.nuisance.ridge import weighted_gram

_FEWEST_LEVELS = 8
"""With fewer, multiplying out the indicators is as quick."""


@dataclass(frozen=True, eq=False)
class _Factor:
    """`terms` are its columns of X. A row has the indicator `terms[code]`, or none if its code is past the last."""

    terms: np.ndarray
    codes: np.ndarray

    def sums(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.codes, values, len(self.terms) + 1)[:-1]

    def cross_table(self, other: _Factor, weights: np.ndarray) -> np.ndarray:
        height, width = len(self.terms) + 1, len(other.terms) + 1
        return np.bincount(self.codes * width + other.codes, weights, height * width).reshape(height, width)[:-1, :-1]


@dataclass(frozen=True, eq=False)
class CompactMatrix:
    """Of `main_effects`, which has `width` columns, only the `kept` ones. `dense` holds its `dense_terms`."""

    dense: np.ndarray
    dense_terms: np.ndarray
    factors: Sequence[_Factor]
    width: int
    kept: np.ndarray

    @classmethod
    def of(cls, covariates: Sequence[Covariate], rows: np.ndarray, kept: np.ndarray | None = None) -> CompactMatrix:
        owners = term_owners([each.linear for each in covariates])
        is_dense, others, factors = np.ones(len(owners), dtype=bool), [], []
        for at, each in enumerate(covariates):
            if isinstance(coding := each.linear, Indicators) and coding.width >= _FEWEST_LEVELS:
                codes = np.full(each.n_levels, coding.width)
                codes[coding.levels] = np.arange(coding.width)
                factors.append(_Factor(np.flatnonzero(owners == at), codes[each.values[rows]]))
                is_dense[owners == at] = False
            else:
                others.append(each)
        kept = np.arange(len(owners)) if kept is None else kept
        return cls(main_effects(others, rows), np.flatnonzero(is_dense), factors, len(owners), kept)

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        """X b, for a vector or a matrix."""
        every = np.zeros((self.width + 1, *coefficients.shape[1:]))
        every[self.kept] = coefficients
        product = self.dense @ every[self.dense_terms]
        for factor in self.factors:
            product += every[np.append(factor.terms, self.width)].take(factor.codes, axis=0)
        return product

    def cross(self, values: np.ndarray) -> np.ndarray:
        """X'v, for a vector or a matrix."""
        product = np.empty((self.width, *values.shape[1:]))
        product[self.dense_terms] = self.dense.T @ values
        for factor in self.factors:
            product[factor.terms] = np.apply_along_axis(factor.sums, 0, values)
        return product[self.kept]

    def gram(self, weights: np.ndarray) -> np.ndarray:
        """X'WX."""
        gram = np.zeros((self.width, self.width))

        def put(rows: np.ndarray, columns: np.ndarray, block: np.ndarray) -> None:
            gram[np.ix_(rows, columns)], gram[np.ix_(columns, rows)] = block, block.T

        put(self.dense_terms, self.dense_terms, weighted_gram(self.dense, weights))
        for factor in self.factors:
            gram[factor.terms, factor.terms] = factor.sums(weights)
            put(self.dense_terms, factor.terms, np.array([factor.sums(weights * each) for each in self.dense.T]))
        for one, other in combinations(self.factors, 2):
            put(one.terms, other.terms, one.cross_table(other, weights))
        return gram[np.ix_(self.kept, self.kept)]
