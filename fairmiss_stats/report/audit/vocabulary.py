"""What the report calls things, and how it draws them."""

from fairmiss_stats.report.audit.findings import Findings, Row
from fairmiss_stats.report.document import Span
from fairmiss_stats.report.figures.drawing import BLUE, GREEN, GREY, VERMILION, Style
from fairmiss_stats.report.figures.scales import Axis

ESTIMATOR_NAMES = {
    "complete_case": "Complete case",
    "ipw": "Weighted (ipw)",
    "aipw": "Doubly robust (aipw)",
    "mi": "Multiple imputation (mi)",
}
ESTIMATOR_STYLES = {
    ESTIMATOR_NAMES["complete_case"]: Style(GREY, "circle", hollow=True),
    ESTIMATOR_NAMES["ipw"]: Style(VERMILION, "triangle"),
    ESTIMATOR_NAMES["aipw"]: Style(BLUE, "square"),
    ESTIMATOR_NAMES["mi"]: Style(GREEN, "diamond"),
}


def capital(words: str) -> str:
    return words[:1].upper() + words[1:]


def metric_title(found: Findings, metric: str) -> str:
    return capital(found.label(metric))


def badge(verdict: str) -> Span:
    return Span(verdict, "good" if verdict == "within" else "bad" if verdict == "outside" else "unsure")


def gap_name(found: Findings, gap: Row) -> str:
    return f"{found.label(gap.metric)}, {found.name(gap.level)} minus {found.name(gap.reference)}"


def gap_label(found: Findings, gap: Row) -> str:
    """For a table's row. With two groups there is no need to say which."""
    return metric_title(found, gap.metric) + (f", {found.name(gap.level)}" if len(found.facts.levels) > 2 else "")


def tolerance_words(found: Findings) -> str:
    return f"{found.factor * (found.tolerance or 0):g}{found.points}"


def gap_axis(found: Findings, label: str, *, tolerance: bool = True) -> Axis:
    edge = found.factor * (found.tolerance or 0) * tolerance
    shade = (-edge, edge) if edge else None
    return Axis(label, rules=[0], shade=shade, shade_label=f"Tolerance, ±{tolerance_words(found)}")
