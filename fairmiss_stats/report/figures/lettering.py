"""Fonts, and the room that words take in them."""

from functools import cache, partial
from pathlib import Path

from matplotlib.font_manager import FontPath, FontProperties, findfont, fontManager, get_font
from matplotlib.ft2font import FT2Font, LoadFlags

from fairmiss_stats.report.words import shortened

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


def other_families(words: str) -> list[str]:
    """Installed fonts for the letters that ours lacks, such as Chinese. The boxes come last."""
    font = _font(FONT)
    lacking = {ord(letter) for letter in words if letter != "\n" and not font.get_char_index(ord(letter))}
    return sorted(set(map(_family_with, lacking)), key=lambda name: (name == _BOXES, name))


def is_truetype(family: str) -> bool:
    """By OpenType's specification, a font with PostScript outlines has version 0.5 of the table `maxp`."""
    table = _font(family).get_sfnt_table("maxp")
    return table is not None and table["version"][0] >= 1


@cache
def _family_with(code: int) -> str:
    return next((name for name, path in _installed() if code in _letters(path)), _BOXES)


@cache
def _installed() -> list[tuple[str, FontPath]]:
    """Each family's plain font, those without serifs first. matplotlib's list may name files that have gone."""
    paths = {
        font.name: FontPath(font.fname, font.index)
        for font in sorted(fontManager.ttflist, key=lambda font: (font.fname, font.index))
        if font.style == "normal" and font.weight == 400 and "Resort" not in font.name and Path(font.fname).is_file()
    }
    return sorted(paths.items(), key=lambda family: ("Sans" not in family[0], family[0]))


@cache
def _letters(path: FontPath) -> frozenset[int]:
    return frozenset(get_font(path).get_charmap())
