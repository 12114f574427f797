"""Cross-fitted relative risks of one way in which follow-up ends, in a few intervals of time.

The adaptive model tells the cases from a sample of the time at risk (case-base sampling; Hanley and Miettinen 2009).
Its odds are then proportional to the hazard. A row enters an interval's sample in proportion to the time that it spent
there, so a row that leaves early for another cause biases nothing. Time is measured by the pooled cumulative hazard.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.base.threads import thread_map
from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.data.encoding import Coding
from fairmiss_stats.data.follow_up_times import End, FollowUp
from fairmiss_stats.nuisance.adaptive import fit_adaptive
from fairmiss_stats.nuisance.crossfit import CrossFit
from fairmiss_stats.nuisance.risk_sets import RiskSets, running

_MOST_INTERVALS, _CASES_PER_INTERVAL = 4, 150
_FEWEST_CASES = 20
_BASE_PER_CASE, _SMALLEST_BASE = 4, 4000
_CHANCE_RANGE = (1e-5, 0.995)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Resampled(Covariate):
    """Rows of `source`, some of them repeated. That must not make a measurement look like a code."""

    source: Covariate

    @classmethod
    def of(cls, source: Covariate, rows: np.ndarray) -> _Resampled:
        own = {each.name: getattr(source, each.name) for each in fields(Covariate)}
        return cls(**own | {"values": source.values[rows]}, source=source)

    @cached_property
    def smooth(self) -> Coding:
        return self.source.smooth

    @cached_property
    def levels(self) -> np.ndarray | None:
        return self.source.levels


def relative_risks(
    follow_up: FollowUp, end: End, covariates: Sequence[Covariate], training: np.ndarray, crossfit: CrossFit
) -> tuple[np.ndarray, np.ndarray]:
    """Intervals x rows; and the times at which the intervals after the first begin."""
    rows, n_rows = np.flatnonzero(training), len(training)
    sets = RiskSets.of(follow_up.times[rows], follow_up.ends[rows], end)
    if sets.cases.sum() < _FEWEST_CASES:
        return np.ones((1, n_rows)), np.empty(0)
    wanted = int(np.clip(sets.cases.sum() // _CASES_PER_INTERVAL, 1, _MOST_INTERVALS))
    starts = np.union1d([0], np.quantile(sets.n_outlasted[sets.cases], np.arange(wanted) / wanted, method="lower"))
    name = f"the hazard of {end.name.lower()}"
    sampled, intervals, response = _case_base(sets, starts, np.random.default_rng(derive_seed(crossfit.seed, name)))
    people = rows[sampled]
    inputs: list[Covariate] = [_Resampled.of(each, people) for each in covariates]
    clock = Covariate("(interval)", intervals, len(starts), switch=True)
    inputs += [clock] if len(starts) > 1 else []
    risks = np.empty((len(starts), n_rows))

    def fit_and_predict(fold: int) -> None:
        seed, held = derive_seed(crossfit.seed, name, fold), np.flatnonzero(crossfit.folds == fold)
        others = np.flatnonzero(crossfit.folds[people] != fold)
        model = fit_adaptive(inputs, others, response, binary=True, seed=seed, undersmooth=True)
        for interval in range(len(starts)):
            at = Covariate(clock.name, np.broadcast_to(interval, n_rows), clock.n_levels, switch=True)
            chances = np.clip(model.predict([*covariates, at][: len(inputs)], held), *_CHANCE_RANGE)
            risks[interval, held] = chances / (1 - chances)

    thread_map(fit_and_predict, range(crossfit.n_folds), f"Modelling {name}")
    return risks, sets.times[starts[1:]]


def _case_base(sets: RiskSets, starts: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Each entry's row, its interval, and whether it is a case."""
    ones = np.ones(len(sets.cases))
    clock = running(sets.ending(ones) / sets.at_risk(ones))
    # Among tied cases, each is at risk for half of that time on average.
    exits = np.where(sets.cases, (clock[sets.n_outlasted] + clock[sets.n_at_risk]) / 2, clock[sets.n_at_risk])
    edges, cases = clock[np.append(starts, len(sets.times))], np.flatnonzero(sets.cases)
    exposure = np.clip(exits - edges[:-1, None], 0, np.diff(edges)[:, None]).ravel()
    # A systematic sample, which draws a row more than once where the base is larger than the table.
    size = max(_BASE_PER_CASE * len(cases), _SMALLEST_BASE)
    order = (np.arange(len(starts))[:, None] * len(exits) + rng.permutation(len(exits))).ravel()
    totals = exposure[order].cumsum()
    drawn = order[np.searchsorted(totals, (np.arange(size) + rng.random()) / size * totals[-1])]
    base_intervals, base = np.divmod(drawn, len(exits))
    case_intervals = np.searchsorted(starts, sets.n_outlasted[cases], side="right") - 1
    intervals = np.concatenate([case_intervals, base_intervals]).astype(np.int8)
    return np.concatenate([cases, base]), intervals, np.arange(len(intervals)) < len(cases)
