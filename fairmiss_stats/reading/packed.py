"""A typed table whose rows need not be in memory. It becomes a frame only once its rows and columns are chosen."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import repeat
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from fairmiss_stats.base.chunks import chunk_slices
from fairmiss_stats.reading.frames import (
    BATCH_ROWS,
    as_array,
    as_series,
    batches_of,
    with_enum_order,
    without_unused_levels,
)
from fairmiss_stats.reading.packing import Deciding, RawColumn, pack

Batches = Generator[pa.Table]
Reread = Callable[[list[str]], Batches]
"""Reads these columns from the disk again, untyped."""


@dataclass(frozen=True, eq=False)
class Column:
    """A column in memory, with one of its `cells` for each row.

    Each subclass keeps fewer cells, which stand for the column in cleaning: they have its type, and `counts` says how
    many rows each stands for.
    """

    cells: pd.Series
    counts: np.ndarray | None = field(default=None, kw_only=True)

    @staticmethod
    def of(raw: RawColumn, cells: pd.Series) -> Column:
        """`cells` are the raw values, typed."""
        cells = cells.rename(raw.name)
        if raw.counts is None:
            return Column(cells)
        if raw.rows is None:
            return DiskColumn(cells, raw.values, counts=raw.counts)
        return CodedColumn(cells, raw.rows, counts=raw.counts)

    def positions(self, part: slice) -> slice | np.ndarray:
        """Where the cells of these rows are."""
        return part

    def head(self, n_rows: int) -> pd.Series:
        return self.cells.iloc[self.positions(slice(n_rows))]

    def whole(self) -> pd.Series:
        return self.cells

    def subset(self, kept: np.ndarray) -> Column:
        return Column(without_unused_levels(self.whole().iloc[kept]))

    @cached_property
    def array(self) -> pa.Array:
        """The cells, as SQL sees them."""
        return as_array(self.cells)

    def arrow_slice(self, part: slice) -> pa.Array:
        return self.array[part]


@dataclass(frozen=True, eq=False)
class CodedColumn(Column):
    """`cells` are the distinct ones, in the order in which they first occur, and `codes` give each row's."""

    codes: np.ndarray

    def positions(self, part: slice) -> np.ndarray:
        return self.codes[part]

    def whole(self) -> pd.Series:
        values = self.cells.to_numpy() if isinstance(self.cells.dtype, np.dtype) else self.cells.array
        return pd.Series(values[self.codes], dtype=self.cells.dtype, name=self.cells.name, copy=False)

    def subset(self, kept: np.ndarray) -> CodedColumn:
        codes = self.codes[kept]
        used, renumbered = pd.unique(codes), np.zeros(len(self.cells), codes.dtype)
        renumbered[used] = np.arange(len(used))
        return CodedColumn(without_unused_levels(self.cells.iloc[used]), renumbered[codes])

    def arrow_slice(self, part: slice) -> pa.Array:
        return self.array.take(self.codes[part])


@dataclass(frozen=True, eq=False)
class DiskColumn(Column):
    """Measurements whose rows are still on disk. `cells` are those that decide how it is cleaned, and `as_read` holds
    them before that."""

    as_read: pa.ChunkedArray

    def whole(self) -> pd.Series:
        raise TypeError("Packed.subset must first read the rows from the disk.")

    def cleaned(self, values: pa.ChunkedArray) -> pd.Series:
        """Some of the values on disk. Cleaning can only change their type, or make them missing, as `cells` show."""
        blanked = self.as_read.filter(self.cells.isna().to_numpy()).drop_null()
        typed = as_series(values).astype(self.cells.dtype)
        return typed.mask(pc.is_in(values, blanked.combine_chunks()).to_numpy()) if len(blanked) else typed


@dataclass(frozen=True, eq=False)
class Packed:
    """`index` and `attrs` are those of a frame that was given. The rows of a file are numbered from 0."""

    names: pd.Index
    columns: Sequence[Column]
    n_rows: int
    index: pd.Index | None = None
    attrs: dict[Any, Any] = field(default_factory=dict)
    reread: Reread | None = None

    @classmethod
    def of(cls, frame: pd.DataFrame) -> Packed:
        columns = [Column(column) for _, column in frame.items()]
        return cls(frame.columns, columns, len(frame), frame.index, frame.attrs)

    @classmethod
    def of_raw(cls, typed: Iterable[tuple[RawColumn, pd.Series]]) -> Packed:
        columns, n_rows = [], 0
        for raw, cells in typed:
            columns.append(Column.of(raw, cells))
            n_rows = raw.n_rows
        return cls(pd.Index([column.cells.name for column in columns]), columns, n_rows)

    @classmethod
    def of_relation(
        cls, relation: duckdb.DuckDBPyRelation, left_on_disk: Mapping[str, Deciding] | None = None
    ) -> Packed:
        """A query's rows, typed as a file's would be."""
        kinds = relation.types
        columns = zip(pack(batches_of(relation), left_on_disk), kinds, strict=True)
        return cls.of_raw((raw, with_enum_order(as_series(raw.values), kind)) for raw, kind in columns)

    def items(self) -> Iterator[tuple[Any, Column]]:
        return zip(self.names, self.columns, strict=True)

    def at(self, positions: Sequence[int]) -> Packed:
        return replace(self, names=self.names.take(positions), columns=[self.columns[at] for at in positions])

    def only(self, names: Iterable[Any]) -> Packed:
        positions = {name: at for at, name in enumerate(self.names)}
        return self.at([positions[name] for name in names])

    def subset(self, kept: np.ndarray | None) -> Packed:
        """The rows that are marked, or all, with no column left on disk."""
        fetched = dict(self._fetched(kept))
        columns = [
            fetched.get(name) or (column if kept is None else column.subset(kept)) for name, column in self.items()
        ]
        if kept is None:
            return replace(self, columns=columns, reread=None)
        index = None if self.index is None else self.index[kept]
        return Packed(self.names, columns, int(np.count_nonzero(kept)), index, self.attrs)

    def frame(self) -> pd.DataFrame:
        index = pd.RangeIndex(self.n_rows) if self.index is None else self.index
        columns = [column.whole().set_axis(index) for column in self.columns]
        frame = pd.concat(columns, axis=1, ignore_index=True) if columns else pd.DataFrame(index=index)
        frame.columns, frame.attrs = self.names, self.attrs
        return frame

    def batches(self) -> Generator[list[pa.Array]]:
        """The rows in order, as `to_arrow` would give them."""
        on_disk = self._on_disk()
        with closing(self._read_again(list(on_disk))) as batches:
            for part, batch in zip(chunk_slices(self.n_rows, BATCH_ROWS), batches, strict=True):
                yield [
                    as_array(on_disk[name].cleaned(batch[name])) if name in on_disk else column.arrow_slice(part)
                    for name, column in self.items()
                ]

    def _on_disk(self) -> dict[str, DiskColumn]:
        return {name: column for name, column in self.items() if isinstance(column, DiskColumn)}

    def _fetched(self, kept: np.ndarray | None) -> Iterator[tuple[str, Column]]:
        if not (on_disk := self._on_disk()):
            return
        with closing(self._read_again(list(on_disk))) as batches:
            parts = zip(chunk_slices(self.n_rows, BATCH_ROWS), batches, strict=True)
            columns = pack(batch if kept is None else batch.filter(kept[at]) for at, batch in parts)
        for raw in columns:
            yield raw.name, Column.of(raw, on_disk[raw.name].cleaned(raw.values))

    def _read_again(self, names: list[str]) -> Batches:
        """In batches of one size, so that they line up with the columns in memory."""
        if not names:
            yield from repeat(pa.table({}), -(-self.n_rows // BATCH_ROWS))
            return
        assert self.reread is not None
        with closing(self.reread(names)) as batches:
            rest = None
            for batch in batches:
                rest = batch if rest is None else pa.concat_tables([rest, batch])
                while len(rest) >= BATCH_ROWS:
                    yield rest[:BATCH_ROWS]
                    rest = rest[BATCH_ROWS:]
            if rest:
                yield rest
