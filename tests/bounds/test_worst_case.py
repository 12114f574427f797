from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import fairmiss_stats as fm
from benchmarks.designs import RATIOS
from tests.auditing.helpers import audit, holey, rows

bits = st.sampled_from([0.0, 1.0, np.nan])


def brute_force(frame, group_columns, level, reference, values, ratios, terms, compare):
    """Each metric's least and greatest gap or ratio over all fillings that define it."""
    levels = [sorted(frame[name].dropna().unique()) for name in group_columns]
    totals = np.zeros((1, 2, 4))
    for row in frame.to_dict("records"):
        parts = [each if pd.isna(row[name]) else [row[name]] for name, each in zip(group_columns, levels, strict=True)]
        ys, gs = (values if np.isnan(row[name]) else [row[name]] for name in ("y", "yhat"))
        options = [
            row.get("w", 1) * np.outer([" & ".join(a) == level, " & ".join(a) == reference], terms(y, g))
            for a, y, g in product(product(*parts), ys, gs)
        ]
        totals = np.unique((totals[:, None] + np.array(options)).reshape(-1, 2, 4), axis=0)
    for metric, (numerator, denominator) in ratios.items():
        defined = totals[(totals @ denominator > 0).all(axis=1)]
        with np.errstate(all="ignore"):
            gaps = compare(*(defined @ numerator / (defined @ denominator)).T)
        gaps = gaps[~np.isnan(gaps)]
        yield metric, (gaps.min(), gaps.max()) if len(gaps) else (np.nan, np.nan)


def check(frame, group_columns, values=(0, 1), ratios=RATIOS, terms=lambda y, g: np.eye(4)[int(2 * y + g)], **options):
    assume(len(frame[group_columns].dropna().drop_duplicates()) > 1 and frame.y.notna().any())
    result = audit(frame, group=group_columns, estimators="complete_case", **options)
    for table, compare in (("bounds", np.subtract), ("ratio_bounds", np.divide))[: 2 if ratios is RATIOS else 1]:
        bounds = rows(result.table(table), method="worst_case")
        for (level, reference), found in bounds.set_index("metric").groupby(["level", "reference"]):
            for metric, ends in brute_force(frame, group_columns, level, reference, values, ratios, terms, compare):
                ours = tuple(found.loc[metric, ["low", "high"]])
                assert ours == pytest.approx(ends, abs=1e-12, nan_ok=True), (table, metric)


@settings(max_examples=75)
@given(st.lists(st.tuples(bits, bits, st.sampled_from(["a", "b", "a", "b", "c", None, None])), min_size=2, max_size=7))
def test_equals_brute_force(cells):
    check(pd.DataFrame(cells, columns=["y", "yhat", "sex"]), ["sex"])


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(bits, bits, st.sampled_from(["a", "b", None]), st.sampled_from(["p", "q", "p", None])),
        min_size=3,
        max_size=6,
    )
)
def test_keeps_the_known_part_of_an_intersection(cells):
    check(pd.DataFrame(cells, columns=["y", "yhat", "sex", "site"]), ["sex", "site"])


@settings(max_examples=40)
@given(st.lists(st.tuples(bits, bits, st.sampled_from("ab"), st.sampled_from([0.5, 1, 4])), min_size=2, max_size=6))
def test_equals_brute_force_with_weights(cells):
    check(pd.DataFrame(cells, columns=["y", "yhat", "sex", "w"]), ["sex"], weights="w")


numbers = st.sampled_from([0.0, 1.0, 2.0, 3.0, np.nan])


@settings(max_examples=80)
@given(
    st.lists(
        st.tuples(numbers, numbers, st.sampled_from(["a", "b", "a", "b", "c", None, None])), min_size=1, max_size=4
    )
)
def test_regression_equals_brute_force(cells):
    frame = pd.DataFrame([(0.0, 2.0, "a"), (1.0, 1.0, "b"), (3.0, 1.0, "b"), *cells], columns=["y", "yhat", "sex"])
    ratios = {name: (np.eye(4)[at], np.eye(4)[3]) for at, name in enumerate(("mae", "mse", "mean_residual"))}
    check(frame, ["sex"], range(4), ratios, lambda y, g: [abs(y - g), (y - g) ** 2, y - g, 1], outcome_range=(0, 3))


@pytest.fixture(scope="module")
def adult():
    frame = fm.read("adult").iloc[:5000]
    return pd.DataFrame(
        {"y": frame.income == ">50K", "yhat": frame.education_num > 12, "sex": frame.sex, "race": frame.race}
    )


@settings(max_examples=25)
@given(seed=st.integers(0, 10**6))
def test_contains_the_full_gap_however_real_data_is_masked(adult, seed):
    rng, masked = np.random.default_rng(seed), adult.astype({"y": float, "yhat": float})
    kind = 4 * adult.y + 2 * adult.yhat + (adult.sex == "Male")
    for name in masked:  # by the very values that are removed
        masked[name] = masked[name].where(rng.random(len(adult)) > (rng.random(8) ** 4 * 0.9)[kind])
    options = {"group": ["sex", "race"], "reference": "Male & White", "estimators": "complete_case"}
    both = rows(audit(masked, **options).bounds, method="worst_case").merge(
        audit(adult, **options).gaps, on=["metric", "level"]
    )
    both = both.dropna(subset="estimate")
    assert len(both) > 40
    assert ((both.low <= both.estimate + 1e-12) & (both.estimate <= both.high + 1e-12)).all()


def test_the_model_narrows_the_worst_case_and_keeps_the_truth():
    from sklearn.linear_model import LogisticRegression

    frame, full = (each.drop(columns="yhat") for each in holey(lost=("z",)))
    model = LogisticRegression().fit(holey(seed=1)[1][["x", "z"]], holey(seed=1)[1].x > 0.2 * holey(seed=1)[1].z)
    bounds = audit(frame, prediction=None, model=model).bounds
    bounds = bounds[bounds.metric.isin(list(RATIOS))]
    gaps = rows(audit(full, prediction=None, model=model).gaps, estimator="aipw")
    truth = gaps.estimate[gaps.metric.isin(list(RATIOS))].to_numpy()
    wide, narrow = (
        rows(bounds, method=name)[["low", "high"]].to_numpy().T for name in ("worst_case", "worst_case_model")
    )
    assert ((wide[0] < narrow[0]) & (narrow[0] <= truth) & (truth <= narrow[1]) & (narrow[1] < wide[1])).all()
