import numpy as np
import pytest
from scipy.special import expit

from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.metrics import Role
from fairmiss_stats.nuisance.feature_imputer import Normal
from fairmiss_stats.nuisance.fillings import batches_of
from fairmiss_stats.nuisance.ordering import best_order, dependence
from fairmiss_stats.nuisance.stages import Stage, is_nested

N = 10_000


def stage(name, values, seen):
    return Stage(name, seen, frozenset({Role.PREDICTION}), (Covariate(name, np.where(seen, values, 0)),))


@pytest.mark.parametrize("listed", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_a_stage_comes_after_the_one_that_drives_it(listed):
    rng = np.random.default_rng(0)
    v, a, b, c = rng.normal(size=(4, N))
    has_a = rng.random(N) < expit(v)
    has_b = rng.random(N) < expit(1 + v + a * has_a)
    has_c = rng.random(N) < expit(2 + b * has_b)
    stages = [stage("a", a + v, has_a), stage("b", b + v, has_b), stage("c", c, has_c)]
    stages = [stages[at] for at in listed]
    evidence = dependence(stages, [Covariate("v", v)], np.ones(N, bool), seed=0)
    assert [stages[at].name for at in best_order(stages, evidence)] == ["a", "b", "c"]
    assert np.count_nonzero(evidence > 10) == 2


@pytest.mark.parametrize(("strays", "nested"), [(0, True), (0.01, True), (0.1, False), (0.5, False)])
def test_nesting_allows_a_few_strays(strays, nested):
    rng = np.random.default_rng(1)
    inner = rng.random(N) < 0.7
    assert is_nested(inner, rng.random(N) < np.where(inner, 0.8, strays)) is nested


def test_features_are_batched_only_where_their_holes_are_not_nested():
    holes = np.random.default_rng(2).random((N, 24)) < 0.09
    assert len(batches_of(holes[:, :5])) == 1
    assert [(~holes[:, batch].any(axis=1)).mean() >= 0.4 for batch in batches_of(holes)] == [True] * 3
    assert len(batches_of(np.logical_or.accumulate(holes, axis=1))) == 1


def test_draws_have_the_conditional_normal_law():
    covariance = np.array([[1, 0.6, 0.3], [0.6, 1, 0.5], [0.3, 0.5, 1]])
    normal, holes = Normal.of(covariance), np.tile([True, True, False], (N, 1))
    drawn = normal.completed(np.full((N, 3), 2.0), holes, normal.noise(N, np.random.default_rng(3)))
    assert drawn.mean(axis=0) == pytest.approx([0.6, 1, 2], abs=0.03)
    assert np.cov(drawn[:, :2].T) == pytest.approx(covariance[:2, :2] - np.outer([0.3, 0.5], [0.3, 0.5]), abs=0.04)
