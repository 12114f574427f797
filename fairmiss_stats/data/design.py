"""How the rows were sampled: weights, strata and clusters, or the number of people in each row."""

from dataclasses import dataclass, replace

import numpy as np

from fairmiss_stats.data.survey.replicates import Replicates
from fairmiss_stats.data.survey.stages import Calibration, SamplingStage


@dataclass(frozen=True, eq=False)
class SecondPhase:
    """The `rows` of which only a sample is measured. Each has its stratum, and stands for `expansions` of them: 0 if it
    was not drawn. `unseen_weights` (groups x terms) is the weight that one more drawn row would have in each cell."""

    rows: np.ndarray
    strata: np.ndarray
    expansions: np.ndarray
    unseen_weights: np.ndarray


@dataclass(frozen=True)
class Design:
    """`clusters` are numbered across strata: the same label in two strata is two clusters."""

    weights: np.ndarray
    weighted: bool = False
    strata: np.ndarray | None = None
    clusters: np.ndarray | None = None
    stages: tuple[SamplingStage, ...] = ()
    """The variance comes from these and any `calibration`, or from the `replicates`, or else from independent rows."""
    calibration: Calibration | None = None
    replicates: Replicates | None = None
    chances: np.ndarray | None = None
    """Each row's of being seen, where the variance has a finite-population correction that holes must not share."""
    counts: np.ndarray | None = None
    """Where a row stands for several people, who are sampled independently. `weights` are then these too: a row's
    weight, like all that it contributes, is the sum over its people."""
    second_phase: SecondPhase | None = None
    """`weights` include its expansions."""
    notes: tuple[str, ...] = ()

    @classmethod
    def of_counts(cls, counts: np.ndarray) -> Design:
        return cls(counts.astype(float), counts=counts)

    @property
    def people(self) -> np.ndarray:
        """In each row."""
        return np.broadcast_to(1, len(self.weights)) if self.counts is None else self.counts

    def n_people(self, rows: np.ndarray | slice = slice(None)) -> int:
        return int(self.people[rows].sum())

    def tally(self, keys: np.ndarray, n_keys: int = 0, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The people with each key. `keys` runs along the `rows`."""
        return np.bincount(keys, None if self.counts is None else self.counts[rows], n_keys).astype(np.int64)

    def for_squaring(self, sums: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Entries x columns of sums over each row's people, scaled so that their products are such sums too: n people
        with the value u have the sum n u, and the sum of squares (n u)^2 / n."""
        return sums if self.counts is None else sums / np.sqrt(self.counts[rows])[:, None]

    @property
    def simple(self) -> bool:
        return not self.stages and self.replicates is None and self.second_phase is None

    @property
    def has_fpc(self) -> bool:
        return any(stage.fractions.any() for stage in self.stages)

    def seen_with(self, chances: np.ndarray) -> Design:
        """For an estimator that makes up for holes. Replicate weights may have a correction built in."""
        if not self.has_fpc and self.replicates is None:
            return self
        return replace(self, chances=chances if self.chances is None else self.chances * chances)

    def on(self, rows: np.ndarray) -> Design:
        """A subpopulation. Strata and clusters are numbered again, so that the degrees of freedom are those of the
        ones present."""
        strata, clusters = (
            None if each is None else np.unique(each[rows], return_inverse=True)[1]
            for each in (self.strata, self.clusters)
        )
        return replace(
            self,
            weights=self.weights[rows],
            strata=strata,
            clusters=clusters,
            stages=tuple(stage.on(rows) for stage in self.stages),
            calibration=self.calibration and self.calibration.on(rows),
            replicates=self.replicates and self.replicates.on(rows),
            counts=None if self.counts is None else self.counts[rows],
        )

    @property
    def units(self) -> np.ndarray:
        """Each row's sampling unit."""
        return np.arange(len(self.weights)) if self.clusters is None else self.clusters

    @property
    def degrees_of_freedom(self) -> int:
        if self.replicates is not None:
            return self.replicates.df
        units = self.n_people() if self.clusters is None else self.clusters.max() + 1
        return int(units - (1 if self.strata is None else self.strata.max() + 1))
