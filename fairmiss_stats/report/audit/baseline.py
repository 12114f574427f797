"""What changed from a baseline: a point for the first screen, and a section."""

from collections.abc import Sequence
from math import isnan

from fairmiss_stats.inference.changes import LARGER, SMALLER
from fairmiss_stats.metrics.scores import SCORES
from fairmiss_stats.report.audit.findings import Findings, Row
from fairmiss_stats.report.audit.small_cells import HIDDEN
from fairmiss_stats.report.audit.vocabulary import gap_axis, minus_reference
from fairmiss_stats.report.document import Block, Details, Figure, Paragraph, Span, Table, Text
from fairmiss_stats.report.figures.rows import Mark, forest
from fairmiss_stats.report.figures.scales import Axis
from fairmiss_stats.report.words import UNDEFINED, capital, joined, number, with_interval

_DRAWN_GROUPS, _NAMED_GAPS = 9, 3
_OF_SCORES = {metric.name: metric.label for metric in SCORES.metrics} | {"auc": "AUC"}
_SIZES = {SMALLER: Span(SMALLER, "good"), LARGER: Span(LARGER, "bad")}


def _rows(found: Findings, name: str) -> list[Row]:
    """The headline estimator's, in the metrics of the predictions and of the score."""
    if (table := found.run.tables.get(name)) is None:
        return []
    return list(table[(table["target"] == found.target) & (table["estimator"] == found.headline)].itertuples())


def point(found: Findings) -> Text:
    if not (changes := _rows(found, "changes")):
        return ""
    name = found.run.options["baseline"]
    if found.facts.baseline_slips:
        return [Span("No verdict on the change from the baseline. "), " ".join(found.facts.baseline_slips)]
    leading = (row for gap in found.ranked[:1] for row in changes if (row.metric, row.level) == (gap.metric, gap.level))
    lead = next(leading, None) or max(changes, key=lambda row: (row.metric == "auc", abs(row.gap)))
    grown = [_gap_name(found, row) for row in changes if row.size == LARGER and row is not lead]
    others: list[str | Span] = (
        [Span(f" Clearly larger than before: the gap in {joined(grown, _NAMED_GAPS)}.")] if grown else []
    )
    if {row.metric for row in changes} == {"auc"} and not found.of_scores:
        others.append(" Only the AUC is compared, as the baseline is a score on another scale, with no threshold.")
    if isnan(lead.estimate):
        why = "is hidden" if lead.status == HIDDEN else "cannot be estimated"
        return [Span(f"The change from the baseline, {name}, {why} "), f"for {_gap_name(found, lead)}.", *others]
    before, now = (_value(found, each, lead.metric) for each in (lead.baseline_gap, lead.gap))
    unit = "" if lead.metric in _OF_SCORES else found.points
    ends = _range(found, lead)
    interval = "" if ends == UNDEFINED else f" ({found.confidence} confidence interval {ends})"
    return [
        Span(f"Against the baseline, {name}, {_finding(found, lead)}. "),
        f"The gap in {_gap_name(found, lead)} went from {before} to {now}{unit}, a change of "
        f"{_value(found, lead.estimate, lead.metric)}{interval}.",
        *others,
    ]


def _finding(found: Findings, change: Row) -> str:
    gap = "the AUC gap" if change.metric == "auc" else "the gap"
    if change.size in _SIZES:
        return f"{gap} is {change.size}"
    if found.facts.slips or not found.is_sound(change):
        return f"the data cannot say how {gap} changed"
    if change.conf_low > 0 or change.conf_high < 0:
        return f"{gap} has moved, but is not clearly smaller or larger"
    return f"{gap} has not clearly changed"


def section(found: Findings) -> list[Block]:
    levels = found.shown_levels(_DRAWN_GROUPS) if found.ranked else found.facts.levels[:_DRAWN_GROUPS]
    changes, rates = (
        [row for row in _rows(found, table) if row.level in levels] for table in ("changes", "rate_changes")
    )
    if not changes:
        return []
    how = f" Both are corrected alike, by {found.headline}." if found.corrected else ""
    introduction = Paragraph(
        f"Each change is this model’s gap minus that of the baseline, {found.run.options['baseline']}, on the same "
        f"rows.{how} Its sign does not say whether the gap shrank: a gap that is negative shrinks by rising. The "
        "column “Size” says whether it is clearly nearer to 0 than it was, or further."
    )
    blocks: list[Block] = [introduction, *(Paragraph(slip, "warning") for slip in found.facts.baseline_slips)]
    blocks += [*_figure(found, changes), _gap_table(found, changes)]
    if any(row.status == HIDDEN for row in rates):
        text = (
            f"A change is hidden if the models differ on fewer than {found.facts.min_cell:,} people of a group, or if "
            "either model’s rate is about so few."
        )
        blocks.append(Paragraph(text, "note"))
    return [*blocks, Details("The change in each group’s values", [_rate_table(found, rates)])]


def _figure(found: Findings, changes: Sequence[Row]) -> list[Block]:
    """The metrics of a score have other units, so they are drawn only where there are no others."""
    of_classes = [row for row in changes if row.metric not in _OF_SCORES]
    if not (drawn := [row for row in of_classes or changes if not isnan(row.estimate)]):
        return []
    one_scale = bool(of_classes) and not found.regression
    single, factor = one_scale and len(found.facts.levels) == 2, found.factor if of_classes else 1
    marks = [
        Mark(
            _title(found, row.metric) if single else found.name(row.level),
            factor * row.estimate,
            factor * row.conf_low,
            factor * row.conf_high,
            panel="" if single else _title(found, row.metric),
            text=_estimate(found, row) if single else "",
        )
        for row in drawn
    ]
    label = "This model’s gap minus the baseline’s"
    axis = gap_axis(found, f"{label} ({found.units})", tolerance=one_scale) if of_classes else Axis(label, rules=[0])
    caption = f"Points are estimates, and lines are paired, pointwise {found.confidence} confidence intervals."
    return [Figure("changes", forest(marks, axis, share=one_scale), "Change in each gap", caption)]


def _gap_table(found: Findings, changes: Sequence[Row]) -> Table:
    judged, several = found.tolerance is not None, len(found.facts.levels) > 2
    header = ["Gap", "Baseline", "This model", f"Change ({found.confidence} CI)", "Size"]
    rows: list[list[Text]] = [
        [
            _title(found, row.metric) + (f", {found.name(row.level)}" if several else ""),
            _value(found, row.baseline_gap, row.metric),
            _value(found, row.gap, row.metric),
            _estimate(found, row),
            _SIZES.get(row.size, Span("unclear", "muted")),
            *([_verdict(found, row)] if judged else []),
        ]
        for row in changes
    ]
    caption = f"{minus_reference(found)}. {_units(found, changes)}"
    if judged:
        header.append("Tolerance")
        caption += " The last column sets the change against the tolerance, whether it is for better or worse."
    return Table(header, rows, caption + found.capped(_DRAWN_GROUPS), "lrrrl")


def _verdict(found: Findings, row: Row) -> str:
    """It has no badge, since a large change may be an improvement."""
    scores = found.facts.scores
    return UNDEFINED if scores and row.metric in _OF_SCORES and row.metric not in scores.tolerances else row.verdict


def _rate_table(found: Findings, rates: Sequence[Row]) -> Table:
    rows = [
        [
            f"{_title(found, row.metric)}, {found.name(row.level)}",
            *(_value(found, each, row.metric, signed=False) for each in (row.baseline_rate, row.rate)),
            _estimate(found, row),
        ]
        for row in rates
    ]
    header = ["Metric and group", "Baseline", "This model", f"Change ({found.confidence} CI)"]
    return Table(header, rows, _units(found, rates))


def _units(found: Findings, rows: Sequence[Row]) -> str:
    of_scores = [row.metric in _OF_SCORES for row in rows]
    if all(of_scores):
        return "Each metric is on its own scale."
    return f"In {found.units}" + (", but the score’s metrics are on their own scales." if any(of_scores) else ".")


def _label(found: Findings, metric: str) -> str:
    return _OF_SCORES.get(metric) or found.label(metric)


def _title(found: Findings, metric: str) -> str:
    return capital(_label(found, metric))


def _gap_name(found: Findings, row: Row) -> str:
    return _label(found, row.metric) + (f" for {found.name(row.level)}" if len(found.facts.levels) > 2 else "")


def _value(found: Findings, value: float, metric: str, signed: bool = True) -> str:
    return number(value, 3, signed=signed) if metric in _OF_SCORES else found.value(value, metric, signed)


def _range(found: Findings, row: Row) -> str:
    ends = (_value(found, each, row.metric) for each in (row.conf_low, row.conf_high))
    return UNDEFINED if isnan(row.conf_low + row.conf_high) else " to ".join(ends)


def _estimate(found: Findings, row: Row) -> str:
    if isnan(row.estimate):
        return HIDDEN if row.status == HIDDEN else "undefined"
    return with_interval(_value(found, row.estimate, row.metric), _range(found, row))
