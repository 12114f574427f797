"""An audit with group probabilities. It adds to the usual tables or, where no group is known, replaces them."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial

import pandas as pd

from fairmiss_stats.auditing import proxy_tables
from fairmiss_stats.auditing.analysis import Analysis
from fairmiss_stats.auditing.facts import AuditFacts
from fairmiss_stats.auditing.options import AuditOptions
from fairmiss_stats.auditing.predictions import FOLDS
from fairmiss_stats.auditing.proxy_target import ProxyTarget
from fairmiss_stats.auditing.target import Target
from fairmiss_stats.auditing.tidy import Block
from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.data.folds import assign_folds
from fairmiss_stats.inference.contrasts import Ratio
from fairmiss_stats.inference.proxy import PROXY_ESTIMATORS, WEIGHTED, ProbableGroups

_Builder = Callable[..., Iterable[Block]]
_ADDED: dict[str, _Builder] = {
    "rates": proxy_tables.rates,
    "gaps": proxy_tables.gaps,
    "ratios": partial(proxy_tables.gaps, kind=Ratio),
    "parity": proxy_tables.parity,
    "bounds": proxy_tables.bounds,
    "ratio_bounds": partial(proxy_tables.bounds, kind=Ratio),
}
_WITH_NO_GROUP: dict[str, _Builder] = _ADDED | {"impact": proxy_tables.impact, "diagnostics": proxy_tables.diagnostics}
_NEED_NO_GROUP = ("ledger", "missingness", "patterns", "suspects")


class ProxyAnalysis(Analysis):
    def __init__(
        self,
        frame: pd.DataFrame,
        options: AuditOptions,
        unmasked: pd.DataFrame | None = None,
        unsliced: pd.DataFrame | None = None,
    ) -> None:
        super().__init__(frame, options, unmasked, unsliced)
        table, seed = self.roles, derive_seed(options.seed, "proxy folds")
        assert table.probabilities is not None
        folds = assign_folds(len(table.frame), FOLDS, seed, clusters=table.design.clusters)
        self._probable = ProbableGroups(table.probabilities, table.groups.codes, table.design, folds)
        self._mended = self._probable.recalibration is not None
        if options.baseline is not None and not self._mended:
            raise FairmissError("Comparing two models needs some rows of known group. Give --group, or no --baseline.")
        added = _ADDED if self._mended else _WITH_NO_GROUP
        for name, (usual, columns) in self._recipes.items():
            builders = [usual] if self._mended or name in _NEED_NO_GROUP else []
            builders += [added[name]] if name in added else []
            self._recipes[name] = (partial(_in_turn, builders), columns)
        self._recipes["proxy_calibration"] = (self._calibration, proxy_tables.CALIBRATION)

    @cached_property
    def targets(self) -> list[Target]:
        names = self.predictions.by_target
        return [ProxyTarget(name, self.roles, self.splits, probable=self._probable) for name in names]

    def _calibration(self, target: Target) -> Iterator[Block]:
        """It is the same for every target, so it is given once."""
        if target is self.targets[0]:
            yield from proxy_tables.calibration(self._probable, self.roles.groups.names, self.roles.options.conf_level)

    def facts(self) -> AuditFacts:
        facts = super().facts()
        return facts if self._mended else replace(facts, estimators=list(PROXY_ESTIMATORS), headline=WEIGHTED)

    def _leading_target(self) -> str:
        """With no group known nothing is corrected, so the target that has more predictions leads."""
        return super()._leading_target() if self._mended else self.targets[-1].name


def _in_turn(builders: list[_Builder], subject: object) -> Iterator[Block]:
    for build in builders:
        yield from build(subject)
