"""P(group | covariates), out of fold, for the rows whose group is unknown.

With few groups, each has the adaptive model against the rest. With many, one multinomial model serves them all:

    log P(group g) = splines and indicators . b_g + shrunken level effects of g + constant

A term's coefficients share a normal prior over the groups. Its variance comes from the term's one-way analysis of
variance, whose chi-squared exceeds its degrees of freedom by about rows x the term's variance x the prior variance.
"""

from collections.abc import Sequence

import numpy as np

from fairmiss_stats.base.chunks import chunked
from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.base.threads import thread_map
from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.data.membership import FEW_GROUPS, require_few_entries
from fairmiss_stats.data.multinomial import fit_multinomial
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.nuisance.basis import Basis
from fairmiss_stats.nuisance.crossfit import CrossFit
from fairmiss_stats.nuisance.level_effects import find_level_effects
from fairmiss_stats.nuisance.ridge import logit

_FEWEST_TRAINING_ROWS, _ROWS_PER_UNKNOWN = 20_000, 10
_ROWS_FOR_SPLINES, _ROWS_PER_GROUP = 25_000, 500
_UNDERSMOOTHING = 4
_ROWS_AT_ONCE = 16_384


def group_probabilities(
    sample: Sample, given: Sequence[Covariate], training: np.ndarray, crossfit: CrossFit
) -> np.ndarray:
    """Groups x rows."""
    codes, n_groups = sample.groups.codes, len(sample.groups)
    require_few_entries(codes, n_groups)
    # Its errors count only in the rows of unknown group, so it need not learn from many times as many.
    enough = max(_FEWEST_TRAINING_ROWS, _ROWS_PER_UNKNOWN * np.count_nonzero(codes < 0))
    training = training & (np.random.default_rng(crossfit.seed).random(len(codes)) * training.sum() < enough)
    if n_groups > FEW_GROUPS:
        return _multinomial(codes, n_groups, given, training, crossfit)
    modelled = [1] if n_groups == 2 else range(n_groups)
    shares = np.vstack([crossfit.predict("the group", codes == group, training, given) for group in modelled])
    return np.vstack([1 - shares, shares]) if n_groups == 2 else shares / shares.sum(axis=0)


def _multinomial(
    codes: np.ndarray, n_groups: int, given: Sequence[Covariate], training: np.ndarray, crossfit: CrossFit
) -> np.ndarray:
    basis, probabilities = Basis.of(given), np.empty((n_groups, len(codes)), dtype=np.float32)

    def fit_and_predict(fold: int) -> None:
        rng = np.random.default_rng(derive_seed(crossfit.seed, "the group", fold))
        held, rows = np.flatnonzero(crossfit.folds == fold), np.flatnonzero(training & (crossfit.folds != fold))
        some = rng.permutation(rows)[: max(_ROWS_FOR_SPLINES, _ROWS_PER_GROUP * n_groups)]
        coefficients = _coefficients(basis.matrix(given, some), codes[some], n_groups)

        def chances(at: np.ndarray) -> np.ndarray:
            chunks = chunked(at, _ROWS_AT_ONCE)
            return np.hstack([_softmax(coefficients @ basis.matrix(given, chunk).T) for chunk in chunks])

        scores = np.log(chances(held))
        for group, fitted in enumerate(chances(rows) if len(rows) else ()):
            response = 1.0 * (codes[rows] == group)
            for effects in find_level_effects(given, rows, response, logit(fitted.astype(float), 1e-9), True, [()]):
                scores[group] += effects.predict(given, held)
        probabilities[:, held] = _softmax(scores)

    thread_map(fit_and_predict, range(crossfit.n_folds), "Modelling the group")
    return probabilities


def _coefficients(matrix: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
    """Groups x columns. The first column is the intercept."""
    counts, n_rows = np.bincount(groups, minlength=n_groups), len(groups)
    shares = (counts + 0.5) / (n_rows + n_groups / 2)
    start = np.zeros((n_groups, matrix.shape[1]))
    start[:, 0] = np.log(shares)
    if not n_rows:
        return start.astype(np.float32)
    centres = np.append(0, matrix[:, 1:].mean(axis=0)).astype(np.float32)
    matrix = matrix - centres
    variances = np.maximum(np.einsum("ij,ij->j", matrix, matrix) / n_rows, 1e-6)
    sums = np.stack([np.bincount(groups, column, n_groups) for column in matrix.T])
    excess = sums**2 @ (1 / np.maximum(counts, 1)) / variances - (n_groups - 1)
    precision = n_rows * variances / (_UNDERSMOOTHING * np.maximum(excess, np.sqrt(2 * n_groups)))
    precision[0] = 0.1
    weights = np.ones(n_rows, dtype=np.float32)
    fitted = fit_multinomial(
        matrix, groups, weights, shares, start=start, prior=start, precision=precision, tolerance=1.0
    )
    fitted[:, 0] -= fitted @ centres
    return fitted.astype(np.float32)


def _softmax(scores: np.ndarray) -> np.ndarray:
    """Over the first axis. No chance is 0, so each has a logarithm."""
    odds = np.exp(np.maximum(scores - scores.max(axis=0), -30))
    return odds / odds.sum(axis=0)
