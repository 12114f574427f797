"""Missingness Robustness Augmentation (Kochs, Castellani, Lanfermann and Hammer 2025)."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.data.names import as_list
from fairmiss_stats.imputers.registry import make_imputer
from fairmiss_stats.imputers.transformer import fixed_seed
from fairmiss_stats.interventions.classifier import FrameClassifier
from fairmiss_stats.interventions.expected import Expected, masked_copies
from fairmiss_stats.learners.fitting import FittedLearner, fit_learner
from fairmiss_stats.missingness.structure import rows_at_levels

FRACTION = 0.1


def fit_augmented(
    learner: Any,
    frame: pd.DataFrame,
    outcome: np.ndarray,
    expected: Expected,
    *,
    imputer: Any,
    imputed: pd.DataFrame,
    donors: np.ndarray | None,
    seed: int,
    fraction: float = FRACTION,
) -> FittedLearner:
    """Fit on `imputed` and on masked copies of the `donors` (or of any rows), filled as deployed rows will be."""
    rng = np.random.default_rng(seed)
    everyone = np.arange(len(frame))
    pool = everyone if donors is None else everyone[donors]
    n_copies = max(1, round(fraction * len(frame)))
    rows = rng.choice(pool, n_copies, replace=n_copies > len(pool))
    copies = imputer.transform(masked_copies(frame, rows, expected.draw_whole(n_copies, rng)))
    sources = np.concatenate([everyone, rows])
    features = pd.concat([imputed, copies], ignore_index=True)
    return fit_learner(learner, features, outcome[sources], task="classification", seed=seed, sources=sources)


class MissingnessAugmenter(FrameClassifier):
    """A classifier that also trains on imputed copies of rows, from which the expected columns were removed.

    Parameters
    ----------
    estimator : str or classifier, default "xgboost"
        A learner's name, or any scikit-learn classifier, which gets the imputed columns and decides.
    patterns : list of columns, or list of such lists, optional
        The columns expected to be missing together. By default they are learned from `deployment` in `fit`, or else
        from the holes in X.
    level : level or list of levels, optional
        Copy only the rows whose `sensitive_features` in `fit` have this value.
    fraction : float, default 0.1
        The number of copies, as a share of the training rows.
    imputer : str or transformer, default "mean-mode"
        An imputer's name, or a transformer that returns a DataFrame.
    random_state : int, optional
        One seed gives one result.

    Examples
    --------
    >>> import fairmiss_stats as fm
    >>> people = fm.read("adult").head(1500)
    >>> X, y = people[["age", "education_num", "hours_per_week"]], people["income"]
    >>> model = fm.MissingnessAugmenter("logistic", ["age"], random_state=1).fit(X, y)
    >>> sorted(set(model.predict(X.assign(age=None))))
    ['<=50K', '>50K']
    """

    def __init__(
        self,
        estimator: Any = "xgboost",
        patterns: Any = None,
        *,
        level: Any = None,
        fraction: float = FRACTION,
        imputer: Any = "mean-mode",
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.patterns = patterns
        self.level = level
        self.fraction = fraction
        self.imputer = imputer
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
        donors = None
        if self.level is not None:
            if groups is None:
                raise FairmissError("To copy the rows of one level, pass the groups as fit(X, y, sensitive_features=).")
            donors = rows_at_levels(groups, as_list(self.level))
        seed = fixed_seed(self.random_state)
        named = isinstance(self.imputer, str)
        self.imputer_ = (
            make_imputer(self.imputer, seed) if named else clone(self.imputer).set_output(transform="pandas")
        )
        self.model_ = fit_augmented(
            self.estimator,
            frame,
            outcome,
            expected,
            imputer=self.imputer_,
            imputed=self.imputer_.fit_transform(frame),
            donors=donors,
            seed=seed,
            fraction=self.fraction,
        )
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Each row's class.

        Parameters
        ----------
        X : DataFrame or array
            The rows, holes and all.
        """
        frame = self._fitted_columns(X)
        return self.classes_[self.model_.predict(self.imputer_.transform(frame)).astype(np.intp)]

    def _score(self, frame: pd.DataFrame) -> np.ndarray:
        return self.model_.score(self.imputer_.transform(frame))
