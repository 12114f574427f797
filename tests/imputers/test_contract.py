"""What all five imputers promise."""

import pickle

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import fairmiss_stats as fm
from fairmiss_stats.imputers.registry import make_imputer

pytestmark = pytest.mark.filterwarnings("ignore:R's mice")


def imputer_for(name, seed=1):
    imputer = make_imputer(name, seed)
    return imputer.set_params(iterations=2) if hasattr(imputer, "iterations") else imputer


def assert_completes(holey, filled):
    assert not filled.isna().any(axis=None)
    assert_frame_equal(filled.mask(holey.isna()), holey, check_exact=True)


def test_types_order_index_and_observed_cells_are_kept(name, mixed):
    train, test = mixed(150, 0.15), mixed(40, 0.3, seed=1)
    before, imputer = train.copy(), imputer_for(name)
    assert_completes(train, imputer.fit_transform(train))
    filled = imputer.transform(test)
    assert_completes(test, filled)
    assert (filled["day"] == filled["day"].dt.normalize()).all()
    assert_frame_equal(train, before)
    assert_frame_equal(imputer.transform(test.iloc[:, ::-1]), filled)
    assert_frame_equal(pickle.loads(pickle.dumps(imputer)).transform(test), filled)
    assert_frame_equal(clone(imputer).fit(train).transform(test), filled)


def test_nothing_is_learned_from_transformed_rows(name, mixed):
    train, test = mixed(150, 0.15), mixed(60, 0.25, seed=1)
    train["x"] = train["x"].fillna(0)  # a column whose model is fitted only when it is needed
    changed = test.copy()
    changed.iloc[30:, 0] = test["x"].iloc[30:] * 50 + 100
    changed.iloc[30:, 4] = test.iloc[30:, 4].where(test.iloc[30:, 4].isna(), "never seen")
    changed.iloc[30:, 5] = ~test["flag"].iloc[30:]
    first, second = imputer_for(name).fit(train), imputer_for(name).fit(train)
    training_before = first.transform(train)
    assert_frame_equal(first.transform(test)[:30], second.transform(changed)[:30], check_exact=True)
    assert_frame_equal(second.transform(train), training_before, check_exact=True)


@pytest.mark.parametrize("native", ["mean-mode", "knn", "mice", "missforest"])
def test_a_row_gets_the_same_values_in_any_company(native, mixed):
    train, test = mixed(150, 0.15), mixed(40, 0.3, seed=1)
    imputer = make_imputer(native, 1)
    assert_frame_equal(imputer.fit_transform(train), imputer.transform(train), check_exact=True)
    whole = imputer.transform(test)
    assert_frame_equal(imputer.transform(test[::-3]), whole[::-3], check_exact=True)
    assert_frame_equal(pd.concat([imputer.transform(test[i : i + 1]) for i in range(5)]), whole[:5])


def test_holes_only_at_transform_time_get_a_model(name, mixed):
    train, truth = mixed(400, 0), mixed(150, 0, seed=1)
    test = truth.assign(small=np.nan, grade=None)
    filled = imputer_for(name).fit(train).transform(test)
    assert filled["grade"].dtype == train["grade"].dtype
    if name == "mean-mode":
        np.testing.assert_allclose(filled["small"], train["small"].mean(), atol=1e-6)
        assert (filled["grade"] == train["grade"].mode()[0]).all()
    else:
        assert filled["small"].corr(truth["small"]) > 0.75
        assert (filled["grade"] == truth["grade"]).mean() > 0.55


def test_unseen_categories_stay_and_learned_ones_are_added(name):
    train = pd.DataFrame({"c": pd.Categorical(["b", "b", "b", "a"] * 8), "x": np.arange(32.0)})
    test = pd.DataFrame({"c": pd.Categorical(["z", None, "y"], categories=["z", "y"]), "x": [np.nan, 1.0, 2.0]})
    filled = imputer_for(name).fit(train).transform(test)
    assert list(filled["c"].cat.categories[:2]) == ["z", "y"]
    assert filled["c"][0] == "z" and filled["c"][1] in ("a", "b") and 0 <= filled["x"][0] <= 31


def test_constant_collinear_rare_and_many_level_columns_are_filled(name, awkward):
    imputer = imputer_for(name)
    for filled in (imputer.fit_transform(awkward), imputer.transform(awkward)):
        assert_completes(awkward, filled)
        assert (filled["once"] == 7).all()
        assert filled["identifier"].isin(awkward["identifier"]).all()


@pytest.mark.parametrize("shape", [(2, 1), (3, 2), (12, 30)])
def test_tiny_and_wide_tables(name, shape):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=shape))
    frame.iloc[0, :2] = np.nan
    imputer = imputer_for(name)
    assert_completes(frame, imputer.fit_transform(frame))
    assert_completes(frame, imputer.transform(frame))


def test_no_imputer_sees_the_group_under_mnar(name):
    rng = np.random.default_rng(0)
    group = rng.choice(["F", "M"], 200)
    frame = pd.DataFrame({"sex": group, "pay": rng.normal(5.0 * (group == "F")), "age": rng.normal(size=200)})
    shuffled = frame.assign(sex=rng.permutation(group))
    for mechanism, blind in (("mnar", True), ("mar", name == "mean-mode")):
        mask = fm.ampute(frame, mechanism, 0.5, group="sex", level="F", related=["pay"])
        first, second = (imputer_for(name).fit_transform(mask.apply(each)[20:]) for each in (frame, shuffled))
        assert first["pay"].equals(second["pay"]) == blind
        assert first["sex"].equals(frame["sex"][20:])


def test_what_cannot_be_filled_is_named(name):
    frame = pd.DataFrame({"x": [1.0, np.nan, 3.0, 4.0], "blank": np.nan})
    with pytest.raises(fm.FairmissError, match="Cannot fill 'blank'"):
        imputer_for(name).fit_transform(frame)
    assert not imputer_for(name).fit(frame).transform(frame.assign(blank=1.0)).isna().any(axis=None)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda frame: frame.drop(columns="x"), "fitted with 'x'"),
        (lambda frame: frame.assign(more=1), "fitted without 'more'"),
        (lambda frame: frame.assign(x="text"), "'x' had type float64"),
        (lambda frame: frame.assign(x=np.inf), "infinite values in 'x'"),
    ],
)
def test_other_columns_at_transform_time_are_refused(mixed, change, message):
    with pytest.raises(fm.FairmissError, match=message):
        fm.MeanModeImputer().fit(mixed(30, 0.1)).transform(change(mixed(10, 0.1)))


def test_set_output_labels_reordered_columns_rightly(name):
    frame = pd.DataFrame({"small": [1.0, 2, np.nan, 4, 3], "large": [100.0, np.nan, 300, 400, 200]})
    imputer = imputer_for(name).set_output(transform="pandas").fit(frame)
    assert_completes(frame, imputer.transform(frame[["large", "small"]]))
    assert_completes(frame, imputer.transform(frame.to_numpy()))


def test_arrays_and_pipelines():
    x = np.random.default_rng(0).normal(size=(80, 3))
    y, x[:8, 0] = x.sum(axis=1), np.nan
    assert make_pipeline(fm.MiceImputer(random_state=0), LinearRegression()).fit(x, y).score(x, y) > 0.8
