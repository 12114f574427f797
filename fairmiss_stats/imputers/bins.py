"""Columns as bytes, for the trees of `MissForestImputer`."""

from dataclasses import dataclass

import numpy as np

from fairmiss_stats.imputers.compiling import compiled

NUMBER_BINS = 256
LEVEL_BINS = 64


@dataclass(frozen=True, eq=False)
class Bins:
    """`tables[j]` holds a number's bin edges, or each code's bin. Rare and unseen levels share the last bin."""

    sizes: np.ndarray
    tables: tuple[np.ndarray, ...]

    @classmethod
    def learn(cls, matrix: np.ndarray, sizes: np.ndarray) -> Bins:
        tables = []
        for column, size in zip(matrix.T, sizes, strict=True):
            observed = column[~np.isnan(column)]
            if size:
                counts = np.bincount(observed.astype(np.intp), minlength=size + 1)
                tables.append(np.minimum(np.argsort(-counts, kind="stable").argsort(), LEVEL_BINS - 1))
            else:
                distinct, counts = np.unique(observed, return_counts=True)
                # Spread by rows, by distinct values and by size: a mass of zeros gets one bin, and a long tail many.
                by_rows = (counts.cumsum() - counts / 2) / counts.sum()
                by_size = (distinct - distinct[0]) / (np.ptp(distinct) or 1)
                position = 0.4 * by_rows + 0.4 * np.arange(len(counts)) / len(counts) + 0.2 * by_size
                cuts = np.flatnonzero(np.diff((position * NUMBER_BINS).astype(np.intp)))
                edges = ((distinct[:-1] + distinct[1:]) / 2)[cuts if len(counts) > NUMBER_BINS else slice(None)]
                tables.append(np.append(edges, np.full(NUMBER_BINS - len(edges), np.inf)))
        return cls(sizes, tuple(tables))

    def of(self, filled: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        bins = np.empty((len(columns), len(rows)), dtype=np.uint8)
        for feature, j in zip(bins, columns, strict=True):
            values = filled[rows, j]
            feature[:] = (
                self.tables[j][values.astype(np.intp)] if self.sizes[j] else _bin_numbers(values, self.tables[j])
            )
        return bins


@compiled
def _bin_numbers(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """As `searchsorted`, for `NUMBER_BINS` edges that end in infinity. A search of fixed length has no branches."""
    bins, step = np.zeros(len(values), dtype=np.uint8), NUMBER_BINS // 2
    while step:
        for i in range(len(values)):
            bins[i] += step * (edges[np.uint32(bins[i] + step - 1)] < values[i])
        step //= 2
    return bins
