"""`fm.Audit`: an audit that still has its data, and computes each table when it is first read."""

import warnings
from collections.abc import Mapping
from dataclasses import asdict
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from fairmiss_stats.api.chasing import planner, with_outlook
from fairmiss_stats.api.sources import open_data
from fairmiss_stats.api.tables import AuditResult
from fairmiss_stats.auditing.analysis import Analysis
from fairmiss_stats.auditing.chasing.analysis import FollowUpAnalysis
from fairmiss_stats.auditing.chasing.plan import check_chase_options
from fairmiss_stats.auditing.counts import counted
from fairmiss_stats.auditing.design_options import check_rehearsable
from fairmiss_stats.auditing.options import AuditOptions, budget_and_seed
from fairmiss_stats.auditing.proxy_analysis import ProxyAnalysis
from fairmiss_stats.base.errors import FairmissError, FairmissWarning
from fairmiss_stats.base.language import caller
from fairmiss_stats.base.progress import progress
from fairmiss_stats.base.run import Run
from fairmiss_stats.base.threads import one_blas_thread
from fairmiss_stats.reading.source import Source

if TYPE_CHECKING:
    from fairmiss_stats.studies.simulation.rehearsal import Rehearsal

_IDLE_COVARIATES = "The covariates did nothing, as nothing is missing. Gaps are never adjusted for them."


class Audit(AuditResult):
    """What `audit` returns. It has the methods of every `Result`, and each table is computed when it is first read.

    Examples
    --------
    >>> import fairmiss_stats as fm
    >>> people = fm.read("adult", columns=["sex", "income"])
    >>> audit = fm.audit(people, group="sex", prediction="income", positive=">50K")
    >>> audit.impact[["level", "ratio"]].round(2)
        level  ratio
    0  Female   0.36
    1    Male   1.00
    >>> audit.plot("gaps").savefig("gaps.pdf")
    >>> audit.to_docx("audit.docx")
    """

    def __init__(
        self,
        source: Source,
        options: AuditOptions,
        asked: Mapping[str, Any],
        replicates: int,
        unsliced: pd.DataFrame | None,
    ) -> None:
        self._source, self._options, self._replicates = source, options, replicates
        self._inputs, self._language = [source.path], caller()
        if replicates:
            check_rehearsable(options)
        if replicates and options.group_probabilities:
            raise FairmissError("A rehearsal does not use --group-probability. Leave out --rehearse.")
        if replicates and options.time is not None:
            raise FairmissError("A rehearsal cannot censor rows as the real ones were. Leave out --rehearse.")
        if options.follow_up is not None:
            if replicates or source.unmasked is not None:
                raise FairmissError("A follow-up is of real holes. Leave out --rehearse, and give a file for a mask.")
            plan = open_data(options.follow_up)
            self._inputs.append(plan.path)
            self._analysis: Analysis = FollowUpAnalysis(source.frame, options, plan.frame, unsliced)
        elif options.group_probabilities:
            self._analysis = ProxyAnalysis(source.frame, options, source.unmasked, unsliced)
        elif not replicates and source.unmasked is None and (cells := counted(source.table, options)):
            self._analysis = Analysis(*cells)
        else:
            self._analysis = Analysis(source.frame, options, source.unmasked, unsliced, keep_rows=bool(replicates))
        self._asked = dict(asked) | ({"rehearse": replicates} if replicates else {})
        predictions = self._analysis.predictions
        if replicates and not predictions.has_classes:
            raise FairmissError("A rehearsal is of predicted classes. Give --threshold, or leave out --rehearse.")
        for note in (*source.notes, *self._analysis.roles.notes, *predictions.notes, *predictions.slips):
            warnings.warn(note, FairmissWarning, stacklevel=3)
        for slip in self._analysis.baseline.slips if self._analysis.baseline else ():
            warnings.warn(slip, FairmissWarning, stacklevel=3)
        if options.covariates and not any(target.sample.needs_adjusting for target in self._analysis.targets):
            warnings.warn(_IDLE_COVARIATES, FairmissWarning, stacklevel=3)

    def table_names(self) -> list[str]:
        return [*self._analysis.table_names(), *(["rehearsal"] if self._replicates else [])]

    def _table(self, name: str) -> pd.DataFrame:
        return self._rehearsal.table if name == "rehearsal" else self._analysis.table(name)

    def follow_up(
        self, budget: float | None = None, metric: str | None = None, level: Any = None, seed: int | None = None
    ) -> pd.DataFrame:
        """Which incomplete rows to chase, so that a gap no longer rests on why values are missing.

        Parameters
        ----------
        budget : float, optional
            A number of rows, or with the audit's `cost` an amount.
        metric, level : optional
            The gap to aim at, by default the headline's.
        seed : int, optional
            For the draw, by default the audit's.

        Returns
        -------
        DataFrame
            A plan, with one line for each incomplete row. Find the values of those that are `chosen`, and audit the
            updated table with `follow_up=plan`. With no budget: the interval to expect for each of several.
        """
        options, analysis = self._options, self._analysis
        check_chase_options(options, planning=True)
        budget, seed = budget_and_seed(budget, options.seed if seed is None else seed)
        if budget is not None and options.id is None and self._asked.keys() & {"where", "query"}:
            raise FairmissError("After --where or --query, a row's number is not that in your table. Give --id.")
        if analysis.roles.design.counts is not None:
            analysis = Analysis(self._source.frame, options, keep_rows=True)
        with one_blas_thread():
            made = planner(analysis, self.run, metric, level)
            return made.outlook() if budget is None else made.plan(budget, seed)

    @cached_property
    def _rehearsal(self) -> Rehearsal:
        from fairmiss_stats.studies.simulation.rehearsal import rehearse

        return rehearse(self._analysis.targets[0], self._replicates)

    @cached_property
    def run(self) -> Run:  # type: ignore[override]
        source, analysis = self._source, self._analysis
        analysis.check_limits()
        tables = {name: self.table(name) for name in progress(self.table_names(), "Auditing")}
        facts = asdict(analysis.facts()) | ({"rehearsal": self._rehearsal.facts} if self._replicates else {})
        facts |= {
            "data": source.name,
            "credit": source.credit,
            "language": self._language,
            "input_files": [str(path.resolve()) for path in self._inputs if path],
            "notes": [*source.notes, *facts["notes"]],
        }
        return with_outlook(analysis, Run("audit", self._asked, facts, tables, self._options.seed, source.data_hash))
