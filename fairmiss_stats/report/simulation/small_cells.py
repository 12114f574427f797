"""A simulation without the figures of fewer than `min_cell` real people."""

from dataclasses import replace

from fairmiss_stats.base.run import Run
from fairmiss_stats.report.words import joined


def without_small_cells(run: Run, min_cell: int) -> Run:
    """On real data the truth is the groups' own rates. `fewest_rows` has the size of each group's rarest class."""
    tables, notes, experiments = dict(run.tables), list(run.facts["notes"]), []
    for experiment in run.facts["experiments"]:
        experiments.append({name: value for name, value in experiment.items() if name != "fewest_rows"})
        if small := [level for level, count in experiment.get("fewest_rows", {}).items() if count < min_cell]:
            for name, table in tables.items():
                about = table["level"].isin(small) | table["reference"].isin(small)
                tables[name] = table[~(about & (table["experiment"] == experiment["name"]))]
            notes.append(
                f"In {experiment['name']}, the gaps of {joined(small)} are hidden, to protect the figures of fewer "
                f"than {min_cell:,} people."
            )
    return replace(run, tables=tables, facts={**run.facts, "notes": notes, "experiments": experiments})
