"""Options are taken as Python, R and the command line give them, and a refusal says what was wanted and given."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import fairmiss_stats as fm
from fairmiss_stats.auditing.options import AuditOptions
from fairmiss_stats.base.language import speaking

FRAME = pd.DataFrame({"u": [1.0, 2, None, 4], "v": [1.0, None, 3, 5]})


@pytest.mark.parametrize(
    ("option", "given", "meant"),
    [
        ("imputations", 5.0, 5),
        ("seed", np.int64(2**62 + 1), 2**62 + 1),
        ("tolerance", np.float32(0.25), 0.25),
        ("tolerance", 0, 0.0),
        ("threshold", " Median", "median"),
        ("threshold", "1e-2", 0.01),
        ("group", ("sex", 0, "sex"), ["sex", 0]),
        ("features", pd.Index([3, 1]), [3, 1]),
        ("positive", True, [True]),
        ("cuts", {0: "25", "age": np.array([25, 45])}, {0: [25.0], "age": [25.0, 45.0]}),
        ("outcome_range", ["0", " 100"], [0.0, 100.0]),
        ("label", 2026, "2026"),
    ],
)
def test_an_option_keeps_its_meaning(option, given, meant):
    assert repr(getattr(AuditOptions.of(**{option: given}), option)) == repr(meant)


@pytest.mark.parametrize(
    ("option", "given", "message"),
    [
        ("seed", True, "--seed takes a whole number from 0 to .*, not True"),
        ("tolerance", np.False_, "--tolerance takes a number of 0 or more, not False"),
        ("horizon", float("inf"), "--horizon takes a number of 0 or more, not inf"),
        ("imputations", 2.5, "--imputations takes a whole number from 2 to 1,000, not 2.5"),
        ("threshold", "mean", "--threshold takes a number or 'median', not 'mean'"),
        ("cuts", {"age": [25, "old"]}, "--cut takes a number, not 'old'"),
        ("cuts", {"age": []}, "--cut takes at least one number"),
        ("cuts", [25], r'such as \{"age": \[25, 45\]\}, not \[25\]'),
        ("tolerances", {"auc": -1}, "--tolerance-for takes a number of 0 or more, not -1"),
        ("outcome_range", [9, 0], r"the lower first, such as 0,100, not \[9, 0\]"),
        ("lower_is_positive", "no", "takes true or false, not 'no'"),
        ("engine", "rmice", "Did you mean 'r-mice'"),
    ],
)
def test_a_refusal_names_the_option_what_it_takes_and_what_was_given(option, given, message):
    with speaking("shell"), pytest.raises(fm.FairmissError, match=message):
        AuditOptions.of(**{option: given})


def test_masks_and_imputers_take_whole_floats_but_no_truth_value():
    assert fm.ampute(FRAME, "mcar", np.float32(0.5), seed=3.0).seed == 3
    assert fm.impute(FRAME, m=2.0, iterations=2.0).equals(fm.impute(FRAME, m=2, iterations=2))
    for call in (
        lambda: fm.ampute(FRAME, "mcar", True),
        lambda: fm.ampute(FRAME.dropna(), "logistic", 0.3, columns="u", coefficients={"v": True}),
        lambda: fm.impute(FRAME, m=True),
        lambda: fm.MiceImputer(True).fit(FRAME),
    ):
        with pytest.raises(fm.FairmissError, match=r"takes a (whole )?number.*, not True"):
            call()


def test_help_loads_no_validator():
    code = """
import sys
from fairmiss_stats.cli import main
for command in [], *([name] for name in main.list_commands(None)):
    main([*command, "--help"], standalone_mode=False)
assert not {"pydantic", "pydantic_core"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True, stdout=subprocess.DEVNULL)
