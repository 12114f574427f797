"""Numbers and lists as a report writes them."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from math import floor, isinf, log10

import pandas as pd

UNDEFINED = "–"


def number(value: float | None, decimals: int = 3, *, signed: bool = False) -> str:
    """With a real minus sign, and with no sign on what rounds to zero."""
    if value is None or pd.isna(value):
        return UNDEFINED
    digits = "∞" if isinf(value) else f"{abs(value):,.{decimals}f}"
    sign = "" if not digits.strip("0.") else "−" if value < 0 else "+" * signed
    return sign + digits


def decimals_for(size: float, digits: int = 3) -> int:
    """The decimals that show this many significant digits of a number of this size."""
    return max(0, digits - 1 - floor(log10(abs(size)))) if 0 < abs(size) < float("inf") else digits - 1


def significant(value: float | None, digits: int = 3) -> str:
    return UNDEFINED if value is None or pd.isna(value) else number(value, decimals_for(value, digits))


def percent(share: float | None, decimals: int = 1) -> str:
    """A share that is not quite none, or not quite all, is never rounded to that."""
    if share is None or pd.isna(share):
        return UNDEFINED
    step = 10.0**-decimals
    if 0 < 100 * share < step / 2:
        return f"<{number(step, decimals)}%"
    if 100 - step / 2 <= 100 * share < 100 - 1e-9:
        return f">{number(100 - step, decimals)}%"
    return f"{number(100 * share, decimals)}%"


def with_interval(estimate: str, interval: str) -> str:
    return f"{estimate} ({'no interval' if interval == UNDEFINED else interval})"


def p_value(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {number(value, 3 if value < 0.1 else 2)}"


def counted(count: float, noun: str, plural: str = "") -> str:
    return f"{count:,.0f} {noun if count == 1 else plural or noun + 's'}"


def joined(names: Iterable[object], most: int = 12, last: str = "and") -> str:
    """`a, b and c`, cut short when there are many."""
    items = [str(name) for name in names]
    if len(items) > most + 1:
        items = [*items[:most], f"{len(items) - most:,} more"]
    return f"{', '.join(items[:-1])} {last} {items[-1]}" if len(items) > 1 else "".join(items)


def sentence(text: str) -> str:
    """Only for text that starts with a word of ours: a user's name keeps its case."""
    return capital(text) + ("" if text.endswith((".", "?")) else ".")


def capital(words: str) -> str:
    return words[:1].upper() + words[1:]


def shortened(words: str, room: float, width: Callable[[str], float] = len) -> str:
    """Cut in the middle, because long names often differ only at one end."""

    def cut(kept: int) -> str:
        return f"{words[:kept]}…{words[-kept:]}"

    if width(words) <= room:
        return words
    fitting = bisect_left(range(1, len(words) // 2), True, key=lambda kept: width(cut(kept)) > room)
    return cut(max(fitting, 1))
