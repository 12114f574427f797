"""A document's tables as LaTeX, for a manuscript that loads booktabs, longtable and array."""

from math import floor

from fairmiss_stats.base.errors import require_known
from fairmiss_stats.report import contents
from fairmiss_stats.report import document as doc
from fairmiss_stats.report.markup import printable

_NEEDS = r"% Needs \usepackage{array,booktabs,longtable}"
_ESCAPES = str.maketrans(
    {each: f"\\{each}" for each in "#$%&_{}"}
    # A row that starts with [ or * would be read as an argument of the line break before it.
    | {each: f"{{{each}}}" for each in "[]*"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", '"': r"\texttt{\char34}", "`": r"\textasciigrave{}"}
    | {"-": "-{}"}
    # pdfLaTeX does not know these of the reports' own signs.
    | {"−": "$-$", "≥": r"$\geq$", "≤": r"$\leq$", "Γ": r"$\Gamma$", "∞": r"$\infty$", "χ": r"$\chi$"}
    | {"α": r"$\alpha$", "δ": r"$\delta$", "π": r"$\pi$", "≈": r"$\approx$"}
)
_COMMANDS = {"strong": r"\textbf", "bad": r"\textbf", "code": r"\texttt"}
_LINE = 86
"""About the number of characters that fit across an article's page in small type."""


def as_latex(document: doc.Document, name: str | None = None) -> str:
    """All of the tables, or the one named."""
    tables = contents.tables(document)
    if name is not None:
        require_known("table in the report called", [name], tables)
        tables = {name: tables[name]}
    return "\n\n".join([_NEEDS, *(_table(key, *titled) for key, titled in tables.items())]) + "\n"


def _table(name: str, title: str, table: doc.Table) -> str:
    caption = " ".join(filter(None, [_inline(title if title.endswith("?") else f"{title}."), _inline(table.caption)]))
    header = [r"\toprule", _row(table.header), r"\midrule"]
    lines = [
        r"{\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\begin{{longtable}}{{{_columns(table)}}}",
        rf"\caption{{{caption}}}\label{{tab:{name}}}\\",
        *header,
        r"\endfirsthead",
        *header,
        r"\endhead",
        *map(_row, table.rows),
        r"\bottomrule",
        r"\end{longtable}}",
    ]
    return "\n".join(lines)


def _columns(table: doc.Table) -> str:
    """A table too wide for the page has its text wrapped, in columns of set widths."""
    if sum(table.lengths) + 2 * len(table.header) <= _LINE:
        return "".join("r" if right else "l" for right in table.is_right)
    # Rounded down, or the widths could sum to more than the line.
    widths = [rf"\dimexpr{floor(1000 * share) / 1000}\linewidth-2\tabcolsep" for share in table.shares(_LINE)]
    return "".join(
        rf">{{\ragged{'left' if right else 'right'}\arraybackslash}}p{{{width}}}"
        for width, right in zip(widths, table.is_right, strict=True)
    )


def _row(cells: doc.Row) -> str:
    return " & ".join(map(_inline, cells)) + r" \\"


def _inline(text: doc.Text) -> str:
    escaped = [(printable(span.text).translate(_ESCAPES), _COMMANDS.get(span.style)) for span in doc.spans(text)]
    return "".join(f"{command}{{{each}}}" if command else each for each, command in escaped)
