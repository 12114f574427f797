"""The probability that a row stays complete, as a logistic function of its values."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from fairmiss_stats.base.errors import FairmissError, unknown
from fairmiss_stats.base.validation import Real, checked
from fairmiss_stats.data.codebook import as_numbers, is_numeric
from fairmiss_stats.missingness.structure import rows_at_levels


def linear_form(frame: pd.DataFrame, coefficients: Mapping[Any, float]) -> np.ndarray:
    """A term is a numeric column, on its own scale, or "column=level" for an indicator."""
    total = np.zeros(len(frame))
    for term, coefficient in coefficients.items():
        total += checked(Real, coefficient, f"The coefficient of {str(term)!r}") * _term_values(frame, term)
    return total


def term_column(term: Any, columns: pd.Index) -> Any:
    """The term itself, or else the longest name that it starts with before an equals sign."""
    if term in columns:
        return term
    owners = [name for name in columns if str(term).startswith(f"{name}=")]
    if not owners:
        raise unknown("column", str(term).split("=")[0], columns)
    return max(owners, key=lambda name: len(str(name)))


def _term_values(frame: pd.DataFrame, term: Any) -> np.ndarray:
    column = frame[term_column(term, frame.columns)]
    if term not in frame.columns:
        level = term.removeprefix(f"{column.name}=")
        values = np.where(column.isna(), np.nan, rows_at_levels(column, [level]))
    elif is_numeric(column) or pd.api.types.is_bool_dtype(column.dtype):
        values = as_numbers(column)
    else:
        raise FairmissError(f"{str(term)!r} holds categories. Give a coefficient to one level, as '{term}=LEVEL'.")
    if not np.isfinite(values).all():
        raise FairmissError(
            f"{str(column.name)!r} has missing or infinite values, so it cannot set a row's probability. "
            "Leave out those rows, or that term."
        )
    return values


def solve_intercept(form: np.ndarray, rate: float) -> float:
    """The intercept at which the expected share of rows that lose values is `rate`."""
    from scipy.optimize import brentq

    centre = float(logit(1 - rate))
    if not np.isfinite(centre):
        return centre
    return brentq(lambda shift: expit(form + shift).mean() - 1 + rate, centre - form.max() - 1, centre - form.min() + 1)
