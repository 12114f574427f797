import bz2
import csv
import gzip
import io
import lzma
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from fairmiss_stats import FairmissError
from fairmiss_stats.api.sources import open_data
from fairmiss_stats.base.limits import MAX_COLUMNS
from fairmiss_stats.reading import delimited
from fairmiss_stats.reading.mixed import require_plain

INPUTS = Path(__file__).parents[1] / "inputs"
CLEAN = (INPUTS / "clean.csv").read_text()
HEADER, BODY = CLEAN.split("\n", 1)
EXPECTED = pd.read_csv(INPUTS / "clean.csv", dtype={"sex": "category"})


@pytest.fixture
def read(tmp_path):
    def run(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return open_data(tmp_path / name, **options)

    return run


@pytest.fixture
def column(read):
    """Reads these cells as column x of a file."""

    def run(cells, separator=",", **options):
        source = read(
            f"id{separator}x\n" + "".join(f"{i}{separator}{cell}\n" for i, cell in enumerate(cells)), **options
        )
        return source.frame["x"], " ".join(source.notes + source.examples)

    return run


@pytest.fixture(params=[2**23, 300], ids=["one block", "many blocks"])
def any_block_size(request, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_CHARS", request.param)


def after_line(number, line):
    lines = CLEAN.splitlines(keepends=True)
    return "".join([*lines[:number], line, *lines[number:]])


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("clean", ""),
        ("question_marks", ""),
        ("from_r", "row names"),
        ("duplicate_columns", "'age'"),
        ("title_and_footer", "not read as data: 1, 244"),
    ],
)
def test_awkward_inputs_read_as_the_clean_one(name, said):
    source = open_data(INPUTS / f"{name}.csv")
    assert_frame_equal(source.frame, EXPECTED)
    assert said in " ".join(source.notes) and bool(said) == bool(source.notes)


def test_inputs_with_levels_of_their_own():
    european = open_data(INPUTS / "semicolon_decimal_comma.csv").frame
    assert_frame_equal(european.drop(columns="sex"), EXPECTED.drop(columns="sex"))
    assert list(open_data(INPUTS / "level_named_na.csv").frame["region"] == "NA") == list(EXPECTED["sex"] == "F")
    assert list(open_data(INPUTS / "mixed_label_types.csv").frame["y"]) == list(EXPECTED["y"] == 1)
    markup = open_data(INPUTS / "markup_in_names.csv").frame
    assert markup.columns[0] == 'age "years" (%)' and set(markup["sex"]) == {"M'; --", "<b>F</b> $x^$"}


def test_twin_columns_that_differ_are_refused_only_if_needed():
    with pytest.raises(FairmissError, match="Two different columns are called 'y'"):
        open_data(INPUTS / "two_columns_named_y.csv", columns=["y"])
    assert len(open_data(INPUTS / "two_columns_named_y.csv", columns=["age"]).frame) == 240


def quoted_throughout():
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(csv.reader(io.StringIO(CLEAN)))
    return text.getvalue()


SAVED_OTHERWISE = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 50),
    "no last line end": CLEAN.rstrip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "bom": CLEAN.encode("utf-8-sig"),
    "all quoted": quoted_throughout(),
    "padded quotes": CLEAN.replace(",M,", ', "M",'),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in the body": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "comments": "# made on 1 May, 2024\n# by Ann\n" + after_line(100, "# second wave\n"),
    "padded title": "Audit of 2024,,,,\nExported by,Ann,,,\n,,,,\n" + CLEAN,
    "title above semicolons": "Audit, 2024\n" + CLEAN.replace(",", ";"),
    "two header rows": "Person,,,Model,\n" + CLEAN,
    "spacers": after_line(100, "\n,,,,\n  \n") + ",,,,\n\n",
    "total": CLEAN + "Total,11962.5,,120,98\n",
    "padded footer": CLEAN + ",,,,\nSource: registry,,,,\nAll rights reserved,,,,\n",
    "footer with a comma": CLEAN + "Source: registry, 2024\n",
    "pandas index": EXPECTED.to_csv(),
    "spaces": EXPECTED.to_csv(sep=" ", index=False, na_rep="NA"),
}


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize("way", SAVED_OTHERWISE)
def test_other_ways_of_saving_give_the_same_table(read, way):
    assert_frame_equal(read(SAVED_OTHERWISE[way]).frame, EXPECTED)


def zipped(content):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as file:
        file.writestr("table.csv", content)
    return archive.getvalue()


@pytest.mark.parametrize(
    ("suffix", "pack"),
    [
        ("gz", gzip.compress),
        ("bz2", bz2.compress),
        ("xz", lzma.compress),
        ("zip", zipped),
        ("zst", lambda content: pa.compress(content, "zstd", asbytes=True)),
    ],
)
def test_compressed_files_are_read_whole_or_not_at_all(read, suffix, pack):
    source = read(pack(CLEAN.encode()), f"table.csv.{suffix}")
    assert_frame_equal(source.frame, EXPECTED)
    assert source.name == "table"
    with pytest.raises(FairmissError, match="Check that it is whole"):
        read(pack(CLEAN.encode())[:-40], f"table.csv.{suffix}")


@pytest.mark.parametrize(
    ("encoding", "levels"),
    [
        ("cp1252", ["£ low", "£ mid", "£ high"]),
        ("utf-16", ["Łódź", "東京", "a"]),
        ("cp1252", ["Zürich", "Genève", "São Paulo"]),
        ("cp1252", ["âgé", "élève", "adulte"]),
        ("cp1251", ["мужской", "женский", "не указан"]),
        ("cp932", ["東京", "さいたま", "ヨコハマ"]),
        ("cp949", ["서울", "부산", "대구"]),
    ],
)
def test_legacy_encodings(read, encoding, levels):
    content = ("n,city\n" + "".join(f"{i},{levels[i % 3]}\n" for i in range(30))).encode(encoding)
    assert set(read(content, encoding=encoding).frame["city"]) == set(levels)
    with pytest.raises(FairmissError, match=r"not UTF-8 .* `encoding`"):
        read(content)


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ((INPUTS / "long_last_row.csv").read_text(), "Line 242 .* 7 fields"),
        (CLEAN + "68,51.9", "Line 242 .* 2 fields"),
        (CLEAN + "68", "Line 242 .* 1 fields"),
        (after_line(100, "second wave\n"), "Line 101 "),
        (after_line(100, '68,51.9,F,1,"1\n'), "Line 101 .* quotation mark"),
        (after_line(100, HEADER + "\n"), "Line 101 .* repeats the header.* `skip='101-101'`"),
        (CLEAN + "Mean,49.8,,0.45,0.41\n", "Line 242 .* summary .* `skip='242-242'`"),
        (BODY, "looks like data.* `names="),
        ("F,yes,no\nM,no,no\nF,yes,yes\n", "looks like data"),
        ("sex,y\nF,1\nM,0\nF", "Line 4 "),
        ("score,sex\n1,5,F\n1,6,M\n", "Line 2 .* 3 fields"),
        (HEADER + "\n", "no rows"),
        ("", "is empty"),
        (b"PK\x03\x04\0\0", "not a text file"),
        (",".join(f"c{i}" for i in range(MAX_COLUMNS + 1)) + "\n" + "1," * MAX_COLUMNS + "1\n", "past the limit"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_refusals_name_their_cause(read, content, message):
    with pytest.raises(FairmissError, match=message):
        read(content)


def test_late_values_decide_the_type_too(column):
    assert column([1] * 20_000 + [1.6])[0].iloc[-1] == 1.6
    assert column(["?"] * 20_000 + ["a"])[0].iloc[-1] == "a"
    assert column(["1.0"] * 20_000 + ["A"])[0].iloc[0] == "1.0"
    assert column([1] * 20_000 + [2**60, 2**60 + 1])[0].nunique() == 3


def test_a_column_of_women_is_not_false(column):
    assert list(column("FFF")[0]) == ["F"] * 3


def test_numbers_alone_are_not_split_at_their_decimal_commas(read):
    assert read("a;b\n1,5;2,5\n3,5;4,5\n").frame.to_dict("list") == {"a": [1.5, 3.5], "b": [2.5, 4.5]}


@pytest.mark.parametrize(
    ("cells", "separator", "values"),
    [
        (['"1,234.5"', "2"], ",", [1234.5, 2]),
        (["1.234,5", "2"], ";", [1234.5, 2]),
        (["1\u00a0234,5", "−2"], ";", [1234.5, -2]),
        (["(1.5)", "2.5-", "１２"], ",", [-1.5, -2.5, 12]),
        (["$1.50", "-$2"], ",", [1.5, -2]),
        (["50%", "2.5%"], ",", [0.5, 0.025]),
        (["1.234", "1e-3", "Inf"], ",", [1.234, 0.001, np.inf]),
        (["1.5", " ?", "None", "#DIV/0!", '"NA"', ".", "NA "], ",", [1.5, *[np.nan] * 6]),
        (["-99", "3"], ",", [-99, 3]),
    ],
)
def test_spellings_of_numbers(column, cells, separator, values):
    np.testing.assert_array_equal(column(cells, separator)[0], values)


@pytest.mark.parametrize(("cells", "separator"), [(['"1,234"', "5"], ","), (["1.234", "5"], ";")])
def test_a_mark_that_could_be_either_is_not_guessed(column, cells, separator):
    values, notes = column(cells, separator)
    assert values[0] == cells[0].strip('"') and "decimal mark or a thousands separator" in notes
    with pytest.raises(FairmissError, match="decimal mark or a thousands separator"):
        require_plain(values.to_frame(), ["x"])


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%m/%d/%Y %H:%M", "%FT%TZ"]
)
def test_spellings_of_dates(column, form):
    dates = pd.to_datetime(["2024-01-02", "2024-05-31"])
    assert list(column(dates.strftime(form))[0]) == list(dates)


@pytest.mark.parametrize(
    ("cells", "said"),
    [(["01/02/2024", "03/04/2024"], "first or second"), (["02134", "10001"], "codes"), (["0", "1", "2", "3+"], "'3+'")],
)
def test_what_stays_text_is_told(column, cells, said):
    values, notes = column(cells)
    assert list(values) == cells and said in notes


def test_words_are_levels_and_typography_is_not(column):
    values, notes = column(["Unknown", "None", "O’Neil", "O'Neil", ">50K.", ">50K", "e\u0301", "é", " ?", "NA", '""'])
    assert list(values[:8]) == ["Unknown", "None", "O'Neil", "O'Neil", ">50K", ">50K", "é", "é"]
    assert values[8:].isna().all() and "merged" in notes


def test_a_users_code_mends_a_dirty_column(column):
    values, notes = column([1.5, 2.5, "refused", "-99.0"], na=["x=refused", "-99"])
    np.testing.assert_array_equal(values, [1.5, 2.5, np.nan, np.nan])
    assert "--na made" in notes


def test_rows_that_only_look_like_spacers_or_footers_are_kept(read):
    assert len(read("y,yhat\n1,\n,\n,0\n1,1\n").frame) == 4
    assert len(read("name,age,y\nAnn,30,1\nBo,31,0\nCy Young,,\n").frame) == 3
    assert len(read("sex,,y\nF,a,NA\nM,b,1\nM,b,0\n").frame) == 3
    assert len(read("y\n1\n\n0\n").frame) == 3
    assert list(read("place,2019,2020\na,1,2\nb,3,4\n").frame) == ["place", "2019", "2020"]


@pytest.mark.usefixtures("any_block_size")
@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("a,b,c,d,e\n1,2,3,4,5\n" + CLEAN, {"skip": 2}),
        ('an "open quote\n' * 9000 + CLEAN, {"skip": "9000"}),
        (after_line(100, HEADER + "\n") + "Mean,49.8,,0.45,0.41\n", {"skip": "101-101,243-243"}),
        (after_line(1, "years,points,,,\n"), {"skip": "2-2"}),
        (BODY.encode("utf-8-sig"), {"names": list(EXPECTED), "encoding": "UTF8"}),
        (BODY.replace("\n", ",\n"), {"names": list(EXPECTED)}),
        ("a,b,c,d,e\n" + BODY, {"names": list(EXPECTED), "skip": 1}),
    ],
    ids=range(7),
)
def test_skip_and_names_give_the_clean_table(read, content, options):
    assert_frame_equal(read(content, **options).frame, EXPECTED)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"skip": -1}, "Cannot read `skip`"),
        ({"skip": "3-2"}, "Cannot read `skip"),
        ({"skip": "2,3"}, "Cannot read `skip"),
        ({"skip": 500}, "is empty"),
        ({"encoding": "base64"}, "no encoding"),
        ({"names": ["a", "b"]}, "2 names, but .* 5 fields"),
        ({"names": list("abcde")}, "Line 1 .* headings.* `skip='1-1'`"),
    ],
)
def test_mistakes_in_the_text_options(read, options, message):
    with pytest.raises(FairmissError, match=message):
        read(CLEAN, **options)


def test_text_options_are_refused_where_they_would_do_nothing():
    for data in (EXPECTED, "adult", INPUTS / "long_ids.parquet"):
        with pytest.raises(FairmissError, match="`skip` is for text files"):
            open_data(data, skip=1)


def test_a_file_without_a_header():
    frame = open_data(INPUTS / "no_header.data", names=["age", "job", "sex", "y"]).frame
    assert len(frame) == 40 and frame.iloc[0].tolist() == [37, "y", "M", 1]


def test_extra_header_rows_do_not_become_people(read):
    survey = (INPUTS / "three_header_rows.csv").read_text()
    words_only = "".join(line.rpartition(",")[0] + "\n" for line in survey.splitlines())
    for content in (survey, words_only):
        with pytest.raises(FairmissError, match=r"Lines 2 to 3 .* `skip='2-3'`"):
            read(content)
    with pytest.raises(FairmissError, match="`skip='2-4'`"):
        read(survey.replace("Your gender?", '"Your\ngender?"'))
    frame = read(survey, skip="2-3").frame
    assert len(frame) == 120 and frame["Q5"].mean() == pytest.approx(3.088, abs=5e-4)
    assert len(read(survey, skip=0).frame) == 122


@pytest.mark.parametrize(
    ("last", "rows"), [("Average,1,5", 5), ("Total,1,5", 5), ("Average,0.5,2.5", 4), ("Total,2,10", 4)]
)
def test_a_last_row_that_could_be_data_is_kept(read, last, rows):
    source = read(f"rating,y,n\nGood,1,1\nPoor,0,2\nGood,1,3\nPoor,0,4\n{last}\n")
    assert len(source.frame) == rows and ("was kept" in source.notes[0]) == (rows == 5)


@settings(max_examples=150)
@given(
    texts=st.lists(st.text(alphabet="ab ,;|\t\n\"'#", max_size=6), min_size=1, max_size=12),
    separator=st.sampled_from(",;\t|"),
    text_at=st.integers(0, 2),
)
def test_rows_read_equal_rows_written(tmp_path_factory, texts, separator, text_at):
    rows = [["n", "half"], *([at, at + 0.5] for at in range(len(texts)))]
    for row, text in zip(rows, ["text", *texts], strict=True):
        row.insert(text_at, text)
    path = tmp_path_factory.getbasetemp() / "generated.csv"
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    assert list(open_data(path).frame["n"]) == list(range(len(texts)))
