"""Messages in the caller's language. They are written with the command line's flags, and translated when shown."""

import json
import re
import shlex
from ast import literal_eval
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal

Language = Literal["shell", "python", "r"]

# Not a context variable: a process has one caller, and its worker threads must speak to the same one.
_spoken: list[Language] = ["python"]

KEYWORDS = {
    "--cut": "cuts",
    "--estimator": "estimators",
    "--group-probability": "group_probabilities",
    "--keep-level": "keep_levels",
    "--replicates": "rehearse",
    "--tolerance-for": "tolerances",
}
"""The flags whose keyword is not the flag's own name."""
_SWITCHES = {
    "--lower-is-positive": ("lower_is_positive", True),
    "--higher-is-positive": ("lower_is_positive", False),
    "--drop-incomplete": ("drop_incomplete", True),
    "--write": ("write", True),
}
# Words that, after these flags, are a value and not the rest of the sentence.
_WORD_VALUES = {
    "--criterion": "auc",
    "--encoding": r"cp\d+|utf-[\w-]+",
    "--estimator": "mi",
    "--na": "inf",
    "--time": r"\S+(?= --horizon)",
    "--unseen-rate": "lower|higher",
}
_QUOTED = r"""(?<!\w)(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?!\w)"""
_FLAG = r"(?<![^\s(])--[a-z]+(?:-[a-z]+)*(?![\w-])"
# Users' names are quoted, and a whole command is meant for a terminal: both stay as they are.
_PIECE = re.compile(rf"{_QUOTED}|fairmiss-stats (?:import|sql) .*|`[^`]*`|(?P<flag>{_FLAG})")
_VALUE = rf"{_QUOTED}|\d+(?:[-,.]\d+)*|\S+=A,B|COLUMN=CODE|A,B|COL\b|T\b"


def caller() -> Language:
    return _spoken[-1]


@contextmanager
def speaking(language: Language) -> Iterator[None]:
    _spoken.append(language)
    try:
        yield
    finally:
        _spoken.pop()


def translated(text: str) -> str:
    """`Give --skip 2.` is "Give `skip=2`." in Python and "Give `skip = 2`." in R."""
    return "".join(f"`{piece}`" if is_code else piece for piece, is_code in pieces(text, caller()))


def pieces(text: str, language: Language, users_words: Container[str] = ()) -> Iterator[tuple[str, bool]]:
    """The text in pieces, each with whether it is an argument that took the place of a flag."""
    done = 0
    for match in () if language == "shell" else _PIECE.finditer(text):
        flag = match["flag"]
        if flag is None or flag in users_words or match.start() < done:
            continue
        values = "|".join(filter(None, [_VALUE, _WORD_VALUES.get(flag)]))
        value = None if flag in _SWITCHES else re.compile(f" ({values})").match(text, match.end())
        yield text[done : match.start()], False
        yield _argument(flag, value and value[1], language), True
        done = (value or match).end()
    yield text[done:], False


def _keyword(flag: str) -> str:
    return KEYWORDS.get(flag, flag.removeprefix("--").replace("-", "_"))


def _argument(flag: str, value: str | None, language: Language) -> str:
    if flag in _SWITCHES:
        return argument(*_SWITCHES[flag], language)
    if value is None:
        return _keyword(flag)
    return argument(_keyword(flag), _meaning(flag, value), language)


class Symbol(str):
    """Code, such as a variable's name, which is written without quotes."""


def _meaning(flag: str, value: str) -> Any:
    if value[0] in "'\"":
        value = literal_eval(value) if flag == "--na" else value[1:-1]
    if flag in ("--cut", "--na") and "=" in value:
        column, _, rest = value.rpartition("=")
        return {column: _meaning(flag, rest)}
    if value == "A,B":
        return [Symbol("A"), Symbol("B")] if flag == "--cut" else ["A", "B"]
    return Symbol(value) if re.fullmatch(r"T|\d+(\.\d+)?", value) else value


def function(job: str, language: Language) -> str:
    return f"fm_{job}" if language == "r" else f"fm.{job}"


def command(line: str, language: Language) -> str:
    """The call that does what `fairmiss-stats JOB --flag VALUE` does."""
    _, job, *words = shlex.split(line)
    pairs = [argument(_keyword(flag), value, language) for flag, value in zip(words[::2], words[1::2], strict=True)]
    if job == "follow-up":
        name, first = ("fm_follow_up", "...") if language == "r" else ("audit.follow_up", "budget")
        return f"{name}({', '.join([first, *pairs])})"
    return f"{function(job, language)}({', '.join(pairs)})"


def argument(name: str, value: Any, language: Language) -> str:
    return f"{name} = {_in_r(value)}" if language == "r" else f"{name}={_in_python(value)}"


def _in_python(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_in_python(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_in_python, value))}]"
    return str(value) if isinstance(value, Symbol) else repr(value)


def _in_r(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"list({', '.join(f'{_in_r(str(key))} = {_in_r(each)}' for key, each in value.items())})"
    if isinstance(value, list):
        return _in_r(value[0]) if len(value) == 1 else f"c({', '.join(map(_in_r, value))})"
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, str) and not isinstance(value, Symbol):
        # R reads JSON's escapes, which are needed only for what cannot be printed.
        return json.dumps(value, ensure_ascii=not value.isprintable())
    return str(value)
