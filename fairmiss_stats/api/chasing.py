"""What an `Audit` does to plan a follow-up."""

from dataclasses import asdict, replace
from math import isnan, nan

import pandas as pd

from fairmiss_stats.auditing.analysis import Analysis
from fairmiss_stats.auditing.chasing.planning import Aim, Planner, settling_row
from fairmiss_stats.auditing.facts import OutlookFacts
from fairmiss_stats.auditing.predictions import COMPLETE_DATA, DEPLOYED
from fairmiss_stats.auditing.target import Target
from fairmiss_stats.base.errors import FairmissError, require_known
from fairmiss_stats.base.run import Run
from fairmiss_stats.base.threads import one_blas_thread
from fairmiss_stats.data.groups import find_level
from fairmiss_stats.report.audit.findings import Findings
from fairmiss_stats.report.audit.next_step import open_question
from fairmiss_stats.report.audit.page import leading_view
from fairmiss_stats.report.audit.small_cells import HIDDEN
from fairmiss_stats.report.render import publishable


def _view(run: Run) -> Findings:
    """As the report's reader sees it."""
    return leading_view(Findings(publishable(run)))


def _target(analysis: Analysis, leading: str) -> Target:
    """Filling in a feature changes what a model predicts as deployed, so then only `complete_data` can be chased."""
    targets = {target.name: target for target in analysis.targets}
    given = analysis.roles.options.prediction is not None
    if leading == DEPLOYED and (len(targets) == 1 or (given and targets[DEPLOYED].sample.needs_adjusting)):
        return targets[DEPLOYED]
    return targets[COMPLETE_DATA]


def _aim(found: Findings, metric: str, level: str) -> Aim:
    tolerances = found.facts.scores.tolerances if found.facts.scores else {}
    tolerance = tolerances.get(metric) if metric not in found.family.names else found.facts.tolerance
    hidden = found.run.tables["gaps"][
        lambda gaps: (gaps["metric"] == metric) & (gaps["level"] == level) & (gaps["status"] == HIDDEN)
    ]
    return Aim(metric, level, found.reference, nan if tolerance is None else tolerance, shown=hidden.empty)


def _impact_aim(found: Findings) -> Aim | None:
    """Decisions alone are judged by a ratio. As a gap, that allows a share of the higher rate."""
    row = found.lowest_ratio
    if found.has_outcome or row is None or row.level not in found.facts.levels:
        return None
    others = (rate for rate in found.rows("rates", estimator=found.headline) if rate.level != row.level)
    highest = max((rate for rate in others if not isnan(rate.estimate)), key=lambda rate: rate.estimate, default=None)
    if highest is None:
        return None
    return Aim("selection_rate", row.level, highest.level, (1 - found.facts.min_ratio) * highest.estimate)


def planner(analysis: Analysis, run: Run, metric: str | None, level: object) -> Planner:
    found = _view(run)
    target = _target(analysis, found.target)
    if not target.sample.needs_adjusting:
        raise FairmissError("Every row has all that the audit needs, so there is nothing to chase.")
    of_classes = found.family.n_classes and (metric or found.lead.metric) in found.family.names
    if not of_classes and not target.sample.usable.any():
        raise FairmissError("A plan for this metric needs some complete rows. Complete a random few first.")
    if metric is None and level is None and (aim := _impact_aim(found)):
        return Planner(target, aim)
    require_known("metric", [metric or found.lead.metric], run.tables["gaps"]["metric"].unique())
    names = target.sample.groups.names
    name = found.lead.level if level is None else names[find_level(level, names)]
    if name == found.reference:
        raise FairmissError(f"{name!r} is the reference, from which gaps are taken. Name another level.")
    return Planner(target, _aim(found, metric or found.lead.metric, name))


def with_outlook(analysis: Analysis, run: Run) -> Run:
    """With what a follow-up could do for the gap that the report's next step is about."""
    options = analysis.roles.options
    if options.time is not None or options.group_probabilities or options.headline == "complete_case":
        return run
    if not any(target.sample.needs_adjusting and target.sample.usable.any() for target in analysis.targets):
        return run
    found = _view(run)
    target, gap = _target(analysis, found.target), open_question(found)
    if gap is None or target.name != found.target or not target.sample.needs_adjusting:
        return run
    made = Planner(target, _impact_aim(found) or _aim(found, gap.metric, gap.level))
    with one_blas_thread():
        row: pd.Series | None = settling_row(made.outlook())
    settling = (None, None) if row is None else (int(row["n_chased"]), round(float(row["chance_settled"]), 2))
    outlook = OutlookFacts(gap.metric, gap.level, made.n_incomplete, *settling)
    return replace(run, facts={**run.facts, "outlook": asdict(outlook)})
