"""The compiled search behind `KnnImputer`. It reads category codes, so a column costs the same whatever its levels.

Single precision screens a tile of donors at a time, in loops of fixed length that compile to vector instructions.
The few donors that pass are measured again in double precision, so the result is exact.
"""

import numpy as np
from numba import float32, njit

from fairmiss_stats.imputers.compiling import compiled

_TILE = 256


def as_tiles(donors: np.ndarray) -> np.ndarray:
    """Donors by tile, column and row. A tile stays in the processor's cache while all queries pass over it."""
    padded = np.pad(donors.astype(np.float32), ((0, -len(donors) % _TILE), (0, 0)), constant_values=np.nan)
    return np.ascontiguousarray(padded.reshape(-1, _TILE, donors.shape[1]).swapaxes(1, 2))


@compiled
def nearest_donors(queries: np.ndarray, donors: np.ndarray, tiles: np.ndarray, sizes: np.ndarray, k: int) -> np.ndarray:
    """For each hole of `queries`, row by row, the k nearest donors that have that column; -1 where there are fewer.

    The distance is scikit-learn's `nan_euclidean` on one-hot columns: the mean squared difference over the
    coordinates that both rows have. Rows with the same holes should be adjacent.
    """
    holes = np.isnan(queries)
    hole_columns, ends = np.nonzero(holes)[1].copy(), holes.sum(axis=1).cumsum()
    new_pattern = np.ones(len(queries), dtype=np.bool_)
    new_pattern[1:] = (holes[1:] != holes[:-1]).sum(axis=1) > 0
    rounding = 3e-7 * np.sqrt(np.where(holes, 0.0, queries**2).sum(axis=1))
    nearest = np.full((len(hole_columns), k), -1, dtype=np.int32)
    distances = np.full((len(hole_columns), k), np.inf)
    screens = np.full(len(queries), np.inf, dtype=np.float32)
    shared, squares = np.empty(_TILE, dtype=np.float32), np.empty(_TILE, dtype=np.float32)
    passed = np.empty(_TILE, dtype=np.uint8)
    passed_by_eights = passed.view(np.uint64)
    for number in range(len(tiles)):
        tile = tiles[number]
        for row in range(len(queries)):
            if new_pattern[row]:
                _count_shared(shared, tile, queries, row, sizes)
            _sum_squares(squares, tile, queries, row, sizes)
            screen = screens[row]
            for i in range(_TILE):
                passed[i] = squares[i] < screen * shared[i]
            for eight in range(_TILE // 8):
                for i in range(8 * eight, 8 * eight + 8 * (passed_by_eights[eight] > 0)):
                    if not squares[i] < screen * shared[i]:
                        continue
                    donor, reach = number * _TILE + i, 0.0
                    distance = _exact_squares(donors, donor, queries, row, sizes) / shared[i]
                    for hole in range(ends[row - 1] if row else 0, ends[row]):
                        if distance < distances[hole, k - 1] and not np.isnan(donors[donor, hole_columns[hole]]):
                            place = k - 1
                            while place and distance < distances[hole, place - 1]:
                                distances[hole, place] = distances[hole, place - 1]
                                nearest[hole, place] = nearest[hole, place - 1]
                                place -= 1
                            distances[hole, place], nearest[hole, place] = distance, donor
                        reach = max(reach, distances[hole, k - 1])
                    screen = float32((np.sqrt(reach) * 1.0001 + rounding[row]) ** 2 if reach else 0)
            screens[row] = screen
    return nearest


@njit(inline="always")
def _mismatch_cost(own: float) -> float:
    """Two levels differ in two one-hot coordinates. An unseen level is all zeros, and differs in one."""
    return 2.0 if own >= 0 else 1.0


@njit(inline="always")
def _exact_squares(donors: np.ndarray, donor: int, queries: np.ndarray, row: int, sizes: np.ndarray) -> float:
    total = 0.0
    for column in range(len(sizes)):
        own = queries[row, column]
        square = (donors[donor, column] - own) ** 2
        total += (_mismatch_cost(own) if sizes[column] else square) if square > 0 else 0.0
    return total


@njit(inline="always")
def _sum_squares(squares: np.ndarray, tile: np.ndarray, queries: np.ndarray, row: int, sizes: np.ndarray) -> None:
    """A comparison with NaN is false, so a donor's hole adds nothing."""
    for i in range(_TILE):
        squares[i] = 0
    for column in range(len(sizes)):
        own = float32(queries[row, column])
        if np.isnan(own):
            continue
        if sizes[column]:
            cost = float32(_mismatch_cost(own))
            for i in range(_TILE):
                squares[i] += cost if (tile[column, i] < own) | (tile[column, i] > own) else float32(0)
        else:
            for i in range(_TILE):
                square = (tile[column, i] - own) * (tile[column, i] - own)
                squares[i] += square if square > 0 else float32(0)


@njit(inline="always")
def _count_shared(shared: np.ndarray, tile: np.ndarray, queries: np.ndarray, row: int, sizes: np.ndarray) -> None:
    for i in range(_TILE):
        shared[i] = 0
    for column in range(len(sizes)):
        if not np.isnan(queries[row, column]):
            width = float32(max(sizes[column], 1))
            for i in range(_TILE):
                shared[i] += float32(0) if np.isnan(tile[column, i]) else width
