"""How the default audit does in worlds drawn at random, each missing at random and with known gaps.

python -m benchmarks.random_worlds [--first 0] [--worlds 500] [--jobs 1] [--synthetic] [--out FILE] [--show SEED]
    [--selection-rate 0.02 | --scores]
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd

import fairmiss_stats as fm
from benchmarks.worlds import SCORE_METRICS, SHARED_DATA, draw_world
from benchmarks.worlds.traits import BASELINE, CENSORING
from fairmiss_stats.studies.runner import Cell, run_cells

KEYS = ["table", "metric", "level"]
FIGURES = ["estimate", "std_error", "conf_low", "conf_high"]
DECIDED = ["within", "outside"]
FAR = 4
# An exact estimate differs from the truth by rounding.
ROUNDING = 1e-9


def _audit(table, roles, names):
    """The `complete_data` rows of these tables, and the error that left none."""
    try:
        with warnings.catch_warnings(action="ignore"):
            audit = fm.audit(table, **roles)
            rows = pd.concat([audit.table(name).assign(table=name) for name in names])
    except Exception as error:
        return pd.DataFrame(columns=[*KEYS, *FIGURES, "estimator", "verdict"]), f"{type(error).__name__}: {error}"
    # `impact` has one metric, and the headline estimator.
    return rows[rows.target == "complete_data"].fillna({"metric": "selection_rate", "estimator": "aipw"}), None


def judge(seed, real=True, selection_rate=None, scores=False):
    """One row for each gap and ratio of one world. Figures without a prefix are `aipw`'s on the table with holes."""
    world, start = draw_world(seed, real, selection_rate, scores), time.process_time()
    if world is None:
        return pd.DataFrame()
    names = ["gaps"] if "numeric outcome" in world.traits else ["gaps", "ratios", "impact"]
    if scores:
        names = ["gaps", "changes"] if BASELINE in world.traits else ["gaps"]
    masked, error = _audit(world.table, world.roles, names)
    seconds = time.process_time() - start
    unmasked, unmasked_error = _audit(world.unmasked, world.roles, names)

    truths = [(name, *key, value) for name in names for key, value in world.truth(name).items()]
    rows = pd.DataFrame(truths, columns=[*KEYS, "truth"])
    if len(unmasked) and not scores:  # a metric that the product lacks is not a gap withheld
        rows = rows[rows.metric.isin(unmasked.metric)]
    parts = {"": (masked, "aipw"), "complete_case_": (masked, "complete_case"), "unmasked_": (unmasked, "aipw")}
    for prefix, (gaps, estimator) in parts.items():
        part = gaps[gaps.estimator == estimator].set_index(KEYS)[[*FIGURES, "verdict"]]
        rows = rows.join(part.astype(dict.fromkeys(FIGURES, float)).add_prefix(prefix), on=KEYS)
    facts = {"seed": seed, "n": len(world.table), "source": world.source, "traits": "|".join(world.traits)}
    facts |= {"complete_share": np.isfinite(world.chance).mean(), "seconds": seconds}
    facts |= {"error": error or (unmasked_error and f"Unmasked: {unmasked_error}")}
    return rows.assign(**facts)[["seed", *rows, *list(facts)[1:]]]


def _replicate(cell, _context):
    return judge(cell.spec["seed"], cell.spec["real"], cell.spec["rate"], cell.spec["scores"]).to_dict("list")


def random_worlds(first, worlds, jobs=1, real=True, selection_rate=None, scores=False):
    """One row for each world and gap. With `real=False`, no file is read. `summary` and `by_trait` take the result."""
    spec = {"benchmark": "worlds", "real": real, "rate": selection_rate, "scores": scores}
    cells = [Cell(spec | {"seed": seed}) for seed in range(first, first + worlds)]
    done = run_cells(cells, _replicate, jobs=jobs, label="Worlds")
    if failed := [f"seed {cell.spec['seed']}: {done[cell.key].error}" for cell in cells if done[cell.key].error]:
        raise RuntimeError(f"{len(failed)} worlds could not be judged; {failed[0]}")
    return pd.concat([pd.DataFrame(done[cell.key].value) for cell in cells], ignore_index=True)


def _width(results, prefix=""):
    """NaN where there is no interval."""
    return results[f"{prefix}conf_high"] - results[f"{prefix}conf_low"]


def _covered(results, prefix=""):
    """1 or 0, and NaN where there is no interval."""
    inside = results.truth.between(results[f"{prefix}conf_low"] - ROUNDING, results[f"{prefix}conf_high"] + ROUNDING)
    return inside.astype(float).where(_width(results, prefix).notna())


def _z(results):
    """NaN where there is no interval, or the estimate is exact."""
    z = (results.estimate - results.truth) / results.std_error
    return z.where(_width(results).notna() & (results.std_error > ROUNDING))


def far_off(results):
    """The seeds of the worlds with a verdict on an estimate that is over four standard errors from the truth."""
    far = (results.estimate - results.truth).abs() > FAR * results.std_error + ROUNDING
    return results.seed[far & results.verdict.isin(DECIDED)].unique().tolist()


def summary(results):
    """Coverage is among the gaps with an interval, and `same_verdict` among those that the unmasked table decides."""
    decided = results[results.unmasked_verdict.isin(DECIDED)]
    return {
        "worlds": results.seed.nunique(),
        "gaps": len(results),
        "coverage": _covered(results).mean(),
        "complete_case": _covered(results, "complete_case_").mean(),
        "unmasked": _covered(results, "unmasked_").mean(),
        "with_interval": _width(results).notna().mean(),
        "far_off": len(far_off(results)),
        "same_verdict": (decided.verdict == decided.unmasked_verdict).mean(),
        "width_ratio": (_width(results) / _width(results, "unmasked_")).median(),
        "errors": results.seed[results.error.notna()].nunique(),
    }


def by_trait(results):
    """The summary of all worlds, and then of the worlds with each trait."""
    has = results.traits.str.get_dummies("|").astype(bool)
    rows = {"all": summary(results)} | {trait: summary(results[has[trait]]) for trait in has}
    return pd.DataFrame.from_dict(rows, orient="index")


def _percentages(table):
    shares = table.columns.intersection(["coverage", "complete_case", "unmasked", "with_interval", "same_verdict"])
    return table.assign(**(100 * table[shares]).round(1)).round(2).to_string()


def _errors(results):
    return [f"  seeds {seeds.unique().tolist()}: {error}" for error, seeds in results.groupby("error").seed]


def report(everything):
    results = everything[everything.table == "gaps"]
    table, total = by_trait(results), summary(results)
    lines = [
        _percentages(table),
        "",
        f"Coverage among gaps with an interval: {total['coverage']:.1%} (complete case {total['complete_case']:.1%})",
        f"Gaps with an interval: {total['with_interval']:.1%} of {total['gaps']}",
        f"Worlds with a verdict over {FAR} standard errors off: {total['far_off']}, seeds {far_off(results)}",
        f"Same verdict as the unmasked table, where that has one: {total['same_verdict']:.1%}",
        f"Median width over the unmasked table's: {total['width_ratio']:.2f}",
        f"Worlds that raised an error: {total['errors']}",
    ]
    lines += [
        f"Table {name}: coverage {each['coverage']:.1%} (complete case {each['complete_case']:.1%}, unmasked "
        f"{each['unmasked']:.1%}); {each['with_interval']:.1%} of {each['gaps']} with an interval, "
        f"in {each['worlds']} worlds"
        for name in ("ratios", "impact")
        for each in [summary(everything[everything.table == name])]
    ]
    return "\n".join([*lines, *_errors(results)])


def _coverage_table(parts):
    columns = ["worlds", "gaps", "coverage", "complete_case", "unmasked", "with_interval", "mean_z", "sd_z"]
    rows = {
        name: summary(part) | {"mean_z": _z(part).mean(), "sd_z": _z(part).std()}
        for name, part in parts.items()
        if len(part)
    }
    return _percentages(pd.DataFrame.from_dict(rows, orient="index").reindex(columns=columns))


def scores_report(results):
    """For worlds with scores. Not every metric has a verdict, so any interval counts towards being far off."""
    has = results.traits.str.get_dummies("|").astype(bool)
    gap, new = results.table == "gaps", results.metric.isin(SCORE_METRICS)
    censoring = results.traits.str.contains(CENSORING)
    by_metric = {metric: gap & (results.metric == metric) for metric in SCORE_METRICS}
    by_metric |= {"confusion metrics, censored": gap & ~new & censoring}
    by_metric |= {"confusion metrics, not censored": gap & ~new & ~censoring}
    by_metric |= {"changes": ~gap, "changes in confusion metrics": ~gap & ~new}
    by_metric |= {f"changes in {metric}": ~gap & (results.metric == metric) for metric in SCORE_METRICS}
    traits = {"all": gap & new} | {trait: gap & new & has[trait] for trait in has}
    far = results[(_z(results).abs() > FAR) & (_covered(results) == 0)]
    lines = [
        _coverage_table({name: results[rows] for name, rows in by_metric.items()}),
        "",
        "Gaps in the metrics of scores, by trait",
        _coverage_table({name: results[rows] for name, rows in traits.items()}),
        "",
        f"Worlds with a missed estimate over {FAR} standard errors off: {far.seed.nunique()}",
        *(
            f"  seed {seed}: {', '.join((rows.table + ' ' + rows.metric).unique())}"
            for seed, rows in far.groupby("seed")
        ),
        f"Worlds that raised an error: {summary(results)['errors']}",
    ]
    return "\n".join([*lines, *_errors(results)])


def show(seed, real=True, scores=False):
    world, rows = draw_world(seed, real, scores=scores), judge(seed, real, scores=scores)
    holes = world.table.isna().mean()
    rows["z"] = (rows.estimate - rows.truth) / rows.std_error
    model = {"model": world.roles["model"][-1]} if "model" in world.roles and not scores else {}
    columns = [*KEYS, "truth", *FIGURES, "z", "verdict", "complete_case_estimate", "unmasked_estimate"]
    lines = [
        f"World {seed}: {len(world.table)} rows, {world.table.shape[1]} columns, covariates {world.source}",
        f"Traits: {'; '.join(world.traits)}",
        f"Roles: {world.roles | model}",
        f"Groups: {world.unmasked.group.value_counts().sort_index().to_dict()}",
        f"Share missing: {holes[holes > 0].round(2).to_dict()}",
        f"Complete rows: {rows.complete_share.iloc[0]:.0%}; least chance among them {np.nanmin(world.chance):.3f}",
        rows[[*columns, "unmasked_verdict"]].round(4).to_string(index=False),
    ]
    return "\n".join([*lines, *rows.error.dropna().unique()])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for number, default in (("--first", 0), ("--worlds", 500), ("--jobs", 1)):
        parser.add_argument(number, type=int, default=default)
    parser.add_argument("--synthetic", action="store_true", help="Use no real covariates.")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--scores", action="store_true", help="Worlds with probabilities, censoring and baselines.")
    mode.add_argument("--selection-rate", type=float, help="Only worlds that can have it, such as 0.02.")
    parser.add_argument("--out", help="A CSV file with a row for each world and gap.")
    parser.add_argument("--show", type=int, metavar="SEED", help="Print one world's traits and gaps.")
    args = parser.parse_args()
    if not args.synthetic and not SHARED_DATA.is_dir():
        parser.error(f"The public data sets are not in {SHARED_DATA}. Use --synthetic to run without them.")
    if args.show is not None:
        print(show(args.show, not args.synthetic, args.scores))
    else:
        found = random_worlds(args.first, args.worlds, args.jobs, not args.synthetic, args.selection_rate, args.scores)
        if args.out:
            found.to_csv(args.out, index=False, float_format="%.6g")
        print(scores_report(found) if args.scores else report(found))
