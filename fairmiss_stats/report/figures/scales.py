"""What an axis spans, and its round ticks."""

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

    def span(self, values: Iterable[float]) -> Span:
        """A range that holds the values."""
        shown = self.limits or [*filter(self.can_show, values), *self.include, *self.rules, *(self.shade or ())] or [1]
        low, high = (log10(each) if self.log else each for each in (min(shown), max(shown)))
        margin = 0 if self.limits else (high - low) * 0.04
        if high - low <= 1e-9 * abs(high):
            margin = abs(high) / 10 or 1
        low, high = low - margin, high + margin
        return Span(self, 10**low, 10**high) if self.log else Span(self, low, high)

    def labels(self, ticks: Sequence[float]) -> list[str]:
        if self.format:
            return [self.format(tick) for tick in ticks]
        if not 1e-6 <= max(map(abs, ticks), default=1) < 1e9:
            return list(map(_scientific, ticks))
        decimals = [_decimals(tick) for tick in ticks]
        if not self.log:
            decimals = [max(decimals, default=0)] * len(ticks)
        return list(map(number, ticks, decimals, strict=True))


@dataclass(frozen=True)
class Span:
    axis: Axis
    low: float
    high: float

    def share(self, value: float) -> float:
        """How far along a value lies, from 0 to 1."""
        if not self.axis.log:
            return (value - self.low) / (self.high - self.low)
        return log10(value / self.low) / log10(self.high / self.low) if value > 0 else float("-inf")

    def holds(self, value: float) -> bool:
        return -1e-9 <= self.share(value) <= 1 + 1e-9

    def clip(self, value: float) -> float:
        """A value beyond the range is put at its edge. NaN stays."""
        return self.low if value < self.low else self.high if value > self.high else value

    def ticks(self, most: int) -> list[float]:
        if self.axis.ticks is not None:
            return list(filter(self.holds, self.axis.ticks))
        return self._log_ticks(most) if self.axis.log else self._round_ticks(most)

    def _log_ticks(self, most: int) -> list[float]:
        powers = range(floor(log10(self.low)), ceil(log10(self.high)) + 1)
        for multiples in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
            values = [each * 10.0**power for power in powers for each in multiples if self.holds(each * 10.0**power)]
            if len(values) <= most + 1:
                return values if len(values) > 1 else self._round_ticks(most)
        return values[:: ceil(len(values) / most)]

    def _round_ticks(self, most: int) -> list[float]:
        least = (self.high - self.low) / (most + 1)
        step = next(step for each in (1, 2, 5, 10) if (step := each * 10.0 ** floor(log10(least))) >= least)
        steps = range(ceil(self.low / step - 1e-9), floor(self.high / step + 1e-9) + 1)
        return [index * step for index in steps if self.holds(index * step)]


def _scientific(value: float) -> str:
    digits, _, power = f"{value:.11e}".partition("e")
    return f"{digits.rstrip('0').rstrip('.')}e{int(power)}".replace("-", "−") if value else "0"


def _decimals(value: float) -> int:
    return len(f"{value:.{decimals_for(value, 13)}f}".partition(".")[2].rstrip("0"))
