"""Ratios: the impact table of each attribute and their intersection, and every rate's ratio to the reference."""

from dataclasses import replace
from math import isinf, isnan

from fairmiss_stats.auditing.impact import SMALL_SHARE
from fairmiss_stats.data.groups import JOIN
from fairmiss_stats.report.audit.findings import Findings, Row
from fairmiss_stats.report.audit.ladder import tipping_text
from fairmiss_stats.report.audit.small_cells import HIDDEN
from fairmiss_stats.report.audit.vocabulary import badge, gap_label, without_empty_columns
from fairmiss_stats.report.document import Block, Details, Heading, Paragraph, Span, Table, Text
from fairmiss_stats.report.words import UNDEFINED, counted, joined, number, percent, with_interval

_LISTED_CATEGORIES = 40
_LISTED_GROUPS = 9
_MOST_REASONS = 3
NO_FINDING = "These are figures, and no finding of compliance with any law."


def ratio_range(low: float, high: float, decimals: int = 3) -> str:
    if isnan(low + high):
        return UNDEFINED
    return f"{number(low, decimals)} or more" if isinf(high) else f"{number(low, decimals)} to {number(high, decimals)}"


def ratio_estimate(row: Row, decimals: int = 3) -> str:
    if row.status == HIDDEN:
        return HIDDEN
    ends = ratio_range(row.conf_low, row.conf_high, decimals)
    # A ratio over a rate of 0 has no estimate, and still has a lower limit.
    if isnan(row.estimate):
        return "undefined" if ends == UNDEFINED else f"undefined ({ends})"
    return with_interval(number(row.estimate, decimals), ends)


def has_unknowns(rows: list[Row]) -> bool:
    return any(row.n_unknown or row.n_undecided for row in rows)


def impact_tables(found: Findings) -> list[Block]:
    if not (every := found.rows("impact")):
        return []
    attributes = dict.fromkeys(row.attribute for row in every)
    tables = [impact_table(found, attribute) for attribute in attributes]
    blocks: list[Block] = [*tables, Paragraph(_legend(found, every), "note")]
    return [*blocks, _estimates(found, every)] if has_unknowns(every) else blocks


def _listed(rows: list[Row], most: int, lead: Row | None = None) -> list[Row]:
    """The leading ratio's two, those that are outside, and then the largest, in their own order."""
    first = (lead.level, lead.comparator) if lead else ()
    ranks = [(row.level not in first, row.verdict != "outside", -row.n_rows) for row in rows]
    return [rows[at] for at in sorted(sorted(range(len(rows)), key=ranks.__getitem__)[:most])]


def _estimates(found: Findings, rows: list[Row]) -> Details:
    body = [
        [row.attribute, row.level, ratio_estimate(row), badge(row.verdict)] for row in _listed(rows, _LISTED_CATEGORIES)
    ]
    header = ["Attribute", "Category", f"Impact ratio ({found.confidence} CI)", "Verdict"]
    caption = f"By {found.headline}" + (", taking values to be missing at random." if found.at_random else ".")
    return Details("The estimates and intervals behind the verdicts", [Table(header, body, caption, "llrl")])


def impact_table(found: Findings, attribute: str, most: int = _LISTED_CATEGORIES, short: bool = False) -> Table:
    """A `short` one has nothing that needs the legend."""
    rows = found.rows("impact", attribute=attribute)
    shown, unknowns = _listed(rows, most, found.lowest_ratio), has_unknowns(rows)
    small_comparator = not short and any(row.small and row.level == row.comparator for row in rows)

    def cells(row: Row) -> dict[str, Text]:
        columns: dict[str, Text] = {
            "People": f"{row.n_rows:,}",
            "Selected": f"{row.n_selected:,}",
            "Rate": percent(row.rate),
            "Ratio": Span(number(row.ratio)),
        }
        if small_comparator:
            columns["To larger"] = number(row.ratio_to_large)
        if unknowns and not short:
            columns["Possible range"] = ratio_range(row.worst_low, row.worst_high)
        elif not short:
            columns[f"{found.confidence} CI"] = ratio_range(row.conf_low, row.conf_high)
        return columns | {"Verdict": badge(row.verdict)}

    body = [[row.level + (" †" if row.small and not short else ""), *cells(row).values()] for row in shown]
    caption = "" if short else _not_counted(rows)
    if len(shown) < len(rows):
        where = "under “Ratios”" if short else "in the JSON report and the store"
        caption += f" {counted(len(rows) - len(shown), 'more category is', 'more categories are')} {where}."
    header = [attribute, *cells(rows[0])]
    return without_empty_columns(Table(header, body, caption.strip(), f"l{'r' * (len(header) - 2)}l"))


def _not_counted(rows: list[Row]) -> str:
    counts = {
        f"of unknown {rows[0].attribute.replace(JOIN, ' or ')}": rows[0].n_unknown,
        "with no known decision": sum(row.n_undecided for row in rows),
    }
    people = joined(f"{counted(count, 'person', 'people')} {kind}" for kind, count in counts.items() if count)
    return f"Not counted above: {people}." if people else ""


def _legend(found: Findings, rows: list[Row]) -> str:
    weighted = ", under the survey weights" if found.facts.design.weights else ""
    said = [f"A ratio is a selection rate over the highest in its table, as counted{weighted}."]
    if any(row.small for row in rows):
        said.append(f"† marks a category with under {SMALL_SHARE:.0%} of the people.")
    if any(row.small and row.level == row.comparator for row in rows):
        said.append("“To larger” divides by the highest rate among the others instead.")
    if has_unknowns(rows):
        said.append("The possible range covers every assignment of the unknown people, with no sampling error.")
    said.append(
        f"The verdict compares {found.facts.min_ratio:g} with a confidence interval (CI) for the ratio {found.scope}, "
        "and allows for the choice of the highest rate."
    )
    if lacking := [row for row in rows if not found.is_sound(row)]:
        said.append(
            "A category with too little to go on is undetermined. It could be the most selected, so no other, not even "
            "the highest, is called within."
        )
        said += [*dict.fromkeys(map(found.note, lacking))][:_MOST_REASONS]
    return " ".join([*said, NO_FINDING])


def ratios(found: Findings) -> list[Block]:
    levels = found.shown_levels(_LISTED_GROUPS)
    rows = [row for row in found.rows("ratios", estimator=found.headline) if row.level in levels]
    if not rows:
        return []

    def cells(row: Row) -> dict[str, Text]:
        columns: dict[str, Text] = {
            f"Ratio ({found.confidence} CI)": ratio_estimate(row),
            "Verdict": badge(row.verdict),
        }
        if found.n_unusable and (worst := found.about(row, "ratio_bounds", method="worst_case")):
            columns["Worst case"] = ratio_range(worst.low, worst.high)
        if found.corrected:
            columns["Γ for verdict"] = tipping_text(found, row, "verdict", "ratio_tipping")
        return columns

    least = found.facts.min_ratio
    caption = (
        f"Each rate over that of {found.full_name(found.reference)}, with pointwise confidence intervals (CI). A "
        f"ratio is within if its whole interval lies from {least:g} to {1 / least:.3g}."
    )
    body = [[gap_label(found, row), *cells(row).values()] for row in rows]
    table = without_empty_columns(Table(["Rate", *cells(rows[0])], body, align="lrlr"))
    if "Γ for verdict" in table.header:
        caption += " Γ is the factor by which unseen values must change the odds of being usable to unsettle it."
    table = replace(table, caption=caption + found.capped(_LISTED_GROUPS))
    title = "Ratios to the reference"
    return [Heading(title, 3), table] if len(rows) <= len(found.metrics) else [Details(title, [table])]
