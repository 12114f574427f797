"""The report of an audit in which no group is known. It leads with the bounds, and every verdict is conditional."""

from math import isnan

from fairmiss_stats.auditing.proxy_tables import EXPECTED_ROWS
from fairmiss_stats.base.run import Run
from fairmiss_stats.data.group_probabilities import OTHER
from fairmiss_stats.data.groups import UNKNOWN
from fairmiss_stats.inference.contrasts import OUTSIDE, UNDETERMINED, WITHIN
from fairmiss_stats.inference.estimate import Status
from fairmiss_stats.inference.proxy import LINEAR, PROXY_ESTIMATORS, WEIGHTED
from fairmiss_stats.report.audit import holes, methods, proxy
from fairmiss_stats.report.audit.answer import OWN_MODEL
from fairmiss_stats.report.audit.cautions import hidden_note
from fairmiss_stats.report.audit.design import design_words
from fairmiss_stats.report.audit.findings import Findings, Row
from fairmiss_stats.report.audit.impact import NO_FINDING, ratio_estimate, ratio_range
from fairmiss_stats.report.audit.next_step import next_step
from fairmiss_stats.report.audit.page import headed, subtitle
from fairmiss_stats.report.audit.parity import criterion_name
from fairmiss_stats.report.audit.repeat import repeat
from fairmiss_stats.report.audit.selection import withheld_lead
from fairmiss_stats.report.audit.small_cells import HIDDEN
from fairmiss_stats.report.audit.vocabulary import badge, gap_label, metric_title, tolerance_words
from fairmiss_stats.report.document import Block, Bullets, Details, Document, Paragraph, Span, Table, Text
from fairmiss_stats.report.words import counted, joined, number, percent

_SELECTION = "selection_rate"
_RATIO_DECIMALS = 2
_NEXT = "find the true group for a random sample, and give it as --group, to test and mend the probabilities."
_LACKS = {"probability": "a probability", "outcome": "an outcome", "prediction": "a prediction"}


def document(run: Run, brief: bool) -> Document:
    found = Findings(run)
    facts = found.facts
    title = f"Fairness audit: {facts.outcome or facts.prediction.name} by probable {joined(facts.group) or 'group'}"
    summary = [*_summary(found), next_step(_NEXT)]
    return Document(title, subtitle(found), summary, [] if brief else _body(found))


def _summary(found: Findings) -> list[Block]:
    blocks: list[Block] = [Paragraph(OWN_MODEL)] if found.facts.prediction.source == "learner" else []
    blocks += withheld_lead(found)
    if (gap := _leading_gap(found)) is None:
        opening = Span("No gap can be shown, because the groups are expected to have too few people.")
        return [*blocks, Paragraph(opening, "lead"), *hidden_note(found, expected=True)]
    points = [_verdict(found, gap), _impact(found), _lacking(found), _other_target(found)]
    blocks += [Paragraph(_lead(found, gap), "lead"), Paragraph(_calibration(found), "warning")]
    blocks += [Bullets([point for point in points if point]), _criteria(found)]
    meaning = f"The {found.label(gap.metric)} is {found.metric(gap.metric).meaning}."
    if OTHER in found.facts.levels:
        meaning += f" {OTHER} is everybody in none of the named groups."
    return [*blocks, Paragraph(meaning, "note"), *hidden_note(found, expected=True)]


def _leading_gap(found: Findings) -> Row | None:
    return max((gap for gap in found.judged if gap.status != HIDDEN), key=lambda gap: _rank(found, gap), default=None)


def _behind(found: Findings) -> list[Block]:
    if (gap := _leading_gap(found)) is None:
        return []
    items = [_estimates(found, gap)]
    if len(found.judged) > 1:
        why = "Its bounds lie farthest from 0."
        if not _distance_from_zero(found, gap):
            why = "No bounds exclude 0, and this gap has the largest weighted estimate."
        items.append([Span("Why it leads. "), why])
    return [Bullets(items)]


def _rank(found: Findings, gap: Row) -> tuple[bool, float, float]:
    size = 0 if isnan(gap.estimate) else abs(gap.estimate)
    return found.status(gap) is not Status.THIN, _distance_from_zero(found, gap), size


def _distance_from_zero(found: Findings, gap: Row) -> float:
    ends = proxy.bound(found, gap)
    return max(ends.low, -ends.high, 0)


def _lead(found: Findings, gap: Row) -> Text:
    ends, level, reference = proxy.bound(found, gap), found.full_name(gap.level), found.full_name(gap.reference)
    opening = "No row’s group is known, only its probability. "
    if not ends.informative:
        return [opening, Span(f"Those probabilities put no limit on the gap between {level} and {reference}.")]
    if ends.low < 0 < ends.high:
        opening += "That leaves open which group is ahead. "
    return [
        f"{opening}If the probabilities are accurate (calibrated), the {found.label(gap.metric)} is from ",
        Span(f"{found.sided(ends.low, gap.metric)} to {found.sided(ends.high, gap.metric)}"),
        f" for {level} than for {reference}, in {found.units}. That is with at least {found.confidence} confidence.",
    ]


def _calibration(found: Findings) -> Text:
    implied = ""
    if not found.run.facts["hidden"]["uncounted"]:
        sizes = {level: found.diagnostic(EXPECTED_ROWS, level) for level in found.facts.levels}
        shares = [f"{percent(size / sum(sizes.values()), 0)} {found.name(level)}" for level, size in sizes.items()]
        implied = f" They imply shares of {joined(shares, 6)}: compare that with what you know."
    return [
        Span("Calibration is assumed, and cannot be checked without some known groups. "),
        "Probabilities from national tables are often far off for one population, and then any verdict can be "
        f"wrong.{implied}",
    ]


def _verdict(found: Findings, gap: Row) -> Text:
    allowed = f"the {tolerance_words(found)} allowed"
    if found.facts.slips:
        return ""
    if found.status(gap) is Status.THIN:
        return [Span("No verdict. "), "A group is expected to have too few rows."]
    if gap.verdict == UNDETERMINED:
        return [Span("The verdict is undetermined. "), f"The bounds cannot tell whether this gap exceeds {allowed}."]
    if gap.verdict == WITHIN and gap.metric == _SELECTION and _impact_verdict(found) != WITHIN:
        return [Span("The ratio decides. "), f"The difference is inside {allowed}, which does not make selection even."]
    side = "beyond" if gap.verdict == OUTSIDE else "inside"
    return [Span(f"If calibrated, this gap is {gap.verdict} the tolerance. "), f"Its bounds lie {side} {allowed}."]


def _impact(found: Findings) -> Text:
    rows = [row for row in found.rows("impact") if found.status(row) is Status.PROXY_BOUNDS]
    if not rows:
        return ""
    row, least = min(rows, key=lambda each: (each.conf_high, each.conf_low)), f"{found.facts.min_ratio:g}"
    label = {
        OUTSIDE: f"If calibrated, an impact ratio is under {least}. ",
        WITHIN: f"If calibrated, every impact ratio is at least {least}. ",
        UNDETERMINED: f"Whether every impact ratio reaches {least} is undetermined. ",
    }[_impact_verdict(found)]
    ends = ratio_range(row.conf_low, row.conf_high, _RATIO_DECIMALS)
    return [Span(label), f"The selection rate of {found.name(row.level)} is {ends} times the highest group’s."]


def _impact_verdict(found: Findings) -> str:
    if found.rows("impact", verdict=OUTSIDE):
        return OUTSIDE
    return WITHIN if all(row.verdict == WITHIN for row in found.rows("impact")) else UNDETERMINED


def _estimates(found: Findings, gap: Row) -> Text:
    weighted, linear = (found.estimate(row) for row in proxy.estimates(found, gap))
    return [
        Span("A single figure needs a further assumption, and carries no verdict. "),
        f"In points, weighting by the probabilities gives {weighted}, if the group says nothing more about the "
        f"result than they do. Regressing on them gives {linear}, if they say nothing about it within a group. Both "
        "also need calibration among the rows that the rate counts, and leave out rows that lack what it needs.",
    ]


def _lacking(found: Findings) -> Text:
    counts = {words: found.diagnostic(f"n_without_{name}", UNKNOWN) for name, words in _LACKS.items()}
    lacks = [f"{count:,.0f} without {words}" for words, count in counts.items() if count]
    if not lacks:
        return ""
    return [
        Span(f"Of the {counted(found.facts.n_rows, 'row')}, some lack a value: "),
        f"{joined(lacks)}. The bounds allow for any values there.",
    ]


def _other_target(found: Findings) -> Text:
    if found.other is None:
        return ""
    return [Span("This is the model as deployed, "), "which also scores rows whose features have holes."]


def criterion_verdict(found: Findings, row: Row) -> str:
    by_ratio = found.criteria[row.criterion] == (_SELECTION,) and row.verdict == WITHIN
    return _impact_verdict(found) if by_ratio else row.verdict


def _criteria(found: Findings) -> Table:
    rows: list[list[Text]] = [
        [criterion_name(found, row), badge(criterion_verdict(found, row))]
        for row in found.rows("parity", estimator=WEIGHTED)
    ]
    rows.append([["Impact ratio", Span(" (selection rate over the highest)", "muted")], badge(_impact_verdict(found))])
    caption = (
        f"From the bounds alone, between any two groups. A difference may be {tolerance_words(found)}, and a ratio as "
        f"low as {found.facts.min_ratio:g}. Selection is within only if its ratio is too. {NO_FINDING}"
    )
    return Table(["Criterion", "Verdict, if calibrated"], rows, caption, "l")


def _body(found: Findings) -> list[Block]:
    ratios: list[Block] = [_impact_table(found), _ratios_table(found)]
    ratios.append(Details("Each group’s own rates", [_rates_table(found)]))
    if found.other is not None:
        ratios.append(Details("Allowing any prediction where a feature is missing", [proxy.gaps_table(found.other)]))
    sections: dict[str, list[Block]] = {
        "Behind the answer": _behind(found),
        "Gaps": [*proxy.gaps_figure(found), proxy.gaps_table(found), proxy.assumptions()],
        "Ratios": ratios,
        "Methods": [_methods(found)],
        "Notes": [*methods.notes(found), *holes.suspects(found)],
        "Repeat this audit": repeat(found.run),
    }
    return headed(sections)


def _impact_table(found: Findings) -> Table:
    rows: list[list[Text]] = [
        [
            found.name(row.level),
            number(found.diagnostic(EXPECTED_ROWS, row.level), 0),
            HIDDEN if row.status == HIDDEN else ratio_range(row.conf_low, row.conf_high, _RATIO_DECIMALS),
            badge(row.verdict),
        ]
        for row in found.rows("impact")
    ]
    caption = "Each group’s selection rate over the highest. Expected rows are the sum of the probabilities."
    return Table(
        ["Group", "Expected rows", "Bounds on the impact ratio", "Verdict, if calibrated"], rows, caption, "lrrl"
    )


def _ratios_table(found: Findings) -> Table:
    rows: list[list[Text]] = []
    for ratio in found.rows("ratios", estimator=WEIGHTED):
        ends = proxy.bound(found, ratio, "ratio_bounds")
        shown = Span(HIDDEN if ratio.status == HIDDEN else ratio_range(ends.low, ends.high, _RATIO_DECIMALS))
        own = (ratio_estimate(each, _RATIO_DECIMALS) for each in proxy.estimates(found, ratio, "ratios"))
        rows.append([gap_label(found, ratio), shown, badge(ratio.verdict), *own])
    caption = f"Each rate over that of {found.name(found.reference)}. The verdict is that of the bounds."
    return Table(["Metric", "Proxy bounds", "Verdict", *proxy.NAMES.values()], rows, caption, "lrlr")


def _rates_table(found: Findings) -> Table:
    rows = [
        [
            metric_title(found, rate.metric),
            found.name(rate.level),
            *(found.estimate(each, signed=False) for each in proxy.estimates(found, rate, "rates")),
        ]
        for rate in found.rows("rates", estimator=WEIGHTED)
    ]
    caption = f"In percent, with {found.confidence} confidence intervals. A regression’s fit can leave 0 to 100."
    return Table(["Metric", "Group", *(proxy.NAMES[name] for name in PROXY_ESTIMATORS)], rows, caption, "llr")


def _methods(found: Findings) -> Paragraph:
    used = design_words(found.facts.design)
    return Paragraph(
        "Group membership was known only as a probability. We bounded each group’s rates by the Fréchet limits given "
        "that probability (Kallus, Mao and Zhou 2022), assuming only that it is calibrated, which we could not check. "
        f"The limits were chosen out of fold and widened by Fieller’s method to a confidence of at least "
        f"{found.confidence}. Missing values took their least favourable values. We also estimated each rate by "
        f"weighting ({WEIGHTED}; Chen et al. 2019) and by regression on the probability ({LINEAR}; Elzayn et al.), "
        "with intervals from influence functions." + (f" All of these allow for the {used}." if used else ""),
        "quote",
    )
