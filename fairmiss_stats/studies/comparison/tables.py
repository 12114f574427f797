"""From the cells' outcomes to the tables of scores."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.inference.contrasts import parity_values
from fairmiss_stats.metrics import CONFUSION
from fairmiss_stats.studies.comparison.planning import SETTINGS
from fairmiss_stats.studies.comparison.work import IMPUTATION_ERRORS
from fairmiss_stats.studies.runner import Cell, CellResult

_RATES = CONFUSION.names
_OVERALL = ["f1", "accuracy"]
SCORES = [*_OVERALL, *CONFUSION.criteria]
_GROUP_SCORES = [*_RATES, *IMPUTATION_ERRORS]
_GROUP_NOTES = [
    *(f"The group has no test {metric.among}." for metric in CONFUSION.metrics),
    "No number was imputed.",
    "No category was imputed.",
]
_UNDEFINED = "A rate is undefined in one group's test rows."


def score_tables(
    cells: Mapping[tuple[Any, ...], Cell], outcomes: Mapping[str, CellResult], levels: Mapping[str, Sequence[str]]
) -> tuple[dict[str, pd.DataFrame], pd.DataFrame]:
    """The tables `scores`, `group_scores` and `failures`; and the scores again, with one column for each."""
    settings = pd.DataFrame(list(cells), columns=list(SETTINGS))
    distinct = {cell.key: len(levels[setting[0]]) for setting, cell in cells.items()}
    scored = {key: _score(outcomes[key], n_groups) for key, n_groups in distinct.items()}
    overall, by_group, reasons = zip(*(scored[cell.key] for cell in cells.values()), strict=True)
    wide = pd.DataFrame(np.array(overall), columns=SCORES, index=pd.MultiIndex.from_frame(settings))
    settings["note"] = pd.Series(reasons, dtype="str")

    groups = settings.loc[settings.index.repeat(list(map(len, by_group)))]
    groups = groups.assign(level=[level for name in settings["dataset"] for level in levels[name]])
    errors = pd.Series([outcomes[cell.key].error for cell in cells.values()], dtype="str")
    tables = {
        "scores": _long(settings, wide.to_numpy(), SCORES, [_UNDEFINED] * len(SCORES)),
        "group_scores": _long(groups, np.vstack(by_group), _GROUP_SCORES, _GROUP_NOTES),
        "failures": settings[list(SETTINGS)].assign(error=errors)[errors.notna()].reset_index(drop=True),
    }
    return tables, wide


def _score(outcome: CellResult, n_groups: int) -> tuple[list[float], np.ndarray, str | None]:
    value = outcome.value or {}
    if "totals" not in value:
        reason = value.get("not_applicable", f"Failed: {outcome.error}")
        return [np.nan] * len(SCORES), np.full((n_groups, len(_GROUP_SCORES)), np.nan), reason
    totals = np.array(value["totals"], dtype=float)
    rates = CONFUSION.rates(np.vstack([totals, totals.sum(axis=0)]))
    overall = [rates[-1, _RATES.index(name)] for name in _OVERALL]
    parity = parity_values(CONFUSION, rates[:-1])
    return [*overall, *parity.values()], np.hstack([rates[:-1], value["errors"]]), None


def _long(rows: pd.DataFrame, values: np.ndarray, metrics: list[str], undefined: list[str]) -> pd.DataFrame:
    table = rows.iloc[np.repeat(np.arange(len(rows)), len(metrics))].reset_index(drop=True)
    which = np.tile(np.arange(len(metrics)), len(rows))
    reasons = table.pop("note")
    table["metric"] = pd.array(metrics, dtype="str").take(which)
    table["value"] = values.ravel()
    fallback = pd.array(undefined, dtype="str").take(np.where(table["value"].isna(), which, -1), allow_fill=True)
    return table.assign(note=reasons.fillna(pd.Series(fallback)))
