"""Learn a table's real patterns of holes, and how they depend on its fully observed columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax
from threadpoolctl import threadpool_limits

from fairmiss_stats.base.errors import FairmissError, listed, require_known
from fairmiss_stats.base.threads import one_blas_thread
from fairmiss_stats.data.codebook import Codebook
from fairmiss_stats.data.encoding import Coding, Indicators, Spline, model_matrix

_MODELLED_PATTERNS = 20
_MODELLED_LEVELS = 30
_MIN_ROWS = 10
_MAX_TRAINING_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class Patterns:
    """Learn once with `learn_patterns`, then pass as `ampute(frame, "mimic", patterns=...)` any number of times.

    Row k of `holes` is a pattern over `columns`. Rare patterns share one class, within which they keep their shares.
    """

    columns: tuple[Any, ...]
    holes: np.ndarray
    classes: np.ndarray
    shares_in_class: np.ndarray
    codebook: Codebook
    codings: tuple[Coding, ...]
    complete_weights: np.ndarray
    class_weights: np.ndarray
    share_incomplete: float

    @property
    def covariates(self) -> tuple[Any, ...]:
        return self.codebook.names

    def predict(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Each row's log-odds of being complete, and its probability of each class of pattern if it is not."""
        require_known("column", self.covariates, frame.columns)
        terms = _terms(self.codings, self.codebook.encode(frame))
        with one_blas_thread():
            return terms @ self.complete_weights, softmax(terms @ self.class_weights, axis=1)

    def choose(self, class_probabilities: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        """A pattern for each row, from two uniform numbers a row."""
        drawn = (class_probabilities.cumsum(axis=1)[:, :-1] < uniforms[:, :1]).sum(axis=1)
        chosen = np.empty(len(drawn), dtype=np.intp)
        for label in np.unique(drawn):
            members, rows = np.flatnonzero(self.classes == label), drawn == label
            chosen[rows] = members[np.searchsorted(self.shares_in_class[members].cumsum()[:-1], uniforms[rows, 1])]
        return self.holes[chosen]


def learn_patterns(frame: pd.DataFrame, covariates: Sequence[Any] | None = None) -> Patterns:
    """Penalised logistic models of whether a row has holes, and which. Covariates default to all full columns."""
    empty = frame.isna().to_numpy()
    incomplete, has_holes = empty.any(axis=1), empty.any(axis=0)
    if not incomplete.any():
        raise FairmissError("'mimic' copies real holes, and this table has none. Choose another mechanism.")
    if incomplete.all():
        raise FairmissError(
            "'mimic' needs complete rows, and this table has none. Leave out its emptiest columns, such as "
            f"{listed([frame.columns[empty.sum(axis=0).argmax()]])}."
        )
    covariates = list(frame.columns[~has_holes] if covariates is None else covariates)
    require_known("column", covariates, frame.columns)
    holey = frame.columns[has_holes]
    if partial := [name for name in covariates if name in holey]:
        raise FairmissError(f"Covariates of 'mimic' must be fully observed. Leave out {listed(partial)}.")
    if infinite := [name for name in covariates if frame[name].dtype.kind == "f" and np.isinf(frame[name]).any()]:
        raise FairmissError(f"'mimic' cannot model infinite values. Leave {listed(infinite)} out of the covariates.")

    holes, pattern, counts = np.unique(empty[incomplete][:, has_holes], axis=0, return_inverse=True, return_counts=True)
    common = Indicators.learn(pattern, _MODELLED_PATTERNS, _MIN_ROWS).levels
    classes = np.full(len(holes), len(common))
    classes[common] = np.arange(len(common))
    codebook = Codebook.learn(frame[covariates])
    matrix = codebook.encode(frame)
    codings = tuple(
        Spline.learn(values) if levels is None else Indicators.learn(values, _MODELLED_LEVELS, _MIN_ROWS)
        for values, levels in zip(matrix.T, codebook.levels, strict=True)
    )
    complete_weights = _fit_classes(codings, matrix, (~incomplete).astype(np.intp))
    return Patterns(
        columns=tuple(holey),
        holes=holes,
        classes=classes,
        shares_in_class=counts / np.bincount(classes, weights=counts)[classes],
        codebook=codebook,
        codings=codings,
        complete_weights=complete_weights[:, 1] - complete_weights[:, 0],
        class_weights=_fit_classes(codings, matrix[incomplete], classes[pattern]),
        share_incomplete=float(incomplete.mean()),
    )


def _terms(codings: Sequence[Coding], matrix: np.ndarray) -> np.ndarray:
    """A covariate may have holes in a table other than the one learned from. Their terms are 0."""
    return np.nan_to_num(model_matrix(codings, matrix.T, len(matrix)), copy=False)


def _fit_classes(codings: Sequence[Coding], matrix: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Softmax weights, a column for each label. A large table is thinned label by label, so that none is lost."""
    from sklearn.linear_model import LogisticRegression

    counts = np.bincount(labels)
    rng = np.random.default_rng(0)
    kept = np.minimum(counts, _MAX_TRAINING_ROWS // len(counts))
    rows = np.concatenate([rng.permutation(np.flatnonzero(labels == label))[:size] for label, size in enumerate(kept)])
    terms = _terms(codings, matrix[rows])
    weights = np.zeros((terms.shape[1], len(counts)))
    if len(counts) > 1:
        with threadpool_limits(1):
            model = LogisticRegression(max_iter=2_000).fit(terms, labels[rows], (counts / kept)[labels[rows]])
        weights[:, -len(model.coef_) :] = model.coef_.T
        weights[0, -len(model.coef_) :] += model.intercept_
    return weights
