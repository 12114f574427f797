"""The models of `aipw` for a table of counts, where every covariate is a category: each is the mean of its cell.

That is the nonparametric maximum likelihood estimate. It has nothing to tune and a fixed number of parameters, so it
needs no cross-fitting. With one stage, `aipw` is then the post-stratified estimate (Begg and Greenes 1983).

The likelihood says nothing of a cell in which none of its k people is seen. Their values get the mean of the smallest
wider cell in which somebody is. Their chance of being seen is its posterior mean under Jeffreys' prior, 1 / (2 k + 2).
Nobody is weighted by that chance, but it sets the odds at which `estimators` pads the variance for unseen people, and
where k is large it fails overlap.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import permutations

import numpy as np

from fairmiss_stats.data.counts import split_cells
from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.data.membership import Membership
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.metrics import Role
from fairmiss_stats.nuisance.hazards import settled_hazard
from fairmiss_stats.nuisance.ordering import most_rows
from fairmiss_stats.nuisance.stages import Stage, Step


@dataclass(frozen=True, eq=False)
class Saturated:
    """`counts` are the people in each row."""

    counts: np.ndarray

    def hazard(self, step: Step) -> np.ndarray:
        settled = settled_hazard(step.stage.seen, step.reached, step.given, by_level=True, counts=self.counts)
        cells = self.cells(step.given)
        reached, passed = (np.bincount(cells, self.counts * rows)[cells] for rows in (step.reached, step.passed))
        chances = np.where(passed > 0, passed / np.maximum(reached, 1), 0.5 / (reached + 1))
        return np.where(np.isnan(settled), chances, settled)

    def predict(
        self,
        name: str,
        response: np.ndarray,
        training: np.ndarray,
        covariates: Sequence[Covariate],
        asked: Sequence[Sequence[Covariate]] = (),
        *,
        members: Membership | None = None,
        binary: bool = True,
        undersmooth: bool = False,
    ) -> np.ndarray:
        """As `CrossFit.predict`. An empty cell borrows from the same classes in the other groups."""
        asked = asked or [covariates]
        order = sorted(range(len(covariates)), key=lambda at: not _is_class(covariates[at]))

        def entries(covariate: Covariate) -> np.ndarray:
            if members is None:
                return covariate.values
            return members.groups if covariate.role is Role.GROUP else covariate.values[members.rows]

        columns = [np.concatenate([covariates[at].values, *(entries(each[at]) for each in asked)]) for at in order]
        n_rows = len(self.counts)
        n_asked = len(asked) * (n_rows if members is None else len(members.rows))
        return self._means(response, training, columns, n_asked)[n_rows:].reshape(len(asked), -1)

    def group_probabilities(self, sample: Sample, given: Sequence[Covariate], training: np.ndarray) -> np.ndarray:
        """Groups x rows. An empty cell borrows from the other classes, and so keeps to what is known of the group."""
        columns = [each.values for each in sorted(given, key=_is_class)]
        shares = np.vstack(
            [self._means(sample.groups.codes == group, training, columns, 0) for group in range(len(sample.groups))]
        )
        return shares / shares.sum(axis=0)

    def dependence(self, stages: Sequence[Stage], covariates: Sequence[Covariate]) -> np.ndarray:
        """As `ordering.dependence`, and on its scale. Among the people in whom stage j is seen, it is Pearson's
        chi-squared for j's values against k's being seen, summed over the cells of the covariates.

        Noise is taken as df + 2 sqrt(df) + 2, which chance passes about one time in twenty.
        """
        evidence, strata = np.zeros((len(stages), len(stages))), self.cells(covariates)
        for j, k in permutations(range(len(stages)), 2):
            people, cells = self.counts * stages[j].seen, self.cells([*covariates, *stages[j].shows])
            pooled, own = (
                np.bincount(each, people * stages[k].seen)[each] / np.maximum(np.bincount(each, people), 1)[each]
                for each in (strata, cells)
            )
            rows = np.flatnonzero((people > 0) & (pooled > 0) & (pooled < 1))
            statistic = people[rows] @ ((own - pooled)[rows] ** 2 / (pooled * (1 - pooled))[rows])
            df = len(np.unique(cells[rows])) - len(np.unique(strata[rows]))
            evidence[j, k] = max(statistic - (df + 2 * np.sqrt(df) + 2), 0)
        return evidence * min(1, most_rows(max(len(stages), 1)) / self.counts.sum())

    def cells(self, covariates: Sequence[Covariate]) -> np.ndarray:
        return reduce(split_cells, (each.values for each in covariates), np.zeros(len(self.counts), dtype=np.intp))

    def _means(
        self, response: np.ndarray, training: np.ndarray, columns: Sequence[np.ndarray], n_asked: int
    ) -> np.ndarray:
        """Each column holds the rows' own values, and then `n_asked` other values. Each divides the cells further,
        and a part with no training row keeps the mean that it had."""
        people, n_rows = self.counts * training, len(self.counts)
        totals = np.where(training, people * response, 0)
        cells = np.zeros(n_rows + n_asked, dtype=np.intp)
        means = np.full(len(cells), totals.sum() / people.sum() if people.any() else 0.5)
        for column in columns:
            cells = split_cells(cells, column)
            sums, sizes = (np.bincount(cells[:n_rows], each, cells.max() + 1)[cells] for each in (totals, people))
            np.divide(sums, sizes, out=means, where=sizes > 0)
        return means


def _is_class(covariate: Covariate) -> bool:
    """Of the outcome or the prediction."""
    return covariate.switch and covariate.role is not Role.GROUP
