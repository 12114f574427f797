"""What moving the threshold would cost and gain: the gaps across thresholds, and each group's own values."""

from collections.abc import Mapping, Sequence
from math import isnan, nan

from fairmiss_stats.report.audit.findings import Findings, Row
from fairmiss_stats.report.audit.scores import curve_source
from fairmiss_stats.report.audit.small_cells import HIDDEN
from fairmiss_stats.report.audit.vocabulary import gap_axis, metric_title, minus_reference
from fairmiss_stats.report.document import Block, Figure, Heading, Table
from fairmiss_stats.report.figures.curves import Series, chart
from fairmiss_stats.report.figures.drawing import styled
from fairmiss_stats.report.figures.scales import Axis

_DRAWN_GROUPS = 4
_GAPS = ("selection_rate", "tpr", "fpr", "ppv")
_Panels = Mapping[str, tuple[Findings, str]]
"""By title, the view and the name of a metric."""


def section(found: Findings) -> list[Block]:
    scores, rows = found.scores, found.rows("thresholds")
    values = sorted({row.threshold for row in rows})
    if scores is None or len(values) < 2:
        return []
    chosen = scores.score_facts.threshold
    marked = "" if chosen is None else f" The vertical line is the chosen threshold, {chosen:g}."
    if chosen in (values[0], values[-1]) and found.facts.slips and not scores.withheld:
        # No line may run across the empty stretch out to it.
        values.remove(chosen)
        marked = f" The chosen threshold, {chosen:g}, lies beyond nearly all the scores, and is not drawn."
    direction = "under" if found.run.options.get("lower_is_positive") else "at or above"
    across = Axis(f"Threshold (a score {direction} it is positive)", rules=[each for each in values if each == chosen])
    levels = found.shown_levels(_DRAWN_GROUPS)
    others = [level for level in levels if level != found.reference]
    styles = styled(map(found.name, [*others, found.reference]))
    shared = f" The bands are pointwise {found.confidence} confidence intervals.{marked}"
    source = curve_source(scores, rows[0])
    shared += f"{source} A curve is left out where it has too few people to go on"
    hides = any(row.status == HIDDEN and row.level in levels for row in rows)
    shared += ", or would give away the outcomes of a few." if hides else "."
    shared += found.capped(_DRAWN_GROUPS)

    blocks: list[Block] = []
    panels: _Panels = {metric_title(found, metric): (found, metric) for metric in _GAPS}
    if series := _series("threshold_gaps", panels, others, values):
        drawing = chart(series, across, gap_axis(found, f"Gap ({found.units})"), styles=styles, columns=2, height=160)
        subject = f"{minus_reference(found)}, in {found.units}, at one threshold for everybody."
        warning = " A threshold picked from these figures will look fairer here than it is on new data."
        numbers = _numbers("threshold_gaps", panels, others, subject + source + warning)
        blocks.append(Figure("thresholds", drawing, "Gaps across thresholds", subject + shared + warning, numbers))

    panels = {"Gain: true positive rate (%)": (found, "tpr"), "Cost: false positive rate (%)": (found, "fpr")}
    caption = "Flagging more people finds more of the positives, and wrongly flags more of the negatives."
    if scores.rows("thresholds"):
        panels = {**panels, "Net benefit": (scores, "net_benefit")}
        caption += (
            " Net benefit weighs the two by the odds of the threshold, and is 0 if nobody is flagged. Each threshold "
            "sets its own weights, so the highest point is not the best threshold."
        )
    if series := _series("thresholds", panels, levels, values):
        drawing = chart(series, across, Axis(include=[0]), styles=styles, height=200, share_y=False)
        numbers = _numbers("thresholds", panels, levels, caption)
        caption += " Bands and lines are as above." if blocks else shared
        blocks.append(Figure("gains", drawing, "What each group gains", caption, numbers))
    return [Heading("Moving the threshold", 3), *blocks] if blocks else []


def _series(table: str, panels: _Panels, levels: Sequence[str], thresholds: Sequence[float]) -> list[Series]:
    series = []
    for title, (view, metric) in panels.items():
        for level in levels:
            rows = [row for row in view.rows(table, metric=metric, level=level) if row.threshold in thresholds]
            y, low, high = (
                [view.factor * getattr(row, name) if view.is_sound(row) else nan for row in rows]
                for name in ("estimate", "conf_low", "conf_high")
            )
            if not all(map(isnan, y)):
                series.append(Series(view.name(level), [row.threshold for row in rows], y, low, high, title))
    return series


def _numbers(table: str, panels: _Panels, levels: Sequence[str], caption: str) -> Table:
    views, rows = [view for view, _ in panels.values()], []
    found = views[0]
    chosen = found.facts.scores and found.facts.scores.threshold
    for level in levels:
        columns: list[dict[float, Row]] = [
            {row.threshold: row for row in view.rows(table, metric=metric, level=level)}
            for view, metric in panels.values()
        ]
        for threshold in columns[0]:
            cells = [
                view.estimate(column[threshold], signed=table == "threshold_gaps")
                if threshold in column
                else "undefined"
                for view, column in zip(views, columns, strict=True)
            ]
            cut = f"{threshold:g}" + (" (chosen)" if threshold == chosen else "")
            rows.append([found.bare_name(level), cut, *cells])
    caption += f" With pointwise {found.confidence} confidence intervals.{found.capped(_DRAWN_GROUPS)}"
    return Table([found.group_title, "Threshold", *panels], rows, caption)
