"""A document as a Word file, in Word's own styles, so that a journal's template can restyle it."""

import io
from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Cm, Pt, RGBColor

from fairmiss_stats.report import contents
from fairmiss_stats.report import document as doc
from fairmiss_stats.report.markup import printable

_TEXT_WIDTH = Cm(16)
_TEXT_HEIGHT = Cm(19)
_LINE = 104
"""About the number of characters that fit across the page in a table's type."""
_UNBROKEN_ROWS = 15
_INK, _MUTED, _BLUE, _RED = map(RGBColor.from_string, ("1C2430", "566170", "0B5A91", "A84300"))
_PARAGRAPHS = {"plain": "Normal", "lead": "Lead", "note": "Note", "warning": "Warning", "quote": "Quote"}
_COLOURS = {"muted": _MUTED, "unsure": _MUTED, "good": _BLUE, "bad": _RED}
_MONOSPACE = "Consolas"


def as_docx(document: doc.Document) -> bytes:
    """The numbers behind the figures, which HTML folds away, make an appendix."""
    word = _blank()
    word.core_properties.title = printable(document.title)[:255]
    word.add_paragraph(printable(document.title), "Title")
    word.add_paragraph(printable(document.subtitle), "Subtitle")
    appendix: list[doc.Block] = []
    for number, figure in enumerate(contents.figures(document).values(), 1):
        if figure.numbers:
            appendix += [doc.Heading(f"Figure {number}. {figure.title}", 3), figure.numbers]
    if appendix:
        appendix.insert(0, doc.Heading("Appendix: the figures’ numbers"))
    figures = count(1)
    _add_blocks(word, document.summary, figures)
    n_in_summary = len(word.paragraphs)
    _add_blocks(word, [*document.body, *appendix, doc.Paragraph(document.footer, "note")], figures)
    # The summary has a page to itself, as it has a screen in HTML.
    word.paragraphs[n_in_summary].paragraph_format.page_break_before = bool(document.body)
    return _saved(word)


def _blank() -> Any:
    word = docx.Document()
    word.core_properties.author = word.core_properties.comments = ""
    page = word.sections[0]
    page.page_width, page.page_height = Cm(21), Cm(29.7)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Cm(2.5)
    footer = page.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
    _append(footer._p, "fldSimple", instr="PAGE").append(footer.add_run("1")._r)
    for name in ("Lead", "Note", "Warning", "Code", "Table Text"):
        word.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH).base_style = word.styles["Normal"]
    sizes = {"Normal": 10, "Title": 20, "Subtitle": 10, "Lead": 13, "Note": 9, "Code": 9, "Table Text": 8}
    for name, size in sizes.items():
        word.styles[name].font.size = Pt(size)
    for name, colour in {"Note": _MUTED, "Caption": _MUTED, "Subtitle": _MUTED, "Warning": _RED}.items():
        word.styles[name].font.color.rgb = colour
    word.styles["Normal"].font.name, word.styles["Code"].font.name = "Arial", _MONOSPACE
    word.styles["Normal"].paragraph_format.space_after = Pt(6)
    word.styles["Caption"].font.bold = word.styles["Quote"].font.italic = False
    word.styles["Caption"].paragraph_format.space_before = Pt(4)
    cell = word.styles["Table Text"].paragraph_format
    cell.space_before, cell.space_after, cell.line_spacing = Pt(2), Pt(2), 1
    return word


def _add_blocks(word: Any, blocks: Iterable[doc.Block], figures: Iterator[int]) -> None:
    for block in blocks:
        match block:
            case doc.Heading(text, level):
                word.add_heading(printable(text), level - 1)
            case doc.Paragraph(text, style):
                _add_text(word.add_paragraph(style=_PARAGRAPHS[style]), text)
            case doc.Bullets(items):
                for item in items:
                    _add_text(word.add_paragraph(style="List Bullet"), item)
            case doc.Code(text):
                word.add_paragraph("\n".join(map(printable, text.split("\n"))), "Code")
            case doc.Table():
                _add_table(word, block)
            case doc.Figure():
                _add_figure(word, block, next(figures))
            case doc.Details(title, inner):
                word.add_heading(printable(title), 3)
                _add_blocks(word, inner, figures)


def _add_text(paragraph: Any, text: doc.Text) -> None:
    for span in doc.spans(text):
        run = paragraph.add_run(printable(span.text))
        if span.style in ("strong", "bad"):
            run.bold = True
        if span.style in _COLOURS:
            run.font.color.rgb = _COLOURS[span.style]
        if span.style == "code":
            run.font.name = _MONOSPACE


def _add_figure(word: Any, figure: doc.Figure, number: int) -> None:
    paragraph = word.add_paragraph()
    paragraph.paragraph_format.keep_with_next = True
    picture = paragraph.add_run().add_picture(io.BytesIO(figure.drawing.file("png")))
    scale = min(1, _TEXT_WIDTH / picture.width, _TEXT_HEIGHT / picture.height)
    picture.width, picture.height = round(scale * picture.width), round(scale * picture.height)
    # python-docx has no property for a picture's alternative text.
    picture._inline.docPr.set("descr", printable(figure.title))
    name = doc.Span(f"Figure {number}. {figure.title}. ")
    _add_text(word.add_paragraph(style="Caption"), [name, *doc.spans(figure.caption)])


def _add_table(word: Any, table: doc.Table) -> None:
    """Ruled as in a journal: above and below the header, and at the foot."""
    grid = word.add_table(0, len(table.header))
    grid.autofit = False
    for column, share in zip(grid.columns, table.shares(_LINE), strict=True):
        column.width = round(share * _TEXT_WIDTH)
    # By its id, because python-docx searches all styles each time that it is given a name.
    style_id = word.styles["Table Text"].style_id
    header = [doc.Span(name) for name in table.header]
    for at, texts in enumerate([header, *table.rows]):
        row = grid.add_row()
        _append(row._tr.get_or_add_trPr(), "cantSplit")
        edges = ["top", "bottom"] if at == 0 else ["bottom"] if at == len(table.rows) else []
        for cell, text, right in zip(row.cells, texts, table.is_right, strict=True):
            paragraph = cell.paragraphs[0]
            paragraph._p.style = style_id
            if at == 0 or len(table.rows) <= _UNBROKEN_ROWS:
                paragraph.paragraph_format.keep_with_next = True
            if right:
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
            _add_text(paragraph, text)
            if edges:
                borders = _append(cell._tc.get_or_add_tcPr(), "tcBorders")
                for edge in edges:
                    _append(borders, edge, val="single", sz="6", color=str(_INK))
    _append(grid.rows[0]._tr.get_or_add_trPr(), "tblHeader")
    _add_text(word.add_paragraph(style="Caption"), table.caption)


def _append(parent: Any, tag: str, **attributes: str) -> Any:
    child = OxmlElement(f"w:{tag}", {qn(f"w:{name}"): value for name, value in attributes.items()})
    parent.append(child)
    return child


def _saved(word: Any) -> bytes:
    """Without the time of day, which a zip file records, so that one run gives one file."""
    dated, plain = io.BytesIO(), io.BytesIO()
    word.save(dated)
    with ZipFile(dated) as source, ZipFile(plain, "w") as target:
        for name in source.namelist():
            target.writestr(ZipInfo(name), source.read(name), ZIP_DEFLATED)
    return plain.getvalue()
