"""Rubin's rules, with the degrees of freedom of Barnard and Rubin (1999).

    variance = mean variance within + (1 + 1 / m) variance between

They pool imputations, and also the splits into folds by which a learner was scored.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fairmiss_stats.inference.estimate import Estimate, Status


@dataclass(frozen=True)
class Pooled:
    estimate: np.ndarray
    variance: np.ndarray
    df: np.ndarray
    missing_information: np.ndarray


def pool(estimates: np.ndarray, within: np.ndarray, complete_df: np.ndarray | float) -> Pooled:
    """The first axis of `estimates` runs over imputations; `within` is the mean of their variances."""
    m, complete = len(estimates), complete_df
    between = (1 + 1 / m) * estimates.var(axis=0, ddof=1)
    total = within + between
    share = np.divide(between, total, out=np.zeros_like(total), where=total > 0)
    observed = (complete + 1) / (complete + 3) * complete * (1 - share)
    with np.errstate(divide="ignore"):
        df = 1 / (share**2 / (m - 1) + 1 / observed)
    information = share + (1 - share) * 2 / (df + 3)
    return Pooled(estimates.mean(axis=0), total, df, information)


def pool_estimates(estimates: Sequence[Estimate]) -> Estimate:
    """Each value gets the gravest status that it has in any of them."""
    if len(estimates) == 1:
        return estimates[0]
    m, draws = len(estimates), np.array([each.values for each in estimates])
    averaged = ("covariance", "df", "sizes", "unseen_shift", "unseen_variance", "slack", "skewness")
    means: dict[str, Any] = {name: np.mean([getattr(each, name) for each in estimates], axis=0) for name in averaged}
    pooled = pool(draws, np.einsum("ggm->gm", means["covariance"]), means["df"])
    deviations = np.nan_to_num(draws - pooled.estimate)
    means["covariance"] += (1 + 1 / m) * np.einsum("igm,ihm->ghm", deviations, deviations) / (m - 1)
    means["df"] = np.nan_to_num(pooled.df)
    unvaried = np.all([each.unvaried for each in estimates], axis=0)
    total = replace(
        estimates[0], **means, values=pooled.estimate, unvaried=unvaried, influence=(None,) * draws.shape[2]
    )
    for each in estimates[1:]:
        total = with_gravest_status(total, each)
    return total


def with_gravest_status(estimate: Estimate, other: Estimate) -> Estimate:
    status = np.maximum(estimate.status, other.status)
    return replace(
        estimate,
        values=np.where(status >= Status.UNSTABLE, np.nan, estimate.values),
        status=status,
        shortfall=np.where(other.status > estimate.status, other.shortfall, estimate.shortfall),
    )
