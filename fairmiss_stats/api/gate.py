"""An audit as a gate: `fail_on` and `criterion`.

A criterion has the verdict of the report's first screen. Hiding a small group can only blur a verdict, so where the
run's own tables have a worse one, that counts. A criterion that could not be judged fails any gate.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from fairmiss_stats.api.results import Result
from fairmiss_stats.auditing.analysis import Analysis
from fairmiss_stats.base.errors import FairmissError, require_known
from fairmiss_stats.data.names import as_list
from fairmiss_stats.inference.contrasts import OUTSIDE, UNDETERMINED, WITHIN
from fairmiss_stats.inference.estimate import Status
from fairmiss_stats.inference.proxy import PROXY_ESTIMATORS
from fairmiss_stats.metrics import FAMILIES, Family
from fairmiss_stats.report.audit.findings import Findings
from fairmiss_stats.report.proxy.page import criterion_verdict
from fairmiss_stats.report.render import publishable

AUC = "auc"
NOT_JUDGED = "not judged"
_BEST_FIRST = (WITHIN, UNDETERMINED, NOT_JUDGED, OUTSIDE)


class GateError(Exception):
    """The audit ran, and failed the gate that `fail_on` set.

    Attributes
    ----------
    audit : Audit
        The whole result.
    failures : dict
        Each criterion that failed, as "outside", "undetermined" or "not judged".

    Examples
    --------
    >>> import fairmiss_stats as fm
    >>> people = fm.read("adult", columns=["sex", "income"])
    >>> try:
    ...     fm.audit(people, group="sex", prediction="income", positive=">50K", fail_on="outside")
    ... except fm.GateError as error:
    ...     print(set(error.failures.values()))
    {'outside'}
    """

    def __init__(self, audit: Result, failures: dict[str, str]) -> None:
        super().__init__(audit, failures)
        self.audit, self.failures = audit, failures

    def __str__(self) -> str:
        text = ", ".join(f"{name} is {verdict}" for name, verdict in self.failures.items())
        if NOT_JUDGED in self.failures.values():
            text += ". A criterion is not judged if its verdict is withheld, or under two groups have enough data"
        return f"The gate failed: {text}."


@dataclass(frozen=True)
class Gate:
    fail_on: str
    named: list[str]

    @classmethod
    def of(cls, fail_on: Any, criterion: Any) -> Gate | None:
        if fail_on is None:
            if as_list(criterion):
                raise FairmissError("--criterion limits a gate. Give --fail-on too: outside, or undetermined.")
            return None
        require_known("verdict to fail on called", [fail_on], (OUTSIDE, UNDETERMINED))
        return cls(fail_on, as_list(criterion))

    def check(self, analysis: Analysis) -> None:
        """Refuses, before anything is estimated, a gate that has nothing to judge."""
        table, predictions = analysis.roles, analysis.predictions
        self._criteria(table.family, table.tolerance, predictions.has_classes, predictions.scale is not None)

    def _criteria(self, family: Family, tolerance: float | None, has_classes: bool, has_score: bool) -> list[str]:
        """Those that it judges. A score with no threshold has only its AUC."""
        if tolerance is None:
            raise FairmissError(
                "--fail-on needs verdicts, and a numeric outcome has none without --tolerance. Give it."
            )
        usual = list(family.criteria) if has_classes else [AUC]
        if not has_classes and family.criteria.keys() & {*self.named}:
            raise FairmissError(f"A score has parity criteria only with --threshold. Give one, or --criterion {AUC}.")
        require_known("criterion of this audit called", self.named, [*usual, AUC] if has_score else usual)
        return self.named or usual

    def enforce(self, audit: Result) -> None:
        if audit.run.kind != "audit":
            raise FairmissError(f"--fail-on judges an audit, and this run is a {audit.run.kind}. Leave it out.")
        whole, shown = Findings(audit.run), Findings(publishable(audit.run))
        facts, scores = whole.facts, whole.facts.scores
        has_classes = scores is None or scores.has_classes
        names = self._criteria(FAMILIES[facts.task], facts.tolerance, has_classes, scores is not None)
        failures = {}
        for name in names:
            verdict = max(
                [*_verdicts(whole, name), *_verdicts(shown, name)], key=_BEST_FIRST.index, default=UNDETERMINED
            )
            if verdict == UNDETERMINED and not _can_be_judged(whole, name):
                verdict = NOT_JUDGED
            if verdict in (OUTSIDE, NOT_JUDGED, self.fail_on):
                failures[name] = verdict
        if failures:
            raise GateError(audit, failures)


def _verdicts(found: Findings, criterion: str) -> Iterator[str]:
    if criterion != AUC:
        for row in found.rows("parity", criterion=criterion, estimator=found.headline):
            yield criterion_verdict(found, row) if found.headline in PROXY_ESTIMATORS else found.verdict(row)
    elif found.scores:
        yield from (gap.verdict for gap in found.scores.judged)


def _can_be_judged(found: Findings, criterion: str) -> bool:
    """Whether it would have been outside, had the gap been large enough."""
    view = found.scores if criterion == AUC else found
    if view is None or view.withheld:
        return False

    def n_sound(rows: list[Any]) -> int:
        return sum(view.status(row) < Status.THIN for row in rows)

    if criterion == AUC:
        return n_sound(view.judged) > 0
    return all(
        n_sound(view.rows("rates", metric=each, estimator=view.headline)) > 1 for each in view.criteria[criterion]
    )
