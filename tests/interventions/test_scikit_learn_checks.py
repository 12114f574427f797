"""scikit-learn's own checks, on every public estimator."""

import pytest
from sklearn.base import BaseEstimator
from sklearn.utils.estimator_checks import check_estimator

import fairmiss_stats as fm

SETTINGS = {
    "MeanModeImputer": {},
    "KnnImputer": {},
    "MiceImputer": {"iterations": 1},
    "MissForestImputer": {"iterations": 1, "n_estimators": 2},
    "RMiceImputer": {"iterations": 1},
    "MissingnessAugmenter": {"estimator": "logistic", "patterns": [0]},
    "PatternThresholds": {"estimator": "logistic", "patterns": [0]},
}


def test_every_public_estimator_is_checked():
    classes = {name for name in fm.__all__ if isinstance(getattr(fm, name), type)}
    assert {name for name in classes if issubclass(getattr(fm, name), BaseEstimator)} == set(SETTINGS)


@pytest.mark.filterwarnings("ignore:R's mice")
@pytest.mark.parametrize("name", SETTINGS)
def test_check_estimator(name, request):
    if name == "RMiceImputer":
        request.getfixturevalue("rscript")
    results = check_estimator(getattr(fm, name)(**SETTINGS[name]), on_fail=None, on_skip=None)
    assert {each["check_name"]: each["exception"] for each in results if each["status"] == "failed"} == {}
    assert sum(each["status"] == "passed" for each in results) > 40
