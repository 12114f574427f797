"""Selective labels, and the bounds under --unseen-rate: against brute force, a known truth and the bootstrap."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairmiss_stats as fm
from benchmarks.selective import World
from fairmiss_stats.auditing.analysis import Analysis
from fairmiss_stats.auditing.options import AuditOptions
from fairmiss_stats.bounds.one_sided import MonotoneSelection
from fairmiss_stats.bounds.one_sided_interval import SampledEnds
from fairmiss_stats.metrics import FAMILIES

FAMILY = FAMILIES["classification"]
ROLES = {"outcome": "y", "prediction": "yhat", "group": "g", "reference": "B"}
LOANS = Path(__file__).parents[1] / "inputs" / "outcome_only_if_approved.csv"
LOAN_ROLES = {"outcome": "repaid", "prediction": "approved", "group": "sex"}


def method(table, name):
    return table[table["method"] == name].set_index("metric")


def said(audit):
    return " ".join(repr(audit).split())


def selective(audit):
    return audit.run.facts["targets"]["complete_data"]["selective"]


def meets(y, yhat, g, seen, w, side):
    for group, predicted in product((0, 1), repeat=2):
        cell = (g == group) & (yhat == predicted)
        pool = seen & (cell if (cell & seen).any() else g == group)
        if pool.any() and (unseen := cell & ~seen).any():
            excess = np.average(y[unseen], weights=w[unseen]) - np.average(y[pool], weights=w[pool])
            if (excess if side == "lower" else -excess) > 1e-12:
                return False
    return True


def brute_force(values, w, side):
    """The rates (fillings x groups x metrics) of every filling that meets the assumption."""
    holes, found = np.isnan(values), []
    for filling in product((0, 1), repeat=holes.sum()):
        filled = values.copy()
        filled[holes] = filling
        if meets(*filled, ~holes[0], w, side):
            found.append(FAMILY.rates(FAMILY.totals(*filled, 2, w)))
    return np.array(found)


def small_table(seed, other_holes):
    rng = np.random.default_rng(seed)
    values = rng.integers(2, size=(3, 16)).astype(float)
    values[:, :2] = [0, 1]
    shut_out = np.flatnonzero(values[1, 2:] == seed % 2)[:7] if seed % 3 else rng.permutation(14)[:6]
    values[0, 2 + shut_out[: 7 - other_holes]] = np.nan
    values[rng.integers(1, 3, other_holes), rng.integers(2, 16, other_holes)] = np.nan
    frame = pd.DataFrame({"y": values[0], "yhat": values[1], "g": pd.Series(values[2]).map({0: "A", 1: "B"})})
    return values, frame.assign(w=rng.uniform(0.5, 3, 16))


@pytest.mark.parametrize("side", ["lower", "higher"])
@pytest.mark.parametrize(("other_holes", "weights"), [(0, None), (3, None), (0, "w"), (2, "w")])
def test_bounds_are_those_of_brute_force_or_hold_them(side, other_holes, weights):
    for seed in range(15):
        values, frame = small_table(seed, other_holes)
        rates = brute_force(values, frame["w"].to_numpy() if weights else np.ones(16), side)
        audit = fm.audit(frame, **ROLES, unseen_rate=side, weights=weights, estimators="complete_case")
        for table, compare in ((audit.bounds, np.subtract), (audit.ratio_bounds, np.divide)):
            with np.errstate(divide="ignore", invalid="ignore"):
                low, high = (each.reduce(compare(rates[:, 0], rates[:, 1])) for each in (np.fmin, np.fmax))
            found, worst = method(table, "one_sided"), method(table, "worst_case")
            assert not ((found["low"] < worst["low"] - 1e-12) | (found["high"] > worst["high"] + 1e-12)).any()
            if other_holes or weights:
                assert ((found["low"] <= low + 1e-12) & (found["high"] >= high - 1e-12))[~np.isnan(low)].all()
            else:
                np.testing.assert_allclose(found[["low", "high"]].T, [low, high], atol=1e-12)


def test_the_refused_are_capped_by_the_approved():
    frame = pd.read_csv(LOANS)
    rate = frame.groupby("sex")["repaid"].mean()
    refused = frame[frame["approved"] == 0].groupby("sex").size()
    most = np.floor(rate * refused) / refused
    npv = method(fm.audit(frame, **LOAN_ROLES, reference="M", unseen_rate="lower").bounds, "one_sided").loc["npv"]
    assert (npv["low"], npv["high"]) == pytest.approx((-most["F"], most["M"]))


def test_relabelling_the_outcome_swaps_the_two_words():
    frame = World("earlier", "inside", 600).draw(np.random.default_rng(0), 600)[0]
    flipped = frame.assign(y=1 - frame["y"], yhat=1 - frame["yhat"])
    lower = fm.audit(frame, **ROLES, unseen_rate="lower").one_sided.set_index("metric")
    higher = fm.audit(flipped, **ROLES, unseen_rate="higher").one_sided.set_index("metric")
    ends = ["low", "high", "conf_low", "conf_high"]
    np.testing.assert_allclose(lower.loc[["accuracy", "ppv"], ends], higher.loc[["accuracy", "npv"], ends])


def test_variances_are_the_bootstrap_s():
    rng = np.random.default_rng(1)
    frame = World("earlier", "inside", 3000, "holes").draw(rng, 3000)[0]

    def selection(rows):
        return MonotoneSelection(Analysis(rows, AuditOptions.of(**ROLES)).targets[0].sample, 1)

    again = (selection(frame.iloc[rng.integers(3000, size=3000)].reset_index(drop=True)) for _ in range(250))
    spread = np.std([[each.end(sign, each.caps).values for sign in (-1, 1)] for each in again], axis=0)
    errors = np.sqrt(np.einsum("gsgsm->sgm", SampledEnds(selection(frame))._covariance))
    np.testing.assert_allclose(errors, spread, rtol=0.15)


@pytest.mark.parametrize("world", [World("model", "corner", 1000, "survey"), World("earlier", "edge", 300)], ids=str)
def test_limits_cover_the_truth(world):
    covered = world.covered(40, population=500_000).drop(columns=["selection_rate", "ppv"])
    assert covered.notna().all(axis=None)
    assert covered.mean(axis=None) >= 0.95


def test_a_cap_from_a_few_alike_rows_is_not_taken_as_certain():
    cells = [(0, 0.0, 3), (0, np.nan, 12), (1, 1.0, 60), (1, 0.0, 20)]
    frame = pd.DataFrame([(g, p, y) for g in "AB" for p, y, n in cells for _ in range(n)], columns=["g", "yhat", "y"])
    npv = fm.audit(frame, **ROLES, unseen_rate="lower").one_sided.set_index("metric").loc["npv"]
    assert npv["low"] == npv["high"] == 0
    # Three negatives allow a rate of 56%, in four fifths of the class.
    assert npv["conf_high"] > 0.56 * 0.8


def test_the_first_screen_says_what_is_known_in_place_of_overlap_warnings():
    audit = fm.audit(LOANS, **LOAN_ROLES)
    assert selective(audit) == {"unseen_class": 0, "column": None, "never": True}
    assert "the selection rate and positive predictive value are known; every other rate can only" in said(audit)
    assert "unseen_rate='lower' if repaid = 1 is the good outcome" in said(audit)
    assert "Overlap fails" not in said(audit)
    assert "one_sided" not in [*audit.table_names(), *audit.bounds["method"]]
    assumed = fm.audit(LOANS, **LOAN_ROLES, unseen_rate="lower")
    for name in ("gaps", "parity"):
        pd.testing.assert_frame_equal(audit.table(name), assumed.table(name))


def test_a_risk_flag_and_an_earlier_policy_are_recognised():
    frame = World("model", "inside", 0).draw(np.random.default_rng(0), 2000)[0]
    flagged = fm.audit(frame.assign(yhat=1 - frame["yhat"]), **ROLES)
    assert "only for people predicted negative. So the selection rate and negative predictive" in said(flagged)
    frame = World("earlier", "inside", 0).draw(np.random.default_rng(0), 2000)[0]
    earlier = fm.audit(frame.assign(old=np.where(frame["y"].isna(), "turned down", "granted")), **ROLES)
    assert selective(earlier) == {"unseen_class": None, "column": "old", "never": True}
    assert "turned down" not in earlier.to_html() + earlier.to_json()
    assert selective(fm.audit(frame, **ROLES)) is None


@pytest.mark.parametrize(("exceptions", "expected"), [(0.005, True), (0.03, False)])
def test_a_few_exceptions_leave_it_selective(exceptions, expected):
    frame, full = World("model", "inside", 0).draw(np.random.default_rng(0), 5000)
    refused = frame.index[frame["yhat"] == 0]
    frame.loc[refused[: int(exceptions * len(refused))], "y"] = full["y"]
    assert ("seen almost only for people predicted positive" in said(fm.audit(frame, **ROLES))) == expected


def test_a_rare_value_that_is_unseen_by_chance_is_no_selection():
    frame = World("earlier", "inside", 0).draw(np.random.default_rng(0), 200)[0]
    frame["rare"] = frame.index.isin(frame.index[frame["y"].isna()][:6])
    assert selective(fm.audit(frame, **ROLES)) is None


def test_what_the_assumption_settles_is_said_and_stored(tmp_path):
    cells = {"A": (100, 400, 500), "B": (100, 100, 800)}
    rows = [
        (g, *cell)
        for g, sizes in cells.items()
        for cell, n in zip([(0, np.nan), (1, 1), (1, 0)], sizes, strict=True)
        for _ in range(n)
    ]
    audit = fm.audit(pd.DataFrame(rows, columns=["g", "yhat", "y"]), **ROLES, unseen_rate="lower")
    assert "Assuming that y = 1 is no more common where it is unseen, the gap in accuracy" in said(audit)
    assert "is outside the tolerance (95% limits" in said(audit)
    run_id = audit.save(db := tmp_path / "store.duckdb")
    stored = fm.load_run(run_id, db=db)
    pd.testing.assert_frame_equal(stored.one_sided, audit.one_sided)
    assert said(stored) == said(audit)


def test_a_learner_s_splits_stay_inside_the_worst_case():
    rng = np.random.default_rng(0)
    x = rng.normal(size=400)
    y = np.where(x + rng.normal(size=400) > -0.5, x + rng.normal(size=400) > 0, np.nan)
    frame = pd.DataFrame({"x": x, "y": y, "g": rng.choice(["A", "B"], 400)})
    audit = fm.audit(frame, outcome="y", group="g", unseen_rate="lower")
    found, worst = audit.one_sided.set_index("metric"), method(audit.bounds, "worst_case")
    worst = worst.loc[found.index]
    assert "each split" in found["assumes"].iloc[0]
    assert ((worst["low"] <= found["low"]) & (found["high"] <= worst["high"])).all()
    assert ((found["conf_low"] < found["low"]) & (found["high"] < found["conf_high"])).all()
    assert found.loc["accuracy", "high"] < worst.loc["accuracy", "high"]


def test_small_cells_are_hidden():
    frame = pd.read_csv(LOANS)
    few = pd.DataFrame({"sex": "X", "approved": [1, 1, 1] + [0] * 40, "repaid": [1, 0, 1] + [np.nan] * 40})
    audit = fm.audit(pd.concat([frame, few], ignore_index=True), **LOAN_ROLES, unseen_rate="lower")
    tables = json.loads(audit.to_json())["tables"]
    for name in ("one_sided", "bounds"):
        rows = pd.DataFrame(tables[name]).query("metric == 'npv' and assumes.str.contains('predicted class')")
        assert rows.set_index("level")["low"].isna().to_dict() == {"F": False, "X": True}


def test_it_needs_an_outcome_with_classes():
    frame = pd.DataFrame({"y": np.arange(40.0), "yhat": np.arange(40.0), "g": ["A", "B"] * 20})
    with pytest.raises(fm.FairmissError, match="'y' is numeric"):
        fm.audit(frame, **ROLES, unseen_rate="lower")
    with pytest.raises(fm.FairmissError, match="Name `outcome`"):
        fm.audit(frame.assign(yhat=[0, 0, 1, 1] * 10), prediction="yhat", group="g", unseen_rate="lower")
