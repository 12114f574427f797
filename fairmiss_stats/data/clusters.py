"""Which rows belong to one cluster, such as a patient or a site.

Splitting a cluster lets a model learn from its own test rows, and narrows intervals. Joining two costs only a little
precision. So labels that differ only in case or spacing are one cluster, and a label that names none is missing.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairmiss_stats.data.levels import factorized
from fairmiss_stats.data.names import folded
from fairmiss_stats.data.unknown_levels import means_unknown

_LARGEST_CHECKED = 200
"""A word such as "Unknown" is sought among the largest clusters, since there may be millions."""


@dataclass(frozen=True)
class Clusters:
    """`codes` number the clusters from 0, as they first appear; -1 is a row whose cluster is not known."""

    codes: np.ndarray
    notes: tuple[str, ...] = ()


def read_clusters(column: pd.Series) -> Clusters:
    codes, labels = factorized(column)
    if labels.dtype.kind != "O" or not len(labels):
        return Clusters(codes)
    texts = pd.Index([folded(label) for label in labels.tolist()], dtype="str")
    known = np.array(texts != "")
    sizes = np.bincount(codes + 1)[1:]
    for at in np.argsort(-sizes, kind="stable")[:_LARGEST_CHECKED]:
        is_numbered = any(map(str.isdigit, texts[at]))  # "unknown 7" is a cluster of its own
        known[at] &= is_numbered or not means_unknown(texts[at])
    joined, distinct = pd.factorize(texts.where(known))
    notes = []
    if n_joined := known.sum() - len(distinct):
        notes.append(
            f"In {str(column.name)!r}, labels that differ only in case or spacing were read as one cluster, which "
            f"leaves {len(distinct):,} clusters of {len(distinct) + n_joined:,} labels."
        )
    return Clusters(np.append(joined, -1)[codes], tuple(notes))
