"""Columns that get a note: it quotes none of their cells, and they stop only a job that needs their numbers."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import fairmiss_stats as fm
from fairmiss_stats import FairmissError, FairmissWarning
from fairmiss_stats.api.sources import open_data
from fairmiss_stats.cli.commands import ampute, import_data, impute, rank
from fairmiss_stats.reading.mixed import BANDS, require_plain, with_bands

INPUTS = Path(__file__).parents[1] / "inputs"
CLEAN = pd.read_csv(INPUTS / "clean.csv")
EXEMPT = CLEAN.assign(score=CLEAN["score"].astype(object).mask(CLEAN.index % 10 == 3, "Exempt"))


@pytest.fixture
def exempt(tmp_path):
    EXEMPT.to_csv(path := tmp_path / "exempt.csv", index=False)
    return path


def test_notes_quote_no_private_cell():
    notes = " ".join(open_data(INPUTS / "private_columns.csv").notes)
    private = pd.read_csv(INPUTS / "private_columns.csv", dtype=str)[["name", "ssn", "card", "dob", "comment"]]
    assert "'ssn'" in notes and not [cell for cell in private.stack().dropna() if cell.strip() in notes]


def test_examples_reach_the_terminal_only(tmp_path):
    rows = "".join(f"{at},{at}.5,Smith\n" for at in range(20))
    (path := tmp_path / "x.csv").write_text(f"File of Jones\nn,x,name\n{rows}20,ask Jones,Smith.\nSource: Jones\n")
    with pytest.warns(FairmissWarning) as caught:
        source = open_data(path)
    assert len(source.notes) == 3 and not [note for note in source.notes if "Jones" in note or "Smith" in note]
    shown = " ".join(str(warning.message) for warning in caught)
    assert all(text in shown for text in ("File of Jones", "ask Jones", "Smith.", "Source: Jones"))


def test_a_word_among_numbers_loses_no_cell_and_stops_no_other_job(exempt):
    frame = fm.read(exempt)
    assert (frame["score"] == "Exempt").sum() == 24 and frame["score"].count() == EXEMPT["score"].count()
    assert not fm.impute(exempt, "mean-mode").isna().any(axis=None)
    assert fm.ampute(exempt, "mcar", 0.2, columns=["age"]).apply()["age"].isna().any()


def test_it_is_refused_where_its_numbers_are_needed(exempt):
    for frame in (fm.read(exempt), EXEMPT):
        with pytest.raises(FairmissError, match=r"data row 4 has 'Exempt' .* `na={'score': 'Exempt'}`"):
            require_plain(frame, ["sex", "score"])
    with pytest.raises(FairmissError, match="'score': 'Exempt'"):
        fm.ampute(exempt, "mar", 0.2, group="sex", outcome="score")
    with pytest.raises(FairmissError, match="'b': 'failed'"):
        fm.rank(pd.DataFrame({"dataset": list("pqrs"), "a": [1, 2, 3, 4], "b": ["0.5", "0.6", "failed", "0.7"]}))


def test_bands_keep_the_order_of_numbers_and_make_no_hole(exempt):
    frame = fm.read(exempt).assign(zip=["02134", "none given", *(f"{at:05}" for at in range(238))])
    banded, names = with_bands(frame, frame.columns)
    codes, is_word = banded["score"].cat.codes, frame["score"] == "Exempt"
    assert names == ["score"] and banded["score"].isna().equals(frame["score"].isna())
    assert set(codes[is_word]) == {BANDS}
    numbers = CLEAN["score"][~is_word].dropna().sort_values()
    assert (np.diff(codes[numbers.index]) >= 0).all() and codes[numbers.index].nunique() == BANDS


def test_columns_of_other_objects_are_left_alone():
    others = {"bytes": [b"\xff", b"a"], "lists": [[1], [2]], "none": [None, None], "bins": pd.cut([1, 5], 2)}
    frame = pd.DataFrame(others | {"codes": pd.Categorical([1.125, 2.125]), "empty": pd.array([None, None], "str")})
    require_plain(frame, frame.columns)
    assert with_bands(frame, frame.columns)[1] == []


@pytest.mark.parametrize(
    ("module", "arguments", "said"),
    [
        (import_data, [], "3 rows"),
        (impute, ["--imputer", "mean-mode"], "é,1,4"),
        (ampute, ["--mechanism", "mcar", "--rate", "0.3", "--folds", "1"], "Stored mask"),
        (rank, [], "second"),
    ],
)
def test_commands_take_the_text_options(tmp_path, module, arguments, said):
    (path := tmp_path / "x.csv").write_bytes("7,8,9\né,1,4\nb,2,6\nc,3,5\n".encode("cp1252"))
    text = ["--encoding", "cp1252", "--skip", "1", "--names", "dataset,first,second"]
    result = CliRunner().invoke(module.command, [str(path), *arguments, *text, "--db", str(tmp_path / "s.duckdb")])
    assert result.exit_code == 0 and said in result.output
