"""Curves along a score, without the outcomes of fewer than `min_cell` people.

Each threshold, and each edge of a calibration bin, cuts a group's usable people in two and tells how many on each side
are positive. Any two cuts can be subtracted. So a cut is shown only if it lies 0, or at least `min_cell`, people from
every other that is: first the two ends and the chosen threshold, then the bins' edges, then the other thresholds.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.facts import AuditFacts
from fairmiss_stats.base.run import Run
from fairmiss_stats.report.audit.denominators import counts


def telling_curves(
    run: Run, facts: AuditFacts, hidden: set[str], min_cell: int
) -> tuple[np.ndarray, set[tuple[str, float]]]:
    """The rows of `calibration` to hide, and the (level, threshold) pairs, in the leading target. The `hidden` groups
    lose all but the chosen threshold, whose figures are those of `rates`."""
    assert facts.scores is not None
    calibration, thresholds = run.tables["calibration"], run.tables["thresholds"]
    bins, pairs = np.zeros(len(calibration), dtype=bool), set()
    leading = thresholds[thresholds["target"] == facts.leading_target].drop_duplicates(["level", "threshold"])
    for level, n_usable in counts(run, "n_usable")[facts.leading_target].items():
        flagged = leading[leading["level"] == level].set_index("threshold")["n_flagged"]
        chosen = flagged.index == facts.scores.threshold
        shown, others = [0, n_usable, *flagged[chosen]], flagged[~chosen]
        own = np.flatnonzero((calibration["target"] == facts.leading_target) & (calibration["level"] == level))
        above = n_usable - calibration["n_rows"].to_numpy()[own].cumsum()
        lost = _too_near(above[:-1], shown, min_cell)
        # An edge is lost with the bins on both its sides, since the rest give their sum.
        bins[own] = np.append(lost, False) | np.append(False, lost) | (level in hidden)
        pairs |= {(level, each) for each in others.index[_too_near(others, shown, min_cell) | (level in hidden)]}
    return bins, pairs


def _too_near(cuts: Iterable[int], shown: list[int], min_cell: int) -> np.ndarray:
    """Cuts are numbers of people above. Those that are not too near join the `shown`."""
    near = []
    for cut in cuts:
        near.append(any(0 < abs(cut - other) < min_cell for other in shown))
        if not near[-1]:
            shown.append(cut)
    return np.array(near, dtype=bool)


def of_leading_target(table: pd.DataFrame, facts: AuditFacts) -> pd.DataFrame:
    """Between two cuts, the targets can differ by a few rows however many they differ by in all."""
    return table[table["target"] == facts.leading_target]
