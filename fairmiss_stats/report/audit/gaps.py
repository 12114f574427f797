"""Every gap by every estimator, each group's own rates, the deployed model, and errors against unmasked data."""

from collections.abc import Mapping, Sequence
from math import isnan

from fairmiss_stats.report.audit import selective
from fairmiss_stats.report.audit.findings import MISCALIBRATION, Findings, Row
from fairmiss_stats.report.audit.small_cells import HIDDEN
from fairmiss_stats.report.audit.vocabulary import (
    ESTIMATOR_NAMES,
    ESTIMATOR_STYLES,
    badge,
    gap_axis,
    gap_label,
    metric_title,
    minus_reference,
)
from fairmiss_stats.report.document import Block, Details, Figure, Heading, Paragraph, Span, Table, Text
from fairmiss_stats.report.figures.drawing import BLUE, PURPLE, Style
from fairmiss_stats.report.figures.rows import Mark, forest
from fairmiss_stats.report.words import joined, number

_DRAWN_GROUPS = 9
_OPENING_GROUPS = 6
_LISTED_GROUPS = 20
_GROUPS_AS_COLUMNS = 4
_TARGET_STYLES = {"Nothing missing": Style(BLUE, "square"), "As deployed": Style(PURPLE, "wedge")}


def by_estimator(found: Findings) -> list[Block]:
    series = {ESTIMATOR_NAMES[name] * found.adjusted: found.rows("gaps", estimator=name) for name in found.estimators}
    title = "Gaps by estimator" if len(series) > 1 else "Gaps between groups"
    undefined = [row for row in found.rows("rates", estimator=found.headline) if isnan(row.estimate)]
    reasons = dict.fromkeys(selective.why_undefined(found, row) for row in undefined if row.status != HIDDEN)
    figure = _forest(found, series, ESTIMATOR_STYLES, title)
    return [*figure, *([Paragraph(" ".join(list(reasons)[:6]), "note")] if reasons else [])]


def _forest(
    found: Findings, series: Mapping[str, Sequence[Row]], styles: Mapping[str, Style], title: str
) -> list[Block]:
    levels = found.shown_levels(_DRAWN_GROUPS)
    gaps = [
        (name, gap)
        for metric in found.metrics
        for name, rows in series.items()
        for gap in rows
        if gap.metric == metric and gap.level in levels
    ]
    if all(isnan(gap.estimate) for _, gap in gaps):
        return []
    single = len(levels) == 2 and not found.regression
    # Once for each group, since a name with and without its mark would make two rows.
    unsound = {gap.level for _, gap in gaps if not found.is_sound(found.rate(gap.metric, gap.level))}
    marks = [
        Mark(
            metric_title(found, gap.metric)
            if single
            else found.name(gap.level) + (" †" if gap.level in unsound else ""),
            found.factor * gap.estimate,
            found.factor * gap.conf_low,
            found.factor * gap.conf_high,
            series=name,
            panel="" if single else metric_title(found, gap.metric),
            text=found.estimate(gap) if single else "",
        )
        for name, gap in gaps
        if gap.status != HIDDEN
    ]
    label = f"{minus_reference(found)} ({found.units})"
    # A regression's metrics have different units, so one tolerance cannot be drawn across them.
    drawing = forest(
        marks, gap_axis(found, label, tolerance=not found.regression), styles=styles, share=not found.regression
    )
    caption = f"Points are estimates, and lines are pointwise {found.confidence} confidence intervals."
    if unsound and not single:
        caption += " † marks a group with too few usable rows or too little overlap for some of the metrics."
    named, judged = len(series) > 1, found.tolerance is not None
    numbers = Table(
        ["Gap", *["Estimated as"] * named, f"Estimate ({found.confidence} CI)", *["Verdict"] * judged],
        [
            [gap_label(found, gap), *[name] * named, found.estimate(gap), *[badge(gap.verdict)] * judged]
            for name, gap in gaps
        ],
        f"{label}.{found.capped(_DRAWN_GROUPS)}",
        "l" * (1 + named) + "rl",
    )
    return [Figure("gaps", drawing, title, caption + found.capped(_DRAWN_GROUPS), numbers)]


def rates(found: Findings) -> list[Block]:
    levels = found.shown_levels(_LISTED_GROUPS)
    cells = {(metric, level): found.rate(metric, level) for metric in found.metrics for level in levels}
    metrics = [*dict.fromkeys(rate.metric for rate in cells.values() if found.estimate(rate) != "undefined")]
    if not metrics:
        return []
    how = ("In percent" if found.in_percent else f"In {found.units}") + f", by {found.headline}" * found.adjusted
    rest = ""
    if absent := joined(found.label(metric) for metric in found.metrics if metric not in metrics):
        rest = f" No group has an estimate of the {absent}."
    meanings = "; ".join(f"{metric.label}, {metric.meaning}" for metric in map(found.metric, found.metrics))
    heading = Heading("Each group’s values", 3)
    glossary = Details("What the metrics mean", [Paragraph(f"Within a group: {meanings}.", "note")])
    with_intervals = f"{how}, with {found.confidence} confidence intervals.{rest}"
    if len(levels) <= _GROUPS_AS_COLUMNS:
        rows: list[list[Text]] = [
            [metric_title(found, metric), *(found.estimate(cells[metric, level], signed=False) for level in levels)]
            for metric in metrics
        ]
        return [heading, Table(["Metric", *map(found.name, levels)], rows, with_intervals), glossary]
    alone = len(metrics) == 1
    rows = [
        [
            [found.bare_name(level), Span(" (reference)" * (level == found.reference), "muted")],
            number(found.diagnostic("n_usable", level), 0),
            *(_rate(found, cells[metric, level], alone) for metric in metrics),
        ]
        for level in levels
    ]
    header = [found.group_title, "Usable rows", *(metric_title(found, metric) for metric in metrics)]
    table = Table(header, rows, (with_intervals if alone else f"{how}.{rest}") + found.capped(_LISTED_GROUPS))
    if alone:
        return [heading, table, glossary]
    intervals = Table(
        ["Metric and group", f"Estimate ({found.confidence} CI)"],
        [[gap_label(found, rate), found.estimate(rate, False)] for rate in cells.values() if rate.metric in metrics],
    )
    return [heading, table, Details("With confidence intervals", [intervals]), glossary]


def score_values(found: Findings) -> Table:
    """For the first screen, where the score leads it."""
    metrics = [metric for metric in found.metrics if metric in ("auc", *MISCALIBRATION)]
    alone = len(metrics) == 1

    def cells(level: str) -> list[Text]:
        values = (found.estimate(found.rate(metric, level), signed=False) for metric in metrics)
        row: list[Text] = [found.bare_name(level), *values]
        if not alone:
            return row
        gap = next((gap for gap in found.judged if gap.level == level), None)
        return [*row, found.estimate(gap), badge(gap.verdict)] if gap else [*row, Span("reference", "muted"), ""]

    header = [
        found.group_title,
        *(metric_title(found, metric) for metric in metrics),
        *(["Gap", "Verdict"] if alone else []),
    ]
    caption = f"With {found.confidence} confidence intervals."
    if not alone:
        caption += " The last two are 1 where the probabilities are right."
    rows = [cells(level) for level in found.shown_levels(_OPENING_GROUPS)]
    return Table(header, rows, caption + found.capped(_OPENING_GROUPS), "lrrl" if alone else "lr")


def _rate(found: Findings, rate: Row, with_interval: bool) -> str:
    if with_interval or rate.status == HIDDEN:
        return found.estimate(rate, signed=False)
    return found.value(rate.estimate, rate.metric)


def by_target(found: Findings, other: Findings) -> list[Block]:
    complete, deployed = (other, found) if found.as_deployed else (found, other)
    imputer = found.facts.prediction.imputer
    how = {None: "with the prediction that they were given", "none": "with their holes left to the model"}.get(
        imputer, f"after {imputer} imputation"
    )
    state = "No row is unusable for that target, so it needs no correction."
    if other.n_unusable:
        state = f"For that target {other.n_unusable:,} rows are unusable."
    rest = "the second" if found.as_deployed else "the first"
    introduction = Paragraph(
        [
            "There are two questions. The first is what the gap would be had nothing been missing (",
            Span("complete_data", "code"),
            f"). In use, the model also scores rows whose features have holes, {how}, and that can open or close a "
            "gap. The second is about the model as it really runs (",
            Span("deployed", "code"),
            f"). The rest of this report answers {rest}, and this section adds the other. {state}",
        ]
    )
    series = {
        name: each.rows("gaps", estimator=found.headline)
        for name, each in zip(_TARGET_STYLES, (complete, deployed), strict=True)
    }
    return [introduction, *_forest(found, series, _TARGET_STYLES, "Gaps with nothing missing, and as deployed")]


def errors(found: Findings) -> list[Block]:
    levels, estimators = found.shown_levels(_DRAWN_GROUPS), found.estimators
    firsts = [row for row in found.rows("errors", estimator=found.headline) if row.level in levels]
    if not firsts:
        return []

    def cell(row: Row) -> Text:
        missed = not (row.covered or isnan(row.error))
        error = found.value(row.error, row.metric, signed=True)
        return Span(f"† {error}") if missed else error

    rows = [
        [
            gap_label(found, first),
            found.value(first.full_data, first.metric, signed=True),
            *(cell(found.about(first, "errors", estimator=name)) for name in estimators),
        ]
        for first in firsts
    ]
    caption = (
        f"Each estimate minus the gap before masking, in {found.units}. † marks a confidence interval that missed it. "
        f"One mask is one draw, so this shows errors, not bias or coverage. {firsts[0].note}"
    )
    return [
        Heading("Errors against the full data", 3),
        Paragraph("The holes come from a stored mask, so the gap before masking is known."),
        Table(
            ["Gap", "Before masking", *(ESTIMATOR_NAMES[name] for name in estimators)],
            rows,
            caption + found.capped(_DRAWN_GROUPS),
        ),
    ]
