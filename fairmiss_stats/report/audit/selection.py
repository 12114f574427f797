"""What the first screen says of the impact ratios. With no outcome, that is all of its answer."""

from collections.abc import Sequence
from math import isnan

from fairmiss_stats.inference.estimate import Status
from fairmiss_stats.inference.overlap import FEWEST_EFFECTIVE_ROWS
from fairmiss_stats.report.audit.cautions import as_read, left_out, unadjusted
from fairmiss_stats.report.audit.findings import Findings, Row
from fairmiss_stats.report.audit.follow_up import follow_up_point
from fairmiss_stats.report.audit.impact import NO_FINDING, has_unknowns, impact_table, impact_tables, ratio_range
from fairmiss_stats.report.audit.vocabulary import selected_means, tally, would_take
from fairmiss_stats.report.document import Block, Bullets, Paragraph, Span, Text
from fairmiss_stats.report.words import capital, counted, joined, number, percent

_MOST_CATEGORIES = 8
_MOST_NAMES = 2


def decisions_answer(found: Findings, row: Row, comparisons: Sequence[Text], brief: bool) -> list[Block]:
    """A page opens with the table of the leading ratio. A terminal has nothing below, and gets every table."""
    points = [
        _verdict(found, row),
        *comparisons,
        _unknown_people(found, row),
        follow_up_point(found, found.lead, found.facts.follow_up) if found.facts.follow_up else "",
        _hidden_dependence(found, row),
        left_out(found),
        unadjusted(found),
    ]
    others = found.facts.prediction.negative
    meaning = f"Selected means {selected_means(found)}" + (f", and not {others}." if others else ".")
    ratio = "An impact ratio is a group’s selection rate over the highest."
    closing = [meaning, as_read(found)] if brief else [ratio, meaning, as_read(found), NO_FINDING]
    return [
        *withheld_lead(found),
        Paragraph(ratio_lead(found, row), "plain" if found.withheld else "lead"),
        Bullets([point for point in points if point]),
        *(Paragraph(text, "warning") for text in found.own.doubts),
        *(impact_tables(found) if brief else [impact_table(found, row.attribute, _MOST_CATEGORIES, short=True)]),
        Paragraph(" ".join(filter(None, closing)), "note"),
    ]


def withheld_lead(found: Findings) -> list[Block]:
    slips = " ".join(found.facts.slips)
    return [Paragraph([Span("No verdict can be given. "), slips], "lead")] if found.withheld else []


def ratio_lead(found: Findings, row: Row) -> Text:
    if isnan(row.ratio):
        return [Span("No impact ratio can be given. "), found.note(row)]
    (highest,) = found.rows("impact", attribute=row.attribute, level=row.comparator)
    level, comparator = (found.full_name(each, row.attribute) for each in (row.level, row.comparator))
    if row.level == row.comparator and row.estimate < 1:
        claim = Span(f"impact ratio for {level} is an estimated {number(row.estimate)}")
        return [
            f"{capital(found.scope)}, the ",
            claim,
            f", though as counted its rate of {percent(row.rate)} is the highest.",
        ]
    scope = "As counted, the" if has_unknowns(found.rows("impact", attribute=row.attribute)) else "The"
    text = f": {percent(row.rate)} were selected, against {percent(highest.rate)} for {comparator}, the highest rate."
    if row.level == row.comparator:
        text = f": {percent(row.rate)} were selected, and no other group has a rate."
    if highest.small and not isnan(row.ratio_to_large):
        text += f" That category is small; against the highest of the rest, the ratio is {number(row.ratio_to_large)}."
    return [f"{scope} ", Span(f"impact ratio for {level} is {number(row.ratio)}"), text]


def ratio_point(found: Findings) -> Text:
    """For an audit with an outcome, where the ratio has something to add to the gaps."""
    row = found.lowest_ratio
    if row is None or not found.ratio_fails or found.facts.slips:
        return ""
    label, reason = _judged(found, row)
    if found.leads_with_ratio:
        return [label, reason]
    if row.level == row.comparator:
        return [label, f"As counted, {found.name(row.level, row.attribute)} has the highest selection rate. {reason}"]
    subject = f"The selection rate for {found.name(row.level, row.attribute)} is {number(row.ratio)} of the highest"
    return [label, f"{subject}, that for {found.name(row.comparator, row.attribute)}. {reason}"]


def _judged(found: Findings, row: Row) -> tuple[Span, str]:
    least, ends = f"{found.facts.min_ratio:g}", ratio_range(row.conf_low, row.conf_high)
    if found.status(row) is Status.WORST_CASE:
        reason = "Even the worst case’s confidence interval says so."
    elif not found.is_sound(row):
        too_few = f"That takes the equivalent of {FEWEST_EFFECTIVE_ROWS} people in each of the groups compared."
        return Span("The impact ratio has no verdict. "), too_few if found.status(row) is Status.THIN else found.note(
            row
        )
    elif abs(row.estimate - row.ratio) > 1e-9:
        scope = "Corrected for missing values" if found.corrected else capital(found.scope)
        reason = f"{scope}, it is {number(row.estimate)} ({found.confidence} confidence interval {ends})."
    else:
        reason = f"Its {found.confidence} confidence interval is {ends}."
    label = {
        "outside": f"The impact ratio is clearly under {least}. ",
        "within": f"The impact ratio is clearly {least} or more. ",
        "undetermined": f"The data cannot tell whether the impact ratio is under {least}. ",
    }[row.verdict]
    return Span(label), reason


def _verdict(found: Findings, row: Row) -> Text:
    if found.facts.slips:
        return ""
    compared = [each.verdict for each in found.rows("impact") if each.level != each.comparator or each.estimate < 1]
    lacks = found.is_sound(row) and row.verdict == "undetermined" and row.note
    text = f" {found.note(row)}" if lacks else ""
    text += tally(compared, "ratios to a higher rate")
    outside = [each for each in found.rows("impact", verdict="outside") if each.attribute != row.attribute]
    if names := joined((found.full_name(each.level, each.attribute) for each in outside), _MOST_NAMES):
        text += f" Outside in another table: {names}."
    return [*_judged(found, row), text]


def _unknown_people(found: Findings, row: Row) -> Text:
    rows = found.rows("impact", attribute=row.attribute)
    if not has_unknowns(rows):
        return "" if found.n_unusable else [Span("Nothing is missing. "), "Every group and decision is known."]
    n_undecided = sum(each.n_undecided for each in rows)
    n_unknown = row.n_unknown + n_undecided
    lacking = [row.attribute.replace(" & ", " or ")] if row.n_unknown else []
    lacking += ["decision"] if n_undecided else []
    share = percent(n_unknown / (n_unknown + sum(each.n_rows for each in rows)))
    label = Span(f"The {' or '.join(lacking)} of {counted(n_unknown, 'person', 'people')} ({share}) is unknown. ")
    if isnan(row.worst_low + row.worst_high):
        return label
    least = found.facts.min_ratio
    text = f"Depending on who they are, the counted ratio is anywhere from {ratio_range(row.worst_low, row.worst_high)}"
    if row.worst_high < least or row.worst_low >= least:
        text += f", so {'always' if row.worst_high < least else 'never'} under {least:g}."
    else:
        text += f", so they could put it on either side of {least:g}."
    if found.at_random:
        text += " The verdict takes them to be like similar people who are known."
    return [label, text]


def _hidden_dependence(found: Findings, row: Row) -> Text:
    """Tipping points are of ratios to the reference, so one applies only where that is one of the two groups."""
    pair = {row.level, row.comparator}
    if row.verdict == "undetermined" or found.reference not in pair or len(pair) < 2 or not found.corrected:
        return ""
    (level,) = pair - {found.reference}
    points = found.rows("ratio_tipping", metric="selection_rate", level=level, changes="verdict")
    if not points or points[0].status != "ok":
        return ""
    return [
        Span("This rests on an assumption about the missing values. "),
        f"To unsettle the verdict on these two groups, {would_take(found, points[0])}.",
    ]


def why_ratio_leads(found: Findings, row: Row) -> str:
    rows = found.rows("impact")
    if len(rows) <= 2:
        return ""
    if not any(each.ratio < row.ratio for each in rows):
        return "It is the lowest ratio."
    by_verdict = row.verdict == "outside" or (row.verdict != "within" and found.is_sound(row))
    return f"It is the lowest ratio {'with that verdict' if by_verdict else 'with enough data'}."
