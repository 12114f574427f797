"""One target of an audit, as its report looks things up: rows by key, names, units, and the gap that leads."""

from collections import defaultdict, namedtuple
from functools import cache, cached_property
from math import comb, inf, isfinite, isnan
from statistics import NormalDist, median
from typing import Any, Self

from fairmiss_stats.auditing.facts import AuditFacts
from fairmiss_stats.base.run import Run
from fairmiss_stats.data.groups import JOIN, UNKNOWN
from fairmiss_stats.inference.estimate import Status
from fairmiss_stats.metrics import FAMILIES, Metric
from fairmiss_stats.metrics.scores import SCORES
from fairmiss_stats.report.audit.lookup import rows_by
from fairmiss_stats.report.audit.small_cells import HIDDEN
from fairmiss_stats.report.words import UNDEFINED, counted, decimals_for, number, shortened, with_interval

Row = Any
"""A named tuple of a table's columns. Absent text is empty, and an absent number is NaN."""

MISCALIBRATION = {"observed_expected": 0.1, "calibration_slope": 0.2}
"""How far from 1 a value must be to matter in practice."""
_LONGEST_NAME = 70
_VAGUE_LEVELS = {"true", "false", "yes", "no", "none", "low", "medium", "high", "pre", "post"}
_SHORT_LABELS = {"auc": "AUC", "observed_expected": "ratio of observed to expected"}


@cache
def _row_type(columns: tuple[str, ...]) -> Any:
    return namedtuple("Row", columns, rename=True)


class Findings:
    """Of the confusion or loss metrics. Those of a score are in `scores`."""

    of_scores = False

    def __init__(self, run: Run, target: str | None = None) -> None:
        self.run, self.facts = run, (facts := AuditFacts.from_json(run.facts))
        self.target = target or facts.leading_target
        self.own, self.family = facts.targets[self.target], FAMILIES[facts.task]
        self.headline, self.reference, self.tolerance = facts.headline, facts.reference, facts.tolerance
        self.confidence = f"{100 * facts.conf_level:g}%"
        self.regression = facts.task == "regression"
        self.has_outcome = facts.outcome is not None
        self.factor, self.withheld = 1 if self.regression else 100, bool(facts.slips)
        # A stored run has the metrics of the release that made it.
        self.metrics: list[str] = list(filter(self._covers, run.tables["rates"]["metric"].unique()))
        self.criteria = self.family.criteria
        self.n_unusable, self.adjusted = facts.n_rows - self.own.n_usable, self.own.adjusted
        # Where there is nothing to adjust, all estimators agree, and one stands for them.
        self.estimators = facts.estimators if self.adjusted else [self.headline]
        self.corrected = self.adjusted and self.headline != "complete_case"
        # After a follow-up, the estimate does not take values to be missing at random.
        self.at_random = self.corrected and not facts.follow_up
        self.has_classes = facts.scores is None or facts.scores.has_classes
        self._indexes: dict[tuple[str, ...], dict[tuple[str, ...], list[Row]]] = {}

    def rows(self, table: str, **keys: str) -> list[Row]:
        """This target's rows that have these values."""
        if (table, *keys) not in self._indexes:
            self._indexes[table, *keys] = rows_by(self.rows(table) if keys else self._records(table), list(keys))
        return self._indexes[table, *keys].get(tuple(keys.values()), [])

    def _covers(self, metric: str) -> bool:
        return (metric in SCORES.names) == self.of_scores

    def _records(self, table: str) -> list[Row]:
        if (frame := self.run.tables.get(table)) is None:
            return []
        columns = [
            column.to_numpy(object, na_value="").tolist() if column.dtype.kind == "O" else column.tolist()
            for _, column in frame.items()
        ]
        rows = map(_row_type(tuple(frame.columns))._make, zip(*columns, strict=True))
        own = (row for row in rows if getattr(row, "target", self.target) == self.target)
        return [row for row in own if "metric" not in frame or self._covers(row.metric)]

    def about(self, gap: Row, table: str, **keys: str) -> Row | None:
        """The row of another table that is about this gap."""
        return next(iter(self.rows(table, metric=gap.metric, level=gap.level, **keys)), None)

    def rate(self, metric: str, level: str) -> Row:
        return self.rows("rates", metric=metric, level=level, estimator=self.headline)[0]

    def diagnostic(self, name: str, level: str, estimator: str = "") -> float:
        found = self.rows("diagnostics", name=name, level=level, estimator=estimator)
        return found[0].value if found else float("nan")

    @cached_property
    def scores(self) -> ScoreFindings | None:
        """The same target, for the metrics of its score."""
        found = ScoreFindings(self.run, self.target) if self.facts.scores else None
        return found if found and found.metrics else None

    @cached_property
    def other(self) -> Self | None:
        """The target that does not lead."""
        return next((type(self)(self.run, name) for name in self.facts.targets if name != self.target), None)

    @property
    def as_deployed(self) -> bool:
        return self.target == "deployed"

    @property
    def all_found(self) -> bool:
        """Whether a follow-up left nothing to assume."""
        return self.facts.follow_up is not None and not self.facts.follow_up.n_not_found

    @property
    def has_sensitivity(self) -> bool:
        """Whether the estimate rests on an assumption that Γ can loosen."""
        return self.corrected and not self.all_found

    @property
    def size(self) -> str:
        n_rows = self.facts.n_rows
        size = counted(n_rows, "person", "people") if "count" in self.run.options else counted(n_rows, "row")
        return f"{size} counted" if self.run.facts["hidden"]["uncounted"] else size

    @property
    def scope(self) -> str:
        """Whom an estimate is about. Only survey weights say anything of people who are not in the table."""
        if self.adjusted and not self.corrected:
            return "among complete cases"
        if self.facts.design.weights:
            return "in the population that the survey weights stand for"
        incomplete = "incomplete records" if "count" in self.run.options else "incomplete ones"
        return f"across all {self.size}" + (f", {incomplete} included" if self.n_unusable else "")

    @property
    def being_seen(self) -> str:
        """What Γ is a factor in the odds of."""
        return "a chased row is found" if self.facts.follow_up else "a row is complete"

    def metric(self, name: str) -> Metric:
        return self.family.metrics[self.family.names.index(name)]

    def label(self, metric: str) -> str:
        return self.metric(metric).label

    @cached_property
    def judged(self) -> list[Row]:
        """The headline estimator's gaps in the metrics that the parity criteria use."""
        used = {metric for metrics in self.criteria.values() for metric in metrics}
        return [gap for gap in self.rows("gaps", estimator=self.headline) if gap.metric in used]

    @staticmethod
    def status(row: Row) -> Status:
        return Status.UNDEFINED if row.status == HIDDEN else Status[row.status.upper()]

    def is_sound(self, row: Row) -> bool:
        """Whether its own interval can carry a verdict."""
        return self.status(row) <= Status.MULTIPLICITY

    @cached_property
    def lacking(self) -> dict[str, list[Row]]:
        """For each group that has any, its values that are shown but not sound."""
        lacking = defaultdict(list)
        for row in self.rows("rates", estimator=self.headline):
            if not self.is_sound(row) and row.status != HIDDEN:
                lacking[row.level].append(row)
        return dict(lacking)

    @cached_property
    def gamma_scale(self) -> list[Row]:
        """The covariates that have a Γ, from the strongest."""
        return [row for row in self.rows("gamma_scale") if not isnan(row.gamma)]

    def worst_case(self, gap: Row) -> Row | None:
        return self.about(gap, "bounds", method="worst_case")

    def is_exact(self, gap: Row) -> bool:
        """Whether it needs none of the missing values."""
        worst = self.worst_case(gap)
        return worst is not None and worst.high - worst.low < 1e-12

    @cached_property
    def ranked(self) -> list[Row]:
        """Gaps outside the tolerance come first, then sound ones, each from the most clearly away from 0. The others
        go by how much their bounds say, and hidden ones are last."""

        def rank(gap: Row) -> tuple[bool, bool, float]:
            if self.is_sound(gap):
                reach = gap.estimate - gap.conf_low if gap.estimate > 0 else gap.conf_high - gap.estimate
                return gap.verdict == "outside", True, abs(gap.estimate) / reach if reach > 0 else 0
            worst = self.worst_case(gap)
            return gap.verdict == "outside", False, max(worst.low, -worst.high) if worst and worst.informative else -inf

        return sorted(self.judged, key=lambda gap: (gap.status != HIDDEN, rank(gap)), reverse=True)

    @property
    def lead(self) -> Row:
        return self.ranked[0]

    @cached_property
    def lowest_ratio(self) -> Row | None:
        """Among the impact ratios that are outside, or else undetermined, or else sound, or else among all. The group
        with the highest rate as counted need not have the highest in the population."""

        def rank(row: Row) -> tuple[bool, bool, bool, bool, float]:
            least = min(each for each in (row.ratio, row.estimate, inf) if not isnan(each))
            is_highest = row.level == row.comparator and not row.estimate < 1
            return row.verdict != "outside", is_highest, not self.is_sound(row), row.verdict == "within", least

        return min(self.rows("impact"), key=rank, default=None)

    @cached_property
    def ratio_fails(self) -> bool:
        """Whether that ratio is under the least allowed, as counted or as estimated, clearly or not. Where the impact
        tables are hidden, the selection rates that are shown decide."""
        row, least = self.lowest_ratio, self.facts.min_ratio
        if row is not None:
            rows = [row, *filter(self.is_sound, self.rows("impact"))]
            return row.verdict == "outside" or any(each.ratio < least or each.estimate < least for each in rows)
        rates = [rate.estimate for rate in self.rows("rates", metric="selection_rate", estimator=self.headline)]
        return any(one < least * other for one in rates for other in rates)

    @property
    def leads_with_ratio(self) -> bool:
        return self.lowest_ratio is not None and self.lowest_ratio.verdict == "outside" != self.lead.verdict

    def verdict(self, row: Row) -> str:
        """Of a gap or a criterion. Selection is never called fair on a difference while its ratio fails."""
        metrics = self.criteria[row.criterion] if hasattr(row, "criterion") else (row.metric,)
        if row.verdict != "within" or metrics != ("selection_rate",) or not self.ratio_fails:
            return row.verdict
        return "outside" if self.rows("impact", verdict="outside") else "undetermined"

    @property
    def _notable_levels(self) -> list[str]:
        return [gap.level for gap in self.ranked]

    def shown_levels(self, most: int) -> list[str]:
        """The reference and the groups that differ most clearly from it, in their own order."""
        chosen = list(dict.fromkeys([self.reference, *self._notable_levels]))[:most]
        return [level for level in self.facts.levels if level in chosen]

    def counted_levels(self, most: int) -> list[str]:
        return [level for level in self.shown_levels(most) if level not in self.run.facts["hidden"]["uncounted"]]

    def capped(self, most: int) -> str:
        if (total := len(self.facts.levels)) <= most:
            return ""
        return (
            f" Of the {total:,} groups, only the reference and the {most - 1} that differ most clearly from it are "
            "shown; the JSON report and the store have them all."
        )

    @property
    def group_title(self) -> str:
        """For the head of a column of groups."""
        return JOIN.join(self.facts.group) or "Group"

    @staticmethod
    def bare_name(level: str) -> str:
        """For a cell under that head."""
        return shortened(level, _LONGEST_NAME)

    def full_name(self, level: str, attribute: str = "") -> str:
        """With its columns, as in `sex = Female & race = Black`."""
        columns = attribute.split(JOIN) if attribute else self.facts.group
        parts = level.split(JOIN) if len(columns) > 1 else [level]
        if level == UNKNOWN or len(parts) != len(columns):
            return self.bare_name(level)
        return JOIN.join(
            shortened(f"{column} = {part}", _LONGEST_NAME) for column, part in zip(columns, parts, strict=True)
        )

    def name(self, level: str, attribute: str = "") -> str:
        """With its columns only where it means nothing without them, as 2, F or true do."""
        vague = (sum(map(str.isalpha, part)) < 2 or part.lower() in _VAGUE_LEVELS for part in level.split(JOIN))
        return self.full_name(level, attribute) if any(vague) or level.lower() == "other" else self.bare_name(level)

    def note(self, row: Row) -> str:
        """Its note, with the groups that it quotes named as the report names them."""
        note = row.note
        for level in {getattr(row, side, row.level) for side in ("level", "reference", "comparator")}:
            note = note.replace(repr(level), self.name(level, getattr(row, "attribute", "")))
        return note

    @cached_property
    def _decimals(self) -> dict[str, int]:
        """Enough to tell the ends of a typical interval apart."""

        def enough(gaps: list[Row], digits: int) -> int:
            widths = [self.factor * (gap.conf_high - gap.conf_low) for gap in gaps]
            return decimals_for(median([width for width in widths if isfinite(width)] or [0.1]), digits)

        if not self.regression:
            return dict.fromkeys(self.metrics, max(1, enough(self.judged, 1)))
        return {metric: enough(self.rows("gaps", metric=metric), 2) for metric in self.metrics}

    def value(self, value: float, metric: str, signed: bool = False) -> str:
        """In percentage points, or in the outcome's units."""
        return number(self.factor * value, self._decimals[metric], signed=signed)

    def sided(self, value: float, metric: str, unit: str = "") -> str:
        """A gap in words, as in `3.5 points lower`."""
        return f"{self.value(abs(value), metric)}{unit} {'lower' if value < 0 else 'higher'}"

    def range(self, low: float, high: float, metric: str, signed: bool = True) -> str:
        if isnan(low) or isnan(high):
            return UNDEFINED
        return f"{self.value(low, metric, signed)} to {self.value(high, metric, signed)}"

    def estimate(self, row: Row, signed: bool = True) -> str:
        if isnan(row.estimate):
            return HIDDEN if row.status == HIDDEN else "undefined"
        interval = self.range(row.conf_low, row.conf_high, row.metric, signed)
        return with_interval(self.value(row.estimate, row.metric, signed), interval)

    @property
    def in_percent(self) -> bool:
        return self.factor == 100

    @property
    def points(self) -> str:
        """The unit that follows a gap in a sentence."""
        return " points" if self.in_percent else ""

    @property
    def units(self) -> str:
        return f"units of {self.facts.outcome}" if self.regression else "percentage points"


class ScoreFindings(Findings):
    """Each metric is a plain number on its own scale, with its own tolerance or none. The gap in AUC leads."""

    of_scores = True

    def __init__(self, run: Run, target: str | None = None) -> None:
        super().__init__(run, target)
        assert self.facts.scores is not None
        self.score_facts = self.facts.scores
        self.tolerances, self.withheld = self.score_facts.tolerances, self.score_facts.withheld
        self.factor, self.criteria, self.tolerance = 1, {}, self.tolerances.get("auc")

    def metric(self, name: str) -> Metric:
        return SCORES.metrics[SCORES.names.index(name)]

    def label(self, metric: str) -> str:
        return _SHORT_LABELS.get(metric, self.metric(metric).label)

    @cached_property
    def judged(self) -> list[Row]:
        return self.rows("gaps", metric="auc", estimator=self.headline)

    @cached_property
    def lacking(self) -> dict[str, list[Row]]:
        """That a threshold flags nobody has been said already."""
        lacking = {
            level: [rate for rate in rates if not (rate.metric == "net_benefit" and self.facts.slips)]
            for level, rates in super().lacking.items()
        }
        return {level: rates for level, rates in lacking.items() if rates}

    @cached_property
    def lowest_ratio(self) -> None:
        """Ratios are of predicted classes."""

    def _excludes(self, row: Row, value: float, n_comparisons: int) -> bool:
        """Whether its interval does, once stretched by the ratio of Bonferroni's normal quantile to the plain one."""
        tail, quantile = (1 - self.facts.conf_level) / 2, NormalDist().inv_cdf
        reach = row.conf_high - row.estimate if row.estimate < value else row.estimate - row.conf_low
        stretch = quantile(tail / n_comparisons) / quantile(tail)
        return self.is_sound(row) and abs(row.estimate - value) > reach * stretch

    def is_clear(self, gap: Row) -> bool:
        """Whether it differs from 0, allowing for all pairs of groups."""
        return self._excludes(gap, 0, comb(len(self.facts.levels), 2))

    @cached_property
    def miscalibrated(self) -> list[Row]:
        """The values that are off 1 both clearly and by enough to matter, from the furthest off."""

        def excess(rate: Row) -> float:
            return abs(rate.estimate - 1) / MISCALIBRATION[rate.metric]

        rates = [rate for rate in self.rows("rates", estimator=self.headline) if rate.metric in MISCALIBRATION]
        off = (rate for rate in rates if excess(rate) > 1 and self._excludes(rate, 1, len(rates)))
        return sorted(off, key=excess, reverse=True)

    @property
    def _notable_levels(self) -> list[str]:
        return [row.level for row in (self.lead, *self.miscalibrated, *self.ranked)]

    @cached_property
    def _decimals(self) -> dict[str, int]:
        """Three, unless the ends of a typical interval would look alike."""

        def enough(metric: str) -> int:
            widths = (gap.conf_high - gap.conf_low for gap in self.rows("gaps", metric=metric))
            return decimals_for(median([width for width in widths if isfinite(width)] or [0.1]), 1)

        return {metric: max(3, enough(metric)) for metric in SCORES.names}

    @property
    def units(self) -> str:
        return "each metric’s own units" if len(self.metrics) > 1 else "units of AUC"
