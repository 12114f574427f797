"""Declared clusters as a covariate. A large one gets shrunken effects, which its rows in other folds must teach."""

import numpy as np

from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.data.design import Design
from fairmiss_stats.metrics import Role
from fairmiss_stats.nuisance.stages import Stage

_FEWEST_ROWS = 8


def cluster_covariates(design: Design) -> tuple[Covariate, ...]:
    """One, if any cluster is large. The small ones share a level."""
    if design.clusters is None or not (large := _large(design.clusters)).any():
        return ()
    return (Covariate("(cluster)", (large * large.cumsum())[design.clusters], int(large.sum()) + 1),)


def cluster_stage(design: Design, usable: np.ndarray, shows: tuple[Covariate, ...]) -> Stage:
    """Clusters are sampled, so a large one with no usable row is no failure of overlap. It is lost at this first
    stage, and other clusters stand in for it. The rest show which cluster they are."""
    seen = ((np.bincount(design.units, usable) > 0) | ~_large(design.units))[design.units]
    return Stage("a usable row in the cluster", seen, frozenset(Role), shows, whole_clusters=True)


def fold_units(design: Design) -> np.ndarray | None:
    """A small cluster stays in one fold, and a large one is split."""
    if (clusters := design.clusters) is None:
        return None
    return np.where(_large(clusters)[clusters], clusters.max() + 1 + np.arange(len(clusters)), clusters)


def _large(clusters: np.ndarray) -> np.ndarray:
    return np.bincount(clusters) >= _FEWEST_ROWS
