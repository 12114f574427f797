from pathlib import Path

import click

from fairmiss_stats.cli.options import db_option, report_option
from fairmiss_stats.cli.reporting import check_report_path, publish
from fairmiss_stats.cli.study_options import data_dir_option, jobs_option, scheduler_option, study_argument


@click.command("compare")
@study_argument
@data_dir_option
@db_option
@jobs_option
@scheduler_option
@report_option
@click.option("--dry-run", is_flag=True, help="Check the study and count its fits, but run and write nothing.")
def command(
    study: Path, data_dir: Path | None, db: Path, jobs: int, scheduler: str | None, out: Path | None, dry_run: bool
) -> None:
    """Compare imputers and interventions under simulated missingness.

    STUDY is a TOML file. Finished cells are kept in the store, so the same command resumes a study that was stopped,
    and a widened study runs only its new cells.
    """
    from fairmiss_stats.api.comparing import plan_comparison

    plan = plan_comparison(study, db=db, data_dir=data_dir)
    check_report_path(out, [*plan.input_files, db])
    click.echo(plan.describe(), err=True)
    if not dry_run:
        publish(plan.run(jobs=jobs, scheduler=scheduler), out, db)
