"""Several completions of one table, for Rubin's rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np
import pandas as pd

from fairmiss_stats.base.errors import require_known
from fairmiss_stats.base.limits import MAX_IMPUTATIONS, require_within
from fairmiss_stats.base.progress import progress
from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.base.threads import one_blas_thread
from fairmiss_stats.base.validation import Count, checked
from fairmiss_stats.imputers.draws import DONOR_SPREAD
from fairmiss_stats.imputers.equations import Equations
from fairmiss_stats.imputers.predictors import MAX_TERMS
from fairmiss_stats.imputers.r_engine import r_chains
from fairmiss_stats.imputers.r_worker import require_r
from fairmiss_stats.imputers.registry import ENGINES
from fairmiss_stats.imputers.table import TrainedColumns

_MIN_SAMPLE = 5_000
_SAMPLE_PER_HOLE = 3
_TOLERANCE = 0.02
_TOLERANCE_PER_LEVEL_AND_TERM = 0.0005


class _Frames(Sequence[pd.DataFrame]):
    """Only the imputed cells are kept. A frame is built when it is read, so that m of them need not fit in memory."""

    def __init__(self, frame: pd.DataFrame, layout: TrainedColumns, holes: np.ndarray, imputed: np.ndarray) -> None:
        self._frame, self._layout, self._holes, self._imputed = frame, layout, holes, imputed

    def __len__(self) -> int:
        return len(self._imputed)

    @overload
    def __getitem__(self, position: int) -> pd.DataFrame: ...
    @overload
    def __getitem__(self, position: slice) -> Sequence[pd.DataFrame]: ...
    def __getitem__(self, position: int | slice) -> Any:
        if isinstance(position, slice):
            return _Frames(self._frame, self._layout, self._holes, self._imputed[position])
        filled = np.empty(self._holes.shape, order="F")
        filled.T[self._holes.T] = self._imputed[position]
        return self._layout.restore(self._frame, self._holes, filled)


@dataclass(frozen=True, eq=False)
class Completions:
    """`traces` has the mean and sd of each column's imputed values (codes, for categories), by chain and iteration."""

    frames: Sequence[pd.DataFrame]
    traces: pd.DataFrame


def checked_imputations(m: Any) -> int:
    m = checked(Count, m, "m")
    require_within(m, MAX_IMPUTATIONS, "imputations", "Use a smaller m.")
    return m


@one_blas_thread()
def complete(
    frame: pd.DataFrame, *, m: int, engine: str = "mice", seed: int, iterations: int = 10, always: Sequence[Any] = ()
) -> Completions:
    """Proper draws from m independent chains. With nested holes, one exact sweep is the only iteration.

    In a table too wide for every column to predict every other, those named in `always` still do.
    """
    require_known("engine", [engine], ENGINES)
    m, iterations = checked_imputations(m), checked(Count, iterations, "iterations")
    layout = TrainedColumns.learn(frame)
    layout.require_fillable(frame)
    matrix, names = layout.encode(frame), layout.codebook.names
    holes = np.isnan(matrix)
    equations = Equations(matrix, layout.codebook.sizes, [j for j, name in enumerate(names) if name in always])
    if engine == "r-mice":
        require_r()
        imputed, moments = r_chains(matrix, equations, names, m, seed, iterations)
    else:
        sweeps = 1 if equations.nested else iterations
        seeds = progress([derive_seed(seed, "chain", chain) for chain in range(m)], "Imputing")
        chains = [_chain(matrix, equations, sweeps, chain_seed) for chain_seed in seeds]
        imputed, moments = (np.array(part) for part in zip(*chains, strict=True))
    incomplete = [str(names[j]) for j in np.flatnonzero(holes.any(axis=0))]
    return Completions(_Frames(frame.copy(deep=False), layout, holes, imputed), _traces(incomplete, moments))


def _chain(matrix: np.ndarray, equations: Equations, sweeps: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The imputed cells, column by column; and their mean and sd, by incomplete column and sweep."""
    rng = np.random.default_rng(seed)
    filled = np.array(matrix, order="C")
    rows = {j: np.flatnonzero(equations.holes[:, j]) for j in equations.incomplete}
    # A sample of a few rows for each hole widens pooled intervals very little.
    samples = {j: max(_MIN_SAMPLE, _SAMPLE_PER_HOLE * len(rows[j])) for j in rows}
    widths = equations.candidates.widths
    # A draw lies about half a unit of log-likelihood from the best fit for each parameter: stop well within that.
    tolerances = _TOLERANCE + _TOLERANCE_PER_LEVEL_AND_TERM * widths * min(int(widths.sum()), MAX_TERMS)
    chain = {j: equations.equation(filled, j, seed, samples[j], tolerances[j], DONOR_SPREAD) for j in rows}
    moments = {j: np.empty((sweeps, 2)) for j in sorted(rows)}
    for sweep in range(sweeps):
        for j, equation in chain.items():
            model = equation.draw(equations.predictors(j, first=sweep == 0), filled)
            filled[rows[j], j] = values = model(filled, rows[j], rng.random(len(rows[j])))
            moments[j][sweep] = values.mean(), values.std(ddof=1) if len(values) > 1 else np.nan
    return filled.T[equations.holes.T], np.reshape(list(moments.values()), (len(rows), sweeps, 2))


def _traces(columns: list[str], moments: np.ndarray) -> pd.DataFrame:
    by_column = moments.swapaxes(0, 1)
    column, chain, sweep = np.indices(by_column.shape[:3]).reshape(3, -1)
    return pd.DataFrame(
        {
            "column": pd.array(columns, dtype="str")[column],
            "chain": chain + 1,
            "iteration": sweep + 1,
            "mean": by_column[..., 0].ravel(),
            "sd": by_column[..., 1].ravel(),
        }
    )
