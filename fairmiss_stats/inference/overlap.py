"""Do the usable rows speak for the others? That is asked for each metric, of the rows that could count in it.

Where they do not for a few rows, the rest is still identified. Rows of weight M can move a proportion with denominator
D by at most M / D, so the interval is widened by that much. Where that is over 5 points, there is no interval.
"""

from dataclasses import dataclass

import numpy as np

from fairmiss_stats.data.sample import Sample

SMALL_PROPENSITY = 0.01
MOST_WITHOUT_OVERLAP = 0.01
MOST_SLACK = 0.05
FEWEST_EFFECTIVE_ROWS = 30
FEWEST_IN_DENOMINATOR = 10
_SMALL_BESIDE_TYPICAL = 0.1


@dataclass(frozen=True, eq=False)
class Overlap:
    """`poor` and `never` are groups x metrics: the shares of rows with a small chance of being usable, and with none.

    `unsupported` is the weight of those rows: of the first kind where their share fails overlap, else of the second.

    `unseen_weights` is groups x terms: how many unusable rows a usable one in that cell would stand in for.
    `most_rows` limits each group's effective size.
    """

    poor: np.ndarray
    never: np.ndarray
    unsupported: np.ndarray
    unseen_weights: np.ndarray
    most_rows: np.ndarray

    @classmethod
    def perfect(cls, sample: Sample) -> Overlap:
        n_groups, (n_metrics, n_terms) = len(sample.groups), sample.family.numerators.shape
        none = np.zeros((n_groups, n_metrics))
        return cls(none, none, none, np.zeros((n_groups, n_terms)), np.full(n_groups, np.inf))

    def beside(self, other: Overlap, most_rows: np.ndarray) -> Overlap:
        """With a further requirement, whose weights multiply corrections and not whole rows."""
        poor, never = np.maximum(self.poor, other.poor), np.maximum(self.never, other.never)
        return Overlap(
            poor,
            never,
            self.unsupported + other.unsupported,
            self.unseen_weights,
            np.minimum(self.most_rows, most_rows),
        )


def measure_overlap(sample: Sample, lacking: np.ndarray, chances: np.ndarray) -> Overlap:
    """`lacking` marks the rows that need others to stand in for them.

    A chance is small if it is under 1%, and under a tenth of the group's share of usable rows: a thin sample of all
    rows alike is no failure of overlap. Rows of unknown group count in every group, in proportion to its size.
    """
    family, rows, n_groups = sample.family, np.flatnonzero(lacking), len(sample.groups)
    codes, chances, n_terms = sample.groups.codes[rows] + 1, chances[rows], len(family.error)
    group_shares = sample.n_rows / max(sample.n_rows.sum(), 1)
    # A row's pattern says which terms it could have.
    patterns = family.possible_terms(sample.outcome[rows], sample.prediction[rows]) @ (1 << np.arange(n_terms))
    has_term = (np.arange(1 << n_terms)[:, None] >> np.arange(n_terms)) & 1
    in_metric = has_term @ family.denominators.T > 0

    def total(values: np.ndarray) -> np.ndarray:
        sums = np.bincount((codes << n_terms) + patterns, values, (n_groups + 1) << n_terms).reshape(n_groups + 1, -1)
        return sums[1:] + group_shares[:, None] * sums[0]

    people, n_people = sample.design.people[rows], sample.design.n_people(sample.counted)
    counts, n_lacking = total(people), sample.design.tally(codes, n_groups + 1, rows)
    typical = np.append(1, 1 - n_lacking[1:] / np.maximum(sample.n_rows, 1)) * (1 - n_lacking[0] / n_people)
    small = chances <= np.minimum(SMALL_PROPENSITY, _SMALL_BESIDE_TYPICAL * typical)[codes]
    usable = sample.totals(sample.usable_people * ~lacking[sample.usable_rows])
    others = usable @ (family.denominators > 0).T
    at_stake = np.maximum(counts @ in_metric + others, 1e-300)
    could_be, total_chance = counts @ has_term, total(people * chances) @ has_term
    # The harmonic mean of the odds, which a few tiny chances cannot inflate.
    odds = could_be / np.maximum(total_chance, 1e-300) - 1
    # A row that was lost early has no chances for later stages, so its own is too high. Plain counts have no such flaw.
    plain_odds = (counts / np.maximum(usable @ has_term.T, 1)) @ has_term
    odds = np.minimum(np.maximum(odds, plain_odds), could_be)
    poor, never = (total(people * flags) @ in_metric / at_stake for flags in (small, chances == 0))
    weights = sample.design.weights[rows]
    unsupported = np.where(
        poor > MOST_WITHOUT_OVERLAP, *(total(weights * flags) @ in_metric for flags in (small, chances == 0))
    )
    return Overlap(poor, never, unsupported, np.maximum(odds, 0), np.full(n_groups, np.inf))


def effective_sizes(groups: np.ndarray, weights: np.ndarray, n_groups: int, people: np.ndarray | int = 1) -> np.ndarray:
    """Kish's, for each group: (sum of w)^2 / sum of w^2. A row's weight is shared among its `people`."""
    sums, squares = (np.bincount(groups, each, n_groups) for each in (weights, weights**2 / people))
    return sums**2 / np.where(squares > 0, squares, 1)
