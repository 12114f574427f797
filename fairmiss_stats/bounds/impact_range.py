"""The range of each impact ratio, r_g / max_h r_h, over every value of the unknown groups and decisions.

r is the selection rate, and h runs over the comparators that hold somebody. Two minima commute, so the low end is
the least over h of the least r_g / r_h. For one pair, the rejected go to g and the selected to h where they can.
That leaves the u people of unknown decision who could be in either. With y of them selected in h,

    r_g / r_h = a / (n + u - y) * (b + f + y) / (b + y)

where g has a selected among n, and h has b selected and f rejected. Its logarithm is convex in y, and least at
b + y = sqrt(f^2 + f (n + u + b)) - f. The high end involves all comparators at once: see `impact_best_case`.
"""

from dataclasses import dataclass, replace

import numpy as np

from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.bounds.impact_best_case import Contest, best_case

_REJECTED, _SELECTED, _UNDECIDED = range(3)


@dataclass(frozen=True)
class Applicants:
    """Counts, or total weights, in three columns: not selected, selected, decision unknown."""

    known: np.ndarray  # groups x 3
    loose: np.ndarray  # patterns x 3, for people whose group is unknown
    allowed: np.ndarray  # patterns x groups: the groups that each pattern can be in
    whole: bool  # people move whole; survey weights are divisible


def impact_range(applicants: Applicants, comparators: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By group: the lowest ratio, the highest, and whether the highest is exact. The lowest always is.

    Only groups in the mask `comparators` can be the denominator, so another's ratio may pass 1 or be infinite.
    Assignments that give 0/0, or leave every comparator empty, are ignored. The ends are NaN if all are, and for
    a group with nobody known. A range that is not exact still holds every assignment.
    """
    applicants = _settled(applicants)
    comparators = np.asarray(comparators, dtype=bool)
    low, high = np.full((2, len(comparators)), np.nan)
    exact = np.ones(len(comparators), dtype=bool)
    reachable = applicants.known + applicants.allowed.T @ applicants.loose
    if not reachable[comparators].any():
        return low, high, exact
    for group in np.flatnonzero(applicants.known.any(axis=1)).tolist():
        low[group] = _lowest(applicants, comparators, group)
        if reachable[group, [_SELECTED, _UNDECIDED]].any():
            high[group], exact[group] = _highest(applicants, comparators, group)
            # Where no other comparator can have anybody selected, the ratio is 1 or infinite throughout.
            low[group] = np.fmin(low[group], high[group])
        else:
            high[group] = low[group]
    return low, high, exact


def _settled(applicants: Applicants) -> Applicants:
    """The same people, with every pattern left holding somebody and allowing at least two groups."""
    known, allowed = np.asarray(applicants.known, dtype=float), np.asarray(applicants.allowed, dtype=bool)
    loose = np.asarray(applicants.loose, dtype=float)
    choices, held = allowed.sum(axis=1), loose.any(axis=1)
    if (held & (choices == 0)).any():
        raise FairmissError("Some people of unknown group can be in no group. Allow each pattern at least one.")
    known = known + allowed[choices == 1].T @ loose[choices == 1]
    free = held & (choices > 1)
    return Applicants(known, loose[free], allowed[free], applicants.whole)


def _lowest(applicants: Applicants, comparators: np.ndarray, group: int) -> float:
    """The least ratio to another comparator with somebody selected; NaN if there can be none."""
    known, loose, allowed = applicants.known, applicants.loose, applicants.allowed
    mine = allowed[:, group]
    others = comparators & (np.arange(len(known)) != group)
    theirs = allowed[:, others]
    undecided = loose[:, _UNDECIDED]
    u = (undecided * mine) @ theirs
    n = known[group].sum() + loose[mine, _REJECTED].sum() + (undecided * mine) @ ~theirs
    b = known[others, _SELECTED] + known[others, _UNDECIDED] + (loose[:, _SELECTED] + undecided * ~mine) @ theirs
    f = known[others, _REJECTED]
    y = np.sqrt(f * (f + n + u + b)) - f - b
    if applicants.whole:
        y = np.stack([np.floor(y), np.floor(y) + 1])
    y = np.clip(y, 0, u)
    with np.errstate(invalid="ignore"):
        rate = (b + y) / (b + f + y)
    if not applicants.whole:
        # Any weight at all, once selected, gives an empty group a rate of 1.
        rate[(f == 0) & (u > 0)] = 1
    defined = rate > 0
    ratios = (known[group, _SELECTED] / (n + (u - y)))[defined] / rate[defined]
    return ratios.min() if ratios.size else np.nan


def _highest(applicants: Applicants, comparators: np.ndarray, group: int) -> tuple[float, bool]:
    """The greatest ratio of a group that can have somebody selected, and whether it is exact."""
    if applicants.known[comparators].any():
        return best_case(_contest(applicants, comparators, group), applicants.whole)
    if not applicants.whole:
        return best_case(_contest(applicants, comparators, group), whole=False)[0], False
    # A ratio needs somebody in a comparator, so try each person who could be the first.
    ends = []
    for pattern, first in np.argwhere(applicants.allowed & comparators):
        for decision in np.flatnonzero(applicants.loose[pattern]):
            known, loose = applicants.known.copy(), applicants.loose.copy()
            known[first, decision] += 1
            loose[pattern, decision] -= 1
            contest = _contest(replace(applicants, known=known, loose=loose), comparators, group)
            ends.append(best_case(contest, whole=True) if contest.selected + contest.most_taken else (0.0, True))
    return max(ends)


def _contest(applicants: Applicants, comparators: np.ndarray, group: int) -> Contest:
    """What is left to choose once every move that can only raise the group's ratio is made."""
    known, loose, allowed = applicants.known, applicants.loose, applicants.allowed
    mine = allowed[:, group]
    rivals = comparators & (np.arange(len(known)) != group)
    # The selected join the group if they can, or else one that is no comparator.
    trapped = ~allowed[:, ~rivals].any(axis=1)
    return Contest(
        selected=known[group, _SELECTED] + known[group, _UNDECIDED] + loose[mine, _SELECTED].sum(),
        rejected=known[group, _REJECTED],
        ceiling=1.0 if comparators[group] else np.inf,
        rival_selected=known[rivals, _SELECTED],
        rival_size=known[rivals].sum(axis=1),
        allowed=allowed[:, rivals],
        loose_selected=loose[:, _SELECTED] * trapped,
        loose_rejected=loose[:, _REJECTED] + loose[:, _UNDECIDED] * ~mine,
        contested=loose[:, _UNDECIDED] * mine,
    )
