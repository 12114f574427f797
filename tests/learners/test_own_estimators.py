"""A user's estimator, trained by us, decides as it does in plain scikit-learn on the same folds."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import f1_score
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, KFold, PredefinedSplit, cross_val_predict
from sklearn.multiclass import OutputCodeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import fairmiss_stats as fm
from fairmiss_stats.api.comparing import plan_comparison
from fairmiss_stats.api.simulating import plan_simulation
from fairmiss_stats.auditing.options import AuditOptions
from fairmiss_stats.auditing.predictions import COMPLETE_DATA, predict
from fairmiss_stats.auditing.roles import assign_roles
from fairmiss_stats.learners.fitting import fit_learner
from fairmiss_stats.learners.models import make_estimator
from fairmiss_stats.studies.simulation.replicate import draw_sample

MIXED, NUMBERS = ["z", "job", "a"], ["z", "a"]


def one_hot(last):
    return make_pipeline(make_column_transformer((OneHotEncoder(), ["job"]), remainder="passthrough"), last)


LOGISTIC = one_hot(LogisticRegression())
LOW_THRESHOLD = FixedThresholdClassifier(LOGISTIC, threshold=0.2)
ESTIMATORS = {
    "one-hot": (make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression()), ["job"]),
    "monotone": (HistGradientBoostingClassifier(monotonic_cst=[1, -1], max_iter=8), NUMBERS),
    "search": (GridSearchCV(LOGISTIC, {"logisticregression__fit_intercept": [False, True]}, cv=2), MIXED),
    "calibrated": (CalibratedClassifierCV(LOGISTIC, cv=2), MIXED),
    "threshold": (LOW_THRESHOLD, MIXED),
}


@pytest.fixture(scope="module")
def people():
    rng, n = np.random.default_rng(0), 500
    frame = pd.DataFrame(rng.normal(size=(n, 2)), columns=NUMBERS)
    frame = frame.assign(job=rng.choice(["cook", "nurse", "pilot"], n), sex=rng.choice(["F", "M"], n))
    return frame.assign(y=1 * (frame.z - frame.a + 3 * (frame.job == "cook") - 1 + rng.logistic(size=n) > 0))


def audited(frame, learner, features, **options):
    options = AuditOptions.of(outcome="y", group="sex", learner=learner, features=features, **options)
    made = predict(assign_roles(frame, options))
    return made.by_target[COMPLETE_DATA], PredefinedSplit(made.scorer.folds)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_audit(people, name):
    estimator, features = ESTIMATORS[name]
    ours, folds = audited(people, estimator, features)
    np.testing.assert_array_equal(ours, cross_val_predict(estimator, people[features], people.y, cv=folds))
    assert 0.1 < ours.mean() < 0.9


@pytest.mark.parametrize(("name", "positive"), [*((name, 1) for name in ESTIMATORS), ("threshold", 0)])
def test_compare(people, name, positive):
    estimator, features = ESTIMATORS[name]
    entry = {"data": people, "outcome": "y", "positive": positive, "group": "sex", "level": "F", "features": features}
    study = {"datasets": [entry | {"related": features[:1], "predictive": []}], "learners": [estimator], "folds": 2}
    study |= {"mechanisms": ["mcar"], "train_rates": [0.0], "test_rates": [0.0]}
    plan = plan_comparison(study)
    (material,) = plan.materials.values()
    plain = cross_val_predict(estimator, people[features], people.y, cv=PredefinedSplit(material.folds))
    expected = [f1_score(people.y[material.folds == k], plain[material.folds == k], pos_label=positive) for k in (0, 1)]
    np.testing.assert_allclose(plan.run().scores.query("metric == 'f1'").value, expected)


@pytest.mark.parametrize(("name", "positive"), [*((name, 1) for name in ESTIMATORS), ("threshold", 0)])
def test_simulate(people, name, positive):
    estimator, features = ESTIMATORS[name]
    study = {"data": people, "outcome": "y", "positive": positive, "group": "sex", "features": features}
    study |= {"learner": estimator, "scoring": "in_sample", "sizes": [300], "replicates": 2}
    study |= {"mechanisms": [{"rate": 0.2, "coefficients": {"sex=F": 1}, "columns": features[0]}]}
    setting = plan_simulation(study).settings[0]
    draw = draw_sample(setting.scenario(), setting.cells[0].spec)
    rows = draw.frame.dropna()
    plain = clone(estimator).fit(rows[features], 1 * (rows.y == positive)).predict(rows[features])
    np.testing.assert_array_equal(rows[draw.prediction], plain == positive)


def test_a_threshold_is_applied_and_reported_only_where_the_user_or_a_name_sets_one(people):
    ours, folds = audited(people, LOW_THRESHOLD, MIXED, threshold=0.7)
    scores = cross_val_predict(LOGISTIC, people[MIXED], people.y, cv=folds, method="predict_proba")[:, 1]
    np.testing.assert_array_equal(ours, scores >= 0.7)
    own = FixedThresholdClassifier(LogisticRegression(), threshold=0.2)
    for learner, given, reported in [(own, None, None), (own, 0.7, 0.7), ("logistic", None, 0.5)]:
        audit = fm.audit(
            people, "y", "sex", learner=learner, features=NUMBERS, threshold=given, estimators="complete_case"
        )
        assert audit.run.facts["prediction"]["threshold"] == reported
    with pytest.raises(fm.FairmissError, match="gives no scores"):
        audited(people, OutputCodeClassifier(LogisticRegression()), NUMBERS, threshold=0.3)


def test_an_outcome_of_0_and_1_keeps_its_coding_when_0_is_positive(people):
    ours, folds = audited(people, LOW_THRESHOLD, MIXED, positive=0)
    np.testing.assert_array_equal(ours, cross_val_predict(LOW_THRESHOLD, people[MIXED], people.y, cv=folds) == 0)


def test_regression(people):
    frame = people.assign(y=people.z + (people.job == "cook"))
    ours, folds = audited(frame, one_hot(Ridge(50)), MIXED)
    np.testing.assert_allclose(ours, cross_val_predict(one_hot(Ridge(50)), frame[MIXED], frame.y, cv=folds))


def test_columns_that_it_cannot_take_are_named_and_no_cell_is_quoted(people):
    with pytest.raises(fm.FairmissError, match="Pipeline that encodes 'job'") as caught:
        audited(people, LogisticRegression(), MIXED)
    assert not any(job in str(caught.value) for job in people.job.unique())
    holey = people.assign(z=people.z.mask(people.a > 1))
    with pytest.raises(fm.FairmissError, match="fills the holes in 'z'"):
        fm.PatternThresholds(LogisticRegression()).fit(holey[NUMBERS], holey.y)
    with pytest.warns(fm.FairmissWarning, match="no deployed target"):
        fm.audit(holey, "y", "sex", learner=LogisticRegression(), features=NUMBERS, imputer="none")


def test_weights_reach_the_model_inside_a_search_or_are_refused(people):
    def fit(estimator):
        weights = np.where(people.y, 20.0, 1.0)
        return fit_learner(estimator, people[MIXED], people.y, task="classification", seed=1, sample_weight=weights)

    plain = clone(LOGISTIC).fit(people[MIXED], people.y, logisticregression__sample_weight=1.0 + 19 * people.y)
    ours = fit(GridSearchCV(LOGISTIC, {"logisticregression__fit_intercept": [True]}, cv=2))
    np.testing.assert_allclose(ours.score(people), plain.predict_proba(people[MIXED])[:, 1])
    with pytest.raises(fm.FairmissError, match="Pipeline's last step"):
        fit(ESTIMATORS["calibrated"][0])


def test_a_shuffling_splitter_is_seeded():
    mine = CalibratedClassifierCV(cv=KFold(shuffle=True))
    assert (make_estimator(mine, "classification", 7).cv.random_state, mine.cv.random_state) == (7, None)
