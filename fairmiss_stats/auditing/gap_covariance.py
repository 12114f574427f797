"""The covariance of an audit's gaps, across groups and across metrics.

Gaps share their reference group, and metrics share their rows. So each row's influence values on every metric stand
side by side, and get the design's covariance together. Splits into folds are pooled by Rubin's rules:

    covariance = mean covariance within + (1 + 1 / m) covariance between

Where standard errors allow for unseen rows, a group's metrics share that allowance as they share their variance. The
diagonal is then the square of the table's standard errors.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.analysis import Analysis
from fairmiss_stats.auditing.chasing.analysis import FollowedTarget
from fairmiss_stats.auditing.options import FOLLOW_UP
from fairmiss_stats.auditing.proxy_target import ProxyTarget
from fairmiss_stats.auditing.target import Target
from fairmiss_stats.inference.contrasts import Difference
from fairmiss_stats.inference.estimate import Estimate
from fairmiss_stats.inference.influence import Contributions, Influence, nonresponse_covariance, totals_covariance

MOST_JOINT_GAPS = 1_000
"""Past this the matrix would outgrow the audit's tables many times, and each metric gets its own."""


@dataclass(frozen=True, eq=False)
class GapCovariance:
    """The rows of `matrix` run over the `metrics`, and within each over the `levels`. It is NaN for a gap with no
    standard error. Metrics are apart where they have no influence values under one design."""

    target: str
    estimator: str
    metrics: list[str]
    levels: list[str]
    matrix: np.ndarray


class _Column(NamedTuple):
    """One metric of a reported estimate. That was pooled from the `draws`, which still have their influence values."""

    estimate: Estimate
    draws: Sequence[Estimate]
    at: int


def gap_covariances(analysis: Analysis) -> Iterator[GapCovariance]:
    for target in analysis.targets:
        levels = [target.table.groups.names[at] for at in target.gap.levels]
        found: dict[tuple[int, ...], np.ndarray] = {}
        for estimator, columns in _columns_by_estimator(target):
            for joint in _joinable(columns, len(levels)):
                # With nothing missing, the estimators are one and the same estimate.
                if (key := (id(joint[0].estimate), joint[0].at)) not in found:
                    found[key] = _of_gaps(joint, target.gap)
                metrics = [each.estimate.family.names[each.at] for each in joint]
                yield GapCovariance(target.name, estimator, metrics, levels, found[key])


def _columns_by_estimator(target: Target) -> Iterator[tuple[str, list[_Column]]]:
    if not isinstance(target, ProxyTarget) or target.mended:
        for estimator in target.table.options.estimators:
            yield estimator, _columns(target, estimator)
    if isinstance(target, ProxyTarget):
        for estimator, estimate in target.proxy_estimates.items():
            yield estimator, [_Column(estimate, [estimate], at) for at in range(len(estimate.influence))]
    if isinstance(target, FollowedTarget):
        yield FOLLOW_UP, _columns(target.two_phase, "aipw")


def _columns(target: Target, estimator: str) -> list[_Column]:
    sources = [target] if target.splits[0].has_classes else []
    if target.scores and target.sample.grouped.any():
        sources.append(target.scores)
    columns = []
    for source in sources:
        estimate, draws = source.estimate(estimator), _draws(source, estimator)
        columns += [_Column(estimate, draws, at) for at in range(len(estimate.influence))]
    return columns


def _draws(target: Target, estimator: str) -> Sequence[Estimate]:
    used = estimator if target.adjusted else "complete_case"
    if used == "mi" or len(target.fits) == 1:
        return [target.estimate(estimator)]
    of_classes = target.metrics is target.table.family
    return [fit.estimate(used) if of_classes else fit.score_estimate(used) for fit in target.fits]


def _joinable(columns: Sequence[_Column], n_levels: int) -> list[list[_Column]]:
    sets: dict[object, list[_Column]] = {}
    for place, column in enumerate(columns):
        influence = column.draws[0].influence[column.at]
        alone = influence is None or len(columns) * n_levels > MOST_JOINT_GAPS
        sets.setdefault(place if alone else id(cast(Influence, influence).design.second_phase), []).append(column)
    return list(sets.values())


def _of_gaps(columns: Sequence[_Column], gap: Difference) -> np.ndarray:
    if len(columns) == 1:
        rates = columns[0].estimate.covariance[:, None, :, columns[0].at, None].copy()
    else:
        rates = _pooled(columns)
    padding = np.sqrt(np.column_stack([each.estimate.padding[:, each.at] for each in columns]))
    own = np.arange(len(padding))
    rates[own, :, own, :] += padding[:, :, None] * _correlations(rates[own, :, own, :]) * padding[:, None, :]
    by_gap = rates[gap.levels] - rates[gap.references]
    gaps = (by_gap[:, :, gap.levels] - by_gap[:, :, gap.references]).transpose(1, 0, 3, 2)
    lacking = np.concatenate([np.isnan(gap.std_errors(each.estimate)[:, each.at]) for each in columns])
    return np.where(lacking | lacking[:, None], np.nan, gaps.reshape(len(lacking), -1))


def _correlations(covariances: np.ndarray) -> np.ndarray:
    """Groups x metrics x metrics. A value that does not vary is correlated only with itself."""
    deviations = np.sqrt(np.maximum(np.einsum("gmm->gm", covariances), 0))
    scale = deviations[:, :, None] * deviations[:, None, :]
    identity = np.broadcast_to(np.eye(scale.shape[1]), scale.shape).copy()
    return np.clip(np.divide(covariances, scale, out=identity, where=scale > 0), -1, 1)


def _pooled(columns: Sequence[_Column]) -> np.ndarray:
    """Groups x metrics x groups x metrics."""
    m = len(columns[0].draws)
    influences = ([cast(Influence, each.draws[draw].influence[each.at]) for each in columns] for draw in range(m))
    within = np.sum([_within(each) for each in influences], axis=0) / m
    if m == 1:
        return within
    values = np.stack([[draw.values[:, each.at] for draw in each.draws] for each in columns], axis=-1)
    deviations = np.nan_to_num(values - values.mean(axis=0))
    return within + (1 + 1 / m) * np.einsum("igm,ihn->gmhn", deviations, deviations) / (m - 1)


def _side_by_side(influences: Sequence[Influence]) -> Contributions:
    """A column for each metric. Those with different needs have different entries, which are matched here."""
    n_groups, made = len(influences[0].slopes), lru_cache(maxsize=2)(lambda contributions: contributions())
    keys: list[np.ndarray] = []
    columns = []
    for each in influences:
        rows, groups, values = made(each.contributions)
        own = rows.astype(np.int64) * n_groups + groups
        at = next((at for at, other in enumerate(keys) if np.array_equal(own, other)), len(keys))
        if at == len(keys):
            keys.append(own)
        columns.append((at, np.einsum("et,et->e", values, each.slopes[groups])))
    places, entries = pd.factorize(np.concatenate(keys))
    own_places = np.split(places, np.cumsum([len(each) for each in keys])[:-1])
    summed = np.array([np.bincount(own_places[at], column, len(entries)) for at, column in columns])
    return Contributions(entries // n_groups, entries % n_groups, summed.T)


def _within(influences: Sequence[Influence]) -> np.ndarray:
    """As `Influence.covariance`, for several metrics."""
    design, n_groups = influences[0].design, len(influences[0].slopes)
    rows, groups, values = _side_by_side(influences)
    if design.replicates is None:
        covariance = totals_covariance(replace(design, chances=None), Contributions(rows, groups, values), n_groups)
    else:
        changes = np.stack([cast(np.ndarray, each.replicated) for each in influences], axis=-1)
        covariance = design.replicates.covariance(changes.reshape(len(changes), -1)).reshape(2 * changes.shape[1:])
    chances = [each.design.chances for each in influences]
    if all(each is None for each in chances):
        return covariance
    # Each metric has its own chances of being seen, so their factor sqrt(1 - pi) goes into its values here.
    unseen = np.clip(np.column_stack([0 * rows if each is None else 1 - each[rows] for each in chances]), 0, 1)
    never_seen = replace(design, chances=np.zeros(len(design.weights)))
    return covariance + nonresponse_covariance(never_seen, Contributions(rows, groups, values * unseen**0.5), n_groups)
