import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, softmax

import fairmiss_stats as fm
from fairmiss_stats.imputers.multiple import complete

pytestmark = pytest.mark.filterwarnings("ignore:R's mice")
SLOPES = np.random.default_rng(0).normal(scale=0.8, size=(2, 10))


def population(kind, n, rng):
    """A table whose `y` is missing at random given the rest, and the values of y whose mean is wanted."""
    x = rng.normal(size=n)
    flag = rng.random(n) < expit(1.5 * x)
    if kind in ("number", "tied scores"):
        y = 2.0 * flag + rng.normal(size=n) + (x if kind == "number" else 0)
    elif kind == "levels":
        shares = softmax(np.column_stack([x, flag]) @ SLOPES, axis=1)
        y = pd.Categorical((shares.cumsum(axis=1) < rng.random((n, 1))).sum(axis=1))
    else:
        y = pd.Categorical((rng.random(n) < expit(x + 2.5 * flag - 1)).astype(int))
    frame = pd.DataFrame({"flag": flag, "y": y} | ({} if kind == "tied scores" else {"x": x}))
    whole = measured(frame)
    frame["y"] = frame["y"].mask(rng.random(n) < expit(flag - 0.8 + (0 if kind == "tied scores" else x)))
    if kind == "two columns":
        frame["z"] = pd.Series(whole + x + rng.normal(size=n)).mask(rng.random(n) < expit(-1 - x))
    return frame, whole


def measured(frame):
    return (frame["y"].isin([1, 3, 5, 7]) if frame["y"].dtype == "category" else frame["y"]).to_numpy(dtype=float)


@pytest.mark.parametrize("kind", ["number", "tied scores", "binary", "levels", "two columns"])
def test_rubin_intervals_cover(kind):
    rng, n, m, runs = np.random.default_rng(1), 400, 5, 120
    truth, errors, variances, covered = population(kind, 300_000, rng)[1].mean(), [], [], []
    for seed in range(runs):
        frames = complete(population(kind, n, rng)[0], m=m, seed=seed, iterations=4).frames
        values = np.array([measured(frame) for frame in frames])
        between = (1 + 1 / m) * values.mean(axis=1).var(ddof=1)
        variances.append(values.var(axis=1, ddof=1).mean() / n + between)
        errors.append(values.mean() - truth)
        degrees = (m - 1) * (variances[-1] / max(between, 1e-12)) ** 2
        covered.append(abs(errors[-1]) < stats.t.ppf(0.975, degrees) * np.sqrt(variances[-1]))
    assert np.mean(covered) >= 0.9
    assert np.sqrt(np.mean(variances)) / np.std(errors) == pytest.approx(1, abs=0.2)
    assert abs(np.mean(errors)) < 0.35 * np.std(errors)


def test_useless_predictors_do_not_pull_draws_towards_the_observed_mean():
    rng, errors = np.random.default_rng(3), []
    for seed in range(100):
        frame = pd.DataFrame(rng.normal(size=(400, 40))).add_prefix("x")
        y = frame["x0"] / 2 + rng.normal(size=400)
        holey = frame.assign(y=y.mask(rng.random(400) < expit(frame["x0"] - 0.5)))
        errors += [filled["y"].mean() - y.mean() for filled in complete(holey, m=2, seed=seed).frames]
    # Scoring the donors by the drawn coefficients too gives -0.04.
    assert abs(np.mean(errors)) < 0.02


def test_all_donors_of_a_recipients_own_category_give_and_no_others():
    rng, site = np.random.default_rng(4), np.arange(3_000) % 2
    # The means are close and the spreads are not, so a drawn score often lies nearer to the other site.
    y = pd.Series(rng.normal(size=3_000) * np.where(site, 10, 1))
    frame = pd.DataFrame({"site": pd.Categorical(site), "y": y.mask(y.index >= 600)})
    for filled in complete(frame, m=5, seed=1).frames:
        for code in (0, 1):
            own = filled["y"][site == code]
            assert own.iloc[300:].isin(own.iloc[:300]).all() and own.iloc[300:].nunique() > 150


@pytest.mark.parametrize("kind", ["number", "binary"])
def test_draws_from_a_sample_of_rows_vary_at_least_as_the_posterior_does(kind):
    frame, whole = population(kind, 3_000, np.random.default_rng(2))
    means = {
        rows: [measured(fm.MiceImputer(max_rows=rows, random_state=s).fit_transform(frame)).mean() for s in range(40)]
        for rows in (200, 3_000)
    }
    assert np.std(means[200]) > np.std(means[3_000])
    assert abs(np.mean(means[200]) - whole.mean()) < 0.15 * abs(measured(frame.dropna()).mean() - whole.mean())


def test_completions_differ_only_in_the_holes_and_have_traces(engine, mixed):
    frame = mixed(120, 0.1)
    result = complete(frame, m=3, engine=engine, seed=1, iterations=2)
    assert len(result.frames) == 3 and not result.frames[0].equals(result.frames[1])
    for filled in result.frames:
        assert not filled.isna().any(axis=None)
        pd.testing.assert_frame_equal(filled.mask(frame.isna()), frame, check_exact=True)
        assert filled["x"].isin(frame["x"]).all()
    assert len(result.traces) == frame.shape[1] * 3 * 2
    last = result.traces.query("column == 'count' and chain == 3 and iteration == 2").iloc[0]
    imputed = result.frames[2]["count"][frame["count"].isna()]
    assert (last["mean"], last["sd"]) == pytest.approx((imputed.mean(), imputed.std()))
    assert complete(frame, m=3, engine=engine, seed=1, iterations=2).frames[2].equals(result.frames[2])


def test_nested_holes_take_one_sweep_and_no_holes_none(engine, mixed):
    frame = mixed(100, 0)
    assert complete(frame, m=2, engine=engine, seed=1).frames[1].equals(frame)
    frame.iloc[:10, 0], frame.iloc[:20, 3] = np.nan, np.nan
    assert set(complete(frame, m=2, engine=engine, seed=1).traces["iteration"]) == {1}


def test_awkward_columns_are_filled_and_a_twin_predicts(engine, awkward):
    filled = complete(awkward, m=1, engine=engine, seed=1, iterations=2).frames[0]
    assert not filled.isna().any(axis=None)
    narrow = complete(awkward[["x", "twin", "constant"]], m=1, engine=engine, seed=1).frames[0]
    rows = awkward["x"].isna() & awkward["twin"].notna()
    assert narrow["x"][rows].corr(awkward["twin"][rows]) > 0.95


def test_a_predictor_of_tiny_variance_is_used(engine):
    x = np.random.default_rng(0).normal(size=200)
    frame = pd.DataFrame({"tiny": 1e-9 * x, "y": np.where(np.arange(200) < 50, np.nan, x + 0.1 * x[::-1])})
    assert np.corrcoef(complete(frame, m=1, engine=engine, seed=1).frames[0]["y"][:50], x[:50])[0, 1] > 0.9


def test_a_wide_table_keeps_the_predictors_that_matter():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 700))).add_prefix("x")
    truth = 3 * frame["x650"] + frame["x0"] / 3
    filled = complete(frame.assign(y=truth.mask(frame.index < 100)), m=1, seed=1).frames[0]
    assert filled["y"][:100].corr(truth[:100]) > 0.85


@pytest.mark.parametrize("n", [4, 10])
def test_more_terms_than_rows(engine, mixed, n):
    filled = complete(mixed(n, 0.15), m=1, engine=engine, seed=1, iterations=2).frames[0]
    assert not filled.isna().any(axis=None)
