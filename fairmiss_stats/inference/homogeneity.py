"""Whether a gap is the same in every slice. With g the k + 1 gaps, V their covariance, and C any k contrasts,

    W = (C g)' (C V C')^-1 (C g)

is Wald's chi-squared on k degrees of freedom. Two things keep its size where slices are small.

A rate's variance moves with its estimate, and is 0 at 0 or 1. So each gap's standard error is recovered from its
confidence limit on the side of the common gap, as in `contrasts`. In large samples that is the usual one.

V is estimated, perhaps from few clusters. So W (d - k + 1) / (d k) is referred to F(k, d - k + 1), as Hotelling's T^2
is, with the d of a Wishart matrix that has the same total variance as C V C' in standard form:

    d = k (k + 1) / sum over slices s, t of shared_st / sqrt(df_s df_t) (P_st^2 + P_ss P_tt)

P projects the standardised gaps off their weighted mean, and shared_st is the number of sampling units in both slices
over the geometric mean of their numbers. Where every cluster is in every slice, d is the design's degrees of freedom.
Where none is in two, the test is close to Welch's analysis of variance.

That takes a variance to be independent of its estimate. Among a few clusters with skewed effects it is not: a slice
whose clusters all miss the tail has both an odd gap and a small variance. So with clusters each variance v is
moderated to (df v + 4 v0) / (df + 4), where v0 is what the slices' mean variance per cluster would give it. It is only
ever raised, so a slice that really varies more keeps its own. With many clusters it hardly changes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan

import numpy as np

from fairmiss_stats.data.design import Design
from fairmiss_stats.inference.influence import Contributions, Influence, totals_covariance

_LEAST_EIGENVALUE = 1e-10
_PRIOR_DF = 4


@dataclass(frozen=True)
class Wald:
    """NaN where there are too few slices, or too few sampling units for so many."""

    statistic: float = nan
    df: float = nan
    df_denominator: float = nan
    p_value: float = nan


def wald_test(
    gaps: np.ndarray, falls: np.ndarray, rises: np.ndarray, correlations: np.ndarray, df: np.ndarray, shared: np.ndarray
) -> Wald:
    """`falls` and `rises` are the standard errors that each gap's lower and upper limits imply."""
    from scipy.special import fdtrc

    if (k := len(gaps) - 1) < 1:
        return Wald()
    common = np.average(gaps, weights=(falls + rises) ** -2)
    # A gap at the end of its scale has no limit beyond it.
    errors = np.where(((gaps > common) & (falls > 0)) | (rises <= 0), falls, rises)
    direction = 1 / errors / np.linalg.norm(1 / errors)
    projection = np.eye(k + 1) - np.outer(direction, direction)
    own = np.diag(projection)
    d = k * (k + 1) / np.sum(shared / np.sqrt(np.outer(df, df)) * (projection**2 + np.outer(own, own)))
    # The projection has removed one dimension, whose eigenvalue comes first.
    variances, axes = np.linalg.eigh(projection @ correlations @ projection)
    if d - k + 1 < 1 or variances[1] < _LEAST_EIGENVALUE:
        return Wald()
    statistic = float(np.sum((gaps / errors @ axes[:, 1:]) ** 2 / variances[1:]))
    return Wald(statistic, k, d - k + 1, float(fdtrc(k, d - k + 1, statistic * (d - k + 1) / (d * k))))


def moderation(errors: np.ndarray, df: np.ndarray) -> np.ndarray:
    """The factor, of 1 or more, for each slice's standard error."""
    variances, n_clusters = errors**2, df + 1
    typical = np.mean(variances * n_clusters) / n_clusters
    return np.sqrt(np.maximum(1, (df + _PRIOR_DF * typical / variances) / (df + _PRIOR_DF)))


def gap_influence(influence: Influence, level: int, reference: int) -> np.ndarray:
    """Each row's, on the level's value less the reference's."""
    rows, groups, values = influence.contributions()
    signs = (groups == level).astype(float) - (groups == reference)
    on_value = np.einsum("et,et->e", values, influence.slopes[groups])
    return np.bincount(rows, signs * on_value, len(influence.design.weights))


def correlations_between(
    design: Design, rows: Sequence[np.ndarray], influences: Sequence[np.ndarray], std_errors: np.ndarray
) -> np.ndarray:
    """Of the slices' gaps, by the whole sample's `design`. What the `std_errors` hold beyond the influence values,
    such as the variance between imputations, is each slice's own."""
    slices = np.repeat(np.arange(len(rows)), list(map(len, rows)))
    entries = Contributions(np.concatenate(rows), slices, np.concatenate(influences)[:, None])
    covariance = totals_covariance(design, entries, len(rows))[:, 0, :, 0]
    deviations = np.sqrt(np.maximum(np.diag(covariance), std_errors**2))
    scale = np.outer(deviations, deviations)
    correlations = np.divide(covariance, scale, out=np.zeros_like(scale), where=scale > 0)
    np.fill_diagonal(correlations, 1)
    return correlations


def shared_units(design: Design, rows: Sequence[np.ndarray]) -> np.ndarray:
    """Slices x slices."""
    from scipy import sparse

    if design.clusters is None:
        return np.eye(len(rows))
    slices = np.repeat(np.arange(len(rows)), list(map(len, rows)))
    present = sparse.csr_array((np.ones(len(slices)), (design.clusters[np.concatenate(rows)], slices))).sign()
    both = (present.T @ present).toarray()
    return both / np.sqrt(np.outer(np.diag(both), np.diag(both)))
