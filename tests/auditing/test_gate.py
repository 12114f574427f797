"""`--fail-on` and `--label`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairmiss_stats as fm
from tests.auditing.helpers import audit, holey, one

COMMAND = ["report", "table.csv", "--outcome", "y", "--prediction", "yhat", "--group", "sex"]


def table(first, second, scale=1):
    """Each group's true positives, false negatives, false positives and true negatives."""
    cells = pd.DataFrame({"sex": [*"FFFFMMMM"], "y": [1, 1, 0, 0] * 2, "yhat": [1, 0] * 4})
    return cells.loc[cells.index.repeat(scale * np.array([*first, *second]))].reset_index(drop=True)


def failures(frame, fail_on, **options):
    try:
        audit(frame, fail_on=fail_on, **options)
    except fm.GateError as error:
        assert len(error.audit.gaps)
        return error.failures
    return {}


def test_a_verdict_fails_at_its_own_level_and_at_a_stricter_one():
    alike = (40, 10, 10, 40), (40, 10, 10, 40)
    assert failures(table(*alike, 100), "undetermined") == failures(table(*alike), "outside") == {}
    assert set(failures(table(*alike), "undetermined").values()) == {"undetermined"}
    unequal = table((30, 20, 20, 30), (40, 10, 10, 40), 100)
    assert failures(unequal, "undetermined", criterion="equal_opportunity") == {"equal_opportunity": "outside"}
    assert failures(unequal, "undetermined", criterion=["demographic_parity"]) == {}


def test_a_failing_impact_ratio_counts():
    frame = table((2, 8, 0, 90), (5, 5, 0, 90), 100)
    assert one(audit(frame).parity, criterion="demographic_parity", estimator="aipw")["verdict"] == "within"
    assert failures(frame, "outside", criterion="demographic_parity") == {"demographic_parity": "outside"}


def test_hiding_a_group_does_not_open_the_gate():
    frame = table((10, 40, 10, 40), (400, 100, 100, 400))
    assert failures(frame, "outside", min_cell=200, criterion="equal_opportunity") == {"equal_opportunity": "outside"}


@pytest.mark.filterwarnings("ignore::fairmiss_stats.FairmissWarning")
@pytest.mark.parametrize("cells", [((0, 50, 0, 50), (0, 50, 0, 50)), ((4, 1, 1, 4), (40, 10, 10, 40))])
def test_withheld_verdicts_and_thin_groups_do_not_pass(cells):
    assert list(failures(table(*cells), "outside").values()) == ["not judged"] * 5


def test_probable_groups_are_judged_by_their_bounds():
    frame = table((10, 40, 10, 40), (40, 10, 40, 10), 20)
    frame["p"] = np.where(frame.pop("sex") == "F", 0.95, 0.05)
    options = {"group": None, "group_probabilities": {"F": "p"}, "criterion": "demographic_parity"}
    assert failures(frame, "outside", **options) == {"demographic_parity": "outside"}
    assert failures(frame.assign(p=frame["p"].clip(0.4, 0.6)), "outside", **options) == {}


def test_a_score_without_a_threshold_is_judged_by_its_auc():
    frame = holey()[1]
    frame["yhat"] = 50 + 10 * frame["x"] + 30 * frame["y"] * (frame["sex"] == "M")
    assert failures(frame, "outside") == {"auc": "outside"}
    with pytest.raises(fm.FairmissError, match="only with `threshold`"):
        audit(frame, fail_on="outside", criterion="equalized_odds")


@pytest.mark.parametrize(
    ("regression", "options", "message"),
    [
        (True, {"fail_on": "outside"}, "`tolerance`"),
        (False, {"fail_on": "within"}, "'outside', 'undetermined'"),
        (False, {"criterion": "equalized_odds"}, "Give `fail_on`"),
        (False, {"fail_on": "outside", "criterion": "equalised_odds"}, "Did you mean 'equalized_odds'"),
        (False, {"fail_on": "outside", "criterion": "auc"}, "no criterion"),
        (False, {"label": " "}, "one line"),
    ],
)
def test_refusals(regression, options, message):
    with pytest.raises(fm.FairmissError, match=message):
        audit(holey(regression=regression)[1], **options)


def test_the_command_exits_with_3_after_storing_and_writing_a_labelled_run(cli):
    table((30, 20, 20, 30), (40, 10, 10, 40), 100).to_csv("table.csv", index=False)
    failed = cli(*COMMAND, "--fail-on", "outside", "--label", "<b>May</b>", "--out", "may.html", exit_code=3)
    assert "equal_opportunity is outside" in failed.stderr and "demographic_parity" not in failed.stderr
    assert "(&lt;b&gt;May&lt;/b&gt;)</h1>" in Path("may.html").read_text()
    assert fm.query("SELECT label FROM runs")["label"].tolist() == ["<b>May</b>"]
    cli("report", "--run", 1, "--fail-on", "outside", "--out", "may.json", exit_code=3)
    assert json.loads(Path("may.json").read_text())["label"] == "<b>May</b>"
    assert "passed" in cli("report", "--run", 1, "--fail-on", "outside", "--criterion", "demographic_parity").stderr
    assert "gate" not in cli("report", "--run", 1).stderr
