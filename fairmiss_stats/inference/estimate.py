"""Each group's value of each metric, with all that an interval or a contrast needs."""

from dataclasses import dataclass, fields, replace
from enum import IntEnum, auto
from functools import cached_property

import numpy as np

from fairmiss_stats.inference.influence import Influence
from fairmiss_stats.metrics import MetricSet


class Status(IntEnum):
    """What a result lacks, and why. A contrast has the gravest status of its parts, which is the largest."""

    OK = 0
    WIDENED = auto()
    """Overlap fails in a few rows, so the interval allows for any values there."""
    WITHHELD = auto()
    """The predictions seem not to be those that were meant, so there is no verdict."""
    MULTIPLICITY = auto()
    """Outside the tolerance by itself, but not once the other comparisons are allowed for."""
    WORST_CASE = auto()
    """The verdict is that of the worst case's confidence interval."""
    PROXY_BOUNDS = auto()
    """The verdict is that of the bounds from group probabilities."""
    THIN = auto()
    """From here on the interval carries no verdict. This one has too few effective rows."""
    NO_VARIATION = auto()
    SINGLE_UNIT = auto()
    POOR_OVERLAP = auto()
    """From here on there is no interval."""
    FEW_CHASED = auto()
    """A follow-up found too few of the group's rows to say how large their losses can be."""
    AMBIGUOUS = auto()
    """The data leave open how the values went missing, in a way that matters."""
    UNSTABLE = auto()
    """From here on there is no estimate."""
    NEVER_SEEN = auto()
    UNDEFINED = auto()

    @property
    def code(self) -> str:
        return self.name.lower()


@dataclass(frozen=True, eq=False)
class Estimate:
    """Arrays are groups x metrics, and `covariance` is groups x groups x metrics. A value that is undefined is NaN."""

    family: MetricSet
    levels: tuple[str, ...]
    values: np.ndarray
    covariance: np.ndarray
    status: np.ndarray
    df: np.ndarray
    sizes: np.ndarray
    """Kish's effective number of usable rows in the denominator."""
    unvaried: np.ndarray
    """Where the usable rows all have one value, so that their variance says nothing."""
    unseen_shift: np.ndarray
    unseen_variance: np.ndarray
    """What half an unseen row in each cell would add to the value, and to its variance. They widen the interval."""
    slack: np.ndarray
    """The most that the rows without overlap could move the value."""
    skewness: np.ndarray
    shortfall: np.ndarray
    """The figure behind the status: the share of rows without overlap, or the effective size that is too small."""
    influence: tuple[Influence | None, ...]
    """By metric; None for a pooled estimate."""
    pads_errors: bool = False
    """Whether standard errors count `unseen_variance` too. Those of `ipw` do not, so that they are R's."""

    @property
    def sound(self) -> np.ndarray:
        """Where the interval can carry a verdict."""
        return self.status <= Status.WIDENED

    @property
    def weights_fail(self) -> np.ndarray:
        """Where no weighting of the usable rows stands for all rows."""
        return np.isin(self.status, [Status.WIDENED, Status.POOR_OVERLAP, Status.AMBIGUOUS, Status.NEVER_SEEN])

    @cached_property
    def variances(self) -> np.ndarray:
        return np.maximum(np.einsum("ggm->gm", self.covariance), 0)

    @property
    def padding(self) -> np.ndarray:
        return self.unseen_variance * self.pads_errors

    @property
    def std_errors(self) -> np.ndarray:
        return np.where(self.status < Status.SINGLE_UNIT, np.sqrt(self.variances + self.padding), np.nan)

    @cached_property
    def correlations(self) -> np.ndarray:
        deviations = np.sqrt(self.variances + self.unseen_variance)
        scale = deviations[:, None] * deviations[None]
        return np.clip(np.divide(self.covariance, scale, out=np.zeros_like(scale), where=scale > 0), -1, 1)

    def doubted(self, where: np.ndarray | bool) -> Estimate:
        """With no interval `where` the data leave open how the values went missing."""
        return replace(self, status=np.maximum(self.status, np.where(where, Status.AMBIGUOUS, Status.OK)))

    def with_metrics(self, chosen: np.ndarray, other: Estimate) -> Estimate:
        """With the `chosen` metrics taken from the other."""
        names = (each.name for each in fields(self) if isinstance(getattr(self, each.name), np.ndarray))
        arrays = {name: np.where(chosen, getattr(other, name), getattr(self, name)) for name in names}
        influence = tuple((other if taken else self).influence[at] for at, taken in enumerate(chosen))
        return replace(self, **arrays, influence=influence)  # type: ignore[arg-type]
