"""The order of an audit's report. A section with nothing to say is left out."""

from fairmiss_stats.base.run import Run
from fairmiss_stats.report.audit import (
    baseline,
    follow_up,
    gaps,
    holes,
    impact,
    ladder,
    methods,
    proxy,
    scores,
    selective,
    slices,
    thresholds,
    weights,
)
from fairmiss_stats.report.audit.answer import answer, why_it_leads
from fairmiss_stats.report.audit.cautions import hidden_note, shortfalls
from fairmiss_stats.report.audit.censoring import by_horizon
from fairmiss_stats.report.audit.crowding import fitted
from fairmiss_stats.report.audit.disagreement import explanation
from fairmiss_stats.report.audit.findings import Findings, ScoreFindings
from fairmiss_stats.report.audit.next_step import advice, next_step
from fairmiss_stats.report.audit.parity import parity_table
from fairmiss_stats.report.audit.repeat import repeat
from fairmiss_stats.report.audit.selection import decisions_answer, why_ratio_leads
from fairmiss_stats.report.audit.small_cells import HIDDEN
from fairmiss_stats.report.audit.vocabulary import gap_name
from fairmiss_stats.report.document import Block, Bullets, Details, Document, Heading, Paragraph, Span, Text
from fairmiss_stats.report.words import counted, joined


def document(run: Run, brief: bool) -> Document:
    of_classes = Findings(run)
    leading = leading_view(of_classes)
    found = of_classes if of_classes.has_classes else leading
    comparisons = [point for point in (baseline.point(found), slices.point(found)) if point]
    no_gaps = found.lead.status == HIDDEN and not _is_of_decisions(found)
    if _is_of_decisions(found):
        summary = decisions_answer(found, found.lowest_ratio, comparisons, brief)
    else:
        summary = _too_few(found, comparisons) if no_gaps else answer(leading, comparisons)
    summary += [*proxy.calibration_warning(found), *hidden_note(found), next_step(advice(leading))]
    body: list[Block] = []
    if not brief:
        summary, cut = fitted(summary)
        body = _body_without_gaps(found) if no_gaps else _body(found, leading, cut)
    subject = f"{found.facts.outcome}{by_horizon(found)}" if found.has_outcome else found.facts.prediction.name
    return Document(f"Fairness audit: {subject} by {joined(found.facts.group)}", subtitle(found), summary, body)


def subtitle(found: Findings) -> str:
    facts = found.facts
    source = facts.prediction.name
    if facts.prediction.source == "learner":
        source = f"{'linear model' if found.regression and source == 'logistic' else source}, trained here"
    parts = [
        facts.data,
        found.size + (", a subset" if found.run.options.get("where") else ""),
        counted(len(facts.levels), "group"),
        f"{'predictions' if found.has_outcome else 'decisions'}: {source}",
        "survey-weighted" if facts.design.weights else "",
    ]
    return " · ".join(filter(None, parts))


def leading_view(found: Findings) -> Findings:
    """With no threshold, or one that flags nobody or everybody, the score leads."""
    score = found.scores
    if score and not found.has_classes:
        return score
    return score if score and found.withheld and not score.withheld and score.lead.status != HIDDEN else found


def _is_of_decisions(found: Findings) -> bool:
    """Whether the impact ratios are the answer."""
    return not found.has_outcome and found.lowest_ratio is not None


def _too_few(found: Findings, comparisons: list[Text]) -> list[Block]:
    remedy = "" if "count" in found.run.options else " If a row stands for many people, give --count."
    if "group_probabilities" in found.run.options:
        remedy = " To use the probabilities alone, leave out --group."
    return [
        Paragraph([Span("No gap can be shown, because the groups have too few people."), remedy], "lead"),
        *(Paragraph(slip, "warning") for slip in found.facts.slips),
        *map(Paragraph, comparisons),
    ]


def _body_without_gaps(found: Findings) -> list[Block]:
    sections: dict[str, list[Block]] = {
        "Gaps": gaps.rates(found),
        "Missing data": holes.section(found),
        "Notes": [*methods.notes(found), *holes.suspects(found)],
        "Repeat this audit": repeat(found.run),
    }
    return headed(sections)


def _body(found: Findings, leading: Findings, cut: list[Text]) -> list[Block]:
    missing = bool(found.n_unusable)
    sections: dict[str, list[Block]] = {
        "Behind the answer": _behind(leading, cut),
        **({"Scores": scores.section(found)} if isinstance(found, ScoreFindings) else _of_predictions(found, leading)),
        **slices.section(found),
        "Against the baseline": baseline.section(found),
        "Could the missing data overturn this?" if missing else "Error bounds": _bounds(leading),
        "Group probabilities": proxy.section(found),
        "Had no feature been missing" if found.as_deployed else "The model as deployed": _other_target(found),
        "Missing data": holes.section(found) + holes.suspects(found) if missing else [],
        "Weights and balance": [*weights.weights(found), *weights.balance(found)],
        "Multiple imputation": weights.imputations(found),
    }
    closing: dict[str, list[Block]] = {
        "Assumptions": [methods.assumptions(found)],
        "Methods": [methods.methods_paragraph(found)],
        "Notes": [*methods.notes(found), *([] if missing else holes.suspects(found))],
        "Repeat this audit": repeat(found.run),
    }
    return [*headed(sections), *_rehearsal(found.run), *headed(closing)]


def _behind(found: Findings, cut: list[Text]) -> list[Block]:
    """What the first screen has no room to explain."""
    whom = (
        "The intervals allow for the survey’s design."
        if found.facts.design.weights
        else "The intervals treat them as a random sample, and say nothing of people unlike them."
    )
    estimates = f"The estimates are those {found.scope}. {whom}"
    if found.other and found.corrected and not found.as_deployed:
        estimates += " They are of the gaps had nothing been missing."
    elif found.other and found.as_deployed:
        estimates += " They are of the model as deployed, which also scores rows with missing features."
    items: list[Text] = [*cut, [Span("Whom it is about. "), estimates]]
    if choice := why_ratio_leads(found, found.lowest_ratio) if _is_of_decisions(found) else why_it_leads(found):
        items.append([Span("Why it leads. "), choice])
    return [Bullets(items if _is_of_decisions(found) else [*items, *shortfalls(found)])]


def _of_predictions(found: Findings, leading: Findings) -> dict[str, list[Block]]:
    sections: dict[str, list[Block]] = {
        "Gaps": [
            *([] if leading.of_scores else parity_table(found)),
            *gaps.by_estimator(found),
            *explanation(found),
            *gaps.errors(found),
            *gaps.rates(found),
        ],
        "Ratios": [*impact.impact_tables(found), *impact.ratios(found)],
        "Scores": [*scores.section(found.scores), *thresholds.section(found)] if found.scores else [],
        "What the unseen outcomes leave open": selective.section(found),
    }
    first = "Scores" if leading.of_scores else "Ratios" if _is_of_decisions(found) else "Gaps"
    return {first: [], **sections}


def headed(sections: dict[str, list[Block]]) -> list[Block]:
    return [block for title, blocks in sections.items() if blocks for block in (Heading(title), *blocks)]


def _bounds(found: Findings) -> list[Block]:
    terms = ladder.error_terms(found)
    if not found.n_unusable:
        return [*ladder.ladder(found, found.lead), *terms] if terms else []
    every = [] if found.of_scores else ladder.every_gap(found)
    if (gap := ladder.open_gap(found)) is None:
        return every
    text = (
        "Any estimate from incomplete data rests on an assumption that the data cannot confirm. The ladder starts "
        "from the estimate, and ends with what can be said with no such assumption."
    )
    if found.facts.follow_up:
        text = follow_up.INTRODUCTION
    if gap != found.lead:
        text += f" The leading gap needs none of the missing values, so this is about {gap_name(found, gap)}."
    rungs = ladder.ladder(found, gap)
    blocks = [*ladder.no_worst_case(found, gap), *ladder.sensitivity(found, gap), *every, *terms]
    return [Paragraph(text), *rungs, *blocks] if rungs else blocks


def _other_target(found: Findings) -> list[Block]:
    if (other := found.other) is None:
        return []
    more = [] if other.of_scores else gaps.rates(other)
    if not other.of_scores and (ratios := impact.impact_tables(other)):
        more += [Heading("Impact ratios", 3), *ratios]
    more += scores.tables(other.scores) if other.scores else []
    if other.n_unusable:
        gap = ladder.open_gap(other)
        more += [*gaps.by_estimator(other), *explanation(other), *(ladder.ladder(other, gap) if gap else [])]
        more += [*ladder.every_gap(other), Heading("Usable rows", 3), holes.ledger(other)]
        more += weights.weights(other)
        more += weights.imputations(other)
    title = "More on the deployed model" if other.as_deployed else "More on the gaps with nothing missing"
    return [*gaps.by_target(found, other), Details(title, [*more, *gaps.errors(other)])]


def _rehearsal(run: Run) -> list[Block]:
    if "rehearsal" not in run.tables:
        return []
    from fairmiss_stats.report.simulation.rehearsal import section

    return list(section(run))
