"""Mitigated models, ours and fairlearn's, as `model=`."""

import numpy as np
import pandas as pd
import pytest
from fairlearn.postprocessing import ThresholdOptimizer
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression

import fairmiss_stats as fm

FEATURES = ["v", "u"]


@pytest.fixture(scope="module")
def people():
    rng, n = np.random.default_rng(0), 1000
    frame = pd.DataFrame({"sex": rng.choice(["F", "M"], n), "site": rng.choice([1, 2], n), "u": rng.normal(size=n)})
    frame["v"] = rng.normal(size=n) + (frame.sex == "M")
    return frame.assign(y=1 * (frame.u + 2 * frame.v + rng.logistic(size=n) > 1))


def with_holes(frame, column="u"):
    return frame.assign(**{column: frame[column].mask(frame.index % 5 == 0)})


def selection_rates(audit, target="complete_data"):
    rates = audit.rates.query("metric == 'selection_rate' and estimator == 'complete_case' and target == @target")
    return rates.estimate.sort_values().to_numpy()


def optimizer(frame, group):
    model = ThresholdOptimizer(estimator=LogisticRegression(), constraints="demographic_parity")
    return model.fit(frame[FEATURES], frame.y, sensitive_features=frame[group])


@pytest.mark.parametrize("meta", [fm.MissingnessAugmenter, fm.PatternThresholds])
def test_our_classifiers(people, meta):
    frame = with_holes(people).assign(y=np.array(["denied", "granted"])[people.y])
    model = meta("logistic", random_state=1).fit(frame[[*FEATURES, "sex"]], frame.y)
    expected = pd.Series(model.predict(frame) == "granted").groupby(frame.sex).mean()
    for features in (None, ["sex", "u", "v"]):
        audit = fm.audit(frame, "y", "sex", positive="granted", model=model, features=features)
        np.testing.assert_allclose(selection_rates(audit, "deployed"), expected.sort_values())


@pytest.mark.parametrize("group", ["sex", "site", ["sex", "site"]])
def test_a_threshold_optimizer_gets_the_groups(people, group):
    model = optimizer(people, group)
    chances = model._pmf_predict(people[FEATURES], sensitive_features=people[group])[:, 1]
    expected = people.assign(chance=chances).groupby(group).chance.mean()
    rates = selection_rates(fm.audit(people, "y", group, model=model))
    np.testing.assert_allclose(rates, expected.sort_values(), atol=0.02)


def test_a_threshold_optimizer_is_not_given_groups_that_it_does_not_know(people):
    model = optimizer(people, "sex")
    with pytest.raises(fm.FairmissError, match="has thresholds for the groups 'F', 'M'"):
        fm.audit(people, "y", "site", model=model)
    with pytest.warns(fm.FairmissWarning, match="no deployed target"):
        audit = fm.audit(with_holes(people, "sex"), "y", "sex", model=model)
    assert set(audit.gaps.target) == {"complete_data"}
    assert audit.gaps.query("metric == 'selection_rate'").estimate.abs().max() < 0.06


@pytest.mark.filterwarnings("ignore:Setting a")  # pandas, inside fairlearn
@pytest.mark.parametrize("kind", ["reduction", "optimizer"])
def test_one_seed_gives_one_result_on_any_number_of_threads(people, kind, monkeypatch):
    if kind == "reduction":
        model = ExponentiatedGradient(LogisticRegression(), DemographicParity(), max_iter=5)
        model.fit(people[FEATURES], people.y, sensitive_features=people.sex)
    else:
        model = ThresholdOptimizer(estimator=LogisticRegression(), constraints="equalized_odds")
        model.fit(people[FEATURES], people.y, sensitive_features=people.sex)

    def gaps(seed, threads):
        monkeypatch.setenv("OMP_NUM_THREADS", str(threads))
        options = {"imputer": "mean-mode", "estimators": ["complete_case", "aipw", "mi"], "imputations": 2}
        return fm.audit(with_holes(people), "y", "sex", model=model, seed=seed, **options).gaps

    first = gaps(1, 1)
    assert_frame_equal(first, gaps(1, 4), check_exact=True)
    plain = first.estimator == "complete_case"
    assert not first.estimate[plain].equals(gaps(2, 1).estimate[plain])
