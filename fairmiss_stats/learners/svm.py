"""Radial-kernel support vector machines whose cost is linear in the rows, through a Nystroem basis."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC, LinearSVR

from fairmiss_stats.data.folds import assign_folds

_ROWS_PER_LANDMARK = 20
_CALIBRATION_FOLDS = 3


class _KernelSvm(BaseEstimator):
    machine_: Any

    def __init__(self, C: float = 1.0, n_landmarks: int = 200, random_state: int | None = None) -> None:
        self.C = C
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def _fit_basis(self, X: Any) -> np.ndarray:
        X = np.asarray(X, dtype=float)
        self.n_features_in_ = X.shape[1]
        self.basis_ = Nystroem(
            gamma=1 / (X.var(axis=0).sum() or 1.0),
            n_components=min(self.n_landmarks, len(X)),
            random_state=self.random_state,
        )
        return self.basis_.fit_transform(X)

    def _machine(self, basis: np.ndarray, labels: np.ndarray, weights: np.ndarray | None) -> LinearSVC:
        return LinearSVC(C=self.C, dual=False, tol=1e-3).fit(basis, labels, weights)

    def _margins(self, X: Any) -> np.ndarray:
        return self.basis_.transform(np.asarray(X, dtype=float)) @ self.machine_.coef_.T + self.machine_.intercept_


class KernelSvmMargins(ClassifierMixin, _KernelSvm):
    """For a caller that calibrates the margins itself."""

    def fit(self, X: Any, y: Any) -> Self:
        self.machine_ = self._machine(self._fit_basis(X), y, None)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        return self._margins(X)[:, 0]


class KernelSvmClassifier(ClassifierMixin, _KernelSvm):
    """Probabilities come from Platt scaling of the margins."""

    def fit(self, X: Any, y: Any, sample_weight: np.ndarray | None = None) -> Self:
        basis = self._fit_basis(X)
        self.classes_, labels = np.unique(y, return_inverse=True)
        weights = np.ones(len(labels)) if sample_weight is None else np.asarray(sample_weight, dtype=float)
        self.machine_ = self._machine(basis, labels, weights)
        margins = self.machine_.decision_function(basis)
        # With few rows for each landmark, training margins are too confident to calibrate on.
        if len(labels) < _ROWS_PER_LANDMARK * self.n_landmarks and np.bincount(labels).min() > 1:
            folds = assign_folds(len(labels), _CALIBRATION_FOLDS, self.random_state or 0, strata=labels)
            for fold in range(_CALIBRATION_FOLDS):
                held = folds == fold
                margins[held] = self._machine(basis[~held], labels[~held], weights[~held]).decision_function(
                    basis[held]
                )
        # Heavy weights make the penalty light.
        self.platt_ = LogisticRegression().fit(margins.reshape(len(labels), -1), labels, 100 * weights)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.platt_.predict_proba(self._margins(X))

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class KernelSvmRegressor(RegressorMixin, _KernelSvm):
    def fit(self, X: Any, y: Any, sample_weight: np.ndarray | None = None) -> Self:
        # The insensitive band is in standard deviations, so the outcome's unit does not matter.
        self.centre_, self.scale_ = np.mean(y), np.std(y) or 1.0
        machine = LinearSVR(C=self.C, epsilon=0.1, loss="squared_epsilon_insensitive", dual=False, tol=1e-3)
        self.machine_ = machine.fit(self._fit_basis(X), (y - self.centre_) / self.scale_, sample_weight)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.centre_ + self.scale_ * self._margins(X)
