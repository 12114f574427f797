"""What a report says of group probabilities, whether or not some groups are known."""

from math import isnan

from fairmiss_stats.auditing.proxy_tables import ASSUMPTIONS, METHOD
from fairmiss_stats.inference.proxy import LINEAR, PROXY_ESTIMATORS, WEIGHTED
from fairmiss_stats.report.audit.findings import Findings, Row
from fairmiss_stats.report.audit.small_cells import HIDDEN
from fairmiss_stats.report.audit.vocabulary import (
    badge,
    gap_axis,
    gap_label,
    metric_title,
    minus_reference,
    without_empty_columns,
)
from fairmiss_stats.report.document import Block, Bullets, Figure, Paragraph, Span, Table, Text
from fairmiss_stats.report.figures.drawing import BLUE, GREEN, GREY, VERMILION, Style
from fairmiss_stats.report.figures.rows import Mark, forest
from fairmiss_stats.report.words import UNDEFINED, counted, number, p_value, percent

NAMES = {WEIGHTED: "Weighted by probability", LINEAR: "Regressed on probability"}
_BOUNDS, _HEADLINE = "Proxy bounds", "Headline estimate"
_STYLES = {
    _BOUNDS: Style(GREY, "square"),
    _HEADLINE: Style(BLUE, "square"),
    NAMES[WEIGHTED]: Style(VERMILION, "triangle"),
    NAMES[LINEAR]: Style(GREEN, "diamond"),
}
_DRAWN_GROUPS = 6


def bound(found: Findings, gap: Row, table: str = "bounds") -> Row:
    return found.about(gap, table, method=METHOD)


def estimates(found: Findings, gap: Row, table: str = "gaps") -> list[Row]:
    return [found.about(gap, table, estimator=name) for name in PROXY_ESTIMATORS]


def assumptions() -> Bullets:
    return Bullets([[Span(f"{NAMES[name]} ({name}). "), ASSUMPTIONS[name]] for name in PROXY_ESTIMATORS])


def gaps_table(found: Findings) -> Table:
    rows: list[list[Text]] = []
    for gap in found.rows("gaps", estimator=WEIGHTED):
        ends = bound(found, gap)
        shown = HIDDEN if gap.status == HIDDEN else found.range(ends.low, ends.high, gap.metric)
        rows.append(
            [gap_label(found, gap), Span(shown), badge(gap.verdict), *map(found.estimate, estimates(found, gap))]
        )
    caption = (
        f"{_gap_words(found)}. The bounds include sampling error, and the verdict is theirs. Each estimate has its "
        f"{found.confidence} confidence interval, which holds only under its own assumption."
    )
    return Table(["Metric", _BOUNDS, "Their verdict", *NAMES.values()], rows, caption, "lrlr")


def _gap_words(found: Findings) -> str:
    return f"{minus_reference(found)} ({found.units})"


def gaps_figure(found: Findings) -> list[Block]:
    single, marks = len(found.facts.levels) == 2, []
    drawn = [level for level in found.facts.levels if level != found.reference][:_DRAWN_GROUPS]
    for gap in found.rows("gaps", estimator=WEIGHTED):
        if gap.status == HIDDEN or gap.level not in drawn:
            continue
        title, ends = metric_title(found, gap.metric), bound(found, gap)
        row, panel = (title, "") if single else (found.name(gap.level), title)
        marks.append(Mark(row, low=100 * ends.low, high=100 * ends.high, series=_BOUNDS, panel=panel, shape="solid"))
        series = dict(zip(NAMES.values(), estimates(found, gap), strict=True))
        if found.headline not in PROXY_ESTIMATORS:
            series = {_HEADLINE: found.about(gap, "gaps", estimator=found.headline), **series}
        for name, each in series.items():
            marks.append(Mark(row, 100 * each.estimate, 100 * each.conf_low, 100 * each.conf_high, name, panel))
    if not marks:
        return []
    caption = "A gap may lie anywhere in its bounds. Each estimate, with its interval, needs a further assumption."
    if len(found.facts.levels) > _DRAWN_GROUPS + 1:
        caption += f" The first {_DRAWN_GROUPS} groups are drawn, and the table has them all."
    drawing = forest(marks, gap_axis(found, _gap_words(found)), styles=_STYLES)
    return [Figure("proxy", drawing, "Bounds and estimates from the probabilities", caption)]


def calibration_warning(found: Findings) -> list[Block]:
    """For the first screen of an audit in which some groups are known. A test that passed is told in the section."""
    finding = [_calibration_finding(found)] if "proxy_calibration" in found.run.tables else []
    return [paragraph for paragraph in finding if paragraph.style == "warning"]


def _calibration_finding(found: Findings) -> Paragraph:
    if not (tests := [row for row in _tests(found) if not isnan(row.p_value)]):
        untested = "Too few rows have both a known group and a probability for a test to be shown."
        return Paragraph([Span("The calibration of the group probabilities is open. "), untested], "warning")
    worst = min(tests, key=lambda row: (row.p_value, -abs(row.share - row.mean_probability)))
    fails = worst.p_value < (1 - found.facts.conf_level) / len(tests)
    label = "The group probabilities are not calibrated. " if fails else "No clear miscalibration was found. "
    text = (
        f"In the {counted(worst.n_rows, 'row')} with a known group, the mean probability of {found.name(worst.level)} "
        f"is {percent(worst.mean_probability)} and its true share {percent(worst.share)}"
    )
    if not isnan(worst.slope):
        text += f", with a calibration slope of {number(worst.slope, 2)}"
    text += (
        f" ({p_value(worst.p_value)}). No figure here takes the probabilities as given: each refits them on those "
        "rows, which may be unlike the rest."
    )
    return Paragraph([Span(label), text], "warning" if fails else "plain")


def _tests(found: Findings) -> list[Row]:
    """Of two groups, one test is the other's mirror image."""
    rows = found.rows("proxy_calibration")
    return rows[:1] if len(found.facts.levels) == 2 else rows


def section(found: Findings) -> list[Block]:
    """For the body of an audit in which some groups are known."""
    if "proxy_calibration" not in found.run.tables:
        return []
    introduction = Paragraph(
        "The headline uses the probabilities as covariates, and takes the group to be missing at random given all "
        "covariates. The bounds and the two proxy estimates take known groups as they are and, for the other rows, "
        "probabilities recalibrated out of fold, and they allow for the error of that step. The bounds are often wider "
        "than the headline’s interval, as they learn from the known rows how many are in each group, but not who. They "
        "assume that whether the group is known depends only on the probability and on what is audited."
    )
    passed = [] if calibration_warning(found) else [_calibration_finding(found)]
    return [*passed, *_calibration_table(found), introduction, *gaps_figure(found), gaps_table(found), assumptions()]


def _calibration_table(found: Findings) -> list[Block]:
    def interval(value: float, low: float, high: float) -> str:
        return UNDEFINED if isnan(value) else f"{number(value, 2)} ({number(low, 2)} to {number(high, 2)})"

    rows = [
        [
            found.name(row.level),
            percent(row.mean_probability),
            percent(row.share),
            interval(row.intercept, row.intercept_low, row.intercept_high),
            interval(row.slope, row.slope_low, row.slope_high),
            UNDEFINED if isnan(row.p_value) else p_value(row.p_value),
        ]
        for row in _tests(found)
    ]
    caption = (
        "The probabilities as given, among rows of known group, which may be unrepresentative. Calibration is an "
        "intercept of 0 and a slope of 1 on the logit scale, and the test is of both. Intervals are "
        f"{found.confidence}."
    )
    header = ["Group", "Mean probability", "True share", "Intercept", "Slope", "Test"]
    return [without_empty_columns(Table(header, rows, caption))] if rows else []
