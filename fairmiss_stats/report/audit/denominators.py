"""How many people each of an audit's rates is about."""

from statistics import NormalDist

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.diagnostics import DENOMINATOR
from fairmiss_stats.base.run import Run

RATE = ["target", "level", "metric"]


def counts(run: Run, name: str) -> pd.Series:
    """One of the counts in `diagnostics`, by target and level."""
    table = run.tables["diagnostics"]
    rows = (table["name"] == name).to_numpy()
    index = pd.MultiIndex.from_arrays([table[key].to_numpy()[rows] for key in RATE[:2]], names=RATE[:2])
    return pd.Series(table["value"].to_numpy()[rows], index, name="value")


def denominators(run: Run) -> pd.Series:
    """By target, level and metric."""
    table = run.tables["diagnostics"]
    stored = table[table["name"].str.startswith(DENOMINATOR)]
    if stored.empty:
        return _implied_by_intervals(run)
    return stored.assign(metric=stored["name"].str.removeprefix(DENOMINATOR)).set_index(RATE)["value"]


def _implied_by_intervals(run: Run) -> pd.Series:
    """Runs of 0.1 and 0.2 hold no denominators. But a Wilson limit L of a proportion p among n people solves
    n (p - L)^2 = z^2 L (1 - L). Weights only lessen that n, and a rate with no interval is taken for one person's."""
    rates = run.tables["rates"].set_index(RATE)
    usable = counts(run, "n_usable").reindex(rates.index.droplevel("metric")).to_numpy()
    if run.facts["task"] == "regression":
        return pd.Series(usable, rates.index).groupby(RATE).min()
    value, z = rates["estimate"], NormalDist().inv_cdf((1 + run.facts["conf_level"]) / 2)
    limit = rates["conf_low"].where(value > 0.5, rates["conf_high"])
    implied = (z**2 * limit * (1 - limit) / (value - limit) ** 2).round()
    implied = implied.clip(1, np.where(usable > 0, usable, np.inf))
    return implied.groupby(RATE).min().fillna(value.notna().groupby(RATE).any().astype(float))
