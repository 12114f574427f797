"""The simplest imputer, and the usual baseline."""

import numpy as np
import pandas as pd

from fairmiss_stats.imputers.table import TrainedColumns, typical_values
from fairmiss_stats.imputers.transformer import FrameImputer


class MeanModeImputer(FrameImputer):
    """Fills numbers and dates with their training mean, and other columns with their commonest training value.

    Parameters
    ----------
    random_state : int, optional
        Accepted so that the imputers are interchangeable. Nothing here is random.

    Examples
    --------
    >>> import fairmiss_stats as fm
    >>> people = fm.read("adult", columns=["age", "sex", "workclass"]).head(200)
    >>> filled = fm.MeanModeImputer().fit_transform(people)
    >>> int(people["workclass"].count()), int(filled["workclass"].count())
    (190, 200)
    """

    def __init__(self, *, random_state: int | None = None) -> None:
        self.random_state = random_state

    def _learn(self, matrix: np.ndarray, layout: TrainedColumns, index: pd.Index) -> None:
        self.values_ = typical_values(matrix, layout.codebook.sizes)

    def _fill(self, matrix: np.ndarray, index: pd.Index) -> np.ndarray:
        return np.where(np.isnan(matrix), self.values_, matrix)
