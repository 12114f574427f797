"""From values to pixels, with round ticks."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import ceil, floor, isfinite, log10

from fairmiss_stats.report.words import decimals_for, number


@dataclass(frozen=True)
class Axis:
    """`include` widens the range to these values, `limits` fixes it, and `rules` draws lines at these values."""

    label: str = ""
    log: bool = False
    include: Sequence[float] = ()
    limits: tuple[float, float] | None = None
    rules: Sequence[float] = ()
    shade: tuple[float, float] | None = None
    shade_label: str = ""
    ticks: Sequence[float] | None = None
    format: Callable[[float], str] | None = None

    def can_show(self, value: float) -> bool:
        return isfinite(value) and (value > 0 or not self.log)

    def scale(self, values: Iterable[float], start: float, end: float) -> Scale:
        """A range that holds the values, laid from pixel `start` to pixel `end`."""
        shown = self.limits or [*filter(self.can_show, values), *self.include, *self.rules, *(self.shade or ())] or [1]
        low, high = (log10(each) if self.log else each for each in (min(shown), max(shown)))
        margin = 0 if self.limits else (high - low) * 0.04
        if high - low <= 1e-9 * abs(high):
            margin = abs(high) / 10 or 1
        return Scale(self, low - margin, high + margin, start, end)


@dataclass(frozen=True)
class Scale:
    """`low` and `high` are logarithms on a log axis."""

    axis: Axis
    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        """The pixel of a value. One beyond the range is put at its edge."""
        return self.start + min(max(self._share(value), 0), 1) * (self.end - self.start)

    def holds(self, value: float) -> bool:
        return -1e-9 <= self._share(value) <= 1 + 1e-9

    def _share(self, value: float) -> float:
        position = value if not self.axis.log else log10(value) if value > 0 else float("-inf")
        return (position - self.low) / (self.high - self.low)

    def ticks(self, spacing: float = 60) -> list[tuple[float, str]]:
        """Pixels and labels, about `spacing` pixels apart or more."""
        most = max(4, int(abs(self.end - self.start) / spacing))
        if self.axis.ticks is not None:
            values = list(self.axis.ticks)
        else:
            values = self._log_ticks(most) if self.axis.log else _round_values(self.low, self.high, most)
        values = [value for value in values if self.holds(value)]
        decimals = [_decimals(value) for value in values]
        if not self.axis.log:
            decimals = [max(decimals, default=0)] * len(values)
        labels = map(self.axis.format, values) if self.axis.format else map(number, values, decimals, strict=True)
        return list(zip(map(self, values), labels, strict=True))

    def _log_ticks(self, most: int) -> list[float]:
        powers = range(floor(self.low), ceil(self.high) + 1)
        for multiples in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
            values = [each * 10.0**power for power in powers for each in multiples if self.holds(each * 10.0**power)]
            if len(values) <= most + 1:
                return values if len(values) > 1 else _round_values(10**self.low, 10**self.high, most)
        return values[:: ceil(len(values) / most)]


def _round_values(low: float, high: float, most: int) -> list[float]:
    least = (high - low) / (most + 1)
    step = next(step for each in (1, 2, 5, 10) if (step := each * 10.0 ** floor(log10(least))) >= least)
    return [index * step for index in range(ceil(low / step - 1e-9), floor(high / step + 1e-9) + 1)]


def _decimals(value: float) -> int:
    return len(f"{value:.{decimals_for(value, 13)}f}".partition(".")[2].rstrip("0"))
