"""Augmented inverse probability weighting over a sequence of stages (Robins, Rotnitzky and Zhao 1994).

Let R_k mark the rows that pass stage k, pi_k be their chance, and m_k the mean of a row's terms given all that is known
on reaching stage k. From the last stage back to the first, starting with the terms that were seen:

    value <- m_k + (R_k / pi_k) (value - m_k)

The mean of the values is that of the full data when the chances are right. With one stage it is also right when m is.
Until the group is known, m has an entry for every group: P(group | known) E[terms | group, known].
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Protocol

import numpy as np

from fairmiss_stats.base.chunks import chunk_slices
from fairmiss_stats.data.membership import Membership
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.inference.influence import Contributions
from fairmiss_stats.metrics.definition import Rows
from fairmiss_stats.nuisance.fillings import Fillings
from fairmiss_stats.nuisance.hazards import Propensity
from fairmiss_stats.nuisance.stages import Step

_ENTRIES_AT_ONCE = 2**16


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

    def blocks(self) -> Iterator[Augmentation]:
        yield self

    @classmethod
    def of(cls, entries: Entries, kept: Callable[[Augmentation], np.ndarray] | None = None) -> Augmentation:
        """All entries in one block, or those that are `kept`."""
        parts = [each if kept is None else each.take(np.flatnonzero(kept(each))) for each in entries.blocks()]
        if len(parts) == 1:
            return parts[0]
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))


class Entries(Protocol):
    """An augmentation, in blocks of entries. Whole, it can take as much memory as the table."""

    def blocks(self) -> Iterator[Augmentation]: ...


@dataclass(frozen=True, eq=False)
class _Level:
    """One level of the recursion. `means` is m, by row, or by entry until the group is known."""

    step: Step
    hazard: np.ndarray
    means: np.ndarray


@dataclass(frozen=True, eq=False)
class Augmented:
    """The `later` levels give the rows' values in their own groups. The `pooled` ones, up to the stage that shows the
    group, give what the entries of `members` add on account of the rows whose group is unknown.

    `fillings`, where the model is at hand, take the place of the terms in the rows that pass every stage. Where the
    last stage is censoring, its m is no probability, and `if_censored` has the terms that are expected there.
    """

    sample: Sample
    chances: np.ndarray
    pooled: Sequence[_Level]
    later: Sequence[_Level]
    members: Membership | None
    fillings: Fillings | None
    if_censored: np.ndarray | None

    def contributions(self) -> Contributions:
        members, weights = self.members or Membership.known(self.sample.groups.codes), self.sample.design.weights
        values = np.empty((len(members.rows), len(self.sample.family.error)), order="F")
        for at in chunk_slices(len(values), _ENTRIES_AT_ONCE):
            if self.members is None:
                values[at] = _scaled(self._own(at)[1], weights[at])
            else:
                values[at] = _scaled(self._shared(members, at)[1], weights[members.rows[at]] * members.expansions[at])
        return Contributions(members.rows, members.groups, values)

    def blocks(self) -> Iterator[Augmentation]:
        sample = self.sample
        grouped = self.pooled[-1].step.passed if self.pooled else sample.counted
        for at in chunk_slices(len(grouped), _ENTRIES_AT_ONCE):
            (observed, values, expected), usable = self._own(at), sample.usable[at]
            weights, chances = sample.design.weights[at], self.chances[at]
            own = Augmentation(
                np.arange(at.start, at.stop),
                np.maximum(sample.groups.codes[at], 0),
                _scaled(observed, weights),
                weights * (grouped[at] & ~usable),
                expected,
                _scaled(values - observed, weights),
                weights * np.divide(1 - chances, chances, out=np.zeros(len(usable)), where=usable),
            )
            if (fillings := self.fillings) is not None:
                smoothing = _scaled(fillings.expected[at] - fillings.means[at], weights * ~usable)
                own = replace(own, imputed=own.imputed + smoothing)
            yield own.take(np.flatnonzero(own.missing + own.observed.any(axis=1))) if self.pooled else own
        if (members := self.members) is None:
            return
        for at in chunk_slices(len(members.rows), _ENTRIES_AT_ONCE):
            (spread, values, expected), rows = self._shared(members, at), members.rows[at]
            weights, nothing = sample.design.weights[rows] * members.expansions[at], np.broadcast_to(0.0, values.shape)
            missing, imputed = weights * ~grouped[rows], _scaled(values - spread, weights)
            yield Augmentation(rows, members.groups[at], nothing, missing, expected, imputed, nothing[:, 0])

    def _own(self, rows: Rows) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """In the rows' own groups, if those are known: the observed terms, the values, and the expected terms."""
        values = expected = observed = self.sample.observed_terms(rows)
        if self.fillings is not None:
            values, expected = self.fillings.values[rows], self.fillings.expected[rows]
        values, expected = _backwards(self.later, rows, rows, values, expected, self.sample.usable[rows])
        if self.if_censored is not None:
            reached = self.later[-1].step.reached[rows, None]
            expected = np.where(reached, self.if_censored[rows], _as_probabilities(expected))
        return observed, values, expected

    def _shared(self, members: Membership, at: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For some entries: the values before the pooled levels, those after them, and the expected terms."""
        rows, own = members.rows[at], members.own(self.sample.groups.codes, at)
        spread = np.zeros((len(rows), len(self.sample.family.error)), order="F")
        spread[own] = self._own(rows[own])[1]
        values, expected = _backwards(self.pooled, rows, at, spread, spread, np.array(True))
        return spread, values, expected if self.if_censored is None else _as_probabilities(expected)


def augment(
    sample: Sample,
    propensity: Propensity,
    expected_terms: Callable[[Step], tuple[Membership | None, np.ndarray]],
    fillings: Fillings | None,
    if_censored: np.ndarray | None = None,
) -> Augmented:
    """`expected_terms` gives a step's m, with its entries unless those are the rows in their own groups."""
    pooled, later, members = [], [], None
    for step, hazard in zip(propensity.steps, propensity.hazards, strict=True):
        entries, means = expected_terms(step)
        if entries is None:
            later.append(_Level(step, hazard, means))
        else:
            pooled.append(_Level(step, hazard, means))
            members = entries
    chances = propensity.chances if fillings is None else propensity.chances * fillings.chances
    chances = np.broadcast_to(chances, len(sample.usable))
    return Augmented(sample, chances, pooled, later, members, fillings, if_censored)


def stage_factors(propensity: Propensity) -> list[np.ndarray]:
    """With the recursion unrolled: each row's multiple of each stage's m, and last of its own terms."""
    factors, carried = [], np.ones(1)
    for step, hazard in zip(propensity.steps, propensity.hazards, strict=True):
        inverse = _inverse(hazard, step.passed)
        factors.append(carried * (step.reached - inverse))
        carried = carried * inverse
    return [*factors, carried]


def _backwards(
    levels: Sequence[_Level], rows: Rows, entries: Rows, values: np.ndarray, expected: np.ndarray, through: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For some `entries` and their `rows`: the values on reaching the first of these levels; and m at the stage that
    stopped the row, or at the last one for the rows that came `through`."""
    for at, level in enumerate(reversed(levels)):
        reached, means = level.step.reached[rows], level.means[entries]
        passed = reached & level.step.stage.seen[rows]
        inverse = _inverse(level.hazard[rows], passed)
        values = _scaled(values, inverse) + _scaled(means, reached - inverse)
        taken = ~passed | (through & (at == 0))
        expected = means if taken.all() else np.where(taken[:, None], means, expected)
    return values, expected


def _inverse(hazard: np.ndarray, passed: np.ndarray) -> np.ndarray:
    """R / pi."""
    return np.divide(1, hazard, out=np.zeros(len(passed)), where=passed)


def _as_probabilities(terms: np.ndarray) -> np.ndarray:
    """A regression of weighted outcomes can leave the range of a probability. Each entry keeps its total."""
    kept = np.maximum(terms, 0)
    return _scaled(kept, terms.sum(axis=1) / np.maximum(kept.sum(axis=1), 1e-300))


def _scaled(terms: np.ndarray, factors: np.ndarray) -> np.ndarray:
    return np.multiply(terms, factors[:, None], order="F")
