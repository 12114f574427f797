"""The gaps within each slice: a point for the first screen, and a section."""

from math import isnan

from fairmiss_stats.data.groups import UNKNOWN
from fairmiss_stats.report.audit.findings import Findings, Row
from fairmiss_stats.report.audit.small_cells import HIDDEN
from fairmiss_stats.report.audit.vocabulary import badge, gap_axis, gap_label, gap_name, without_empty_columns
from fairmiss_stats.report.document import Block, Details, Figure, Paragraph, Span, Table, Text
from fairmiss_stats.report.figures.drawing import BLUE, GREY, VERMILION, Style
from fairmiss_stats.report.figures.rows import Mark, forest
from fairmiss_stats.report.words import UNDEFINED, capital, counted, number, p_value

_MOST_TESTS, _MOST_FIGURES = 40, 3
_WHOLE, _SOUND, _UNSOUND = "Whole sample", "Slice", "Too little for a verdict"
_STYLES = {
    _WHOLE: Style(VERMILION, "diamond"),
    _SOUND: Style(BLUE, "square"),
    _UNSOUND: Style(GREY, "circle", hollow=True),
}
_Test = tuple[Findings, Row]


def _tests(found: Findings) -> list[_Test]:
    """Those that differ come first; among them those in the criteria's metrics, and then the clearest."""
    of_classes = Findings(found.run, found.target) if found.of_scores else found
    tests = [(view, test) for view in (of_classes, of_classes.scores) if view for test in view.rows("slice_tests")]
    judged = {gap.metric for gap in found.judged}

    def rank(test: Row) -> tuple[bool, bool, float]:
        return not test.differs, test.metric not in judged, 1 if isnan(test.p_value) else test.p_value

    return sorted(tests, key=lambda each: rank(each[1]))


def _gaps(view: Findings, test: Row) -> list[Row]:
    return view.rows("slices", metric=test.metric, level=test.level, estimator=view.headline)


def point(found: Findings) -> Text:
    tests = _tests(found)
    if not tests or not tests[0][1].differs:
        return ""
    view, test = tests[0]
    column = view.run.options["by"]
    shown = [gap for gap in _gaps(view, test) if view.is_sound(gap) and gap.slice != UNKNOWN]
    text = f"The gap in {gap_name(view, test)}, is not the same throughout"
    if len(shown) > 1:
        low, high = (
            f"{view.value(gap.estimate, gap.metric, signed=True)}{view.points} in {_slice_name(gap, column)}"
            for gap in (min(shown, key=lambda gap: gap.estimate), max(shown, key=lambda gap: gap.estimate))
        )
        text = f"The estimated gap in {gap_name(view, test)}, runs from {low} to {high}"
        text += " among the slices shown" if len(shown) < test.n_slices else ""
    evidence = "" if isnan(test.p_adjusted) else f" ({p_value(test.p_adjusted)}, allowing for all the gaps tested)"
    return [Span(f"The gaps differ by {column}. "), f"{text}{evidence}. The verdicts here are for the whole sample."]


def _slice_name(gap: Row, column: str) -> str:
    return f"{column} = {gap.slice}" if len(gap.slice) < 3 or gap.slice.isdigit() else gap.slice


def section(found: Findings) -> dict[str, list[Block]]:
    if not (tests := _tests(found)):
        return {}
    column = found.run.options["by"]
    leading = [each for each in tests if (each[1].metric, each[1].level) == (found.lead.metric, found.lead.level)]
    # The false negative rate is the true positive rate turned over.
    differing = [each for each in tests if each[1].differs and each[1].metric != "fnr"]
    drawn = {(test.metric, test.level): (view, test) for view, test in [*differing[: _MOST_FIGURES - 1], *leading]}
    blocks: list[Block] = [_introduction(found, tests, column)]
    blocks += [_figure(view, test, column) for view, test in drawn.values()]
    table = _table(tests, found.confidence)
    return {f"Gaps by {column}": [*blocks, table if differing else Details("The test of each gap", [table])]}


def _introduction(found: Findings, tests: list[_Test], column: str) -> Paragraph:
    n_made = sum(test.status != "undefined" for _, test in tests)
    n_differ, names = sum(test.differs for _, test in tests), {gap.slice for gap in _gaps(*tests[0])}
    if n_differ:
        opening, rest = f"The gaps differ by {column}. ", f"That is clear in {n_differ:,} of the {n_made:,} tested. "
    elif not n_made:
        opening, rest = f"The data cannot say whether the gaps differ by {column}. ", f"{tests[0][1].note} "
    elif not any(test.status == "ok" for _, test in tests):
        opening, rest = f"No verdict can be given on whether the gaps differ by {column}. ", ""
    else:
        opening, rest = f"No gap clearly differs by {column}. ", "That does not show that they are equal. "
    rest += f"The {counted(len(names - {UNKNOWN}), 'slice')} share one model and one reference group, "
    rest += f"{found.name(found.reference)}."
    if found.corrected:
        rest += " Each is corrected for its missing values from its own rows."
    if UNKNOWN in names:
        rest += f" Rows with no {column} are shown as {UNKNOWN}, and are in no test."
    return Paragraph([Span(opening), rest])


def _figure(view: Findings, test: Row, column: str) -> Figure:
    gaps = _gaps(view, test)
    whole = view.rows("gaps", metric=test.metric, level=test.level, estimator=view.headline)
    named = [*((_WHOLE, gap) for gap in whole), *((gap.slice, gap) for gap in gaps)]
    marks = []
    for at, (name, gap) in enumerate(named):
        series = _WHOLE if at < len(whole) else _SOUND if view.is_sound(gap) or isnan(gap.estimate) else _UNSOUND
        value, low, high = (view.factor * each for each in (gap.estimate, gap.conf_low, gap.conf_high))
        marks.append(Mark(name, value, low, high, series, text=view.estimate(gap)))
    unit = "percentage points" if view.in_percent else view.units if view.regression else ""
    # A tolerance is on the scale of the metrics that are judged by it.
    has_tolerance = test.metric == "auc" if view.of_scores else not view.metric(test.metric).squared
    label = capital(gap_name(view, test)) + (f" ({unit})" if unit and has_tolerance else "")
    caption = (
        f"The gap in {gap_name(view, test)}, by {column}, with {view.confidence} confidence intervals. Intervals and "
        "verdicts are each slice’s own, so among many slices a few will stand out by chance."
    )
    if any(gap.status == HIDDEN for gap in gaps):
        caption += (
            f" A slice is hidden where it is about fewer than {view.facts.min_cell:,} people, or would give such "
            "figures back by subtraction from the whole."
        )
    rows: list[list[Text]] = [
        [name, view.estimate(gap), badge(gap.verdict), view.note(gap) or UNDEFINED] for name, gap in named
    ]
    header = [str(column), f"Gap ({view.confidence} CI)", "Verdict", "Note"]
    numbers = without_empty_columns(Table(header, rows, align="lrl"))
    drawing = forest(marks, gap_axis(view, label, tolerance=has_tolerance), styles=_STYLES, dodge=False)
    return Figure("slices", drawing, f"{gap_label(view, test)} by {column}", caption, numbers)


def _table(tests: list[_Test], confidence: str) -> Table:
    def probability(value: float) -> str:
        return UNDEFINED if isnan(value) else p_value(value).removeprefix("p ").removeprefix("= ")

    rows: list[list[Text]] = []
    for view, test in tests[:_MOST_TESTS]:
        finding = {"ok": "not clearly", "undefined": "no test"}.get(test.status, "no verdict")
        statistic = HIDDEN if isnan(test.statistic) and not isnan(test.df) else number(test.statistic, 1)
        figures = [
            f"{test.n_slices:,}",
            statistic,
            number(test.df, 0),
            *map(probability, (test.p_value, test.p_adjusted)),
        ]
        rows.append([gap_label(view, test), *figures, Span("yes") if test.differs else finding])
    caption = (
        "Wald tests that a gap is the same in every slice that has enough data. Each p is from an F distribution, as "
        f"the variances are estimated. A gap differs if that is clear at {confidence} after Bonferroni’s adjustment."
    )
    if len(tests) > _MOST_TESTS:
        caption += f" Of {len(tests):,} tests, the first {_MOST_TESTS} are shown; the JSON report has them all."
    header = ["Gap", "Slices", "Chi-squared", "df", "p", "Adjusted p", "Differs"]
    return without_empty_columns(Table(header, rows, caption, "lrrrrrl"))
