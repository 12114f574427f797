import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq, linprog

from benchmarks.designs import RATIOS
from fairmiss_stats.bounds.finite_sample import uniform_radius
from fairmiss_stats.bounds.tilting import CellTilt, LossTilt
from fairmiss_stats.inference.augmentation import Augmentation
from fairmiss_stats.metrics import CONFUSION, LOSS
from tests.auditing.helpers import audit, holey, one, rows


def saturated(terms, strata, usable):
    """The augmentation of one group whose models are the means of each stratum."""
    propensity = pd.Series(usable).groupby(strata).transform("mean").to_numpy()
    expected = pd.DataFrame(terms[usable]).groupby(strata[usable]).mean().loc[strata].to_numpy()
    odds, absent, observed = usable * (1 / propensity - 1), 1.0 * ~usable, terms * usable[:, None]
    filled = absent[:, None] * expected + odds[:, None] * (observed - expected)
    return Augmentation(np.arange(len(terms)), np.zeros(len(terms), int), observed, absent, expected, filled, odds)


def linear_program(entries, strata, numerator, denominator, gamma, sign):
    """Each usable row stands in for between 1/gamma and gamma times its share, and each stratum's total is fixed."""
    seen = entries.inverse_odds > 0
    terms, odds = entries.observed[seen], entries.inverse_odds[seen]
    members = strata[seen] == np.unique(strata)[:, None]

    def extreme(theta):
        gain = terms @ numerator - theta * (terms @ denominator)
        best = linprog(-sign * gain, A_eq=members, b_eq=members @ odds, bounds=np.outer(odds, [1 / gamma, gamma]))
        return gain @ (1 + best.x)

    return brentq(extreme, -20, 20, xtol=1e-12)


@pytest.mark.parametrize("seed", range(3))
def test_cells_match_a_linear_program(seed):
    rng = np.random.default_rng(seed)
    strata, usable = rng.integers(3, size=60), rng.random(60) < 0.6
    entries = saturated(np.eye(4)[(rng.integers(3, size=60) + strata) % 4], strata, usable)
    tilt, gammas = CellTilt(entries, 1, CONFUSION), np.array([1, 1.37, 4.3])
    for bounds, sign in zip(tilt.rates(gammas), (-1, 1), strict=True):
        for at, gamma in enumerate(gammas):
            expected = [linear_program(entries, strata, *ratio, gamma, sign) for ratio in RATIOS.values()]
            assert bounds[at, 0] == pytest.approx(expected, abs=1e-9)
            numerators, denominators = tilt.shares(entries, gamma, sign)
            assert numerators.sum(axis=0) / denominators.sum(axis=0) == pytest.approx(expected, abs=1e-9)


def test_losses_match_a_linear_program():
    rng = np.random.default_rng(0)
    # The second stratum is the first, stretched, as the location-scale model has it.
    residuals, strata = np.outer([1, 2.5], rng.normal(size=25)).ravel(), np.repeat([0, 1], 25)
    terms = np.column_stack([np.abs(residuals), residuals**2, residuals, np.ones(50)])
    extra = np.repeat([0, 1], [7, 19])
    strata, usable = np.append(strata, extra), np.arange(76) < 50
    entries = saturated(np.vstack([terms, np.zeros((26, 4))]), strata, usable)
    tilt = LossTilt(entries, 1, LOSS)
    for bounds, sign in zip(tilt.rates(np.array([2.2])), (-1, 1), strict=True):
        expected = [linear_program(entries, strata, np.eye(4)[at], np.eye(4)[3], 2.2, sign) for at in range(3)]
        assert bounds[0, 0] == pytest.approx(expected, abs=1e-9)
        numerators, denominators = tilt.shares(entries, 2.2, sign)
        assert numerators.sum(axis=0) / denominators.sum(axis=0) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("lost", [("yhat",), ("y",), ("y", "yhat"), ("sex",), ("sex", "y", "yhat")])
@pytest.mark.parametrize("regression", [False, True])
def test_start_at_the_headline_widen_and_stay_inside_the_worst_case(lost, regression):
    frame, _ = holey(n=600, lost=lost, regression=regression, levels=("F", "M", "X"))
    result, keys = audit(frame, **{"outcome_range": (-15, 15)} if regression else {}), ["metric", "level"]
    headline, worst = (
        rows(result.gaps, estimator="aipw").set_index(keys),
        rows(result.bounds, method="worst_case").set_index(keys),
    )
    for key, curve in result.sensitivity.groupby(keys):
        start, gap = curve.iloc[0], headline.loc[key]
        assert (start.gamma, start.low, start.high) == (1, gap.estimate, gap.estimate)
        assert (start.conf_low, start.conf_high) == pytest.approx((gap.conf_low, gap.conf_high))
        assert curve.low.is_monotonic_decreasing and curve.high.is_monotonic_increasing
        assert worst.loc[key].low - 1e-12 <= curve.low.min() and curve.high.max() <= worst.loc[key].high + 1e-12
        assert ((curve.conf_low < curve.low) & (curve.high < curve.conf_high)).all()
    accuracy = result.sensitivity.groupby(keys).last().iloc[0]
    assert accuracy.high - accuracy.low > 0.05


def test_tipping_points_lie_where_the_curve_crosses():
    result = audit(holey(n=8000)[0], reference="M", tolerance=0.01)
    curve = rows(result.sensitivity, metric="accuracy")
    for changes, margin in (
        ("sign", curve.high),
        ("significance", curve.conf_high),
        ("verdict", curve.conf_high + 0.01),
    ):
        gamma = one(result.tipping, metric="accuracy", changes=changes).gamma
        assert gamma > 1
        assert gamma == pytest.approx(np.interp(0, margin, curve.gamma), rel=0.01)


def test_nothing_missing_has_no_tipping_point():
    tipping = one(audit(holey(n=8000)[1]).tipping, metric="accuracy", changes="sign")
    assert np.isnan(tipping.gamma) and "No gamma" in tipping.note


def test_the_scale_is_the_odds_ratio_that_a_covariate_carries():
    scale = audit(holey(n=20_000)[0]).gamma_scale.set_index("covariate").gamma
    assert scale["x"] == pytest.approx(np.exp(0.8 * 1.96), rel=0.12)
    assert scale["z"] < 1.1


def test_uniform_bound_gives_the_reference_value():
    radius = uniform_radius(np.array([28_008, 21_955]), np.ones(2), np.ones(2), 11, 0.05).sum()
    assert radius == pytest.approx(0.19873, abs=5e-6)


def test_fixed_model_is_the_empirical_bernstein_bound():
    _, full = holey(n=4000)
    right, logarithm = (full.y == full.yhat).groupby(full.sex), np.log(2 / (0.05 / 4))
    radius = (np.sqrt(2 * right.var() * logarithm / right.size()) + 7 * logarithm / (3 * (right.size() - 1))).sum()
    bound, gap = one(audit(full, reference="M").bounds, method="fixed_model", metric="accuracy"), right.mean() @ [1, -1]
    assert (bound.low, bound.high) == pytest.approx((gap - radius, gap + radius), abs=1e-9)


def test_a_bound_that_says_nothing_is_called_so_and_one_that_does_not_apply_is_null():
    frame, _ = holey(n=100)
    vacuous = one(audit(frame, pseudo_dimension=50).bounds, method="uniform")
    assert (vacuous.low, vacuous.high, vacuous.informative) == (-1, 1, False) and "nothing" in vacuous.note
    assert "--pseudo-dimension" in one(audit(frame).bounds, method="uniform").note
    clustered = rows(audit(frame, cluster="site").bounds, method="fixed_model")
    assert clustered.low.isna().all() and clustered.note.str.contains("clustered").all()
    assert audit(holey(n=100, regression=True)[0]).bounds.note.str.contains("--outcome-range").all()


@pytest.mark.parametrize("regression", [False, True])
def test_bounds_hold_the_truth_when_the_group_hides_itself(regression):
    full = holey(n=20_000, regression=regression)[1]
    hidden = ((full.y - full.yhat).abs() > 0.9) & (full.sex == "F")
    frame = full.assign(
        sex=full.sex.where(np.random.default_rng(1).logistic(size=len(full)) < 0.5 - np.log(2) * hidden)
    )
    truth = audit(full, reference="M").gaps.iloc[0]
    curve = rows(audit(frame, reference="M").sensitivity, metric=truth.metric).set_index("gamma")
    covers = (curve.conf_low <= truth.estimate) & (truth.estimate <= curve.conf_high)
    assert not covers[1] and covers[2]


def test_no_gamma_overturns_what_the_worst_case_clearly_shows():
    full = holey(n=6000)[1].assign(yhat=lambda f: 1.0 * (f.x > np.where(f.sex == "F", 2, 0.5)))
    result = audit(full.assign(yhat=full.yhat.mask(full.index % 15 == 0)), reference="M")
    assert one(result.bounds, metric="selection_rate", method="worst_case").high < -0.15
    assert rows(result.tipping, metric="selection_rate").gamma.isna().all()
