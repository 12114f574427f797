"""A report whose advice names Python's keywords or R's arguments, where it was written with flags."""

import re
from dataclasses import replace

from fairmiss_stats.base.language import Language, command, pieces
from fairmiss_stats.base.run import Run
from fairmiss_stats.report import document as doc


def in_language(document: doc.Document, run: Run) -> doc.Document:
    """The language is that of the run's own caller, so a stored run renders as a fresh one does."""
    if run.language == "shell":
        return document
    users_words = _flag_like_names(run)

    def text(given: doc.Text) -> doc.Text:
        return [new for span in doc.spans(given) for new in _spans(span, run.language, users_words)] if given else given

    def block(given: doc.Block) -> doc.Block:
        match given:
            case doc.Paragraph():
                return replace(given, text=text(given.text))
            case doc.Bullets():
                return replace(given, items=[text(item) for item in given.items])
            case doc.Table():
                return replace(given, rows=[[*map(text, row)] for row in given.rows], caption=text(given.caption))
            case doc.Figure():
                return replace(given, caption=text(given.caption))
            case doc.Details():
                return replace(given, blocks=[*map(block, given.blocks)])
        return given

    return replace(document, summary=[*map(block, document.summary)], body=[*map(block, document.body)])


def _spans(span: doc.Span, language: Language, users_words: set[str]) -> list[doc.Span]:
    if span.style == "code" and re.match("fairmiss-stats (compare|follow-up)", span.text):
        return [doc.Span(command(span.text, language), "code")]
    if "--" not in span.text:
        return [span]
    found = pieces(span.text, language, users_words)
    return [doc.Span(piece, "code" if is_code else span.style) for piece, is_code in found if piece]


def _flag_like_names(run: Run) -> set[str]:
    """A level or a column may be called anything, and stays as it is."""
    names = [str(run.options)]
    for table in run.tables.values():
        for name, column in table.items():
            if column.dtype.kind == "O" and name != "note":
                names += map(str, set(column.tolist()))
    return set(re.findall(r"--[a-z-]+", " ".join(names)))
