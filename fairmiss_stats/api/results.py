"""What audits, comparisons and simulations have in common: tables, a store and a report."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from fairmiss_stats.base.run import Run

if TYPE_CHECKING:
    import pandas as pd


class Result:
    """A finished run. Each of its tables is an attribute, and a plain DataFrame."""

    def __init__(self, run: Run) -> None:
        self.run = run

    def table_names(self) -> list[str]:
        return list(self.run.tables)

    def table(self, name: str) -> pd.DataFrame:
        return self.run.tables[name].copy()

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name.startswith("_") or name == "run" or name not in self.table_names():
            raise AttributeError(f"{type(self).__name__} has no table or attribute {name!r}")
        return self.table(name)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.table_names()]

    def save(self, db: str | Path) -> int:
        """Add the run to a store, in one transaction, and return its id."""
        from fairmiss_stats.store.runs import save_run

        run_id = save_run(db, self.run)
        self.run = replace(self.run, run_id=run_id)
        return run_id

    def to_html(self, path: str | Path | None = None) -> str:
        return self._render("html", path)

    def to_markdown(self, path: str | Path | None = None) -> str:
        return self._render("md", path)

    def to_json(self, path: str | Path | None = None) -> str:
        return self._render("json", path)

    def __repr__(self) -> str:
        return self._render("text", None)

    def _repr_html_(self) -> str:
        return self._render("notebook", None)

    def _render(self, form: str, path: str | Path | None) -> str:
        from fairmiss_stats.base.files import write_text
        from fairmiss_stats.report.render import render

        text = render(self.run, form)
        if path is not None:
            write_text(path, text, inputs=self.run.facts.get("input_files", ()))
        return text
