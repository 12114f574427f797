"""A drawing as PDF, PNG or SVG. The same drawing always gives the same bytes."""

import re
from collections.abc import Callable
from hashlib import sha256
from io import BytesIO, StringIO
from typing import Any
from xml.etree import ElementTree

from markupsafe import Markup
from matplotlib import rc_context
from matplotlib.backends.backend_svg import RendererSVG
from matplotlib.font_manager import FontProperties

from fairmiss_stats.base.errors import require_known
from fairmiss_stats.report.figures import lettering
from fairmiss_stats.report.figures.drawing import DPI, Format
from fairmiss_stats.report.figures.sheet import Sheet, drawn
from fairmiss_stats.report.markup import printable

_OPTIONS: dict[str, dict[str, Any]] = {"pdf": {"metadata": {"CreationDate": None}}, "png": {"dpi": 300}}
# The room for words is measured in DejaVu Sans, which is wider than any of these.
_FONTS = "Helvetica, Arial, 'Liberation Sans', sans-serif"
# Enlarged so, a figure's letters are the size of a table's.
_ON_SCREEN = 1.125
_LINK = "{http://www.w3.org/1999/xlink}href"


def file(draw: Callable[[Sheet], None], format: Format) -> bytes:
    require_known("figure format", [format], ["svg", *_OPTIONS])
    with drawn(draw) as sheet:
        if format == "svg":
            return ElementTree.tostring(_svg(sheet), encoding="utf-8") + b"\n"
        saved = BytesIO()
        # Journals ask for TrueType (42), but matplotlib writes a faulty PDF if it embeds any other font as that.
        font_type = 42 if all(map(lettering.is_truetype, sheet.find_fonts())) else 3
        with rc_context({"pdf.fonttype": font_type}):
            sheet.figure.savefig(saved, format=format, **_OPTIONS[format])
    return saved.getvalue()


def inline_svg(draw: Callable[[Sheet], None], label: str) -> Markup:
    with drawn(draw) as sheet:
        svg = _svg(sheet, printable(label))
    width, height = (f"{inches * DPI * _ON_SCREEN:.0f}" for inches in sheet.figure.get_size_inches())
    svg.attrib |= {"width": width, "height": height, "role": "img", "aria-label": printable(label)}
    return Markup(ElementTree.tostring(svg, encoding="unicode"))


class _Renderer(RendererSVG):
    """The browser sets the words, so matplotlib need not. That is quicker, and needs no font for any script."""

    def get_text_width_height_descent(self, s: str, prop: FontProperties, ismath: Any) -> tuple[float, float, float]:
        size = prop.get_size_in_points()
        return lettering.width(s, size, prop.get_weight() == "bold"), size, 0.24 * size

    def open_group(self, s: str, gid: str | None = None) -> None:
        """A group for each artist would have the same id in every figure of a page."""

    def close_group(self, s: str) -> None:
        pass


def _svg(sheet: Sheet, label: str = "") -> ElementTree.Element:
    """matplotlib's SVG, fit to share a page: its ids are its own, and it has no style sheet to restyle the rest."""
    figure, written = sheet.figure, StringIO()
    figure.set_dpi(72)
    renderer = _Renderer(*figure.bbox.size, written, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    figure.draw(renderer)
    renderer.finalize()
    own = sha256((written.getvalue() + label).encode()).hexdigest()[:6]
    svg = ElementTree.fromstring(written.getvalue())
    svg.remove(svg.findall("{*}defs/{*}style/..")[0])
    for node in list(svg.iter()):
        node.tag, node.tail = node.tag.partition("}")[2], None
        if node.tag != "text":
            node.text = None
        elif wholes := [whole for short, whole in sheet.whole_names.items() if short in (node.text or "")]:
            ElementTree.SubElement(node, "title").text = wholes[0]
        if name := node.get("id"):
            node.set("id", name + own)
        if link := node.attrib.pop(_LINK, None):
            node.set("xlink:href", link + own)
        if clip := node.get("clip-path"):
            node.set("clip-path", clip.replace(")", f"{own})"))
        if style := node.get("style"):
            node.set("style", re.sub("font-family: [^;]*;? ?", "", style))
        if node.get("transform", "").startswith("rotate(-0 "):
            del node.attrib["transform"]
        for name in node.attrib.keys() & {"d", "x", "y"}:
            node.set(name, re.sub(r"(\.\d\d)\d+|( ) +", r"\1\2", node.attrib[name]))
    svg.attrib |= {
        "xmlns": "http://www.w3.org/2000/svg",
        "xmlns:xlink": "http://www.w3.org/1999/xlink",
        "font-family": _FONTS,
        "stroke-linejoin": "round",
    }
    return svg
