"""Keeps the first screen to one screen, however many things an audit has to say."""

from math import ceil

from fairmiss_stats.report.document import Block, Bullets, Paragraph, Span, Table, Text, spans

_ROOM = 31
"""Lines of ordinary text under the title, in a window 800 pixels high."""
_LINE = 105
_PARAGRAPHS = {"lead": (78, 1.25), "warning": (100, 1.3), "note": (125, 0.85)}
"""The characters in a line, and its height in ordinary lines."""
_TABLE_ROW, _MARGIN = 1.3, 0.4


def fitted(summary: list[Block]) -> tuple[list[Block], list[Text]]:
    """While there is no room, the longest point keeps only its findings, which are in bold. The first point stays
    whole. Also returns, in full, the points that were cut."""
    at, bullets = next(((at, block) for at, block in enumerate(summary) if isinstance(block, Bullets)), (0, None))
    if bullets is None:
        return summary, []
    points, excess = list(bullets.items), sum(map(_height, summary)) - _ROOM
    for index in sorted(range(1, len(points)), key=lambda index: -_lines(points[index])):
        findings = [span for span in spans(points[index]) if span.style == "strong"]
        if excess > 0 and findings and all(map(_is_sentence, findings)):
            excess -= _lines(points[index]) - _lines(findings)
            points[index] = findings
    cut = [whole for whole, shown in zip(bullets.items, points, strict=True) if _length(shown) < _length(whole)]
    return [*summary[:at], Bullets(points), *summary[at + 1 :]], cut


def _is_sentence(span: Span) -> bool:
    return span.text.rstrip().endswith(".") and len(span.text.split()) > 1


def _length(text: Text) -> int:
    return sum(len(span.text) for span in spans(text))


def _lines(text: Text, width: int = _LINE) -> int:
    return ceil(_length(text) / width)


def _height(block: Block) -> float:
    match block:
        case Paragraph(text, style):
            width, height = _PARAGRAPHS.get(style, (_LINE, 1))
            return _lines(text, width) * height + _MARGIN
        case Bullets(items):
            return sum(map(_lines, items)) + _MARGIN
        case Table(_, rows, caption):
            return (len(rows) + 1) * _TABLE_ROW + _height(Paragraph(caption, "note"))
    return 0
