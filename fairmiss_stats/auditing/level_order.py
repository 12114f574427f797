"""An audit's tables with levels in an order that the user chose, such as that of an R factor.

Only rows move. The groups' codes, on which folds and draws depend, stay those of the sorted levels, so that a table
gives the same numbers as a file and as a factor.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fairmiss_stats.base.run import Run
from fairmiss_stats.data.groups import Groups
from fairmiss_stats.data.names import folded


def in_level_order(run: Run, groups: Groups, orders: Mapping[str, Sequence[str]]) -> Run:
    """`orders` holds the levels of some columns. One that it does not list stays after those that it does."""
    tables, facts = dict(run.tables), dict(run.facts)
    if len(columns := facts["group"]) == len(groups.parts) and orders.keys() & set(columns):
        ranks = [_ranks(part.names, orders.get(name, ())) for name, part in zip(columns, groups.parts, strict=True)]
        keys = [rank[codes] for rank, codes in zip(ranks, groups.combinations.T, strict=True)]
        shown = facts["levels"] = [groups.names[at] for at in np.lexsort(keys[::-1])]
        tables = {name: _sorted(table, "level", groups.names, shown) for name, table in tables.items()}
        # The impact tables also have each of several columns by itself.
        for column, part, rank in zip(columns, groups.parts, ranks, strict=True):
            alone = [part.names[at] for at in rank.argsort()]
            for name, table in tables.items():
                if len(columns) > 1 and "attribute" in table:
                    tables[name] = _sorted(table, "level", part.names, alone, table["attribute"] == column)
    if "slices" in tables and (order := orders.get(str(run.options["by"]))):
        names = list(tables["slices"]["slice"].unique())
        shown = [names[at] for at in _ranks(names, order).argsort()]
        tables = {name: _sorted(table, "slice", names, shown) for name, table in tables.items()}
    return replace(run, tables=tables, facts=facts)


def _ranks(names: Sequence[str], order: Sequence[str]) -> np.ndarray:
    places = {folded(level): at for at, level in reversed(list(enumerate(order)))}
    return np.array([places.get(folded(name), len(order) + at) for at, name in enumerate(names)])


def _sorted(
    table: pd.DataFrame, column: str, before: Sequence[str], after: Sequence[str], among: pd.Series | bool = True
) -> pd.DataFrame:
    """A table goes through the levels again and again, in the order `before`. Each of those passes is sorted."""
    if column not in table or table.empty:
        return table
    old, new = (np.where(among, pd.Index(names).get_indexer(table[column]), -1) for names in (before, after))
    starts = (np.diff(old, prepend=0) < 0) | (old < 0) | (np.roll(old, 1) < 0)
    for key in {"target", "attribute"} & set(table):
        starts |= (table[key] != table[key].shift()).to_numpy()
    return table.iloc[np.lexsort((new, starts.cumsum()))].reset_index(drop=True)
