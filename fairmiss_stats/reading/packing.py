"""A stream of Arrow batches, kept in as little memory as the cleaning of whole columns allows.

A column with few values becomes its distinct cells and a small number for each row. A column of measurements is kept
whole, or is left on disk, but for the few cells that decide how it is cleaned.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fairmiss_stats.base.limits import MAX_GROUPS
from fairmiss_stats.reading.frames import without_views

MOST_DISTINCT = 4 * MAX_GROUPS
"""As many spellings as a group's column may have."""
_CHUNK_ROWS = 2**19

Deciding = Callable[[pa.Array], np.ndarray]
"""Marks the cells of a batch that bear on how their column is cleaned."""


@dataclass(frozen=True, eq=False)
class RawColumn:
    """`values` has one cell for each row, unless there are `counts` of the rows that each cell stands for. Then `rows`
    gives each row's cell, or is None if the column was left on disk."""

    name: str
    n_rows: int
    values: pa.ChunkedArray
    counts: np.ndarray | None = None
    rows: np.ndarray | None = None


def pack(batches: Iterable[pa.Table], left_on_disk: Mapping[str, Deciding] | None = None) -> Iterator[RawColumn]:
    """Reads every batch at once; there must be one, if only for the types. Each column is let go as it is yielded."""
    packers: deque[_Packer] = deque()
    for batch in batches:
        packers = packers or deque(_Packer(name, (left_on_disk or {}).get(name)) for name in batch.column_names)
        for packer, column in zip(packers, batch.columns, strict=True):
            column = without_views(column)
            for cells in column.chunks or [pa.nulls(0, column.type)]:
                packer.add(cells)
    return _finished(packers)


def _finished(packers: deque[_Packer]) -> Iterator[RawColumn]:
    while packers:
        yield packers.popleft().finish()
        pa.default_memory_pool().release_unused()


@dataclass
class _Packer:
    """One column. It numbers the rows until there are too many distinct cells, and then drops `rows`; and `counts` too,
    if it goes on to keep every cell."""

    name: str
    deciding: Deciding | None
    n_rows: int = 0
    chunks: list[pa.Array] = field(default_factory=list)
    counts: np.ndarray | None = field(default_factory=lambda: np.zeros(0, np.int64))
    rows: list[np.ndarray] | None = field(default_factory=lambda: [np.zeros(0, np.uint8)])
    keys: pa.Array | None = None
    pending: list[pa.Array] = field(default_factory=list)
    n_pending: int = 0

    def add(self, cells: pa.Array) -> None:
        if not len(cells):
            self.chunks.append(cells)  # for its type
            return
        self.n_rows += len(cells)
        if self.rows is not None and not self._add_as_distinct(cells):
            self._stop_numbering(cells.type)
        if self.counts is None:
            self._add_whole(cells)
        elif self.rows is None:
            self._add_deciding(cells)

    def finish(self) -> RawColumn:
        rows = None if self.rows is None else np.concatenate(self.rows)
        return RawColumn(self.name, self.n_rows, pa.chunked_array(self.chunks + self.pending), self.counts, rows)

    def _add_as_distinct(self, cells: pa.Array) -> bool:
        """False, with nothing added, if the column would then have too many distinct cells."""
        assert self.rows is not None and self.counts is not None
        if not _is_comparable(cells.type):
            return False
        rows, distinct = _numbered(cells)
        if len(distinct) > MOST_DISTINCT:
            return False
        positions, keys, n_known = np.arange(len(distinct)), _keys(distinct), len(self.counts)
        if self.keys is not None:
            positions, keys = _numbered(pa.concat_arrays([self.keys, keys]))
            positions, distinct = positions[n_known:], distinct.filter(positions[n_known:] >= n_known)
        if len(keys) > MOST_DISTINCT:
            return False
        # Even with no new cell, as the batch may declare a category that no row has.
        self.chunks.append(distinct)
        self.keys, self.counts = keys, np.append(self.counts, np.zeros(len(keys) - n_known, np.int64))
        np.add.at(self.counts, positions, np.bincount(rows))
        self.rows.append(positions.astype(np.min_scalar_type(len(keys)))[rows])
        return True

    def _stop_numbering(self, kind: pa.DataType) -> None:
        assert self.rows is not None
        if self.deciding is None or not _is_measured(kind):
            if self.keys is not None:
                self.chunks = pa.chunked_array(self.chunks).take(np.concatenate(self.rows)).chunks
            self.counts = None
        self.rows = self.keys = None

    def _add_whole(self, cells: pa.Array) -> None:
        self.pending.append(cells)
        self.n_pending += len(cells)
        # Small chunks share their pages with those of other columns, so freeing them would give no memory back.
        if self.n_pending >= _CHUNK_ROWS and _is_measured(cells.type):
            self.chunks.append(pa.concat_arrays(self.pending))
            self.pending, self.n_pending = [], 0

    def _add_deciding(self, cells: pa.Array) -> None:
        assert self.deciding is not None and self.counts is not None
        rows, distinct = _numbered(cells.filter(self.deciding(cells)))
        self.chunks.append(distinct)
        self.counts = np.append(self.counts, np.bincount(rows))


def _is_measured(kind: pa.DataType) -> bool:
    is_float = kind in (pa.float32(), pa.float64())
    return is_float or pa.types.is_integer(kind) or pa.types.is_timestamp(kind) or pa.types.is_date(kind)


def _is_comparable(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    is_text = kind in (pa.string(), pa.large_string())
    return is_text or _is_measured(kind) or pa.types.is_boolean(kind) or pa.types.is_decimal128(kind)


def _keys(cells: pa.Array) -> pa.Array:
    """Equal only where the cells are the same, which 0.0 and -0.0 are not to the data hash."""
    cells = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
    return cells.view(f"int{cells.type.bit_width}") if pa.types.is_floating(cells.type) else cells


def _numbered(cells: pa.Array) -> tuple[np.ndarray, pa.Array]:
    """Each cell's position among the distinct cells, and those in the order in which they first occur."""
    keys = cells.indices if pa.types.is_dictionary(cells.type) else _keys(cells)
    encoded = pc.dictionary_encode(keys, null_encoding="encode")
    rows = encoded.indices.to_numpy()
    firsts = np.searchsorted(np.maximum.accumulate(rows), np.arange(len(encoded.dictionary), dtype=rows.dtype))
    return rows, cells.take(firsts)
