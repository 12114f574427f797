"""Imputation from the nearest training rows."""

import numpy as np
import pandas as pd

from fairmiss_stats.base.chunks import chunked
from fairmiss_stats.base.progress import progress
from fairmiss_stats.base.validation import Count, checked
from fairmiss_stats.imputers.neighbour_search import as_tiles, nearest_donors
from fairmiss_stats.imputers.table import TrainedColumns, typical_values
from fairmiss_stats.imputers.transformer import FrameImputer, fixed_seed

_CHUNK_ROWS = 2_048


class KnnImputer(FrameImputer):
    """The mean, or the top category, of the nearest training rows that have the column.

    Distances are those of scikit-learn's KNNImputer on standardised numbers and one-hot categories. A tied vote goes
    to the category that is commoner in training.

    Parameters
    ----------
    n_neighbors : int, default 5
        The number of rows.
    random_state : int, default 0
        Settles ties in distance.

    Examples
    --------
    >>> import fairmiss_stats as fm
    >>> people = fm.read("adult", columns=["age", "sex", "workclass"]).head(200)
    >>> filled = fm.KnnImputer(3).fit_transform(people)
    >>> int(people["workclass"].count()), int(filled["workclass"].count())
    (190, 200)
    """

    def __init__(self, n_neighbors: int = 5, *, random_state: int | None = 0) -> None:
        self.n_neighbors = n_neighbors
        self.random_state = random_state

    def _learn(self, matrix: np.ndarray, layout: TrainedColumns, index: pd.Index) -> None:
        n_neighbors = checked(Count, self.n_neighbors, "n_neighbors")
        sizes = layout.codebook.sizes
        self.typical_ = typical_values(matrix, sizes)
        self.centres_ = np.where(sizes, 0, self.typical_)
        varies = np.nanmax(matrix, axis=0) > np.nanmin(matrix, axis=0)
        self.scales_ = np.where((sizes == 0) & varies, np.nanstd(matrix, axis=0), 1.0)
        # The search keeps the first of tied donors, and files are often sorted.
        self.donors_ = matrix[np.random.default_rng(fixed_seed(self.random_state)).permutation(len(matrix))]
        self.k_ = min(n_neighbors, len(matrix))
        self.standardised_donors_ = self._standardised(self.donors_)
        self.tiles_ = as_tiles(self.standardised_donors_, sizes, self.k_)

    def _standardised(self, matrix: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray((matrix - self.centres_) / self.scales_)

    def _fill(self, matrix: np.ndarray, index: pd.Index) -> np.ndarray:
        sizes, holes = self.layout_.codebook.sizes, np.isnan(matrix)
        donors, queries = self.standardised_donors_, self._standardised(matrix)
        rows = np.flatnonzero(holes.any(axis=1))
        rows = rows[np.lexsort(np.packbits(holes[rows], axis=1).T)]
        chunks = list(chunked(rows, _CHUNK_ROWS))
        found = np.concatenate(
            [
                nearest_donors(queries[chunk], donors, self.tiles_, sizes, self.k_)
                for chunk in progress(chunks, "Finding neighbours")
            ]
        )
        hole_rows, hole_columns = np.nonzero(holes[rows])
        filled = matrix.copy(order="F")
        for column in np.flatnonzero(holes.any(axis=0)).tolist():
            own = hole_columns == column
            filled[rows[hole_rows[own]], column] = self._combine(column, found[own], sizes[column])
        return filled

    def _combine(self, column: int, neighbours: np.ndarray, size: int) -> np.ndarray:
        present, training = neighbours >= 0, self.donors_[:, column]
        values = np.where(present, training[neighbours], 0)
        if size:
            shares = np.bincount(training[~np.isnan(training)].astype(np.intp)) / (len(training) + 1)
            votes = sum((values == values[:, [i]]) & present[:, [i]] for i in range(values.shape[1]))
            best = np.where(present, votes + shares[values.astype(np.intp)], 0).argmax(axis=1)
            combined = values[np.arange(len(values)), best]
        else:
            combined = values.sum(axis=1) / np.maximum(present.sum(axis=1), 1)
        return np.where(present[:, 0], combined, self.typical_[column])
