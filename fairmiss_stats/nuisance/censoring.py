"""The doubly robust outcome at a horizon h under censoring (Robins and Rotnitzky 1992).

With G(u | V) the chance of staying uncensored through u, Q(u, V) that of the event by h for a row that is free of
events at u, R the mark of a known outcome, T the time followed up to h, and M the censoring martingale,

    y~ = R y / G(T-) + integral of Q(u) / G(u) dM(u)

Its mean is that of y if either G or Q is right. Q is held constant from each of a few censoring times t_j to the next,
which costs nothing where G is right. Then, with W = 1 / G(. -) and J the last j with t_j <= T,

    y~ = Q_0 + sum over 0 < j <= J of W(t_j) (Q_j - Q_j-1) + R W(T) (y - Q_J)

`augmentation` computes m + (R / pi) (y - m) at every stage. That is y~ for pi = G(T-) and the effective mean
m = (y~ - R W y) / (1 - R W). G and Q come from the cause-specific hazards, each with a baseline for each group.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.data.follow_up_times import End, FollowUp
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.nuisance.censoring_cox import LEAST_CHANCE
from fairmiss_stats.nuisance.crossfit import CrossFit
from fairmiss_stats.nuisance.relative_risks import relative_risks
from fairmiss_stats.nuisance.risk_sets import CumulativeHazard, RiskSets
from fairmiss_stats.nuisance.stages import Step

_CELLS = 24
_LARGEST_WEIGHT = 100
"""Beyond it overlap has failed, and the estimate rests on Q."""
_THINNED_BELOW = 0.99


@dataclass(frozen=True, eq=False)
class Censoring:
    """Along all rows. `hazard` is G(T-) where the outcome is known. For a censored row it is G(h-), which no estimate
    reads and by which overlap is judged. `values` are y~, NaN where the step was not reached; `effective` is m;
    and `expected` is Q at the time of censoring, or m for the other rows, where that is a mean of Q."""

    hazard: np.ndarray
    values: np.ndarray
    effective: np.ndarray
    expected: np.ndarray


def fit_censoring(sample: Sample, step: Step, earlier: Sequence[np.ndarray], crossfit: CrossFit) -> Censoring:
    """`earlier` are the hazards of the steps before, of those that may depend on how follow-up ended."""
    follow_up, n_rows = step.stage.follow_up, len(step.reached)
    assert follow_up is not None
    weights, training = step.weights(earlier), step.reached
    if earlier and training.any():
        # Sampling in proportion to the weights takes the place of weighted fits.
        draws = np.random.default_rng(derive_seed(crossfit.seed, "censoring")).random(n_rows)
        training = training & (draws * np.quantile(weights[training], _THINNED_BELOW) < weights)
    causes = (End.CENSORED, End.EVENT, End.COMPETING)
    models = [relative_risks(follow_up, end, step.given, training, crossfit) for end in causes]
    found = Censoring(np.ones(n_rows), np.full(n_rows, np.nan), np.zeros(n_rows), np.zeros(n_rows))
    for rows in (rows[step.reached[rows]] for rows in sample.members):
        times, ends = follow_up.times[rows], follow_up.ends[rows]
        hazards = [
            CumulativeHazard.of(RiskSets.of(times, ends, end), weights[rows], risks[:, rows], edges)
            for end, (risks, edges) in zip(causes, models, strict=True)
        ]
        for name, values in vars(_in_group(follow_up, rows, *hazards)).items():
            getattr(found, name)[rows] = values
    return found


def _in_group(
    follow_up: FollowUp,
    rows: np.ndarray,
    censoring: CumulativeHazard,
    event: CumulativeHazard,
    competing: CumulativeHazard,
) -> Censoring:
    times, censored, y = follow_up.times[rows], follow_up.censored[rows], follow_up.ends[rows] == End.EVENT
    if not censored.any():
        return Censoring(np.ones(len(rows)), y, y, y)

    def weight(time: np.ndarray | float) -> np.ndarray:
        return np.exp(np.minimum(censoring.before(time), np.log(_LARGEST_WEIGHT)))

    own = weight(times)
    # Backwards from the horizon, where Q is 0. `integral` is that of Q dW up to T.
    risk, at_exit, integral, later_weight = np.zeros(len(rows)), np.zeros(len(rows)), np.zeros(len(rows)), own
    later_start, later = np.inf, [each.through(follow_up.horizon) for each in (event, competing)]
    for start, middle in reversed(_cells(times[censored], censoring.times)):
        now = [each.through(middle) for each in (event, competing)]
        of_event, of_either = later[0] - now[0], later[0] - now[0] + later[1] - now[1]
        ending = -np.expm1(-of_either)
        risk = ending * of_event / np.maximum(of_either, 1e-300) + (1 - ending) * risk
        start_weight = np.minimum(weight(start), own)
        integral += risk * (later_weight - start_weight)
        at_exit = np.where(times < later_start, risk, at_exit)
        later, later_start, later_weight = now, start, start_weight
    values = own * np.where(censored, at_exit, y) - integral
    mean_risk = np.divide(integral, own - 1, out=at_exit.copy(), where=own > 1 + 1e-9)
    to_horizon = np.maximum(np.exp(-censoring.before(follow_up.horizon)), LEAST_CHANCE)
    return Censoring(
        np.where(censored, to_horizon, 1 / own),
        values,
        np.where(censored, values, mean_risk),
        np.where(censored, at_exit, mean_risk),
    )


def _cells(times: np.ndarray, distinct: np.ndarray) -> list[tuple[float, float]]:
    """The first and the median censoring time of each cell. Few distinct times get a cell each, and Q is then exact."""
    if len(distinct) <= _CELLS:
        return list(zip(distinct, distinct, strict=True))
    times = np.sort(times)
    firsts = np.unique(np.searchsorted(times, times[np.arange(_CELLS) * len(times) // _CELLS]))
    return [(cell[0], cell[len(cell) // 2]) for cell in np.split(times, firsts[1:])]
