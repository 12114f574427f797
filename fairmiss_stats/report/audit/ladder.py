"""From the estimate out to the worst case. Confidence intervals and the two kinds of bound never look alike."""

from dataclasses import dataclass, replace
from math import isfinite, isnan, nan

from fairmiss_stats.bounds.sensitivity import LARGEST_GAMMA
from fairmiss_stats.report.audit.findings import Findings, Row
from fairmiss_stats.report.audit.small_cells import HIDDEN
from fairmiss_stats.report.audit.vocabulary import (
    ESTIMATOR_NAMES,
    gamma_text,
    gap_axis,
    gap_label,
    gap_name,
    without_empty_columns,
)
from fairmiss_stats.report.document import Block, Details, Figure, Heading, Paragraph, Span, Table
from fairmiss_stats.report.figures.curves import Series, chart
from fairmiss_stats.report.figures.drawing import BLUE, INK, ORANGE, Style
from fairmiss_stats.report.figures.rows import Mark, Shape, forest
from fairmiss_stats.report.figures.scales import Axis
from fairmiss_stats.report.words import UNDEFINED, capital, joined, number, significant

_INTERVAL, _ERROR, _IDENTIFICATION = "Confidence interval", "Error bound", "Identification bound"
_SHAPES: dict[str, Shape] = {_INTERVAL: "line", _ERROR: "outline", _IDENTIFICATION: "solid"}
_STYLES = {_INTERVAL: Style(BLUE), _ERROR: Style(INK), _IDENTIFICATION: Style(ORANGE)}
_BOUNDS = {
    "fixed_model": "Fixed model",
    "uniform": "Uniform over models",
    "one_sided": "One-sided assumption",
    "worst_case_model": "Worst case, given the model",
    "worst_case": "Worst case",
}
_RUNG_GAMMAS = (2, 5)
_LISTED_GROUPS = 9
_RECONSTRUCTED = (
    "Its formula is a reconstruction of Theorem 1 of Zhang and Long (2021), and has not been checked against the "
    "published statement."
)


@dataclass(frozen=True)
class _Rung:
    kind: str
    name: str
    low: float
    high: float
    assumes: str
    value: float = nan
    informative: bool = True


def open_gap(found: Findings) -> Row | None:
    """The first gap in rank that the missing values bear on."""
    return next((gap for gap in found.ranked if gap.status != HIDDEN and not found.is_exact(gap)), None)


def _applies(found: Findings, bound: Row) -> bool:
    """An error bound that says nothing is of interest only to someone who gave its terms."""
    asked = "pseudo_dimension" in found.run.options
    return not isnan(bound.low + bound.high) and (bound.informative or asked)


def _rungs(found: Findings, gap: Row) -> list[_Rung]:
    def bounds(kind: str, *methods: str) -> list[_Rung]:
        rows = filter(None, (found.about(gap, "bounds", method=method) for method in methods))
        return [
            _Rung(kind, _BOUNDS[row.method], row.low, row.high, assumes(row), nan, row.informative)
            for row in rows
            if kind != _ERROR or _applies(found, row)
        ]

    def assumes(row: Row) -> str:
        return f"{row.assumes} {row.note} {_RECONSTRUCTED * (row.method == 'uniform')}".strip()

    if not found.adjusted:
        name, assumption = "Estimate", "The rows are a random sample."
    elif found.facts.follow_up:
        name, assumption = ESTIMATOR_NAMES[found.headline], "The chased rows are a random sample."
        if not found.all_found:
            assumption += " Those not found are like those found (Γ = 1)."
    elif not found.corrected:
        name, assumption = "Complete case", "Within each group, usable rows are like the others."
    else:
        name = ESTIMATOR_NAMES[found.headline]
        assumption = "Missing at random (Γ = 1): given what is observed, being usable does not depend on what is not."
    rungs = [_Rung(_INTERVAL, name, gap.conf_low, gap.conf_high, assumption, gap.estimate)]
    rungs += bounds(_ERROR, "fixed_model", *(["uniform"] if found.has_outcome else []))
    for row in found.rows("sensitivity", metric=gap.metric, level=gap.level) if found.has_sensitivity else ():
        if row.gamma in _RUNG_GAMMAS and not isnan(row.low):
            assumption = f"Unseen values change the odds of being usable by a factor of at most {row.gamma:g}."
            rungs.append(
                _Rung(_IDENTIFICATION, f"Hidden dependence, Γ\u00a0=\u00a0{row.gamma:g}", row.low, row.high, assumption)
            )
    return rungs + bounds(_IDENTIFICATION, "one_sided", "worst_case_model", "worst_case") * bool(found.n_unusable)


def ladder(found: Findings, gap: Row) -> list[Block]:
    rungs = [rung for rung in _rungs(found, gap) if not isnan(rung.low + rung.high)]
    if len(rungs) < 2:
        return []

    def ends(rung: _Rung) -> str:
        return found.range(rung.low, rung.high, gap.metric) if rung.informative else "says nothing"

    marks = [
        Mark(
            rung.name,
            found.factor * rung.value,
            found.factor * rung.low if rung.informative else nan,
            found.factor * rung.high,
            series=rung.kind,
            text=ends(rung),
            shape=_SHAPES[rung.kind],
        )
        for rung in rungs
    ]
    meaning = {
        _INTERVAL: f"The confidence interval ({found.confidence}) allows for sampling error in large samples.",
        _ERROR: f"An error bound allows for sampling error at any sample size, with probability {found.confidence} or "
        "more, if the weights are right.",
        _IDENTIFICATION: "An identification bound is the range of gaps that the missing values leave possible, and "
        f"makes no allowance for sampling error{' unless it says so' if found.facts.follow_up else ''}.",
    }
    meanings = " ".join(dict.fromkeys(meaning[rung.kind] for rung in rungs))
    table = Table(
        ["Rung", "Kind", "Gap", "Assumes"],
        [[Span(rung.name), rung.kind, ends(rung), rung.assumes] for rung in rungs],
        f"{capital(gap_name(found, gap))}, in {found.units}. {meanings}",
        "llrl",
    )
    if not found.n_unusable or not any(isfinite(mark.low) for mark in marks):
        return [table]
    drawing = forest(marks, gap_axis(found, f"{capital(gap_name(found, gap))} ({found.units})"), styles=_STYLES)
    caption = "The table gives what each rung assumes."
    return [Figure("bounds", drawing, "From the estimate to the worst case", caption), table]


def no_worst_case(found: Findings, gap: Row) -> list[Block]:
    worst = found.worst_case(gap)
    if worst is None or not isnan(worst.low + worst.high):
        return []
    return [Paragraph(f"No worst case is given. {worst.note}", "note")]


def sensitivity(found: Findings, gap: Row) -> list[Block]:
    rows = [row for row in found.rows("sensitivity", metric=gap.metric, level=gap.level) if not isnan(row.low)]
    if not (rows and found.has_sensitivity):
        return []
    gammas, scale = [row.gamma for row in rows], found.gamma_scale

    def ends(name: str) -> list[float]:
        return [found.factor * getattr(row, name) for row in rows]

    limits = f"Its {found.confidence} confidence limits"
    series = [
        Series(_IDENTIFICATION, gammas, low=ends("low"), high=ends("high"), opacity=0.55),
        *(Series(limits, gammas, ends(name), points=False, thickness=1.5) for name in ("conf_low", "conf_high")),
    ]
    marked = [row for row in scale[:1] if row.gamma <= gammas[-1]]
    across = Axis(
        "Γ, the factor by which unseen values may change the odds of being usable",
        log=True,
        limits=(1, gammas[-1]),
        rules=[row.gamma for row in marked],
        ticks=(1, 1.5, 2, 3, 4, 5, 7, 10),
    )
    up = gap_axis(found, f"Gap ({found.units})")
    styles = _STYLES | {limits: replace(_STYLES[_INTERVAL], dash="6 3")}
    caption = f"{capital(gap_name(found, gap))}. At Γ = 1 values are missing at random, and the bound is the estimate."
    caption += "".join(f" The vertical line is the Γ that {row.covariate} amounts to." for row in marked)
    numbers = Table(
        ["Γ", _IDENTIFICATION, limits],
        [
            [f"{r.gamma:g}", found.range(r.low, r.high, r.metric), found.range(r.conf_low, r.conf_high, r.metric)]
            for r in rows
        ],
    )
    blocks: list[Block] = [
        Heading("Sensitivity to hidden dependence", 3),
        Figure(
            "sensitivity", chart(series, across, up, styles=styles, height=230), "The gap as Γ grows", caption, numbers
        ),
    ]
    if scale:
        amounts = joined((f"{row.covariate} {gamma_text(row.gamma)}" for row in scale), 6)
        blocks.append(
            Paragraph(
                "For a sense of scale, had an observed covariate been hidden, the odds of being usable would be off "
                f"by up to this factor in 95% of rows, usable and unusable counting equally: {amounts}. What is "
                "unseen may be stronger than any of them."
            )
        )
    return blocks


def tipping_text(found: Findings, gap: Row, changes: str, table: str = "tipping") -> str:
    point = found.about(gap, table, changes=changes) if found.has_sensitivity and found.is_sound(gap) else None
    if point is None or point.status == "undefined" or found.is_exact(gap):
        return UNDEFINED
    return (
        "already"
        if point.status == "already"
        else gamma_text(LARGEST_GAMMA if point.status == "never" else point.gamma)
    )


def worst_text(found: Findings, gap: Row) -> str:
    bound = found.worst_case(gap)
    if bound is None or isnan(bound.low + bound.high):
        return UNDEFINED
    return found.range(bound.low, bound.high, gap.metric) if bound.informative else "says nothing"


def every_gap(found: Findings) -> list[Block]:
    levels = found.shown_levels(_LISTED_GROUPS)
    listed = [gap for gap in found.rows("gaps", estimator=found.headline) if gap.level in levels]
    changes = ("sign", "significance", *(() if found.tolerance is None else ("verdict",)))
    rows = [
        [gap_label(found, gap), found.value(gap.estimate, gap.metric, True), worst_text(found, gap)]
        + [tipping_text(found, gap, change) for change in changes]
        for gap in listed
        # What selective labels only bound has a section of its own.
        if not found.is_exact(gap) and (found.own.selective is None or found.is_sound(gap))
    ]
    table = without_empty_columns(Table(["Gap", "Estimate", "Worst case", *(f"Γ for {c}" for c in changes)], rows))
    bounded, tips = "Worst case" in table.header, any(name.startswith("Γ") for name in table.header)
    if not (tips or bounded):
        return []
    caption = f"Gaps from {found.full_name(found.reference)}, in {found.units}."
    if len(rows) < len(listed):
        caption += " Those that need none of the missing values"
        caption += ", or have only bounds, are left out." if found.own.selective else " are left out."
    if bounded:
        caption += " The worst case is an identification bound."
    if tips:
        caption += (
            " A tipping point is the least Γ at which the bound reaches 0 (sign), its confidence limits do "
            "(significance), or they cross the tolerance (verdict); “already” means that it needs no hidden dependence."
        )
    table = replace(table, caption=caption + found.capped(_LISTED_GROUPS))
    title = capital(joined(["worst cases"] * bounded + ["tipping points"] * tips)) + " of every gap"
    return [Heading(title, 3), table] if len(levels) <= 3 else [Details(title, [table])]


def error_terms(found: Findings) -> list[Block]:
    """Only where there is a uniform bound, which these terms make up."""
    uniform = {row.level: row for row in found.rows("bounds", method="uniform") if _applies(found, row)}
    if not (uniform and found.has_outcome):
        return []
    levels = found.shown_levels(_LISTED_GROUPS)
    weighting = found.rows("diagnostics", name="largest_weight")[0].estimator
    first = found.metrics[0]

    def cells(level: str) -> list[str]:
        def term(name: str) -> float:
            return found.diagnostic(name, level, weighting)

        bound = uniform.get(level)
        ends = UNDEFINED
        if bound:
            ends = found.range(bound.low, bound.high, first) if bound.informative else "says nothing"
        return [
            found.name(level),
            number(found.diagnostic("n_usable", level), 0),
            number(term("largest_weight"), 2),
            number(term("weight_second_moment"), 2),
            number(term("pseudo_dimension"), 0),
            f"{term('total_variation'):g}",
            ends,
            significant(found.factor * term("error_floor"), 2),
        ]

    caption = (
        "With weights of mean 1, B is the largest and D their mean square. d is the pseudo-dimension of the model’s "
        "class, and TV the assumed total variation between a group’s weighted usable rows and its population. The "
        f"last two columns are for the gap in {found.label(first)}, in "
        f"{found.units}. The uniform bound is an error bound. {_RECONSTRUCTED} The error floor "
        "(their Theorem 2) is a size that the estimate’s error is unlikely to fall below; it is no interval."
    )
    header = ["Group", "Usable rows", "B", "D", "d", "TV", "Uniform bound", "Error floor"]
    table = Table(header, [cells(level) for level in levels], caption + found.capped(_LISTED_GROUPS))
    return [Details("Terms of the error bounds", [without_empty_columns(table)])]
