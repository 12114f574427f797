"""`fairmiss-stats report`."""

from typing import TYPE_CHECKING, Any

import click
import cloup
from click.core import ParameterSource
from cloup import option, option_group

from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.cli import audit_options as shared
from fairmiss_stats.cli.options import db_option, figure_options, out_option
from fairmiss_stats.cli.reporting import Destination, exit_on_failed_gate

if TYPE_CHECKING:
    from fairmiss_stats.api.results import Result


@cloup.command("report")
@click.argument("data", required=False)
@option_group("Start here", shared.roles, out_option)
@shared.audit_options
@option_group(
    "Further analyses",
    shared.baseline,
    option("--by", metavar="COL", help="Also give the gaps within each of its values, and test whether they differ."),
    option("--follow-up", metavar="PLAN", help="The plan by which incomplete rows were chased, from `follow-up`."),
    shared.chasing,
    option("--rehearse", is_flag=True, help="Test the estimators: put holes like the real ones in the complete rows."),
    option("--replicates", type=int, metavar="N", help="Rehearse this many times.  [default with --rehearse: 100]"),
)
@option_group(
    "Output",
    figure_options,
    shared.min_cell,
    option("--label", metavar="TEXT", help="A name for the run, in its report and in the store."),
    option("--run", "run_id", type=int, metavar="ID", help="Render a stored run again, in place of DATA."),
    db_option,
)
@option_group(
    "A gate",
    option(
        "--fail-on", metavar="outside|undetermined", help="Exit with 3 if a criterion has this verdict or a worse one."
    ),
    option("--criterion", multiple=True, metavar="NAME", help="With --fail-on: judge only this. May be repeated."),
)
def command(data: str | None, run_id: int | None, **options: Any) -> None:
    """Audit a model on DATA: a file, a stored data set or mask, or `adult`. Store the run and write its report.

    \b
    A risk score:  report patients.csv --outcome died --group sex --prediction risk --out audit.docx
    Decisions:     report applicants.csv --group race --prediction hired
    """
    if (data is None) == (run_id is None):
        raise FairmissError("Give either DATA to audit (try `adult`), or --run ID to render a stored run.")
    destination = Destination(options["db"], options.pop("out"), options.pop("figures"), options.pop("figure_format"))
    destination.check([data, options["follow_up"]])
    with exit_on_failed_gate(destination, options["fail_on"]):
        destination.publish(_fresh(data, options) if run_id is None else _stored(run_id, options))


def _fresh(data: str | None, options: dict[str, Any]) -> Result:
    from fairmiss_stats.store.connection import check_writable

    check_writable(options["db"])
    if (replicates := options.pop("replicates")) is not None:
        options["rehearse"] = replicates
    return shared.audit_from_flags(data, options)


def _stored(run_id: int, options: dict[str, Any]) -> Result:
    from fairmiss_stats.api.gate import Gate
    from fairmiss_stats.api.stored import load_run

    source = click.get_current_context().get_parameter_source
    given = {name: value for name, value in options.items() if source(name) is not ParameterSource.DEFAULT}
    gate = Gate.of(given.get("fail_on"), given.get("criterion"))
    if fixed := [name for name in given if name not in ("db", "min_cell", "fail_on", "criterion")]:
        raise FairmissError(f"A stored run is rendered as it was run, so {fixed[0]} cannot change. Give DATA.")
    stored = load_run(run_id, db=options["db"], min_cell=given.get("min_cell"))
    if gate is not None:
        gate.enforce(stored)
    return stored
