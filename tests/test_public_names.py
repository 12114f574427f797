"""Every public name is visible to editors and type checkers, and has a docstring whose example runs."""

import doctest
import inspect
import re
from pathlib import Path

import jedi
import pytest
from numpydoc.docscrape import NumpyDocString

import fairmiss_stats as fm
from fairmiss_stats.api.results import Table
from fairmiss_stats.api.tables import AuditResult

ROOT = Path(__file__).parents[1]


def callables():
    for name in fm.__all__:
        public = getattr(fm, name)
        if not inspect.isclass(public) or hasattr(public, "fit"):
            yield pytest.param(public, id=name)
        for member, method in inspect.getmembers(public, inspect.isfunction) if inspect.isclass(public) else ():
            if member[0] != "_" and method.__module__.startswith("fairmiss_stats"):
                yield pytest.param(method, id=f"{name}.{member}")


@pytest.mark.parametrize("public", callables())
def test_every_parameter_is_named_and_described(public):
    docstring = NumpyDocString(inspect.getdoc(public))
    described = [name for entry in docstring["Parameters"] for name in entry.name.split(", ") if entry.desc]
    assert docstring["Summary"]
    assert sorted(described) == sorted(inspect.signature(public).parameters.keys() - {"self", "_"})


@pytest.mark.parametrize("name", fm.__all__)
def test_the_example_runs(name, request, tmp_path, monkeypatch):
    if name == "RMiceImputer":
        request.getfixturevalue("rscript")
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(getattr(fm, name).__doc__, {}, name, None, None)
    failed, tried = doctest.DocTestRunner().run(example)
    assert tried > 1 and not failed


def test_an_editor_completes_names_tables_and_parameters():
    def script(line):
        return jedi.Script(f"import fairmiss_stats as fm\n{line}", project=jedi.Project(ROOT))

    def completed(line):
        return {each.name for each in script(line).complete()}

    assert set(fm.__all__) <= completed("fm.")
    assert {"gaps", "rates", "plot", "to_docx"} <= completed("fm.audit('adult').")
    assert "standings" in completed("fm.compare('study.toml').") & completed("fm.load_run(1).")
    assert "outcome" in [each.name for each in script("fm.audit(").get_signatures()[0].params]


def test_every_table_in_the_reference_is_declared():
    section = (ROOT / "docs" / "reference.md").read_text().split("## Tables")[1].split("###")[0]
    listed = {name for cell in re.findall(r"^\| (.*?) \|", section, re.M) for name in re.findall(r"`(\w+)`", cell)}
    assert listed == {name for name, member in vars(AuditResult).items() if isinstance(member, Table)}


def test_a_table_that_a_run_lacks_is_not_offered():
    audit = fm.audit(fm.read("adult", columns=["sex", "income"]), group="sex", prediction="income", positive=">50K")
    assert set(audit.table_names()) <= set(dir(audit)) and "slices" not in dir(audit)
    with pytest.raises(AttributeError, match=r"no table 'slices'\. It has .*gaps"):
        _ = audit.slices
