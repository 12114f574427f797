"""A table with its roles, validated once."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.design_columns import read_design
from fairmiss_stats.auditing.design_options import REPLICATE_ROLE, design_roles, with_design_names_resolved
from fairmiss_stats.auditing.fairlearn_models import sensitive_columns
from fairmiss_stats.auditing.follow_up_columns import signs_of_censoring, written_later
from fairmiss_stats.auditing.given_model import model_features
from fairmiss_stats.auditing.label_options import check_label_options
from fairmiss_stats.auditing.odd_cells import with_mixed_columns_settled, without_unknown_levels
from fairmiss_stats.auditing.options import PROPENSITIES, AuditOptions
from fairmiss_stats.auditing.proxy_roles import probable_groups
from fairmiss_stats.base.errors import FairmissError, listed, unknown
from fairmiss_stats.data.codebook import with_plain_types
from fairmiss_stats.data.covariates import has_infinity, why_uninformative
from fairmiss_stats.data.design import Design
from fairmiss_stats.data.event_status import read_event_outcome
from fairmiss_stats.data.follow_up_times import horizon_notes
from fairmiss_stats.data.group_probabilities import PROBABILITY_ROLE, GroupProbabilities
from fairmiss_stats.data.groups import JOIN, Groups, assign_groups
from fairmiss_stats.data.labels import finite_numbers
from fairmiss_stats.data.names import as_list, column_resolver
from fairmiss_stats.data.outcomes import Outcome, no_outcome, read_outcome
from fairmiss_stats.data.withheld import withheld_columns
from fairmiss_stats.inference.estimate import Estimate
from fairmiss_stats.metrics import FAMILIES, Family, Role
from fairmiss_stats.reading.mixed import band_notes

_DESIGN_ROLES = ("weights", "strata", "cluster")
_LARGEST_TOLERANCE = 0.5
_TOO_EMPTY = "too many missing values"
_LEAST_COMPLETE, _OFTEN_MISSING = 0.5, 0.25


@dataclass(frozen=True)
class Table:
    """`options` names the frame's own columns. `roles` maps a column to its role, features aside.

    Where a group's level only says that it is not known, the frame has a hole, and `as_recorded` the column as it was.
    """

    frame: pd.DataFrame
    options: AuditOptions
    roles: dict[Any, str]
    outcome: Outcome
    groups: Groups
    design: Design
    features: list[Any]
    features_left_out: dict[str, str]
    known_propensities: np.ndarray | None
    as_recorded: dict[Any, pd.Series]
    banded: list[Any]
    probabilities: GroupProbabilities | None
    idle_columns: dict[str, str] = field(default_factory=dict)
    """Why each column that was dropped, when the rows became counts, is no covariate."""
    written_later: dict[Any, str] = field(default_factory=dict)
    """Why each column that restates the follow-up is by default neither a covariate nor a feature."""

    @cached_property
    def censoring_doubt(self) -> str | None:
        """Without --time: why the empty outcomes look censored."""
        if self.outcome.task != "classification" or self.outcome.follow_up is not None:
            return None
        others = [name for name in self.frame if name not in self.roles]
        return signs_of_censoring(self.frame, others, self.outcome.values)

    def doubting_censored(self, estimate: Estimate) -> Estimate:
        """Where the empty outcomes look censored, no estimator is right for a metric that needs the outcome."""
        if self.censoring_doubt is None:
            return estimate
        return estimate.doubted(np.array([Role.OUTCOME in metric.needs for metric in estimate.family.metrics]))

    @property
    def family(self) -> Family:
        return FAMILIES[self.outcome.task]

    @property
    def tolerance(self) -> float | None:
        return self.family.default_tolerance if self.options.tolerance is None else self.options.tolerance

    @property
    def value_range(self) -> tuple[float, float]:
        low, high = self.options.outcome_range or self.family.value_range
        return low, high

    @property
    def empty_features(self) -> dict[str, float]:
        shares = ((str(name), column) for name, column in self.frame.items())
        return {
            name: float(column.isna().mean())
            for name, column in shares
            if self.features_left_out.get(name) is _TOO_EMPTY
        }

    @property
    def notes(self) -> list[str]:
        return [
            *self.unknown_level_notes,
            *(note for part in self.groups.parts for note in part.notes),
            *self.design.notes,
            *horizon_notes(self.outcome.follow_up),
            *band_notes(self.banded),
            *(self.probabilities.notes if self.probabilities else ()),
        ]

    @property
    def unknown_level_notes(self) -> list[str]:
        blanked = {name: column[self.frame[name].isna()].dropna() for name, column in self.as_recorded.items()}
        return [
            f"In {str(name)!r}, {listed(sorted(map(str, cells.unique())))} counts as an unknown "
            "group. To audit it as a group of its own, name it with --keep-level."
            for name, cells in blanked.items()
        ]


def assign_roles(
    frame: pd.DataFrame, options: AuditOptions, unsliced: pd.DataFrame | None = None, design: Design | None = None
) -> Table:
    """`unsliced` holds the design columns of the whole sample, where `frame` is a part of it. `design` is that of
    these rows, where it has been read before.

    Counts are taken as they stand. `choose_tables` checks them first, and expands them where an audit needs rows.
    """
    if not len(frame):
        raise FairmissError("The table has no rows. Check the data, and --where.")
    _check_time_options(options)
    _require_outcome_or_decisions(frame, options)
    if not options.group and not options.group_probabilities:
        raise FairmissError(f"Name the group column with --group. The columns are {listed(frame.columns)}.")
    frame, options = with_plain_types(frame), with_names_resolved(frame, options)
    roles = _roles(options)
    frame, banded = with_mixed_columns_settled(frame, options, roles)
    if options.count is not None:
        design = Design.of_counts(frame[options.count].to_numpy())
    # What came from R goes by the numbers of these rows, and would not hold for a resample.
    design, options = design or read_design(frame, options, unsliced), replace(options, r_design=None)
    outcome = _outcome(frame, options)
    check_label_options(options, outcome)
    family = FAMILIES[outcome.task]
    if options.outcome_range is not None and np.isfinite(family.value_range).all():
        raise FairmissError("--outcome-range is for a numeric outcome, and this one has classes. Leave it out.")
    if family.proportions.all() and (tolerance := options.tolerance or 0) >= _LARGEST_TOLERANCE:
        raise FairmissError(
            f"A tolerance is a difference between two rates, under {_LARGEST_TOLERANCE:g}, and not a ratio such as "
            f"four-fifths or a percentage. For 5 percentage points give 0.05, not {tolerance:g}."
        )
    if (ends := options.outcome_range) and (strays := ((outcome.values < ends[0]) | (outcome.values > ends[1])).sum()):
        raise FairmissError(f"{strays:,} outcomes lie outside the stated range, {ends[0]:g} to {ends[1]:g}. Widen it.")
    frame, as_recorded = without_unknown_levels(frame, options)
    if options.group_probabilities:
        groups, probable = probable_groups(frame, options, family, design)
    else:
        columns = [frame[name] for name in options.group]
        groups, probable = assign_groups(columns, options.reference, options.cuts, design.counts), None
    later = _written_later(frame, options, roles, outcome)
    features, left_out = _features(frame, options, roles, later)
    propensities = _probabilities(frame, options)
    table = Table(
        frame, options, roles, outcome, groups, design, features, left_out, propensities, as_recorded, banded, probable
    )
    return replace(table, written_later=later)


def _check_time_options(options: AuditOptions) -> None:
    if options.time is None and options.horizon is None:
        return
    if options.time is None:
        raise FairmissError("--horizon needs --time, the column of each row's time to its event or to censoring.")
    if not options.horizon:
        raise FairmissError("--time needs a --horizon above 0: the time at which the outcome is judged, in its units.")
    if options.outcome is None:
        raise FairmissError("--time needs --outcome, the event's indicator: 0 or false where a row is censored.")
    unfit = {
        "The mi estimator": "mi" in options.estimators or options.completions is not None,
        "--propensity": options.propensity is not None,
        "--unseen-rate": options.unseen_rate is not None,
        "--group-probability": bool(options.group_probabilities),
    }
    for name in (name for name, given in unfit.items() if given):
        raise FairmissError(f"{name} takes no account of when a row was censored. With --time, leave it out.")


def _outcome(frame: pd.DataFrame, options: AuditOptions) -> Outcome:
    if options.outcome is None:
        return no_outcome(len(frame))
    if options.time is None or options.horizon is None:
        return read_outcome(frame[options.outcome], options.positive)
    if options.time in [*(options.features or ()), *(options.covariates or ())]:
        raise FairmissError(
            f"{str(options.time)!r} is the follow-up time, which is not known at baseline. It cannot be a feature or "
            "a covariate: name it only with --time."
        )
    return read_event_outcome(frame[options.outcome], frame[options.time], options.horizon, options.positive)


def _written_later(
    frame: pd.DataFrame, options: AuditOptions, roles: dict[Any, str], outcome: Outcome
) -> dict[Any, str]:
    if outcome.follow_up is None:
        return {}
    chosen = [*roles, *(options.features or ())]
    return written_later(frame, [name for name in frame if name not in chosen], outcome.follow_up)


def needed_columns(options: AuditOptions) -> list[Any] | None:
    """The columns to read; None for all, when some are to be chosen by default."""
    chooses_features = options.features is None and options.prediction is None
    by_pattern = len(options.replicate_weights or ()) == 1
    if by_pattern or options.covariates is None or chooses_features or not _has_subject(options) or not options.group:
        return None
    return list(dict.fromkeys([*_roles(options), *(options.features or ()), *options.covariates, *as_list(options.by)]))


def _has_subject(options: AuditOptions) -> bool:
    return any(each is not None for each in (options.outcome, options.prediction, options.model))


def _require_outcome_or_decisions(frame: pd.DataFrame, options: AuditOptions) -> None:
    if _has_subject(options):
        return
    need = "Name the outcome column" if options.learner is None else "A learner needs an outcome to learn. Name it"
    raise FairmissError(
        f"{need} with --outcome; or, to audit decisions or scores alone, name their column with --prediction. "
        f"The columns are {listed(frame.columns)}."
    )


def _propensity_column(options: AuditOptions) -> str | None:
    given = options.propensity
    return given if isinstance(given, str) and given not in PROPENSITIES else None


def with_names_resolved(frame: pd.DataFrame, options: AuditOptions) -> AuditOptions:
    resolve = column_resolver(frame.columns)

    def find(name: Any) -> Any:
        if np.ndim(name):
            raise FairmissError("A role is given by the name of a column, not by its values. Add them to the table.")
        return None if name is None else resolve(name)

    changes: dict[str, Any] = {role: find(getattr(options, role)) for role in ("outcome", "prediction", *_DESIGN_ROLES)}
    changes |= {role: find(getattr(options, role)) for role in ("count", "baseline", "time", "id", "cost", "by")}
    features = options.features
    if features is None and options.model is not None:
        features = model_features(options.model)
    for role, names in (("group", options.group), ("features", features), ("covariates", options.covariates)):
        changes[role] = None if names is None else list(dict.fromkeys(map(find, names)))
    changes["group_probabilities"] = {level: find(name) for level, name in options.group_probabilities.items()}
    changes["cuts"] = {find(name): points for name, points in options.cuts.items()}
    if strays := [name for name in changes["cuts"] if name not in changes["group"]]:
        raise FairmissError(f"Only a group column can be cut, and {listed(strays)} is not one. Add it with --group.")
    # To name a level as the reference is to say that it is a group.
    in_reference = (part for each in as_list(options.reference) for part in str(each).split(JOIN))
    changes["keep_levels"] = [*options.keep_levels, *in_reference]
    if _propensity_column(options):
        try:
            changes["propensity"] = find(options.propensity)
        except FairmissError:
            raise unknown("propensity model or column", options.propensity, [*PROPENSITIES, *frame.columns]) from None
    return with_design_names_resolved(replace(options, **changes), frame.columns)


def _roles(options: AuditOptions) -> dict[Any, str]:
    named = [("outcome", options.outcome), ("prediction", options.prediction), ("count", options.count)]
    named += [*(("group", name) for name in options.group), ("propensity", _propensity_column(options))]
    named += [("baseline", options.baseline), ("time", options.time)]
    named += [(PROBABILITY_ROLE, name) for name in options.group_probabilities.values()]
    named += [(REPLICATE_ROLE, name) for name in options.replicate_weights or ()]
    roles: dict[Any, str] = {}
    for role, name in named:
        if name is not None and roles.setdefault(name, role) != role:
            raise FairmissError(f"{str(name)!r} is both the {roles[name]} and the {role}. Give each its own column.")
    # A design column may have another role too: samples are often stratified by the group.
    shared = ("id", "cost", *_DESIGN_ROLES)
    design = design_roles(options)
    design |= {getattr(options, role): role for role in shared if getattr(options, role) is not None}
    return roles | {name: role for name, role in design.items() if name not in roles}


def _features(
    frame: pd.DataFrame, options: AuditOptions, roles: dict[Any, str], later: dict[Any, str]
) -> tuple[list[Any], dict[str, str]]:
    features = [*(options.features or ()), *sensitive_columns(options)]
    for name in features:
        if roles.get(name) in ("outcome", "prediction"):
            raise FairmissError(f"{str(name)!r} is the {roles[name]}, so it cannot be a feature. Leave it out.")
    if options.prediction is not None:
        return features, {}
    withheld = dict.fromkeys(withheld_columns(frame) if options.model is None else (), "withheld by the mask")
    if options.features is None:
        reasons = {
            name: why_uninformative(frame[name]) or later.get(name) for name in frame.columns if name not in roles
        }
        reasons |= dict.fromkeys(_too_empty(frame[[name for name, why in reasons.items() if not why]]), _TOO_EMPTY)
    else:
        reasons = dict.fromkeys(features)
    reasons |= {name: why for name, why in withheld.items() if name in reasons}
    features = [name for name, why in reasons.items() if not why]
    if not features:
        raise FairmissError("No column can serve as a feature. Name some with --features, or give --prediction.")
    if infinite := [name for name in features if has_infinity(frame[name])]:
        raise FairmissError(f"The feature {listed(infinite)} has infinite values. Mend them, or use --na inf.")
    return features, {str(name): why for name, why in reasons.items() if why}


def _too_empty(features: pd.DataFrame) -> list[Any]:
    """A learner trains on complete rows. So where the features that are often missing would cost it most of the
    rows, it does without them, unless they are all that it has."""
    holes = features.isna()
    often = holes.loc[:, holes.mean() > _OFTEN_MISSING]
    # The all but empty ones go first, since the rest may then be affordable.
    for names in ([], list(often.columns[often.mean() > _LEAST_COMPLETE]), list(often.columns)):
        if (~often.drop(columns=names).any(axis=1)).mean() >= _LEAST_COMPLETE:
            break
    return names if len(names) < features.shape[1] else []


def _probabilities(frame: pd.DataFrame, options: AuditOptions) -> np.ndarray | None:
    given: Any = options.propensity
    if name := _propensity_column(options):
        given = frame[name]
    elif isinstance(given, str | None) or hasattr(given, "fit"):
        return None
    if np.shape(given) != (len(frame),):
        raise FairmissError("A propensity is a model's name, a classifier, a column, or one probability for each row.")
    probabilities = finite_numbers(pd.Series(given, name=name or "propensity"), "known probability")
    if bad := np.count_nonzero(~((probabilities >= 0) & (probabilities <= 1))):
        raise FairmissError(f"Known propensities must be from 0 to 1, but {bad:,} are missing or outside that range.")
    return probabilities
