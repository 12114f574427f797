"""The range of each metric of a score, and of its gaps, over every way to fill the unknown outcomes, scores and groups.

The Brier score and net benefit are means of values with known limits, and observed over expected is a ratio of two
sums, so they are bounded as a loss is. The calibration slope has no bound here.
"""

import numpy as np

from fairmiss_stats.bounds.worst_case import Ranges
from fairmiss_stats.bounds.worst_case_auc import auc_range
from fairmiss_stats.bounds.worst_case_loss import ratio_ends
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.metrics import Span

_NEAR_ZERO = 1e-150
"""The least unknown probability. Observed over expected is undefined at 0, but has its limit here."""
_Ends = tuple[np.ndarray, np.ndarray]
"""(least rate, greatest rate, least gap, greatest gap) x groups, and whether each gap's are exact."""


def score_ranges(sample: Sample, slopes: np.ndarray) -> Ranges:
    """`slopes` are the calibration slopes of the groups that lack nothing, and NaN for the others. An end of observed
    over expected is infinite where all of a group's probabilities could be 0."""
    found = [
        _of_groups(sample, slopes, slopes, np.ones(len(slopes), bool))
        if name == "calibration_slope"
        else _SOLVERS[name](sample)
        for name in sample.scale.metrics.names
    ]
    ends, exact = (np.stack(each, axis=-1) for each in zip(*found, strict=True))
    rate_low, rate_high, gap_low, gap_high = ends + 0.0
    return Ranges(rate_low, rate_high, gap_low, gap_high, exact)


def _of_groups(sample: Sample, low: np.ndarray, high: np.ndarray, exact: np.ndarray) -> _Ends:
    reference = sample.groups.reference
    return np.stack([low, high, low - high[reference], high - low[reference]]), exact & exact[reference]


def _span(values: np.ndarray, least: float = 0.0) -> Span:
    return np.nan_to_num(values, nan=least), np.nan_to_num(values, nan=1.0)


def _auc(sample: Sample) -> _Ends:
    patterns, allowed, _ = sample.groups.candidates()
    loose, design, found = np.flatnonzero(~sample.grouped), sample.design, []
    limits = (0.0, 1.0) if sample.scale.is_probability else (-np.inf, np.inf)
    for group, members in enumerate(sample.members):
        rows = np.append(members, loose[allowed[patterns, group] & sample.counted[loose]])
        known = sample.scores[rows], sample.outcome[rows], design.weights[rows]
        found.append(auc_range(*known, ~sample.grouped[rows], limits, not design.weighted))
    return _of_groups(sample, *map(np.array, zip(*found, strict=True)))


def _ratio(sample: Sample, least: np.ndarray, most: np.ndarray, sizes: Span | None = None) -> _Ends:
    ends, exact = ratio_ends(sample, least, most, sizes)
    # Without a filling that defines it, the least value is that of an empty set.
    undefined = np.isposinf(ends[0])
    ends[:2, undefined] = ends[2:, undefined | undefined[sample.groups.reference]] = np.nan
    return ends, exact


def _brier(sample: Sample) -> _Ends:
    (low, high), (least, most) = _span(sample.outcome), _span(sample.scores)
    nearest = np.where(np.isnan(sample.scores), 0, np.minimum((low - least) ** 2, (high - least) ** 2))
    return _ratio(sample, nearest, np.maximum((low - most) ** 2, (high - least) ** 2))


def _observed_expected(sample: Sample) -> _Ends:
    least, most = _span(sample.scores, _NEAR_ZERO)
    ends, exact = _ratio(sample, *_span(sample.outcome), (most, least))
    ends = np.where(np.abs(ends) > _NEAR_ZERO**-0.5, np.copysign(np.inf, ends), ends)
    # Rows of unknown group can leave a positive outcome with nothing expected, which is taken as infinite.
    return ends, exact & (sample.grouped.all() | ~np.isinf(ends[2:]).any(axis=0))


def _net_benefit(sample: Sample) -> _Ends:
    low, high = (outcome - (1 - outcome) * sample.scale.odds for outcome in _span(sample.outcome))
    never, ever = _span(sample.prediction)
    return _ratio(sample, np.minimum(never * low, ever * low), np.maximum(never * high, ever * high))


_SOLVERS = {"auc": _auc, "brier": _brier, "observed_expected": _observed_expected, "net_benefit": _net_benefit}
