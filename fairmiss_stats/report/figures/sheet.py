"""A matplotlib figure in the reports' style, with what every kind of figure needs: a legend, panels and marks.

Margins are worked out from the font's metrics. matplotlib's layout engines would draw each figure several times.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BytesIO
from threading import RLock
from typing import Any, Literal

import matplotlib
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.text import Text
from matplotlib.ticker import Formatter, Locator, NullLocator

from fairmiss_stats.report.figures import lettering
from fairmiss_stats.report.figures.drawing import DPI, GRID, INK, MARKERS, MUTED, POINT, SHADE, WIDTH, Style
from fairmiss_stats.report.figures.lettering import SIZE, SMALL
from fairmiss_stats.report.figures.scales import Axis, Span
from fairmiss_stats.report.markup import printable

Outline = Sequence[tuple[float, float]]
_LINE = 15
_SETTINGS: dict[Any, Any] = {
    "font.family": [lettering.FONT],
    "font.size": SIZE / POINT,
    "text.color": INK,
    "text.parse_math": False,
    "text.hinting": "none",
    "axes.edgecolor": MUTED,
    "axes.linewidth": 1 / POINT,
    "axes.labelcolor": MUTED,
    "axes.titlesize": "medium",
    "axes.titleweight": "bold",
    "axes.titlepad": 8 / POINT,
    "axes.titley": 1.0,
    "axes.axisbelow": True,
    "axes.facecolor": "none",
    "figure.labelsize": "medium",
    "grid.color": GRID,
    "grid.linewidth": 1 / POINT,
    "lines.solid_capstyle": "butt",
    "lines.scale_dashes": False,
    "lines.markeredgewidth": 1.3 / POINT,
    "svg.fonttype": "none",
    "svg.hashsalt": "fairmiss",
    **{f"axes.spines.{side}": False for side in ("left", "right", "top")},
    **dict.fromkeys(("xtick.bottom", "ytick.left"), False),
    **dict.fromkeys(("xtick.major.size", "ytick.major.size"), 0),
    **dict.fromkeys(("xtick.major.pad", "ytick.major.pad"), 6 / POINT),
    **dict.fromkeys(("xtick.labelsize", "ytick.labelsize"), SMALL / POINT),
    **dict.fromkeys(("xtick.color", "ytick.color"), MUTED),
}
# matplotlib's settings belong to the whole process.
_TURN = RLock()


@contextmanager
def drawn(draw: Callable[[Sheet], None]) -> Iterator[Sheet]:
    """Under our settings and matplotlib's defaults. The user's settings are back afterwards."""
    with _TURN:
        defaults, theirs = matplotlib.rcParamsDefault, matplotlib.rcParams
        # Reading the backend would load pyplot.
        changed = {key: defaults[key] for key in defaults if key != "backend" and theirs[key] != defaults[key]}
        with matplotlib.rc_context(changed | _SETTINGS):
            sheet = Sheet()
            draw(sheet)
            yield sheet


class ReportFigure(Figure):
    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        """A notebook shows a plain Figure only once pyplot is loaded."""
        picture = BytesIO()
        self.savefig(picture, format="png", dpi=2 * DPI, bbox_inches="tight")
        return picture.getvalue(), {"width": round(self.get_figwidth() * DPI)}


class _Ticks(Locator):
    """Round values whose labels do not touch, for whatever limits a user sets later."""

    def __init__(self, about: Axis, length: float, across: bool) -> None:
        self.about, self.length, self.across = about, length, across

    def __call__(self) -> list[float]:
        return self.tick_values(*self.axis.get_view_interval())  # type: ignore[union-attr]

    def tick_values(self, vmin: float, vmax: float) -> list[float]:
        span = Span(self.about, float(min(vmin, vmax)), float(max(vmin, vmax)))
        values = span.ticks(max(4, int(self.length / (52 if self.across else 34))))
        kept, free = [], float("-inf")
        for value, label in zip(values, self.about.labels(values), strict=True):
            middle, half = span.share(value) * self.length, (lettering.width(label, SMALL) if self.across else 8) / 2
            if middle - half > free:
                kept.append(value)
                free = middle + half + 5
        return kept


class _TickLabels(Formatter):
    def __init__(self, about: Axis) -> None:
        self.about = about

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.about.labels([x])[0]

    def format_ticks(self, values: list[float]) -> list[str]:
        return self.about.labels(values)


class Sheet:
    """Call `legend`, then `panels`. Lengths are in pixels."""

    width = staticmethod(lettering.width)

    def __init__(self) -> None:
        self.figure = ReportFigure(dpi=DPI)
        self.whole_names: dict[str, str] = {}
        self._legend_height = 0.0

    def fitted(self, words: str, room: float, *, bold: bool = False, lines: int = 2) -> str:
        """Users' words, wrapped or shortened to fit."""
        words = printable(words)
        shown = lettering.wrapped(words, room, bold, lines)
        self.whole_names |= {line: words for line in shown if line not in words}
        return "\n".join(shown)

    @staticmethod
    def height(*texts: str) -> float:
        """Of the tallest."""
        return _LINE * max((text.count("\n") + 1 for text in texts if text), default=0)

    def find_fonts(self) -> set[str]:
        """For matplotlib to set words in any script. Gives the fonts that fill in, which may have no bold."""
        found: set[str] = set()
        for text in self.figure.findobj(Text):
            if families := lettering.other_families(text.get_text()):
                text.set(fontfamily=[lettering.FONT, *families], fontweight="normal")
                found.update(families)
        return found

    def legend(self, keys: Mapping[str, Artist], *axes: Axis) -> None:
        """At the top, in as few rows as fit, with the axes' shaded ranges last."""
        shades = {axis.shade_label: Patch(color=SHADE, linewidth=0) for axis in axes if axis.shade and axis.shade_label}
        if not (keys := {**keys, **shades}):
            return
        names = [self.fitted(name, WIDTH - 56, lines=1) for name in keys]
        widths = [self.width(name) + 48 for name in names]
        n_columns = next(
            (n for n in range(len(names), 1, -1) if sum(max(widths[first::n]) for first in range(n)) <= WIDTH), 1
        )
        n_rows = -(-len(names) // n_columns)
        # matplotlib fills columns first, and people read rows first.
        order = [index for first in range(n_columns) for index in range(first, len(names), n_columns)]
        handles = list(keys.values())
        self.figure.legend(
            [handles[index] for index in order],
            [names[index] for index in order],
            loc="outside upper left",
            ncols=n_columns,
            frameon=False,
            borderpad=0.3,
            borderaxespad=0,
            handlelength=2.3,
            handleheight=0.9,
            handletextpad=0.5,
            columnspacing=1.2,
            labelspacing=0.45,
        )
        self._legend_height = 18.5 * n_rows + 6

    def panels(
        self,
        titles: Sequence[str],
        heights: Sequence[float],
        *,
        left: float,
        right: float,
        gutter: float = 0,
        below: float = 26,
        columns: int = 1,
        x_label: str = "",
        y_label: str = "",
    ) -> list[Axes]:
        """A panel for each title, row by row. `heights` has one for each row."""
        inner = WIDTH - left - right
        each = (inner - gutter * (columns - 1)) / columns
        titles = [self.fitted(title, each + min(gutter, 2 * right + 8) - 8, bold=True) for title in titles]
        x_label = self.fitted(x_label, WIDTH - 8)
        above = self.height(*titles) + 7 * any(titles)
        top, between, bottom = self._legend_height + 5 + above, 28 + above, below + self.height(x_label)
        tall = sum(heights) + between * (len(heights) - 1)
        total = top + tall + bottom
        self.figure.set_size_inches(WIDTH / DPI, total / DPI)
        grid = self.figure.add_gridspec(len(heights), columns, height_ratios=heights)
        self.figure.subplots_adjust(
            left / WIDTH, bottom / total, 1 - right / WIDTH, 1 - top / total,
            gutter / each, between * len(heights) / sum(heights),
        )  # fmt: skip
        panels = [self.figure.add_subplot(grid[index]) for index in range(len(titles))]
        for panel, title in zip(panels, titles, strict=True):
            panel.set_title(title)
            # Left to itself, matplotlib measures every tick again to place these.
            panel.xaxis.set_label_coords(0.5, -24 / heights[0])
            panel.yaxis.set_label_coords((15 - left) / each, 0.5)
        # Centred on the panels, as far as the figure's edges allow.
        half = self.width(x_label) / 2 + 4
        middle = min(max(left + inner / 2, half), WIDTH - half)
        y_label = self.fitted(y_label, min(2 * top, 2 * bottom) + tall - 4, lines=1)
        if len(panels) == 1:
            panels[0].xaxis.set_label_coords((middle - left) / each, -24 / tall)
            panels[0].set_xlabel(x_label)
            panels[0].set_ylabel(y_label)
        else:
            self.figure.supxlabel(x_label, x=middle / WIDTH, y=3 / total, color=MUTED)
            self.figure.supylabel(y_label, x=2 / WIDTH, y=(bottom + tall / 2) / total, color=MUTED)
        return panels

    @staticmethod
    def tick_width(span: Span, length: float, which: Literal["x", "y"]) -> float:
        """Of the widest label."""
        ticks = _Ticks(span.axis, length, which == "x").tick_values(span.low, span.high)
        return max((lettering.width(label, SMALL) for label in span.axis.labels(ticks)), default=0)

    def scale(self, panel: Axes, which: Literal["x", "y"], span: Span, *, labelled: bool = True) -> None:
        """An axis with its ticks and grid, its shaded range and its rules."""
        about, across = span.axis, which == "x"
        axis = panel.xaxis if across else panel.yaxis
        if about.log:
            panel.set(**{f"{which}scale": "log"})
            axis.set_minor_locator(NullLocator())
        (panel.set_xlim if across else panel.set_ylim)(span.low, span.high)
        axis.set_major_locator(_Ticks(about, panel.bbox.width if across else panel.bbox.height, across))
        axis.set_major_formatter(_TickLabels(about))
        axis.set_tick_params(gridOn=True, label1On=labelled)
        # Ticks that were made only when a user saves the figure would take that user's settings.
        axis.get_major_ticks()
        if about.shade:
            (panel.axvspan if across else panel.axhspan)(*about.shade, color=SHADE, linewidth=0, zorder=0)
        for value in about.rules:
            self.rule(panel, which, span, value)

    @staticmethod
    def rule(panel: Axes, which: Literal["x", "y"], span: Span, value: float) -> None:
        if span.holds(value):
            (panel.axvline if which == "x" else panel.axhline)(value, color=MUTED, linewidth=1 / POINT, zorder=1.5)

    @staticmethod
    def line(
        x: Sequence[float],
        y: Sequence[float],
        style: Style,
        thickness: float = 0,
        marker: tuple[str, float] | bool = False,
        **properties: Any,
    ) -> Line2D:
        """A line that NaN breaks, markers, or both. `marker` is True for the style's own."""
        shape, size = MARKERS[style.shape] if marker is True else marker or ("none", 0)
        dashes: Any = (0, [float(each) / POINT for each in style.dash.split()]) if style.dash else "solid"
        return Line2D(
            x,
            y,
            color=style.colour,
            linewidth=thickness / POINT,
            linestyle=dashes if thickness else "none",
            marker=shape,
            markersize=size / POINT,
            markerfacecolor="white" if style.hollow else style.colour,
            **properties,
        )

    @staticmethod
    def areas(outlines: Sequence[Outline], colour: str, opacity: float, edge: float = 0) -> PolyCollection:
        """An area with no fill has a dashed edge."""
        return PolyCollection(outlines, zorder=1.8, **_paint(colour, opacity, edge))

    @staticmethod
    def swatch(colour: str, opacity: float, edge: float = 0) -> Patch:
        """What stands for `areas` in the legend."""
        return Patch(**_paint(colour, opacity, edge))


def _paint(colour: str, opacity: float, edge: float) -> dict[str, Any]:
    return {
        "facecolor": to_rgba(colour, opacity) if opacity else "none",
        "edgecolor": colour if edge else "none",
        "linewidth": edge / POINT,
        "linestyle": "solid" if opacity else (0, (3 / POINT, 2 / POINT)),
    }
