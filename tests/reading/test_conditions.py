"""SQL and --na see a column as its owner does, whatever type it has in the file."""

import subprocess
import sys
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fairmiss_stats as fm
from fairmiss_stats.reading import packing

pytestmark = pytest.mark.filterwarnings("ignore::fairmiss_stats.base.errors.FairmissWarning")
EDUCATION = pd.Categorical(["low", "médium", "high"] * 2, ["low", "médium", "high"], ordered=True)


@pytest.fixture
def parquet(tmp_path):
    def saved(**columns):
        pq.write_table(pa.table(columns), tmp_path / "table.parquet")
        return tmp_path / "table.parquet"

    return saved


@pytest.mark.parametrize("most_distinct", [2, 100])
@pytest.mark.parametrize("hole", [None, -99])
def test_whole_numbers_with_holes_divide_as_integers(parquet, monkeypatch, most_distinct, hole):
    monkeypatch.setattr(packing, "MOST_DISTINCT", most_distinct)
    path = parquet(age=[hole, 34, 38, 71, 30], dose=[None, -99.5, 1.0, 2.5, 9.0])
    found = fm.read(
        path, query="SELECT age // 10 * 10 AS decade, age::VARCHAR AS text, dose FROM data", na=[-99, -99.5]
    )
    assert found["decade"].tolist()[1:] == [30, 30, 70, 30]
    assert found["text"][1] == "34" and found["dose"][3] == 2.5
    assert len(fm.read(path, where="age // 10 = 3", na=[-99])) == 3


def test_they_do_so_in_the_store_too(parquet, cli):
    cli("import", parquet(age=[34, None, 38]), "--name", "people")
    assert "60" in cli("sql", "SELECT sum(age // 10 * 10) FROM dataset.people").output
    assert fm.read("people")["age"].dtype == float


@pytest.mark.parametrize(
    ("where", "n_rows"),
    [
        ("edu <= 'médium'", 4),
        ("edu <> 'é' AND 'médium' < data.EDU", 2),
        ("edu BETWEEN 'low' AND 'high'", 6),
        ("edu NOT BETWEEN 'médium' AND 'high'", 2),
        ("edu::VARCHAR < 'low'", 2),
        ("grade > 2", 4),
        ("grade >= '2' AND grade < 11", 4),
    ],
)
def test_ordered_categories_are_compared_in_their_order(where, n_rows):
    frame = pd.DataFrame({"edu": EDUCATION, "grade": pd.Categorical([2, 10, 11] * 2, ordered=True)})
    assert len(fm.read(frame, where=where)) == len(fm.read(frame, query=f"FROM data WHERE {where}")) == n_rows


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("edu < 'medium'", "Did you mean 'médium'"),
        ("ltv > 80", "'ltv' holds text.*`na`"),
        ("day < '2024-01-01'", "'day' holds text.*strptime"),
        ("max(x) > 1", "aggregate"),
    ],
)
def test_a_comparison_that_cannot_be_meant_is_refused(where, message):
    frame = pd.DataFrame({"edu": EDUCATION, "ltv": ["71", "Exempt"] * 3, "day": ["01/02/2024", "03/01/2023"] * 3})
    with pytest.raises(fm.FairmissError, match=message):
        fm.read(frame.assign(x=1), where=where)
    typed = "SELECT * FROM (SELECT try_cast(ltv AS DOUBLE) AS ltv FROM data) WHERE ltv > 70"
    assert len(fm.read(frame, query=typed)) == 3


def test_spellings_of_one_level_are_kept_together(parquet):
    path = parquet(site=["St A", "St A ", " st  a", "St\u00a0A", "B"])
    assert len(fm.read(path, where="site = 'St A'")) == 4
    assert len(fm.read(path, where="site <> 'St A'")) == 1


def test_codes_are_found_in_single_precision_and_in_long_integers(parquet):
    single = pa.array([1.5, -99.9, 99_999_999.0], pa.float32())
    path = parquet(single=single, widened=single.cast(pa.float64()), id=[2**60 + 1, -99, 2**60 + 2])
    found = fm.read(path, na=[-99.9, -99, 99_999_999])
    assert found["single"].isna().tolist() == [False, True, True]
    assert found["widened"].isna().tolist() == [False, True, False]  # 100,000,000 may be a value there
    assert found["id"].dropna().tolist() == [2**60 + 1, 2**60 + 2]


def test_decimals_and_percentages_are_the_numbers_that_one_would_type(parquet, tmp_path):
    decimals = [Decimal(at) / 1000 for at in range(1, 1000)]
    pd.DataFrame({"x": [f"{100 * each:.1f}%" for each in decimals], "y": 1}).to_csv(tmp_path / "p.csv", index=False)
    for path in (parquet(x=pa.array(decimals, pa.decimal128(5, 3))), tmp_path / "p.csv"):
        assert fm.read(path)["x"].tolist() == list(map(float, decimals))
        assert len(fm.read(path, where="x <= 0.7")) == 700


def test_the_zone_of_the_machine_changes_no_slice(parquet, tmp_path, monkeypatch):
    times = pd.to_datetime(["2023-12-31 17:00", "2023-12-31 20:00", "2024-01-01 03:00"]).tz_localize("America/New_York")
    with duckdb.connect(tmp_path / "times.duckdb") as con:
        con.read_parquet(str(parquet(t=times))).create("times")
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    code = "import sys, fairmiss_stats as fm; print(*(len(fm.read(p, where='year(t) = 2024')) for p in sys.argv[1:]))"
    paths = [parquet(t=times), tmp_path / "times.duckdb"]  # the second keeps no zone, and so is in UTC
    assert subprocess.check_output([sys.executable, "-c", code, *paths], text=True).split() == ["1", "2"]


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("COLUMNS('a|b') <> 99", lambda d: d.b.notna()),
        ("COLUMNS(* EXCLUDE (empty)) > 0", lambda d: (d.a > 0) & (d.b > 0)),
        ("#2 > 3", lambda d: d.b > 3),
        ("empty = 'x' OR empty IS NULL", lambda d: d["empty"].isna()),
        ("a IN (SELECT b FROM data)", lambda d: d.a.isin(d.b)),
        ("b > (SELECT avg(b) FROM data AS o WHERE o.a = data.a)", lambda d: d.b > d.groupby("a").b.transform("mean")),
    ],
)
def test_a_condition_sees_the_columns_and_nothing_else(where, expected):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.integers(9, size=5000), "b": rng.choice([0, 2, 5, np.nan], 5000), "empty": np.nan})
    assert fm.read(frame, where=where).index.equals(frame.index[expected(frame)])


@pytest.mark.parametrize("kind", [int, float])
def test_a_column_between_two_codes_keeps_its_values(parquet, monkeypatch, kind):
    monkeypatch.setattr(packing, "MOST_DISTINCT", 2)
    path = parquet(age=list(map(kind, [-99, 34, 999, 38, 71])))
    assert fm.read(path, where="age // 10 = 3", na=[-99, 999])["age"].tolist() == [34, 38]


CAME = pd.to_datetime(["2020-01-01", "2020-01-02", "2020-01-03", "2020-01-04", None])
WENT = CAME + pd.to_timedelta([4, 30, 31, 400, 0], unit="D")


@pytest.mark.parametrize(
    ("where", "n_rows"),
    [
        ("went - came > 30", 2),
        ("went - came = 4", 1),
        ("went > came + 30", 2),
        ("(went - came) / 365.25 > 1", 1),
        ("went - came > INTERVAL 30 DAY", 2),
    ],
)
def test_dates_are_counted_in_days(parquet, monkeypatch, where, n_rows):
    monkeypatch.setattr(packing, "MOST_DISTINCT", 2)
    for data in (pd.DataFrame({"came": CAME, "went": WENT}), parquet(came=CAME, went=WENT)):
        assert len(fm.read(data, where=where)) == n_rows
        assert fm.read(data, query=f"FROM data WHERE {where}")["went"].isin(WENT).sum() == n_rows


def test_times_of_day_are_never_cut_to_days(parquet, monkeypatch):
    monkeypatch.setattr(packing, "MOST_DISTINCT", 2)
    path = parquet(came=CAME, went=WENT + pd.to_timedelta([0, 12, 0, 0, 0], unit="h"))
    with pytest.raises(fm.FairmissError, match="needs its unit"):
        fm.read(path, where="went - came > 30")
    assert len(fm.read(path, where="went - came > INTERVAL 30 DAY")) == 3


def test_a_column_may_have_an_empty_name(parquet, cli):
    columns = {"": [7, 8, 9], "x": [1.5, 2.5, 3.5]}
    for data in (pd.DataFrame(columns), parquet(**columns)):
        assert fm.read(data, where="x > 2")[""].tolist() == [8, 9]
        assert fm.read(data, where='"(unnamed)" = 7')["x"].tolist() == [1.5]
        assert list(fm.read(data, query="FROM data a JOIN data b USING (x)"))[:2] == ["(unnamed)", "x"]
    cli("import", parquet(**columns), "--name", "stored")
    assert fm.read("stored")["(unnamed)"].tolist() == [7, 8, 9]
    fm.ampute(pd.DataFrame(columns), "mcar", 1, name="masked")
    assert fm.read("masked").isna().all(axis=None)


def test_accents_encoded_in_two_ways_are_one_level():
    assert len(fm.read(pd.DataFrame({"g": ["caf\u00e9", "cafe\u0301", "tea"]}), where="g = 'caf\u00e9'")) == 2
