"""Whether the corrections can be trusted: weights, overlap and balance, and the imputations of `mi`."""

from math import isnan

from fairmiss_stats.report.audit.findings import Findings, Row
from fairmiss_stats.report.audit.vocabulary import ESTIMATOR_NAMES, ESTIMATOR_STYLES, gap_label, without_empty_columns
from fairmiss_stats.report.document import Block, Figure, Paragraph, Table
from fairmiss_stats.report.figures.curves import Series, chart
from fairmiss_stats.report.figures.drawing import BLUE, VERMILION, Style
from fairmiss_stats.report.figures.rows import Mark, forest
from fairmiss_stats.report.figures.scales import Axis
from fairmiss_stats.report.words import number, percent, significant

_LISTED_GROUPS = 9
_DRAWN_GROUPS = 6
_BALANCED_GROUPS = 4
_MOST_COVARIATES = 15
_MOST_TRACES = 6
_MOST_CHAINS = 10
_SMALL_DIFFERENCE = 0.1
_USABLE, _UNUSABLE = "Usable rows", "Unusable rows"


def weights(found: Findings) -> list[Block]:
    weighters = [name for name in found.estimators if name in ("ipw", "aipw")]
    if not (weighters and found.adjusted):
        return []
    rows = [
        [
            found.bare_name(level),
            name,
            number(found.diagnostic("n_usable", level), 0),
            number(found.diagnostic("effective_sample_size", level, name), 0),
            percent(found.diagnostic("smallest_propensity", level, name)),
            percent(found.diagnostic("share_of_propensities_under_0.01", level, name)),
        ]
        for level in found.shown_levels(_LISTED_GROUPS)
        for name in weighters
    ]
    header = [
        found.group_title,
        "Weights of",
        "Usable rows",
        "Effective sample size",
        "Least chance",
        "Rows under a 1% chance",
    ]
    caption = (
        "These are for the metrics that need every value. Overlap fails for a metric where over 1% of the rows that "
        "could count in it have under a 1% chance of being usable, and far less than is usual in their group. An "
        "effective sample size (Kish) under 30 gives no verdict either. No weight is trimmed."
    )
    return [
        Paragraph(
            "Each usable row is weighted by one over its chance of being usable, so that it stands in for similar rows "
            "that are not. That works only where every kind of row has some chance."
        ),
        without_empty_columns(Table(header, rows, caption + found.capped(_LISTED_GROUPS), "llr")),
        *_overlap(found, weighters[-1]),
    ]


def _with_holes(found: Findings, most: int) -> list[str]:
    """A group that lacks nothing has nothing to draw, unless rows of unknown group may belong to it."""
    levels = found.shown_levels(most)
    if found.rows("ledger", reason="group unknown"):
        return levels
    return [level for level in levels if found.diagnostic("n_usable", level) < found.diagnostic("n_rows", level)]


def _overlap(found: Findings, estimator: str) -> list[Block]:
    series = []
    for level in _with_holes(found, _DRAWN_GROUPS):
        bins = found.rows("overlap", estimator=estimator, level=level)
        edges = [100 * edge for row in bins for edge in (row.low, row.high)]
        for name, counts in ((_USABLE, [row.n_usable for row in bins]), (_UNUSABLE, [row.n_unusable for row in bins])):
            if sum(counts):
                steps = [100 * count / sum(counts) for count in counts for _ in range(2)]
                series.append(Series(name, edges, steps, [0] * len(steps), steps, found.name(level), points=False))
    if not series:
        return []
    drawing = chart(
        series,
        Axis("Chance of being usable (%)", limits=(0, 100)),
        Axis("Share of rows (%)", include=[0]),
        styles={_USABLE: Style(BLUE), _UNUSABLE: Style(VERMILION, dash="5 3")},
        height=140,
    )
    caption = f"The chances that {estimator} uses. Unusable rows with no usable ones near them have no stand-in."
    return [Figure("overlap", drawing, "Overlap", caption + found.capped(_DRAWN_GROUPS))]


def balance(found: Findings) -> list[Block]:
    levels = _with_holes(found, _BALANCED_GROUPS)
    rows = [row for row in found.rows("balance") if row.level in levels and not isnan(row.difference)]
    if not rows:
        return []
    covariates = list(dict.fromkeys(row.covariate for row in sorted(rows, key=lambda row: -abs(row.difference))))
    shown, estimators = covariates[:_MOST_COVARIATES], list(dict.fromkeys(row.estimator for row in rows))
    rows = sorted((row for row in rows if row.covariate in shown), key=lambda row: shown.index(row.covariate))
    marks = [
        Mark(row.covariate, row.difference, series=ESTIMATOR_NAMES[row.estimator], panel=found.name(row.level))
        for row in rows
    ]
    edge = _SMALL_DIFFERENCE
    axis = Axis("Standardised mean difference", rules=[0], shade=(-edge, edge), shade_label=f"Within ±{edge}")
    caption = (
        "Usable rows against all of their group’s rows, before weighting (complete case) and after. Good weights bring "
        "each difference near 0. A categorical covariate is shown by its level that differs most."
    )
    caption += f" The {len(shown)} least balanced of {len(covariates):,} covariates are shown." * (shown != covariates)
    values = {(row.covariate, row.level, row.estimator): row.difference for row in rows}
    numbers = Table(
        ["Covariate", "Group", *(ESTIMATOR_NAMES[name] for name in estimators)],
        [
            [covariate, found.name(level), *(number(values.get((covariate, level, name))) for name in estimators)]
            for covariate, level in dict.fromkeys(key[:2] for key in values)
        ],
        "Standardised mean differences between usable rows and all of their group’s rows.",
        "llr",
    )
    drawing = forest(marks, axis, styles=ESTIMATOR_STYLES, dodge=False)
    return [Figure("balance", drawing, "Covariate balance", caption + found.capped(_BALANCED_GROUPS), numbers)]


def imputations(found: Findings) -> list[Block]:
    levels = found.shown_levels(_BALANCED_GROUPS)
    pooled = [row for row in found.rows("pooling", reference=found.reference) if row.level in levels]
    if not pooled:
        return []
    rows = [
        [
            gap_label(found, row),
            found.estimate(found.about(row, "gaps", estimator="mi")),
            percent(row.missing_information, 0),
            significant(row.degrees_of_freedom, 2),
        ]
        for row in pooled
    ]
    caption = (
        f"Pooled over {found.facts.imputations} imputations, in {found.units}. The fraction of missing information "
        "is the share of a gap’s variance that is due to the holes; the larger it is, the more rests on the imputation "
        "model."
    )
    header = ["Gap", f"mi ({found.confidence} CI)", "Fraction of missing information", "Degrees of freedom"]
    return [Table(header, rows, caption + found.capped(_BALANCED_GROUPS)), *_traces(found)]


def _traces(found: Findings) -> list[Block]:
    chains: dict[tuple[str, str], dict[int, list[Row]]] = {}
    iterated = {(row.column, row.stratum) for row in found.rows("traces") if row.iteration > 1}
    for row in found.rows("traces"):
        if (row.column, row.stratum) in iterated and row.chain <= _MOST_CHAINS:
            chains.setdefault((row.column, row.stratum), {}).setdefault(row.chain, []).append(row)
    if not chains:
        reason = "The holes are nested, so one sweep draws them exactly, and there is no convergence to check."
        if found.facts.engine == "given":
            reason = "The completed tables were given, with no traces."
        elif not found.rows("traces"):
            reason = "The traces are hidden, as they are of a few people, or of columns with no role."
        return [Paragraph(reason)]
    # Each column gets a turn before any gets a second.
    columns = [column for column, _ in chains]
    turns = {key: columns[:at].count(key[0]) for at, key in enumerate(chains)}
    shown = sorted(chains, key=turns.__getitem__)[:_MOST_TRACES]
    blocks: list[Block] = []
    for statistic, name in (("mean", "Mean"), ("sd", "Standard deviation")):
        series = [
            Series(
                "",
                [row.iteration for row in rows],
                [getattr(row, statistic) for row in rows],
                panel=": ".join(key),
                points=False,
                thickness=0.7,
            )
            for key in shown
            for rows in chains[key].values()
        ]
        drawing = chart(series, Axis("Iteration"), Axis(name), columns=2, height=90, share_y=False)
        caption = (
            f"One line for each of up to {_MOST_CHAINS} chains, by column and by the rows that shared a model. Chains "
            f"that have converged mingle and show no trend. Categories count by their codes. {len(shown)} of "
            f"{len(chains):,} traces are shown."
        )
        blocks.append(Figure("imputed", drawing, f"{name} of the imputed values", "" if blocks else caption))
    return blocks
