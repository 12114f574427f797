"""The command, or the call in Python or R, that repeats an audit."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from fairmiss_stats.base.language import KEYWORDS, Language, Symbol, argument
from fairmiss_stats.base.run import Run
from fairmiss_stats.data.names import as_list
from fairmiss_stats.report.document import Block, Code, Paragraph
from fairmiss_stats.report.markup import printable
from fairmiss_stats.report.words import joined

_LINE = 92
_OBJECTS = ("model", "learner", "propensity", "completions", "follow_up")
_FIRST = ("data", "outcome", "group", "prediction")
_FLAGS = {keyword: flag for flag, keyword in KEYWORDS.items()}
_REPEATED = ("keep_levels", "na", "positive", "predicted_positive")


def repeat(run: Run) -> list[Block]:
    # In an order of our own, because a store need not keep the order of the options.
    options = {name: run.options[name] for name in [*_FIRST, *sorted(run.options)] if name in run.options}
    # R makes plain columns and options of a survey design, a Surv or a mids, and will do so again.
    from_r = run.facts.get("from_r", {})
    options = {name: value for name, value in options.items() if name not in from_r.get("derived", ())}
    # An object is recorded as <its class>.
    objects = [name for name in _OBJECTS if str(options.get(name)).startswith("<")] + from_r.get("objects", [])
    if "data" not in options:
        objects.insert(0, "data")
    if run.language == "shell" and not objects:
        words = _command(options)
        # A control character cannot be shown in a shell's quotes, but can in Python's.
        if all(printable(word.replace("\n", "")) == word.replace("\n", "") for word in words):
            return [Code(_filled(words, " ", " \\\n  "))]
    options = {"data": None} | options | {name: Symbol(name) for name in objects}
    blocks: list[Block] = [_call(options, "r" if run.language == "r" else "python")]
    if objects:
        blocks.append(Paragraph(f"Supply the same {joined(objects)}, which the report does not hold.", "note"))
    return blocks


def _call(options: Mapping[str, Any], language: Language) -> Code:
    arguments = [argument(name, value, language) for name, value in options.items()]
    if isinstance(options["data"], Symbol):
        arguments[0] = "data"
    if language == "r":
        return Code(f"library(fairmiss)\n\nfm_audit(\n  {_filled(arguments, ', ', ',\n  ')}\n)", "r")
    return Code(f"import fairmiss_stats as fm\n\nfm.audit(\n    {_filled(arguments, ', ', ',\n    ')},\n)", "python")


def _command(options: Mapping[str, Any]) -> list[str]:
    data = options["data"]
    flags = [flag for name, value in options.items() if name != "data" for flag in _flags(name, value)]
    start = f"fairmiss-stats report {_quoted(f'./{data}' if data.startswith('-') else data)}"
    return [start, *(" ".join([flag, *map(_quoted, values)]) for flag, *values in flags)]


def _flags(name: str, value: Any) -> Iterator[list[str]]:
    flag = _FLAGS.get(name, f"--{name.replace('_', '-')}")
    if name == "cuts":
        yield from ([flag, f"{column}={_comma_list(points)}"] for column, points in sorted(value.items()))
    elif isinstance(value, Mapping):
        keys = sorted(value) if name == "na" else value
        yield from ([flag, f"{key}={each}"] for key in keys for each in as_list(value[key]))
    elif name in _REPEATED:
        yield from ([flag, str(each)] for each in as_list(value))
    elif name == "lower_is_positive":
        yield [flag if value else "--higher-is-positive"]
    else:
        yield [flag, _comma_list(value) if isinstance(value, list) else str(value)]


def _quoted(word: str) -> str:
    """SQL is full of single quotes, which read better inside double ones where the shell expands nothing."""
    return f'"{word}"' if "'" in word and not set(word) & set('"$`\\!') else shlex.quote(word)


def _comma_list(values: Iterable[Any]) -> str:
    """As one line of CSV, which is how the command reads it."""
    texts = map(str, values)
    return ",".join('"' + text.replace('"', '""') + '"' if "," in text or '"' in text else text for text in texts)


def _filled(words: list[str], space: str, new_line: str) -> str:
    text, used = words[0], len(words[0])
    for word in words[1:]:
        fits = used + len(word) < _LINE
        text, used = text + (space if fits else new_line) + word, used * fits + len(word) + 2
    return text
