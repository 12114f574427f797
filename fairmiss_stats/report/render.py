"""A run as HTML, Markdown, LaTeX, JSON, a terminal summary or a notebook's display."""

from dataclasses import replace
from importlib import import_module

from fairmiss_stats.auditing.facts import AuditFacts
from fairmiss_stats.base.errors import require_known
from fairmiss_stats.base.run import Run
from fairmiss_stats.data.private_cells import without_private_cells
from fairmiss_stats.inference.proxy import PROXY_ESTIMATORS
from fairmiss_stats.report.as_html import as_fragment, as_html
from fairmiss_stats.report.as_json import as_json
from fairmiss_stats.report.as_latex import as_latex
from fairmiss_stats.report.as_markdown import as_markdown
from fairmiss_stats.report.as_text import as_text
from fairmiss_stats.report.document import Document
from fairmiss_stats.report.in_language import in_language

_FORMATS = {"html": as_html, "md": as_markdown, "tex": as_latex, "text": as_text, "notebook": as_fragment}


def render(run: Run, form: str) -> str:
    require_known("format", [form], [*_FORMATS, "json"])
    if form == "json":
        return as_json(publishable(run))
    return _FORMATS[form](document_of(run, brief=form == "text"))


def document_of(run: Run, brief: bool = False) -> Document:
    """Each kind of run has a module `page`, whose `document(run, brief)` may leave the body out when brief."""
    run = publishable(run)
    document = import_module(f"fairmiss_stats.report.{_package(run)}.page").document(run, brief=brief)
    title = document.title if run.label is None else f"{document.title} ({run.label})"
    return in_language(replace(document, title=title, footer=_provenance(run)), run)


def _package(run: Run) -> str:
    """An audit in which no group is known has a report of its own."""
    return "proxy" if run.facts.get("headline") in PROXY_ESTIMATORS else run.kind


def publishable(run: Run) -> Run:
    """No format sees more than this. Each kind of run has a module `small_cells` too."""
    small_cells = import_module(f"fairmiss_stats.report.{_package(run)}.small_cells")
    return small_cells.without_small_cells(without_private_cells(run), run.facts.get("min_cell", AuditFacts.min_cell))


def _provenance(run: Run) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in sorted(run.versions.items()))
    data = f" Data hash {run.data_hash[:16]}." if run.data_hash else ""
    return f"Made by fairmiss-stats. Seed {run.seed}.{data} Versions: {versions}."
