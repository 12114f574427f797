"""The covariates that one target is adjusted for."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.recodings import originals, why_recoded
from fairmiss_stats.auditing.roles import Table
from fairmiss_stats.data.covariates import Covariate, as_covariates, has_infinity, why_uninformative
from fairmiss_stats.data.labels import exceeds_two_values
from fairmiss_stats.estimate.sample import Sample

PREDICTED = "(prediction)"
_ROWS_COMPARED_FIRST = 200


@dataclass(frozen=True)
class Adjustment:
    """`outcome` and `prediction` are those columns' values where they are among the covariates, and else None."""

    covariates: tuple[Covariate, ...]
    left_out: dict[str, str]
    outcome: np.ndarray | None
    prediction: np.ndarray | None
    notes: tuple[str, ...]


def choose_covariates(table: Table, sample: Sample) -> Adjustment:
    """Those that were named, exactly; or every fully observed column that can say something about a row."""
    options, named = table.options, table.options.covariates
    columns, outcome_name, prediction_name = _candidates(table, sample)
    left_out: dict[str, str] = {}
    notes: list[str] = []
    if named is None:
        incomplete = originals(table, sample)
        for name, column in columns.items():
            is_role = name in (outcome_name, prediction_name, options.prediction)
            if why := _why_left_out(table, column, is_role) or (not is_role and why_recoded(column, incomplete)):
                left_out[str(name)] = why
        columns = {name: column for name, column in columns.items() if str(name) not in left_out}
        if options.prediction is None:
            left_out.pop(prediction_name, None)

    covariates: list[Covariate] = []
    known = {}
    for name, column in columns.items():
        if name in (outcome_name, prediction_name) and not column.hasnans:
            known[name] = values = column.to_numpy()
            classes = sample.task == "classification"
            covariates.append(Covariate(str(name), values.astype(np.int8) if classes else values, 2 * classes, classes))
            continue
        made, said = as_covariates(column)
        notes += said
        for covariate in made:
            if twin := next((each for each in covariates if _same(each, covariate)), None):
                left_out[covariate.name] = f"the same as {twin.name!r}"
            else:
                covariates.append(covariate)
    # In order of name, so that the order of the table's columns changes nothing.
    covariates.sort(key=lambda covariate: covariate.name)
    return Adjustment(tuple(covariates), left_out, known.get(outcome_name), known.get(prediction_name), tuple(notes))


def _candidates(table: Table, sample: Sample) -> tuple[dict[Any, pd.Series], Any, Any]:
    """The columns to consider, with the outcome and the prediction as this target sees them; and those two's names."""
    options, frame, named = table.options, table.frame.reset_index(drop=True), table.options.covariates
    given = options.prediction
    is_score = given is not None and sample.task == "classification" and exceeds_two_values(frame[given])
    prediction_name = PREDICTED if given is None or is_score else given
    columns = {
        name: pd.Series(values, name=name, copy=False)
        for name, source, values in (
            (options.outcome, options.outcome, sample.outcome),
            (prediction_name, given, sample.prediction),
        )
        if named is None or source in named
    }
    for name in frame.columns if named is None else named:
        # A group's own column says nothing within it, unless it was cut into bands or helps to tell an unknown group.
        informative = name in options.cuts or (not sample.grouped.all() and len(options.group) > 1)
        if name not in columns and (name not in options.group or informative):
            columns[name] = frame[name].where(~np.isnan(sample.prediction)) if name == given else frame[name]
    return columns, options.outcome, prediction_name


def _why_left_out(table: Table, column: pd.Series, is_role: bool) -> str | None:
    if table.roles.get(column.name) in ("weights", "strata", "cluster", "propensity"):
        return "part of the design"
    if column.hasnans:
        return "has missing values"
    if is_role:
        return None
    return "has infinite values" if has_infinity(column) else why_uninformative(column)


def _same(first: Covariate, second: Covariate) -> bool:
    head = slice(_ROWS_COMPARED_FIRST)
    alike = first.n_levels == second.n_levels and np.array_equal(first.values[head], second.values[head])
    return alike and np.array_equal(first.values, second.values)
