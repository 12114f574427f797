"""Without the figures of fewer than `min_cell` people. With no group known, a cell's size is its expected one."""

from dataclasses import replace

import numpy as np

from fairmiss_stats.auditing.facts import AuditFacts
from fairmiss_stats.auditing.proxy_tables import EXPECTED_IN, EXPECTED_ROWS
from fairmiss_stats.base.run import Run
from fairmiss_stats.metrics import FAMILIES, Role
from fairmiss_stats.report.audit.denominators import RATE, counts
from fairmiss_stats.report.audit.small_cells import about, blanked


def without_small_cells(run: Run, min_cell: int) -> Run:
    facts, tables = AuditFacts.from_json(run.facts), dict(run.tables)
    diagnostics, family = tables["diagnostics"], FAMILIES[facts.task]
    # One person is the least that can be protected, so a smallest cell of 1 shows all.
    least = min_cell if min_cell > 1 else 0
    small = {level for (_, level), size in counts(run, EXPECTED_ROWS).items() if size < least}
    sizes = diagnostics[diagnostics["name"].str.startswith(EXPECTED_IN)]
    few = sizes[(sizes["value"] > 0) & (sizes["value"] < least)]
    # A group's rates are ratios of the same four counts, so any that uses the outcome helps to solve for the rest.
    solvable = [metric.name for metric in family.metrics if Role.OUTCOME in metric.needs]
    rates: set[tuple[str, ...]] = {
        (row.target, row.level, metric)
        for row in few.itertuples()
        for metric in (row.name.removeprefix(EXPECTED_IN), *solvable)
    }
    rates |= {(target, level, metric) for target in facts.targets for level in small for metric in family.names}

    note = f"Hidden, to protect the figures of fewer than {min_cell:,} people."
    for name in ("rates", "gaps", "bounds", "ratios", "ratio_bounds"):
        tables[name] = blanked(tables[name], about(tables[name], RATE, rates), note)
    # A largest gap, or a ratio to the highest rate, may be that of a hidden group.
    metrics = {metric for *_, metric in rates}
    criteria = [name for name, used in family.criteria.items() if metrics & set(used)]
    tables["parity"] = blanked(tables["parity"], tables["parity"]["criterion"].isin(criteria).to_numpy(), note)
    tables["impact"] = blanked(tables["impact"], np.full(len(tables["impact"]), "selection_rate" in metrics), note)
    groups = [level for level in facts.levels if any(level == each for _, each, _ in rates)]
    # The groups' expected sizes sum to the whole, so one that is hidden hides them all.
    told = diagnostics["name"].str.startswith(EXPECTED_IN) & bool(groups)
    told |= (diagnostics["name"] == EXPECTED_ROWS) & bool(small)
    tables["diagnostics"] = blanked(diagnostics, told.to_numpy(), note)
    suspects = tables["suspects"]
    tables["suspects"] = suspects.assign(value=suspects["value"].mask(suspects["n_rows"] < min_cell))
    hidden = {"groups": groups, "uncounted": [level for level in facts.levels if level in small]}
    return replace(run, tables=tables, facts={**run.facts, "hidden": hidden})
