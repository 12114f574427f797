"""Each target's predictions: from a column, a fitted model, or a learner scored out of fold."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.given_model import model_predictions
from fairmiss_stats.auditing.roles import Table
from fairmiss_stats.auditing.scorer import Scorer
from fairmiss_stats.auditing.slips import find_slips
from fairmiss_stats.auditing.training import learner_threshold, trained_scorer
from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.data.codebook import is_numeric
from fairmiss_stats.data.folds import assign_folds
from fairmiss_stats.data.labels import read_prediction
from fairmiss_stats.imputers.registry import make_imputer
from fairmiss_stats.learners.given import ModelError

COMPLETE_DATA, DEPLOYED = "complete_data", "deployed"
FOLDS = 5
DEFAULT_IMPUTER = "mean-mode"
_MOST_SPLITS, _FEWEST_SPLITS, _ROWS_IN_ALL_SPLITS = 5, 3, 30_000


@dataclass(frozen=True)
class Predictions:
    """`by_target` has `deployed` only where some row with a missing feature has a prediction."""

    by_target: dict[str, np.ndarray]
    features_known: np.ndarray
    threshold: float | None
    scorer: Scorer | None = None
    imputer: str | None = None
    notes: tuple[str, ...] = ()
    slips: tuple[str, ...] = ()

    def on(self, table: Table, rows: np.ndarray) -> "Predictions":
        """The same model's `complete_data` predictions for a table that holds these rows, with other holes."""
        if self.scorer is None:
            return predict(table)
        scorer, known = replace(self.scorer, folds=self.scorer.folds[rows]), _features_known(table)
        values = np.where(known, self.by_target[COMPLETE_DATA][rows], np.nan)
        new = np.flatnonzero(known & ~self.features_known[rows])
        values[new] = scorer.predict_filled(table.frame, new, {})
        return replace(self, by_target={COMPLETE_DATA: values}, features_known=known, scorer=scorer)


def predict_in_splits(table: Table) -> list[Predictions]:
    """How a learner's rows fall into folds moves its gaps, so where it is cheap the split is repeated."""
    n_splits = min(_ROWS_IN_ALL_SPLITS // len(table.frame), _MOST_SPLITS)
    learns = table.options.prediction is None and table.options.model is None
    return [predict(table, split) for split in range(n_splits if learns and n_splits >= _FEWEST_SPLITS else 1)]


def rough_predictions(table: Table, predictions: Predictions) -> np.ndarray:
    """For every row: the deployed ones, or else those after the simplest fill. A wholly empty feature leaves NaN."""
    values = predictions.by_target.get(DEPLOYED, predictions.by_target[COMPLETE_DATA]).copy()
    scorable = all(table.frame[name].count() for name in table.features)
    if predictions.scorer is not None and scorable and len(rows := np.flatnonzero(np.isnan(values))):
        donors = {
            name: np.where(table.frame[name].notna().to_numpy()[rows], rows, _typical_row(table.frame[name]))
            for name in table.features
        }
        values[rows] = predictions.scorer.predict_filled(table.frame, rows, donors)
    return values


def _typical_row(column: pd.Series) -> int:
    """One that holds the median, or the commonest level."""
    seen = column.reset_index(drop=True).dropna()
    return (
        seen.sort_values().index[len(seen) // 2] if is_numeric(seen) else seen.eq(seen.value_counts().index[0]).idxmax()
    )


def _features_known(table: Table) -> np.ndarray:
    return table.frame[table.features].notna().all(axis=1).to_numpy()


def predict(table: Table, split: int = 0) -> Predictions:
    frame, options = table.frame, table.options
    known = _features_known(table)
    if options.prediction is not None:
        values, threshold = read_prediction(
            frame[options.prediction], table.outcome, options.threshold, options.lower_is_positive
        )
        return Predictions(_targets(values, known), known, threshold, slips=find_slips(table, values, threshold))

    if options.threshold is not None:
        if table.family.default_threshold is None:
            raise FairmissError("The outcome is numeric, so --threshold does not apply. Leave it out.")
        if options.model is None and not 0 < options.threshold < 1:
            raise FairmissError("A learner's threshold is a probability. Give one between 0 and 1.")
    labelled = known & ~np.isnan(table.outcome.values)
    strata = np.where(labelled, table.outcome.values if table.family.n_classes else 0, 2)
    seed = derive_seed(options.seed, "learner folds") + split
    folds = assign_folds(len(frame), FOLDS, seed, strata=strata.astype(np.int8), clusters=table.design.clusters)
    if options.model is None:
        threshold = learner_threshold(table)
        scorer, imputer = trained_scorer(table, labelled, folds, threshold), options.imputer or DEFAULT_IMPUTER
    else:
        threshold, imputer = options.threshold, options.imputer or "none"
        scorer = Scorer(table.features, folds, (partial(model_predictions, options, table.outcome),))
    values, notes = np.full(len(frame), np.nan), []
    values[known] = scorer.predict(frame.loc[known, table.features], np.flatnonzero(known))
    try:
        values[~known] = _deployed(table, scorer, np.flatnonzero(~known), imputer)
    except ModelError:
        if imputer != "none":
            raise
        notes.append("The model cannot score rows with holes, so there is no deployed target. Give it an imputer=.")
    slips = () if split else find_slips(table, values, threshold)
    return Predictions(_targets(values, known), known, threshold, scorer, imputer, tuple(notes), slips)


def _targets(values: np.ndarray, features_known: np.ndarray) -> dict[str, np.ndarray]:
    if np.isnan(values[~features_known]).all():
        return {COMPLETE_DATA: values}
    return {COMPLETE_DATA: np.where(features_known, values, np.nan), DEPLOYED: values}


def _deployed(table: Table, scorer: Scorer, rows: np.ndarray, imputer: str) -> np.ndarray:
    """Scores incomplete rows after an imputer that was fitted on the other folds, and never saw the outcome."""
    recorded = {name: table.as_recorded.get(name, table.frame[name]).array for name in scorer.columns}
    features, filled, order = pd.DataFrame(recorded, copy=False), [], []
    for fold in np.unique(scorer.folds[rows]):
        fitted = make_imputer(imputer, derive_seed(table.options.seed, "imputer", int(fold)))
        order.append(rows[scorer.folds[rows] == fold])
        filled.append(fitted.fit(features[scorer.folds != fold]).transform(features.iloc[order[-1]]))
    if not filled:
        return np.empty(0)
    return scorer.predict(pd.concat(filled).sort_index(), rows)
