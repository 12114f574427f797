"""`compare`: check a study, run the cells that the store lacks, and gather the result."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairmiss_stats.api.studying import Plan, Study, StudyInputs, given_keys, warn_of_failures
from fairmiss_stats.api.tables import Comparison
from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.base.run import Run
from fairmiss_stats.store import connection
from fairmiss_stats.store.connection import StorePath
from fairmiss_stats.store.materials import keep_material, stored_folds
from fairmiss_stats.studies.comparison.design import ComparisonDesign
from fairmiss_stats.studies.comparison.planning import Material, count_fits, plan_dataset
from fairmiss_stats.studies.comparison.preparation import prepare, uneven_folds
from fairmiss_stats.studies.comparison.summary import summarise
from fairmiss_stats.studies.comparison.tables import score_tables
from fairmiss_stats.studies.comparison.work import run_cell
from fairmiss_stats.studies.runner import Cell, finished, run_cells
from fairmiss_stats.studies.study_file import build, require_distinct


def compare(
    study: Study,
    *,
    db: StorePath = None,
    data_dir: str | Path | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    quiet: bool = False,
) -> Comparison:
    """Compare imputers and interventions under simulated missingness.

    Parameters
    ----------
    study : str, Path or dict
        A TOML file, or a dict of its keys, which docs/compare.md lists. In a dict, `data` may be a frame and a
        learner any scikit-learn classifier.
    db : str or Path, optional
        A store, from which the study resumes and to which it is saved. Without one, nothing is written.
    data_dir : str or Path, optional
        The folder that data paths are relative to, by default the study file's.
    jobs : int, default 1
        The number of worker processes, or -1 for all cores. It does not change the result.
    scheduler : str, optional
        The address of a Dask cluster to run on.
    quiet : bool, default False
        Do not print how much work there is.

    Returns
    -------
    Result
        Print it for the recommendation. Its tables include `scores` and `standings`.

    Examples
    --------
    >>> import fairmiss_stats as fm
    >>> people = fm.read("adult", columns=["age", "education_num", "sex", "income"]).head(600)
    >>> dataset = {"data": people, "outcome": "income", "positive": ">50K", "group": "sex", "level": "Female"}
    >>> study = {
    ...     "datasets": [dataset | {"related": ["age"]}],
    ...     "mechanisms": ["mar"],
    ...     "train_rates": [0.0],
    ...     "test_rates": [0.0, 0.5],
    ...     "learners": ["logistic"],
    ...     "imputers": ["mean-mode"],
    ...     "interventions": ["none", "mra"],
    ...     "folds": 2,
    ... }
    >>> sorted(set(fm.compare(study, quiet=True).scores["intervention"]))
    ['mra', 'none']
    """
    return plan_comparison(study, db=db, data_dir=data_dir).run_and_save(jobs=jobs, scheduler=scheduler, quiet=quiet)


@dataclass(frozen=True)
class ComparisonPlan(Plan[Comparison]):
    design: ComparisonDesign
    materials: dict[str, Material]
    cells: dict[tuple[Any, ...], Cell]
    datasets: list[dict[str, Any]]

    def describe(self) -> str:
        distinct = {cell.key: cell for cell in self.cells.values()}
        done = finished(distinct.values(), self.inputs.ledger)
        fits = count_fits(cell for key, cell in distinct.items() if key not in done)
        notes = [f"Note: {dataset['name']}: {note}\n" for dataset in self.datasets for note in dataset["notes"]]
        return "".join(notes) + (
            f"{len(self.cells):,} settings come to {len(distinct):,} distinct cells, of which {len(done):,} are done. "
            f"To run: {len(distinct) - len(done):,} cells, with {fits['imputer']:,} imputer fits "
            f"and {fits['learner']:,} learner fits."
        )

    def run(self, *, jobs: int = 1, scheduler: str | None = None) -> Comparison:
        design, db, ledger = self.design, self.inputs.db, self.inputs.ledger
        if db is not None:
            with connection.writing(db) as con:
                for material in self.materials.values():
                    keep_material(con, material, design.seed)
        outcomes = run_cells(
            self.cells.values(), run_cell, payloads=self.materials, ledger=ledger, jobs=jobs, scheduler=scheduler
        )
        warn_of_failures(outcomes, "cells", "failures")
        levels = {name: material.data.levels for name, material in self.materials.items()}
        tables, wide = score_tables(self.cells, outcomes, levels)
        summaries, facts = summarise(wide, design)
        facts |= {"datasets": self.datasets, "input_files": self.inputs.files}
        options = {"name": design.name, "folds": design.folds} | {k: list(v) for k, v in design.crossed.items()}
        data_hash = self.datasets[0]["data_hash"] if len(self.datasets) == 1 else None
        return Comparison(Run("comparison", options, facts, tables | summaries, design.seed, data_hash))


def plan_comparison(study: Study, *, db: StorePath = None, data_dir: str | Path | None = None) -> ComparisonPlan:
    inputs = StudyInputs.of(study, db, data_dir)
    design = build(ComparisonDesign, inputs.keys, inputs.name)
    materials, datasets = {}, []
    cells: dict[tuple[Any, ...], Cell] = {}
    for position, entry in enumerate(design.datasets, 1):
        try:
            source = inputs.open(entry.data, entry.query, entry.na)
            data, holey, notes = prepare(entry, source, design.folds)
            folds = stored_folds(db, data, design.folds, design.seed)
            folds = data.draw_folds(design.folds, design.seed) if folds is None else folds
            notes += uneven_folds(data, folds)
            materials[data.entry.name], its_cells = plan_dataset(design, data, holey, folds)
        except FairmissError as error:
            raise FairmissError(f"In data set {entry.name or position!r}: {error}") from None
        cells |= its_cells
        roles = given_keys(data.entry)
        datasets.append(roles | {"data_hash": data.data_hash, "n_rows": len(data.frame), "notes": notes})
    require_distinct("datasets", tuple(dataset["name"] for dataset in datasets))
    return ComparisonPlan(inputs, design, materials, cells, datasets)
