import json
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import fairmiss_stats as fm
from fairmiss_stats.api.simulating import plan_simulation
from fairmiss_stats.bounds.finite_sample import uniform_radius
from fairmiss_stats.studies.simulation.replicate import draw_sample
from fairmiss_stats.studies.simulation.terms import expand, with_terms

REPORTS = Path(__file__).parents[2] / "reports"
LINEAR = {"intercept": 0.5, "coefficients": {"x1": 0.7, "A": -0.5}, "columns": "x6"}
STUDY = {
    "population": "quadratic",
    "pool": 20_000,
    "sizes": [1000],
    "replicates": 3,
    "estimators": ["complete_case", "ipw"],
    "mechanisms": [LINEAR],
}
TOML = """
name = "<b>small</b>"
population = "classification"
pool = 2000
learner = "logistic"
sizes = [200, 400]
replicates = 3
estimators = ["complete_case"]
mechanisms = [{ name = "<script>", rate = 0.3, coefficients = { "x1..x2" = 1 }, columns = "x6..x10" }]
"""


def simulate(base=STUDY, **changes):
    return fm.simulate(base | changes, quiet=True)


def first_draw(**changes):
    setting = plan_simulation(STUDY | changes).settings[0]
    scenario = setting.scenario()
    return scenario, draw_sample(scenario, setting.cells[0].spec)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"u": rng.normal(size=900), "v": rng.normal(size=900), "g": rng.choice(list("abc"), 900)})
    frame["y"] = np.where(rng.random(900) < expit(frame.u), "good", "bad")
    frame["score"] = expit(frame.u + frame.v * (frame.g == "a"))
    mechanism = {"rate": 0.3, "coefficients": {"u": 1, "g=a": -1}, "columns": "v"}
    roles = {"outcome": "y", "positive": "good", "group": "g", "reference": "c", "features": ["u", "v"]}
    return {"data": frame, **roles, "sizes": [300], "replicates": 3, "estimators": "ipw", "mechanisms": [mechanism]}


@pytest.fixture(scope="module")
def many():
    return simulate(sizes=[500, 8000], replicates=100, estimators=["complete_case", "ipw:true"])


def test_the_truth_is_that_of_quadrature(many):
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    errors = [expit(-2 + 0.8 * (nodes + shift) ** 2) @ weights / weights.sum() for shift in (0, 0.5)]
    assert many.performance.truth.iloc[0] == pytest.approx(errors[1] - errors[0], abs=0.02)
    assert many.replicates.truth.nunique() == 1


def test_true_weights_remove_the_bias_and_converge_at_root_n(many):
    rows = many.performance.query("size == 8000").set_index("estimator")
    assert abs(rows.bias["ipw:true"]) < 3 * rows.bias_mcse["ipw:true"]
    assert rows.bias["complete_case"] > 10 * rows.bias_mcse["complete_case"]
    assert rows.coverage["ipw:true"] > 0.88 > rows.coverage["complete_case"]
    slope = many.slopes.set_index("estimator").loc["ipw:true"]
    assert slope.slope == pytest.approx(-0.5, abs=3 * slope.slope_mcse)
    assert slope.slope_mcse == pytest.approx(0.76 / 10 * 2**0.5 / np.log(16), rel=0.25)


def test_summaries_are_those_of_the_stored_replicates(many):
    plain, weighted = (many.replicates.query("size == 500 and estimator == @e") for e in ("complete_case", "ipw:true"))
    error, row = (weighted.estimate - weighted.truth).to_numpy(), many.performance.iloc[1]
    covered = (weighted.conf_low <= weighted.truth) & (weighted.truth <= weighted.conf_high)
    excess = np.abs(error) - np.abs(plain.estimate - plain.truth).to_numpy()
    assert (row.bias, row.bias_mcse) == pytest.approx((error.mean(), error.std(ddof=1) / 10))
    assert (row.mean_absolute_error, row.coverage) == pytest.approx((np.abs(error).mean(), covered.mean()))
    assert (row.excess_error, row.excess_error_mcse) == pytest.approx((excess.mean(), excess.std(ddof=1) / 10))
    assert row.error_p05 == pytest.approx(np.quantile(np.abs(error), 0.05))


def test_a_replicate_is_an_audit():
    changes = {"estimators": ["ipw:true"], "pseudo_dimension": 7}
    _, draw = first_draw(**changes)
    audit = fm.audit(
        draw.frame,
        "y",
        "A",
        "prediction",
        reference=1,
        estimators="ipw",
        propensity=draw.probabilities,
        pseudo_dimension=7,
    )
    row, gap = simulate(**changes).replicates.iloc[0], audit.gaps.iloc[0]
    bound, terms = audit.bounds.query("method == 'fixed_model'").iloc[0], audit.diagnostics.groupby("name").value.sum()
    assert (row.estimate, row.conf_low, row.conf_high) == pytest.approx((gap.estimate, gap.conf_low, gap.conf_high))
    assert (row.fixed_model_low, row.fixed_model_high) == pytest.approx((bound.low, bound.high))
    assert (row.upper_bound, row.floor) == pytest.approx((terms["uniform_radius"], terms["error_floor"]))


def test_wrong_weights_add_their_total_variation_to_the_upper_bound():
    # Half of each group has z = 1 and stays complete three times as often: (3/4, 1/4) against (1/2, 1/2).
    frame = pd.DataFrame({"g": [0, 0, 1, 1], "z": [0, 1, 0, 1], "y": [0, 1, 1, 0], "p": [0, 1, 0, 1]})
    mechanism = {"intercept": -np.log(3), "coefficients": {"z": 2 * np.log(3)}, "columns": "p"}
    study = {"data": frame, "outcome": "y", "group": "g", "prediction": "p", "pseudo_dimension": 1, "replicates": 2}
    row = simulate(study, sizes=[40_000], mechanisms=[mechanism], estimators="complete_case").performance.iloc[0]
    assert row.upper_bound == pytest.approx(2 * 0.25 + 2 * uniform_radius(10_000, 1, 1, 1, 0.05), abs=0.01)


def test_the_bounds_in_the_papers_first_study():
    assert uniform_radius(np.array([28_008, 21_955]), 1, 1, 11, 0.05).sum() == pytest.approx(0.19873, abs=5e-6)
    rows = simulate(tomllib.loads((REPORTS / "paper-1-upper-bound.toml").read_text()), replicates=4).performance
    assert rows.upper_bound.tolist() == pytest.approx([0.19873] * 2, abs=5e-4)
    assert (rows.upper_bound > 40 * rows.fixed_model_radius).all()
    assert (rows[["upper_bound_coverage", "fixed_model_coverage"]] == 1).all(axis=None)
    assert rows.truth.abs().max() < 0.003


def test_sizes_and_ratios_can_count_complete_cases():
    _, draw = first_draw(count="complete", sizes=[8000], ratios=[3])
    complete = draw.frame.dropna().A.value_counts()
    assert (complete[0], complete[1]) == pytest.approx((2000, 6000), rel=0.05)
    assert first_draw(ratios=[3])[1].frame.A.value_counts().to_dict() == {1: 750, 0: 250}


def test_the_papers_predictors():
    scenario, _ = first_draw(population="regression", learner="logistic", centre=3, distances=[3])
    by_group = scenario.population.frame.groupby("A").x4
    assert (*by_group.mean(), *by_group.std()) == pytest.approx((3, -3, 0.5, 0.5), abs=0.02)


def test_only_in_sample_scoring_sees_its_own_rows(table):
    memoriser, scoring = KNeighborsClassifier(1), ["fixed", "in_sample", "out_of_fold"]
    rows = simulate(table, learner=memoriser, scoring=scoring, training_rows=400).performance.groupby("scoring").first()
    assert rows.reference_rate["in_sample"] == 1
    assert (rows.reference_rate.drop("in_sample") < 0.75).all()
    assert (rows.true_reference_rate < 0.7).all()
    assert rows.truth_error["fixed"] == 0 < rows.truth_error["in_sample"]


def test_a_fixed_model_trains_once(table):
    fits = []

    class Counted(KNeighborsClassifier):
        def fit(self, X, y):
            fits.append(len(y))
            return super().fit(X, y)

    Counted.__reduce__ = lambda self: (KNeighborsClassifier, ())
    methods = {"estimators": ["complete_case", "ipw", "mi"], "imputations": 2}
    simulate(table, learner=Counted(), training_rows=400, sizes=[200, 300], replicates=2, **methods)
    assert fits == [pytest.approx(400, abs=1)]


@pytest.mark.parametrize(
    "mechanism",
    [
        {"mechanism": "mcar", "rate": 0.2},
        {"mechanism": "ss-mnar", "rate": 0.3, "level": "a", "related": "u", "predictive": "v"},
        {"mechanism": "mimic"},
        {"rate": 0.3, "columns": ["y", "g"]},
    ],
)
def test_a_table_with_predictions_and_any_mechanism(table, mechanism):
    frame = table["data"].assign(v=lambda each: each.v.mask(each.index % 5 == 0))
    changes = {"prediction": "score", "metrics": ["tpr"], "estimators": ["ipw:true", "aipw"], "mechanisms": [mechanism]}
    rows = simulate(table, data=frame, **changes).performance
    rates = frame.dropna().query("y == 'good'").assign(hit=lambda each: each.score >= 0.5).groupby("g").hit.mean()
    assert rows.truth.tolist() == pytest.approx([rates.a - rates.c, rates.b - rates.c] * 2)
    assert (rows.n_replicates == 3).all()
    assert (rows.n_usable < 200).all()


def test_numbered_groups_keep_their_order(table):
    frame, mechanism = table["data"].assign(g=np.resize([2, 10, 1], 900)), {"rate": 0.2, "columns": "score"}
    rows = simulate(table, data=frame, reference=1, prediction="score", mechanisms=[mechanism]).performance
    right = ((frame.score >= 0.5) == (frame.y == "good")).groupby(frame.g).mean()
    assert dict(zip(rows.level, rows.truth, strict=True)) == pytest.approx(
        {"2": right[2] - right[1], "10": right[10] - right[1]}
    )


def test_wide_data_works():
    mechanism = {"intercept": -2, "coefficients": {"x1..x10": -0.2}, "columns": "x101..x1000"}
    study = {"population": "wide", "learner": "logistic", "scoring": "in_sample", "sizes": [500], "replicates": 2}
    rows = simulate(study, mechanisms=[mechanism], estimators="ipw").replicates
    assert np.isfinite(rows[["estimate", "conf_low", "conf_high"]]).all(axis=None)


def test_replicates_without_an_estimate_are_counted():
    result = simulate(
        sizes=[20], replicates=30, mechanisms=[{"rate": 0.85, "columns": "x6"}], estimators="complete_case"
    )
    row = result.performance.iloc[0]
    assert 0 < row.n_undefined == result.replicates.note.notna().sum() == 30 - row.n_replicates
    assert "No estimate" in result.to_markdown()


def test_resuming_and_workers_change_nothing(tmp_path):
    db, wider = tmp_path / "s.duckdb", STUDY | {"replicates": 5}
    fm.simulate(STUDY, db=db, quiet=True)
    assert len(plan_simulation(wider, db=db).pending()) == 4
    assert len(plan_simulation(wider | {"seed": 1}, db=db).pending()) == 10
    resumed = fm.simulate(wider, db=db, jobs=2, quiet=True)
    for name, expected in simulate(wider).run.tables.items():
        pd.testing.assert_frame_equal(resumed.table(name), expected)
        pd.testing.assert_frame_equal(fm.load_run(2, db=db).table(name), expected)


def test_another_learner_is_not_resumed(table, tmp_path):
    study, db = table | {"training_rows": 300}, tmp_path / "s.duckdb"
    fm.simulate(study | {"learner": LogisticRegression()}, db=db, quiet=True)
    assert not plan_simulation(study | {"learner": LogisticRegression()}, db=db).pending()
    assert plan_simulation(study | {"learner": LogisticRegression(fit_intercept=False)}, db=db).pending()


def test_the_command(cli):
    Path("s.toml").write_text(TOML)
    assert "6 audits" in cli("simulate", "s.toml", "--dry-run").stderr
    assert not Path("fairmiss.duckdb").exists()
    assert "Mean abs. error" in cli("simulate", "s.toml", "--jobs", 1, "--out", "s.html").stdout
    page = Path("s.html").read_text()
    assert "<svg" in page and "<b>small" not in page and "&lt;script&gt;" in page
    cli("report", "--run", 1, "--out", "again.html")
    assert Path("again.html").read_text() == page
    cli("report", "--run", 1, "--out", "s.json")
    assert "performance" in json.dumps(json.loads(Path("s.json").read_text()))
    assert "6" in cli("sql", "SELECT count(*) FROM replicates").stdout


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"sizes": [200, 400]},
        {"ratios": [1, 2], "distances": [0, 1]},
        {"estimators": "ipw"},
        {"metrics": ["tpr", "f1"]},
    ],
)
def test_every_shape_of_study_is_drawn(changes):
    result = simulate(mechanisms=[LINEAR, {"name": "other", "mechanism": "mcar", "rate": 0.1}], replicates=2, **changes)
    assert "<svg" in result.to_html()
    assert "by mechanism and weight" in result.to_markdown()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"size": 100}, "Did you mean 'sizes'"),
        ({"population": None}, "either `data`"),
        ({"outcome": "y"}, "describes a table"),
        ({"estimators": ["ipw:forrest"]}, "Did you mean 'forest'"),
        ({"estimators": ["mi:true"]}, "uses no propensity"),
        ({"estimators": ["ipw", "ipw"]}, "twice"),
        ({"covariates": "x5..x1"}, "runs backwards"),
        ({"covariates": "x77^2"}, "no column 'x77'"),
        ({"metrics": "mae"}, "no classification metric"),
        ({"scoring": "in_sample"}, "predictions are given"),
        ({"ratios": [5000]}, "0 rows"),
        ({"ratios": [0]}, "above 0"),
        ({"replicates": 10**7}, "past the limit"),
        ({"sizes": [10**9]}, "from 10 to 20,000,000"),
        ({"quick": {"replicate": 2}}, "quick form"),
        ({"mechanisms": [{"rate": 1, "columns": "x6"}]}, "no complete row"),
        ({"mechanisms": [LINEAR | {"coefficients": {"x1": "big"}}]}, "a number for each term"),
    ],
)
def test_mistakes_are_refused_before_any_work(changes, message):
    with pytest.raises(fm.FairmissError, match=message):
        plan_simulation(STUDY | changes)


def test_a_table_must_keep_rows_for_the_truth(table):
    with pytest.raises(fm.FairmissError, match="truth needs"):
        plan_simulation(table | {"sizes": [900], "scoring": "in_sample"})


def test_ranges_and_terms():
    frame = pd.DataFrame({"a": [2.0], "b": [3.0], "c..d": [5.0], "e^2": [7.0]})
    names = expand(["a..b^3", "c..d", "e^2", "a^2 * b"], frame.columns)
    assert with_terms(frame, names)[names].iloc[0].tolist() == [8, 27, 5, 7, 12]


@pytest.mark.parametrize(
    "path", [*sorted(REPORTS.glob("paper-*.toml")), REPORTS / "aipw-against-ipw.toml"], ids=lambda p: p.stem
)
def test_the_shipped_studies_are_valid(path, shared_data):
    assert plan_simulation(path, quick=True, data_dir=shared_data).pending()
