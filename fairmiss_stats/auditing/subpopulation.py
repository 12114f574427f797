"""A target on some of its rows. The predictions, groups and reference stay those of the whole audit.

The models of missingness are fitted anew on these rows alone, so nothing that varies between slices can bias them.
Sampling units with none of the rows still count in the variance, as in a subpopulation analysis.

A slice can be too small to show what the whole sample does. So a column that was derived from a missing value is no
covariate here either, and where the whole sample leaves open how values went missing, so does the slice.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fairmiss_stats.auditing.predictions import Predictions
from fairmiss_stats.auditing.roles import Table
from fairmiss_stats.auditing.score_target import ScoreTarget
from fairmiss_stats.auditing.target import Target
from fairmiss_stats.data.groups import Groups
from fairmiss_stats.data.outcomes import Outcome
from fairmiss_stats.inference.estimate import Estimate, Status


@dataclass(frozen=True, eq=False, kw_only=True)
class _Subpopulation(Target):
    whole: Target

    @cached_property
    def scores(self) -> ScoreTarget | None:
        if self.whole.scores is None:
            return None
        return _OfScores(self.name, self.table, self.splits, of_classes=self, whole=self.whole.scores)

    def _computed(self, estimator: str) -> Estimate:
        return super()._computed(estimator).doubted(self.whole.estimate(estimator).status == Status.AMBIGUOUS)


@dataclass(frozen=True, eq=False, kw_only=True)
class _OfScores(_Subpopulation, ScoreTarget):
    """The same, for the metrics of its score."""


def target_on(whole: Target, rows: np.ndarray) -> Target:
    table, derived = whole.table, whole.fit.adjustment.derived if whole.adjusted else {}
    needed = [*table.roles, *table.features]
    columns = [name for name in table.frame if name in needed or str(name) not in derived]
    splits = [_predictions_on(each, rows) for each in whole.splits]
    return _Subpopulation(whole.name, _table_on(table, rows, columns), splits, whole=whole)


def _table_on(table: Table, rows: np.ndarray, columns: list[Any]) -> Table:
    """A baseline is not compared here, and would get a median of its own. So it is a covariate like any column."""
    known = table.known_propensities
    return replace(
        table,
        frame=table.frame.iloc[rows][columns].reset_index(drop=True),
        options=replace(table.options, baseline=None),
        roles={name: role for name, role in table.roles.items() if role != "baseline"},
        outcome=_outcome_on(table.outcome, rows),
        groups=_groups_on(table.groups, rows),
        design=table.design.on(rows),
        known_propensities=None if known is None else known[rows],
        as_recorded={name: column.iloc[rows].reset_index(drop=True) for name, column in table.as_recorded.items()},
    )


def _outcome_on(outcome: Outcome, rows: np.ndarray) -> Outcome:
    if (follow_up := outcome.follow_up) is not None:
        follow_up = replace(follow_up, full_times=follow_up.full_times[rows], full_ends=follow_up.full_ends[rows])
    return replace(outcome, values=outcome.values[rows], follow_up=follow_up)


def _groups_on(groups: Groups, rows: np.ndarray) -> Groups:
    parts = tuple(replace(part, codes=part.codes[rows]) for part in groups.parts)
    return replace(groups, codes=groups.codes[rows], parts=parts)


def _predictions_on(predictions: Predictions, rows: np.ndarray) -> Predictions:
    scorer = predictions.scorer
    return replace(
        predictions,
        by_target={name: values[rows] for name, values in predictions.by_target.items()},
        scores={name: values[rows] for name, values in predictions.scores.items()},
        features_known=predictions.features_known[rows],
        scorer=None if scorer is None else replace(scorer, folds=scorer.folds[rows]),
    )
