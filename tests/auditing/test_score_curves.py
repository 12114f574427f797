"""The tables along a score, against scikit-learn and against audits made afresh at each threshold."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve

import fairmiss_stats as fm
from fairmiss_stats.inference import score_curves
from fairmiss_stats.inference.score_curves import round_thresholds

ROLES = {"outcome": "y", "group": "g", "prediction": "p"}
FIGURES = ["estimate", "std_error", "conf_low", "conf_high"]

pytestmark = pytest.mark.filterwarnings("ignore::fairmiss_stats.base.errors.FairmissWarning")


def people(n=1500, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    frame = pd.DataFrame({"y": 1.0 * (rng.random(n) < expit(x)), "p": expit(1.3 * x), "x": x})
    return frame.assign(
        g=rng.choice(["A", "B"], n), w=rng.uniform(1, 4, n), site=rng.integers(0, 60, n), u=rng.random(n)
    )


def at(table, threshold):
    return table[table.threshold == threshold].set_index(["metric", "level"]).sort_index()


def headline(table, like):
    return table[table.estimator == like.estimator.iloc[0]].set_index(["metric", "level"]).loc[like.index]


@pytest.mark.parametrize("decimals", [1, 12])
def test_calibration_is_scikit_learns(decimals):
    frame = people(1507).round({"p": decimals})
    table = fm.audit(frame, **ROLES).calibration
    for level, own in frame.groupby("g"):
        observed, score = calibration_curve(own.y, own.p, n_bins=10, strategy="quantile")
        bins = table[table.level == level]
        np.testing.assert_allclose(bins[["observed", "score"]].T, [observed, score])
        assert bins.n_rows.sum() == len(own)
        wilson = [
            binomtest(round(n * p), n).proportion_ci(method="wilson")
            for n, p in zip(bins.n_rows, observed, strict=True)
        ]
        np.testing.assert_allclose(bins[["conf_low", "conf_high"]], wilson, atol=1e-3)


def test_small_groups_get_fewer_bins():
    frame = people().assign(g=["A"] * 1300 + ["B"] * 160 + ["C"] * 40)
    assert fm.audit(frame, **ROLES).calibration.level.value_counts().to_dict() == {"A": 10, "B": 3, "C": 1}


def test_calibration_is_corrected_for_outcomes_that_are_missing_at_random():
    frame = people(8000).assign(p=lambda rows: 0.3 + 0.4 * rows.u.sample(frac=1, random_state=1).to_numpy())
    holey = frame.assign(y=frame.y.where(frame.u < expit(1 + frame.x)))
    corrected, plain = (
        fm.audit(holey, **ROLES, covariates=["x"], estimators=name).calibration for name in ("aipw", "complete_case")
    )
    # The score is noise, so the true share is a half in every bin.
    assert abs(corrected.observed.mean() - 0.5) < 0.02 < 0.04 < plain.observed.mean() - 0.5
    assert ((corrected.conf_low < 0.5) & (corrected.conf_high > 0.5)).sum() >= 17


def test_where_low_scores_never_have_an_outcome_only_the_rest_has_figures():
    frame = people(3000)
    audit = fm.audit(frame.assign(y=frame.y.where(frame.p >= 0.5)), **ROLES, covariates=["x"])
    lowest = audit.calibration.groupby("level").cumcount() == 0
    assert audit.calibration.observed[lowest].isna().all() and audit.calibration.observed[~lowest].notna().all()
    assert at(audit.thresholds, 0.2).conf_low["ppv"].isna().all()
    assert at(audit.thresholds, 0.7).conf_low["ppv"].notna().all()


CASES = {
    "complete": (lambda rows: rows, {}),
    "design": (lambda rows: rows, {"weights": "w", "cluster": "site"}),
    "lower, with ties": (lambda rows: rows.assign(p=(1 - rows.p).round(1)), {"lower_is_positive": True}),
    "single precision": (lambda rows: rows.assign(p=rows.p.round(1).astype("float32")), {}),
    "counts": (lambda rows: rows.round({"p": 1}).value_counts(["y", "p", "g"]).reset_index(), {"count": "count"}),
    "complete cases": (lambda rows: rows.assign(y=rows.y.where(rows.u < 0.7)), {"estimators": "complete_case"}),
    "unknown groups": (
        lambda rows: rows.assign(g=rows.g.where(rows.u < expit(1 + rows.x))),
        {"estimators": "ipw", "covariates": ["x"]},
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_each_threshold_gives_what_an_audit_at_that_threshold_does(case):
    change, options = CASES[case]
    frame = change(people())
    audit, moved = (fm.audit(frame, **ROLES, **options, threshold=each) for each in (0.5, 0.7))
    for along, plain in (("thresholds", "rates"), ("threshold_gaps", "gaps")):
        chosen, other = at(audit.table(along), 0.5), at(audit.table(along), 0.7)
        assert len(set(chosen.index.get_level_values("metric"))) == 9 and chosen.index.equals(other.index)
        np.testing.assert_array_equal(chosen[FIGURES], headline(audit.table(plain), chosen)[FIGURES])
        expected = headline(moved.table(plain), other)
        # The propensity of ipw has the predicted class among its covariates, so it moves a little with the threshold.
        exact = case != "unknown groups"
        np.testing.assert_allclose(other[FIGURES[:2]], expected[FIGURES[:2]], atol=1e-9 if exact else 0.01)
        # Away from the chosen threshold, the skewness of a net benefit comes from its four cells, and not by cluster.
        room = np.where(other.index.isin(["net_benefit"], "metric"), expected.std_error / 4, 1e-9) if exact else 0.01
        assert other[FIGURES[2:]].sub(expected[FIGURES[2:]]).abs().le(room, axis=0).all(axis=None)


@pytest.mark.parametrize("estimator", ["ipw", "aipw"])
@pytest.mark.parametrize("holes", [["y"], ["y", "g"], ["y", "p"]])
def test_a_threshold_next_to_the_chosen_one_gives_its_figures(estimator, holes):
    frame, rng = people(), np.random.default_rng(1)
    frame = frame.assign(**{name: frame[name].where(rng.random(len(frame)) < expit(1.5 + frame.x)) for name in holes})
    table = fm.audit(frame, **ROLES, covariates=["x"], estimators=estimator, threshold=0.5 + 1e-12).threshold_gaps
    swept, chosen = at(table, 0.5), at(table, 0.5 + 1e-12)
    np.testing.assert_allclose(swept.drop("net_benefit")[FIGURES], chosen.drop("net_benefit")[FIGURES], atol=1e-9)
    np.testing.assert_allclose(swept[FIGURES], chosen[FIGURES], atol=2e-3)


def test_many_groups_take_their_cuts_one_at_a_time_to_the_same_end(monkeypatch):
    together = fm.audit(people(), **ROLES, cluster="site").threshold_gaps
    monkeypatch.setattr(score_curves, "_MOST_JOINT_BANDS", 0)
    pd.testing.assert_frame_equal(fm.audit(people(), **ROLES, cluster="site").threshold_gaps, together)


def test_a_learners_curves_are_pooled_over_its_splits():
    audit = fm.audit(
        people(400), outcome="y", group="g", features=["x", "u"], learner="logistic", threshold=0.5 + 1e-12
    )
    swept, chosen = at(audit.thresholds, 0.5), at(audit.thresholds, 0.5 + 1e-12)
    np.testing.assert_allclose(swept[FIGURES[:2]], chosen[FIGURES[:2]], atol=1e-9)


def test_thresholds_are_round_and_span_the_scores():
    rng = np.random.default_rng(0)
    assert round_thresholds(rng.random(1000)).tolist() == [each / 20 for each in range(1, 20)]
    assert round_thresholds(rng.integers(1, 11, 1000).astype(float)).tolist() == [*range(2, 11)]
    for scale in 10 ** rng.uniform(-6, 6, 50):
        grid = round_thresholds(scores := scale * rng.normal(2, 1, 500))
        assert 12 <= len(grid) <= 19 and not np.isin(grid, scores).any()
        assert np.mean(scores < grid[0]) < 0.05 and np.mean(scores > grid[-1]) < 0.05
