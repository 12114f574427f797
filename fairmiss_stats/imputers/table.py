"""Frames in and out of the imputers, which all work on a float matrix of numbers and category codes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.base.errors import FairmissError, listed
from fairmiss_stats.data.codebook import Codebook, is_numeric
from fairmiss_stats.data.names import require_unique
from fairmiss_stats.data.withheld import withheld_columns

_TIME_UNITS = ("D", "s", "ms", "us")


@dataclass(frozen=True, eq=False)
class TrainedColumns:
    """The training frame's columns. The codebook covers all but the `withheld` ones and the `empty` ones."""

    codebook: Codebook
    dtypes: dict[Any, Any]
    empty: tuple[Any, ...]
    withheld: tuple[Any, ...]
    time_units: dict[Any, str]

    @classmethod
    def learn(cls, frame: pd.DataFrame) -> TrainedColumns:
        require_unique(frame.columns)
        if not len(frame):
            raise FairmissError("There are no rows to learn from. Check the table, and any filter on its rows.")
        withheld = withheld_columns(frame)
        empty = tuple(name for name, count in frame.count().items() if not count and name not in withheld)
        usable = frame.drop(columns=[*withheld, *empty])
        time_units = {name: _time_unit(usable[name]) for name, dtype in usable.dtypes.items() if dtype.kind in "Mm"}
        return cls(Codebook.learn(usable), dict(frame.dtypes), empty, withheld, time_units)

    def encode(self, frame: pd.DataFrame) -> np.ndarray:
        require_unique(frame.columns)
        if absent := [name for name in self.codebook.names if name not in frame.columns]:
            raise FairmissError(f"The imputer was fitted with {listed(absent)}, which this table lacks. Add it.")
        if extra := [name for name in frame.columns if name not in self.dtypes]:
            raise FairmissError(f"The imputer was fitted without {listed(extra)}. Leave that out, or fit again.")
        if seen := [name for name in withheld_columns(frame) if name in self.codebook.names]:
            raise FairmissError(f"The mask withholds {listed(seen)}, which the imputer has learned. Fit it without.")
        frame = self._with_trained_types(frame)
        matrix = self.codebook.encode(frame)
        if (infinite := np.isinf(matrix).any(axis=0)).any():
            names = listed(self.codebook.names[j] for j in np.flatnonzero(infinite))
            raise FairmissError(f"There are infinite values in {names}. Make them finite or missing.")
        return matrix

    def require_fillable(self, frame: pd.DataFrame) -> None:
        if stuck := [name for name in self.empty if name in frame.columns and frame[name].hasnans]:
            raise FairmissError(f"Cannot fill {listed(stuck)}: no training row has a value there. Leave it out.")

    def restore(self, frame: pd.DataFrame, holes: np.ndarray, filled: np.ndarray) -> pd.DataFrame:
        """The frame with only its holes changed."""
        frame = self._with_trained_types(frame)
        for j in np.flatnonzero(holes.any(axis=0)):
            name, levels, rows = self.codebook.names[j], self.codebook.levels[j], np.flatnonzero(holes[:, j])
            if levels is None:
                values = _with_numbers(frame[name], rows, filled[rows, j], self.time_units.get(name))
            else:
                values = _with_levels(frame[name], rows, filled[rows, j].astype(np.intp), levels, self.dtypes[name])
            frame[name] = pd.Series(values, index=frame.index, dtype=values.dtype, copy=False)
        return frame

    def _with_trained_types(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A column of nothing but holes has whatever type pandas guessed; any other must agree with training."""
        frame = frame.copy(deep=False)
        dtypes = dict(frame.dtypes)
        for name, levels in zip(self.codebook.names, self.codebook.levels, strict=True):
            trained = self.dtypes[name]
            if dtypes[name] == trained:
                continue
            column = frame[name]
            numeric = is_numeric(column) and (column.dtype.kind in "Mm") == (trained.kind in "Mm")
            agrees = numeric if levels is None else not is_numeric(column)
            if agrees and column.dtype != object:
                continue
            if not column.count():
                nullable = pd.Series(dtype=trained).convert_dtypes().dtype if trained.kind in "iub" else trained
                frame[name] = pd.Series(index=frame.index, dtype=nullable)
            elif not agrees and (levels is None or not column.dropna().isin(levels).any()):
                raise FairmissError(
                    f"{str(name)!r} had type {trained} in training and has {column.dtype} here. Give both one type."
                )
        return frame


def _time_unit(column: pd.Series) -> str:
    """The coarsest unit in which all the dates or durations are whole. Filled ones are rounded to it."""
    elapsed = column.dropna()
    if column.dtype.kind == "M":
        elapsed = elapsed - pd.Timestamp(0, unit="s", tz=column.dt.tz)
    return next((unit for unit in _TIME_UNITS if (elapsed.dt.floor(unit) == elapsed).all()), "ns")


def _with_numbers(column: pd.Series, rows: np.ndarray, numbers: np.ndarray, time_unit: str | None) -> Any:
    values: Any = numbers
    if time_unit:
        per_day = pd.Timedelta(days=1) / pd.Timedelta(1, time_unit)
        values = pd.to_timedelta(np.rint(numbers * per_day).astype(np.int64), unit=time_unit)
        if column.dtype.kind == "M":
            values = values + pd.Timestamp(0, unit="s", tz=column.dt.tz)
    elif column.dtype.kind in "iu":
        values = np.rint(numbers)
    array = column.array.copy()
    array[rows] = pd.array(values, dtype=column.dtype)
    return array.to_numpy() if isinstance(column.dtype, np.dtype) else array


def _with_levels(column: pd.Series, rows: np.ndarray, codes: np.ndarray, levels: pd.Index, trained: Any) -> Any:
    if isinstance(column.dtype, pd.CategoricalDtype):
        array = column.array
        if (array.categories.get_indexer(levels)[codes] < 0).any():
            # A value learned in training may be no category of this frame: it is added, in the training order.
            known = list(trained.categories if isinstance(trained, pd.CategoricalDtype) else levels)
            own = list(array.categories)
            array = array.set_categories(list(dict.fromkeys(known + own if set(own) <= set(known) else own + known)))
        all_codes = array.codes.copy()
        all_codes[rows] = array.categories.get_indexer(levels)[codes]
        return pd.Categorical.from_codes(all_codes, dtype=array.dtype)
    if isinstance(column.dtype, np.dtype):
        array = column.to_numpy(copy=True)
        array[rows] = levels.to_numpy()[codes]
        return array
    array = column.array.copy()
    array[rows] = pd.array(levels.to_numpy(), dtype=column.dtype).take(codes)
    return array


def typical_values(matrix: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each numeric column's mean, and each other column's commonest code."""
    observed = (values[~np.isnan(values)] for values in matrix.T)
    return np.array(
        [
            np.bincount(values.astype(np.intp)).argmax() if size else values.mean()
            for values, size in zip(observed, sizes, strict=True)
        ],
        dtype=float,
    )
