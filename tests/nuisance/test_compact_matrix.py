import numpy as np
import pytest

from fairmiss_stats.data.covariates import Covariate, main_effects
from fairmiss_stats.data.follow_up_times import End
from fairmiss_stats.nuisance.compact_matrix import CompactMatrix
from fairmiss_stats.nuisance.risk_sets import RiskSets


@pytest.mark.parametrize("seed", range(20))
def test_products_are_those_of_the_matrix_written_out(seed):
    rng = np.random.default_rng(seed)
    covariates = [
        Covariate(f"x{at}", rng.integers(n, size=600, dtype=np.uint8) if n else rng.normal(size=600), n)
        for at, n in enumerate(rng.choice([0, 2, 5, 8, 30, 200], rng.integers(7)).tolist())
    ]
    rows = rng.permutation(600)[: rng.choice([0, 1, 400, 400])]
    whole = main_effects(covariates, rows)
    kept = np.flatnonzero(np.append(True, rng.random(whole.shape[1] - 1) < 0.8))
    compact, matrix, weights = CompactMatrix.of(covariates, rows, kept), whole[:, kept], rng.random(len(rows))
    np.testing.assert_allclose(compact.gram(weights), matrix.T * weights @ matrix, atol=1e-9)
    for shape in ((), (3,)):
        coefficients, values = rng.normal(size=(len(kept), *shape)), rng.normal(size=(len(rows), *shape))
        np.testing.assert_allclose(compact.times(coefficients), matrix @ coefficients, atol=1e-9)
        np.testing.assert_allclose(compact.cross(values), matrix.T @ values, atol=1e-9)


@pytest.mark.parametrize("end", list(End))
def test_a_risk_set_sums_a_matrix_as_it_does_each_column(end):
    rng = np.random.default_rng(0)
    sets = RiskSets.of(rng.integers(20, size=200), rng.choice(list(End), 200), end)
    weights, matrix = rng.random(200), rng.normal(size=(200, 3))
    for found, of_one in zip(sets.column_sums(weights, matrix), (sets.at_risk, sets.ending), strict=True):
        np.testing.assert_allclose(found.T, [of_one(weights * column) for column in matrix.T])
