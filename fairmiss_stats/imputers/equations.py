"""One chain of equations: which columns predict which, and in what order."""

from collections.abc import Callable, Sequence

import numpy as np

from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.imputers.draws import LevelEquation, NumberEquation
from fairmiss_stats.imputers.predictors import Candidates, Predictors

ColumnModel = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
"""Values for one column, from the filled matrix, the rows wanted, and a uniform number for each of those rows."""


def visiting_order(holes: np.ndarray) -> list[int]:
    return np.argsort(holes.sum(axis=0), kind="stable").tolist()


class Equations:
    """What all chains on one table share.

    A chain's first sweep predicts each column only from those with fewer holes, which are filled by then. So it
    needs no made-up starting values, and where the holes are nested it is already an exact draw.
    """

    def __init__(self, matrix: np.ndarray, sizes: np.ndarray, always: Sequence[int] = ()) -> None:
        self.holes = np.isnan(matrix)
        self.incomplete = [j for j in visiting_order(self.holes) if self.holes[:, j].any()]
        self.candidates = Candidates(matrix, sizes)
        self.always = always
        self._predictors: dict[tuple[int, bool], Predictors] = {}

    @property
    def nested(self) -> bool:
        holes = self.holes[:, self.incomplete]
        return not (holes[:, :-1] & ~holes[:, 1:]).any()

    def predictors(self, column: int, *, first: bool) -> Predictors:
        if (column, first) not in self._predictors:
            columns = self.candidates.screen(column, self.always)
            if first:
                columns = np.setdiff1d(columns, self.incomplete[self.incomplete.index(column) :])
            self._predictors[column, first] = Predictors(self.candidates, columns)
        return self._predictors[column, first]

    def equation(
        self, filled: np.ndarray, column: int, seed: int, max_rows: int, tolerance: float, donor_spread: float = 1
    ) -> NumberEquation | LevelEquation:
        rng = np.random.default_rng(derive_seed(seed, "equation", column))
        values, observed = filled[:, column], np.flatnonzero(~self.holes[:, column])
        if self.candidates.sizes[column]:
            return LevelEquation(values, observed, max_rows, rng, tolerance)
        # A linear fit is cheap, and its rows are also the donors.
        return NumberEquation(values, observed, 2 * max_rows, rng, donor_spread)
