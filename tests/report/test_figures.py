"""Figures: their scales, their text, and the files that they make."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from io import BytesIO
from math import inf, nan
from xml.etree import ElementTree

import matplotlib
import matplotlib.style
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from fairmiss_stats.report.figures.curves import Series, chart
from fairmiss_stats.report.figures.ranks import critical_difference
from fairmiss_stats.report.figures.rows import Mark, forest
from fairmiss_stats.report.figures.scales import Axis

pytestmark = pytest.mark.filterwarnings("error")

NAMES = ["$5 to $10", "$x^$", r"\alpha\$", "_first", "<b>a & b</b>", "女性", "Ελληνικά", "id='a' url(#b)"]
LONG = ["W" * 300, "Native Hawaiian or Other Pacific Islander, alone or with another race", "女" * 60, "a\0\nb\x1b"]
SMALL = """forest([Mark("$a$", 2, 1, 4, "_s", text="女"), Mark("b", 1, 0, 2, shape="solid")], Axis("x", log=True))"""


def drawings(names):
    axis = Axis(names[0], shade=(-1, 1), shade_label=names[1])
    return [
        forest([Mark(name, 1e6, -2e6, inf, series=name, text=name) for name in names], axis),
        forest([Mark(names[0], nan, panel=name) for name in names], axis),
        chart([Series(name, [1, 2e6], [0, 1e-5], panel=name) for name in names], axis, axis, share_y=False),
        critical_difference({name: rank for rank, name in enumerate(names, 1)}, [names[:2]], 2.0 * len(names)),
    ]


def texts(svg):
    return [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]


@given(st.floats(-1e9, 1e9), st.floats(0, 1e9), st.booleans())
def test_ticks_are_distinct_and_on_the_axis(low, width, log):
    low = round(abs(low), 6) + 1e-6 if log else round(low, 6)
    span = Axis(log=log).span([low, low + round(width, 6), nan])
    ticks = span.ticks(6)
    assert len(set(span.axis.labels(ticks))) == len(ticks) >= 2
    assert all(map(span.holds, ticks))


def test_vast_and_tiny_ticks_stay_short():
    assert Axis().labels([-1.5e12, 0, 1.5e12]) == ["−1.5e12", "0", "1.5e12"]
    assert Axis().labels([0, 3 * 1e-17]) == ["0", "3e−17"]


def test_a_mark_is_drawn_at_its_ticks():
    svg = ElementTree.fromstring(forest([Mark("a", 2.0, 1.0, 4.0)], Axis(include=[0, 5])).svg("title"))
    ticks = {text.text: text.get("x") for text in svg.findall(".//{*}text")}
    (interval,) = (path for path in svg.findall("{*}path") if "#0072b2" in path.get("style"))
    assert re.findall(r"[ML] (\S+)", interval.get("d")) == [ticks["1.0"], ticks["4.0"]]


def test_an_undefined_value_breaks_a_line_and_its_band():
    y = [1, 2, nan, 4, 5]
    svg = chart([Series("", [1, 2, 3, 4, 5], y, [0] * 5, y, points=False)], Axis(), Axis()).svg("title")
    paths = ElementTree.fromstring(svg).findall(".//{*}path")
    (line,) = (path.get("d") for path in paths if "stroke: #0072b2" in path.get("style", ""))
    assert re.findall("[ML]", line) == list("MLML")
    assert svg.count("fill: #0072b2") == 2


def test_users_text_stays_text():
    rows, _, curves, ranks = drawings(NAMES)
    # As a row, a series and a note; then as a series and a panel.
    for drawing, times in ((rows, 3), (curves, 2)):
        shown = texts(drawing.svg("<title>"))
        assert all(shown.count(name) >= times for name in NAMES)
    assert {f"{name} ({rank}.00)" for rank, name in enumerate(NAMES, 1)} <= set(texts(ranks.file("svg")))


@pytest.mark.parametrize("drawing", drawings(LONG))
def test_nothing_is_clipped_and_no_words_overprint(drawing, caplog):
    figure = drawing.figure()
    FigureCanvasAgg(figure).draw()
    boxes = [text.get_window_extent() for text in figure.findobj(Text) if text.get_text() and text.get_visible()]
    assert all(figure.bbox.padded(0.5).count_contains(box.corners()) == 4 for box in boxes)
    assert all(box.padded(-1).count_overlaps(boxes) == 1 for box in boxes)
    assert caplog.records == []


def test_letters_that_the_font_lacks_come_from_another():
    # matplotlib's own STIX has this one.
    (label,) = forest([Mark("a \N{MATHEMATICAL SCRIPT CAPITAL A}", 1)], Axis()).figure().axes[0].get_yticklabels()
    first, other = label.get_fontfamily()
    assert first == "DejaVu Sans" and "Resort" not in other


def test_a_shortened_name_is_whole_on_hovering():
    svg = ElementTree.fromstring(forest([Mark("start" + "W" * 300 + "end", 1)], Axis()).svg("title"))
    (text,) = svg.findall(".//{*}title/..")
    assert re.fullmatch("startW+…W+end", text.text) and text[0].text == "start" + "W" * 300 + "end"


def test_figures_can_share_a_page():
    first, second = (forest([Mark("a", value)], Axis()).svg("A <b>") for value in (1, 2))
    ids = re.findall(' id="([^"]*)"', first + second)
    assert len(set(ids)) == len(ids) and set(re.findall('(?:href="|url\\()#(\\w+)', first + second)) == set(ids)
    assert "<style" not in first and first.startswith("<svg ")
    assert {("role", "img"), ("aria-label", "A <b>")} <= set(ElementTree.fromstring(first).items())


def test_files_are_the_same_in_any_process_thread_and_style(tmp_path):
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\nfont.family: serif\nsavefig.bbox: tight\n")
    script = f"""
import sys
from hashlib import sha256
from fairmiss_stats.report.figures.rows import Axis, Mark, forest
drawing = {SMALL}
assert "matplotlib" not in sys.modules
print(*(sha256(drawing.file(form)).hexdigest() for form in ("pdf", "svg", "png")))
assert "matplotlib.pyplot" not in sys.modules
"""
    other = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert other.stderr == ""
    with matplotlib.style.context(["dark_background", "ggplot"]), ThreadPoolExecutor(3) as threads:
        before = matplotlib.rcParams.copy()
        pdf, svg, png = threads.map(eval(SMALL).file, ("pdf", "svg", "png"))
        assert matplotlib.rcParams.copy() == before
    assert [sha256(each).hexdigest() for each in (pdf, svg, png)] == other.stdout.split()
    assert b"/CIDFontType2" in pdf and b"/Type3" not in pdf
    assert int.from_bytes(png[16:20]) == pytest.approx(300 * 16 / 2.54, abs=2)


def test_a_figure_is_the_users_to_alter():
    drawing = forest([Mark("$a^$", 2, 1, 4)], Axis("Gap"))
    figure = drawing.figure()
    figure.axes[0].set(xlim=(-100, 100), title="Mine")
    figure.set_layout_engine("constrained")
    figure.savefig(BytesIO(), format="pdf")
    assert {"−100", "0", "100"} <= {label.get_text() for label in figure.axes[0].get_xticklabels()}
    assert figure._repr_png_()[0].startswith(b"\x89PNG")
    assert drawing.figure().axes[0].get_title() == ""
