"""Which algorithms bound each family of metrics."""

from collections.abc import Callable
from dataclasses import dataclass

from fairmiss_stats.bounds.tilting import CellTilt, LossTilt, Tilt
from fairmiss_stats.bounds.worst_case import Ranges, confusion_ranges
from fairmiss_stats.bounds.worst_case_loss import loss_ranges
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.inference.augmentation import Entries
from fairmiss_stats.metrics import CONFUSION, LOSS, SELECTION, Family, Span


@dataclass(frozen=True)
class Solver:
    worst_case: Callable[[Sample, Span, Span], Ranges]
    tilt: Callable[[Entries, int, Family], Tilt]


_CELLS = Solver(confusion_ranges, CellTilt)
SOLVERS: dict[Family, Solver] = {CONFUSION: _CELLS, SELECTION: _CELLS, LOSS: Solver(loss_ranges, LossTilt.of)}
