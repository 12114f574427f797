"""Completed samples for `mi`, drawn within groups and classes so that every effect may differ by them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.adjustment import PREDICTED
from fairmiss_stats.auditing.fit import Fit
from fairmiss_stats.auditing.options import AuditOptions
from fairmiss_stats.auditing.other_model import OtherModel
from fairmiss_stats.auditing.predictions import COMPLETE_DATA
from fairmiss_stats.auditing.scorer import Scorer
from fairmiss_stats.base.progress import progress
from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.data.codebook import as_numbers
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.metrics import Role
from fairmiss_stats.nuisance.ridge import logit

TRACE_COLUMNS = ["stratum", "column", "chain", "iteration", "mean", "sd"]
_OUTCOME, _GROUP, _ERROR = "(outcome)", "(group)", "(absolute error)"
_SCORE, _BASELINE = "(its score)", "(baseline)"
_LOG_ODDS = "(log odds of being seen)"
_ROLES = (_GROUP, _OUTCOME, PREDICTED)
_POOLED = "all rows"
_FEWEST_ROWS = 30
_ROWS_PER_COLUMN = 3
_LEAST_PROBABILITY = 1e-6


class Completed(NamedTuple):
    sample: Sample
    baseline: np.ndarray | None = None
    """Its scores, or else its classes or values, where any were drawn."""


def draw_samples(
    fit: Fit, scorer: Scorer | None, chains: np.ndarray
) -> tuple[Iterator[Completed], pd.DataFrame, tuple[str, ...]]:
    """The samples, their traces, and notes. With a `scorer`, predictions are made from the completed features."""
    options, sample = fit.table.options, fit.sample
    seed = derive_seed(options.seed, "mi", fit.target, int(chains[0]))
    frame = _with_roles(_predictors(fit), sample)
    lacking = [name for name in _ROLES if frame[name].hasnans]
    # A column of scores is drawn in place of its classes. Outcomes drawn from the classes alone would lower the AUC.
    draws_scores = bool(sample.scored) and options.prediction is not None and PREDICTED in lacking
    first = frame if scorer is None and not draws_scores else frame.drop(columns=PREDICTED)
    first = first.assign(**{_SCORE: _for_drawing(sample.scores)}) if draws_scores else first
    completions, traces = _complete(first, sample, options, len(chains), seed)

    def samples() -> Iterator[Completed]:
        for at, filled in enumerate(progress(completions, "Pooling", len(chains))):
            each = _as_sample(sample, filled)
            each = each if scorer is None else rescored(each, scorer, filled)
            if draws_scores:
                scores = _as_scores(filled[_SCORE], sample.scores)
                classes = fit.predictions.rule.apply(pd.Series(sample.scale.turned(scores)))
                each = replace(each, prediction=np.where(sample.seen(Role.PREDICTION), sample.prediction, classes))
                each = each.with_scores(scores)
            # Rows cannot be split by a role that has holes, nor by a prediction that is not made yet. So where there
            # are several such, each is drawn once more, now that the others are complete.
            for name in [name for name in lacking if name in first] if len(lacking) > 1 else []:
                again = _with_roles(filled, each).assign(**{name: frame[name]})
                (redrawn,), _ = _complete(again, sample, options, 1, derive_seed(seed, at, name))
                each = _as_sample(each, redrawn)
            if each.scored and np.isnan(each.scores).any():
                with_score = _with_roles(filled, each).assign(**{_SCORE: each.scores})
                (drawn,), _ = _complete(with_score, sample, options, 1, derive_seed(seed, at, _SCORE))
                each = each.with_scores(as_numbers(drawn[_SCORE]))
            yield Completed(each, _drawn_baseline(fit.other_model, filled))

    pooled = sample.grouped.all() and (traces["stratum"] == _POOLED).any()
    note = "Groups with few complete rows were imputed from one model of all rows, with the group in it."
    return samples(), traces.assign(chain=traces["chain"] + chains[0]), (note,) if pooled else ()


def _for_drawing(scores: np.ndarray) -> np.ndarray:
    """Probabilities as log odds, on which the imputation models are nearer to linear."""
    return logit(scores, _LEAST_PROBABILITY) if np.nanmin(scores) >= 0 and np.nanmax(scores) <= 1 else scores


def _as_scores(drawn: pd.Series, scores: np.ndarray) -> np.ndarray:
    """Undoes `_for_drawing`. A donor's score comes back exactly, so it keeps its side of the threshold."""
    seen = np.unique(scores[~np.isnan(scores)])
    return np.where(np.isnan(scores), np.interp(as_numbers(drawn), _for_drawing(seen), seen), scores)


def _drawn_baseline(other: OtherModel | None, filled: pd.DataFrame) -> np.ndarray | None:
    if other is None or _BASELINE not in filled:
        return None
    return as_numbers(filled[_BASELINE]) if other.scores is None else _as_scores(filled[_BASELINE], other.scores)


def rescored(sample: Sample, scorer: Scorer, features: pd.DataFrame) -> Sample:
    rows, values = np.flatnonzero(np.isnan(sample.prediction)), sample.prediction.copy()
    values[rows], new_scores = scorer.evaluate(features.iloc[rows], rows)
    if sample.scored:
        scores = sample.scores.copy()
        scores[rows] = sample.scale.turned(new_scores)
        sample = sample.with_scores(scores)
    return replace(sample, prediction=values)


def _complete(
    frame: pd.DataFrame, sample: Sample, options: AuditOptions, m: int, seed: int
) -> tuple[Iterator[pd.DataFrame], pd.DataFrame]:
    """Each incomplete row is drawn in the finest stratum that has enough complete rows."""
    from fairmiss_stats.imputers.multiple import complete

    if not sample.family.n_classes and PREDICTED in frame:
        error = (frame[_OUTCOME] - frame[PREDICTED]).abs()
        frame = frame if error.hasnans else frame.assign(**{_ERROR: error})
    whole = frame.notna().all(axis=1).to_numpy()
    enough = max(_FEWEST_ROWS, _ROWS_PER_COLUMN * min(frame.shape[1], 20))
    parts: list[tuple[np.ndarray, np.ndarray, Sequence[pd.DataFrame]]] = []
    traces, waiting = [], ~whole
    for label, rows, final in _strata(sample, frame):
        wanted = waiting[rows]
        if wanted.any() and (final or whole[rows].sum() >= enough):
            # Named by position, so that renaming a level changes no draw.
            own_seed = derive_seed(seed, int(rows[0]), len(rows))
            stratum = frame.iloc[rows]
            stratum = stratum.drop(columns=[name for name in _ROLES if name in frame and _is_constant(stratum[name])])
            always = (*_ROLES, _ERROR, _LOG_ODDS, _SCORE, _BASELINE)
            drawn = complete(stratum, m=m, engine=options.engine, seed=own_seed, always=always)
            parts.append((rows[wanted], wanted, drawn.frames))
            traces.append(drawn.traces.assign(stratum=label))
            waiting[rows] = False
    order = np.argsort(np.concatenate([np.flatnonzero(whole), *(rows for rows, _, _ in parts)]))
    pieces = (
        [frame[whole], *(_merged(frame.iloc[rows], frames[at][wanted]) for rows, wanted, frames in parts)]
        for at in range(m)
    )
    filled = (pd.concat(each).iloc[order].drop(columns=_ERROR, errors="ignore") for each in pieces)
    return filled, pd.concat(traces)[TRACE_COLUMNS]


def _is_constant(column: pd.Series) -> bool:
    return not column.hasnans and column.nunique() == 1


def _merged(original: pd.DataFrame, filled: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([filled, original.drop(columns=filled.columns)], axis=1)[original.columns]


def _predictors(fit: Fit) -> pd.DataFrame:
    """The covariates of the default, and its first propensity. That brings in the curves, interactions and sites which
    bear on being seen, and which a linear imputation model would miss (Little and An 2004)."""
    table = fit.table
    features = table.features if fit.target == COMPLETE_DATA else []
    taken = {*map(str, features), *(f"{name} is missing" for name in features)}
    columns: dict[Any, Any] = {
        each.name: pd.Categorical(each.values) if each.n_levels else each.values
        for each in fit.adjustment.covariates
        if each.role is None and each.name not in taken
    }
    if (other := fit.other_model) is not None:
        # Whatever the covariates: outcomes that were drawn without the baseline would make it seem worse than it is.
        own = other.covariates(table.family.n_classes)
        for name in (*(each.name for each in own), f"{other.name} is missing"):
            columns.pop(name, None)
        if other.seen.all():
            columns |= {each.name: pd.Categorical(each.values) if each.n_levels else each.values for each in own}
        elif other.scores is not None:
            columns[_BASELINE] = _for_drawing(other.scores)
        else:
            columns[_BASELINE] = pd.Categorical(other.values, [0.0, 1.0]) if table.family.n_classes else other.values
    columns |= {name: table.frame[name].array for name in features}
    staged = {stage.name for stage in fit.adjustment.stages}
    columns |= {name: table.frame[name].array for name in fit.adjustment.columns if str(name) in staged}
    # A propensity that knows the baseline only where it is seen would mislead the draws of the rest.
    as_seen = other is not None and any(each.name == f"{other.name} is missing" for each in fit.adjustment.covariates)
    if fit.main.adjusts("aipw") and fit.plan.features is None and not as_seen:
        propensity = fit.main.propensity("aipw")
        hazards = (
            h for step, h in zip(propensity.steps, propensity.hazards, strict=True) if not step.stage.whole_clusters
        )
        if (hazard := next(hazards, None)) is not None:
            columns[_LOG_ODDS] = logit(hazard, 0.01)
    return pd.DataFrame(columns, index=pd.RangeIndex(len(table.frame)))


def _with_roles(frame: pd.DataFrame, sample: Sample) -> pd.DataFrame:
    def coded(values: np.ndarray) -> Any:
        if not sample.family.n_classes:
            return values
        return pd.Categorical.from_codes(np.nan_to_num(values, nan=-1).astype(np.int8), [0, 1])

    groups = pd.Categorical.from_codes(sample.groups.codes, range(len(sample.groups)))
    return frame.assign(**{_OUTCOME: coded(sample.outcome), _GROUP: groups, PREDICTED: coded(sample.prediction)})


def _strata(sample: Sample, frame: pd.DataFrame) -> Iterator[tuple[str, np.ndarray, bool]]:
    """From the finest to the coarsest."""
    classes = {"classification": [_OUTCOME, PREDICTED], "selection": [PREDICTED], "regression": []}[sample.family.task]
    splits = [name for name in (_GROUP, *classes) if name in frame and not frame[name].hasnans]
    for depth in range(len(splits), 0, -1):
        for values, rows in frame.groupby(splits[:depth], observed=True).indices.items():
            pairs = zip(splits, np.atleast_1d(values), strict=False)
            words = [sample.groups.names[at] if name == _GROUP else f"{name[1:-1]} {at}" for name, at in pairs]
            yield ", ".join(words), rows, False
    yield _POOLED, np.arange(len(frame)), True


def _as_sample(sample: Sample, filled: pd.DataFrame) -> Sample:
    def numbers(name: str, known: np.ndarray) -> np.ndarray:
        return as_numbers(filled[name]) if name in filled else known

    groups = replace(sample.groups, codes=numbers(_GROUP, sample.groups.codes).astype(np.intp))
    outcome, prediction = numbers(_OUTCOME, sample.outcome), numbers(PREDICTED, sample.prediction)
    return replace(sample, outcome=outcome, prediction=prediction, groups=groups)
