"""What the commands that run a study file share: their options, and what they do with a plan."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from fairmiss_stats.cli.options import db_option, figure_options, out_option, together
from fairmiss_stats.cli.reporting import Destination

if TYPE_CHECKING:
    from fairmiss_stats.api.studying import Plan

study_options = together(
    click.argument("study", type=click.Path(dir_okay=False, path_type=Path)),
    click.option("--dry-run", is_flag=True, help="Check the study and count its work, but run and write nothing."),
    out_option,
    figure_options,
    click.option(
        "--data-dir",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        help="The folder that data paths are relative to.  [default: the study file's]",
    ),
    db_option,
    click.option(
        "--jobs",
        type=int,
        default=-1,
        show_default=True,
        help="Worker processes, each on one thread; -1 for all cores.",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Run the cells on this Dask cluster."),
)


def run_plan(plan: Plan[Any], db: Path, *, dry_run: bool, jobs: int, scheduler: str | None, **outputs: Any) -> None:
    destination = Destination(db, **outputs)
    destination.check(plan.inputs.files)
    click.echo(plan.describe(), err=True)
    if not dry_run:
        destination.publish(plan.run(jobs=jobs, scheduler=scheduler))
