"""Tables of how estimators did, each figure with its Monte Carlo standard error."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from fairmiss_stats.report.document import Span, Table, Text
from fairmiss_stats.report.words import decimals_for, number, percent, significant

SWEEPS = ("distance", "ratio", "size")
FACTORS = ("mechanism", "scoring", "metric", "level", *SWEEPS, "estimator")
MCSE = "Monte Carlo standard errors are in brackets."
_HEADERS = {"level": "Group"}


def varying(rows: pd.DataFrame, *but: str) -> list[str]:
    """The factors that tell these rows apart."""
    return [name for name in FACTORS if name in rows and name not in but and rows[name].nunique() > 1]


def records(rows: pd.DataFrame) -> list[Any]:
    return list(rows.itertuples())


def shown(factor: str, value: Any) -> str:
    return f"{value:,.10g}" if factor in SWEEPS else value.replace("_", " ") if factor == "scoring" else value


def label(row: Any, factors: Sequence[str]) -> str:
    return ", ".join(f"{name} " * (name in SWEEPS) + shown(name, getattr(row, name)) for name in factors)


def with_mcse(row: Any, name: str, decimals: int) -> Text:
    value, error = getattr(row, name), getattr(row, f"{name}_mcse")
    if name == "coverage":
        text, spread = percent(value, 0), number(100 * error, 1)
    else:
        text, spread = number(value, decimals, signed=name == "bias"), number(error, decimals)
    return text if pd.isna(error) else [text, Span(f" ({spread})", "muted")]


def performance_table(rows: pd.DataFrame, caption: str = "") -> Table:
    keys, decimals = _keys(rows), _decimals(rows)
    measures = {"bias": "Bias", "mean_absolute_error": "Mean abs. error", "coverage": "Coverage", "width": "Width"}
    lacking = ["n_undefined"] * bool(rows["n_undefined"].any())
    body = [
        [
            *_cells(row, keys),
            number(row.truth, decimals, signed=True),
            *(with_mcse(row, name, decimals) for name in measures),
            *(number(row.n_undefined, 0) for _ in lacking),
        ]
        for row in records(rows)
    ]
    header = [*_header(keys), "True gap", *measures.values(), *("No estimate" for _ in lacking)]
    return Table(header, body, f"{caption} {MCSE}".strip(), "l" * len(keys) + "r")


def errors_by_mechanism(rows: pd.DataFrame) -> Table:
    """The layout and the measure of Table 1 in Zhang and Long (2021), turned on its side."""
    keys, decimals = varying(rows, "mechanism") or ["estimator"], _decimals(rows)
    body = []
    for _, same in rows.groupby(keys, sort=False):
        each = records(same)
        body.append([*_cells(each[0], keys), *(with_mcse(row, "unsigned_error", decimals) for row in each)])
    caption = f"Mean error of the absolute gap, by mechanism and weight, as Zhang and Long measure it. {MCSE}"
    return Table([*_header(keys), *rows["mechanism"].unique()], body, caption, "l" * len(keys) + "r")


def bounds_table(rows: pd.DataFrame) -> Table:
    """Only the bounds that some estimator has."""
    each = records(rows)
    columns = [
        ("5th pct.", [significant(row.error_p05) for row in each]),
        ("95th pct.", [significant(row.error_p95) for row in each]),
    ]
    caption = ["Percentiles of the absolute error."]
    if rows["floor"].notna().any():
        columns.insert(0, ("Floor", [significant(row.floor) for row in each]))
        caption.append("The floor is the mean of Zhang and Long's lower bound on the error.")
    if rows["fixed_model_radius"].notna().any():
        columns.append(("Fixed model", [significant(row.fixed_model_radius) for row in each]))
        columns.append(("Held", [percent(row.fixed_model_coverage) for row in each]))
        caption.append(
            "Fixed model is the mean radius of a bound that assumes right weights, and a model that did not train on "
            "the rows. Held is how often the error was within a bound."
        )
    if rows["upper_bound"].notna().any():
        empty = [" (says nothing)" * (row.metric == "accuracy" and row.upper_bound >= 1) for row in each]
        columns.append(
            ("Upper bound", [significant(row.upper_bound) + note for row, note in zip(each, empty, strict=True)])
        )
        columns.append(("Held", [percent(row.upper_bound_coverage) for row in each]))
        caption.append("The upper bound is the mean radius of the uniform bound, from the model's pseudo-dimension.")
    if rows["fixed_model_radius"].isna().any() and rows["fixed_model_radius"].notna().any():
        caption.append("The bounds are for weighted means, not aipw or mi.")
    keys = _keys(rows)
    body = [[*_cells(row, keys), *(cells[index] for _, cells in columns)] for index, row in enumerate(each)]
    return Table([*_header(keys), *(name for name, _ in columns)], body, " ".join(caption), "l" * len(keys) + "r")


def rates_table(rows: pd.DataFrame) -> Table:
    keys = _keys(rows)
    body = [
        [
            *_cells(row, keys),
            number(row.n_usable, 0),
            *map(significant, (row.reference_rate, row.true_reference_rate)),
        ]
        for row in records(rows)
    ]
    caption = "Means over replicates. The rates are those of the reference group."
    return Table([*_header(keys), "Usable rows", "Estimated rate", "True rate"], body, caption, "l" * len(keys) + "r")


def slopes_table(rows: pd.DataFrame) -> Table:
    keys = _keys(rows)
    body = [[*_cells(row, keys), with_mcse(row, "slope", 3)] for row in records(rows)]
    caption = f"Slope of log mean absolute error on log size. The root-n rate is −0.5. {MCSE}"
    return Table([*_header(keys), "Slope"], body, caption, "l" * len(keys) + "r")


def _keys(rows: pd.DataFrame) -> list[str]:
    return varying(rows) or ["estimator"]


def _header(keys: Sequence[str]) -> list[str]:
    return [_HEADERS.get(name, name.capitalize()) for name in keys]


def _cells(row: Any, keys: Sequence[str]) -> list[str]:
    return [shown(name, getattr(row, name)) for name in keys]


def _decimals(rows: pd.DataFrame) -> int:
    """Enough for the first digit of the smallest Monte Carlo error."""
    return decimals_for(rows["mean_absolute_error_mcse"].where(lambda error: error > 1e-12).min(), 1)
