"""Which incomplete rows to chase for one gap, and what interval to expect.

The models of `aipw` give each incomplete row a distribution over groups and cells, and so its influence on the gap a
mean and a variance. They only steer the sample: if they are wrong it is less efficient, and no less valid. Afterwards
the gap's variance is that of the full data, plus that of `allocation`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.chasing.plan import plan_table
from fairmiss_stats.auditing.part import Part
from fairmiss_stats.auditing.target import Target
from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.data.labels import finite_numbers
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.inference.allocation import FEWEST_CHASED, Allocation, Guess, allocate, stratifications
from fairmiss_stats.inference.contrasts import simultaneous_level
from fairmiss_stats.inference.estimators import derivatives
from fairmiss_stats.inference.influence import Contributions, totals_variances
from fairmiss_stats.inference.overlap import FEWEST_EFFECTIVE_ROWS, FEWEST_IN_DENOMINATOR
from fairmiss_stats.metrics import Role

_GOOD_CHANCE, _EVEN_CHANCE = 0.8, 0.5
_DOUBT = 0.2
"""The share of a row's distribution that the allocation spreads evenly, in case values are not missing at random."""
_ROWS_FOR_OUTLOOK = 4000
_BUDGETS = np.outer(10 ** np.arange(9), [5, 7, 10, 15, 20, 30]).ravel()[8:]


@dataclass(frozen=True)
class Aim:
    """The gap of `level` from `reference`. `tolerance` is NaN where there is none. A gap that reports hide is not
    `shown` in the outlook either."""

    metric: str
    level: str
    reference: str
    tolerance: float
    shown: bool = True


@dataclass(frozen=True, eq=False)
class Planner:
    target: Target
    aim: Aim

    @cached_property
    def rows(self) -> np.ndarray:
        return np.flatnonzero(self.target.sample.counted & ~self.target.sample.usable)

    @cached_property
    def n_incomplete(self) -> int:
        return self.target.sample.design.n_people(self.rows)

    @cached_property
    def _costs(self) -> np.ndarray:
        if (name := self.target.table.options.cost) is None:
            return np.ones(len(self.rows))
        costs = finite_numbers(self.target.table.frame[name], "cost")[self.rows]
        if bad := np.count_nonzero(~(costs > 0)):
            raise FairmissError(f"Every incomplete row needs a cost above 0, and {bad:,} have none in {str(name)!r}.")
        return costs

    @cached_property
    def _of_metric(self) -> tuple[Target, Part, int]:
        """The target and the part that have the metric, and its place."""
        target = self.target
        if target.scores and self.aim.metric in target.scores.metrics.names:
            return target.scores, target.fit.main, target.scores.metrics.names.index(self.aim.metric)
        at = target.metrics.names.index(self.aim.metric)
        return target, next(part for part in target.fit.parts if part.metrics[at]), at

    @cached_property
    def _pair(self) -> list[int]:
        return [self.target.sample.groups.names.index(name) for name in (self.aim.level, self.aim.reference)]

    @cached_property
    def _complete(self) -> Sample:
        """The metric's sample, in which only the rows that need no chasing are usable."""
        return self._of_metric[1].sample.among(self.target.sample.usable)

    def _vague_terms(self) -> np.ndarray:
        """The two groups x incomplete rows x terms, with all that a row could be equally likely."""
        sample, rows = self._of_metric[1].sample, self.rows
        codes, sizes = sample.groups.codes[rows], sample.n_rows + 1
        shares = np.stack([np.where(codes < 0, sizes[group] / sizes.sum(), codes == group) for group in self._pair])
        if sample.family.n_classes:
            terms = sample.family.possible_terms(sample.outcome[rows], sample.prediction[rows])
            return shares[:, :, None] * (terms / terms.sum(axis=1, keepdims=True))
        terms, means = sample.terms(rows), sample.plain_totals.sum(axis=0) / sample.n_usable.sum()
        return shares[:, :, None] * np.where(np.isnan(terms), means, terms)

    @cached_property
    def _expected_terms(self) -> np.ndarray:
        part, terms = self._of_metric[1], self._vague_terms()
        for entries in part.augmented.blocks() if part.adjusts("aipw") else ():
            unseen = (entries.missing > 0) & ~part.sample.usable[entries.rows]
            for side, group in enumerate(self._pair):
                own = unseen & (entries.groups == group)
                terms[side, np.searchsorted(self.rows, entries.rows[own])] = entries.expected[own]
        return terms

    def _expected_totals(self, weights: np.ndarray) -> np.ndarray:
        """The two groups x terms, with every row complete."""
        known = self._complete.totals(weights[self._complete.usable_rows])[self._pair]
        return known + np.einsum("grt,r->gt", self._expected_terms, weights[self.rows])

    @cached_property
    def _totals(self) -> np.ndarray:
        return self._expected_totals(self.target.sample.design.weights)

    @cached_property
    def _by_cell(self) -> tuple[np.ndarray, np.ndarray]:
        """The two groups x terms: the mean influence of a unit of weight on its group's value, and its mean square.
        A score's influence varies within a cell, and is taken to do so as in the usable rows."""
        target, part, at = self._of_metric
        sample = part.sample
        if target is self.target:
            slopes = derivatives(sample.family, sample.family.rates(self._totals), self._totals)[:, at]
            return slopes, slopes**2
        influence = target.fit.score_estimate("complete_case").influence[at]
        assert influence is not None
        rows, groups, values = influence.contributions()
        moments = np.zeros((2, *self._totals.shape))
        for side, group in enumerate(self._pair):
            own = (groups == group) & sample.usable[rows]
            weights = sample.design.weights[rows[own]]
            cells = sample.terms(rows[own]) * weights[:, None]
            per_weight = values[own, 0] / weights * weights.sum() / self._totals[side].sum()
            moments[:, side] = [per_weight**power @ cells / np.maximum(cells.sum(axis=0), 1e-300) for power in (1, 2)]
        return moments[0], moments[1]

    def _complete_rows(self, side: int) -> tuple[np.ndarray, np.ndarray]:
        """Of one of the two groups, with their terms."""
        rows = self._complete.usable_rows[self._complete.usable_groups == self._pair[side]]
        return rows, self._complete.terms(rows)

    def _guess(self, terms: np.ndarray) -> Guess:
        """For one person of each incomplete row."""
        sample, (slopes, squares) = self._of_metric[1].sample, self._by_cell
        means = np.einsum("grt,gt->gr", terms, slopes)
        if sample.family.n_classes:
            second = np.einsum("grt,gt->r", terms, squares)
        else:
            # An unknown loss varies as the group's known ones do, less what the model explains of that.
            shares, unknown = terms[:, :, -1], np.isnan(sample.outcome[self.rows] + sample.prediction[self.rows])
            own = means / np.maximum(shares, 1e-300)
            seen = np.array([_variance(self._complete_rows(side)[1] @ slopes[side]) for side in (0, 1)])
            guessed = np.array([_variance(own[side, unknown & (shares[side] > 0)]) for side in (0, 1)])
            second = (shares * (own**2 + unknown * np.maximum(seen - guessed, seen / 2)[:, None])).sum(axis=0)
        weights, gap = sample.design.weights[self.rows] / sample.design.people[self.rows], means[0] - means[1]
        return Guess(weights * gap, weights**2 * np.maximum(second - gap**2, 0))

    @cached_property
    def _at_random(self) -> Guess:
        return self._guess(self._expected_terms)

    @cached_property
    def _cautious(self) -> Guess:
        terms = self._vague_terms()
        terms *= _DOUBT
        terms += (1 - _DOUBT) * self._expected_terms
        return self._guess(terms)

    @cached_property
    def _full_data_variance(self) -> float:
        design, guess, (slopes, squares) = self.target.sample.design, self._at_random, self._by_cell
        sums, within = np.zeros(len(design.weights)), design.people[self.rows] @ guess.variances
        sums[self.rows] = design.people[self.rows] * guess.means
        for side, sign in enumerate((1, -1)):
            rows, terms = self._complete_rows(side)
            sums[rows] = sign * design.weights[rows] * (terms @ slopes[side])
            if self._complete.family.n_classes:
                in_cell = np.maximum(squares[side] - slopes[side] ** 2, 0)
                within += (design.weights[rows] ** 2 / design.people[rows]) @ terms @ in_cell
        rows = np.arange(len(sums))
        influence = Contributions(rows, np.broadcast_to(0, len(rows)), sums[:, None])
        return float(totals_variances(design, influence, 1)[0, 0] + within)

    @cached_property
    def _present(self) -> tuple[float, float]:
        """The gap as it is estimated now, and the variance of the full data's about it."""
        target, _, at = self._of_metric
        estimate, (one, other) = target.leading_judgement().estimate, self._pair
        if not self.aim.shown:
            return np.nan, np.nan
        gap = estimate.values[one, at] - estimate.values[other, at]
        if estimate.sound[self._pair, at].all():
            variance = estimate.variances[self._pair, at].sum() - 2 * estimate.covariance[one, other, at]
            return gap, max(variance - self._full_data_variance, 0)
        if np.isnan(gap) and target is self.target:
            gap = np.subtract(*target.table.family.rates(self._totals)[:, at])
        # Without a sound estimate, each value is taken as uniform over its worst case.
        widths = (target.worst_case.rate_high - target.worst_case.rate_low)[self._pair, at]
        return gap, float(widths @ widths) / 12

    @cached_property
    def _enough_for_verdict(self) -> bool:
        """With every row complete."""
        target, part, at = self._of_metric
        people = self._expected_totals(part.sample.design.people)
        counted = part.sample.family.denominators[[0, at if target is self.target else 0]] > 0
        return bool((people @ counted.T >= [FEWEST_EFFECTIVE_ROWS, FEWEST_IN_DENOMINATOR]).all())

    def _strata(self, places: np.ndarray) -> list[np.ndarray]:
        """Rows that lack only the outcome are kept apart, since a selection rate needs no sample of them."""
        sample, rows = self.target.sample, self.rows[places]
        decided = (sample.grouped & sample.seen(Role.PREDICTION))[rows]
        return list(stratifications(self._cautious.take(places), self._costs[places], decided))

    def _expected(self, allocation: Allocation, places: np.ndarray) -> dict[str, object]:
        from scipy.special import ndtr, ndtri

        (gap, uncertainty), tolerance = self._present, self.aim.tolerance
        sampling, conf_level = (
            allocation.variance(self._at_random.take(places)),
            self.target.table.options.conf_level,
        )
        error, spread = np.sqrt(self._full_data_variance + sampling), np.sqrt(uncertainty + sampling) + 1e-12
        levels = conf_level, simultaneous_level(conf_level, len(self.target.sample.groups))
        half_width, joint_half_width = error * ndtri((1 + np.array(levels)) / 2)
        inner, outer = max(tolerance - half_width, 0), tolerance + joint_half_width
        within = ndtr((inner - gap) / spread) - ndtr((-inner - gap) / spread)
        outside = ndtr((gap - outer) / spread) + ndtr((-gap - outer) / spread)
        unit_costs = np.bincount(allocation.strata, self._costs[places]) / np.bincount(allocation.strata)
        return {
            "metric": self.aim.metric,
            "level": self.aim.level,
            "reference": self.aim.reference,
            "n_chased": int(allocation.n_chased.sum()),
            "cost": float(allocation.n_chased @ unit_costs),
            "conf_low": float(gap - half_width),
            "conf_high": float(gap + half_width),
            "width": float(2 * half_width),
            "chance_settled": float((within + outside) * self._enough_for_verdict),
        }

    def outlook(self) -> pd.DataFrame:
        """For round budgets, up to every incomplete row. It is worked out on a systematic sample of those."""
        people, n_kept = self.target.sample.design.people[self.rows], min(self.n_incomplete, _ROWS_FOR_OUTLOOK)
        order = np.argsort(self._cautious.variances, kind="stable")
        places = order[np.searchsorted(people[order].cumsum(), (np.arange(n_kept) + 0.5) * self.n_incomplete / n_kept)]
        choices, guess, costs = self._strata(places), self._cautious.take(places), self._costs[places]
        budgets = [*(_BUDGETS[self.n_incomplete > _BUDGETS] * costs.mean()), 2 * self.n_incomplete * costs.mean()]
        allocations = (allocate(choices, guess, costs, each, self.n_incomplete / n_kept) for each in budgets)
        table = pd.DataFrame([self._expected(each, places) for each in allocations])
        table.loc[len(table) - 1, ["n_chased", "cost"]] = self.n_incomplete, float(people @ self._costs)
        return table

    def plan(self, budget: float, seed: int) -> pd.DataFrame:
        """Its `attrs` hold what the outlook would say of it."""
        least = min(FEWEST_CHASED * self._costs.mean(), self._costs.sum())
        if budget < least:
            raise FairmissError(
                f"A budget of {budget:g} buys too few rows for an interval. Give {np.ceil(least):g} or more."
            )
        places = np.arange(len(self.rows))
        allocation = allocate(self._strata(places), self._cautious, self._costs, budget)
        chances = (allocation.n_chased / allocation.sizes)[allocation.strata]
        chosen = allocation.draw(derive_seed(seed, "follow-up"))
        plan = plan_table(self.target.table, self.target.sample, self.rows, chances, chosen, allocation.strata)
        plan.attrs = self._expected(allocation, places)
        return plan


def _variance(values: np.ndarray) -> float:
    return float(values.var()) if len(values) else 0.0


def settling_row(outlook: pd.DataFrame) -> pd.Series | None:
    """The first from which on the chance of a verdict is good, or failing that even. A noisy estimate can have one by
    luck, so the later rows must agree."""
    for chance in (_GOOD_CHANCE, _EVEN_CHANCE):
        if (likely := (outlook["chance_settled"] >= chance)[::-1].cummin()[::-1]).any():
            return outlook[likely].iloc[0]
    return None
