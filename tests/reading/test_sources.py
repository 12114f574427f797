import zipfile
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

import fairmiss_stats as fm
from fairmiss_stats import FairmissError, FairmissWarning
from fairmiss_stats.api.sources import open_data
from fairmiss_stats.data.codebook import with_plain_types
from fairmiss_stats.data.names import resolve_column
from fairmiss_stats.reading.source import content_hash
from fairmiss_stats.reading.writing import write_frame

INPUTS = Path(__file__).parents[1] / "inputs"
CLEAN = INPUTS / "clean.csv"
PLAIN = pd.read_csv(CLEAN)
EXPECTED = PLAIN.astype({"sex": "category"})


def to_duckdb(frame, path):
    with duckdb.connect(path) as con:
        con.from_df(frame).create("people")


def to_ods(frame, path):
    def cell(value):
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{value}</text:p></table:table-cell>'
        number = "" if pd.isna(value) else f' office:value-type="float" office:value="{value}"'
        return f"<table:table-cell{number}/>"

    lines = [frame.columns, *frame.itertuples(index=False)]
    rows = "".join(f"<table:table-row>{''.join(map(cell, line))}</table:table-row>" for line in lines)
    spaces = (
        f'xmlns:{each}="urn:oasis:names:tc:opendocument:xmlns:{each}:1.0"' for each in ("office", "table", "text")
    )
    with zipfile.ZipFile(path, "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest/>")
        file.writestr(
            "content.xml",
            f"<office:document-content {' '.join(spaces)}><office:body><office:spreadsheet>"
            f'<table:table table:name="People">{rows}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )


WRITERS = {
    "parquet": lambda frame, path: frame.set_axis(frame.index[::-1] ** 2).to_parquet(path),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2, startcol=1),
    "feather": lambda frame, path: frame.set_axis(frame.index[::-1] ** 2).to_feather(path),
    "ods": to_ods,
    "sav": pyreadstat.write_sav,
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
    "duckdb": to_duckdb,
    "tsv": write_frame,
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_table(tmp_path, suffix):
    path = tmp_path / f"it's [1].{suffix}"
    WRITERS[suffix](PLAIN, path)
    assert_frame_equal(open_data(path).frame, EXPECTED)
    part = open_data(path, columns=["Y ", "sex"], where="age > 60")
    assert_frame_equal(part.frame, EXPECTED.query("age > 60")[["y", "sex"]].reset_index(drop=True))
    assert part.column_names == tuple(PLAIN) and part.path == path


@pytest.mark.parametrize(
    "suffix", ["parquet", "xlsx", "sav", "dta", "sas7bdat", "rds", "RData", "feather", "ods", "duckdb", "json"]
)
def test_a_damaged_file_is_our_error(tmp_path, suffix):
    (path := tmp_path / f"table.{suffix}").write_text("age,y\n1,2\n")
    with pytest.raises(FairmissError, match="Cannot"):
        open_data(path)


@pytest.mark.parametrize("convert", [pa.Table.from_pandas, pl.from_pandas, lambda frame: pl.from_pandas(frame).lazy()])
def test_arrow_and_polars_frames(convert):
    assert_frame_equal(fm.read(convert(PLAIN)), EXPECTED)


def test_polars_categories_and_lists():
    order = pl.Enum(["low", "high"])
    frame = fm.read(
        pl.DataFrame({"a": ["high", "low"], "b": ["x", None], "c": [[1], [2]]}).cast({"a": order, "b": pl.Categorical})
    )
    assert frame["a"].max() == "high" and frame["b"].isna().tolist() == [False, True] and frame["c"].nunique() == 2


def test_parts_of_a_file(tmp_path):
    with pd.ExcelWriter(book := tmp_path / "book.xlsx") as writer:
        pd.DataFrame({"About": ["A study"]}).to_excel(writer, sheet_name="Cover", index=False)
        PLAIN.to_excel(writer, sheet_name="All", index=False)
        PLAIN.head(3).to_excel(writer, sheet_name="Few", index=False)
    assert "'All' was read" in open_data(book).notes[0]
    assert len(open_data(f"{book}::Few").frame) == 3
    to_duckdb(PLAIN, other := tmp_path / "other.duckdb")
    with duckdb.connect(other) as con:
        con.execute("CREATE VIEW few AS FROM people LIMIT 3")
    assert len(open_data(f"{other}::few").frame) == 3
    with pytest.raises(FairmissError, match="'few', 'people'"):
        open_data(other)


def test_a_merged_cell_is_the_value_of_each_of_its_rows(tmp_path):
    pd.DataFrame({"sex": ["F", "F", "M"], "id": [1, 2, 3], "y": 1}).set_index(["sex", "id"]).to_excel(
        tmp_path / "m.xlsx"
    )
    assert list(fm.read(tmp_path / "m.xlsx")["sex"]) == ["F", "F", "M"]


def test_value_labels_and_declared_missing_codes(tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"sex": [1, 2, 9, 2], "age": [30, 99, -1, 40], "town": ["a", "", "b", "b"], "mood": [2, 1, 1, 8]}),
        path := tmp_path / "survey.sav",
        variable_value_labels={
            "sex": {1: "Male", 2: "Female", 9: "Refused"},
            "age": {99: "Not asked"},
            "mood": {1: "Low", 2: "High", 8: "Unsure"},
        },
        missing_ranges={"sex": [9], "age": [{"lo": -9, "hi": -1}]},
        variable_measure={"mood": "ordinal"},
    )
    source = open_data(path, na={"mood": 8})
    assert source.frame.astype(object).fillna("-").to_dict("list") == {
        "sex": ["Male", "Female", "-", "Female"],
        "age": [30, 99, "-", 40],
        "town": ["a", "-", "b", "b"],
        "mood": ["High", "Low", "Low", "-"],
    }
    assert source.frame["mood"].max() == "High" and "99 = Not asked" in source.examples[0]
    assert "99" not in " ".join(source.notes)


def test_statas_lettered_missing_values(tmp_path):
    frame = pd.DataFrame({"sex": [1, 2, "a"]})
    labels = {"sex": {1: "Male", 2: "Female", "a": "Refused"}}
    pyreadstat.write_dta(
        frame, path := tmp_path / "x.dta", variable_value_labels=labels, missing_user_values={"sex": ["a"]}
    )
    assert fm.read(path)["sex"].astype(object).fillna("-").tolist() == ["Male", "Female", "-"]


def test_files_from_real_r(tmp_path, rscript):
    rscript(
        """
        d <- data.frame(n = c(1L, NA, 3L), flag = c(TRUE, NA, FALSE), text = c("NA", NA, "\\u00e9"), x = c(1.5, NA, 2),
                        size = ordered(c("low", NA, "high"), c("low", "high")), kind = factor(c("b", NA, "a")),
                        day = as.Date(c("2024-01-31", NA, "1960-05-01")))
        write.csv(d, commandArgs(TRUE)[2], fileEncoding = "UTF-8")
        write.table(d, commandArgs(TRUE)[3], fileEncoding = "UTF-8")
        d$at <- as.POSIXct(c("2024-01-31 12:00", NA, "2024-02-01 00:00"), tz = "UTC")
        d$sex <- structure(c(1, 9, 2), labels = c(Male = 1, Female = 2, Refused = 9), na_values = 9,
                           class = c("haven_labelled_spss", "haven_labelled", "vctrs_vctr", "double"))
        class(d) <- c("tbl_df", "tbl", "data.frame")
        saveRDS(d, commandArgs(TRUE)[1])
        """,
        *(paths := [tmp_path / name for name in ("d.rds", "d.csv", "d.txt")]),
    )
    frame = open_data(paths[0]).frame
    assert frame.iloc[1].isna().all()
    first = [1, True, "NA", 1.5, "low", "b", pd.Timestamp("2024-01-31"), pd.Timestamp("2024-01-31 12:00"), "Male"]
    assert frame.iloc[0].tolist() == first and frame["size"].max() == "high"
    for path in paths[1:]:
        saved = open_data(path).frame
        assert saved.iloc[1].isna().all() and saved.iloc[0].tolist() == first[:7]


def cells(column):
    return column.astype(object).where(column.notna(), None).tolist()


def test_awkward_columns_of_r():
    assert cells(fm.read(INPUTS / "int64.rds")["x"]) == [30, 45, None, -2, 52000]
    for name in ("scaled", "factor_with_na_level"):
        assert fm.read(INPUTS / f"{name}.rds")["x"].isna().sum() == 1
    assert cells(fm.read(INPUTS / "haven_chr.rds").iloc[:, -1]) == ["Male", "Female", None, None]
    with pytest.raises(FairmissError, match="Two different columns are called"):
        fm.read(INPUTS / "duplicate_names.rds")


def test_workspaces_and_nested_columns_from_real_r(tmp_path, rscript):
    rscript(
        """
        d <- data.frame(n = 1:3, n = 1:3, check.names = FALSE)
        d[["at"]] <- as.POSIXlt(c("1959-02-28 23:59:01", NA, "2024-12-31 00:00:00"), tz = "UTC")
        names(d)[2] <- "n"
        d$m <- cbind(a = 1:3, b = c(4, NA, 6))
        d$inner <- data.frame(k = c("x", "y", NA))
        d$named <- c(u = 1, v = 2, w = 3)
        d$list <- list(1, "a", 2:3)
        d$none <- factor(c(NA, NA, NA))
        fit <- lm(dist ~ speed, cars)
        other <- cars
        save(fit, d, file = commandArgs(TRUE)[1])
        save(d, other, file = commandArgs(TRUE)[2])
        """,
        one := tmp_path / "one.RData",
        two := tmp_path / "two.rda",
    )
    frame = open_data(one).frame
    assert list(frame) == ["n", "at", "m.a", "m.b", "inner.k", "named", "list", "none"]
    assert cells(frame["at"]) == [pd.Timestamp("1959-02-28 23:59:01"), None, pd.Timestamp("2024-12-31")]
    assert cells(frame["m.b"]) == [4, None, 6] and cells(frame["inner.k"]) == ["x", "y", None]
    assert len(fm.read(f"{two}::other")) == 50
    with pytest.raises(FairmissError, match="'d', 'other'"):
        fm.read(two)


def test_durations_do_not_wrap():
    assert list(fm.read(INPUTS / "durations.sav")["stay"] / pd.Timedelta(hours=1)) == [1, 25, 50]


@pytest.mark.parametrize(
    ("form", "count", "start"),
    [
        ("%tm", 700, "2018-05-01"),
        ("%tmCCYY-NN", -1, "1959-12-01"),
        ("%tq", 241, "2020-04-01"),
        ("%th", 121, "2020-07-01"),
        ("%tw", 53, "1961-01-08"),
        ("%tdDD/NN/CCYY", 366, "1961-01-01"),
        ("%td", 366, "1961-01-01"),
    ],
)
def test_statas_dates(tmp_path, form, count, start):
    pyreadstat.write_dta(
        pd.DataFrame({"at": [count, np.nan]}), path := tmp_path / "x.dta", variable_format={"at": form}
    )
    assert cells(fm.read(path)["at"]) == [pd.Timestamp(start), None]


def test_long_decimal_identifiers_stay_apart():
    assert list(fm.read(INPUTS / "long_ids.parquet")["id"]) == [10**17, 10**17 + 1, 10**17 + 2]
    for start, scale in ((10**17, 2), (10**30, 0)):
        ids = [Decimal(start), Decimal(start + 1), None]
        assert fm.read(pa.table({"id": pa.array(ids, pa.decimal128(38, scale))}))["id"].nunique() == 2
        plain = with_plain_types(pd.DataFrame({"id": ids}))["id"]
        assert (plain.nunique(), plain.count()) == (2, 2)


def test_a_file_written_by_sas(rscript):
    path = rscript('library(haven); cat(system.file("examples", "iris.sas7bdat", package = "haven"))')
    frame = fm.read(path)
    assert frame.iloc[:, 0].sum() == pytest.approx(876.5) and frame["Species"].value_counts().tolist() == [50] * 3


def test_adult_is_built_in():
    source = open_data("adult", columns=["sex"])
    assert source.preset.positive == ">50K" and len(source.preset.features) == 12
    frame = fm.read("adult")
    assert frame.shape == (48_842, 15) and len(frame.dropna()) == 45_222
    assert set(frame["income"]) == {"<=50K", ">50K"}


def test_a_pandas_frame_is_neither_copied_nor_changed():
    frame = PLAIN.assign(n=np.where(PLAIN.index == 0, -(2**31), 1).astype("int32"))
    before = frame.copy()
    source = open_data(frame, na=["sex=F"])
    assert np.shares_memory(source.frame["score"].to_numpy(), frame["score"].to_numpy())
    assert source.frame["n"].isna().sum() == 1 and source.frame["sex"].nunique() == 1
    assert_frame_equal(frame, before)


def test_numbers_held_as_text_are_never_silent():
    frame = pd.DataFrame({"age": [*map(str, range(20, 60)), "?"]})
    with pytest.warns(FairmissWarning, match="numbers as text"):
        fm.read(frame)
    assert open_data(frame, na="?").frame["age"].sum() == sum(range(20, 60))


def test_codes_with_an_equals_sign():
    assert open_data("adult", na=["<=50K"], columns=["income"]).frame["income"].nunique() == 1
    assert open_data("adult", na=["income=<=50K"], columns=["income"]).frame["income"].nunique() == 1
    with pytest.raises(FairmissError, match="Did you mean 'age'"):
        open_data(CLEAN, na=["agee=-99"])


def test_where_and_query():
    source = open_data(PLAIN, query="SELECT *, age >= 65 AS old FROM data", where="old -- only", columns=["old"])
    assert len(source.frame) == (PLAIN["age"] >= 65).sum()
    assert list(open_data(PLAIN, where="yhat IS NULL").frame.index) == list(PLAIN.index[PLAIN["yhat"].isna()])
    assert len(open_data(INPUTS / "untidy_levels.csv", where="sex = 'F'").frame) == (PLAIN["sex"] == "F").sum()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": "sex = F"}, "single quotes"),
        ({"where": "agee > 3"}, "Did you mean 'age'"),
        ({"where": "age > 300"}, "No row is left"),
        ({"query": "DROP VIEW data"}, "must be a SELECT"),
        ({"query": " "}, "must be a SELECT"),
        ({"columns": ["scor"]}, "Did you mean 'score'"),
    ],
)
def test_mistakes_in_a_selection(options, message):
    with pytest.raises(FairmissError, match=message):
        open_data(CLEAN, **options)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("adlut", "Did you mean 'adult'"),
        (INPUTS / "claen.csv", "Did you mean .*clean.csv"),
        (INPUTS, "folder"),
        (3, "int"),
    ],
)
def test_mistakes_in_the_data(data, message):
    with pytest.raises(FairmissError, match=message):
        open_data(data)


def test_names_as_typed():
    assert resolve_column("visit_date ", ["Visit Date", "y"]) == "Visit Date"
    assert resolve_column("Y", ["y", "Y"]) == "Y" and resolve_column("0", [0, 1]) == 0
    with pytest.raises(FairmissError, match="could be any"):
        resolve_column("age", ["Age", "AGE"])


def test_the_hash_is_of_content():
    assert content_hash(PLAIN) == content_hash(EXPECTED) == content_hash(PLAIN.convert_dtypes())
    changed = [PLAIN[::-1], PLAIN.rename(columns={"y": "z"}), PLAIN.fillna(0), PLAIN.replace({"F": "f"})]
    assert len({content_hash(frame) for frame in [PLAIN, *changed]}) == 5
    assert content_hash(pd.DataFrame({"id": [2**60]})) != content_hash(pd.DataFrame({"id": [2**60 + 1]}))


@pytest.mark.parametrize(("suffix", "missing"), [("csv", ""), ("tsv", "NA"), ("parquet", "")])
def test_what_is_written_reads_back_the_same(tmp_path, suffix, missing):
    texts = ["=1+1", "@SUM(A1)", "'=x", "-", "<=50K", "NA", 'a,"b"\nc', "-5 to 0", None]
    frame = pd.DataFrame({"=name": pd.Categorical(texts), "x": [-1.5, 0.1 + 0.2, 3, 1e-30, 4, 5, 6, 7, None]})
    write_frame(frame, path := tmp_path / f"out.{suffix}", missing=missing)
    assert_frame_equal(open_data(path).frame, frame, check_exact=True)
    if suffix == "csv":
        assert path.read_text().startswith("'=name,x\n'=1+1,-1.5\n'@SUM(A1),")
