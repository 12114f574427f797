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
from fairmiss_stats.report.audit.answer import answer
from fairmiss_stats.report.audit.censoring import by_horizon
from fairmiss_stats.report.audit.disagreement import explanation
from fairmiss_stats.report.audit.findings import Findings, ScoreFindings
from fairmiss_stats.report.audit.next_step import advice, next_step
from fairmiss_stats.report.audit.parity import parity_table
from fairmiss_stats.report.audit.repeat import repeat
from fairmiss_stats.report.audit.selection import decisions_answer
from fairmiss_stats.report.audit.small_cells import HIDDEN
from fairmiss_stats.report.document import Block, Details, Document, Heading, Paragraph, Span
from fairmiss_stats.report.words import counted, joined


def document(run: Run, brief: bool) -> Document:
    found = Findings(run)
    if found.scores and not found.scores.score_facts.has_classes:
        found = found.scores
    facts = found.facts
    prediction = facts.prediction
    name = (
        "linear model"
        if found.regression and prediction.source == "learner" and prediction.name == "logistic"
        else prediction.name
    )
    source = name + ", scored out of fold" * (prediction.source == "learner")
    size = counted(facts.n_rows, "person", "people") if "count" in run.options else counted(facts.n_rows, "row")
    if run.facts["hidden"]["uncounted"]:
        size += " counted"
    subtitle = [
        facts.data,
        size,
        counted(len(facts.levels), "group"),
        f"{'predictions' if found.has_outcome else 'decisions'}: {source}",
    ]
    if facts.design.weights:
        subtitle.append("survey-weighted")
    subject = f"{facts.outcome}{by_horizon(found)}" if found.has_outcome else prediction.name
    title = f"Fairness audit: {subject} by {joined(facts.group)}"
    if not found.has_outcome and found.lowest_ratio is not None:
        summary, body = decisions_answer(found, found.lowest_ratio), _body
    elif found.lead.status == HIDDEN:
        opening: Block = Paragraph(
            [Span("No gap can be shown, because the groups have too few people."), _remedy(run)], "lead"
        )
        summary, body = [opening, *(Paragraph(slip, "warning") for slip in facts.slips)], _body_without_gaps
    else:
        summary, body = answer(leading_view(found), brief), _body
    summary = baseline.with_point(found, slices.with_point(found, summary))
    summary += proxy.calibration_finding(found)
    summary += [*_hidden(found), next_step(advice(leading_view(found)))]
    return Document(title, " · ".join(filter(None, subtitle)), summary, [] if brief else body(found))


def leading_view(found: Findings) -> Findings:
    """With no threshold, or one that flags nobody or everybody, the score leads."""
    score = found.scores
    if score and not score.score_facts.has_classes:
        return score
    return score if score and found.withheld and not score.withheld and score.lead.status != HIDDEN else found


def _remedy(run: Run) -> str:
    if "group_probabilities" in run.options:
        return " To use the probabilities alone, leave out --group."
    return "" if "count" in run.options else " If a row stands for many people, give --count."


def _hidden(found: Findings) -> list[Block]:
    groups, uncounted = (list(map(found.name, found.run.facts["hidden"][key])) for key in ("groups", "uncounted"))
    if not groups:
        return []
    text = (
        f"This report hides rates of {joined(groups, 4)} that are about fewer than {found.facts.min_cell:,} people, or "
        "would give such figures back. "
    )
    text += f"No count or total includes the rows of {joined(uncounted, 4)}. " * bool(uncounted)
    if found.withheld and found.scores and not found.scores.withheld:
        text += "The metrics of the score go with them, and may show under a --threshold that flags more evenly. "
    if "impact" in found.run.tables and not found.rows("impact") and not found.of_scores:
        text += "The impact tables are hidden whole. "
    return [Paragraph([Span("Some figures are hidden. "), text, Span("--min-cell 1", "code"), " shows all."], "note")]


def _body_without_gaps(found: Findings) -> list[Block]:
    notes = methods.notes(found)
    sections: dict[str, list[Block]] = {
        "Gaps": gaps.rates(found),
        "Missing data": _holes(found) if found.n_unusable else [],
        "Notes": [*([notes] if notes.items else []), *holes.suspects(found)],
        "Repeat this audit": repeat(found.run),
    }
    return _headed(sections)


def _body(found: Findings) -> list[Block]:
    missing = bool(found.n_unusable)
    sections: dict[str, list[Block]] = {
        **({"Scores": scores.section(found)} if isinstance(found, ScoreFindings) else _of_predictions(found)),
        **slices.section(found),
        "Against the baseline": baseline.section(found),
        "Could the missing data overturn this?" if missing else "Error bounds": _bounds(leading_view(found)),
        "Group probabilities": proxy.section(found),
        "Had no feature been missing" if found.as_deployed else "The model as deployed": _other_target(found),
        "Missing data": _holes(found) + holes.suspects(found) if missing else [],
        "Weights and balance": [*weights.weights(found), *weights.balance(found)],
        "Multiple imputation": weights.imputations(found),
    }
    notes = methods.notes(found)
    closing: dict[str, list[Block]] = {
        "Assumptions": [methods.assumptions(found)],
        "Methods": [methods.methods_paragraph(found)],
        "Notes": [*([notes] if notes.items else []), *([] if missing else holes.suspects(found))],
        "Repeat this audit": repeat(found.run),
    }
    return [*_headed(sections), *_rehearsal(found.run), *_headed(closing)]


def _of_predictions(found: Findings) -> dict[str, list[Block]]:
    # With no outcome, the impact tables open the report in place of the parity table.
    parity = [] if found.has_outcome else [parity_table(found, brief=False)]
    sections: dict[str, list[Block]] = {
        "Gaps": [*parity, *gaps.by_estimator(found), *explanation(found), *gaps.errors(found), *gaps.rates(found)],
        "Ratios": [*(impact.impact_tables(found) if found.has_outcome else []), *impact.ratios(found)],
        "Scores": [*scores.section(found.scores), *thresholds.section(found)] if found.scores else [],
        "What the unseen outcomes leave open": selective.section(found),
    }
    return {"Scores": [], **sections} if leading_view(found).of_scores else sections


def _headed(sections: dict[str, list[Block]]) -> list[Block]:
    return [block for title, blocks in sections.items() if blocks for block in (Heading(title), *blocks)]


def _bounds(found: Findings) -> list[Block]:
    gap = found.lead
    if not found.n_unusable:
        return [] if found.of_scores else [*ladder.ladder(found, gap), *ladder.error_terms(found)]
    introduction = Paragraph(
        "Any estimate from incomplete data rests on an assumption that the data cannot confirm. The ladder starts "
        "from the estimate of the leading gap, and ends with what can be said with no such assumption."
    )
    return [
        Paragraph(follow_up.INTRODUCTION) if found.facts.follow_up else introduction,
        *ladder.ladder(found, gap),
        *ladder.sensitivity(found, gap),
        *([] if found.of_scores else ladder.every_gap(found)),
        *([] if found.facts.follow_up else ladder.error_terms(found)),
    ]


def _holes(found: Findings) -> list[Block]:
    needed = "outcome, group and prediction" if found.has_outcome else "group and decision"
    if found.facts.features and not found.as_deployed:
        needed += ", and all of the model’s features,"
    less = " A metric that needs less uses more rows." if found.has_outcome and not found.of_scores else ""
    return [
        Paragraph(f"A row is usable if its {needed} are known.{less}"),
        holes.ledger(found),
        *holes.difference_test(found),
        *holes.columns(found),
        *holes.patterns(found),
    ]


def _other_target(found: Findings) -> list[Block]:
    if (other := found.other) is None:
        return []
    more = [] if other.of_scores else [*gaps.rates(other), *impact.impact_tables(other)]
    more += scores.tables(other.scores) if other.scores else []
    if other.n_unusable:
        gap = other.about(found.lead, "gaps", estimator=found.headline)
        more += [*gaps.by_estimator(other), *explanation(other), *ladder.ladder(other, gap)]
        more += [*ladder.every_gap(other), holes.ledger(other), *weights.weights(other)]
        more += weights.imputations(other)
    title = "More on the deployed model" if other.as_deployed else "More on the gaps with nothing missing"
    return [*gaps.by_target(found, other), Details(title, [*more, *gaps.errors(other)])]


def _rehearsal(run: Run) -> list[Block]:
    if "rehearsal" not in run.tables:
        return []
    from fairmiss_stats.report.simulation.rehearsal import section

    return list(section(run))
