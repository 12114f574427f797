"""The command, or the Python call, that repeats an audit."""

import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from fairmiss_stats.data.names import as_list
from fairmiss_stats.report.document import Block, Code, Paragraph
from fairmiss_stats.report.markup import printable
from fairmiss_stats.report.words import joined

_LINE = 92
_OBJECTS = ("model", "learner", "propensity", "completions", "follow_up")
_PAIRED = {"group_probabilities": "--group-probability", "tolerances": "--tolerance-for"}
_REPEATED = {"keep_levels": "--keep-level", "positive": "--positive", "predicted_positive": "--predicted-positive"}


def repeat(options: Mapping[str, Any]) -> list[Block]:
    # An object is recorded as <its class>.
    objects = [name for name in _OBJECTS if str(options.get(name)).startswith("<")]
    objects = ["data"] * ("data" not in options) + objects
    order = ["data", "outcome", "group", "prediction"]
    # In an order of our own, because a store need not keep the order of the options.
    options = {name: options[name] for name in [*order, *sorted(options)] if name in options}
    if not objects:
        data = options["data"]
        flags = [flag for name, value in options.items() if name != "data" for flag in _flags(name, value)]
        words = [f"fairmiss-stats report {_quoted('./' * data.startswith('-') + data)}"]
        words += [" ".join([flag, *map(_quoted, values)]) for flag, *values in flags]
        # A control character cannot be shown in a shell's quotes, but can in Python's.
        if all(printable(word.replace("\n", "")) == word.replace("\n", "") for word in words):
            return [Code(_filled(words, " ", " \\\n  "))]
    arguments = [f"{name}={name if name in objects else repr(value)}" for name, value in options.items()]
    arguments = ["data"] * ("data" in objects) + arguments
    call = _filled(arguments, ", ", ",\n    ")
    blocks: list[Block] = [Code(f"import fairmiss_stats as fm\n\nfm.audit(\n    {call},\n)", "python")]
    if objects:
        blocks.append(Paragraph(f"Supply the same {joined(objects)}, which the report does not hold.", "note"))
    return blocks


def _flags(name: str, value: Any) -> Iterator[list[str]]:
    if name == "cuts":
        yield from (["--cut", f"{column}={_comma_list(points)}"] for column, points in sorted(value.items()))
    elif name == "na" and isinstance(value, Mapping):
        yield from (["--na", f"{column}={code}"] for column in sorted(value) for code in as_list(value[column]))
    elif name == "na":
        yield from (["--na", str(each)] for each in as_list(value))
    elif name in _REPEATED:
        yield from ([_REPEATED[name], str(each)] for each in as_list(value))
    elif name in _PAIRED:
        yield from ([_PAIRED[name], f"{key}={each}"] for key, each in value.items())
    elif name == "lower_is_positive":
        yield ["--lower-is-positive" if value else "--higher-is-positive"]
    else:
        flag = {"estimators": "estimator", "rehearse": "replicates"}.get(name, name.replace("_", "-"))
        yield [f"--{flag}", _comma_list(value) if isinstance(value, list) else str(value)]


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
