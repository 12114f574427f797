"""What is done to a typed column before any SQL sees it: missing codes, and the types that those hid."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from fairmiss_stats.reading.frames import are_whole, as_series, have_time_of_day, is_naive_time, without_unused_levels
from fairmiss_stats.reading.notes import Notes
from fairmiss_stats.reading.packed import Column
from fairmiss_stats.reading.spelling import FEW_VALUES, number_of, typed_text

_R_INTEGER_NA = -(2**31)
_GLANCE = 200


def deciding_cells(cells: pa.Array, codes: list[str]) -> np.ndarray:
    """Of some numbers or dates, those that the rules for a whole column look at: the user's codes, a hole, and the
    extremes and a fraction (or a time of day) of the rest. A new rule that looks at others must mark them here."""
    column = as_series(pa.chunked_array([cells]))
    coded, holes = _holds_code(column, codes), column.isna().to_numpy()
    deciding = coded.copy()
    if len(values := np.flatnonzero(~(holes | coded))):
        deciding[values[[column.iloc[values].argmin(), column.iloc[values].argmax()]]] = True
    deciding[np.flatnonzero(holes)[:1]] = True
    if column.dtype.kind == "f":
        deciding[np.flatnonzero(~(are_whole(column.to_numpy()) | holes | coded))[:1]] = True
    elif is_naive_time(column):
        deciding[np.flatnonzero(have_time_of_day(column) & ~coded)[:1]] = True
    return deciding


def mended(column: Column, codes: list[str], notes: Notes) -> Column:
    cells, name = column.cells, str(column.cells.name)
    if cells.dtype.kind == "i" and cells.dtype.itemsize >= 4 and _holds_r_na(cells):
        notes.add(f"In {cells.name!r}, {_R_INTEGER_NA} is R's integer NA, and was read as missing.")
        cells = cells.mask(cells == _R_INTEGER_NA)
    is_text = cells.dtype.kind == "O" and not isinstance(cells.dtype, pd.CategoricalDtype)
    if is_text and any(isinstance(cell, list | dict | np.ndarray) for cell in column.head(_GLANCE)):
        cells = cells.astype(str)
    blanked = without_codes(cells, codes, notes, column.counts)
    column = replace(column, cells=blanked)
    if blanked.dtype.kind != "O" or not _looks_numeric(column.head(_GLANCE)):
        return column
    if blanked is not cells:  # the codes were what made it text
        text = pa.array(blanked.astype(str).tolist(), pa.string(), from_pandas=True).dictionary_encode()
        return replace(column, cells=typed_text(text, name, [], ".", notes, column.counts))
    is_string = pd.api.types.infer_dtype(column.head(_GLANCE)) != "decimal"
    if is_string and not any(repr(name) in note for note in notes.told):
        notes.add(
            f"Column {name!r} holds numbers as text, and was left as text. "
            "If they are measurements, convert it to numbers, or name its missing code with --na."
        )
    return column


def _holds_r_na(column: pd.Series) -> bool:
    lowest = column.min()
    return lowest is not pd.NA and lowest == _R_INTEGER_NA


def _looks_numeric(head: pd.Series) -> bool:
    values = [value for value in pd.unique(head.to_numpy()) if not pd.isna(value)]
    numbers = sum(number_of(str(value)) is not None for value in values)
    return numbers > FEW_VALUES and numbers > len(values) / 2


def without_codes(column: pd.Series, codes: list[str], notes: Notes, counts: np.ndarray | None = None) -> pd.Series:
    """The column with the user's codes missing. It is the same object if none occurs.

    `counts` are the rows that each cell stands for, where that is not one.
    """
    hits = _holds_code(column, codes)
    if not hits.any():
        return column
    n_cells = hits.sum() if counts is None else counts[hits].sum()
    notes.add(f"In {str(column.name)!r}, --na made {n_cells:,} cells missing.")
    if column.dtype.kind in "iu" and not are_whole(np.array([column.min(), column.max()], float)).all():
        column = column.convert_dtypes()  # identifiers, which floats would round together
    return without_unused_levels(column.mask(hits))


def _holds_code(column: pd.Series, codes: list[str]) -> np.ndarray:
    """-99 matches -99.0."""
    if not codes:
        return np.zeros(len(column), bool)
    if column.dtype.kind in "iuf":
        numbers = np.array([number for code in codes if (number := number_of(code)) is not None], float)
        hits = column.isin([*numbers, *_in_single_precision(numbers, column)])
    elif column.dtype.kind == "M":
        hits = column.dt.strftime("%Y-%m-%d").isin(codes)
    else:
        hits = column.isin([value for value in column.dropna().unique() if str(value).strip() in codes])
    return hits.to_numpy(dtype=bool)


def _in_single_precision(numbers: np.ndarray, column: pd.Series) -> np.ndarray:
    """-99.9 is -99.9000015 in a float32 column, and in one that was saved as such, as Stata does by default."""
    rounded = numbers[np.abs(numbers) <= np.finfo(np.float32).max].astype(np.float32).astype(float)
    is_single = str(column.dtype).lower() == "float32"
    return rounded if is_single else rounded[rounded % 1 != 0]
