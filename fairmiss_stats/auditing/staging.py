"""Puts an adjustment's stages in order, for each way of estimating."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import Protocol

import numpy as np

from fairmiss_stats.auditing.adjustment import PREDICTED, Adjustment, error_covariate, role_covariate, with_score
from fairmiss_stats.auditing.predictions import Predictions, rough_outputs
from fairmiss_stats.auditing.roles import Table
from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.metrics import Role
from fairmiss_stats.nuisance.fillings import IncompleteFeatures
from fairmiss_stats.nuisance.ordering import best_order, is_strong
from fairmiss_stats.nuisance.stages import Path, Stage, is_nested, path_to, with_prerequisites, with_twins_merged

_FEW_FEATURE_STAGES = 4
_CLEARLY_MORE = 10


class Evidence(Protocol):
    """That each stage drives each other one, given the covariates and any stages `before`."""

    def __call__(self, stages: Sequence[Stage], before: Sequence[Stage] = ()) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Plan:
    """`stages` are weighted for. With the model at hand, `features` are filled in instead, and are `shown` as seen to
    the stages that come after them. `sample` then has a rough prediction for the rows that lack only those."""

    sample: Sample
    covariates: tuple[Covariate, ...]
    stages: tuple[Stage, ...]
    error: Covariate
    features: IncompleteFeatures | None = None
    shown: Stage | None = None
    circular: tuple[tuple[Stage, Stage], ...] = ()
    """Pairs of roles whose holes each depend on the other's value, so that no order fits. The earlier is first."""
    last: tuple[Stage, ...] = ()
    """Staying uncensored, which takes no part in the ordering."""

    def path(self, needs: frozenset[Role], first: Sequence[Stage] = ()) -> Path:
        return path_to(needs, [*first, *self.stages, *self.last], self.covariates, self.sample.counted, self.error)

    def feature_context(self, needs: frozenset[Role], first: Sequence[Stage]) -> tuple[Covariate, ...]:
        """What the features' holes may depend on. A later stage that is not needed could itself depend on them."""
        at = self.stages.index(self.shown)
        later = (each for each in (*self.stages[at + 1 :], *self.last) if each.serves & needs)
        stages = [*first, *self.stages[:at], *later]
        return path_to(needs, stages, self.covariates, self.sample.counted, self.error).given


def plain_plan(sample: Sample, adjustment: Adjustment, dependence: Evidence) -> Plan:
    """For `ipw`: the prediction is one stage, however many features it needs."""
    stages = with_twins_merged(adjustment.stages)
    return _ordered_plan(sample, adjustment, stages, dependence(stages), dependence)


def default_plan(
    table: Table, sample: Sample, adjustment: Adjustment, predictions: Predictions, dependence: Evidence
) -> Plan:
    scores_all = predictions.scorer is not None and sample.seen(Role.PREDICTION)[predictions.features_known].all()
    plan = _filling_plan(table, sample, adjustment, predictions, dependence) if scores_all else None
    return plan or _weighting_plan(sample, adjustment, dependence)


def _ordered_plan(
    sample: Sample, adjustment: Adjustment, stages: Sequence[Stage], evidence: np.ndarray, dependence: Evidence
) -> Plan:
    people = sample.design.people
    order = best_order(stages, evidence, people)
    # A role that drives two later stages can make either seem to drive the other, so they are ordered given it.
    for place in range(len(stages) - 2):
        before, later = order[: place + 1], sorted(order[place + 1 :])
        if _shows_role(stages[before[-1]]) and evidence[before[-1], later].any():
            rest = [stages[at] for at in later]
            given_before = dependence(rest, [stages[at] for at in before])
            order = before + [later[at] for at in best_order(rest, given_before, people)]
    ordered = [stages[at] for at in order]
    circular = _circular(sample, ordered, evidence[np.ix_(order, order)], dependence)
    ordered = with_prerequisites(ordered, sample.design.counts)
    return Plan(sample, adjustment.given, tuple(ordered), adjustment.error, circular=circular, last=adjustment.last)


def _shows_role(stage: Stage) -> bool:
    return any(each.role for each in stage.shows)


def _circular(
    sample: Sample, ordered: Sequence[Stage], evidence: np.ndarray, dependence: Evidence, features: Sequence[Stage] = ()
) -> tuple[tuple[Stage, Stage], ...]:
    def mutual(evidence: np.ndarray) -> np.ndarray:
        strong = is_strong(evidence, sample.design.n_people())
        return strong & strong.T

    def confirmed(first: int, second: int) -> bool:
        # An earlier stage that drives one of the two, and predicts the other, gives the same sign.
        before = [*features, *ordered[:first]]
        return not before or bool(mutual(dependence([ordered[first], ordered[second]], before)).any())

    roles = [at for at, stage in enumerate(ordered) if _shows_role(stage)]
    pairs = [(k, j) for k, j in combinations(roles, 2) if mutual(evidence)[k, j] and confirmed(k, j)]
    return tuple((ordered[k], ordered[j]) for k, j in pairs)


def _weighting_plan(sample: Sample, adjustment: Adjustment, dependence: Evidence) -> Plan:
    """Without the model. A feature that drives another's holes is a stage, and the rest come with the prediction."""
    stages = with_twins_merged([*adjustment.stages, *adjustment.features.values()])
    evidence = dependence(stages)
    own = {each.name for stage in adjustment.stages for each in stage.shows}
    blocks = [at for at, stage in enumerate(stages) if own.isdisjoint(each.name for each in stage.shows)]
    last = next(at for at, stage in enumerate(stages) if any(each.role is Role.PREDICTION for each in stage.shows))

    def matters(at: int) -> bool:
        in_dropout = any(is_nested(stages[at].seen, stages[other].seen) for other in blocks if other != at)
        return len(blocks) <= _FEW_FEATURE_STAGES or in_dropout or bool(evidence[at, [*blocks, last]].any())

    rest = [at for at in blocks if not matters(at)]
    stages[last] = replace(stages[last], shows=stages[last].shows + tuple(x for at in rest for x in stages[at].shows))
    evidence[last] += evidence[rest].sum(axis=0)
    evidence[:, last] += evidence[:, rest].sum(axis=1)
    kept = [at for at in range(len(stages)) if at not in rest]
    return _ordered_plan(sample, adjustment, [stages[at] for at in kept], evidence[np.ix_(kept, kept)], dependence)


def _filling_plan(
    table: Table, sample: Sample, adjustment: Adjustment, predictions: Predictions, dependence: Evidence
) -> Plan | None:
    """A feature without which the outcome or the group is never seen is weighted for, as in dropout. None where that
    leaves no feature to fill."""
    others = [each for each in adjustment.stages if all(shown.role is not Role.PREDICTION for shown in each.shows)]
    blocks = with_twins_merged(list(adjustment.features.values()))
    required = [block for block in blocks if any(is_nested(block.seen, each.seen) for each in others)]
    blocks = [block for block in blocks if block not in required]
    if not blocks or predictions.scorer is None or not all(each.seen.any() for each in blocks):
        return None
    rough, rough_scores = rough_outputs(table, predictions)
    if np.isnan(rough).any():
        return None
    # A group that is also a feature holds up the prediction.
    others = [
        replace(each, serves=each.serves | {Role.PREDICTION})
        if Role.GROUP in each.serves and not {*table.features}.isdisjoint(table.options.group)
        else each
        for each in others
    ]
    weighted = with_twins_merged([*others, *required])
    evidence, n = dependence([*weighted, *blocks]), len(weighted)
    weighted = [
        replace(each, serves=each.serves | {Role.PREDICTION})
        if any(is_nested(each.seen, b.seen) for b in blocks)
        else each
        for each in weighted
    ]
    order = best_order(weighted, evidence[:n, :n])
    early = _before_features(weighted, order, evidence)

    blocks = [blocks[at] for at in best_order(blocks, evidence[n:, n:])]
    column_of = {stage.shows[0]: name for name, stage in adjustment.features.items()}
    columns = tuple(column_of[each] for block in blocks for each in block.shows)
    score = partial(predictions.evaluate_filled, table.frame)
    features = IncompleteFeatures(tuple(blocks), columns, len(table.features), score, rough)
    scored = np.logical_and.reduce(
        [sample.counted, *(each.seen for each in weighted if Role.PREDICTION in each.serves)]
    )
    outer = replace(sample, prediction=np.where(scored, rough, np.nan))
    outer = outer.with_scores(np.where(scored, rough_scores, np.nan))
    shows = (*(each for block in blocks for each in block.as_seen), role_covariate(PREDICTED, outer, Role.PREDICTION))
    shown = Stage(
        "the features", np.ones(len(rough), dtype=bool), frozenset({Role.PREDICTION}), with_score(shows, outer)
    )
    before, after = ([weighted[at] for at in order if early[at] == side] for side in (True, False))
    stages = with_prerequisites([*before, *after])
    stages.insert(len(before), shown)
    circular = _circular(sample, [weighted[at] for at in order], evidence[np.ix_(order, order)], dependence, blocks)
    error = error_covariate(outer)
    return Plan(outer, adjustment.given, tuple(stages), error, features, shown, circular, adjustment.last)


def _before_features(weighted: Sequence[Stage], order: list[int], evidence: np.ndarray) -> np.ndarray:
    """A stage comes after the features, and sees them, unless they or an early stage depend on it. In the `evidence`,
    the features follow the `weighted` stages."""
    n = len(weighted)
    early = evidence[:n, n:].sum(axis=1) > _CLEARLY_MORE * evidence[n:, :n].sum(axis=0)
    early |= np.array([Role.PREDICTION in each.serves for each in weighted], dtype=bool)
    for place in reversed(range(n)):
        at, later = order[place], [each for each in order[place + 1 :] if early[each]]
        early[at] |= any(evidence[at, each] or is_nested(weighted[at].seen, weighted[each].seen) for each in later)
    return early
