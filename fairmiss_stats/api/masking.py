"""`fm.ampute`, and the work of the `ampute` command."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from fairmiss_stats.api.sources import open_data
from fairmiss_stats.base.errors import FairmissError, FairmissWarning
from fairmiss_stats.data.names import as_list, column_resolver, resolve_column
from fairmiss_stats.missingness import ampute as mechanisms
from fairmiss_stats.missingness.ampute import Names
from fairmiss_stats.missingness.mask import Mask
from fairmiss_stats.missingness.mimic import learn_patterns
from fairmiss_stats.reading.mixed import require_plain
from fairmiss_stats.reading.presets import fill_roles
from fairmiss_stats.reading.source import Source
from fairmiss_stats.store.connection import StorePath, writing
from fairmiss_stats.store.datasets import import_frame
from fairmiss_stats.store.masks import DEFAULT_FOLDS, save_mask

_NAMES_OF_COLUMNS = ("group", "outcome", "related", "predictive", "columns", "covariates")


def ampute(
    data: Any,
    mechanism: str,
    rate: float | None = None,
    *,
    group: Any = None,
    level: Any = None,
    related: Names | int = None,
    predictive: Names | int = None,
    outcome: Any = None,
    edges: Any = None,
    columns: Names = None,
    coefficients: Mapping[Any, float] | None = None,
    intercept: float | None = None,
    covariates: Names = None,
    seed: int = 0,
    name: str | None = None,
    db: StorePath = None,
    where: str | None = None,
    na: Any = (),
    encoding: str | None = None,
    skip: int | str | None = None,
    names: Sequence[str] | None = None,
) -> Mask:
    """Choose cells to remove from a table, which is left as it is.

    Parameters
    ----------
    data : DataFrame, str or Path
        Anything that `read` takes.
    mechanism : {"mcar", "mar", "ws-mar", "ss-mar", "mnar", "ws-mnar", "ss-mnar", "logistic", "mimic"}
        In "mar", the rows of one level lose related cells. In the weakly and strongly structured forms, a row that
        lost one then loses predictive cells too. The "mnar" forms also withhold the group. "mimic" imposes the
        table's real patterns of holes on its complete rows.
    rate : float, optional
        From 0 to 1. "mimic" needs none, and "logistic" takes an `intercept` in its place.
    group : column, optional
        For "mar" and its kin: the column that decides which rows lose values.
    level : level or list of levels, optional
        Its rows that do.
    related, predictive : list of columns or int, optional
        The columns lost first and second, or how many to choose by mutual information.
    outcome : column, optional
        For that choice.
    edges : list of pairs, DataFrame, str or Path, optional
        A graph's parents and children, from which to read both sets instead.
    columns : list of columns, optional
        For "mcar" and "logistic": the columns that lose values.
    coefficients : mapping of term to float, optional
        For "logistic": the log odds of staying complete, such as {"age": 0.05, "sex=Female": -1}.
    intercept : float, optional
        For "logistic".
    covariates : list of columns, optional
        For "mimic": what the real holes depend on, by default all complete columns.
    seed : int, default 0
        For one seed, a mask at a higher rate contains that at a lower one.
    name : str, optional
        Also store the mask in `db`, under this name.
    db, where, na, encoding, skip, names : optional
        How to read `data`, as in `read`.

    Returns
    -------
    Mask

    Examples
    --------
    >>> import fairmiss_stats as fm
    >>> mask = fm.ampute("adult", "mar", 0.3, group="sex", level="Female", related=["age"])
    >>> mask.apply()["age"].isna().groupby(mask.source["sex"]).mean().round(1).to_dict()
    {'Female': 0.3, 'Male': 0.0}
    """
    source = open_data(data, db=db, where=where, na=na, encoding=encoding, skip=skip, names=names)
    options = {
        "group": group,
        "level": level,
        "related": related,
        "predictive": predictive,
        "outcome": outcome,
        "edges": edges,
        "columns": columns,
        "coefficients": coefficients,
        "intercept": intercept,
        "covariates": covariates,
    }
    mask = mechanisms.ampute(source.frame, mechanism, rate, seed=seed, **_resolved(source, options))
    if name is not None:
        store_mask(mask, db, name)
    return mask


def ampute_to_store(source: Source, mechanism: str, rate: float | None, seed: int, options: Mapping[str, Any]) -> Mask:
    """As `ampute`, but `mimic` keeps only the complete rows, so that the stored data is a truth to compare with."""
    frame, resolved = source.frame, _resolved(source, options)
    if mechanism == "mimic":
        resolved["patterns"] = learn_patterns(frame, resolved.pop("covariates", None))
        frame = frame.dropna().reset_index(drop=True)
        note = f"Holes were learned from {len(source.frame):,} rows, and imposed on the {len(frame):,} complete ones."
        warnings.warn(note, FairmissWarning, stacklevel=2)
    return mechanisms.ampute(frame, mechanism, rate, seed=seed, **resolved)


def store_mask(mask: Mask, db: StorePath, name: str | None, folds: int = DEFAULT_FOLDS) -> int:
    with writing(db) as con:
        return save_mask(con, import_frame(con, mask.source, None), mask, name, folds)


def _resolved(source: Source, options: Mapping[str, Any]) -> dict[str, Any]:
    for note in source.notes:
        warnings.warn(note, FairmissWarning, stacklevel=3)
    roles = fill_roles(source.preset, options.get("outcome"), options.get("group"))
    filled = {**options, "outcome": roles.outcome, "group": roles.group}
    resolved = {key: value for key, value in filled.items() if value is not None}
    names = source.frame.columns
    for key in set(_NAMES_OF_COLUMNS) & set(resolved):
        if isinstance(resolved[key], str):
            resolved[key] = resolve_column(resolved[key], names)
        elif pd.api.types.is_list_like(resolved[key]):
            resolved[key] = list(map(column_resolver(names), resolved[key]))
    for role in ("group", "outcome"):
        if isinstance(resolved.get(role), list):
            if len(resolved[role]) != 1:
                raise FairmissError(f"A mask takes one {role} column. To cross several, make a column that joins them.")
            (resolved[role],) = resolved[role]
    require_plain(
        source.frame, [name for key in ("group", "outcome", "covariates") for name in as_list(resolved.get(key, []))]
    )
    if isinstance(resolved.get("edges"), str | os.PathLike | pd.DataFrame):
        resolved["edges"] = _read_edges(resolved["edges"])
    return resolved


def _read_edges(table: Any) -> list[tuple[str, str]]:
    edges = open_data(table).frame
    if edges.shape[1] < 2:
        raise FairmissError("An edge list needs two columns: the parent, then the child.")
    pairs = [(str(parent).strip(), str(child).strip()) for parent, child in edges.iloc[:, :2].to_numpy()]
    # A file with no header would lose its first edge. A real header, such as "from,to", joins nothing that is used.
    return [(str(edges.columns[0]), str(edges.columns[1])), *pairs]
