"""The metrics of a score, their gaps, and each group's calibration curve."""

from dataclasses import replace
from math import isnan

from fairmiss_stats.report.audit import gaps
from fairmiss_stats.report.audit.disagreement import explanation
from fairmiss_stats.report.audit.findings import MISCALIBRATION, Row, ScoreFindings
from fairmiss_stats.report.audit.ladder import tipping_text, worst_text
from fairmiss_stats.report.audit.small_cells import HIDDEN
from fairmiss_stats.report.audit.vocabulary import (
    ESTIMATOR_NAMES,
    badge,
    gap_label,
    minus_reference,
    without_empty_columns,
)
from fairmiss_stats.report.document import Block, Details, Figure, Heading, Paragraph, Table, Text
from fairmiss_stats.report.figures.curves import Series, chart
from fairmiss_stats.report.figures.drawing import BLUE, GREY, Style
from fairmiss_stats.report.figures.scales import Axis
from fairmiss_stats.report.words import UNDEFINED, capital, joined, number, percent

_LISTED_GROUPS = 9
_DRAWN_GROUPS = 6
_MOST_THIN = 15
_DIAGONAL = "Perfect calibration"


def section(found: ScoreFindings) -> list[Block]:
    text = "The AUC says how well the score ranks people within a group, at any threshold."
    text += " It also depends on who is in the group: where risks are more alike, even the true ones rank less well."
    if "brier" in found.metrics:
        text += " Calibration says whether the probabilities can be taken at their word. Either can fail alone."
    else:
        text += " Calibration and net benefit need probabilities from 0 to 1. For percentages, give"
        text += ' --query "SELECT * REPLACE (risk / 100 AS risk) FROM data", with the score’s name for risk.'
    return [Paragraph(text), *tables(found), *explanation(found), *gaps.errors(found), *_calibration(found)]


def tables(found: ScoreFindings) -> list[Block]:
    return [*gaps.rates(found), *_gaps(found)]


def _gaps(found: ScoreFindings) -> list[Block]:
    levels = found.shown_levels(_LISTED_GROUPS)
    listed = [gap for gap in found.rows("gaps", estimator=found.headline) if gap.level in levels]
    others = [name for name in found.estimators if name != found.headline]

    def cells(gap: Row) -> list[Text]:
        verdict = badge(gap.verdict) if gap.metric in found.tolerances else UNDEFINED
        row: list[Text] = [gap_label(found, gap), found.estimate(gap), verdict]
        same = found.rows("gaps", metric=gap.metric, level=gap.level)
        by_estimator = {each.estimator: each.estimate for each in same}
        row += [found.value(by_estimator[name], gap.metric, signed=True) for name in others]
        return [*row, worst_text(found, gap) if found.n_unusable else UNDEFINED, tipping_text(found, gap, "sign")]

    header = ["Gap", f"Estimate ({found.confidence} CI)", "Verdict", *(ESTIMATOR_NAMES[name] for name in others)]
    table = without_empty_columns(Table([*header, "Worst case", "Γ for sign"], [*map(cells, listed)], align="lrlr"))
    bounded, tips = "Worst case" in table.header, "Γ for sign" in table.header
    caption = f"{minus_reference(found)}{f', by {found.headline}' if found.adjusted else ''}."
    if tolerances := [f"{size:g} for the {found.label(metric)}" for metric, size in found.tolerances.items()]:
        caption += f" The tolerance is {joined(tolerances)}."
    if found.tolerances.keys() < set(found.metrics):
        caption += " A metric has a verdict only with a tolerance on its own scale, which --tolerance-for gives."
    if "brier" in found.metrics:
        caption += " The Brier score and net benefit also move with how common the outcome is in a group."
    if bounded:
        caption += " The worst case is an identification bound: the range in these rows, whatever is missing."
    if tips:
        caption += " Γ for sign is the least hidden dependence at which the gap could be 0."
    table = replace(table, caption=caption + found.capped(_LISTED_GROUPS))
    blocks: list[Block] = [table, *_notes(found, listed, tips)]
    if len(listed) > 3 * len(found.metrics) and len(found.metrics) > 1:
        return [Details("Every gap of the score", blocks)]
    return [Heading("Their gaps", 3), *blocks]


def _notes(found: ScoreFindings, listed: list[Row], tips: bool) -> list[Block]:
    """Why a value is not sound, or has no bound, after the metrics that each reason holds for."""
    rows = [rate for level in found.shown_levels(_LISTED_GROUPS) for rate in found.lacking.get(level, [])][:_MOST_THIN]
    bounds = [found.worst_case(gap) for gap in listed if gap.status != HIDDEN and found.n_unusable]
    rows += [bound for bound in bounds if bound and isnan(bound.low + bound.high)]
    points = [found.about(gap, "tipping", changes="sign") for gap in listed if tips and found.is_sound(gap)]
    rows += [point for point in points if point and point.status == "undefined"]
    labels: dict[str, dict[str, None]] = {}
    for row in rows:
        labels.setdefault(found.note(row), {})[found.label(row.metric)] = None
    notes = [
        note if len(own) == len(found.metrics) else f"{capital(joined(own))}. {note}" for note, own in labels.items()
    ]
    return [Paragraph(note, "note") for note in notes if note]


def _calibration(found: ScoreFindings) -> list[Block]:
    curves = {level: found.rows("calibration", level=level) for level in found.shown_levels(_DRAWN_GROUPS)}
    drawn = {level: bins for level, bins in curves.items() if not all(isnan(each.observed) for each in bins)}
    if not drawn:
        return []
    every = [each for bins in curves.values() for each in bins]
    # A small group's wide band must not squeeze every curve into a corner.
    top = min(100, 115 * max(max(each.score, each.observed) for each in every if not isnan(each.observed)))
    observed, series = f"Observed, with its {found.confidence} confidence band", []
    for level, bins in drawn.items():
        x, *ys = (
            [100 * getattr(each, name) for each in bins] for name in ("score", "observed", "conf_low", "conf_high")
        )
        series += [
            Series(_DIAGONAL, [0, top], [0, top], panel=found.name(level), points=False, thickness=1.2),
            Series(observed, x, ys[0], ys[1], ys[2], panel=found.name(level)),
        ]
    columns = 2 if len(drawn) in (2, 4) else 3
    drawing = chart(
        series,
        Axis("Predicted probability (%)", limits=(0, top)),
        Axis("Observed positive (%)", limits=(0, top)),
        styles={_DIAGONAL: Style(GREY, dash="5 4"), observed: Style(BLUE)},
        columns=columns,
        height=280 if len(drawn) <= 2 else 210,
    )
    caption = (
        "Each group’s probabilities are in bins, cut at its own quantiles. Confidence limits are pointwise."
        + curve_source(found, every[0])
    )
    if any(each.status == HIDDEN for each in every):
        caption += " Bins that would give away the outcomes of a few people are hidden."
    if any(isnan(each.observed) and each.status != HIDDEN for each in every):
        caption += " Bins that the usable rows cannot speak for are left out."
    caption += found.capped(_DRAWN_GROUPS)
    numbers = Table(
        [found.group_title, "Usable rows", "Predicted", "Observed", f"{found.confidence} CI"],
        [
            [
                found.bare_name(each.level),
                number(each.n_rows, 0),
                percent(each.score),
                percent(each.observed),
                f"{percent(each.conf_low)} to {percent(each.conf_high)}",
            ]
            for each in every
            if not isnan(each.observed)
        ],
        caption,
    )
    reading = "Above the diagonal the model predicts too little, and below it too much."
    figure = Figure("calibration", drawing, "Calibration curves", f"{reading} {caption}", numbers)
    rule = (
        "A group is called miscalibrated if its ratio of observed to expected is off 1 by over "
        f"{MISCALIBRATION['observed_expected']:g}, or its slope by over {MISCALIBRATION['calibration_slope']:g}, and "
        "the interval excludes 1 even when widened for both checks in every group (Bonferroni). A curve can bend in "
        "ways that neither shows."
    )
    return [Heading("Calibration", 3), figure, Paragraph(rule, "note")]


def curve_source(found: ScoreFindings, row: Row) -> str:
    """A sentence that follows another."""
    if not found.corrected:
        return " These are complete cases." if found.adjusted else ""
    instead = ", since mi gives no curves" if row.estimator != found.headline else ""
    return f" Missing values are corrected for by {row.estimator}{instead}."
