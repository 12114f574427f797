"""Selective labels: which metrics are known and which only bounded, and what a one-sided assumption settles."""

from math import isnan
from typing import Literal

from fairmiss_stats.inference.estimate import Status
from fairmiss_stats.metrics import Role
from fairmiss_stats.report.audit.findings import Findings, Row
from fairmiss_stats.report.audit.small_cells import HIDDEN
from fairmiss_stats.report.audit.vocabulary import badge, gap_label, gap_name, without_empty_columns
from fairmiss_stats.report.document import Block, Paragraph, Span, Table, Text
from fairmiss_stats.report.words import UNDEFINED, joined

_Standing = Literal["known", "estimated", "bounded"]
_LISTED_GROUPS = 9
_NO_OVERLAP = (Status.POOR_OVERLAP, Status.AMBIGUOUS, Status.NEVER_SEEN)


def _is_affected(found: Findings, name: str) -> bool:
    """Whether the metric needs outcomes of the people who are shut out."""
    labels, metric = found.own.selective, found.metric(name)
    if labels is None or Role.OUTCOME not in metric.needs:
        return False
    # The cells of a predicted class are every other one.
    return labels.column is not None or found.of_scores or any(metric.denominator[labels.unseen_class :: 2])


def explains(found: Findings, rate: Row) -> bool:
    """Whether selective labels are why this rate has no interval, so that it needs no warning of its own."""
    if not _is_affected(found, rate.metric) or not found.diagnostic("n_usable", rate.level):
        return False
    labels, cells = found.own.selective, found.metric(rate.metric).denominator
    wholly = labels is not None and labels.unseen_class is not None and not any(cells[1 - labels.unseen_class :: 2])
    return found.status(rate) in _NO_OVERLAP or (wholly and found.status(rate) is Status.UNDEFINED)


def why_undefined(found: Findings, rate: Row) -> str:
    return (
        f"{_who(found)}What needs the others’ outcomes has only bounds." if explains(found, rate) else found.note(rate)
    )


def _standing(found: Findings, gap: Row) -> _Standing:
    if found.is_exact(gap):
        return "known"
    # Complete cases give a figure whatever is missing, but it is not about the people who are shut out.
    if not found.corrected and _is_affected(found, gap.metric):
        return "bounded"
    statuses = (found.status(found.rate(gap.metric, level)) for level in (gap.level, gap.reference))
    return "estimated" if max(statuses) < Status.POOR_OVERLAP else "bounded"


def _shown_gaps(found: Findings) -> list[Row]:
    return [gap for gap in found.rows("gaps", estimator=found.headline) if gap.status != HIDDEN]


def _who(found: Findings) -> str:
    labels = found.own.selective
    if labels is None:
        return ""
    only = "only" if labels.never else "almost only"
    if labels.column is not None:
        return f"Outcomes are seen {only} for people with one value of the column {labels.column}. "
    if not found.has_classes:
        return f"Outcomes are seen {only} for people at one end of the score. "
    return f"Outcomes are seen {only} for people predicted {'negative' if labels.unseen_class else 'positive'}. "


def selective_point(found: Findings) -> Text:
    if found.own.selective is None:
        return ""
    by_metric: dict[str, set[_Standing]] = {}
    for gap in _shown_gaps(found):
        by_metric.setdefault(gap.metric, set()).add(_standing(found, gap))
    known = [name for name, each in by_metric.items() if each == {"known"}]
    # One group's thinness or exactness does not speak for a metric, so the unaffected ones go by their best gap.
    bounded = [
        name
        for name, each in by_metric.items()
        if each == {"bounded"} or ("bounded" in each and _is_affected(found, name))
    ]
    estimated = [name for name in by_metric if name not in known + bounded]
    clauses = [
        f"the {joined(map(found.label, names))} {'is' if len(names) == 1 else 'are'} {words}"
        for names, words in ((known, "known"), (estimated, "estimated as usual"))
        if names
    ]
    if bounded:
        rest = "every other rate" if clauses else "every rate"
        clauses.append(f"{rest} can only be bounded")
    text = f"So {'; '.join(clauses)}." if clauses else ""
    if not found.corrected:
        text += " Complete-case figures and verdicts describe only the people whose outcome is seen."
    if not bounded or found.rows("one_sided") or found.of_scores:
        return [Span(_who(found)), text]
    return [Span(_who(found)), text, *_hint(found)]


def _positive(found: Findings) -> str:
    return f"{found.facts.outcome} = {found.facts.positive}"


def _hint(found: Findings) -> list[str | Span]:
    return [
        " If the others would have done no better, narrow the bounds with ",
        Span("--unseen-rate lower", "code"),
        f" if {_positive(found)} is the good outcome, or ",
        Span("higher", "code"),
        " if it is the bad one.",
    ]


def assumed_point(found: Findings) -> Text:
    """What the assumption settles, among the gaps that the criteria use and that the unseen outcomes bear on."""
    if not found.rows("one_sided"):
        return ""
    common = "no more" if found.run.options["unseen_rate"] == "lower" else "no less"
    label = Span(f"Assuming that {_positive(found)} is {common} common where it is unseen, ")
    open_gaps = [
        gap
        for gap in found.ranked
        if gap.status != HIDDEN and Role.OUTCOME in found.metric(gap.metric).needs and not found.is_exact(gap)
    ]
    if not open_gaps:
        return [label, "nothing changes: no gap that is shown depends on an unseen outcome."]
    # What the assumption adds comes before the verdicts that it only repeats.
    open_gaps.sort(key=lambda gap: gap.verdict != "undetermined")
    rows = [row for gap in open_gaps if (row := found.about(gap, "one_sided")) and not isnan(row.conf_low)]
    return [
        label,
        f"{_settled(found, rows)}. The data cannot confirm that assumption, and the parity verdicts do not use it.",
    ]


def _settled(found: Findings, rows: list[Row]) -> str:
    if not rows:
        return "no verdict follows, for want of rows to give confidence limits"

    def claim(row: Row, words: str) -> str:
        limits = f"{found.confidence} limits {found.range(row.conf_low, row.conf_high, row.metric)}{found.points}"
        return f"the gap in {gap_name(found, row)}, {words} ({limits})"

    judged = [row for row in rows if row.verdict != "undetermined"]
    claims = [claim(row, f"is {row.verdict} the tolerance") for row in judged]
    # Among more than two groups, some pointwise limits exclude 0 by chance.
    if len(found.facts.levels) == 2:
        signed = [row for row in rows if row not in judged and (row.conf_low > 0 or row.conf_high < 0)]
        claims += [claim(row, f"is {'above' if row.conf_low > 0 else 'below'} 0") for row in signed]
    if len(claims) > 1:
        claims[1:] = [f"the report settles {len(claims) - 1:,} more"]
    narrowest = min(rows, key=lambda row: row.conf_high - row.conf_low)
    return (
        "; ".join(claims) or f"no verdict follows. Even {claim(narrowest, 'which has the closest limits, stays open')}"
    )


def section(found: Findings) -> list[Block]:
    assumed = found.rows("one_sided")
    if found.own.selective is None and not (assumed and found.n_unusable):
        return []
    levels = found.shown_levels(_LISTED_GROUPS)
    header = ["Gap", "Known or bounded", "Worst case"]
    caption = (
        f"Gaps from {found.full_name(found.reference)}, in {found.units}. A known gap needs none of the missing "
        "values, and has only sampling error. The worst case is its range in these rows, whatever those values are."
    )
    gaps = [gap for gap in found.rows("gaps", estimator=found.headline) if gap.level in levels]
    rows = [_cells(found, gap) for gap in gaps]
    if any(_standing(found, gap) == "estimated" for gap in gaps):
        caption += " An estimated gap takes them to be missing " + (
            "at random." if found.corrected else "completely at random."
        )
    blocks: list[Block] = []
    if found.own.selective is not None:
        why = "No weighting or imputation can stand in for the others, since nobody like them has a seen outcome."
        if not found.own.selective.never:
            why = "Too few of the others have a seen outcome to stand in for the rest."
        blocks.append(Paragraph([_who(found), why, *([] if assumed else _hint(found))]))
    if assumed:
        header += ["If assumed", f"Its {found.confidence} limits"]
        caption += (
            " The last two columns rest on the assumption: the range in these rows, and confidence limits that add "
            "sampling error to it, with any verdict that they give."
        )
        caption += "".join(
            f" {note}" for note in dict.fromkeys(row.note for row in assumed if row.level in levels) if note
        )
        blocks.append(Paragraph([Span("Assumed. "), f"{assumed[0].assumes} Positive means {_positive(found)}."]))
    return [*blocks, without_empty_columns(Table(header, rows, caption + found.capped(_LISTED_GROUPS), "llr"))]


def _cells(found: Findings, gap: Row) -> list[Text]:
    standing, worst = _standing(found, gap), found.worst_case(gap)
    # Complete cases can miss a gap that is known, and the worst case cannot.
    size = worst.low if worst and standing == "known" else gap.estimate
    value = "" if standing == "bounded" else f": {found.value(size, gap.metric, signed=True)}"
    cells: list[Text] = [
        gap_label(found, gap),
        HIDDEN if gap.status == HIDDEN else standing + value,
        found.range(worst.low, worst.high, gap.metric) if worst and standing != "known" else UNDEFINED,
    ]
    if (row := found.about(gap, "one_sided")) is None:
        return cells
    if standing == "known":
        return [*cells, UNDEFINED, UNDEFINED]
    verdict: list[str | Span] = [] if row.verdict == "undetermined" else [badge(row.verdict), " "]
    limits = [*verdict, found.range(row.conf_low, row.conf_high, gap.metric)]
    return [*cells, found.range(row.low, row.high, gap.metric), limits]


def assumption(found: Findings) -> dict[str, str]:
    """For the list of assumptions."""
    rows = found.rows("one_sided")
    return {"One-sided bounds": f"{rows[0].assumes} Only figures that say so rest on this."} if rows else {}
