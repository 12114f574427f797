"""The random worlds with scores: their truths against scikit-learn, and their holes against their stated chances."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, recall_score, roc_auc_score

from benchmarks.worlds import draw_world
from benchmarks.worlds.population import Population
from benchmarks.worlds.scores import Scores
from benchmarks.worlds.traits import BASELINE, CENSORING, VERIFIED_BY_SCORE

# About four standard errors in a group of 150,000 rows.
ALLOWED = {
    "auc": 0.005,
    "brier": 0.003,
    "observed_expected": 0.015,
    "calibration_slope": 0.03,
    "net_benefit": 0.005,
    "tpr": 0.01,
}


def measured(y, score, weight, threshold):
    # The default penalty is nothing beside this many rows.
    fit = LogisticRegression(solver="newton-cholesky").fit(logit(score)[:, None], y, weight / weight.mean())
    flagged = score >= threshold
    return {
        "auc": roc_auc_score(y, score, sample_weight=weight),
        "brier": brier_score_loss(y, score, sample_weight=weight),
        "observed_expected": (weight @ y) / (weight @ score),
        "calibration_slope": fit.coef_[0, 0],
        "net_benefit": np.average(flagged * (y - (1 - y) * threshold / (1 - threshold)), weights=weight),
        "tpr": recall_score(y, flagged, sample_weight=weight),
    }


@pytest.mark.parametrize(
    ("seed", "traits"),
    [
        (0, {"weights", "rounded scores", BASELINE}),
        (1, {"sites as clusters", "identical groups"}),
        (2, {"model at hand", BASELINE}),
    ],
)
def test_truths_equal_scikit_learn_on_a_large_sample(seed, traits, samples=100):
    rng = np.random.default_rng(seed)
    population = Population(rng, traits, 4000, skill=0.7)
    scores, drawn = Scores(rng, population), []
    for _ in range(samples):
        if population.clustered:  # the truth is that of new clusters
            population.site_effects = rng.normal(0, population.site_sd, len(population.site_effects))
        drawn.append(pd.DataFrame(vars(scores.scored(rng, population.sample(rng)))))
    table = pd.concat(drawn)
    truths = {"score": scores.rates()} | ({"baseline": scores.baseline_rates()} if BASELINE in traits else {})
    for level, rows in table.groupby("group"):
        for column, truth in truths.items():
            weight = population.weight[rows.rows]
            found = measured(rows.outcome.to_numpy(), rows[column].to_numpy(), weight, scores.threshold)
            for metric, allowed in ALLOWED.items():
                assert found[metric] == pytest.approx(truth[metric][level], abs=allowed), (column, metric)
    if scores.model:
        features = population.columns.frame.iloc[drawn[0].rows][population.columns.features]
        np.testing.assert_allclose(scores.model.predict_proba(features)[:, 1], drawn[0].score)


@pytest.fixture(scope="module")
def worlds():
    return [draw_world(seed, real=False, scores=True) for seed in range(20)]


def has_event(world, table):
    return (table.outcome == 1) & (table.time <= world.roles["horizon"] if CENSORING in world.traits else True)


@pytest.mark.parametrize("trait", [CENSORING, VERIFIED_BY_SCORE])
def test_complete_rows_are_biased_and_their_chances_undo_it(worlds, trait):
    weighted, dropped = [], []
    for world in (each for each in worlds if trait in each.traits and "whole clusters unobserved" not in each.traits):
        event, complete = has_event(world, world.unmasked).to_numpy(), np.isfinite(world.chance)
        assert (has_event(world, world.table)[complete] == event[complete]).all()
        for errors, weight in ((weighted, np.nan_to_num(1 / world.chance)), (dropped, complete)):
            terms = weight * (event - event.mean())
            errors.append(terms.sum() / np.sqrt(terms @ terms))
    assert len(weighted) >= 3 and np.abs(weighted).max() < 3 < np.median(np.abs(dropped))


def test_only_the_table_with_holes_is_censored(worlds):
    for world in (each for each in worlds if CENSORING in each.traits):
        masked, unmasked = (
            ((table.outcome == 0) & (table.time < world.roles["horizon"])).sum() / table.time.count()
            for table in (world.table, world.unmasked)
        )
        assert unmasked == 0 and 0.15 < masked < 0.55
        assert (world.table.outcome == 2).any() == ("competing events" in world.traits)


def test_scores_are_probabilities_and_a_baseline_ranks_worse(worlds):
    for world in worlds:
        scores = world.unmasked.filter(["prediction", "baseline"]).to_numpy()
        assert ((scores > 0) & (scores < 1)).all()
        if BASELINE in world.traits:
            assert (world.baseline_rates["auc"] < world.rates["auc"]).all()
            baseline_gap = world.baseline_rates["brier"][1] - world.baseline_rates["brier"][0]
            change = world.truth("gaps")["brier", "B"] - baseline_gap
            assert world.truth("changes")["brier", "B"] == pytest.approx(change)
