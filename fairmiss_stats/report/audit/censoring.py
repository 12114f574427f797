"""What the report says of a horizon and of censoring. Each text is empty where the audit has no horizon."""

from fairmiss_stats.auditing.follow_up_columns import WRITTEN_LATER
from fairmiss_stats.inference.estimate import Status
from fairmiss_stats.report.audit.findings import Findings
from fairmiss_stats.report.document import Span, Text
from fairmiss_stats.report.words import counted, joined

_NO_OVERLAP = (Status.POOR_OVERLAP, Status.NEVER_SEEN)


def by_horizon(found: Findings) -> str:
    """To follow the outcome's name."""
    facts = found.facts.horizon
    return "" if facts is None else f" at {facts.time} = {facts.horizon:,.10g}"


def event_by_horizon(found: Findings) -> str:
    """To follow the event's name."""
    facts = found.facts.horizon
    return "" if facts is None else f", with {facts.time} at most {facts.horizon:,.10g}"


def _is_censored(found: Findings) -> bool:
    return bool(found.rows("ledger", reason="censored"))


def is_only_censored(found: Findings) -> bool:
    """Whether censoring is the only reason that rows are not usable."""
    return {row.reason for row in found.rows("ledger")} - {"usable", "zero weight"} == {"censored"}


def horizon_is_too_far(found: Findings) -> bool:
    """Whether some kinds of row may be unable to reach it."""
    statuses = map(found.status, found.rows("rates", estimator=found.headline))
    return _is_censored(found) and any(status in _NO_OVERLAP for status in statuses)


def censoring_point(found: Findings) -> Text:
    if (facts := found.facts.horizon) is None:
        return ""
    sentences = []
    if n_censored := sum(row.n_rows for row in found.rows("ledger", reason="censored")):
        sentences.append(f"Follow-up ended before the horizon, with no event, in {counted(n_censored, 'row')}.")
        if found.corrected:
            sentences.append("The correction uses how long each was followed.")
    if facts.competing:
        sentences.append(f"A competing event ({joined(facts.competing, 3)}) counts as a negative outcome.")
        sentences.append("If that only ended the follow-up, recode it as 0 with --query.")
    left_out = found.facts.features_left_out.items()
    if later := [f"{name} ({why})" for name, why in left_out if why in WRITTEN_LATER and name not in found.own.derived]:
        sentences.append(f"The features leave out {joined(later, 3)}; --features overrules that.")
    return [Span("Censoring. "), " ".join(sentences)] if sentences else ""


def censoring_assumption(found: Findings) -> dict[str, str]:
    if not (_is_censored(found) and found.corrected):
        return {}
    return {
        "Independent censoring": "Given the group, the prediction and the covariates, a row that is censored has the "
        "same outlook as one that is still followed then. Every kind of row has some chance of being followed to the "
        "horizon. The covariates were known at the start of follow-up."
    }


def censoring_methods(found: Findings) -> str:
    if (facts := found.facts.horizon) is None:
        return ""
    text = f"The outcome was positive if the event came at or before the horizon ({facts.time} = {facts.horizon:,.10g})"
    text += f"; competing events ({joined(facts.competing)}) were negative." if facts.competing else "."
    if not _is_censored(found):
        return f"{text} No record was censored before it."
    text += " It was unknown for a record that was censored before then."
    if found.facts.prediction.source == "learner":
        text += " The learner’s records were weighted by the inverse of the Kaplan-Meier curve of censoring."
    if "aipw" in found.estimators:
        text += (
            " The augmented estimator was doubly robust to censoring (Robins and Rotnitzky 1992), with cross-fitted "
            "models of the cause-specific hazards of censoring and of each event, and a baseline for each group."
        )
    if "ipw" in found.estimators:
        text += (
            " For inverse probability weighting, censoring had a main-effects Cox model in each group, which with no "
            "covariates is the Kaplan-Meier curve."
        )
    return text
