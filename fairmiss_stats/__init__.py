"""Is a model fair in the whole population, and could the missing data overturn that?"""

from importlib import import_module
from typing import Any

# Resolved on first use, so that importing the package loads no heavy library.
_HOMES = {
    "FairmissError": "base.errors",
    "FairmissWarning": "base.errors",
    "GateError": "api.gate",
    "audit": "api.auditing",
    "Audit": "api.auditing",
    "read": "api.sources",
    "query": "api.stored",
    "load_run": "api.stored",
    "ampute": "api.masking",
    "Mask": "missingness.mask",
    "impute": "api.imputing",
    "MeanModeImputer": "imputers.mean_mode",
    "KnnImputer": "imputers.knn",
    "MiceImputer": "imputers.chained",
    "MissForestImputer": "imputers.forest",
    "RMiceImputer": "imputers.r_mice",
    "MissingnessAugmenter": "interventions.augmentation",
    "PatternThresholds": "interventions.pattern_thresholds",
    "compare": "api.comparing",
    "rank": "api.ranking",
    "simulate": "api.simulating",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("fairmiss-stats")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
