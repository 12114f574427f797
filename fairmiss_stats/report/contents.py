"""A document's figures and tables, under the names by which users ask for them."""

from collections import Counter
from collections.abc import Iterable, Iterator

from fairmiss_stats.report import document as doc


def figures(document: doc.Document) -> dict[str, doc.Figure]:
    return _numbered((block.kind, block) for block in _blocks(document) if isinstance(block, doc.Figure))


def tables(document: doc.Document) -> dict[str, tuple[str, doc.Table]]:
    """Each with its title. A figure's numbers are named as the figure is, and any other table after its heading."""
    return _numbered(_tables([*document.summary, *document.body], ["Summary"], "Summary"))


def _tables(blocks: Iterable[doc.Block], within: list[str], name: str) -> Iterator[tuple[str, tuple[str, doc.Table]]]:
    """A title has the headings that lead to its table, since they may be all that says which model it is of."""
    under = within
    for block in blocks:
        match block:
            case doc.Heading(name, 2):
                within = under = [name]
            case doc.Heading(name):
                under = [*within, name]
            case doc.Details(title, folded):
                yield from _tables(folded, [*under, title], name)
            case doc.Table():
                yield _name(name), (_title(under), block)
            case doc.Figure(kind, title=title, numbers=doc.Table() as numbers):
                yield kind, (_title([*within, title]), numbers)


def _title(headings: list[str]) -> str:
    return "".join(each + (" " if each.endswith("?") else ". ") for each in headings[:-1]) + headings[-1]


def _blocks(document: doc.Document) -> Iterator[doc.Block]:
    return _unfolded([*document.summary, *document.body])


def _unfolded(blocks: Iterable[doc.Block]) -> Iterator[doc.Block]:
    for block in blocks:
        yield from _unfolded(block.blocks) if isinstance(block, doc.Details) else [block]


def _name(heading: str) -> str:
    """ASCII, since it serves as a label in LaTeX."""
    letters = "".join(each if each.isascii() and each.isalnum() else " " for each in heading.lower().replace("’", ""))
    return "_".join(letters.split()) or "table"


def _numbered[T](named: Iterable[tuple[str, T]]) -> dict[str, T]:
    """The second `gaps` is `gaps_2`."""
    found: dict[str, T] = {}
    seen: Counter[str] = Counter()
    for name, item in named:
        unused = name
        while unused in found:
            seen[name] += 1
            unused = f"{name}_{seen[name] + 1}"
        found[unused] = item
    return found
