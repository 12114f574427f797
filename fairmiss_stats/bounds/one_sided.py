"""Each group's rates under monotone selection (Manski): one outcome is no more common where unseen.

Call that the capped outcome. In a group and predicted class, let s be its share of the seen outcomes, and u its share
of the unseen ones. The assumption is

    0 <= u <= s

A class with no seen outcomes has no s of its own, and takes that of its whole group. So does the `unseen_class`, whose
few seen rows are exceptions. A group with no seen outcomes has no cap.

A metric is a ratio of two linear functions of u, so its ends lie where each u is 0 or s. Dinkelbach's iteration
finds them, and also places the rows of unknown group or prediction. Such rows could change s too, so s is the largest
that they allow. The range then holds every filling, but may be wider than exact.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fairmiss_stats.data.sample import Sample

_UNKNOWN = 2
# A row's kind is 9 * (whether its group is unknown) + 3 * outcome + prediction.
_LOOSE, _OUTCOME, _PREDICTION = np.indices((2, 3, 3)).reshape(3, -1)
_UNSEEN = _OUTCOME == _UNKNOWN
_CLASSES = np.arange(2)[:, None]
_SURELY_IN, _POSSIBLY_IN = (_PREDICTION == _CLASSES) & (_LOOSE == 0), _PREDICTION != 1 - _CLASSES
_ROUNDING = 1e-9


@dataclass(frozen=True, eq=False)
class End:
    """The least or greatest `values` (groups x metrics), in the filling that has these `denominators`.

    `influence` (groups x kinds x metrics) is that of a row of weight 1, through the caps too. `cap_slopes` (groups x
    classes x metrics) are the derivatives of the values in the caps.
    """

    values: np.ndarray
    denominators: np.ndarray
    influence: np.ndarray
    cap_slopes: np.ndarray


@dataclass(frozen=True, eq=False)
class MonotoneSelection:
    sample: Sample
    capped_outcome: int
    unseen_class: int | None = None

    @cached_property
    def entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rows, groups and kinds. A row of unknown group has an entry for each group that it could be in."""
        sample = self.sample
        patterns, allowed, _ = sample.groups.candidates()
        known, (loose, places) = np.flatnonzero(sample.grouped), np.nonzero(allowed[patterns])
        rows = np.append(known, np.flatnonzero(~sample.grouped)[loose])
        outcome, prediction = (np.nan_to_num(each, nan=_UNKNOWN) for each in (sample.outcome, sample.prediction))
        kinds = (9 * ~sample.grouped + 3 * outcome + prediction).astype(np.intp)
        return rows, np.append(sample.groups.codes[known], places), kinds[rows]

    @cached_property
    def masses(self) -> np.ndarray:
        """Groups x kinds."""
        rows, groups, kinds = self.entries
        width, weights = len(_LOOSE), self.sample.design.weights[rows]
        return np.bincount(width * groups + kinds, weights, width * len(self.sample.groups)).reshape(-1, width)

    @cached_property
    def placed(self) -> np.ndarray:
        """By group: whether all rows that could be in it have a known group and prediction."""
        return ~self.masses[:, ~_SURELY_IN.any(axis=0)].any(axis=1)

    @cached_property
    def has_seen(self) -> np.ndarray:
        """By group: whether any of its rows has a seen outcome."""
        return self.masses[:, (_LOOSE == 0) & ~_UNSEEN].any(axis=1)

    def _pool(self, surely: np.ndarray, possibly: np.ndarray) -> np.ndarray:
        """The kinds whose outcomes give a cap. Rows that may or may not belong count only if they raise it."""
        return (surely & ~_UNSEEN) | (possibly & (self.capped_outcome == _OUTCOME))

    @cached_property
    def has_own_cap(self) -> np.ndarray:
        """Groups x classes."""
        return (self.masses @ self._pool(_SURELY_IN, _POSSIBLY_IN).T > 0) & (np.arange(2) != self.unseen_class)

    @cached_property
    def _pools(self) -> np.ndarray:
        """Groups x classes x kinds: one over the pool's weight, for the kinds in it."""
        own, whole = self._pool(_SURELY_IN, _POSSIBLY_IN), self._pool(_LOOSE == 0, _LOOSE >= 0)
        pools = np.where(self.has_own_cap[:, :, None], own, whole)
        sizes = np.einsum("gck,gk->gc", pools, self.masses)
        return pools / np.where(sizes > 0, sizes, np.inf)[:, :, None]

    @cached_property
    def caps(self) -> np.ndarray:
        """Groups x classes."""
        shares = np.einsum("gck,gk->gc", self._pools, self.masses * (self.capped_outcome == _OUTCOME))
        return np.where(self._pools.any(axis=2), np.minimum(shares, 1), 1)

    def rates(self) -> tuple[np.ndarray, np.ndarray]:
        """The range in these rows. Without weights an outcome belongs to a whole person, so a cap is rounded down."""
        caps = self.caps
        if not self.sample.design.weighted:
            unseen = self.masses @ (_SURELY_IN & _UNSEEN).T
            caps = np.where(self.placed[:, None], np.floor(caps * unseen + _ROUNDING) / np.maximum(unseen, 1), caps)
        return self.end(-1, caps).values, self.end(1, caps).values

    def end(self, sign: int, caps: np.ndarray) -> End:
        """The lower (`sign` -1) or upper one. NaN where no filling defines the metric."""
        family, masses = self.sample.family, self.masses[:, :, None]
        # Groups x kinds x metrics x choices. A row goes in either class with either share, or stays out of the group.
        shares = np.where(_UNSEEN[:, None, None], caps[:, None, :, None] * [0, 1], self._seen_shares[:, None, None])
        terms = self._terms(shares, _CLASSES).reshape(*self.masses.shape, 4, -1)
        terms = np.concatenate([terms, np.zeros_like(terms[:, :, :1])], axis=2).swapaxes(2, 3)
        numerators, denominators = family.numerators @ terms, family.denominators @ terms
        allowed = np.column_stack([np.repeat(_POSSIBLY_IN.T, 2, axis=1), _LOOSE == 1])[:, None]

        def taken(values: np.ndarray, choices: np.ndarray) -> np.ndarray:
            return np.take_along_axis(values, choices[..., None], axis=3)[..., 0]

        # Every metric lies from 0 to 1, so any filling that defines it improves on this start.
        values = np.full((len(masses), len(family.metrics)), 0.5 - sign)
        sizes, choices = np.zeros(values.shape), np.zeros(numerators.shape[:3], dtype=np.intp)
        while True:
            gains = numerators - values[:, None, :, None] * denominators
            best = np.where(allowed, sign * gains, -np.inf).argmax(axis=3)
            above, below = ((masses * taken(each, best)).sum(axis=1) for each in (numerators, denominators))
            found = np.divide(above, below, out=values.copy(), where=below > 0)
            if not (better := sign * (found - values) > 1e-14).any():
                break
            values, sizes = np.where(better, found, values), np.where(better, below, sizes)
            choices = np.where(better[:, None], best, choices)

        scale = 1 / np.where(sizes > 0, sizes, np.inf)[:, None]
        change = self._terms(np.ones(2), np.arange(2)) - self._terms(np.zeros(2), np.arange(2))
        per_row = change @ family.numerators.T - values[:, None] * (change @ family.denominators.T)
        unseen = np.stack([(masses * (choices // 2 == c))[:, _UNSEEN].sum(axis=1) for c in range(2)], axis=1)
        # A cap binds only where more of the capped outcome would push this end out.
        slopes = np.where(sign * per_row > 0, per_row, 0) * unseen * scale
        on_caps = self._pools * (self._seen_shares - caps[:, :, None])
        influence = taken(gains, choices) * scale + np.einsum("gck,gcm->gkm", on_caps, slopes)
        return End(np.where(sizes > 0, np.clip(values, 0, 1), np.nan), sizes, influence, slopes)

    @property
    def _seen_shares(self) -> np.ndarray:
        return np.equal(_OUTCOME, self.capped_outcome).astype(float)

    def _terms(self, shares: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """Of rows in these predicted classes, of which these shares have the capped outcome."""
        return self.sample.family.terms(shares if self.capped_outcome else 1 - shares, classes)
