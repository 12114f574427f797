"""`fairmiss-stats report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.cli.options import COMMA_LIST, db_option, na_option, report_option, text_options, where_option

if TYPE_CHECKING:
    from fairmiss_stats.api.auditing import Audit


def _cuts(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> dict[str, list[str]]:
    pairs = [value.rpartition("=") for value in values]
    if any(not column for column, _, _ in pairs):
        raise click.BadParameter("give a column and its cut points, such as age=25,45")
    cuts: dict[str, list[str]] = {}
    for column, _, points in pairs:
        cuts.setdefault(column, []).extend(points.split(","))
    return cuts


def _pairs(_context: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    pairs = [value.rpartition("=") for value in values]
    named = {name: value for name, _, value in pairs if name and value}
    if len(named) < len(pairs):
        raise click.BadParameter(f"give each name once, as {option.metavar}")
    return named


@click.command("report")
@click.argument("data", required=False)
@click.option("--outcome", metavar="COL", help="What the model predicts. Without it, only the decisions are audited.")
@click.option(
    "--group",
    multiple=True,
    type=COMMA_LIST,
    metavar="COL",
    help="The sensitive attribute. Several give their intersections.",
)
@click.option(
    "--group-probability",
    "group_probabilities",
    multiple=True,
    callback=_pairs,
    metavar="LEVEL=COL",
    help="The column of each row's probability of being in that group. May be repeated.",
)
@click.option("--prediction", metavar="COL", help="The model's decisions, classes, scores or values.")
@click.option(
    "--predicted-positive", multiple=True, metavar="LEVEL", help="A positive level of the prediction. May be repeated."
)
@click.option(
    "--threshold",
    metavar="NUMBER|median",
    help="A score at or above the number, or above the median, is positive.  [default for probabilities: 0.5]",
)
@click.option(
    "--lower-is-positive/--higher-is-positive",
    default=None,
    help="Whether scores under the threshold are the positive ones.  [default: higher, checked against the outcome]",
)
@click.option("--baseline", metavar="COL", help="An earlier model's predictions, in the same form, to compare with.")
@click.option("--by", metavar="COL", help="Also give the gaps within each of its values, and test whether they differ.")
@click.option("--time", metavar="COL", help="Time to the event or to censoring. The outcome is then 0 where censored.")
@click.option("--horizon", type=float, metavar="T", help="With --time: the model predicts the event by this time.")
@click.option("--learner", metavar="NAME", help="Without --prediction: xgboost (default), forest, logistic or svm.")
@click.option("--imputer", metavar="NAME", help="What fills holes for the deployed learner.  [default: mean-mode]")
@click.option("--features", type=COMMA_LIST, help="The model's inputs.  [default for a learner: all other columns]")
@click.option("--covariates", type=COMMA_LIST, help="What missingness depends on.  [default: all other columns]")
@click.option("--positive", multiple=True, metavar="LEVEL", help="A positive class of the outcome. May be repeated.")
@click.option("--reference", metavar="LEVEL", help="The group that others are compared with.  [default: the largest]")
@click.option(
    "--keep-level", "keep_levels", multiple=True, metavar="LEVEL", help="Audit a level such as Unknown as a group."
)
@click.option("--cut", "cuts", multiple=True, callback=_cuts, metavar="COL=A,B", help="Cut a numeric group into bands.")
@click.option(
    "--estimator",
    "estimators",
    multiple=True,
    type=COMMA_LIST,
    metavar="NAME",
    help="complete_case, ipw, aipw or mi. May be repeated.  [default: the first three]",
)
@click.option(
    "--propensity", metavar="NAME", help="logistic, forest, svm, xgboost, or a column of known probabilities."
)
@click.option("--imputations", type=int, default=20, show_default=True, help="For mi: the number of completed tables.")
@click.option("--engine", default="mice", show_default=True, metavar="NAME", help="For mi: mice or r-mice.")
@click.option("--follow-up", metavar="PLAN", help="The plan by which incomplete rows were chased, from `follow-up`.")
@click.option("--id", metavar="COL", help="What names a row in a follow-up plan.  [default: its number]")
@click.option("--cost", metavar="COL", help="What it costs to chase each row, for a follow-up plan.")
@click.option("--count", metavar="COL", help="The number of people that each row stands for.")
@click.option("--weights", metavar="COL", help="Survey weights.")
@click.option("--strata", metavar="COL", help="Survey strata.")
@click.option("--cluster", metavar="COL", help="Clusters, or primary sampling units.")
@click.option("--subcluster", type=COMMA_LIST, help="The units of later stages, for --fpc.  [default: rows]")
@click.option("--fpc", type=COMMA_LIST, metavar="COL", help="Population sizes or sampling fractions: a column a stage.")
@click.option(
    "--lonely-psu",
    metavar="RULE",
    help="For a stratum with one unit: fail, remove, certainty, adjust or average.  [default: fail]",
)
@click.option("--replicate-weights", type=COMMA_LIST, help="Their columns, or one pattern such as 'PWGTP[0-9]+'.")
@click.option(
    "--replicate-type",
    metavar="NAME",
    help="JK1, JKn, JK2, BRR, Fay, bootstrap, ACS or successive-difference.  [default: told from the weights]",
)
@click.option("--fay-rho", type=float, metavar="RHO", help="Fay's coefficient.  [default: told from the weights]")
@click.option(
    "--replicate-scale",
    type=COMMA_LIST,
    metavar="NUMBER",
    help="What multiplies the replicates' squared deviations: one number, or one each.  [default: the type's]",
)
@click.option(
    "--replicate-mse",
    type=bool,
    metavar="true|false",
    help="Take deviations from the full estimate, and not the replicates' mean.  [default: true for ACS]",
)
@click.option("--replicate-df", type=int, metavar="N", help="Degrees of freedom.  [default: the weights' rank less 1]")
@click.option("--tolerance", type=float, help="The largest gap that counts as fair.  [default for rates: 0.05]")
@click.option(
    "--tolerance-for",
    "tolerances",
    multiple=True,
    callback=_pairs,
    metavar="METRIC=GAP",
    help="The tolerance for a metric of scores, on its own scale. May be repeated.",
)
@click.option("--min-ratio", type=float, default=0.8, show_default=True, help="The least ratio that counts as fair.")
@click.option(
    "--unseen-rate",
    metavar="lower|higher",
    help="For narrower bounds: the positive outcome is no more (or no less) common where it is unseen.",
)
@click.option("--conf-level", type=float, default=0.95, show_default=True, help="The confidence level.")
@click.option("--outcome-range", type=COMMA_LIST, metavar="LOW,HIGH", help="Limits of a numeric outcome, for bounds.")
@click.option("--pseudo-dimension", type=int, help="Of the model's class, for the uniform bound.")
@click.option("--total-variation", type=float, default=0.0, help="Assumed in the uniform bound.  [default: 0]")
@click.option(
    "--rehearse", is_flag=True, help="Test the estimators: put holes like the real ones in the complete rows."
)
@click.option("--replicates", type=int, metavar="N", help="Rehearse this many times.  [default with --rehearse: 100]")
@click.option("--min-cell", type=int, default=5, show_default=True, help="Reports hide the figures of fewer people.")
@click.option("--seed", type=int, default=0, show_default=True, help="One seed gives one result.")
@click.option("--label", metavar="TEXT", help="A name for the run, in its report and in the store.")
@click.option(
    "--fail-on", metavar="outside|undetermined", help="Exit with 3 if a criterion has this verdict or a worse one."
)
@click.option("--criterion", multiple=True, metavar="NAME", help="With --fail-on: judge only this. May be repeated.")
@where_option
@click.option("--query", metavar="SQL", help="A SELECT from the table `data` that derives the table to audit.")
@na_option
@text_options
@click.option("--run", "run_id", type=int, metavar="ID", help="Render a stored run again, in place of DATA.")
@report_option
@db_option
def command(data: str | None, run_id: int | None, out: Path | None, db: Path, **options: Any) -> None:
    """Audit a model on DATA: a file, a stored data set or mask, or `adult`. Store the run and write its report."""
    from fairmiss_stats.cli.reporting import check_report_path, exit_on_failed_gate, publish

    source = click.get_current_context().get_parameter_source
    if (data is None) == (run_id is None):
        raise FairmissError("Give either DATA to audit (try `adult`), or --run ID to render a stored run.")
    check_report_path(out, [db, data, options["follow_up"]])
    if run_id is not None:
        from fairmiss_stats.api.gate import Gate
        from fairmiss_stats.api.stored import load_run

        given = {name: value for name, value in options.items() if source(name) is not ParameterSource.DEFAULT}
        min_cell = given.pop("min_cell", None)
        gate = Gate.of(given.pop("fail_on", None), given.pop("criterion", None))
        if given:
            raise FairmissError(
                f"A stored run is rendered as it was run, so {next(iter(given))} cannot change. Give DATA."
            )
        stored = load_run(run_id, db=db, min_cell=min_cell)
        with exit_on_failed_gate(out, db, options["fail_on"]):
            if gate is not None:
                gate.enforce(stored)
            publish(stored, out, db)
        return

    from fairmiss_stats.store.connection import check_writable

    check_writable(db)
    if (replicates := options.pop("replicates")) is not None:
        options["rehearse"] = replicates
    with exit_on_failed_gate(out, db, options["fail_on"]):
        publish(audit_from_flags(data, options | {"db": db}), out, db)


def audit_from_flags(data: str | None, options: dict[str, Any]) -> Audit:
    from fairmiss_stats.api.auditing import audit

    for repeated in ("estimators", "group"):
        options[repeated] = [name for names in options[repeated] for name in names] or None
    return audit(data, **options)
