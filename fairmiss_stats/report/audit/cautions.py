"""What the first screen warns of: doubts, thin groups, columns left out, and likely codes for missing."""

from math import isnan

from fairmiss_stats.inference.estimate import Status
from fairmiss_stats.report.audit.disagreement import disagreements
from fairmiss_stats.report.audit.findings import Findings, Row
from fairmiss_stats.report.audit.selective import explains
from fairmiss_stats.report.document import Block, Paragraph, Span, Text
from fairmiss_stats.report.words import joined, percent

_MOST_THIN_GROUPS = 3


def cautions(found: Findings) -> list[Block]:
    texts = [*found.facts.unknown_levels, *found.own.doubts, _thin_groups(found)]
    if any(found.status(rate) is Status.WIDENED for rate in found.rows("rates", estimator=found.headline)):
        texts.append(
            "A few rows are of a kind that is seldom or never complete. The intervals are widened to allow for any "
            "values there."
        )
    if any(other.estimator == "mi" for _, other in disagreements(found)):
        texts.append(
            f"Multiple imputation disagrees with {found.headline}, which gives the figures here. "
            "See “Why the estimators disagree” in the report."
        )
    return [Paragraph(text, "warning") for text in texts if text]


def suspect_codes(found: Findings) -> str:
    rows = [row for row in found.rows("suspects") if row.role != "other"]
    codes = joined((f"{row.value or 'a value'} in {row.column}" for row in rows), 3)
    return f"Possible codes for missing were read as they stand: {codes}." if codes else ""


def _thin_groups(found: Findings) -> str:
    sentences, said = [], set()
    unexplained = {level: [r for r in rates if not explains(found, r)] for level, rates in found.lacking.items()}
    lacking = {level: rates for level, rates in unexplained.items() if rates}
    for level, rates in list(lacking.items())[:_MOST_THIN_GROUPS]:
        metrics = tuple(name for name in found.metrics if any(rate.metric == name for rate in rates))
        some = len(metrics) < len(found.metrics)
        # The first metric's reason is the most general.
        reason = next(rate for rate in rates if rate.metric == metrics[0])
        if not some and not found.diagnostic("n_usable", level) and isnan(reason.estimate):
            sentences.append(f"{found.name(level)} has no usable rows.")
        elif (reason.status, metrics) in said:
            sentences.append(f"The same goes for {level!r}.")
        else:
            sentences.append(reason.note + (f" That affects {_some_metrics(found, metrics)}." if some else ""))
        said.add((reason.status, metrics))
        bound = found.rows("bounds", metric=found.lead.metric, level=level, method="worst_case")
        if not some and found.n_unusable and found.is_sound(found.lead) and bound and bound[0].informative:
            ends = found.range(bound[0].low, bound[0].high, bound[0].metric)
            name = found.label(bound[0].metric)
            sentences.append(f"In these rows, the worst case for its gap in {name} is {ends}{found.points}.")
    if len(lacking) > _MOST_THIN_GROUPS:
        sentences.append(f"In all, {len(lacking):,} groups have too few usable rows or too little overlap.")
    may_settle = found.n_unusable and not found.facts.follow_up
    closing = "Such gaps get no verdict" + (", unless the worst case settles them." if may_settle else ".")
    return " ".join([*sentences, closing]) if sentences else ""


def _some_metrics(found: Findings, metrics: tuple[str, ...]) -> str:
    if len(metrics) <= len(found.metrics) / 2:
        return f"its {joined(map(found.label, metrics))}"
    return f"every metric but the {joined(found.label(name) for name in found.metrics if name not in metrics)}"


def unadjusted(found: Findings, _gap: Row) -> Text:
    if not found.run.options.get("covariates"):
        return ""
    use = "only correct for missing values" if found.corrected else "correct for missing values, and did nothing here"
    return [
        Span("The gaps are not adjusted for the covariates. "),
        f"Those {use}. To compare like with like, audit a subset with --where, or add a --group.",
    ]


def left_out(found: Findings, _gap: Row) -> Text:
    empty = [f"{name} ({percent(share, 0)} empty)" for name, share in found.facts.empty_features.items()]
    derived = [f"{name} ({why})" for name, why in found.own.derived.items()]
    sentences = []
    if empty:
        sentences.append(f"The learner does without {joined(empty, 3)}; --features overrules that.")
    if derived:
        sentences.append(f"The correction does without {joined(derived, 3)}; --covariates overrules that.")
    return [Span("Columns left out. "), " ".join(sentences)] if sentences else ""
