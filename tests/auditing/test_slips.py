"""A natural slip is refused, or its cause is on the first screen and no verdict is given."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import fairmiss_stats as fm
from fairmiss_stats.base.language import speaking
from fairmiss_stats.data.unknown_levels import means_unknown
from fairmiss_stats.metrics.scores import SCORES
from tests.auditing.helpers import audit, holey, one

INPUTS = Path(__file__).parents[1] / "inputs"
SCORE = (INPUTS / "low_score_is_positive.csv", "default", "sex", "fico")
FLAGS = [INPUTS / "clean.csv", "--outcome", "y", "--prediction", "yhat", "--group", "sex"]
pytestmark = pytest.mark.filterwarnings("ignore::fairmiss_stats.FairmissWarning")


def screen(result):
    return " ".join(repr(result).split())


def withheld(result):
    tables = (result.gaps[~result.gaps.metric.isin(SCORES.names)], result.parity)
    return all((each.verdict == "undetermined").all() and "ok" not in set(each.status) for each in tables)


def test_a_reversed_score_gets_no_verdict_until_its_direction_is_given():
    assert withheld(result := fm.audit(*SCORE, threshold=620))
    assert "score looks reversed" in screen(result)
    assert "within" not in screen(result)
    assert not withheld(fm.audit(*SCORE, threshold=620, lower_is_positive=False))

    turned, table = fm.audit(*SCORE, threshold=620, lower_is_positive=True), pd.read_csv(SCORE[0])
    right = (table.fico < 620) == table.default
    assert right.mean() == pytest.approx(0.8475)
    assert not withheld(turned)
    assert "a score under 620 was positive" in turned.to_markdown()
    for level, accuracy in right.groupby(table.sex).mean().items():
        assert one(turned.rates, metric="accuracy", level=level, estimator="aipw").estimate == pytest.approx(accuracy)


def test_reversed_classes_are_found_and_can_be_turned():
    frame, _ = holey()
    reversed_ = frame.assign(yhat=1 - frame.yhat)
    assert withheld(audit(reversed_))
    turned = audit(reversed_, lower_is_positive=True, estimators="complete_case")
    pd.testing.assert_frame_equal(turned.gaps, audit(frame, estimators="complete_case").gaps)


def test_predictions_that_are_only_useless_are_judged():
    _, full = holey()
    noise = np.random.default_rng(0).integers(2, size=(40, len(full)))
    assert not any(withheld(audit(full.assign(yhat=each))) for each in noise)


@pytest.mark.parametrize(("threshold", "who"), [(2000, "nobody"), (0.5, "everybody")])
def test_a_threshold_beyond_all_scores(threshold, who):
    assert withheld(result := fm.audit(*SCORE, threshold=threshold))
    assert f"flags {who}" in screen(result)


def test_a_feature_that_gives_the_outcome_away():
    assert withheld(result := fm.audit(INPUTS / "leak_by_cutoff.csv", "cheap", "grp"))
    assert "'spread' seems to give the outcome away" in screen(result)


@pytest.mark.parametrize(("flipped", "suspect"), [(0.004, True), (0.05, False)])
def test_a_strong_feature_is_no_giveaway(flipped, suspect):
    _, full = holey(3000)
    table = full.assign(copy=np.where(np.random.default_rng(1).random(len(full)) < flipped, 1 - full.y, full.y))
    result = fm.audit(table.drop(columns="yhat"), "y", "sex", learner="logistic")
    assert withheld(result) is suspect
    assert "trained itself" in result.to_markdown().split("\n\n")[2].split(". ")[0]


@pytest.mark.parametrize(
    "level",
    [
        *(
            "Unknown",
            "Race Not Available",
            "Declined to state",
            "Unknown/Invalid",
            "99 - Refused",
            "?",
            "NOT_SPECIFIED",
        ),
        *(
            "I prefer not to say",
            "Unable to obtain",
            "Don’t know",
            "I do not wish to self-identify",
            "Patient declined",
            "Not ascertained",
            "Don't know/Not sure",
            "N/A",
            "NotStated",
            "Would rather not say",
            "Did not self-identify",
        ),
    ],
)
def test_levels_that_say_only_that_the_group_is_unknown(level):
    assert means_unknown(level)


@pytest.mark.parametrize(
    "level",
    ["Other or unknown", "Asian, not specified", "NA", "None", "Not Hispanic", "Unable", "Unable to work", "9", "-"],
)
def test_levels_that_are_groups(level):
    assert not means_unknown(level)


@pytest.mark.parametrize("group", ["sex", ["sex", "site"]])
@pytest.mark.parametrize(
    "dtype", [str, "category", pd.ArrowDtype(pa.string()), pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))]
)
def test_an_unknown_level_gives_what_an_empty_cell_does(group, dtype):
    frame, _ = holey(lost=("sex",))
    coded = audit(frame.assign(sex=frame.sex.fillna("Declined to state").astype(dtype)), group=group)
    for name in ("gaps", "ledger", "missingness"):
        pd.testing.assert_frame_equal(coded.table(name), audit(frame, group=group).table(name))
    assert "'Declined to state' counts as an unknown group" in screen(coded)


@pytest.mark.parametrize("option", ["keep_levels", "reference"])
def test_the_user_can_say_that_it_is_a_group(option):
    frame, _ = holey(lost=("sex",))
    assert "Unknown" in set(audit(frame.fillna({"sex": "Unknown"}), **{option: "unknown"}).rates.level)


def test_a_deployed_model_still_sees_the_level_as_it_was_recorded():
    frame, _ = holey(lost=("sex",))
    table = frame.fillna({"sex": "Unknown"})
    encoder = make_column_transformer((OneHotEncoder(), ["sex"]), remainder="passthrough")
    model = make_pipeline(encoder, LogisticRegression()).fit(table[["sex", "z"]], table.y)
    result = fm.audit(table, "y", "sex", model=model)
    assert np.array_equal(result._analysis.predictions.by_target["deployed"], model.predict(table[["sex", "z"]]))


def test_mortgages_have_no_race_called_not_available():
    result = fm.audit(INPUTS / "mortgages.csv", "action_taken", "derived_race", "aus_ok", positive=1, threshold=1)
    assert one(result.ledger, reason="group unknown").n_rows == 219
    assert "Race Not Available" not in set(result.rates.level)


@pytest.mark.parametrize(
    "more", [["--prediction", "score"], ["--threshold", "0.3", "--threshold=0.7"], ["--tolerance", "0.8"]]
)
def test_slips_in_the_flags_are_refused(cli, more):
    said = cli("report", *FLAGS, *more, exit_code=2).stderr
    assert ("four-fifths" if "--tolerance" in more else f"{more[0]} was given more than once") in said


def test_covariates_are_not_taken_for_adjustment():
    with pytest.warns(fm.FairmissWarning, match="covariates did nothing"):
        result = audit(holey()[1], covariates=["x"])
    assert "not adjusted for the covariates" in screen(result)
    assert "not adjusted for the covariates" in screen(audit(holey()[0], covariates=["x"]))


def test_the_repeat_command_has_the_new_options(cli):
    with speaking("shell"):
        first = fm.audit(*SCORE, threshold=620, lower_is_positive=True, keep_levels=["Unknown", "Not, stated"])
    command = first.to_markdown().split("fairmiss-stats report")[-1].split("```")[0].replace("\\\n", " ")
    cli("report", *shlex.split(command))
    assert fm.load_run(1).run.options == first.run.options


def test_a_console_that_lacks_a_letter_costs_no_report(tmp_path):
    holey(levels=("Łódź", "Kraków"))[1].to_csv(tmp_path / "data.csv", index=False)
    command = [sys.executable, "-m", "fairmiss_stats", "report", "data.csv", *FLAGS[1:], "--out", "report.md"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert "Łódź" in (tmp_path / "report.md").read_text(encoding="utf-8")


def test_yes_and_no_are_not_taken_for_the_positive_class_of_three():
    _, full = holey()
    words = {1.0: "yes", 0.0: "no"}
    table = full.assign(y=full.y.map(words).mask(full.x > 1, "maybe"), yhat=full.yhat.map(words))
    with pytest.raises(fm.FairmissError, match="could be two of the outcome's classes"):
        audit(table, positive="no")


@pytest.mark.parametrize("n_rows", [900, 20_000])
def test_a_few_low_scores_do_not_save_a_threshold_on_the_wrong_scale(n_rows):
    _, full = holey(n_rows)
    scores = np.where(np.arange(n_rows) % 400, 30 + 40 * full.yhat, 0)
    assert withheld(audit(full.assign(yhat=scores), threshold=0.5))
    assert not withheld(audit(full.assign(yhat=scores), threshold=50))


def test_a_rare_but_real_flag_is_judged():
    _, full = holey(20_000)
    assert not withheld(audit(full.assign(yhat=full.yhat * (full.z > 2.6))))


def test_a_giveaway_of_a_rare_outcome():
    _, full = holey(900)
    rare = 1 * (full.z > 1.65)
    leak = rare.mask(rare.index.isin(rare.index[rare == 0][:4]), 1)
    assert withheld(fm.audit(full[["x", "sex"]].assign(y=rare, leak=leak), "y", "sex"))


def test_cuts_given_one_by_one_all_count(cli):
    holey()[1].to_csv("data.csv", index=False)
    cli("report", "data.csv", *FLAGS[1:5], "--group", "x", "--cut", "x=-1", "--cut", "x=1")
    assert fm.load_run(1).rates.level.nunique() == 3
