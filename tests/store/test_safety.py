"""SQL reaches no other file, no output replaces a store, and a damaged store is left alone."""

import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

import fairmiss_stats as fm
from fairmiss_stats import FairmissError
from fairmiss_stats.api.results import Result
from fairmiss_stats.base.files import write_text
from fairmiss_stats.cli.reporting import Destination
from fairmiss_stats.store import connection, datasets

CLEAN = Path(__file__).parents[1] / "inputs" / "clean.csv"
DB = Path("fairmiss.duckdb")
PEOPLE = pd.DataFrame({"age": [20, 40, 60]})
NOISE = pd.DataFrame({"x": np.random.default_rng(1).integers(-(2**63), 2**63, 100_000)})  # stored uncompressed
REPORT = ["report", CLEAN, "--outcome", "y", "--group", "sex", "--prediction", "yhat"]
SIMULATION = """population = "quadratic"
sizes = 500
replicates = 2
estimators = "complete_case"
[[mechanisms]]
name = "a"
intercept = 1
columns = "x6"
"""
COMPARISON = f"""mechanisms = "mcar"
train_rates = 0.0
test_rates = 0.2
imputers = "mean-mode"
[[datasets]]
data = '{CLEAN}'
outcome = "y"
group = "sex"
level = "F"
"""


@pytest.fixture(scope="module")
def audit():
    return fm.audit(CLEAN, outcome="y", group="sex", prediction="yhat")


@pytest.fixture(scope="module")
def sound_store(tmp_path_factory, audit):
    Result(audit.run).save(path := tmp_path_factory.mktemp("sound") / DB)
    with connection.writing(path) as con:
        datasets.import_frame(con, NOISE, "noise")
    return path


@pytest.fixture(autouse=True)
def folder(cli, sound_store):
    shutil.copyfile(sound_store, DB)
    Path(".tmp").mkdir()  # where DuckDB spills by default, and which it then allows
    for name in ("mine.csv", "mine.json", ".tmp/mine.csv"):
        Path(name).write_text("word\nprivate\n")


def files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    "sql",
    [
        "EXPLAIN ANALYZE COPY runs TO 'mine.csv'",
        "PREPARE p AS COPY runs TO 'mine.csv'; EXECUTE p",
        "PRAGMA enable_profiling = 'json'; PRAGMA profiling_output = 'mine.json'; SELECT 1",
        "SET log_query_path = 'mine.csv'; SELECT 1",
        "SET enable_external_access = true; COPY runs TO 'mine.csv'",
        "COPY runs TO '.tmp/mine.csv'",
        "COPY runs TO 'fairmiss.duckdb' (FORMAT csv, USE_TMP_FILE false)",
        "COPY runs TO 'fairmiss.duckdb.wal' (FORMAT csv)",
        "EXPORT DATABASE '.tmp'",
        "ATTACH 'new.duckdb'",
        "LOAD 'mine.duckdb_extension'",
        "FROM 'mine.csv'",
        "FROM read_text('.tmp/mine.csv')",
        "FROM glob('*')",
    ],
)
def test_read_only_sql_touches_no_file(cli, sql):
    before = files()
    refusal = cli("sql", sql, exit_code=2).output
    assert "--write" in refusal or "belongs to an attached database" in refusal
    with pytest.raises(FairmissError):
        fm.query(sql)
    assert files() == before


@pytest.mark.parametrize(
    "sql",
    [
        "DESCRIBE runs",
        "SUMMARIZE dataset.noise",
        "EXPLAIN ANALYZE FROM gaps",
        "PIVOT gaps ON metric USING max(estimate) GROUP BY level",
        "PRAGMA table_info('runs')",
        "CREATE TEMP TABLE t AS FROM runs; FROM t",
        "SELECT options::JSON ->> 'outcome', timezone('Asia/Tokyo', now()) FROM runs",
    ],
)
def test_read_only_sql_still_reads(sql):
    assert len(fm.query(sql)) > 0


def test_write_allows_files_and_other_connections_stay_free():
    fm.query("FROM runs")
    fm.read(PEOPLE, query="FROM data")
    assert fm.query("FROM 'mine.csv'", write=True)["word"].tolist() == ["private"]
    assert duckdb.sql("FROM 'mine.csv'").fetchall() == [("private",)]
    fm.query("COPY (SELECT kind FROM runs) TO 'kinds.csv'", write=True)
    assert Path("kinds.csv").read_text() == "kind\naudit\n"


@pytest.mark.parametrize(
    "where",
    [
        "true); COPY data TO 'mine.csv'; SELECT 0 AS _fairmiss_row WHERE (true",
        "true); SELECT 0 AS _fairmiss_row WHERE (true",
        "age > 50) OR (true",
        "age > 30 forgotten",
        "age > (SELECT count(*) FROM 'mine.csv')",
    ],
)
def test_where_is_one_condition_on_the_data(where):
    before = files()
    with pytest.raises(FairmissError, match="`where"):
        fm.read(PEOPLE, where=where)
    assert files() == before


def test_where_may_hold_semicolons_comments_and_subqueries():
    with pytest.warns(fm.FairmissWarning, match="keeps 1 of 3"):
        assert fm.read(PEOPLE, where="age > (SELECT avg(age) FROM data) AND ');' <> '' -- old")["age"].tolist() == [60]


@pytest.mark.parametrize("source", ["'mine.csv'", "read_text('.tmp/mine.csv')", "query('FROM ''mine.csv''')"])
def test_a_study_files_query_reads_no_file(cli, source):
    Path("study.toml").write_text(f'{COMPARISON}query = "FROM data, {source}"')
    assert "the table data only" in cli("compare", "study.toml", "--dry-run", exit_code=2).stderr


def test_a_view_in_someone_s_duckdb_file_reads_no_other_file():
    with duckdb.connect("theirs.duckdb") as con:
        con.execute("CREATE VIEW outside AS FROM 'mine.csv'; CREATE VIEW inside AS SELECT 7 AS n")
    assert fm.read("theirs.duckdb::inside")["n"].tolist() == [7]
    with pytest.raises(FairmissError, match="reaches outside"):
        fm.read("theirs.duckdb::outside")


@pytest.mark.parametrize("state", ["new", "existing", "linked"])
@pytest.mark.parametrize("command", ["report", "compare", "simulate", "ampute", "impute"])
def test_no_command_writes_over_its_store(cli, command, state):
    Path("compare.toml").write_text(COMPARISON)
    Path("simulate.toml").write_text(SIMULATION)
    arguments = {"report": REPORT, "ampute": ["ampute", CLEAN, "--mechanism", "mcar"], "impute": ["impute", CLEAN]}
    db = out = Path("x.csv" if command.endswith("pute") else "x.json")
    if state == "existing":
        DB.rename(db)
    elif state == "linked":
        (out := db.with_stem("link")).symlink_to(db)
    before = files()
    done = cli(*arguments.get(command, [command, f"{command}.toml"]), "--db", db, "--out", out, exit_code=2)
    assert "or the store" in done.stderr and files() == before


def test_the_log_of_a_store_to_come_is_no_output(cli):
    Path("out.json").symlink_to("new.duckdb.wal")
    assert "or the store" in cli(*REPORT, "--db", "new.duckdb", "--out", "out.json", exit_code=2).stderr


@pytest.mark.parametrize("writer", ["to_html", "to_markdown", "to_json"])
def test_no_report_replaces_any_store_or_its_log(audit, writer):
    Path("soft.json").symlink_to(DB)
    Path("hard.json").hardlink_to(DB)
    before = files()
    for name in (DB, "soft.json", "hard.json", f"{DB}.wal"):
        with pytest.raises(FairmissError, match="DuckDB"):
            getattr(audit, writer)(name)
    assert files() == before


def test_looking_at_an_output_keeps_this_process_s_lock_on_it():
    with duckdb.connect(DB):
        with pytest.raises(FairmissError, match="DuckDB file"):
            write_text(DB, "text")
        rival = subprocess.run([sys.executable, "-c", f"import duckdb; duckdb.connect('{DB}')"], capture_output=True)
    assert b"Could not set lock" in rival.stderr


def damage(kind):
    whole = DB.read_bytes()
    middle = whole.index(NOISE["x"].to_numpy()[50_000:50_002].tobytes())
    cuts = {"header": 5000, "half": len(whole) // 2, "last byte": -1}
    DB.write_bytes(whole[: cuts[kind]] if kind in cuts else whole[:middle] + b"overwritten" + whole[middle + 11 :])


@pytest.mark.parametrize("kind", ["header", "half", "last byte", "overwritten"])
def test_every_command_refuses_a_damaged_store(cli, kind):
    Path("compare.toml").write_text(COMPARISON)
    Path("simulate.toml").write_text(SIMULATION)
    damage(kind)
    before = files()
    commands = [
        REPORT,
        ["import", CLEAN],
        ["ampute", CLEAN, "--mechanism", "mcar"],
        ["impute", "noise"],
        ["rank", "noise"],
        ["compare", "compare.toml"],
        ["simulate", "simulate.toml"],
        ["sql", "SELECT sum(x) FROM dataset.noise"],
        ["sql", "--write", "CREATE TABLE t (a INT)"],
        ["delete", "--run", 1],
    ]
    if kind != "overwritten":  # which leaves the runs readable
        commands += [["report", "--run", 1], ["import", DB, "--db", "new.duckdb"]]
    for command in commands:
        assert f"{DB} is damaged" in cli(*command, exit_code=2).stderr, command
    assert files() == before


def test_a_store_that_shrank_by_itself_is_not_damaged(cli):
    cli("delete", "--dataset", "noise")
    for _ in range(3):
        cli("import", CLEAN)
        cli("delete", "--dataset", "clean")
    assert fm.query("SELECT run_id FROM runs")["run_id"].tolist() == [1]


@pytest.mark.parametrize("kind", ["half", "overwritten"])
def test_damage_during_the_work_costs_neither_the_report_nor_the_run(audit, kind):
    connection.check_writable(DB)
    damage(kind)
    before = DB.read_bytes()
    with pytest.raises(FairmissError, match=r"(?s)is damaged.*is kept in"):
        Destination(DB, Path("report.json")).publish(Result(audit.run))
    [spare] = Path().glob("*-kept-*")
    assert DB.read_bytes() == before and Path("report.json").read_text() == audit.to_json()
    pd.testing.assert_frame_equal(fm.load_run(1, spare).gaps, audit.gaps)


def test_another_connection_is_found_under_any_name_and_beside_files_that_are_gone():
    Path("other.duckdb").hardlink_to(DB)
    with Path("mine.csv").open():
        Path("mine.csv").unlink()
        with duckdb.connect("other.duckdb", read_only=True):
            assert len(fm.query("FROM runs")) == 1
            with pytest.raises(FairmissError, match="another connection"):
                fm.query("SELECT 1", write=True)


def test_a_store_held_on_windows_is_busy_in_any_language():
    error = duckdb.IOException(f'IO Error: Cannot open file "{DB}": Der Prozess kann nicht auf die Datei zugreifen.')
    assert connection._is_busy(error, DB, read_only=False)
    assert not connection._is_busy(error, Path("absent.duckdb"), read_only=False)
