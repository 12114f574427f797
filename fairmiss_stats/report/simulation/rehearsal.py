"""The section of an audit's report on its rehearsal."""

from fairmiss_stats.base.run import Run
from fairmiss_stats.report.document import Block, Bullets, Details, Heading, Paragraph
from fairmiss_stats.report.figures.scales import Axis
from fairmiss_stats.report.simulation.figures import by_estimator
from fairmiss_stats.report.simulation.tables import performance_table
from fairmiss_stats.report.words import counted, joined

_LEADING = ("accuracy", "selection_rate", "tpr", "fpr", "mae")
_MOST_GROUPS_DRAWN = 3
_LIMITS = (
    "Missingness that depends on the missing values. The imposed holes depend only on the audit's covariates, so "
    "missing at random holds here by construction. The sensitivity bounds speak to that; a rehearsal cannot.",
    "Rows unlike any complete row. The complete rows stand in for the population, so poor overlap looks better here.",
    "Missingness that the model of the holes does not capture. It is a penalised logistic model, without interactions "
    "between covariates, which favours estimators that assume as much.",
)


def section(run: Run) -> list[Block]:
    rows, facts = run.tables["rehearsal"], run.facts["rehearsal"]
    blocks: list[Block] = [Heading("Rehearsal"), *(Paragraph(note, "note") for note in facts["notes"])]
    rows = rows[rows["n_replicates"] > 0]
    if rows.empty:
        return blocks
    blocks.append(
        Paragraph(
            f"The {counted(facts['n_complete'], 'complete row')} served as a population whose gaps are known. "
            f"They were resampled, given holes like the real ones and audited, {counted(facts['replicates'], 'time')}. "
            "The true gap below is theirs, and is no estimate of the gap in all rows."
        )
    )
    rows = rows.sort_values(["metric", "level"], key=lambda column: column.factorize()[0], kind="stable")
    first = rows["metric"].iloc[0]
    if rows["level"].nunique() <= _MOST_GROUPS_DRAWN:
        leading = rows[rows["metric"].isin(_LEADING)]
        blocks.append(by_estimator(leading, "bias", Axis("Estimate minus true gap", rules=[0])))
    else:
        leading = rows[rows["metric"] == first]
    against = f"Gaps are {joined(rows['level'].unique(), 3, 'or')}, minus {rows['reference'].iloc[0]}."
    blocks.append(
        performance_table(leading, f"{against} Metric: {first}." if leading["metric"].nunique() == 1 else against)
    )
    if len(leading) < len(rows):
        blocks.append(Details("Every metric", [performance_table(rows, against)]))
    unshown = "The deployed target, or the variation" if "deployed" in run.facts["targets"] else "The variation"
    kept = f"{unshown} from training the model again: the audit's predictions are kept."
    return [*blocks, Heading("What a rehearsal cannot show", 3), Bullets([*_LIMITS, kept])]
