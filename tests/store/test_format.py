"""The stores that make_fixture.py wrote, one per format, which every later release must open whole."""

import gzip
import json
import os
from pathlib import Path

import duckdb
import pandas as pd
import pytest

import fairmiss_stats as fm
from fairmiss_stats.api.sources import open_data
from fairmiss_stats.store import connection, datasets, masks, runs, schema

HERE = Path(__file__).parent

WITH_STATUS = ("rates", "gaps", "parity", "tipping")
THIN = "'F' has an effective sample size of 12, under 30."
OVERLAP = "Overlap fails in 'M': 4.0% of its rows have under a 1% chance of being usable."
UNSTABLE = "Undefined: the weights are too unstable to estimate it."
ESTIMATE_NOTES = {
    None: "ok",
    "No verdict without a tolerance.": "ok",
    f"{THIN} 2 groups are too thin in all.": "thin",
    f"{THIN} {OVERLAP}": "poor_overlap",
    f"{UNSTABLE} {OVERLAP}": "unstable",
    f"{UNSTABLE} Undefined: 'F' has no usable rows with y = 1. {THIN}": "undefined",
    f"The usable rows are a single sampling unit, so their variance is unknown. {THIN}": "single_unit",
    "No interval: the usable rows do not vary.": "no_variation",
}
TIPPING_NOTES = {
    None: "ok",
    "The estimate is 0.": "already",
    "The confidence interval already includes 0.": "already",
    "The verdict is already undetermined.": "already",
    "No gamma up to 1,000 changes it.": "never",
    "Undefined: a group has no usable rows for this metric.": "undefined",
}


def unpacked(version, folder):
    (db := folder / "old.duckdb").write_bytes(gzip.decompress((HERE / f"format_{version}.duckdb.gz").read_bytes()))
    return db


@pytest.fixture(params=range(1, schema.newest_format() + 1))
def old(request, tmp_path):
    return unpacked(request.param, tmp_path), json.loads((HERE / f"format_{request.param}.json").read_text())


def test_every_view_holds_what_it_held(old):
    db, views = old
    with connection.reading(db) as con:
        for view, held in views.items():
            assert con.execute(held["query"]).fetchone() == (held["n_rows"], held["digest"]), view


def test_its_runs_data_and_masks_load_and_it_takes_more(old):
    db, _ = old
    ids = fm.query("FROM runs", db)["run_id"].tolist()
    assert fm.load_run(1, db).gaps.query("metric == 'accuracy' and estimator == 'complete_case'")["estimate"].iloc[
        0
    ] == pytest.approx(-0.10535100638)
    assert len({runs.save_run(db, runs.load_run(db, run_id)) for run_id in ids}.difference(ids)) == len(ids) > 1
    # The stored hash is still the hash of the content, so that importing it again stores nothing.
    assert open_data("clean", db=db).data_hash == open_data(HERE.parent / "inputs" / "clean.csv").data_hash
    assert fm.read("holey", db=db)["score"].hasnans


def test_runs_of_format_1_get_a_status_from_their_notes(tmp_path):
    db, notes = unpacked(1, tmp_path), dict.fromkeys(WITH_STATUS, ESTIMATE_NOTES) | {"tipping": TIPPING_NOTES}
    with duckdb.connect(db) as con:
        layouts = dict(con.execute("SELECT run_id, layout FROM meta.runs").fetchall())
        for table, statuses in notes.items():
            for position, note in enumerate(statuses):
                con.execute(f"UPDATE result.{table} SET note = ? WHERE run_id = 1 AND position = ?", [note, position])
    tables = runs.load_run(db, 1).tables
    for table, statuses in notes.items():
        assert tables[table]["status"].tolist()[: len(statuses)] == list(statuses.values())
        viewed = fm.query(f"FROM {table}", db)
        assert viewed.columns[-1] == "status" and viewed["status"].notna().all()
    for run_id, layout in layouts.items():
        expected = [(name, [*held, *["status"] * (name in WITH_STATUS)]) for name, held in json.loads(layout).items()]
        assert [(name, list(table)) for name, table in runs.load_run(db, run_id).tables.items()] == expected


def test_the_write_that_upgrades_a_store_may_add_and_delete_runs(tmp_path):
    gaps = pd.DataFrame({"metric": ["tpr"], "status": ["thin"]})
    with connection.writing(db := unpacked(1, tmp_path)) as con:
        ids = [runs.insert_run(con, runs.Run("audit", {}, {}, {"gaps": t}, 1, None)) for t in (gaps, gaps[["metric"]])]
        runs.delete_run(con, 1)
    pd.testing.assert_frame_equal(fm.load_run(ids[0], db).gaps, gaps)
    pd.testing.assert_frame_equal(fm.load_run(ids[1], db).gaps, gaps[["metric"]])
    assert set(fm.query("FROM gaps", db)["run_id"]) == {2, *ids}


@pytest.mark.parametrize("writable", [True, False])
def test_an_old_store_is_read_and_imported(cli, tmp_path, monkeypatch, writable):
    before = (db := unpacked(1, tmp_path)).read_bytes()
    if not writable:  # the file's mode would not stop root
        monkeypatch.setattr(os, "access", lambda path, mode, **_: Path(path) != db.resolve())
    assert "now run 4" in cli("import", db, "--db", "new.duckdb").stdout
    pd.testing.assert_frame_equal(fm.query("FROM gaps", "new.duckdb"), gaps := fm.query("FROM gaps", db))
    assert set(gaps["status"]) == {"ok"} and (db.read_bytes() != before) == writable


def test_an_old_store_is_read_beside_another_reader(tmp_path):
    with duckdb.connect(db := unpacked(1, tmp_path), read_only=True):
        assert "status" in fm.load_run(1, db).gaps


def test_its_runs_render(old):
    db, _ = old
    for run_id in fm.query("FROM runs", db)["run_id"]:
        assert "</html>" in fm.load_run(run_id, db).to_html()


def test_r_reads_every_view_of_a_store_written_today(old, tmp_path, rscript):
    db, new = old[0], tmp_path / "new.duckdb"
    with connection.writing(new) as con:
        datasets.import_frame(con, fm.read("adult").head(1000), "forty")
        mask = fm.ampute(
            frame := fm.read(HERE.parent / "inputs" / "clean.csv"), "mcar", rate=0.3, columns=["age"], seed=1
        )
        masks.save_mask(con, datasets.import_frame(con, frame, "clean"), mask)
    for run_id in fm.query("FROM runs", db)["run_id"]:
        runs.save_run(new, runs.load_run(db, run_id))
    for store in (db, new):
        listing = "SELECT schema_name || '.' || view_name AS view FROM duckdb_views() WHERE NOT internal ORDER BY 1"
        names = fm.query(listing, store)["view"].tolist()
        printed = rscript(
            """
            con <- DBI::dbConnect(duckdb::duckdb(), commandArgs(TRUE)[1], read_only = TRUE)
            for (view in commandArgs(TRUE)[-1]) cat(nrow(DBI::dbGetQuery(con, paste("SELECT * FROM", view))), "")
            """,
            store,
            *names,
        )
        with connection.reading(store) as con:
            assert list(map(int, printed.split())) == [len(con.sql(f"FROM {view}")) for view in names]
