import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, TargetEncoder
from sklearn.svm import LinearSVC

from fairmiss_stats import FairmissError
from fairmiss_stats.learners.encoding import fit_encoder
from fairmiss_stats.learners.fitting import fit_learner
from fairmiss_stats.learners.models import LEARNERS, Encoded, make_estimator


def sample(n, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=n), "c": rng.choice(list("abcd"), n)})
    return frame, (frame.x + 2 * (frame.c == "a") - 0.5).to_numpy()


@pytest.mark.parametrize("task", ["classification", "regression"])
@pytest.mark.parametrize("learner", LEARNERS)
def test_learns_and_copes_with_holes_unseen_levels_and_tiny_data(learner, task):
    (train, y), (test, truth) = sample(300), sample(200, 1)
    if task == "classification":
        y, truth = y > 0, truth > 0
    train.loc[:9, "x"] = np.nan
    model = pickle.loads(pickle.dumps(fit_learner(learner, train, y, task=task, seed=1)))
    assert np.mean((model.predict(test) - truth) ** 2) < 0.4 * truth.var()
    odd = pd.DataFrame({"x": [np.nan, 1.0], "c": ["new", None]})
    assert np.isfinite(model.score(odd)).all()
    for n in (1, 2, 3, 5):
        tiny = fit_learner(learner, test[:n], np.arange(n) % 2, task=task, seed=1, sample_weight=np.ones(n))
        assert np.isfinite(tiny.score(odd)).all()


def test_level_means_equal_scikit_learns():
    frame, y = sample(60)
    encoder, _ = fit_encoder(frame, y, seed=0, sources=None, keep_holes=True)
    theirs = TargetEncoder(target_type="continuous").fit(frame[["c"]], y)
    np.testing.assert_allclose(encoder.level_means[1], [*theirs.encodings_[0], theirs.target_mean_])


def test_a_copy_does_not_reveal_its_sources_outcome():
    y = np.tile(np.random.default_rng(0).integers(2, size=500), 2)
    sources = np.tile(np.arange(500), 2)
    frame = pd.DataFrame({"id": sources.astype(str)})

    def leak(sources):
        return np.corrcoef(fit_encoder(frame, y, seed=0, sources=sources, keep_holes=True)[1][:, 0], y)[0, 1]

    assert leak(sources) < 0.05 < 0.8 < leak(None)


@pytest.mark.parametrize(
    "estimator",
    [
        Encoded(LinearSVC()),
        make_pipeline(make_column_transformer((OneHotEncoder(), ["c"]), remainder="passthrough"), LogisticRegression()),
    ],
)
def test_any_estimator(estimator):
    frame, y = sample(200)
    model = fit_learner(estimator, frame, y > 0, task="classification", seed=1, sample_weight=np.ones(200))
    assert np.mean(model.predict(frame) == (y > 0)) > 0.9


def test_clones_are_seeded_and_single_threaded():
    mine = RandomForestClassifier(n_jobs=-1)
    fresh = make_estimator(mine, "classification", 7)
    assert (fresh.n_jobs, fresh.random_state, mine.n_jobs, mine.random_state) == (1, 7, -1, None)


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        ("xgbost", "Did you mean 'xgboost'"),
        (LogisticRegression, "Pass an instance"),
        (LinearRegression(), "Pass a classifier"),
        (KNeighborsClassifier(), "cannot weight"),
    ],
)
def test_unusable_learners_are_named(learner, message):
    frame, y = sample(20)
    with pytest.raises(FairmissError, match=message):
        fit_learner(learner, frame, y > 0, task="classification", seed=1, sample_weight=np.ones(20))
