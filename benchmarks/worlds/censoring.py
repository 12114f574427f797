"""Times to an event that agree with the outcome at the horizon, and censoring that is informative but at random.

Censoring comes after every other hole. It reads the confounder, the score and the group only as the table shows them,
so given the table's covariates it is independent of the event and its time.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from benchmarks.worlds.covariates import standardized
from benchmarks.worlds.holes import LEAST_UNCENSORED, group_slopes

# Years, and then whole months and whole days, which tie.
HORIZONS = ((5.0, False), (60.0, True), (365.0, True))
CENSORED_SHARES = (0.2, 0.5)
# In horizons. Everyone who is still followed then is censored, which hides no outcome.
END_OF_STUDY = 2


@dataclass(frozen=True)
class FollowUp:
    time: np.ndarray
    status: np.ndarray
    """0 if censored, 1 for the event and 2 for a competing one."""
    horizon: float
    whole: bool
    """Whether times are rounded up to whole units."""

    def until(self, end):
        """An event at the time of censoring is seen."""
        return FollowUp(
            np.minimum(self.time, end), np.where(self.time <= end, self.status, 0), self.horizon, self.whole
        )


def draw_follow_up(rng, traits, population, sample):
    """With no censoring up to the horizon. Events come earlier at a higher score."""
    n, index = len(sample.rows), population.index[sample.rows]
    horizon, whole = HORIZONS[rng.integers(len(HORIZONS))]
    competing = np.zeros(n, bool)
    if "competing events" in traits:
        competing = rng.random(n) < expit(rng.uniform(-2, -0.5) + rng.uniform(-0.8, 0.8) * index)
    power = rng.uniform(0.6, 1.3) * np.exp(0.2 * standardized(sample.score) + rng.uniform(-0.2, 0.2) * index)
    early = (1 - rng.random(n)) ** power
    late = 1 + rng.exponential(1.5, n)
    time = horizon * np.where((sample.outcome == 1) | competing, early, late)
    status = np.where(competing & (sample.outcome == 0), 2, 1)
    return FollowUp(np.ceil(time) if whole else time, status, horizon, whole).until(END_OF_STUDY * horizon)


def censored(rng, follow_up, view, levels):
    """The follow-up as it is seen, and the chance that a row's outcome at the horizon is known (NaN where it is not).

    The chance of staying until t is G ** ((t / horizon) ** shape). G is logistic above a floor. The shape differs by
    group, so hazards are not proportional.
    """
    horizon = follow_up.horizon
    logits = rng.normal(0, 0.6, levels + 1)[view.group] + group_slopes(rng, levels, 1.8)[view.group] * view.index
    logits += group_slopes(rng, levels, 1.5)[view.group] * view.scores["prediction"]
    shape = (rng.uniform(0.8, 1.6) * rng.uniform(0.8, 1.25, levels + 1))[view.group]
    needed = np.minimum(follow_up.time, horizon)
    # A time of censoring that is rounded up reaches t once it has passed t - 1.
    exposure = ((needed - 1 if follow_up.whole else needed) / horizon) ** shape

    def at_horizon(shift):
        return LEAST_UNCENSORED + (0.995 - LEAST_UNCENSORED) * expit(logits + shift)

    def share_at(shift):
        return 1 - np.mean(at_horizon(shift) ** exposure)

    # Where most events come early, the largest shares would leave every row at the floor.
    share = min(rng.uniform(*CENSORED_SHARES), 0.85 * share_at(-50))
    staying = at_horizon(brentq(lambda shift: share_at(shift) - share, -50, 50))
    end = horizon * (rng.exponential(size=len(logits)) / -np.log(staying)) ** (1 / shape)
    end = np.ceil(end) if follow_up.whole else end
    return follow_up.until(end), np.where(end >= needed, staying**exposure, np.nan)
