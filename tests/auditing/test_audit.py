import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import fairmiss_stats as fm
from benchmarks.coverage import coverage
from tests.auditing.helpers import ROLES, audit, holey, one, rows


def test_aipw_covers_where_the_others_fail():
    found = coverage(["curved"], [2000], 30, ["complete_case", "ipw", "aipw"]).groupby("estimator")
    assert found.coverage.mean()["aipw"] >= 0.9 and found.width_to_oracle.max()["aipw"] < 1.3
    assert found.coverage.min()[["complete_case", "ipw"]].max() < 0.7


@pytest.mark.parametrize("propensity", ["forest", "svm", "xgboost", LogisticRegression()])
def test_other_propensities_remove_most_of_the_bias(propensity):
    frame, full = holey(n=3000)
    truth = (full.y == full.yhat)[full.sex == "F"].mean()
    rates = rows(audit(frame, propensity=propensity).rates, metric="accuracy", level="F")
    naive, *weighted = (rates.estimate - truth).abs()
    assert max(weighted) < 0.7 * naive


def test_a_learner_never_scores_its_own_rows():
    noise = holey()[1].drop(columns="yhat").assign(y=np.random.default_rng(5).integers(2, size=1200))
    rates = audit(noise, prediction=None, learner=KNeighborsClassifier(1), features=["x", "z"]).rates
    assert rows(rates, metric="accuracy").estimate.between(0.42, 0.58).all()


def test_deployed_is_the_model_with_its_imputer():
    frame = holey(lost=("z",))[0].drop(columns="yhat")
    result = audit(frame, prediction=None, learner="logistic")
    usable = rows(result.ledger, reason="usable").groupby("target").n_rows.sum()
    assert usable.to_dict() == {"complete_data": frame.z.notna().sum(), "deployed": len(frame)}
    accuracy = rows(result.rates, metric="accuracy", estimator="aipw").groupby("target").estimate.mean()
    assert accuracy["deployed"] < accuracy["complete_data"] - 0.03


def test_a_fitted_model_equals_its_column_and_a_threshold_cuts_its_probability():
    full = holey()[1].drop(columns="yhat").replace({"y": {0.0: "bad", 1.0: "good"}})
    model = LogisticRegression().fit(full[["x", "z"]], full.y)
    scores = full.assign(yhat=model.predict_proba(full[["x", "z"]])[:, 0])
    for threshold in (None, 0.3):
        options = {"positive": "bad", "threshold": threshold}
        pd.testing.assert_frame_equal(
            audit(full, prediction=None, model=model, **options).gaps, audit(scores, **options).gaps
        )


def test_aipw_and_mi_are_right_when_a_partly_observed_feature_drives_the_holes():
    rng, n = np.random.default_rng(0), 20_000
    full = pd.DataFrame({"x": rng.normal(size=n), "z": rng.normal(size=n), "sex": rng.choice(["F", "M"], n)})
    full["y"] = 1 * (full.x + full.z + rng.logistic(size=n) > 0)
    model = LogisticRegression().fit(full[["x", "z"]], full.y)
    frame = full.assign(x=full.x.where(rng.random(n) < 0.8))
    frame["z"] = frame.z.mask((frame.x > 0) & (frame.sex == "F") & (rng.random(n) < 0.8))
    options = {"prediction": None, "model": model, "reference": "M", "imputer": "mean-mode"}
    truth = one(audit(full, **options).gaps, metric="selection_rate", estimator="aipw").estimate
    result = audit(frame, estimators=["aipw", "mi"], imputations=5, **options)
    aipw, mi = rows(result.gaps, target="complete_data", metric="selection_rate").estimate - truth
    assert abs(mi) < 0.012 and abs(aipw) < 0.012
    assert rows(result.pooling, target="complete_data").missing_information.between(0, 1).all()
    assert set(result.traces.column) == {"x", "z"}


def test_given_completions_are_pooled():
    frame, full = holey()
    flipped = frame.assign(yhat=frame.yhat.fillna(1 - full.yhat))
    pooled = one(audit(frame, completions=[full, flipped]).rates, metric="accuracy", level="F", estimator="mi")
    each = [(table.y == table.yhat)[table.sex == "F"].mean() for table in (full, flipped)]
    assert pooled.estimate == pytest.approx(np.mean(each)) and pooled.std_error > np.std(each, ddof=1)


def test_mi_on_r_mice_agrees_with_the_numpy_engine(rscript):
    frame = holey(n=400, lost=("yhat", "z"))[0]
    ours, theirs = (
        audit(frame, features=["z"], estimators="mi", imputations=8, engine=e).gaps for e in ("mice", "r-mice")
    )
    assert ((ours.estimate - theirs.estimate).abs() < ours.std_error).all()


def test_a_stored_mask_is_judged_against_the_full_data(cli):
    full = holey(n=3000)[1]
    full.to_csv("full.csv", index=False)
    cli(
        "ampute",
        "full.csv",
        "--mechanism",
        "logistic",
        "--rate",
        0.4,
        "--columns",
        "yhat",
        "--coefficient",
        "x=1",
        "--name",
        "m",
    )
    errors = audit("m", reference="M").errors
    truth = rows(audit(full, reference="M").gaps, estimator="aipw").estimate
    assert list(rows(errors, estimator="aipw").full_data) == pytest.approx(list(truth))
    assert list(errors.error) == pytest.approx(list(errors.estimate - errors.full_data))


def test_one_seed_gives_one_result_on_any_number_of_threads(monkeypatch):
    frame, found = holey(n=3000, lost=("z",))[0].drop(columns="yhat"), []
    for threads in "13":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        found.append(audit(frame, prediction=None, seed=3).gaps)
    pd.testing.assert_frame_equal(*found, check_exact=True)
    assert not found[0].equals(audit(frame, prediction=None, seed=4).gaps)


def test_a_caller_pays_only_for_what_is_read(tmp_path):
    code = """
import sys, fairmiss_stats as fm
assert "numpy" not in sys.modules
from tests.auditing.helpers import audit, holey
assert len(audit(holey()[0], estimators=["complete_case"]).gaps) == 8
assert not {"sklearn", "xgboost", "statsmodels", "numba", "rpy2"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=__file__.rsplit("tests", 1)[0])


def test_the_command_stores_what_python_returns(cli, tmp_path):
    frame = holey()[0]
    frame.to_parquet("d.parquet")
    roles = [word for name, column in ROLES.items() for word in (f"--{name}", column)]
    done = cli("report", "d.parquet", *roles, "--where", "z > -1")
    assert "Saved as run 1" in done.stderr and (tmp_path / "fairmiss-1.html").exists()
    stored = fm.query("SELECT * EXCLUDE run_id FROM gaps")
    expected = audit(frame[frame.z > -1]).gaps
    pd.testing.assert_frame_equal(stored.astype(expected.dtypes), expected)
    cli("report", "--run", 1, "--out", "again.html")
    assert (tmp_path / "again.html").read_text() == (tmp_path / "fairmiss-1.html").read_text()
    assert "Did you mean 'sex'" in cli("report", "d.parquet", *roles[:4], "--group", "sec", exit_code=2).stderr
    assert "End it in .html, .docx" in cli("report", "d.parquet", *roles, "--out", "x.pdf", exit_code=2).stderr


def test_many_noise_covariates_do_not_spoil_the_weights():
    frame = holey(n=500)[1].join(pd.DataFrame(np.random.default_rng(2).normal(size=(500, 100))))
    gaps = audit(frame.assign(yhat=frame.yhat.where(np.arange(500) % 5 > 1))).gaps
    errors = rows(gaps, metric="accuracy").std_error
    assert errors.max() < 1.25 * errors.iloc[0]
