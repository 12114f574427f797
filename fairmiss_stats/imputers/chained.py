"""Multivariate imputation by chained equations, in NumPy."""

import numpy as np

from fairmiss_stats.base.validation import Count, checked
from fairmiss_stats.imputers.draws import LevelEquation, NumberEquation
from fairmiss_stats.imputers.equations import ColumnModel, Equations
from fairmiss_stats.imputers.sweeping import Fitter, SweepingImputer

_TOLERANCE = 2.0


class MiceImputer(SweepingImputer):
    """Draws numbers by predictive mean matching, and categories from a multinomial logistic regression.

    Parameters
    ----------
    iterations : int, default 5
        The number of sweeps through the columns.
    max_rows : int, default 4000
        A categorical column's model trains on at most this many rows, and a numeric column's on twice as many.
    random_state : int, optional
        Each gives one random completion. For several, to pool by Rubin's rules, use `impute`.

    Examples
    --------
    >>> import fairmiss_stats as fm
    >>> people = fm.read("adult", columns=["age", "sex", "workclass"]).head(200)
    >>> filled = fm.MiceImputer(random_state=1).fit_transform(people)
    >>> int(people["workclass"].count()), int(filled["workclass"].count())
    (190, 200)
    """

    def __init__(self, iterations: int = 5, *, max_rows: int = 4_000, random_state: int | None = None) -> None:
        self.iterations = iterations
        self.max_rows = max_rows
        self.random_state = random_state

    def _fitter(self, matrix: np.ndarray, sizes: np.ndarray) -> Fitter:
        max_rows = checked(Count, self.max_rows, "max_rows")
        return _Chain(Equations(matrix, sizes), self.seed_, max_rows, self.n_iter_)


class _Chain:
    def __init__(self, equations: Equations, seed: int, max_rows: int, iterations: int) -> None:
        self._equations, self._seed, self._max_rows, self._iterations = equations, seed, max_rows, iterations
        self._started: dict[int, NumberEquation | LevelEquation] = {}

    def __call__(self, filled: np.ndarray, column: int, sweep: int | None) -> ColumnModel:
        if column not in self._started:
            self._started[column] = self._equations.equation(filled, column, self._seed, self._max_rows, _TOLERANCE)
        predictors = self._equations.predictors(column, first=sweep == 0 and self._iterations > 1)
        return self._started[column].draw(predictors, filled)
