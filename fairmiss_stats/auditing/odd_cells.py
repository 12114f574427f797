"""Cells that are not what their column holds: words among measurements, and "Unknown" among groups."""

from typing import Any

import pandas as pd

from fairmiss_stats.auditing.options import AuditOptions
from fairmiss_stats.data.names import folded
from fairmiss_stats.data.unknown_levels import unknown_levels
from fairmiss_stats.reading.mixed import require_plain, with_bands


def without_unknown_levels(frame: pd.DataFrame, options: AuditOptions) -> tuple[pd.DataFrame, dict[Any, pd.Series]]:
    kept, as_recorded = {folded(level) for level in options.keep_levels}, {}
    frame = frame.copy(deep=False)
    for name in options.group:
        if found := unknown_levels(frame[name], kept):
            as_recorded[name] = frame[name]
            frame[name] = frame[name].mask(frame[name].isin(found))
    return frame, as_recorded


def with_mixed_columns_settled(
    frame: pd.DataFrame, options: AuditOptions, roles: dict[Any, str]
) -> tuple[pd.DataFrame, list[Any]]:
    """Words among measurements are refused in a role, and banded in a feature or covariate of our own models."""
    require_plain(frame, [name for name, role in roles.items() if role not in ("strata", "cluster", "id")])
    if options.completions is not None:
        return frame, []  # they must go on matching the data
    is_own_model = options.model is None and isinstance(options.learner, str | None)
    theirs = () if is_own_model else options.features or frame.columns
    frame, banded = with_bands(frame, [name for name in frame.columns if name not in roles and name not in theirs])
    require_plain(
        frame, [name for name in (*(options.features or ()), *(options.covariates or ())) if name not in theirs]
    )
    return frame, banded
