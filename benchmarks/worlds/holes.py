"""Holes that are missing at random by construction.

They are made in steps. A step reads the sample through a view, which hides what earlier steps removed, and all of
every column that this step or a later one can remove.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from benchmarks.worlds.covariates import standardized
from benchmarks.worlds.traits import CENSORING, RARE, VERIFIED_BY_BASELINE, VERIFIED_BY_SCORE

LEAST_CHANCE = 0.03
# The part of the least chance that is left to censoring, where a world has it.
LEAST_UNCENSORED = 0.15


@dataclass(frozen=True)
class Step:
    hides: tuple[str, ...]
    floor: float
    """The least chance that a row keeps these values."""
    ceiling: float = 1.0
    needed: bool = True
    """Whether a row that is lost here lacks something that a metric needs."""
    kind: str = "logistic"
    """Also "verification", which keeps every flagged row, and "clusters", which keeps or loses each cluster whole."""
    strength: float = 1.0
    """Multiplies the effect of the confounder. At 0, holes within a group do not follow the covariates."""
    decided_by: str | None = None
    lost_with: str | None = None
    """A column whose loss always brings this one."""
    follows: str | None = None
    """The column whose score raises the chance smoothly."""
    shift: float = 0.0
    """Added to the log odds of a step that follows a score."""


@dataclass(frozen=True)
class View:
    """What a step may depend on. A hidden number is 0, and a hidden group is a level of its own."""

    z: pd.DataFrame
    group: np.ndarray
    index: np.ndarray
    outcome: np.ndarray
    prediction: np.ndarray
    scores: dict[str, np.ndarray]
    """Standardized log odds by column, in a world with scores."""


def draw_holes(rng, traits, population, sample):
    """Which values are seen, by column, and the chance with which each complete row came to be complete."""
    steps, n = _plan(rng, traits, population.columns), len(sample.rows)
    floors = _floors(steps, LEAST_CHANCE / LEAST_UNCENSORED if CENSORING in traits else LEAST_CHANCE)
    seen = {name: np.ones(n, bool) for step in steps for name in step.hides}
    z, site = population.columns.z.iloc[sample.rows], population.site[sample.rows]
    # Steps share most of their coefficients, or the biases of many steps would cancel.
    intercepts = rng.normal(0.2, 0.7, population.levels + 1)
    slopes, role_slopes = group_slopes(rng, population.levels, 2.5), group_slopes(rng, population.levels, 1.5)
    complete_chance = np.ones(n)

    for at, (step, floor) in enumerate(zip(steps, floors, strict=True)):
        pending = {name for later in steps[at:] for name in later.hides}
        view = _view(population, sample, z, {name: kept & (name not in pending) for name, kept in seen.items()})
        draws = rng.random(n)
        if step.kind == "clusters":
            chance, draws = np.full(n, floor), rng.random(len(population.site_effects))[site]
        elif step.kind == "verification":
            chance = np.where(view.prediction > 0, 1.0, floor * rng.uniform(1, 1.5, len(slopes))[view.group])
        else:
            logits = (intercepts + rng.normal(0, 0.3, len(intercepts)))[view.group]
            logits += step.strength * slopes[view.group] * view.index
            if step.decided_by:
                logits -= rng.uniform(0.5, 2, len(slopes))[view.group] * view.z[step.decided_by].to_numpy()
            if "holes depend on outcome" in traits:
                logits += role_slopes[view.group] * view.outcome
            if "holes depend on prediction" in traits:
                logits += role_slopes[view.group] * view.prediction
            if step.follows:
                logits += step.shift + rng.uniform(1, 3, len(slopes))[view.group] * view.scores[step.follows]
            chance = floor + (step.ceiling - floor) * expit(logits)
        kept = draws < chance
        if step.lost_with:
            kept &= seen[step.lost_with]
        for name in step.hides:
            seen[name] &= kept
        if step.needed:
            complete_chance *= np.where(kept, chance, np.nan)
    return seen, complete_chance


def last_view(population, sample, seen):
    """What the table shows once these holes are made."""
    return _view(population, sample, population.columns.z.iloc[sample.rows], seen)


def group_slopes(rng, levels, largest):
    """By group, and last for an unknown one. One group stands apart, since a bias that all share leaves no gap."""
    slopes = rng.uniform(0.5, 1, levels + 1)
    slopes[0 if rng.random() < 0.7 else rng.integers(levels)] = rng.uniform(-0.5, 0.2)
    return rng.choice([-1, 1]) * largest * slopes


def _view(population, sample, z, visible):
    always = np.ones(len(z), bool)
    z = z * np.column_stack([visible.get(name, always) for name in z])
    index = population.confounder(z, sample.rows)
    # A small cluster's label says too little about its effect for holes that follow it to count as random.
    if "small clusters" not in population.traits:
        index = index + population.site_effects[population.site[sample.rows]]
    inputs = population.columns.features if population.model else ["prediction"]
    predicted = np.all([visible.get(name, always) for name in inputs], axis=0)

    def signed(values):
        return np.tanh(values) if population.numeric else 2.0 * values - 1

    scores = {}
    if population.traits & {VERIFIED_BY_SCORE, CENSORING}:
        scores["prediction"] = standardized(logit(sample.score)) * predicted
    if VERIFIED_BY_BASELINE in population.traits:
        scores["baseline"] = standardized(logit(sample.baseline))
    return View(
        z=z,
        group=np.where(visible.get("group", always), sample.group, population.levels),
        index=index,
        outcome=signed(sample.outcome) * visible.get("outcome", always),
        prediction=signed(sample.prediction) * predicted,
        scores=scores,
    )


def _floors(steps, least_chance):
    """The steps' floors, raised together until every row is complete with at least the least chance."""
    least = np.prod([step.floor for step in steps if step.needed])
    power = np.log(least_chance) / np.log(least) if least < least_chance else 1.0
    return [step.floor**power if step.needed else step.floor for step in steps]


def _plan(rng, traits, columns):
    covariates = [Step((name,), rng.uniform(0.5, 0.95), needed=False) for name in columns.labs]
    covariates += [Step((name,), 0.005, ceiling=0.05, needed=False) for name in columns.almost_empty]
    outcome = _outcome_steps(rng, traits, columns)
    prediction = _feature_steps(rng, traits, columns.features)
    if "missing predictions" in traits:
        prediction.append(Step(("prediction",), rng.uniform(0.1, 0.4)))
    group = [Step(("group",), rng.uniform(0.2, 0.7))] if "unknown groups" in traits else []

    if "holes depend on outcome" in traits:
        return covariates + outcome + group + prediction
    if rng.random() < 0.7:
        return group + covariates + prediction + outcome
    return covariates + prediction + outcome + group


def _outcome_steps(rng, traits, columns):
    steps = []
    if "whole clusters unobserved" in traits:
        steps.append(Step(("outcome",), rng.uniform(0.65, 0.9), kind="clusters"))
    if RARE in traits:
        steps.append(Step(("outcome",), np.exp(rng.uniform(*np.log([0.03, 0.15]))), kind="verification"))
    elif "monotone dropout" in traits:
        earlier, later = columns.visits
        steps.append(Step((earlier,), rng.uniform(0.4, 0.8)))
        steps.append(Step((later, "outcome"), rng.uniform(0.15, 0.5), decided_by=earlier, lost_with=earlier))
    elif "missing outcomes" in traits:
        steps.append(Step(("outcome",), rng.uniform(0.05, 0.25)))
    if traits & {VERIFIED_BY_SCORE, VERIFIED_BY_BASELINE}:
        follows = "prediction" if VERIFIED_BY_SCORE in traits else "baseline"
        steps[-1] = replace(
            steps[-1], kind="logistic", strength=0.5, follows=follows, shift=-3 if RARE in traits else 0
        )
    return steps


def _feature_steps(rng, traits, features):
    steps = []
    if "feature decides another" in traits:
        first, second, *features = features
        steps += [Step((first,), rng.uniform(0.6, 0.9)), Step((second,), rng.uniform(0.15, 0.5), decided_by=first)]
    if "many holey features" in traits:
        floor, strength = rng.uniform(0.8, 0.95), rng.choice([0.0, 1.0])
        steps += [Step((name,), floor, strength=strength) for name in features]
    if "few holey features" in traits:
        steps += [Step((name,), rng.uniform(0.2, 0.7)) for name in features[: rng.integers(1, 4)]]
    return steps
