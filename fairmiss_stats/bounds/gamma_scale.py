"""A scale for gamma: how strongly the covariates that were seen bear on being usable.

Had a covariate been hidden, the log odds of being usable would be off by the part of them that the other covariates
cannot reproduce. That part comes from two least-squares projections of the fitted log odds, with and without it. Its
gamma is the factor that holds in all but 5% of rows, with usable and unusable rows counting equally: a covariate that
makes a few rows certain to be usable has shaped the usable rows, however few they are.
"""

from collections.abc import Sequence

import numpy as np

from fairmiss_stats.bounds.sensitivity import LARGEST_GAMMA
from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.nuisance.basis import Basis
from fairmiss_stats.nuisance.ridge import logit, weighted_gram

_ROWS = 10_000
_GROUPS = 5
_QUANTILE = 0.95
_MANY_LEVELS = 8
_ROWS_PER_LEVEL = 10


def covariate_gammas(sample: Sample, chances: np.ndarray, covariates: Sequence[Covariate]) -> np.ndarray:
    """At most LARGEST_GAMMA. NaN where the rows are too few to tell the covariates apart."""
    logits = logit(chances, 1 / LARGEST_GAMMA)
    incomplete = sample.n_rows - sample.n_usable if sample.grouped.all() else sample.n_rows
    evidence = np.minimum(incomplete, sample.n_usable)
    chosen = [group for group in np.argsort(-evidence, kind="stable")[:_GROUPS] if evidence[group]]
    share, basis = min(1.0, _ROWS / max(sample.n_rows[chosen].sum(), 1)), Basis.of(covariates)
    # Rows are thinned at random, and counts in proportion.
    row_share, people = (
        (share, sample.design.people) if sample.design.counts is None else (1, share * sample.design.counts)
    )
    changes, taken = [], []
    for group in chosen:
        members = sample.members[group]
        rows = members[np.random.default_rng(0).random(len(members)) < row_share]
        if people[rows].sum() >= 2 * len(basis.owners):
            changes.append(_changes(basis, covariates, logits, members, rows, people[rows]))
            taken.append(rows)
    if not changes or not covariates:
        return np.full(len(covariates), np.nan)
    rows = np.concatenate(taken)
    usable = sample.usable[rows].astype(np.intp)
    weights = people[rows] / np.bincount(usable, people[rows])[usable]
    typical = np.quantile(np.hstack(changes), _QUANTILE, axis=1, weights=weights, method="inverted_cdf")
    return np.minimum(np.exp(np.minimum(typical, 30)), LARGEST_GAMMA)


def _changes(
    basis: Basis,
    covariates: Sequence[Covariate],
    logits: np.ndarray,
    members: np.ndarray,
    rows: np.ndarray,
    people: np.ndarray,
) -> np.ndarray:
    """Covariates x rows. A covariate with many levels also brings its levels' mean log odds."""
    columns, owners = [basis.matrix(covariates, rows).astype(float)], list(basis.owners)
    for at, each in enumerate(covariates):
        if each.levels is not None and _MANY_LEVELS < len(each.levels) <= len(members) / _ROWS_PER_LEVEL:
            codes, own = (np.searchsorted(each.levels, each.values[some]) for some in (members, rows))
            sums, counts = np.bincount(codes, logits[members])[own], np.bincount(codes)[own]
            others = (sums - logits[rows] + logits[members].mean()) / counts
            columns.append(others[:, None])
            owners.append(at)
    matrix = np.hstack(columns)
    inverse = np.linalg.inv(weighted_gram(matrix, people) + 1e-3 * np.eye(matrix.shape[1]))
    slopes = inverse @ ((people * logits[rows]) @ matrix)
    owned = (np.array(owners) == at for at in range(len(covariates)))
    lost = [inverse[:, own] @ np.linalg.solve(inverse[np.ix_(own, own)], slopes[own]) for own in owned]
    return np.abs(np.reshape(lost, (-1, matrix.shape[1])) @ matrix.T)
