"""What the report says about a comparison: standings, rankings, a recommendation, and the points of each curve.

Methods are compared only where all of them have a score. Folds and rates are averaged within a data set first, and
data sets then count equally.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fairmiss_stats.inference.ranking import mean_interval, rank_blocks
from fairmiss_stats.studies.comparison.design import ComparisonDesign
from fairmiss_stats.studies.comparison.planning import withholds_group

ALPHA = 0.05
F1_ALLOWANCE = 0.01
_HEADLINE = ("f1", "equalized_odds")
_FACTORS = ("imputer", "intervention", "learner")
_STANDINGS = {
    **dict.fromkeys(("scope", "dataset", "method", "metric"), "str"),
    **dict.fromkeys(("value", "difference", "conf_low", "conf_high"), float),
}
_CURVES = {**dict.fromkeys(("view", "dataset", "mechanism", "series", "metric"), "str"), "x": float, "value": float}


def summarise(wide: pd.DataFrame, design: ComparisonDesign) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    """The tables `standings` and `curves`, and the facts `recommendations` and `rankings`."""
    scores = wide.reset_index()
    plain = "none" if "none" in design.interventions else design.interventions[0]
    rows: list[tuple[Any, ...]] = []
    recommendations, rankings = [], []
    for withheld, part in scores.groupby(scores["mechanism"].map(withholds_group)):
        scope = "group withheld" if withheld else "group available"
        holey, when = _where(part, part["test_rate"] > 0, "the test rows have holes")
        labelled = _with_methods(holey, design, plain)
        tables = {metric: _paired(labelled, "method", metric) for metric in (*_HEADLINE, "accuracy")}
        found = [(scope, *row) for metric, (table, _) in tables.items() for row in _standings(table, metric, design)]
        rows += found
        about = {"scope": scope, "mechanisms": list(part["mechanism"].unique())}
        notes = list(dict.fromkeys(note for metric in _HEADLINE for note in tables[metric][1]))
        recommendations.append(about | {"when": when, "notes": notes} | _recommend(_frame(found, _STANDINGS)))
        shifted = _where(part, part["test_rate"] > part["train_rate"], "the test rate exceeds the training rate")
        untreated = holey[holey["intervention"] == plain], f"{when}, with intervention {plain}"
        for factor, (cells, condition) in zip(_FACTORS, (untreated, shifted, untreated), strict=True):
            rankings += [about | {"when": condition} | ranking for ranking in _rankings(cells, factor)]
    # Imputers are traced along matched rates; where the study has too few, along the test rate.
    fixed_rate = None if len(set(design.train_rates) & set(design.test_rates)) > 1 else min(design.train_rates)
    curves = _frame(list(_curves(scores, plain, fixed_rate)), _CURVES)
    facts = {"recommendations": recommendations, "rankings": rankings}
    facts_of_curves = {"plain_intervention": plain, "curve_train_rate": fixed_rate}
    return {"standings": _frame(rows, _STANDINGS), "curves": curves}, facts | facts_of_curves


def _frame(rows: list[tuple[Any, ...]], columns: dict[str, Any]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=list(columns)).astype(columns)


def _where(scores: pd.DataFrame, rows: pd.Series, condition: str) -> tuple[pd.DataFrame, str]:
    return (scores[rows], f"where {condition}") if rows.any() else (scores, "over all rates")


def _with_methods(scores: pd.DataFrame, design: ComparisonDesign, plain: str) -> pd.DataFrame:
    """One name for each whole pipeline, the plainest first."""
    thresholds, treated = scores["intervention"] == "pattern-thresholds", scores["intervention"] != "none"
    imputer = scores["imputer"].replace("none", "no imputer")
    method = imputer.mask(treated, imputer + " + " + scores["intervention"]).mask(thresholds, "pattern-thresholds")
    if len(design.learners) > 1:
        method = method + ", " + scores["learner"]
    labelled = scores.assign(method=method).sort_values("intervention", key=lambda name: name != plain, kind="stable")
    labelled = labelled.drop(columns=list(_FACTORS))
    return labelled.drop_duplicates(["dataset", "mechanism", "train_rate", "test_rate", "fold", "method"])


def _paired(scores: pd.DataFrame, factor: str, metric: str) -> tuple[pd.DataFrame, list[str]]:
    """Settings x the factor's values, without holes; and notes on what that left out."""
    keys = ["dataset", "mechanism", "train_rate", "test_rate", "fold", *_FACTORS]
    table = scores.pivot(index=[key for key in keys if key in scores and key != factor], columns=factor, values=metric)
    table = table[list(scores[factor].unique())]
    name = metric.replace("f1", "F1").replace("_", " ")
    notes = []
    if absent := list(table.columns[table.isna().all()]):
        notes.append(f"Left out, as not applicable or never scored: {', '.join(absent)}.")
    table = table.drop(columns=absent)
    full = table.notna().all(axis=1)
    for dataset, kept in full.groupby("dataset"):
        if not kept.all():
            notes.append(
                f"{dataset}: {(~kept).sum():,} of {len(kept):,} settings are left out for {name}, "
                "as a method has no score there."
            )
    return table[full], notes


def _by_dataset(table: pd.DataFrame, *kept: str) -> pd.DataFrame:
    return table.groupby(["dataset", *kept, "fold"]).mean().groupby(["dataset", *kept]).mean()


def _standings(table: pd.DataFrame, metric: str, design: ComparisonDesign) -> Iterator[tuple[Any, ...]]:
    """Each method's mean, and its paired difference from the first: by data set, then (dataset None) over all."""
    if table.empty:
        return
    by_fold = table.groupby(["dataset", "fold"]).mean()
    blocks: list[tuple[Any, ...]] = [(name, part, design.folds) for name, part in by_fold.groupby("dataset")]
    blocks.append((None, *blocks[0][1:]) if len(blocks) == 1 else (None, _by_dataset(table), None))
    for dataset, part, n_folds in blocks:
        for position, (method, values) in enumerate(part.items()):
            differences = (values - part.iloc[:, 0]).to_numpy()
            interval = mean_interval(differences, ALPHA, n_folds=n_folds) if position else (np.nan,) * 3
            yield dataset, method, metric, values.mean(), *interval


def _recommend(standings: pd.DataFrame) -> dict[str, Any]:
    """The smallest gap among methods whose F1 is near the plainest method's, or above it."""
    overall = standings[standings["dataset"].isna()]
    f1, gap = (overall[overall["metric"] == metric].set_index("method")["value"] for metric in _HEADLINE)
    if gap.empty or f1.empty or gap.index[0] != f1.index[0]:
        return {"method": None}
    affordable = gap[f1[gap.index] >= f1.iloc[0] - F1_ALLOWANCE]
    chosen = standings.query("dataset.notna() and metric == 'equalized_odds'")
    chosen = chosen[chosen["method"] == affordable.idxmin()]
    return {
        "method": affordable.idxmin(),
        "baseline": gap.index[0],
        "fairest": gap.idxmin(),
        "n_datasets": len(chosen),
        "n_fairer": int((chosen["difference"] < 0).sum()),
        "f1_allowance": F1_ALLOWANCE,
    }


def _rankings(scores: pd.DataFrame, factor: str) -> Iterator[dict[str, Any]]:
    for metric in _HEADLINE:
        table, notes = _paired(scores, factor, metric)
        if len(table) and table.shape[1] > 1:
            ranking = rank_blocks(_by_dataset(table), higher_is_better=metric == "f1", alpha=ALPHA).to_dict()
            yield {"factor": factor, "metric": metric, **ranking, "notes": [*notes, *ranking["notes"]]}


def _curves(scores: pd.DataFrame, plain: str, fixed_rate: float | None) -> Iterator[tuple[Any, ...]]:
    train, test = scores["train_rate"], scores["test_rate"]
    untreated = scores["intervention"] == plain
    views = [
        ("imputers", "imputer", None, untreated & (train == (test if fixed_rate is None else fixed_rate)), test),
        ("timing", "imputer", "training only", untreated & (test == 0), train),
        ("timing", "imputer", "test only", untreated & (train == 0), test),
        ("timing", "imputer", "matched", untreated & (train == test), test),
        ("interventions", "intervention", None, train.notna(), (test - train).round(9)),
    ]
    for view, factor, label, rows, x in views:
        for mechanism, part in scores[rows].groupby("mechanism", sort=False):
            place = dict(zip(zip(part["train_rate"], part["test_rate"], strict=True), x[part.index], strict=True))
            for metric in _HEADLINE:
                table = _paired(part, factor, metric)[0]
                if table.empty:
                    continue
                table = table if label is None else table.mean(axis=1).to_frame(label)
                rates = zip(*map(table.index.get_level_values, ("train_rate", "test_rate")), strict=True)
                points = _by_dataset(table.set_index(pd.Index([place[r] for r in rates], name="x"), append=True), "x")
                for dataset, at, series, value in points.stack().reset_index().to_numpy():
                    yield view, dataset, mechanism, series, metric, at, value
                for at, series, value in points.groupby("x").mean().stack().reset_index().to_numpy():
                    yield view, None, mechanism, series, metric, at, value
