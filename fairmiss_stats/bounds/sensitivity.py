"""Bounds on each gap or ratio over gamma, with their confidence intervals. `tilting` has the model."""

from dataclasses import dataclass

import numpy as np

from fairmiss_stats.bounds.solvers import SOLVERS
from fairmiss_stats.bounds.tilting import Tilt, interpolated
from fairmiss_stats.bounds.worst_case import Ranges
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.inference.augmentation import Augmentation, Entries
from fairmiss_stats.inference.contrasts import Contrast
from fairmiss_stats.inference.estimate import Estimate
from fairmiss_stats.inference.influence import Contributions, group_sums, totals_variances
from fairmiss_stats.inference.intervals import confidence_limits
from fairmiss_stats.metrics import Family, Span

LARGEST_GAMMA = 1000
REPORTED_GAMMAS = (1, 1.1, 1.25, 1.5, 1.75, 2, 2.5, 3, 4, 5, 7, 10)
GAMMAS = np.unique(np.concatenate([REPORTED_GAMMAS, np.geomspace(1, 3, 111)[1:-1], np.geomspace(3, 1000, 146)[1:]]))
_VARIANCE_GAMMAS = np.array([1, 1.5, 2, 3, 10, LARGEST_GAMMA])
_ROWS_PER_GROUP, _ROWS_IN_ALL = (1000, 5000), 40_000


@dataclass(frozen=True)
class Curves:
    """GAMMAS x the groups other than the reference x metrics."""

    low: np.ndarray
    high: np.ndarray
    conf_low: np.ndarray
    conf_high: np.ndarray


def tilt_effects(sample: Sample, entries: Entries | None) -> np.ndarray:
    """(shift, multiple of the variance) x (lower, upper) x GAMMAS x groups x metrics. `entries` is None where nothing
    is missing."""
    if entries is None:
        return no_effects(len(sample.groups), len(sample.family.metrics))
    return effects_of(sample, SOLVERS[sample.family].tilt(entries, len(sample.groups), sample.family))


def no_effects(n_groups: int, n_metrics: int) -> np.ndarray:
    zeros = np.zeros((2, len(GAMMAS), n_groups, n_metrics))
    return np.stack([zeros, zeros + 1])


def effects_of(sample: Sample, tilt: Tilt) -> np.ndarray:
    ends = np.stack(tilt.rates(GAMMAS))
    return np.stack([np.nan_to_num(ends - ends[:, :1], posinf=0, neginf=0), _variance_inflations(sample, tilt)])


def sensitivity_curves(
    gap: Contrast, effects: np.ndarray, headline: Estimate, worst: Ranges, conf_level: float
) -> Curves:
    """The bounds start from the headline estimate and its interval."""
    (shifts, inflations), (smallest, largest) = effects, headline.family.limits
    lower = _widening(headline.values + shifts[0], np.fmax(worst.rate_low, smallest), -1)
    upper = _widening(headline.values + shifts[1], np.fmin(worst.rate_high, largest), 1)
    low, high = gap.range(lower, upper)
    conf_low, conf_high = gap.interval(
        confidence_limits(headline, conf_level, lower, headline.variances * inflations[0]),
        confidence_limits(headline, conf_level, upper, headline.variances * inflations[1]),
        headline.correlations,
    )
    outer_low, outer_high = _outer_limits(gap, headline, worst, conf_level)
    worst_low, worst_high = worst.between(gap)
    return Curves(
        _widening(low, worst_low, -1),
        _widening(high, worst_high, 1),
        _widening(conf_low, outer_low, -1),
        _widening(conf_high, outer_high, 1),
    )


def _outer_limits(gap: Contrast, headline: Estimate, worst: Ranges, conf_level: float) -> Span:
    """Confidence limits for the worst case, which hold at every gamma. At a large one they are the tighter, since
    the bound's own variance grows without end. A proportion's ends have at least the headline's effective rows."""
    spread = np.maximum(headline.values * (1 - headline.values), 1e-12)
    per_row = headline.variances / spread
    if not isinstance(headline.family, Family):
        # An AUC or a Brier score varies less than a proportion does, but its worst case need not.
        per_row = np.maximum(per_row, 1 / np.maximum(headline.sizes, 1))
    ends = np.where(headline.family.proportions, [worst.rate_low, worst.rate_high], np.nan)
    lower, upper = (confidence_limits(headline, conf_level, end, per_row * end * (1 - end)) for end in ends)
    low, high = np.where(headline.family.proportions, gap.interval(lower, upper, headline.correlations), np.nan)
    return low, high


def _widening(curve: np.ndarray, limit: np.ndarray, sign: int) -> np.ndarray:
    """The true bound never narrows with gamma or passes the worst case, though noise can make its estimate do so."""
    held = np.where(sign * curve > sign * limit, limit, curve)
    held[0] = curve[0]
    return sign * np.maximum.accumulate(sign * held)


def _thinned(sample: Sample, entries: Entries) -> Augmentation:
    """Those of about the same number of usable rows in every group, however rare they are."""
    design, (fewest, most) = sample.design, _ROWS_PER_GROUP
    # Thinning would change the balance of the two phases.
    if design.second_phase is not None or design.counts is not None or (units := design.units).max() < most:
        return Augmentation.of(entries)
    draws = np.random.default_rng(0).random(units.max() + 1)
    n_rows = np.clip(_ROWS_IN_ALL / len(sample.groups), fewest, most)
    return Augmentation.of(entries, lambda some: draws[units[some.rows]] * sample.n_usable[some.groups] < n_rows)


def _variance_inflations(sample: Sample, tilt: Tilt) -> np.ndarray:
    """(lower, upper) x GAMMAS x groups x metrics: each bound's variance as a multiple of that at gamma = 1.

    The multiple is smooth in gamma and stable in a few thousand rows, so it is interpolated, and sampling units
    are thinned where they are many.
    """
    entries, n_groups = _thinned(sample, tilt.entries), tilt.n_groups

    def variances(gamma: float, sign: int) -> np.ndarray:
        numerators, denominators = tilt.shares(entries, gamma, sign)
        tops, sizes = (group_sums(entries.groups, each, n_groups) for each in (numerators, denominators))
        sizes = np.where(sizes > 0, sizes, np.inf)
        influence = numerators - (tops / sizes)[entries.groups] * denominators
        return (
            totals_variances(sample.design, Contributions(entries.rows, entries.groups, influence), n_groups) / sizes**2
        )

    base = variances(1.0, 1)
    found = np.array([[base, *(variances(gamma, sign) for gamma in _VARIANCE_GAMMAS[1:])] for sign in (-1, 1)])
    multiples = np.divide(found, base, out=np.ones_like(found), where=base > 1e-300)
    return np.maximum([interpolated(GAMMAS, _VARIANCE_GAMMAS, each) for each in multiples], 0)
