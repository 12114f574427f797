"""What a caller wants from a table, so that a reader can leave the rest alone."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fairmiss_stats.base.errors import FairmissError, listed
from fairmiss_stats.base.limits import MAX_COLUMNS, require_within
from fairmiss_stats.data.names import as_list, column_resolver, folded
from fairmiss_stats.reading.cleaning import deciding_cells, mended
from fairmiss_stats.reading.notes import Notes
from fairmiss_stats.reading.packed import Packed
from fairmiss_stats.reading.packing import Deciding
from fairmiss_stats.reading.slicing import mentions, rows_where, run_query
from fairmiss_stats.reading.source import Source


@dataclass(frozen=True)
class Selection:
    """Applied in this order: `na`, `query`, `where`, `columns`."""

    columns: Sequence[Any] | None = None
    where: str | None = None
    query: str | None = None
    na: Any = ()

    def needed(self, names: Sequence[Any]) -> list[Any]:
        """The columns to read, in the table's order."""
        require_within(len(names), MAX_COLUMNS, "columns", "Save a table with fewer, and read that.")
        if self.columns is None or self.query:
            return list(dict.fromkeys(names))
        wanted = set(map(column_resolver(names), self.columns))
        needed = [name for name in names if name in wanted or (self.where and mentions(self.where, name))]
        return list(dict.fromkeys(needed or names[:1]))

    def codes(self, names: Sequence[Any]) -> dict[Any, list[str]]:
        """The user's missing codes, by column."""
        codes: dict[Any, list[str]] = {name: [] for name in names}
        resolve = column_resolver(names)
        for column, code in self._pairs(names):
            for name in names if column is None else [resolve(column)]:
                codes[name].append(code.strip())
        return codes

    def left_on_disk(self, names: Sequence[str]) -> dict[str, Deciding]:
        """The columns that a reader need not keep, since SQL has yet to say which of their rows are wanted."""
        if not (self.where or self.query):
            return {}
        single = {name for name, count in Counter(names).items() if count == 1}
        codes = self.codes(list(dict.fromkeys(names)))
        return {name: partial(deciding_cells, codes=codes[name]) for name in single}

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
    """Finish what a reader began. The index of a frame that was given still tells which of its rows were kept."""
    notes = Notes(list(source.notes), list(source.examples))
    names = tuple(dict.fromkeys(source.column_names))
    table = _without_twins(source.table, notes)
    if table.n_rows == 0 or not names:
        raise FairmissError(f"{source.path or 'The table'} has no rows of data. Check that it was exported whole.")
    codes = selection.codes(names)
    table = replace(table, columns=[mended(column, codes[name], notes) for name, column in table.items()])
    if selection.query:
        table = _without_twins(run_query(table, selection.query), notes)
        names = tuple(table.names)
    kept = _kept_rows(table, selection.where, names, notes) if selection.where and table.n_rows else None
    if table.n_rows == 0 or (kept is not None and not kept.any()):
        cause = selection.where if table.n_rows else selection.query
        raise FairmissError(f"No row is left by {cause}. Check its values and their case.")
    if selection.columns is not None:
        table = table.only(dict.fromkeys(map(column_resolver(names), selection.columns)))
    table = table.subset(kept)
    whole = not (selection.where or selection.query or any(codes.values()))
    stored_hash = source.stored_hash if whole else None
    unmasked = None
    if source.unmasked is not None and not selection.query:
        full = Source(Packed.of(source.unmasked), "", column_names=names)
        unmasked = select(full, Selection(na=selection.na)).frame.loc[table.index, table.names]
    source = replace(source, table=table, column_names=names, unmasked=unmasked, stored_hash=stored_hash)
    return replace(source, notes=tuple(notes.told), examples=tuple(notes.examples))


def _kept_rows(table: Packed, where: str, names: Sequence[Any], notes: Notes) -> np.ndarray:
    kept, undecided = rows_where(table, where, names)
    notes.add(f"The condition {where} keeps {np.count_nonzero(kept):,} of {table.n_rows:,} rows.")
    if undecided:
        notes.add(
            f"{undecided:,} of the rows left out lack a value that the condition needs. Nothing corrects for "
            "them: to keep them, add OR column IS NULL."
        )
    return kept


def _without_twins(table: Packed, notes: Notes) -> Packed:
    repeated = [name for name, count in Counter(table.names).items() if count > 1]
    for name in repeated:
        first, *others = (column.whole() for each, column in table.items() if each == name)
        if not all(first.equals(other) for other in others):
            raise FairmissError(f"Two different columns are called {str(name)!r}. Rename one of them.")
    if not repeated:
        return table
    notes.add(f"Identical copies of {listed(repeated)} were read once.")
    return table.at(np.flatnonzero(~table.names.duplicated()).tolist())
