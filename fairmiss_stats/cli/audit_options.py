"""The options that `report` and `follow-up` share, grouped by purpose, and the audit that they ask for."""

from typing import TYPE_CHECKING, Any

import click
from cloup import option, option_group

from fairmiss_stats.cli.options import COMMA_LIST, na_option, text_options, together, where_option

if TYPE_CHECKING:
    from fairmiss_stats.api.live_audit import Audit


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


roles = together(
    option("--outcome", metavar="COL", help="What really happened. Without it, only the decisions are audited."),
    option(
        "--group",
        multiple=True,
        type=COMMA_LIST,
        metavar="COL",
        help="The sensitive attribute. Several give their intersections.",
    ),
    option("--prediction", metavar="COL", help="The decisions, classes, scores or values to audit."),
    option(
        "--threshold",
        metavar="NUMBER|median",
        help="A score at or above the number, or above the median, is positive.  [default for probabilities: 0.5]",
    ),
)
chasing = together(
    option("--id", metavar="COL", help="What names a row in a follow-up plan.  [default: its number]"),
    option("--cost", metavar="COL", help="What it costs to chase each row, for a follow-up plan."),
)
baseline = option(
    "--baseline", metavar="COL", help="An earlier model's predictions, in the same form, to compare with."
)
min_cell = option(
    "--min-cell", type=int, default=5, show_default=True, help="Reports hide the figures of fewer people."
)
audit_options = together(
    option_group(
        "What counts as positive",
        option("--positive", multiple=True, metavar="LEVEL", help="A positive class of the outcome. May be repeated."),
        option(
            "--predicted-positive",
            multiple=True,
            metavar="LEVEL",
            help="A positive level of the prediction. May be repeated.",
        ),
        option(
            "--lower-is-positive/--higher-is-positive",
            default=None,
            help="Which side of the threshold is positive.  [default: higher, checked against the outcome]",
        ),
    ),
    option_group(
        "Groups",
        option("--reference", metavar="LEVEL", help="The group that others are compared with.  [default: the largest]"),
        option(
            "--keep-level",
            "keep_levels",
            multiple=True,
            metavar="LEVEL",
            help="Audit a level such as Unknown as a group.",
        ),
        option(
            "--cut", "cuts", multiple=True, callback=_cuts, metavar="COL=A,B", help="Cut a numeric group into bands."
        ),
        option(
            "--group-probability",
            "group_probabilities",
            multiple=True,
            callback=_pairs,
            metavar="LEVEL=COL",
            help="The column of each row's probability of being in that group. May be repeated.",
        ),
    ),
    option_group(
        "Verdicts",
        option("--tolerance", type=float, help="The largest gap that counts as fair.  [default for rates: 0.05]"),
        option(
            "--tolerance-for",
            "tolerances",
            multiple=True,
            callback=_pairs,
            metavar="METRIC=GAP",
            help="The tolerance for a metric of scores, on its own scale. May be repeated.",
        ),
        option("--min-ratio", type=float, default=0.8, show_default=True, help="The least ratio that counts as fair."),
        option("--conf-level", type=float, default=0.95, show_default=True, help="The confidence level."),
    ),
    option_group(
        "Time to an event",
        option(
            "--time", metavar="COL", help="Time to the event or to censoring. The outcome is then 0 where censored."
        ),
        option("--horizon", type=float, metavar="T", help="With --time: the model predicts the event by this time."),
    ),
    option_group(
        "Reading the table",
        where_option,
        option("--query", metavar="SQL", help="A SELECT from the table `data` that derives the table to audit."),
        na_option,
        text_options,
        option("--count", metavar="COL", help="The number of people that each row stands for."),
    ),
    option_group(
        "Without a prediction, a model is trained",
        option("--learner", metavar="NAME", help="Without --prediction: xgboost (default), forest, logistic or svm."),
        option("--features", type=COMMA_LIST, help="The model's inputs.  [default for a learner: all other columns]"),
        option("--imputer", metavar="NAME", help="What fills holes for the deployed learner.  [default: mean-mode]"),
    ),
    option_group(
        "Missing values",
        option("--covariates", type=COMMA_LIST, help="What missingness depends on.  [default: all other columns]"),
        option(
            "--estimator",
            "estimators",
            multiple=True,
            type=COMMA_LIST,
            metavar="NAME",
            help="complete_case, ipw, aipw or mi. May be repeated.  [default: the first three]",
        ),
        option(
            "--propensity", metavar="NAME", help="logistic, forest, svm, xgboost, or a column of known probabilities."
        ),
        option(
            "--imputations", type=int, default=20, show_default=True, help="For mi: the number of completed tables."
        ),
        option("--engine", default="mice", show_default=True, metavar="NAME", help="For mi: mice or r-mice."),
        option("--seed", type=int, default=0, show_default=True, help="One seed gives one result."),
    ),
    option_group(
        "Bounds",
        option(
            "--unseen-rate",
            metavar="lower|higher",
            help="For narrower bounds: the positive outcome is no more (or no less) common where it is unseen.",
        ),
        option("--outcome-range", type=COMMA_LIST, metavar="LOW,HIGH", help="Limits of a numeric outcome, for bounds."),
        option("--pseudo-dimension", type=int, help="Of the model's class, for the uniform bound."),
        option("--total-variation", type=float, default=0.0, help="Assumed in the uniform bound.  [default: 0]"),
    ),
    option_group(
        "Survey design",
        option("--weights", metavar="COL", help="Survey weights."),
        option("--strata", metavar="COL", help="Survey strata."),
        option("--cluster", metavar="COL", help="Clusters, or primary sampling units."),
        option("--subcluster", type=COMMA_LIST, help="The units of later stages, for --fpc.  [default: rows]"),
        option(
            "--fpc", type=COMMA_LIST, metavar="COL", help="Population sizes or sampling fractions: a column a stage."
        ),
        option(
            "--lonely-psu",
            metavar="RULE",
            help="For a stratum with one unit: fail, remove, certainty, adjust or average.  [default: fail]",
        ),
        option("--replicate-weights", type=COMMA_LIST, help="Their columns, or one pattern such as 'PWGTP[0-9]+'."),
        option(
            "--replicate-type",
            metavar="NAME",
            help="JK1, JKn, JK2, BRR, Fay, bootstrap, ACS or successive-difference.  [default: told from the weights]",
        ),
        option("--fay-rho", type=float, metavar="RHO", help="Fay's coefficient.  [default: told from the weights]"),
        option(
            "--replicate-scale",
            type=COMMA_LIST,
            metavar="NUMBER",
            help="What multiplies the replicates' squared deviations: one number, or one each.  [default: the type's]",
        ),
        option(
            "--replicate-mse",
            type=bool,
            metavar="true|false",
            help="Take deviations from the full estimate, and not the replicates' mean.  [default: true for ACS]",
        ),
        option(
            "--replicate-df", type=int, metavar="N", help="Degrees of freedom.  [default: the weights' rank less 1]"
        ),
    ),
)


def audit_from_flags(data: str | None, options: dict[str, Any]) -> Audit:
    from fairmiss_stats.api.auditing import audit

    for repeated in ("estimators", "group"):
        options[repeated] = [name for names in options[repeated] for name in names] or None
    return audit(data, **options)
