"""What a report says of a follow-up."""

from fairmiss_stats.auditing.facts import FollowUpFacts
from fairmiss_stats.report.audit.disagreement import disagreements
from fairmiss_stats.report.audit.findings import Findings, Row
from fairmiss_stats.report.audit.vocabulary import gap_name
from fairmiss_stats.report.document import Span, Text
from fairmiss_stats.report.words import counted

INTRODUCTION = (
    "The chased rows are a random sample of the incomplete ones, so the estimate needs no assumption about why values "
    "were missing. Only the rows that were chased and not found need one, and the bounds show how much rests on it."
)


def _found(counts: FollowUpFacts) -> str:
    return f"all but {counts.n_not_found:,} were found" if counts.n_not_found else "all were found"


def follow_up_point(found: Findings, gap: Row, counts: FollowUpFacts) -> Text:
    label = Span(f"Of {counted(counts.n_planned, 'incomplete row')}, {counts.n_chosen:,} were chased at random, ")
    text = f"and {_found(counts)}. "
    if counts.n_not_found and not found.is_exact(gap):
        text += "The estimate assumes only that those are like the rows that were found."
    elif found.is_exact(gap):
        text += "This gap needs none of the values that are still missing."
    else:
        text += "The estimate holds however the values went missing."
    for own, usual in (pair for pair in disagreements(found) if pair[1].estimator == "aipw"):
        text += (
            f" For {gap_name(found, own)}, the follow-up gives {found.estimate(own)}{found.points}, whereas "
            f"a correction without it gives {found.value(usual.estimate, usual.metric, signed=True)}."
        )
    return [label, text]


def assumptions(counts: FollowUpFacts) -> dict[str, str]:
    items = {
        "Follow-up": "The rows were chased as the plan chose them, and what was found is the value that was missing."
    }
    if counts.n_not_found:
        items["Rows not found"] = (
            "They are like the found rows that lacked the same roles, and agree in the group and classes that every "
            "row has. No data can confirm this; the bounds show how much rests on it."
        )
    return items


def methods(counts: FollowUpFacts) -> str:
    text = (
        f"Of {counted(counts.n_planned, 'incomplete record')}, we followed up a random sample of {counts.n_chosen:,} "
        f"with known probabilities, and {_found(counts)}. Gaps were estimated by two-phase weighting within the "
        "sample’s strata (Hansen and Hurwitz 1946), with variances for both phases."
    )
    if counts.n_not_found:
        text += " Records that were not found were adjusted for within weighting classes."
    if counts.n_turned_up:
        text += f" The values of {counted(counts.n_turned_up, 'record')} completed outside the sample were not used."
    return text
