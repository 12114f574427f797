"""Column names: as users type them, and as SQL needs them."""

import unicodedata
from collections.abc import Iterable
from typing import Any

from fairmiss_stats.base.errors import FairmissError, listed, unknown


def folded(name: object) -> str:
    """What is left of a name when letter case, stray spaces and the way accents are encoded are set aside."""
    return " ".join(unicodedata.normalize("NFC", str(name)).casefold().split())


def _words(name: object) -> str:
    return folded(name).replace("_", " ")


def resolve_column[Name](name: object, known: Iterable[Name]) -> Name:
    """The known column that `name` means: itself, else the only one that differs in case, spaces or _ alone."""
    choices = list(known)
    matches = [choice for choice in choices if str(choice) == str(name)]
    matches = matches or [choice for choice in choices if folded(choice) == folded(name)]
    matches = matches or [choice for choice in choices if _words(choice) == _words(name)]
    if not matches:
        raise unknown("column", name, choices)
    if len(set(matches)) > 1:
        raise FairmissError(f"Column {str(name)!r} could be any of {listed(matches)}. Type it exactly.")
    return matches[0]


def quoted(name: object) -> str:
    """An SQL identifier."""
    return '"' + str(name).replace('"', '""') + '"'


def literal(text: object) -> str:
    """An SQL string, for the places that take no parameter."""
    return "'" + str(text).replace("'", "''") + "'"


def as_list(value: Any) -> list[Any]:
    """None, one name or code, or several, as a list without repeats."""
    if value is None:
        return []
    return [value] if isinstance(value, str) or not hasattr(value, "__iter__") else list(dict.fromkeys(value))
