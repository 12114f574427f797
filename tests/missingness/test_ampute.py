from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import fairmiss_stats as fm
from fairmiss_stats.missingness.ampute import MECHANISMS, STRUCTURED, ampute, choose_columns
from fairmiss_stats.missingness.mimic import learn_patterns

N = 40_000
ROLES = {"group": "sex", "level": "F", "related": ["job", "hours"], "predictive": ["age", "owner"]}


@pytest.fixture(scope="module")
def people():
    rng = np.random.default_rng(0)
    female, age = rng.random(N) < 0.4, rng.integers(20, 70, N)
    return pd.DataFrame(
        {
            "id": pd.Categorical(np.arange(N)),
            "sex": np.where(female, "F", "M"),
            "job": pd.Categorical(rng.integers(0, 3, N) + 2 * female),
            "hours": rng.normal(40 - 5 * female, 5),
            "age": age,
            "owner": rng.random(N) < 0.5,
            "y": rng.random(N) < expit((age - 45) / 5),
        }
    )


def close(observed, expected):
    """Within four standard errors of a binomial share."""
    return abs(np.mean(observed) - expected) <= 4 * np.sqrt(expected * (1 - expected) / len(observed))


@pytest.mark.parametrize(("mechanism", "second_rate"), [("mar", 0), ("ws-mar", 0.3), ("ss-mar", 1)])
def test_structured_rates_and_dependence(people, mechanism, second_rate):
    mask = ampute(people, mechanism, 0.3, **ROLES, seed=1)
    lost, female = mask.missing, people["sex"] == "F"
    struck = lost["job"] | lost["hours"]
    assert not lost[~female].any(axis=None)
    assert not lost[["id", "sex", "y"]].any(axis=None)
    assert close(lost["job"][female], 0.3)
    assert close(lost["hours"][female & lost["job"]], 0.3)
    assert close(lost["hours"][female & (people["hours"] > 35)], 0.3)
    assert not lost["age"][~struck].any()
    assert close(lost["age"][struck], second_rate)
    assert close((lost["age"] & lost["owner"])[struck], second_rate**2)
    np.testing.assert_allclose(mask.probabilities, np.where(female, 0.49, 1))


def test_mcar_ignores_the_group_and_spares_the_roles(people):
    lost = ampute(people, "mcar", 0.2, group="sex", outcome="y").missing
    assert list(lost.columns[lost.any()]) == ["id", "job", "hours", "age", "owner"]
    for _, rows in lost.groupby(people["sex"]):
        assert close(rows["age"], 0.2)
        assert close(rows["age"] & rows["job"], 0.04)


@pytest.mark.parametrize("form", ["", "ws-", "ss-"])
def test_mnar_forms_share_masks_and_withhold_the_group(people, form):
    mar, mnar = (ampute(people, form + end, 0.3, **ROLES, seed=2) for end in ("mar", "mnar"))
    assert mar.missing.equals(mnar.missing)
    assert (mar.withheld, mnar.withheld) == ((), ("sex",))
    assert "sex" in mar.visible() and "sex" not in mnar.visible() and "sex" in mnar.apply()


def options_for(mechanism, people):
    if mechanism == "logistic":
        return {"columns": ["job", "hours"], "coefficients": {"age": 0.05, "sex=F": -1}}
    if mechanism == "mimic":
        return {"patterns": learn_patterns(ampute(people[:2_000], "ws-mar", 0.3, **ROLES).apply())}
    return ROLES


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_masks_are_seeded_and_nested_across_rates(people, mechanism):
    options, before = options_for(mechanism, people), people.copy()
    masks = [ampute(people, mechanism, rate, **options, seed=3) for rate in (0, 0.1, 0.5, 1)]
    assert not masks[0].cells.any()
    for low, high in pairwise(masks):
        assert (high.cells >= low.cells).all() and high.cells.sum() > low.cells.sum()
    assert ampute(people, mechanism, 0.5, **options, seed=3).missing.equals(masks[2].missing)
    assert not ampute(people, mechanism, 0.5, **options, seed=4).missing.equals(masks[2].missing)
    assert close(~masks[2].cells.any(axis=1), masks[2].probabilities.mean())
    assert masks[2].apply(people).isna().equals(masks[2].missing)
    assert people.equals(before)


def test_logistic_keeps_true_probabilities_and_solves_its_intercept(people):
    options = options_for("logistic", people)
    mask = ampute(people, "logistic", **options, intercept=-1)
    truth = expit(-1 + 0.05 * people["age"] - (people["sex"] == "F"))
    np.testing.assert_allclose(mask.probabilities, truth)
    assert mask.missing["job"].equals(mask.missing["hours"])
    for rows in (truth < 0.6, truth >= 0.6):
        assert close(~mask.missing["job"][rows], truth[rows].mean())
    assert ampute(people, "logistic", 0.35, **options).probabilities.mean() == pytest.approx(0.65)


def test_mimic_learns_patterns_and_their_dependence(people):
    rng, female = np.random.default_rng(1), people["sex"] == "F"
    stays = expit(2 - ((people["age"] - 45) / 12) ** 2)
    struck, both = rng.random(N) > stays, rng.random(N) < np.where(female, 0.8, 0.1)
    holey = people.assign(job=people["job"].mask(struck), hours=people["hours"].mask(struck & both))
    mask = ampute(people, "mimic", patterns=learn_patterns(holey), seed=1)
    assert np.abs(mask.probabilities - stays).mean() < 0.03
    lost = mask.missing
    assert not (lost["hours"] & ~lost["job"]).any()
    assert lost["hours"][lost["job"] & female].mean() == pytest.approx(0.8, abs=0.03)
    assert lost["hours"][lost["job"] & ~female].mean() == pytest.approx(0.1, abs=0.03)
    own = ampute(holey, "mimic").missing
    assert own.any(axis=None) and not own[struck].any(axis=None)
    # The complete rows are the ones least prone to holes, and still lose as many as the real rows did.
    assert close(own[~struck].any(axis=1), struck.mean()) and 1 - stays[~struck].mean() < struck.mean() - 0.05


def test_mimic_takes_constant_covariates_and_rows_unlike_those_it_learned_from(people):
    table = people[:2_000].assign(constant=0.1)
    patterns = learn_patterns(table.assign(hours=table["hours"].mask(table.index % 4 == 0)))
    unlike = table[:3].assign(age=[np.nan, 1e9, 40], sex=["F", None, "unseen"], constant=[0.1, 0.1, 7])
    log_odds, classes = patterns.predict(unlike)
    assert (np.abs(log_odds) < 5).all() and np.isfinite(classes).all()
    assert expit(patterns.predict(table)[0]).mean() == pytest.approx(0.75, abs=0.01)


def test_rates_count_only_cells_that_had_a_value(people):
    holey = people.assign(hours=people["hours"].mask(people.index % 2 == 0))
    mask = ampute(holey, "mar", 0.3, **ROLES)
    assert not (mask.missing & holey.isna()).any(axis=None)
    rates, female = mask.rates.query("level == 'F'"), holey["sex"] == "F"
    hours = rates.query("column_name == 'hours'").iloc[0]
    assert (hours["n"], hours["n_removed"]) == (holey["hours"][female].count(), mask.missing["hours"].sum())
    assert hours["requested"] == 0.3
    assert mask.rates.query("level != 'F'")["requested"].isna().all()
    assert rates.query("unit == 'row'")["achieved"].item() == mask.missing[female].any(axis=1).mean()


@pytest.mark.parametrize(
    ("mechanism", "options", "n_aimed_at"),
    [
        ("mcar", {"group": "sex", "columns": ["age", "hours"]}, 9),
        ("ss-mar", ROLES, len(ROLES["related"])),
        ("logistic", {"group": "sex", "columns": "hours", "coefficients": {"sex=F": -2}}, 1),
        ("mimic", {"group": "sex"}, 1),
    ],
)
def test_a_rate_is_requested_only_where_it_is_aimed_at(people, mechanism, options, n_aimed_at):
    lost = np.random.default_rng(3).random(len(people)) < np.where(people["sex"] == "F", 0.7, 0.1)
    rates = ampute(people.assign(hours=people["hours"].mask(lost)), mechanism, 0.3, **options).rates
    aimed = rates.dropna(subset="requested")
    assert len(aimed) == n_aimed_at
    assert (abs(aimed["achieved"] - 0.3) < 4 * np.sqrt(0.21 / aimed["n"])).all()


def test_apply_keeps_types_and_follows_row_labels(people):
    mask = ampute(people, "ss-mar", 0.5, **ROLES)
    masked = mask.apply(people)
    assert [str(masked[name].dtype) for name in ("job", "age", "owner")] == ["category", "Int64", "boolean"]
    some = people.sample(500, random_state=0)
    assert mask.apply(some).equals(masked.loc[some.index])
    with pytest.raises(fm.FairmissError, match="other rows"):
        mask.apply(people.set_axis(people.index + 1))


def test_columns_come_from_edges_or_from_mutual_information(people):
    edges = [("sex", "job"), ("hours", "sex"), ("sex", "y"), ("age", "y"), ("y", "owner")]
    assert choose_columns(people, "sex", "F", "y", edges=edges) == (["job", "hours"], ["age"])
    assert choose_columns(people, "sex", "F", "y", 2, 1) == (["job", "hours"], ["age"])


def test_levels_may_be_several_or_typed_as_text(people):
    frame = people.assign(job=people["job"].astype(float))
    lost = ampute(frame, "mar", 1, group="job", level=["1", 2], related="age").missing["age"]
    assert lost.equals(frame["job"].isin([1, 2]).rename("age"))


@pytest.mark.parametrize(
    ("mechanism", "options", "message"),
    [
        ("ssmar", {"rate": 0.3}, "Did you mean 'ss-mar'"),
        (STRUCTURED[0], {**ROLES, "rate": 30}, "from 0 to 1"),
        ("mar", ROLES, "needs a rate"),
        ("mar", {**ROLES, "rate": 0.3, "level": "Female"}, "level 'Female'"),
        ("mar", {**ROLES, "rate": 0.3, "related": ["huors"]}, "Did you mean 'hours'"),
        ("mar", {**ROLES, "rate": 0.3, "related": ["sex"]}, "cannot be related"),
        ("mar", {**ROLES, "rate": 0.3, "columns": ["age"]}, "takes no columns"),
        ("ss-mar", {**ROLES, "rate": 0.3, "predictive": None}, "Name the predictive"),
        ("logistic", {"rate": 0.3, "columns": "age", "coefficients": {"sex": 1}}, "sex=LEVEL"),
        ("logistic", {"rate": 0.3, "intercept": 1, "columns": "age"}, "not both"),
        ("mimic", {}, "has none"),
    ],
)
def test_mistakes_are_named(people, mechanism, options, message):
    with pytest.raises(fm.FairmissError, match=message):
        ampute(people[:200], mechanism, **options)
