"""From the estimate out to the worst case. Confidence intervals and the two kinds of bound never look alike."""

from dataclasses import dataclass, replace
from math import isfinite, isnan, nan

from fairmiss_stats.report.audit.findings import Findings, Row
from fairmiss_stats.report.audit.vocabulary import ESTIMATOR_NAMES, capital, gamma_text, gap_axis, gap_label, gap_name
from fairmiss_stats.report.document import Block, Details, Figure, Heading, Paragraph, Span, Table
from fairmiss_stats.report.figures.curves import Series, chart
from fairmiss_stats.report.figures.drawing import BLUE, INK, ORANGE, Style
from fairmiss_stats.report.figures.rows import Mark, Shape, forest
from fairmiss_stats.report.figures.scales import Axis
from fairmiss_stats.report.words import UNDEFINED, joined, number, significant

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


def _has_curve(found: Findings) -> bool:
    return found.corrected and not found.all_found


def _rungs(found: Findings, gap: Row) -> list[_Rung]:
    def bounds(kind: str, *methods: str) -> list[_Rung]:
        rows = filter(None, (found.about(gap, "bounds", method=method) for method in methods))
        return [_Rung(kind, _BOUNDS[row.method], row.low, row.high, assumes(row), nan, row.informative) for row in rows]

    def assumes(row: Row) -> str:
        if isnan(row.low + row.high):
            return row.note
        return f"{row.assumes} {row.note} {_RECONSTRUCTED * (row.method == 'uniform')}".strip()

    if not found.adjusted:
        name, assumption = "Estimate", "The rows are a sample of the population."
    elif found.facts.follow_up:
        name, assumption = ESTIMATOR_NAMES[found.headline], "The chased rows are a random sample."
        if not found.all_found:
            assumption += " Those not found are like those found (Γ = 1)."
    elif not found.corrected:
        name, assumption = "Complete case", "Within each group, usable rows are like the others."
    else:
        name = ESTIMATOR_NAMES[found.headline]
        assumption = "Missing at random (Γ = 1): given what is observed, being usable does not depend on what is not."
    if isnan(gap.conf_low):
        assumption = gap.note
    rungs = [_Rung(_INTERVAL, name, gap.conf_low, gap.conf_high, assumption, gap.estimate)]
    rungs += bounds(_ERROR, "fixed_model", *(["uniform"] if found.has_outcome else []))
    for row in found.rows("sensitivity", metric=gap.metric, level=gap.level) if _has_curve(found) else ():
        if row.gamma in _RUNG_GAMMAS and not isnan(row.low):
            assumption = f"Unseen values change the odds of being usable by a factor of at most {row.gamma:g}."
            rungs.append(
                _Rung(_IDENTIFICATION, f"Hidden dependence, Γ\u00a0=\u00a0{row.gamma:g}", row.low, row.high, assumption)
            )
    return rungs + bounds(_IDENTIFICATION, "one_sided", "worst_case_model", "worst_case") * bool(found.n_unusable)


def ladder(found: Findings, gap: Row) -> list[Block]:
    rungs = _rungs(found, gap)

    def ends(rung: _Rung) -> str:
        if isnan(rung.low + rung.high):
            return "not available"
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
        if not isnan(rung.low + rung.high)
    ]
    meanings = f"The confidence interval ({found.confidence}) allows for sampling error in large samples."
    if not found.of_scores and not found.facts.follow_up:
        meanings += (
            f" An error bound does so at any sample size, with probability {found.confidence} or more, if the weights "
            "are right."
        )
    if found.n_unusable:
        meanings += (
            " An identification bound is the range of gaps that the missing values leave possible, and makes no "
            f"allowance for sampling error{' unless it says so' if found.facts.follow_up else ''}."
        )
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


def sensitivity(found: Findings, gap: Row) -> list[Block]:
    rows = [row for row in found.rows("sensitivity", metric=gap.metric, level=gap.level) if not isnan(row.low)]
    if not (rows and _has_curve(found)) or found.is_exact(gap):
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


def tipping_text(point: Row | None) -> str:
    if point is None or point.status == "undefined":
        return UNDEFINED
    return {"never": "over 1,000", "already": "already"}.get(point.status) or gamma_text(point.gamma)


def worst_text(found: Findings, gap: Row) -> str:
    bound = found.worst_case(gap)
    if bound is None or isnan(bound.low + bound.high):
        return UNDEFINED
    return found.range(bound.low, bound.high, gap.metric) if bound.informative else "says nothing"


def every_gap(found: Findings) -> list[Block]:
    levels = found.shown_levels(_LISTED_GROUPS)
    changes = {"sign": "Γ for sign", "significance": "Γ for significance", "verdict": "Γ for verdict"}
    if found.tolerance is None:
        del changes["verdict"]
    if not (_has_curve(found) and found.is_sound(found.lead)):
        changes = {}

    def tipping(gap: Row, change: str) -> str:
        return tipping_text(found.about(gap, "tipping", changes=change) if found.is_sound(gap) else None)

    rows = [
        [gap_label(found, gap), found.value(gap.estimate, gap.metric, True), worst_text(found, gap)]
        + [tipping(gap, change) for change in changes]
        for gap in found.rows("gaps", estimator=found.headline)
        if gap.level in levels
    ]
    caption = f"Gaps from {found.name(found.reference)}, in {found.units}. The worst case is an identification bound."
    if changes:
        caption += (
            " A tipping point is the least Γ at which the bound reaches 0 (sign), its confidence limits do "
            "(significance), or they cross the tolerance (verdict); “already” means that it needs no hidden dependence."
        )
    table = Table(["Gap", "Estimate", "Worst case", *changes.values()], rows, caption + found.capped(_LISTED_GROUPS))
    title = "Worst cases and tipping points of every gap" if changes else "Worst cases of every gap"
    return [Heading(title, 3), table] if len(levels) <= 3 else [Details(title, [table])]


def error_terms(found: Findings) -> list[Block]:
    if not found.has_outcome or found.of_scores:
        return []
    levels = found.shown_levels(_LISTED_GROUPS)
    weighting = found.rows("diagnostics", name="largest_weight")[0].estimator
    first = found.metrics[0]
    uniform = {row.level: row for row in found.rows("bounds", method="uniform")}

    def cells(level: str) -> list[str]:
        def term(name: str) -> float:
            return found.diagnostic(name, level, weighting)

        bound = uniform.get(level)
        ends = found.range(bound.low, bound.high, first) if bound else UNDEFINED
        return [
            found.name(level),
            number(found.diagnostic("n_usable", level), 0),
            number(term("largest_weight"), 2),
            number(term("weight_second_moment"), 2),
            number(term("pseudo_dimension"), 0),
            f"{term('total_variation'):g}",
            "says nothing" if bound and ends != UNDEFINED and not bound.informative else ends,
            significant(found.factor * term("error_floor"), 2),
        ]

    lacking = " ".join(dict.fromkeys(row.note for row in uniform.values() if isnan(row.low)))
    absent = f", and a dash means that there is none. {lacking}" if lacking else "."
    caption = (
        "With weights of mean 1, B is the largest and D their mean square. d is the pseudo-dimension of the model’s "
        "class, and TV the assumed total variation between a group’s weighted usable rows and its population. The "
        f"last two columns are for the gap in {found.label(first)}, in "
        f"{found.units}. The uniform bound is an error bound{absent} {_RECONSTRUCTED} The error floor "
        "(their Theorem 2) is a size that the estimate’s error is unlikely to fall below; it is no interval."
    )
    header = ["Group", "Usable rows", "B", "D", "d", "TV", "Uniform bound", "Error floor"]
    table = Table(header, [cells(level) for level in levels], caption + found.capped(_LISTED_GROUPS))
    title = "Terms of the error bounds"
    return [Heading(title, 3), table] if found.n_unusable else [Details(title, [table])]
