"""With many groups, one model serves them all, and the rows' small entries in other groups are sampled."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import fairmiss_stats as fm
from benchmarks.unknown_groups import people
from fairmiss_stats.data import membership
from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.nuisance import adaptive
from fairmiss_stats.nuisance.crossfit import CrossFit
from fairmiss_stats.nuisance.group_model import _multinomial


@pytest.mark.parametrize("prediction", ["yhat", "risk", "amount"])
def test_sampling_the_entries_leaves_estimates_errors_and_bounds_as_they_are(monkeypatch, prediction):
    frame, known = people(3_000, 8, world=1, seed=1)
    noise = np.random.default_rng(0).random(len(frame))
    frame = frame.assign(group=frame["group"].where(known), yhat=frame["yhat"] * 1.0)
    if prediction == "risk":
        frame["yhat"] = (frame["yhat"] + noise) / 2
    if prediction == "amount":
        frame = frame.assign(y=frame["y"] + frame["u"], yhat=frame["yhat"] + noise)

    def audit():
        found = fm.audit(frame, "y", "group", "yhat", estimators=["ipw", "aipw"])
        return found.rates, found.sensitivity.query("gamma == 2")

    sampled, sampled_bounds = audit()
    monkeypatch.setattr(membership, "FEW_GROUPS", 8)
    whole, whole_bounds = audit()
    assert not sampled["std_error"].equals(whole["std_error"])
    assert ((sampled["estimate"] - whole["estimate"]) / whole["std_error"]).abs().max() < 0.4
    assert (sampled["std_error"] / whole["std_error"]).dropna().between(0.95, 1.05).all()
    widths = whole_bounds["high"] - whole_bounds["low"]
    assert ((sampled_bounds["high"] - whole_bounds["high"]) / widths).abs().max() < 0.1


def test_heavy_rows_do_not_swamp_an_oversampled_group(monkeypatch):
    rng, n_rows = np.random.default_rng(4), 4_000
    group, x = rng.choice(8, n_rows, p=[0.4, 0.3, 0.15, *[0.03] * 5]), rng.normal(size=n_rows)
    frame = pd.DataFrame({"x": x, "yhat": x + rng.normal(size=n_rows) > 0, "w": np.where(group >= 3, 1, 300)})
    frame["group"] = np.where(rng.random(n_rows) < 0.2, np.nan, group)

    def errors():
        return fm.audit(frame, group="group", prediction="yhat", weights="w", estimators="aipw").rates["std_error"]

    sampled = errors()
    monkeypatch.setattr(membership, "FEW_GROUPS", 8)
    assert (sampled / errors()).between(0.95, 1.05).all()


def test_sampled_entries_keep_their_total_within_the_stated_variance():
    sizes = np.random.default_rng(0).exponential(0.01, 5_000)
    kept = [membership.kept_entries(sizes, group, 400) for group in range(400)]
    totals = np.array([sizes[rows] @ expansions for rows, expansions in kept])
    assert np.mean([len(rows) for rows, _ in kept]) < len(sizes) / 4
    assert abs(totals.mean() - sizes.sum()) < 4 * totals.std() / 20
    assert totals.var() < sizes.sum() / 20


def test_one_model_finds_curves_and_sites_without_a_rows_own_group():
    rng, n_rows = np.random.default_rng(0), 12_000
    x, noise, site = rng.normal(size=n_rows), rng.normal(size=n_rows), rng.integers(50, size=n_rows)
    truth = softmax(np.column_stack([x, x**2 / 2]) @ rng.normal(size=(2, 8)) + rng.normal(size=(50, 8))[site], axis=1)
    groups = (np.log(truth) + rng.gumbel(size=truth.shape)).argmax(axis=1)
    given = [Covariate("x", x), Covariate("noise", noise), Covariate("site", site, 50)]
    crossfit, training = CrossFit(np.arange(n_rows) % 2, 0), np.ones(n_rows, bool)
    found = _multinomial(groups, 8, given, training, crossfit).T
    assert np.abs(found - truth).mean() < np.abs(truth.mean(axis=0) - truth).mean() / 3
    changed = _multinomial(np.where(crossfit.folds == 0, 7 - groups, groups), 8, given, training, crossfit).T
    np.testing.assert_array_equal(changed[::2], found[::2])


def test_the_limit_is_checked_before_any_model_is_fitted(monkeypatch):
    monkeypatch.setattr(adaptive, "fit_additive", None)
    rows = np.arange(50_001)
    frame = pd.DataFrame({"group": np.where(rows % 11, rows % 400, np.nan), "x": np.sin(rows), "y": rows % 2})
    with pytest.raises(fm.FairmissError, match="rows times groups"):
        fm.audit(frame.assign(yhat=rows % 3 == 0), "y", "group", "yhat")
    plain = fm.audit(frame.assign(yhat=rows % 3 == 0), "y", "group", "yhat", estimators="complete_case")
    assert len(plain.rates)
    monkeypatch.setattr(type(plain), "table", None)  # a report is refused before its first table
    with pytest.raises(fm.FairmissError, match="rows times groups"):
        plain.to_html()
