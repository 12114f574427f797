import pickle

import numpy as np
import pandas as pd
import pytest
from fairlearn.metrics import equalized_odds_difference
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import fairmiss_stats as fm
from fairmiss_stats.interventions import augmentation, pattern_thresholds
from fairmiss_stats.interventions.postprocessing import fit_postprocessor
from fairmiss_stats.learners.fitting import fit_learner

META = [fm.MissingnessAugmenter, fm.PatternThresholds]


def people(n, seed=0, shift=0.0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 2)), columns=["u", "v"])
    frame = frame.assign(count=rng.poisson(3, n), job=rng.choice(list("abc"), n), sex=rng.choice(["F", "M"], n))
    signal = 1.2 * frame.u + 2 * frame.v + (frame.job == "a") - 2 + shift * (frame.sex == "M")
    return frame, (signal + rng.logistic(size=n) > 0).to_numpy().astype(int)


def losing(frame, column, rows):
    return frame.assign(**{column: frame[column].mask(rows)})


def gap(model, frame, y):
    return equalized_odds_difference(y, model.predict(frame), sensitive_features=frame.sex)


@pytest.mark.parametrize("meta", META)
def test_fit_pickle_and_deploy(meta):
    frame, y = people(400)
    labels = np.array(["no", "yes"])[y]
    text = (OneHotEncoder(handle_unknown="ignore"), ["job", "sex"])
    own = make_pipeline(make_column_transformer(text, remainder=SimpleImputer()), LogisticRegression())
    model = meta(own, ["v", "job", "count"], random_state=1).fit(frame, labels)
    test = losing(people(50, 1)[0], "v", np.arange(50) % 2 == 0)
    expected = model.predict(test)
    assert set(expected) == {"no", "yes"}
    deployed = pickle.loads(pickle.dumps(model))
    assert (deployed.predict(test[test.columns[::-1]].assign(extra=1)) == expected).all()
    assert [deployed.predict(pd.DataFrame([row]))[0] for row in test[:6].to_dict("records")] == list(expected[:6])
    np.testing.assert_array_equal(clone(model).fit(frame, labels).predict_proba(test), model.predict_proba(test))
    assert cross_val_score(model, frame, labels, cv=2).mean() > 0.75


@pytest.mark.parametrize("meta", META)
def test_patterns_are_learned_from_a_sample_that_is_not_kept(meta):
    frame, y = people(3000)
    sample = losing(people(200, 2)[0], "v", np.arange(200) < 80).assign(job="confidential")
    learned = meta("logistic", random_state=1).fit(frame, y, deployment=sample)
    named = meta("logistic", "v", random_state=1).fit(frame, y)
    test = losing(people(500, 1)[0], "v", np.ones(500, bool))
    assert np.mean(learned.predict(test) == named.predict(test)) > 0.93
    assert b"confidential" not in pickle.dumps(learned)


def test_mra_appends_masked_copies_of_the_level_tied_to_their_sources(monkeypatch):
    seen = {}
    monkeypatch.setattr(augmentation, "fit_learner", lambda _, x, y, **options: seen.update(options, x=x, y=y))
    frame, y = people(300)
    fm.MissingnessAugmenter(patterns=["v", "count"], level="F").fit(frame, y, sensitive_features=frame.sex)
    copies, sources = seen["x"][300:], seen["sources"][300:]
    assert len(copies) == 30
    assert set(copies.sex) == {"F"}
    np.testing.assert_allclose(copies[["v", "count"]], np.tile(frame[["v", "count"]].mean(), (30, 1)))
    np.testing.assert_array_equal(copies.u, frame.u[sources])
    np.testing.assert_array_equal(seen["y"][300:], y[sources])


@pytest.mark.parametrize("shift", [0.0, 1.5])
def test_pattern_thresholds_close_the_gap_that_holes_open(shift):
    (frame, y), (test, truth) = people(6000, shift=shift), people(12000, 1, shift)
    test = losing(test, "v", test.sex == "F")
    ours = fm.PatternThresholds("logistic", "v", random_state=1).fit(frame, y, sensitive_features=frame.sex)
    theirs = fm.MissingnessAugmenter("logistic", "v", random_state=1).fit(frame, y)
    assert gap(ours, test, truth) < 0.5 * gap(theirs, test, truth)


def test_thresholds_never_read_the_group_and_rare_patterns_keep_the_common_one():
    frame, y = people(600)
    features = frame.drop(columns="sex")
    model = fm.PatternThresholds("logistic", ["u", "v"], random_state=1)
    model.fit(features, y, sensitive_features=frame.sex)
    test = losing(features, "v", frame.sex == "F")
    used = model.predict_proba(test)[:, 1] - model.decision_function(test)
    thresholds = model.thresholds_.set_index("missing").threshold
    np.testing.assert_allclose(used, np.where(test.v.isna(), thresholds["v"], thresholds[""]))
    assert thresholds["v"] < thresholds[""]
    assert set(model.set_params(min_cases=500).fit(features, y).thresholds_.threshold) == {0.5}


def test_thresholds_are_set_on_rows_that_the_scoring_model_never_saw(monkeypatch):
    overlaps = []

    class Spy:
        def __init__(self, _, features, *args, **options):
            self.seen = set(features.u.dropna())

        def score(self, frame):
            overlaps.append(len(self.seen & set(frame.u.dropna())))
            return np.full(len(frame), 0.3)

    monkeypatch.setattr(pattern_thresholds, "fit_learner", Spy)
    fm.PatternThresholds(patterns="v").fit(*people(200))
    assert overlaps[-3:] == [0, 0, 0]


def test_postprocessing_equalizes_odds_even_for_a_learner_that_overfits():
    (frame, y), (test, truth) = people(3000, shift=3), people(10000, 1, 3)
    model = fit_learner("xgboost", frame, y, task="classification", seed=1)
    optimizer = fit_postprocessor("xgboost", frame, y, (frame.sex == "M").to_numpy(int), 1)
    groups = (test.sex == "M").to_numpy(int)
    fair = optimizer.predict(model.score(test)[:, None], sensitive_features=groups, random_state=1)
    assert equalized_odds_difference(truth, fair, sensitive_features=groups) < 0.07 < 0.15 < gap(model, test, truth)


@pytest.mark.parametrize("meta", META)
def test_a_base_estimator_keeps_its_threshold(meta):
    frame, y = people(1500)
    frame = frame[["v", "u"]]
    own = FixedThresholdClassifier(make_pipeline(SimpleImputer(), LogisticRegression()), threshold=0.15)
    model = meta(own, "v", random_state=1).fit(frame, y)
    np.testing.assert_array_equal(model.predict(frame), model.predict_proba(frame)[:, 1] >= 0.15)


@pytest.mark.parametrize("meta", META)
def test_mistakes_are_named(meta):
    frame, y = people(60)
    for model, labels, message in [
        (meta("logistic"), y, "no missing values to learn patterns from"),
        (meta("logistic", ["jobs"]), y, "Did you mean 'job'"),
        (meta("logistic", "v"), np.arange(60) % 3, "two classes"),
        (meta("logistic", "v"), y[1:], "one known label for each row"),
        (meta("logistic", "v", fraction=10), y, "at most 1"),
    ]:
        with pytest.raises(fm.FairmissError, match=message):
            model.fit(frame, labels)
    with pytest.raises(fm.FairmissError, match="'u', which this table lacks"):
        meta("logistic", "v").fit(frame, y).predict(frame.drop(columns="u"))
