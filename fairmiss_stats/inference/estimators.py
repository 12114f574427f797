"""`complete_case`, `ipw` and `aipw`. Each estimates the groups' totals of terms, and a rate is a ratio of those.

    complete_case:  sum over usable rows of w terms
    ipw:            sum over usable rows of (w / pi) terms
    aipw:           sum over all rows of w value, with the values of `augmentation`

w is the design weight and pi the propensity. By the delta method, a row's influence on theta = N / D is
(its N - theta its D) / D.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
import pandas as pd

from fairmiss_stats.data.membership import Membership, kept_entries
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.inference.augmentation import Augmented
from fairmiss_stats.inference.estimate import Estimate, Status
from fairmiss_stats.inference.influence import (
    Contributions,
    Influence,
    group_sums,
    independent_covariance,
    nonresponse_covariance,
    replicate_changes,
    totals_covariance,
)
from fairmiss_stats.inference.overlap import (
    FEWEST_EFFECTIVE_ROWS,
    FEWEST_IN_DENOMINATOR,
    MOST_SLACK,
    MOST_WITHOUT_OVERLAP,
    Overlap,
    effective_sizes,
)
from fairmiss_stats.metrics import Family
from fairmiss_stats.nuisance.hazards import Propensity
from fairmiss_stats.nuisance.logistic import LogisticFit

FEWEST_WEIGHT_DF = 10
"""Where one weight or one loss dominates, it has widened the standard error already."""
PSEUDO_EVENTS = 0.5
_ROUNDING = 1e-9


def usable_weights(sample: Sample, chances: np.ndarray | None) -> np.ndarray:
    """Along the usable rows. They are not normalised: every result is a ratio within a group."""
    weights = sample.design.weights[sample.usable_rows]
    return weights if chances is None else weights / chances[sample.usable_rows]


def complete_case(sample: Sample) -> Estimate:
    contributions, overlap = partial(_weighted_terms, sample, None), Overlap.perfect(sample)
    if not (sample.family.n_classes and sample.design.simple and not sample.design.weighted):
        return _ratios(sample, None, overlap, contributions, *_moments(sample, contributions()))
    # A row is in exactly one cell, so the counts are all that the covariance needs.
    counts = sample.plain_totals
    covariance = independent_covariance(counts, counts[:, :, None] * np.eye(counts.shape[1]), sample.design.n_people())
    return _ratios(sample, None, overlap, contributions, counts, covariance)


def ipw(sample: Sample, propensity: Propensity, overlap: Overlap) -> Estimate:
    chances = propensity.chances
    sample = sample.seen_with(np.broadcast_to(chances, len(sample.usable)))

    def contributions() -> Contributions:
        return net_of_fitting(sample, propensity, _weighted_terms(sample, chances))

    covariance = totals_covariance(sample.design, contributions(), len(sample.groups))
    return _ratios(sample, chances, overlap, contributions, sample.totals(usable_weights(sample, chances)), covariance)


def aipw(sample: Sample, chances: np.ndarray, overlap: Overlap, augmented: Augmented) -> Estimate:
    """`sample` and `chances` say which rows carry weight, and so what the effective sample sizes are."""
    sample = sample.seen_with(augmented.chances)
    moments = _moments(sample, augmented.contributions())
    return replace(_ratios(sample, chances, overlap, augmented.contributions, *moments), pads_errors=True)


def _weighted_terms(sample: Sample, chances: np.ndarray | None) -> Contributions:
    values = sample.terms(sample.usable_rows) * usable_weights(sample, chances)[:, None]
    return Contributions(sample.usable_rows, sample.usable_groups, values)


def _moments(sample: Sample, contributions: Contributions) -> tuple[np.ndarray, np.ndarray]:
    totals = group_sums(contributions.groups, contributions.values, len(sample.groups))
    return totals, totals_covariance(sample.design, contributions, len(sample.groups))


def net_of_fitting(sample: Sample, propensity: Propensity, weighted: Contributions) -> Contributions:
    """Less the part that the logistic fits explain, on all of the rows that those used."""
    if not propensity.fits:
        return weighted
    codes, n_groups = sample.groups.codes, len(sample.groups)
    plain = np.zeros((len(codes), weighted.values.shape[1]), order="F")
    plain[weighted.rows] = weighted.values
    pooled = [cast(LogisticFit, fit) for group, fit in propensity.fits if group is None]
    values = plain.copy(order="F")
    for fit in (fit for group, fit in propensity.fits if group is not None):
        values[fit.rows] -= fit.explained(plain[fit.rows])
    if not pooled:
        members = Membership.known(codes)
        return Contributions(members.rows, members.groups, values)
    # Until the group is known a fit is on all rows, so every row bears on every group.
    by_group = [fit.explained_by_group(plain[fit.rows], codes[fit.rows], n_groups) for fit in pooled]
    kept, parts = [], []
    for group, by_fit in enumerate(zip(*by_group, strict=True)):
        own = codes == group
        net = values * own[:, None]
        for fit, each in zip(pooled, by_fit, strict=True):
            net[fit.rows] -= each
        typical = np.sqrt((plain[own] ** 2).sum(axis=0) / max(own.sum(), 1)) + 1e-300
        sizes = np.where(own | (sample.design.counts is not None), np.inf, np.max(np.abs(net) / typical, axis=1))
        rows, expansions = kept_entries(sizes, group, n_groups)
        kept.append((rows, expansions))
        parts.append(net[rows] * expansions[:, None])
    members = Membership.by_group(kept)
    return Contributions(members.rows, members.groups, np.concatenate(parts))


def _ratios(
    sample: Sample,
    chances: np.ndarray | None,
    overlap: Overlap,
    contributions: Callable[[], Contributions],
    totals: np.ndarray,
    covariance: np.ndarray,
) -> Estimate:
    seen = squares = totals
    if chances is not None or sample.design.weighted:
        weights = usable_weights(sample, chances)
        seen, squares = sample.totals(weights), sample.totals(weights**2 / sample.usable_people)
    df = degrees_of_freedom(sample, chances)
    return ratios_of_totals(sample, overlap, contributions, totals, covariance, (seen, squares), df)


def ratios_of_totals(
    sample: Sample,
    overlap: Overlap,
    contributions: Callable[[], Contributions] | None,
    totals: np.ndarray,
    covariance: np.ndarray,
    weights: tuple[np.ndarray, np.ndarray],
    df: np.ndarray,
) -> Estimate:
    """`weights` are the usable rows' totals under their weights, and under the squares of those. Proportions need no
    `contributions`, and then have no influence values."""
    family, (seen, squares) = sample.family, weights
    counted = (family.denominators > 0).T
    sizes = (seen @ counted) ** 2 / np.where(squares @ counted > 0, squares @ counted, 1)
    # The rows in doubt may all leave the denominator, and a success can count more than once in it.
    certain = totals @ family.denominators.T - (doubtful := overlap.unsupported * family.denominators.max(axis=1))
    slack = np.where(family.proportions, doubtful / np.maximum(certain, doubtful + 1e-300), np.nan)
    unknowable = (sizes == 0) | _too_many(overlap.never, slack)
    values = np.clip(np.where(unknowable, np.nan, family.rates(totals)), *family.limits)
    slopes = derivatives(family, values, totals)
    design, of_replicates = sample.design, np.zeros(())
    replicated: list[Any] = [None] * len(family.metrics)
    if design.replicates is not None and contributions is not None:
        made = contributions()
        replicated = list(_replicated(family, totals, replicate_changes(design, made, len(totals))))
        of_replicates = np.stack([design.replicates.covariance(each) for each in replicated], axis=-1)
        covariance = nonresponse_covariance(design, made, len(totals))
    covariance = np.einsum("gmhu,hmu->ghm", np.einsum("gmt,gthu->gmhu", slopes, covariance), slopes) + of_replicates
    influence = tuple(
        Influence(design, contributions, *each) if contributions else None
        for each in zip(slopes.swapaxes(0, 1), replicated, strict=True)
    )

    plain, variances = family.rates(seen), np.einsum("ggm->gm", covariance)
    unvaried = np.where(family.proportions, (plain == 0) | (plain == 1), variances * sizes <= 1e-12 * plain**2)
    df = np.broadcast_to(df[:, None], values.shape)
    skewness, tail_df = np.zeros((2, *values.shape))
    # The variance of a loss can rest on a few rows, and so can any variance after a follow-up.
    tailed = ~family.proportions | (sample.design.second_phase is not None and contributions is not None)
    for at, each in enumerate(influence):
        if each and tailed[at]:
            skewness[:, at], tail_df[:, at] = each.shape()
    df = np.where(~tailed, df, np.minimum(df, np.clip(tail_df, FEWEST_WEIGHT_DF, np.maximum(sizes - 1, 1))))

    status, shortfall = _statuses(family, overlap, values, sizes, slack, df, unvaried)
    return Estimate(
        family,
        sample.groups.names,
        values,
        covariance,
        status,
        df,
        sizes,
        unvaried,
        *_pseudo_events(sample, overlap, totals),
        np.nan_to_num(slack),
        skewness,
        shortfall,
        influence,
    )


def _replicated(family: Family, totals: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """Metrics x replicates x groups: each rate less the full sample's. NaN where a replicate drops all of its rows."""
    kept = (totals + changes) @ family.denominators.T > _ROUNDING * totals @ family.denominators.T
    rates, full = (np.clip(family.rates(each), *family.limits) for each in (totals + changes, totals))
    return np.moveaxis(np.where(kept, rates - full, np.nan), -1, 0)


def _too_many(share: np.ndarray, slack: np.ndarray) -> np.ndarray:
    """Of rows without overlap: more than a wider interval can allow for."""
    return ~(slack <= MOST_SLACK) & (share > MOST_WITHOUT_OVERLAP)


def _statuses(
    family: Family,
    overlap: Overlap,
    values: np.ndarray,
    sizes: np.ndarray,
    slack: np.ndarray,
    df: np.ndarray,
    unvaried: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The gravest that applies to each value, and the figure behind it."""
    group_sizes = np.minimum(sizes.max(axis=1), overlap.most_rows)[:, None]
    few_rows = group_sizes < FEWEST_EFFECTIVE_ROWS - _ROUNDING
    failures = {
        Status.UNDEFINED: (sizes == 0, group_sizes),
        Status.NEVER_SEEN: (_too_many(overlap.never, slack), overlap.never),
        Status.UNSTABLE: (np.isnan(values), 0),
        Status.POOR_OVERLAP: (_too_many(overlap.poor, slack), overlap.poor),
        Status.SINGLE_UNIT: (df <= 0, 0),
        Status.NO_VARIATION: (unvaried & ~family.proportions, 0),
        Status.THIN: (few_rows | (sizes < FEWEST_IN_DENOMINATOR - _ROUNDING), np.where(few_rows, group_sizes, sizes)),
        Status.WIDENED: (slack > 0, slack),
    }
    conditions, shortfalls = zip(*failures.values(), strict=True)
    return np.select(conditions, list(failures), Status.OK), np.select(conditions, shortfalls, 0.0)


def derivatives(family: Family, values: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Groups x metrics x terms."""
    sizes = np.where(np.isnan(values), np.inf, totals @ family.denominators.T)
    return (family.numerators - np.nan_to_num(values)[:, :, None] * family.denominators) / sizes[:, :, None]


def unseen_weights(sample: Sample, overlap: Overlap) -> np.ndarray:
    """Groups x terms, with the design weight of a typical row."""
    if not sample.design.weighted:
        return overlap.unseen_weights
    sums = np.bincount(sample.groups.codes + 1, sample.design.weights, len(sample.groups) + 1)[1:]
    weights = overlap.unseen_weights * (sums / np.maximum(sample.n_rows, 1))[:, None]
    if (second := sample.design.second_phase) is None:
        return weights
    return np.maximum(weights, second.unseen_weights * (1 + overlap.unseen_weights))


def _pseudo_events(sample: Sample, overlap: Overlap, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A cell that could hold heavily weighted rows, but drew none, still has variance. As in Jeffreys' prior, each
    cell gets half a row, at the weight that such a row would carry for unusable ones. Gives the shift and variance."""
    family, weights = sample.family, unseen_weights(sample, overlap)
    padded = totals + PSEUDO_EVENTS * weights
    rates = np.clip(family.rates(padded), *family.limits)
    variances = PSEUDO_EVENTS * np.einsum("gmt,gt->gm", derivatives(family, rates, padded) ** 2, weights**2)
    shifts = np.nan_to_num(rates - np.clip(family.rates(totals), *family.limits))
    return shifts * family.proportions, variances * family.proportions


def degrees_of_freedom(sample: Sample, chances: np.ndarray | None) -> np.ndarray:
    """The design's, but no more than the group's own clusters allow, or its weights."""
    design, n_groups = sample.design, len(sample.groups)
    df = np.full(n_groups, float(design.degrees_of_freedom))
    if design.clusters is not None:
        pairs = pd.unique(design.clusters[sample.usable_rows] * n_groups + sample.usable_groups)
        df = np.clip(np.bincount(pairs % n_groups, minlength=n_groups) - 1.0, 0, df)
    if chances is not None:
        # Satterthwaite: a variance is a sum under squared weights, so a few large ones make it uncertain.
        people = sample.usable_people
        own = effective_sizes(sample.usable_groups, usable_weights(sample, chances) ** 2 / people, n_groups, people)
        weighted = sample.partly_usable | ~sample.grouped.all()
        df = np.where(weighted, np.minimum(df, np.maximum(own, FEWEST_WEIGHT_DF)), df)
    return df
