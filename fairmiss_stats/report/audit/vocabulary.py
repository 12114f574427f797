"""What the report calls things, and how it draws them."""

from dataclasses import replace

from fairmiss_stats.bounds.sensitivity import LARGEST_GAMMA
from fairmiss_stats.report.audit.findings import Findings, Row
from fairmiss_stats.report.document import Span, Table
from fairmiss_stats.report.figures.drawing import BLUE, GREEN, GREY, INK, VERMILION, Style
from fairmiss_stats.report.figures.scales import Axis
from fairmiss_stats.report.words import UNDEFINED, capital, joined, significant

ESTIMATOR_NAMES = {
    "complete_case": "Complete case",
    "ipw": "Weighted (ipw)",
    "aipw": "Doubly robust (aipw)",
    "mi": "Multiple imputation (mi)",
    "follow_up": "Follow-up",
}
ESTIMATOR_STYLES = {
    ESTIMATOR_NAMES["complete_case"]: Style(GREY, "circle", hollow=True),
    ESTIMATOR_NAMES["ipw"]: Style(VERMILION, "triangle"),
    ESTIMATOR_NAMES["aipw"]: Style(BLUE, "square"),
    ESTIMATOR_NAMES["mi"]: Style(GREEN, "diamond"),
    ESTIMATOR_NAMES["follow_up"]: Style(INK, "circle"),
}


def metric_title(found: Findings, metric: str) -> str:
    return capital(found.label(metric))


def badge(verdict: str) -> Span:
    return Span(verdict, "good" if verdict == "within" else "bad" if verdict == "outside" else "unsure")


def without_empty_columns(table: Table) -> Table:
    """A column of dashes is about something that does not apply to this run."""
    kept = [at for at in range(len(table.header)) if any(row[at] != UNDEFINED for row in table.rows)]
    return replace(
        table,
        header=[table.header[at] for at in kept],
        rows=[[row[at] for at in kept] for row in table.rows],
        align="".join("r" if table.is_right[at] else "l" for at in kept),
    )


def tally(verdicts: list[str], things: str) -> str:
    """A sentence that follows another. Of one verdict there is nothing to add."""
    if len(set(verdicts)) <= 1:
        return f" All {len(verdicts):,} {things} are {verdicts[0]}." if len(verdicts) > 1 else ""
    counts = ((verdicts.count(verdict), verdict) for verdict in ("outside", "within", "undetermined"))
    parts = joined(f"{count:,} {'is' if count == 1 else 'are'} {verdict}" for count, verdict in counts if count)
    return f" Of the {len(verdicts):,} {things}, {parts}."


def gamma_text(gamma: float) -> str:
    if gamma >= LARGEST_GAMMA:
        return f"over {LARGEST_GAMMA:,}"
    return significant(gamma, 3 if gamma < 1.2 else 2)


def would_take(found: Findings, point: Row) -> str:
    """A tipping point in plain words."""
    factor = gamma_text(LARGEST_GAMMA) if point.status == "never" else f"{gamma_text(point.gamma)} or more"
    return f"the unseen values would have to change the odds that {found.being_seen} by a factor of {factor}"


def positive_scores(found: Findings) -> str:
    threshold, lower = found.facts.prediction.threshold, found.run.options.get("lower_is_positive")
    if found.run.options.get("threshold") == "median":
        return f"{'under' if lower else 'above'} the median of {threshold:g}"
    return f"under {threshold:g}" if lower else f"of {threshold:g} or more"


def selected_means(found: Findings) -> str:
    prediction = found.facts.prediction
    if prediction.threshold is not None:
        return f"a score in {prediction.name} {positive_scores(found)}"
    return f"{prediction.name} is {prediction.positive or 'positive'}"


def gap_name(found: Findings, gap: Row) -> str:
    return f"{found.label(gap.metric)}, {found.name(gap.level)} minus {found.name(gap.reference)}"


def minus_reference(found: Findings) -> str:
    others = [level for level in found.facts.levels if level != found.reference]
    who = found.full_name(others[0]) if len(others) == 1 else "Each group"
    return f"{who} minus {found.full_name(found.reference)}"


def gap_label(found: Findings, gap: Row) -> str:
    """For a table's row. With two groups there is no need to say which."""
    return metric_title(found, gap.metric) + (f", {found.name(gap.level)}" if len(found.facts.levels) > 2 else "")


def tolerance_words(found: Findings) -> str:
    return f"{found.factor * (found.tolerance or 0):g}{found.points}"


def gap_axis(found: Findings, label: str, *, tolerance: bool = True) -> Axis:
    edge = found.factor * (found.tolerance or 0) * tolerance
    shade = (-edge, edge) if edge else None
    return Axis(label, rules=[0], shade=shade, shade_label=f"Tolerance, ±{tolerance_words(found)}")
