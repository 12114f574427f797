"""Messages and reports name flags on the command line, keywords in Python and arguments in R."""

import inspect
import re
from pathlib import Path

import pytest

import fairmiss_stats as fm
from fairmiss_stats.base.language import argument, command, pieces, speaking, translated
from tests.auditing.helpers import holey


@pytest.mark.parametrize(
    ("message", "python", "r"),
    [
        ("Give --threshold a number.", "Give `threshold` a number.", "Give `threshold` a number."),
        ("Use --keep-level.", "Use `keep_levels`.", "Use `keep_levels`."),
        ("Or --higher-is-positive.", "Or `lower_is_positive=False`.", "Or `lower_is_positive = FALSE`."),
        ("Give --skip 2-3, or --skip 0.", "Give `skip='2-3'`, or `skip=0`.", 'Give `skip = "2-3"`, or `skip = 0`.'),
        ("Use --na 'ltv=Exempt'.", "Use `na={'ltv': 'Exempt'}`.", 'Use `na = list("ltv" = "Exempt")`.'),
        ("Cut: --cut age=A,B.", "Cut: `cuts={'age': [A, B]}`.", 'Cut: `cuts = list("age" = c(A, B))`.'),
        ("A row's '--id' is --id's.", "A row's '--id' is `id`'s.", "A row's '--id' is `id`'s."),
        ("18--25, and --", "18--25, and --", "18--25, and --"),
        ("fairmiss-stats import a --db b",) * 3,
    ],
)
def test_a_message_in_each_language(message, python, r):
    for language, expected in {"shell": message, "python": python, "r": r}.items():
        with speaking(language):
            assert translated(message) == expected == translated(expected)


def test_every_flag_in_a_message_is_a_keyword():
    keywords = {name for job in fm.__all__ if job.islower() for name in inspect.signature(getattr(fm, job)).parameters}
    keywords |= set(inspect.signature(fm.Audit.follow_up).parameters)
    package = Path(fm.__file__).parent
    source = "\n".join(path.read_text() for path in package.rglob("*.py") if package / "cli" not in path.parents)
    flags = set(re.findall(r"""(?<=[\s"(])--[a-z][a-z-]+""", source)) - {"--flag", "--mask"}
    named = {piece.split("=")[0] for flag in flags for piece, is_code in pieces(flag, "python") if is_code}
    assert len(named) > 40 and named <= keywords


def test_a_command_as_a_call():
    line = "fairmiss-stats follow-up --metric tpr --level 'a b'"
    assert command(line, "python") == "audit.follow_up(budget, metric='tpr', level='a b')"
    assert command(line, "r") == 'fm_follow_up(..., metric = "tpr", level = "a b")'


def test_r_reads_its_literals_back(rscript):
    value = {"a `b`": ['"); stop("', "é\\", "line\nbreak", "é\u202e"], "n": [1, 2.5]}
    code = f"x <- list({argument('x', value, 'r')})$x; cat(names(x)[1], nchar(x[[1]]), sum(x$n))"
    assert rscript(code) == "a `b` 10 2 10 2 3.5"


def test_a_report_speaks_to_its_caller_and_leaves_a_level_alone(cli):
    holey(levels=("--seed", "b"))[1].assign(y=lambda rows: rows.index / 7, yhat=1.5).to_csv("data.csv", index=False)
    cli("report", "data.csv", "--outcome", "y", "--group", "sex", "--prediction", "yhat", "--out", "shell.md")
    shell, python = Path("shell.md").read_text(), fm.audit("data.csv", "y", "sex", "yhat").to_markdown()
    assert "--tolerance" in shell and "fairmiss-stats report data.csv" in shell
    assert set(re.findall("--[a-z]+", python)) == {"--seed"} and "`tolerance`" in python and "fm.audit(" in python
    assert fm.load_run(1).to_markdown() == shell
