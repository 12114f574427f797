"""`fairmiss-stats simulate`."""

from pathlib import Path

import click

from fairmiss_stats.cli.options import db_option, report_option
from fairmiss_stats.cli.study_options import data_dir_option, jobs_option, scheduler_option, study_argument


@click.command("simulate")
@study_argument
@click.option("--quick", is_flag=True, help="Run the study's short form: its [quick] table, or 5 replicates.")
@click.option("--dry-run", is_flag=True, help="Check the study and count its audits, but run and write nothing.")
@report_option
@data_dir_option
@db_option
@jobs_option
@scheduler_option
def command(
    study: Path,
    quick: bool,
    dry_run: bool,
    out: Path | None,
    data_dir: Path | None,
    db: Path,
    jobs: int,
    scheduler: str | None,
) -> None:
    """Measure the bias and coverage of the estimators against a known truth.

    STUDY is a TOML file. Finished replicates are kept in the store, so the same command resumes a study that was
    stopped, and one with more replicates, sizes or estimators runs only the new ones.
    """
    from fairmiss_stats.api.simulating import plan_simulation
    from fairmiss_stats.cli.reporting import check_report_path, publish

    plan = plan_simulation(study, quick=quick, db=db, data_dir=data_dir)
    check_report_path(out, [*plan.input_files, db])
    click.echo(plan.describe(), err=True)
    if not dry_run:
        publish(plan.run(jobs=jobs, scheduler=scheduler), out, db)
