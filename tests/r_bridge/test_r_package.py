"""R CMD check, which runs the package's own tests, and what takes more than one program or R session to show."""

import io
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import fairmiss_stats as fm

ROOT = Path(__file__).resolve().parents[2]
RECIPES = sorted((ROOT / "sql" / "recipes").glob("*.sql"))
FIGURES = ["estimate", "std_error", "conf_low", "conf_high"]


@pytest.fixture(scope="session")
def r_library(rscript, tmp_path_factory):
    library = tmp_path_factory.mktemp("r-library")
    rscript("install.packages(commandArgs(TRUE)[1], commandArgs(TRUE)[2], NULL)", ROOT / "r_bridge", library)
    return library


@pytest.fixture
def in_r(rscript, r_library, tmp_path, monkeypatch):
    """Runs R code with the package attached, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda code, *args: rscript(f"library(fairmiss, lib.loc = commandArgs(TRUE)[1])\n{code}", r_library, *args)


def people(n=800):
    rng = np.random.default_rng(5)
    frame = pd.DataFrame({"sex": rng.choice(["m", "f"], n), "age": rng.integers(20, 70, n), "pay": rng.normal(size=n)})
    frame["work"] = rng.choice(["shop", "farm", "mill"], n)
    frame["y"] = frame["age"] + 5 * frame["pay"] + rng.normal(0, 8, n) > 45
    frame["guess"] = (frame["age"] > 43).astype(int)
    frame = frame.astype({"y": "boolean", "guess": "Int64"}).round(4)
    chances = {"y": frame["age"] / 200, "guess": 0.05, "sex": 0.03, "work": 0.1}
    return frame.assign(**{name: frame[name].mask(rng.random(n) < chance) for name, chance in chances.items()})


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """With a run of each kind, and a mask."""
    db, data = tmp_path_factory.mktemp("store") / "study.duckdb", people()
    fm.audit(data, "y", "sex", "guess", label="first").save(db)
    data = data.dropna()
    fm.ampute(data, "mar", 0.3, group="sex", level="f", related=["pay"], name="holes", db=db)
    roles = {"data": data, "outcome": "y", "group": "sex"}
    dataset = roles | {"name": "people", "level": "f", "related": ["pay"], "predictive": ["age"]}
    grid = {"mechanisms": "ss-mar", "train_rates": 0, "test_rates": 0.3, "folds": 2, "learners": "logistic"}
    fm.compare(grid | {"datasets": [dataset]}, db=db, quiet=True)
    draws = {"mechanisms": [{"mechanism": "mcar", "rate": 0.3, "columns": "y"}], "sizes": 200, "replicates": 2}
    fm.simulate(roles | draws | {"prediction": "guess", "estimators": "complete_case"}, db=db, quiet=True)
    return db


def test_r_cmd_check_is_clean_and_skips_no_test(rscript, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = """
    suggested <- strsplit(read.dcf(file.path(commandArgs(TRUE), "DESCRIPTION"), "Suggests"), ",")[[1]]
    for (package in sub(" .*", "", trimws(suggested))) find.package(package)
    # Empty repositories and no remote checks, so that nothing is asked of the network.
    dir.create("repo/src/contrib", recursive = TRUE)
    file.create("repo/src/contrib/PACKAGES")
    repos <- setNames(rep(paste0("file://", getwd(), "/repo"), 4), c("CRAN", "BioCsoft", "BioCann", "BioCexp"))
    writeLines(deparse(bquote(options(repos = .(repos)))), "profile")
    Sys.setenv(
      R_PROFILE_USER = normalizePath("profile"), CI = "true", `_R_CHECK_TESTS_NLINES_` = "0",
      `_R_CHECK_CRAN_INCOMING_REMOTE_` = "false", `_R_CHECK_SYSTEM_CLOCK_` = "false"
    )
    # The build knits the vignette, so the check need not.
    tools::Rcmd(c("build", shQuote(commandArgs(TRUE))))
    tools::Rcmd(c("check", "--as-cran", "--no-manual", "--no-vignettes", Sys.glob("fairmiss_*.tar.gz")))
    """
    log = rscript(code, ROOT / "r_bridge")
    assert re.search(r"^Status: OK$", log, re.MULTILINE), log
    assert "complete_case" in (tmp_path / "fairmiss.Rcheck/fairmiss/doc/fairmiss.html").read_text().split("<table")[1]
    tests = (tmp_path / "fairmiss.Rcheck" / "tests" / "testthat.Rout").read_text()
    assert re.search(r"FAIL 0 \| WARN 0 \| SKIP 0 \| PASS [1-9]", tests), tests


def test_the_two_packages_have_one_version():
    assert f"\nVersion: {fm.__version__}\n" in (ROOT / "r_bridge" / "DESCRIPTION").read_text()


def test_the_command_line_python_sql_and_r_give_the_same_numbers(cli, in_r):
    frame = people()
    frame.to_csv("people.csv", index=False, na_rep="NA")
    roles = ["--outcome", "y", "--group", "sex", "--prediction", "guess", "--seed", 3, "--imputations", 3]
    estimators = ["complete_case", "ipw", "aipw", "mi"]
    cli("report", "people.csv", *roles, *(f"--estimator={name}" for name in estimators), "--out", "out.json")
    python = fm.audit(frame, "y", "sex", "guess", seed=3, imputations=3, estimators=estimators).gaps
    code = """
    data <- read.csv("people.csv")
    data$sex <- factor(data$sex, c("m", "f"))
    data$y <- as.logical(data$y)
    audit <- fm_audit(data, "y", "sex", "guess", seed = 3, imputations = 3, estimators = commandArgs(TRUE)[-1])
    write.csv(audit$gaps, "r.csv")
    saveRDS(audit, "audit.rds")
    """
    in_r(code, *estimators)
    in_r('fm_report(readRDS("audit.rds"), "restored.json")')
    doors = [
        pd.DataFrame(json.loads(Path("out.json").read_text())["tables"]["gaps"]),
        pd.read_csv(io.StringIO(cli("sql", "FROM gaps", "--format", "csv").stdout)),
        pd.read_csv("r.csv"),
        pd.DataFrame(json.loads(Path("restored.json").read_text())["tables"]["gaps"]),
    ]
    assert python[FIGURES].notna().all(axis=None) and set(python["estimator"]) == set(estimators)
    for gaps in doors:
        assert list(gaps["verdict"]) == list(python["verdict"])
        np.testing.assert_allclose(gaps[FIGURES], python[FIGURES], rtol=1e-10)


def test_r_mice_runs_under_reticulate_and_leaves_no_process(in_r):
    code = """
    set.seed(1)
    before <- .Random.seed
    imp <- fm_impute(mice::nhanes2, "r-mice", m = 2, iterations = 2)
    stopifnot(!anyNA(mice::complete(imp, 2)), is.factor(mice::complete(imp)$hyp), identical(.Random.seed, before))
    cat(reticulate::py_eval("[child.pid for child in __import__('psutil').Process().children(True)]"))
    """
    workers = [int(pid) for pid in in_r(code).split()]
    assert workers
    alive = psutil.wait_procs([each for each in psutil.process_iter() if each.pid in workers], timeout=5)[1]
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in alive)


def test_dbi_reads_every_view_and_recipe_and_an_open_connection_loses_nothing(in_r, cli, store):
    Path("fairmiss.duckdb").write_bytes(store.read_bytes())
    code = """
    audit <- fm_load_run(1)
    for (read_only in c(TRUE, FALSE)) {
      con <- DBI::dbConnect(duckdb::duckdb(), "fairmiss.duckdb", read_only = read_only)
      if (read_only) {
        views <- DBI::dbGetQuery(con, "SELECT schema_name, view_name FROM duckdb_views() WHERE NOT internal")
        for (view in paste0("FROM ", views$schema_name, ".", views$view_name)) {
          writeLines(paste(view, nrow(DBI::dbGetQuery(con, view)), sep = ","))
        }
        for (recipe in commandArgs(TRUE)[-1]) {
          rows <- DBI::dbGetQuery(con, paste(readLines(recipe), collapse = "\\n"))
          write.csv(rows, paste0(basename(recipe), ".csv"), row.names = FALSE)
        }
        stopifnot(identical(DBI::dbGetQuery(con, "FROM gaps"), fm_query("FROM gaps")))
      } else {
        DBI::dbExecute(con, "CREATE TABLE mine AS SELECT 1 AS x")
      }
      refusal <- tryCatch(fm_save(audit), fairmiss_error = conditionMessage)
      stopifnot(grepl("dbDisconnect.*is kept in", refusal))
      if (!read_only) DBI::dbExecute(con, "INSERT INTO mine VALUES (2)")
      DBI::dbDisconnect(con, shutdown = TRUE)
      id <- fm_save(audit)
    }
    """
    counts = dict(line.split(",") for line in in_r(code, *RECIPES).splitlines())
    assert {"FROM main.gaps", "FROM main.performance", "FROM masked.holes"} <= counts.keys()
    theirs = " UNION ALL ".join(f"SELECT '{view}' AS view, count(*)::TEXT AS n {view}" for view in counts)
    assert counts == dict(fm.query(theirs, store).to_numpy())
    for recipe in RECIPES:
        expected = fm.query(recipe.read_text(), store).select_dtypes("number")
        np.testing.assert_allclose(pd.read_csv(f"{recipe.name}.csv")[expected.columns], expected.astype(float))

    assert list(fm.query("FROM mine")["x"]) == [1, 2]
    assert list(fm.query("FROM runs")["kind"]) == ["audit", "comparison", "simulation", "audit", "audit"]
    spares = list(Path().glob("fairmiss-kept-*.duckdb"))
    assert len(spares) == 2
    for run in (fm.load_run(4), fm.load_run(5), *(fm.load_run(1, spare) for spare in spares)):
        pd.testing.assert_frame_equal(run.gaps, fm.load_run(1, store).gaps)


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda path: path.stem)
def test_each_recipe_finds_rows_and_is_in_the_docs(store, recipe):
    assert len(fm.query(recipe.read_text(), store))
    heading, query = recipe.read_text().split("\n", 1)
    page = (ROOT / "docs" / "sql.md").read_text()
    assert f"## {heading[3:-1]}\n\n`{recipe.name}`\n\n```sql\n{query}```" in page
    assert page.count("```sql") == len(RECIPES)


def test_a_python_without_the_package_gets_the_remedy(in_r, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    code = """
    Sys.setenv(RETICULATE_PYTHON = file.path(getwd(), "bare", "bin", "python"))
    cat(fm_available(), tryCatch(fm_read("adult"), fairmiss_python_missing = conditionMessage))
    """
    assert re.match(r"FALSE fairmiss needs .*fm_install.*bare.*No module named", in_r(code), re.DOTALL)


def test_plain_reticulate_is_never_silent_about_a_frame_converted_earlier(in_r):
    code = """
    fm <- reticulate::import("fairmiss_stats")
    outcome <- function(call) writeLines(tryCatch(reticulate::py_capture_output(call), error = conditionMessage))
    converted <- reticulate::r_to_py(data.frame(y = c(TRUE, NA)))
    outcome(fm$read(converted))
    data <- data.frame(y = c(TRUE, NA))
    outcome(fm$read(converted))
    outcome(fm$audit(data, completions = list(data.frame(y = c(TRUE, FALSE)))))
    """
    expected = "If 'y' came from R.*Pass the R data frame itself.*differ only in the NAs of 'y'"
    assert re.search(expected, in_r(code), re.DOTALL)
