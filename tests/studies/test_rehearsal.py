from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import fairmiss_stats as fm

ROLES = {"outcome": "y", "group": "g", "reference": "a", "estimators": ["complete_case", "ipw"]}


def holey(n=2000, lost="p"):
    """Only group b has holes, and they fall where the model errs."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"id": range(n), "x": rng.normal(size=n), "z": rng.normal(size=n)})
    frame["g"], frame["y"] = rng.choice(["a", "b"], n), (rng.random(n) < expit(frame.z)).astype(float)
    frame["p"] = np.where(rng.random(n) < expit(-1 + 2 * frame.x), 1 - frame.y, frame.y)
    frame[lost] = frame[lost].mask((frame.g == "b") & (rng.random(n) < expit(-0.5 + frame.x)))
    return frame


def accuracy(audit, table="rehearsal"):
    return audit.table(table).query("metric == 'accuracy' and target == 'complete_data'").set_index("estimator")


def test_a_rehearsal_shows_which_estimator_is_biased():
    frame = holey()
    rows = accuracy(fm.audit(frame, prediction="p", rehearse=True, **ROLES))
    right = frame.dropna().assign(right=lambda each: each.y == each.p).groupby("g").right.mean()
    assert rows.truth.tolist() == pytest.approx([right.b - right.a] * 2)
    assert rows.n_replicates.tolist() == [100, 100]
    assert rows.bias["complete_case"] > 0.05 and rows.coverage["complete_case"] < 0.3
    assert abs(rows.bias["ipw"]) < 0.01 and rows.coverage["ipw"] > 0.88


def test_clusters_are_resampled_whole():
    # Errors are shared within a cluster. Resampling rows would make the estimates vary far less than their intervals.
    frame = holey().assign(c=lambda each: each.id // 20, s=lambda each: each.id // 500, w=lambda each: 1 + each.id % 3)
    frame["g"] = np.where(frame.c % 2, "a", "b")
    frame["p"] = np.where(frame.c % 5 < 2, 1 - frame.y, frame.y) + 0 * frame.p
    audit = fm.audit(frame, prediction="p", cluster="c", strata="s", weights="w", rehearse=60, **ROLES)
    row, real = accuracy(audit).loc["complete_case"], accuracy(audit, "gaps").loc["complete_case"]
    assert row.truth == pytest.approx(real.estimate)
    assert row.bias_mcse * 60**0.5 == pytest.approx(real.std_error, rel=0.3)
    assert row.coverage > 0.85


@pytest.mark.parametrize(
    ("lost", "options"),
    [
        ("z", {"learner": "logistic", "features": ["x", "z"], "estimators": ["aipw", "mi"], "imputations": 10}),
        ("z", {"prediction": "p", "features": ["x", "z"]}),
        ("y", {"prediction": "p", "covariates": ["x"]}),
        ("g", {"prediction": "p"}),
        ("p", {"prediction": "p", "propensity": np.full(600, 0.7)}),
        ("p", {"prediction": "p", "group": ["g", "z"], "cuts": {"z": [0]}, "reference": None}),
    ],
)
def test_every_kind_of_hole_is_imposed(lost, options):
    audit = fm.audit(holey(600, lost), rehearse=3, **ROLES | options)
    rows, real = accuracy(audit), accuracy(audit, "gaps")
    assert (rows.n_replicates == 3).all()
    assert rows.width.to_numpy() == pytest.approx((real.conf_high - real.conf_low).to_numpy(), rel=0.4)
    assert rows.bias.iloc[0] != rows.bias.iloc[-1]


def test_a_rehearsal_changes_nothing_else_and_repeats():
    plain, first, second = (fm.audit(holey(400), prediction="p", rehearse=n, **ROLES) for n in (False, 3, 3.0))
    pd.testing.assert_frame_equal(first.gaps, plain.gaps)
    pd.testing.assert_frame_equal(first.rehearsal, second.rehearsal)
    assert "rehearsal" not in plain.table_names()


def test_with_nothing_missing_it_says_so():
    audit = fm.audit(holey(400).dropna(), prediction="p", rehearse=True, **ROLES)
    assert audit.rehearsal.empty
    assert "no missingness to rehearse" in audit.to_markdown()


@pytest.mark.parametrize("count", [1, -3, 2.5, "many", 10**9])
def test_a_bad_count_is_refused(count):
    with pytest.raises(fm.FairmissError, match="takes a whole number from 2 to 1,000,000"):
        fm.audit(holey(100), prediction="p", rehearse=count, **ROLES)


def test_the_command_stores_and_reports_it(cli):
    holey(400).to_csv("d.csv", index=False)
    roles = ["--outcome", "y", "--group", "g", "--prediction", "p"]
    cli("report", "--rehearse", "d.csv", *roles, "--replicates", 3, "--out", "r.html")
    assert "What a rehearsal cannot show" in Path("r.html").read_text()
    assert fm.query("SELECT DISTINCT n_replicates FROM rehearsal").n_replicates.tolist() == [3]
