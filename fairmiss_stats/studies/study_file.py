"""Study files: TOML, checked against a dataclass whose fields are the keys and whose annotations are their types."""

import tomllib
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, get_args, get_origin, get_type_hints

from fairmiss_stats.base.errors import FairmissError, require_known

_KINDS = {str: "text in quotes", int: "a whole number", float: "a number", bool: "true or false", dict: "a table"}
_ACCEPTED = {int: Integral, float: Real, dict: Mapping}


def read_study(study: str | PathLike[str] | Mapping[str, Any]) -> tuple[Mapping[str, Any], Path | None]:
    """A study's keys, and its file if it has one."""
    if isinstance(study, Mapping):
        return study, None
    if not isinstance(study, str | PathLike):
        raise FairmissError(f"A study is the path of a TOML file or a dict of its keys, not a {type(study).__name__}.")
    path = Path(study).expanduser()
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig")), path
    except OSError as error:
        raise FairmissError(f"Cannot read the study file {str(path)!r}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise FairmissError(f"The study file {str(path)!r} is not UTF-8 text. Save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise FairmissError(
            f"The study file {str(path)!r} is not valid TOML: {error}. Text needs straight quotes, and a path with "
            "backslashes needs single ones."
        ) from error


def build[T](schema: type[T], table: Mapping[str, Any], where: str = "the study") -> T:
    """An instance of the dataclass `schema`, whose `__post_init__` checks whatever types cannot.

    Annotations may be str, int, float, bool, dict, Any, a dataclass, a union of those with each other or None, or
    `tuple[X, ...]`, for which a single X also does.
    """
    declared = fields(schema)  # type: ignore[arg-type]
    hints = get_type_hints(schema)
    try:
        require_known("key", table, [field.name for field in declared])
        for field in declared:
            if field.name not in table and field.default is MISSING and field.default_factory is MISSING:
                raise FairmissError(f"The key {field.name!r} is missing. Add it.")
        return schema(**{key: _checked(value, hints[key], key) for key, value in table.items()})
    except FairmissError as error:
        raise FairmissError(f"In {where}: {error}") from None


def _checked(value: Any, hint: Any, key: str) -> Any:
    options = get_args(hint) if isinstance(hint, UnionType) else (hint,)
    if hint is Any or (value is None and NoneType in options):
        return value
    for option in options:
        if get_origin(option) is tuple:
            items = value.tolist() if getattr(value, "ndim", 0) == 1 else value
            items = items if isinstance(items, list | tuple | range) else [items]
            return tuple(_checked(item, get_args(option)[0], key) for item in items)
        if isinstance(option, type) and is_dataclass(option):
            if isinstance(value, Mapping):
                return build(option, value, f"[[{key}]] {value['name']!r}" if "name" in value else f"[[{key}]]")
            continue
        kind = get_origin(option) or option
        # R has no whole numbers unless asked, so 5.0 counts as one.
        whole = kind is int and isinstance(value, float) and value.is_integer()
        if whole or (isinstance(value, _ACCEPTED.get(kind, kind)) and isinstance(value, bool) == (kind is bool)):
            return kind(value)
    wanted = " or ".join(_KINDS.get(get_origin(one) or one, "a table") for one in options if one is not NoneType)
    raise FairmissError(f"The key {key!r} takes {wanted}, not {value!r}.")


def require_distinct(key: str, values: tuple[Any, ...]) -> None:
    """For a list that is crossed with others: it has something in it, and nothing twice."""
    if not values:
        raise FairmissError(f"The list {key!r} is empty. Give it at least one entry.")
    seen = set()
    for value in values:
        if value in seen:
            raise FairmissError(f"The list {key!r} has {value!r} twice. Remove or rename one.")
        seen.add(value)
