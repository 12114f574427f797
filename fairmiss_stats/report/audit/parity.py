"""The verdict on each parity criterion."""

from math import isnan

from fairmiss_stats.inference.estimate import Status
from fairmiss_stats.report.audit.findings import Findings, Row
from fairmiss_stats.report.audit.small_cells import HIDDEN
from fairmiss_stats.report.audit.vocabulary import badge, capital
from fairmiss_stats.report.document import Span, Table, Text
from fairmiss_stats.report.figures.drawing import shortened

_LONGEST_NAME = 21
_SHORT_METRICS = {"selection_rate": "selection", "accuracy": ""}


def parity_table(found: Findings, brief: bool) -> Table:
    judged, compared = found.tolerance is not None, found.corrected and "complete_case" in found.estimators
    other = "Nothing missing" if found.as_deployed else "As deployed"
    header = ["Criterion", "Largest gap", f"{found.confidence} CI", *["Verdict"] * judged]
    header += ["Complete case"] * compared + [other, *["Verdict"] * judged] * bool(found.other)
    named = len(found.facts.levels) > 2 and not brief
    header += ["Highest, lowest"] * named
    rows = []
    for row in found.rows("parity", estimator=found.headline):
        metrics = found.criteria[row.criterion]
        hint = ", ".join(_SHORT_METRICS.get(metric, metric.upper()) for metric in metrics)
        cells: list[Text] = [
            [capital(row.criterion.replace("_", " ")), Span(f" ({hint})" if hint and not brief else "", "muted")],
            Span(found.value(row.estimate, metrics[0])),
            found.range(row.conf_low, row.conf_high, metrics[0], signed=False),
            *[_verdict(found, row)] * judged,
        ]
        for plain in found.rows("parity", criterion=row.criterion, estimator="complete_case") * compared:
            cells.append(found.value(plain.estimate, metrics[0]))
        if found.other:
            (live,) = found.other.rows("parity", criterion=row.criterion, estimator=found.headline)
            cells += [found.value(live.estimate, metrics[0]), *[_verdict(found.other, live)] * judged]
        rows.append(cells + [_extremes(found, metrics) if not isnan(row.estimate) else ""] * named)
    caption = f"The largest difference between any two groups, in {found.units}"
    caption += f", by {found.headline}" * found.corrected + ", with simultaneous confidence intervals (CI)."
    if found.lacking:
        caption += " A size is over the values that exist, thin groups included, but no verdict rests on a thin group."
    if any(
        Status.POOR_OVERLAP <= found.status(rate) < Status.UNSTABLE
        for rates in found.lacking.values()
        for rate in rates
    ):
        caption += " A rate that has no interval is left out, so the true largest gap may be far larger."
    if any(found.rows("rates", metric=metric, status=HIDDEN) for each in found.criteria.values() for metric in each):
        caption += " Where a group’s rate is hidden, the size is over the other groups, and the interval is hidden."
    if any(found.status(row) is Status.WORST_CASE for row in found.rows("parity", estimator=found.headline)):
        caption += " A verdict without an interval is that of the worst case."
    align = "".join("l" if name in ("Criterion", "Verdict", "Highest, lowest") else "r" for name in header)
    return Table(header, rows, caption, align)


def _verdict(found: Findings, row: Row) -> Text:
    verdict = found.verdict(row)
    return badge(verdict) if verdict == row.verdict else [badge(verdict), Span(" by its ratio", "muted")]


def _extremes(found: Findings, metrics: tuple[str, ...]) -> Text:
    """The two groups that a criterion's largest difference lies between."""
    by_metric = (found.rows("rates", metric=metric, estimator=found.headline) for metric in metrics)
    compared = ([rate for rate in rates if found.status(rate) < Status.POOR_OVERLAP] for rates in by_metric)
    orders = [sorted(rates, key=lambda rate: rate.estimate) for rates in compared if rates]
    widest = max(orders, key=lambda rates: rates[-1].estimate - rates[0].estimate)
    return Span(", ".join(shortened(widest[at].level, _LONGEST_NAME) for at in (-1, 0)), "muted")
