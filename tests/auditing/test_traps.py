"""Ordinary tables and options on which a careless audit gives a confident wrong number."""

from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import fairmiss_stats as fm
from tests.auditing.helpers import audit, holey, one, rows

FULL = holey(n=4000)[1]
CHANCE = np.random.default_rng(7).random(len(FULL))


def gap(frame, metric="accuracy", estimator="aipw", **options):
    return rows(audit(frame, **{"reference": "M", "estimators": estimator} | options).gaps, metric=metric).iloc[0]


def facts(frame, **options):
    return audit(frame, estimators="aipw", **options).run.facts["targets"]["complete_data"]


@pytest.mark.parametrize(
    ("lost", "derive"),
    [("y", "y == yhat"), ("y", "y == 1"), ("sex", "sex == 'F'"), ("z", "z > 0.5")],
)
def test_a_recoding_that_hides_holes_is_no_covariate(lost, derive):
    frame = FULL.assign(**{lost: FULL[lost].mask(CHANCE < 0.3)})
    assert "recoding" in facts(frame.assign(derived=frame.eval(derive)), features=["z"])["left_out"]["derived"]


def test_a_real_cause_that_is_constant_on_the_holes_stays():
    assert "site" in facts(FULL.assign(y=FULL.y.mask((FULL.site == "p") & (CHANCE < 0.5))))["covariates"]


def test_a_few_holes_do_not_cost_a_covariate():
    frame = FULL.assign(yhat=FULL.yhat.mask((FULL.sex == "F") & (FULL.y == 1) & (CHANCE < 0.7)))
    pricked = frame.assign(y=frame.y.mask(frame.index < 9), site=frame.site.mask(frame.index % 500 == 1))
    assert gap(pricked, "ppv").estimate == pytest.approx(gap(frame, "ppv").estimate, abs=0.015)
    shuffled = pricked.sample(frac=1, random_state=0).replace({"site": {"p": "zz"}})
    assert gap(shuffled, "ppv", "ipw").estimate == pytest.approx(gap(pricked, "ppv", "ipw").estimate, abs=1e-9)


def test_a_cut_group_and_a_sorted_score_are_covariates():
    frame = holey(n=4000, lost=("y",))[0].assign(yhat=lambda f: (f.z > 0) * (1 + (f.x > 0) + (f.x > 1)))
    assert {"x", "yhat"} <= set(facts(frame.sort_values("yhat"), group="x", cuts={"x": 0}, threshold=1)["covariates"])


def test_an_outlier_does_not_disable_its_covariate():
    frame = holey(n=4000)[0]
    spoilt = frame.assign(x=frame.x.mask(frame.index == frame.x.idxmax(), 99999))
    first, second = (
        one(audit(each, estimators="aipw").rates, metric="accuracy", level="F") for each in (frame, spoilt)
    )
    assert second.estimate == pytest.approx(first.estimate, abs=0.005)


def test_mi_keeps_the_prediction_when_a_feature_has_a_hole():
    class Rule:
        def predict(self, features):
            return 1 * (features.x * features.z > 0)

    full = FULL.drop(columns="yhat").assign(y=1.0 * ((FULL.x * FULL.z > 0) ^ (FULL.index % 10 == 0)))
    frame = full.assign(y=full.y.mask((full.sex == "F") & (CHANCE < 0.4)), z=full.z.mask(full.index == 0))
    options = {"prediction": None, "model": Rule(), "features": ["x", "z"], "imputations": 4}
    assert gap(frame, estimator="mi", **options).estimate == pytest.approx(gap(full, **options).estimate, abs=0.025)


def test_mi_draws_unknown_groups_by_their_errors():
    full = FULL.assign(yhat=FULL.x, y=FULL.x + FULL.z * np.where(FULL.sex == "F", 2, 1)).drop(columns="z")
    frame = full.assign(sex=full.sex.mask(CHANCE < 0.4), y=full.y.mask(full.index == 0))
    assert gap(frame, "mae", "mi", imputations=4).estimate == pytest.approx(gap(full, "mae").estimate, abs=0.08)


def test_zero_weights_teach_the_models_nothing():
    frame = FULL.assign(w=1.0 * (FULL.x < 1), y=FULL.y.mask((FULL.x >= 1) | (CHANCE < 0.1)))
    assert gap(frame, estimator="ipw", weights="w").estimate == pytest.approx(
        gap(frame[frame.w > 0], estimator="ipw").estimate
    )
    assert gap(frame, weights="w").status == "ok"


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (FULL.assign(yhat=CHANCE), {"positive": 0}, "either class"),
        (FULL.assign(y=FULL.y + (FULL.x > 0)), {"positive": 2}, "`predicted_positive`"),
        (FULL.assign(y=FULL.y.mask(CHANCE < 0.1, 9), yhat=CHANCE), {}, "`na`"),
        (
            FULL.assign(y=np.where(FULL.y, "good", "bad")),
            {"positive": "bad", "prediction": None, "model": LogisticRegression().fit(FULL[["z"]], FULL.y)},
            "could be either",
        ),
    ],
)
def test_ambiguous_labels_are_refused(frame, options, message):
    with pytest.raises(fm.FairmissError, match=message):
        audit(frame, **options)


def test_thresholds_cut_the_right_numbers():
    model = LinearSVC().fit(FULL[["x", "z"]], FULL.y)
    assert (
        gap(FULL, prediction=None, model=model, threshold=0).estimate
        == gap(FULL, prediction=None, model=model).estimate
    )
    tenths = FULL.assign(yhat=CHANCE.round(1))
    assert gap(tenths.astype({"yhat": "float32"}), threshold=0.7).estimate == gap(tenths, threshold=0.7).estimate


def test_a_column_that_the_pipeline_drops_costs_no_rows():
    frame = FULL.assign(note=FULL.x.where(FULL.x > 1))
    model = make_pipeline(make_column_transformer(("passthrough", ["x", "z"])), LogisticRegression())
    ledger = audit(frame, prediction=None, model=model.fit(frame[["x", "note", "z"]], frame.y)).ledger
    assert set(ledger.reason) == {"usable"}


def test_numbers_and_dates_count_however_they_are_held():
    days = pd.Series([date.fromordinal(730_000 + at * 7 % 3001) for at in range(1200)])
    frame = holey()[0].assign(
        day=days, arrow=days[::-1].array.astype("date32[pyarrow]"), customerid=np.arange(1200) * 3
    )
    found = facts(frame.assign(x=frame.x.map(Decimal), z=frame.z.astype("Sparse[float]")))
    assert {"x", "z", "day", "arrow"} <= set(found["covariates"]) and found["left_out"]["customerid"] == "identifier"


def test_a_model_that_cannot_score_a_row_does_not_predict_a_negative():
    class Curve:
        def predict_proba(self, features):
            return np.column_stack([0 * features.z, 1 / (1 + np.exp(-features.z))])

        predict = predict_proba

    frame = FULL.assign(z=FULL.z.mask(CHANCE < 0.2))
    assert set(audit(frame, prediction=None, model=Curve(), features=["z"], threshold=0.5).gaps.target) == {
        "complete_data"
    }


def test_stacked_imputations_are_pooled_and_not_counted_as_rows(cli):
    holey(n=400)[0].to_csv("d.csv", index=False)
    cli("impute", "d.csv", "-m", 3, "--out", "long.csv")
    stacked, plain = audit("long.csv"), audit("d.csv")
    assert stacked.ledger.equals(plain.ledger) and stacked.run.facts["imputations"] == 3
    assert list(rows(stacked.gaps, estimator="ipw").estimate) == pytest.approx(
        list(rows(plain.gaps, estimator="ipw").estimate)
    )
    with pytest.raises(fm.FairmissError, match="original"):
        audit("long.csv", where='".imp" > 0')


def test_likely_slips_are_caught():
    with pytest.raises(fm.FairmissError, match=r"give 0\.05"):
        audit(FULL, tolerance=5)
    with pytest.warns(fm.FairmissWarning, match="Check `threshold`"):
        audit(FULL.assign(yhat=1 + 9 * CHANCE), threshold=0.5)
    with pytest.warns(fm.FairmissWarning) as notes:
        audit(FULL.assign(z=FULL.z.mask(FULL.index < 70)), where="z < 1")
    assert any(str(note.message).startswith("70 of the rows left out") for note in notes)


def test_a_gap_outside_the_criteria_is_not_hidden():
    frame = FULL.assign(y=FULL.x, yhat=FULL.x + 0.5 * FULL.z + np.where(FULL.sex == "F", 0.2, -0.2))
    assert "Another metric is outside the tolerance" in " ".join(repr(audit(frame, tolerance=0.1)).split())


def test_the_learner_is_blind_to_a_withheld_group():
    frame = FULL.drop(columns="yhat").assign(y=(FULL.sex == "F") ^ (CHANCE < 0.05))
    options = {"prediction": None, "learner": "logistic", "features": ["x", "z", "sex"]}
    masks = (
        fm.ampute(frame, form, 0.2, group="sex", level="F", related=["x"], predictive=["z"]) for form in ("mar", "mnar")
    )
    sighted, blind = (abs(gap(mask.apply(frame), "selection_rate", **options).estimate) for mask in masks)
    assert blind < 0.1 and sighted > 0.9
