"""R's own files, .rds and .RData, without R.

rdata parses them. Its converter would merge columns of one name and drop the names of text, so columns are made here.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from rdata.conversion import convert
from rdata.parser import RObject, RObjectType, parse_file

from fairmiss_stats.base.errors import FairmissError, listed, unknown
from fairmiss_stats.reading.frames import as_series
from fairmiss_stats.reading.labelled import with_labels
from fairmiss_stats.reading.notes import Notes
from fairmiss_stats.reading.packed import Packed
from fairmiss_stats.reading.selection import Selection
from fairmiss_stats.reading.source import Source

_INTEGER64_NA = -(2**63)


@dataclass(frozen=True, eq=False)
class _Value:
    """An R object."""

    parsed: RObject

    @cached_property
    def attributes(self) -> dict[str, _Value]:
        return _pairs(self.parsed.attributes)

    @property
    def bare(self) -> Any:
        return convert(replace(self.parsed, attributes=None), {}, default_encoding="utf-8")

    @property
    def items(self) -> list[_Value]:
        return [_Value(item) for item in self.parsed.value]

    def attribute(self, name: str) -> list[Any]:
        return self.attributes[name].bare.tolist() if name in self.attributes else []

    def inherits(self, name: str) -> bool:
        return name in self.attribute("class")


def _pairs(node: RObject | None) -> dict[str, _Value]:
    pairs = {}
    while node is not None and node.info.type is RObjectType.LIST and node.tag is not None:
        pairs[str(_Value(node.tag).bare)] = _Value(node.value[0])
        node = node.value[1]
    return pairs


def read_r_file(path: Path, part: str | None, selection: Selection) -> Source:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about classes without a constructor, and the spelling of the extension
        table = _chosen_frame(_Value(parse_file(path).object), path, part)
        found = list(_columns("", table))
        names = [name for name, _, _ in found]
        notes, codes, needed = Notes(), selection.codes(names), set(selection.needed(names))
        columns = []
        for name, column, value in found:
            if name in needed and column.dtype != "category":
                column = with_labels(column.rename(name), _labels(value), False, codes[name], notes)
            if name in needed:
                columns.append(column.rename(name))
    frame = pd.concat(columns, axis=1) if columns else pd.DataFrame()
    return notes.onto(Source(Packed.of(frame), path.name, column_names=tuple(names)))


def _chosen_frame(saved: _Value, path: Path, part: str | None) -> _Value:
    objects = _pairs(saved.parsed) or {path.stem: saved}
    frames = {name: value for name, value in objects.items() if value.inherits("data.frame")}
    if not frames:
        raise FairmissError(f"{path} holds no data frame. In R, use saveRDS(as.data.frame(x), file).")
    if part is None and len(frames) > 1:
        raise FairmissError(f"{path} holds the data frames {listed(frames)}. Name one, as {path.name}::NAME.")
    if part is not None and part not in frames:
        raise unknown("data frame", part, frames)
    return frames[part or next(iter(frames))]


def _columns(name: str, value: _Value) -> Iterator[tuple[str, pd.Series, _Value]]:
    """A frame or matrix inside a frame gives several, named as write.csv names them."""
    shape = value.attribute("dim")
    if value.inherits("data.frame"):
        for at, (inner, item) in enumerate(zip(value.attribute("names"), value.items, strict=True), 1):
            yield from _columns(f"{name}.{inner}" if name else inner or f"column_{at}", item)
    elif len(shape) > 1 and (width := int(np.prod(shape[1:]))) > 1:
        cells, rows = _column(value), shape[0]
        titles = value.attributes["dimnames"].items[1].bare if "dimnames" in value.attributes else None
        for at, title in enumerate(range(1, width + 1) if titles is None or len(shape) > 2 else titles):
            yield f"{name}.{title}", cells.iloc[at * rows : (at + 1) * rows].reset_index(drop=True), value
    else:
        yield name, _column(value), value


def _column(value: _Value) -> pd.Series:
    if value.inherits("POSIXlt"):
        return _clock_times(value)
    if value.inherits("integer64"):  # bit64 keeps integers in the bits of doubles
        integers = np.asarray(value.bare, dtype=float).view(np.int64)
        return as_series(pa.chunked_array([pa.array(integers, mask=integers == _INTEGER64_NA)]))
    column = _series(value.bare)
    if value.inherits("factor"):
        codes, levels = pd.factorize(pd.Series(value.attribute("levels"), dtype="str"))  # addNA's level gets -1
        codes = np.append(-1, codes)[column.fillna(0).to_numpy(dtype=int)]
        return pd.Series(pd.Categorical.from_codes(codes, levels, ordered=value.inherits("ordered")))
    if value.inherits("Date") or value.inherits("POSIXct"):
        seconds = column.astype(float) * (86_400 if value.inherits("Date") else 1)
        return pd.to_datetime(seconds.where(np.isfinite(seconds)), unit="s")
    declared = column.isin(value.attribute("na_values"))
    if ends := value.attribute("na_range"):
        declared |= column.between(*ends)
    if value.inherits("haven_labelled") and column.dtype.kind == "O":
        declared |= column == ""  # how SPSS and Stata hold missing text
    return column.mask(declared)


def _clock_times(value: _Value) -> pd.Series:
    # The fields always come in this order, and R recycles short ones.
    fields = [_series(item.bare).to_numpy(dtype=float) for item in value.items[:6]]
    second, minute, hour, day, month, year = (np.resize(field, max(map(len, fields))) for field in fields)
    months = (12 * (year - 70) + month).astype("timedelta64[M]") + np.datetime64("1970-01")
    seconds = ((day - 1) * 24 + hour) * 3600 + minute * 60 + second
    return pd.Series(months.astype("datetime64[us]") + (seconds * 1e6).round().astype("timedelta64[us]"))


def _labels(value: _Value) -> dict[Any, str]:
    if not value.inherits("haven_labelled") or "labels" not in value.attributes:
        return {}
    return dict(zip(value.attribute("labels"), value.attributes["labels"].attribute("names"), strict=False))


def _series(values: Any) -> pd.Series:
    if isinstance(values, list):
        return pd.Series(map(str, values))
    if np.ma.isMaskedArray(values):
        column = pd.Series(values.data, dtype="boolean" if values.dtype == bool else float)
        return column.mask(np.ma.getmaskarray(values))
    return pd.Series(values)
