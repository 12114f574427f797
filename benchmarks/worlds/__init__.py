"""Random worlds with known gaps: one seed gives the traits, a population, a sample from it and the sample's holes.

Nothing here calls the product, so the truth is independent of it.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.worlds.covariates import SHARED_DATA
from benchmarks.worlds.holes import draw_holes
from benchmarks.worlds.population import LEVELS, Population
from benchmarks.worlds.traits import draw_size, draw_traits

__all__ = ["SHARED_DATA", "World", "draw_world"]


@dataclass(frozen=True)
class World:
    traits: tuple[str, ...]
    source: str
    """The file that the covariates come from, or "synthetic"."""
    table: pd.DataFrame
    unmasked: pd.DataFrame
    roles: dict
    """Keywords of the audit, for either table."""
    rates: dict[str, np.ndarray]
    """The population's, by metric, for each group. The first is the reference."""
    chance: np.ndarray
    """The chance that a row shows all that the metrics need. It is NaN where the row does not."""

    def truth(self, table):
        """By metric and level, for the table `gaps`, `ratios` or `impact`."""
        if table == "impact":
            rates = self.rates["selection_rate"]
            return {("selection_rate", str(LEVELS[at])): rate / rates.max() for at, rate in enumerate(rates)}
        compare = np.subtract if table == "gaps" else np.divide
        return {
            (metric, str(LEVELS[at])): compare(rates[at], rates[0])
            for metric, rates in self.rates.items()
            for at in range(1, len(rates))
        }


def draw_world(seed, real=True, selection_rate=None):
    """With `real=False`, a world that would have had real covariates gets synthetic ones, and no file is read.

    With a `selection_rate`, that share is predicted positive. There is no such world (None) where the seed gives a
    numeric outcome or a fitted model.
    """
    for_traits, for_population, for_sample, for_holes = np.random.default_rng(seed).spawn(4)
    traits = draw_traits(for_traits, real)
    if selection_rate is not None and traits & {"numeric outcome", "model at hand"}:
        return None
    n = draw_size(for_traits, traits)
    population = Population(for_population, traits, n, selection_rate)
    sample = population.sample(for_sample)
    seen, chance = draw_holes(for_holes, traits, population, sample)

    unmasked, roles = _unmasked_table(for_sample, traits, population, sample)
    table = unmasked.assign(**{name: unmasked[name].where(seen[name]) for name in seen if name in unmasked})
    if "written after the outcome" in traits:
        table = table.assign(**_written_afterwards(for_holes, traits, table.outcome))
    return World(tuple(sorted(traits)), population.columns.source, table, unmasked, roles, population.rates(), chance)


def _unmasked_table(rng, traits, population, sample):
    rows, n = sample.rows, len(sample.rows)
    table = population.columns.frame.iloc[rows].reset_index(drop=True)
    table = table.astype(dict.fromkeys(table.select_dtypes("category"), str))
    table = table.assign(group=LEVELS[sample.group], outcome=sample.outcome)
    roles = {"outcome": "outcome", "group": "group", "reference": str(LEVELS[0])}

    if "model at hand" in traits:
        roles["model"] = population.model
    elif "scores with a threshold" in traits:
        table["prediction"] = sample.score
        roles |= {"prediction": "prediction", "threshold": population.threshold}
    else:
        table["prediction"] = sample.prediction
        roles["prediction"] = "prediction"
    if "weights" in traits:
        table["weight"] = population.weight[rows]
        roles["weights"] = "weight"
    if "strata" in traits:
        table["stratum"] = [f"region {code}" for code in population.stratum[rows]]
        roles["strata"] = "stratum"

    site = population.site[rows]
    if population.clustered:
        table["cluster"] = site
        roles["cluster"] = "cluster"
    elif "sites as text" in traits:
        table["site"] = [f"clinic {code}" for code in site]
    elif "sites as integers" in traits:
        table["site"] = site + 101
    elif "sites one-hot" in traits:
        table = table.join(pd.get_dummies(site, prefix="site", dtype=int))
    if "noise columns" in traits:
        table = table.join(pd.DataFrame(rng.normal(size=(n, rng.integers(5, 41)))).add_prefix("extra"))
    return table, roles


def _written_afterwards(rng, traits, outcome):
    """Made from the recorded outcome alone, so the table stays missing at random."""
    event = outcome > outcome.median() if "numeric outcome" in traits else outcome == 1
    if rng.random() < 0.6:
        return {"amount": np.round(event * rng.lognormal(8, 0.7, len(outcome)))}
    return {"cause": pd.Series(rng.choice(["cardiac", "cancer", "injury", "infection"], len(outcome))).where(event)}
