"""Ratios: the impact table of each attribute and their intersection, and every rate's ratio to the reference."""

from math import isinf, isnan

from fairmiss_stats.auditing.impact import SMALL_SHARE
from fairmiss_stats.inference.estimate import Status
from fairmiss_stats.report.audit.findings import Findings, Row
from fairmiss_stats.report.audit.ladder import tipping_text
from fairmiss_stats.report.audit.small_cells import HIDDEN
from fairmiss_stats.report.audit.vocabulary import badge, gap_label
from fairmiss_stats.report.document import Block, Details, Heading, Paragraph, Span, Table, Text
from fairmiss_stats.report.words import UNDEFINED, counted, number, percent

_LISTED_CATEGORIES = 40
_LISTED_GROUPS = 9
NO_FINDING = "These are figures, and no finding of compliance with any law."


def ratio_range(low: float, high: float) -> str:
    if isnan(low + high):
        return UNDEFINED
    return f"{number(low)} or more" if isinf(high) else f"{number(low)} to {number(high)}"


def _with_interval(row: Row) -> str:
    if row.status == HIDDEN:
        return HIDDEN
    return f"{number(row.estimate)} ({ratio_range(row.conf_low, row.conf_high)})"


def has_unknowns(rows: list[Row]) -> bool:
    return any(row.n_unknown or row.n_undecided for row in rows)


def impact_tables(found: Findings) -> list[Block]:
    if not (every := found.rows("impact")):
        return []
    attributes = dict.fromkeys(row.attribute for row in every)
    tables = [_impact_table(found, found.rows("impact", attribute=attribute)) for attribute in attributes]
    blocks: list[Block] = [*tables, Paragraph(_legend(found, every), "note")]
    return [*blocks, _estimates(found, every)] if has_unknowns(every) else blocks


def _listed(rows: list[Row]) -> list[Row]:
    """Those that are outside, and then the largest, in their own order."""
    chosen = sorted(range(len(rows)), key=lambda at: (rows[at].verdict != "outside", -rows[at].n_rows))
    return [rows[at] for at in sorted(chosen[:_LISTED_CATEGORIES])]


def _estimates(found: Findings, rows: list[Row]) -> Details:
    body = [[row.attribute, row.level, _with_interval(row), badge(row.verdict)] for row in _listed(rows)]
    header = ["Attribute", "Category", f"Impact ratio ({found.confidence} CI)", "Verdict"]
    at_random = found.corrected and not found.facts.follow_up
    caption = f"By {found.headline}" + (", taking values to be missing at random." if at_random else ".")
    return Details("The estimates and intervals behind the verdicts", [Table(header, body, caption, "llrl")])


def _impact_table(found: Findings, rows: list[Row]) -> Table:
    attribute, unknowns = rows[0].attribute, has_unknowns(rows)
    shown = _listed(rows)
    small_comparator = any(row.small and row.level == row.comparator for row in rows)

    def cells(row: Row) -> dict[str, Text]:
        columns: dict[str, Text] = {
            "People": f"{row.n_rows:,}",
            "Selected": f"{row.n_selected:,}",
            "Rate": percent(row.rate),
            "Ratio": Span(number(row.ratio)),
        }
        if small_comparator:
            columns["To larger"] = number(row.ratio_to_large)
        if unknowns:
            columns["Possible range"] = ratio_range(row.worst_low, row.worst_high)
        else:
            columns[f"{found.confidence} CI"] = ratio_range(row.conf_low, row.conf_high)
        return columns | {"Verdict": badge(row.verdict)}

    body = [[row.level + (" †" if row.small else ""), *cells(row).values()] for row in shown]
    caption = f"{counted(rows[0].n_unknown, 'person', 'people')} of unknown {attribute.replace(' & ', ' or ')}"
    if n_undecided := sum(row.n_undecided for row in rows):
        caption += f", and {n_undecided:,} more with no known decision,"
    caption += " not counted above."
    if len(shown) < len(rows):
        caption += f" {len(rows) - len(shown):,} smaller categories are in the JSON report and the store."
    header = [attribute, *cells(rows[0])]
    return Table(header, body, caption if unknowns or len(shown) < len(rows) else "", f"l{'r' * (len(header) - 2)}l")


def _legend(found: Findings, rows: list[Row]) -> str:
    weighted = ", under the survey weights" if found.facts.design.weights else ""
    said = [f"A ratio is a selection rate over the highest in its table, as counted{weighted}."]
    if any(row.small for row in rows):
        said.append(f"† marks a category with under {SMALL_SHARE:.0%} of the people.")
    if any(row.small and row.level == row.comparator for row in rows):
        said.append("“To larger” divides by the highest rate among the others instead.")
    if has_unknowns(rows):
        said.append("The possible range covers every assignment of the unknown people, with no sampling error.")
    scope = "the people counted" if has_unknowns(rows) and found.headline == "complete_case" else "the whole population"
    said.append(
        f"The verdict compares a confidence interval (CI) for {scope} with {found.facts.min_ratio:g}, "
        "and allows for the choice of the highest rate."
    )
    if lacking := [row for row in rows if not found.is_sound(row)]:
        said.append("A category with too little to go on gets no verdict, and could itself be the most selected.")
        said += [row.note for row in lacking if found.status(row) > Status.THIN][:1]
    return " ".join([*said, NO_FINDING])


def ratios(found: Findings) -> list[Block]:
    levels = found.shown_levels(_LISTED_GROUPS)
    rows = [row for row in found.rows("ratios", estimator=found.headline) if row.level in levels]
    if not rows:
        return []

    def cells(row: Row) -> dict[str, Text]:
        columns: dict[str, Text] = {
            f"Ratio ({found.confidence} CI)": _with_interval(row),
            "Verdict": badge(row.verdict),
        }
        if found.n_unusable and (worst := found.about(row, "ratio_bounds", method="worst_case")):
            columns["Worst case"] = ratio_range(worst.low, worst.high)
        if found.corrected:
            point = found.about(row, "ratio_tipping", changes="verdict") if found.is_sound(row) else None
            columns["Γ for verdict"] = tipping_text(point)
        return columns

    least = found.facts.min_ratio
    caption = (
        f"Each rate over that of {found.name(found.reference)}, with pointwise confidence intervals (CI). A ratio is "
        f"within if its whole interval lies from {least:g} to {1 / least:.3g}."
    )
    if found.corrected:
        caption += " Γ is the least hidden dependence that would unsettle the verdict."
    body = [[gap_label(found, row), *cells(row).values()] for row in rows]
    table = Table(["Rate", *cells(rows[0])], body, caption + found.capped(_LISTED_GROUPS), "lrlr")
    title = "Ratios to the reference"
    return [Heading(title, 3), table] if len(rows) <= len(found.metrics) else [Details(title, [table])]
