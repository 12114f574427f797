"""The adaptive model, by itself: it finds each kind of effect, and invents none."""

import numpy as np
import pytest
from scipy.special import expit

from fairmiss_stats.data.covariates import Covariate, with_dummies_merged
from fairmiss_stats.metrics import Role
from fairmiss_stats.nuisance.adaptive import fit_adaptive
from fairmiss_stats.nuisance.crossfit import CrossFit
from fairmiss_stats.nuisance.hazards import least_chance
from fairmiss_stats.nuisance.ridge import fit_ridge, losses

N = 16_000
RNG = np.random.default_rng(0)
X, GROUP, FLAG, SITE = (
    RNG.normal(size=(30, N)),
    1 * (RNG.random(N) < 0.3),
    RNG.integers(2, size=N),
    RNG.integers(80, size=N),
)
EFFECT = RNG.normal(size=80)[SITE]
SWITCHES = [Covariate("group", GROUP, 2, switch=True, role=Role.GROUP), Covariate("flag", FLAG, 2, switch=True)]
NUMBERS = [Covariate(f"x{at}", values) for at, values in enumerate(X)]
TRAINING, HELD = np.arange(N // 2), np.arange(N // 2, N)


def unexplained(covariates, logits, **options):
    """The held-out squared error of the fitted chances, as a share of their variance."""
    chances = expit(logits)
    response = np.random.default_rng(1).random(N) < chances
    model = fit_adaptive(covariates, TRAINING, response, binary=True, seed=0, **options)
    return np.mean((model.predict(covariates, HELD) - chances[HELD]) ** 2) / max(chances.var(), 0.01)


@pytest.mark.parametrize(
    "logits",
    [
        pytest.param(0 * X[0], id="nothing"),
        pytest.param(X[0] - 0.5 * GROUP, id="linear"),
        pytest.param(1 - X[0] ** 2, id="curved"),
        pytest.param(X[0] * X[1], id="interaction"),
        pytest.param(GROUP * X[0] * X[1] + X[2], id="interaction in one group"),
        pytest.param(2.0 * ((X[0] > 0.3) & (X[1] < 0)) - 1, id="a box"),
    ],
)
def test_finds_the_surface(logits):
    assert unexplained([*SWITCHES, *NUMBERS[:4]], logits) < 0.12


@pytest.mark.parametrize("sign", [1, 2 * FLAG - 1], ids=["main", "by class"])
def test_keeps_many_weak_effects(sign):
    assert unexplained([*SWITCHES, *NUMBERS], 0.1 * sign * X.sum(axis=0)) < 0.2


def test_a_small_group_keeps_its_own_slope_on_many_weak_effects_and_sites():
    group = np.minimum(np.random.default_rng(2).geometric(0.45, N) - 1, 4)
    index = 0.2 * X.sum(axis=0) + EFFECT
    logits = np.array([1, 1, 1, 1, -0.5])[group] * index
    covariates = [Covariate("group", group, 5, switch=True, role=Role.GROUP), *NUMBERS, Covariate("site", SITE, 80)]
    response = np.random.default_rng(1).random(N) < expit(logits)
    model = fit_adaptive(covariates, TRAINING, response, binary=True, seed=0, undersmooth=True)
    small = HELD[group[HELD] == 4]
    assert np.polyfit(index[small], model.linear(covariates, small), 1)[0] == pytest.approx(-0.5, abs=0.2)


@pytest.mark.parametrize("multiplier", [1, GROUP, 2 * FLAG - 1], ids=["main", "in one group", "by class"])
@pytest.mark.parametrize(
    "site",
    [
        pytest.param([Covariate("site", SITE, 80)], id="text"),
        pytest.param([Covariate("site", 7.0 * SITE + 100)], id="integers"),
        pytest.param([Covariate("site", SITE / 10 + 250.01)], id="decimals"),
        pytest.param(with_dummies_merged([Covariate(f"s{at}", 1.0 * (at == SITE)) for at in range(80)]), id="one-hot"),
    ],
)
def test_finds_sites_however_they_are_stored(site, multiplier):
    assert unexplained([*SWITCHES, NUMBERS[0], *site], EFFECT * multiplier) < 0.25


def test_undersmoothing_removes_the_shrinkage_of_small_levels():
    site = np.arange(N) % 1000
    effect = np.random.default_rng(2).normal(size=1000)[site]
    covariates, response = [Covariate("site", site, 1000)], 0.5 * effect + X[0]

    def slope(undersmooth):
        model = fit_adaptive(covariates, TRAINING, response, binary=False, seed=0, undersmooth=undersmooth)
        return np.polyfit(0.5 * effect[HELD], model.predict(covariates, HELD), 1)[0]

    assert slope(False) < 0.8 and slope(True) == pytest.approx(1, abs=0.08)


def test_a_long_tail_gets_no_extreme_fit():
    covariates = [Covariate("income", np.exp(1.3 * X[0]))]
    assert unexplained(covariates, -X[0]) < 0.02


@pytest.mark.parametrize("values", [np.full(N, 0.1), np.where(np.arange(N) < 5, 1, 2.7)])
def test_a_nearly_constant_column_is_harmless(values):
    assert unexplained([Covariate("flat", values), NUMBERS[0]], X[0]) < 0.02


def test_no_response_enters_the_model_that_scores_its_row():
    crossfit, covariates = CrossFit(np.arange(N) % 3, 0), [*SWITCHES, NUMBERS[0], Covariate("site", SITE, 80)]
    response, own = np.random.default_rng(3).random(N) < expit(X[0] + EFFECT), crossfit.folds == 0
    before, after = (
        crossfit.predict("r", each, np.ones(N, bool), covariates)[0] for each in (response, response ^ own)
    )
    assert np.array_equal(before[own], after[own]) and not np.array_equal(before, after)


@pytest.mark.parametrize(("floor", "low", "high"), [(0.0, 0, 0.005), (0.1, 0.08, 0.12)])
def test_the_least_chance_is_the_one_at_which_the_rows_level_off(floor, low, high):
    curve = expit(4 * X[0])
    assert low < least_chance(curve, np.random.default_rng(4).random(N) < np.maximum(curve, floor)) < high


def test_a_rare_level_that_is_nearly_always_missing_leaves_the_fit_stable():
    """Newton's first step for such a level is hundreds of logits long."""
    worst = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        rare, x = rng.random((5000, 3)) < [0.002, 0.01, 0.05], rng.normal(size=(5000, 3))
        logits = 5.5 + 0.3 * x[:, 0] - rare @ rng.choice([3, 6, 12], 3)
        columns = np.column_stack([x, rare])
        matrix = np.column_stack([np.ones(5000), (columns - columns.mean(axis=0)) / columns.std(axis=0)])
        response = 1.0 * (rng.random(5000) < expit(logits))
        fit = fit_ridge(matrix, response, np.arange(7), binary=True, tolerance=2.0)
        excess = losses(matrix @ fit.coefficients, response, True) - losses(logits, response, True)
        worst = max(worst, excess.sum())
    assert worst < 10
