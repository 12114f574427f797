"""How far each incomplete row's prediction can move as its missing features take their observed values."""

from dataclasses import dataclass
from math import prod

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.roles import Table
from fairmiss_stats.auditing.scorer import Scorer
from fairmiss_stats.base.chunks import chunk_slices
from fairmiss_stats.data.codebook import is_numeric
from fairmiss_stats.metrics import Span

NUMERIC_VALUES = 32
_FEWEST_SCORES = 100_000
_SCORES_PER_ROW = 8
_CELLS_AT_ONCE = 10_000_000


@dataclass(frozen=True)
class ModelRange:
    """`thinned` says that some numeric feature was tried at its quantiles only."""

    span: Span
    thinned: bool
    n_unscored: int


def model_range(table: Table, scorer: Scorer, widest: Span) -> ModelRange:
    """Patterns are scored from the cheapest up, within a budget. A row that is not reached keeps the `widest` span."""
    features = table.frame[scorer.columns].reset_index(drop=True)
    holes = features.isna()
    holes = holes.loc[holes.any(axis=1), holes.any()]
    values = {name: _values(features[name]) for name in holes}
    patterns = [
        (holes.index[at].to_numpy(), list(holes.columns[np.atleast_1d(pattern)]))
        for pattern, at in holes.groupby(list(holes.columns)).indices.items()
    ]
    low, high = (end.astype(float) for end in widest)
    # Training dwarfs scoring, so a learner can afford more scores than a model that came fitted.
    budget = max(_FEWEST_SCORES, len(features) * (_SCORES_PER_ROW if table.options.model is None else 1))
    thinned, n_unscored, jobs = False, 0, []
    for rows, names in sorted(patterns, key=lambda each: prod(len(values[name]) for name in each[1])):
        n_fillings = prod(len(values[name]) for name in names)
        reached = rows[: budget // n_fillings if n_fillings else 0]
        budget, n_unscored = budget - n_fillings * len(reached), n_unscored + len(rows) - len(reached)
        if len(reached):
            thinned |= any(len(values[name]) < features[name].nunique() for name in names)
            fillings = np.indices([len(values[name]) for name in names]).reshape(len(names), -1)
            donors = {name: np.tile(values[name][at], len(reached)) for name, at in zip(names, fillings, strict=True)}
            own = np.repeat(reached, n_fillings)
            jobs.append(pd.DataFrame({name: donors.get(name, own) for name in holes}, index=own))
            low[reached], high[reached] = np.inf, -np.inf
    plan = pd.concat(jobs) if jobs else pd.DataFrame()
    for at in chunk_slices(len(plan), max(1, _CELLS_AT_ONCE // features.shape[1])):
        some = plan.iloc[at]
        rows = some.index.to_numpy()
        predictions = scorer.predict_filled(features, rows, {name: each.to_numpy() for name, each in some.items()})
        np.minimum.at(low, rows, predictions)
        np.maximum.at(high, rows, predictions)
    return ModelRange((low, high), thinned, n_unscored)


def _values(column: pd.Series) -> np.ndarray:
    """A row that holds each value to be tried."""
    seen = column.dropna()
    if is_numeric(column) and seen.nunique() > NUMERIC_VALUES:
        seen = seen.sort_values().iloc[np.linspace(0, len(seen) - 1, NUMERIC_VALUES).round().astype(int)]
    return seen.drop_duplicates().index.to_numpy()
