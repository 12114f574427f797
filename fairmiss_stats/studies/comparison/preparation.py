"""A data set made ready for a comparison: complete rows, roles, folds, and the recipe of each mask."""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.base.errors import FairmissError, listed
from fairmiss_stats.base.limits import MAX_GROUPS, require_within
from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.data.clusters import read_clusters
from fairmiss_stats.data.covariates import has_infinity, why_uninformative
from fairmiss_stats.data.folds import assign_folds
from fairmiss_stats.data.labels import class_key
from fairmiss_stats.data.levels import as_levels
from fairmiss_stats.data.names import column_resolver, folded
from fairmiss_stats.data.outcomes import Outcome, read_outcome
from fairmiss_stats.data.unknown_levels import unknown_levels
from fairmiss_stats.missingness.ampute import choose_columns
from fairmiss_stats.missingness.logistic import term_column
from fairmiss_stats.missingness.structure import columns_from_edges, rows_at_levels
from fairmiss_stats.reading.mixed import band_notes, require_plain, with_bands
from fairmiss_stats.reading.presets import fill_roles
from fairmiss_stats.reading.source import Source, content_hash
from fairmiss_stats.studies.comparison.design import DatasetEntry

MOST_EMPTY = 0.39
_FEW_CASES = 100
_DRAWS_OF_FOLDS = 200


@dataclass(frozen=True, eq=False)
class Prepared:
    """`entry` has every role filled in and spelled as in `frame`, which holds the complete rows of the used columns.

    `clusters` numbers the rows' clusters from 0. Their column is not in `frame`, so nothing learns or stores it.
    """

    entry: DatasetEntry
    frame: pd.DataFrame
    outcome: np.ndarray
    groups: np.ndarray
    levels: tuple[str, ...]
    at_level: np.ndarray
    coding: Outcome
    clusters: np.ndarray | None

    @cached_property
    def data_hash(self) -> str:
        return content_hash(self.frame)

    @cached_property
    def fold_roles(self) -> list[Any]:
        """All that the folds depend on, but for the data, their number and the seed."""
        roles = [self.entry.outcome, self.entry.positive, self.entry.group]
        return roles if self.clusters is None else [*roles, content_hash(pd.DataFrame({"cluster": self.clusters}))]

    def draw_folds(self, n_folds: int, seed: int) -> np.ndarray:
        strata, seed = self.outcome * len(self.levels) + self.groups, derive_seed(seed, "folds")
        if self.clusters is None:
            return assign_folds(len(self.frame), n_folds, seed, strata=strata)
        # A cluster counts as its rarest kind of row, since those are what a fold could lack.
        rarity = np.bincount(strata).argsort(kind="stable").argsort()
        rarest = pd.Series(rarity[strata]).groupby(self.clusters).min().to_numpy()
        # With few clusters one draw may still leave a fold short. As in any stratification, only the strata decide.
        for draw in range(_DRAWS_OF_FOLDS):
            folds = assign_folds(len(rarest), n_folds, seed + draw, strata=rarest)[self.clusters]
            if np.count_nonzero(np.bincount(strata * n_folds + folds)) == 2 * len(self.levels) * n_folds:
                return folds
        raise FairmissError(
            f"No way was found to deal the clusters of {self.entry.cluster!r} ({len(rarest):,} in all) so that each of "
            f"{n_folds} folds has both classes of every level. Use fewer folds, or merge small levels with a `query`."
        )

    def column_sets(self, training: np.ndarray) -> tuple[list[str], list[str]]:
        """The related and predictive columns. Any that are not named are chosen on the training rows."""
        entry = self.entry
        rows = self.frame[training].assign(**{str(entry.outcome): self.outcome[training]})
        return choose_columns(
            rows, entry.group, entry.level, entry.outcome, entry.related, entry.predictive, entry.edges
        )


def prepare(entry: DatasetEntry, source: Source, n_folds: int) -> tuple[Prepared, pd.DataFrame, list[str]]:
    """The prepared data; the same columns with their real holes; and notes on what was left out."""
    table = source.full_frame
    notes = list(source.notes)
    if source.unmasked is not None:
        notes.append("The study draws its own masks, so it uses the full data behind this mask.")
    by_default = entry.features is None
    entry = _with_roles(entry, source, list(table.columns))
    require_plain(table, [entry.outcome, entry.group])
    table, banded = with_bands(table, entry.features or ())
    notes += band_notes(banded)
    features = _usable_features(entry, table, notes) if by_default else entry.features
    if not features:
        raise FairmissError("No column is left to learn from. Check `features`.")
    _check_mask_columns(entry, table.columns, features)

    group = table[entry.group]
    if found := unknown_levels(group, {folded(level) for level in entry.level}):
        notes.append(f"In {entry.group!r}, {listed(sorted(map(str, found)))} counts as an unknown group.")
    spelled = as_levels(group.mask(group.isin(found)))
    notes += spelled.notes
    table[entry.group] = pd.Categorical.from_codes(spelled.codes, pd.Index(spelled.names))
    holey = table.loc[:, table.columns.isin([entry.outcome, entry.group, *features])]
    complete = holey.notna().all(axis=1).to_numpy()
    frame = holey[complete].reset_index(drop=True)
    if not len(frame):
        raise FairmissError("No row is complete, and the study starts from complete rows. List fewer `features`.")
    if len(frame) < len(table):
        notes.append(f"Left out as incomplete: {len(table) - len(frame):,} of {len(table):,} rows.")
    if infinite := [name for name, column in frame.items() if has_infinity(column)]:
        raise FairmissError(f"There are infinite values in {listed(infinite)}. Make them finite or missing.")

    outcome = _two_classes(frame[entry.outcome], entry.positive)
    levels, groups = np.unique(frame[entry.group].astype(str).to_numpy(), return_inverse=True)
    require_within(len(levels), MAX_GROUPS, f"levels of {entry.group!r}", "Choose a coarser group.")
    if len(levels) < 2:
        raise FairmissError(f"The complete rows have one level of {entry.group!r}, so there are no groups to compare.")
    notes += _check_cases(levels, 2 * groups + outcome.values.astype(np.intp), n_folds)
    spellings = {folded(level): level for level in levels}
    at_level = rows_at_levels(frame[entry.group], [spellings.get(folded(level), level) for level in entry.level])
    level = tuple(levels[np.unique(groups[at_level])])
    entry = replace(entry, data=None, features=features, positive=outcome.positive_name, level=level)
    labels = outcome.values.astype(np.intp)
    clusters = None if entry.cluster is None else _cluster_codes(table[entry.cluster][complete], notes)
    return Prepared(entry, frame, labels, groups, tuple(levels), at_level, outcome, clusters), holey, notes


def uneven_folds(data: Prepared, folds: np.ndarray) -> list[str]:
    """Means over folds count each alike, and their intervals take the folds to be of one size."""
    sizes = np.bincount(folds)
    if data.clusters is None or sizes.max() <= 2 * sizes.min():
        return []
    return [
        f"Large clusters of {data.entry.cluster!r} make the folds uneven, from {sizes.min() / len(folds):.0%} to "
        f"{sizes.max() / len(folds):.0%} of the rows. Each fold counts alike, so the intervals over folds are rough."
    ]


def _cluster_codes(column: pd.Series, notes: list[str]) -> np.ndarray:
    clusters = read_clusters(column)
    if n_unknown := np.count_nonzero(clusters.codes < 0):
        raise FairmissError(
            f"The cluster {column.name!r} is missing in {n_unknown:,} rows, which could then be split from "
            "their own cluster. Fill it in, or leave those rows out with a `query`."
        )
    notes += clusters.notes
    return clusters.codes


def _check_cases(levels: np.ndarray, strata: np.ndarray, n_folds: int) -> list[str]:
    """Equalized odds needs both classes of every group in every fold."""
    cases = np.bincount(strata, minlength=2 * len(levels)).reshape(-1, 2)
    rarest, positive = divmod(int(cases.argmin()), 2)
    fewest = f"{levels[rarest]!r} has {cases.min()} {'positive' if positive else 'negative'} rows"
    if cases.min() < n_folds:
        raise FairmissError(
            f"The levels {listed(levels[cases.min(axis=1) < n_folds])} are too small for {n_folds} folds. Each "
            f"needs both classes of every level: {fewest}. Merge or leave out small levels with a `query`, such as "
            "SELECT * REPLACE (if(g = 'a', 'a', 'other') AS g) FROM data, or use fewer folds."
        )
    return [f"Level {fewest}, so the gaps are noisy, and too large on average."] if cases.min() < _FEW_CASES else []


def _usable_features(entry: DatasetEntry, table: pd.DataFrame, notes: list[str]) -> tuple[str, ...]:
    """The default features, less those of no use. A column that the entry names in any role stays."""
    named = {entry.group, *(entry.expected or ())}
    named.update(*(names for names in (entry.related, entry.predictive) if isinstance(names, tuple)))
    left_out = defaultdict(list)
    for name in entry.features or ():
        sparse = table[name].isna().mean() > MOST_EMPTY
        reason = f"over {MOST_EMPTY:.0%} empty" if sparse else why_uninformative(table[name])
        left_out[None if name in named else reason].append(name)
    kept = left_out.pop(None, [])
    notes += [f"Left out as {reason}: {listed(names)}." for reason, names in left_out.items()]
    return tuple(kept)


def _check_mask_columns(entry: DatasetEntry, columns: pd.Index, features: tuple[str, ...]) -> None:
    """Masks are drawn on the outcome, the group and the features, so `edges` and `coefficients` can use no other."""
    used = {"coefficients": [term_column(term, columns) for term in entry.coefficients or ()]}
    if entry.edges is not None:
        neighbours, parents = columns_from_edges(entry.edges, list(columns), entry.group, entry.outcome)
        used["edges"] = [*neighbours, *parents]
    for key, names in used.items():
        _require_features(key, names, entry.cluster, {entry.outcome, entry.group, *features})


def _require_features(key: str, names: Sequence[str], cluster: str | None, features: Container[Any]) -> None:
    if cluster in names:
        raise FairmissError(f"The cluster {cluster!r} cannot be in {key!r}. Leave it out.")
    if strays := [name for name in dict.fromkeys(names) if name not in features]:
        raise FairmissError(f"{key!r} names {listed(strays)}, which the learner never sees. Add it to `features`.")


def _two_classes(column: pd.Series, positive: Any) -> Outcome:
    if positive is None and not {class_key(value) for value in column.unique()} <= {"0", "1"}:
        raise FairmissError(
            f"Say which level of {column.name!r} is `positive`; it has {listed(sorted(map(str, column.unique())))}. "
            "To cut a number in two, use a `query`."
        )
    return read_outcome(column, [] if positive is None else [positive])


def _with_roles(entry: DatasetEntry, source: Source, columns: list[str]) -> DatasetEntry:
    filled = fill_roles(source.preset, entry.outcome or None, entry.group or None, entry.positive)
    roles = {"outcome": filled.outcome, "group": filled.group}
    for role, name in roles.items():
        if name is None:
            raise FairmissError(f"The key {role!r} is missing. Name its column.")
    resolve = column_resolver(columns)
    outcome, group = map(resolve, roles.values())
    if outcome == group:
        raise FairmissError(f"{outcome!r} cannot be both the outcome and the group.")
    cluster = None if entry.cluster is None else resolve(entry.cluster)
    if cluster in (outcome, group):
        raise FairmissError(f"{cluster!r} is the cluster, so it cannot be the outcome or the group too.")
    sets: dict[str, Any] = {
        key: tuple(map(resolve, names))
        for key in ("features", "related", "predictive", "expected")
        if isinstance(names := getattr(entry, key), tuple)
    }
    if "features" not in sets:
        usable = set(columns)
        if source.preset and filled.has_preset_outcome and not entry.query:
            usable = {*source.preset.features, source.preset.group, group}
        sets["features"] = tuple(name for name in columns if name in usable and name not in (outcome, cluster))
    for key, names in sets.items():
        if outcome in names:
            raise FairmissError(f"The outcome {outcome!r} cannot be in {key!r}. Leave it out.")
        if key != "features" and group in names:
            raise FairmissError(f"The group {group!r} cannot be in {key!r}. Leave it out.")
        _require_features(key, names, cluster, set(sets["features"]))
    name = entry.name or source.name
    return replace(entry, name=name, outcome=outcome, group=group, cluster=cluster, positive=filled.positive, **sets)
