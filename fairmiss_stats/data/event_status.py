"""Reads a time and a status as an outcome at a horizon. A coding that could mean two things is refused."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.base.errors import FairmissError, listed
from fairmiss_stats.data.covariates import with_times_read
from fairmiss_stats.data.follow_up_times import End, FollowUp
from fairmiss_stats.data.labels import any_of, class_names, finite_numbers, indicator
from fairmiss_stats.data.levels import factorized
from fairmiss_stats.data.outcomes import Outcome, named_classes

FEWEST_AT_HORIZON = 30
_MOST_CODES = 50
_LOG_CHANCE = np.log(1e-4)
_CENSORED = re.compile(
    r"0|(\d\W*)?((right|admin\w*)\W*)?cens(or(ed|ing)?)?|(\d\W*)?(alive|living)|survived|no\W?event|event\W?free|"
    r"lost|lost\W?to\W?follow\W?up|ltfu|withdrawn|withdrew|withdrawal|drop(ped)?\W?out|end\W?of\W?(study|follow\W?up)|"
    r"study\W?end|transferred(\W?out)?|moved(\W?(away|out))?|e?migrat(ed|ion)"
)
_NAMES_CENSORING = re.compile(r"(?i)(is[\W_]?)?(cens(or(ed|ing)?)?|cnsr|alive|survived)")
_RECODE = "Recode it with --query: 0 where censored, 1 for the event, and 2 for a competing event, with --positive 1."


def read_event_outcome(status: pd.Series, time: pd.Series, horizon: float, positive: Sequence[Any]) -> Outcome:
    """Its classes are 0 and 1 whatever the status's are, since predictions are of the event by the horizon."""
    times, name = _times(time), repr(str(status.name))
    values = factorized(status)[1]
    if status.dtype.kind in "Mm" or len(values) > _MOST_CODES:
        raise FairmissError(f"With --time, the outcome says how follow-up ended, and {name} does not. {_RECODE}")
    if not (classes := class_names(values)):
        raise FairmissError(f"The outcome {name} is missing in every row, so nothing can be measured.")
    events, censored = _codes(str(status.name), classes, named_classes(positive, classes, f"class of {name}"))
    is_event = indicator(status, events)
    kinds = [np.isnan(is_event), is_event == 1, indicator(status, censored) == 1]
    ends = np.select(kinds, [End.UNRECORDED, End.EVENT, End.CENSORED], End.COMPETING)
    censored_names = [classes[key] for key in censored]
    if _empty_means_censored(name, times, ends, horizon):
        ends, censored_names = np.maximum(ends, End.CENSORED), [*censored_names, "empty"]
    competing = sorted(text for key, text in classes.items() if key not in (*events, *censored))
    follow_up = FollowUp(times, ends, horizon, tuple(censored_names), tuple(competing))
    _require_times_of_every_end(follow_up, repr(str(time.name)))
    _require_reachable(follow_up, repr(str(time.name)))
    event = any_of([classes.get(key, key) for key in events])
    return Outcome("classification", follow_up.outcome, {"0": "0", "1": event}, ("1",), follow_up)


def _times(column: pd.Series) -> np.ndarray:
    name = repr(str(column.name))
    if with_times_read(column).dtype.kind in "Mm":
        raise FairmissError(
            f"The time {name} holds dates or durations. It must be a number in the units of --horizon, such as the "
            "days from the prediction to the end of follow-up. Derive that with --query."
        )
    times = finite_numbers(column, "time")
    if negative := np.count_nonzero(times < 0):
        raise FairmissError(
            f"The time {name} is negative in {negative:,} rows. Mend them, or declare a code with --na."
        )
    if np.isnan(times).all():
        raise FairmissError(f"The time {name} is missing in every row, so nothing can be measured.")
    return times


def _codes(column: str, classes: dict[str, str], named: tuple[str, ...]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The keys of the event, and of censoring. Any other is a competing event."""
    has = f"The outcome {column!r} has the classes {listed(sorted(classes.values()))}."
    censored = tuple(key for key in sorted(classes) if _CENSORED.fullmatch(key.replace("_", " ")))
    others = tuple(key for key in classes if key not in censored)
    if _NAMES_CENSORING.fullmatch(column) and classes.keys() <= {"0", "1"}:
        if len(named) != 1:
            raise FairmissError(f"{has} By its name, 1 could mean censored. Name the event's code with --positive.")
        return named, tuple(key for key in classes if key not in named)
    if set(named) & set(censored):
        raise FairmissError(f"With --time, --positive names the event, and not a code for censoring. {_RECODE}")
    if censored or others == ("1",):
        if not named and len(others) > 1:
            raise FairmissError(f"{has} Name the event with --positive. The other events then compete with it.")
        return named or others or ("1",), censored
    # 1 and 2 with the event 1 are more likely two causes than R's coding turned round.
    if len(classes) == 2 and len(named) == 1 and (named, set(classes)) != (("1",), {"1", "2"}):
        return named, tuple(key for key in classes if key not in named)
    if len(classes) == 2 and not named:
        raise FairmissError(
            f"{has} If one is the event and the other means censored, name the event with --positive: in R's coding "
            f"of 1 and 2, that is 2. If both are events: {_RECODE}"
        )
    raise FairmissError(f"{has} None of them is known to mean censored. {_RECODE}")


def _empty_means_censored(name: str, times: np.ndarray, ends: np.ndarray, horizon: float) -> bool:
    """An outcome that was already cut at a horizon is empty before it and 0 after it, and never the other way round."""
    timed = ~np.isnan(times)
    empty, zeros = (times[timed & (ends == end)] for end in (End.UNRECORDED, End.CENSORED))
    if not len(empty):
        return False
    if not len(zeros):
        return True
    by_chance = len(empty) * np.log(np.mean(times[timed] <= empty.max())) > _LOG_CHANCE
    if empty.max() > zeros.min():
        if by_chance or empty.max() > horizon:
            return False
        raise FairmissError(
            f"{name} is empty only before the horizon, as if censored, but is also 0 in such rows. {_RECODE}"
        )
    if horizon > zeros.min() and not (times[ends > End.CENSORED] > zeros.min()).any() and not by_chance:
        raise FairmissError(
            f"{name} seems to be the outcome at an earlier horizon, so it lacks the later events. Give that horizon, "
            "or the status at the end of follow-up."
        )
    return not by_chance or horizon <= zeros.min()


def _require_times_of_every_end(follow_up: FollowUp, name: str) -> None:
    censored = follow_up.full_ends == End.CENSORED
    if np.count_nonzero(censored) >= FEWEST_AT_HORIZON and np.isnan(follow_up.full_times[censored]).all():
        raise FairmissError(
            f"The time {name} is empty in every row without an event, so nobody is known to have gone without one. "
            "Give those rows the time of their last follow-up."
        )


def _require_reachable(follow_up: FollowUp, name: str) -> None:
    horizon, n_reached = follow_up.horizon, np.count_nonzero(follow_up.times >= follow_up.horizon)
    if n_reached < FEWEST_AT_HORIZON and follow_up.censored.any():
        longest = np.sort(follow_up.full_times[follow_up.recorded])[::-1]
        remedy = "Use more rows."
        if len(longest) >= FEWEST_AT_HORIZON and (last := longest[FEWEST_AT_HORIZON - 1]) > 0:
            unit = 10 ** (np.floor(np.log10(last)) - 1)
            remedy = f"Give a --horizon of at most {last // unit * unit:g}, in the units of {name}."
        raise FairmissError(
            f"Only {n_reached} rows are followed to the horizon of {horizon:g}, and {FEWEST_AT_HORIZON} are needed to "
            f"stand for the censored ones. {remedy}"
        )
    if not (follow_up.ends == End.EVENT).any():
        raise FairmissError(
            f"No row has the event by the horizon of {horizon:g}. Check --positive, and that --horizon is in the units "
            f"of {name}."
        )
