"""What every command does with a finished run: store it, write its report and print its summary."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.base.files import check_folder, check_output, report_format

if TYPE_CHECKING:
    from fairmiss_stats.api.results import Result


@dataclass(frozen=True)
class Destination:
    db: Path
    out: Path | None = None
    figures: Path | None = None
    figure_format: Literal["pdf", "svg", "png"] | None = None

    def check(self, inputs: Iterable[str | Path | None]) -> None:
        """Called before the work, so that a mistyped path costs nothing."""
        if self.out is not None:
            check_output(self.out, [self.db, *inputs])
            report_format(self.out)
        if self.figures is not None:
            check_folder(self.figures)
        elif self.figure_format is not None:
            raise FairmissError("--figure-format is for files of figures. Name their folder with --figures.")

    def publish(self, result: Result) -> None:
        """A store that fails does not cost the user the report."""
        try:
            if result.run.run_id is None:
                click.echo(f"Saved as run {result.save(self.db)} in {self.db}.", err=True)
        finally:
            _report(result, self.out or _unused_path(f"fairmiss-{result.run.run_id or 'unsaved'}"))
        if self.figures is not None:
            files = result.save_figures(self.figures, self.figure_format or "pdf")
            click.echo(f"Wrote {', '.join(file.name for file in files) or 'no figures'} in {self.figures}.", err=True)


@contextmanager
def exit_on_failed_gate(destination: Destination, fail_on: str | None) -> Iterator[None]:
    """An audit that fails its gate is published like any other, and then exits with 3."""
    from fairmiss_stats.api.gate import GateError

    try:
        yield
    except GateError as failure:
        destination.publish(failure.audit)
        click.echo(str(failure), err=True)
        click.get_current_context().exit(3)
    if fail_on is not None:
        click.echo(f"The gate passed, with --fail-on {fail_on}.", err=True)


def _report(result: Result, out: Path) -> None:
    """Neither the file nor the terminal, if it fails, costs the user the other."""
    try:
        click.echo(repr(result))
    finally:
        result.write(out)
        click.echo(f"Wrote {out}.", err=True)


def _unused_path(stem: str) -> Path:
    """Run ids repeat across stores, and a file that the user did not name is never replaced."""
    path, copy = Path(f"{stem}.html"), 1
    while path.exists():
        copy += 1
        path = Path(f"{stem}-{copy}.html")
    return path
