"""Propensities from classifiers."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.nuisance import calibrated

INDEPENDENT = SimpleNamespace(design=SimpleNamespace(clusters=None))


@pytest.mark.parametrize("model", ["forest", "svm", "xgboost"])
def test_a_useless_class_tells_nothing_of_a_rows_own_label(model):
    rng, rows = np.random.default_rng(0), np.arange(500)
    for seed in range(2):
        seen, useless = rng.random(len(rows)) < 0.6, Covariate("class", rng.integers(2, size=len(rows)), 2)
        chances = calibrated.calibrated_chances(INDEPENDENT, (useless,), rows, seen, model, seed)
        assert roc_auc_score(seen, chances) < 0.56 and np.ptp(chances) < 0.15


@pytest.mark.parametrize("model", ["forest", "svm"])
def test_two_folds_and_samples_of_the_rows_still_find_a_curve(model, monkeypatch):
    for name, n_rows in {"_ROWS_FOR_TWO_FOLDS": 4_000, "_MOST_SVM_ROWS": 2_000, "_ROWS_AT_ONCE": 1_000}.items():
        monkeypatch.setattr(calibrated, name, n_rows)
    rng = np.random.default_rng(0)
    u, v = rng.normal(size=(2, 6_000))
    truth, covariates = expit(u * v + np.abs(u)), (Covariate("u", u), Covariate("v", v))
    chances = calibrated.calibrated_chances(
        INDEPENDENT, covariates, np.arange(6_000), rng.random(6_000) < truth, model, 0
    )
    assert np.abs(chances - truth).mean() < 0.6 * np.abs(truth.mean() - truth).mean()
