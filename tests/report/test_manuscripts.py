"""Word files, LaTeX, and figures as files."""

import re
from pathlib import Path

import docx
import pandas as pd
import pytest
from matplotlib.figure import Figure

import fairmiss_stats as fm
from fairmiss_stats.report import contents
from fairmiss_stats.report import document as doc
from fairmiss_stats.report.as_latex import as_latex
from fairmiss_stats.report.render import document_of
from tests.auditing.helpers import holey

AWKWARD = "<w:p>&$x$\\\x07"


@pytest.fixture(scope="module")
def audit():
    frame = holey(600, levels=(AWKWARD, "M"))[0]
    few = frame.dropna().head(3).assign(sex="few")
    return fm.audit(pd.concat([frame, few], ignore_index=True), "y", "sex", "yhat")


def test_a_word_file_holds_every_table_and_figure_of_the_report(audit, tmp_path):
    audit.to_docx(tmp_path / "a.docx")
    word, document = docx.Document(tmp_path / "a.docx"), document_of(audit.run)
    written = sorted([[cell.text for cell in row.cells] for row in table.rows] for table in word.tables)
    expected = sorted(
        [[doc.plain(cell).replace("\x07", " ") for cell in row] for row in [table.header, *table.rows]]
        for _, table in contents.tables(document).values()
    )
    assert written == expected and AWKWARD[:-1] in str(written).replace("\\\\", "\\")
    assert len(word.inline_shapes) == len(audit.figure_names()) > 2
    assert word.paragraphs[0].text == document.title and word.core_properties.author == ""
    assert "hidden" in " ".join(paragraph.text for paragraph in word.paragraphs)


def test_one_run_gives_one_word_file_and_its_figures(cli):
    holey(300)[1].to_csv("data.csv", index=False)
    cli("report", "data.csv", "--outcome", "y", "--group", "sex", "--prediction", "yhat", "--out", "a.docx")
    cli("report", "--run", 1, "--out", "b.docx", "--figures", "new/figures")
    assert Path("a.docx").read_bytes() == Path("b.docx").read_bytes()
    files = {path.name: path.read_bytes()[:4] for path in Path("new/figures").iterdir()}
    assert files == {f"{name}.pdf": b"%PDF" for name in fm.load_run(1).figure_names()}
    cli("report", "--run", 1, "--out", "tables.tex")
    assert Path("tables.tex").read_text() == fm.load_run(1).to_latex()


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--figures", "taken/figures"], "is a file"), (["--figure-format", "png"], "Name their folder with --figures")],
)
def test_a_bad_place_for_figures_is_refused_before_the_work(cli, flags, message):
    Path("taken").touch()
    assert message in cli("report", "adult", *flags, exit_code=2).output
    assert not Path("fairmiss.duckdb").exists()


def test_a_plot_is_a_new_figure_of_a_known_kind(audit):
    assert isinstance(audit.plot(), Figure) and audit.plot("gaps") is not audit.plot("gaps")
    with pytest.raises(fm.FairmissError, match=r"no figure in this report called 'gap'\. Did you mean 'gaps'"):
        audit.plot("gap")


def test_latex_has_the_reports_rows(audit):
    table = contents.tables(document_of(audit.run))["gaps"][1]
    latex = audit.to_latex("gaps")
    body = latex.split("\\endhead\n")[1].split("\\bottomrule")[0].splitlines()
    assert len(body) == len(table.rows) and latex.count(r"\begin{longtable}") == 1
    assert {len(re.split(r"(?<!\\)&", line)) for line in body} == {len(table.header)}
    with pytest.raises(fm.FairmissError, match="no table in the report called 'nothing'"):
        audit.to_latex("nothing")


def test_users_text_is_no_latex_command():
    table = doc.Table(["a_b"], [[r"[1] \input{x} 5% & $2 #3 ^^M"], [doc.Span("−1")]])
    assert as_latex(doc.Document("", "", [table])).splitlines()[-4:-2] == [
        r"{[}1{]} \textbackslash{}input\{x\} 5\% \& \$2 \#3 \textasciicircum{}\textasciicircum{}M \\",
        r"\textbf{$-$1} \\",
    ]


def test_a_store_is_not_saved_under_a_reports_name(audit, tmp_path):
    with pytest.raises(fm.FairmissError, match="use `write`"):
        audit.save(tmp_path / "audit.docx")
    assert not list(tmp_path.iterdir())
