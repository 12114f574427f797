"""Nearest neighbours and the forest, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.impute import KNNImputer

import fairmiss_stats as fm
from fairmiss_stats.imputers.neighbour_search import nearest_donors


@pytest.mark.parametrize("k", [1, 5])
def test_knn_equals_scikit_learn_on_the_same_encoding(k):
    rng, n = np.random.default_rng(0), 1_000
    numbers = pd.DataFrame(rng.normal(size=(n, 4)) * [1, 10, 1e3, 1e-3] + [0, 0, 1e6, 0], columns=list("wxyz"))
    frame = numbers.assign(c=rng.choice(list("abcd"), n), d=rng.choice(list("uv"), n))
    frame.loc[950:, "c"] = "unseen"
    # With one continuous column always there, no two distances tie.
    frame = frame.mask((rng.random(frame.shape) < 0.25) & (frame.columns != "w"))
    train, test = frame[:700], frame[700:]
    centre, scale = train[list("wxyz")].mean(), train[list("wxyz")].std(ddof=0)

    def encoded(part):
        levels = {
            level: (part[c] == level).where(part[c].notna())
            for c, all_ in [("c", "abcd"), ("d", "uv")]
            for level in all_
        }
        return ((part[list("wxyz")] - centre) / scale).assign(**levels).astype(float)

    ours, theirs = (
        fm.KnnImputer(k).fit(train),
        KNNImputer(n_neighbors=k).set_output(transform="pandas").fit(encoded(train)),
    )
    for part in (train, test):
        got, expected = encoded(ours.transform(part)), theirs.transform(encoded(part))
        np.testing.assert_allclose(got[list("wxyz")], expected[list("wxyz")], atol=1e-9)
        for levels in (list("abcd"), list("uv")):
            np.testing.assert_allclose((got[levels] * expected[levels]).sum(axis=1), expected[levels].max(axis=1))


def test_knn_skips_no_tile_that_holds_a_neighbour_and_gives_ties_to_the_first_donor():
    rng, n = np.random.default_rng(0), 4_000
    frame = pd.DataFrame({name: rng.choice(list("abc"), n, p=[0.7, 0.2, 0.1]) for name in "pqrs"})
    frame = frame.assign(x=rng.poisson(1, n) * 1.0, y=rng.poisson(3, n) * (frame["p"] == "a") * 1.0)
    frame = frame.mask((rng.random(frame.shape) < 0.2) & frame.columns.isin(["s", "x", "y"]))
    imputer = fm.KnnImputer().fit(frame)
    sizes, donors = imputer.layout_.codebook.sizes, imputer._standardised(imputer.donors_)
    queries = donors[np.isnan(donors).any(axis=1)][:150]
    found = nearest_donors(queries, donors, imputer.tiles_, sizes, 5)
    for neighbours, row, column in zip(found, *np.nonzero(np.isnan(queries)), strict=True):
        gaps = donors - queries[row]
        squares = np.nan_to_num(np.where(sizes > 0, 2 * np.sign(gaps) ** 2, gaps**2)).sum(axis=1)
        distances = np.where(np.isnan(donors[:, column]), np.inf, squares / (~np.isnan(gaps) @ np.maximum(sizes, 1)))
        assert list(neighbours) == list(np.argsort(distances, kind="stable")[:5])


def test_knn_with_few_donors_or_nothing_in_common():
    train = pd.DataFrame({"a": [1.0, 2.0, np.nan, np.nan], "b": [10.0, np.nan, 30.0, 50.0]})
    test = pd.DataFrame({"a": [np.nan, 1.5, np.nan], "b": [np.nan, np.nan, 20.0]})
    np.testing.assert_allclose(fm.KnnImputer().fit(train).transform(test), KNNImputer().fit(train).transform(test))


def test_forest_follows_interactions_as_well_as_scikit_learn():
    rng, n = np.random.default_rng(0), 3_000
    a, b, level = rng.normal(size=n), rng.normal(size=n), rng.integers(0, 80, n)
    inputs = pd.DataFrame({"a": a, "b": b, "level": level})
    number = a * b + (level % 2) + 0.3 * rng.normal(size=n)
    kind = np.array(list("pqrs"))[2 * (a > 0) + (b + 0.3 * rng.normal(size=n) > 0)]
    for target, peer, error in (
        (number, RandomForestRegressor, lambda guess: np.sqrt(np.mean((guess - number[2_400:]) ** 2))),
        (kind, RandomForestClassifier, lambda guess: np.mean(guess != kind[2_400:])),
    ):
        frame = inputs.astype({"level": "category"}).assign(y=pd.Series(target[:2_400]))
        ours = fm.MissForestImputer(random_state=0).fit_transform(frame)["y"][2_400:].to_numpy()
        theirs = peer(50, random_state=0).fit(inputs[:2_400], target[:2_400]).predict(inputs[2_400:])
        assert error(ours) < 1.1 * error(theirs)


@pytest.mark.parametrize("n_levels", [64, 65, 200])
def test_forest_tells_many_classes_apart(n_levels):
    codes = np.arange(20 * n_levels) % n_levels
    lost = np.random.default_rng(0).random(len(codes)) < 0.2
    frame = pd.DataFrame({"kind": pd.Series(codes.astype(str)).mask(lost), "x": codes.astype(float)})
    assert (fm.MissForestImputer(random_state=0).fit_transform(frame)["kind"] == codes.astype(str))[lost].mean() > 0.98


@pytest.mark.parametrize("unit", ["D", "s", "ms", "us"])
@pytest.mark.parametrize("origin", [pd.Timedelta(0), pd.Timestamp("2024-01-01", tz="UTC")])
def test_times_are_filled_as_finely_as_they_were_recorded(unit, origin):
    times = origin + pd.to_timedelta(pd.Series([2, 3, None, 5]), unit=unit).dt.as_unit("us")
    filled = fm.MeanModeImputer().fit_transform(times.to_frame("time"))["time"]
    assert abs(filled[2] - origin - pd.Timedelta(3, unit)) <= pd.Timedelta(int(unit == "us"), "us")


def test_forest_gains_from_more_rows_where_a_column_is_smooth():
    rng, n = np.random.default_rng(0), 30_000
    frame = pd.DataFrame(rng.uniform(1, 2, (n, 3)), columns=list("abc"))
    smooth, lost = 2 * frame["a"] / (frame["b"] + frame["c"]), np.arange(n) < 2_000

    def error(**options):
        filled = fm.MissForestImputer(random_state=0, **options).fit_transform(frame.assign(y=smooth.mask(lost)))
        return np.sqrt(((filled["y"] - smooth)[lost] ** 2).mean())

    assert error() < 0.7 * error(max_rows=4_000)


def test_forest_keeps_a_predictor_without_correlation_among_many():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(1_500, 150)))
    square, lost = frame[97] ** 2, np.arange(len(frame)) < 300
    filled = fm.MissForestImputer(random_state=0).fit_transform(frame.assign(y=square.mask(lost)).rename(columns=str))
    assert np.corrcoef(filled["y"][lost], square[lost])[0, 1] > 0.9
