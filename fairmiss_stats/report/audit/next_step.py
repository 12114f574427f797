"""The one thing to do next, with which the first screen ends."""

import shlex

from fairmiss_stats.auditing.facts import OutlookFacts
from fairmiss_stats.inference.contrasts import OUTSIDE, UNDETERMINED, WITHIN
from fairmiss_stats.report.audit.censoring import horizon_is_too_far
from fairmiss_stats.report.audit.findings import Findings, Row
from fairmiss_stats.report.audit.small_cells import HIDDEN
from fairmiss_stats.report.audit.vocabulary import gap_name
from fairmiss_stats.report.document import Paragraph, Span, Text, spans
from fairmiss_stats.report.words import counted, percent

STRONG_GAMMA = 2


def next_step(text: Text) -> Paragraph:
    return Paragraph([Span("Next: "), *spans(text)])


def is_sensitive(point: Row, strongest: Row | None) -> bool:
    """Whether a tipping point is small, by itself or beside the strongest covariate."""
    scale = 1 if strongest is None else max(strongest.gamma, 1)
    return point.status != "never" and point.gamma <= STRONG_GAMMA * scale


def _subject(found: Findings) -> tuple[Row, str]:
    """The gap that the step is about, and its verdict. A lead that is within gives way to a gap that is still open."""
    if not found.has_outcome and found.lowest_ratio is not None:
        return found.lead, found.lowest_ratio.verdict
    if found.leads_with_ratio:
        return found.lead, OUTSIDE
    shown = (gap for gap in found.ranked if gap.status != HIDDEN and found.verdict(gap) != WITHIN)
    gap = next(shown, found.lead)
    return gap, found.verdict(gap)


def open_question(found: Findings) -> Row | None:
    """The gap whose verdict the missing values leave open, or could easily overturn."""
    gap, verdict = _subject(found)
    if found.withheld or found.tolerance is None or gap.status == HIDDEN or found.is_exact(gap):
        return None
    if verdict == UNDETERMINED:
        return gap
    point = found.about(gap, "tipping" if found.has_outcome else "ratio_tipping", changes="verdict")
    strongest = next(iter(found.gamma_scale), None)
    return gap if point and point.status == "ok" and is_sensitive(point, strongest) else None


def advice(found: Findings) -> Text:
    gap, verdict = _subject(found)
    if found.withheld:
        return "check the roles against the warning above, and run the audit again."
    if gap.status == HIDDEN and found.lowest_ratio is None:
        return "audit more people, or merge the smallest groups."
    if found.own.doubts:
        return "settle the doubt in the warning above, since the estimates rest on it."
    if horizon_is_too_far(found):
        return (
            "give a shorter --horizon, if some kinds of row cannot reach this one, as late entrants cannot. Or, if the "
            "time of entry has no bearing on the outcome, name --covariates without it."
        )
    if found.tolerance is None:
        return ["decide what gap would matter, and give it as ", Span("--tolerance", "code"), "."]
    if found.facts.follow_up and found.facts.follow_up.n_not_found and verdict != UNDETERMINED and open_question(found):
        return "try again for the chosen rows that were not found, since the verdict rests on them."
    outlook = found.facts.outlook
    if outlook and (outlook.metric, outlook.level) == (gap.metric, gap.level) and outlook.n_to_settle:
        return _chase(found, gap, verdict, outlook)
    if verdict == UNDETERMINED:
        return _more_data(found, gap)
    if verdict == OUTSIDE:
        return _remedy(found)
    if found.of_scores and found.has_classes:
        return "give the --threshold at which the score is acted on, to audit whom it flags."
    return ["repeat the audit as new data come in. ", Span("--fail-on", "code"), " makes it a gate."]


def _which(found: Findings, gap: Row) -> str:
    return "the verdict" if gap == found.lead or not found.has_outcome else f"the verdict on {gap_name(found, gap)}"


def _chase(found: Findings, gap: Row, verdict: str, outlook: OutlookFacts) -> Text:
    n_rows, n_incomplete = outlook.n_to_settle or 0, outlook.n_incomplete
    incomplete = counted(n_incomplete, "incomplete row")
    how_many = f"all {incomplete}" if n_rows >= n_incomplete else f"about {n_rows:,} of the {incomplete}"
    effect = "settle" if verdict == UNDETERMINED else "confirm"
    chance = f" (a chance of about {percent(outlook.chance, 0)})" if outlook.chance and outlook.chance < 0.9 else ""
    text: list[Span | str] = [
        f"chase {how_many}. If the estimate is about right, finding their values would probably {effect} "
        f"{_which(found, gap)}{chance}, with no assumption about why they are missing."
    ]
    if n_rows < n_incomplete and "count" not in found.run.options:
        metric = "" if gap.metric == found.lead.metric else f" --metric {gap.metric}"
        level = "" if gap.level == found.lead.level else f" --level {shlex.quote(gap.level)}"
        text += [" ", Span(f"fairmiss-stats follow-up{metric}{level}", "code"), " picks them."]
    return text


def _more_data(found: Findings, gap: Row) -> Text:
    if found.facts.outlook:
        text = (
            "more people are needed, and not more of their values, if the estimate is about right: with every row "
            f"complete, {_which(found, gap)} would probably stay undetermined."
        )
        return f"{text} If incomplete rows may be unlike the rest, chase a sample anyway." if found.at_random else text
    if not found.n_unusable or found.is_exact(gap):
        return f"more data is needed to settle {_which(found, gap)}."
    if found.facts.horizon:
        return f"more people, or longer follow-up, are needed to settle {_which(found, gap)}."
    return f"find the missing values for a random sample of the incomplete rows, to help settle {_which(found, gap)}."


def _remedy(found: Findings) -> Text:
    if not found.of_scores and found.rows("threshold_gaps"):
        return "look at the thresholds. “Moving the threshold” in the report shows what another would cost and gain."
    if any(row.role == "feature" for row in found.rows("missingness")):
        compare = Span("fairmiss-stats compare", "code")
        return ["see whether another way to handle the missing features is fairer, with ", compare, "."]
    if found.of_scores:
        return "look at whom the model was trained on, and at its features. No threshold changes a gap in AUC."
    if found.has_outcome and not found.regression:
        return "look at the thresholds. Give the model’s score as the prediction, to see what another would do."
    return ["look for where the gap arises. ", Span("--by", "code"), " gives it for each site, job or month."]
