"""A threshold for each pattern of holes, so that rows with holes get the error rates of complete rows."""

from typing import Any, Self

import numpy as np
import pandas as pd

from fairmiss_stats.data.folds import assign_folds
from fairmiss_stats.imputers.transformer import fixed_seed
from fairmiss_stats.interventions.classifier import FrameClassifier
from fairmiss_stats.interventions.expected import Expected, masked_copies
from fairmiss_stats.interventions.thresholds import (
    error_rates,
    implied_threshold,
    matching_threshold,
    restoring_threshold,
)
from fairmiss_stats.learners.fitting import FittedLearner, fit_learner
from fairmiss_stats.learners.models import is_users
from fairmiss_stats.metrics.confusion import PROBABILITY_THRESHOLD

INNER_FOLDS = 3
_KEY_COLUMNS = 4
_PROBED_ROWS = 1_000
_HELD_OUT_COPIES, _REPEATS = 100_000, (1, 20)


class PatternThresholds(FrameClassifier):
    """A classifier whose threshold depends on which values a row lacks, and never on its group.

    The learner trains on the rows and on copies masked at mixed rates, holes left in. Then, on masked copies of
    held-out rows, each pattern gets the threshold at which its true and false positive rates are nearest those of
    complete rows. A pattern says which of the four most influential expected columns are missing, and whether any
    other expected one is.

    Given `sensitive_features`, `fit` weights the rows so that the outcome is independent of the group (Kamiran and
    Calders 2012), which lets one threshold per pattern serve every group. The common threshold then moves
    as far as it must to win back the F1 that this costs. The scores of a weighted fit are not calibrated.

    Parameters
    ----------
    estimator : str or classifier, default "xgboost"
        A learner's name, or any scikit-learn classifier, which gets the columns as they are, holes and all. The
        common threshold starts at that of its own decisions, and for a name at 0.5.
    patterns : list of columns, or list of such lists, optional
        The columns that may be missing. Each list gets its own rate. By default they are learned from `deployment`
        in `fit`, or else from the holes in X.
    fraction : float, default 0.5
        The number of copies, as a share of the training rows.
    min_cases : int, default 30
        A pattern with fewer distinct rows of either class keeps the common threshold.
    random_state : int, optional
        One seed gives one result.

    Attributes
    ----------
    thresholds_ : DataFrame
        Each pattern's threshold, and the numbers of rows behind it.

    Examples
    --------
    >>> import fairmiss_stats as fm
    >>> people = fm.read("adult").head(1500)
    >>> X, y = people[["age", "education_num", "hours_per_week"]], people["income"]
    >>> model = fm.PatternThresholds("logistic", ["age"], random_state=1).fit(X, y, sensitive_features=people["sex"])
    >>> sorted(set(model.predict(X.assign(age=None))))
    ['<=50K', '>50K']
    """

    def __init__(
        self,
        estimator: Any = "xgboost",
        patterns: Any = None,
        *,
        fraction: float = 0.5,
        min_cases: int = 30,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.patterns = patterns
        self.fraction = fraction
        self.min_cases = min_cases
        self.random_state = random_state

    def fit(self, X: Any, y: Any, *, sensitive_features: Any = None, deployment: pd.DataFrame | None = None) -> Self:
        """Train on these rows.

        Parameters
        ----------
        X : DataFrame or array
            The rows, holes and all.
        y : array
            Two classes. The one that sorts last is the positive one.
        sensitive_features : array, optional
            Each row's group.
        deployment : DataFrame, optional
            Unlabelled rows from which to learn the patterns. The model keeps none of their values.
        """
        frame, outcome, groups = self._start_fit(X, y, sensitive_features)
        expected = Expected.of(frame, self.patterns, deployment)
        seed = fixed_seed(self.random_state)
        rng = np.random.default_rng(seed)
        codes = np.zeros(len(frame), np.intp) if groups is None else pd.factorize(groups, use_na_sentinel=False)[0]
        balance = balancing_weights(codes, outcome)

        def train(rows: np.ndarray) -> FittedLearner:
            copied = rng.choice(rows, max(1, round(self.fraction * len(rows))), replace=False)
            sources = np.concatenate([rows, copied])
            holes = np.vstack([np.zeros((len(rows), frame.shape[1]), bool), expected.draw_mixed(len(copied), rng)])
            return fit_learner(
                self.estimator,
                masked_copies(frame, sources, holes),
                outcome[sources],
                task="classification",
                seed=seed,
                sample_weight=None if groups is None else balance[codes, outcome][sources],
                sources=sources,
            )

        self.model_ = train(np.arange(len(frame)))
        by_influence = self._by_influence(frame, expected.columns, rng)
        self.key_columns_, self.other_columns_ = by_influence[:_KEY_COLUMNS], by_influence[_KEY_COLUMNS:]

        # Row 0 holds the training rows as they are; each other row holds a masked copy of them all.
        shape = (1 + np.clip(round(_HELD_OUT_COPIES / len(frame)), *_REPEATS), len(frame))
        scores, patterns = np.empty(shape), np.empty(shape, np.intp)
        decisions = np.empty(shape, np.intp)
        folds = assign_folds(len(frame), INNER_FOLDS, seed, strata=2 * codes + outcome)
        for fold in np.unique(folds):
            held = np.flatnonzero(folds == fold)
            holes = expected.draw_mixed(shape[0] * len(held), rng)
            holes[: len(held)] = False
            copies = masked_copies(frame, np.tile(held, shape[0]), holes)
            model = train(np.flatnonzero(folds != fold))
            scores[:, held] = model.score(copies).reshape(shape[0], -1)
            if is_users(self.estimator):
                decisions[:, held] = model.predict(copies).reshape(shape[0], -1)
            patterns[:, held] = self._patterns(copies).reshape(shape[0], -1)
        usual = implied_threshold(scores, decisions) if is_users(self.estimator) else PROBABILITY_THRESHOLD
        self._choose_thresholds(scores, patterns, outcome, usual, None if groups is None else balance[codes])
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Each row's score less its threshold.

        Parameters
        ----------
        X : DataFrame or array
            The rows, holes and all.
        """
        frame = self._fitted_columns(X)
        return self._score(frame) - self.thresholds_["threshold"].to_numpy()[self._patterns(frame)]

    def predict(self, X: Any) -> np.ndarray:
        """Each row's class.

        Parameters
        ----------
        X : DataFrame or array
            The rows, holes and all.
        """
        positive = self.decision_function(X) >= 0
        return self.classes_[positive.astype(np.intp)]

    def _score(self, frame: pd.DataFrame) -> np.ndarray:
        return self.model_.score(frame)

    def _by_influence(self, frame: pd.DataFrame, columns: np.ndarray, rng: np.random.Generator) -> list[Any]:
        """Column names, first those whose loss moves the scores most."""
        rows = rng.permutation(len(frame))[:_PROBED_ROWS]
        before = self._score(frame.iloc[rows])
        shifts = []
        for j in columns:
            holes = np.broadcast_to(np.arange(frame.shape[1]) == j, (len(rows), frame.shape[1]))
            shifts.append(np.abs(self._score(masked_copies(frame, rows, holes)) - before).mean())
        return list(frame.columns[columns[np.argsort(np.negative(shifts), kind="stable")]])

    def _patterns(self, frame: pd.DataFrame) -> np.ndarray:
        """One bit for each key column, and the highest for the others. Complete rows get 0."""
        bits = np.column_stack([frame[self.key_columns_].isna(), frame[self.other_columns_].isna().any(axis=1)])
        return bits @ (1 << np.arange(bits.shape[1]))

    def _choose_thresholds(
        self, scores: np.ndarray, patterns: np.ndarray, outcome: np.ndarray, usual: float, balance: np.ndarray | None
    ) -> None:
        def cases(rows: np.ndarray) -> np.ndarray:
            return np.bincount(outcome[rows], minlength=2)

        reference = patterns[0] == 0
        if cases(reference).min() < max(self.min_cases, 1):
            reference[:] = True  # too few complete rows to match, so match the training rows as they are
        common = usual
        if balance is not None and cases(reference).min() >= self.min_cases:
            # Weights multiply a row's odds by a known factor, so the unweighted scores need no second fit.
            odds = scores[0] * balance[:, 0], (1 - scores[0]) * balance[:, 1]
            unbalanced = odds[0] / sum(odds)
            common = restoring_threshold(scores[0, reference], unbalanced[reference], outcome[reference], usual)
        target = error_rates(scores[0, reference], outcome[reference])

        names = [*map(str, self.key_columns_), *(["(others)"] if self.other_columns_ else [])]
        records = []
        for pattern in range(2 ** len(names)):
            members = patterns == pattern
            counts = cases(members.any(axis=0))
            threshold = common
            if pattern and counts.min() >= max(self.min_cases, 1):
                rates = error_rates(scores[members], outcome[members.nonzero()[1]])
                threshold = matching_threshold(rates, target, common)
            missing = ", ".join(name for bit, name in enumerate(names) if pattern >> bit & 1)
            records.append((missing, threshold, *counts))
        self.thresholds_ = pd.DataFrame(records, columns=["missing", "threshold", "n_negative", "n_positive"])


def balancing_weights(groups: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Groups x classes: the weights that give each group the overall share of positives."""
    counts = np.bincount(2 * groups + outcome, minlength=2 * (groups.max() + 1)).reshape(-1, 2)
    independent = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    # A group with one class cannot be balanced.
    return np.divide(independent, counts, out=np.ones(counts.shape), where=counts.all(axis=1, keepdims=True))
