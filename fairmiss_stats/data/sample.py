"""The rows as one target sees them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairmiss_stats.data.design import Design
from fairmiss_stats.data.groups import Groups
from fairmiss_stats.metrics import Family, Role
from fairmiss_stats.metrics.definition import Rows
from fairmiss_stats.metrics.scores import Scale


@dataclass(frozen=True, eq=False)
class Sample:
    """Outcome and prediction are NaN where unknown. A row is usable when both, and its group, are known."""

    family: Family
    outcome: np.ndarray
    prediction: np.ndarray
    groups: Groups
    design: Design
    set_aside: np.ndarray | None = None
    """Rows that are not usable, whatever they have."""
    scored: tuple[np.ndarray, Scale] | None = None
    """Where the prediction comes from a score: each row's, known wherever its prediction is, and how to read them."""

    @property
    def scores(self) -> np.ndarray:
        """A higher one predicts the positive class."""
        assert self.scored is not None
        return self.scored[0]

    @property
    def scale(self) -> Scale:
        assert self.scored is not None
        return self.scored[1]

    def with_scores(self, scores: np.ndarray) -> Sample:
        return self if self.scored is None else replace(self, scored=(scores, self.scale))

    @cached_property
    def counted(self) -> np.ndarray:
        """A row of zero weight is outside the population. It counts only as a sampling unit."""
        return self.design.weights > 0

    @cached_property
    def grouped(self) -> np.ndarray:
        return self.groups.codes >= 0

    @cached_property
    def usable(self) -> np.ndarray:
        known = self.counted & self.grouped & ~np.isnan(self.outcome) & ~np.isnan(self.prediction)
        return known if self.set_aside is None else known & ~self.set_aside

    @cached_property
    def usable_rows(self) -> np.ndarray:
        return np.flatnonzero(self.usable)

    @cached_property
    def usable_groups(self) -> np.ndarray:
        return self.groups.codes[self.usable_rows]

    @cached_property
    def n_rows(self) -> np.ndarray:
        """People, per group."""
        return self.design.tally(self.groups.codes[self.counted] + 1, len(self.groups) + 1, self.counted)[1:]

    @cached_property
    def n_usable(self) -> np.ndarray:
        """People, per group."""
        return self.design.tally(self.usable_groups, len(self.groups), self.usable_rows)

    @cached_property
    def usable_people(self) -> np.ndarray:
        """In each usable row."""
        return self.design.people[self.usable_rows]

    @cached_property
    def members(self) -> list[np.ndarray]:
        """Each group's rows."""
        codes = np.where(self.counted, self.groups.codes, -1).astype(np.int16)
        ends = np.bincount(codes + 1, minlength=len(self.groups) + 1).cumsum()
        return np.split(np.argsort(codes, kind="stable"), ends[:-1])[1:]

    @cached_property
    def partly_usable(self) -> np.ndarray:
        """Per group: whether it has both usable rows and others, so that a propensity has something to learn."""
        return (self.n_usable > 0) & (self.n_usable < self.n_rows)

    @property
    def needs_adjusting(self) -> bool:
        return len(self.usable_rows) < int(np.count_nonzero(self.counted))

    def seen(self, role: Role) -> np.ndarray:
        if role is Role.GROUP:
            return self.grouped
        return ~np.isnan(self.outcome if role is Role.OUTCOME else self.prediction)

    def needing(self, needs: frozenset[Role]) -> Sample:
        """For the metrics that need only these roles. Any outcome gives them the same value, so all are set to 0."""
        return self if Role.OUTCOME in needs else replace(self, outcome=np.zeros(len(self.outcome)))

    def among(self, passed: np.ndarray) -> Sample:
        return replace(self, set_aside=~passed) if (self.usable & ~passed).any() else self

    def seen_with(self, chances: np.ndarray) -> Sample:
        design = self.design.seen_with(chances)
        return self if design is self.design else replace(self, design=design)

    def terms(self, rows: np.ndarray) -> np.ndarray:
        return self.family.terms(self.outcome[rows], self.prediction[rows])

    def observed_terms(self, rows: Rows) -> np.ndarray:
        """0 where a row is not usable."""
        usable = self.usable[rows]
        outcome, prediction = (np.where(usable, each[rows], 0) for each in (self.outcome, self.prediction))
        terms = self.family.terms(outcome, prediction)
        terms *= usable[:, None]
        return terms

    @cached_property
    def plain_totals(self) -> np.ndarray:
        """With a weight of 1 for each person."""
        return self.totals(self.usable_people)

    def totals(self, weights: np.ndarray) -> np.ndarray:
        """Groups x terms, over the usable rows, which `weights` runs along."""
        rows = self.usable_rows
        return self.family.totals(
            self.outcome[rows], self.prediction[rows], self.usable_groups, len(self.groups), weights
        )
