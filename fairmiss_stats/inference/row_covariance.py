"""The design's covariance of totals to which every row adds once, whatever its group."""

import numpy as np

from fairmiss_stats.data.design import Design
from fairmiss_stats.inference.influence import Contributions, independent_covariance, totals_covariance


def row_covariance(design: Design, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Columns x columns. `values` has one line for each of the distinct `rows`."""
    if not design.simple:
        return totals_covariance(design, Contributions(rows, np.zeros_like(rows), values), 1)[0, :, 0]
    return independent_covariance(values.sum(axis=0)[None], (values.T @ values)[None], len(design.weights))[0, :, 0]
