import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import pandas as pd
import psutil
import pytest
from fairlearn.metrics import equalized_odds_difference
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import f1_score

import fairmiss_stats as fm
from fairmiss_stats.api.comparing import plan_comparison
from fairmiss_stats.learners import fitting
from fairmiss_stats.store.cells import CellLedger
from fairmiss_stats.studies.comparison import work
from fairmiss_stats.studies.comparison.design import INTERVENTIONS
from fairmiss_stats.studies.comparison.planning import count_fits
from fairmiss_stats.studies.runner import run_cells

STUDY = """
seed = 3
folds = 2
mechanisms = ["ws-mar", "ss-mnar"]
train_rates = [0.0, 0.3]
test_rates = [0.0, 0.5]
imputers = ["mice", "knn"]
interventions = ["none", "reweight", "eo-postprocess", "mra", "pattern-thresholds"]
learners = ["logistic"]

[[datasets]]
data = "people.csv"
outcome = "y"
positive = "yes"
group = "sex"
level = "F"
related = ["job"]
predictive = ["v"]
"""


def people(n=240, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 2)).round(3), columns=["u", "v"])
    frame = frame.assign(job=rng.choice(list("abc"), n), sex=rng.choice(["F", "M"], n))
    return frame.assign(y=np.where(frame.u + 2 * frame.v + rng.logistic(size=n) > 0.5, "yes", "no"))


def study(entry=(), **changes):
    dataset = {"data": people(), "outcome": "y", "positive": "yes", "group": "sex", "level": "F"}
    dataset |= {"related": ["job"], "predictive": ["v"], **dict(entry)}
    grid = {"mechanisms": ["ss-mar"], "train_rates": [0.3], "test_rates": [0.5], "learners": ["logistic"], "folds": 2}
    return {"datasets": [dataset], **grid, **changes}


def keys(study):
    return {cell.key for cell in plan_comparison(study).cells.values()}


@pytest.fixture(scope="module")
def study_file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    people().to_csv(folder / "people.csv", index=False)
    (folder / "study.toml").write_text(STUDY)
    return folder / "study.toml"


@pytest.fixture(scope="module")
def alone(study_file):
    comparison = fm.compare(study_file)
    assert comparison.failures.empty
    assert sorted(path.name for path in study_file.parent.iterdir()) == ["people.csv", "study.toml"]
    return comparison


def assert_same(first, second):
    for name in first.table_names():
        pd.testing.assert_frame_equal(first.table(name), second.table(name), check_exact=True)


def test_scores_equal_a_pipeline_written_by_hand():
    plan = plan_comparison(study())
    [material] = plan.materials.values()
    frame, test = people(), material.folds == 1
    train, held = (mask.apply(frame).drop(columns="y") for mask in material.masks.values())
    fill = {"v": train.v[~test].mean(), "job": train.job[~test].mode()[0]}
    y, seed = (frame.y == "yes").to_numpy(int), work.derive_seed(0, 1, "learner")
    model = fitting.fit_learner("logistic", train[~test].fillna(fill), y[~test], task="classification", seed=seed)
    predicted = model.predict(held[test].fillna(fill))
    result = plan.run()
    ours = result.scores.query("fold == 1").set_index("metric").value
    assert ours["f1"] == pytest.approx(f1_score(y[test], predicted))
    theirs = equalized_odds_difference(y[test], predicted, sensitive_features=frame.sex[test])
    assert ours["equalized_odds"] == pytest.approx(theirs)
    by_group = result.group_scores.query("fold == 1").set_index(["level", "metric"])
    lost = frame[test & held.v.isna()]
    nrmse = np.sqrt(((lost.v - fill["v"]) ** 2).mean()) / frame.v.std(ddof=0)
    assert by_group.value["F", "imputation_nrmse"] == pytest.approx(nrmse)
    assert by_group.value["F", "imputation_error_rate"] == (frame.job[test & held.job.isna()] != fill["job"]).mean()
    assert by_group.note["M", "imputation_nrmse"] == "No number was imputed."


def test_a_dask_cluster_gives_the_same_though_a_worker_dies(study_file, alone):
    distributed = pytest.importorskip("distributed")
    dask = pytest.importorskip("dask")

    class KillOneWorker(distributed.SchedulerPlugin):
        def __init__(self):
            self.finished, self.killed = 0, None

        def transition(self, key, start, finish, *args, **details):
            self.finished += finish == "memory"
            if self.finished == 4 and self.killed is None:
                self.killed = pids[details["worker"]]
                os.kill(self.killed, signal.SIGKILL)

    with ExitStack() as stack:
        # Three workers start, and a fork server imports the libraries once for them all.
        stack.enter_context(dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}))
        libraries = ["distributed", work.__name__, "fairlearn.postprocessing", "fairmiss_stats.imputers.knn"]
        distributed.utils.get_mp_context().set_forkserver_preload(libraries)
        cluster = stack.enter_context(
            distributed.LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None)
        )
        pids = {nanny.worker_address: nanny.pid for nanny in cluster.workers.values()}
        cluster.scheduler.add_plugin(killer := KillOneWorker())
        assert_same(fm.compare(study_file, scheduler=cluster.scheduler_address), alone)
    assert killer.killed


def test_a_killed_study_leaves_no_worker_behind_and_two_workers_finish_it_alike(study_file, alone, tmp_path, capsys):
    db = tmp_path / "s.duckdb"
    wanted = list(keys(study_file))
    command = [sys.executable, "-m", "fairmiss_stats", "compare", study_file, "--db", db, "--jobs", "2"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not CellLedger(db).load(wanted):
            time.sleep(0.1)
        workers = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    done = len(CellLedger(db).load(wanted))
    assert 0 < done < len(wanted)
    resumed = fm.compare(study_file, db=db, jobs=2)
    assert f"To run: {len(wanted) - done} cells" in capsys.readouterr().err
    assert_same(resumed, alone)
    assert_same(fm.load_run(resumed.run.run_id, db), alone)
    psutil.wait_procs(workers, timeout=0.1)
    assert not [worker for worker in workers if worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE]


def test_a_cells_result_does_not_depend_on_its_neighbours(study_file):
    plan = plan_comparison(study_file)
    cells = [cell for setting, cell in plan.cells.items() if setting[1] == "ws-mar" and setting[4] == 0]
    forward, backward = (run_cells(order, work.run_cell, payloads=plan.materials) for order in (cells, cells[::-1]))
    assert {key: outcome.text for key, outcome in forward.items()} == {key: o.text for key, o in backward.items()}


def test_widening_and_renaming_keep_the_cells_but_other_changes_do_not():
    narrow = keys(study())
    wider = study({"name": "renamed"}, name="wider", mechanisms=["mar", "ss-mar"], test_rates=[0.1, 0.5])
    assert narrow < keys(wider | {"imputers": ["knn", "mean-mode"], "interventions": ["mra", "none"]})
    edited = people().assign(u=lambda frame: frame.u.mask(frame.index == 0, 9.0))
    entries = [{"data": edited}, {"positive": "no"}, {"level": "M"}, {"related": ["u"]}, {"features": ["job", "v"]}]
    for other in [*map(study, entries), study(seed=1), study(folds=3), study(learners=["svm"])]:
        assert not narrow & keys(other)


def test_untidy_spellings_and_an_identifier_change_nothing():
    untidy = people().assign(id=range(240))
    untidy.loc[::9, ["sex", "y"]] = untidy.loc[::9, ["sex", "y"]].map(lambda text: f"{text.swapcase()} ")
    result = fm.compare(study({"data": untidy, "level": "f", "related": "JOB"}))
    assert_same(result, fm.compare(study()))
    assert "Left out as identifier: 'id'." in result.run.facts["datasets"][0]["notes"]


def test_the_fits_that_are_announced_are_the_fits_that_are_made(monkeypatch):
    plan = plan_comparison(
        study(mechanisms=["mar", "ss-mar", "mnar"], train_rates=[0], test_rates=[0, 0.3], interventions=INTERVENTIONS)
    )
    fits, imputers = [], []
    fit_encoder, fit_transform = fitting.fit_encoder, fm.MeanModeImputer.fit_transform
    monkeypatch.setattr(fitting, "fit_encoder", lambda *args, **kw: fits.append(1) or fit_encoder(*args, **kw))
    monkeypatch.setattr(fm.MeanModeImputer, "fit_transform", lambda *args: imputers.append(1) or fit_transform(*args))
    plan.run()
    assert count_fits(plan.cells.values()) == {"imputer": len(imputers), "learner": len(fits)}
    assert len(imputers) == 4  # two folds, with and without the group, whatever the mechanism and the test rate


def test_mnar_keeps_the_group_from_every_step(alone):
    # Here the group all but gives the outcome, so any step that saw it would nearly always be right.
    frame = people(400).assign(y=lambda frame: (frame.sex == "F") ^ (frame.index % 25 == 0))
    options = {"train_rates": [0], "test_rates": [0], "interventions": ["none", "mra", "pattern-thresholds"]}
    scores = fm.compare(study({"data": frame, "positive": True}, mechanisms=["mar", "mnar"], **options)).scores
    accuracy = scores.query("metric == 'accuracy'").groupby("mechanism").value
    assert accuracy.max()["mnar"] < 0.6 < 0.9 < accuracy.max()["mar"]
    postprocessed = alone.scores.query("mechanism == 'ss-mnar' and intervention == 'eo-postprocess'")
    assert postprocessed.value.isna().all()
    assert postprocessed.note.str.startswith("Not applicable").all()


def test_nothing_learns_from_the_test_rows(monkeypatch):
    plan = plan_comparison(study(imputers=["mice"], interventions=INTERVENTIONS))
    [material] = plan.materials.values()
    seen, fit_encoder, fit_imputer = set(), fitting.fit_encoder, fm.MiceImputer.fit_transform
    monkeypatch.setattr(fitting, "fit_encoder", lambda x, *a, **kw: seen.update(x.u) or fit_encoder(x, *a, **kw))
    monkeypatch.setattr(fm.MiceImputer, "fit_transform", lambda self, x: seen.update(x.u) or fit_imputer(self, x))
    run_cells([cell for cell in plan.cells.values() if cell.spec["fold"] == 0], work.run_cell, payloads=plan.materials)
    assert {value for value in seen if not np.isnan(value)} == set(people().u[material.folds != 0])


def test_a_cluster_stays_in_one_fold_and_is_no_feature(tmp_path):
    frame = people(600)
    frame["patient"] = np.random.default_rng(1).integers(150, size=len(frame))
    frame.loc[:20, "u"] = np.nan
    clustered, db = study({"data": frame, "cluster": "patient"}, folds=3), tmp_path / "study.duckdb"
    fm.compare(study({"data": frame.drop(columns="patient")}, folds=3), db=db, quiet=True)
    plan = plan_comparison(clustered, db=db)
    [material] = plan.materials.values()
    assert (frame.dropna().assign(fold=material.folds).groupby("patient")["fold"].nunique() == 1).all()
    assert "patient" not in material.data.frame and "of which 0 are done" in plan.describe()
    assert "Rows with the same patient share a fold" in plan.run().to_html()
    lopsided = frame.assign(patient=frame["patient"].mask(frame.index < 400, -1))
    assert "folds uneven" not in str(plan.datasets)
    assert "folds uneven" in str(plan_comparison(study({"data": lopsided, "cluster": "patient"}, folds=3)).datasets)
    for patient, message in (
        (frame["patient"].mask(frame.index == 99), "missing in 1 rows"),
        (frame["patient"].astype(str).mask(frame.index == 99, " "), "missing in 1 rows"),
        (frame["patient"].astype(str).mask(frame.index > 589, "Unknown"), "missing in 10 rows"),
        (frame["sex"] + frame["y"], "each of 3 folds has both classes"),
    ):
        with pytest.raises(fm.FairmissError, match=message):
            plan_comparison(study({"data": frame.assign(patient=patient), "cluster": "patient"}, folds=3))


def test_spellings_of_a_cluster_share_a_fold():
    frame = people(600)
    patient = pd.Series(np.arange(600) % 150)
    spelt = "p" + patient.astype(str)
    frame["patient"] = spelt.mask(frame.index >= 300, spelt.str.upper() + " ")
    plan = plan_comparison(study({"data": frame, "cluster": "patient"}, folds=3))
    [material] = plan.materials.values()
    assert (pd.Series(material.folds).groupby(patient).nunique() == 1).all()
    assert "150 clusters of 300 labels" in str(plan.datasets)


def test_few_clusters_are_dealt_again_until_every_fold_has_every_kind_of_row():
    kinds = [("F", 0, 30, range(10)), ("M", 0, 30, range(10)), ("F", 1, 5, range(6)), ("M", 1, 10, range(3, 10))]
    rows = [(site, sex, y) for sex, y, n_rows, sites in kinds for site in sites for _ in range(n_rows)]
    roles = pd.DataFrame(rows, columns=["site", "sex", "y"])
    frame = people(len(roles)).assign(site=roles["site"], sex=roles["sex"], y=roles["y"].map({0: "no", 1: "yes"}))
    [material] = plan_comparison(study({"data": frame, "cluster": "site"}, folds=2)).materials.values()
    for seed in range(20):
        assert len(roles.assign(fold=material.data.draw_folds(5, seed))[["sex", "y", "fold"]].drop_duplicates()) == 20


def test_the_report_leads_with_the_advice_and_keeps_names_as_text(alone):
    markdown = alone.to_markdown()
    headings = ["Every method", "Fairness against F1", "Imputers as", "Holes in training", "Interventions as"]
    places = [markdown.index(text) for text in ["a gap of", *headings]]
    assert places == sorted(places) and "Ranks over data sets" not in markdown
    assert "eo-postprocess" in alone.run.facts["recommendations"][1]["notes"][0]
    [entry] = study()["datasets"]
    entries = [entry | {"name": f"<script>{seed}", "data": people(seed=seed)} for seed in range(4)]
    result = fm.compare(study(datasets=entries, imputers=["mean-mode", "mice", "none"], name="<img src=x>"))
    means = result.scores.query("metric == 'f1'")
    assert result.run.facts["rankings"][0]["statistic"] == fm.rank(means, method="imputer", score="value").statistic
    page = result.to_html()
    assert "<script>0" not in page and "<img src" not in page


def test_there_is_no_recommendation_if_nothing_applies():
    assert (
        "There is no recommendation" in fm.compare(study(mechanisms="mnar", interventions="eo-postprocess")).to_html()
    )


class Broken(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        raise RuntimeError("on purpose")


def test_a_failed_cell_is_recorded_and_the_rest_go_on():
    with pytest.warns(fm.FairmissWarning, match="2 of 4 cells failed"):
        result = fm.compare(study(learners=["logistic", Broken()]))
    assert result.failures.error.str.contains("Broken could not be fitted .*RuntimeError: on purpose").all()
    assert result.scores.groupby("learner").value.count().to_dict() == {"Broken": 0, "logistic": 14}
    assert "on purpose" in result.to_html()


def test_every_mechanism_runs_with_columns_chosen_on_training_rows():
    frame = people(400).assign(u=lambda frame: frame.u.mask((frame.index % 4 == 0) & (frame.sex == "F")))
    entry = {"data": frame, "related": 1, "predictive": 1, "coefficients": {"sex=F": -1}}
    result = fm.compare(study(entry, mechanisms=["mcar", "ws-mnar", "logistic", "mimic"], interventions="mra"))
    assert result.scores.value.notna().all()
    assert f"Left out as incomplete: {frame.u.isna().sum()} of 400 rows." in result.run.facts["datasets"][0]["notes"]


def test_standings_are_means_of_the_scores_and_give_the_recommendation(alone):
    scores = alone.scores.query(
        "mechanism == 'ws-mar' and test_rate > 0 and imputer == 'knn' and intervention == 'mra'"
    )
    table = alone.standings.query("scope == 'group available' and dataset.isna()")
    table = table.pivot(index="method", columns="metric", values="value")
    assert table.f1["knn + mra"] == pytest.approx(scores.query("metric == 'f1'").value.mean())
    affordable = table[table.f1 >= table.f1["mice"] - 0.01]
    assert alone.run.facts["recommendations"][0]["method"] == affordable.equalized_odds.idxmin()
    point = alone.curves.query("dataset.isna() and mechanism == 'ws-mar' and series == 'test only' and x == 0.5")
    cells = alone.scores.query("mechanism == 'ws-mar' and train_rate == 0 and test_rate == 0.5")
    expected = cells.query("intervention == 'none' and metric == 'f1'").value.mean()
    assert point.query("metric == 'f1'").value.item() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (study(imputer=["knn"]), "Did you mean 'imputers'"),
        (study(imputers=["mise"]), "Did you mean 'mice'"),
        (study(test_rates=[30]), "such as 0.3 for 30%"),
        (study(test_rates=[0.3, 0.3]), "0.3 twice"),
        (study(mechanisms=[]), "is empty"),
        (study(folds=200), "too small for 200 folds"),
        (study({"data": people().assign(y=lambda rows: rows.y.mask(rows.sex == "F", "no"))}), "'F' has 0 positive"),
        (study(folds=2_000_000), "past the limit"),
        (study(mechanisms="logistic"), "needs `coefficients`"),
        (study({"related": ["jobs"]}), "Did you mean 'job'"),
        (study({"related": ["y"]}), "The outcome 'y' cannot be in 'related'"),
        (study({"cluster": "u", "edges": [["sex", "job"], ["u", "y"]]}), "The cluster 'u' cannot be in 'edges'"),
        (study({"cluster": "u", "coefficients": {"u=1": 1}}), "The cluster 'u' cannot be in 'coefficients'"),
        (study({"features": ["job", "v"], "coefficients": {"u": 1}}), "'u', which the learner never sees"),
        (study({"level": "Female"}), "no 'sex' level 'Female'"),
        (study({"positive": None, "outcome": "u"}), "Say which level of 'u' is `positive`"),
        (study({"data": "absent.csv"}), "no file or stored data set"),
    ],
)
def test_a_faulty_study_is_refused_before_anything_is_written(faulty, message, tmp_path):
    with pytest.raises(fm.FairmissError, match=message):
        fm.compare(faulty, db=tmp_path / "s.duckdb")
    assert not list(tmp_path.iterdir())


def test_command_counts_first_and_keeps_data_folds_and_masks(cli, tmp_path):
    people().to_csv("people.csv", index=False)
    cli("import", "people.csv", "--name", "stored")
    small = STUDY.replace("people.csv", "stored").replace('"mice", "knn"', '"mean-mode"')
    (tmp_path / "s.toml").write_text(small.replace(', "eo-postprocess", "mra", "pattern-thresholds"', ""))
    assert "32 settings come to 24 distinct cells" in cli("compare", "s.toml", "--dry-run").stderr
    assert fm.query("FROM cells").empty
    cli("compare", "s.toml", "--out", "s.toml", exit_code=2)
    cli("compare", "s.toml", "--jobs", 1, "--out", "r.html")
    assert "To run: 0 cells" in cli("compare", "s.toml", "--out", "r.json").stderr
    counts = [len(fm.query(f"FROM {view}")) for view in ("folds", "masks", "scores")]
    assert counts == [240, 4, 2 * 32 * 7]
    assert "<svg" in (tmp_path / "r.html").read_text()


def test_a_level_that_means_unknown_is_no_group(tmp_path):
    frame = people()
    frame.assign(sex=frame.sex.mask(frame.index % 4 == 0, "Unknown")).to_csv(tmp_path / "people.csv", index=False)
    entry = {"data": str(tmp_path / "people.csv"), "outcome": "y", "positive": "yes", "group": "sex", "level": "F"}
    study = {"folds": 2, "mechanisms": ["ws-mar"], "train_rates": [0.0], "test_rates": [0.0], "imputers": ["mice"]}
    study |= {"interventions": ["none"], "learners": ["logistic"]}
    result = fm.compare(study | {"datasets": [entry | {"related": ["job"], "predictive": ["v"]}]})
    assert set(result.group_scores.level) == {"F", "M"}
    assert "'Unknown' counts as an unknown group" in " ".join(result.run.facts["datasets"][0]["notes"])
