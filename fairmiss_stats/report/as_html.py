"""A document as one HTML file, or as a notebook's output. Neither has a script or asks anything of the network."""

import re
from collections.abc import Iterable, Iterator
from importlib.resources import files
from itertools import count

from markupsafe import Markup

from fairmiss_stats.report import document as doc
from fairmiss_stats.report.markup import element, printable

_HEAD = Markup(
    '<meta charset="utf-8">\n<meta name="viewport" content="width=device-width, initial-scale=1">\n'
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'; "
    'img-src data:">\n<link rel="icon" href="data:,">\n'
    "<style>body { margin: 0; background: #fff } @page { margin: 16mm 14mm }</style>\n"
)
_TAGS = {"strong": "strong", "code": "code"}
_LONG_WORD = re.compile(r"\S{20}")
_FLAG = re.compile(r"(?<!\S)(--[a-z]+(?:-[a-z]+)*)")


def as_html(document: doc.Document) -> str:
    figures = count(1)
    sections = [block.text for block in document.body if isinstance(block, doc.Heading) and block.level == 2]
    links = [element("a", printable(text), href=f"#{_anchor(text)}") for text in sections]
    page = element(
        "main",
        *_opening(document, figures),
        element("nav", *links, aria_label="Contents") if links else None,
        *_blocks(document.body, figures),
        element("footer", document.footer),
        class_="fairmiss",
    )
    head = element("head", _HEAD, element("title", printable(document.title)), _style())
    return f"<!doctype html>\n{element('html', head, element('body', page), lang='en')}\n"


def as_fragment(document: doc.Document) -> str:
    """The summary, with the rest folded away. The classes keep a notebook's MathJax off names that hold `$`."""
    figures = count(1)
    rest = [doc.Details("The full report", document.body)] if document.body else []
    parts = [_style(), *_opening(document, figures), *_blocks(rest, figures)]
    return str(element("div", *parts, class_="fairmiss notebook tex2jax_ignore mathjax_ignore"))


def _style() -> Markup:
    return element("style", Markup(files("fairmiss_stats.report").joinpath("style.css").read_text("utf-8")))


def _anchor(heading: str) -> str:
    return "-".join("".join(each if each.isalnum() else " " for each in heading.lower()).split())


def _opening(document: doc.Document, figures: Iterator[int]) -> list[Markup]:
    return [
        element("header", element("h1", printable(document.title)), element("p", printable(document.subtitle))),
        element("section", *_blocks(document.summary, figures), class_="summary"),
    ]


def _blocks(blocks: Iterable[doc.Block], figures: Iterator[int]) -> list[Markup]:
    return [_block(block, figures) + "\n" for block in blocks]


def _block(block: doc.Block, figures: Iterator[int]) -> Markup:
    match block:
        case doc.Heading(text, level):
            return element(f"h{level}", printable(text), id=_anchor(text) if level == 2 else None)
        case doc.Paragraph(text, style):
            return element("p", *_inline(text), class_=None if style == "plain" else style)
        case doc.Bullets(items):
            return element("ul", *(element("li", *_inline(item)) for item in items))
        case doc.Code(text, _):
            return element("pre", element("code", "\n".join(map(printable, text.split("\n")))))
        case doc.Table():
            return _table(block)
        case doc.Details(title, blocks):
            return element("details", element("summary", printable(title)), *_blocks(blocks, figures))
        case doc.Figure(_, drawing, title, caption, numbers):
            name = doc.Span(f"Figure {next(figures)}. {title}. ")
            figure = element(
                "figure",
                element("div", drawing.svg(title), class_="scroll"),
                element("figcaption", *_inline([name, *doc.spans(caption)])),
            )
            return figure + (_block(doc.Details("The figure’s numbers", [numbers]), figures) if numbers else "")


def _table(table: doc.Table) -> Markup:
    def cell(tag: str, text: doc.Text, right: bool) -> Markup:
        long = any(_LONG_WORD.search(span.text) for span in doc.spans(text))
        return element(tag, *_inline(text), class_=" ".join(["right"] * right + ["long"] * long) or None)

    def row(tag: str, cells: Iterable[doc.Text]) -> Markup:
        return element("tr", *(cell(tag, text, right) for text, right in zip(cells, table.is_right, strict=True)))

    body = element("tbody", *(row("td", cells) for cells in table.rows))
    box = element("div", element("table", element("thead", row("th", table.header)), body), class_="scroll")
    # Outside the box, a caption keeps to the width of a phone however wide its table is.
    return box + (element("p", *_inline(table.caption), class_="caption") if table.caption else "")


def _inline(text: doc.Text) -> list[str]:
    parts: list[str] = []
    for span in doc.spans(text):
        words = printable(span.text)
        if span.style == "plain":
            # As code, a flag does not break after its dashes.
            parts += [element("code", piece) if at % 2 else piece for at, piece in enumerate(_FLAG.split(words))]
        else:
            parts.append(element(_TAGS.get(span.style, "span"), words, class_=span.style))
    return parts
