"""Out-of-fold predictions of the adaptive model: no row's response enters the model that scores it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.base.threads import thread_map
from fairmiss_stats.data.covariates import Covariate
from fairmiss_stats.data.folds import assign_folds
from fairmiss_stats.data.membership import Membership
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.metrics import Role
from fairmiss_stats.nuisance.adaptive import fit_adaptive

_ROWS_FOR_TWO_FOLDS = 5000
_MANY_LEVELS = 20
_ROWS_PER_LEVEL_FOR_TWO_FOLDS = 200
_MOST_CELLS_FOR_FIVE_FOLDS = 500_000


@dataclass(frozen=True, eq=False)
class CrossFit:
    folds: np.ndarray
    seed: int

    @classmethod
    def of(cls, sample: Sample, covariates: Sequence[Covariate], seed: int, together: np.ndarray | None) -> CrossFit:
        """Rows with the same code in `together` share a fold."""
        n_rows, n_usable = len(sample.usable), len(sample.usable_rows)
        n_levels = max((len(each.levels) for each in covariates if each.levels is not None), default=0)
        small_levels = n_levels > _MANY_LEVELS and n_usable < _ROWS_PER_LEVEL_FOR_TWO_FOLDS * n_levels
        affordable = n_rows * len(covariates) <= _MOST_CELLS_FOR_FIVE_FOLDS
        # With many usable rows, half of them teach nearly as well as four fifths, at a quarter of the cost.
        few_rows = n_usable < _ROWS_FOR_TWO_FOLDS and n_rows < 20 * _ROWS_FOR_TWO_FOLDS
        n_folds = 5 if few_rows or (small_levels and affordable) else 2
        strata = (2 * sample.groups.codes + sample.usable).astype(np.int16)
        folds = assign_folds(n_rows, n_folds, derive_seed(seed, "folds"), strata=strata, clusters=together)
        return cls(folds.astype(np.int8), seed)

    @property
    def n_folds(self) -> int:
        return int(self.folds.max()) + 1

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
        """Fits on the `training` rows. Gives asked x rows: predictions at each set of values, or at the rows' own.

        With `members` it gives asked x entries, each at its row's values and in its own group.
        """
        asked = asked or [covariates]
        predictions = np.empty((len(asked), len(self.folds if members is None else members.rows)))

        def fit_and_predict(fold: int) -> None:
            held, seed = self.folds == fold, derive_seed(self.seed, name, fold)
            model = fit_adaptive(
                covariates,
                np.flatnonzero(training & ~held),
                response,
                binary=binary,
                seed=seed,
                undersmooth=undersmooth,
            )
            for group, entries, rows in _by_group(members, held):
                for prediction, values in zip(predictions, asked, strict=True):
                    if group is not None:
                        values = [each.held_at(group) if each.role is Role.GROUP else each for each in values]
                    prediction[entries] = model.predict(values, rows)

        thread_map(fit_and_predict, range(self.n_folds), f"Modelling {name}")
        return predictions


def _by_group(members: Membership | None, held: np.ndarray) -> Iterator[tuple[int | None, np.ndarray, np.ndarray]]:
    """A group, its entries in the `held` rows, and their rows. A group of None is each row's own."""
    if members is None:
        rows = np.flatnonzero(held)
        yield None, rows, rows
        return
    entries = np.flatnonzero(held[members.rows])
    for group, own in enumerate(np.split(entries, np.bincount(members.groups[entries]).cumsum()[:-1])):
        yield group, own, members.rows[own]
