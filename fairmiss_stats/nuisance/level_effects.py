"""Shrunken effects for covariates with many levels, such as sites, whether they are text or numbers.

Level l adds b_l z to the linear predictor, with b_l ~ N(0, tau^2). z is 1, a group's slope or mark, or the sign of a
class, since a site can matter for one group alone, or raise errors without moving the outcome. A term is kept where
the score test of tau^2 = 0 rejects. With U_l the sum of z times the residuals and V_l the sum of their squares, its
statistic is

    sum(U_l^2 - V_l) / sqrt(2 sum(V_l^2)).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.metrics import Role
from fairmiss_stats.nuisance.basis import switch_columns
from fairmiss_stats.nuisance.multipliers import Multiplier, multiplied
from fairmiss_stats.nuisance.ridge import dispersion_of, expit

_LENIENCE = 0.4
"""Taken from the largest statistic that noise would give, since a term that is only noise costs little."""
_MOST_TERMS = 8
_SWEEPS = 5
_VARIANCE_RANGE = (1e-4, 9.0)


@dataclass(frozen=True, eq=False)
class LevelEffects:
    covariate: int
    levels: np.ndarray
    multiplier: Multiplier
    effects: np.ndarray
    variance: float = 0.5

    def codes(self, covariates: Sequence[Covariate], rows: np.ndarray) -> np.ndarray:
        covariate = covariates[self.covariate]
        values = covariate.values[rows]
        return values.astype(np.intp) if covariate.n_levels else np.searchsorted(self.levels, values)

    def predict(self, covariates: Sequence[Covariate], rows: np.ndarray) -> np.ndarray:
        return self.effects[self.codes(covariates, rows)] * multiplied(self.multiplier, covariates, rows)


def find_level_effects(
    covariates: Sequence[Covariate],
    rows: np.ndarray,
    response: np.ndarray,
    linear: np.ndarray,
    binary: bool,
    multipliers: Sequence[Multiplier],
) -> list[LevelEffects]:
    """Forward selection, on top of the `linear` predictor."""
    terms = [
        LevelEffects(at, each.levels, (), np.zeros(len(each.levels)))
        for at, each in enumerate(covariates)
        if each.levels is not None
    ]
    if not terms:
        return []
    codes = {term.covariate: term.codes(covariates, rows) for term in terms}
    values = {each: multiplied(each, covariates, rows) for each in multipliers}
    candidates = [replace(term, multiplier=multiplier) for term in terms for multiplier in values]
    critical = np.sqrt(2 * np.log(len(candidates) + 2)) - _LENIENCE
    chosen: list[LevelEffects] = []
    while candidates and len(chosen) < _MOST_TERMS:
        residuals = response - (expit(linear) if binary else linear)
        scores = {multiplier: each * residuals for multiplier, each in values.items()}
        statistics = [_score_statistic(codes[each.covariate], scores[each.multiplier]) for each in candidates]
        candidates = [candidates[at] for at in np.argsort(statistics)[::-1] if statistics[at] > critical]
        if candidates:
            (best,) = refit_level_effects([candidates.pop(0)], covariates, rows, response, linear, binary)
            chosen.append(best)
            linear = linear + best.predict(covariates, rows)
    return chosen


def refit_level_effects(
    terms: Sequence[LevelEffects],
    covariates: Sequence[Covariate],
    rows: np.ndarray,
    response: np.ndarray,
    linear: np.ndarray,
    binary: bool,
    fixed_variances: bool = False,
) -> list[LevelEffects]:
    """Backfitting, with MacKay's update of each variance. `linear` is the predictor without these terms."""
    terms = list(terms)
    inputs = [(term.codes(covariates, rows), multiplied(term.multiplier, covariates, rows)) for term in terms]
    linear = linear + sum(term.effects[codes] * z for term, (codes, z) in zip(terms, inputs, strict=True))
    for _ in range(_SWEEPS):
        for at, (codes, z) in enumerate(inputs):
            term, mean = terms[at], expit(linear) if binary else linear
            dispersion = dispersion_of(response - mean, binary)
            weights = z**2 * (mean * (1 - mean) if binary else 1 / dispersion)
            score, information = (
                np.bincount(codes, each, len(term.levels)) for each in (z * (response - mean) / dispersion, weights)
            )
            precision = information + 1 / term.variance
            step = np.clip((score - term.effects / term.variance) / precision, -2, 2)
            effects, linear = term.effects + step, linear + step[codes] * z
            learned = np.clip(effects @ effects / max((information / precision).sum(), 1e-9), *_VARIANCE_RANGE)
            terms[at] = replace(term, effects=effects, variance=term.variance if fixed_variances else float(learned))
    return terms


def switch_multipliers(covariates: Sequence[Covariate], rows: np.ndarray) -> list[Multiplier]:
    """1, each common group's mark, each class's sign, and their products."""

    def marking(at: int, level: int, elsewhere: float) -> Multiplier:
        return ((at, tuple(1.0 if each == level else elsewhere for each in range(covariates[at].n_levels))),)

    in_groups: list[Multiplier] = [()]
    signs: list[Multiplier] = [()]
    for at, level in switch_columns(covariates, rows):
        if covariates[at].role is not Role.GROUP:
            signs.append(marking(at, level, -1))
        elif covariates[at].n_levels == 2:
            in_groups += [marking(at, 0, 0), marking(at, 1, 0)]
        else:
            in_groups.append(marking(at, level, 0))
    return [in_group + sign for in_group in in_groups for sign in signs]


def _score_statistic(codes: np.ndarray, scores: np.ndarray) -> float:
    sums, squares = np.bincount(codes, scores), np.bincount(codes, scores**2)
    return float((sums**2 - squares).sum() / np.sqrt(2 * squares @ squares + 1e-12))
