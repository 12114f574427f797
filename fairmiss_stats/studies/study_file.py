"""Study files: TOML, checked against a dataclass whose fields are the keys and whose annotations are their types."""

import tomllib
from collections.abc import Mapping
from dataclasses import MISSING, fields
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, FiniteFloat, GetPydanticSchema
from pydantic_core import core_schema

from fairmiss_stats.base.errors import FairmissError, require_known
from fairmiss_stats.base.validation import Takes, Whole, checked_fields, mapping, native, refusal


def _as_tuple(value: Any) -> tuple[Any, ...]:
    items = native(value)
    return tuple(items) if isinstance(items, list | tuple | range) else (value,)


type Many[T] = Annotated[tuple[T, ...], BeforeValidator(_as_tuple)]
"""A list, for which a single value also does."""

type Table[T] = Annotated[dict[str, T], mapping("a table")]

Level = Annotated[str | Whole | float | bool, BeforeValidator(native), Takes("text, a number, true or false")]
# A whole number stays as it was written, since coefficients are part of a cell's key.
_Coefficient = Annotated[
    int | FiniteFloat, BeforeValidator(native), Takes("a number for each term (put a term with dots in quotes)")
]
Coefficients = Table[_Coefficient]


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
    """An instance of the dataclass `schema`, whose `__post_init__` checks whatever involves several keys."""
    declared = fields(schema)  # type: ignore[arg-type]
    try:
        require_known("key", table, [field.name for field in declared])
        for field in declared:
            if field.name not in table and field.default is MISSING:
                raise FairmissError(f"The key {field.name!r} is missing. Add it.")
        return schema(**checked_fields(schema, table, "The key {!r}".format))
    except FairmissError as error:
        raise FairmissError(f"In {where}: {error}") from None


def entry_of(key: str) -> GetPydanticSchema:
    """Annotates a dataclass that is written as a [[key]] table."""

    def built(schema: type, table: Any) -> Any:
        if not isinstance(table, Mapping):
            raise refusal("a table")
        return build(schema, table, f"[[{key}]] {table['name']!r}" if "name" in table else f"[[{key}]]")

    return GetPydanticSchema(lambda schema, _: core_schema.no_info_plain_validator_function(partial(built, schema)))


def require_distinct(key: str, values: tuple[Any, ...]) -> None:
    """For a list that is crossed with others: it has something in it, and nothing twice."""
    if not values:
        raise FairmissError(f"The list {key!r} is empty. Give it at least one entry.")
    seen = set()
    for value in values:
        if value in seen:
            raise FairmissError(f"The list {key!r} has {value!r} twice. Remove or rename one.")
        seen.add(value)
