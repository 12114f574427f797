"""The figures of one experiment: errors along a sweep, beside their bounds, and by estimator."""

from collections.abc import Iterator

import pandas as pd

from fairmiss_stats.report.document import Figure
from fairmiss_stats.report.figures.curves import Series, chart
from fairmiss_stats.report.figures.rows import Mark, forest
from fairmiss_stats.report.figures.scales import Axis
from fairmiss_stats.report.simulation.tables import SWEEPS, label, records, varying
from fairmiss_stats.report.words import number

_SPREAD = "two Monte Carlo standard errors each way"
_TITLES = {"size": "sample size", "ratio": "imbalance", "distance": "distance between the groups"}
_BOUNDS = {"upper_bound": "upper bound", "fixed_model_radius": "fixed model bound", "floor": "floor"}
_ERROR = "mean absolute error"


def figures(rows: pd.DataFrame, size_label: str, conf_level: float) -> Iterator[Figure]:
    """`rows` is one experiment's `performance`."""
    sweeps = [name for name in varying(rows) if name in SWEEPS]
    several = rows["estimator"].nunique() > 1
    if sweeps == ["size"] and not several:
        yield _against_bounds(rows, size_label)
    elif sweeps:
        for sweep in reversed(sweeps):
            yield _along(rows, sweep, size_label)
    elif several:
        yield by_estimator(rows, "mean_absolute_error", Axis("Mean absolute error of the gap", include=[0]))
        baseline = f"Absolute error, less that of {rows['estimator'].iloc[0]} on the same sample"
        yield by_estimator(rows, "excess_error", Axis(baseline, rules=[0]))
        yield by_estimator(rows, "coverage", _coverage_axis(conf_level))
    else:
        yield _ladder(rows)


def _coverage_axis(conf_level: float) -> Axis:
    return Axis("Coverage (%)", limits=(0, 1), rules=[conf_level], ticks=[0, 0.25, 0.5, 0.75, 1], format=_whole_percent)


def _whole_percent(share: float) -> str:
    return number(100 * share, 0)


def by_estimator(rows: pd.DataFrame, measure: str, axis: Axis) -> Figure:
    panels = varying(rows, "estimator")
    marks = []
    for row in records(rows):
        value, spread = getattr(row, measure), 2 * getattr(row, f"{measure}_mcse")
        low, high = axis.limits or (-float("inf"), float("inf"))
        marks.append(
            Mark(row.estimator, value, max(value - spread, low), min(value + spread, high), panel=label(row, panels))
        )
    title = f"{measure.replace('_', ' ').capitalize()} by estimator"
    rule = " The vertical line is the intervals’ stated level." if measure == "coverage" else ""
    return Figure(measure, forest(marks, axis), title, f"Lines span {_SPREAD}.{rule}")


def _axis(rows: pd.DataFrame, sweep: str, size_label: str) -> Axis:
    name = {"size": size_label, "ratio": "Reference group to the others, as a ratio", "distance": "Distance"}[sweep]
    values = sorted(rows[sweep].unique())
    return Axis(name, log=sweep != "distance", ticks=values if len(values) <= 6 else None)


def _along(rows: pd.DataFrame, sweep: str, size_label: str) -> Figure:
    others = varying(rows, sweep)
    lines = ["estimator"] if "estimator" in others else [name for name in others if name in SWEEPS][:1]
    series = []
    for same in _curves(rows, sweep):
        first = next(same.itertuples())
        error, spread = same["mean_absolute_error"], 2 * same["mean_absolute_error_mcse"]
        panel = label(first, [name for name in others if name not in lines])
        x, y, low, high = (list(each) for each in (same[sweep], error, error - spread, error + spread))
        series.append(Series(label(first, lines), x, y, low, high, panel))
    drawing = chart(series, _axis(rows, sweep, size_label), Axis("Mean absolute error of the gap", log=True))
    return Figure(f"error_by_{sweep}", drawing, f"Error by {_TITLES[sweep]}", f"Bands span {_SPREAD}.")


def _against_bounds(rows: pd.DataFrame, size_label: str) -> Figure:
    series = []
    for same in _curves(rows, "size"):
        panel, sizes = label(next(same.itertuples()), varying(rows, "size")), list(same["size"])
        low, high = list(same["error_p05"]), list(same["error_p95"])
        series.append(Series(_ERROR, sizes, list(same["mean_absolute_error"]), low, high, panel))
        series += [Series(_BOUNDS[column], sizes, list(same[column]), panel=panel) for column in _known_bounds(same)]
    drawing = chart(series, _axis(rows, "size", size_label), Axis("Absolute error of the gap", log=True), columns=2)
    title = "Error by sample size" + ", beside its bounds" * bool(_known_bounds(rows))
    return Figure("bounds", drawing, title, "The band runs from the error's 5th percentile to its 95th.")


def _ladder(rows: pd.DataFrame) -> Figure:
    marks = []
    for row in records(rows):
        panel = label(row, varying(rows))
        marks.append(Mark(_ERROR, row.mean_absolute_error, row.error_p05, row.error_p95, panel=panel))
        marks += [Mark(_BOUNDS[column], getattr(row, column), panel=panel) for column in _known_bounds(rows)]
    drawing = forest(marks, Axis("Absolute error of the gap", log=True), columns=2)
    title = "Error" + ", beside its bounds" * bool(_known_bounds(rows))
    return Figure("bounds", drawing, title, "The line runs from the error's 5th percentile to its 95th.")


def _known_bounds(rows: pd.DataFrame) -> list[str]:
    return [column for column in _BOUNDS if rows[column].notna().any()]


def _curves(rows: pd.DataFrame, sweep: str) -> list[pd.DataFrame]:
    return [same.sort_values(sweep) for _, same in rows.groupby(varying(rows, sweep) or ["estimator"], sort=False)]
