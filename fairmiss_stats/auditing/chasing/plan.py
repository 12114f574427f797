"""A follow-up plan as a table, and its lines matched to the rows of the updated data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.options import AuditOptions
from fairmiss_stats.auditing.roles import Table
from fairmiss_stats.base.errors import FairmissError, listed
from fairmiss_stats.data.labels import finite_numbers
from fairmiss_stats.data.levels import level_text
from fairmiss_stats.data.names import folded
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.metrics import Role

COLUMNS = ("row", "probability", "chosen", "stratum", "fetch", "table_rows")
_AND = "; "
_CHOSEN = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0"), False)
_MISMATCH = "The plan does not match the table"
_SAME_TABLE = "Audit the table that was planned for, with the same roles and every row; if rows have moved, give --id."
_IMPLAUSIBLE = 5
"""In standard deviations."""


@dataclass(frozen=True, eq=False)
class Chase:
    """Along the table's rows. One outside the plan has a probability of 1, and is not `chosen`. `lacked` says which
    rows were without each role when the plan was made."""

    planned: np.ndarray
    probabilities: np.ndarray
    chosen: np.ndarray
    strata: np.ndarray
    lacked: dict[Role, np.ndarray]


def check_chase_options(options: AuditOptions, planning: bool) -> None:
    unfit = {
        "--time": options.time,
        "--count": options.count,
        "--group-probability": options.group_probabilities or None,
    }
    if not planning:
        unfit |= {"--baseline": options.baseline, "--unseen-rate": options.unseen_rate}
        unfit |= {"--by": options.by, "completed tables": options.completions}
    for name in (name for name, value in unfit.items() if value is not None):
        raise FairmissError(f"A follow-up cannot be combined with {name}. Leave out one of them.")
    if str(options.id) in COLUMNS:
        raise FairmissError(f"A plan has a column {options.id!r} of its own. Rename the --id column.")


def _columns_of_roles(table: Table) -> dict[Role, list[Any]]:
    options = table.options
    named = {
        Role.GROUP: options.group,
        Role.OUTCOME: [options.outcome],
        Role.PREDICTION: [options.prediction, *table.features],
    }
    return {role: [name for name in names if name is not None] for role, names in named.items()}


def plan_table(
    table: Table, sample: Sample, rows: np.ndarray, probabilities: np.ndarray, chosen: np.ndarray, strata: np.ndarray
) -> pd.DataFrame:
    holes: dict[str, np.ndarray] = {}
    for role, names in _columns_of_roles(table).items():
        for name in names:
            # A prediction that was made with a feature missing has to be made again.
            empty = table.frame[name].isna().to_numpy() | (name == table.options.prediction)
            lacking = (empty & ~sample.seen(role))[rows]
            holes[str(name)] = holes.get(str(name), lacking) | lacking
    marks = pd.DataFrame(holes)
    patterns = marks.groupby(list(marks), sort=False).ngroup().to_numpy()
    fetch = np.array([_AND.join(marks.columns[each]) for each in marks.drop_duplicates().to_numpy()], dtype=object)
    values = (rows, probabilities, chosen, strata.astype(np.int64) + 1, fetch[patterns], len(table.frame))
    plan = pd.DataFrame(dict(zip(COLUMNS, values, strict=True)))
    if table.options.id is not None:
        _identifiers(table.frame[table.options.id], "table")
        plan.insert(1, str(table.options.id), table.frame[table.options.id].to_numpy()[rows])
    return plan


def _identifiers(column: pd.Series, whose: str) -> pd.Index:
    """As text, since a file may have changed their type."""
    found = pd.Index([level_text(each) for each in column.tolist()])
    if column.hasnans or found.has_duplicates:
        raise FairmissError(
            f"In the {whose}, {str(column.name)!r} is empty or repeated in some rows. --id needs one value for each."
        )
    return found


def as_written(plan: pd.DataFrame, options: AuditOptions) -> pd.DataFrame:
    """Without the empty lines and columns, or the changes of case, that a spreadsheet can bring."""
    names = {folded(name): name for name in (*COLUMNS, str(options.id))}
    return plan.dropna(how="all").dropna(how="all", axis=1).rename(columns=lambda name: names.get(folded(name), name))


def planned_rows(plan: pd.DataFrame, table: Table) -> np.ndarray:
    name, n_rows = table.options.id, len(table.frame)
    if lacking := [each for each in ("row" if name is None else str(name), *COLUMNS[1:3]) if each not in plan]:
        raise FairmissError(f"The plan has no column {listed(lacking)}. Give the file that `follow-up` wrote.")
    if "table_rows" in plan and (sizes := finite_numbers(plan["table_rows"], "plan's column") != n_rows).any():
        size = plan["table_rows"][sizes].iloc[0]
        raise FairmissError(f"{_MISMATCH}: it was made for {size:,.0f} rows, and there are {n_rows:,}. {_SAME_TABLE}")
    if name is None:
        rows = finite_numbers(plan["row"], "plan's column")
    else:
        rows = _identifiers(table.frame[name], "table").get_indexer(_identifiers(plan[str(name)], "plan"))
    if absent := np.count_nonzero(~((rows >= 0) & (rows < n_rows) & (rows % 1 == 0))):
        remedy = _SAME_TABLE if name is None else "If a text file changed the identifiers, use a .parquet plan."
        raise FairmissError(f"{_MISMATCH}: {absent:,} of its rows are not there. {remedy}")
    if len(np.unique(rows)) < len(rows):
        raise FairmissError("The plan has a row twice. Give it one line for each incomplete row.")
    return rows.astype(np.intp)


def unplanned(rows: np.ndarray, sample: Sample) -> int:
    """The incomplete rows that had no chance of being chased."""
    return int(np.delete(sample.counted & ~sample.usable, rows).sum())


def match_plan(plan: pd.DataFrame, rows: np.ndarray, table: Table, sample: Sample) -> Chase:
    def along_table(values: np.ndarray, otherwise: Any) -> np.ndarray:
        spread = np.full(len(table.frame), otherwise)
        spread[rows] = values
        return spread

    if n_unplanned := unplanned(rows, sample):
        raise FairmissError(
            f"{_MISMATCH}: {n_unplanned:,} incomplete rows are not in it. Keep the lines that were not chosen. "
            + _SAME_TABLE
        )
    probabilities, chosen = _chances(plan)
    _require_update(sample.usable[rows], chosen)
    lacked = {}
    for role, names in _columns_of_roles(table).items():
        missing = ~sample.seen(role)[rows]
        # Without a record, any value of a role that has holes may have turned up since.
        listed_in_plan = _lists_any(plan["fetch"], names) if "fetch" in plan else np.full(len(rows), missing.any())
        if n_lost := np.count_nonzero(missing & ~listed_in_plan):
            raise FairmissError(f"{_MISMATCH}: {n_lost:,} rows lack the {role}, which they had then. {_SAME_TABLE}")
        lacked[role] = along_table(listed_in_plan, False)
    strata = pd.factorize(plan.get("stratum", probabilities.round(9)), use_na_sentinel=False)[0]
    return Chase(
        along_table(np.array(True), False),
        along_table(probabilities, 1.0),
        along_table(chosen, False),
        along_table(strata, -1),
        lacked,
    )


def _lists_any(fetch: pd.Series, names: list[Any]) -> np.ndarray:
    codes, texts = pd.factorize(fetch, use_na_sentinel=False)
    found = [any(f"{_AND}{name}{_AND}" in f"{_AND}{text}{_AND}" for name in names) for text in texts]
    return np.array(found, dtype=bool)[codes]


def _chances(plan: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    probabilities = finite_numbers(plan["probability"], "plan's column")
    if bad := np.count_nonzero(~((probabilities > 0) & (probabilities <= 1))):
        raise FairmissError(f"Every line of a plan needs a probability above 0 and up to 1, and {bad:,} have none.")
    codes, values = pd.factorize(plan["chosen"], use_na_sentinel=False)
    flags = [_CHOSEN.get(level_text(each).lower()) for each in values]
    if None in flags:
        raise FairmissError("The plan's column 'chosen' must be true or false on every line.")
    chosen = np.array(flags, dtype=bool)[codes]
    deviation = np.sqrt(probabilities @ (1 - probabilities))
    implausible = abs(chosen.sum() - probabilities.sum()) > _IMPLAUSIBLE * deviation
    if implausible or not chosen[probabilities == 1].all() or _is_unticked(plan, probabilities, chosen):
        raise FairmissError(
            f"The plan has {chosen.sum():,} chosen rows, which its probabilities cannot have given: they add up to "
            f"{probabilities.sum():,.0f}. Keep it as it was drawn, with any rows that were not found, and all decimals."
        )
    return probabilities, chosen


def _is_unticked(plan: pd.DataFrame, probabilities: np.ndarray, chosen: np.ndarray) -> bool:
    """Whether rows were struck off a plan of ours, which draws a fixed number in each stratum."""
    if not set(COLUMNS) <= set(plan):
        return False
    strata = pd.factorize(plan["stratum"], use_na_sentinel=False)[0]
    expected, drawn = np.bincount(strata, probabilities), np.bincount(strata, chosen)
    fixed = expected.round()
    return bool(np.allclose(expected, fixed) and (drawn <= fixed).all() and (drawn < fixed).any())


def _require_update(usable: np.ndarray, chosen: np.ndarray) -> None:
    """Where nearly every row is in the plan, only this shows that rows have moved."""
    n_found, n_chosen = np.count_nonzero(usable & chosen), np.count_nonzero(chosen)
    by_chance = n_chosen * usable[~chosen].mean() if n_chosen < len(chosen) else 0
    if n_found <= min(by_chance + 3 * np.sqrt(by_chance), n_chosen / 2):
        raise FairmissError(
            f"Only {n_found:,} of the {n_chosen:,} chosen rows are complete, which is no more than among the others. "
            f"Fill in the values that were found. {_SAME_TABLE}"
        )
