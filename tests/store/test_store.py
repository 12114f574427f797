import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import fairmiss_stats as fm
from fairmiss_stats import FairmissError
from fairmiss_stats.api.sources import open_data
from fairmiss_stats.base.files import replacing, write_text
from fairmiss_stats.base.run import Run
from fairmiss_stats.store import connection, datasets, masks, runs, schema

HERE = Path(__file__).parent
CLEAN = HERE.parent / "inputs" / "clean.csv"
LEDGER = pd.DataFrame({"target": "deployed", "level": ["F'; --", None], "reason": "usable", "n_rows": [3, 4]})
RUN = Run("audit", {"group": ["sex"]}, {"n": np.int64(7)}, {"ledger": LEDGER, "gaps": LEDGER.iloc[:0, :2]}, 1, None)


@pytest.fixture
def db(tmp_path):
    runs.save_run(path := tmp_path / "fairmiss.duckdb", RUN)
    return path


def python(code, *args, **options):
    return subprocess.Popen([sys.executable, "-c", code, *map(str, args)], stdout=subprocess.PIPE, text=True, **options)


@contextmanager
def held_by_another_process(db, seconds=60):
    code = """import duckdb, sys, time
con = duckdb.connect(sys.argv[1], read_only=True)
print(flush=True)
time.sleep(float(sys.argv[2]))"""
    with python(code, db, seconds) as holder:
        holder.stdout.readline()
        try:
            yield
        finally:
            holder.kill()


def test_a_run_comes_back_as_it_went_in(db):
    loaded = fm.load_run(1, db)
    assert_frame_equal(loaded.ledger, LEDGER)
    assert_frame_equal(loaded.gaps, RUN.tables["gaps"])
    assert (loaded.run.options, loaded.run.facts, loaded.run.versions) == (RUN.options, {"n": 7}, RUN.versions)
    with pytest.raises(FairmissError, match="no run 2"):
        fm.load_run(2, db)


def test_a_failed_write_leaves_nothing(db):
    with pytest.raises(duckdb.CatalogException):
        runs.save_run(db, Run("audit", {}, {}, {"ledger": LEDGER, "no_such_table": LEDGER}, 1, None))
    assert fm.query("SELECT (SELECT count(*) FROM runs), count(*) FROM ledger", db).iloc[0].tolist() == [1, 2]


@pytest.mark.parametrize("name", ["result.duckdb", "it's a.b store", "memory.db"])
def test_any_name_will_do(tmp_path, name):
    (tmp_path / name).touch()  # as a temporary file is handed out
    assert runs.save_run(tmp_path / name, RUN) == 1
    assert len(fm.query("FROM ledger", tmp_path / name)) == 2
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_every_view_and_column_has_a_comment(db):
    bare = """SELECT view_name, column_name FROM duckdb_views() v JOIN duckdb_columns() c ON v.view_oid = c.table_oid
              WHERE NOT v.internal AND v.schema_name = 'main' AND (v.comment IS NULL OR c.comment IS NULL)"""
    assert fm.query(bare, db).values.tolist() == []
    assert len(fm.query(bare.replace("IS NULL", "IS NOT NULL"), db)) > 20


def test_column_types_survive(db):
    frame = pd.DataFrame(
        {
            'a "b"': pd.Categorical(["low", None, "it's high"], ["low", "it's high"], ordered=True),
            "text": pd.Categorical(["NA", "", None]),
            "x": [np.inf, np.nan, 0.1],
            "id": pd.array([2**60 + 1, None, 1]),
            "flag": pd.array([True, None, False]),
            "wait": pd.to_timedelta(["45 days 01:00:00", None, "-1 days"]),
            "day": pd.to_datetime(["2024-01-31", None, "1900-01-01"]),
        }
    )
    with connection.writing(db) as con:
        data_hash = datasets.import_frame(con, frame, "Odd; name")
    assert_frame_equal(fm.read("odd; name", db=db), frame)
    assert open_data(fm.read(data_hash[:8], db=db)).data_hash == data_hash


def test_importing_twice_stores_once_and_a_reused_name_moves_no_run(cli):
    cli("import", CLEAN)
    cli("import", CLEAN.with_name("from_r.csv"))
    old = open_data("clean", columns=["y"]).data_hash
    assert fm.query("SELECT DISTINCT data_hash FROM datasets")["data_hash"].tolist() == [old]
    runs.save_run(None, Run("audit", {}, {}, {}, 1, old))
    cli("delete", "--dataset", "from_r")
    assert old in cli("import", CLEAN, "--where", "age > 60").stderr
    assert len(fm.read("clean")) == len(fm.query("FROM dataset.clean")) < 240
    assert len(fm.read(fm.load_run(1).run.data_hash)) == 240
    cli("delete", "--dataset", "clean", "--dataset", old)
    assert fm.query("FROM duckdb_tables() WHERE schema_name = 'content'").empty and len(fm.query("FROM runs")) == 1


def test_adult_always_means_the_built_in_data(cli):
    Path("adult.csv").write_text("a,b\n1,2\n")
    assert "'adult_imported'" in cli("import", "adult.csv").stdout
    assert "built-in" in cli("import", "adult.csv", "--name", "adult", exit_code=2).stderr


def test_deleting_is_all_or_nothing_and_ids_are_not_reused(cli, db):
    cli("delete", "--run", 1, "--run", 5, exit_code=2)
    assert len(fm.query("FROM ledger")) == 2
    cli("delete", "--run", 1)
    assert fm.query("FROM result.ledger").empty and runs.save_run(db, RUN) == 2
    cli("delete", "--run", 1, "--db", "typo.duckdb", exit_code=2)
    assert not Path("typo.duckdb").exists()


def test_a_mask_is_data_and_keeps_its_data_set_alive(cli):
    full = fm.read(CLEAN)
    mask = fm.ampute(full, "mcar", rate=0.3, columns=["score"], seed=1)
    with connection.writing(None) as con:
        masks.save_mask(con, datasets.import_frame(con, full, "clean"), mask, "holey")
    source = open_data("holey", where="score IS NULL", columns=["score"])
    assert source.frame["score"].isna().all()
    assert list(source.unmasked["score"]) == list(full["score"][mask.missing["score"]])
    assert "name of a mask" in cli("import", CLEAN, "--name", "holey", exit_code=2).stderr
    assert "--mask" in cli("delete", "--dataset", "clean", exit_code=2).stderr
    cli("delete", "--dataset", "clean", "--mask", 1)
    assert fm.query("FROM masks").empty and fm.query("FROM datasets").empty


def test_sql_formats(cli, db):
    query = "SELECT '=1+1' AS t, 1.5 AS d, 'nan'::DOUBLE AS x, NULL AS n, to_timestamp(0) AS at"
    [row] = json.loads(cli("sql", query, "--format", "json").stdout)
    assert list(row.values())[:4] == ["=1+1", 1.5, None, None]
    assert cli("sql", query, "--format", "csv").stdout.startswith("t,d,x,n,at\n'=1+1,1.5,nan,,19")
    assert cli("sql", "SELECT level, n_rows FROM ledger ORDER BY 2").stdout.splitlines()[2:] == [
        "F'; --          3",
        "NULL            4",
    ]
    assert "ledger" in cli("sql", "SHOW TABLES").stdout and "ledger" in cli("sql", "FROM ledgr", exit_code=2).stderr


@pytest.mark.parametrize("statement", ["DELETE FROM meta.runs", "SELECT 1; DROP VIEW runs", "COPY runs TO 'runs.csv'"])
def test_sql_is_read_only_unless_asked(cli, db, statement):
    before = db.read_bytes()
    assert "--write" in cli("sql", statement, exit_code=2).stderr
    assert db.read_bytes() == before


def test_sql_writes_in_one_transaction(cli, db):
    cli("sql", "--write", "CREATE TABLE mine AS SELECT 1 AS a")
    cli("sql", "--write", "DELETE FROM mine; SELECT error('no')", exit_code=2)
    assert "query failed" in cli("sql", "--write", "FROM 'absent.csv'", exit_code=2).stderr
    assert len(fm.query("FROM mine")) == 1


def test_sql_loads_no_pandas(db):
    code = """import sys
from fairmiss_stats.cli import main
main(sys.argv[1:], standalone_mode=False)
print(*sys.modules)"""
    loaded = python(code, "sql", "FROM ledger", "--db", db).communicate()[0].split()
    assert "duckdb" in loaded and not {"pandas", "numpy", "pyarrow"}.intersection(loaded)


@pytest.mark.parametrize("kind", ["newer", "foreign", "text"])
def test_what_is_not_our_store_is_never_changed(cli, db, kind):
    if kind == "newer":
        fm.query("INSERT INTO meta.fairmiss_format (version) VALUES (999)", db, write=True)
    elif kind == "foreign":  # with a log that opening it for writing would fold in
        db.unlink()
        python(
            "import duckdb, os, sys; c = duckdb.connect(sys.argv[1]); c.sql('CREATE TABLE runs (a INT)'); os._exit(0)",
            db,
        ).communicate()
    else:
        db.write_text("a,b\n1,2\n")
    before = {path: path.read_bytes() for path in db.parent.iterdir()}
    for command in (["import", CLEAN], ["sql", "SELECT 1"], ["sql", "--write", "SELECT 1"], ["delete", "--run", 1]):
        assert "left as it is" in cli(*command, exit_code=2).stderr
    assert {path: path.read_bytes() for path in db.parent.iterdir()} == before


def test_a_later_format_is_reached_in_one_transaction(db, tmp_path, monkeypatch):
    (step := tmp_path / "next").mkdir()
    known = schema._migrations()
    monkeypatch.setattr(schema, "_migrations", lambda: {**known, max(known) + 1: step})
    (step / "a.sql").write_text("CREATE TABLE added (a INT); SELECT error('broken')")
    with pytest.raises(duckdb.Error, match="broken"):
        fm.query("FROM runs", db)
    (step / "a.sql").write_text("CREATE TABLE added (a INT)")
    assert fm.query("FROM added", db).empty and len(fm.query("FROM runs", db)) == 1


def test_a_busy_store_is_waited_for(db):
    with held_by_another_process(db, seconds=0.5):
        assert runs.save_run(db, RUN) == 2


def test_a_store_that_stays_busy_is_explained_and_the_run_is_kept(cli, db, monkeypatch):
    monkeypatch.setattr(connection, "BUSY_SECONDS", 0.1)
    with held_by_another_process(db), pytest.raises(FairmissError, match="busy") as error:
        runs.save_run(db, RUN)
    [spare] = db.parent.glob("*-kept-*")
    assert str(spare) in str(error.value) and "now run 2" in cli("import", spare).stdout
    assert_frame_equal(fm.load_run(2).ledger, LEDGER)


def test_writers_at_once_lose_nothing(tmp_path):
    code = """import sys
from fairmiss_stats.store.runs import Run, save_run
print(flush=True), input()
print(*(save_run(sys.argv[1], Run("audit", {}, {}, {}, 1, None)) for _ in range(4)))"""
    db = tmp_path / "new.duckdb"
    writers = [python(code, db, stdin=subprocess.PIPE) for _ in range(3)]
    for writer in writers:
        writer.stdout.readline()
    with ThreadPoolExecutor(5) as pool:
        printed = pool.map(lambda writer: writer.communicate("\n")[0], writers)
        ids = [*pool.map(lambda _: runs.save_run(db, RUN), range(4)), *map(int, " ".join(printed).split())]
    assert sorted(ids) == fm.query("FROM runs", db)["run_id"].tolist() == list(range(1, 17))


@pytest.mark.parametrize(("stop", "count"), [("SIGKILL", 14), ("SIGINT", 6)])
def test_stopped_writes_lose_nothing_that_was_committed(tmp_path, stop, count):
    done = subprocess.run(
        [sys.executable, HERE / "faults.py", tmp_path, stop, str(count)], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) > 0


@pytest.mark.parametrize("rows", [100_000, 1_000_000], ids=["in the log", "in the file"])
def test_a_full_disk_is_explained_and_loses_nothing(db, rows):
    pd.DataFrame(np.random.default_rng(1).random((rows, 3))).to_parquet(data := db.with_name("big.parquet"))
    code = """import resource, sys
from fairmiss_stats.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[1]),) * 2)
main(sys.argv[2:])"""
    importer = python(code, db.stat().st_size, "import", data, "--db", db, stderr=subprocess.PIPE)
    assert "Free some space" in importer.communicate()[1] and importer.returncode == 2
    assert fm.query("FROM datasets", db).empty and runs.save_run(db, RUN) == 2


def test_another_connection_in_this_process_is_refused(db):
    with duckdb.connect(db), pytest.raises(FairmissError, match="another connection"):
        fm.query("FROM runs", db)
    with duckdb.connect(db, read_only=True):
        assert len(fm.query("FROM runs", db)) == 1


def test_a_write_beside_rs_duckdb_fails_clearly_and_is_not_lost(db, rscript):
    printed = rscript(
        """
        db <- commandArgs(TRUE)[1]
        fm <- reticulate::import("fairmiss_stats")
        run <- fm$load_run(1L, db)
        con <- DBI::dbConnect(duckdb::duckdb(), db)
        cat(tryCatch(run$save(db), error = conditionMessage), "\\n")
        DBI::dbExecute(con, "CREATE TABLE from_r AS SELECT 1 AS a")
        DBI::dbDisconnect(con, shutdown = TRUE)
        cat("saved as", run$save(db))
        """,
        db,
    )
    assert "dbDisconnect" in printed and "is kept in" in printed and printed.endswith("saved as 2")
    assert len(fm.query("FROM runs, from_r", db)) == 2


def test_outputs_are_replaced_whole_or_not_at_all(tmp_path):
    (out := tmp_path / "report.html").write_text("old")
    out.chmod(0o600)
    with pytest.raises(FairmissError, match="No space"), replacing(out) as draft:
        draft.write_text("half")
        raise OSError(28, "No space left on device")
    assert out.read_text() == "old" and list(tmp_path.iterdir()) == [out]
    write_text(out, "new")
    assert out.read_text() == "new" and out.stat().st_mode & 0o777 == 0o600


def test_an_input_is_never_replaced_under_any_name(tmp_path):
    (data := tmp_path / "data.csv").write_text("mine")
    (link := tmp_path / "link.csv").symlink_to(data)
    with pytest.raises(FairmissError, match="is an input"):
        write_text(link, "other", inputs=[data])
    assert data.read_text() == "mine"
