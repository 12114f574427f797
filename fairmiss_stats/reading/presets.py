"""The roles that come with a built-in data set, and how they fill in those that a user left out."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from fairmiss_stats.data.names import as_list, folded


@dataclass(frozen=True)
class Preset:
    outcome: str
    positive: str
    group: str
    features: tuple[str, ...]
    credit: str


@dataclass(frozen=True)
class FilledRoles:
    """Each role as it was given, else the preset's, else None."""

    outcome: Any
    group: Any
    positive: Any
    has_preset_outcome: bool = False
    preset_features: tuple[str, ...] = ()

    def features_without(self, taken: Iterable[Any]) -> list[str]:
        """The preset's features, less the outcome and the columns that have another role."""
        names = {folded(name) for name in (self.outcome, *taken)}
        return [name for name in self.preset_features if folded(name) not in names]


def fill_roles(preset: Preset | None, outcome: Any, group: Any, positive: Any = None) -> FilledRoles:
    """The preset's positive class goes only with its own outcome."""
    if preset is None:
        return FilledRoles(outcome, group, positive)
    has_preset_outcome = outcome is None or folded(outcome) == preset.outcome
    return FilledRoles(
        outcome=preset.outcome if outcome is None else outcome,
        group=preset.group if group is None else group,
        positive=preset.positive if has_preset_outcome and not as_list(positive) else positive,
        has_preset_outcome=has_preset_outcome,
        preset_features=preset.features,
    )
