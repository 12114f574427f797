"""Column names: as users type them, and as SQL needs them."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from fairmiss_stats.base.errors import FairmissError, listed, unknown


def folded(name: object) -> str:
    """What is left of a name when letter case, stray spaces and the way accents are encoded are set aside."""
    return " ".join(unicodedata.normalize("NFC", str(name)).casefold().split())


def _words(name: object) -> str:
    return folded(name).replace("_", " ")


def resolve_column[Name](name: object, known: Iterable[Name]) -> Name:
    """The known column that `name` means: itself, else the only one that differs in case, spaces or _ alone."""
    return column_resolver(known)(name)


def column_resolver[Name](known: Iterable[Name]) -> Callable[[object], Name]:
    """`resolve_column` for many names, which reads the known ones only once."""
    choices = list(known)

    @cache
    def spelt(spelling: Callable[[object], str]) -> dict[str, list[Name]]:
        found: dict[str, list[Name]] = {}
        for choice in choices:
            found.setdefault(spelling(choice), []).append(choice)
        return found

    def resolve(name: object) -> Name:
        for spelling in (str, folded, _words):
            if matches := spelt(spelling).get(spelling(name)):
                if len(set(matches)) > 1:
                    raise FairmissError(f"Column {str(name)!r} could be any of {listed(matches)}. Type it exactly.")
                return matches[0]
        raise unknown("column", name, choices)

    return resolve


def require_unique(columns: Iterable[object]) -> None:
    if repeated := [name for name, count in Counter(columns).items() if count > 1]:
        raise FairmissError(f"Two columns are called {listed(repeated)}. Rename one.")


def sql_name(name: object) -> str:
    """SQL has no empty name."""
    return str(name) or "(unnamed)"


def quoted(name: object) -> str:
    """An SQL identifier."""
    return '"' + sql_name(name).replace('"', '""') + '"'


def literal(text: object) -> str:
    """An SQL string, for the places that take no parameter."""
    return "'" + str(text).replace("'", "''") + "'"


def as_list(value: Any) -> list[Any]:
    """None, one name or code, or several, as a list without repeats."""
    if value is None:
        return []
    return [value] if isinstance(value, str) or not hasattr(value, "__iter__") else list(dict.fromkeys(value))
