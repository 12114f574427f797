"""What is sliced or counted on its way from the disk is what the whole table gives in memory."""

import tracemalloc
from dataclasses import replace

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

import fairmiss_stats as fm
from fairmiss_stats import FairmissError
from fairmiss_stats.api.sources import open_data
from fairmiss_stats.auditing.counts import counted
from fairmiss_stats.auditing.options import AuditOptions
from fairmiss_stats.reading import delimited, formats, frames, packed, packing, source
from fairmiss_stats.reading.selection import Selection, select
from fairmiss_stats.reading.text_options import TextOptions
from tests.reading import untidy

pytestmark = pytest.mark.filterwarnings("ignore::fairmiss_stats.base.errors.FairmissWarning")
ROLES = {"outcome": "y", "group": "sex", "prediction": "yhat"}


@pytest.fixture
def small_batches(monkeypatch):
    """A few hundred rows then take every path that millions do."""
    for module in (formats, frames, packed, source):
        monkeypatch.setattr(module, "BATCH_ROWS", 128)
    monkeypatch.setattr(packing, "MOST_DISTINCT", 25)
    monkeypatch.setattr(packing, "_CHUNK_ROWS", 200)
    monkeypatch.setattr(delimited, "BLOCK_CHARS", 10_000)


def result(work):
    try:
        return work()
    except FairmissError as error:
        return str(error)


@pytest.mark.parametrize("seed", range(15))
def test_a_slice_of_a_file_is_that_of_the_whole_table(tmp_path, monkeypatch, small_batches, seed):
    path = untidy.write(seed, tmp_path / f"table.{('parquet', 'csv', 'duckdb')[(seed + seed // 3) % 3]}")
    chosen = untidy.selection(seed)
    sliced = result(lambda: open_data(path, **chosen))
    monkeypatch.setattr(packing, "MOST_DISTINCT", -1)  # every column is held whole
    whole = open_data(path, na=chosen["na"])
    expected = result(lambda: open_data(whole.frame, where=chosen["where"], query=chosen["query"]))
    if isinstance(expected, str):
        assert sliced == expected
        return
    assert_frame_equal(sliced.frame, expected.frame.reset_index(drop=True), check_exact=True)
    assert sliced.data_hash == source.content_hash(expected.frame)
    assert sliced.notes == (*whole.notes, *(note for note in expected.notes if "condition" in note))
    assert sliced.examples == whole.examples


@pytest.mark.parametrize(
    ("last", "na", "dtype"),
    [(None, (), "float64"), (-99, -99, "float64"), (-(2**31), (), "float64"), (2**60, -99, "int64"), (7, (), "int64")],
)
@pytest.mark.parametrize("suffix", ["parquet", "duckdb"])
def test_a_row_that_is_left_out_still_decides_the_type(tmp_path, small_batches, suffix, last, na, dtype):
    table = pa.table({"x": [*range(300), last], "keep": [True] * 300 + [False]})
    if suffix == "parquet":
        pq.write_table(table, tmp_path / "t.parquet")
    else:
        with duckdb.connect(tmp_path / "t.duckdb") as con:
            con.from_arrow(table).create("t")
    found = open_data(tmp_path / f"t.{suffix}", where="keep", na=na).frame["x"]
    assert found.dtype == dtype and found.tolist() == list(range(300))


def test_a_fraction_that_is_left_out_keeps_a_column_of_text_fractional(tmp_path, small_batches):
    (path := tmp_path / "t.csv").write_text("x,keep\n" + "".join(f"{at},1\n" for at in range(3000)) + "7.5,0\n8,0\n")
    assert open_data(path, where="keep = 1").frame["x"].dtype == float


@pytest.mark.parametrize("chosen", [{"where": "x < 10"}, {"query": "FROM data WHERE x < 10"}])
def test_rows_that_are_left_out_are_never_held(tmp_path, chosen):
    n_rows = 1_000_000
    pq.write_table(pa.table({"x": np.arange(n_rows)}), path := tmp_path / "t.parquet", use_dictionary=False)
    selection = Selection(**chosen)
    read = formats.read_file(path, None, selection, TextOptions())
    assert len(read.table.columns[0].cells) < 100
    tracemalloc.start()
    try:
        assert select(read, selection).frame["x"].tolist() == list(range(10))
        assert tracemalloc.get_traced_memory()[1] < 4 * n_rows
    finally:
        tracemalloc.stop()


def test_a_file_that_changes_between_passes_is_refused(tmp_path, small_batches):
    pq.write_table(pa.table({"x": range(300)}), path := tmp_path / "t.parquet")
    read = formats.read_file(path, None, selection := Selection(where="x > 5"), TextOptions())
    pq.write_table(pa.table({"x": range(1000, 1300), "y": range(300)}), path)
    with pytest.raises(FairmissError, match=r"^\S+ changed while it was being read"):
        select(read, selection)


def test_a_join_to_a_short_list_keeps_the_order_of_the_table(tmp_path, small_batches):
    pq.write_table(pa.table({"x": range(300)}), path := tmp_path / "t.parquet")
    found = fm.read(path, query="SELECT x FROM data JOIN (VALUES (2), (0), (1)) AS t(rest) ON x % 3 = rest")
    assert found["x"].tolist() == list(range(300))


def test_a_view_is_read_once(tmp_path, small_batches):
    with duckdb.connect(path := tmp_path / "t.duckdb") as con:
        con.execute("CREATE VIEW drawn AS SELECT random() AS x FROM range(300)")
    assert (open_data(path, where="x > 0.5").frame["x"] > 0.5).all()


def test_the_store_is_sliced_and_free_again_after_an_unfinished_scan(cli, small_batches):
    pd.DataFrame({"x": range(9000)}).to_parquet("t.parquet")
    cli("import", "t.parquet")
    assert fm.read("t", query="FROM data LIMIT 2")["x"].tolist() == [0, 1]
    assert fm.read("t", where="x > (SELECT max(x) - 2 FROM data)")["x"].tolist() == [8998, 8999]
    with pytest.raises(FairmissError, match="table data only"):
        fm.read("t", where="x IN (FROM 't.parquet')")
    with pytest.raises(FairmissError, match="does not exist"):
        fm.read("t", query="FROM fairmiss_store.meta.names")
    cli("import", "t", "--name", "few", "--where", "x < 3")


def decisions(seed=0, n_rows=600):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "sex": rng.choice(["F", "f", "M", "Unknown", None], n_rows, p=[0.3, 0.1, 0.5, 0.05, 0.05]),
            "y": rng.choice([0, 1, -99], n_rows, p=[0.5, 0.4, 0.1]),
            "yhat": rng.choice([0.0, -0.0, 1.0, np.nan], n_rows),
            "year": rng.choice([2024, 2025], n_rows),
        }
    )


@pytest.mark.parametrize(
    ("suffix", "options"),
    [
        ("parquet", {"where": "year = 2025"}),
        ("csv", {"covariates": ["y"], "by": "year", "estimators": "ipw"}),
        ("parquet", {"query": "SELECT sex, y, yhat FROM data", "where": "sex IS NOT NULL", "estimators": "ipw"}),
    ],
)
def test_an_audit_of_counts_is_that_of_the_rows(tmp_path, monkeypatch, small_batches, suffix, options):
    frame, path = decisions(), tmp_path / f"data.{suffix}"
    getattr(frame, f"to_{suffix}")(path, index=False)
    audit = fm.audit(path, **ROLES, **options, na=-99)
    run = audit.run
    assert "frame" not in vars(audit._source)
    monkeypatch.setattr(packing, "MOST_DISTINCT", -1)
    of_rows = fm.audit(path, **ROLES, **options, na=-99)
    assert "frame" in vars(of_rows._source)
    assert replace(run, tables={}) == replace(of_rows.run, tables={})
    for name, table in of_rows.run.tables.items():
        assert_frame_equal(run.tables[name], table, check_exact=True, obj=name)


def test_an_audit_of_counts_is_stored_and_plans_for_its_rows(tmp_path):
    frame = decisions().drop(columns="year")
    frame.to_parquet(path := tmp_path / "data.parquet")
    audit, of_frame = (fm.audit(data, **ROLES, na=-99) for data in (path, frame))
    assert audit.run.data_hash == of_frame.run.data_hash
    assert_frame_equal(audit.follow_up(60), of_frame.follow_up(60))
    db = tmp_path / "store.duckdb"
    assert_frame_equal(fm.load_run(audit.save(db), db=db).run.tables["gaps"], of_frame.gaps)


@pytest.mark.parametrize(
    "changes",
    [
        {"year": [2024, 2025] * 300},  # a covariate
        {"yhat": [0.1, 0.5, 0.9] * 200},  # a score
        {"y": [1.0, 2.0, np.inf] * 200},  # its error counts rows
        {"y": ["0.5", "1.5", "none of these"] * 200},  # its error names a row
        {"sex": ["F", "M", "All", "All"] * 150},  # among counts, a total
    ],
)
def test_rows_are_kept_where_counts_would_differ(tmp_path, changes):
    decisions().assign(**{"year": 2025} | changes).to_parquet(path := tmp_path / "data.parquet")
    assert counted(open_data(path, na=-99).table, AuditOptions.of(**ROLES)) is None


def test_an_error_counts_rows_and_not_cells():
    frame = pd.DataFrame({"sex": ["F", "M"] * 300, "score": [0.0] * 300 + [np.inf] * 300})
    with pytest.raises(FairmissError, match="in 300 rows"):
        fm.audit(frame, group="sex", prediction="score", threshold=0.5)
