"""A comparison without the figures of fewer than `min_cell` people."""

import re
from dataclasses import replace

from fairmiss_stats.base.run import Run

# The only count of a group that a comparison holds. It is given whenever it is under 100.
_RAREST = re.compile(r"Level .* has (?:only )?(\d+) (?:positive|negative) rows, .*", re.DOTALL)


def without_small_cells(run: Run, min_cell: int) -> Run:
    """Only `group_scores` has a group's own rates, and each is of one fold."""
    datasets, thin = [], []
    for dataset in run.facts["datasets"]:
        notes = []
        for note in dataset["notes"]:
            if (found := _RAREST.fullmatch(note)) and int(found[1]) // run.options["folds"] < min_cell:
                thin.append(dataset["name"])
                note = (
                    f"A group has fewer than {min_cell:,} rows of one class in a fold, so the gaps are noisy and too "
                    "large on average, and each group's own scores are hidden."
                )
            notes.append(note)
        datasets.append(dataset | {"notes": notes})
    scores = run.tables["group_scores"]
    tables = {**run.tables, "group_scores": scores[~scores["dataset"].isin(thin)]}
    return replace(run, facts={**run.facts, "datasets": datasets}, tables=tables)
