"""Estimates against fairlearn, published values, statsmodels and R."""

import io

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fair
from sklearn import metrics as sk
from statsmodels.api import OLS
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

import fairmiss_stats as fm
from fairmiss_stats.inference.pooling import pool
from tests.auditing.helpers import audit, holey, one, rows


@pytest.mark.parametrize("group", [["sex"], ["sex", "site"]])
def test_complete_data_equals_fairlearn(group):
    _, full = holey(levels=("F", "M", "X"))
    result = audit(full, group=group)
    truth = {
        "y_true": full.y.astype(int),
        "y_pred": full.yhat.astype(int),
        "sensitive_features": full[group].agg(" & ".join, axis=1),
    }
    functions = {
        "accuracy": sk.accuracy_score,
        "selection_rate": fair.selection_rate,
        "tpr": fair.true_positive_rate,
        "fpr": fair.false_positive_rate,
        "ppv": sk.precision_score,
        "npv": lambda y, g: sk.precision_score(y, g, pos_label=0),
        "f1": sk.f1_score,
        "fnr": fair.false_negative_rate,
    }
    frame = fair.MetricFrame(metrics=functions, **truth)
    parity = {
        "accuracy_parity": frame.difference()["accuracy"],
        "demographic_parity": fair.demographic_parity_difference(**truth),
        "equal_opportunity": fair.equal_opportunity_difference(**truth),
        "equalized_odds": fair.equalized_odds_difference(**truth),
        "predictive_parity": frame.difference()["ppv"],
    }
    assert len(result.rates) == 3 * frame.by_group.size
    for row in result.rates.itertuples():
        assert row.estimate == pytest.approx(frame.by_group.loc[row.level, row.metric], abs=1e-12)
    for row in result.parity.itertuples():
        assert row.estimate == pytest.approx(parity[row.criterion], abs=1e-12)


def test_regression_equals_fairlearn():
    _, full = holey(regression=True)
    functions = {
        "mae": sk.mean_absolute_error,
        "mse": sk.mean_squared_error,
        "mean_residual": lambda y, g: np.mean(y - g),
    }
    frame = fair.MetricFrame(metrics=functions, y_true=full.y, y_pred=full.yhat, sensitive_features=full.sex)
    for row in audit(full).rates.itertuples():
        assert row.estimate == pytest.approx(frame.by_group.loc[row.level, row.metric], abs=1e-12)


def test_intervals_are_wilson_and_newcombe():
    _, full = holey(n=3000)
    result, right = audit(full, reference="M"), (full.y == full.yhat).groupby(full.sex).agg(["sum", "size"])
    rate = one(result.rates, metric="accuracy", level="F", estimator="aipw")
    gap = one(result.gaps, metric="accuracy", estimator="aipw")
    assert (rate.conf_low, rate.conf_high) == pytest.approx(
        proportion_confint(*right.loc["F"], method="wilson"), abs=3e-5
    )
    newcombe = confint_proportions_2indep(*right.loc["F"], *right.loc["M"], method="newcomb")
    assert (gap.conf_low, gap.conf_high) == pytest.approx(newcombe, abs=3e-5)


def test_propublica_values(shared_data):
    rates = fm.audit(shared_data / "compas.csv", "two_year_recid", "race", "decile_score", threshold=5).rates
    for level, fpr, fnr in (("African-American", 44.85, 27.99), ("Caucasian", 23.45, 47.72)):
        assert round(100 * one(rates, level=level, metric="fpr", estimator="aipw").estimate, 2) == fpr
        assert round(100 - 100 * one(rates, level=level, metric="tpr", estimator="aipw").estimate, 2) == fnr


def test_nhanes_values(shared_data):
    frame = pd.read_csv(shared_data / "nhanes.csv").assign(older=lambda f: ~f.agecat.isin(["(0,19]", "(19,39]"]))
    design = {"weights": "WTMEC2YR", "strata": "SDMVSTRA", "cluster": "SDMVPSU"}
    result = fm.audit(frame, "HI_CHOL", "RIAGENDR", "older", reference=1, **design)
    gap = one(result.gaps, metric="accuracy", estimator="complete_case")
    assert (gap.estimate, gap.std_error) == pytest.approx((0.01634145733, 0.01219958079), abs=1e-10)
    assert result.run.facts["design"]["degrees_of_freedom"] == 16


R_IPW = """
suppressMessages(library(survey))
d <- read.csv(commandArgs(TRUE)[1]); d$r <- !is.na(d$yhat); d$p <- NA
terms <- r ~ x + z + site + y + factor(layer) + log(w)
for (a in unique(d$sex))
  d$p[d$sex == a] <- fitted(glm(terms, binomial, d[d$sex == a, ], epsilon = 1e-13))
d$tp <- d$y * d$yhat
design <- subset(svydesign(~psu, strata = ~layer, weights = ~I(w / p), data = d, nest = TRUE), r)
by <- svyby(~tp, ~sex, design, svyratio, denominator = ~y, covmat = TRUE)
gap <- svycontrast(by, c(1, -1))
cat(sprintf("%.15g", c(coef(gap), SE(gap), d$p)), sep = "\n")
"""


def test_ipw_agrees_with_glm_and_survey(rscript, tmp_path):
    frame, _ = holey()
    rng = np.random.default_rng(1)
    frame = frame.assign(w=rng.uniform(1, 3, len(frame)), layer=rng.integers(8, size=len(frame)))
    frame["psu"] = rng.integers(4, size=len(frame))
    frame.to_csv(tmp_path / "d.csv", index=False)
    gap, error, *probabilities = np.loadtxt(io.StringIO(rscript(R_IPW, tmp_path / "d.csv")))
    options = {"weights": "w", "strata": "layer", "cluster": "psu", "reference": "M", "estimators": "ipw"}
    assert one(audit(frame, **options).gaps, metric="tpr").estimate == pytest.approx(gap, abs=1e-9)
    # survey takes weights as known, so its standard error is that of known probabilities.
    known = one(audit(frame.assign(p=probabilities), propensity="p", **options).gaps, metric="tpr")
    assert (known.estimate, known.std_error) == pytest.approx((gap, error), abs=1e-10)


@pytest.mark.parametrize("lost", [("yhat",), ("sex", "yhat")])
def test_ipw_error_allows_for_the_fit_as_the_jackknife_does(lost):
    frame = holey(n=1500, lost=lost)[0].assign(block=np.arange(1500) % 50)
    options = {"estimators": "ipw", "reference": "M", "covariates": ["x"]}

    def gap(some, **more):
        return one(audit(some, **options, **more).gaps, metric="accuracy")

    left_out = np.array([gap(frame[frame.block != block]).estimate for block in range(50)])
    assert gap(frame, cluster="block").std_error == pytest.approx(np.sqrt(49 * left_out.var()), rel=0.04)


def test_difference_test_is_n_r_squared_and_balance_is_the_standardised_difference():
    frame, _ = holey()
    result, women = audit(frame), frame[frame.sex == "F"]
    matrix = pd.get_dummies(women[["x", "z", "site", "y"]], drop_first=True).astype(float).assign(one=1.0)
    expected = len(women) * OLS(women.yhat.notna().astype(float), matrix).fit().rsquared
    assert one(result.diagnostics, level="F", name="difference_chi_squared").value == pytest.approx(expected)
    before, *after = rows(result.balance, level="F", covariate="x").difference
    assert before == pytest.approx((women.dropna().x.mean() - women.x.mean()) / women.x.std(ddof=0))
    assert np.abs(after).max() < before / 3


def test_pooling_equals_mice(rscript):
    estimates, variances = np.array([0.1, 0.14, 0.09, 0.2]), np.array([0.002, 0.003, 0.0025, 0.001])
    code = "p <- mice::pool.scalar(c(.1, .14, .09, .2), c(.002, .003, .0025, .001), n = 41, k = 1)"
    expected = rscript(code + "\ncat(sprintf('%.15g', c(p$qbar, p$t, p$df, p$fmi)))").split()
    pooled = pool(estimates, variances.mean(), 40)
    assert list(vars(pooled).values()) == pytest.approx(list(map(float, expected)), rel=1e-12)


def test_where_is_a_subpopulation_of_the_design(rscript, tmp_path):
    full = holey()[1].assign(layer=np.arange(1200) % 5, psu=np.arange(1200) % 3, right=lambda f: 1 * (f.y == f.yhat))
    full.to_csv(tmp_path / "d.csv", index=False)
    code = """
    design <- survey::svydesign(~psu, strata = ~layer, data = read.csv(commandArgs(TRUE)[1]), nest = TRUE)
    by <- survey::svyby(~right, ~sex, subset(design, psu > 1 | layer > 1), survey::svymean)
    cat(sprintf("%.15g", survey::SE(by)))
    """
    found = audit(full, strata="layer", cluster="psu", where="psu > 1 OR layer > 1", estimators="complete_case").rates
    expected = list(map(float, rscript(code, tmp_path / "d.csv").split()))
    assert list(rows(found, metric="accuracy").std_error) == pytest.approx(expected)
