"""Columns as the terms of a regression. Every model matrix in the package is built here.

A *coding* turns one column into one or more terms. It is learned from the column alone, never from a response.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

_KNOTS = (0.1, 0.35, 0.65, 0.9)
_ROWS_FOR_KNOTS = 5000
_SKEWED = 1.0
_FURTHEST = 5.0
"""In standard deviations. An outlier is held here, so that no curve is extrapolated to it."""
_STRAIGHT_FROM = 2.0
"""As in a natural spline, the parabola goes on as a line where rows are few."""


@dataclass(frozen=True)
class Standardised:
    centre: float
    scale: float
    width = 1

    @classmethod
    def learn(cls, values: np.ndarray) -> Standardised:
        return cls(float(values.mean()), float(values.std()) or 1.0)

    def fill(self, out: np.ndarray, values: np.ndarray) -> None:
        out[:, 0] = (values - self.centre) / self.scale


@dataclass(frozen=True, eq=False)
class Indicators:
    """One for each of `levels`, which are codes. Any other level has none."""

    levels: np.ndarray

    @classmethod
    def learn(cls, codes: np.ndarray, most: int, fewest_rows: int = 1) -> Indicators:
        """For the commonest levels."""
        counts = np.bincount(codes.astype(np.intp))
        order = np.argsort(-counts, kind="stable")[:most]
        return cls(np.sort(order[counts[order] >= fewest_rows]))

    @property
    def width(self) -> int:
        return len(self.levels)

    def fill(self, out: np.ndarray, values: np.ndarray) -> None:
        out.T[:] = values == self.levels[:, None]


@dataclass(frozen=True, eq=False)
class Spline:
    """A line, a parabola and hinges at the knots, each made orthogonal to those before it.

    A skewed column is first put on an asinh scale, like a logarithm, or a few rows in its tail would get extreme fits.
    """

    skewed: Standardised | None
    line: Standardised
    knots: np.ndarray
    rotation: np.ndarray

    @classmethod
    def learn(cls, values: np.ndarray) -> Spline:
        some = values
        if len(values) > _ROWS_FOR_KNOTS:
            some = values[np.random.default_rng(0).integers(len(values), size=_ROWS_FOR_KNOTS)]
        skewed = _skewed_scale(some)
        line = Standardised.learn(values if skewed is None else _unskewed(some, skewed))
        values = _unskewed(some, skewed)
        central = np.clip(values, *np.quantile(values, [0.01, 0.99]))
        # A few outliers would squeeze all other rows into a point.
        if 0 < central.std() < line.scale / 2:
            line = Standardised.learn(central)
        scores = _scores(values, line)
        knots = np.unique(np.quantile(scores, _KNOTS)).astype(np.float32)
        powers = _powers(scores, knots).astype(float)
        return cls(skewed, line, knots, _orthonormal(powers @ powers.T / len(values)).astype(np.float32))

    @property
    def width(self) -> int:
        return self.rotation.shape[1]

    def fill(self, out: np.ndarray, values: np.ndarray) -> None:
        np.matmul(self.rotation.T, _powers(_scores(_unskewed(values, self.skewed), self.line), self.knots), out=out.T)


Coding = Standardised | Indicators | Spline


def model_matrix(
    codings: Sequence[Coding], columns: Iterable[np.ndarray], n_rows: int, dtype: Any = float
) -> np.ndarray:
    """An intercept, then each column's terms. It is stored by column."""
    matrix = np.empty((n_rows, 1 + sum(coding.width for coding in codings)), dtype=dtype, order="F")
    matrix[:, 0], start = 1, 1
    for coding, values in zip(codings, columns, strict=True):
        coding.fill(matrix[:, start : start + coding.width], values)
        start += coding.width
    return matrix


def term_owners(codings: Sequence[Coding]) -> np.ndarray:
    """For each term of the model matrix, the position of its column; -1 for the intercept."""
    return np.repeat(np.arange(-1, len(codings)), [1, *(coding.width for coding in codings)])


def _skewed_scale(values: np.ndarray) -> Standardised | None:
    """From the short end, in the unit that leaves the least skewness. None for a column that needs none."""

    def skewness(values: np.ndarray) -> float:
        return float(np.mean(((values - values.mean()) / (values.std() or 1)) ** 3))

    central = np.clip(values, *np.quantile(values, [0.002, 0.998]))
    if central.min() == central.max() or abs(original := skewness(central)) < _SKEWED:
        return None
    end = central.min() if original > 0 else central.max()
    units = np.quantile(np.abs(central[central != end] - end), [0.1, 0.25, 0.5, 0.75, 0.9])
    scales = (Standardised(float(end), float(unit)) for unit in units)
    return min(scales, key=lambda scale: abs(skewness(_unskewed(central, scale))))


def _unskewed(values: np.ndarray, scale: Standardised | None) -> np.ndarray:
    return values if scale is None else np.arcsinh((values - scale.centre) / scale.scale)


def _scores(values: np.ndarray, line: Standardised) -> np.ndarray:
    return np.clip((values - line.centre) / line.scale, -_FURTHEST, _FURTHEST).astype(np.float32)


def _powers(scores: np.ndarray, knots: np.ndarray) -> np.ndarray:
    powers = np.empty((3 + len(knots), len(scores)), dtype=np.float32)
    inner = np.clip(scores, -_STRAIGHT_FROM, _STRAIGHT_FROM)
    powers[0], powers[1], powers[2] = 1, scores, inner * (2 * scores - inner)
    np.maximum(scores - knots[:, None], 0, out=powers[3:])
    return powers


def _orthonormal(gram: np.ndarray) -> np.ndarray:
    """Gram-Schmidt, less the constant and any power that adds nothing."""
    axes = np.eye(len(gram))
    directions = [axes[0]]
    for axis in axes[1:]:
        earlier = np.array(directions)
        direction = axis - (earlier @ gram @ axis) @ earlier
        size = direction @ gram @ direction
        if size > 1e-3:
            directions.append(direction / np.sqrt(size))
        elif len(directions) == 1:
            # So nearly constant that the sampled rows show no spread: keep the plain line.
            return axes[:, 1:2]
    return np.array(directions[1:]).T
