"""`fairmiss-stats simulate`."""

from pathlib import Path
from typing import Any

import click

from fairmiss_stats.cli.study_options import run_plan, study_options


@click.command("simulate")
@click.option("--quick", is_flag=True, help="Run the study's short form: its [quick] table, or 5 replicates.")
@study_options
def command(study: Path, quick: bool, data_dir: Path | None, db: Path, **running: Any) -> None:
    """Measure the bias and coverage of the estimators against a known truth.

    STUDY is a TOML file. Finished replicates are kept in the store, so the same command resumes a study that was
    stopped, and one with more replicates, sizes or estimators runs only the new ones.
    """
    from fairmiss_stats.api.simulating import plan_simulation

    run_plan(plan_simulation(study, quick=quick, db=db, data_dir=data_dir), db, **running)
