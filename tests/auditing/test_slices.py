import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fairmiss_stats as fm
from benchmarks.slices import DESIGNS, draw, simulate, true_gaps
from fairmiss_stats.inference.homogeneity import moderation, wald_test
from tests.auditing.helpers import audit, holey, one, rows

FIGURES = ["estimate", "std_error", "conf_low", "conf_high"]
PLAIN = {"estimators": ["complete_case"], "reference": "M"}


def surveyed():
    frame, rng = draw(0, 3, 500, clusters=24), np.random.default_rng(1)
    score = 0.3 + 0.4 * frame["yhat"] + rng.uniform(-0.25, 0.25, len(frame))
    frame = frame.assign(p=score, stratum=frame["site"] % 3, w=rng.uniform(1, 3, len(frame)))
    # One month lacks some clusters, and a whole stratum.
    return frame[(frame["month"] > 0) | ((frame["site"] > 5) & (frame["stratum"] > 0))]


@pytest.mark.parametrize("design", [{}, {"weights": "w", "strata": "stratum", "cluster": "site"}])
def test_a_slice_is_the_audit_of_its_rows(design):
    frame, options = surveyed(), PLAIN | design | {"prediction": "p"}
    slices = audit(frame, by="month", **options).slices
    assert {"tpr", "auc", "brier"} <= set(slices["metric"])
    for month in (0, 2):
        own = rows(slices, slice=str(month)).drop(columns="slice").reset_index(drop=True)
        pd.testing.assert_frame_equal(own, audit(frame, where=f"month = {month}", **options).gaps)


def test_the_whole_is_as_without_slices_and_they_share_its_median():
    frame, options = surveyed().assign(p=lambda rows: rows.p + rows.month / 5), PLAIN | {"prediction": "p"}
    sliced = audit(frame, by="month", threshold="median", **options)
    pd.testing.assert_frame_equal(sliced.gaps, audit(frame, threshold="median", **options).gaps)
    rates = (frame["p"] > frame["p"].median()).groupby([frame["month"], frame["sex"]]).mean().unstack()
    np.testing.assert_allclose(rows(sliced.slices, metric="selection_rate")["estimate"], rates["F"] - rates["M"])


def test_counts_give_what_their_rows_give():
    frame = draw(0, 3, 300).drop(columns="x")
    counted, whole = audit(frame.value_counts().reset_index(), by="month", count="count"), audit(frame, by="month")
    np.testing.assert_allclose(counted.slices[FIGURES], whole.slices[FIGURES])
    np.testing.assert_allclose(counted.slice_tests["p_value"], whole.slice_tests["p_value"])
    np.testing.assert_allclose(audit(frame, by="month", covariates=[]).slices[FIGURES], whole.slices[FIGURES])


def test_the_statistic_is_that_of_r_where_clusters_span_slices(rscript, tmp_path):
    frame = draw(3, 4, 6000, clusters=60, trend=0.2)
    frame.to_csv(path := tmp_path / "months.csv", index=False)
    printed = rscript(
        """
        design <- survey::svydesign(~site, weights = ~1, data = read.csv(commandArgs(TRUE)[1]))
        model <- survey::svyglm(I(1 * (y == yhat)) ~ sex * factor(month), design)
        test <- survey::regTermTest(model, ~sex:factor(month))
        cat(test$Ftest * test$df)
        """,
        path,
    )
    test = one(audit(frame, by="month", cluster="site", **PLAIN).slice_tests, metric="accuracy")
    assert test["statistic"] == pytest.approx(float(printed), rel=0.1)
    assert (test["df"], test["df_denominator"]) == pytest.approx((3, 57))


def test_it_is_hotellings_test_for_shared_clusters_and_near_welchs_for_separate_ones():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(15, 4)) * [1, 2, 1, 3] + rng.normal(size=(15, 1)) + [0, 1, 0, 0]
    means, errors, df = values.mean(axis=0), stats.sem(values), np.full(4, 14)
    steps = np.diff(values)
    t_squared = 15 * steps.mean(axis=0) @ np.linalg.solve(np.cov(steps.T), steps.mean(axis=0))
    paired = wald_test(means, errors, errors, np.corrcoef(values.T), df, np.ones((4, 4)))
    assert (paired.statistic, paired.p_value) == pytest.approx((t_squared, stats.f.sf(t_squared * 12 / 42, 3, 12)))
    apart = wald_test(means, errors, errors, np.eye(4), df, np.eye(4))
    assert apart.p_value == pytest.approx(stats.f_oneway(*values.T, equal_var=False).pvalue, abs=0.01)
    assert np.isnan(wald_test(means, errors, errors, np.corrcoef(values.T), np.full(4, 2), np.ones((4, 4))).p_value)


def test_holes_and_gaps_that_both_vary_by_slice():
    design = DESIGNS["trend"] | {"size": 4000}
    found = audit(draw(0, **design), by="month", reference="M")
    errors = {}
    for name in ("aipw", "complete_case"):
        gaps = rows(found.slices, metric="accuracy", estimator=name)
        errors[name] = abs(gaps["estimate"] - true_gaps(**design)) / gaps["std_error"]
    assert errors["aipw"].max() < 2.5 < errors["complete_case"].min()
    assert one(found.slice_tests, metric="accuracy")["differs"]
    assert "The gaps differ by month" in repr(found) and "## Gaps by month" in found.to_markdown()


def test_intervals_cover_and_equal_gaps_are_seldom_said_to_differ():
    found = simulate({"n_slices": 5, "size": 300, "clusters": 20}, 30)
    assert found["covered"] > 0.9 and found["all tests rejected"] < 0.1 and found["any differs"] < 0.15


def test_a_slice_without_a_group_is_undefined_and_rows_without_a_slice_are_shown():
    frame = draw(0, 4, 400)
    frame = frame[(frame["month"] != 1) | (frame["sex"] == "F")].assign(month=lambda rows: rows.month.replace(3, None))
    found = audit(frame, by="month", **PLAIN)
    gaps = rows(found.slices, metric="tpr")
    assert dict(zip(gaps["slice"], gaps["status"], strict=True)) == {
        "0": "ok",
        "1": "undefined",
        "2": "ok",
        "(unknown)": "ok",
    }
    assert one(found.slice_tests, metric="tpr")[["n_slices", "df"]].tolist() == [2, 1]
    assert "differ by" not in repr(found) and "Rows with no month" in found.to_html()


def test_a_doubt_about_the_whole_is_one_about_each_slice():
    frame, _ = holey(lost=("y",))
    chance = np.random.default_rng(0).random(len(frame))
    frame["fee"] = np.where(chance < 0.3 + 0.2 * frame["y"], np.exp(frame["x"]), 0)
    found = audit(frame, by="site", estimators=["aipw"])
    assert one(found.gaps, metric="tpr")["status"] == "ambiguous"
    assert set(rows(found.slices, metric="tpr")["status"]) == {"ambiguous"}


@pytest.mark.parametrize(
    "values",
    [
        [-1.5, 2, 10],
        ["site 2", "site 10", "Site 11"],
        ["Jan", "Feb", "Apr"],
        ["9/30/2025", "12/1/2025", "1/15/2026"],
        pd.to_datetime(["2025-09-01", "2025-12-01", "2026-01-01"]),
        pd.Categorical(["low", "mid", "high"], ["low", "mid", "high"], ordered=True),
    ],
)
def test_slices_keep_their_natural_order(values):
    frame = draw(0, 3, 40).iloc[::-1]
    frame["month"] = pd.Series(values).array.take(frame["month"].to_numpy())
    names = audit(frame, by="month", **PLAIN).slices["slice"].unique()
    assert list(names) == [str(each).removesuffix(" 00:00:00") for each in values]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "x"}, "past the limit of 200 slices.*`query`"),
        ({"by": "x", "where": "x > 1"}, "like an identifier"),
        ({"by": "sex"}, "is the group"),
        ({"by": "month", "where": "month = 1"}, "fewer than two"),
        ({"by": "mont"}, "Did you mean 'month'"),
        ({"by": "month", "completions": [draw(0, 3, 200)] * 2}, "imputes within each slice"),
        ({"by": "month", "group_probabilities": {"F": "p"}}, "needs known groups"),
    ],
)
def test_refusals(options, message):
    frame = draw(0, 3, 200)
    with pytest.raises(fm.FairmissError, match=message):
        audit(frame.assign(p=np.where(frame["sex"] == "F", 0.8, 0.2)), **options)


def test_a_small_slice_cannot_be_had_by_subtraction(tmp_path):
    frame = draw(0, 4, 400, trend=3)
    frame = frame.drop(frame.query("month == 1").index[300:]).drop(frame.query("month == 3 and sex == 'F'").index[2:])
    found = audit(frame, by="month", **PLAIN)
    tables = json.loads(found.to_json())["tables"]
    gaps, tests = pd.DataFrame(tables["slices"]), pd.DataFrame(tables["slice_tests"])
    assert set(gaps.dropna(subset=FIGURES, how="all")["slice"]) == {"0", "2"} and not tables["slice_counts"]
    assert tests[["statistic", "p_value", "p_adjusted"]].isna().all(axis=None)
    assert "The gaps differ by month" in repr(found)
    run_id = found.save(db := tmp_path / "store.duckdb")
    assert fm.load_run(run_id, db).to_markdown() == found.to_markdown()
    shown = pd.DataFrame(json.loads(fm.load_run(run_id, db, min_cell=1).to_json())["tables"]["slices"])
    np.testing.assert_allclose(shown["estimate"], found.slices["estimate"])


def test_few_positives_in_a_slice_hide_all_but_its_selection_rate():
    frame = draw(0, 3, 400)
    frame = frame.drop(frame.query("month == 0 and sex == 'M' and y == 1").index[3:])
    gaps = pd.DataFrame(json.loads(audit(frame, by="month", **PLAIN).to_json())["tables"]["slices"])
    hidden = gaps[gaps["status"] == "hidden"]
    assert hidden["slice"].nunique() == 2 and set(gaps["metric"]) - set(hidden["metric"]) == {"selection_rate"}


def test_a_few_skewed_clusters_do_not_make_equal_gaps_differ():
    def size(n_clusters, shape, moderated):
        df, rejected = np.full(12, n_clusters - 1.0), []
        for effects in np.random.default_rng(0).gamma(shape, size=(1500, 12, n_clusters)):
            errors = effects.std(axis=1, ddof=1) / np.sqrt(n_clusters)
            errors *= moderation(errors, df) if moderated else 1
            rejected.append(wald_test(effects.mean(axis=1), errors, errors, np.eye(12), df, np.eye(12)).p_value < 0.05)
        return np.mean(rejected)

    assert size(10, 1, moderated=True) < 0.05 < 0.09 < size(10, 1, moderated=False)
    assert size(200, 4, moderated=True) == pytest.approx(0.05, abs=0.015)
