"""Each metric uses the rows that it needs, and one group's or metric's lack blanks nothing else."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairmiss_stats as fm
from fairmiss_stats.auditing.analysis import Analysis
from fairmiss_stats.auditing.options import AuditOptions
from fairmiss_stats.bounds.solvers import SOLVERS
from fairmiss_stats.metrics import CONFUSION, FAMILIES, Metric
from tests.auditing.helpers import ROLES, audit, holey, one, rows

INPUTS = Path(__file__).parents[1] / "inputs"
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def default(name, outcome="y", group="grp", prediction="pred"):
    result = fm.audit(INPUTS / f"{name}.csv", outcome, group, prediction)
    gaps, parity = (rows(table, estimator="aipw") for table in (result.gaps, result.parity))
    return result, gaps.set_index("metric"), parity.set_index("criterion")


def points(row, *names):
    return [round(100 * row[name], 1) for name in names]


def test_an_approval_gap_is_exact_when_only_repayment_is_missing():
    result, gaps, parity = default("outcome_only_if_approved", "repaid", "sex", "approved")
    assert points(gaps.loc["selection_rate"], "estimate", "conf_low", "conf_high") == [-15.4, -19.7, -11.1]
    assert gaps.verdict["selection_rate"] == parity.verdict["demographic_parity"] == "outside"
    plain = one(result.gaps, metric="ppv", estimator="complete_case")
    assert list(gaps.loc["ppv", ["estimate", "std_error"]]) == pytest.approx([plain.estimate, plain.std_error])
    assert gaps.drop(["selection_rate", "ppv"]).estimate.isna().all()
    assert "15.4 percentage points lower" in " ".join(repr(result).split())


def test_a_group_without_positives_does_not_hide_a_huge_false_positive_gap():
    _, gaps, parity = default("huge_fpr_gap")
    assert abs(gaps.estimate["fpr"]) == pytest.approx(0.55) == parity.estimate["equalized_odds"]
    assert gaps.verdict["fpr"] == parity.verdict["equalized_odds"] == "outside"


def test_a_tiny_group_does_not_blank_the_others():
    parity = default("tiny_third_group")[2].loc["equal_opportunity"]
    assert (parity.estimate, parity.verdict) == (pytest.approx(0.4), "outside")


def test_rows_of_unknown_group_count_in_overlap():
    result, gaps, _ = default("group_only_for_negatives")
    assert list(gaps.dropna(subset="estimate").index) == list(gaps.query("verdict != 'undetermined'").index) == ["fpr"]
    worst = one(result.bounds, metric="selection_rate", method="worst_case")
    assert sorted(map(abs, points(worst, "low", "high"))) == [21.7, 81.1]


def test_an_almost_empty_column_costs_a_learner_no_rows():
    result = fm.audit(INPUTS / "one_empty_column.csv", "back", "race")
    assert set(result.ledger.reason) == {"usable"} and "weight (98% empty)" in repr(result)
    assert not result.run.facts["notes"]


def test_the_worst_case_gives_a_verdict_where_overlap_fails():
    full = holey(n=4000)[1].assign(yhat=lambda f: 1.0 * (f.x > np.where(f.sex == "F", 1.5, -1)))
    result = audit(full.assign(yhat=full.yhat.mask(full.index < 500), far=np.where(full.index < 500, "yes", "no")))
    gap = one(result.gaps, metric="selection_rate", estimator="aipw")
    assert (gap.verdict, gap.status) == ("outside", "worst_case") and np.isnan(gap.conf_low)
    assert one(result.parity, criterion="demographic_parity", estimator="aipw").verdict == "outside"
    assert "The worst case’s whole confidence interval lies beyond" in " ".join(repr(result).split())


def test_the_worst_cases_interval_is_that_of_the_filled_table():
    full = holey(n=4000)[1].assign(
        yhat=lambda f: 1.0 * (f.x > np.where(f.sex == "F", 1.5, -1)), psu=np.arange(4000) % 800
    )
    frame = full.assign(yhat=full.yhat.mask(full.z > 1.2), far=np.where(full.z > 1.2, "yes", "no"))
    target = Analysis(frame, AuditOptions.of(**ROLES, cluster="psu", reference="M")).targets[0]
    high = target.judgement("aipw").safe_interval(target.gap, 0.95)[1][0, 1]
    filled = audit(frame.fillna({"yhat": 1.0 * (frame.sex == "F")}), cluster="psu", reference="M")
    assert high == pytest.approx(one(filled.gaps, metric="selection_rate", estimator="aipw").conf_high, abs=1e-3)


def test_an_empty_cell_of_heavy_rows_still_widens_the_interval():
    y, flagged = np.repeat([1, 0, 0], [150, 400, 9450]), np.repeat([1, 1, 0], [150, 400, 9450])
    seen = (flagged == 1) | (np.arange(10_000) % 33 == 0)
    frame = pd.DataFrame({"y": np.where(seen, y, np.nan), "yhat": flagged})
    rate = one(
        audit(pd.concat([frame.assign(sex=level) for level in "FM"])).rates, metric="tpr", level="F", estimator="aipw"
    )
    # By the rule of three, 99 positives could hide among the rows of which one in 33 was verified.
    assert rate.conf_low == pytest.approx(150 / 249, abs=0.06)


def test_influence_values_give_the_covariance_of_two_models():
    full = holey()[1].assign(other=lambda f: f.yhat.mask(f.x > 1, 1 - f.yhat))
    first, second = (
        Analysis(full, AuditOptions.of(**ROLES | {"prediction": name}))
        .targets[0]
        .estimate("aipw")
        .influence[0]
        .by_unit()
        for name in ("yhat", "other")
    )
    change = (1 * (full.y == full.yhat) - (full.y == full.other))[full.sex == "F"]
    assert np.sqrt((first - second).power(2).sum(axis=0)[0]) == pytest.approx(change.std(ddof=0) / np.sqrt(len(change)))


def test_a_new_metric_is_one_definition(monkeypatch):
    added = Metric("tnr", "true negative rate", "the share of negatives predicted so", (1, 0, 0, 0), (1, 1, 0, 0))
    family = replace(CONFUSION, metrics=(*CONFUSION.metrics, added))
    monkeypatch.setitem(FAMILIES, "classification", family)
    monkeypatch.setitem(SOLVERS, family, SOLVERS[CONFUSION])
    result = audit(holey()[0])
    for name, own, mirrored in (
        ("gaps", "estimate", "estimate"),
        ("bounds", "low", "high"),
        ("sensitivity", "low", "high"),
    ):
        table = result.table(name)
        assert list(rows(table, metric="tnr")[own]) == pytest.approx(
            list(-rows(table, metric="fpr")[mirrored]), abs=1e-6
        )
    assert "tnr" in set(result.tipping.metric) and "True negative rate" in result.to_markdown()


@pytest.mark.parametrize("seed", range(3))
def test_stages_that_share_a_cause_are_ordered_given_it(seed):
    """The outcome drives the holes in both the group and the prediction. The group drives the prediction's too, but
    only together with the outcome."""
    rng, n = np.random.default_rng(seed), 8000
    y, b = rng.random((2, n)) < 0.5
    p = y ^ (rng.random(n) < 0.15)
    has_y = rng.random(n) < 0.7
    has_g = rng.random(n) < np.where(has_y & y, 0.55, 0.95)
    has_p = rng.random(n) < np.where(has_y & has_g & (y ^ b), 0.3, 0.8)
    table = pd.DataFrame({"y": np.where(has_y, y, np.nan), "p": np.where(has_p, p, np.nan)})
    result = fm.audit(table.assign(g=np.where(has_g, np.where(b, "B", "A"), None)), "y", "g", "p", estimators="aipw")
    assert result.run.facts["targets"]["complete_data"]["stages"] == ["the outcome", "the group", "the prediction"]
    assert (result.gaps.estimate.abs() < 3.5 * result.gaps.std_error).all()
