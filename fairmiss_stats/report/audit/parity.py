"""The verdict on each parity criterion: in short for the first screen, and in full."""

from math import isnan

from fairmiss_stats.inference.estimate import Status
from fairmiss_stats.report.audit.findings import Findings, Row
from fairmiss_stats.report.audit.small_cells import HIDDEN
from fairmiss_stats.report.audit.vocabulary import badge, without_empty_columns
from fairmiss_stats.report.document import Block, Span, Table, Text
from fairmiss_stats.report.words import UNDEFINED, capital, joined


def _title(row: Row) -> str:
    return capital(row.criterion.replace("_", " "))


def criterion_name(found: Findings, row: Row) -> Text:
    labels = joined(map(found.label, found.criteria[row.criterion]))
    hint = labels.replace("true positive rate and false positive rate", "true and false positive rates")
    return [_title(row), Span("" if hint in row.criterion else f" ({hint})", "muted")]


def verdicts_table(found: Findings) -> Table:
    rows = [
        [criterion_name(found, row), _size(found, row), _verdict(found, row)]
        for row in found.rows("parity", estimator=found.headline)
    ]
    between = "between any two groups" if len(found.facts.levels) > 2 else "between the groups"
    caption = f"The largest gap {between}, in {found.units}, with its {found.confidence} confidence interval."
    table = Table(["Criterion", "Gap", "Verdict"], rows, caption + _limits(found), "lrl")
    return without_empty_columns(table)


def parity_table(found: Findings) -> list[Block]:
    """Only where it has more to say than the first screen's."""
    compared = found.corrected and "complete_case" in found.estimators
    named = len(found.facts.levels) > 2
    if found.has_outcome and not (compared or named or found.other):
        return []
    rows: list[list[Text]] = []
    for row in found.rows("parity", estimator=found.headline):
        metrics = found.criteria[row.criterion]
        cells = [_title(row), _size(found, row), _verdict(found, row)]
        plain = found.rows("parity", criterion=row.criterion, estimator="complete_case")
        cells.append(found.value(plain[0].estimate, metrics[0]) if compared else UNDEFINED)
        if found.other:
            (other,) = found.other.rows("parity", criterion=row.criterion, estimator=found.headline)
            cells += [found.value(other.estimate, metrics[0]), _verdict(found.other, other)]
        rows.append([*cells, _extremes(found, metrics) if named and not isnan(row.estimate) else UNDEFINED])
    other_target = ["Nothing missing" if found.as_deployed else "As deployed", "Its verdict"] if found.other else []
    header = ["Criterion", f"Largest gap ({found.confidence} CI)", "Verdict", "Complete case", *other_target]
    caption = f"The largest difference between any two groups, in {found.units}"
    caption += f", by {found.headline}" * found.corrected + ", with simultaneous confidence intervals (CI)."
    align = "lrlrrl" if found.other else "lrlrl"
    return [without_empty_columns(Table([*header, "Highest, lowest"], rows, caption + _limits(found), align))]


def _size(found: Findings, row: Row) -> Text:
    if isnan(row.estimate):
        return Span(HIDDEN if row.status == HIDDEN else "no estimate", "muted")
    metric = found.criteria[row.criterion][0]
    ends = found.range(row.conf_low, row.conf_high, metric, signed=False)
    return [Span(found.value(row.estimate, metric)), "" if ends == UNDEFINED else f" ({ends})"]


def _limits(found: Findings) -> str:
    """Sentences that follow another."""
    statuses = {found.status(rate) for rates in found.lacking.values() for rate in rates}
    criteria = found.rows("parity", estimator=found.headline)
    text = ""
    if any(status < Status.POOR_OVERLAP for status in statuses):
        text += " A group with too little data counts in a gap, but in no verdict."
    if any(Status.POOR_OVERLAP <= status < Status.UNSTABLE for status in statuses):
        text += " Rates with no interval are left out, so a gap may be far larger."
    if any(found.rows("rates", metric=metric, status=HIDDEN) for each in found.criteria.values() for metric in each):
        text += " Where a rate is hidden, the gap is over the other groups and its interval is hidden."
    if any(found.status(row) is Status.WORST_CASE for row in criteria):
        text += " A verdict without an interval is that of the worst case."
    return text


def _verdict(found: Findings, row: Row) -> Text:
    if found.tolerance is None:
        return UNDEFINED
    verdict = found.verdict(row)
    return badge(verdict) if verdict == row.verdict else [badge(verdict), Span(" by its ratio", "muted")]


def _extremes(found: Findings, metrics: tuple[str, ...]) -> Text:
    """The two groups that a criterion's largest difference lies between."""
    by_metric = (found.rows("rates", metric=metric, estimator=found.headline) for metric in metrics)
    compared = ([rate for rate in rates if found.status(rate) < Status.POOR_OVERLAP] for rates in by_metric)
    orders = [sorted(rates, key=lambda rate: rate.estimate) for rates in compared if rates]
    widest = max(orders, key=lambda rates: rates[-1].estimate - rates[0].estimate)
    return Span(", ".join(found.name(widest[at].level) for at in (-1, 0)), "muted")
