"""Augmented inverse probability weighting over a sequence of stages (Robins, Rotnitzky and Zhao 1994).

Let R_k mark the rows that pass stage k, pi_k be their chance, and m_k the mean of a row's terms given all that is known
on reaching stage k. From the last stage back to the first, starting with the terms that were seen:

    value <- m_k + (R_k / pi_k) (value - m_k)

The mean of the values is that of the full data when the chances are right. With one stage it is also right when m is.
Until the group is known, m has an entry for every group: P(group | known) E[terms | group, known].
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields

import numpy as np

from fairmiss_stats.data.membership import Membership
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.inference.influence import Contributions
from fairmiss_stats.metrics import Role
from fairmiss_stats.nuisance.fillings import Fillings
from fairmiss_stats.nuisance.hazards import Propensity
from fairmiss_stats.nuisance.stages import Step


@dataclass(frozen=True, eq=False)
class Augmentation:
    """The values, split into what was seen and what was not, which is the part that sensitivity bounds may move.

    Entry e is the share of row `rows[e]` in group `groups[e]`; 2-D arrays are entries x terms. `observed` is what was
    seen. `missing` is the weight of what was not, and `expected` the model's terms for it. `imputed` is their product,
    plus the weighted residuals that correct it. `inverse_odds` is the weight that a usable row carries for unusable
    ones. All but `expected` include the design weight.
    """

    rows: np.ndarray
    groups: np.ndarray
    observed: np.ndarray
    missing: np.ndarray
    expected: np.ndarray
    imputed: np.ndarray
    inverse_odds: np.ndarray

    def take(self, entries: np.ndarray) -> Augmentation:
        return Augmentation(*(getattr(self, each.name)[entries] for each in fields(self)))


@dataclass(frozen=True, eq=False)
class Augmented:
    """`own` holds the rows' values in their own groups, given that those are known. `shared` is what all rows add to
    every group on account of the rows whose group is not."""

    sample: Sample
    own: Augmentation
    shared: Augmentation | None
    smoothing: np.ndarray | None

    def contributions(self) -> Contributions:
        values = self.own.observed + self.own.imputed
        if self.shared is None:
            return Contributions(self.own.rows, self.own.groups, values)
        rows, groups = self.shared.rows, self.shared.groups
        total, own = self.shared.imputed.copy(order="F"), np.flatnonzero(groups == self.sample.groups.codes[rows])
        total[own] += values[rows[own]]
        return Contributions(rows, groups, total)

    def entries(self) -> Augmentation:
        own = self.own
        if self.smoothing is not None:
            own = Augmentation(**vars(own) | {"imputed": own.imputed + self.smoothing})
        if self.shared is None:
            return own
        own = own.take(np.flatnonzero(own.missing + own.observed.any(axis=1)))
        return Augmentation(*(np.concatenate([getattr(e, f.name) for e in (own, self.shared)]) for f in fields(own)))


def augment(
    sample: Sample,
    propensity: Propensity,
    expected_terms: Callable[[Step], tuple[Membership, np.ndarray]],
    fillings: Fillings | None,
    if_censored: np.ndarray | None = None,
) -> Augmented:
    """`fillings`, where the model is at hand, take the place of the terms in the rows that pass every stage.

    Where the last stage is censoring, its m is no probability, and `if_censored` has the terms that are expected there.
    """
    stages = list(zip(propensity.steps, propensity.hazards, strict=True))
    before = [stage for stage in stages if Role.GROUP not in stage[0].known]
    weights, codes = sample.design.weights, sample.groups.codes
    observed, chances = sample.observed_terms(), propensity.chances
    values, expected, smoothing = observed, observed, None
    if fillings is not None:
        values, expected, chances = fillings.values, fillings.expected, chances * fillings.chances
        smoothing = (weights * ~sample.usable)[:, None] * (fillings.expected - fillings.means)
    values, expected = _backwards(stages[len(before) :], values, expected, expected_terms, sample.usable)
    if if_censored is not None:
        expected = np.where(propensity.steps[-1].reached[:, None], if_censored, _as_probabilities(expected))
    members, grouped = Membership.known(codes), before[-1][0].passed if before else sample.counted
    own = Augmentation(
        members.rows,
        members.groups,
        _scaled(observed, weights),
        weights * (grouped & ~sample.usable),
        expected,
        _scaled(values - observed, weights),
        weights * _inverse_odds(chances, sample.usable),
    )
    if not before:
        return Augmented(sample, own, None, smoothing)

    members = expected_terms(before[0][0])[0]
    spread, weights = members.spread(values, codes), weights[members.rows] * members.expansions
    values, expected = _backwards(before, spread, spread, expected_terms, grouped)
    if if_censored is not None:
        expected = _as_probabilities(expected)
    nothing = np.broadcast_to(0.0, values.shape)
    missing, imputed = weights * ~grouped[members.rows], _scaled(values - spread, weights)
    shared = Augmentation(members.rows, members.groups, nothing, missing, expected, imputed, nothing[:, 0])
    return Augmented(sample, own, shared, smoothing)


def stage_factors(propensity: Propensity) -> list[np.ndarray]:
    """With the recursion unrolled: each row's multiple of each stage's m, and last of its own terms."""
    factors, carried = [], np.ones(1)
    for step, hazard in zip(propensity.steps, propensity.hazards, strict=True):
        inverse = np.divide(1, hazard, out=np.zeros(len(hazard)), where=step.passed)
        factors.append(carried * (step.reached - inverse))
        carried = carried * inverse
    return [*factors, carried]


def _backwards(
    stages: Sequence[tuple[Step, np.ndarray]],
    values: np.ndarray,
    expected: np.ndarray,
    expected_terms: Callable[[Step], tuple[Membership, np.ndarray]],
    through: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """The values on reaching the first of these stages; and each row's m at the stage that stopped it, or at the last
    one for the rows that came `through`."""
    for at, (step, hazard) in enumerate(reversed(stages)):
        members, means = expected_terms(step)
        inverse = np.divide(1, hazard, out=np.zeros(len(hazard)), where=step.passed)
        values = _scaled(values, inverse[members.rows])
        values += _scaled(means, (step.reached - inverse)[members.rows])
        taken = ~step.passed | (through & (at == 0))
        expected = means if taken.all() else np.where(taken[members.rows, None], means, expected)
    return values, expected


def _as_probabilities(terms: np.ndarray) -> np.ndarray:
    """A regression of weighted outcomes can leave the range of a probability. Each entry keeps its total."""
    kept = np.maximum(terms, 0)
    return _scaled(kept, terms.sum(axis=1) / np.maximum(kept.sum(axis=1), 1e-300))


def _scaled(terms: np.ndarray, factors: np.ndarray) -> np.ndarray:
    return np.multiply(terms, factors[:, None], order="F")


def _inverse_odds(chances: np.ndarray, passed: np.ndarray) -> np.ndarray:
    return np.divide(1 - chances, chances, out=np.zeros(len(passed)), where=passed)
