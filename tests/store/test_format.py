"""The stores that make_fixture.py wrote, one per format, which every later release must open whole."""

import gzip
import json
import os
import shutil
from pathlib import Path

import duckdb
import pandas as pd
import pytest

import fairmiss_stats as fm
from fairmiss_stats.api.sources import open_data
from fairmiss_stats.report.render import render
from fairmiss_stats.store import connection, datasets, masks, runs, schema

HERE = Path(__file__).parent
FORMATS = range(1, schema.newest_format() + 1)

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


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    """Each format's store, once it has been opened, and its runs."""
    stores = {}
    for version in FORMATS:
        with connection.reading(db := unpacked(version, tmp_path_factory.mktemp("old"))) as con:
            stores[version] = db, [runs.select_run(con, run_id) for run_id in runs.run_ids(con)]
    return stores


@pytest.mark.parametrize("version", FORMATS)
def test_every_view_holds_what_it_held(upgraded, version):
    views = json.loads((HERE / f"format_{version}.json").read_text())
    with connection.reading(upgraded[version][0]) as con:
        for view, held in views.items():
            assert con.execute(held["query"]).fetchone() == (held["n_rows"], held["digest"]), view


@pytest.mark.parametrize("version", FORMATS)
def test_its_runs_data_and_masks_load_and_it_takes_more(upgraded, version, tmp_path):
    db, stored = shutil.copy(upgraded[version][0], tmp_path), upgraded[version][1]
    gaps = fm.load_run(1, db).gaps.query("metric == 'accuracy' and estimator == 'complete_case'")
    assert gaps["estimate"].iloc[0] == pytest.approx(-0.10535100638)
    with connection.writing(db) as con:
        added = {runs.insert_run(con, run) for run in stored}
    assert len(added - {run.run_id for run in stored}) == len(stored) > 1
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


@pytest.mark.parametrize("version", FORMATS)
def test_its_runs_render(upgraded, version):
    for run in upgraded[version][1]:
        assert "</html>" in render(run, "html")


def test_r_reads_every_view_of_each_old_store_and_of_one_written_today(upgraded, tmp_path, rscript):
    frame = fm.read(HERE.parent / "inputs" / "clean.csv")
    with connection.writing(new := tmp_path / "new.duckdb") as con:
        datasets.import_frame(con, fm.read("adult").head(1000), "forty")
        mask = fm.ampute(frame, "mcar", rate=0.3, columns=["age"], seed=1)
        masks.save_mask(con, datasets.import_frame(con, frame, "clean"), mask)
        for run in upgraded[FORMATS[-1]][1]:
            runs.insert_run(con, run)
    stores, expected = [new, *(db for db, _ in upgraded.values())], []
    listing = "SELECT schema_name || '.' || view_name FROM duckdb_views() WHERE NOT internal ORDER BY 1"
    for store in stores:
        with connection.reading(store) as con:
            expected += [len(con.sql(f"FROM {view}")) for (view,) in con.sql(listing).fetchall()]
    printed = rscript(
        """
        for (store in commandArgs(TRUE)[-1]) {
          con <- DBI::dbConnect(duckdb::duckdb(), store, read_only = TRUE)
          for (view in DBI::dbGetQuery(con, commandArgs(TRUE)[1])[[1]]) {
            cat(nrow(DBI::dbGetQuery(con, paste("SELECT * FROM", view))), "")
          }
          DBI::dbDisconnect(con, shutdown = TRUE)
        }
        """,
        listing,
        *stores,
    )
    assert list(map(int, printed.split())) == expected
