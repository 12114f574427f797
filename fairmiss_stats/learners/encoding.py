"""Mixed-type frames as a learner's input: categories are target-encoded, then every column is standardised."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fairmiss_stats.data.codebook import Codebook
from fairmiss_stats.data.folds import assign_folds

_INNER_FOLDS = 5


@dataclass(frozen=True)
class Encoder:
    """Holes stay NaN, unless `flagged` is set: then they get the mean, and those columns an indicator each."""

    codebook: Codebook
    level_means: dict[int, np.ndarray]
    """By column. The last entry is the overall mean, which an unseen category gets."""
    centre: np.ndarray
    scale: np.ndarray
    flagged: np.ndarray | None

    def transform(self, frame: pd.DataFrame) -> np.ndarray:
        matrix = self.codebook.encode(frame)
        for j, means in self.level_means.items():
            known = ~np.isnan(matrix[:, j])
            matrix[known, j] = means[matrix[known, j].astype(np.intp)]
        return self.standardise(matrix)

    def standardise(self, matrix: np.ndarray) -> np.ndarray:
        # In place, and by row, which is how the learners read it.
        matrix = np.subtract(matrix, self.centre, order="C")
        matrix /= self.scale
        if self.flagged is None:
            return matrix
        holes = np.isnan(matrix)
        matrix[holes] = 0.0
        return np.hstack([matrix, holes[:, self.flagged]])


def fit_encoder(
    frame: pd.DataFrame, outcome: np.ndarray, *, seed: int, sources: np.ndarray | None, keep_holes: bool
) -> tuple[Encoder, np.ndarray]:
    """The encoder, and the training matrix, in which no row's code has seen that row's own outcome."""
    codebook = Codebook.learn(frame)
    matrix = codebook.encode(frame)
    known = ~np.isnan(matrix)
    outcome = np.asarray(outcome, dtype=float)
    folds = assign_folds(len(frame), _INNER_FOLDS, seed, clusters=sources)
    level_means = {}
    for j, levels in enumerate(codebook.levels):
        if levels is not None:
            rows = known[:, j]
            codes = matrix[rows, j].astype(np.intp)
            means = _shrunk_means(codes, len(levels) + 1, outcome[rows], folds[rows])
            matrix[rows, j] = means[folds[rows], codes]
            level_means[j] = means[-1]
    counts = np.maximum(known.sum(axis=0), 1)
    centre = matrix.sum(axis=0, where=known) / counts
    scale = np.sqrt(((matrix - centre) ** 2).sum(axis=0, where=known) / counts)
    scale[scale <= 1e-12 * np.abs(centre)] = 1.0
    encoder = Encoder(codebook, level_means, centre, scale, None if keep_holes else ~known.all(axis=0))
    return encoder, encoder.standardise(matrix)


def _shrunk_means(codes: np.ndarray, n_levels: int, outcome: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """(Each fold left out, then none) x levels: the mean outcome, shrunk as scikit-learn's TargetEncoder does."""
    shift = outcome.mean() if len(outcome) else 0.0
    keys, size = folds * n_levels + codes, (_INNER_FOLDS + 1) * n_levels
    powers = (None, outcome - shift, (outcome - shift) ** 2)
    within = np.stack([np.bincount(keys, power, size).reshape(-1, n_levels) for power in powers])
    totals = within.sum(axis=1, keepdims=True) - within

    def moments(count: np.ndarray, total: np.ndarray, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = total / np.maximum(count, 1)
        return mean, np.maximum(squares / np.maximum(count, 1) - mean**2, 0.0)

    mean, variance = moments(*totals)
    prior, prior_variance = moments(*totals.sum(axis=2, keepdims=True))
    evidence = totals[0] * prior_variance
    reliability = np.divide(evidence, evidence + variance, out=np.zeros_like(mean), where=evidence > 0)
    return shift + reliability * mean + (1 - reliability) * prior
