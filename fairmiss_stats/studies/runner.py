"""Run the cells of any study: in parallel, resumably, and with one result whatever runs them."""

import hashlib
import json
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Protocol

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from fairmiss_stats.base.errors import FairmissError
from fairmiss_stats.base.limits import MAX_STUDY_CELLS, require_within
from fairmiss_stats.base.seeds import derive_seed
from fairmiss_stats.studies.backends import run_tasks

_SECONDS_BETWEEN_SAVES = (2.0, 30.0)
"""Opening the store takes a while, so a study saves less often the longer it has run."""


@dataclass(frozen=True)
class Cell:
    """The smallest piece of work that is saved, or fails, on its own."""

    spec: Mapping[str, Any]
    """JSON values: all that affects the result (the seed and the data's hash too), and nothing else."""
    batch: Hashable = None
    """Cells with the same batch and payload run in one task, and can share work. None runs alone."""
    payload: str | None = None
    """Names the large object, such as a data set, that the cell reads."""

    @cached_property
    def key(self) -> str:
        return hashlib.blake2b(json.dumps(self.spec, sort_keys=True).encode(), digest_size=16).hexdigest()

    def seed(self, *step: object) -> int:
        return derive_seed(0, self.key, *step)


@dataclass(frozen=True)
class CellResult:
    """A cell's result as JSON text, or else its error. Fresh and resumed results are thus the same thing."""

    key: str
    text: str | None
    error: str | None
    seconds: float
    """CPU time, with any shared work that this cell was the first to need."""

    @property
    def value(self) -> Any:
        return None if self.text is None else json.loads(self.text)


class Ledger(Protocol):
    """Where outcomes are kept between runs."""

    def load(self, keys: Sequence[str]) -> list[CellResult]: ...

    def save(self, outcomes: Sequence[CellResult]) -> None: ...


@dataclass(frozen=True)
class Context:
    """What the cells of one task have in common."""

    payload: Any
    _done: dict[Hashable, Any] = field(default_factory=dict)

    def once[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """The result, or the error, of the first call with this key. It must not depend on which cell asks."""
        if key not in self._done:
            try:
                self._done[key] = compute()
            except Exception as error:
                self._done[key] = error
        if isinstance(self._done[key], Exception):
            raise self._done[key]
        return self._done[key]


Work = Callable[[Cell, Context], Any]
"""Returns JSON values, among which NaN and NumPy's numbers and arrays count."""


def require_study_size(n_cells: int) -> None:
    require_within(n_cells, MAX_STUDY_CELLS, "cells", "Split the study into several files.")


def run_cells(
    cells: Iterable[Cell],
    work: Work,
    *,
    payloads: Mapping[str, Any] | None = None,
    ledger: Ledger | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    label: str = "cells",
) -> dict[str, CellResult]:
    """Every cell's outcome, by key. Cells with one key run once; those that succeeded in the ledger do not run."""
    unique = {cell.key: cell for cell in cells}
    require_study_size(len(unique))
    outcomes = finished(unique.values(), ledger)
    batches = _batches(cell for key, cell in unique.items() if key not in outcomes)
    tasks = [(batch, batch[0].payload) for batch in batches]
    results = run_tasks(partial(_run_batch, work), tasks, payloads or {}, jobs=jobs, scheduler=scheduler, lost=_lost)
    bar = tqdm(desc=label, total=len(unique) - len(outcomes), unit="cell", smoothing=0, leave=False, disable=None)
    unsaved: list[CellResult] = []
    started = save_at = time.monotonic()
    try:
        with bar, closing(results):
            for result in results:
                outcomes.update((outcome.key, outcome) for outcome in result)
                unsaved += result
                bar.update(len(result))
                if ledger is not None and time.monotonic() >= save_at:
                    # If someone is reading the store, the outcomes wait for the next save.
                    with suppress(FairmissError):
                        ledger.save(unsaved)
                        unsaved = []
                    now, (least, most) = time.monotonic(), _SECONDS_BETWEEN_SAVES
                    save_at = now + min(least + (now - started) / 20, most)
    finally:
        if ledger is not None and unsaved:
            ledger.save(unsaved)
    return {key: outcomes[key] for key in unique}


def finished(cells: Iterable[Cell], ledger: Ledger | None) -> dict[str, CellResult]:
    """The outcomes that need no more work. A cell that failed is tried again."""
    stored = [] if ledger is None else ledger.load([cell.key for cell in cells])
    return {outcome.key: outcome for outcome in stored if outcome.error is None}


def _batches(cells: Iterable[Cell]) -> list[list[Cell]]:
    batches = defaultdict(list)
    for cell in cells:
        batches[cell.key if cell.batch is None else (cell.payload, cell.batch)].append(cell)
    # Keys are hashes, so this order mixes cheap and costly work, which makes the time left a fair estimate.
    return sorted(batches.values(), key=lambda batch: batch[0].key)


def _run_batch(work: Work, cells: Sequence[Cell], payload: Any) -> list[CellResult]:
    import scipy.linalg  # noqa: F401  (brings a BLAS of its own, which must be loaded to be limited)

    context = Context(payload)
    outcomes = []
    with threadpool_limits(1):
        for cell in cells:
            start, text, message = time.process_time(), None, None
            try:
                text = json.dumps(work(cell, context), default=lambda value: value.tolist(), separators=(",", ":"))
            except Exception as error:
                # As written, since a worker does not know the caller's language.
                message = error.args[0] if isinstance(error, FairmissError) else f"{type(error).__name__}: {error}"
            outcomes.append(CellResult(cell.key, text, message, time.process_time() - start))
    return outcomes


def _lost(cells: Sequence[Cell]) -> list[CellResult]:
    message = "Each worker that ran this cell died, perhaps for lack of memory."
    return [CellResult(cell.key, None, message, 0.0) for cell in cells]
