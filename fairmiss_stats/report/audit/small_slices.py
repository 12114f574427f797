"""The tables of slices without the figures of fewer than `min_cell` people.

A group's figures in a slice are hidden where any count behind them is small. The whole less the shown slices is the
hidden ones together, so more are hidden, from the smallest, until no count of theirs together is small either.
"""

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.diagnostics import DENOMINATOR
from fairmiss_stats.data.groups import UNKNOWN
from fairmiss_stats.inference.estimate import Status

_SELECTION = "selection_rate"
_NEED_NO_OUTCOME = ["n_rows", DENOMINATOR + _SELECTION]


def telling_slices(gaps: pd.DataFrame, counts: pd.DataFrame, min_cell: int) -> np.ndarray:
    """Along the rows of `slices`. A selection rate tells no outcome, so it can stay where the others go."""
    telling, uses_outcome = np.zeros(len(gaps), dtype=bool), (gaps["metric"] != _SELECTION).to_numpy()
    for level, own in counts.groupby("level"):
        people = _people(own)
        plain = people.loc[:, people.columns.get_level_values("name").isin(_NEED_NO_OUTCOME)]
        in_all = _hidden(plain, np.zeros(len(people), dtype=bool), min_cell)
        with_outcome = _hidden(people, in_all, min_cell)
        hidden = np.where(
            uses_outcome, gaps["slice"].isin(people.index[with_outcome]), gaps["slice"].isin(people.index[in_all])
        )
        telling |= hidden & ((gaps["level"] == level) | (gaps["reference"] == level)).to_numpy()
    return telling


def _people(counts: pd.DataFrame) -> pd.DataFrame:
    """Of one group: slices x counts, with the slices in the order in which they are given up."""
    people = counts.pivot_table("value", "slice", ["target", "name"], sort=False)
    first, *others = counts["target"].unique()
    # Where two targets differ by a few rows, the difference of their rates is those rows' own.
    for other in others:
        for name in {"n_usable", DENOMINATOR + _SELECTION} & {*counts["name"]}:
            people[f"{other} less {first}", name] = (people[other, name] - people[first, name]).abs()
    return people.iloc[np.lexsort([people[first, "n_rows"], people.index != UNKNOWN])]


def _hidden(people: pd.DataFrame, already: np.ndarray, min_cell: int) -> np.ndarray:
    def is_few(counts: np.ndarray) -> np.ndarray:
        return (counts > 0) & (counts < min_cell)

    counts = people.to_numpy()
    hidden = already | is_few(counts).any(axis=1)
    while (helpful := ~hidden & counts[:, is_few(counts[hidden].sum(axis=0))].any(axis=1)).any():
        hidden[helpful.argmax()] = True
    return hidden


def telling_tests(tests: pd.DataFrame, hidden_gaps: pd.DataFrame) -> np.ndarray:
    """A statistic can be solved for a hidden gap that had a say in it."""
    keys = ["target", "metric", "level", "estimator"]
    sound = [status.code for status in Status if status <= Status.MULTIPLICITY]
    had_a_say = hidden_gaps[hidden_gaps["status"].isin(sound) & (hidden_gaps["slice"] != UNKNOWN)]
    return pd.MultiIndex.from_frame(tests[keys]).isin(pd.MultiIndex.from_frame(had_a_say[keys]))
