"""Statuses as the sentences in the tables' `note` columns. Nothing reads these: code branches on the status."""

import numpy as np

from fairmiss_stats.inference.estimate import Estimate, Status
from fairmiss_stats.inference.overlap import FEWEST_EFFECTIVE_ROWS, FEWEST_IN_DENOMINATOR

NO_TOLERANCE = "No verdict without a tolerance."
WITHHELD = "No verdict: the predictions seem not to be those that were meant."
OVER_ZERO = "The reference's rate is 0, so the ratio has no estimate."
HELD = "Held at the edge of the worst case, which the estimate passed."
MULTIPLICITY = "By itself it is outside the tolerance, but not once the other comparisons are allowed for."
BY_WORST_CASE = "The verdict holds whatever the missing values are: it is that of the worst case's confidence interval."


def status_notes(estimate: Estimate) -> np.ndarray:
    notes = np.full(estimate.status.shape, "", dtype=object)
    for group, at in np.argwhere(estimate.status != Status.OK):
        notes[group, at] = _sentence(estimate, group, at)
    return notes


def status_codes(status: np.ndarray) -> np.ndarray:
    return np.array([each.code for each in Status], dtype=object)[status]


def _sentence(estimate: Estimate, group: int, at: int) -> str:
    level, among, figure = (
        repr(estimate.levels[group]),
        estimate.family.metrics[at].among,
        estimate.shortfall[group, at],
    )
    match estimate.status[group, at]:
        case Status.UNDEFINED:
            return f"Undefined: {level} has no usable {among if figure else 'rows'}."
        case Status.NEVER_SEEN:
            return f"Overlap fails in {level}: {figure:.1%} of the rows that could count are of a kind never usable."
        case Status.POOR_OVERLAP:
            share = f"{figure:.1%} of the rows that could count"
            return f"Overlap fails in {level}: {share} have under a 1% chance of being usable."
        case Status.WIDENED:
            return (
                f"A few rows of {level} lack overlap, so its interval is widened by {100 * figure:.2g} points for them."
            )
        case Status.FEW_CHASED:
            return f"No interval: the follow-up found under {FEWEST_IN_DENOMINATOR} rows of {level}."
        case Status.AMBIGUOUS:
            return "No interval: the data leave open how the values went missing."
        case Status.UNSTABLE:
            if estimate.family.names[at] == "calibration_slope":
                return f"Undefined: no finite slope fits the scores of {level}."
            return "Undefined: the weights are too unstable to estimate it."
        case Status.SINGLE_UNIT:
            return f"The usable rows of {level} are a single sampling unit, so their variance is unknown."
        case Status.NO_VARIATION:
            return f"No interval: the usable rows of {level} do not vary."
    size = int(figure + 1e-9)
    # An AUC that stands alone has no other metric to give the size of the whole group.
    whole = estimate.sizes[group].max() if len(estimate.family.metrics) > 1 else np.inf
    if among != "rows" and figure == estimate.sizes[group, at] < min(FEWEST_IN_DENOMINATOR, whole):
        return f"{level} has an effective sample size of {size} in its {among}, under {FEWEST_IN_DENOMINATOR}."
    return f"{level} has an effective sample size of {size}, under {FEWEST_EFFECTIVE_ROWS}."
