"""How the rows were sampled: weights, strata and clusters, or the number of people in each row."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.base.errors import FairmissError, listed
from fairmiss_stats.data.clusters import Clusters, read_clusters
from fairmiss_stats.data.labels import finite_numbers
from fairmiss_stats.data.levels import Levels, as_levels
from fairmiss_stats.data.names import folded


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
    n_sampled: np.ndarray | None = None
    """Sampling units in each stratum of the whole sample, of which the rows may be a subpopulation."""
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
        return self.strata is None and self.clusters is None and self.second_phase is None

    @property
    def units(self) -> np.ndarray:
        """Each row's sampling unit."""
        return np.arange(len(self.weights)) if self.clusters is None else self.clusters

    @property
    def degrees_of_freedom(self) -> int:
        units = self.n_people() if self.clusters is None else self.clusters.max() + 1
        return int(units - (1 if self.strata is None else self.strata.max() + 1))


def read_design(
    frame: pd.DataFrame, weight_name: Any, stratum_name: Any, cluster_name: Any, whole: pd.DataFrame | None = None
) -> Design:
    """`whole` holds the design columns before `frame` was sliced from it. Units that the slice lost still count in
    the variance, as in a subpopulation analysis."""
    weights, strata, cluster = (
        None if name is None else frame[name] for name in (weight_name, stratum_name, cluster_name)
    )
    for column in (weights, strata, cluster):
        if column is not None and (holes := int(column.isna().sum())):
            raise FairmissError(
                f"The design column {str(column.name)!r} is missing in {holes:,} rows. Every sampled row needs its "
                "weight, stratum and cluster: fill them, or leave the rows out with --where."
            )
    values = np.broadcast_to(1.0, len(frame)) if weights is None else _weights(weights)
    if strata is None and cluster is None:
        return Design(values, weights is not None)
    labelled = None if cluster is None else read_clusters(cluster)
    if labelled and (holes := int(np.count_nonzero(labelled.codes < 0))):
        raise FairmissError(
            f"The design column {str(cluster_name)!r} is blank or says 'unknown' in {holes:,} rows. Give each its "
            "cluster, or leave the rows out with --where."
        )
    layers, clusters, sizes = _units(frame, stratum_name, labelled)
    if (layers.codes < 0).any():
        raise FairmissError(f"The design column {str(stratum_name)!r} is blank in some rows. Give each its stratum.")
    if whole is not None:
        all_labelled = None if cluster is None else read_clusters(whole[cluster_name])
        every, _, n_sampled = _units(whole, stratum_name, all_labelled)
        sizes = n_sampled[pd.Index(map(folded, every.names)).get_indexer(list(map(folded, layers.names)))]
    if strata is None and sizes[0] == 1:
        raise FairmissError("All rows are in one cluster, so no variance can be estimated. Check --cluster.")
    unit = "row" if cluster is None else "cluster"
    if lonely := [layers.names[at] for at in np.flatnonzero(sizes == 1)]:
        raise FairmissError(
            f"Stratum {listed(lonely)} of {str(stratum_name)!r} has a single {unit}, "
            "so its variance cannot be estimated. Merge it with a similar stratum, or leave out --strata."
        )
    stratum_codes, notes = None if strata is None else layers.codes, labelled.notes if labelled else ()
    return Design(values, weights is not None, stratum_codes, clusters, sizes, notes=notes)


def _units(
    frame: pd.DataFrame, stratum_name: Any, labelled: Clusters | None
) -> tuple[Levels, np.ndarray | None, np.ndarray]:
    """The strata, each row's cluster, and the number of sampling units in each stratum."""
    layers = Levels(np.zeros(len(frame), np.intp), ("",)) if stratum_name is None else as_levels(frame[stratum_name])
    if labelled is None:
        return layers, None, np.bincount(layers.codes + 1)[1:]
    width = len(layers.names) + 1
    clusters, pairs = pd.factorize(labelled.codes * width + layers.codes + 1)
    return layers, clusters, np.bincount(pairs % width)[1:]


def _weights(column: pd.Series) -> np.ndarray:
    weights = finite_numbers(column, "weight")
    if negative := np.count_nonzero(weights < 0):
        raise FairmissError(f"The weight {str(column.name)!r} is negative in {negative:,} rows. Mend those rows.")
    if not weights.any():
        raise FairmissError(f"The weight {str(column.name)!r} is zero in every row. Check --weights.")
    # Every result is a ratio, so the scale is free; this one keeps squares far from overflow.
    return weights / weights.mean()
