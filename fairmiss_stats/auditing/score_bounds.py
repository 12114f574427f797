"""The rows of `bounds`, `sensitivity` and `tipping` for the metrics of a score."""

from collections.abc import Iterator

import numpy as np

from fairmiss_stats.auditing import bounds as tables
from fairmiss_stats.auditing.score_target import ScoreTarget
from fairmiss_stats.auditing.tidy import Block

_SLOPE = "calibration_slope"
_WHY_NOT_SLOPE = "the slope is the root of a logistic fit, and no method here finds its extremes."
_WHY_NOT_OTHERS = "for this metric it needs every row's score and group to be known. See the worst case."
_SPLIT_TIE = (
    "It holds every filling, but can be a little wider than exact, since the weight of tied rows is shared out."
)


def bounds(target: ScoreTarget) -> Iterator[Block]:
    worst, (least, most), sample = target.worst_case, target.metrics.limits, target.sample
    low, high = worst.between(target.gap)
    inexact = _SPLIT_TIE if sample.grouped[sample.counted].all() else tables.INEXACT
    lacks = np.equal(target.metrics.names, _SLOPE) & np.logical_or(*target.gap.sides(target.incomplete[:, None]))
    block = {
        "method": "worst_case",
        "low": low,
        "high": high,
        "assumes": "Nothing.",
        "unless": np.where(lacks, f"There is no worst case: {_WHY_NOT_SLOPE}", tables.NO_FILLING),
        "note": np.where(worst.exact[target.gap.levels], "", inexact),
    }
    yield tables.within(target, block, least - most, most - least, "gap")


def sensitivity(target: ScoreTarget) -> Iterator[Block]:
    for block in tables.sensitivity(target):
        yield _of_metrics(block, target.has_curve)


def tipping(target: ScoreTarget) -> Iterator[Block]:
    why = np.where(np.equal(target.metrics.names, _SLOPE), _WHY_NOT_SLOPE, _WHY_NOT_OTHERS)
    for block in tables.tipping(target):
        noted = {**block, "note": np.where(target.has_curve, block["note"], "There is no sensitivity bound: " + why)}
        yield _of_metrics(noted, ~np.isnan(target.tolerances)) if block["changes"] == "verdict" else noted


def _of_metrics(block: Block, kept: np.ndarray) -> Block:
    """Metrics run along the last axis of every column that is an array."""
    return {
        name: np.broadcast_to(column, (*column.shape[:-1], len(kept)))[..., kept] if np.ndim(column) else column
        for name, column in block.items()
    }
