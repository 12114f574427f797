"""A document's summary as plain text for a terminal."""

import textwrap

from tabulate import tabulate

from fairmiss_stats.report import document as doc
from fairmiss_stats.report.markup import printable

_WIDTH = 100
# A redirected Windows console takes only its code page.
_PLAIN_SIGNS = str.maketrans({"−": "-", "–": "-", "×": "x", "·": "|", "≥": ">=", "≤": "<=", "…": "...", "Γ": "gamma"})


def as_text(document: doc.Document) -> str:
    opening = f"{_wrapped(document.title)}\n{_wrapped(document.subtitle)}"
    return "\n\n".join(text for text in [opening, *map(_block, document.summary)] if text)


def _block(block: doc.Block) -> str:
    match block:
        case doc.Heading(text) | doc.Paragraph(text):
            return _wrapped(text)
        case doc.Bullets(items):
            return "\n".join(_wrapped(item, "- ") for item in items)
        case doc.Code(text):
            return "\n".join(f"  {printable(line)}" for line in text.split("\n"))
        case doc.Table(header, rows, caption):
            grid = tabulate(
                [[*map(_plain, row)] for row in rows],
                [*map(_plain, header)],
                colalign=["right" if right else "left" for right in block.is_right],
                disable_numparse=True,
            )
            return "\n".join(filter(None, [grid, _wrapped(caption)]))
        case doc.Figure() | doc.Details():
            return ""


def _plain(text: doc.Text) -> str:
    # A bare keyword would read as a word of the sentence.
    pieces = (f"`{s.text}`" if s.style == "code" and s.text.isidentifier() else s.text for s in doc.spans(text))
    return printable("".join(pieces)).translate(_PLAIN_SIGNS)


def _wrapped(text: doc.Text, bullet: str = "") -> str:
    indent = " " * len(bullet)
    return textwrap.fill(_plain(text), _WIDTH, initial_indent=bullet, subsequent_indent=indent, break_on_hyphens=False)
