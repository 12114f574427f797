"""One cell: mask, impute, intervene, and count each group's right and wrong predictions on the test rows."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.data.codebook import as_numbers, is_numeric
from fairmiss_stats.imputers.registry import make_imputer
from fairmiss_stats.interventions.augmentation import fit_augmented
from fairmiss_stats.interventions.classifier import as_features
from fairmiss_stats.interventions.expected import Expected
from fairmiss_stats.interventions.pattern_thresholds import PatternThresholds
from fairmiss_stats.interventions.postprocessing import fit_postprocessor
from fairmiss_stats.learners.fitting import fit_learner
from fairmiss_stats.metrics import CONFUSION
from fairmiss_stats.studies.comparison.planning import Material
from fairmiss_stats.studies.runner import Cell, Context

IMPUTATION_ERRORS = ("imputation_nrmse", "imputation_error_rate")
_HOLEY_ROW_WEIGHT = 2.0

Predict = Callable[[pd.DataFrame], np.ndarray]


def run_cell(cell: Cell, context: Context) -> dict[str, Any]:
    """Groups x confusion counts, and groups x `IMPUTATION_ERRORS`; or why the intervention does not apply."""
    spec = cell.spec
    if spec["intervention"] == "eo-postprocess" and spec["withheld"]:
        return {"not_applicable": "Not applicable: eo-postprocess needs the group at prediction time."}
    split = context.once("split", lambda: _Split(context, spec))
    predict = split.model(spec["intervention"], spec)
    test, errors = context.once(("test", spec["test"]), lambda: split.imputed_test(spec["test"]))
    data = split.data
    outcome, groups = data.outcome[split.test], data.groups[split.test]
    totals = CONFUSION.totals(outcome, predict(test), groups, len(data.levels))
    return {"totals": totals.astype(int), "errors": errors}


class _Split:
    """What a batch shares: one fold's masked training rows, their imputer, and the models fitted on them.

    Seeds depend on the fold alone, so methods differ by what they do and not by their luck.
    """

    def __init__(self, context: Context, spec: Mapping[str, Any]) -> None:
        self.context = context
        self.material: Material = context.payload
        self.data = self.material.data
        self.withheld = spec["withheld"]
        self.test = self.material.folds == spec["fold"]
        self.seed = partial(derive_seed, spec["seed"], spec["fold"])
        entry = self.data.entry
        visible = [name for name in entry.features or () if not (self.withheld and name == entry.group)]
        self.features = as_features(self.data.frame[visible])
        self.train = self._masked(spec["train"], ~self.test)
        self.outcome, self.groups = self.data.outcome[~self.test], self.data.groups[~self.test]
        # Where the group is withheld, no intervention may know who is at the level.
        self.at_level = None if self.withheld else self.data.at_level[~self.test]
        self.imputer = make_imputer(spec["imputer"], self.seed("imputer"))

    def imputed_train(self) -> pd.DataFrame:
        return self.context.once("imputer", lambda: self.imputer.fit_transform(self.train))

    def imputed_test(self, mask: str | None) -> tuple[pd.DataFrame, np.ndarray]:
        self.imputed_train()
        masked = self._masked(mask, self.test)
        imputed = masked if mask is None else self.imputer.transform(masked)
        return imputed, self._imputation_errors(masked, imputed)

    def model(self, intervention: str, spec: Mapping[str, Any]) -> Predict:
        expected = spec.get("expected")
        learner = self.material.learners[spec["learner"]]
        key = (intervention, spec["learner"], str(expected))
        return self.context.once(key, lambda: self._fit(intervention, learner, expected, spec["learner"]))

    def _fit(self, intervention: str, learner: Any, expected: Any, learner_key: str) -> Predict:
        seed = self.seed("learner")
        if intervention == "pattern-thresholds":
            model = PatternThresholds(learner, expected, random_state=seed)
            return model.fit(
                self.train, self.outcome, sensitive_features=None if self.withheld else self.groups
            ).predict
        imputed = self.imputed_train()
        if intervention == "mra":
            together = Expected.of(self.train, [name for names in expected for name in names], None)
            options = {"imputer": self.imputer, "imputed": imputed, "donors": self.at_level, "seed": seed}
            return fit_augmented(learner, self.train, self.outcome, together, **options).predict
        fit = partial(fit_learner, learner, imputed, self.outcome, task="classification", seed=seed)
        if intervention == "reweight":
            doubled = self.train.isna().any(axis=1).to_numpy() & (True if self.at_level is None else self.at_level)
            return fit(sample_weight=np.where(doubled, _HOLEY_ROW_WEIGHT, 1.0)).predict
        plain = self.context.once(("plain", learner_key), fit)
        if intervention == "none":
            return plain.predict
        optimizer = fit_postprocessor(learner, imputed, self.outcome, self.groups, seed)
        options = {"sensitive_features": self.data.groups[self.test], "random_state": self.seed("postprocess")}
        return lambda test: np.asarray(optimizer.predict(plain.score(test)[:, None], **options))

    def _masked(self, mask: str | None, rows: np.ndarray) -> pd.DataFrame:
        masked = self.features if mask is None else self.material.masks[mask].apply(self.features)
        return masked[rows].reset_index(drop=True)

    def _imputation_errors(self, masked: pd.DataFrame, imputed: pd.DataFrame) -> np.ndarray:
        """By group: the RMSE of filled numbers, in standard deviations, and the share of wrongly filled categories."""
        n_groups, groups = len(self.data.levels), self.data.groups[self.test]
        sums, counts = np.zeros((2, n_groups, 2))
        for name in masked.columns[masked.isna().any()]:
            filled = (masked[name].isna() & imputed[name].notna()).to_numpy()
            column = self.features[name]
            truth, guess = column[self.test][filled], imputed[name][filled]
            if numeric := is_numeric(column):
                losses = ((as_numbers(guess) - as_numbers(truth)) / (as_numbers(column).std() or 1.0)) ** 2
            else:
                losses = guess.to_numpy() != truth.to_numpy()
            sums[:, int(not numeric)] += np.bincount(groups[filled], losses, n_groups)
            counts[:, int(not numeric)] += np.bincount(groups[filled], minlength=n_groups)
        return np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0) ** [0.5, 1]
