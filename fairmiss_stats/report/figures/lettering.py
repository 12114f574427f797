"""Fonts, and the room that words take in them."""

from functools import cache, partial

from matplotlib.font_manager import FontPath, FontProperties, findfont, fontManager, get_font
from matplotlib.ft2font import FT2Font, LoadFlags

from fairmiss_stats.report.figures.drawing import shortened

# Both come with matplotlib. The second has a box for every letter, and naming it spares a warning for each.
FONT, _BOXES = "DejaVu Sans", "Last Resort High-Efficiency"
SIZE, SMALL = 12, 11


def _font(family: str, bold: bool = False) -> FT2Font:
    return get_font(findfont(FontProperties(family=[family], weight="bold" if bold else "normal")))


@cache
def _advance(letter: str, bold: bool) -> float:
    """In ems. A letter that the font lacks gets the room of its box, which is more than another font will need."""
    font = _font(FONT, bold)
    if not font.get_char_index(ord(letter)):
        font = _font(_BOXES)
    return font.load_char(ord(letter), LoadFlags.NO_SCALE).horiAdvance / font.units_per_EM


def width(words: str, size: float = SIZE, bold: bool = False) -> float:
    return size * max(sum(_advance(letter, bold) for letter in line) for line in words.split("\n"))


def wrapped(words: str, room: float, bold: bool = False, lines: int = 2) -> list[str]:
    """Broken at spaces. A line that is still too long is shortened."""
    measure = partial(width, bold=bold)
    first, *rest = words.split(" ")
    broken = [first]
    for word in rest:
        if len(broken) < lines and measure(f"{broken[-1]} {word}") > room:
            broken.append(word)
        else:
            broken[-1] += f" {word}"
    return [shortened(line, room, measure) for line in broken]


def families(words: str) -> list[str]:
    """Our font, then installed ones for the letters that it lacks, such as Chinese."""
    return list(dict.fromkeys([FONT, *map(_family_with, sorted(set(words) - {"\n"}))]))


@cache
def _family_with(letter: str) -> str:
    if _font(FONT).get_char_index(ord(letter)):
        return FONT
    return next((name for name, letters in _installed() if ord(letter) in letters), _BOXES)


@cache
def _installed() -> list[tuple[str, frozenset[int]]]:
    """The letters of each plain font, those without serifs first."""
    paths = {
        font.name: FontPath(font.fname, font.index)
        for font in sorted(fontManager.ttflist, key=lambda font: (font.fname, font.index))
        if font.style == "normal" and font.weight == 400 and font.name != _BOXES
    }
    names = sorted(paths, key=lambda name: ("Sans" not in name, name))
    return [(name, frozenset(get_font(paths[name]).get_charmap())) for name in names]
