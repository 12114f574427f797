"""R's mice as a transformer."""

import numpy as np
import pandas as pd

from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.imputers.equations import ColumnModel, Equations
from fairmiss_stats.imputers.r_engine import RMatching, r_chains
from fairmiss_stats.imputers.r_worker import DEFAULT_TIMEOUT, require_r
from fairmiss_stats.imputers.sweeping import SweepingImputer
from fairmiss_stats.imputers.table import TrainedColumns


class RMiceImputer(SweepingImputer):
    """Predictive mean matching for every column, by R's mice.

    `fit_transform` returns mice's own completion of the training rows, and `transform` makes a fresh draw from models
    of those rows. New rows never enter a mice run: its `ignore=` lets them leak into most methods, and its `newdata=`
    fills a column with noise if that had no holes in training.

    Parameters
    ----------
    iterations : int, default 5
        The number of sweeps through the columns.
    timeout : float, default 900
        R is stopped after this many seconds without progress.
    random_state : int, optional
        One seed gives one result.

    Examples
    --------
    >>> import fairmiss_stats as fm
    >>> people = fm.read("adult", columns=["age", "sex", "workclass"]).head(200)
    >>> filled = fm.RMiceImputer(random_state=1).fit_transform(people)
    >>> int(people["workclass"].count()), int(filled["workclass"].count())
    (190, 200)
    """

    def __init__(
        self, iterations: int = 5, *, timeout: float = DEFAULT_TIMEOUT, random_state: int | None = None
    ) -> None:
        self.iterations = iterations
        self.timeout = timeout
        self.random_state = random_state

    def _learn(self, matrix: np.ndarray, layout: TrainedColumns, index: pd.Index) -> np.ndarray:
        require_r()
        self._prepare(matrix, layout)
        self.equations_ = Equations(matrix, layout.codebook.sizes)
        names = layout.codebook.names
        imputed, _ = r_chains(
            matrix, self.equations_, names, 1, self.seed_, self.n_iter_, only_pmm=True, timeout=self.timeout
        )
        self.training_ = np.array(matrix, order="C")
        self.training_.T[self.equations_.holes.T] = imputed[0]
        return self.training_

    def _fitted(self, filled: np.ndarray, column: int, sweep: int) -> ColumnModel:
        return RMatching(self.equations_, self.training_, column, derive_seed(self.seed_, column, sweep), self.timeout)
