"""What every command does with a finished run: store it, write its report and print its summary."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.base.files import check_output

if TYPE_CHECKING:
    from fairmiss_stats.api.results import Result

_WRITERS = {".html": "to_html", ".htm": "to_html", ".md": "to_markdown", ".json": "to_json"}


def check_report_path(out: Path | None, inputs: Iterable[str | Path | None]) -> None:
    """Called before the work, so that a mistyped path costs nothing."""
    if out is not None:
        check_output(out, inputs)
        if out.suffix.lower() not in _WRITERS:
            raise FairmissError(f"Cannot tell a report's format from {out.name!r}. End it in .html, .md or .json.")


def publish(result: Result, out: Path | None, db: Path) -> None:
    """A store that fails does not cost the user the report."""
    try:
        if result.run.run_id is None:
            click.echo(f"Saved as run {result.save(db)} in {db}.", err=True)
    finally:
        _report(result, out or _unused_path(f"fairmiss-{result.run.run_id or 'unsaved'}"))


@contextmanager
def exit_on_failed_gate(out: Path | None, db: Path, fail_on: str | None) -> Iterator[None]:
    """An audit that fails its gate is published like any other, and then exits with 3."""
    from fairmiss_stats.api.gate import GateError

    try:
        yield
    except GateError as failure:
        publish(failure.audit, out, db)
        click.echo(str(failure), err=True)
        click.get_current_context().exit(3)
    if fail_on is not None:
        click.echo(f"The gate passed, with --fail-on {fail_on}.", err=True)


def _report(result: Result, out: Path) -> None:
    """Neither the file nor the terminal, if it fails, costs the user the other."""
    try:
        click.echo(repr(result))
    finally:
        getattr(result, _WRITERS[out.suffix.lower()])(out)
        click.echo(f"Wrote {out}.", err=True)


def _unused_path(stem: str) -> Path:
    """Run ids repeat across stores, and a file that the user did not name is never replaced."""
    path, copy = Path(f"{stem}.html"), 1
    while path.exists():
        copy += 1
        path = Path(f"{stem}-{copy}.html")
    return path
