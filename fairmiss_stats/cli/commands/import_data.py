"""`fairmiss-stats import`."""

from pathlib import Path
from typing import Any

import click

from fairmiss_stats.cli.options import COMMA_LIST, db_option, na_option, text_options, where_option


@click.command("import")
@click.argument("file")
@click.option("--name", help="What to call the data set.  [default: the file's name without its extension]")
@click.option("--columns", type=COMMA_LIST, help="Store only these columns.")
@where_option
@na_option
@text_options
@db_option
def command(
    file: str,
    name: str | None,
    columns: list[str] | None,
    where: str | None,
    na: tuple[str, ...],
    db: Path,
    **text: Any,
) -> None:
    """Put a file's table into the store, or copy in the runs of another store.

    FILE::PART picks a sheet, a DuckDB table or a frame of an .RData file. The same content is stored only once.
    """
    from fairmiss_stats.api.stored import import_data

    click.echo(import_data(file, db, name, columns=columns or None, where=where, na=na, **text))
