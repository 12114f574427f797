"""Where the corrected estimators disagree, and what that suggests."""

from fairmiss_stats.report.audit.findings import Findings, Row
from fairmiss_stats.report.audit.vocabulary import gap_name
from fairmiss_stats.report.document import Block, Heading, Paragraph


def disagreements(found: Findings) -> list[tuple[Row, Row]]:
    """For each other corrected estimator, its clearest difference from the headline, if it leaves that interval."""
    clearest = []
    for name in found.estimators:
        if name not in ("complete_case", found.headline):
            pairs = [(gap, found.about(gap, "gaps", estimator=name)) for gap in found.judged if found.is_sound(gap)]
            apart = [
                (gap, other)
                for gap, other in pairs
                if other and (other.estimate < gap.conf_low or other.estimate > gap.conf_high)
            ]
            clearest += sorted(apart, key=lambda pair: _distance(*pair))[-1:]
    return clearest


def _distance(gap: Row, other: Row) -> float:
    return abs(gap.estimate - other.estimate) / max(gap.conf_high - gap.conf_low, 1e-12)


def scores_again(found: Findings) -> bool:
    """Whether `mi` can fill in features and ask the model afresh."""
    holes = any(row.role == "feature" for row in found.rows("missingness"))
    return holes and found.target == "complete_data" and found.facts.prediction.source != "column"


def explanation(found: Findings) -> list[Block]:
    blocks: list[Block] = []
    for gap, other in disagreements(found):
        seen = (
            f"For the gap in {gap_name(found, gap)}, {other.estimator} gives {found.estimate(other)}, outside the "
            f"interval of {gap.estimator}, {found.estimate(gap)}. "
        )
        if found.facts.follow_up:
            reason = f"{other.estimator} takes values to be missing at random, which the chased rows put in doubt."
            reason += "" if found.all_found else " Or else the rows that were not found differ from those that were."
        else:
            reason = _about_mi(found) if other.estimator == "mi" else _about_ipw(found)
        blocks.append(Paragraph(seen + reason))
    return [Heading("Why the estimators disagree", 3), *blocks] if blocks else []


def _about_mi(found: Findings) -> str:
    return (
        "Both use what was seen of an incomplete row. But mi rests on its imputation model, which is linear and can "
        f"miss curves and interactions, whereas {found.headline} corrects its own by weighting. If they differ much, "
        "ask why the values are missing: they may not be missing at random."
    )


def _about_ipw(found: Findings) -> str:
    if found.facts.propensity in (None, "logistic"):
        return (
            "The weights of ipw come from a logistic model of main effects, which misses curvature and interactions "
            f"in what makes a row usable, and cannot use a feature that has holes. {found.headline} does not rest on "
            "that model alone. A few large weights can also pull ipw away."
        )
    return f"ipw rests on its weights alone, and a few large or wrong ones can pull it away from {found.headline}."
