"""Do a group's usable rows look like all of its rows, before and after weighting?"""

import numpy as np

from fairmiss_stats.base.chunks import chunked
from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.nuisance.compact_matrix import CompactMatrix
from fairmiss_stats.nuisance.logistic import independent_columns

_ROWS_AT_ONCE = 65_536


def difference_test(covariates: tuple[Covariate, ...], rows: np.ndarray, sample: Sample) -> tuple[float, int, float]:
    """The score test that no covariate's main effect predicts being usable: statistic, degrees of freedom, p-value."""
    from scipy.special import chdtrc

    usable, people, n_people = sample.usable, sample.design.people, sample.design.n_people(rows)
    share, width = people[rows] @ usable[rows] / n_people, 1 + sum(covariate.linear.width for covariate in covariates)
    if width >= n_people / 2 and width > 200:
        return np.nan, 0, np.nan
    gram, score = np.zeros((width, width)), np.zeros(width)
    for some in chunked(rows, _ROWS_AT_ONCE):
        matrix = CompactMatrix.of(covariates, some)
        gram += matrix.gram(people[some])
        score += matrix.cross(people[some] * (usable[some] - share))
    kept = independent_columns(gram)
    if not 1 < len(kept) < n_people:
        return np.nan, 0, np.nan
    statistic = float(score[kept] @ np.linalg.solve(gram[np.ix_(kept, kept)], score[kept]) / (share * (1 - share)))
    return statistic, len(kept) - 1, float(chdtrc(len(kept) - 1, statistic))


def standardised_differences(sample: Sample, covariate: Covariate, weightings: list[np.ndarray]) -> np.ndarray:
    """Weightings x groups: the weighted usable rows' mean less that of all the group's rows, in the group's standard
    deviations. For categories it is that of the level which differs most."""
    n_groups, design = len(sample.groups) + 1, sample.design.weights
    groups, usable = sample.groups.codes + 1, sample.usable_rows
    with np.errstate(divide="ignore", invalid="ignore"):
        if covariate.n_levels > 2:
            keys = groups * covariate.n_levels + covariate.values

            def means(rows: np.ndarray | slice, weights: np.ndarray) -> np.ndarray:
                counts = np.bincount(keys[rows], weights, n_groups * covariate.n_levels).reshape(n_groups, -1)
                return counts / counts.sum(axis=1, keepdims=True)

            overall = means(slice(None), design)
            variances = overall * (1 - overall)
        else:
            values = covariate.values - covariate.values.mean()

            def means(rows: np.ndarray | slice, weights: np.ndarray) -> np.ndarray:
                sums, sizes = (np.bincount(groups[rows], each, n_groups) for each in (weights * values[rows], weights))
                return (sums / sizes)[:, None]

            overall = means(slice(None), design)
            squares = np.bincount(groups, design * values**2, n_groups) / np.bincount(groups, design, n_groups)
            variances = squares[:, None] - overall**2
            variances[variances < 1e-12 * squares[:, None]] = 0
        shifts = np.array([means(usable, weights) - overall for weights in weightings])
        differences = shifts / np.where(variances > 0, np.sqrt(variances), np.inf)
    largest = np.abs(differences).argmax(axis=2)[:, :, None]
    return np.take_along_axis(differences, largest, axis=2)[:, 1:, 0]
