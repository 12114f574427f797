"""A drawing as PDF, PNG or SVG. The same drawing always gives the same bytes."""

import re
from collections.abc import Callable
from hashlib import sha256
from io import BytesIO
from typing import Any
from xml.etree import ElementTree

from markupsafe import Markup

from fairmiss_stats.base.errors import require_known
from fairmiss_stats.report.figures.drawing import DPI, Format
from fairmiss_stats.report.figures.sheet import Sheet, drawn, house_style
from fairmiss_stats.report.markup import printable

_OPTIONS: dict[str, dict[str, Any]] = {
    "pdf": {"metadata": {"CreationDate": None}},
    "svg": {"metadata": dict.fromkeys(("Creator", "Date", "Format", "Type"))},
    "png": {"dpi": 300},
}
# The room for words is measured in DejaVu Sans, which is wider than any of these.
_FONTS = "Helvetica, Arial, 'Liberation Sans', sans-serif"
_LINK = "{http://www.w3.org/1999/xlink}href"


def file(draw: Callable[[Sheet], None], format: Format) -> bytes:
    require_known("figure format", [format], list(_OPTIONS))
    sheet = drawn(draw)
    return (_written(_svg(sheet)) + "\n").encode() if format == "svg" else _saved(sheet, format)


def inline_svg(draw: Callable[[Sheet], None], label: str) -> Markup:
    sheet = drawn(draw)
    svg = _svg(sheet, label)
    width, height = (f"{inches * DPI:.0f}" for inches in sheet.figure.get_size_inches())
    svg.attrib |= {"width": width, "height": height, "role": "img", "aria-label": printable(label)}
    return Markup(_written(svg))


def _saved(sheet: Sheet, format: Format) -> bytes:
    saved = BytesIO()
    with house_style():
        sheet.figure.savefig(saved, format=format, **_OPTIONS[format])
    return saved.getvalue()


def _svg(sheet: Sheet, label: str = "") -> ElementTree.Element:
    """matplotlib's SVG, fit to share a page: its ids are its own, and it has no style sheet to restyle the rest."""
    saved = _saved(sheet, "svg")
    own = sha256(saved + printable(label).encode()).hexdigest()[:6]
    svg = ElementTree.fromstring(saved)
    svg.remove(svg.findall("{*}defs/{*}style/..")[0])
    for node in list(svg.iter()):
        node.tag, node.tail = node.tag.partition("}")[2], None
        if node.tag != "text":
            node.text = None
        elif node.text in sheet.whole_names:
            ElementTree.SubElement(node, "title").text = sheet.whole_names[node.text]
        if (name := node.attrib.pop("id", None)) and node.tag != "g":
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


def _written(svg: ElementTree.Element) -> str:
    return ElementTree.tostring(svg, encoding="unicode")
