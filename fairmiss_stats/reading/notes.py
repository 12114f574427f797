"""What a reader has to tell, in two parts: one that may be stored and shared, and one for the terminal."""

from dataclasses import dataclass, field, replace

from fairmiss_stats.reading.source import Source


@dataclass(frozen=True)
class Notes:
    """A note may name columns, lines and counts. Whatever quotes a cell or a line is an example."""

    told: list[str] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)

    def add(self, note: str, *, example: str | None = None) -> None:
        self.told.append(note)
        if example is not None:
            self.examples.append(example)

    def onto(self, source: Source) -> Source:
        return replace(source, notes=(*source.notes, *self.told), examples=(*source.examples, *self.examples))
