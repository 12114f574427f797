"""Comparisons such as `edu <= 'medium'` in the user's SQL, where DuckDB would go by the alphabet.

It compares even an ENUM with a constant as text. So a constant beside an ordered category is cast to its type.
"""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import duckdb
import pandas as pd

from fairmiss_stats.base.errors import FairmissError, require_known
from fairmiss_stats.data.names import literal
from fairmiss_stats.reading.frames import enum_type

_OF_ORDER = re.compile("COMPARE_(LESSTHAN|GREATERTHAN|BETWEEN)")
_OPERANDS = ("left", "right", "input", "lower", "upper")
_ISO_DATE = r"\d{4}-\d\d-\d\d"

Node = dict[str, Any]


def with_ordered_constants(con: duckdb.DuckDBPyConnection, sql: str, columns: Sequence[tuple[Any, pd.Series]]) -> str:
    """The SELECT with those casts. Refuses text that is compared with a number or a date."""
    of_text = {str(name).lower(): (str(name), cells) for name, cells in columns if cells.dtype.kind == "O"}
    [(tree,)] = con.execute("SELECT json_serialize_sql(?::VARCHAR)", [sql]).fetchall()
    nodes = list(_nodes(json.loads(tree)))
    # An alias may give the name to something else, as in `ltv::DOUBLE AS ltv`.
    redefined = {node["alias"].lower() for node in nodes if node.get("class") not in (None, "COLUMN_REF")}
    casts = {}
    for name, constant in _compared(nodes):
        if name in of_text and name not in redefined:
            column, cells = of_text[name]
            if kind := enum_type(cells):
                level = constant["literal"]["text"]
                require_known(f"level of {column!r} called", [level], map(str, cells.cat.categories))
                start = constant["query_location"]
                casts[start, start + constant["query_location_length"]] = f"{literal(level)}::{kind}"
            else:
                _require_like_text(column, cells, constant["literal"])
    text = sql.encode()  # DuckDB counts bytes
    for (start, stop), cast in sorted(casts.items(), reverse=True):
        text = text[:start] + cast.encode() + text[stop:]
    return text.decode()


def _nodes(tree: Any) -> Iterator[Node]:
    pending = [tree]
    while pending:
        each = pending.pop()
        if isinstance(each, dict):
            yield each
            pending += each.values()
        elif isinstance(each, list):
            pending += each


def _compared(nodes: Sequence[Node]) -> Iterator[tuple[str, Node]]:
    """Each column, in lower case, and the constant that it is said to be above or below."""
    for node in nodes:
        if _OF_ORDER.match(str(node.get("type"))):
            operands = [node[side] for side in _OPERANDS if side in node]
            names = [each["column_names"][-1].lower() for each in operands if each["class"] == "COLUMN_REF"]
            constants = [each for each in operands if each["class"] == "CONSTANT" and each["literal"].get("text")]
            yield from ((name, constant) for name in names for constant in constants)


def _require_like_text(name: str, cells: pd.Series, constant: Node) -> None:
    if pd.api.types.infer_dtype(cells) not in ("string", "categorical"):
        return
    if constant["kind"] != "STRING":
        raise FairmissError(
            f"The column {name!r} holds text, so it cannot be compared with {constant['text']}. If some of it stands "
            f"for missing values, name that with --na. Otherwise compare try_cast({name} AS DOUBLE)."
        )
    if re.match(_ISO_DATE, constant["text"]) and not cells.dropna().astype(str).str.match(r"\d{4}-").any():
        raise FairmissError(
            f"The column {name!r} holds text, which would be compared with {constant['text']} by the alphabet. "
            f"Say how its dates are written, as in strptime({name}, '%d/%m/%Y')."
        )
