"""What a caller wants from a table, so that a reader can leave the rest alone."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from fairmiss_stats.base.errors import FairmissError, listed
from fairmiss_stats.base.limits import MAX_COLUMNS, require_within
from fairmiss_stats.data.names import as_list, folded, resolve_column
from fairmiss_stats.reading.frames import without_unused_levels
from fairmiss_stats.reading.notes import Notes
from fairmiss_stats.reading.slicing import mentions, rows_where, run_query
from fairmiss_stats.reading.source import Source
from fairmiss_stats.reading.spelling import FEW_VALUES, number_of, typed_text

_R_INTEGER_NA = -(2**31)
_GLANCE = 200


@dataclass(frozen=True)
class Selection:
    """Applied in this order: `na`, `query`, `where`, `columns`."""

    columns: Sequence[Any] | None = None
    where: str | None = None
    query: str | None = None
    na: Any = ()

    def needed(self, names: Sequence[Any]) -> list[Any]:
        """The columns to read, in the table's order."""
        require_within(len(names), MAX_COLUMNS, "columns", "Keep only the columns that the analysis needs.")
        if self.columns is None or self.query:
            return list(dict.fromkeys(names))
        wanted = {resolve_column(column, names) for column in self.columns}
        needed = [name for name in names if name in wanted or (self.where and mentions(self.where, name))]
        return list(dict.fromkeys(needed or names[:1]))

    def codes(self, names: Sequence[Any]) -> dict[Any, list[str]]:
        """The user's missing codes, by column."""
        codes: dict[Any, list[str]] = {name: [] for name in names}
        for column, code in self._pairs(names):
            for name in names if column is None else [resolve_column(column, names)]:
                codes[name].append(code.strip())
        return codes

    def _pairs(self, names: Sequence[Any]) -> list[tuple[Any, str]]:
        if isinstance(self.na, Mapping):
            return [(column, str(code)) for column, codes in self.na.items() for code in as_list(codes)]
        pairs: list[tuple[Any, str]] = []
        for text in map(str, as_list(self.na)):
            splits = [(text[:at], text[at + 1 :]) for at, char in enumerate(text) if char == "="]
            known = [split for split in splits if folded(split[0]) in map(folded, names)]
            # "<=50K" is a code, but "agee=-99" is a mistyped column.
            mistyped = [split for split in splits if split[0].strip()[-1:].isalnum()]
            pairs.append([*known, *mistyped, (None, text)][0])
        return pairs


def select(source: Source, selection: Selection) -> Source:
    """Finish what a reader began. The frame's index still tells which of the source's rows were kept."""
    notes = Notes(list(source.notes), list(source.examples))
    names = tuple(dict.fromkeys(source.column_names))
    frame = _without_twins(source.frame, notes)
    if len(frame) == 0 or not names:
        raise FairmissError(f"{source.path or 'The table'} has no rows of data. Check that it was exported whole.")
    codes = selection.codes(names)
    for name, column in list(frame.items()):
        mended = _mended(column, codes[name], notes)
        if mended is not column:
            frame[name] = mended
    if selection.query:
        frame = _without_twins(run_query(frame, selection.query), notes)
        names = tuple(frame.columns)
        frame.attrs = source.frame.attrs  # a withheld column stays withheld
    if selection.where:
        kept, undecided = rows_where(frame, selection.where, names)
        notes.add(f"The condition {selection.where} keeps {len(kept):,} of {len(frame):,} rows.")
        if undecided:
            notes.add(
                f"{undecided:,} of the rows left out lack a value that the condition needs. Nothing corrects for "
                "them: to keep them, add OR column IS NULL."
            )
        frame = without_unused_levels(frame.iloc[kept])
    if len(frame) == 0:
        raise FairmissError(f"No row is left by {selection.where or selection.query}. Check its values and their case.")
    if selection.columns is not None:
        frame = frame[list(dict.fromkeys(resolve_column(column, names) for column in selection.columns))]
    whole = not (selection.where or selection.query or any(codes.values()))
    stored_hash = source.stored_hash if whole else None
    unmasked = None
    if source.unmasked is not None and not selection.query:
        unmasked = select(Source(source.unmasked, "", column_names=names), Selection(na=selection.na)).frame
        unmasked = unmasked.loc[frame.index, frame.columns]
    source = replace(source, frame=frame, column_names=names, unmasked=unmasked, stored_hash=stored_hash)
    return replace(source, notes=tuple(notes.told), examples=tuple(notes.examples))


def _without_twins(frame: pd.DataFrame, notes: Notes) -> pd.DataFrame:
    repeated = [name for name, count in Counter(frame.columns).items() if count > 1]
    for name in repeated:
        first, *others = (column for _, column in frame[name].items())
        if not all(first.equals(other) for other in others):
            raise FairmissError(f"Two different columns are called {str(name)!r}. Rename one of them.")
    if not repeated:
        return frame.copy(deep=False)
    notes.add(f"Identical copies of {listed(repeated)} were read once.")
    return frame.loc[:, ~frame.columns.duplicated()]


def _mended(column: pd.Series, codes: list[str], notes: Notes) -> pd.Series:
    if column.dtype.kind == "i" and column.dtype.itemsize >= 4 and _holds_r_na(column):
        notes.add(f"In {column.name!r}, {_R_INTEGER_NA} is R's integer NA, and was read as missing.")
        column = column.mask(column == _R_INTEGER_NA)
    is_text = column.dtype.kind == "O" and not isinstance(column.dtype, pd.CategoricalDtype)
    if is_text and any(isinstance(cell, list | dict | np.ndarray) for cell in column.iloc[:_GLANCE]):
        column = column.astype(str)
    blanked = without_codes(column, codes, notes)
    if blanked.dtype.kind != "O" or not _looks_numeric(blanked):
        return blanked
    if blanked is not column:  # the codes were what made it text
        cells = pa.array(blanked.astype(str).tolist(), pa.string(), from_pandas=True).dictionary_encode()
        return typed_text(cells, str(column.name), [], ".", notes).set_axis(column.index)
    is_string = pd.api.types.infer_dtype(column.iloc[:_GLANCE]) != "decimal"
    if is_string and not any(repr(str(column.name)) in note for note in notes.told):
        notes.add(
            f"Column {str(column.name)!r} holds numbers as text, and was left as text. "
            "If they are measurements, convert it to numbers, or name its missing code with --na."
        )
    return column


def _holds_r_na(column: pd.Series) -> bool:
    lowest = column.min()
    return lowest is not pd.NA and lowest == _R_INTEGER_NA


def _looks_numeric(column: pd.Series) -> bool:
    values = [value for value in pd.unique(column.iloc[:_GLANCE].to_numpy()) if not pd.isna(value)]
    numbers = sum(number_of(str(value)) is not None for value in values)
    return numbers > FEW_VALUES and numbers > len(values) / 2


def without_codes(column: pd.Series, codes: list[str], notes: Notes) -> pd.Series:
    """The column with the user's codes missing; -99 matches -99.0. It is the same object if none occurs."""
    if not codes:
        return column
    if column.dtype.kind in "iuf":
        hits = column.isin([number for code in codes if (number := number_of(code)) is not None])
    elif column.dtype.kind == "M":
        hits = column.dt.strftime("%Y-%m-%d").isin(codes)
    else:
        hits = column.isin([value for value in column.dropna().unique() if str(value).strip() in codes])
    if not hits.any():
        return column
    notes.add(f"In {str(column.name)!r}, --na made {hits.sum():,} cells missing.")
    return without_unused_levels(column.mask(hits).to_frame()).iloc[:, 0]
