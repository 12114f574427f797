"""Untidy and degenerate tables get the clean result, a reasoned answer, or a clear error."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fairmiss_stats as fm
from fairmiss_stats.metrics import FAMILIES
from fairmiss_stats.metrics.scores import SCORES
from tests.auditing.helpers import audit, holey, one, rows

INPUTS = Path(__file__).parents[1] / "inputs"
pytestmark = [pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::fairmiss_stats.base.errors.FairmissWarning")]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *(
            (name, {})
            for name in ("yes_no_labels", "mixed_label_types", "from_r", "question_marks", "title_and_footer")
        ),
        *((name, {}) for name in ("duplicate_columns", "unused_column_empty", "untidy_levels")),
        ("semicolon_decimal_comma", {"reference": "2"}),
        ("level_named_na", {"group": "region", "reference": "EU"}),
        ("markup_in_names", {"reference": "M'; --"}),
    ],
)
def test_untidy_files_give_the_clean_result(name, options):
    clean, found = (
        audit(INPUTS / "clean.csv", reference="M"),
        audit(INPUTS / f"{name}.csv", **{"reference": "M"} | options),
    )
    assert one(found.gaps, metric="accuracy", estimator="complete_case").estimate == pytest.approx(-0.10535100638)
    assert list(found.gaps.estimate) == pytest.approx(list(clean.gaps.estimate), abs=1e-5)
    assert rows(found.ledger, reason="usable").n_rows.sum() == 202


def test_what_was_decided_is_said():
    assert audit(INPUTS / "yes_no_labels.csv").run.facts["positive"] == "yes"
    with pytest.warns(fm.FairmissWarning, match="'F', 'f' were read as one level"):
        audit(INPUTS / "untidy_levels.csv")


def test_a_group_without_positives_has_no_true_positive_rate():
    result = audit(INPUTS / "no_positives_in_group.csv", reference="M")
    gaps = rows(result.gaps, metric="tpr")
    assert gaps.estimate.isna().all() and gaps.note.str.contains("'F' has no usable rows with positive outcomes").all()
    assert rows(result.gaps, metric="fpr").estimate.notna().all()
    assert rows(result.parity, criterion="equal_opportunity").estimate.isna().all()
    odds = rows(result.parity, criterion="equalized_odds")
    assert list(odds.estimate) == pytest.approx(list(rows(result.gaps, metric="fpr").estimate.abs()))


def test_a_group_that_is_never_complete_has_bounds_only():
    result = audit(INPUTS / "group_never_complete.csv", reference="M", estimators=["ipw", "aipw", "mi"])
    assert result.gaps.estimate.isna().all() and result.gaps.note.str.contains("'F' has no usable rows").all()
    assert rows(result.bounds, method="worst_case").low.notna().all()


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda f: f.iloc[:0], {}, "no rows"),
        (lambda f: f.assign(sex="F"), {}, "only one group"),
        (lambda f: f.assign(sex=range(len(f))), {}, "identifier"),
        (lambda f: pd.concat([f] * 20).assign(sex=np.arange(6000) % 2000), {}, "limit of 500"),
        (lambda f: f.assign(y=np.nan), {}, "missing in every row"),
        (lambda f: f.assign(y=f.site), {}, "`positive`"),
        (lambda f: f.assign(y=f.y + 1), {}, "`positive`"),
        (lambda f: f.assign(yhat=np.arange(len(f)) % 4), {}, "`threshold`"),
        (lambda f: f.assign(yhat=f.site), {}, "same labels"),
        (lambda f: f.assign(y=f.x.where(f.z < 2, np.inf)), {}, "infinite"),
        (lambda f: f.assign(x=f.x.where(f.z < 2, np.inf)), {"prediction": None}, "infinite"),
        (lambda f: f, {"weights": "x"}, "negative"),
        (lambda f: f.assign(w=0), {"weights": "w"}, "zero in every row"),
        (lambda f: f.assign(psu=f.site.mask(f.index < 3, " ")), {"cluster": "psu"}, "says 'unknown' in 3 rows"),
        (lambda f: f.assign(psu=f.site), {"strata": "site", "cluster": "psu"}, "single cluster"),
        (lambda f: f, {"group": "sx"}, "Did you mean 'sex'"),
        (lambda f: f, {"reference": "male"}, "no group 'male'"),
        (lambda f: f, {"prediction": "y"}, "both the outcome and the prediction"),
        (lambda f: f, {"learner": "forest"}, "one source"),
        (lambda f: f, {"prediction": None, "features": ["x", "y"]}, "cannot be a feature"),
        (
            lambda f: f.assign(cause=f.site.where(f.y == 1)),
            {"prediction": None, "features": ["x", "cause"]},
            "'cause' is missing in 100%",
        ),
        (lambda f: f, {"conf_level": 95}, "takes a number from 0.5 to 0.9999, not 95"),
        (lambda f: f, {"estimators": ["aipv"]}, "Did you mean 'aipw'"),
        (lambda f: f, {"propensity": "x"}, "from 0 to 1"),
    ],
)
def test_refusals_name_their_cause(change, options, message):
    with pytest.raises(fm.FairmissError, match=message):
        audit(change(holey(n=300)[0]), **options)


def assert_valid(result):
    tables, classification = result.run.tables, result.run.facts["task"] == "classification"
    assert (tables["ledger"].groupby("target").n_rows.sum() == result.run.facts["n_rows"]).all()
    for name, least in (("rates", 0), ("gaps", -1), ("parity", 0)):
        table = tables[name]
        assert table[table.estimate.isna() | table.conf_low.isna()].note.notna().all()
        known = table.dropna(subset=["estimate", "conf_low"])
        assert ((known.conf_low <= known.estimate + 1e-12) & (known.estimate <= known.conf_high + 1e-12)).all()
        assert (known.conf_low < known.conf_high).all()
        assert table[table.status != "ok"].note.notna().all()
        known = known[~known.get("metric", known.status).isin(SCORES.names[2:])]
        assert not classification or ((known.conf_low >= least - 1e-12) & (known.conf_high <= 1 + 1e-12)).all()
    for gap in tables["gaps"].query("verdict == 'outside'").itertuples():
        used = [name for name, metrics in FAMILIES[result.run.facts["task"]].criteria.items() if gap.metric in metrics]
        own = rows(tables["parity"], target=gap.target, estimator=gap.estimator)
        assert (own[own.criterion.isin(used)].verdict == "outside").all()
    assert "<script>" not in result.to_html()


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda f: f.assign(y=1), id="one class"),
        pytest.param(lambda f: f.assign(yhat=np.nan), id="nothing complete"),
        pytest.param(lambda f: f.assign(yhat=f.y.where(f.x > 0)), id="separation"),
        pytest.param(lambda f: f.assign(sex=f.sex.where(f.index > 0, "alone")), id="a group of one"),
        pytest.param(lambda f: f.assign(x=f.x.where(f.z < 2, np.inf)), id="infinite bystander"),
        pytest.param(lambda f: f.join(pd.DataFrame(np.random.default_rng(0).normal(size=(300, 700)))), id="wide"),
        pytest.param(lambda f: f.assign(town=(f.index % 140).astype(str)), id="many levels"),
        pytest.param(lambda f: f.assign(y=f.x, yhat=f.x.where(f.z < 1)), id="perfect regression"),
    ],
)
def test_degenerate_tables_get_a_reasoned_answer(change):
    assert_valid(audit(change(holey(n=300)[0])))


def test_missing_by_design_fails_overlap_and_withholds_the_verdict():
    full = holey(n=4000)[1]
    result = audit(full.assign(yhat=full.yhat.where(full.site != "p")), rehearse=3)
    gaps = rows(result.gaps, estimator="aipw")
    assert (gaps.verdict == "undetermined").all() and gaps.note.str.contains("Overlap fails").all()
    assert (gaps.status == "never_seen").all() and gaps.conf_low.isna().all() and result.rehearsal.empty
    assert rows(result.bounds, method="fixed_model").low.isna().all() and result.sensitivity.conf_low.isna().all()
    assert rows(result.gaps, estimator="ipw").note.str.contains("ridge penalty, because of separation").all()


def test_zero_weights_are_counted_and_change_nothing():
    frame = holey()[0].assign(w=lambda f: 1.0 * (f.z > -1))
    result = audit(frame, weights="w", estimators="complete_case", reference="M")
    assert rows(result.ledger, reason="zero weight").n_rows.sum() == (frame.w == 0).sum()
    kept = audit(frame[frame.w > 0], estimators="complete_case", reference="M")
    assert list(result.gaps.estimate) == pytest.approx(list(kept.gaps.estimate))


def test_missing_codes_are_flagged_and_honest_values_are_not():
    frame = holey()[0].assign(x=lambda f: f.x.where(f.z < 1, -99), site=lambda f: f.site.replace("p", "Unknown"))
    found = audit(frame.assign(age=np.arange(len(frame)) % 82 + 18, sign=np.arange(len(frame)) % 3 - 1)).suspects
    assert found[["column", "value"]].to_numpy().tolist() == [["x", "-99"], ["site", "Unknown"]]


def test_a_numeric_group_is_cut_with_lower_ends_included():
    frame = holey()[1].assign(age=np.arange(1200) % 60)
    ledger = audit(frame, group="age", cuts={"age": [20, 45]}).ledger
    assert dict(zip(ledger.level, ledger.n_rows, strict=True)) == {
        "under 20": 400,
        "20 to under 45": 500,
        "45 and over": 300,
    }


hostile = st.sampled_from(
    ["<script>", "a'; DROP TABLE x; --", '"q"', "=1+1", "I(x) + 1", "NA", "é ü", "{{7}}", "a|b`c", "%s"]
)


@settings(max_examples=25)
@given(st.data())
def test_generated_tables_give_valid_tables_or_our_own_error(data):
    rng, n = np.random.default_rng(data.draw(st.integers(0, 10**6))), data.draw(st.sampled_from([1, 3, 8, 25, 70, 150]))
    names = data.draw(st.lists(hostile, min_size=6, max_size=6, unique=True))
    levels = data.draw(st.lists(hostile, min_size=2, max_size=4, unique=True))
    numeric = data.draw(st.booleans())
    pair = rng.normal(size=(2, n)).round(1) if numeric else 1.0 * (rng.random((2, n)) < rng.random((2, 1)))
    columns = [*pair, rng.choice(levels, n), rng.normal(size=n) * 10.0 ** rng.integers(-8, 9), rng.choice(levels, n)]
    frame = pd.DataFrame(dict(zip(names, [*columns, rng.integers(5, size=n)], strict=True)))
    frame = frame.mask(rng.random(frame.shape) < [*rng.choice([0, 0, 0, 0.1, 0.5, 0.95], 5), 0])
    options = data.draw(
        st.sampled_from(
            [
                {},
                {"weights": names[5]},
                {"cluster": names[5]},
                {"features": names[3:5]},
                {"propensity": "xgboost"},
                {"prediction": None, "learner": "logistic"},
                {"estimators": ["mi"], "imputations": 2},
            ]
        )
    )
    try:
        result = audit(frame, **{"outcome": names[0], "prediction": names[1], "group": names[2]} | options)
        assert_valid(result)
    except fm.FairmissError as error:
        assert len(str(error)) > 30


@settings(max_examples=12)
@given(seed=st.integers(0, 10**6), lost=st.sampled_from([("yhat",), ("y",), ("sex", "yhat")]), rare=st.booleans())
def test_order_and_names_change_nothing_but_the_split(seed, lost, rare):
    frame, rng = holey(seed=seed, lost=lost)[0], np.random.default_rng(seed)
    frame.loc[: 3 * rare - 1, "site"] = "rare"  # separation, and so the penalised fit
    other = frame.sample(frac=1, random_state=rng)[rng.permutation(frame.columns)]
    other = other.replace({"sex": {"F": "z", "M": "a"}, "site": {"p": "zz", "r": "<a>"}})
    first, second = audit(frame, reference="M").gaps, audit(other, reference="a").gaps
    exact, ends = first.estimator != "aipw", ["estimate", "std_error", "conf_low", "conf_high"]
    assert first.loc[exact, ends].to_numpy() == pytest.approx(second.loc[exact, ends].to_numpy(), abs=1e-8)
    assert ((first.estimate - second.estimate).abs() < 0.5 * first.std_error).all()


def test_spellings_of_a_cluster_are_one_cluster():
    frame = holey(400)[0].assign(home=[f"unknown {row % 50}" for row in range(400)])
    untidy = audit(frame.assign(home=frame.home.mask(frame.index >= 200, frame.home.str.upper())), cluster="home")
    pd.testing.assert_frame_equal(untidy.gaps, audit(frame, cluster="home").gaps)
    assert "50 clusters of 100 labels" in untidy.to_markdown()
