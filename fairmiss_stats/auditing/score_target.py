"""A target's metrics of the score. It shares the target's fits, and answers the same questions for the tables."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairmiss_stats.auditing import score_curves
from fairmiss_stats.auditing.fit import Fit
from fairmiss_stats.auditing.options import AuditOptions
from fairmiss_stats.auditing.predictions import Predictions
from fairmiss_stats.auditing.target import Target
from fairmiss_stats.base.errors import FairmissError, require_known
from fairmiss_stats.bounds.score_tilting import score_tilt_effects, tiltable
from fairmiss_stats.bounds.worst_case import Ranges
from fairmiss_stats.bounds.worst_case_scores import score_ranges
from fairmiss_stats.inference.contrasts import Contrast
from fairmiss_stats.inference.estimate import Estimate
from fairmiss_stats.inference.pooling import pool_estimates
from fairmiss_stats.metrics import MetricSet


def check_score_options(options: AuditOptions, predictions: Predictions) -> None:
    if options.tolerances and predictions.scale is None:
        raise FairmissError("--tolerance-for is for the metrics of a score, and there is none. Give --tolerance.")
    if predictions.scale is not None:
        require_known("metric of this score called", options.tolerances, predictions.scale.metrics.names)
    for flag, given in (("--group-probability", options.group_probabilities), ("--unseen-rate", options.unseen_rate)):
        if given and not predictions.has_classes:
            raise FairmissError(f"{flag} bounds the rates of predicted classes. Give --threshold: a number, or median.")


@dataclass(frozen=True, eq=False, kw_only=True)
class ScoreTarget(Target):
    judges_worst_case = False

    of_classes: Target
    """The same target, for the confusion metrics."""

    @classmethod
    def of(cls, target: Target) -> ScoreTarget:
        return cls(target.name, target.table, target.splits, of_classes=target)

    @property
    def fits(self) -> list[Fit]:  # type: ignore[override]
        return self.of_classes.fits

    @property
    def metrics(self) -> MetricSet:
        return self.sample.scale.metrics

    @property
    def withheld(self) -> bool:
        """A threshold that flags nobody is no fault of the score."""
        return super().withheld and not self.splits[0].flags_one_class

    @property
    def tolerances(self) -> np.ndarray:
        """NaN where there is none. Only the AUC is a proportion that does not move with the outcome's prevalence."""
        given = {"auc": self.table.tolerance, **self.table.options.tolerances}
        return np.array([given.get(name) for name in self.metrics.names], dtype=float)

    def tolerance(self, kind: type[Contrast]) -> np.ndarray:
        return self.tolerances

    @cached_property
    def incomplete(self) -> np.ndarray:
        """Per group: whether it has a row that is not usable, or could have."""
        sample = self.sample
        patterns, allowed, _ = sample.groups.candidates()
        return (sample.n_usable < sample.n_rows) | allowed[patterns[sample.counted[~sample.grouped]]].any(axis=0)

    @cached_property
    def worst_case(self) -> Ranges:
        slopes = np.full(len(self.incomplete), np.nan)
        if "calibration_slope" in self.metrics.names and not self.incomplete.all():
            plain = self._pooled("complete_case").values[:, self.metrics.names.index("calibration_slope")]
            slopes = np.where(self.incomplete, np.nan, plain)
        return Ranges.mean([score_ranges(fit.sample, slopes) for fit in self.fits])

    @property
    def has_curve(self) -> np.ndarray:
        """By metric: whether it has a sensitivity bound."""
        return tiltable(self.sample) | (not self.fit.main.adjusts("aipw"))

    @cached_property
    def _tilt_effects(self) -> np.ndarray:
        part = self.fit.main
        return score_tilt_effects(part.sample, self.fit.entries_to_tilt(part))

    @cached_property
    def sweep(self) -> list[score_curves.AtThreshold]:
        return score_curves.sweep(self.of_classes)

    def _computed(self, estimator: str) -> Estimate:
        if estimator == "mi" and self.of_classes.imputed.scores is not None:
            return self.of_classes.imputed.scores
        return pool_estimates([fit.score_estimate(estimator) for fit in self.fits])
