"""Which traits a world has. The chances give every trait to at least a tenth of the worlds."""

import numpy as np

RARE = "rare outcome, sparse verification"
CENSORING = "informative censoring"
BASELINE = "a baseline"
VERIFIED_BY_SCORE = "verification depends on the score"
VERIFIED_BY_BASELINE = "verification follows the baseline"
SIZES = (1_000, 20_000)
# A smaller table with a rare outcome has groups without one event, even before masking.
RARE_SIZES = (5_000, 20_000)

TASKS = {RARE: 0.125, "light-tailed errors": 0.125, "heavy-tailed errors": 0.125}
SITES = {
    "sites as text": 0.125,
    "sites as integers": 0.125,
    "sites one-hot": 0.125,
    "sites as clusters": 0.16,
    "small clusters": 0.125,
}
INDEPENDENT = {
    "three to five groups": 0.35,
    "small minority": 0.25,
    "identical groups": 0.15,
    "strata": 0.2,
    "weights": 0.2,
    "curved effects": 0.25,
    "interactions": 0.25,
    "many weak confounders": 0.18,
    "noise columns": 0.2,
    "covariates with holes": 0.3,
    "almost empty column": 0.15,
    "written after the outcome": 0.15,
    "unknown groups": 0.22,
    "missing outcomes": 0.45,
}
NEED_LOST_OUTCOMES = {
    RARE,
    "monotone dropout",
    "whole clusters unobserved",
    "written after the outcome",
    "holes depend on prediction",
}


def _some_of(rng, chances):
    return {trait for trait, chance in chances.items() if rng.random() < chance}


def _at_most_one_of(rng, chances):
    at = np.searchsorted(np.cumsum(list(chances.values())), rng.random())
    return set(list(chances)[at : at + 1])


def draw_traits(rng, real=True):
    traits = _some_of(rng, INDEPENDENT) | _at_most_one_of(rng, TASKS) | _at_most_one_of(rng, SITES)
    synthetic = _some_of(rng, {"skewed covariates": 0.3, "categorical features": 0.35})
    traits |= {"real covariates"} if rng.random() < 1 / 3 and real else synthetic
    if traits & {"light-tailed errors", "heavy-tailed errors"}:
        traits.add("numeric outcome")
    if traits & {"sites as clusters", "small clusters"}:
        traits |= _some_of(rng, {"whole clusters unobserved": 0.45})

    # Sparse verification needs every prediction, and leaves little overlap for other holes.
    if RARE not in traits:
        traits |= _some_of(rng, {"model at hand": 0.4, "monotone dropout": 0.15})
        traits |= _at_most_one_of(rng, {"holes depend on outcome": 0.2, "holes depend on prediction": 0.22})
    if "model at hand" in traits:
        holes = _some_of(rng, {"many holey features": 0.4, "feature decides another": 0.4})
        traits |= holes or {"few holey features"}
    elif RARE not in traits:
        traits |= _some_of(rng, {"missing predictions": 0.25})
    if not traits & {"model at hand", "numeric outcome"}:
        traits |= _some_of(rng, {"scores with a threshold": 0.35})
    return _with_implied(traits)


def _with_implied(traits):
    others = {"model at hand", "missing predictions", "unknown groups"}
    if "holes depend on outcome" in traits and not traits & others:
        traits.add("missing predictions")
    if traits & NEED_LOST_OUTCOMES or not traits & others:
        traits.add("missing outcomes")
    if {"unknown groups", "missing outcomes"} <= traits:
        traits.add("unknown groups and outcomes")
    return traits


def with_scores(rng, traits):
    """The traits of a world of two classes with a probability score, from those of any world."""
    traits = traits - {"numeric outcome", "light-tailed errors", "heavy-tailed errors", "scores with a threshold"}
    traits |= _some_of(rng, {BASELINE: 0.4})
    # Two decimals would put most scores for a rare outcome at 0.01. Its sparse verification is no censoring.
    if RARE not in traits:
        traits |= _some_of(rng, {"rounded scores": 0.3, CENSORING: 0.4})

    if CENSORING in traits:
        traits |= _some_of(rng, {"competing events": 0.4})
        traits -= {"holes depend on outcome", "holes depend on prediction", "written after the outcome"}
        if not traits & NEED_LOST_OUTCOMES and rng.random() < 0.7:
            traits -= {"missing outcomes", "unknown groups and outcomes"}
        return traits
    # Where holes depend on the outcome, it is seen before the score is.
    if "holes depend on outcome" not in traits and rng.random() < 0.65:
        by_baseline = BASELINE in traits and rng.random() < 0.6
        traits |= {VERIFIED_BY_BASELINE if by_baseline else VERIFIED_BY_SCORE, "missing outcomes"}
    return _with_implied(traits)


def draw_size(rng, traits):
    return round(np.exp(rng.uniform(*np.log(RARE_SIZES if RARE in traits else SIZES))))
