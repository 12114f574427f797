"""Files of statistical packages (SPSS, Stata and SAS), with their value labels and declared missing codes."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.base.errors import listed
from fairmiss_stats.reading.cleaning import without_codes
from fairmiss_stats.reading.frames import from_arrow, to_arrow
from fairmiss_stats.reading.notes import Notes
from fairmiss_stats.reading.packed import Packed
from fairmiss_stats.reading.selection import Selection
from fairmiss_stats.reading.source import Source
from fairmiss_stats.reading.spelling import narrowed

READSTAT = {".sav": "sav", ".zsav": "sav", ".por": "por", ".dta": "dta", ".sas7bdat": "sas7bdat", ".xpt": "xport"}
_DURATION = re.compile(r"([DM]?TIME|HHMM|MMSS)[0-9.]*")
_STATA_DATE = re.compile(r"%-?t?([cCdwmqh])")
_STATA_EPOCH = np.datetime64("1960-01")


def read_readstat(path: Path, selection: Selection) -> Source:
    import pyreadstat

    read = getattr(pyreadstat, f"read_{READSTAT[path.suffix.lower()]}")
    about = read(path, metadataonly=True)[1]
    names, forms = about.column_names, {name: form or "" for name, form in about.original_variable_types.items()}
    needed = selection.needed(names)
    # Declared missing codes and Stata's .a to .z arrive as NaN.
    frame, meta = read(path, usecols=needed, dates_as_pandas_datetime=True)
    if durations := [name for name in needed if _DURATION.fullmatch(forms[name])]:
        # pyreadstat makes times of day of these, which wrap at 24 hours.
        for name, seconds in read(path, usecols=durations, disable_datetime_conversion=True)[0].items():
            frame[name] = pd.to_timedelta(seconds, unit="s")
    for name in needed:
        if (unit := _STATA_DATE.match(forms[name])) and pd.api.types.is_numeric_dtype(frame[name]):
            frame[name] = _stata_dates(frame[name].to_numpy(dtype=float), unit[1])
    labels = meta.variable_value_labels
    if path.suffix.lower() == ".sas7bdat" and (catalog := _sas_catalog(path)):
        formats = pyreadstat.read_sas7bcat(catalog)[1].value_labels
        labels = {name: formats.get(form, {}) for name, form in meta.variable_to_label.items()}
    notes = Notes()
    codes = selection.codes(names)
    for name, column in list(frame.items()):
        if column.dtype.kind == "O":
            column = column.mask(column == "")  # how these formats hold missing text
        ordered = meta.variable_measure.get(name) == "ordinal"
        frame[name] = with_labels(column, labels.get(name, {}), ordered, codes[name], notes)
    return notes.onto(Source(Packed.of(frame), path.name, column_names=tuple(names)))


def _stata_dates(counts: np.ndarray, unit: str) -> np.ndarray:
    """The start of each period, which Stata counts from 1960. Its year has 52 weeks, of which the last is longer."""
    months, days = np.zeros_like(counts), np.zeros_like(counts)
    if unit in "cCd":
        days = counts if unit == "d" else counts / 86_400_000
    elif unit == "w":
        months, days = counts // 52 * 12, counts % 52 * 7
    else:
        months = np.floor(counts) * {"m": 1, "q": 3, "h": 6}[unit]
    starts = (_STATA_EPOCH + months.astype("timedelta64[M]")).astype("datetime64[us]")
    return starts + (days * 86_400_000).round().astype("timedelta64[ms]")


def _sas_catalog(path: Path) -> Path | None:
    return next(filter(Path.is_file, (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat"))), None)


def with_labels(
    column: pd.Series, labels: Mapping[Any, str], ordered: bool, codes: list[str], notes: Notes
) -> pd.Series:
    """Labels as levels if every value has one. Otherwise the column is a scale with a few named points."""
    labels = {} if column.dtype.kind in "Mm" else labels
    column = without_codes(column, codes, notes) if labels else column
    values = sorted(column.dropna().unique()) if labels else []
    named = [value for value in values if value in labels]
    if named and (len(named) == len(values) or column.dtype.kind == "O"):
        uses = Counter(labels[value] for value in named)
        levels = [labels.get(value, value) for value in values]
        levels = [
            f"{level} ({value})" if uses[level] > 1 else level for level, value in zip(levels, values, strict=True)
        ]
        return pd.Series(pd.Categorical.from_codes(pd.Index(values).get_indexer(column), levels, ordered=ordered))
    if named:
        shown = listed(f"{value:g} = {labels[value]}" for value in named)
        notes.add(
            f"Column {column.name!r} stays numeric, as only some values have labels. "
            "If any of those stands for a missing value, name its number with --na.",
            example=f"Labelled values in {column.name!r}: {shown}.",
        )
    return narrowed(from_arrow(to_arrow(column.to_frame())).iloc[:, 0])
