"""What a report says, apart from how any format shows it. All text here is plain; each format escapes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from fairmiss_stats.report.figures.drawing import Drawing


@dataclass(frozen=True)
class Span:
    """`good`, `bad` and `unsure` are badges for verdicts."""

    text: str
    style: Literal["plain", "strong", "code", "muted", "good", "bad", "unsure"] = "strong"


Text = str | Span | Sequence[str | Span]


def spans(text: Text) -> list[Span]:
    parts = [text] if isinstance(text, str | Span) else text
    return [Span(part, "plain") if isinstance(part, str) else part for part in parts]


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
    rows: Sequence[Sequence[Text]]
    caption: Text = ""
    align: str = "lr"

    @property
    def is_right(self) -> list[bool]:
        return [self.align[min(index, len(self.align) - 1)] == "r" for index in range(len(self.header))]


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
