"""`fairmiss-stats follow-up`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import cloup
from cloup import option, option_group

from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.cli import audit_options as shared
from fairmiss_stats.cli.options import db_option

if TYPE_CHECKING:
    import pandas as pd


@cloup.command("follow-up")
@click.argument("data")
@option_group(
    "The plan",
    option("--budget", type=float, metavar="N", help="How many rows to chase, or with --cost how much to spend."),
    option("--out", type=click.Path(path_type=Path), metavar="FILE", help="The plan: .csv, .tsv or .parquet."),
    option("--metric", metavar="NAME", help="The metric of the gap to aim at.  [default: the headline's]"),
    option("--level", metavar="LEVEL", help="The group of the gap to aim at.  [default: the headline's]"),
    shared.chasing,
)
@option_group("The audit", shared.roles, shared.baseline, shared.min_cell, db_option)
@shared.audit_options
def command(
    data: str, budget: float | None, metric: str | None, level: str | None, out: Path | None, **options: Any
) -> None:
    """Choose which incomplete rows of DATA to chase. Without a budget, show what each budget would buy."""
    from fairmiss_stats.reading.writing import check_frame_output, write_frame

    if (budget is None) != (out is None):
        raise FairmissError("A plan needs both --budget and --out. With neither, this shows what a budget would buy.")
    if out is not None:
        check_frame_output(out, [options["db"], data])
    audit = shared.audit_from_flags(data, options)
    table = audit.follow_up(budget, metric=metric, level=level)
    if out is None:
        click.echo(_outlook(table, options["cost"] is not None))
        return
    if out.exists() and not _is_same(table, out):
        raise FairmissError(f"{out} exists, and a plan that was chased must be kept. Delete it, or name another file.")
    write_frame(table, out, audit.run.facts["input_files"])
    expected = table.attrs
    click.echo(
        f"Chase the {table['chosen'].sum():,} chosen rows of {len(table):,}; the column `fetch` says what each lacks. "
        f"The interval for the {_gap(expected)} should then be about {expected['width']:.3g} wide.\n"
        f"Fill in the table, keep the plan as it is, and run the report with --follow-up {out}."
    )


def _is_same(plan: pd.DataFrame, path: Path) -> bool:
    from fairmiss_stats.api.sources import open_data

    earlier = open_data(path).frame
    return all(name in earlier and earlier[name].tolist() == plan[name].tolist() for name in ("row", "chosen"))


def _gap(row: Any) -> str:
    return f"gap in {row['metric']} of {row['level']} from {row['reference']}"


def _outlook(table: pd.DataFrame, has_costs: bool) -> str:
    from fairmiss_stats.auditing.chasing.planning import settling_row
    from fairmiss_stats.report.markup import printable

    columns = ["n_chased", *(["cost"] if has_costs else []), "conf_low", "conf_high", "width", "chance_settled"]
    if table["chance_settled"].isna().all():
        answer = "This gap has no tolerance or no estimate to show, so the chance of a verdict is unknown."
    elif (row := settling_row(table)) is None:
        answer = "No follow-up would probably settle the verdict: that needs more data."
    else:
        answer = (
            f"About {row['n_chased']:,} rows would probably settle the verdict (chance {row['chance_settled']:.0%})."
        )
    heading = printable(f"The {_gap(table.iloc[0])}, if the present estimate is about right:")
    return f"{heading}\n\n{table[columns].round(3).to_string(index=False)}\n\n{answer}"
