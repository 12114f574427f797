"""Each target's predictions: from a column, a fitted model, or a learner scored out of fold."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.given_model import model_scorer
from fairmiss_stats.auditing.label_options import positive_levels
from fairmiss_stats.auditing.options import MEDIAN
from fairmiss_stats.auditing.roles import Table
from fairmiss_stats.auditing.scorer import Scorer
from fairmiss_stats.auditing.slips import find_slips, flags_one_class
from fairmiss_stats.auditing.training import learner_gives_probabilities, learner_rule, trained_scorer
from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.data.codebook import is_numeric
from fairmiss_stats.data.folds import assign_folds
from fairmiss_stats.data.labels import exceeds_two_values, finite_numbers
from fairmiss_stats.data.prediction_rules import (
    ByLevel,
    ByThreshold,
    Rule,
    choose_rule,
    is_plain_score,
    median_rule,
    require_median,
    require_scores,
)
from fairmiss_stats.imputers.registry import make_imputer
from fairmiss_stats.learners.given import ModelError
from fairmiss_stats.learners.models import scoring_method
from fairmiss_stats.metrics.confusion import PROBABILITY_THRESHOLD
from fairmiss_stats.metrics.scores import Scale

COMPLETE_DATA, DEPLOYED = "complete_data", "deployed"
FOLDS = 5
DEFAULT_IMPUTER = "mean-mode"
_LEAST_MARGIN = 1e-12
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
    scores: dict[str, np.ndarray] = field(default_factory=dict)
    scale: Scale | None = None
    """With `scores`, by target, where there is a score and an outcome of classes."""
    flags_one_class: bool = False
    """Whether that is the slip."""
    has_classes: bool = True
    """False for a score with no threshold. It is cut at its median for the models of `aipw`, and for nothing else."""

    @property
    def threshold(self) -> float | None:
        return self.rule.threshold if isinstance(self.rule, ByThreshold) and self.has_classes else None

    @property
    def level_names(self) -> tuple[str | None, str | None]:
        """The levels that are positive, as in "Medium or High", and the others. None for scores."""
        return (self.rule.positive_name, self.rule.negative_name) if isinstance(self.rule, ByLevel) else (None, None)

    def evaluate_filled(self, frame: pd.DataFrame, rows: np.ndarray, donors: Mapping[Any, np.ndarray]) -> np.ndarray:
        """As the scorer's, with the scores turned our way."""
        assert self.scorer is not None
        values, scores = self.scorer.evaluate_filled(frame, rows, donors)
        return np.stack([values, scores if self.scale is None else self.scale.turned(scores)])

    def on(self, table: Table, rows: np.ndarray) -> Predictions:
        """The same model's `complete_data` predictions for a table that holds these rows, with other holes."""
        if self.scorer is None:
            return _from_column(table, self.rule)
        scorer, known = replace(self.scorer, folds=self.scorer.folds[rows]), _features_known(table)
        values = np.where(known, self.by_target[COMPLETE_DATA][rows], np.nan)
        new = np.flatnonzero(known & ~self.features_known[rows])
        values[new] = scorer.predict_filled(table.frame, new, {})
        return replace(
            self, by_target={COMPLETE_DATA: values}, features_known=known, scorer=scorer, scores={}, scale=None
        )


def predict_in_splits(table: Table) -> list[Predictions]:
    """How a learner's rows fall into folds moves its gaps, so where it is cheap the split is repeated."""
    n_splits = min(_ROWS_IN_ALL_SPLITS // len(table.frame), _MOST_SPLITS)
    learns = table.options.prediction is None and table.options.model is None
    first = predict(table)
    others = range(1, n_splits) if learns and n_splits >= _FEWEST_SPLITS else ()
    return [first, *(_from_scorer(table, split, first.rule) for split in others)]


def rough_outputs(table: Table, predictions: Predictions) -> np.ndarray:
    """Predictions and scores for every row: the deployed ones, or else those after the simplest fill. A wholly empty
    feature leaves NaN."""
    target = DEPLOYED if DEPLOYED in predictions.by_target else COMPLETE_DATA
    found = np.stack(np.broadcast_arrays(predictions.by_target[target], predictions.scores.get(target, np.nan)))
    scorable = all(table.frame[name].count() for name in table.features)
    if predictions.scorer is not None and scorable and len(rows := np.flatnonzero(np.isnan(found[0]))):
        donors = {
            name: np.where(table.frame[name].notna().to_numpy()[rows], rows, _typical_row(table.frame[name]))
            for name in table.features
        }
        found[:, rows] = predictions.evaluate_filled(table.frame, rows, donors)
    return found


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
    if _has_no_threshold(table):
        require_scores(column, table.outcome, options.lower_is_positive)
        return median_rule(finite_numbers(column, "prediction"), table.design.weights, options.lower_is_positive)
    if options.threshold == MEDIAN:
        require_median(column, table.outcome, options.lower_is_positive)
        return median_rule(finite_numbers(column, "prediction"), table.design.weights, options.lower_is_positive)
    threshold = None if options.threshold is None else float(options.threshold)
    return choose_rule(column, table.outcome, threshold, options.lower_is_positive, positive_levels(options))


def _has_no_threshold(table: Table) -> bool:
    options, column = table.options, table.frame[table.options.prediction]
    if options.threshold is not None or options.predicted_positive or table.outcome.task != "classification":
        return False
    return is_plain_score(column) and len(table.outcome.classes) <= 2


def _from_column(table: Table, rule: Rule) -> Predictions:
    column = table.frame[table.options.prediction]
    values, known = rule.apply(column), _features_known(table)
    made = Predictions(_targets(values, known), known, rule, slips=find_slips(table, values, rule))
    if not isinstance(rule, ByThreshold) or not exceeds_two_values(column):
        return made
    made = _with_scores(
        table, replace(made, has_classes=not _has_no_threshold(table)), finite_numbers(column, "prediction")
    )
    return replace(made, slips=()) if made.flags_one_class and not made.has_classes else made


def _with_scores(table: Table, made: Predictions, scores: np.ndarray, may_be_probabilities: bool = True) -> Predictions:
    if table.outcome.task != "classification" or np.isnan(scores).all():
        return made
    values, threshold = [*made.by_target.values()][-1], made.threshold
    is_probability = may_be_probabilities and bool(np.nanmin(scores) >= 0 and np.nanmax(scores) <= 1)
    # A model that decides for itself has a threshold only if its decisions are those of the usual one.
    against = np.where(values == 1, scores < PROBABILITY_THRESHOLD, scores > PROBABILITY_THRESHOLD)
    if threshold is None and is_probability and not against.any():
        threshold = PROBABILITY_THRESHOLD
    # Rounded probabilities of 0 and 1 go halfway to the nearest other one.
    distances = np.minimum(scores, 1 - scores)
    margin = max(np.min(distances, where=distances > 0, initial=0.5) / 2, _LEAST_MARGIN)
    scale = Scale(is_probability, bool(table.options.lower_is_positive), threshold, margin)
    one_class = bool(made.slips) and flags_one_class(table, values, made.rule)
    if one_class:
        # The score's own metrics stand, unless it shows a slip once it is cut where both classes occur.
        rule = median_rule(scores, table.design.weights, table.options.lower_is_positive)
        halves = rule.apply(pd.Series(scores))
        if not flags_one_class(table, halves, rule) and (slips := find_slips(table, halves, rule)):
            made, one_class = replace(made, slips=(*made.slips, *slips)), False
    return replace(
        made, scores=_targets(scale.turned(scores), made.features_known), scale=scale, flags_one_class=one_class
    )


def _from_scorer(table: Table, split: int = 0, first_rule: Rule | None = None) -> Predictions:
    """A learner's later splits keep the rule of its first, so that an audit has one median."""
    frame, options, known = table.frame, table.options, _features_known(table)
    labelled = known & ~np.isnan(table.outcome.values)
    strata = np.where(labelled, table.outcome.values if table.family.n_classes else 0, 2)
    seed = derive_seed(options.seed, "learner folds") + split
    folds = assign_folds(len(frame), FOLDS, seed, strata=strata.astype(np.int8), clusters=table.design.clusters)
    if options.model is None:
        rule, imputer = first_rule or learner_rule(table), options.imputer or DEFAULT_IMPUTER
        scorer, probabilities = (
            replace(trained_scorer(table, labelled, folds), rule=rule),
            learner_gives_probabilities(table),
        )
    else:
        scorer, imputer = model_scorer(options, table.outcome, frame[table.features], folds), options.imputer or "none"
        probabilities = scoring_method(options.model) != "decision_function"
    if table.outcome.task != "classification":
        scorer = replace(scorer, scoring=())
    found, notes = np.full((2, len(frame)), np.nan), []
    found[:, known] = scorer.evaluate(frame.loc[known, table.features], np.flatnonzero(known))
    try:
        found[:, ~known] = _deployed(table, scorer, np.flatnonzero(~known), imputer)
    except ModelError:
        if imputer != "none":
            raise
        notes.append("The model cannot score rows with holes, so there is no deployed target. Give it an imputer=.")
    values, scores = found
    if not np.isnan(scores[known]).all():
        # A class that goes with no score is only what a comparison with NaN gave.
        values[~known & np.isnan(scores)] = np.nan
    if options.threshold == MEDIAN and first_rule is None:
        scorer = replace(scorer, rule=median_rule(values, table.design.weights, options.lower_is_positive))
        values = scorer.rule.apply(pd.Series(values))
    slips = () if split else find_slips(table, values, scorer.rule)
    made = Predictions(_targets(values, known), known, scorer.rule, scorer, imputer, tuple(notes), slips)
    return _with_scores(table, made, scores, probabilities)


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
        return np.empty((2, 0))
    return scorer.evaluate(pd.concat(filled).sort_index(), rows)
