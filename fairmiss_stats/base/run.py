"""The record of a finished job: all that the store keeps and all that a report may use."""

import platform
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import distributions
from typing import TYPE_CHECKING, Any, Literal

from fairmiss_stats.base.language import Language

if TYPE_CHECKING:
    import pandas as pd

_PACKAGES = (
    "fairmiss-stats",
    "duckdb",
    "numpy",
    "pandas",
    "scikit-learn",
    "scipy",
    "statsmodels",
    "xgboost",
)


def installed_versions() -> dict[str, str]:
    found = {name: package.version for name in _PACKAGES for package in distributions(name=name)}
    return {"python": platform.python_version(), **found}


@dataclass(frozen=True)
class Run:
    """`options` is what was asked and `facts` what was decided or found; both are plain JSON values."""

    kind: Literal["audit", "comparison", "simulation"]
    options: Mapping[str, Any]
    facts: Mapping[str, Any]
    tables: Mapping[str, pd.DataFrame]
    seed: int
    data_hash: str | None
    versions: Mapping[str, str] = field(default_factory=installed_versions)
    run_id: int | None = None

    @property
    def label(self) -> str | None:
        return self.options.get("label")

    @property
    def language(self) -> Language:
        """That in which its report gives advice."""
        return self.facts.get("language", "shell")
