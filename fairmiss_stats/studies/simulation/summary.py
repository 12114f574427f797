"""How estimators did over their replicates, with Monte Carlo standard errors."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

SETTING = ("experiment", "mechanism", "scoring", "distance", "ratio", "size", "estimator")
GAP = ("metric", "level", "reference")
_MEANS = ("n_rows", "n_usable", "truth_error", "floor", "upper_bound", "reference_rate", "true_reference_rate")


def performance(replicates: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """Over the replicates that gave an estimate. One of those without an interval did not cover."""
    estimate, truth, low, high = (replicates[name] for name in ("estimate", "truth", "conf_low", "conf_high"))
    error = estimate - truth
    measures = {
        "bias": error,
        "mean_absolute_error": error.abs(),
        "unsigned_error": (estimate.abs() - truth.abs()).abs(),
        "coverage": truth.between(low, high).astype(float).where(error.notna()),
        "width": (high - low).where(error.notna()),
    }
    grouped = _grouped(replicates, keys, measures | {"truth": truth})
    counts = grouped["bias"].count()
    columns = {"n_replicates": counts, "n_undefined": grouped.size() - counts, "truth": grouped["truth"].mean()}
    for name in measures:
        columns |= {name: grouped[name].mean(), f"{name}_mcse": grouped[name].sem()}
    return pd.DataFrame(columns).reset_index()


def summarise(replicates: pd.DataFrame) -> dict[str, pd.DataFrame]:
    keys, truth = [*SETTING, *GAP], replicates["truth"]
    error, radius = (replicates["estimate"] - truth).abs(), replicates["upper_bound"]
    low, high = replicates["fixed_model_low"], replicates["fixed_model_high"]
    means = {name: replicates[name] for name in _MEANS} | {
        "upper_bound_coverage": (error <= radius).astype(float).where((error + radius).notna()),
        "fixed_model_radius": (high - low) / 2,
        "fixed_model_coverage": truth.between(low, high).astype(float).where((truth + low + high).notna()),
    }
    # Estimators share their samples, so a paired difference has far less noise than either error.
    sample = [replicates[name] for name in (*keys, "replicate") if name != "estimator"]
    means["excess_error"] = error - error.groupby(sample, dropna=False).transform("first", skipna=False)
    grouped = _grouped(replicates, keys, means | {"error": error})
    beside = grouped[list(means)].mean().assign(excess_error_mcse=grouped["excess_error"].sem())
    beside = beside.assign(error_p05=grouped["error"].quantile(0.05), error_p95=grouped["error"].quantile(0.95))
    table = pd.concat([performance(replicates, keys), beside.reset_index(drop=True)], axis=1)
    return {"performance": table, "slopes": _slopes(table)}


def _grouped(
    replicates: pd.DataFrame, keys: Sequence[str], columns: dict[str, pd.Series]
) -> pd.api.typing.DataFrameGroupBy:
    return replicates[list(keys)].assign(**columns).groupby(list(keys), sort=False, dropna=False)


def _slopes(table: pd.DataFrame) -> pd.DataFrame:
    """Least squares of log mean absolute error on log size. Sizes are drawn independently, so their errors add."""
    keys = [name for name in (*SETTING, *GAP) if name != "size"]
    rows = []
    for values, sweep in table[table["mean_absolute_error"] > 0].groupby(keys, sort=False, dropna=False):
        if len(sweep) > 1:
            centred = np.log(sweep["size"].to_numpy(float))
            centred -= centred.mean()
            contrast, errors = centred / (centred @ centred), sweep["mean_absolute_error"].to_numpy()
            spread = np.linalg.norm(contrast * sweep["mean_absolute_error_mcse"].to_numpy() / errors)
            rows.append((*values, contrast @ np.log(errors), spread))
    types = table[keys].dtypes.to_dict() | {"slope": float, "slope_mcse": float}
    return pd.DataFrame(rows, columns=list(types)).astype(types)
