"""`simulate`: check a study, run the replicates that the store lacks, and summarise them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fairmiss_stats.api.studying import Plan, Study, StudyInputs, given_keys, warn_of_failures
from fairmiss_stats.api.tables import Simulation
from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.base.progress import progress
from fairmiss_stats.base.run import Run
from fairmiss_stats.learners.models import learner_name
from fairmiss_stats.store.connection import StorePath
from fairmiss_stats.studies.runner import finished, run_cells
from fairmiss_stats.studies.simulation.design import Experiment, SimulationDesign, read_design
from fairmiss_stats.studies.simulation.planning import Setting, plan_settings, replicate_table
from fairmiss_stats.studies.simulation.population import Population, from_table, generated
from fairmiss_stats.studies.simulation.replicate import run_replicate
from fairmiss_stats.studies.simulation.summary import summarise


def simulate(
    study: Study,
    *,
    quick: bool = False,
    db: StorePath = None,
    data_dir: str | Path | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    quiet: bool = False,
) -> Simulation:
    """Measure the bias and coverage of the audit's estimators against a known truth.

    Parameters
    ----------
    study : str, Path or dict
        A TOML file, or a dict of its keys, which docs/simulate.md lists. In a dict, `data` may be a frame and
        `learner` any scikit-learn estimator.
    quick : bool, default False
        Run the study's short form.
    db, data_dir, jobs, scheduler, quiet : optional
        As in `compare`.

    Returns
    -------
    Result
        Its tables are `replicates`, `performance` and `slopes`.

    Examples
    --------
    >>> import fairmiss_stats as fm
    >>> study = {
    ...     "data": fm.read("adult", columns=["age", "education_num", "sex", "income"]).head(4000),
    ...     "outcome": "income",
    ...     "positive": ">50K",
    ...     "group": "sex",
    ...     "learner": "logistic",
    ...     "sizes": [500],
    ...     "replicates": 3,
    ...     "estimators": ["complete_case", "ipw"],
    ...     "mechanisms": [{"rate": 0.4, "coefficients": {"age": 0.05}, "columns": ["education_num"]}],
    ... }
    >>> fm.simulate(study, quiet=True).performance["n_replicates"].tolist()
    [3, 3]
    """
    plan = plan_simulation(study, quick=quick, db=db, data_dir=data_dir)
    return plan.run_and_save(jobs=jobs, scheduler=scheduler, quiet=quiet)


@dataclass(frozen=True)
class SimulationPlan(Plan[Simulation]):
    design: SimulationDesign
    settings: list[Setting]
    experiments: list[dict[str, Any]]

    def pending(self) -> dict[str, Setting]:
        """The keys of the cells that are left to run."""
        done = finished((cell for setting in self.settings for cell in setting.cells), self.inputs.ledger)
        return {cell.key: setting for setting in self.settings for cell in setting.cells if cell.key not in done}

    def describe(self) -> str:
        n_cells = len({cell.key for setting in self.settings for cell in setting.cells})
        return f"{len(self.settings):,} settings come to {n_cells:,} audits. To run: {len(self.pending()):,}."

    def run(self, *, jobs: int = 1, scheduler: str | None = None) -> Simulation:
        design, cells = self.design, [cell for setting in self.settings for cell in setting.cells]
        builders = {str(setting.cells[0].payload): setting.scenario for setting in self.pending().values()}
        scenarios = {name: builders[name]() for name in progress(list(builders), "Training fixed models")}
        ledger = self.inputs.ledger
        outcomes = run_cells(
            cells, run_replicate, payloads=scenarios, ledger=ledger, jobs=jobs, scheduler=scheduler, label="audits"
        )
        if all(outcome.error for outcome in outcomes.values()):
            raise FairmissError(f"Every replicate failed. The first error: {outcomes[cells[0].key].error}")
        notes = warn_of_failures(outcomes, "audits", "replicates")
        replicates = replicate_table(self.settings, outcomes)
        options = {"name": design.name, "description": design.description, "quick": design.quick}
        facts = {"experiments": self.experiments, "notes": notes, "input_files": self.inputs.files}
        tables = {"replicates": replicates} | summarise(replicates)
        return Simulation(Run("simulation", options, facts, tables, design.seed, None))


def plan_simulation(
    study: Study, *, quick: bool = False, db: StorePath = None, data_dir: str | Path | None = None
) -> SimulationPlan:
    inputs = StudyInputs.of(study, db, data_dir)
    design = read_design(inputs.keys, inputs.name, quick)
    settings: list[Setting] = []
    described = []
    for experiment in design.experiments:
        try:
            source, about = None, {}
            if experiment.data is not None:
                source = inputs.open(experiment.data, experiment.query, experiment.na)
                credit = experiment.credit or source.credit
                about = {"data": source.name, "data_hash": source.data_hash, "credit": credit}
            for distance in experiment.crossed["distances"]:
                population = from_table(experiment, source) if source else generated(experiment, distance, design.seed)
                settings += plan_settings(experiment, population, distance, design.seed)
        except FairmissError as error:
            raise FairmissError(f"In {experiment.name!r}: {error}") from None
        sizes = {"fewest_rows": population.fewest_rows} if source else {}
        described.append(_described(experiment, population) | about | sizes)
    return SimulationPlan(inputs, design, settings, described)


def _described(experiment: Experiment, population: Population) -> dict[str, Any]:
    keys = ("name", "description", "population", "centre", "training_rows", "count", "replicates", "conf_level")
    return {key: getattr(experiment, key) for key in keys} | {
        **population.roles,
        "task": population.task,
        "n_rows": len(population.frame),
        "features": population.features,
        "prediction": population.prediction,
        "learner": None if population.prediction else learner_name(experiment.learner),
        "mechanisms": [given_keys(each) | {"name": each.label} for each in experiment.mechanisms],
        "estimators": [given_keys(each) | {"name": each.label} for each in experiment.methods],
        "notes": list(population.notes),
    }
