"""A run without the cells of columns that have no role. Every run passes through here to a report or a store."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from fairmiss_stats.base.run import Run
from fairmiss_stats.data.names import as_list

_NO_ROLE = "other"
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_IN, _COLUMN = (rf"{word} (?P<column>{_QUOTED})" for word in ("In", "Column"))
_MERGED = r"In \g<column>, spellings of one level were merged."
_QUOTING_NOTES = {
    r"""These lines were not read as data: ['"]line \d+: .*""": "Some lines of the file were not read as data.",
    rf"{_IN}, {_QUOTED}.* were read as one level, .*": _MERGED,
    rf"{_IN}, {_QUOTED}.* differed from a level only .*": _MERGED,
    rf"{_IN}, levels that differ only .* were merged: {_QUOTED}.*": _MERGED,
    rf"{_COLUMN} holds codes such as {_QUOTED}.*": r"Column \g<column> holds codes, and was read as text.",
    rf"{_COLUMN} mixes numbers with {_QUOTED}.*": r"Column \g<column> mixes in text, and counts as categories.",
    rf"{_COLUMN} looks like dates \({_QUOTED}.*": r"Column \g<column> looks like dates, but counts as categories.",
    rf"{_COLUMN} stays numeric, as only some values have labels: {_QUOTED}.*": (
        r"Column \g<column> stays numeric, as only some values have labels."
    ),
}
"""Every note with which versions 0.1 and 0.2 quoted cells, and what it says without them."""


def without_private_cells(run: Run) -> Run:
    tables = dict(run.tables)
    if len(suspects := tables.get("suspects", pd.DataFrame())):
        tables["suspects"] = suspects.assign(value=suspects["value"].mask(suspects["role"] == _NO_ROLE))
    if len(traces := tables.get("traces", pd.DataFrame())):
        # An imputed value is another row's cell, and where a column has one hole, so is the mean of them.
        private = tables["missingness"].query("role == @_NO_ROLE")["column"]
        tables["traces"] = traces[~traces["column"].isin(private)].reset_index(drop=True)
    return replace(run, facts=_without_quotes(run.facts, []), tables=tables)


def _without_quotes(facts: Any, groups: list[str]) -> Any:
    """Notes are nested differently in each kind of run, but always beside or below the `group` that they go with."""
    if isinstance(facts, list):
        return [_without_quotes(each, groups) for each in facts]
    if not isinstance(facts, Mapping):
        return facts
    if "outcome" in facts and "group" in facts:
        groups = [repr(str(name)) for name in as_list(facts["group"])]
    return {
        name: [_reworded(note, groups) for note in value]
        if name == "notes" and isinstance(value, list)
        else _without_quotes(value, groups)
        for name, value in facts.items()
    }


def _reworded(note: str, groups: list[str]) -> str:
    for pattern, plain in _QUOTING_NOTES.items():
        if found := re.fullmatch(pattern, note, re.DOTALL):
            return note if found.groupdict().get("column") in groups else found.expand(plain)
    return note
