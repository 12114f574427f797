import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairmiss_stats as fm


def test_long_form_holds_the_original_and_each_completion(mixed):
    frame = mixed(50, 0.1).drop(columns="thing")
    long = fm.impute(frame, m=2, seed=3, iterations=2)
    assert list(long.columns) == [".imp", ".id", *frame.columns]
    parts = [part.drop(columns=[".imp", ".id"]).set_axis(frame.index) for _, part in long.groupby(".imp")]
    assert parts[0].equals(frame) and not parts[1].equals(parts[2])
    assert parts[1].equals(fm.impute(frame, seed=3, iterations=2))
    assert list(long[".id"]) == 3 * list(range(1, 51))


def test_excluded_columns_are_neither_filled_nor_read(mixed):
    frame = mixed(60, 0.1)[["x", "small", "grade"]]
    with pytest.warns(fm.FairmissWarning, match="'small' is left out"):
        filled = fm.impute(frame, "knn", exclude=["small"])
    assert filled["small"].equals(frame["small"])
    assert filled[["x", "grade"]].equals(fm.impute(frame[["x", "grade"]], "knn"))


def test_mice_reads_the_long_file(cli, mixed, rscript):
    frame = mixed(80, 0.15)[["x", "count", "grade", "flag"]]
    frame.to_csv("d.csv", index=False)
    cli("impute", "d.csv", "-m", 3, "--out", "long.csv")
    printed = rscript(
        """
        imputed <- mice::as.mids(read.csv(commandArgs(TRUE), stringsAsFactors = TRUE))
        pooled <- mice::pool(with(imputed, lm(x ~ 1)))
        cat(imputed$m, imputed$nmis, anyNA(mice::complete(imputed, 2)) + 0, pooled$pooled$estimate)
        """,
        "long.csv",
    )
    expected = [3, *frame.isna().sum(), 0, pd.read_csv("long.csv").query("`.imp` > 0")["x"].mean()]
    np.testing.assert_allclose(np.array(printed.split(), dtype=float), expected, rtol=1e-5)


def test_a_thousand_imputations_is_the_limit():
    frame = pd.DataFrame({"x": [1.0, 2.0, 3.0, 4.0]})
    assert fm.impute(frame, m=1000)[".imp"].max() == 1000
    with pytest.raises(fm.FairmissError, match="1,001 imputations is past the limit of 1,000"):
        fm.impute(frame, m=1001)


def test_too_many_imputations_are_refused_before_the_data_is_read(cli):
    assert "limit of 1,000" in cli("impute", "absent.csv", "-m", 1001, exit_code=2).stderr
    with pytest.raises(fm.FairmissError, match="limit of 1,000"):
        fm.impute("absent.csv", m=1001)


def test_compiled_imputers_run_where_nothing_can_be_cached(mixed, tmp_path):
    # Permissions do not stop root, but nobody can make a folder where a file is.
    package = tmp_path / "fairmiss_stats"
    shutil.copytree(Path(fm.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for blocked in (package / "imputers" / "__pycache__", tmp_path / "home"):
        blocked.touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home"))
    frame = mixed(60, 0.1)[["x", "small"]]
    frame.to_pickle(tmp_path / "holes.pickle")
    script = """
import pandas as pd, fairmiss_stats as fm
fm.KnnImputer()  # the cache is sought as a module loads
fm.impute(pd.read_pickle("holes.pickle"), "missforest").to_pickle("filled.pickle")
print(fm.__file__)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | homes, capture_output=True, text=True
    )
    assert (done.stderr, done.stdout.strip()) == ("", str(package / "__init__.py"))
    pd.testing.assert_frame_equal(pd.read_pickle(tmp_path / "filled.pickle"), fm.impute(frame, "missforest"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--imputer", "knn", "-m", 5], "no proper draws"),
        (["-m", 1001], "1,001 imputations is past the limit of 1,000"),
        (["--imputer", "forest"], "Did you mean 'missforest'"),
        (["--exclude", "xx"], "no column 'xx'"),
        (["--out", "d.csv"], "d.csv"),
    ],
)
def test_mistakes_exit_2(cli, mixed, arguments, message):
    mixed(30, 0.1)[["x", "grade"]].to_csv("d.csv", index=False)
    assert message in cli("impute", "d.csv", *arguments, exit_code=2).stderr
