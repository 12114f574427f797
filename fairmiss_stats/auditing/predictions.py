"""Each target's predictions: from a column, a fitted model, or a learner scored out of fold."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.given_model import read_model
from fairmiss_stats.auditing.label_options import positive_levels
from fairmiss_stats.auditing.options import MEDIAN
from fairmiss_stats.auditing.roles import Table
from fairmiss_stats.auditing.scorer import Scorer
from fairmiss_stats.auditing.slips import find_slips
from fairmiss_stats.auditing.training import learner_rule, trained_scorer
from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.data.codebook import is_numeric
from fairmiss_stats.data.folds import assign_folds
from fairmiss_stats.data.labels import finite_numbers
from fairmiss_stats.data.prediction_rules import ByLevel, ByThreshold, Rule, choose_rule, median_rule, require_median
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
    rule: Rule
    scorer: Scorer | None = None
    imputer: str | None = None
    notes: tuple[str, ...] = ()
    slips: tuple[str, ...] = ()

    @property
    def threshold(self) -> float | None:
        return self.rule.threshold if isinstance(self.rule, ByThreshold) else None

    @property
    def level_names(self) -> tuple[str | None, str | None]:
        """The levels that are positive, as in "Medium or High", and the others. None for scores."""
        return (self.rule.positive_name, self.rule.negative_name) if isinstance(self.rule, ByLevel) else (None, None)

    def on(self, table: Table, rows: np.ndarray) -> "Predictions":
        """The same model's `complete_data` predictions for a table that holds these rows, with other holes."""
        if self.scorer is None:
            return _from_column(table, self.rule)
        scorer, known = replace(self.scorer, folds=self.scorer.folds[rows]), _features_known(table)
        values = np.where(known, self.by_target[COMPLETE_DATA][rows], np.nan)
        new = np.flatnonzero(known & ~self.features_known[rows])
        values[new] = scorer.predict_filled(table.frame, new, {})
        return replace(self, by_target={COMPLETE_DATA: values}, features_known=known, scorer=scorer)


def predict_in_splits(table: Table) -> list[Predictions]:
    """How a learner's rows fall into folds moves its gaps, so where it is cheap the split is repeated."""
    n_splits = min(_ROWS_IN_ALL_SPLITS // len(table.frame), _MOST_SPLITS)
    learns = table.options.prediction is None and table.options.model is None
    first = predict(table)
    others = range(1, n_splits) if learns and n_splits >= _FEWEST_SPLITS else ()
    return [first, *(_from_scorer(table, split, first.rule) for split in others)]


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


def predict(table: Table) -> Predictions:
    return _from_scorer(table) if table.options.prediction is None else _from_column(table, column_rule(table))


def column_rule(table: Table) -> Rule:
    options, column = table.options, table.frame[table.options.prediction]
    if options.threshold == MEDIAN:
        require_median(column, table.outcome, options.lower_is_positive)
        return median_rule(finite_numbers(column, "prediction"), table.design.weights, options.lower_is_positive)
    threshold = None if options.threshold is None else float(options.threshold)
    return choose_rule(column, table.outcome, threshold, options.lower_is_positive, positive_levels(options))


def _from_column(table: Table, rule: Rule) -> Predictions:
    values, known = rule.apply(table.frame[table.options.prediction]), _features_known(table)
    return Predictions(_targets(values, known), known, rule, slips=find_slips(table, values, rule))


def _from_scorer(table: Table, split: int = 0, first_rule: Rule | None = None) -> Predictions:
    """A learner's later splits keep the rule of its first, so that an audit has one median."""
    frame, options, known = table.frame, table.options, _features_known(table)
    labelled = known & ~np.isnan(table.outcome.values)
    strata = np.where(labelled, table.outcome.values if table.family.n_classes else 0, 2)
    seed = derive_seed(options.seed, "learner folds") + split
    folds = assign_folds(len(frame), FOLDS, seed, strata=strata.astype(np.int8), clusters=table.design.clusters)
    if options.model is None:
        rule, imputer = first_rule or learner_rule(table), options.imputer or DEFAULT_IMPUTER
        scorer = trained_scorer(table, labelled, folds).read_by(rule)
    else:
        output, rule = read_model(options, table.outcome, frame[table.features])
        scorer, imputer = Scorer(table.features, folds, (output,)).read_by(rule), options.imputer or "none"
    values, notes = np.full(len(frame), np.nan), []
    values[known] = scorer.predict(frame.loc[known, table.features], np.flatnonzero(known))
    try:
        values[~known] = _deployed(table, scorer, np.flatnonzero(~known), imputer)
    except ModelError:
        if imputer != "none":
            raise
        notes.append("The model cannot score rows with holes, so there is no deployed target. Give it an imputer=.")
    if options.threshold == MEDIAN and first_rule is None:
        rule = median_rule(values, table.design.weights, options.lower_is_positive)
        values, scorer = rule.apply(pd.Series(values)), scorer.read_by(rule)
    slips = () if split else find_slips(table, values, rule)
    return Predictions(_targets(values, known), known, rule, scorer, imputer, tuple(notes), slips)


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
