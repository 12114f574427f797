"""The critical difference diagram of Demšar (2006)."""

from collections.abc import Mapping, Sequence
from math import nan
from typing import TYPE_CHECKING

from fairmiss_stats.report.figures.drawing import BLUE, INK, MUTED, POINT, Drawing, Style
from fairmiss_stats.report.words import number

if TYPE_CHECKING:
    from fairmiss_stats.report.figures.sheet import Sheet

_NAME_ROOM, _BAR = 165, 9
_MOST_TICKS = 10


def critical_difference(
    ranks: Mapping[str, float], cliques: Sequence[Sequence[str]], critical: float | None
) -> Drawing:
    """Methods, best first, hang from an axis of mean ranks, the better half to the left. A bar joins each clique."""

    def draw(sheet: Sheet) -> None:
        k, n_left = len(ranks), -(-len(ranks) // 2)
        labels = [f"{sheet.fitted(name, _NAME_ROOM)} ({number(rank, 2)})" for name, rank in ranks.items()]
        room, row = max(*map(sheet.width, labels), 100) + 22, sheet.height(*labels) + 5
        first_row = 14 + _BAR * len(cliques) + row / 2
        top, bottom = -20 if critical is None else -54, first_row + row * (n_left - 0.5)
        (panel,) = sheet.panels([""], [bottom - top], left=room, right=room, below=2)
        last = max(k, 1 + (critical or 0))
        pixel = (last - 1) / panel.bbox.width
        panel.set(xlim=(1, last), ylim=(bottom, top), xticks=range(1, k + 1, -(-k // _MOST_TICKS)), yticks=[])
        panel.spines["bottom"].set_visible(False)
        panel.spines["top"].set(visible=True, position=("data", 0), bounds=(1, k), color=INK)
        panel.xaxis.set_tick_params(top=True, labeltop=True, labelbottom=False, length=5 / POINT, pad=2, colors=INK)

        def stroke(xs: list[float], ys: list[float], colour: str, thickness: float = 1) -> None:
            panel.add_artist(sheet.line(xs, ys, Style(colour), thickness, clip_on=False, zorder=2 + thickness))

        if critical is not None:
            end = 1 + critical
            stroke([1, 1, nan, 1, end, nan, end, end], [-39, -31, nan, -35, -35, nan, -39, -31], INK)
            panel.text(1, -44, f"Critical difference {number(critical, 2)}", color=MUTED)
        for place, (label, rank) in enumerate(zip(labels, ranks.values(), strict=True)):
            y = first_row + row * (place if place < n_left else k - 1 - place)
            edge, outward, side = (1, -pixel, "right") if place < n_left else (last, pixel, "left")
            stroke([rank, rank, edge + 12 * outward], [0, y, y], MUTED)
            panel.text(edge + 17 * outward, y, label, ha=side, va="center_baseline")
        for index, clique in enumerate(cliques):
            stroke([ranks[clique[0]] - 3 * pixel, ranks[clique[-1]] + 3 * pixel], [12 + _BAR * index] * 2, BLUE, 4)

    return Drawing(draw)
