"""Options that several commands share."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from cloup import option

Command = Callable[..., None]


class _CommaList(click.ParamType):
    name = "A,B"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[str]:
        if not isinstance(value, str):
            return list(value)
        # Read as a line of CSV, so that a name with a comma in it can be given in double quotes.
        items = next(csv.reader([" ".join(value.splitlines())], skipinitialspace=True), [])
        return [item.strip() for item in items if item.strip()]


COMMA_LIST = _CommaList()

db_option = option(
    "--db",
    type=click.Path(dir_okay=False, path_type=Path),
    default="fairmiss.duckdb",
    show_default=True,
    help="The store.",
)
where_option = option("--where", metavar="SQL", help="Keep only the rows for which this DuckDB condition holds.")
na_option = option(
    "--na",
    multiple=True,
    metavar="[COL=]CODE",
    help="Read this code as missing, in every column or in one. May be repeated.",
)


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """Several decorators as one, in the order in which the help lists them."""

    def decorate(command: Command) -> Command:
        for decorator in reversed(options):
            command = decorator(command)
        return command

    return decorate


text_options = together(
    option("--encoding", metavar="NAME", help="Of a text file, such as cp1252 or utf-16.  [default: utf-8]"),
    option("--skip", metavar="N|A-B", help="Leave out the first N lines of the file, or lines A to B."),
    option("--names", type=COMMA_LIST, help="The columns of a file that has no header."),
)
out_option = option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The report: .html, .docx, .md, .json, or .tex for its tables.  [default: fairmiss-ID.html]",
)
figure_options = together(
    option("--figures", type=click.Path(path_type=Path), metavar="DIR", help="Also write each figure as a file."),
    option(
        "--figure-format",
        type=click.Choice(["pdf", "svg", "png"], case_sensitive=False),
        help="Of those files.  [default: pdf]",
    ),
)
