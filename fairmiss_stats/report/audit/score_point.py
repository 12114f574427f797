"""The first screen's one point about a score: a gap outside its tolerance, and whom the probabilities get wrong."""

from fairmiss_stats.report.audit.findings import Findings, Row, ScoreFindings
from fairmiss_stats.report.document import Span, Text
from fairmiss_stats.report.words import joined

_MOST_NAMES = 3


def score_point(found: Findings) -> Text:
    """Where the score leads the first screen, the gap in AUC has been given already."""
    scores = found.scores
    if scores is None or scores.withheld:
        return ""
    outside = [
        gap
        for gap in scores.rows("gaps", estimator=scores.headline, verdict="outside")
        if not (found.of_scores and gap.metric == "auc")
    ]
    wrong = scores.miscalibrated
    if outside:
        gap = max(outside, key=lambda gap: (gap.metric == "auc", scores.is_sound(gap), abs(gap.estimate)))
        label = (
            "The model ranks some groups better than others"
            if gap.metric == "auc"
            else "A metric of the score is outside its tolerance"
        )
        if wrong:
            label += f", and {'' if gap.metric == 'auc' else 'the model '}is miscalibrated {_whom(scores)}"
        return [Span(f"{label}. "), _outside(scores, gap), f" {_evidence(scores)}" if wrong else ""]
    if not wrong:
        return "" if found.of_scores or found.facts.prediction.source == "learner" else _aucs(scores)
    opening, ranking = _ranking(scores)
    return [Span(f"{opening} miscalibrated {_whom(scores)}. "), _evidence(scores), "" if found.of_scores else ranking]


def _aucs(scores: ScoreFindings) -> Text:
    """Whoever brings a score looks for these, also where nothing is amiss."""
    rates = [rate for rate in scores.rows("rates", metric="auc", estimator=scores.headline) if scores.is_sound(rate)]
    if len(rates) < 2:
        return ""
    ends = min(rates, key=lambda rate: rate.estimate), max(reversed(rates), key=lambda rate: rate.estimate)
    low, high = (f"{scores.estimate(rate, signed=False)} for {scores.name(rate.level)}" for rate in ends)
    return [Span("The AUC "), f"is {low}, and {high}." if len(rates) == 2 else f"runs from {low} to {high}."]


def _outside(scores: ScoreFindings, gap: Row) -> str:
    subject = f"The gap in {scores.label(gap.metric)}, {scores.name(gap.level)} minus {scores.name(gap.reference)},"
    size = f"{scores.estimate(gap)}, which is" if scores.is_sound(gap) else "even in the worst case"
    return f"{subject} is {size} outside the tolerance of {scores.tolerances[gap.metric]:g}."


def _wrong_levels(scores: ScoreFindings) -> list[str]:
    return list(dict.fromkeys(rate.level for rate in scores.miscalibrated))


def _others(scores: ScoreFindings) -> list[str]:
    """The groups that have enough data, and were not found miscalibrated."""
    rates = scores.rows("rates", metric="observed_expected", estimator=scores.headline)
    return [rate.level for rate in rates if scores.is_sound(rate) and rate.level not in _wrong_levels(scores)]


def _whom(scores: ScoreFindings) -> str:
    levels = _wrong_levels(scores)
    if len(levels) == len(scores.facts.levels):
        return "for both groups" if len(levels) == 2 else "for every group"
    if len(levels) > 1 and not _others(scores):
        return "for every group that has enough data"
    return f"for {joined(map(scores.name, levels), _MOST_NAMES)}"


def _ranking(scores: ScoreFindings) -> tuple[str, str]:
    """The words before "miscalibrated", and the figure behind them. They are about the groups that are."""
    levels = _wrong_levels(scores)
    gaps = [gap for gap in scores.judged if gap.level in levels or gap.reference in levels]
    if not all(map(scores.is_sound, gaps)):
        return "The model is", ""
    gap = max(gaps, key=lambda gap: (scores.is_clear(gap), abs(gap.estimate)))
    figure = f" The gap in AUC, {scores.name(gap.level)} minus {scores.name(gap.reference)}, is {scores.estimate(gap)}"
    if all(gap.verdict == "within" for gap in gaps):
        return "The model ranks equally well, but is", f"{figure}, within the tolerance of {scores.tolerance:g}."
    if scores.is_clear(gap):
        return "The model is", f"{figure}."
    return "There is no clear difference in ranking, but the model is", f"{figure}."


def _evidence(scores: ScoreFindings) -> str:
    worst = scores.miscalibrated[0]
    if worst.metric == "observed_expected":
        fault = "too low" if worst.estimate > 1 else "too high"
    else:
        fault = "too close together" if worst.estimate > 1 else "too extreme"
    text = (
        f"For {scores.name(worst.level)} its probabilities are {fault}: the {scores.label(worst.metric)} is "
        f"{scores.estimate(worst, signed=False)}, where 1 is right."
    )
    # To be clearly off in one group, and not clearly off in another, is no difference between them.
    gaps = scores.rows("gaps", metric=worst.metric, estimator=scores.headline)
    pairs = {
        gap.reference if gap.level == worst.level else gap.level: gap
        for gap in gaps
        if worst.level in (gap.level, gap.reference) and scores.is_sound(gap)
    }
    if not pairs:
        return text
    level, gap = max(pairs.items(), key=lambda pair: (scores.is_clear(pair[1]), abs(pair[1].estimate)))
    differs = "which clearly differs" if scores.is_clear(gap) else "and the two do not clearly differ"
    other = scores.estimate(scores.rate(worst.metric, level), signed=False)
    return f"{text} For {scores.name(level)} it is {other}, {differs}."
