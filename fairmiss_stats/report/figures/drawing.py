"""A figure that is not drawn yet, and the styles of its marks."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from markupsafe import Markup

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fairmiss_stats.report.figures.sheet import Sheet

Format = Literal["pdf", "svg", "png"]

# Lengths are in pixels. A figure is 16 cm wide on paper, where its letters of 12 pixels are 8 points.
WIDTH, DPI = 680, 108
POINT = DPI / 72
INK, MUTED, GRID, SHADE = "#1c2430", "#566170", "#e3e7ec", "#e9eef3"
# After Okabe and Ito, whose colours stay apart under colour blindness.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, GREY = (
    "#0072b2", "#d55e00", "#009e73", "#b8609a", "#d99400", "#56b4e9", "#6b7480",
)  # fmt: skip
# matplotlib's marker for each shape, and a size in pixels that gives it about as much ink as the others.
MARKERS = {
    "circle": ("o", 7.0),
    "square": ("s", 6.2),
    "triangle": ("^", 7.2),
    "diamond": ("D", 6.0),
    "wedge": ("v", 7.2),
    "cross": ("X", 7.0),
    "plus": ("P", 7.2),
}
_COLOURS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, GREY)
_DASHES = (None, "7 3", "2 3", "9 3 2 3", "4 4", "12 4", "1 5")


@dataclass(frozen=True)
class Style:
    """Shape and dash repeat what the colour says. `dash` has the lengths of strokes and spaces, in turn."""

    colour: str = BLUE
    shape: str = "circle"
    dash: str | None = None
    hollow: bool = False


def styled(names: Iterable[str], chosen: Mapping[str, Style] | None = None) -> dict[str, Style]:
    """A style for each name, in order of appearance. Call it once to keep styles alike across figures."""
    styles = {}
    for index, name in enumerate(dict.fromkeys(names)):
        lap, slot = divmod(index, len(_COLOURS))
        shape = list(MARKERS)[(slot + lap) % len(MARKERS)]
        styles[name] = (chosen or {}).get(name) or Style(_COLOURS[slot], shape, _DASHES[slot], hollow=lap % 2 == 1)
    return styles


@dataclass(frozen=True)
class Drawing:
    """Costs nothing until a picture is asked for. Then `draw` fills a fresh sheet."""

    draw: Callable[[Sheet], None]

    def figure(self) -> Figure:
        from fairmiss_stats.report.figures.sheet import drawn

        with drawn(self.draw) as sheet:
            sheet.find_fonts()
            return sheet.figure

    def svg(self, label: str) -> Markup:
        """Valid both inside HTML and as a file of its own."""
        from fairmiss_stats.report.figures.files import inline_svg

        return inline_svg(self.draw, label)

    def file(self, format: Format) -> bytes:
        from fairmiss_stats.report.figures.files import file

        return file(self.draw, format)
