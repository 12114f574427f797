"""What a report says, apart from how any format shows it. All text here is plain; each format escapes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from fairmiss_stats.report.figures.drawing import Drawing

# In characters of plain type: the space between two columns, and the width of a bold one.
_PADDING, _BOLD = 2.0, 1.15


@dataclass(frozen=True)
class Span:
    """`good`, `bad` and `unsure` are badges for verdicts."""

    text: str
    style: Literal["plain", "strong", "code", "muted", "good", "bad", "unsure"] = "strong"


Text = str | Span | Sequence[str | Span]


Row = Sequence[Text]


def spans(text: Text) -> list[Span]:
    parts = [text] if isinstance(text, str | Span) else text
    return [Span(part, "plain") if isinstance(part, str) else part for part in parts]


def plain(text: Text) -> str:
    return "".join(span.text for span in spans(text))


@dataclass(frozen=True)
class Heading:
    text: str
    level: Literal[2, 3] = 2


@dataclass(frozen=True)
class Paragraph:
    text: Text
    style: Literal["plain", "lead", "note", "warning", "quote"] = "plain"


@dataclass(frozen=True)
class Bullets:
    items: Sequence[Text]


@dataclass(frozen=True)
class Code:
    text: str
    language: str = "sh"


@dataclass(frozen=True)
class Table:
    """`align` has an `l` or an `r` for each column; its last letter serves the rest."""

    header: Sequence[str]
    rows: Sequence[Row]
    caption: Text = ""
    align: str = "lr"

    @property
    def is_right(self) -> list[bool]:
        return [self.align[min(index, len(self.align) - 1)] == "r" for index in range(len(self.header))]

    @property
    def _columns(self) -> list[list[str]]:
        return [[*map(plain, column)] for column in zip(self.header, *self.rows, strict=True)]

    @property
    def lengths(self) -> list[int]:
        """Of each column's longest cell."""
        return [max(map(len, column)) for column in self._columns]

    def shares(self, line: int) -> list[float]:
        """Of a line of that many characters, for formats that do not size columns themselves.

        Each column gets room for its longest word. What is left goes to the numbers, the other cells and the header,
        in that order.
        """
        longest_words = [max(len(word) for cell in column for word in cell.split(" ")) for column in self._columns]
        widths = [_BOLD * (length + 1) + _PADDING for length in longest_words]
        cells = [max(map(len, column[1:]), default=0) + _PADDING for column in self._columns]
        numbers = [width if right else 0 for width, right in zip(cells, self.is_right, strict=True)]
        for wanted in (numbers, cells, [_BOLD * length + _PADDING for length in self.lengths]):
            lacks = [max(want - width, 0) for want, width in zip(wanted, widths, strict=True)]
            given = min(1, max(line - sum(widths), 0) / max(sum(lacks), 1))
            widths = [width + given * lack for width, lack in zip(widths, lacks, strict=True)]
        return [width / sum(widths) for width in widths]


@dataclass(frozen=True)
class Figure:
    """`numbers` is folded under the drawing in HTML, and stands in for it in Markdown. Users ask for it by `kind`."""

    kind: str
    drawing: Drawing
    title: str
    caption: Text = ""
    numbers: Table | None = None


@dataclass(frozen=True)
class Details:
    """Blocks for look-up, folded away in HTML."""

    title: str
    blocks: Sequence[Block]


Block = Heading | Paragraph | Bullets | Code | Table | Figure | Details


@dataclass(frozen=True)
class Document:
    """`summary` opens every format, and is all that a terminal shows."""

    title: str
    subtitle: str
    summary: Sequence[Block]
    body: Sequence[Block] = ()
    footer: str = ""
