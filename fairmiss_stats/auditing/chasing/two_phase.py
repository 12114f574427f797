"""The `follow_up` estimator: two-phase sampling for non-response (Hansen and Hurwitz 1946).

A complete row counts once. A chosen row, drawn with the chance q, stands for the incomplete rows of its stratum h:

    expansion = (1 / q) N_h / (sum of 1 / q over the stratum's chosen rows),

which in a stratified plan is N_h / n_h. A row that was not chosen has no weight, whatever has turned up for it. So
nothing is assumed about why values were missing. Rows that were chosen and not found are then missing data within that
design, for which `aipw` has cell means, and the worst case and sensitivity their usual methods.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fairmiss_stats.auditing.adjustment import Adjustment, error_covariate, role_covariate
from fairmiss_stats.auditing.chasing.plan import Chase
from fairmiss_stats.auditing.fit import Fit
from fairmiss_stats.auditing.part import Part
from fairmiss_stats.auditing.staging import Plan
from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.data.design import Design, SecondPhase
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.inference.augmentation import Augmentation
from fairmiss_stats.inference.estimate import Estimate, Status
from fairmiss_stats.inference.overlap import FEWEST_IN_DENOMINATOR, MOST_WITHOUT_OVERLAP, effective_sizes
from fairmiss_stats.metrics import Role
from fairmiss_stats.nuisance.expectations import group_covariate
from fairmiss_stats.nuisance.saturated import Saturated
from fairmiss_stats.nuisance.stages import Stage

_FEWEST_CHOSEN, _CHOSEN_PER_STRATUM = 2, 3


@dataclass(frozen=True, eq=False, kw_only=True)
class TwoPhaseFit(Fit):
    """For the metrics with these `needs`. A row that lacked none of them counts once, chosen or not."""

    chase: Chase
    needs: frozenset[Role] = frozenset(Role)

    @cached_property
    def _first_phase(self) -> Fit:
        return Fit(self.target, self.table, self.predictions)

    @cached_property
    def _lacked(self) -> dict[Role, np.ndarray]:
        """A role that every row has by now needs no sample."""
        sample = self._first_phase.sample
        return {role: self.chase.lacked[role] & (role in self.needs and not sample.seen(role).all()) for role in Role}

    @cached_property
    def sample(self) -> Sample:
        sample = self._first_phase.sample
        return replace(sample, design=_design(sample.needing(self.needs), self.chase, self._lacked))

    @cached_property
    def parts(self) -> list[Part]:
        return [
            Part(self if at == 0 else replace(self, needs=part.needs, _models={}), part.needs, part.metrics)
            for at, part in enumerate(self._first_phase.parts)
        ]

    @cached_property
    def adjustment(self) -> Adjustment:
        """Found rows stand for those not found that lacked the same roles, and agree in the classes that all have."""
        sample = self.sample.needing(self.needs)
        patterns = np.column_stack(list(self._lacked.values())) @ (1 << np.arange(len(Role)))
        covariates = [Covariate("(roles lacked)", patterns, 1 << len(Role))]
        for role in Role:
            if role in self.needs and sample.seen(role)[sample.counted].all():
                if role is Role.GROUP:
                    covariates.append(group_covariate(sample))
                elif sample.family.n_classes:
                    covariates.append(role_covariate(f"({role})", sample, role))
        found = Stage("being found", sample.usable, frozenset(Role), ())
        return Adjustment(tuple(covariates), (found,), {}, error_covariate(sample), [], {}, {}, [], ())

    @cached_property
    def plan(self) -> Plan:
        return Plan(self.sample, self.adjustment.covariates, self.adjustment.stages, self.adjustment.error)

    @cached_property
    def plain_plan(self) -> Plan:
        return self.plan

    @cached_property
    def saturated(self) -> Saturated:
        weights = self.sample.design.weights
        return Saturated(weights / weights[self.sample.counted].min())

    @cached_property
    def clusters(self) -> tuple[Covariate, ...]:
        return ()

    def estimate(self, estimator: str) -> Estimate:
        """An unseen row has a limit to what it can do to a proportion, but none to a loss. So a group's incomplete
        rows need some of their own to speak for them, unless they are next to none."""
        estimate, sample = super().estimate(estimator), self.sample
        if sample.family.n_classes or (second := sample.design.second_phase) is None:
            return estimate
        codes, n_rows = sample.groups.codes[second.rows] + 1, self._first_phase.sample.n_rows
        n_found, n_left = (
            np.bincount(codes, each, len(n_rows) + 1) for each in (sample.usable[second.rows], second.expansions == 0)
        )
        left = n_left[1:] / np.maximum(n_rows, 1) + n_left[0] / n_rows.sum()
        few = (n_found[1:] < FEWEST_IN_DENOMINATOR) & (left > MOST_WITHOUT_OVERLAP)
        return replace(
            estimate, status=np.maximum(estimate.status, np.where(few[:, None], Status.FEW_CHASED, Status.OK))
        )

    def entries_to_tilt(self, part: Part) -> Augmentation | None:
        """No factor moves a share of 0, which a few found rows can give by chance. So each weighting class has one
        more found row, spread over all that a row not found could be."""
        every, sample = super().entries_to_tilt(part), part.sample
        if every is None:
            return None
        entries = Augmentation.of(every, lambda some: sample.counted[some.rows])
        if not sample.family.n_classes:
            return entries
        classes, rows = self.saturated.cells(self.adjustment.covariates), entries.rows
        n_found = effective_sizes(classes, sample.design.weights * sample.usable, classes.max() + 1)
        possible = sample.family.possible_terms(sample.outcome[rows], sample.prediction[rows])
        codes = sample.groups.codes[rows]
        shares = np.where(codes < 0, 1 / len(sample.groups), codes == entries.groups) / possible.sum(axis=1)
        moved = (shares[:, None] * possible - entries.expected) / (1 + n_found[classes[rows], None])
        imputed = entries.imputed + entries.missing[:, None] * moved
        return replace(entries, expected=entries.expected + (entries.missing[:, None] > 0) * moved, imputed=imputed)


def _design(sample: Sample, chase: Chase, lacked: dict[Role, np.ndarray]) -> Design:
    rows = np.flatnonzero(np.logical_or.reduce(list(lacked.values())) & (chase.probabilities < 1))
    if not len(rows):
        return sample.design
    chosen, inverse = chase.chosen[rows], chase.chosen[rows] / chase.probabilities[rows]
    strata = _pooled(chase.strata[rows], chosen, chase.probabilities[rows])
    expansions = np.ones(len(chase.chosen))
    if chosen.sum() >= _FEWEST_CHOSEN:
        expansions[rows] = inverse * (np.bincount(strata) / np.bincount(strata, inverse))[strata]
        unseen = _unseen_weights(sample, lacked, rows[~chosen], chase.probabilities[rows[~chosen]])
        second = SecondPhase(rows, strata, expansions[rows], unseen)
        chances = np.ones(len(expansions))
        chances[rows] = chase.probabilities[rows]
        design = sample.design.seen_with(chances)
        return replace(design, weights=design.weights * expansions, weighted=True, second_phase=second)
    # The plan all but missed these rows, so they stay as missing data.
    return sample.design


def _pooled(strata: np.ndarray, chosen: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """A variance needs two chosen rows. Strata that are too fine for that are pooled, which keeps the chances right."""
    strata = np.unique(strata, return_inverse=True)[1]
    if chosen.sum() < _CHOSEN_PER_STRATUM * (strata.max() + 1):
        return np.zeros_like(strata)
    thin = (np.bincount(strata, chosen) < _FEWEST_CHOSEN)[strata]
    if thin.any() and chosen[thin].sum() < _FEWEST_CHOSEN:
        nearest = np.where(thin, np.inf, np.abs(probabilities - probabilities[thin].mean())).argmin()
        thin |= strata == strata[nearest]
    return np.unique(np.where(thin, -1, strata), return_inverse=True)[1]


def _unseen_weights(
    sample: Sample, lacked: dict[Role, np.ndarray], rows: np.ndarray, chances: np.ndarray
) -> np.ndarray:
    """Groups x terms: the root mean square weight of a draw from the unchosen `rows` that could be in each cell."""
    outcome, prediction = (
        np.where(lacked[role][rows], np.nan, values[rows])
        for role, values in ((Role.OUTCOME, sample.outcome), (Role.PREDICTION, sample.prediction))
    )
    possible = sample.family.possible_terms(outcome, prediction) * sample.counted[rows, None]
    codes = np.where(lacked[Role.GROUP], -1, sample.groups.codes) + 1
    sizes = np.bincount(codes, minlength=len(sample.groups) + 1)[1:] + 1

    def total(values: np.ndarray) -> np.ndarray:
        """Rows of unknown group count in every group, in proportion to its size."""
        sums = np.column_stack([np.bincount(codes[rows], values * each, len(sizes) + 1) for each in possible.T])
        return sums[1:] + (sizes / sizes.sum())[:, None] * sums[0]

    weights, odds = sample.design.weights[rows], (1 - chances) / chances
    squares = total(weights**2) / np.maximum(total(1 / odds), 1e-300) * total(odds) / np.maximum(total(odds**0), 1e-300)
    return np.minimum(np.sqrt(squares), total(weights))
