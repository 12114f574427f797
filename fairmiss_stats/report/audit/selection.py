"""What the first screen says of the impact ratios. With no outcome, that is all of its answer."""

from math import isnan

from fairmiss_stats.inference.estimate import Status
from fairmiss_stats.report.audit.cautions import left_out, suspect_codes, unadjusted
from fairmiss_stats.report.audit.findings import Findings, Row
from fairmiss_stats.report.audit.follow_up import follow_up_point
from fairmiss_stats.report.audit.impact import has_unknowns, impact_tables, ratio_range
from fairmiss_stats.report.audit.vocabulary import gamma_text, selected_means, tally
from fairmiss_stats.report.document import Block, Bullets, Paragraph, Span, Text
from fairmiss_stats.report.words import counted, number, percent


def decisions_answer(found: Findings, row: Row) -> list[Block]:
    points = [_verdict(found, row), _unknown_people(found, row), _hidden_dependence(found, row)]
    if found.facts.follow_up:
        points.insert(2, follow_up_point(found, found.lead, found.facts.follow_up))
    points += [left_out(found, row), unadjusted(found, row)]
    opening = [Paragraph(ratio_lead(found, row), "lead")]
    if found.facts.slips:
        slips = Paragraph([Span("No verdict can be given. "), " ".join(found.facts.slips)], "lead")
        opening = [slips, Paragraph(ratio_lead(found, row))]
    others = found.facts.prediction.negative
    meaning = f"Selected means {selected_means(found)}" + (f", and not {others}." if others else ".")
    closing = " ".join(filter(None, [meaning, _choice(found, row), suspect_codes(found)]))
    return [
        *opening,
        Bullets([point for point in points if point]),
        *(Paragraph(text, "warning") for text in (*found.facts.unknown_levels, *found.own.doubts)),
        *impact_tables(found),
        Paragraph(closing, "note"),
    ]


def ratio_lead(found: Findings, row: Row) -> Text:
    if isnan(row.ratio):
        return [Span("No impact ratio can be given. "), row.note]
    (highest,) = found.rows("impact", attribute=row.attribute, level=row.comparator)
    level, comparator = (found.name(each, row.attribute) for each in (row.level, row.comparator))
    if row.level == row.comparator and row.estimate < 1:
        claim = Span(f"impact ratio for {level} is an estimated {number(row.estimate)}")
        return [
            "In the whole population, the ",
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


def ratio_point(found: Findings, _gap: Row) -> Text:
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
        return Span("The impact ratio has no verdict. "), row.note
    elif abs(row.estimate - row.ratio) > 1e-9:
        reason = (
            f"In the whole population it is an estimated {number(row.estimate)} ({found.confidence} confidence "
            f"interval {ends})."
        )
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
    return [*_judged(found, row), f" {row.note}" if lacks else "", tally(compared, "ratios to a higher rate")]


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
    if found.corrected and not found.facts.follow_up:
        text += " The estimate takes those values to be missing at random."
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
        Span("What it would take to change this. "),
        f"To unsettle the verdict on these two groups, the odds that {found.being_seen} would have to depend on its "
        f"unseen values by a factor of {gamma_text(points[0].gamma)} or more.",
    ]


def _choice(found: Findings, row: Row) -> str:
    rows = found.rows("impact")
    if len(rows) <= 2:
        return ""
    if not any(each.ratio < row.ratio for each in rows):
        return "The lowest ratio leads."
    by_verdict = row.verdict == "outside" or (row.verdict != "within" and found.is_sound(row))
    return f"This ratio leads as the lowest {'with that verdict' if by_verdict else 'with enough data'}."
