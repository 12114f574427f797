"""Values checked by pydantic against annotated types, with errors that say what was wanted and what was given."""

import reprlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, fields
from functools import cache
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ConfigDict, GetCoreSchemaHandler, TypeAdapter, ValidationError
from pydantic_core import CoreSchema, ErrorDetails, PydanticCustomError, core_schema

from fairmiss_stats.base.errors import FairmissError, require_known

_IN_WORDS = {"string_type": "text", "bool_type": "true or false"}
_shown = reprlib.Repr(maxstring=80, maxother=80).repr


@dataclass(frozen=True)
class Takes:
    """Says in words what the annotated type takes, in place of pydantic's own errors."""

    wanted: str

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return _wanting(self.wanted, handler(source))


@dataclass(frozen=True, kw_only=True)
class Number:
    """Annotates an int or a float as finite and within limits. 5.0 is a whole number, and True is no number."""

    ge: Any = None
    gt: Any = None
    le: Any = None
    lt: Any = None
    example: str | None = None

    def __get_pydantic_core_schema__(self, source: Any, _: GetCoreSchemaHandler) -> CoreSchema:
        limits = {"ge": self.ge, "gt": self.gt, "le": self.le, "lt": self.lt}
        whole = source is int
        number = core_schema.int_schema(**limits) if whole else core_schema.float_schema(**limits, allow_inf_nan=False)
        wanted = ("a whole number" if whole else "a number") + self._limits()
        return _wanting(wanted, core_schema.no_info_before_validator_function(_number, number))

    def _limits(self) -> str:
        if self.ge is not None and self.le is not None:
            words = f" from {self.ge:,} to {self.le:,}"
        else:
            forms = {" of {:,} or more": self.ge, " above {:,}": self.gt, " at most {:,}": self.le}
            forms[" below {:,}"] = self.lt
            words = " and".join(form.format(limit) for form, limit in forms.items() if limit is not None)
        return words if self.example is None else f"{words}, such as {self.example}"


Real = Annotated[float, Number()]
Whole = Annotated[int, Number()]
Count = Annotated[int, Number(ge=1)]
Rate = Annotated[float, Number(ge=0, le=1, example="0.3 for 30%")]
Seed = Annotated[int, Number(ge=0, le=2**63 - 1)]


def one_of(kind: str, known: Collection[str]) -> AfterValidator:
    """Annotates a name. The error offers the nearest that is known."""

    def check(name: str) -> str:
        require_known(kind, [name], known)
        return name

    return AfterValidator(check)


def mapping(wanted: str) -> BeforeValidator:
    """Annotates a dict, for which any mapping does. Unlike `Takes`, it leaves a faulty entry its own error."""

    def check(value: Any) -> dict[Any, Any]:
        if not isinstance(value, Mapping):
            raise refusal(wanted)
        return dict(value)

    return BeforeValidator(check)


def refusal(wanted: str) -> PydanticCustomError:
    """For a validator to raise, with what it takes in words."""
    return PydanticCustomError("wanted", wanted)


def checked(annotation: Any, value: Any, name: str, *, from_text: bool = False) -> Any:
    """`value` as the annotated type. An error calls it `name`. With `from_text`, "0.5" is a number too."""
    try:
        return _adapter(annotation).validate_python(value, strict=None if from_text else True)
    except ValidationError as failure:
        raise _explained(failure.errors(), name) from None


def checked_fields(
    schema: type, given: Mapping[str, Any], name_of: Callable[[str], str], *, from_text: bool = False
) -> dict[str, Any]:
    """Each value, checked against the field of the dataclass `schema` that its key names."""
    types = {field.name: field.type for field in fields(schema)}
    return {key: checked(types[key], value, name_of(key), from_text=from_text) for key, value in given.items()}


def native(value: Any) -> Any:
    """NumPy's scalars and arrays as Python's own."""
    return value.tolist() if hasattr(value, "tolist") else value


@cache
def _adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation, config=ConfigDict(arbitrary_types_allowed=True))


def _number(value: Any) -> Any:
    value = native(value)
    if isinstance(value, bool):
        raise ValueError("a truth value is no number")
    # R has no whole numbers unless asked.
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _wanting(wanted: str, schema: CoreSchema) -> CoreSchema:
    return core_schema.custom_error_schema(schema, "wanted", custom_error_message=wanted)


def _explained(errors: list[ErrorDetails], name: str) -> FairmissError:
    for error in errors:
        if isinstance(own := error.get("ctx", {}).get("error"), FairmissError):
            return own
    # A union fails once for each of its members. The deepest error is about the entry at fault, not its whole list.
    given = max(errors, key=lambda error: len(error["loc"]))["input"]
    wanted = (
        _IN_WORDS.get(error["type"], error["msg"].removeprefix("Input should be "))
        for error in errors
        if error["input"] is given
    )
    return FairmissError(f"{name} takes {' or '.join(dict.fromkeys(wanted))}, not {_shown(native(given))}.")
