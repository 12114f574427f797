import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.svm import LinearSVC

import fairmiss_stats as fm
from fairmiss_stats.metrics.scores import FUNCTIONS, Points, Scale
from tests.auditing.helpers import one, rows
from tests.auditing.test_worlds import measured

METRICS = list(FUNCTIONS)


def patients(n=1500, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n, 3)), columns=["x", "z", "frail"]).assign(sex=rng.choice(["F", "M"], n))
    table["y"] = 1.0 * (rng.random(n) < expit(table.x + table.z * (1 + (table.sex == "F")) + table.frail - 0.5))
    return table.assign(risk=expit(table.x + 1.2 * table.z - 0.4))


def hidden(table, *names, seed=1):
    rng = np.random.default_rng(seed)
    return table.assign(
        **{name: table[name].where(rng.logistic(size=len(table)) < 0.8 + table.frail + table.x) for name in names}
    )


def audit(table, **options):
    return fm.audit(
        table, "y", "sex", **({} if {"model", "learner"} & options.keys() else {"prediction": "risk"}) | options
    )


def values(result, estimator="aipw", column="estimate"):
    found = rows(result.rates, target="complete_data", estimator=estimator)
    return found[found.metric.isin(METRICS)].pivot(index="metric", columns="level", values=column)


@pytest.mark.parametrize("kind", ["plain", "weighted", "tied"])
def test_complete_data_gives_scikit_learns_values(kind):
    table = patients().assign(w=lambda each: np.exp(each.frail / 2) if kind == "weighted" else 1.0)
    if kind == "tied":
        table["risk"] = table.risk.clip(0.05, 0.95).round(1)
        table["risk"] = table.risk.clip(0.1, 0.9)
    ours = values(audit(table, threshold=0.3, **({"weights": "w"} if kind == "weighted" else {})))
    for level, own in table.groupby("sex"):
        theirs = measured(own.y.to_numpy(), own.risk.to_numpy(), own.w.to_numpy(), 0.3)
        fit = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(logit(own[["risk"]]), own.y, own.w)
        theirs["calibration_slope"] = fit.coef_[0, 0]
        assert ours[level].to_dict() == pytest.approx({name: theirs[name] for name in METRICS}, abs=1e-9)


@pytest.mark.parametrize("name", METRICS)
@settings(max_examples=15)
@given(seed=st.integers(0, 10**6))
def test_derivatives_are_those_of_the_values(name, seed):
    rng = np.random.default_rng(seed)
    scores, scale = np.sort(rng.integers(1, 20, 60) / 20), Scale(True, threshold=0.3)
    masses = rng.uniform(-0.1, 1, (2, 60))

    def at(masses):
        return FUNCTIONS[name](Points(scores, scores >= 0.3, *masses, 0), scale)

    direction = rng.normal(size=masses.shape)
    slope = (at(masses + 1e-4 * direction).value - at(masses - 1e-4 * direction).value) / 2e-4
    assert np.sum(direction * at(masses)[1:]) == pytest.approx(slope, rel=1e-4, abs=1e-7)


def test_standard_errors_under_a_survey_design_are_surveys(rscript, tmp_path):
    table = patients().assign(w=lambda each: np.exp(each.frail / 2), psu=lambda each: each.index // 15)
    table.to_csv(tmp_path / "d.csv")
    printed = rscript(
        """library(survey)
        d <- subset(svydesign(~psu, weights = ~w, data = read.csv(commandArgs(TRUE)[1])), sex == "F")
        fit <- svyglm(y ~ qlogis(risk), d, family = quasibinomial, control = glm.control(1e-12))
        cat(SE(svymean(~I((y - risk)^2), d)), SE(svyratio(~y, ~risk, d)), SE(fit)[2])""",
        tmp_path / "d.csv",
    )
    ours = values(audit(table, weights="w", cluster="psu"), column="std_error")["F"]
    theirs = list(map(float, printed.split()))
    assert ours[["brier", "observed_expected", "calibration_slope"]].tolist() == pytest.approx(theirs, rel=1e-4)


@pytest.mark.parametrize("lost", [("y",), ("risk",), ("sex",), ("y", "risk", "sex"), ("z", "y")])
def test_corrected_estimators_find_the_values_before_masking(lost):
    table = patients(5000)
    options = {"model": LogisticRegression().fit(table[["x", "z"]], table.y)} if "z" in lost else {}
    table = table.drop(columns="risk") if options else table
    full = values(audit(table, **options))
    result = audit(hidden(table, *lost), estimators=["complete_case", "ipw", "aipw", "mi"], imputations=4, **options)

    def errors(estimator):
        return ((values(result, estimator) - full) / values(result, estimator, "std_error")).abs().max(axis=None)

    assert max(map(errors, ("ipw", "aipw", "mi"))) < 3.3 < errors("complete_case")
    # The masses behind the scores are those behind the confusion metrics.
    masses = result._analysis.targets[0].fit.weighing("aipw").masses
    positive = masses.positive * (masses.groups == 0)
    tpr = one(result.rates, target="complete_data", estimator="aipw", metric="tpr", level="F").estimate
    assert positive[masses.flagged].sum() / positive.sum() == pytest.approx(tpr)


def test_a_score_with_no_threshold_gets_its_auc_alone():
    table = patients().assign(risk=lambda each: (600 + 50 * logit(each.risk)).round())
    result = audit(table)
    assert set(result.gaps.metric) == {"auc"} and result.parity.empty and result.impact.empty
    assert values(result).loc["auc"].to_dict() == pytest.approx(
        {sex: roc_auc_score(own.y, own.risk) for sex, own in table.groupby("sex")}
    )
    assert result.run.facts["prediction"]["threshold"] is None


def test_probabilities_with_a_code_for_missing_are_no_plain_score():
    with pytest.raises(fm.FairmissError, match="`na`"):
        audit(patients().assign(risk=lambda each: each.risk.mask(each.index < 30, -9)))


def test_a_probability_of_the_other_class_gives_the_same():
    table = hidden(patients(), "y")
    turned = audit(table.assign(risk=1 - table.risk), threshold=0.7, lower_is_positive=True)
    pd.testing.assert_frame_equal(values(turned, "ipw"), values(audit(table, threshold=0.3), "ipw"), atol=1e-8)


def test_a_model_gives_the_metrics_that_its_scores_allow():
    table = patients().drop(columns="risk")

    def metrics(model):
        return set(values(audit(table, model=model.fit(table[["x", "z"]], table.y))).index)

    assert metrics(LogisticRegression()) == set(METRICS)
    assert metrics(LinearSVC()) == {"auc"}
    assert metrics(FixedThresholdClassifier(LogisticRegression(), threshold=0.2)) == set(METRICS) - {"net_benefit"}


def test_only_the_auc_has_a_verdict_unless_a_tolerance_is_given():
    table = patients(8000)

    def verdicts(**options):
        gaps = rows(audit(table, **options).gaps, estimator="aipw").set_index("metric")
        return gaps.verdict[["auc", "brier"]].tolist()

    assert verdicts(tolerance=0.2) == ["within", "undetermined"]
    assert verdicts(tolerances={"auc": 0.001, "brier": 0.2}) == ["outside", "within"]
    with pytest.raises(fm.FairmissError, match="brier"):
        audit(table, tolerances={"bier": 0.1})


def test_a_threshold_that_flags_nobody_leaves_the_scores_their_verdicts():
    with pytest.warns(fm.FairmissWarning, match="flags nobody"):
        gaps = rows(audit(patients(8000).assign(risk=lambda each: each.risk / 3), tolerance=0.2).gaps, estimator="aipw")
    assert (one(gaps, metric="auc").verdict, one(gaps, metric="accuracy").status) == ("within", "withheld")


def test_probabilities_of_0_and_1_have_a_slope_and_separation_has_none():
    table = patients().assign(risk=lambda each: each.risk.round(1))
    assert values(audit(table)).loc["calibration_slope"].between(0.5, 1.5).all()
    slope = one(
        audit(table.assign(y=1.0 * (table.risk > 0.45))).rates, metric="calibration_slope", level="F", estimator="aipw"
    )
    assert np.isnan(slope.estimate) and "no finite slope" in slope.note


def test_a_table_of_counts_gives_what_its_rows_give():
    table = patients()[["sex", "y", "risk"]].assign(risk=lambda each: each.risk.clip(0.1, 0.9).round(1))
    by_counts, by_rows = audit(table.value_counts().reset_index(), count="count"), audit(table)
    for column in ("estimate", "std_error", "conf_low"):
        pd.testing.assert_frame_equal(values(by_counts, column=column), values(by_rows, column=column))


def test_a_reversed_score_is_noticed_though_it_flags_nobody():
    with pytest.warns(fm.FairmissWarning, match="looks reversed"):
        gaps = audit(patients().assign(risk=lambda each: (1 - each.risk) / 3)).gaps
    assert set(rows(gaps, metric="auc").status) == {"withheld"}


def test_net_benefit_needs_only_the_outcomes_of_the_flagged():
    table = patients()
    full, selective = audit(table), audit(table.assign(y=table.y.where(table.risk >= 0.5)))
    for column in ("estimate", "std_error"):
        found = values(selective, column=column)
        assert found.loc["net_benefit"].tolist() == pytest.approx(
            values(full, column=column).loc["net_benefit"].tolist()
        )
        assert found.drop("net_benefit").isna().all(axis=None)
    assert values(selective, "ipw").isna().all(axis=None)
