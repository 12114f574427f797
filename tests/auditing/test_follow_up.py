"""Follow-up plans, and the audit after one."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import fairmiss_stats as fm
from fairmiss_stats.inference.allocation import Guess, allocate, stratifications

ROLES = {"outcome": "y", "group": "sex", "prediction": "flag", "reference": "M"}


def people(n=3000, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n)
    y = 1 * (rng.random(n) < expit(1.5 * x))
    return pd.DataFrame({"sex": np.where(rng.random(n) < 0.25, "F", "M"), "y": y, "flag": 1 * (x > 0)}), x


def hidden(full, *columns, seed=1):
    """Women's wrong predictions go missing, and men's right ones."""
    rng, chances = np.random.default_rng(seed), np.where((full.y != full.flag) == (full.sex == "F"), 0.7, 0.2)
    return full.assign(**{name: full[name].mask(rng.random(len(full)) < chances) for name in columns})


def filled(masked, full, rows):
    table = masked.copy()
    table.iloc[rows] = full[list(masked)].iloc[rows]
    return table


def chosen(plan):
    return plan.row[plan.chosen].to_numpy()


def gaps(audit, estimator="follow_up"):
    return audit.gaps.query("estimator == @estimator").set_index("metric")


@pytest.fixture(scope="module")
def case():
    full = people()[0]
    masked = hidden(full, "y")
    return full, masked, fm.audit(masked, **ROLES).follow_up(300, metric="tpr")


def test_a_plan_lists_every_incomplete_row_and_spends_its_budget(case):
    _, masked, plan = case
    assert plan.row.tolist() == np.flatnonzero(masked.y.isna()).tolist()
    assert (plan.chosen.sum(), set(plan.fetch)) == (300, {"y"})
    by_stratum = plan.groupby("stratum")
    assert by_stratum.chosen.mean().tolist() == pytest.approx(by_stratum.probability.mean().tolist())
    audit = fm.audit(masked, **ROLES)
    pd.testing.assert_frame_equal(audit.follow_up(300, metric="tpr"), plan)
    assert (audit.follow_up(300, metric="tpr", seed=1).chosen != plan.chosen).any()
    assert audit.follow_up(10**6).chosen.all()


def test_the_allocation_is_the_best_in_whole_rows():
    strata = np.repeat([0, 1, 2], [60, 40, 50])
    guess = Guess(np.zeros(150), np.array([1.0, 9, 2])[strata])
    choices = list(stratifications(guess, np.ones(150), np.zeros(150, bool)))
    found = allocate(choices, guess, np.ones(150), 60)
    least = min(
        sum(
            size * (size / n - 1) * variance
            for size, n, variance in zip((60, 40, 50), (a, b, 60 - a - b), (1, 9, 2), strict=True)
        )
        for a, b in itertools.product(range(1, 41), repeat=2)
        if 0 < 60 - a - b <= 50
    )
    assert found.variance(guess) == pytest.approx(least, rel=0.005)
    shares = np.mean([found.draw(seed) for seed in range(2000)], axis=0)
    assert shares == pytest.approx((found.n_chased / found.sizes)[found.strata], abs=0.045)


def test_costly_rows_are_chased_less(case):
    _, masked, _ = case
    priced = masked.assign(price=np.where(masked.y.isna(), np.where(masked.index % 2, 1, 9), np.nan))
    plan = fm.audit(priced, **ROLES, cost="price").follow_up(1000, metric="tpr")
    prices = priced.price[plan.row].to_numpy()
    assert plan.probability @ prices == pytest.approx(1000, abs=10)
    assert plan.probability[prices == 1].mean() > 1.5 * plan.probability[prices == 9].mean()


def test_standard_errors_are_those_of_twophase(case, rscript, tmp_path):
    full, masked, plan = case
    table = filled(masked, full, chosen(plan))
    audit = fm.audit(table, **ROLES, follow_up=plan, estimators="follow_up")
    table.assign(stratum=plan.set_index("row").stratum).fillna({"stratum": 0}).to_csv(tmp_path / "d.csv")
    printed = rscript(
        """library(survey)
        d <- read.csv(commandArgs(TRUE)[1])
        design <- twophase(list(~1, ~1), strata = list(NULL, ~stratum), subset = ~!is.na(y), data = d)
        rates <- svyratio(~I(y * flag * (sex == "F")) + I(y * flag * (sex == "M")),
                          ~I(y * (sex == "F")) + I(y * (sex == "M")), design)
        cat(coef(rates)[c(1, 4)], SE(rates)[c(1, 4)])""",
        tmp_path / "d.csv",
    )
    ours = audit.rates.query("estimator == 'follow_up' and metric == 'tpr'")
    theirs = list(map(float, printed.split()))
    assert ours.estimate.tolist() == pytest.approx(theirs[:2], rel=1e-6)
    assert ours.std_error.tolist() == pytest.approx(theirs[2:], rel=0.002)


def test_clusters_widen_the_first_phase_alone():
    once = people(1000)[0]
    full = pd.concat([once] * 4).rename_axis("person").reset_index()
    masked = hidden(full, "y")
    plan = fm.audit(masked, **ROLES, cluster="person").follow_up(400, metric="tpr")

    def added_by_clusters(table, name, **options):
        plain, clustered = (
            gaps(fm.audit(table, **ROLES, **options, covariates=[], cluster=each), name) for each in (None, "person")
        )
        return clustered.std_error["tpr"] ** 2 - plain.std_error["tpr"] ** 2

    after = filled(masked, full, chosen(plan))
    assert added_by_clusters(after, "follow_up", follow_up=plan) == pytest.approx(
        added_by_clusters(full, "aipw"), rel=0.2
    )


@pytest.mark.parametrize("lost", [("y",), ("sex",), ("y", "sex", "flag")])
def test_the_estimate_centres_on_the_full_data_and_varies_as_it_says(lost):
    full = people()[0]
    masked, rng = hidden(full, *lost), np.random.default_rng(0)
    before = fm.audit(masked, **ROLES)
    truth, plan, found = gaps(fm.audit(full, **ROLES), "aipw"), before.follow_up(300, metric="tpr"), []
    for _ in range(30):
        plan["chosen"] = plan.groupby("stratum").chosen.transform(rng.permutation)
        found.append(
            gaps(fm.audit(filled(masked, full, chosen(plan)), **ROLES, follow_up=plan, estimators="follow_up"))
        )
    for metric in ("accuracy", "tpr"):
        draws = pd.DataFrame(each.loc[metric] for each in found)
        assert abs(gaps(before, "complete_case").estimate[metric] - truth.estimate[metric]) > 0.15
        assert abs(draws.estimate.mean() - truth.estimate[metric]) < 3 * draws.estimate.sem()
        second_phase = np.sqrt((draws.std_error**2).mean() - truth.std_error[metric] ** 2)
        assert draws.estimate.std() == pytest.approx(second_phase, rel=0.35)


def test_the_promised_width_is_achieved_when_holes_are_at_random():
    full = people()[0]
    masked = full.assign(y=full.y.mask(np.random.default_rng(2).random(len(full)) < 0.4 + 0.3 * full.flag))
    before = fm.audit(masked, **ROLES)
    plan, outlook = before.follow_up(300, metric="tpr"), before.follow_up(metric="tpr").set_index("n_chased")
    gap = gaps(fm.audit(filled(masked, full, chosen(plan)), **ROLES, follow_up=plan)).loc["tpr"]
    assert [plan.attrs["width"], outlook.width[300]] == pytest.approx(2 * [gap.conf_high - gap.conf_low], rel=0.2)
    whole = gaps(fm.audit(full, **ROLES), "aipw").loc["tpr"]
    assert outlook.width.iloc[-1] == pytest.approx(whole.conf_high - whole.conf_low, rel=0.1)
    assert outlook.width.is_monotonic_decreasing


def test_values_that_turned_up_outside_the_plan_change_nothing(case):
    full, masked, plan = case
    strays = plan.row[~plan.chosen & (full.y[plan.row].to_numpy() == 1)].to_numpy()[::2]
    plain, more = (
        fm.audit(filled(masked, full, rows), **ROLES, follow_up=plan)
        for rows in (chosen(plan), [*chosen(plan), *strays])
    )
    pd.testing.assert_frame_equal(gaps(plain), gaps(more))
    assert f"{len(strays)} records completed outside the sample were not used" in more.to_markdown()


def test_a_selection_rate_uses_every_row_that_has_it(case):
    full, masked, plan = case
    audit, whole = fm.audit(filled(masked, full, chosen(plan)), **ROLES, follow_up=plan), fm.audit(full, **ROLES)
    figures = ["estimate", "conf_low", "conf_high"]
    ours, theirs = gaps(audit).loc["selection_rate", figures], gaps(whole, "aipw").loc["selection_rate", figures]
    assert ours.tolist() == pytest.approx(theirs.tolist())
    pd.testing.assert_frame_equal(audit.impact, whole.impact)


def test_rows_not_found_get_narrower_bounds_and_a_tipping_point(case):
    full, masked, plan = case
    rows = chosen(plan)
    kept = rows[
        np.argsort((full.y != full.flag).to_numpy()[rows] & (full.sex[rows] == "F").to_numpy(), kind="stable")[:240]
    ]
    table = filled(masked, full, kept)
    after, without = fm.audit(table, **ROLES, follow_up=plan), fm.audit(table, **ROLES)
    bound, wide = (
        each.bounds.query("metric == 'accuracy' and method == 'worst_case'").iloc[0] for each in (after, without)
    )
    assert wide.low <= bound.low < gaps(fm.audit(full, **ROLES), "aipw").estimate["accuracy"] < bound.high <= wide.high
    assert bound.high - bound.low < 0.7 * (wide.high - wide.low)
    assert after.tipping.query("metric == 'accuracy' and changes == 'sign'").gamma.item() > 1
    assert "all but 60 were found" in after.to_markdown()


def test_features_are_fetched_and_scored_by_the_model():
    full, x = people()
    model = LogisticRegression().fit(pd.DataFrame({"x": x}), full.y)
    masked = hidden(full.assign(x=x), "x").drop(columns="flag")
    roles = {"outcome": "y", "group": "sex", "model": model, "imputer": "mean-mode"}
    plan = fm.audit(masked, **roles).follow_up(400, metric="auc")
    audit = fm.audit(filled(masked, full.assign(x=x), chosen(plan)), **roles, follow_up=plan)
    truth, found = gaps(fm.audit(full.assign(x=x), **roles), "aipw").estimate, gaps(audit)
    assert set(plan.fetch) == {"x"} and set(audit.gaps.target) == {"complete_data"}
    assert ((found.estimate - truth).abs() < 3 * found.std_error).all()
    assert set(audit.calibration.estimator) == set(audit.threshold_gaps.estimator) == {"follow_up"}
    assert "Hansen and Hurwitz" in audit.to_html()


def test_a_numeric_outcome_with_survey_weights():
    full, x = people()
    rng = np.random.default_rng(3)
    full = full.assign(flag=x, y=x + rng.normal(size=len(x)), w=rng.uniform(1, 4, len(x)))
    masked = full.assign(y=full.y.mask((full.y - x > 0) & (full.sex == "F") | (rng.random(len(x)) < 0.3)))
    plan = fm.audit(masked, **ROLES, weights="w").follow_up(300)
    truth = gaps(fm.audit(full, **ROLES, weights="w"), "aipw").estimate
    for rows in (chosen(plan), chosen(plan)[:280]):
        audit = fm.audit(filled(masked, full, rows), **ROLES, weights="w", follow_up=plan, outcome_range=(-9, 9))
        assert truth.between(gaps(audit).conf_low, gaps(audit).conf_high).all()
        assert truth.between(*(audit.bounds.set_index("metric")[end] for end in ("low", "high"))).all()
        assert "were chased at random" in audit.to_markdown()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table, plan: (table.sample(frac=1, random_state=0), plan), "incomplete rows are not in it"),
        (lambda table, plan: (table.dropna(), plan), "it was made for 3,000 rows"),
        (lambda table, plan: (table, plan[plan.chosen]), "Keep the lines that were not chosen"),
        (lambda table, plan: (table, pd.concat([plan, plan[:1]])), "a row twice"),
        (lambda table, plan: (table, plan.drop(columns="probability")), "no column 'probability'"),
        (lambda table, plan: (table, plan.assign(probability=0)), "above 0"),
        (lambda table, plan: (table, plan.assign(chosen=True)), "cannot have given"),
        (lambda table, plan: (table, plan.assign(chosen=plan.chosen & (plan.row % 20 > 0))), "cannot have given"),
        (lambda table, plan: (table, plan.assign(chosen="maybe")), "true or false"),
        (lambda table, plan: (table.assign(y=table.y.mask(table.index.isin(plan.row))), plan), "Fill in the values"),
        (lambda table, plan: (table.assign(sex=table.sex.mask(table.y.isna())), plan), "which they had then"),
    ],
)
def test_a_plan_that_does_not_match_is_refused(case, change, message):
    full, masked, plan = case
    table, plan = change(filled(masked, full, chosen(plan)), plan)
    with pytest.raises(fm.FairmissError, match=message):
        fm.audit(table, **ROLES, follow_up=plan)


def test_the_commands_keep_identifiers_out_of_the_report(case, cli, tmp_path):
    full, masked, _ = case
    keys = [f"=K{row:05}" for row in full.index]
    masked.assign(key=keys).to_csv("before.csv", index=False)
    flags = ["--outcome", "y", "--group", "sex", "--prediction", "flag", "--id", "key"]
    assert "chance_settled" in cli("follow-up", "before.csv", *flags).stdout
    cli("follow-up", "before.csv", *flags, "--budget", 200, "--out", "plan.csv")
    assert ",=K" not in (tmp_path / "plan.csv").read_text()
    assert (
        "must be kept"
        in cli("follow-up", "before.csv", *flags, "--budget", 90, "--out", "plan.csv", exit_code=2).stderr
    )
    plan = fm.read("plan.csv")
    filled(masked, full, chosen(plan)).assign(key=keys)[::-1].to_csv("after.csv", index=False)
    cli("report", "after.csv", *flags, "--follow-up", "plan.csv", "--out", "after.json")
    assert "K0" not in (tmp_path / "after.json").read_text()
    stored = fm.load_run(1)
    assert "--follow-up plan.csv" in stored.to_markdown()
    direct = fm.audit(filled(masked, full, chosen(plan)), **ROLES, follow_up=plan)
    assert gaps(stored).estimate.tolist() == pytest.approx(gaps(direct).estimate.tolist())


def test_plans_that_could_not_be_used_are_refused(case):
    full, masked, _ = case
    for table, options, aim, message in [
        (full, {}, {}, "nothing to chase"),
        (masked, {}, {"budget": 5}, "too few rows"),
        (masked, {}, {"metric": "auc"}, "metric"),
        (masked, {}, {"level": "M"}, "is the reference"),
        (masked, {"where": "flag >= 0"}, {}, "Give `id`"),
        (masked.assign(n=2), {"count": "n"}, {}, "`count`"),
        (masked.assign(key=1), {"id": "key"}, {}, "empty or repeated"),
    ]:
        with pytest.raises(fm.FairmissError, match=message):
            fm.audit(table, **ROLES, **options).follow_up(**{"budget": 100} | aim)


def test_a_loss_gets_no_interval_where_few_of_the_group_were_found():
    full, x = people()
    rng = np.random.default_rng(0)
    rare = full.index % 15 == 0
    full = full.assign(sex=full.sex.mask(rare, "X"), flag=x, y=x + rng.normal(size=len(x)))
    masked = full.assign(y=full.y.mask(rng.random(len(x)) < np.where(rare, 0.1, 0.5)))
    plan = fm.audit(masked, **ROLES).follow_up(200, level="F")
    audit = fm.audit(filled(masked, full, chosen(plan)), **ROLES, follow_up=plan, tolerance=0.5)
    found = gaps(audit).loc["mae"].set_index("level")
    assert found.status.to_dict() == {"F": "ok", "X": "few_chased"}
    assert np.isnan(found.conf_low["X"]) and audit.bounds.query("level == 'X'").low.isna().all()
    assert "found under 10 rows of" in audit.to_markdown()


def test_figures_of_few_chased_people_are_hidden_though_others_turned_up():
    full = people()[0]
    full = full.assign(sex=full.sex.mask(full.index < 40, "X"))
    masked = full.assign(y=full.y.mask((full.index < 40) | (full.index % 2 == 0)))
    rows = np.flatnonzero(masked.y.isna())
    plan = pd.DataFrame({"row": rows, "probability": 0.05, "chosen": np.arange(len(rows)) % 20 == 0})
    audit = fm.audit(filled(masked, full, [*chosen(plan), *range(40)]), **ROLES, follow_up=plan)
    shown = pd.DataFrame(json.loads(audit.to_json())["tables"]["rates"])
    assert set(shown.query("level == 'X' and metric == 'accuracy'").status) == {"hidden"}
    outlook = fm.audit(masked.assign(y=masked.y.mask(full.index == 0, 1)), **ROLES).follow_up(
        metric="accuracy", level="X"
    )
    assert outlook[["conf_low", "chance_settled"]].isna().all(axis=None)


def test_the_impact_ratio_that_leads_is_the_lowest_in_the_population():
    rng = np.random.default_rng(0)
    sex = rng.choice(["F", "M"], 8000)
    full = pd.DataFrame({"sex": sex, "flag": 1 * (rng.random(8000) < np.where(sex == "F", 0.33, 0.5))})
    masked = full.assign(sex=full.sex.mask(rng.random(8000) < np.where((sex == "F") & (full.flag == 0), 0.8, 0.2)))
    roles = {"group": "sex", "prediction": "flag"}
    plan = fm.audit(masked, **roles).follow_up(600)
    text = " ".join(repr(fm.audit(filled(masked, full, chosen(plan)), **roles, follow_up=plan)).split())
    assert "the impact ratio for sex = F is an estimated 0.6" in text and "clearly under 0.8" in text


def test_a_prediction_that_was_made_without_a_feature_is_fetched_with_it():
    full, x = people()
    assert set(fm.audit(hidden(full.assign(x=x), "x"), **ROLES, features=["x"]).follow_up(100, "tpr").fetch) == {
        "flag; x"
    }


def test_each_result_gets_the_next_step_that_fits():
    def step(table, **options):
        return " ".join(repr(fm.audit(table, **ROLES | options)).rpartition("Next: ")[2].split())

    large, x = people(20_000)
    rng = np.random.default_rng(0)
    assert step(large, tolerance=0.1).startswith("repeat the audit")
    assert step(people(400, 1)[0]).startswith("more data is needed to settle")
    small = people(400, 1)[0]
    small = pd.concat(
        [small.assign(sex="F"), small.assign(sex="M", y=small.y.mask(small.index % 40 == 0, 0))], ignore_index=True
    )
    assert step(small.assign(y=small.y.mask(small.index % 9 == 0))).startswith("more people are needed, and not")
    assert step(large.assign(y=large.y.mask(rng.random(len(x)) < 0.93))).startswith("chase about")
    assert step(large.assign(flag=expit(x - (large.sex == "F")))).startswith("look at the thresholds")
    shifted = large.assign(
        x=(x - 2 * (large.sex == "F")).mask(rng.random(len(x)) < 0.01),
        y=large.y * (large.sex == "M") * (x > -1) + (x > 1.5) * (large.sex == "F"),
    )
    assert "compare" in step(shifted.assign(flag=1 * (x > 2 * (large.sex == "F"))), features=["x"])
