"""`fairmiss-stats compare`."""

from pathlib import Path
from typing import Any

import click

from fairmiss_stats.cli.study_options import run_plan, study_options


@click.command("compare")
@study_options
def command(study: Path, data_dir: Path | None, db: Path, **running: Any) -> None:
    """Compare imputers and interventions under simulated missingness.

    STUDY is a TOML file. Finished cells are kept in the store, so the same command resumes a study that was stopped,
    and a widened study runs only its new cells.
    """
    from fairmiss_stats.api.comparing import plan_comparison

    run_plan(plan_comparison(study, db=db, data_dir=data_dir), db, **running)
