"""The first screen: the answer in plain words, and the verdict on each parity criterion. It names no method."""

from collections.abc import Sequence
from math import isnan

from fairmiss_stats.bounds.sensitivity import LARGEST_GAMMA
from fairmiss_stats.inference.estimate import Status
from fairmiss_stats.metrics import Role
from fairmiss_stats.report.audit.cautions import as_read, cautions, left_out, unadjusted
from fairmiss_stats.report.audit.censoring import censoring_point, event_by_horizon
from fairmiss_stats.report.audit.findings import Findings, Row, ScoreFindings
from fairmiss_stats.report.audit.follow_up import follow_up_point
from fairmiss_stats.report.audit.gaps import score_values
from fairmiss_stats.report.audit.next_step import is_sensitive
from fairmiss_stats.report.audit.parity import verdicts_table
from fairmiss_stats.report.audit.score_point import score_point
from fairmiss_stats.report.audit.selection import ratio_lead, ratio_point, withheld_lead
from fairmiss_stats.report.audit.selective import assumed_point, selective_point
from fairmiss_stats.report.audit.vocabulary import (
    gamma_text,
    gap_name,
    selected_means,
    tally,
    tolerance_words,
    would_take,
)
from fairmiss_stats.report.document import Block, Bullets, Paragraph, Span, Text
from fairmiss_stats.report.words import capital, counted, joined, percent

OWN_MODEL = "No predictions or model were given, so this audits a model that fairmiss-stats trained itself."


def answer(found: Findings, comparisons: Sequence[Text]) -> list[Block]:
    """`comparisons`, with a baseline or between slices, follow the first point."""
    gap = found.lead
    sound = found.is_sound(gap)
    if found.of_scores:
        verdicts = [score_point(found), _verdict(found, gap)]
    elif found.leads_with_ratio:
        verdicts = [ratio_point(found), _verdict(found, gap), _other_metric(found, gap), score_point(found)]
    else:
        verdicts = [_verdict(found, gap), ratio_point(found), _other_metric(found, gap), score_point(found)]
    verdicts = [point for point in verdicts if point]
    points = [
        *verdicts[:1],
        *comparisons,
        *verdicts[1:],
        _missing(found, gap),
        censoring_point(found),
        _hidden_dependence(found, gap),
        selective_point(found),
        assumed_point(found),
        _other_target(found, gap),
        left_out(found),
        unadjusted(found),
    ]
    bullets = Bullets([point for point in points if point])
    bounded = not sound and found.n_unusable and not found.is_exact(gap)
    table: list[Block] = []
    if any(not isnan(each.estimate) or each.verdict != "undetermined" for each in found.judged):
        table = [score_values(found) if found.of_scores else verdicts_table(found)]
    return [
        *([Paragraph(OWN_MODEL)] if found.facts.prediction.source == "learner" else []),
        *_opening(found, _bounds_lead(found, gap) if bounded else _estimate_lead(found, gap)),
        *([bullets, *cautions(found)] if sound else [*cautions(found), bullets]),
        *table,
        *_no_classes(found),
        Paragraph(f"{_meaning(found)} {as_read(found)}".strip(), "note"),
    ]


def _opening(found: Findings, lead: Text) -> list[Block]:
    """Any reason not to read on comes first."""
    if found.leads_with_ratio:
        return [Paragraph(ratio_lead(found, found.lowest_ratio), "lead"), Paragraph(lead)]
    return [*withheld_lead(found), Paragraph(lead)] if found.withheld else [Paragraph(lead, "lead")]


def _no_classes(found: Findings) -> list[Block]:
    """Why the score leads."""
    if not found.of_scores:
        return []
    if found.has_classes:
        return [Paragraph([Span("No verdict can be given on whom it flags. "), *found.facts.slips], "warning")]
    rest = ", a number or median, adds the gaps in selection and error rates, the parity criteria and impact ratios."
    return [
        Paragraph(
            [Span("The score has no threshold, so only its ranking is audited. "), Span("--threshold", "code"), rest]
        )
    ]


def _sided_range(found: Findings, low: float, high: float, metric: str, unit: str = "") -> str:
    if low < 0 < high:
        return f"{found.sided(low, metric)} to {found.sided(high, metric, unit)}"
    near, far = sorted((low, high), key=abs)
    return f"{found.value(abs(near), metric)} to {found.sided(far, metric, unit)}"


def _interval(found: Findings, gap: Row) -> str:
    """It follows a gap in words, so it repeats the direction only where that changes."""
    ends = _sided_range(found, gap.conf_low, gap.conf_high, gap.metric)
    return ends if gap.conf_low < 0 < gap.conf_high else ends.rpartition(" ")[0]


def _criteria(found: Findings, gap: Row) -> list[Row]:
    """Those that use this gap's metric. Their intervals allow for all the comparisons that the gap was picked from."""
    return [
        row for row in found.rows("parity", estimator=found.headline) if gap.metric in found.criteria[row.criterion]
    ]


def _is_clear(found: Findings, gap: Row) -> bool:
    """Among many groups, some pointwise interval excludes 0 by chance."""
    if isinstance(found, ScoreFindings):
        return found.is_clear(gap)
    by_chance = len(found.facts.levels) > 2 and all(row.conf_low <= 0 for row in _criteria(found, gap))
    return (gap.conf_low > 0 or gap.conf_high < 0) and not by_chance


def _estimate_lead(found: Findings, gap: Row) -> Text:
    metric, level, reference = gap.metric, found.full_name(gap.level), found.full_name(gap.reference)
    if isnan(gap.estimate):
        return [Span(f"No gap between {level} and {reference} can be estimated. "), found.note(gap)]
    size = found.sided(gap.estimate, metric, " percentage points" if found.in_percent else "")
    own, other = (
        found.value(found.rate(metric, each).estimate, metric) + ("%" if found.in_percent else "")
        for each in (gap.level, gap.reference)
    )
    interval = f"{found.confidence} confidence interval {_interval(found, gap)}"
    claim = f"{size} for {level} than for {reference}"
    subject = f"{capital(found.scope)}, the model’s {found.label(metric)} is "
    rest = f" ({'no interval can be given' if isnan(gap.conf_low) else interval}): {own} against {other}"
    rest += f", in {found.units}." if found.regression else "."
    if not found.is_sound(gap) or isnan(gap.conf_low):
        opening = "There are too few rows for a verdict."
    elif _is_clear(found, gap):
        return [subject, Span(claim), rest]
    elif gap.conf_low <= 0 <= gap.conf_high:
        opening = "No clear gap was found" + f" from {found.name(gap.reference)}" * (len(found.facts.levels) > 2)
        opening += "" if found.in_percent else f" in {found.label(metric)}"
        opening += "." if all(map(found.is_sound, found.judged)) else ", but some gaps cannot be judged."
    else:
        opening = f"With {len(found.facts.levels):,} groups compared, the clearest gap could be chance."
    return [Span(opening), f" {subject}an estimated {claim}{rest}"]


def _bounds_lead(found: Findings, gap: Row) -> Text:
    level, reference = found.full_name(gap.level), found.full_name(gap.reference)
    opening = Span(f"These data give no reliable estimate of the gap between {level} and {reference}. ")
    worst = found.worst_case(gap)
    if worst is None or not worst.informative:
        return [opening, f"Nor does the worst case narrow it. {worst.note if worst else ''}"]
    return [
        opening,
        f"Whatever the missing values are, the model’s {found.label(gap.metric)} in these rows is from ",
        Span(_sided_range(found, worst.low, worst.high, gap.metric)),
        f" for {level} than for {reference}, in {found.units}. That is a worst-case bound",
        ", with its sampling error." if found.facts.follow_up else ", not a confidence interval.",
    ]


def _verdict(found: Findings, gap: Row) -> Text:
    if found.withheld:
        return ""
    if found.tolerance is None:
        return [Span("No verdict. "), f"Give --tolerance, in {found.units}, to have the gap judged."]
    status, allowed = found.status(gap), f"the {tolerance_words(found)} allowed"
    if status > Status.WORST_CASE:
        return ""
    if found.verdict(gap) != gap.verdict:
        label, reason = "A small difference can be a large ratio. ", f"This gap is no more than {allowed}"
        reason += f", but some group is selected at under {found.facts.min_ratio:g} times another’s rate."
    elif gap.verdict == "undetermined":
        label = "The verdict on the AUC is undetermined. " if found.of_scores else "The verdict is undetermined. "
        reason = f"The data cannot tell whether this gap exceeds {allowed}."
        if status is Status.MULTIPLICITY:
            reason += " By itself it would, but not once the other comparisons are allowed for."
    else:
        interval = "The worst case’s whole confidence interval" if status is Status.WORST_CASE else "Its whole interval"
        label = f"{'The gap in AUC' if found.of_scores else 'This gap'} is {gap.verdict} the tolerance. "
        reason = f"{interval} lies {'beyond' if gap.verdict == 'outside' else 'inside'} {allowed}."
    if found.of_scores:
        return [Span(label), reason, tally([each.verdict for each in found.judged], "gaps in AUC")]
    parity = [found.verdict(row) for row in found.rows("parity", estimator=found.headline)]
    return [Span(label), reason, tally(parity, "parity criteria")]


def _other_metric(found: Findings, lead: Row) -> Text:
    """Unless the lead is outside already, a gap that no criterion uses must not hide behind it."""
    gaps = found.rows("gaps", estimator=found.headline)
    # The tolerance is in the outcome's units, which a squared error is not.
    others = [gap for gap in gaps if found.is_sound(gap) and not found.metric(gap.metric).squared]
    outside = [gap for gap in others if gap.verdict == "outside" and gap not in found.judged]
    if lead.verdict == "outside" or not outside:
        return ""
    gap = max(outside, key=lambda each: abs(each.estimate))
    size = found.sided(gap.estimate, gap.metric, found.points)
    return [
        Span("Another metric is outside the tolerance. "),
        f"The {found.label(gap.metric)}, which no parity criterion uses, is {size} for {found.name(gap.level)} "
        f"({_interval(found, gap)}).",
    ]


def _missing(found: Findings, gap: Row) -> Text:
    if found.facts.follow_up:
        return follow_up_point(found, gap, found.facts.follow_up)
    if not found.n_unusable:
        return Span("Nothing that the audit needs is missing.")
    total = found.facts.n_rows
    weightless = " or have zero weight" * bool(found.rows("ledger", reason="zero weight"))
    label = Span(f"{percent(found.n_unusable / total)} of rows lack a needed value{weightless} ")
    return [label, f"({found.n_unusable:,} of {total:,}). {_correction(found, gap)}".strip()]


def _correction(found: Findings, gap: Row) -> str:
    if found.headline == "complete_case":
        return "Only complete cases were asked for, so nothing here corrects for them."
    if isnan(gap.estimate):
        return ""
    if found.is_exact(gap):
        others = any(found.is_sound(each) and not found.is_exact(each) for each in found.judged)
        return "This gap needs none of those values" + ("; other estimates allow for them." if others else ".")
    if not found.is_sound(gap):
        tentative = found.sided(gap.estimate, gap.metric, found.points)
        return f"The corrected estimate of this gap, {tentative}, should not be relied on."
    text = "The estimate takes them to be like similar complete rows."
    plain = found.about(gap, "gaps", estimator="complete_case")
    if plain is None or isnan(plain.estimate):
        return text
    shift = plain.estimate - gap.estimate
    size = found.value(abs(shift), gap.metric)
    if not size.strip("0."):
        effect = "the same to this precision"
    elif gap.conf_low <= plain.estimate <= gap.conf_high:
        effect = "inside the corrected interval"
    elif plain.estimate * gap.estimate < 0:
        effect = f"which is off by {size} and has the other sign"
    else:
        effect = f"a gap {size} {'larger' if shift * gap.estimate > 0 else 'smaller'} than the corrected one"
    changed = f", and the verdict would be “{plain.verdict}”" * (plain.verdict != gap.verdict)
    return f"{text} Dropping them gives {found.sided(plain.estimate, gap.metric, found.points)}, {effect}{changed}."


def _hidden_dependence(found: Findings, gap: Row) -> Text:
    if not (found.has_sensitivity and found.is_sound(gap)) or found.is_exact(gap) or found.withheld:
        return ""
    if found.verdict(gap) != gap.verdict:
        return ""
    if gap.verdict != "undetermined":
        changes, aim = "verdict", "unsettle this verdict"
    elif _is_clear(found, gap):
        changes, aim = "significance", "bring 0 into this gap’s interval"
    else:
        changes, aim = "sign", "reverse the estimate"
    point = found.about(gap, "tipping", changes=changes)
    if point is None or point.status == "undefined":
        return ""
    if point.status == "never" and (settled := _even_at_worst(found, gap)):
        return settled
    strongest = next(iter(found.gamma_scale), None)
    if Role.OUTCOME not in found.metric(gap.metric).needs and found.rows("ledger", reason="outcome unknown"):
        strongest = None  # The scale is that of rows with every value, and this gap needs fewer.
    if changes == "sign":
        label = "Chance alone leaves open which group is ahead. "
    elif is_sensitive(point, strongest):
        label = f"The {'verdict' if changes == 'verdict' else 'conclusion'} is sensitive to why values are missing. "
    elif strongest:
        label = "Only a strong bias in what is missing could change this. "
    else:
        label = "This rests on an assumption about the missing values. "
    if found.facts.follow_up or strongest is None:
        scale = ""
    elif strongest.gamma >= LARGEST_GAMMA:
        scale = f"; one recorded column, {strongest.covariate}, all but decides which rows are complete"
    else:
        scale = f"; the strongest recorded column, {strongest.covariate}, changes them by {gamma_text(strongest.gamma)}"
    return [Span(label), f"To {aim}, {would_take(found, point)}{scale}."]


def _even_at_worst(found: Findings, gap: Row) -> Text:
    worst = found.worst_case(gap)
    if worst is None or gap.verdict != "outside" or not max(worst.low, -worst.high) > (found.tolerance or 0):
        return ""
    ends = _sided_range(found, worst.low, worst.high, gap.metric, found.points)
    return [
        Span("The missing values cannot explain this gap away. "),
        f"Whatever they are, the {found.label(gap.metric)} in these rows is {ends}, which is outside the tolerance.",
    ]


def _other_target(found: Findings, gap: Row) -> Text:
    if (other := found.other) is None:
        return ""
    label = Span("Had no feature been missing, " if found.as_deployed else "As deployed, ")
    own = other.about(gap, "gaps", estimator=found.headline)
    if own is None or not other.is_sound(own):
        return [label, "the data give no reliable estimate of this gap."] if found.as_deployed else ""
    size = f"{found.sided(own.estimate, own.metric, found.points)} ({_interval(found, own)})"
    text = f"it would be {size}." if found.as_deployed else f"scoring rows with missing features too, it is {size}."
    changed = [
        f"{row.criterion.replace('_', ' ')} is {other.verdict(row)}"
        for row in other.rows("parity", estimator=found.headline)
        for first in found.rows("parity", estimator=found.headline, criterion=row.criterion)
        if found.verdict(first) != other.verdict(row)
    ]
    return [label, text + (f" Then {joined(changed)}." if changed else "")]


def _meaning(found: Findings) -> str:
    meaning = f"The {found.label(found.lead.metric)} is {found.metric(found.lead.metric).meaning}"
    positive = f"{found.facts.outcome} is {found.facts.positive}" if found.has_outcome else selected_means(found)
    return meaning + ("." if found.regression else f"; positive means {positive}{event_by_horizon(found)}.")


def why_it_leads(found: Findings) -> str:
    gap = found.lead
    if len(found.judged) == 1 or not (found.is_sound(gap) or found.n_unusable):
        return ""
    opening = f"The gap in {gap_name(found, gap)}, leads because"
    if not found.is_sound(gap):
        return f"{opening} its worst-case bound comes nearest to settling the sign."
    count = sum(map(found.is_sound, found.judged))
    metrics = "AUC" if found.of_scores else "the parity criteria’s metrics"
    if count == 1:
        return f"{opening} no other in {metrics} has enough data."
    among = " among those outside the tolerance" if gap.verdict == "outside" else ""
    return (
        f"{opening}, of the {counted(count, 'gap')} in {metrics} that have enough data, it is the most clearly away "
        f"from 0{among}. Its interval does not allow for that choice."
    )
