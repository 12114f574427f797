"""`fairmiss-stats sql`."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from fairmiss_stats.cli.options import db_option
from fairmiss_stats.reading.fields import text_field

Rows = list[tuple[Any, ...]]


@click.command("sql")
@click.argument("query")
@db_option
@click.option("--format", "form", type=click.Choice(["table", "csv", "json"]), default="table", show_default=True)
@click.option("--write", is_flag=True, help="Let the statements change the store and settings, and use other files.")
def command(query: str, db: Path, form: str, write: bool) -> None:
    """Query the store. "SHOW TABLES" lists its views."""
    from fairmiss_stats.store.queries import answer

    with answer(db, query, write=write) as relation:
        if relation is None:
            return
        names = relation.columns
        if any("TIME ZONE" in str(kind) for kind in relation.types):  # Python would need pytz for these
            casts = ("::VARCHAR" if "TIME ZONE" in str(kind) else "" for kind in relation.types)
            relation = relation.project(", ".join(f"#{at + 1}{cast}" for at, cast in enumerate(casts)))
        rows = relation.fetchall()
    # Printed only now, so that a pager does not keep the store busy.
    click.echo("\n".join({"table": _table, "csv": _csv, "json": _json}[form](names, rows)))


def _table(names: list[str], rows: Rows) -> Iterator[str]:
    from tabulate import tabulate

    is_number = [any(isinstance(row[at], int | float) for row in rows) for at in range(len(names))]
    align = ["right" if each else "left" for each in is_number] if rows else None
    cells = [[*map(_shown, row)] for row in rows]
    yield tabulate(cells, [*map(_shown, names)], colalign=align, disable_numparse=True, preserve_whitespace=True)


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}" if abs(value) < 1e5 else f"{value:.15g}"
    text = "NULL" if value is None else str(value)
    return text if text.isprintable() else repr(text)[1:-1]


def _csv(names: list[str], rows: Rows) -> Iterator[str]:
    for row in (names, *rows):
        yield ",".join(map(_field, row))


def _field(value: Any) -> str:
    return "" if value is None else str(value) if isinstance(value, int | float) else text_field(str(value))


def _json(names: list[str], rows: Rows) -> Iterator[str]:
    keys = [name if name not in names[:at] else f"{name}:{at + 1}" for at, name in enumerate(names)]
    yield json.dumps([dict(zip(keys, map(_plain, row), strict=True)) for row in rows], indent=1)


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if value is None or isinstance(value, int | str):
        return value
    if hasattr(value, "__float__"):  # JSON has no NaN or infinity
        return float(value) if math.isfinite(value) else None
    return str(value)
