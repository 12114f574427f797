"""What is missing, where, and whether the usable rows are like the rest."""

from collections import Counter
from math import isnan

from fairmiss_stats.data.groups import UNKNOWN
from fairmiss_stats.report.audit.findings import Findings
from fairmiss_stats.report.document import Block, Figure, Paragraph, Span, Table, Text
from fairmiss_stats.report.figures.rows import Mark, forest
from fairmiss_stats.report.figures.scales import Axis
from fairmiss_stats.report.words import capital, counted, joined, number, p_value, percent

_LISTED_GROUPS = 12
_DRAWN_GROUPS = 4
_MOST_COLUMNS = 15


def section(found: Findings) -> list[Block]:
    if not found.n_unusable:
        return []
    needed = "outcome, group and prediction" if found.has_outcome else "group and decision"
    if found.facts.features and not found.as_deployed:
        needed += ", and all of the model’s features,"
    less = " A metric that needs less uses more rows." if found.has_outcome and not found.of_scores else ""
    usable = Paragraph(f"A row is usable if its {needed} are known.{less}")
    return [usable, ledger(found), *_difference_test(found), *_columns(found), *_patterns(found)]


def ledger(found: Findings) -> Table:
    entries = found.rows("ledger")
    reasons = list(dict.fromkeys(["usable", *(row.reason for row in entries)]))

    def cells(name: Text, level: str | None) -> list[Text]:
        counts: Counter[str] = Counter()
        for row in entries if level is None else found.rows("ledger", level=level):
            counts[row.reason] += row.n_rows
        share = percent(counts["usable"] / counts.total() if counts.total() else None)
        return [name, f"{counts.total():,}", *(f"{counts[reason]:,}" for reason in reasons), share]

    rows = [cells(found.bare_name(level), level) for level in _levels(found, _LISTED_GROUPS)]
    caption = "Every row is counted once, under the first reason that applies." + _few_unknown(found)
    header = [found.group_title, "Rows", *map(capital, reasons), "Share usable"]
    return Table(header, [*rows, cells(Span("All"), None)], caption + found.capped(_LISTED_GROUPS))


def _levels(found: Findings, most: int) -> list[str]:
    return found.counted_levels(most) + [UNKNOWN] * bool(found.rows("ledger", level=UNKNOWN))


def _few_unknown(found: Findings) -> str:
    hidden = found.rows("ledger", level=UNKNOWN) and not found.rows("patterns", level=UNKNOWN)
    return " What else the few rows of unknown group lack is hidden." * bool(hidden)


def _difference_test(found: Findings) -> list[Block]:
    tests = [row for row in found.rows("diagnostics", name="difference_p_value") if not isnan(row.value)]
    if not tests:
        return []
    results = [
        f"{found.name(row.level)} (χ² = {number(found.diagnostic('difference_chi_squared', row.level), 1)} on "
        f"{number(found.diagnostic('difference_degrees_of_freedom', row.level), 0)} df, {p_value(row.value)})"
        for row in sorted(tests, key=lambda row: row.value)
    ]
    level = 1 - found.facts.conf_level
    if min(row.value for row in tests) < level / len(tests):
        finding, meaning = "Usable rows differ from the rest. ", "So values are not missing completely at random."
    else:
        finding = "No clear difference between usable rows and the rest. "
        meaning = "That does not show that values are missing completely at random."
    test = f"A score test of the covariates’ main effects within each group gives: {joined(results, 4)}."
    test += f" ({tests[0].note})" * bool(tests[0].note)
    many = f" The finding allows for the {len(tests):,} tests (Bonferroni)." * (len(tests) > 2)
    return [Paragraph([Span(finding), f"{test} {meaning}{many}"])]


def _columns(found: Findings) -> list[Block]:
    totals: Counter[tuple[str, str]] = Counter()
    for row in found.rows("missingness"):
        totals[row.column, row.role] += row.n_missing
    # A known group has no holes in the group's own columns, so there is nothing to draw of those.
    unknown = joined(f"{column} in {counted(n, 'row')}" for (column, role), n in totals.items() if role == "group")
    groups: list[Block] = (
        [Paragraph(f"Of the columns that define the groups, these are missing: {unknown}.")] if unknown else []
    )
    ordered = sorted((key for key in totals if key[1] != "group"), key=lambda key: (key[1] == "other", -totals[key]))
    shown, levels = ordered[:_MOST_COLUMNS], found.counted_levels(_DRAWN_GROUPS)
    if not shown:
        return groups
    shares = {(row.column, row.level): row.share for row in found.rows("missingness")}
    marks = [
        Mark(
            f"{column} ({'no role' if role == 'other' else role})",
            100 * shares.get((column, level), 0),
            panel=found.name(level),
            shape="bar",
        )
        for column, role in shown
        for level in levels
    ]
    caption = "Holes in a column that has no role cost no rows." * any(role == "other" for _, role in shown)
    caption += f" {len(ordered) - len(shown):,} more columns have holes." * (len(ordered) > len(shown))
    numbers = Table(
        ["Column", "Role", "Missing cells", *map(found.name, levels)],
        [
            [column, role, f"{totals[column, role]:,}", *(percent(shares.get((column, level))) for level in levels)]
            for column, role in shown
        ],
        found.capped(_DRAWN_GROUPS),
        "llr",
    )
    drawing = forest(marks, Axis("Share of the group’s rows (%)", rules=[0]))
    caption += found.capped(_DRAWN_GROUPS)
    return [*groups, Figure("missing", drawing, "Missing values by column and group", caption, numbers)]


def _patterns(found: Findings) -> list[Block]:
    names = list(dict.fromkeys(row.pattern for row in found.rows("patterns")))
    if len(names) <= 2:
        return []
    levels = [level for level in _levels(found, _DRAWN_GROUPS) if found.rows("patterns", level=level)]

    def count(**keys: str) -> int:
        return sum(row.n_rows for row in found.rows("patterns", **keys))

    rows = [
        [name, f"{count(pattern=name):,}"]
        + [percent(count(pattern=name, level=level) / max(count(level=level), 1)) for level in levels]
        for name in sorted(names, key=lambda name: (name == "(other patterns)", -count(pattern=name)))
    ]
    caption = "The commonest patterns, and their share of each group’s rows." + found.capped(_DRAWN_GROUPS)
    return [Table(["Missing together", "Rows", *map(found.name, levels)], rows, caption)]


def suspects(found: Findings) -> list[Block]:
    if not (rows := found.rows("suspects")):
        return []
    named = (f"{row.value or 'a value'} in {row.column} ({counted(row.n_rows, 'row')})" for row in rows)
    codes = joined(named, _MOST_COLUMNS)
    unnamed = " Values of a few people, or of a column with no role, are not shown; Python’s table suspects has them."
    return [
        Paragraph(
            [
                Span("Some values look like codes for missing. "),
                f"They were read as they stand: {codes}. If one means “missing”, say so with ",
                Span("--na COLUMN=CODE", "code"),
                "." + unnamed * any(not row.value for row in rows),
            ]
        ),
    ]
