"""An outcome at a horizon, from each row's follow-up time and the way in which its follow-up ended.

    y = 1   the event came at or before the horizon
    y = 0   a competing event did, or the row was followed to the horizon without an event
    unknown the row was censored before the horizon

At a tie the event comes first, so a row that is censored at time t is known to be free of events through t.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

_SHORT_HORIZON = 100


class End(IntEnum):
    UNRECORDED = -1
    CENSORED = 0
    EVENT = 1
    COMPETING = 2
    REACHED = 3


@dataclass(frozen=True, eq=False)
class FollowUp:
    """`full_times` and `full_ends` are as recorded, beyond the horizon too. The names are levels of the status."""

    full_times: np.ndarray
    full_ends: np.ndarray
    horizon: float
    censored_names: tuple[str, ...] = ()
    competing_names: tuple[str, ...] = ()

    @cached_property
    def ends(self) -> np.ndarray:
        """By the horizon."""
        times, ends = self.full_times, self.full_ends
        reached = (times > self.horizon) | ((times == self.horizon) & (ends == End.CENSORED))
        ends = np.where(reached, End.REACHED, ends)
        # Were the rows beyond the horizon to keep their outcome without a status, short follow-up would be lost more.
        return np.where(np.isnan(times) | (self.full_ends == End.UNRECORDED), End.UNRECORDED, ends).astype(np.int8)

    @cached_property
    def times(self) -> np.ndarray:
        """Up to the horizon; 0 where unrecorded."""
        return np.where(self.recorded, np.minimum(self.full_times, self.horizon), 0.0)

    @property
    def recorded(self) -> np.ndarray:
        return self.ends != End.UNRECORDED

    @property
    def censored(self) -> np.ndarray:
        """Before the horizon."""
        return self.ends == End.CENSORED

    @property
    def outcome(self) -> np.ndarray:
        return np.where(self.recorded & ~self.censored, self.ends == End.EVENT, np.nan)


def horizon_notes(follow_up: FollowUp | None) -> list[str]:
    """A horizon in years, with times in days, is a valid question that nobody meant to ask."""
    if follow_up is None:
        return []
    if follow_up.horizon * _SHORT_HORIZON >= np.median(follow_up.full_times[follow_up.recorded]):
        return []
    return [
        f"Most rows are followed for over {_SHORT_HORIZON} times the horizon of {follow_up.horizon:g}. Check that "
        "--horizon is in the units of the times."
    ]
