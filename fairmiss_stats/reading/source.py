"""A table as it was read, before any column has a role."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.base.chunks import chunk_slices
from fairmiss_stats.reading.frames import BATCH_ROWS
from fairmiss_stats.reading.packed import Packed
from fairmiss_stats.reading.presets import Preset

_EXACT_IN_FLOAT = 2**53


@dataclass(frozen=True)
class Source:
    """`column_names` holds every column, selected or not. `unmasked` is the full data behind a stored mask.

    `notes` are stored with runs and shown in reports, so they never quote a cell. `examples` do, for the terminal.
    """

    table: Packed
    name: str
    notes: tuple[str, ...] = ()
    path: Path | None = None
    preset: Preset | None = None
    column_names: tuple[Any, ...] = ()
    unmasked: pd.DataFrame | None = None
    stored_hash: str | None = None
    examples: tuple[str, ...] = ()

    @cached_property
    def frame(self) -> pd.DataFrame:
        return self.table.frame()

    @property
    def full_frame(self) -> pd.DataFrame:
        """For a study, which draws its own masks: the data behind any stored mask, with text for names."""
        return (self.frame if self.unmasked is None else self.unmasked).rename(columns=str)

    @property
    def credit(self) -> str | None:
        return None if self.preset is None else self.preset.credit

    @cached_property
    def data_hash(self) -> str:
        return self.stored_hash or _digest(self.table)


def content_hash(frame: pd.DataFrame) -> str:
    """A digest of names and values in order, which does not depend on how the columns are held in memory."""
    return _digest(Packed.of(frame))


def _digest(table: Packed) -> str:
    digest = hashlib.sha256(str((table.n_rows, len(table.names))).encode())
    for name, column in table.items():
        description, values = _canonical(column.cells)
        digest.update(json.dumps([str(name), description]).encode())
        for part in chunk_slices(table.n_rows, BATCH_ROWS):
            digest.update(np.ascontiguousarray(values[column.positions(part)]).data)
    return digest.hexdigest()[:32]


def _canonical(column: pd.Series) -> tuple[object, np.ndarray]:
    if column.dtype.kind in "iuf":
        numbers = column.to_numpy(dtype="<f8", na_value=np.nan)
        if column.dtype.kind == "f" or not (np.abs(numbers) >= _EXACT_IN_FLOAT).any():
            # NaN has many bit patterns; R's NA is one of them.
            return "number", np.where(np.isnan(numbers), np.nan, numbers)
    if column.dtype.kind in "Mm":
        times = (pd.DatetimeIndex if column.dtype.kind == "M" else pd.TimedeltaIndex)(column)
        return [column.dtype.kind, getattr(times, "tz", None) is not None], times.as_unit("us").asi8
    try:
        codes, levels = pd.factorize(column)
    except TypeError:  # cells that hold lists
        codes, levels = pd.factorize(column.astype(str))
    order = list(map(str, column.cat.categories)) if getattr(column.dtype, "ordered", False) else None
    return [list(map(str, levels)), order], codes.astype("<i4")
