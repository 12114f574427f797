"""--time and --horizon, against product limits, known truths and public cohorts. R's are in another file."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import fairmiss_stats as fm
from benchmarks import censoring as simulation
from fairmiss_stats.auditing.follow_up_columns import signs_of_censoring
from fairmiss_stats.auditing.options import AuditOptions
from fairmiss_stats.auditing.roles import assign_roles
from fairmiss_stats.base.errors import FairmissError

pytestmark = pytest.mark.filterwarnings("ignore::fairmiss_stats.FairmissWarning")
HORIZON = simulation.HORIZON


def cohort(case="informative", n_rows=600, seed=1):
    frame, _ = simulation.cohort(case, n_rows, seed)
    return frame.assign(flag=1 * (frame.pop("risk") >= 0.4))


def audit(frame, outcome="status", **options):
    return fm.audit(frame, outcome, "group", "flag", **{"time": "time", "horizon": HORIZON} | options)


def rates(result, estimator="aipw"):
    return result.rates[result.rates.estimator == estimator].set_index(["metric", "level"]).sort_index()


def cut_at_horizon(time, event, horizon=HORIZON):
    return np.select([event & (time <= horizon), time >= horizon], [1, 0], np.nan)


def aalen_johansen(rows):
    risk, free = 0.0, 1.0
    for time in np.unique(rows.time[rows.time <= HORIZON]):
        at_risk, ending = (rows.time >= time).sum(), rows.status[rows.time == time]
        risk += free * (ending == 1).sum() / at_risk
        free *= 1 - (ending > 0).sum() / at_risk
    return risk


@pytest.mark.parametrize("tied", [False, True])
def test_with_no_covariates_ipw_is_aalen_johansen(tied):
    frame = cohort("competing events", 400)
    frame["time"] = np.ceil(frame.time) if tied else frame.time
    found = rates(audit(frame, positive=1, covariates=[], estimators="ipw"), "ipw").estimate
    for (level, flag), rows in frame.groupby(["group", "flag"]):
        risk = found["ppv", level] if flag else 1 - found["npv", level]
        assert risk == pytest.approx(aalen_johansen(rows), rel=1e-9)


def errors_in_standard_errors(case, n_rows):
    found = simulation.rates(case, n_rows, 3, ["aipw"]).merge(simulation.truth(case, 200_000).reset_index())
    assert len(found) == 10
    return ((found.estimate - found.truth) / found.std_error).abs().max(skipna=False)


@pytest.mark.parametrize("case", [case for case in simulation.CASES if case != "both wrong"])
def test_aipw_finds_the_truth(case):
    assert errors_in_standard_errors(case, 12_000) < 3.3


def test_aipw_needs_one_of_its_models():
    assert errors_in_standard_errors("both wrong", 12_000) > 5


def test_ledger_and_report_speak_of_censoring():
    frame = cohort("competing events")
    frame.loc[:9, "time"] = np.nan
    result = audit(frame, positive=1)
    counts = result.ledger.groupby("reason").n_rows.sum()
    assert counts["censored"] == ((frame.status == 0) & (frame.time < HORIZON)).sum()
    assert counts["outcome unknown"] == 10
    text = " ".join(repr(result).split())
    assert "status at time = 4 by group" in text
    assert "A competing event (2) counts as a negative outcome" in text


def test_sensitivity_bounds_grow_from_the_estimate():
    frame = cohort(n_rows=1500)
    result = audit(frame.assign(group=frame.group.mask(frame.index % 10 == 0)))
    curve = result.sensitivity.query("metric == 'ppv'")
    gap = result.gaps.query("metric == 'ppv' and estimator == 'aipw'").estimate.item()
    assert (curve.low.iloc[0], curve.high.iloc[0]) == pytest.approx((gap, gap))
    assert curve.low.is_monotonic_decreasing
    assert curve.high.is_monotonic_increasing
    assert curve.low.iloc[-1] < gap < curve.high.iloc[-1]


@pytest.mark.parametrize(
    ("codes", "options"),
    [((False, True), {}), (("alive", "dead"), {}), (("Censored", "relapse"), {}), ((1, 2), {"positive": 2})],
)
def test_codings_of_the_status_agree(codes, options):
    frame, plain = cohort(n_rows=200), {"estimators": "ipw", "covariates": []}
    recoded = frame.assign(status=frame.status.map(dict(enumerate(codes))))
    np.testing.assert_allclose(audit(recoded, **options, **plain).rates.estimate, audit(frame, **plain).rates.estimate)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"horizon": None}, "needs a `horizon`"),
        ({}, {"time": None}, "needs `time`"),
        ({}, {"horizon": 40}, "Give a `horizon` of at most"),
        ({}, {"covariates": ["time"]}, "not known at baseline"),
        ({}, {"estimators": "mi"}, "mi estimator"),
        ({}, {"propensity": "logistic"}, "`propensity`"),
        ({}, {"rehearse": 5}, "`rehearse`"),
        ({"time": lambda d: d.time - 1}, {}, "negative in"),
        ({"time": lambda d: pd.to_datetime(d.time, unit="D")}, {}, "dates"),
        ({"status": lambda d: d.status + 1}, {}, "R's coding"),
        ({"status": lambda d: d.status * (1 + (d.x > 0))}, {}, "Name the event with `positive`"),
    ],
)
def test_refusals(change, options, message):
    with pytest.raises(FairmissError, match=message):
        audit(cohort().assign(**change), **options)


def test_counts_are_people():
    frame = cohort("yearly visits")[["group", "flag", "time", "status"]]
    counted = audit(frame.value_counts().reset_index(), count="count", estimators="ipw")
    np.testing.assert_allclose(counted.rates.estimate, audit(frame, estimators="ipw").rates.estimate)


def test_a_learner_is_not_misled_by_the_uncensored_rows():
    rng = np.random.default_rng(0)
    event, lost = rng.exponential(10, 3000), rng.exponential(4, 3000)
    frame = pd.DataFrame({"group": rng.choice(["a", "b"], 3000), "x": rng.normal(size=3000)})
    frame = frame.assign(time=np.minimum(event, lost), status=event < lost)
    result = fm.audit(frame, "status", "group", time="time", horizon=4, learner="logistic", estimators="ipw")
    # Unweighted, it would predict about 47% for a risk of 33%.
    np.testing.assert_allclose(rates(result, "ipw").estimate["observed_expected"], 1, atol=0.1)


def test_empty_outcomes_that_are_censored_get_no_interval_until_the_time_is_named():
    frame = cohort()
    cut = frame.assign(status=cut_at_horizon(frame.time, frame.status == 1))
    result = audit(cut, time=None, horizon=None)
    assert "time='time' horizon=T" in " ".join(repr(result).split())
    needs_outcome = result.gaps.metric != "selection_rate"
    assert result.gaps.conf_low.isna().equals(needs_outcome)
    assert set(result.gaps.status[needs_outcome]) == {"ambiguous"}
    np.testing.assert_allclose(*(audit(each, estimators="ipw").rates.estimate for each in (cut, frame)))


@pytest.mark.parametrize("estimator", ["aipw", "complete_case"])
def test_censored_outcomes_give_no_curve_and_no_change_from_a_baseline(estimator):
    frame, _ = simulation.cohort("informative", 600, 1)
    cut = frame.assign(status=cut_at_horizon(frame.time, frame.status == 1), old=frame.risk**2)
    result = fm.audit(cut, "status", "group", "risk", baseline="old", estimators=estimator)
    assert len(result.calibration) and result.calibration.observed.isna().all()
    for table in (result.thresholds, result.threshold_gaps, result.changes):
        assert table.conf_low.isna().equals(table.metric != "selection_rate")
    assert "look like censoring" in result.to_markdown()


@pytest.mark.parametrize("seed", range(3))
def test_late_entry_is_told_from_a_strong_predictor(seed):
    rng = np.random.default_rng(seed)
    x, event, draws = rng.uniform(0, 6, 3000), rng.exponential(12, 3000), rng.random((2, 3000))
    table = pd.DataFrame({"x": x})
    assert signs_of_censoring(table, ["x"], cut_at_horizon(np.minimum(event, 8 - x), event < 8 - x))
    for slope in (0, 1, 3, 10):
        for seen in (0.2, 0.8, expit(x - 3), expit(3 - x), np.where(x > 4, 0.1, 0.9)):
            outcome = np.where(draws[0] < seen, draws[1] < expit(slope * (x - 3)), np.nan)
            assert signs_of_censoring(table, ["x"], outcome) is None


def test_flchain_at_twelve_years(shared_data):
    frame = pd.read_csv(shared_data / "flchain.csv").assign(old=lambda d: 1 * (d.age >= 68))
    result = fm.audit(frame, "death", "sex", "old", time="futime", horizon=4383, covariates=[])
    for estimator in ("ipw", "aipw"):
        assert rates(result, estimator).estimate["tpr", "F"] == pytest.approx(0.769, abs=0.001)
    cut = frame[["sex", "old", "sample.yr"]].assign(y=cut_at_horizon(frame.futime, frame.death == 1, 4383))
    assert "look like censoring: past some value of 'sample.yr'" in " ".join(
        repr(fm.audit(cut, "y", "sex", "old")).split()
    )


@pytest.mark.parametrize("seed", range(5))
def test_censoring_is_noticed_among_other_holes_and_a_strong_predictor_is_not_taken_for_it(seed):
    rng, n = np.random.default_rng(seed), 2000
    event, leaving, lost = rng.exponential(25, n), rng.exponential(150, n), rng.random(n) < 0.08
    times = pd.DataFrame({"days": np.minimum(event, leaving)})
    outcome = np.where(lost, np.nan, event <= 5)
    censored = np.where(leaving < np.minimum(event, 5), np.nan, outcome)
    assert "--time days" in signs_of_censoring(times, ["days"], censored)
    assert signs_of_censoring(pd.DataFrame({"days": event}), ["days"], outcome) is None
    marker = rng.uniform(0, 10, n)
    verified = np.where(rng.random(n) < 0.3 + 0.06 * marker, rng.logistic(size=n) < 4 * (marker - 5), np.nan)
    assert signs_of_censoring(pd.DataFrame({"marker": marker}), ["marker"], verified) is None


def test_a_horizon_in_other_units_than_the_times_is_doubted(shared_data):
    rows, roles = pd.read_csv(shared_data / "flchain.csv"), {"outcome": "death", "time": "futime", "group": "sex"}
    notes = {horizon: assign_roles(rows, AuditOptions.of(horizon=horizon, **roles)).notes for horizon in (5, 365)}
    assert "units of the times" in str(notes[5]) and not notes[365]


@pytest.mark.parametrize(
    ("name", "roles", "later"),
    [
        ("rotterdam", {"outcome": "death", "time": "dtime", "group": "meno"}, {"rtime", "recur"}),
        ("rotterdam", {"outcome": "recur", "time": "rtime", "group": "meno"}, {"dtime", "death"}),
        ("flchain", {"outcome": "death", "time": "futime", "group": "sex"}, {"chapter"}),
    ],
)
def test_columns_written_during_follow_up_are_left_out(shared_data, name, roles, later):
    options = AuditOptions.of(horizon=1826, **roles)
    table = assign_roles(pd.read_csv(shared_data / f"{name}.csv"), options)
    assert set(table.written_later) == later
    assert {roles["time"], *later}.isdisjoint(table.features)


@pytest.mark.parametrize(("lost", "some_status_too"), [(0, False), (1, False), (0, True)])
def test_times_may_be_missing_for_one_status(lost, some_status_too):
    frame, rng = cohort(n_rows=4000), np.random.default_rng(0)
    holey = frame.assign(time=frame.time.mask((frame.status == lost) & (rng.random(4000) < 0.5)))
    holey["status"] = holey.status.mask(some_status_too & (rng.random(4000) < 0.1))
    full = rates(audit(frame)).loc["ppv"]
    for estimator in ("ipw", "aipw"):
        found = rates(audit(holey), estimator).loc["ppv"]
        assert ((found.estimate - full.estimate).abs() < 2 * found.std_error).all()


def test_times_for_the_events_alone_are_refused():
    frame = cohort()
    with pytest.raises(FairmissError, match="time of their last follow-up"):
        audit(frame.assign(time=frame.time.where(frame.status == 1)))


def test_the_end_of_the_study_is_no_competing_event():
    frame = cohort()
    ends = np.select([frame.status == 1, frame.time < HORIZON], ["Dead", "End of study"], "Alive")
    named = audit(frame.assign(status=ends), positive="Dead")
    assert rates(named, "ipw").estimate.tolist() == pytest.approx(rates(audit(frame), "ipw").estimate.tolist())
