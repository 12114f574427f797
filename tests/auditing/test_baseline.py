"""The paired changes from a baseline."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import fairmiss_stats as fm
from benchmarks.baseline import KEYS, World
from fairmiss_stats.report.render import render
from fairmiss_stats.store.runs import load_run

ROLES = {"outcome": "y", "group": "g", "prediction": "new", "baseline": "old", "reference": "a"}
EVERY = {"estimators": ["complete_case", "ipw", "aipw", "mi"], "imputations": 2}
FIGURES = ["estimate", "std_error", "conf_low", "conf_high"]


def audit(frame, **options):
    return fm.audit(frame, **(ROLES | options))


def row(table, metric, estimator="aipw", level="b"):
    return table.set_index(["metric", "level", "estimator"]).loc[metric, level, estimator]


def as_classes(frame):
    return frame.assign(new=frame["new"].round(), old=frame["old"].round())


def test_standard_errors_are_those_of_proc_and_survey(rscript, tmp_path):
    frame, rng = World(n=600).sample(0), np.random.default_rng(1)
    frame = frame.assign(w=rng.uniform(1, 4, 600), psu=np.arange(600) // 10, stratum=np.arange(600) // 150)
    frame.to_csv(tmp_path / "rows.csv", index=False)
    printed = rscript(
        """
        suppressMessages({library(pROC); library(survey)})
        d <- read.csv(commandArgs(TRUE)[1]); b <- d[d$g == "b", ]
        test <- roc.test(roc(b$y, b$new, quiet = TRUE), roc(b$y, b$old, quiet = TRUE), method = "delong", paired = TRUE)
        change <- -diff(test$estimate)
        cat(sprintf("%.12f", c(change, change / test$statistic)), "\n")
        b <- d$g == "b"; new <- d$new >= 0.5; old <- d$old >= 0.5
        cells <- data.frame(new & b, old & b, new & !b, old & !b) + 0
        d <- cbind(d, setNames(cbind(cells, cells * d$y), c(paste0("f", 1:4), paste0("t", 1:4))))
        design <- svydesign(~psu, strata = ~stratum, weights = ~w, data = d)
        totals <- svytotal(~f1 + f2 + f3 + f4 + t1 + t2 + t3 + t4, design)
        ppv <- svycontrast(totals, quote((t1 / f1 - t3 / f3) - (t2 / f2 - t4 / f4)))
        cat(sprintf("%.12f", c(coef(ppv), SE(ppv))), "\n")
        """,
        tmp_path / "rows.csv",
    )
    delong, survey = np.loadtxt(io.StringIO(printed))
    assert list(row(audit(frame).rate_changes, "auc")[FIGURES[:2]]) == pytest.approx(delong, rel=0.002)
    changes = audit(frame, weights="w", cluster="psu", strata="stratum").changes
    assert list(row(changes, "ppv")[FIGURES[:2]]) == pytest.approx(survey, rel=1e-7)


def test_a_change_is_the_gap_less_that_of_the_baseline_audited_alike():
    frame = World(n=800, holes=("y",)).sample(1)
    found, exchanged = audit(frame), audit(frame, prediction="old", baseline="new")
    changes = found.changes
    assert changes[[*KEYS, "estimator"]].equals(found.gaps[[*KEYS, "estimator"]])
    np.testing.assert_allclose(changes["gap"], found.gaps["estimate"])
    np.testing.assert_allclose(changes["estimate"], changes["gap"] - changes["baseline_gap"], atol=1e-12)
    assert ((changes["baseline_gap"] - exchanged.gaps["estimate"]).abs() < exchanged.gaps["std_error"] / 2).all()


def test_identical_models_change_nothing():
    frame = World(n=500, holes=("y", "g", "new")).sample(2)
    changes = audit(frame.assign(old=frame["new"]), **EVERY).changes
    assert len(changes) == 4 * changes["metric"].nunique()
    assert (changes[["estimate", "std_error"]] == 0).all(axis=None)
    assert (changes["size"] == "undetermined").all()


def test_verification_by_the_old_model_is_corrected_for():
    world = World(n=6000, holes=("y",))
    found, truth = audit(world.sample(3), **EVERY).rate_changes, world.truth(100_000)["rate_changes"]
    errors = (found["estimate"] - found.join(truth.rename("truth"), on=KEYS)["truth"]) / found["std_error"]
    worst = errors.abs().groupby(found["estimator"]).max()
    assert worst["complete_case"] > 3.5 > worst[["ipw", "aipw"]].max()


def test_mi_draws_outcomes_from_a_score_that_has_holes():
    world = World(n=8000, holes=("y", "new"))
    rates = audit(world.sample(1), baseline=None, estimators=["aipw", "mi"], imputations=3).rates
    auc = rates.query("metric == 'auc'").groupby("estimator")["estimate"].mean()
    assert auc["mi"] == pytest.approx(auc["aipw"], abs=0.01)


def test_intervals_cover_where_the_models_seldom_disagree():
    """Each sample is a group. In most of them the models disagree on no positive, or on one."""
    world = World(revised=0.04)
    truth = world.truth(100_000)["rate_changes"].xs("a", level="level")
    frame = world.complete(20_000, np.random.default_rng(4)).query("g == 'a'")
    frame = frame.assign(g=np.arange(len(frame)) % 50).drop(columns="x")
    found = audit(frame, reference=0, estimators=["complete_case"]).rate_changes.join(
        truth.rename("truth"), on="metric"
    )
    assert found["truth"].between(found["conf_low"], found["conf_high"]).groupby(found["metric"]).mean().min() >= 0.93
    wald = (found["estimate"] - found["truth"]).abs() <= 1.96 * found["std_error"]
    assert wald[found["metric"] == "tpr"].mean() < 0.8


def test_counts_give_what_their_rows_give():
    frame = as_classes(World(n=900, holes=("y", "old")).sample(5)).drop(columns="x")
    counted = frame.value_counts(dropna=False).rename("n").reset_index()
    from_counts = audit(counted, count="n").changes
    pd.testing.assert_frame_equal(from_counts, audit(frame).changes)
    # Weights of 1 keep the audit on rows.
    by_row = audit(frame.assign(w=1), weights="w", estimators=["complete_case"]).changes
    np.testing.assert_allclose(from_counts.query("estimator == 'complete_case'")[FIGURES], by_row[FIGURES])


def test_holes_in_the_baseline_cost_the_audit_no_row():
    frame = World(n=600, holes=("old",)).sample(6)
    found = audit(frame, **EVERY)
    pd.testing.assert_frame_equal(found.gaps, audit(frame, baseline=None, **EVERY).gaps)
    both = audit(frame.dropna(), estimators=["complete_case"]).changes
    np.testing.assert_allclose(found.changes.query("estimator == 'complete_case'")["estimate"], both["estimate"])
    assert found.changes[FIGURES].notna().all(axis=None)


def test_given_completions_are_pooled_by_rubins_rules():
    frame = World(n=400, holes=("y", "old")).sample(7)
    donors = [World().complete(400, np.random.default_rng(seed)) for seed in range(3)]
    completions = [frame.fillna(each) for each in donors]
    pooled = row(audit(frame, completions=completions).changes, "tpr", "mi")
    each = pd.DataFrame([row(audit(one).changes, "tpr") for one in completions])
    assert pooled["estimate"] == pytest.approx(each["estimate"].mean())
    assert pooled["std_error"] ** 2 == pytest.approx((each["std_error"] ** 2).mean() + 4 / 3 * each["estimate"].var())
    with pytest.raises(fm.FairmissError, match="still lacks the baseline"):
        audit(frame, completions=[one.assign(old=frame["old"]) for one in completions]).table("changes")


def test_a_model_or_a_learner_is_compared_too():
    frame = World(n=300).sample(8).drop(columns="new")
    model = LogisticRegression().fit(frame[["x"]], frame["y"])
    as_column = audit(frame.assign(new=model.predict_proba(frame[["x"]])[:, 1])).changes
    np.testing.assert_allclose(audit(frame, prediction=None, model=model).changes[FIGURES], as_column[FIGURES])
    learnt = audit(frame, prediction=None, estimators=["aipw"])
    assert learnt.run.facts["features"] == ["x"]
    np.testing.assert_allclose(learnt.changes["baseline_gap"], as_column.query("estimator == 'aipw'")["baseline_gap"])
    with pytest.raises(fm.FairmissError, match="cannot be a learner's feature"):
        audit(frame, prediction=None, features=["x", "old"])


def test_the_baseline_is_read_as_the_prediction_is():
    frame = World(n=400).sample(9)
    own_median = audit(frame.assign(old=100 * frame["new"] + 3), threshold="median").changes
    assert (own_median["estimate"] == 0).all()
    assert "auc" in set(own_median["metric"]) and "brier" not in set(own_median["metric"])
    beside_score = audit(frame.assign(old=1 * (frame["new"] >= 0.3)), threshold=0.3).changes
    assert (beside_score["estimate"] == 0).all() and "auc" not in set(beside_score["metric"])
    assert set(audit(as_classes(frame), outcome=None).changes["metric"]) == {"selection_rate"}
    with pytest.raises(fm.FairmissError, match="no metric in common"):
        audit(frame.assign(new=100 * frame["new"], old=as_classes(frame)["old"]))
    with pytest.raises(fm.FairmissError, match="missing in every row"):
        audit(frame.assign(old=np.nan))


def test_a_reversed_baseline_withholds_only_the_verdicts_on_changes():
    frame = as_classes(World().sample(10))
    with pytest.warns(fm.FairmissWarning, match="baseline 'old'.*looks reversed"):
        found = audit(frame.assign(old=1 - frame["old"]))
    assert set(found.changes["status"]) == {"withheld"}
    assert "withheld" not in set(found.gaps["status"])
    assert "No verdict on the change from the baseline" in repr(found)


def decisions(new, old):
    """Of 2,000 in each group, `a` has 1,000 selected by both models, and `b` these numbers."""
    rank = np.arange(2000)
    b = pd.DataFrame({"g": "b", "new": 1 * (rank < new), "old": 1 * (rank < old)})
    return pd.concat([b, b.assign(g="a", new=1 * (rank < 1000), old=1 * (rank < 1000))], ignore_index=True)


@pytest.mark.parametrize(
    ("new", "old", "size", "said"),
    [
        (900, 600, "smaller", "the gap is smaller"),
        (1400, 1100, "larger", "the gap is larger"),
        (1150, 850, "undetermined", "has moved, but is not clearly smaller or larger"),
    ],
)
def test_one_change_can_shrink_a_gap_or_grow_it(new, old, size, said):
    found = audit(decisions(new, old), outcome=None)
    change = row(found.changes, "selection_rate")
    assert (change["estimate"], change["verdict"], change["size"]) == (pytest.approx(0.15), "outside", size)
    assert said in " ".join(repr(found).split())


def test_models_that_differ_on_few_people_are_hidden(tmp_path):
    frame = as_classes(World(n=400).sample(11))
    flipped = frame.index.isin(frame.index[frame["g"] == "b"][:2])
    frame = frame.assign(old=np.where(flipped, 1 - frame["new"], frame["new"]))
    found = audit(frame)
    tables = json.loads(found.to_json())["tables"]
    for name, figure in (("changes", "baseline_gap"), ("rate_changes", "baseline_rate")):
        shown = pd.DataFrame(tables[name]).query("level == 'b'")
        assert len(shown) and shown[[*FIGURES, figure]].isna().all(axis=None)
    assert "A change is hidden" in found.to_markdown()
    assert "A change is hidden" not in audit(frame, min_cell=2).to_markdown()
    stored = load_run(tmp_path / "runs.duckdb", found.save(tmp_path / "runs.duckdb"))
    pd.testing.assert_frame_equal(stored.tables["changes"], found.changes)
    assert render(stored, "md") == found.to_markdown()


def test_a_small_denominator_of_the_baseline_is_hidden():
    frame = as_classes(World(n=400).sample(12))
    frame.loc[frame.index[(frame["g"] == "b") & (frame["old"] == 1)][3:], "old"] = 0
    shown = pd.DataFrame(json.loads(audit(frame).to_json())["tables"]["rate_changes"])
    assert row(shown, "ppv")["status"] == row(shown, "tpr")["status"] == "hidden"
    assert row(shown, "selection_rate")["status"] == row(shown, "ppv", level="a")["status"] == "ok"
