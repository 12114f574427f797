"""Tables whose values must not drift. `python -m tests.auditing.test_golden` writes them again."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.auditing.helpers import audit, holey

GOLDEN = Path(__file__).with_name("golden.csv")
KEYS = ["table", "metric", "level", "estimator"]
CASES = {
    "complete": lambda: audit(holey(levels="FMX")[1]),
    "predictions lost": lambda: audit(holey(n=3000)[0]),
    "outcomes lost": lambda: audit(holey(n=3000, lost=("y",))[0]),
    "groups lost": lambda: audit(holey(n=3000, lost=("sex",))[0]),
    "regression": lambda: audit(holey(n=3000, lost=("y",), regression=True)[0], outcome_range=(-9, 9)),
    "survey": lambda: audit(
        holey(n=3000)[0].assign(w=np.arange(3000) % 3 + 1, layer=np.arange(3000) % 4, psu=np.arange(3000) % 100),
        weights="w",
        strata="layer",
        cluster="psu",
        covariates=["x", "z", "site", "y"],
    ),
}


def values(result):
    """Estimates with their standard errors, and bounds with their two ends."""
    ends = {"low": "first", "high": "second", "estimate": "first", "std_error": "second", "method": "estimator"}
    tables = {
        "gaps": result.gaps,
        "bounds": result.bounds.query("method == 'worst_case'"),
        "sensitivity": result.sensitivity.query("gamma == 2").assign(method="aipw"),
    }
    named = [table.rename(columns=ends).assign(table=name) for name, table in tables.items()]
    return pd.concat(named)[[*KEYS, "first", "second"]]


@pytest.mark.parametrize("case", CASES)
def test_tables_keep_their_values(case):
    golden = pd.read_csv(GOLDEN).query("case == @case")
    both = golden.merge(values(CASES[case]()), on=KEYS, how="left", suffixes=("", "_now"))
    if case == "outcomes lost":
        # The golden selection rates took rows with no outcome for unusable.
        both = both.query("metric != 'selection_rate' or estimator in ('complete_case', 'worst_case')")
    errors = both.metric.map(golden.query("table == 'gaps'").groupby("metric").second.max())
    # What rests on the adaptive models may move within their noise.
    allowed = np.where((both.estimator == "aipw") & (case != "complete"), 0.5 * errors, 1e-8)
    assert len(both) > 10
    for end in ("first", "second"):
        assert ((both[end] - both[f"{end}_now"]).abs() <= allowed).all()


if __name__ == "__main__":
    pd.concat(values(make()).assign(case=case) for case, make in CASES.items()).round(10).to_csv(GOLDEN, index=False)
