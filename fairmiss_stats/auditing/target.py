"""One target's results. A learner is scored in several splits into folds, and these are pooled over them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from fairmiss_stats.auditing.fit import Fit
from fairmiss_stats.auditing.imputation import Imputed, impute_and_pool
from fairmiss_stats.auditing.judgement import Judgement, settling_ends
from fairmiss_stats.auditing.model_range import ModelRange, model_range
from fairmiss_stats.auditing.predictions import COMPLETE_DATA, Predictions
from fairmiss_stats.auditing.roles import Table
from fairmiss_stats.bounds.finite_sample import WeightedRows
from fairmiss_stats.bounds.sensitivity import Curves, sensitivity_curves
from fairmiss_stats.bounds.solvers import SOLVERS
from fairmiss_stats.bounds.worst_case import Ranges
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.inference.contrasts import Contrast, Difference, Ratio, Tolerance
from fairmiss_stats.inference.estimate import Estimate
from fairmiss_stats.inference.estimators import usable_weights
from fairmiss_stats.inference.pooling import pool_estimates
from fairmiss_stats.metrics import MetricSet, Role, Span

if TYPE_CHECKING:
    from fairmiss_stats.auditing.score_target import ScoreTarget


@dataclass(frozen=True, eq=False)
class Target:
    """What describes the weights, and not the gaps, is taken from the first of the `splits`."""

    judges_worst_case: ClassVar[bool] = True
    """Whether the worst case may give the verdict that an unsound estimate cannot."""

    name: str
    table: Table
    splits: Sequence[Predictions]
    _estimates: dict[str, Estimate] = field(default_factory=dict)
    _judgements: dict[tuple[str, type[Contrast]], Judgement] = field(default_factory=dict)
    _curves: dict[type[Contrast], Curves] = field(default_factory=dict)

    @cached_property
    def scores(self) -> ScoreTarget | None:
        """The same target, for the metrics of its score."""
        from fairmiss_stats.auditing.score_target import ScoreTarget

        return ScoreTarget.of(self) if self.splits[0].scale else None

    @cached_property
    def fits(self) -> list[Fit]:
        return [Fit(self.name, self.table, each) for each in self.splits]

    @property
    def fit(self) -> Fit:
        return self.fits[0]

    @property
    def sample(self) -> Sample:
        return self.fit.sample

    def needing(self, needs: frozenset[Role]) -> Sample:
        """The rows behind the metrics with these needs."""
        return self.sample.needing(needs)

    @property
    def metrics(self) -> MetricSet:
        return self.table.family

    @cached_property
    def gap(self) -> Difference:
        return Difference.from_reference(self.table.groups)

    @property
    def withheld(self) -> bool:
        """Whether every verdict is."""
        return bool(self.splits[0].slips)

    def tolerance(self, kind: type[Contrast]) -> Tolerance:
        """On the contrast's centred scale."""
        return -Ratio.centred(self.table.options.min_ratio) if kind is Ratio else self.table.tolerance

    @cached_property
    def adjusted(self) -> bool:
        """Whether the estimators can differ."""
        return any(part.adjusts(name) for name in ("ipw", self.weighting) for part in self.fit.parts)

    @cached_property
    def imputed(self) -> Imputed:
        return impute_and_pool(self.fits)

    def estimate(self, estimator: str) -> Estimate:
        return self._held_aipw if estimator == "aipw" and self.adjusted else self._pooled(estimator)

    def _pooled(self, estimator: str) -> Estimate:
        estimator = estimator if self.adjusted else "complete_case"
        if estimator not in self._estimates:
            self._estimates[estimator] = self.table.doubting_censored(self._computed(estimator))
        return self._estimates[estimator]

    def _computed(self, estimator: str) -> Estimate:
        if estimator == "mi":
            return self.imputed.estimate
        return pool_estimates([fit.estimate(estimator) for fit in self.fits])

    @cached_property
    def _held_aipw(self) -> Estimate:
        """The full-data rate certainly lies in the worst-case range, so an estimate outside is nearer at its edge."""
        estimate, worst = self._pooled("aipw"), self.worst_case
        low, high = np.nan_to_num(worst.rate_low, nan=-np.inf), np.nan_to_num(worst.rate_high, nan=np.inf)
        return replace(estimate, values=np.clip(estimate.values, low, high))

    def held(self, estimator: str) -> np.ndarray:
        """Which values were moved to the edge of the worst case."""
        return np.abs(self.estimate(estimator).values - self._pooled(estimator).values) > 1e-9

    def judgement(self, estimator: str, kind: type[Contrast] = Difference) -> Judgement:
        if (estimator, kind) not in self._judgements:
            estimate, tolerance = self.estimate(estimator), None if self.withheld else self.tolerance(kind)
            ends = settling_ends(self, estimate, kind, tolerance) if self.judges_worst_case else None
            gap, conf_level = kind.from_reference(self.table.groups), self.table.options.conf_level
            self._judgements[estimator, kind] = Judgement(estimate, gap, conf_level, tolerance, ends, self.withheld)
        return self._judgements[estimator, kind]

    def leading_judgement(self, kind: type[Contrast] = Difference) -> Judgement:
        return self.judgement(self.table.options.headline, kind)

    def on(self, table: Table) -> Target:
        """The same predictions, with other roles or another design."""
        return Target(self.name, table, self.splits)

    @property
    def weighting(self) -> str:
        """The estimator whose weights the error bounds use."""
        headline = self.table.options.headline
        return "aipw" if headline == "mi" else headline

    def chances(self, estimator: str) -> np.ndarray | None:
        return self.fit.main.chances(estimator)

    @cached_property
    def weighted_rows(self) -> WeightedRows:
        return WeightedRows.of(self.sample, usable_weights(self.sample, self.chances(self.weighting)))

    @cached_property
    def worst_case(self) -> Ranges:
        return self.ranges([self.span(fit.sample.prediction) for fit in self.fits])

    @cached_property
    def model_ranges(self) -> list[ModelRange]:
        """For each split. Empty unless the model is at hand, and this target lacks some of its features."""
        if self.name != COMPLETE_DATA or self.fit.predictions.features_known.all():
            return []
        scorers = ((fit.predictions.scorer, fit.sample.prediction) for fit in self.fits)
        return [model_range(self.table, scorer, self.span(values)) for scorer, values in scorers if scorer]

    def span(self, values: np.ndarray) -> Span:
        """The least and greatest value that each row can have."""
        low, high = self.table.value_range
        unknown = np.isnan(values)
        return np.where(unknown, low, values), np.where(unknown, high, values)

    def ranges(self, predictions: Sequence[Span]) -> Ranges:
        """Given the span of each split's predictions."""
        solve, outcome = SOLVERS[self.table.family].worst_case, self.span(self.sample.outcome)
        return Ranges.mean([solve(self.sample, outcome, each) for each in predictions])

    @cached_property
    def _tilt_effects(self) -> np.ndarray:
        return self.fit.tilt_effects()

    def curves(self, kind: type[Contrast]) -> Curves:
        if kind not in self._curves:
            options, pairs = self.table.options, kind.from_reference(self.table.groups)
            headline = self.estimate(options.headline)
            self._curves[kind] = sensitivity_curves(
                pairs, self._tilt_effects, headline, self.worst_case, options.conf_level
            )
        return self._curves[kind]
