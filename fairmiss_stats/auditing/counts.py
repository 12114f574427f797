"""Whether an audit runs on rows or on counts. That depends on what it needs, and not on how the table came.

An audit of classes with no covariate needs only the number of people in each cell, so it runs on the distinct cells.
Any other audit runs on one row for each person. Either way a table of counts gives what its expanded rows give.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.adjustment import why_left_out
from fairmiss_stats.auditing.design_options import design_roles
from fairmiss_stats.auditing.label_options import positive_levels
from fairmiss_stats.auditing.options import AuditOptions
from fairmiss_stats.auditing.predictions import COMPLETE_DATA, predict
from fairmiss_stats.auditing.roles import Table, assign_roles, with_names_resolved
from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.base.limits import MAX_EXPANDED_PEOPLE, require_within
from fairmiss_stats.data.codebook import is_numeric, with_plain_types
from fairmiss_stats.data.counts import collapsed, read_counts, refuse_totals
from fairmiss_stats.data.covariates import has_infinity, with_times_read
from fairmiss_stats.data.labels import exceeds_two_values
from fairmiss_stats.data.names import folded, resolve_column
from fairmiss_stats.reading.mixed import require_plain
from fairmiss_stats.reading.packed import Packed
from fairmiss_stats.reading.slicing import distinct_rows

_COUNT = "(count)"


@dataclass(frozen=True)
class Tables:
    """`audited` may hold only the cells of `recorded`, which has every column. `unmasked` has the same rows."""

    audited: Table
    recorded: Table
    unmasked: pd.DataFrame | None = None


def choose_tables(
    frame: pd.DataFrame,
    options: AuditOptions,
    unmasked: pd.DataFrame | None,
    unsliced: pd.DataFrame | None,
    keep_rows: bool,
) -> Tables:
    """`keep_rows` is for a caller that needs one row for each person."""
    if options.time is not None and unmasked is not None:
        raise FairmissError(
            "A mask is judged against the full data, and censored rows have no full outcome. Leave out the mask, or "
            "write the masked table to a file and audit that."
        )
    may_count = not keep_rows and unmasked is None and _options_allow_counts(options)
    if options.count is not None and len(frame):
        frame, options = with_plain_types(frame), with_names_resolved(frame, options)
        counts = _checked_counts(frame, options)
        if may_count:
            frame[options.count] = counts
            table = assign_roles(frame[counts > 0], options)
            if cells := _as_cells(table):
                return Tables(cells, table)
            if table.family.n_classes and _is_complete(table):
                return Tables(table, table)
        if unsliced is not None:
            whole = read_counts(unsliced[resolve_column(options.count, unsliced.columns)])
            unsliced = unsliced.iloc[_rows_of_people(whole)]
        frame, options, unmasked = _expanded(frame, options, unmasked, counts)
    table = assign_roles(frame, options, unsliced)
    return Tables((_as_cells(table) if may_count else None) or table, table, unmasked)


def counted(table: Packed, options: AuditOptions) -> tuple[pd.DataFrame, AuditOptions] | None:
    """The table as one of counts, with the options that audit it, where that gives just what its rows would give."""
    by_row = (options.count, options.id, options.cost, options.horizon)
    if not _options_allow_counts(options) or not options.group or any(each is not None for each in by_row):
        return None
    if (found := distinct_rows(table)) is None:
        return None
    cells, counts = found
    named, count = with_names_resolved(cells, options), _unused_name(cells)
    outcome = None if named.outcome is None else cells[named.outcome]
    if outcome is not None and is_numeric(outcome) and exceeds_two_values(outcome) and not options.positive:
        return None  # a regression, whose errors count rows
    try:
        require_plain(cells, cells.columns)  # words among numbers are named by their row, or banded by rank
        cells[count] = counts
        _checked_counts(cells, replace(named, count=count))  # among rows, a level called All is no total
    except FairmissError:
        return None
    options = replace(options, count=count)
    return (cells, options) if _as_cells(assign_roles(cells, options)) else None


def _unused_name(frame: pd.DataFrame) -> str:
    name = _COUNT
    while name in frame:
        name = f"({name})"
    return name


def _checked_counts(frame: pd.DataFrame, options: AuditOptions) -> np.ndarray:
    others = [
        options.outcome,
        options.prediction,
        options.time,
        options.weights,
        options.strata,
        options.cluster,
        *design_roles(options),
        *options.group,
    ]
    if options.count in [*others, *(options.features or ()), *(options.covariates or ())]:
        raise FairmissError(
            f"{str(options.count)!r} is the count, so it cannot have another role, or be a feature or a covariate. "
            "Name it only with --count."
        )
    counts = read_counts(frame[options.count])
    margins = [name for name in (*options.group, options.prediction, options.outcome) if name is not None]
    refuse_totals([frame[name] for name in margins], counts, set(map(folded, options.keep_levels)))
    if (
        options.outcome is None
        and options.prediction is not None
        and options.threshold is None
        and not positive_levels(options)
    ):
        _refuse_wide_form(frame[options.prediction], counts)
    return counts


def _refuse_wide_form(prediction: pd.Series, counts: np.ndarray) -> None:
    """Applicants in one column and the number selected in another."""
    if prediction.dtype.kind not in "iu" or not exceeds_two_values(prediction):
        return
    if prediction.between(0, counts).all() and len(prediction) < 2 * prediction.nunique():
        raise FairmissError(
            f"{str(prediction.name)!r} looks like the number selected in each row, but --count needs a row for the "
            "selected and one for the rest. Make those with --query, as docs/hiring.md shows. If it is a score, give "
            "--threshold."
        )


def _options_allow_counts(options: AuditOptions) -> bool:
    by_person = (
        options.weights,
        options.strata,
        options.cluster,
        options.fpc,
        options.replicate_weights,
        options.r_design,
        options.propensity,
        options.completions,
        options.time,
    )
    return (
        options.prediction is not None
        and all(each is None for each in by_person)
        and not (options.features or options.group_probabilities or "mi" in options.estimators)
    )


def _is_complete(table: Table) -> bool:
    """Then nothing is adjusted for, so the other columns do nothing."""
    values = table.outcome.values + predict(table).by_target[COMPLETE_DATA]
    if table.options.baseline is not None and table.frame[table.options.baseline].hasnans:
        return False
    return bool((table.groups.codes >= 0).all() and not np.isnan(values).any())


def _as_cells(table: Table) -> Table | None:
    """None where some column would be a covariate, as a score is, or a number that is cut into groups."""
    frame, options = table.frame, table.options
    if not table.family.n_classes or options.cuts or exceeds_two_values(frame[options.prediction]):
        return None
    if has_infinity(frame[options.prediction]):
        return None  # its error counts rows
    if options.baseline is not None and exceeds_two_values(frame[options.baseline]):
        return None
    if any(name not in table.roles for name in options.covariates or ()):
        return None
    idle = {}
    for name in (name for name in frame.columns if name not in table.roles and options.covariates is None):
        if not (why := why_left_out(table, with_times_read(frame[name]))):
            return None
        idle[str(name)] = why
    roles = [name for name, role in table.roles.items() if role not in ("count", "id", "cost")]
    columns = {
        name: table.as_recorded.get(name, frame[name]).array for name in (*roles, options.by) if name is not None
    }
    cells, counts = collapsed(pd.DataFrame(columns, copy=False), table.design.people)
    count = _unused_name(cells)
    cells[count] = counts
    return replace(assign_roles(cells, replace(options, count=count, id=None, cost=None)), idle_columns=idle)


def _rows_of_people(counts: np.ndarray) -> np.ndarray:
    remedy = (
        "This audit needs a row for each person. One that needs only counts has no such limit: it has a --prediction "
        "of two classes, no survey design, no mi, and no column but the roles and the count. Drop others with --query."
    )
    require_within(int(counts.sum()), MAX_EXPANDED_PEOPLE, "people", remedy)
    return np.repeat(np.arange(len(counts)), counts)


def _expanded(
    frame: pd.DataFrame, options: AuditOptions, unmasked: pd.DataFrame | None, counts: np.ndarray
) -> tuple[pd.DataFrame, AuditOptions, pd.DataFrame | None]:
    """All that runs along the table's rows is repeated with them."""
    rows, count = _rows_of_people(counts), options.count

    def repeated(each: pd.DataFrame) -> pd.DataFrame:
        if len(each) != len(counts):
            raise FairmissError(f"Each completion needs the table's {len(counts):,} rows, but one has {len(each):,}.")
        return each.drop(columns=[count], errors="ignore").iloc[rows].reset_index(drop=True)

    given: Any = options.propensity
    if np.ndim(given) == 1 and not hasattr(given, "fit"):
        if len(given) != len(counts):
            raise FairmissError(f"Give one known propensity for each of the table's {len(counts):,} rows.")
        options = replace(options, propensity=np.asarray(given)[rows])
    if options.completions is not None:
        options = replace(options, completions=[repeated(each) for each in options.completions])
    return repeated(frame), replace(options, count=None), None if unmasked is None else repeated(unmasked)
