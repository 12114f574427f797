"""What one target is adjusted for: its covariates, and the columns whose holes make a row unusable."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.derived_columns import Original, judge_derived
from fairmiss_stats.auditing.roles import Table
from fairmiss_stats.auditing.selective import find_selective_labels
from fairmiss_stats.data.covariates import (
    MOST_LEVELS,
    Covariate,
    as_covariate,
    has_infinity,
    missing_indicator,
    why_uninformative,
    with_dummies_merged,
    with_times_read,
)
from fairmiss_stats.data.follow_up_times import End
from fairmiss_stats.data.labels import exceeds_two_values
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.metrics import Role
from fairmiss_stats.nuisance.expectations import group_covariate
from fairmiss_stats.nuisance.stages import STATUS, Stage, is_nested

PREDICTED = "(prediction)"
UNCENSORED = "staying uncensored"
_ROWS_COMPARED_FIRST = 200
_SELECTIVE = "The decision that settles whose outcome is seen is a covariate, whatever --covariates names."


@dataclass(frozen=True, eq=False)
class Adjustment:
    """`covariates` are known for every row, some of them as seen. `stages` hold the roles that have holes, and any
    covariate without which a role is never seen. `features` hold the model's inputs that have holes, by column.

    `columns` are the table's columns behind the covariates. `derived` is the part of `left_out` that was judged from
    the values, and that the user should check. The `doubtful` ones among them could as well be causes of the holes.
    """

    covariates: tuple[Covariate, ...]
    stages: tuple[Stage, ...]
    features: dict[Any, Stage]
    error: Covariate
    columns: list[Any]
    left_out: dict[str, str]
    derived: dict[str, str]
    doubtful: list[str]
    notes: tuple[str, ...]
    last: tuple[Stage, ...] = ()
    """Staying uncensored, where there is a horizon."""
    status: tuple[Covariate, ...] = ()
    """How follow-up ended, where every row has that and the other holes may depend on it."""
    unnamed: tuple[Role, ...] = (Role.GROUP,)

    @property
    def given(self) -> tuple[Covariate, ...]:
        """At the first stage."""
        return (*self.covariates, *self.status)

    @property
    def named(self) -> tuple[Covariate, ...]:
        """Less the group, within which everything is compared."""
        return tuple(each for each in self.covariates if each.role not in self.unnamed)


def choose_adjustment(table: Table, sample: Sample, needs_features: bool) -> Adjustment:
    """The covariates that were named; or else every column that can say something about a row."""
    options, frame, counts = table.options, table.frame.reset_index(drop=True), table.design.counts
    holey = [name for name in table.features if needs_features and name not in options.group and frame[name].hasnans]
    features = {name: _stage(frame[name], frozenset({Role.PREDICTION})) for name in sorted(holey, key=str)}
    # Where a decision settles whose outcome is seen, no list of covariates can do without it.
    selective = None if options.covariates is None else find_selective_labels(table, sample)
    if selective is not None:
        deciding = [name for name in frame if str(name) == selective.column]
        deciding += [options.prediction] if selective.unseen_class is not None else []
        options = replace(options, covariates=list(dict.fromkeys([*(options.covariates or ()), *deciding])))
        table = replace(table, options=options)
    covariates, stages = _roles(table, sample, frame)
    last, status, recording = _follow_up(table, sample, frame)
    stages += recording
    covariates += table.probabilities.covariates if table.probabilities else []
    columns = {name: with_times_read(frame[name]) for name in _candidates(table, sample) if name not in features}
    left_out = dict(table.idle_columns)
    derived: dict[str, str] = {}
    doubtful: list[str] = []
    if options.covariates is None:
        # A table of counts has no column but those of roles, so none is derived.
        originals = _originals(table, sample, frame, holey) if counts is None else []
        for name, column in columns.items():
            if why := why_left_out(table, column):
                left_out[str(name)] = why
            elif why := table.written_later.get(name):
                left_out[str(name)] = derived[str(name)] = why
            elif name not in options.group and (found := judge_derived(column, originals)):
                left_out[str(name)] = derived[str(name)] = found.why
                doubtful += [str(name)] if found.doubtful else []
        columns = {name: _as_design(table, each) for name, each in columns.items() if str(name) not in left_out}

    notes = [] if selective is None else [_SELECTIVE]
    recorded = {role: sample.seen(role) for role in Role} | {Role.OUTCOME: _recorded(table, sample)}
    for name, column in columns.items():
        seen = column.notna().to_numpy()
        serves = frozenset(role for role in Role if column.hasnans and is_nested(seen, recorded[role], counts))
        if serves or (name in options.group and column.hasnans):
            stages.append(_stage(column, serves or frozenset({Role.GROUP})))
            continue
        covariate, said = as_covariate(column)
        notes += said
        if covariate.n_levels > MOST_LEVELS:
            notes.append(f"ipw and mi pool the rarest of the {covariate.n_levels:,} levels of {covariate.name!r}.")
        indicator = [missing_indicator(covariate.name, seen)] if column.hasnans and not covariate.n_levels else []
        for each in (covariate, *indicator):
            if twin := next((other for other in covariates if _same(other, each)), None):
                left_out[each.name] = f"the same as {twin.name!r}"
            else:
                covariates.append(each)
    # In order of name, so that the order of the table's columns changes nothing.
    covariates.sort(key=lambda each: each.name)
    stages.sort(key=lambda each: each.name)
    if options.covariates is None:
        covariates = with_dummies_merged(covariates)
    if options.prediction is None:
        covariates = list(with_score(covariates, sample))
        stages = [replace(each, shows=with_score(each.shows, sample)) for each in stages]
    error = error_covariate(sample)
    found_out = list(columns), left_out, derived, doubtful, tuple(notes)
    return Adjustment(tuple(covariates), tuple(stages), features, error, *found_out, last, status)


def role_covariate(name: str, sample: Sample, role: Role) -> Covariate:
    values, n_classes = sample.outcome if role is Role.OUTCOME else sample.prediction, sample.family.n_classes
    if n_classes:
        return Covariate(name, np.nan_to_num(values).astype(np.int8), n_classes, switch=True, role=role)
    return replace(as_covariate(pd.Series(values, name=name))[0], role=role)


def with_score(covariates: Sequence[Covariate], sample: Sample) -> tuple[Covariate, ...]:
    """A model's score is a covariate of `aipw` wherever its prediction is: who is followed up often depends on it."""
    if sample.scored is None or all(each.role is not Role.PREDICTION for each in covariates):
        return tuple(covariates)
    values = sample.scale.logits(sample.scores) if sample.scale.is_probability else sample.scores
    return *covariates, replace(as_covariate(pd.Series(values, name="(score)"))[0], derived=True)


def error_covariate(sample: Sample) -> Covariate:
    known = ~np.isnan(sample.outcome + sample.prediction)
    errors = np.abs(np.where(known, sample.outcome - sample.prediction, 0))
    n_classes = sample.family.n_classes
    return Covariate(
        "(error)", errors.astype(np.int8) if n_classes else errors, n_classes, bool(n_classes), derived=True
    )


def _roles(table: Table, sample: Sample, frame: pd.DataFrame) -> tuple[list[Covariate], list[Stage]]:
    """A role that has holes is a stage. One that has none is a covariate, unless covariates were named without it."""
    options, named = table.options, table.options.covariates
    prediction = _prediction_covariates(table, sample, frame)
    roles = [
        (Role.GROUP, None, [group_covariate(sample)]),
        (Role.OUTCOME, options.outcome, [role_covariate(str(options.outcome), sample, Role.OUTCOME)]),
        (Role.PREDICTION, options.prediction, prediction),
    ]
    covariates, stages = [], []
    for role, column, shows in roles:
        if role is Role.OUTCOME and (column is None or table.outcome.follow_up is not None):
            continue
        if not sample.seen(role)[sample.counted].all():
            stages.append(Stage(f"the {role}", sample.seen(role), frozenset({role}), tuple(shows)))
        elif role is Role.GROUP or named is None or column in named:
            covariates += shows
    return covariates, stages


def _prediction_covariates(table: Table, sample: Sample, frame: pd.DataFrame) -> list[Covariate]:
    """The predicted class or value, and then any score."""
    column = table.options.prediction
    is_score = column is not None and sample.family.n_classes and exceeds_two_values(frame[column])
    prediction = [role_covariate(PREDICTED if column is None or is_score else str(column), sample, Role.PREDICTION)]
    if is_score:
        prediction.append(as_covariate(frame[column].where(sample.seen(Role.PREDICTION)))[0])
    return prediction


def _recorded(table: Table, sample: Sample) -> np.ndarray:
    """The rows that have an outcome, or a time at which they were censored."""
    follow_up = table.outcome.follow_up
    return sample.seen(Role.OUTCOME) if follow_up is None else follow_up.recorded


def _follow_up(
    table: Table, sample: Sample, frame: pd.DataFrame
) -> tuple[tuple[Stage, ...], tuple[Covariate, ...], list[Stage]]:
    """The stage of staying uncensored; and how follow-up ended, as a covariate or else as a stage of its own."""
    options, follow_up, serves = table.options, table.outcome.follow_up, frozenset({Role.OUTCOME})
    if follow_up is None:
        return (), (), []
    # Censoring is modelled given the prediction, named or not. For `ipw` that holds only of a column of classes, so
    # that its rates are Kaplan-Meier's in each class, and a score's metrics are those of the covariates named.
    prediction = _prediction_covariates(table, sample, frame)
    if options.prediction is None:
        prediction = list(with_score(prediction, sample))
    if options.prediction is None or len(prediction) > 1:
        prediction = [replace(each, derived=True) for each in prediction]
    shows = (role_covariate(str(options.outcome), sample, Role.OUTCOME),)
    last = Stage(UNCENSORED, ~follow_up.censored, serves, shows, follow_up=follow_up, also_given=tuple(prediction))
    status = _status(follow_up.ends)
    if follow_up.recorded[sample.counted].all():
        return (last,), (status,) if options.covariates is None or options.outcome in options.covariates else (), []
    has_status = follow_up.full_ends != End.UNRECORDED
    if (has_status == follow_up.recorded).all():
        return (last,), (), [Stage("the outcome", follow_up.recorded, serves, (status,))]
    # A time is often written down only for an event, so whether it is known may depend on the status.
    timed, as_recorded = Stage("the time", follow_up.recorded, serves, (status,)), _status(follow_up.full_ends)
    if has_status[sample.counted].all():
        return (last,), (as_recorded,), [timed]
    return (last,), (), [Stage("the outcome", has_status, serves, (as_recorded,)), timed]


def _status(ends: np.ndarray) -> Covariate:
    present, codes = np.unique(np.where(ends == End.UNRECORDED, End.EVENT, ends), return_inverse=True)
    return Covariate(STATUS, codes.astype(np.int8), max(len(present), 2), switch=True)


def _candidates(table: Table, sample: Sample) -> list[Any]:
    options = table.options

    def tells_something(name: Any) -> bool:
        # A group's own column says nothing within it, unless it was cut into bands or helps to tell an unknown group.
        return (
            name not in options.group or name in options.cuts or (not sample.grouped.all() and len(options.group) > 1)
        )

    names = table.frame.columns if options.covariates is None else options.covariates
    taken = [options.outcome, options.prediction, options.baseline, options.count, options.time]
    taken += [*options.group_probabilities.values(), *(options.replicate_weights or ())]
    return [name for name in names if name not in taken and tells_something(name)]


def why_left_out(table: Table, column: pd.Series) -> str | None:
    role = table.roles.get(column.name)
    if role in ("cluster", "fpc", "propensity", "id", "cost"):
        return "part of the design"
    if role in ("weights", "strata"):
        return "constant" if column.nunique() == 1 else None
    if has_infinity(column):
        return "has infinite values"
    if table.design.counts is not None and column.nunique() > 1:
        return None  # a value that is in one row is still that of many people, and no identifier
    return why_uninformative(column)


def _as_design(table: Table, column: pd.Series) -> pd.Series:
    """Strata are levels however they are stored, and weights count on the log scale (Little and Vartivarian 2003)."""
    role, weights = table.roles.get(column.name), table.design.weights
    if role == "weights":
        return pd.Series(np.log(np.maximum(weights, weights[weights > 0].min())), name=column.name)
    return column.astype("category") if role == "strata" else column


def _stage(column: pd.Series, serves: frozenset[Role]) -> Stage:
    return Stage(str(column.name), column.notna().to_numpy(), serves, (as_covariate(column)[0],))


def _originals(table: Table, sample: Sample, frame: pd.DataFrame, features: list[Any]) -> list[Original]:
    options, outcome, prediction = table.options, pd.Series(sample.outcome), pd.Series(sample.prediction)
    joint = (2 * outcome + prediction).astype("category") if sample.family.n_classes else abs(outcome - prediction)
    found = [
        Original(repr(str(options.outcome)), _recorded(table, sample), [outcome, joint], is_outcome=True),
        Original("the prediction", sample.seen(Role.PREDICTION), [prediction, joint]),
    ]
    for name in (name for name in (*options.group, *features) if frame[name].hasnans):
        source = frame[name].astype("category") if name in options.group and name not in options.cuts else frame[name]
        found.append(Original(repr(str(name)), frame[name].notna().to_numpy(), [source]))
    return [each for each in found if not each.seen.all()]


def _same(first: Covariate, second: Covariate) -> bool:
    head = slice(_ROWS_COMPARED_FIRST)
    alike = first.n_levels == second.n_levels and np.array_equal(first.values[head], second.values[head])
    return alike and np.array_equal(first.values, second.values)
