"""The first screen: the answer in a few sentences, and the verdict on each parity criterion."""

from math import isnan

from fairmiss_stats.bounds.sensitivity import LARGEST_GAMMA
from fairmiss_stats.inference.estimate import Status
from fairmiss_stats.metrics import Role
from fairmiss_stats.report.audit.cautions import cautions, left_out, suspect_codes, unadjusted
from fairmiss_stats.report.audit.censoring import censoring_point, event_by_horizon
from fairmiss_stats.report.audit.findings import Findings, Row, ScoreFindings
from fairmiss_stats.report.audit.follow_up import follow_up_point
from fairmiss_stats.report.audit.gaps import score_values
from fairmiss_stats.report.audit.next_step import is_sensitive
from fairmiss_stats.report.audit.parity import parity_table
from fairmiss_stats.report.audit.score_point import score_point
from fairmiss_stats.report.audit.selection import ratio_lead, ratio_point
from fairmiss_stats.report.audit.selective import assumed_point, selective_point
from fairmiss_stats.report.audit.vocabulary import gamma_text, selected_means, tally, tolerance_words
from fairmiss_stats.report.document import Block, Bullets, Paragraph, Span, Text, spans
from fairmiss_stats.report.words import counted, percent

_AS_DEPLOYED = "The headline is the model as deployed, which also scores rows with holes."


def answer(found: Findings, brief: bool) -> list[Block]:
    gap = found.lead
    sound = found.is_sound(gap)
    verdicts = (ratio_point, _verdict) if found.leads_with_ratio else (_verdict, ratio_point)
    holes = (_missing, censoring_point, _hidden_dependence, selective_point, assumed_point)
    metrics = (score_point, _verdict) if found.of_scores else (*verdicts, _other_metric, score_point)
    points = [say(found, gap) for say in (*metrics, *holes, _other_target, left_out, unadjusted)]
    bullets = Bullets([point for point in points if point])
    bounded = not sound and found.n_unusable and not found.is_exact(gap)
    lead = _bounds_lead(found, gap) if bounded else _estimate_lead(found, gap)
    table: list[Block] = []
    if any(_says_something(each) for each in found.judged):
        table = [score_values(found) if found.of_scores else parity_table(found, brief)]
    return [
        *_opening(found, lead),
        *([bullets, *cautions(found)] if sound else [*cautions(found), bullets]),
        *table,
        *_no_classes(found),
        Paragraph(" ".join(filter(None, [_choice(found), suspect_codes(found)])), "note"),
    ]


def _opening(found: Findings, lead: Text) -> list[Block]:
    """Whose model it is comes first, and then any reason not to read on."""
    whose = ""
    if found.facts.prediction.source == "learner":
        whose = "No predictions or fitted model were given, so this audits a model that fairmiss-stats trained itself. "
    if found.leads_with_ratio:
        return [Paragraph([whose, *spans(ratio_lead(found, found.lowest_ratio))], "lead"), Paragraph(lead)]
    if not found.withheld:
        return [Paragraph([whose, *spans(lead)], "lead")]
    return [Paragraph([whose, Span("No verdict can be given. "), " ".join(found.facts.slips)], "lead"), Paragraph(lead)]


def _no_classes(found: Findings) -> list[Block]:
    """Why the score leads."""
    if not isinstance(found, ScoreFindings):
        return []
    if found.score_facts.has_classes:
        return [Paragraph([Span("No verdict can be given on whom it flags. "), *found.facts.slips], "warning")]
    rest = ", a number or median, adds the gaps in selection and error rates, the parity criteria and impact ratios."
    return [
        Paragraph(
            [Span("The score has no threshold, so only its ranking is audited. "), Span("--threshold", "code"), rest]
        )
    ]


def _says_something(gap: Row) -> bool:
    return not isnan(gap.estimate) or gap.verdict != "undetermined"


def _sided(found: Findings, value: float, metric: str) -> str:
    return f"{found.value(abs(value), metric)} {'lower' if value < 0 else 'higher'}"


def _sided_range(found: Findings, low: float, high: float, metric: str) -> str:
    if low < 0 < high:
        return f"{_sided(found, low, metric)} to {_sided(found, high, metric)}"
    near, far = sorted((low, high), key=abs)
    return f"{found.value(abs(near), metric)} to {_sided(found, far, metric)}"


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
    metric, level, reference = gap.metric, found.name(gap.level), found.name(gap.reference)
    if isnan(gap.estimate):
        return [Span(f"No gap between {level} and {reference} can be estimated. "), gap.note]
    scope = "Among complete cases" if found.adjusted and not found.corrected else "In the whole population"
    size = found.value(abs(gap.estimate), metric) + (" percentage points" if found.in_percent else "")
    own, other = (
        found.value(found.rate(metric, each).estimate, metric) + ("%" if found.in_percent else "")
        for each in (gap.level, gap.reference)
    )
    interval = f"{found.confidence} confidence interval {_interval(found, gap)}"
    claim = f"{size} {'lower' if gap.estimate < 0 else 'higher'} for {level} than for {reference}"
    subject = f"{scope}, the model’s {found.label(metric)} is "
    rest = f" ({'no interval can be given' if isnan(gap.conf_low) else interval}): {own} against {other}"
    rest += f", in {found.units}." if found.regression else "."
    if not found.is_sound(gap) or isnan(gap.conf_low):
        opening = "There are too few rows for a verdict."
    elif _is_clear(found, gap):
        return [subject, Span(claim), rest]
    elif gap.conf_low <= 0 <= gap.conf_high:
        opening = "No clear gap was found" + f" from {reference}" * (len(found.facts.levels) > 2)
        opening += " in what the parity criteria measure." if found.in_percent else f" in {found.label(metric)}."
    else:
        opening = f"With {len(found.facts.levels):,} groups compared, the clearest gap could be chance."
    return [Span(opening), f" {subject}an estimated {claim}{rest}"]


def _bounds_lead(found: Findings, gap: Row) -> Text:
    level, reference = found.name(gap.level), found.name(gap.reference)
    opening = Span(f"These data give no reliable estimate of the gap between {level} and {reference}. ")
    worst = found.worst_case(gap)
    if worst is None or not worst.informative:
        return [opening, f"Nor does the worst-case bound narrow it. {worst.note if worst else ''}"]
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
    size = _sided(found, gap.estimate, gap.metric).replace(" ", f"{found.points} ")
    return [
        Span("Another metric is outside the tolerance. "),
        f"The {found.label(gap.metric)}, which no parity criterion uses, is {size} for {found.name(gap.level)} "
        f"({_interval(found, gap)}).",
    ]


def _missing(found: Findings, gap: Row) -> Text:
    total = found.facts.n_rows
    if found.facts.follow_up:
        return follow_up_point(found, gap, found.facts.follow_up)
    if not found.n_unusable:
        return [
            Span("Nothing that the audit needs is missing. "),
            f"All {counted(total, 'row')} are usable, so there is nothing to correct and every estimator agrees.",
        ]
    weightless = " or have zero weight" * bool(found.rows("ledger", reason="zero weight"))
    label = Span(f"{percent(found.n_unusable / total)} of rows lack a needed value{weightless} ")
    count = f"({found.n_unusable:,} of {total:,})."
    if found.headline == "complete_case":
        return [label, f"{count} Only complete cases were asked for, so nothing here corrects for them."]
    if isnan(gap.estimate):
        return [label, count]
    if found.is_exact(gap):
        return [label, f"{count} This gap needs none of those values, so they cannot change it."]
    if not found.is_sound(gap):
        tentative = f"{found.value(gap.estimate, gap.metric, signed=True)}{found.points}"
        return [label, f"{count} The {found.headline} estimate of this gap, {tentative}, should not be relied on."]
    plain = found.about(gap, "gaps", estimator="complete_case")
    if plain is None or isnan(plain.estimate):
        return [label, f"{count} The estimate corrects for them, taking values to be missing at random."]
    shift = plain.estimate - gap.estimate
    size = found.value(abs(shift), gap.metric)
    if not size.strip("0."):
        effect = "the same to this precision"
    elif gap.conf_low <= plain.estimate <= gap.conf_high:
        effect = "which lies inside the corrected interval"
    elif plain.estimate * gap.estimate < 0:
        effect = f"which is off by {size} and has the other sign"
    else:
        effect = f"a gap {size} {'larger' if shift * gap.estimate > 0 else 'smaller'} than the corrected one"
    changed = f", and the verdict would be “{plain.verdict}”" * (plain.verdict != gap.verdict)
    usual = _sided(found, plain.estimate, gap.metric).replace(" ", f"{found.points} ")
    return [label, f"{count} Dropping them, as a complete-case analysis does, gives {usual}, {effect}{changed}."]


def _hidden_dependence(found: Findings, gap: Row) -> Text:
    if not (found.corrected and found.is_sound(gap)) or found.is_exact(gap) or found.withheld:
        return ""
    if found.verdict(gap) != gap.verdict or found.all_found:
        return ""
    if gap.verdict != "undetermined":
        changes, aim = "verdict", "unsettle this verdict"
    elif _is_clear(found, gap):
        changes, aim = "significance", "bring 0 into this gap’s interval"
    else:
        changes, aim = "sign", "reverse the sign of the estimate itself"
    point = found.about(gap, "tipping", changes=changes)
    if point is None or point.status == "undefined":
        return ""
    strongest = next(iter(found.gamma_scale), None)
    if Role.OUTCOME not in found.metric(gap.metric).needs and found.rows("ledger", reason="outcome unknown"):
        strongest = None  # The scale is that of rows with every value, and this gap needs fewer.
    gamma = LARGEST_GAMMA if point.status == "never" else point.gamma
    if changes == "sign":
        label = "Sampling error already leaves the sign open. "
    elif is_sensitive(point, strongest):
        label = f"The {'verdict' if changes == 'verdict' else 'conclusion'} is sensitive to why values are missing. "
    elif strongest:
        label = "Only strong hidden dependence could change this. "
    else:
        label = "What it would take to change this. "
    if found.facts.follow_up:
        scale = ""
    elif strongest is None:
        scale = "; no observed covariate gives that a scale"
    elif strongest.gamma >= LARGEST_GAMMA:
        scale = f"; one observed covariate, {strongest.covariate}, all but decides which rows are complete"
    else:
        scale = f"; the strongest observed covariate, {strongest.covariate}, amounts to {gamma_text(strongest.gamma)}"
    factor = gamma_text(gamma) + ("" if point.status == "never" else " or more")
    return [
        Span(label),
        f"To {aim}, the odds that {found.being_seen} would have to depend on its unseen values by a factor of "
        f"{factor}{scale}.",
        _even_at_worst(found, gap),
    ]


def _even_at_worst(found: Findings, gap: Row) -> str:
    worst = found.worst_case(gap)
    if worst is None or not max(worst.low, -worst.high) > 0:
        return ""
    ends = _sided_range(found, worst.low, worst.high, gap.metric)
    beyond = found.tolerance is not None and max(worst.low, -worst.high) > found.tolerance
    outcome = "is outside the tolerance" if beyond else "leaves a gap"
    opening = "Even" if found.facts.follow_up else "Sampling error aside, even"
    return f" {opening} the worst case, {ends}, {outcome}."


def _other_target(found: Findings, gap: Row) -> Text:
    if (other := found.other) is None:
        return ""
    own = other.about(gap, "gaps", estimator=found.headline)
    if own is None or not other.is_sound(own):
        unknown = f"the data give no reliable estimate of this gap. {_AS_DEPLOYED}"
        return [Span("Had no feature been missing, "), unknown] if found.as_deployed else ""
    size = _sided(found, own.estimate, own.metric).replace(" ", f"{found.points} ") + f" ({_interval(found, own)})"
    if found.as_deployed:
        return [
            Span("Had no feature been missing, "),
            f"the {found.label(own.metric)} would be {size}. {_AS_DEPLOYED}",
        ]
    return [
        Span("As deployed, "),
        f"with the model also scoring the rows whose features have holes, the {found.label(own.metric)} is {size}."
        + (" The headline is the gap had nothing been missing." if found.corrected else ""),
    ]


def _choice(found: Findings) -> str:
    gap = found.lead
    meaning = f"The {found.label(gap.metric)} is {found.metric(gap.metric).meaning}"
    positive = f"{found.facts.outcome} is {found.facts.positive}" if found.has_outcome else selected_means(found)
    meaning += "." if found.regression else f"; positive means {positive}{event_by_horizon(found)}."
    if len(found.judged) == 1 or not (found.is_sound(gap) or found.n_unusable):
        return meaning
    if not found.is_sound(gap):
        return f"{meaning} This gap leads because its worst-case bound comes nearest to settling the sign."
    count = sum(map(found.is_sound, found.judged))
    metrics = "AUC" if found.of_scores else "the criteria’s metrics"
    if count == 1:
        return f"{meaning} This gap leads because no other in {metrics} has enough data."
    counted_gaps = counted(count, "gap") if found.of_scores else f"{count:,}"
    among = " among those outside the tolerance" if gap.verdict == "outside" else ""
    return (
        f"{meaning} This gap leads because, of the {counted_gaps} in {metrics} that have enough data, it is "
        f"the most clearly away from 0{among}. Its interval does not allow for that choice."
    )
