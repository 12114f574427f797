"""An audit without the figures of fewer than `min_cell` people. docs/report.md states the rule and its limits."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.facts import AuditFacts
from fairmiss_stats.base.run import Run
from fairmiss_stats.data.groups import UNKNOWN
from fairmiss_stats.inference.contrasts import OUTSIDE, UNDETERMINED, largest_gap
from fairmiss_stats.inference.estimate import Status
from fairmiss_stats.metrics import FAMILIES, Role
from fairmiss_stats.report.audit.denominators import RATE, counts, denominators
from fairmiss_stats.report.audit.lookup import rows_by
from fairmiss_stats.report.audit.small_curves import of_leading_target, telling_curves
from fairmiss_stats.report.audit.small_slices import telling_slices, telling_tests

HIDDEN = "hidden"
"""The status of a hidden figure, which only a report has."""
_GROUP = ["target", "level"]
_FIGURES = ("estimate", "std_error", "conf_low", "conf_high", "low", "high")
_OF_CHANGES: dict[str, Any] = {"size": UNDETERMINED}
_OF_CHANGES |= dict.fromkeys(("gap", "baseline_gap", "rate", "baseline_rate", "n_changed", "n_fewest"), np.nan)
_NO_FIGURES = ("n_rows", "n_usable", "pseudo_dimension", "total_variation")
_BOUNDS = ("bounds", "ratio_bounds")
_CURVES = ("sensitivity", "tipping", "ratio_sensitivity", "ratio_tipping")
_PREDICTIVE_VALUES = {"ppv", "npv"}
_Keys = set[tuple[Any, ...]]


def without_small_cells(run: Run, min_cell: int) -> Run:
    """The fact `hidden` names the groups that lost any rate, and those so small that their rows are not counted."""
    facts, tables = AuditFacts.from_json(run.facts), dict(run.tables)
    n_rows, n_usable = counts(run, "n_rows"), counts(run, "n_usable")
    small = {level for (_, level), count in n_rows.items() if count < min_cell}
    rates = _hidden_rates(run, facts, small, min_cell)
    groups: _Keys = {(target, level) for target, level, _ in rates}
    # All of a group's rows, less its usable ones, are the others.
    nearly_whole = _few(n_rows - n_usable, min_cell)

    note = f"Hidden, to protect the figures of fewer than {min_cell:,} people."
    for name in tables.keys() & {"rates", "gaps", "ratios", *_BOUNDS}:
        tables[name] = blanked(tables[name], about(tables[name], RATE, rates), note)
    if facts.scores and "thresholds" in tables and min_cell > 1:
        tables |= _score_curves(run, facts, rates, min_cell, note)
    if "changes" in tables:
        tables |= _changes(tables, facts, min_cell, note)
    if "slices" in tables:
        tables |= _slices(run, rates, min_cell, note)
    if rates:
        tables["parity"] = _parity(run, tables, facts, note)
    for name in tables.keys() & {*_CURVES, "pooling", "errors", "rehearsal"}:
        tables[name] = _without(tables[name], RATE, rates)
    few_holes = _gaps_with_few_holes(run, min_cell)
    for name in tables.keys() & _BOUNDS:
        uses_rows = ~tables[name]["method"].isin(["fixed_model", "uniform"]).to_numpy()
        tables[name] = blanked(tables[name], _is_among(tables[name], few_holes) & uses_rows, note)
    if (assumed := tables.get("one_sided")) is not None:
        telling = about(assumed, RATE, rates) | _is_among(assumed, few_holes)
        tables["one_sided"] = blanked(assumed, telling, note)
    for name in tables.keys() & _CURVES:
        tables[name] = tables[name][~_is_among(tables[name], few_holes)]
    if "impact" in tables:
        tables["impact"] = _impact(tables["impact"], tables["impact_shown"], facts, min_cell, note)
        tables["impact_shown"] = tables["impact_shown"][:0]
    if "errors" in tables:
        # The rows that a mask took can be all that a denominator has.
        emptied = {key[:2] for key, count in denominators(run).items() if not count and min_cell > 1}
        tables["errors"] = _without(tables["errors"], _GROUP, nearly_whole | emptied)
    for name in ("overlap", "balance"):
        tables[name] = _without(tables[name], _GROUP, groups | nearly_whole)
    tables |= _holes(run, small, min_cell)
    if "proxy_calibration" in tables and tables["proxy_calibration"]["n_members"].between(1, min_cell - 1).any():
        # The groups' shares sum to 1, so one small group hides them all.
        tables["proxy_calibration"] = tables["proxy_calibration"][:0]
    suspects = tables["suspects"]
    suspects = suspects[(suspects["role"] != "group") | (suspects["n_rows"] >= min_cell)]
    tables["suspects"] = suspects.assign(value=suspects["value"].mask(suspects["n_rows"] < min_cell))
    tables["diagnostics"] = _diagnostics(tables["diagnostics"], small, groups, nearly_whole, note)
    if "traces" in tables:
        tables["traces"] = _traces(tables["traces"], run.tables["missingness"], min_cell)

    levels = {level for _, level in groups}
    hidden = {
        "groups": [level for level in facts.levels if level in levels],
        "uncounted": [level for level in facts.levels if level in small],
    }
    return replace(run, tables=tables, facts=_recounted(run, tables["ledger"], small) | {"hidden": hidden})


def _few(people: pd.Series, min_cell: int) -> _Keys:
    return set(people.index[(people > 0) & (people < min_cell)])


def _hidden_rates(run: Run, facts: AuditFacts, small: set[str], min_cell: int) -> _Keys:
    """A group's rates are ratios of the same four counts, so any that uses the outcome helps to solve for the rest.
    Only the two predictive values share no count, and stay apart given the selection rate. But a score's metrics
    tell the number of positives. Of those, only the net benefit is about the few who are flagged."""
    sizes, usable = denominators(run), counts(run, "n_usable")
    few = _few(sizes, min_cell)
    solving = {
        (target, level, other)
        for target, level, metric in few
        for other in FAMILIES[facts.task].names
        if facts.scores or {metric, other} != _PREDICTIVE_VALUES
    }
    # Where two targets differ by a few rows, the difference of their rates is those rows' own.
    extra = (usable - usable[facts.leading_target].reindex(usable.index, level="level")).abs()
    twins = _few(extra, min_cell)
    uses_outcome = {metric.name for metric in FAMILIES[facts.task].metrics if Role.OUTCOME in metric.needs}
    hidden = few | {
        (target, level, metric)
        for target, level, metric in sizes.index
        if level in small or (target, level) in twins or ((target, level, metric) in solving and metric in uses_outcome)
    }
    if facts.scores is None:
        return hidden
    whole = twins | {(target, level) for target, level, metric in few if metric not in _PREDICTIVE_VALUES}
    whole |= {(target, level) for target, level, _ in hidden if level in small}
    return hidden | {
        (target, level, name)
        for target, level, _ in hidden
        for name in facts.scores.metrics
        if (target, level) in whole or name == "net_benefit"
    }


def _score_curves(run: Run, facts: AuditFacts, rates: _Keys, min_cell: int, note: str) -> dict[str, pd.DataFrame]:
    hidden = {level for target, level, metric in rates if (target, metric) == (facts.leading_target, "auc")}
    bins, pairs = telling_curves(run, facts, hidden, min_cell)
    tables = {"calibration": blanked(run.tables["calibration"], bins, note, "score", "observed", "n_rows")}
    for name in ("thresholds", "threshold_gaps"):
        table = run.tables[name]
        rows = about(table, ["level", "threshold"], pairs) | about(table, RATE, rates)
        tables[name] = blanked(table, rows, note)
    shown = tables["thresholds"]
    uncounted = (shown["status"] == HIDDEN) | shown["level"].isin(hidden)
    tables["thresholds"] = shown.assign(n_flagged=shown["n_flagged"].mask(uncounted))
    return {name: of_leading_target(table, facts) for name, table in tables.items()}


def _gaps_with_few_holes(run: Run, min_cell: int) -> _Keys:
    """By target and level: the gaps on which few incomplete rows bear. Which of their bounds have width tells what
    those rows hold."""
    unusable, ledger = (counts(run, "n_rows") - counts(run, "n_usable")).to_dict(), run.tables["ledger"]
    if 0 < (run.facts.get("follow_up") or {}).get("n_not_found", 0) < min_cell:
        return set(unusable)
    unknown = ledger[ledger["level"] == UNKNOWN].groupby("target")["n_rows"].sum().to_dict()
    return {
        (target, level)
        for (target, level), own in unusable.items()
        if 0 < own + unusable[target, run.facts["reference"]] + unknown.get(target, 0) < min_cell
    }


def _is_among(gaps: pd.DataFrame, keys: _Keys) -> np.ndarray:
    return about(gaps[_GROUP], _GROUP, keys)


def about(table: pd.DataFrame, columns: list[str], keys: _Keys) -> np.ndarray:
    """A gap is about its reference as much as its level."""
    found = np.zeros(len(table), dtype=bool)
    for side in {"level", "reference"}.intersection(table.columns) if keys else ():
        rows = zip(*(table[side if name == "level" else name].tolist() for name in columns), strict=True)
        found |= np.fromiter((row in keys for row in rows), bool, len(table))
    return found


def _without(table: pd.DataFrame, columns: list[str], keys: _Keys) -> pd.DataFrame:
    return table[~about(table, columns, keys)]


def blanked(table: pd.DataFrame, rows: np.ndarray, note: str, *more: str) -> pd.DataFrame:
    if not rows.any():
        return table
    blanks = dict.fromkeys((*_FIGURES, *more), np.nan) | {"note": note, "status": HIDDEN, "verdict": UNDETERMINED}
    blanks |= {"informative": False, "value": np.nan}
    return table.assign(**{name: table[name].mask(rows, blank) for name, blank in blanks.items() if name in table})


def _parity(run: Run, shown: dict[str, pd.DataFrame], facts: AuditFacts, note: str) -> pd.DataFrame:
    """A largest gap, or an end of its interval, may be a hidden rate less a shown one."""
    whole, criteria = run.tables["rates"], FAMILIES[facts.task].criteria
    rates = shown["rates"].assign(lacks=[Status[code.upper()] for code in whole["status"]])
    keys = ["target", "estimator", "metric"]
    own_rates, own_gaps = (rows_by(table.itertuples(), keys) for table in (rates, shown["gaps"]))
    parity = run.tables["parity"].to_dict("records")
    for row in parity:
        of_criterion = [(row["target"], row["estimator"], metric) for metric in criteria[row["criterion"]]]
        if not (hidden := [rate for key in of_criterion for rate in own_rates[key] if rate.status == HIDDEN]):
            continue
        values = [
            [rate.estimate if rate.lacks < Status.POOR_OVERLAP else np.nan for rate in own_rates[key]]
            for key in of_criterion
        ]
        by_others = row["status"] == Status.OK.code and all(rate.lacks > Status.WIDENED for rate in hidden)
        outside = any(gap.verdict == OUTSIDE for key in of_criterion for gap in own_gaps[key])
        outside |= row["verdict"] == OUTSIDE and by_others
        row |= {
            "estimate": largest_gap(np.transpose(values)),
            "conf_low": 0.0 if row["conf_low"] == 0 else np.nan,
            "conf_high": np.nan,
            "verdict": OUTSIDE if outside else UNDETERMINED,
            "note": f"Over the groups that are shown. The rest, and the interval: {note}",
            "status": Status.OK.code if outside else HIDDEN,
        }
    return pd.DataFrame(parity, columns=run.tables["parity"].columns).astype(run.tables["parity"].dtypes)


def _changes(shown: dict[str, pd.DataFrame], facts: AuditFacts, min_cell: int, note: str) -> dict[str, pd.DataFrame]:
    """A change is hidden with its rate, and where it is about few people. Two targets' may differ by few, too."""
    changes, rates, keys = shown["rate_changes"], shown["rates"], [*RATE, "estimator"]
    leading = changes[changes["target"] == facts.leading_target].set_index(keys[1:])["n_changed"]
    extra = (changes["n_changed"] - leading.reindex(pd.MultiIndex.from_frame(changes[keys[1:]])).to_numpy()).abs()
    few = changes[(changes["n_fewest"] < min_cell) | extra.between(1, min_cell - 1)]
    hidden = {*pd.MultiIndex.from_frame(pd.concat([few[keys], rates.loc[rates["status"] == HIDDEN, keys]]))}
    found = {}
    for name in ("changes", "rate_changes"):
        table, rows = shown[name], about(shown[name], keys, hidden)
        more = {each: table[each].mask(rows, blank) for each, blank in _OF_CHANGES.items() if each in table}
        found[name] = blanked(table, rows, note).assign(**more)
    return found


def _slices(run: Run, rates: _Keys, min_cell: int, note: str) -> dict[str, pd.DataFrame]:
    """A test that loses its figures still says whether the gaps differ, unless the whole sample's is hidden too."""
    gaps, tests, people = (run.tables[name] for name in ("slices", "slice_tests", "slice_counts"))
    hidden = telling_slices(gaps, people, min_cell) | about(gaps, RATE, rates)
    telling, whole = telling_tests(tests, gaps[hidden]), about(tests, RATE, rates)
    figures = {name: tests[name].mask(telling) for name in ("statistic", "df_denominator", "p_value", "p_adjusted")}
    tests = tests.assign(**figures, differs=tests["differs"] & ~whole, note=tests["note"].mask(telling, note))
    return {
        "slices": blanked(gaps, hidden, note),
        "slice_tests": blanked(tests, whole & telling, note),
        "slice_counts": people[:0],
    }


def _impact(whole: pd.DataFrame, shown: pd.DataFrame, facts: AuditFacts, min_cell: int, note: str) -> pd.DataFrame:
    """For each target, the first version that has no small group. With a larger `min_cell` than the run's, that may be
    neither."""
    kept = {}
    for target in dict.fromkeys([facts.leading_target, *facts.targets]):
        versions = (table[table["target"] == target] for table in (whole, shown))
        safe = (rows for rows in versions if len(rows) and not _has_small_group(rows, min_cell))
        kept[target] = next(safe, whole[:0])
    leading, *others = (rows.set_index(["attribute", "level"])["n_rows"] for rows in kept.values())
    # Where two targets differ by a few rows, the difference of their counts is those rows' own.
    twins = any(_few(leading.sub(other, fill_value=0).abs(), min_cell) for other in others)
    table = kept[facts.leading_target] if twins else pd.concat(kept.values())
    people = table["n_unknown"] + table.groupby(["target", "attribute"])["n_undecided"].transform("sum")
    telling = (people > 0) & (people < min_cell)
    ends = {name: table[name].mask(telling) for name in ("worst_low", "worst_high")}
    return table.assign(**ends, note=table["note"].mask(telling, f"The worst case: {note}"))


def _has_small_group(impact: pd.DataFrame, min_cell: int) -> bool:
    decided = impact["n_rows"]
    return bool((decided.between(1, min_cell - 1) | (decided + impact["n_undecided"] < min_cell)).any())


def _holes(run: Run, small: set[str], min_cell: int) -> dict[str, pd.DataFrame]:
    """A few rows of unknown group are counted, as the audit corrects for them, but what else they lack is not told."""
    ledger, missingness, patterns = (run.tables[name] for name in ("ledger", "missingness", "patterns"))
    few = small | ({UNKNOWN} if patterns.loc[patterns["level"] == UNKNOWN, "n_rows"].sum() < min_cell else set())
    lacks_group = (missingness["level"] == UNKNOWN) & (missingness["role"] == "group")
    return {
        "ledger": ledger[~ledger["level"].isin(small)],
        "missingness": missingness[~missingness["level"].isin(few) | lacks_group],
        "patterns": patterns[~patterns["level"].isin(few)],
    }


def _diagnostics(table: pd.DataFrame, small: set[str], groups: _Keys, nearly_whole: _Keys, note: str) -> pd.DataFrame:
    rows = about(table, _GROUP, groups) & ~table["name"].isin(_NO_FIGURES)
    rows |= about(table, _GROUP, nearly_whole) & table["name"].str.startswith("difference_")
    rows |= table["level"].isin(small) & table["name"].isin(["n_rows", "n_usable"])
    return blanked(table, rows.to_numpy(), note)


def _traces(traces: pd.DataFrame, missingness: pd.DataFrame, min_cell: int) -> pd.DataFrame:
    """A trace is the mean of a stratum's imputed values. One that never has a spread is of a single value."""
    kept = traces.groupby(["target", "stratum", "column"])["sd"].transform("max") > 0
    holes = missingness.assign(column=missingness["column"].mask(missingness["role"] == "outcome", "(outcome)"))
    kept &= ~traces["column"].isin(_few(holes.groupby("column")["n_missing"].sum(), min_cell))
    for column, level in _few(holes.set_index(["column", "level"])["n_missing"], min_cell):
        kept &= (traces["column"] != column) | ~(traces["stratum"] + ", ").str.startswith(f"{level}, ")
    return traces[kept] if min_cell > 1 else traces


def _recounted(run: Run, ledger: pd.DataFrame, small: set[str]) -> dict[str, Any]:
    """The facts, with totals from which no subtraction gives a small group's counts."""
    facts = dict(run.facts)
    if not small:
        return facts
    usable = ledger[ledger["reason"] == "usable"].groupby("target")["n_rows"].sum()
    first = next(iter(facts["targets"]))
    facts["n_rows"] = int(ledger.loc[ledger["target"] == first, "n_rows"].sum())
    facts["targets"] = {name: own | {"n_usable": int(usable.get(name, 0))} for name, own in facts["targets"].items()}
    if "rehearsal" in facts:
        facts["rehearsal"] = facts["rehearsal"] | {"n_complete": int(usable.get(first, 0))}
    return facts
