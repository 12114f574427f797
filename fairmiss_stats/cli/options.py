"""Options that several commands share."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click


class _CommaList(click.ParamType):
    name = "A,B"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[str]:
        if not isinstance(value, str):
            return list(value)
        # Read as a line of CSV, so that a name with a comma in it can be given in double quotes.
        items = next(csv.reader([" ".join(value.splitlines())], skipinitialspace=True), [])
        return [item.strip() for item in items if item.strip()]


COMMA_LIST = _CommaList()

db_option = click.option(
    "--db",
    type=click.Path(dir_okay=False, path_type=Path),
    default="fairmiss.duckdb",
    show_default=True,
    help="The store.",
)
where_option = click.option("--where", metavar="SQL", help="Keep only the rows for which this DuckDB condition holds.")
na_option = click.option(
    "--na",
    multiple=True,
    metavar="[COL=]CODE",
    help="Read this code as missing, in every column or in one. May be repeated.",
)
_TEXT_OPTIONS = (
    click.option("--encoding", metavar="NAME", help="Of a text file, such as cp1252 or utf-16.  [default: utf-8]"),
    click.option("--skip", metavar="N|A-B", help="Leave out the first N lines of the file, or lines A to B."),
    click.option("--names", type=COMMA_LIST, help="The columns of a file that has no header."),
)


def text_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_TEXT_OPTIONS):
        command = option(command)
    return command


report_option = click.option(
    "--out", type=click.Path(path_type=Path), help="The report: .html, .md or .json.  [default: fairmiss-ID.html]"
)
