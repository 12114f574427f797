"""What audits, comparisons and simulations have in common: tables, a store and a report."""

# So that `inspect.signature` works without matplotlib having been imported.
from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import pandas as pd

from fairmiss_stats.base.errors import FairmissError, require_known
from fairmiss_stats.base.files import REPORT_FORMATS, check_folder, report_format, write_bytes, write_text
from fairmiss_stats.base.run import Run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fairmiss_stats.report import document

FIGURE_FORMATS = ("pdf", "svg", "png")


class Table:
    """A result's table of the attribute's own name."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, result: Result | None, owner: type) -> pd.DataFrame:
        if result is None:
            return self
        if self._name not in result.table_names():
            raise AttributeError(f"This run has no table {self._name!r}. It has {', '.join(result.table_names())}.")
        return result.table(self._name)


class Result:
    """A finished run. Each of its tables is an attribute, and a plain DataFrame.

    The tables hold every figure. Reports, plots and LaTeX hide those of fewer than `min_cell` people.

    Examples
    --------
    >>> import fairmiss_stats as fm
    >>> people = fm.read("adult", columns=["sex", "income"])
    >>> result = fm.audit(people, group="sex", prediction="income", positive=">50K")
    >>> "gaps" in result.table_names()
    True
    >>> "Female" in result.to_latex("summary")
    True
    """

    def __init__(self, run: Run) -> None:
        self.run = run

    def table_names(self) -> list[str]:
        """The names of the tables that this run has."""
        return list(self.run.tables)

    def table(self, name: str) -> pd.DataFrame:
        """A copy of one table.

        Parameters
        ----------
        name : str
            One of `table_names()`.
        """
        require_known("table", [name], self.table_names())
        return self._table(name).copy()

    def _table(self, name: str) -> pd.DataFrame:
        return self.run.tables[name]

    def __dir__(self) -> list[str]:
        """Without the tables that this run lacks."""
        present = self.table_names()
        names = super().__dir__()
        return [name for name in names if name in present or not isinstance(getattr(type(self), name, None), Table)]

    def save(self, db: str | Path) -> int:
        """Add the run to a store, in one transaction.

        Parameters
        ----------
        db : str or Path
            The store, which is created if need be.

        Returns
        -------
        int
            The run's id, for `load_run` and in SQL.
        """
        from fairmiss_stats.store.runs import save_run

        if Path(db).suffix.lower() in (*REPORT_FORMATS, ".pdf") and not Path(db).exists():
            raise FairmissError(
                f"`save` adds the run to a DuckDB store, and {Path(db).name} is named as a report. For a report, use "
                "`write`, or in R `fm_report`."
            )
        run_id = save_run(db, self.run)
        self.run = replace(self.run, run_id=run_id)
        return run_id

    def write(self, path: str | Path) -> None:
        """Write the report, in the format that the file's name gives.

        Parameters
        ----------
        path : str or Path
            It ends in .html, .docx, .md, .json or .tex, or in .txt for the summary alone.
        """
        if (form := report_format(path)) == "docx":
            self.to_docx(path)
        else:
            self._render(form, path)

    def to_html(self, path: str | Path | None = None) -> str:
        """The report as one HTML page, which needs no network.

        Parameters
        ----------
        path : str or Path, optional
            A file to write it to.
        """
        return self._render("html", path)

    def to_markdown(self, path: str | Path | None = None) -> str:
        """The report as Markdown, with each figure's numbers in its place.

        Parameters
        ----------
        path : str or Path, optional
            A file to write it to.
        """
        return self._render("md", path)

    def to_json(self, path: str | Path | None = None) -> str:
        """The options, facts and tables as JSON.

        Parameters
        ----------
        path : str or Path, optional
            A file to write it to.
        """
        return self._render("json", path)

    def to_docx(self, path: str | Path) -> None:
        """Write the report as a Word file, with its figures and with tables that can be edited.

        Parameters
        ----------
        path : str or Path
            The file to write.
        """
        from fairmiss_stats.report.as_docx import as_docx

        write_bytes(path, as_docx(self._document()), self._input_files)

    def to_latex(self, table: str | None = None, path: str | Path | None = None) -> str:
        """A table of the report as LaTeX, which needs the packages array, booktabs and longtable.

        Parameters
        ----------
        table : str, optional
            Its name, such as "summary" or "gaps". By default all are given, each labelled `tab:NAME`.
        path : str or Path, optional
            A file to write it to.
        """
        from fairmiss_stats.report.as_latex import as_latex

        return self._written(as_latex(self._document(), table), path)

    def figure_names(self) -> list[str]:
        """The names of the report's figures, in order."""
        return list(self._figures())

    def plot(self, kind: str | None = None) -> Figure:
        """One of the report's figures, to alter or to save.

        Parameters
        ----------
        kind : str, optional
            One of `figure_names()`, such as "gaps", "bounds" or "calibration". By default the first.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure, which pyplot does not manage.
        """
        figures = self._figures()
        kind = next(iter(figures), "gaps") if kind is None else kind
        require_known("figure in this report called", [kind], figures)
        return figures[kind].drawing.figure()

    def save_figures(self, folder: str | Path, format: Literal["pdf", "svg", "png"] = "pdf") -> list[Path]:
        """Write each of the report's figures to a file of its name.

        Parameters
        ----------
        folder : str or Path
            It is created if need be.
        format : {"pdf", "svg", "png"}, default "pdf"
            The kind of file.

        Returns
        -------
        list of Path
            The files, in the report's order.
        """
        require_known("figure format", [format], FIGURE_FORMATS)
        place = check_folder(folder)
        files = {place / f"{name}.{format}": figure.drawing.file(format) for name, figure in self._figures().items()}
        place.mkdir(parents=True, exist_ok=True)
        for path, content in files.items():
            write_bytes(path, content, self._input_files)
        return list(files)

    def __repr__(self) -> str:
        return self._render("text", None)

    def _repr_html_(self) -> str:
        return self._render("notebook", None)

    @property
    def _input_files(self) -> list[str]:
        return self.run.facts.get("input_files", [])

    def _document(self) -> document.Document:
        from fairmiss_stats.report.render import document_of

        return document_of(self.run)

    def _figures(self) -> dict[str, document.Figure]:
        from fairmiss_stats.report.contents import figures

        return figures(self._document())

    def _render(self, form: str, path: str | Path | None) -> str:
        from fairmiss_stats.report.render import render

        return self._written(render(self.run, form), path)

    def _written(self, text: str, path: str | Path | None) -> str:
        if path is not None:
            write_text(path, text, self._input_files)
        return text
