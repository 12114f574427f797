"""What the first screen warns of: doubts, groups that lack data, columns left out, and what is hidden."""

from math import isnan

from fairmiss_stats.inference.estimate import Status
from fairmiss_stats.report.audit.disagreement import disagreements
from fairmiss_stats.report.audit.findings import Findings, Row
from fairmiss_stats.report.audit.selective import explains
from fairmiss_stats.report.document import Block, Paragraph, Span, Text
from fairmiss_stats.report.words import joined, percent

_MOST_NAMES = 3
_MOST_EXPLAINED = 9
_SELDOM_COMPLETE = "Some kinds of row are almost never complete in {}."
_SHORTFALLS = {
    Status.THIN: "There are too few people in {}.",
    Status.POOR_OVERLAP: _SELDOM_COMPLETE,
    Status.NEVER_SEEN: _SELDOM_COMPLETE,
    Status.FEW_CHASED: "The follow-up found too few rows of {}.",
    Status.NO_VARIATION: "The rows of {} do not vary.",
    Status.SINGLE_UNIT: "The rows of {} are all in one cluster.",
    Status.AMBIGUOUS: "The data leave open how the values of {} went missing.",
}


def cautions(found: Findings) -> list[Block]:
    texts: list[Text] = [*found.own.doubts, _lacking_data(found)]
    if any(found.status(rate) is Status.WIDENED for rate in found.rows("rates", estimator=found.headline)):
        texts.append("A few rows are of a kind that is seldom complete. The intervals allow for any values there.")
    if any(other.estimator == "mi" for _, other in disagreements(found)):
        texts.append("Multiple imputation disagrees with these figures. See “Why the estimators disagree”.")
    return [Paragraph(text, "warning") for text in texts if text]


def as_read(found: Findings) -> str:
    """Which cells were, or might have been, read as missing."""
    rows = [row for row in found.rows("suspects") if row.role != "other"]
    codes = joined((f"{row.value or 'a value'} in {row.column}" for row in rows), _MOST_NAMES)
    suspects = [f"Possible codes for missing were read as they stand: {codes}."] if codes else []
    return " ".join([*found.facts.unknown_levels, *suspects])


def _unexplained(found: Findings) -> dict[str, list[Row]]:
    """Each group's values that are not sound, in the order of the metrics: the first has the most general reason."""
    lacking = {level: [rate for rate in rates if not explains(found, rate)] for level, rates in found.lacking.items()}
    return {
        level: sorted(rates, key=lambda rate: found.metrics.index(rate.metric))
        for level, rates in lacking.items()
        if rates
    }


def _is_empty(found: Findings, rates: list[Row]) -> bool:
    whole = len(rates) == len(found.metrics)
    return whole and not found.diagnostic("n_usable", rates[0].level) and isnan(rates[0].estimate)


def _lacking_data(found: Findings) -> Text:
    named: dict[str, list[str]] = {}
    for level, rates in _unexplained(found).items():
        reason = _SHORTFALLS.get(found.status(rates[0]), "Some figures of {} cannot be estimated.")
        named.setdefault("No row of {} is complete." if _is_empty(found, rates) else reason, []).append(level)
    if not named:
        return ""
    may_settle = found.n_unusable and not found.facts.follow_up
    label = "Some gaps get no verdict" + (", unless the worst case settles them. " if may_settle else ". ")
    reasons = (reason.format(joined(map(found.name, levels), _MOST_NAMES)) for reason, levels in named.items())
    return [Span(label), " ".join(reasons)]


def shortfalls(found: Findings) -> list[Text]:
    """The figures behind that warning, for each group."""
    lacking = _unexplained(found)
    items: list[Text] = []
    for level, rates in list(lacking.items())[:_MOST_EXPLAINED]:
        text = f"{found.name(level)} has no usable rows." if _is_empty(found, rates) else found.note(rates[0])
        if len(rates) < len(found.metrics):
            text += f" That affects {_some_metrics(found, [rate.metric for rate in rates])}."
        items.append(text)
    if len(lacking) > _MOST_EXPLAINED:
        items.append(f"In all, {len(lacking):,} groups have too few usable rows or too little overlap.")
    return items


def _some_metrics(found: Findings, metrics: list[str]) -> str:
    if len(metrics) <= len(found.metrics) / 2:
        return f"its {joined(map(found.label, metrics))}"
    return f"every metric but the {joined(found.label(name) for name in found.metrics if name not in metrics)}"


def hidden_note(found: Findings, expected: bool = False) -> list[Block]:
    """With no group known, the size of a cell is the `expected` one."""
    groups, uncounted = (list(map(found.name, found.run.facts["hidden"][key])) for key in ("groups", "uncounted"))
    if not groups:
        return []
    text = (
        f"They are rates of {joined(groups, _MOST_NAMES)} that are{' expected to be' if expected else ''} about fewer "
        f"than {found.facts.min_cell:,} people, or would give such figures back. "
    )
    if not expected:
        if uncounted:
            whose = "their rows" if uncounted == groups else f"the rows of {joined(uncounted, _MOST_NAMES)}"
            text += f"No count or total includes {whose}. "
        if found.withheld and found.scores and not found.scores.withheld:
            text += "The metrics of the score go with them, and may show under a --threshold that flags more evenly. "
        if "impact" in found.run.tables and not found.rows("impact") and not found.of_scores:
            text += "The impact tables are hidden whole. "
    return [Paragraph([Span("Some figures are hidden. "), text, Span("--min-cell 1", "code"), " shows all."], "note")]


def unadjusted(found: Findings) -> Text:
    if not found.run.options.get("covariates"):
        return ""
    use = "only correct for missing values" if found.corrected else "correct for missing values, and did nothing here"
    return [
        Span("The gaps are not adjusted for the covariates. "),
        f"Those {use}. To compare like with like, audit a subset with --where, or add a --group.",
    ]


def left_out(found: Findings) -> Text:
    empty = [f"{name} ({percent(share, 0)} empty)" for name, share in found.facts.empty_features.items()]
    derived = [f"{name} ({why})" for name, why in found.own.derived.items()]
    sentences = []
    if empty:
        sentences.append(f"The learner does without {joined(empty, 3)}; --features overrules that.")
    if derived:
        sentences.append(f"The correction does without {joined(derived, 3)}; --covariates overrules that.")
    return [Span("Some columns were left out. "), " ".join(sentences)] if sentences else ""
