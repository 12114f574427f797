"""Columns that were written during or after follow-up, and empty outcomes that look like censoring.

A column that restates the time or the status is not known at baseline. As a feature it gives the outcome away, and as
a covariate it makes censoring seem certain for some rows and impossible for the others.
"""

import shlex
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.data.codebook import as_numbers, is_numeric
from fairmiss_stats.data.covariates import has_infinity, with_times_read
from fairmiss_stats.data.follow_up_times import End, FollowUp

RESTATES_TIME = "restates the follow-up time"
RESTATES_STATUS = "tells how follow-up ended"
OTHER_STATUS = "seems to be the status of another endpoint"
WRITTEN_LATER = (RESTATES_TIME, RESTATES_STATUS, OTHER_STATUS)
_ROWS_JUDGED = 20_000
_FEWEST_ROWS = 20
_RANK_CORRELATION = 0.9
"""A baseline covariate would need a hazard ratio of about 13 for each standard deviation to reach it."""
_SHARE_EQUAL, _FEWEST_EQUAL_VALUES = 0.3, 15
_PAIR_EXPLAINS = 0.98
_STATUS_CORRELATION = 0.3
_LOG_CHANCE = np.log(1e-9)
_STRAYS, _SHARED, _MOST_ROWS = 0.005, 0.1, 0.5
_EXCESS_EMPTY = 3
"""In standard errors."""
_WINDOWS, _DRIFT = np.array([40, 160]), 0.2
"""In rows with an outcome; and three standard errors of the difference in their shares of events."""
_MOST_EVENTS, _RISE_IN_EVENTS = 0.7, 1.25
"""Were all late rows events, and as often seen, events would rise by more than 1 / 0.7."""


def written_later(frame: pd.DataFrame, names: Iterable[Any], follow_up: FollowUp) -> dict[Any, str]:
    """Why each of these columns is not a baseline one."""
    rows = np.flatnonzero(follow_up.recorded)
    if len(rows) > _ROWS_JUDGED:
        rows = np.sort(np.random.default_rng(0).choice(rows, _ROWS_JUDGED, replace=False))
    times, ends = follow_up.full_times[rows], follow_up.full_ends[rows]
    columns = {name: with_times_read(frame[name].iloc[rows]) for name in sorted(names, key=str)}
    numbers = {name: as_numbers(each) for name, each in columns.items() if is_numeric(each) and not has_infinity(each)}
    clocks = [name for name, values in numbers.items() if _restates(values, times, ends == End.CENSORED)]
    found = dict.fromkeys([*clocks, *_exits(numbers, clocks, times)], RESTATES_TIME)
    codes = {name: _codes(each) for name, each in columns.items() if name not in found}
    kinds = [ends == End.CENSORED, ends == End.EVENT, follow_up.ends[rows] == End.EVENT, follow_up.censored[rows]]
    found |= {name: RESTATES_STATUS for name, each in codes.items() if any(_marks(each, kind) for kind in kinds)}
    # An endpoint that has its own time has its own status, and that is the flag most like this endpoint's.
    flags = {
        name: abs(_correlation(each, ends == End.EVENT))
        for name, each in codes.items()
        if name not in found and each.max(initial=0) == 1
    }
    n_endpoints = sum(not abs(_correlation(numbers[name], times)) > _PAIR_EXPLAINS for name in clocks)
    likest = sorted(flags, key=lambda name: -flags[name])[:n_endpoints]
    return found | {name: OTHER_STATUS for name in likest if flags[name] > _STATUS_CORRELATION}


def _codes(column: pd.Series) -> np.ndarray:
    try:
        return pd.factorize(column, use_na_sentinel=False)[0]
    except TypeError:  # Its cells are lists or the like.
        return np.zeros(len(column), dtype=np.intp)


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    both = ~np.isnan(first + second)
    first, second = first[both], second[both]
    if len(first) < _FEWEST_ROWS or not (first.std() and second.std()):
        return 0.0
    return float(np.corrcoef(first, second)[0, 1])


def _restates(values: np.ndarray, times: np.ndarray, censored: np.ndarray) -> bool:
    """Another endpoint's time is this one's in the rows that had neither event. A date of entry falls as the time
    rises, and is a baseline column."""
    equal = censored & (values == times)
    if equal.sum() > _SHARE_EQUAL * censored.sum() and len(np.unique(times[equal])) >= _FEWEST_EQUAL_VALUES:
        return True
    known = ~np.isnan(values)
    ranks = (pd.DataFrame({0: values[rows], 1: times[rows]}).rank().to_numpy() for rows in (known, known & censored))
    return any(_correlation(*each.T) > _RANK_CORRELATION for each in ranks)


def _exits(numbers: dict[Any, np.ndarray], clocks: list[Any], times: np.ndarray) -> list[Any]:
    """Dates or ages at the end of follow-up: the time is such a column less another."""
    names = [name for name in numbers if name not in clocks]
    if len(names) < 2 or len(times) < _FEWEST_ROWS:
        return []
    matrix = np.column_stack([*(numbers[name] for name in names), times])
    table = pd.DataFrame(matrix).corr(min_periods=_FEWEST_ROWS).to_numpy()
    between, own = table[:-1, :-1], table[:-1, -1]
    with np.errstate(divide="ignore", invalid="ignore"):
        slopes = (own[:, None] - between * own) / (1 - between**2)
        explained = slopes * own[:, None] + slopes.T * own
    # Each must be needed: where censoring is at one date, the entry alone all but gives the time.
    needed = 1 - explained < (1 - own**2) / 10
    differences = (explained > _PAIR_EXPLAINS) & needed & (slopes > 0) & (slopes.T < 0) & (between**2 < 1 - 1e-9)
    return [name for name, found in zip(names, differences.any(axis=1), strict=True) if found]


def _marks(codes: np.ndarray, kind: np.ndarray) -> bool:
    """Whether the rows of this kind have one value that most other rows lack, as the living have no cause of death.

    A baseline flag can be such a column only if it all but rules the kind out, and is the rule among the other rows."""
    if min(kind.sum(), (~kind).sum()) < _FEWEST_ROWS:
        return False
    usual = codes == np.bincount(codes[kind]).argmax()
    if np.mean(~usual[kind]) > _STRAYS or np.mean(usual[~kind]) > _SHARED:
        return False
    return bool(kind.sum() * np.log(usual.mean()) < _LOG_CHANCE)


def signs_of_censoring(frame: pd.DataFrame, names: Iterable[Any], outcome: np.ndarray) -> str | None:
    """What to tell the user where the empty outcomes look censored. Only an event can be seen before the horizon, so
    some column then has a range in which many outcomes are empty and all the others are of one class."""
    empty = np.isnan(outcome)
    if empty.all() or not empty.any():
        return None
    names = sorted((name for name in names if frame[name].dtype.kind in "iufmM"), key=str)
    biased = "They are then not missing at random, and every estimate that needs the outcome is biased."
    for name in names:
        values = as_numbers(frame[name])
        if _is_follow_up_time(values, outcome) or _splits_at_horizon(values, outcome):
            return (
                f"The empty outcomes look like censoring: they gather at a small {str(name)!r}, where only one class "
                f"is ever seen. {biased} Give --time {shlex.quote(str(name))} --horizon T, with T the time at which "
                "the outcome is judged."
            )
    for name in names:
        values = as_numbers(frame[name])
        if any(_is_entry(sign * values, outcome, event) for sign in (1, -1) for event in (0, 1)):
            return (
                f"The empty outcomes look like censoring: past some value of {str(name)!r} only one class is ever "
                f"seen, as when late entrants cannot be followed for long enough. {biased} Add each row’s follow-up "
                "time to the table, and give --time COL --horizon T."
            )
    return None


def _is_follow_up_time(values: np.ndarray, outcome: np.ndarray) -> bool:
    """Up to the largest value that an empty row has, the outcomes that are seen are all of one class."""
    empty = np.isnan(outcome)
    cut = np.fmax.reduce(values[empty])
    early, late = outcome[~empty & (values < cut)], outcome[~empty & (values >= cut)]
    if not len(early) or early.min() != early.max() or np.fmin.reduce(values) < 0:
        return False
    # Censored rows and events share the early times. A score's cut-off would leave the seen rows beyond the rest.
    mingled = np.median(values[~empty & (values < cut)]) < np.nanquantile(values[empty], 0.9)
    by_chance = len(early) * np.log(np.mean(outcome[~empty] == early[0])) > _LOG_CHANCE
    return bool(mingled and not by_chance and len(late) and np.mean(late != early[0]) > _MOST_ROWS)


def _splits_at_horizon(values: np.ndarray, outcome: np.ndarray) -> bool:
    """Where outcomes are also empty for other reasons, the sign is that one cut tells the seen classes apart, as no
    predictor would, and that more outcomes are empty before it. Those would all be taken for events."""
    empty, known = np.isnan(outcome), ~np.isnan(values)
    classes = [values[known & (outcome == each)] for each in (0, 1)]
    if min(map(len, classes)) < _FEWEST_ROWS or values[known].min() < 0:
        return False
    events, others = sorted(classes, key=np.median)
    cut = np.quantile(others, _STRAYS, method="lower")
    early, late = known & (values < cut), known & (values >= cut)
    if np.mean(events > cut) > _STRAYS or not (early & empty).any():
        return False
    mingled = np.median(events) < np.quantile(values[early & empty], 0.9)
    share = empty[known].mean()
    std_error = np.sqrt(share * (1 - share) * (1 / early.sum() + 1 / late.sum()))
    return bool(mingled and empty[early].mean() - empty[late].mean() > _EXCESS_EMPTY * std_error)


def _is_entry(values: np.ndarray, outcome: np.ndarray, event: int) -> bool:
    """At a cut the other class vanishes at once, and its rows become empty. With a strong predictor it would dwindle,
    and its rows would become events. So the rows just before the cut must have both classes, in shares that hold
    farther back, and the rows past it no more events than they have."""
    is_event, is_other = outcome == event, outcome == 1 - event
    cut = np.fmax.reduce(values[is_other], initial=-np.inf)
    late, seen = values > cut, is_event | is_other
    n_late, before = np.count_nonzero(is_event & late), values[seen & (values <= cut)]
    if n_late < _FEWEST_ROWS or len(before) < _WINDOWS[-1]:
        return False
    near, wider = ((values >= start) & (values <= cut) for start in np.sort(before)[-_WINDOWS])
    share, wider_share = (is_event[rows].sum() / seen[rows].sum() for rows in (near, wider))
    if not 0 < wider_share < _MOST_EVENTS or n_late * np.log(wider_share) > _LOG_CHANCE:
        return False
    steady = share < wider_share + _DRIFT
    return bool(steady and is_event[late].mean() < _RISE_IN_EVENTS * is_event[wider].mean())
