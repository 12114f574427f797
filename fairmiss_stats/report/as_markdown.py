"""A document as GitHub-flavoured Markdown. A figure gives way to its numbers."""

import re
from collections.abc import Iterable

from fairmiss_stats.report import document as doc
from fairmiss_stats.report.markup import printable

# An underscore inside a word is no emphasis; the last three branches would be made into links.
_SPECIAL = re.compile(r"[\\`*\[\]<>|$~&#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|@")
_LIST_START = re.compile(r"^(\d*)([-+.)])(?=[-\s]|$)")


def as_markdown(document: doc.Document) -> str:
    blocks = _blocks([doc.Paragraph(document.subtitle), *document.summary, *document.body])
    return "\n\n".join([f"# {_inline(document.title)}", *blocks, "---", _inline(document.footer)]) + "\n"


def _blocks(blocks: Iterable[doc.Block]) -> list[str]:
    return [text for text in map(_block, blocks) if text]


def _block(block: doc.Block) -> str:
    match block:
        case doc.Heading(text, level):
            return f"{'#' * level} {_inline(text)}"
        case doc.Paragraph(text, style):
            return ("> " if style in ("warning", "quote") else "") + _line(text)
        case doc.Bullets(items):
            return "\n".join(f"- {_line(item)}" for item in items)
        case doc.Code(text, language):
            fence = _fence(text, 3)
            return "\n".join([fence + language, *map(printable, text.split("\n")), fence])
        case doc.Table(header, rows, caption):
            rule = ["--:" if right else ":--" for right in block.is_right]
            cells = [[_inline(cell, in_table=True) for cell in row] for row in [header, *rows]]
            table = "\n".join(f"| {' | '.join(row)} |" for row in [cells[0], rule, *cells[1:]])
            return f"{table}\n\n{_line(caption)}" if caption else table
        case doc.Details(title, blocks):
            return "\n\n".join([_inline(doc.Span(title)), *_blocks(blocks)])
        case doc.Figure(_, _, title, _, numbers):
            name = _inline(doc.Span(title))
            return f"{name}\n\n{_block(numbers)}" if numbers else f"{name}: see the figure in the HTML report."


def _line(text: doc.Text) -> str:
    return _LIST_START.sub(r"\1\\\2", _inline(text).strip())


def _fence(code: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", code))])


def _inline(text: doc.Text, in_table: bool = False) -> str:
    parts = []
    for span in doc.spans(text):
        plain = printable(span.text)
        if span.style == "code":
            fence, pad = _fence(plain, 1), " " * ("`" in plain)
            parts.append(fence + pad + (plain.replace("|", r"\|") if in_table else plain) + pad + fence)
            continue
        escaped = _SPECIAL.sub(r"\\\g<0>", plain)
        core = escaped.strip()
        parts.append(escaped.replace(core, f"**{core}**", 1) if core and span.style in ("strong", "bad") else escaped)
    return "".join(parts)
