"""Audits by group probabilities, against a linear programme, statsmodels and simulations with a known truth."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.optimize import linprog
from scipy.special import logit

import fairmiss_stats as fm
from benchmarks.proxy import CALIBRATED, MENDED, World, simulate, true_gaps

pytestmark = pytest.mark.filterwarnings("ignore::fairmiss_stats.FairmissWarning")
ROLES = {"prediction": "decision", "group_probabilities": {"a": "b"}, "reference": "(other)"}


def drawn(n_rows=2000, world=CALIBRATED["Both decide"]):
    return world.draw(n_rows, np.random.default_rng(1))[["group", "b", "c", "decision", "outcome", "cluster", "weight"]]


def unlabelled(n_rows=2000, world=CALIBRATED["Both decide"]):
    return drawn(n_rows, world).drop(columns="group")


def partly_known(n_rows=1500):
    table = drawn(n_rows)[["group", "b", "decision", "outcome"]]
    return table.assign(group=table["group"].where(table.index % 5 == 0), b=table["b"] ** 2)


def row(table, **keys):
    (found,) = table.loc[(table[list(keys)] == pd.Series(keys)).all(axis=1)].itertuples()
    return found


def test_the_bounds_are_those_of_a_linear_programme_over_joint_distributions():
    shares = np.array([[0.7, 0.2, 0.1], [0.05, 0.15, 0.8], [0.02, 0.9, 0.08]])
    selected, n_each = np.array([0.45, 0.6, 0.3]), 60_000
    table = pd.DataFrame(np.repeat(shares, n_each, axis=0), columns=["p", "q", "r"])
    table["decision"] = 1 * (np.tile(np.arange(n_each), 3) < np.repeat(selected, n_each) * n_each)
    audit = fm.audit(table, prediction="decision", group_probabilities={"p": "p", "q": "q", "r": "r"}, reference="r")
    # The unknowns are P(group, selected | bin), by bin and group.
    gap = np.tile(np.array([1, 0, -1]) / shares.sum(axis=0), 3)
    limits = {
        "A_eq": np.kron(np.eye(3), np.ones(3)),
        "b_eq": selected,
        "bounds": [(0, each) for each in shares.ravel()],
    }
    low, high = linprog(gap, **limits).fun, -linprog(-gap, **limits).fun
    found = row(audit.bounds, level="p", method="proxy")
    assert low - 0.02 < found.low < low
    assert high < found.high < high + 0.02
    assert set(audit.rates["level"]) == {"p", "q", "r"}


@pytest.mark.parametrize("name", ["At the edge of the bounds", "b nearly 0 or 1", "Holes in b and the outcome"])
def test_the_bounds_cover(name):
    assert simulate(CALIBRATED[name], 30, 200_000).loc["proxy", "least_coverage"] >= 0.93


def test_mended_bounds_hold_the_truth_where_the_given_probabilities_miss_it():
    world = MENDED["Too low, b nearly 0 or 1"]
    table = drawn(20_000, World(lambda member, **_: 0.1 + 0.8 * member, world.shape))
    table = table[["group", "decision"]].assign(b=0.3 * table["b"])
    alone = row(fm.audit(table.drop(columns="group"), **ROLES).bounds, method="proxy")
    mended = fm.audit(table.assign(group=table["group"].where(table.index % 10 == 0)), group="group", **ROLES)
    found = row(mended.bounds, method="proxy")
    assert alone.high < 0.8 < found.high
    assert 0.5 < found.low < 0.8


def test_mended_bounds_hold_where_the_group_is_known_more_often_for_the_selected():
    world, rng = MENDED["Known more if selected, at the edge"], np.random.default_rng(0)
    table = world.draw(30_000, rng)
    found = row(fm.audit(world.as_seen(table, rng), **ROLES, group="group", covariates=[]).bounds, method="proxy")
    assert found.high - 0.1 < true_gaps(table)["selection_rate"] < found.high


def test_the_estimates_are_weighted_means_and_a_regression_with_cluster_robust_errors():
    table = unlabelled()
    audit = fm.audit(table, outcome="outcome", weights="weight", cluster="cluster", **ROLES)
    rows = table[table["outcome"] == 0]
    weighted = np.average(rows["decision"], weights=rows["weight"] * rows["b"])
    assert row(audit.rates, metric="fpr", level="a", estimator="proxy_weighted").estimate == pytest.approx(weighted)
    model = sm.WLS(rows["decision"], sm.add_constant(rows["b"]), rows["weight"])
    fit = model.fit(cov_type="cluster", cov_kwds={"groups": rows["cluster"], "use_correction": False})
    found = row(audit.gaps, metric="fpr", estimator="proxy_linear")
    assert (found.estimate, found.std_error) == pytest.approx((fit.params["b"], fit.bse["b"] * np.sqrt(50 / 49)))


def test_compas(shared_data):
    table = pd.read_csv(shared_data / "compas_proxies.csv").drop(columns="race")
    audit = fm.audit(table, "two_year_recid", None, "decile_score", threshold=5, group_probabilities={"B": "p_black"})
    assert audit.gaps.query("metric == 'fpr'")["estimate"].round(3).tolist() == [0.074, 0.230]
    assert "706 without a probability" in " ".join(repr(audit).split())


def test_verdicts_come_from_the_bounds_alone():
    audit = fm.audit(unlabelled(), **ROLES)
    assert (audit.gaps["conf_low"] > 0.05).all()
    assert {*audit.gaps["verdict"], *audit.parity["verdict"], *audit.impact["verdict"]} == {"undetermined"}
    assert {*audit.gaps["status"], *audit.parity["status"]} == {"proxy_bounds"}


def test_selection_is_not_called_fair_while_its_ratio_fails():
    audit = fm.audit(unlabelled(40_000, World(lambda member, **_: 0.05 - 0.03 * member, (0.001, 0.001))), **ROLES)
    assert set(audit.gaps["verdict"]) == {"within"}
    assert row(audit.impact, level="a").verdict == "outside"
    ends = row(audit.ratio_bounds, level="a")
    assert ends.low < 0.4 < ends.high < 0.8
    assert [line.split()[-1] for line in repr(audit).splitlines() if line.startswith("Demographic")] == ["outside"]


def test_rows_without_a_probability_may_be_in_any_group():
    table = drawn(20_000)
    table["b"] = (1.0 * (table["group"] == "a")).mask(table.index % 5 == 0)
    table["group"] = table["group"].where(table["b"].notna())
    worst = fm.audit(
        table, group="group", prediction="decision", reference="(other)", estimators="complete_case"
    ).bounds
    exact, found = row(worst, method="worst_case"), row(fm.audit(table.drop(columns="group"), **ROLES).bounds)
    assert exact.low - 0.025 < found.low < exact.low
    assert exact.high < found.high < exact.high + 0.025


def test_outcomes_of_the_approved_alone_give_no_estimate_that_needs_the_refused():
    table = unlabelled()
    audit = fm.audit(table.assign(outcome=table["outcome"].where(table["decision"] == 1)), "outcome", **ROLES)
    assert set(audit.gaps.dropna(subset="estimate")["metric"]) == {"selection_rate", "ppv"}
    assert audit.bounds["low"].notna().all()
    assert "without an outcome" in " ".join(repr(audit).split())


def test_rounded_columns_leave_no_other_level_and_an_empty_group_column_is_no_group():
    table = unlabelled().assign(group=None, rest=lambda each: (1.015 - each["b"]).clip(0, 1))
    audit = fm.audit(table, group="group", prediction="decision", group_probabilities={"a": "b", "z": "rest"})
    assert set(audit.rates["level"]) == {"a", "z"}
    assert set(audit.bounds["method"]) == {"proxy"}


def test_the_calibration_table_is_a_logistic_regression_and_the_probabilities_are_always_covariates():
    table = partly_known()
    audit = fm.audit(table, "outcome", "group", covariates=["decision"], estimators="aipw", **ROLES)
    known = table.dropna()
    logits = sm.add_constant(logit(known["b"].clip(0.001, 0.999)))
    fit = sm.Logit(known["group"] == "a", logits).fit(disp=False)
    found = row(audit.proxy_calibration, level="a")
    assert (found.intercept, found.slope) == pytest.approx(tuple(fit.params), abs=1e-5)
    assert found.p_value < 0.001
    assert "logit of b" in audit.run.facts["targets"]["complete_data"]["covariates"]
    assert "not calibrated" in " ".join(repr(audit).split())


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"b": 55.0}, {}, "percentages"),
        ({"b": -1.0}, {}, "negative"),
        ({"b": np.nan}, {}, "No row has a value"),
        ({"b": 0.6, "c": 0.6}, {"group_probabilities": {"a": "b", "c": "c"}}, "sum to more than 1"),
        ({}, {"group": "group", "group_probabilities": {"(othre)": "b"}}, r"Did you mean '\(other\)'"),
        ({}, {"group": ["group", "cluster"]}, "one attribute"),
        ({"group": ["a", "z", None, None] * 50, "b": [None, None, 0.2, 0.7] * 50}, {"group": "group"}, "both a group"),
        ({}, {"outcome": "weight"}, "classes"),
        ({}, {"estimators": "mi"}, "Multiple imputation"),
        ({}, {"rehearse": True}, "rehearse"),
    ],
)
def test_what_cannot_be_done_is_refused(columns, options, message):
    with pytest.raises(fm.FairmissError, match=message):
        fm.audit(drawn(200).assign(**columns), **ROLES | options)


@pytest.mark.parametrize("known", [False, True])
def test_a_stored_run_renders_as_a_fresh_one(known, tmp_path):
    audit = fm.audit(partly_known(600), "outcome", "group" if known else None, **ROLES)
    loaded = fm.load_run(audit.save(tmp_path / "store.duckdb"), db=tmp_path / "store.duckdb")
    assert loaded.to_markdown() == audit.to_markdown()
    assert "Proxy bounds" in loaded.to_html()
    assert len(loaded.proxy_calibration) == 2 * known


def test_a_group_that_is_expected_to_be_small_is_hidden():
    table = unlabelled(500).assign(c=lambda each: 0.01 * (1 - each["b"]))
    audit = fm.audit(table, "outcome", **ROLES | {"group_probabilities": {"a": "b", "c": "c"}})
    shown = json.loads(audit.to_json())["tables"]
    for name, figure in (("rates", "estimate"), ("ratios", "estimate"), ("bounds", "low"), ("diagnostics", "value")):
        assert {each[figure] for each in shown[name] if each["level"] == "c"} == {None}
    assert None not in {
        each["estimate"] for each in shown["gaps"] if each["level"] == "a" and "weighted" in each["estimator"]
    }
    assert "Some figures are hidden" in audit.to_html()
