"""The censoring model of `ipw`: Cox's, on main effects, with Efron's ties. With no covariate it is Kaplan-Meier's.

A weighted total sum of v_j, with v_j proportional to 1 / G(T_j- | x_j), moves with the fit. Row i's part in that is

    integral of e(u) dM_i(u) + U_i' I^-1 sum over j of v_j r_j integral to T_j- of (x_j - xbar(u)) dLambda(u)

where M_i is its censoring martingale, U_i its score, I the information, r the relative risk, and e(u) the sum of v r
over the rows that outlast u, over the sum of r at risk (Robins and Rotnitzky 1992).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairmiss_stats.data.covariates import Covariate, main_effects
from fairmiss_stats.data.follow_up_times import End, FollowUp
from fairmiss_stats.nuisance.logistic import independent_columns
from fairmiss_stats.nuisance.ridge import picked, weighted_gram
from fairmiss_stats.nuisance.risk_sets import RiskSets, running

LEAST_CHANCE = 1e-12
_MOST_STEPS, _SMALLEST_GAIN = 30, 1e-7
_CASES_PER_COEFFICIENT = 5
_SLIGHT_PENALTY = 1e-3
"""Keeps a coefficient finite where nobody in a level is censored."""
_LARGEST_LOG_RISK = 30


@dataclass(frozen=True, eq=False)
class _Stratum:
    """`at` are its positions among the fit's rows."""

    at: np.ndarray
    sets: RiskSets
    matrix: np.ndarray
    weights: np.ndarray

    def risks(self, coefficients: np.ndarray) -> np.ndarray:
        return np.exp(np.clip(self.matrix @ coefficients, -_LARGEST_LOG_RISK, _LARGEST_LOG_RISK))

    def likelihood(self, coefficients: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """The log partial likelihood, its gradient, and the information."""
        sets, risks = self.sets, self.risks(coefficients)
        weighted, tied = self.weights * risks, sets.ending(np.ones(len(risks))).astype(np.intp)
        # One entry for each case: its time, and the share of that time's cases that have left before it.
        time = np.repeat(np.arange(len(tied)), tied)
        gone = (np.arange(len(time)) - running(tied)[time]) / tied[time]
        mass = (sets.ending(self.weights) / tied)[time]

        totals = sets.at_risk(weighted)[time] - gone * sets.ending(weighted)[time]
        exposure = running(np.bincount(time, mass / totals, len(tied)))[sets.n_at_risk]
        exposure[sets.cases] -= np.bincount(time, gone * mass / totals, len(tied))[sets.n_outlasted[sets.cases]]
        observed = self.weights * sets.cases
        # A case's xbar is (at_risk - gone * ending) / total, so the cases' squares add up time by time.
        at_risk, ending = sets.column_sums(weighted, self.matrix)
        plain, mixed, squared = (np.bincount(time, mass * gone**power / totals**2) for power in range(3))
        cross = (at_risk.T * mixed) @ ending
        squares = weighted_gram(at_risk, plain) - cross - cross.T + weighted_gram(ending, squared)
        information = weighted_gram(self.matrix, weighted * exposure) - squares
        gradient = (observed - weighted * exposure) @ self.matrix
        return float(observed @ np.log(risks) - mass @ np.log(totals)), gradient, information


@dataclass(frozen=True, eq=False)
class _FittedStratum:
    """A stratum at the fitted coefficients, with its rows' relative `risks`."""

    stratum: _Stratum
    risks: np.ndarray

    @cached_property
    def at_risk(self) -> np.ndarray:
        """For each time, the weighted sum of r."""
        return self.stratum.sets.at_risk(self.stratum.weights * self.risks)

    @cached_property
    def remaining(self) -> np.ndarray:
        """The same, less those who are censored then."""
        return self.at_risk - self.stratum.sets.ending(self.stratum.weights * self.risks)

    @cached_property
    def increments(self) -> np.ndarray:
        """Times x 1: Breslow's dLambda."""
        return (self.stratum.sets.ending(self.stratum.weights) / self.at_risk)[:, None]

    @cached_property
    def means(self) -> np.ndarray:
        """Times x columns: xbar."""
        stratum = self.stratum
        return stratum.sets.column_sums(stratum.weights * self.risks, stratum.matrix)[0] / self.at_risk[:, None]

    @cached_property
    def residuals(self) -> np.ndarray:
        """Rows x 1: the weighted martingale residuals."""
        return self.martingale_integrals(np.ones(self.increments.shape))

    def martingale_integrals(self, integrand: np.ndarray) -> np.ndarray:
        """Rows x columns, of an integrand that is times x columns."""
        sets = self.stratum.sets
        integrals = -self.risks[:, None] * running(self.increments * integrand)[sets.n_at_risk]
        integrals[sets.cases] += integrand[sets.n_outlasted[sets.cases]]
        return self.stratum.weights[:, None] * integrals


@dataclass(frozen=True, eq=False)
class CoxFit:
    """`probabilities` are G(T-) for the uncensored rows, and G(horizon-) for the censored."""

    rows: np.ndarray
    strata: Sequence[_FittedStratum]
    coefficients: np.ndarray
    information: np.ndarray
    probabilities: np.ndarray
    penalised: bool

    def explained(self, values: np.ndarray) -> np.ndarray:
        """The part of weighted `values` (the fit's rows x any columns) that comes from estimating the weights."""
        moved, gradient = np.zeros(values.shape), np.zeros((len(self.coefficients), values.shape[1]))
        for each in self.strata:
            at, sets = each.stratum.at, each.stratum.sets
            scaled = values[at] * each.risks[:, None]
            later = np.column_stack([sets.outlasting(column) for column in scaled.T])
            # The product-limit form divides by those who remain, as Greenwood's formula does.
            shares = np.divide(later, each.remaining[:, None], out=np.zeros(later.shape), where=later != 0)
            moved[at] = each.martingale_integrals(shares)
            if len(self.coefficients):
                exposure = running(each.increments)[sets.n_outlasted]
                gradient += each.stratum.matrix.T @ (exposure * scaled) - each.means.T @ (each.increments * later)
        if len(self.coefficients):
            slopes = np.linalg.solve(self.information, gradient)
            for each in self.strata:
                centres = each.martingale_integrals(each.means @ slopes)
                moved[each.stratum.at] += each.stratum.matrix @ slopes * each.residuals - centres
        return -moved


def fit_cox(
    follow_up: FollowUp, covariates: Sequence[Covariate], rows: np.ndarray, classes: np.ndarray, weights: np.ndarray
) -> CoxFit:
    """Each of the `classes` has its own baseline. They and the `weights` run along the `rows`."""
    times, ends, weights = follow_up.times[rows], follow_up.ends[rows], weights / weights.mean()
    members = [np.flatnonzero(classes == level) for level in np.unique(classes[ends == End.CENSORED])]
    matrices = [main_effects(covariates, rows[at])[:, 1:] for at in members]
    for matrix in matrices:
        matrix -= matrix.mean(axis=0)
    gram = np.sum([matrix.T @ matrix for matrix in matrices], axis=0)
    varying = np.flatnonzero(np.diag(gram) > 1e-9)
    columns = varying[independent_columns(gram[np.ix_(varying, varying)])] if len(varying) else varying
    matrices = [np.ascontiguousarray(picked(matrix, columns)) for matrix in matrices]
    strata = [
        _Stratum(at, RiskSets.of(times[at], ends[at], End.CENSORED), matrix, weights[at])
        for at, matrix in zip(members, matrices, strict=True)
    ]
    penalised = np.count_nonzero(ends == End.CENSORED) < _CASES_PER_COEFFICIENT * len(columns)
    coefficients, information = _maximum(strata, len(columns), len(columns) if penalised else _SLIGHT_PENALTY)
    chances, fitted = np.ones(len(rows)), []
    for each in strata:
        risks = each.risks(coefficients)
        fitted.append(_FittedStratum(each, risks))
        totals = running(each.sets.baseline(each.weights, risks))
        chances[each.at] = np.exp(-risks * np.where(each.sets.cases, totals[-1], totals[each.sets.n_outlasted]))
    return CoxFit(rows, fitted, coefficients, information, np.maximum(chances, LEAST_CHANCE), bool(penalised))


def _maximum(strata: Sequence[_Stratum], width: int, penalty: float) -> tuple[np.ndarray, np.ndarray]:
    """Newton's method with step halving. Gives the coefficients and the information."""

    def evaluated(at: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        value, gradient, information = map(sum, zip(*(each.likelihood(at) for each in strata), strict=True))
        return value - penalty * at @ at / 2, gradient - penalty * at, information + penalty * np.eye(width)

    coefficients = np.zeros(width)
    if not width:
        return coefficients, np.eye(0)
    value, gradient, information = evaluated(coefficients)
    step = np.linalg.solve(information, gradient)
    for _ in range(_MOST_STEPS):
        if step @ gradient < _SMALLEST_GAIN:
            break
        if (tried := evaluated(coefficients + step))[0] >= value:
            coefficients, (value, gradient, information) = coefficients + step, tried
            step = np.linalg.solve(information, gradient)
        else:
            step = step / 2
    return coefficients, information
