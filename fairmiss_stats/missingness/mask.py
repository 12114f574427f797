"""Which cells a mechanism removed, and the recipe that makes the same mask again."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.base.errors import FairmissError, require_known
from fairmiss_stats.data.withheld import withheld_columns, withhold
from fairmiss_stats.missingness.structure import rows_at_levels
from fairmiss_stats.reading.from_r import restored


@dataclass(frozen=True, eq=False, repr=False)
class Mask:
    """The cells that `ampute` chose to remove.

    Attributes
    ----------
    source : DataFrame
        The data, as it was.
    columns : tuple
        The columns that lose values.
    cells : ndarray of bool
        True at [i, j] where row i loses its value of `columns[j]`. A cell that was empty is never marked.
    probabilities : ndarray
        Each row's true probability of losing nothing.
    recipe : mapping
        The arguments of `ampute`, with related and predictive columns resolved.
    seed : int
        That of the draw.
    withheld : tuple
        The columns that no imputer or learner may see.

    Examples
    --------
    >>> import fairmiss_stats as fm
    >>> mask = fm.ampute("adult", "mnar", 0.3, group="sex", level="Female", related=["age"])
    >>> mask.withheld, "sex" in mask.visible()
    (('sex',), False)
    """

    source: pd.DataFrame
    columns: tuple[Any, ...]
    cells: np.ndarray
    probabilities: np.ndarray
    recipe: Mapping[str, Any]
    seed: int
    withheld: tuple[Any, ...] = ()

    @cached_property
    def missing(self) -> pd.DataFrame:
        """A boolean frame of the data's shape, true where a cell is removed."""
        cells = np.zeros(self.source.shape, dtype=bool, order="F")
        cells[:, self.source.columns.get_indexer(self.columns)] = self.cells
        return pd.DataFrame(cells, index=self.source.index, columns=self.source.columns, copy=False)

    def apply(self, frame: pd.DataFrame | None = None) -> pd.DataFrame:
        """A copy of the data with the cells removed.

        Withheld columns stay, for scoring, under a mark that our imputers and learners obey.

        Parameters
        ----------
        frame : DataFrame, optional
            Some rows of the data, with their index labels. By default all.
        """
        frame = self.source if frame is None else restored(frame)
        require_known("column", self.columns, frame.columns)
        cells = self._cells_of(frame.index)
        masked = frame.copy(deep=False)
        for name, lost in zip(self.columns, cells.T, strict=True):
            if lost.any():
                masked[name] = _nullable(frame[name]).mask(lost)
        return withhold(masked, self.withheld)

    def visible(self, frame: pd.DataFrame | None = None) -> pd.DataFrame:
        """As `apply`, less the withheld columns: all that an imputer or a learner may see.

        Parameters
        ----------
        frame : DataFrame, optional
            Some rows of the data, with their index labels. By default all.
        """
        masked = self.apply(frame)
        return masked.drop(columns=list(withheld_columns(masked)))

    @cached_property
    def rates(self) -> pd.DataFrame:
        """Achieved rates, overall (level is missing) and by group: of rows, of all masked columns' cells, of each.

        Only rows and cells that could lose a value are counted. `requested` stands where the mechanism aims at it.
        """
        observed = self.source[list(self.columns)].notna().to_numpy()
        if self.recipe["mechanism"] == "mimic":
            complete = self.source[[*self.columns, *self.recipe["covariates"]]].notna().to_numpy().all(axis=1)
            observed = observed & complete[:, None]
        subsets: dict[str | None, Any] = {None: slice(None)}
        if (group := self.recipe.get("group")) is not None:
            codes, levels = pd.factorize(self.source[group])
            subsets |= {str(levels[code]): codes == code for code in np.argsort(levels.astype(str))}
        records: list[tuple[Any, ...]] = []
        for level, rows in subsets.items():
            lost, at_risk = self.cells[rows], observed[rows]
            records += [
                (level, "row", None, at_risk.any(axis=1).sum(), lost.any(axis=1).sum()),
                (level, "cell", None, at_risk.sum(), lost.sum()),
            ]
            counts = zip(self.columns, at_risk.sum(axis=0), lost.sum(axis=0), strict=True)
            records += [(level, "column", str(name), total, removed) for name, total, removed in counts]
        table = pd.DataFrame(records, columns=["level", "unit", "column_name", "n", "n_removed"])
        requested = np.where(self._aimed_at(table), self.recipe.get("rate", np.nan), np.nan)
        return table.assign(achieved=table["n_removed"] / table["n"].where(table["n"] > 0), requested=requested)

    def _aimed_at(self, rates: pd.DataFrame) -> pd.Series:
        """The lines whose expected rate is the recipe's."""
        recipe = self.recipe
        if recipe["mechanism"] == "mcar":
            return rates["unit"] != "row"
        if recipe["mechanism"] in ("logistic", "mimic"):
            return (rates["unit"] == "row") & rates["level"].isna()
        group = self.source[recipe["group"]]
        levels = [str(level) for level in group[rows_at_levels(group, recipe["level"])].unique()]
        columns = [str(name) for name in recipe["related"] if name not in recipe["predictive"]]
        return rates["level"].isin(levels) & rates["column_name"].isin(columns)

    def _cells_of(self, index: pd.Index) -> np.ndarray:
        if index.equals(self.source.index):
            return self.cells
        if self.source.index.is_unique and ((rows := self.source.index.get_indexer(index)) >= 0).all():
            return self.cells[rows]
        raise FairmissError(
            "This mask was made for other rows. Apply it to the frame that it was drawn for, "
            "or to rows of that frame with their unique index labels."
        )

    def __repr__(self) -> str:
        return (
            f"Mask({self.recipe['mechanism']!r}, rate={self.recipe.get('rate')}, seed={self.seed}: "
            f"{self.cells.sum():,} cells in {self.cells.any(axis=1).sum():,} of {len(self.cells):,} rows)"
        )


def _nullable(column: pd.Series) -> pd.Series:
    # pandas would turn whole numbers into floats and booleans into objects, to make room for a hole.
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "iub":
        return column.convert_dtypes()
    return column
