"""Figures with two numeric axes: lines, bands and scatters, alone or as small multiples."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from math import isnan, nan
from typing import TYPE_CHECKING

from fairmiss_stats.report.figures.drawing import MARKERS, WIDTH, Drawing, Style, styled
from fairmiss_stats.report.figures.scales import Axis, Span

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

    from fairmiss_stats.report.figures.sheet import Sheet

# With fewer pixels than this for each point, markers are drawn smaller.
_CROWDED = 28


@dataclass(frozen=True)
class Series:
    """A line through `y`, a band from `low` to `high`, or both; NaN breaks them. Without `line` it is a scatter.

    Series of one name share a style and a legend entry; one with no name has no entry.
    """

    name: str
    x: Sequence[float]
    y: Sequence[float] = ()
    low: Sequence[float] = ()
    high: Sequence[float] = ()
    panel: str = ""
    line: bool = True
    points: bool = True
    opacity: float = 0.16
    thickness: float = 1.8


def chart(
    series: Sequence[Series],
    x: Axis,
    y: Axis,
    *,
    styles: Mapping[str, Style] | None = None,
    columns: int = 3,
    height: float | None = None,
    share_x: bool = True,
    share_y: bool = True,
    rules: Mapping[str, float] | None = None,
) -> Drawing:
    """Series and panels come in order of appearance. `height` is that of one panel, in pixels.

    `rules` gives panels a vertical line of their own.
    """
    style_of = styled((each.name for each in series), styles)
    titles = list(dict.fromkeys(each.panel for each in series)) or [""]
    own = {title: [each for each in series if each.panel == title] for title in titles}
    columns = min(columns, len(titles))
    tall = height or (260 if columns == 1 else 190 if columns == 2 else 150)

    def draw(sheet: Sheet) -> None:
        across, up = {}, {}
        for title in titles:
            places = [value for each in (series if share_x else own[title]) for value in each.x]
            across[title] = x.span(places)
            up[title] = y.span(
                value for each in (series if share_y else own[title]) for value in (*each.y, *each.low, *each.high)
            )
        margin = max(sheet.tick_width(span, tall, "y") for span in up.values()) + 8
        overhang = max(sheet.tick_width(span, WIDTH / columns, "x") for span in across.values()) / 2 + 3
        sheet.legend({each.name: _key(sheet, each, style_of[each.name]) for each in series if each.name}, x, y)
        panels = sheet.panels(
            titles,
            [tall] * -(-len(titles) // columns),
            left=max(margin + 20 * bool(y.label), overhang),
            right=max(overhang, 8),
            gutter=max(22 if share_y else margin + 12, overhang + 8),
            columns=columns,
            x_label=x.label,
            y_label=y.label,
        )
        for index, (title, panel) in enumerate(zip(titles, panels, strict=True)):
            sheet.scale(panel, "x", across[title])
            sheet.scale(panel, "y", up[title], labelled=index % columns == 0 or not share_y)
            if rules:
                sheet.rule(panel, "x", across[title], rules[title])
            for each in own[title]:
                _band(sheet, panel, each, across[title], up[title], style_of[each.name])
                _curve(sheet, panel, each, across[title], up[title], style_of[each.name])

    return Drawing(draw)


def _key(sheet: Sheet, series: Series, style: Style) -> Artist:
    if not len(series.y):
        return sheet.swatch(style.colour, series.opacity)
    return sheet.line([], [], style, series.thickness * series.line, series.points)


def _band(sheet: Sheet, panel: Axes, series: Series, across: Span, up: Span, style: Style) -> None:
    """Where limits stand alone, they are a vertical line."""
    limits = zip(series.x, series.low, series.high, strict=False)
    outlines, xs, ys = [], [], []
    for defined, stretch in groupby(limits, lambda at: across.axis.can_show(at[0]) and not any(map(isnan, at))):
        run = [(across.clip(x), up.clip(low), up.clip(high)) for x, low, high in stretch if defined]
        if series.line and len(run) > 1:
            outlines.append([(x, low) for x, low, _ in run] + [(x, high) for x, _, high in reversed(run)])
        else:
            xs += [value for x, _, _ in run for value in (x, x, nan)]
            ys += [value for _, low, high in run for value in (low, high, nan)]
    if outlines:
        panel.add_artist(sheet.areas(outlines, style.colour, series.opacity))
    if xs:
        panel.add_artist(sheet.line(xs, ys, replace(style, dash=None), 1))


def _curve(sheet: Sheet, panel: Axes, series: Series, across: Span, up: Span, style: Style) -> None:
    if not len(series.y):
        return
    xs = [across.clip(x) if across.axis.can_show(x) else nan for x in series.x]
    shape, size = MARKERS[style.shape]
    marker = series.points and (shape, size * (0.7 if series.line and panel.bbox.width < _CROWDED * len(xs) else 1))
    curve = sheet.line(xs, list(map(up.clip, series.y)), style, series.thickness * series.line, marker)
    # A point may lie on a fixed limit, and would be cut in half.
    curve.set(label=series.name, clip_on=not (across.axis.limits or up.axis.limits), zorder=3)
    panel.add_artist(curve)
