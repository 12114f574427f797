"""The document's formats."""

from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from fairmiss_stats.report.as_markdown import as_markdown
from fairmiss_stats.report.as_text import as_text
from fairmiss_stats.report.document import Document, Paragraph, Span, Table
from fairmiss_stats.report.words import number, percent


@given(st.text("ab1_*`[]()<>|&#!~$\\.-+=:/'", min_size=1, max_size=12))
def test_markdown_shows_any_name_as_it_is(name):
    blocks = [Paragraph(name), Table(["h"], [[name]]), Paragraph(["in ", Span(name, "code")])]
    html = MarkdownIt().enable(["table", "strikethrough"]).render(as_markdown(Document("t", "s", blocks)))
    for shown in (f"<p>{name}</p>", f'left">{name}</td>', f"<code>{name}</code>"):
        assert shown in unescape(html)
    assert html.count("<p>") == 3


def test_control_characters_do_not_reach_a_terminal():
    assert as_text(Document("a\x1b[2Jb", "c\u202ed", [])) == "a [2Jb\nc d"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (number(-0.0004), "0.000"),
        (number(-1234.5, 1), "−1,234.5"),
        (percent(1e-5), "<0.1%"),
        (percent(0.99999), ">99.9%"),
    ],
)
def test_rounding_never_misleads(text, expected):
    assert text == expected
