"""The compiled search behind `KnnImputer`. It reads category codes, so a column costs the same whatever its levels.

Like donors are put together in tiles. The range of each column in a tile bounds its distance from below, so a query
looks at the likeliest tiles first and skips those that cannot hold a neighbour. Single precision screens a tile, in
loops of fixed length that compile to vector instructions. The few donors that pass are measured again in double
precision, so the result is exact.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numba import float32, njit

from fairmiss_stats.imputers.compiling import compiled

_TILE = 256
_N_ROUNDS, _SECOND_ROUND = 3, 1.5
"""A query takes its likeliest tile first, then those whose bounds are near that one's, and then the rest."""


class Tiles(NamedTuple):
    """`values` are by tile, column and place, and `donors` by tile and place. `lows` and `highs` are by column and
    tile, and infinite where a donor has a hole."""

    values: np.ndarray
    donors: np.ndarray
    lows: np.ndarray
    highs: np.ndarray


def as_tiles(donors: np.ndarray, sizes: np.ndarray, k: int) -> Tiles:
    """Of identical donors only the first k can be chosen, so the others are left out."""
    hashes = pd.util.hash_pandas_object(pd.DataFrame(donors), index=False)
    kept = np.flatnonzero(hashes.groupby(hashes.to_numpy()).cumcount() < k)
    order = kept[_like_rows_together(donors[kept], sizes)]
    padding = (0, -len(order) % _TILE)
    values = np.pad(donors[order].astype(np.float32), (padding, (0, 0)), constant_values=np.nan)
    values = np.ascontiguousarray(values.reshape(-1, _TILE, len(sizes)).swapaxes(1, 2))
    lows, highs = values.min(axis=2).T, values.max(axis=2).T
    lows[np.isnan(lows)], highs[np.isnan(highs)] = -np.inf, np.inf
    return Tiles(values, np.pad(order, padding).reshape(-1, _TILE), *map(np.ascontiguousarray, (lows, highs)))


def _like_rows_together(rows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """An order by whole standard deviations and by levels. First come the columns that explain the most distance for
    each bit of their entropy."""
    keys, merits = [], []
    for column, size in zip(rows.T, sizes, strict=True):
        codes = pd.factorize(np.rint(column), sort=True)[0] + 1
        shares = np.bincount(codes) / len(codes)
        distance, shares = 1 - shares @ shares if size else 1, shares[shares > 0]
        keys.append(codes.astype(np.min_scalar_type(codes.max())))
        merits.append(distance / (0.1 - shares @ np.log2(shares)))
    return np.lexsort([keys[at] for at in np.argsort(merits, kind="stable")])


@compiled
def nearest_donors(queries: np.ndarray, donors: np.ndarray, tiles: Tiles, sizes: np.ndarray, k: int) -> np.ndarray:
    """For each hole of `queries`, row by row, the k nearest donors that have that column; -1 where there are fewer.

    The distance is scikit-learn's `nan_euclidean` on one-hot columns: the mean squared difference over the
    coordinates that both rows have. Of tied donors the first wins. Rows with the same holes should be adjacent.
    """
    holes = np.isnan(queries)
    hole_columns, ends = np.nonzero(holes)[1].copy(), holes.sum(axis=1).cumsum()
    patterns = np.zeros(len(queries), dtype=np.int64)
    patterns[1:] = ((holes[1:] != holes[:-1]).sum(axis=1) > 0).cumsum()
    widths = np.where(holes, 0, np.maximum(sizes, 1)).sum(axis=1).astype(np.float32)
    rounding = 3e-7 * np.sqrt(np.where(holes, 0.0, queries**2).sum(axis=1)) + 1e-15
    bounds, rounds = _lower_bounds(queries, tiles.lows, tiles.highs, sizes)
    nearest = np.full((len(hole_columns), k), -1, dtype=np.int32)
    distances = np.full((len(hole_columns), k), np.inf)
    # How far a donor may be in single precision, for each hole and for any hole of a row.
    reaches, screens = np.full(len(hole_columns), np.inf, np.float32), np.full(len(queries), np.inf, np.float32)
    shared, squares = np.empty(_TILE, dtype=np.float32), np.empty(_TILE, dtype=np.float32)
    passed = np.empty(_TILE, dtype=np.uint8)
    passed_by_eights = passed.view(np.uint64)
    for visit in range(_N_ROUNDS * len(tiles.values)):
        current, number = divmod(visit, len(tiles.values))
        # A tile stays in the processor's cache while all queries pass over it.
        tile, lows, highs, counted = tiles.values[number], tiles.lows[:, number], tiles.highs[:, number], -1
        varied, holey = np.flatnonzero(lows < highs), np.flatnonzero(lows == -np.inf)
        constant = np.flatnonzero(lows == highs)
        for row in range(len(queries)):
            screen = screens[row]
            if rounds[number, row] != current or not bounds[number, row] < screen * widths[row]:
                continue
            if patterns[row] != counted:
                _count_shared(shared, tile, holey, queries, row, sizes, widths[row])
                counted = patterns[row]
            _sum_squares(squares, tile, constant, varied, queries, row, sizes)
            for i in range(_TILE):
                passed[i] = squares[i] < screen * shared[i]
            for eight in range(_TILE // 8):
                for i in range(8 * eight, 8 * eight + 8 * (passed_by_eights[eight] > 0)):
                    if not squares[i] < screen * shared[i]:
                        continue
                    distance, screen = -1.0, float32(0)
                    for hole in range(ends[row - 1] if row else 0, ends[row]):
                        if squares[i] < reaches[hole] * shared[i] and not np.isnan(tile[hole_columns[hole], i]):
                            donor = tiles.donors[number, i]
                            if distance < 0:
                                distance = _exact_squares(donors, donor, queries, row, sizes) / shared[i]
                            _insert(distances, nearest, hole, distance, donor)
                            reaches[hole] = (np.sqrt(distances[hole, k - 1]) * 1.0001 + rounding[row]) ** 2
                        screen = max(screen, reaches[hole])
            screens[row] = screen
    return nearest


@njit(inline="always")
def _insert(distances: np.ndarray, nearest: np.ndarray, hole: int, distance: float, donor: int) -> None:
    """Into the hole's ordered list, if it belongs there."""
    place = k = distances.shape[1]
    while place and (distance, donor) < (distances[hole, place - 1], nearest[hole, place - 1]):
        if place < k:
            distances[hole, place], nearest[hole, place] = distances[hole, place - 1], nearest[hole, place - 1]
        place -= 1
    if place < k:
        distances[hole, place], nearest[hole, place] = distance, donor


@njit(inline="always")
def _lower_bounds(
    queries: np.ndarray, lows: np.ndarray, highs: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Tiles x queries: the least that `_sum_squares` could give, and the round in which to look."""
    n_tiles = lows.shape[1]
    bounds, rounds = np.empty((n_tiles, len(queries)), np.float32), np.empty((n_tiles, len(queries)), np.uint8)
    sums, n_holey = np.empty(n_tiles, dtype=np.float32), (lows == -np.inf).sum(axis=0).astype(np.float32)
    for row in range(len(queries)):
        sums[:] = 0
        for column in range(len(sizes)):
            own = float32(queries[row, column])
            if np.isnan(own):
                continue
            cost = float32(_mismatch_cost(own) if sizes[column] else 0)
            for number in range(n_tiles):
                gap = max(lows[column, number] - own, own - highs[column, number], float32(0))
                sums[number] += cost if cost * gap > 0 else gap * gap
        # A column with holes adds nothing to a bound, though its donors are no nearer for that.
        likely = sums + n_holey
        best = likely.argmin()
        for number in range(n_tiles):
            bounds[number, row] = sums[number]
            rounds[number, row] = (number != best) + (likely[number] > likely[best] + _SECOND_ROUND)
    return bounds, rounds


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
def _sum_squares(
    squares: np.ndarray,
    tile: np.ndarray,
    constant: np.ndarray,
    varied: np.ndarray,
    queries: np.ndarray,
    row: int,
    sizes: np.ndarray,
) -> None:
    """Over the tile's `constant` and `varied` columns. A comparison with NaN is false, so a hole adds nothing."""
    common = float32(0)
    for column in constant:
        own = float32(queries[row, column])
        gap = abs(tile[column, 0] - own)
        if gap > 0:
            common += float32(_mismatch_cost(own)) if sizes[column] else gap * gap
    for i in range(_TILE):
        squares[i] = common
    for column in varied:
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
def _count_shared(
    shared: np.ndarray,
    tile: np.ndarray,
    holey: np.ndarray,
    queries: np.ndarray,
    row: int,
    sizes: np.ndarray,
    most: float,
) -> None:
    for i in range(_TILE):
        shared[i] = most
    for column in holey:
        if not np.isnan(queries[row, column]):
            width = float32(max(sizes[column], 1))
            for i in range(_TILE):
                shared[i] -= width if np.isnan(tile[column, i]) else float32(0)
