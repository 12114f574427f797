"""The tables along a score, for the headline estimator: `calibration`, `thresholds` and `threshold_gaps`.

`mi` has no masses, so those of `aipw` stand in for it, and the `estimator` column says so.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from fairmiss_stats.auditing import estimates
from fairmiss_stats.auditing.fit import Fit
from fairmiss_stats.auditing.notes import status_codes
from fairmiss_stats.auditing.part import Part
from fairmiss_stats.auditing.target import Target
from fairmiss_stats.auditing.tidy import Block, layout
from fairmiss_stats.inference.contrasts import Contrast
from fairmiss_stats.inference.estimate import Estimate, Status
from fairmiss_stats.inference.intervals import confidence_limits
from fairmiss_stats.inference.pooling import pool_estimates
from fairmiss_stats.inference.score_curves import (
    MOST_BINS,
    Banded,
    bin_edges,
    bins_of,
    round_thresholds,
    threshold_bands,
)
from fairmiss_stats.inference.score_estimates import plain_weighing
from fairmiss_stats.metrics import CONFUSION, MetricSet

_FIGURES = "threshold estimate std_error conf_low conf_high"
CALIBRATION = layout("target level estimator", "score observed conf_low conf_high", n_rows="count", status="text")
THRESHOLDS = layout("target metric level estimator", _FIGURES, note="text", status="text", n_flagged="count")
THRESHOLD_GAPS = layout("target metric level reference estimator", _FIGURES, verdict="text", note="text", status="text")
_PPV = CONFUSION.names.index("ppv")


def _banded(part: Part, estimator: str, bands: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Banded:
    """`bands` takes groups and scores."""
    chances, nets_fitting = None, False
    if part.adjusts(estimator):
        weighing, propensity = part.weighing(estimator), part.propensity(estimator)
        chances = np.broadcast_to(propensity.chances, len(part.sample.usable))
        nets_fitting = estimator == "ipw" and bool(propensity.fits)
    else:
        weighing = plain_weighing(part.sample)
    sample, masses = weighing.sample, weighing.masses
    of_rows = bands(sample.groups.codes, sample.scores)
    at_own_scores = (masses.scores == sample.scores[masses.rows]) & (masses.groups == sample.groups.codes[masses.rows])
    of_points = of_rows[masses.rows] if at_own_scores.all() else bands(masses.groups, masses.scores)
    return Banded(weighing, chances, nets_fitting, of_points, of_rows)


def _has_curves(target: Target) -> bool:
    return target.scores is not None and bool(target.sample.usable.any())


def calibration(target: Target) -> Iterator[Block]:
    """A learner's later splits keep the bins of its first."""
    if not _has_curves(target) or not target.sample.scale.is_probability:
        return
    sample, estimator = target.sample, target.weighting
    edges = bin_edges(sample, target.estimate(estimator).sizes[:, 0])
    splits, means = [], []
    for fit in target.fits:
        banded = _banded(fit.main, estimator, lambda groups, scores: bins_of(edges, groups, scores))
        splits.append([cut.confusion() for cut in banded.cuts(np.eye(MOST_BINS, dtype=np.intp))])
        means.append(banded.mean_scores(MOST_BINS))
    by_bin = [target.table.doubting_censored(pool_estimates(each)) for each in zip(*splits, strict=True)]
    limits = [confidence_limits(each, target.table.options.conf_level) for each in by_bin]
    status = np.column_stack([each.status[:, _PPV] for each in by_bin])
    figures = {
        # Negative masses can take a mean out of its bin.
        "score": np.clip(
            np.mean(means, axis=0), np.insert(edges, 0, 0, axis=1), np.insert(edges, MOST_BINS - 1, 1, axis=1)
        ).clip(max=1),
        "observed": np.column_stack([each.values[:, _PPV] for each in limits]),
        "conf_low": np.column_stack([np.maximum(each.low - each.slack, 0)[:, _PPV] for each in limits]),
        "conf_high": np.column_stack([np.minimum(each.high + each.slack, 1)[:, _PPV] for each in limits]),
    }
    n_rows = _usable_people(target, bins_of(edges, sample.usable_groups, sample.scores[sample.usable_rows]), MOST_BINS)
    kept = n_rows > 0
    yield {name: np.where(status < Status.POOR_OVERLAP, each, np.nan)[kept] for name, each in figures.items()} | {
        "target": target.name,
        "level": np.array(sample.groups.names, dtype=object)[kept.nonzero()[0]],
        "estimator": estimator,
        "n_rows": n_rows[kept],
        "status": status_codes(status)[kept],
    }


def _usable_people(target: Target, bands: np.ndarray, n_bands: int) -> np.ndarray:
    """Groups x bands. `bands` runs along the usable rows."""
    sample = target.sample
    keys = sample.usable_groups.astype(np.intp) * n_bands + bands
    return sample.design.tally(keys, len(sample.groups) * n_bands, sample.usable_rows).reshape(-1, n_bands)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Moved(Target):
    """A target with its threshold moved. It answers the same questions for the tables, with one estimate."""

    judges_worst_case = False

    original: Target
    found: Estimate
    tolerances: np.ndarray | float | None

    @property
    def fits(self) -> list[Fit]:  # type: ignore[override]
        return self.original.fits

    @property
    def metrics(self) -> MetricSet:
        return self.found.family

    def estimate(self, estimator: str) -> Estimate:
        return self.found

    _pooled = estimate

    @property
    def withheld(self) -> bool:
        return self.original.scores is not None and self.original.scores.withheld

    def tolerance(self, kind: type[Contrast]) -> np.ndarray | float | None:
        return self.tolerances


@dataclass(frozen=True, eq=False)
class AtThreshold:
    """`n_flagged` counts each group's usable people whom the threshold flags."""

    threshold: float
    n_flagged: np.ndarray
    targets: list[Target]


def sweep(target: Target) -> list[AtThreshold]:
    """From the lowest threshold to the highest. At the chosen one, the figures are the target's own."""
    assert target.scores is not None
    sample, estimator, scale = target.sample, target.weighting, target.sample.scale
    grid = round_thresholds(scale.turned(sample.scores[sample.counted]))
    grid = grid[grid != scale.threshold]
    flags = np.triu(np.ones((len(grid), len(grid) + 1), np.intp), 1)[:: -1 if scale.lower_is_positive else 1]

    def bands(_groups: np.ndarray, scores: np.ndarray) -> np.ndarray:
        return threshold_bands(sample, grid, scores)

    def moved(splits: list[Estimate], tolerances: float | None) -> Target:
        found = target.table.doubting_censored(pool_estimates(splits))
        return _Moved(target.name, target.table, target.splits, original=target, found=found, tolerances=tolerances)

    confusions: list[list[Estimate]] = [[] for _ in grid]
    benefits: list[list[Estimate]] = [[] for _ in grid]
    for fit in target.fits:
        parts = fit.parts[:1] if estimator == "complete_case" else fit.parts
        cuts = zip(*(_banded(part, estimator, bands).cuts(flags) for part in parts), strict=True)
        for at, (main, *others) in enumerate(cuts):
            estimate = main.confusion()
            for part, cut in zip(parts[1:], others, strict=True):
                estimate = estimate.with_metrics(part.metrics, cut.confusion())
            confusions[at].append(estimate)
            if scale.is_probability:
                benefits[at].append(main.net_benefit(replace(scale, threshold=grid[at])))

    n_flagged = (
        flags @ _usable_people(target, bands(sample.usable_groups, sample.scores[sample.usable_rows]), len(grid) + 1).T
    )
    found = []
    for at, threshold in enumerate(grid):
        targets = [moved(confusions[at], target.table.tolerance)]
        if benefits[at]:
            targets.append(moved(benefits[at], target.table.options.tolerances.get("net_benefit")))
        found.append(AtThreshold(threshold, n_flagged[at], targets))
    if scale.threshold is not None:
        flagged = _usable_people(target, sample.prediction[sample.usable_rows].astype(np.intp), 2)[:, 1]
        found.append(AtThreshold(scale.threshold, flagged, [target, target.scores]))
    return sorted(found, key=lambda each: each.threshold)


def thresholds(target: Target) -> Iterator[Block]:
    for at, block in _across_thresholds(target, estimates.rates):
        yield {**block, "n_flagged": at.n_flagged[:, None]}


def threshold_gaps(target: Target) -> Iterator[Block]:
    return (block for _, block in _across_thresholds(target, estimates.gaps))


def _across_thresholds(target: Target, build: Callable[..., Iterator[Block]]) -> Iterator[tuple[AtThreshold, Block]]:
    for at in target.scores.sweep if target.scores and _has_curves(target) else ():
        for each in at.targets:
            (block,) = build(each, estimators=[target.weighting])
            if each is target.scores:
                # Of the score's metrics only the net benefit has a threshold.
                kept = block["metric"] == "net_benefit"
                block = {
                    name: value[..., kept] if np.shape(value)[-1:] == kept.shape else value
                    for name, value in block.items()
                }
            yield at, {**block, "threshold": at.threshold}
