"""Each estimator as masses on (row, group, score), which is all that any metric of a score needs.

`complete_case` and `ipw` put a usable row's weight at its own score. Unrolled, the recursion of `augmentation` is

    value = sum over stages k of (reached_k - R_k / pi_k) m_k / (pi_1 ... pi_(k-1))  +  terms / (pi_1 ... pi_K)

Each m_k is a mass for each confusion cell. Where the score is known on reaching the stage, those lie at that score.
Elsewhere they are spread over a few likely scores. Summed by cell, the masses are those behind the confusion metrics.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from fairmiss_stats.data.membership import Membership
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.inference.augmentation import stage_factors
from fairmiss_stats.inference.influence import Contributions
from fairmiss_stats.metrics import Role
from fairmiss_stats.nuisance.fillings import Fillings
from fairmiss_stats.nuisance.hazards import Propensity
from fairmiss_stats.nuisance.stages import Step


class Masses(NamedTuple):
    """Point e belongs to row `rows[e]` and group `groups[e]`. A row may have several, and a mass may be negative.
    `flagged` is the prediction that goes with the score."""

    rows: np.ndarray
    groups: np.ndarray
    scores: np.ndarray
    flagged: np.ndarray
    negative: np.ndarray
    positive: np.ndarray

    def take(self, points: np.ndarray) -> Masses:
        return Masses(*(each[points] for each in self))

    @classmethod
    def joined(cls, parts: Sequence[Masses]) -> Masses:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def weighted_masses(sample: Sample, weights: np.ndarray) -> Masses:
    """`weights` run along the usable rows."""
    rows = sample.usable_rows
    positive = weights * sample.outcome[rows]
    scores, flagged = sample.scores[rows], sample.prediction[rows] == 1
    return Masses(rows, sample.usable_groups, scores, flagged, weights - positive, positive)


def at_own_scores(sample: Sample, cells: Contributions) -> Masses:
    """Of entries with a value for each confusion cell, in rows whose score is known."""
    rows, groups, values = cells
    negative, positive = values[:, 0] + values[:, 1], values[:, 2] + values[:, 3]
    masses = Masses(rows, groups, sample.scores[rows], sample.prediction[rows] == 1, negative, positive)
    return masses.take(np.flatnonzero((negative != 0) | (positive != 0)))


def augmented_masses(
    sample: Sample,
    propensity: Propensity,
    expected_terms: Callable[[Step], tuple[Membership | None, np.ndarray]],
    likely_scores: Callable[[Step], np.ndarray],
    fillings: Fillings | None,
) -> Masses:
    """`likely_scores` are cells x draws x rows. The usable rows of `sample` are those that pass every stage."""
    *factors, carried = (sample.design.weights * each for each in stage_factors(propensity))
    parts = []
    for step, factor in zip(propensity.steps, factors, strict=True):
        members, means = expected_terms(step)
        members = members or Membership.known(sample.groups.codes)
        cells = Contributions(
            members.rows, members.groups, means * (factor[members.rows] * members.expansions)[:, None]
        )
        if Role.PREDICTION in step.known:
            parts.append(at_own_scores(sample, cells))
        else:
            parts += _at_likely_scores(cells, likely_scores(step))
    if fillings is None:
        return Masses.joined([*parts, weighted_masses(sample, carried[sample.usable_rows])])
    rows, predictions, scores, shares = fillings.draws
    weights = carried[rows] * shares
    positive = weights * sample.outcome[rows]
    drawn = Masses(rows, sample.groups.codes[rows], scores, predictions == 1, weights - positive, positive)
    return Masses.joined([*parts, drawn])


def _at_likely_scores(cells: Contributions, scores: np.ndarray) -> Iterator[Masses]:
    for cell, draws in enumerate(scores):
        outcome, prediction = divmod(cell, 2)
        entries = np.flatnonzero(cells.values[:, cell])
        rows, share = cells.rows[entries], cells.values[entries, cell] / len(draws)
        flagged = np.full(len(rows), bool(prediction))
        for each in draws:
            yield Masses(rows, cells.groups[entries], each[rows], flagged, share * (1 - outcome), share * outcome)
