"""The default audit on tables that are missing at random, against the gaps before any value was removed."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import fairmiss_stats as fm
from benchmarks import ordinary
from benchmarks.worlds import draw_world
from tests.auditing.helpers import one, rows

pytestmark = pytest.mark.filterwarnings("ignore::fairmiss_stats.base.errors.FairmissWarning")
ROLES = {"outcome": "y", "group": "g", "reference": "A"}
N = 20_000


def gaps(table, **options):
    found = fm.audit(table, **ROLES | {"estimators": ["complete_case", "aipw"]} | options).gaps
    return rows(found, target="complete_data")


def errors(full, holed, estimator="aipw", **options):
    """In standard errors, by metric. NaN where there is no interval."""
    truth = rows(gaps(full, **options), estimator="aipw").set_index("metric").estimate
    found = rows(gaps(holed, **options), estimator=estimator).set_index("metric")
    return ((found.estimate - truth) / found.std_error).abs().where(found.conf_low.notna())


def confounded(seed=0):
    """x drives the model's errors, and in group B it drives which outcomes are seen."""
    rng = np.random.default_rng(seed)
    b, x, y = rng.random(N) < 0.4, rng.normal(size=N), rng.random(N) < 0.5
    p = y ^ (rng.random(N) < expit(1.2 * x - 1.5))
    full = pd.DataFrame({"g": np.where(b, "B", "A"), "x": x, "y": 1.0 * y, "p": 1 * p})
    return full, full.assign(y=full.y.where(rng.random(N) < np.where(b, 0.1 + 0.9 * expit(-2 * x), 0.9))), rng


def scored(n_features, seed=0):
    rng = np.random.default_rng(seed)
    b = rng.random(N) < 0.4
    x = pd.DataFrame(0.6 * rng.normal(size=(N, 1)) + 0.8 * rng.normal(size=(N, n_features))).add_prefix("x")
    y = 1.0 * (rng.random(N) < expit(x.mean(axis=1) * 3))
    return x.assign(g=np.where(b, "B", "A"), y=y), LogisticRegression().fit(x, y), b, rng


def test_many_holey_features_cost_little_width():
    assert ordinary.feature_width(runs=1, first=5000).width_to_unmasked.max() < 1.45


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda f, u: f.assign(x=f.x.mask(u < 0.06), g=f.g.mask(u < 0.03)), id="lost with the group"),
        pytest.param(lambda f, u: f.assign(x=f.x.mask(u < 0.3), y=f.y.mask(u < 0.3)).assign(z=f.x), id="lost together"),
        pytest.param(
            lambda f, u: f.assign(x=f.x.mask(u < 0.3), y=f.y.mask((u < 0.3) & (u > 0.002))), id="nearly nested"
        ),
        pytest.param(
            lambda f, u: f.assign(x=pd.to_datetime(1.6e9 + (f.x * 1e7).round(), unit="s").astype(str)), id="times"
        ),
        pytest.param(lambda f, u: f.assign(cause=pd.Series(np.where(u < 0.5, "a", "b")).where(f.y == 1)), id="a cause"),
    ],
)
def test_a_confounder_is_used_whatever_its_holes_and_type(change):
    full, holed, rng = confounded()
    holed = change(holed, rng.random(N))
    assert errors(full, holed, "complete_case", prediction="p").max() > 6
    assert (errors(full, holed, prediction="p") < 3).all()


@pytest.mark.parametrize("with_model", [True, False])
def test_dropout_over_many_visits(with_model):
    full, model, b, rng = scored(8)
    holed, staying = full.copy(), np.ones(N, bool)
    for visit in range(1, 8):
        staying &= rng.random(N) > np.where(b, 0.3 * expit(2 * full[f"x{visit - 1}"]), 0.03)
        holed[f"x{visit}"] = full[f"x{visit}"].where(staying)
    options = {"model": model}
    if not with_model:
        features = list(model.feature_names_in_)
        full, holed = (each.assign(p=model.predict(full[features])) for each in (full, holed))
        options = {"prediction": "p", "features": features}
    assert errors(full, holed, "complete_case", **options).max() > 6
    assert (errors(full, holed, **options) < 3).all()


@pytest.mark.parametrize("n_features", [3, 30], ids=["one batch", "several batches"])
def test_a_wrong_imputer_is_corrected(n_features):
    """Each odd feature is the square of the one before, which a normal imputer cannot know."""
    full, _, b, rng = scored(n_features)
    features = list(full.columns[:n_features])
    full[features[1::2]] = full[features[:-1:2]].to_numpy() ** 2
    model = LogisticRegression().fit(full[features], full[features].mean(axis=1) > 0.6)
    holes = rng.random((N, n_features)) < np.where(b, 1.2 / n_features**0.7, 0.02)[:, None]
    assert (errors(full, full.assign(**full[features].mask(holes)), model=model) < 3).all()


def test_an_almost_empty_feature_of_a_model_costs_no_rows():
    full, model, _, rng = scored(10)
    holed = full.assign(x0=full.x0.where(rng.random(N) < 0.03))
    dropped, kept = rows(gaps(holed, model=model), metric="accuracy").std_error
    assert kept < 0.7 * dropped and (errors(full, holed, model=model) < 3).all()


@pytest.mark.parametrize(("share", "status"), [(0.02, "widened"), (0.1, "never_seen")])
def test_a_few_rows_without_overlap_widen_the_interval_and_many_remove_it(share, status):
    full, holed, rng = confounded()
    lost = (rng.random(N) < share) & (full.g == "B")
    # Nothing in the table can show that the model is always wrong in those rows.
    full, holed = (
        full.assign(y=full.y.mask(lost, 1 - full.p)),
        holed.assign(y=holed.y.mask(lost), site=np.where(lost, "far", "near")),
    )
    truth, gap = (one(gaps(each, prediction="p"), metric="accuracy", estimator="aipw") for each in (full, holed))
    assert gap.status == status
    assert gap.conf_low < truth.estimate < gap.conf_high if status == "widened" else np.isnan(gap.conf_low)


def test_holes_that_fit_no_order_get_no_verdict():
    full, _, rng = confounded()
    which = rng.random(N) < 0.5
    lost = rng.random(N) < np.where(which, 0.1 + 0.7 * (full.g == "B"), 0.1 + 0.7 * full.y)
    result = fm.audit(full.assign(y=full.y.mask(which & lost), g=full.g.mask(~which & lost)), **ROLES, prediction="p")
    found = rows(result.gaps, estimator="aipw")
    assert (found.status == "ambiguous").all() and found.conf_low.isna().all()
    assert "and the other way round" in " ".join(repr(result).split())


def test_an_amount_that_may_precede_or_follow_the_outcome_is_left_to_the_user():
    full, _, rng = confounded()
    debt = rng.lognormal(size=N) * (rng.random(N) < 0.25 + 0.15 * full.y)
    holed = full.assign(debt=debt, y=full.y.where((debt > 0) | (rng.random(N) < 0.5)))
    found = rows(gaps(holed, prediction="p"), estimator="aipw").set_index("metric").status
    assert (found["accuracy"], found["selection_rate"]) == ("ambiguous", "ok")
    curves = fm.audit(holed.assign(p=0.5 * holed.p + rng.uniform(0, 0.5, N)), **ROLES, prediction="p").threshold_gaps
    assert curves.conf_low.isna().equals(curves.metric != "selection_rate")
    assert (errors(full.assign(debt=debt), holed, prediction="p", covariates=["debt", "p", "x"]) < 3).all()


def test_clusters_that_are_lost_whole_have_stand_ins():
    full, holed, _ = confounded()
    school = np.arange(N) // 200
    holed = holed.assign(y=holed.y.mask(school % 5 == 0), school=school)
    assert (errors(full.assign(school=school), holed, prediction="p", cluster="school") < 3).all()


def test_mi_has_the_covariates_of_the_default():
    full, holed, rng = confounded()
    holed = holed.assign(x=holed.x.mask(rng.random(N) < 0.03))
    assert (errors(full, holed, "mi", prediction="p", estimators=["aipw", "mi"], imputations=5) < 3).all()


def test_a_cell_that_drew_no_row_widens_the_interval_when_clusters_are_lost_too():
    world = draw_world(510014, real=False, selection_rate=0.02)
    assert {"rare outcome, sparse verification", "whole clusters unobserved"} <= set(world.traits)
    rates = fm.audit(world.table, **world.roles).rates.query("metric == 'tpr' and estimator == 'aipw'")
    assert (rates.conf_low.to_numpy() < world.rates["tpr"]).all()
