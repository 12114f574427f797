"""Random worlds with known gaps: one seed gives the traits, a population, a sample from it and the sample's holes.

Nothing here calls the product, so the truth is independent of it.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchmarks.worlds.censoring import censored, draw_follow_up
from benchmarks.worlds.covariates import SHARED_DATA
from benchmarks.worlds.holes import draw_holes, last_view
from benchmarks.worlds.population import LEVELS, Population
from benchmarks.worlds.score_laws import SCORE_METRICS
from benchmarks.worlds.scores import Scores
from benchmarks.worlds.traits import CENSORING, draw_size, draw_traits, with_scores

__all__ = ["SCORE_METRICS", "SHARED_DATA", "World", "draw_world"]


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
    baseline_rates: dict[str, np.ndarray] | None = None

    def truth(self, table):
        """By metric and level, for the table `gaps`, `ratios`, `impact` or `changes`."""
        if table == "impact":
            rates = self.rates["selection_rate"]
            return {("selection_rate", str(LEVELS[at])): rate / rates.max() for at, rate in enumerate(rates)}
        compare, compared = np.divide if table == "ratios" else np.subtract, self.rates
        if table == "changes":
            compared = {metric: rates - self.baseline_rates[metric] for metric, rates in self.rates.items()}
        return {
            (metric, str(LEVELS[at])): compare(rates[at], rates[0])
            for metric, rates in compared.items()
            for at in range(1, len(rates))
        }


def draw_world(seed, real=True, selection_rate=None, scores=False):
    """With `real=False`, a world that would have had real covariates gets synthetic ones, and no file is read.

    With a `selection_rate`, that share is predicted positive. There is no such world (None) where the seed gives a
    numeric outcome or a fitted model.

    With `scores`, every world has two classes and a probability score, and may have censoring or a baseline.
    """
    if scores and selection_rate is not None:
        raise ValueError("A world with scores draws its own threshold, and takes no selection rate.")
    for_traits, for_population, for_sample, for_holes, for_scores = np.random.default_rng(seed).spawn(5)
    traits = draw_traits(for_traits, real)
    if scores:
        traits = with_scores(for_scores, traits)
    if selection_rate is not None and traits & {"numeric outcome", "model at hand"}:
        return None
    n = draw_size(for_traits, traits)
    # At full skill, few areas under the curve would be below 0.85.
    population = Population(for_population, traits, n, selection_rate, for_scores.uniform(0.4, 1) if scores else 1.0)
    sample, scoring = population.sample(for_sample), Scores(for_scores, population) if scores else None
    if scoring:
        sample = scoring.scored(for_scores, sample)
    seen, chance = draw_holes(for_holes, traits, population, sample)

    unmasked, roles = _unmasked_table(for_sample, traits, population, sample, scoring)
    table = unmasked
    if CENSORING in traits:
        full = draw_follow_up(for_scores, traits, population, sample)
        short, uncensored = censored(for_scores, full, last_view(population, sample, seen), population.levels)
        unmasked, table = (unmasked.assign(outcome=each.status, time=each.time) for each in (full, short))
        roles |= {"time": "time", "horizon": full.horizon} | ({"positive": 1} if "competing events" in traits else {})
        chance = chance * uncensored
        if "outcome" in seen:
            seen["time"] = seen["outcome"]
    table = table.assign(**{name: table[name].where(seen[name]) for name in seen if name in table})
    if "written after the outcome" in traits:
        table = table.assign(**_written_afterwards(for_holes, traits, table.outcome))
    rates, baseline_rates = (scoring.rates(), scoring.baseline_rates()) if scoring else (population.rates(), None)
    return World(
        tuple(sorted(traits)), population.columns.source, table, unmasked, roles, rates, chance, baseline_rates
    )


def _unmasked_table(rng, traits, population, sample, scoring):
    rows, n = sample.rows, len(sample.rows)
    table = population.columns.frame.iloc[rows].reset_index(drop=True)
    table = table.astype(dict.fromkeys(table.select_dtypes("category"), str))
    table = table.assign(group=LEVELS[sample.group], outcome=sample.outcome)
    roles = {"outcome": "outcome", "group": "group", "reference": str(LEVELS[0])}

    if "model at hand" in traits:
        roles |= {"model": scoring.model, "threshold": scoring.threshold} if scoring else {"model": population.model}
    elif scoring or "scores with a threshold" in traits:
        table["prediction"] = sample.score
        roles |= {"prediction": "prediction", "threshold": (scoring or population).threshold}
    else:
        table["prediction"] = sample.prediction
        roles["prediction"] = "prediction"
    if sample.baseline is not None:
        table["baseline"] = sample.baseline
        roles["baseline"] = "baseline"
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
