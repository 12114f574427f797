"""Figures with one labelled row for each thing: forest plots and bars."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import isnan, nan
from typing import TYPE_CHECKING, Literal

from fairmiss_stats.report.figures.drawing import GRID, INK, POINT, WIDTH, Drawing, Style, styled
from fairmiss_stats.report.figures.scales import Axis, Span

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

    from fairmiss_stats.report.figures.sheet import Sheet

Shape = Literal["line", "solid", "outline", "bar"]
_NARROWEST_PANEL = 140
_LABEL_ROOM = 210
_THICKNESS = 1.8


@dataclass(frozen=True)
class Mark:
    """A point, a range or both; NaN leaves either out. A `bar` runs from 0 to `value`.

    A range is a line for a confidence interval, a `solid` box for an identification bound and an `outline` for an
    error bound. `text` is written at the right of a figure that has one panel.
    """

    row: str
    value: float = nan
    low: float = nan
    high: float = nan
    series: str = ""
    panel: str = ""
    text: str = ""
    shape: Shape = "line"


def forest(
    marks: Sequence[Mark],
    axis: Axis,
    *,
    styles: Mapping[str, Style] | None = None,
    columns: int = 4,
    share: bool = True,
    dodge: bool = True,
) -> Drawing:
    """Rows, series and panels come in order of appearance. Without `dodge`, a row's series keep close."""
    style_of = styled((mark.series for mark in marks), styles)
    titles = list(dict.fromkeys(mark.panel for mark in marks)) or [""]
    own = {title: [mark for mark in marks if mark.panel == title] for title in titles}

    def draw(sheet: Sheet) -> None:
        labels = {mark.row: sheet.fitted(mark.row, _LABEL_ROOM) for mark in marks}
        notes = {mark.text: sheet.fitted(mark.text, _LABEL_ROOM, lines=1) for mark in marks if len(titles) == 1}
        spans = {title: axis.span(_values(marks if share else own[title])) for title in titles}
        overhang = max(sheet.tick_width(span, _NARROWEST_PANEL, "x") for span in spans.values()) / 2 + 3
        left = max(max(map(sheet.width, labels.values()), default=0) + 14, overhang)
        right = max(max(map(sheet.width, notes.values()), default=0) + 14, overhang)
        abreast = max(1, min(columns, len(titles), int((WIDTH - left) / _NARROWEST_PANEL)))
        # Four panels make two rows of two, not three and one.
        abreast = -(-len(titles) // -(-len(titles) // abreast))
        step = 4 if not dodge else 15 if any(notes) else 11
        strips = [
            _rows(sheet, [mark for mark in marks if mark.panel in titles[first : first + abreast]], labels, step)
            for first in range(0, len(titles), abreast)
        ]
        named = {name: [mark for mark in marks if mark.series == name] for name in style_of if name}
        sheet.legend({name: _key(sheet, alike, style_of[name]) for name, alike in named.items()}, axis)
        panels = sheet.panels(
            titles,
            [rows.height for rows in strips],
            left=left,
            right=right,
            gutter=max(22, overhang + 8),
            columns=abreast,
            x_label=axis.label,
        )
        for index, (title, panel) in enumerate(zip(titles, panels, strict=True)):
            rows = strips[index // abreast]
            sheet.scale(panel, "x", spans[title])
            panel.set_ylim(rows.height, 0)
            if index % abreast:
                panel.yaxis.set_visible(False)
            else:
                _name_rows(sheet, panel, rows, labels, left)
            for series, shape in dict.fromkeys((mark.series, mark.shape) for mark in own[title]):
                alike = [mark for mark in own[title] if (mark.series, mark.shape) == (series, shape)]
                _marks(sheet, panel, alike, rows, spans[title], style_of[series])
            for mark in marks:
                if note := notes.get(mark.text):
                    x, y = 1 + (right - 2) / panel.bbox.width, rows.places[mark.row, mark.series]
                    panel.text(x, y, note, ha="right", va="center_baseline", transform=panel.get_yaxis_transform())

    return Drawing(draw)


@dataclass(frozen=True)
class _Rows:
    """How far down each row's label, each row's and series' mark, and each dividing line is."""

    middles: dict[str, float]
    places: dict[tuple[str, str], float]
    dividers: list[float]
    height: float


def _values(marks: Sequence[Mark]) -> list[float]:
    return [value for mark in marks for value in (mark.value, mark.low, mark.high)]


def _rows(sheet: Sheet, marks: Sequence[Mark], labels: Mapping[str, str], step: float) -> _Rows:
    series_of: dict[str, dict[str, None]] = {}
    for mark in marks:
        series_of.setdefault(mark.row, {})[mark.series] = None
    places: dict[tuple[str, str], float] = {}
    middles, tops, y = {}, [], 0.0
    for row, series in series_of.items():
        spread = step * (len(series) - 1)
        height = max(19 + spread + 4 * (step > 4), sheet.height(labels[row]) + 4)
        middles[row] = y + height / 2
        places |= {(row, name): middles[row] - spread / 2 + step * index for index, name in enumerate(series)}
        tops.append(y)
        y += height
    return _Rows(middles, places, tops[1:] if len(places) > len(middles) else [], y + 2)


def _name_rows(sheet: Sheet, panel: Axes, rows: _Rows, labels: Mapping[str, str], left: float) -> None:
    panel.yaxis.set_tick_params(pad=(left - 2) / POINT, labelcolor=INK, labelsize="medium")
    panel.set_yticks(list(rows.middles.values()), [labels[row] for row in rows.middles], ha="left")
    if rows.dividers:
        start, end = -left / panel.bbox.width, (WIDTH - left) / panel.bbox.width
        xs, ys = [start, end, nan] * len(rows.dividers), [y for y in rows.dividers for _ in range(3)]
        across = sheet.line(xs, ys, Style(GRID), 1, transform=panel.get_yaxis_transform(), zorder=1)
        across.set(clip_on=False, in_layout=False)
        panel.add_artist(across)


def _paint(shape: Shape, style: Style) -> tuple[str, float, float]:
    """The colour of a box, its opacity, and the thickness of its edge."""
    if shape == "outline":
        return style.colour, 0, 1.4
    return style.colour, 0.15 if style.hollow else 0.85 if shape == "bar" else 0.55, 1


def _key(sheet: Sheet, marks: Sequence[Mark], style: Style) -> Artist:
    if marks[0].shape != "line":
        return sheet.swatch(*_paint(marks[0].shape, style))
    has_ranges = not all(isnan(mark.low) for mark in marks)
    return sheet.line([], [], replace(style, dash=None), _THICKNESS * has_ranges, marker=True)


def _marks(sheet: Sheet, panel: Axes, marks: Sequence[Mark], rows: _Rows, span: Span, style: Style) -> None:
    """All are of one series and one shape."""
    shape, style = marks[0].shape, replace(style, dash=None)
    placed = [(mark, rows.places[mark.row, mark.series]) for mark in marks]
    ends = [(0, mark.value, y) if shape == "bar" else (mark.low, mark.high, y) for mark, y in placed]
    ends = [(low, high, y) for low, high, y in ends if not (isnan(low) or isnan(high))]
    ranges = [(span.clip(low), span.clip(high), y) for low, high, y in ends]
    if shape == "line":
        xs, ys = [x for low, high, _ in ranges for x in (low, high, nan)], [y for *_, y in ranges for _ in range(3)]
        panel.add_artist(sheet.line(xs, ys, style, _THICKNESS))
    else:
        boxes = [[(low, y - 5), (high, y - 5), (high, y + 5), (low, y + 5)] for low, high, y in ranges]
        panel.add_artist(sheet.areas(boxes, *_paint(shape, style)))
    if shape == "bar":
        return
    # An arrowhead shows that a range goes on beyond the axis.
    for side, edge, arrow in ((0, span.low, "<"), (1, span.high, ">")):
        if ys := [each[2] for each in ends if not span.holds(each[side])]:
            panel.add_artist(sheet.line([edge] * len(ys), ys, Style(style.colour), marker=(arrow, 7), clip_on=False))
    if points := [(mark.value, y) for mark, y in placed if span.holds(mark.value)]:
        xs, ys = map(list, zip(*points, strict=True))
        panel.add_artist(
            sheet.line(xs, ys, style, marker=True, label=marks[0].series, clip_on=not span.axis.limits, zorder=3)
        )
