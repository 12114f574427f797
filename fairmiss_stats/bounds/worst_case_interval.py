"""Sampling error around the worst case, so that it can give a verdict where overlap fails.

Each end of a group's range is the metric itself, in the table whose holes are filled to push it that way. So it has
that table's influence values. The two ends get two-sided limits, which is a little wider than Imbens and Manski (2004).
"""

from dataclasses import replace

import numpy as np

from fairmiss_stats.data.sample import Sample
from fairmiss_stats.inference.estimate import Estimate, Status
from fairmiss_stats.inference.estimators import degrees_of_freedom
from fairmiss_stats.inference.influence import Contributions, totals_variances
from fairmiss_stats.inference.overlap import FEWEST_EFFECTIVE_ROWS, FEWEST_IN_DENOMINATOR, effective_sizes
from fairmiss_stats.metrics import Span


def worst_case_end(
    sample: Sample, spans: tuple[Span, Span], ends: np.ndarray, sign: int, wanted: np.ndarray, like: Estimate
) -> Estimate:
    """The lower (`sign` -1) or upper `ends`, as estimates. Any that is not `wanted`, or has few rows, is undefined."""
    family, n_groups, weights = sample.family, len(sample.groups), sample.design.weights
    people = sample.design.people
    patterns, allowed, _ = sample.groups.candidates()
    known = np.flatnonzero(sample.grouped & sample.counted)
    loose, places = np.nonzero((allowed & wanted.any(axis=1))[patterns])
    rows = np.append(known, np.flatnonzero(~sample.grouped)[loose])
    groups = np.append(sample.groups.codes[known], places)
    terms = np.array([family.terms(y[rows], g[rows]) for y, g in family.extreme_fillings(*spans)])
    variances, sizes = np.zeros((2, *ends.shape))
    for at in np.flatnonzero(wanted.any(axis=0)):
        counts = terms @ family.denominators[at]
        gains = sign * (terms @ family.numerators[at] - np.nan_to_num(ends[groups, at]) * counts)
        best = gains.argmax(axis=0), np.arange(len(rows))
        # A row of unknown group joins only where it pushes the end out.
        joined = weights[rows] * (sample.grouped[rows] | (gains[best] > 0))
        totals = np.maximum(np.bincount(groups, joined * counts[best], n_groups), 1e-100)
        influence = Contributions(rows, groups, (joined * gains[best] / totals[groups])[:, None])
        variances[:, at] = totals_variances(sample.design, influence, n_groups)[:, 0]
        sizes[:, at] = effective_sizes(groups, joined * (counts[best] > 0), n_groups, people[rows])
    group_sizes = effective_sizes(sample.groups.codes[known], weights[known], n_groups, people[known])[:, None]
    sound = wanted & (group_sizes >= FEWEST_EFFECTIVE_ROWS) & (sizes >= FEWEST_IN_DENOMINATOR) & ~np.isnan(ends)
    everyone = replace(sample, outcome=np.zeros(len(weights)), prediction=np.zeros(len(weights)))
    none = np.zeros(ends.shape)
    return replace(
        like,
        values=np.where(sound, ends, np.nan),
        covariance=np.eye(n_groups)[:, :, None] * variances,
        status=np.where(sound, Status.OK, Status.UNDEFINED),
        df=none + degrees_of_freedom(everyone, None)[:, None],
        sizes=sizes,
        unvaried=none > 0,
        unseen_shift=none,
        unseen_variance=none,
        slack=none,
        skewness=none,
    )
