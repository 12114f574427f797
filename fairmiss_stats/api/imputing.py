"""`fm.impute`: one completed table, or several."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.api.sources import open_data
from fairmiss_stats.base.errors import FairmissError, FairmissWarning, listed, require_known
from fairmiss_stats.data.names import resolve_column
from fairmiss_stats.data.withheld import withheld_columns, withhold
from fairmiss_stats.imputers.multiple import checked_imputations, complete
from fairmiss_stats.imputers.registry import ENGINES, IMPUTERS, make_imputer
from fairmiss_stats.reading.source import Source
from fairmiss_stats.store.connection import StorePath


def impute(
    data: Any,
    imputer: str = "mice",
    *,
    m: int = 1,
    long: bool = False,
    iterations: int | None = None,
    exclude: Sequence[Any] = (),
    seed: int = 0,
    db: StorePath = None,
    where: str | None = None,
    columns: Sequence[Any] | None = None,
    na: Any = (),
    encoding: str | None = None,
    skip: int | str | None = None,
    names: Sequence[str] | None = None,
) -> pd.DataFrame:
    """The table with its holes filled.

    Parameters
    ----------
    data : DataFrame, str or Path
        Anything that `read` takes.
    imputer : {"mice", "r-mice", "missforest", "knn", "mean-mode"}, default "mice"
        The method.
    m : int, default 1
        The number of completions. Only "mice" and "r-mice" make several.
    long : bool, default False
        Give the long form for one completion too.
    iterations : int, optional
        The number of sweeps, for a method that iterates.
    exclude : list of columns, optional
        These are neither filled nor used to fill others.
    seed : int, default 0
        One seed gives one result.
    db, where, columns, na, encoding, skip, names : optional
        How to read `data`, as in `read`.

    Returns
    -------
    DataFrame
        With `m` above 1, or `long`, it is in the long form of mice's `as.mids`: `.imp` is 0 for the table as it was
        and 1 to m for the completions, and `.id` numbers the rows from 1.

    Examples
    --------
    >>> import fairmiss_stats as fm
    >>> people = fm.read("adult", columns=["age", "sex", "workclass"]).head(500)
    >>> fm.impute(people, m=2).groupby(".imp")["workclass"].count().tolist()
    [469, 500, 500]
    """
    m = checked_imputations(m)
    source = open_data(data, db=db, where=where, columns=columns, na=na, encoding=encoding, skip=skip, names=names)
    return impute_source(source, imputer, m=m, long=long, iterations=iterations, exclude=exclude, seed=seed)


def impute_source(
    source: Source, imputer: str, *, m: int, long: bool, iterations: int | None, exclude: Sequence[Any], seed: int
) -> pd.DataFrame:
    require_known("imputer", [imputer], IMPUTERS)
    m = checked_imputations(m)
    if m > 1 and imputer not in ENGINES:
        raise FairmissError(
            f"{imputer!r} makes no proper draws for Rubin's rules. For m above 1 use {listed(ENGINES)}."
        )
    if iterations is not None and imputer not in (*ENGINES, "missforest"):
        raise FairmissError(f"{imputer!r} does not iterate. Leave out the number of iterations.")
    original = source.frame
    if (long or m > 1) and (taken := [name for name in (".imp", ".id") if name in original.columns]):
        raise FairmissError(f"The long form needs the name {listed(taken)} for itself. Rename that column.")
    names = [exclude] if isinstance(exclude, str) else exclude
    frame = withhold(original, [resolve_column(name, original.columns) for name in names])
    unfilled = [name for name in withheld_columns(frame) if frame[name].hasnans]
    for note in (*source.notes, *[f"{listed(unfilled)} is left out, so its holes stay."] * bool(unfilled)):
        warnings.warn(note, FairmissWarning, stacklevel=3)

    visible = frame.drop(columns=list(withheld_columns(frame)))
    settings = {} if iterations is None else {"iterations": iterations}
    if imputer in ENGINES:
        parts = complete(visible, m=m, engine=imputer, seed=seed, **settings).frames  # type: ignore[arg-type]
    else:
        parts = [make_imputer(imputer, seed).set_params(**settings).fit_transform(visible)]
    completions = [_with_columns(original, part) for part in parts]
    if not long and m == 1:
        return completions[0]
    stacked = pd.concat([original, *completions], ignore_index=True)
    stacked.insert(0, ".id", np.tile(np.arange(1, len(frame) + 1), m + 1))
    stacked.insert(0, ".imp", np.repeat(np.arange(m + 1), len(frame)))
    return stacked


def _with_columns(frame: pd.DataFrame, part: pd.DataFrame) -> pd.DataFrame:
    whole = frame.copy(deep=False)
    for name, column in part.items():
        whole[name] = column
    return whole
