"""A document's figures and tables, under the names by which users ask for them."""

from collections import Counter
from collections.abc import Iterable, Iterator

from fairmiss_stats.report import document as doc


def figures(document: doc.Document) -> dict[str, doc.Figure]:
    return _numbered((block.kind, block) for block in _blocks(document) if isinstance(block, doc.Figure))


def tables(document: doc.Document) -> dict[str, tuple[str, doc.Table]]:
    """Each with its title. A figure's numbers are named as the figure is, and any other table after its heading."""
    found, heading = [], "Summary"
    for block in _blocks(document):
        match block:
            case doc.Heading():
                heading = block.text
            case doc.Table():
                found.append((_name(heading), (heading, block)))
            case doc.Figure(numbers=doc.Table() as numbers):
                found.append((block.kind, (block.title, numbers)))
    return _numbered(found)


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
