"""Every metric of predicted classes or values is a ratio within a group, E[N | group] / E[D | group].

A row is reduced to a few *terms*, such as the indicators of its confusion cell, and N and D are linear in them. The
estimators work on totals of terms, so a new metric is one definition.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Literal, Protocol

import numpy as np

Task = Literal["classification", "regression", "selection"]
Span = tuple[np.ndarray, np.ndarray]
"""Least and greatest values."""


class Role(StrEnum):
    GROUP = "group"
    OUTCOME = "outcome"
    PREDICTION = "prediction"


@dataclass(frozen=True)
class Metric:
    name: str
    label: str
    meaning: str
    numerator: tuple[float, ...] = ()
    denominator: tuple[float, ...] = ()
    """Both are empty for a metric of scores, which `scores` defines."""
    among: str = "rows"
    """The rows in its denominator."""
    needs: frozenset[Role] = frozenset(Role)
    limits: tuple[float, float] = (0.0, 1.0)
    squared: bool = False
    """Whether it is in the square of the outcome's units."""

    @property
    def is_proportion(self) -> bool:
        return self.limits == (0, 1)


Rows = np.ndarray | slice


class Regression(Protocol):
    """Fits a response on the rows in which it is not NaN, and gives its mean for each entry, along the last axis.

    With `by`, those classes are a further covariate, and a first axis runs over the two.
    """

    def __call__(
        self, name: str, response: np.ndarray, *, binary: bool, by: np.ndarray | None = None
    ) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class MetricSet:
    metrics: tuple[Metric, ...]

    @cached_property
    def names(self) -> list[str]:
        return [metric.name for metric in self.metrics]

    @cached_property
    def limits(self) -> Span:
        low, high = np.array([metric.limits for metric in self.metrics]).T
        return low, high

    @cached_property
    def proportions(self) -> np.ndarray:
        return np.array([metric.is_proportion for metric in self.metrics])


@dataclass(frozen=True, eq=False)
class Family(MetricSet, ABC):
    """Metrics that share their terms. A criterion is the largest difference between two groups in its metrics."""

    task: Task
    criteria: dict[str, tuple[str, ...]]
    error: tuple[float, ...]
    """A row's error, as a combination of its terms."""
    n_classes: int
    default_tolerance: float | None
    default_threshold: float | None
    """At which a probability becomes a prediction."""
    value_range: tuple[float, float]
    """Of an outcome or a prediction, unless the user states a narrower one."""

    @abstractmethod
    def terms(self, outcome: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """Rows x terms."""

    @abstractmethod
    def expected_terms(
        self, outcome: np.ndarray, prediction: np.ndarray, unknown: Sequence[Role], regress: Regression, rows: Rows
    ) -> np.ndarray:
        """For entries in these `rows`: the terms' means given the covariates, and all roles but the `unknown`,
        which are in the order in which they come to be seen. A value is NaN in the rows that must not teach a model.
        """

    @abstractmethod
    def possible_terms(self, outcome: np.ndarray, prediction: np.ndarray) -> np.ndarray:
        """Rows x terms: which could be other than 0, where an unknown value is NaN."""

    @abstractmethod
    def extreme_fillings(self, outcome: Span, prediction: Span) -> list[tuple[np.ndarray, np.ndarray]]:
        """A few outcomes and predictions, among which each metric finds each row's least and greatest value."""

    @abstractmethod
    def row_limits(self, value_range: tuple[float, float], prediction: np.ndarray) -> Span:
        """By metric, for the value of any one row. NaN where there is no limit."""

    def totals(
        self,
        outcome: np.ndarray,
        prediction: np.ndarray,
        groups: np.ndarray,
        n_groups: int,
        weights: np.ndarray | None = None,
    ) -> np.ndarray:
        """Groups x terms."""
        terms = self.terms(outcome, prediction).T
        return np.column_stack([np.bincount(groups, t if weights is None else t * weights, n_groups) for t in terms])

    @cached_property
    def numerators(self) -> np.ndarray:
        """Metrics x terms."""
        return np.array([metric.numerator for metric in self.metrics], dtype=float)

    @cached_property
    def denominators(self) -> np.ndarray:
        return np.array([metric.denominator for metric in self.metrics], dtype=float)

    def rates(self, totals: np.ndarray) -> np.ndarray:
        """... x metrics, from ... x terms. A metric with no denominator is NaN, never 0."""
        numerators, denominators = totals @ self.numerators.T, totals @ self.denominators.T
        return np.divide(numerators, denominators, out=np.full_like(numerators, np.nan), where=denominators > 0)

    def positions(self, criterion: str) -> list[int]:
        return [self.names.index(name) for name in self.criteria[criterion]]


def stacked(*terms: np.ndarray) -> np.ndarray:
    """... x terms, stored term by term."""
    return np.moveaxis(np.stack(np.broadcast_arrays(*terms)), 0, -1)
