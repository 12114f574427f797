"""The `mi` estimator: impute, score again where the model is at hand, and pool."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.completion import TRACE_COLUMNS, Completed, draw_samples, rescored
from fairmiss_stats.auditing.fit import Fit
from fairmiss_stats.auditing.predictions import COMPLETE_DATA, Predictions
from fairmiss_stats.auditing.roles import Table, assign_roles
from fairmiss_stats.auditing.scorer import Scorer
from fairmiss_stats.base.errors import FairmissError, listed
from fairmiss_stats.data.codebook import as_numbers, is_numeric, with_plain_types
from fairmiss_stats.data.labels import class_key, finite_numbers
from fairmiss_stats.data.prediction_rules import ByLevel
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.inference.contrasts import Difference
from fairmiss_stats.inference.estimate import Estimate
from fairmiss_stats.inference.estimators import complete_case
from fairmiss_stats.inference.pooling import Pooled, pool, pool_estimates, with_gravest_status
from fairmiss_stats.inference.score_estimates import plain_weighing, score_estimate

_ROUNDING = 1e-6
"""What a number may lose on its way through a text file or single precision."""


@dataclass(frozen=True)
class Imputed:
    estimate: Estimate
    scores: Estimate | None
    """The metrics of the score, if there is one."""
    rates: Pooled
    gaps: Pooled
    traces: pd.DataFrame
    notes: tuple[str, ...]
    completed: list[Completed]
    """Kept only where there is a baseline, to be judged on the same samples."""


def impute_and_pool(fits: Sequence[Fit]) -> Imputed:
    """The imputations are shared out among a learner's splits, so the variance between them counts the folds too."""
    options = fits[0].table.options
    m = options.imputations if options.completions is None else len(options.completions)
    if m < 2:
        raise FairmissError("Pooling needs at least two completed tables.")
    estimates: list[Estimate] = []
    of_scores: list[Estimate] = []
    traces: list[pd.DataFrame] = []
    notes: list[str] = []
    kept: list[Completed] = []
    for fit, chains in zip(fits, np.array_split(np.arange(m), min(m, len(fits))), strict=False):
        rescores = fit.target == COMPLETE_DATA and not fit.predictions.features_known.all()
        scorer = fit.predictions.scorer if rescores else None
        if options.completions is None:
            completed, traced, said = draw_samples(fit, scorer, chains)
            traces.append(traced)
            notes += said
        else:
            frames = [options.completions[at] for at in chains.tolist()]
            completed = map(Completed, _given(fit.table, fit.sample, fit.predictions, scorer, frames))
        for sample, baseline in completed:
            if options.baseline is not None:
                kept.append(Completed(sample, baseline))
            estimates.append(complete_case(sample))
            of_scores += [score_estimate(plain_weighing(sample))] if sample.scored else []
    total = pooled_like(estimates, fits[0].estimate("aipw"))
    scores = pooled_like(of_scores, fits[0].score_estimate("aipw")) if of_scores else None
    draws = np.where(np.isnan(total.values), np.nan, [each.values for each in estimates])
    within, df = (np.mean([getattr(each, name) for each in estimates], axis=0) for name in ("covariance", "df"))
    gap = Difference.from_reference(fits[0].sample.groups)
    rates = pool(draws, np.einsum("ggm->gm", within), df)
    gaps = pool(gap.of(draws), gap.variances(within), np.minimum(*gap.sides(df)))
    all_traces = pd.concat(traces or [pd.DataFrame(columns=TRACE_COLUMNS)])
    return Imputed(total, scores, rates, gaps, all_traces, tuple(notes), kept)


def pooled_like(estimates: Sequence[Estimate], weighted: Estimate) -> Estimate:
    """Imputation cannot see where no usable row speaks for the rest, so it takes its overlap from the weights."""
    taken = {
        name: getattr(weighted, name) for name in ("sizes", "unvaried", "unseen_shift", "unseen_variance", "slack")
    }
    return replace(with_gravest_status(pool_estimates(estimates), weighted), **taken)


def _given(
    table: Table, sample: Sample, predictions: Predictions, scorer: Scorer | None, frames: Sequence[pd.DataFrame]
) -> Iterator[Sample]:
    """Tables that the user completed, such as those of a mice `mids`."""
    options, rule = replace(table.options, positive=list(table.outcome.positive), reference=None), predictions.rule
    for frame in frames:
        if len(frame) != len(table.frame):
            raise FairmissError("Each completed table must have the rows of the data, in the same order.")
        _refuse_contradictions(table, with_plain_types(frame))
        filled, prediction = assign_roles(frame, options, design=table.design), sample.prediction
        if options.prediction is not None:
            if (np.isnan(prediction) & table.frame[options.prediction].notna()).any():
                raise FairmissError(
                    "Some predictions were made from incomplete features, and the completed tables cannot say what "
                    "they would have been. Pass the model, or leave out features."
                )
            column = filled.frame[options.prediction]
            if isinstance(rule, ByLevel) and not rule.foresees(column):
                raise FairmissError(
                    f"A completed table gives {str(options.prediction)!r} values that are none of its levels. Impute "
                    "it as a category."
                )
            prediction = rule.apply(column)
        each = replace(sample, outcome=filled.outcome.values, prediction=prediction)
        if sample.scored and options.prediction is not None:
            each = each.with_scores(sample.scale.turned(finite_numbers(column, "prediction")))
        if filled.groups.names == sample.groups.names:
            each = replace(each, groups=replace(sample.groups, codes=filled.groups.codes))
        lacking = np.isnan(each.outcome) | ~each.grouped
        if (lacking | (frame[table.features].isna().any(axis=1) if scorer else np.isnan(prediction))).any():
            raise FairmissError("A completed table still lacks an outcome, prediction, feature or group. Impute those.")
        yield each if scorer is None else rescored(each, scorer, frame)


def _refuse_contradictions(table: Table, completed: pd.DataFrame) -> None:
    """Rows are matched by position, and only the observed cells can show that they are the same rows."""
    shared = table.frame.columns.intersection(completed.columns)
    differing = {name: _differs(table.frame[name], completed[name]) for name in shared}
    if names := [name for name, differs in differing.items() if differs.any()]:
        n_rows = np.count_nonzero(np.any(list(differing.values()), axis=0))
        raise FairmissError(
            f"A completed table contradicts the observed values of {listed(names)} in {n_rows:,} of "
            f"{len(completed):,} rows. It must have the rows of the data in the same order, with only the holes filled."
        )


def _differs(observed: pd.Series, completed: pd.Series) -> np.ndarray:
    """Where both have a value and those are not the same, however each is stored."""
    differs = observed.notna().to_numpy() & completed.notna().to_numpy()
    if is_numeric(observed) and is_numeric(completed):
        return differs & ~np.isclose(as_numbers(observed), as_numbers(completed), rtol=_ROUNDING, atol=0)
    ours, theirs = (column.astype(str).to_numpy() for column in (observed, completed))
    differs &= ours != theirs
    pairs = zip(ours[differs], theirs[differs], strict=True)
    differs[differs] = [class_key(one) not in ("", class_key(other)) for one, other in pairs]
    return differs
