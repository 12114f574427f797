"""Covariates expanded into splines and indicators. A basis is learned from the covariates alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.data.encoding import Coding, Spline, model_matrix, term_owners


@dataclass(frozen=True)
class Basis:
    codings: tuple[Coding, ...]

    @classmethod
    def of(cls, covariates: Sequence[Covariate]) -> Basis:
        return cls(tuple(each.smooth for each in covariates))

    @cached_property
    def owners(self) -> np.ndarray:
        """Each column's covariate; -1 for the intercept."""
        return term_owners(self.codings)

    @cached_property
    def degrees(self) -> np.ndarray:
        """Each column's kind: 0 the intercept, 1 a main effect, 2 a parabola, 3 a hinge."""
        kinds = [
            np.minimum(np.arange(1, each.width + 1), 3 if isinstance(each, Spline) else 1) for each in self.codings
        ]
        return np.concatenate([[0], *kinds])

    def matrix(self, covariates: Sequence[Covariate], rows: np.ndarray) -> np.ndarray:
        """`covariates` are those that the basis was made of, or the same with other values."""
        return model_matrix(self.codings, (each.values[rows] for each in covariates), len(rows), np.float32)


def switch_columns(covariates: Sequence[Covariate], rows: np.ndarray, most_levels: int = 3) -> list[tuple[int, int]]:
    """(covariate, level) for the commonest levels of each switch. Of two levels, one says all."""
    found = []
    for at, each in enumerate(covariates):
        if each.switch:
            common = np.argsort(-np.bincount(each.values[rows], minlength=each.n_levels), kind="stable")
            found += [(at, int(level)) for level in common[: 1 if each.n_levels == 2 else most_levels]]
    return found
