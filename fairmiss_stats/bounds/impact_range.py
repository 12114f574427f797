"""The range of each impact ratio, r_g / max_h r_h, over every value of the unknown groups and decisions.

r is the selection rate, and h runs over the groups that hold somebody. Two minima commute, so the low end is
the least over h of the least r_g / r_h. For one pair, the rejected go to g and the selected to h where they can.
That leaves the u people of unknown decision who could be in either. With y of them selected in h,

    r_g / r_h = a / (n + u - y) * (b + f + y) / (b + y)

where g has a selected among n, and h has b selected and f rejected. Its logarithm is convex in y, and least at
b + y = sqrt(f^2 + f (n + u + b)) - f. The high end involves all comparators at once: see `impact_best_case`.
"""

from dataclasses import dataclass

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


def impact_range(applicants: Applicants) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By group: the lowest ratio, the highest, and whether the highest is exact. The lowest always is.

    Assignments that give 0/0 are ignored. The ends are NaN if all are, and for a group with nobody known. A range
    that is not exact still holds every assignment.
    """
    applicants = _settled(applicants)
    low, high = np.full((2, len(applicants.known)), np.nan)
    exact = np.ones(len(low), dtype=bool)
    reachable = applicants.known + applicants.allowed.T @ applicants.loose
    for group in np.flatnonzero(applicants.known.any(axis=1)).tolist():
        low[group] = _lowest(applicants, group)
        if reachable[group, [_SELECTED, _UNDECIDED]].any():
            high[group], exact[group] = best_case(_contest(applicants, group), applicants.whole)
            # Where no other group can have anybody selected, the ratio is 1 throughout.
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


def _lowest(applicants: Applicants, group: int) -> float:
    """The least ratio to another group with somebody selected; NaN if there can be none."""
    known, loose, allowed = applicants.known, applicants.loose, applicants.allowed
    mine = allowed[:, group]
    others = np.arange(len(known)) != group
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


def _contest(applicants: Applicants, group: int) -> Contest:
    """What is left to choose once every move that can only raise the group's ratio is made."""
    known, loose, allowed = applicants.known, applicants.loose, applicants.allowed
    mine = allowed[:, group]
    rivals = np.arange(len(known)) != group
    return Contest(
        selected=known[group, _SELECTED] + known[group, _UNDECIDED] + loose[mine, _SELECTED].sum(),
        rejected=known[group, _REJECTED],
        rival_selected=known[rivals, _SELECTED],
        rival_size=known[rivals].sum(axis=1),
        allowed=allowed[:, rivals],
        loose_selected=loose[:, _SELECTED] * ~mine,
        loose_rejected=loose[:, _REJECTED] + loose[:, _UNDECIDED] * ~mine,
        contested=loose[:, _UNDECIDED] * mine,
    )
