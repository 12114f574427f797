"""Replicate weights as a table has them: columns of weights, or of factors for the weight."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fnmatch import translate
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.base.errors import FairmissError, listed
from fairmiss_stats.data.labels import finite_numbers
from fairmiss_stats.data.names import resolve_column
from fairmiss_stats.data.survey.replicate_types import TYPES, Scheme, find_scheme
from fairmiss_stats.data.survey.replicates import Replicates

_SAME_UNITS = 1.5
_MOST_MISFIT = 0.05
_WIDEST_TOTALS = 10
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Replication:
    """What the user has said of the replicate weights. None is for what was not said."""

    columns: Sequence[Any]
    type: str | None
    rho: float | None
    scales: Sequence[float] | None
    mse: bool | None
    df: int | None


def replicate_columns(given: Sequence[Any], names: Iterable[Any], weight: Any) -> list[Any]:
    """Several names, or one pattern: a regular expression as in R's survey, or a name with the wildcard * or ?."""
    names = list(names)
    weight = None if weight is None else resolve_column(weight, names)
    if len(given) > 1:
        found = list(dict.fromkeys(resolve_column(name, names) for name in given))
        if weight in found:
            raise FairmissError(f"{str(weight)!r} is the weight itself. Leave it out of --replicate-weights.")
    else:
        text = str(given[0])
        wildcard = re.fullmatch(r"[\w ]*[*?][\w *?]*", text)
        try:
            pattern = re.compile(f"^{translate(text)}" if wildcard else text, re.IGNORECASE)
        except re.error as error:
            raise FairmissError(f"The replicate weights' pattern {text!r} is no regular expression: {error}.") from None
        found = [name for name in names if name != weight and pattern.search(str(name))]
    if len(found) < 2:
        raise FairmissError(
            f"--replicate-weights needs several columns, but {listed(given)} gives {len(found)}. Name them all, or "
            f"give a pattern such as 'repwt[0-9]+'. The columns are {listed(names)}."
        )
    return found


def read_replicates(
    frame: pd.DataFrame, weight: Any, said: Replication, whole: pd.DataFrame | None
) -> tuple[Replicates, list[str]]:
    """With its notes. How the weights were made is judged on the `whole` sample, of which `frame` may be a part."""
    values, weights = _numbers(frame, weight, said.columns)
    every = (values, weights) if whole is None else _numbers(whole, weight, said.columns)
    known = (every[1] > 0) & ~np.isnan(every[0]).any(axis=1)
    all_values, all_weights = every if known.all() else (each[known] for each in every)
    combined, unit = _form(all_values, all_weights, said.columns)
    if combined and (strays := np.count_nonzero(values[weights == 0].any(axis=1))):
        raise FairmissError(f"{strays:,} rows have a replicate weight but a weight of 0. Check --weights.")
    factors = as_factors(values / unit, weights if combined else np.sign(weights))

    notes = _left_out(frame.columns.drop(weight, errors="ignore"), said.columns)
    if said.scales is not None:
        if len(said.scales) not in (1, len(said.columns)):
            raise FairmissError(
                f"--replicate-scale has {len(said.scales)} numbers for {len(said.columns)} replicates. Give one, or "
                "one for each."
            )
        scheme = Scheme(said.type or "other", np.broadcast_to(said.scales, len(said.columns)))
    else:
        all_factors = all_values / unit / (all_weights[:, None] if combined else 1)
        scheme = find_scheme(all_factors, all_weights, said.type, said.rho)
        notes += [] if said.type else [_told(scheme)]
    mse = scheme.type == "ACS" if said.mse is None else said.mse
    replicates = Replicates(factors, scheme.scales, scheme.type, mse, said.df)
    # Adjusted or rounded weights have full rank, but these scales still sum to the units less the strata.
    if scheme.type == "JKn" and said.scales is None and said.df is None:
        replicates = replace(replicates, stated_df=min(replicates.df, round(scheme.scales.sum())))
    return replicates, notes


def as_factors(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """A row of weight 0 gets factors of 1."""
    return np.divide(values, weights[:, None], out=np.ones_like(values), where=weights[:, None] > 0)


def _numbers(frame: pd.DataFrame, weight: Any, columns: Sequence[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Replicate weights may be negative, as some of the American Community Survey's are."""
    values = np.column_stack([finite_numbers(frame[name], "replicate weight") for name in columns])
    return values, np.ones(len(frame)) if weight is None else finite_numbers(frame[weight], "weight")


def _form(values: np.ndarray, weights: np.ndarray, columns: Sequence[Any]) -> tuple[bool, float]:
    """Whether the columns include the weight, as they do if each row's mean follows it; and what a factor of 1 comes
    to, should they be in other units."""
    means = values.mean(axis=1)
    units = [float(np.median(each)) for each in (means / weights, means)]
    with np.errstate(divide="ignore", invalid="ignore"):
        as_weights, as_multipliers = np.abs(means / weights / units[0] - 1), np.abs(means / units[1] - 1)
        noise = np.nanmedian(values.std(axis=1) / np.abs(means)) / np.sqrt(len(columns))
    combined = bool(as_weights.mean() <= as_multipliers.mean() + 1e-9)
    unit, misfit = (units[0], as_weights) if combined else (units[1], as_multipliers)
    if not np.median(misfit) < _MOST_MISFIT + noise:
        raise FairmissError(
            "The replicate weights are neither versions of the weight nor factors for it. Give --weights, the full "
            "sample's weight that they go with."
        )
    totals = (values.sum(axis=0) if combined else weights @ values) / weights.sum() / unit
    if len(odd := np.flatnonzero((totals < 1 / _WIDEST_TOTALS) | (totals > _WIDEST_TOTALS))):
        raise FairmissError(
            f"{listed([columns[at] for at in odd.tolist()])} is far from the other replicate weights in size. Check "
            "--replicate-weights."
        )
    # Near 1 the unit is only noise, unless all rows agree on it, as in a jackknife that raises no weight.
    is_noise = 1 / _SAME_UNITS < unit < _SAME_UNITS and np.quantile(misfit, 0.9) > _ROUNDING
    return combined, 1.0 if is_noise else unit


def _told(scheme: Scheme) -> str:
    low, high = scheme.scales.min(), scheme.scales.max()
    scale = f"the scale {low:.4g}" if low == high else f"scales from {low:.4g} to {high:.4g}"
    rho = f"rho {scheme.rho:g} and " if scheme.rho else ""
    return (
        f"The {len(scheme.scales)} replicate weights have the pattern of {TYPES[scheme.type]}, with {rho}{scale}. If "
        "the survey's documentation says otherwise, give --replicate-type or --replicate-scale."
    )


def _left_out(names: Iterable[Any], named: Sequence[Any]) -> list[str]:
    def stem(name: Any) -> str | None:
        return found[1] if (found := re.fullmatch(r"(.*?)\d+", str(name))) else None

    stems = set(map(stem, named)) - {None}
    others = [name for name in names if name not in named and stem(name) in stems]
    return [f"{listed(others)} may be among the replicate weights too, but was not named."] if others else []
