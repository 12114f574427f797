"""Audits without an outcome, median thresholds, several positive classes and banded predictions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier

import fairmiss_stats as fm
from fairmiss_stats.auditing.analysis import Analysis
from fairmiss_stats.auditing.options import AuditOptions
from fairmiss_stats.auditing.roles import needed_columns
from fairmiss_stats.data.prediction_rules import weighted_median
from tests.auditing.helpers import holey, one, rows

INPUTS = Path(__file__).parents[1] / "inputs"
FULL = holey(400)[1]
FULL["band"] = pd.cut(FULL.z + FULL.x, [-9, -0.5, 0.5, 9], labels=["Low", "Medium", "High"]).astype(str)
FULL["grade"] = np.digitize(FULL.z + FULL.y, [0, 1])
pytestmark = pytest.mark.filterwarnings("ignore::fairmiss_stats.FairmissWarning")


def decisions(frame, **options):
    return fm.audit(frame, **{"group": "sex", "prediction": "yhat", "estimators": "complete_case"} | options)


def rates(result, metric="selection_rate"):
    found = rows(result.rates, metric=metric, estimator="complete_case", target="complete_data")
    return dict(zip(found.level, found.estimate, strict=True))


def shares(selected, groups=FULL.sex):
    return pytest.approx(pd.Series(selected, dtype=float).groupby(groups).mean().to_dict())


def predictions(result):
    return result._analysis.predictions


def test_decisions_only(cli):
    cli("report", INPUTS / "decisions_only.csv", "--group", "sex", "--prediction", "hired")
    run = fm.load_run(1)
    assert rates(run) == pytest.approx({"F": 0.3, "M": 0.4})
    assert one(run.ledger, reason="group unknown").n_rows == 50


def test_risk_band(cli):
    flags = ["report", INPUTS / "risk_band.csv", "--outcome", "y", "--group", "grp", "--prediction", "band"]
    assert "--predicted-positive" in cli(*flags, exit_code=2).stderr
    cli(*flags, "--predicted-positive", "Medium", "--predicted-positive", "High")
    assert rates(fm.load_run(1), "fpr") == pytest.approx({"A": 0.5, "B": 0.25})


def test_mortgages(cli):
    flags = "--outcome action_taken --positive 1 --positive 2 --group derived_race --prediction aus_ok"
    cli("report", INPUTS / "mortgages.csv", *flags.split())
    run, table = fm.load_run(1), pd.read_csv(INPUTS / "mortgages.csv")
    table = table[(table.derived_race != "Race Not Available") & (table.action_taken <= 2)]
    assert rates(run, "tpr") == shares(table.aus_ok, table.derived_race)
    assert one(run.ledger, reason="group unknown").n_rows == 219
    assert run.run.facts["positive"] == "1 or 2"


@pytest.mark.parametrize(
    ("no", "yes", "options"),
    [
        *((no, yes, {}) for no, yes in [(0, 1), ("No", "yes"), ("FALSE", "TRUE"), (False, True), (-1, 1), (0.2, 0.5)]),
        ("Rejected", "Hired", {"predicted_positive": " hired"}),
        ("Declined", "Approved", {"positive": "Approved"}),
        (2, 1, {"predicted_positive": "1"}),
        (1, 0, {"positive": 0}),
    ],
)
def test_decisions_however_they_are_coded(no, yes, options):
    seen = FULL.x < 1
    coded = FULL.assign(yhat=FULL.yhat.map({0: no, 1: yes}).where(seen))
    assert rates(decisions(coded, **options)) == shares(FULL.yhat.where(seen))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prediction": "band"}, "'High', 'Low', 'Medium'.*`predicted_positive`"),
        ({"prediction": "code"}, "'1', '2'.*`predicted_positive`"),
        ({"prediction": "x"}, "`threshold`.*median"),
        ({"prediction": None}, "`outcome`.*`prediction`"),
        ({"prediction": None, "learner": "logistic"}, "learner needs an outcome"),
        ({"outcome_range": [0, 1]}, "there is none"),
        ({"unseen_rate": "lower"}, "there is none"),
        ({"threshold": "median"}, "median is for scores"),
        ({"prediction": "band", "threshold": "median"}, "`predicted_positive`"),
        ({"prediction": "band", "predicted_positive": "Hihg"}, "Did you mean 'High'"),
        ({"predicted_positive": 1, "threshold": 0.5}, "Keep one"),
        ({"predicted_positive": 1, "positive": 1}, "Keep one"),
        ({"positive": 1, "threshold": 0.5}, "either `positive` or `threshold`"),
        ({"prediction": "vague", "predicted_positive": "High"}, "'Not recorded'.*`na`"),
        ({"prediction": "empty", "predicted_positive": "High"}, "missing in every row"),
        ({"prediction": "x", "predicted_positive": "High"}, "looks like a score"),
        ({"outcome": "x", "predicted_positive": 1}, "outcome is numeric"),
        ({"outcome": "y", "prediction": None, "predicted_positive": 1}, "A learner predicts"),
        ({"outcome": "grade", "positive": [0, 1, 2]}, "Every class"),
        ({"outcome": "grade", "positive": [0, 1]}, "`predicted_positive`"),
        ({"outcome": "grade", "positive": [1, 3]}, "no class of 'grade' called '3'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(fm.FairmissError, match=message):
        decisions(
            FULL.assign(code=FULL.yhat + 1, empty=np.nan, vague=FULL.band.mask(FULL.x > 1, "Not recorded")), **options
        )


def test_no_table_speaks_of_an_outcome():
    frame = holey(500, lost=("yhat", "sex"))[0].drop(columns="y").assign(w=lambda t: np.exp(t.z / 4))
    estimators = ["complete_case", "ipw", "aipw", "mi"]
    result = decisions(frame, estimators=estimators, imputations=2, rehearse=2, weights="w", strata="site")
    for name, table in result.run.tables.items():
        text = table.to_csv().lower()
        assert not [word for word in ("outcome", "accuracy", "(error)", "'none'") if word in text], name
    assert result.rates.estimate.notna().all()
    assert not result.run.facts["rehearsal"]["notes"]


def test_only_the_named_columns_are_read():
    assert needed_columns(AuditOptions.of(group="sex", prediction="yhat", covariates="x")) == ["yhat", "sex", "x"]


@pytest.mark.parametrize(("n_rows", "n_hired"), [(1000, 5), (20_000, 100), (400, 0)])
def test_rare_hires_are_judged(n_rows, n_hired):
    frame = pd.DataFrame({"sex": np.resize(["F", "M"], n_rows), "yhat": np.arange(n_rows) < n_hired})
    assert bool(predictions(decisions(frame)).slips) == (n_hired == 0)


def test_the_weighted_median_is_that_of_the_repeated_rows():
    rng = np.random.default_rng(0)
    for _ in range(300):
        values, counts = rng.integers(9, size=6).astype(float), rng.integers(4, size=6) + np.eye(6, dtype=int)[0]
        for weights in (counts, counts / counts.mean()):
            assert weighted_median(values, weights) == np.median(np.repeat(values, counts))


@pytest.mark.parametrize("lower", [False, True])
def test_the_median_is_of_everyone_and_is_not_itself_positive(lower):
    frame = FULL.assign(yhat=(3 * FULL.x).round(), sex=FULL.sex.where(FULL.x < 0.5), w=1 + (FULL.x > 0) * 3)
    result, median = decisions(frame, threshold="median", lower_is_positive=lower), frame.yhat.median()
    assert rates(result) == shares(frame.yhat < median if lower else frame.yhat > median, frame.sex)
    weighted = decisions(frame, threshold="median", weights="w")
    assert predictions(weighted).threshold == np.median(frame.yhat.repeat(frame.w)) != median


def test_ties_that_leave_nobody_above_the_median():
    (slip,) = predictions(decisions(FULL.assign(yhat=FULL.x.clip(upper=-0.5)), threshold="median")).slips
    assert "tied at the median" in slip and "flags nobody" in slip


def test_completions_and_masks_keep_the_median():
    full = FULL.assign(yhat=FULL.x)
    frame = full.assign(yhat=full.yhat.where(full.x < 0.5))
    result = decisions(frame, threshold="median", completions=[full, full], estimators="mi")
    assert dict(zip(result.rates.level, result.rates.estimate, strict=True)) == shares(full.x > frame.yhat.median())
    analysis = Analysis(frame, result._analysis.roles.options, unmasked=full)
    truth = (full.x > frame.yhat.median()).groupby(full.sex).mean()
    assert analysis.table("errors").full_data.abs().iloc[0] == pytest.approx(abs(truth.F - truth.M))


def test_completions_must_keep_to_the_levels():
    frame = FULL.assign(grade=FULL.grade.where(FULL.x < 1))
    options = {"prediction": "grade", "predicted_positive": [1, 2], "estimators": "mi"}
    result = decisions(frame, completions=[FULL, FULL], **options)
    assert dict(zip(result.rates.level, result.rates.estimate, strict=True)) == shares(FULL.grade > 0)
    with pytest.raises(fm.FairmissError, match="none of its levels"):
        decisions(frame, completions=[frame.fillna(1.4)] * 2, **options).table("rates")


def test_a_learners_median_halves_the_rows_and_is_found_once():
    result = decisions(FULL, outcome="y", prediction=None, learner="logistic", features=["z"], threshold="median")
    assert predictions(result).by_target["complete_data"].mean() == 0.5
    assert len({each.threshold for each in result._analysis.splits}) == 1 < len(result._analysis.splits)


def test_a_models_classes_and_scores():
    features = FULL[["z"]]
    model = LogisticRegression().fit(features, FULL.band)
    upper, chance = ["Medium", "High"], 1 - model.predict_proba(features)[:, 1]

    def audited(model=model, **options):
        return decisions(FULL, prediction=None, model=model, **options)

    assert rates(audited(predicted_positive=upper)) == shares(model.predict(features) != "Low")
    assert rates(audited(outcome="band", positive=upper)) == shares(model.predict(features) != "Low")
    assert rates(audited(outcome="band", positive=upper, threshold=0.7)) == shares(chance >= 0.7)
    result = audited(positive=upper, threshold="median")
    assert rates(result) == shares(chance > np.median(chance))
    refilled = predictions(result).scorer.predict_filled(FULL, np.arange(9), {})
    assert np.array_equal(refilled, chance[:9] > np.median(chance))
    assert rates(audited(LinearRegression().fit(features, FULL.z), threshold="median")) == shares(
        FULL.z.gt(FULL.z.median())
    )
    with pytest.raises(fm.FairmissError, match="`predicted_positive`"):
        audited()
    with pytest.raises(fm.FairmissError, match="no probabilities to add up"):
        audited(RidgeClassifier().fit(features, FULL.band), positive=upper, threshold=0)


def test_several_positive_classes_are_as_one():
    options = {"prediction": None, "learner": LogisticRegression(), "features": ["x", "z"]}
    several = decisions(FULL, outcome="grade", positive=[1, 2], **options)
    pd.testing.assert_frame_equal(several.rates, decisions(FULL.assign(y=FULL.grade > 0), outcome="y", **options).rates)
    own_classes = FULL.assign(yhat=np.roll(FULL.grade, 1))
    assert rates(decisions(own_classes, outcome="grade", positive=[0, 2])) == shares(own_classes.yhat != 1)


def test_the_band_is_named_and_stays_a_covariate():
    frame = FULL.assign(y=FULL.y.where(FULL.x < 1))
    result = decisions(frame, outcome="y", prediction="band", predicted_positive=["medium", "HIGH"])
    assert predictions(result).level_names == ("Medium or High", "Low")
    assert "band" in result.run.facts["targets"]["complete_data"]["covariates"]
