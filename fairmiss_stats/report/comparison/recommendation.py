"""The opening of a comparison's report: what to use, in plain words, and the table behind that."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from fairmiss_stats.base.run import Run
from fairmiss_stats.report.document import Block, Details, Heading, Paragraph, Span, Table, Text
from fairmiss_stats.report.words import joined, number

GAP = "equalized_odds"
METRICS = {GAP: ("Equalized-odds gap", "lower"), "f1": ("F1", "higher")}
_COLUMNS = ("Gap", "Change in gap", "F1", "Change in F1")
_PLAIN_SCOPES = {"group available": "If each row’s group is known", "group withheld": "If the group is withheld"}
_TERMS = (
    "The gap is how far apart the groups’ error rates are, for missed cases or for false alarms, whichever is further: "
    "lower is fairer. F1 runs from 0 to 1, and is higher when a model finds more cases with fewer false alarms."
)


def standings(run: Run, scope: str, dataset: str | None = None) -> pd.DataFrame:
    """Indexed by metric and method."""
    table = run.tables["standings"]
    rows = (table["scope"] == scope) & (table["dataset"].isna() if dataset is None else table["dataset"] == dataset)
    return table[rows].set_index(["metric", "method"])


def scope_title(about: Mapping[str, Any]) -> str:
    return f"With the {about['scope']} ({joined(about['mechanisms'])})"


def opening(run: Run) -> Iterator[Block]:
    for advice in run.facts["recommendations"]:
        table = standings(run, advice["scope"])
        if len(run.facts["recommendations"]) > 1:
            yield Heading(_PLAIN_SCOPES[advice["scope"]], 3)
        if advice["method"] is None:
            yield Paragraph("There is no recommendation, as no method has both an F1 and a gap.", "lead")
        else:
            answer, reason = _advice(advice, table)
            yield from [Paragraph(Span(answer), "lead"), Paragraph(reason)]
    if any(advice["method"] is not None for advice in run.facts["recommendations"]):
        yield Paragraph(_TERMS, "note")


def every_method(run: Run) -> Iterator[Block]:
    for advice in run.facts["recommendations"]:
        table = standings(run, advice["scope"])
        if len(run.facts["recommendations"]) > 1:
            yield Heading(scope_title(advice), 3)
        if len(table):
            over = "data sets" if advice.get("n_datasets", 1) > 1 else "folds, with Nadeau and Bengio's correction"
            caption = (
                f"Means {advice['when']}. The gap is the equalized-odds gap: the larger difference between groups in "
                "true or false positive rate, in each fold. Noise alone keeps it above 0."
            )
            if table["difference"].notna().any():
                caption += (
                    f" Changes are from the first row, with 95% intervals over {over}; they do not allow for picking "
                    "the best of several methods."
                )
            yield _standings_table(table, advice["method"], caption)
        yield from (Paragraph(note, "note") for note in advice["notes"])


def each_dataset(run: Run) -> Iterator[Block]:
    """The recommended method in the open, and every method folded away."""
    names, advices = [dataset["name"] for dataset in run.facts["datasets"]], run.facts["recommendations"]
    if len(names) < 2:
        return
    yield Heading("Each data set")
    yield Paragraph("Changes have 95% intervals over folds, with Nadeau and Bengio's correction.")
    folded: dict[str, list[Block]] = {name: [] for name in names}
    for advice in advices:
        tables = {name: table for name in names if len(table := standings(run, advice["scope"], name))}
        scope = f"{scope_title(advice)}." * (len(advices) > 1)
        if method := advice["method"]:
            against = f", and its changes from {advice['baseline']}" * (method != advice["baseline"])
            rows = [[name, *_scores(table, method)] for name, table in tables.items()]
            yield Table(["Data set", *_COLUMNS], rows, f"The scores of {method}{against}. {scope}".strip())
        for name, table in tables.items():
            folded[name].append(_standings_table(table, caption=scope))
    yield from (Details(f"Every method on {name}", tables) for name, tables in folded.items())


def _standings_table(table: pd.DataFrame, chosen: str | None = None, caption: str = "") -> Table:
    rows: list[list[Text]] = [
        [Span(method) if method == chosen else method, *_scores(table, method)]
        for method in table.index.unique("method")
    ]
    return Table(["Method", *_COLUMNS], rows, caption)


def _scores(table: pd.DataFrame, method: str) -> Iterator[str]:
    for metric in METRICS:
        if (metric, method) in table.index:
            row = table.loc[[(metric, method)]].iloc[0]
            yield from (number(row["value"]), _change(row))
        else:
            yield from (number(None), "")


def _change(row: pd.Series) -> str:
    if pd.isna(row["difference"]):
        return ""
    low, high = (number(row[end], signed=True) for end in ("conf_low", "conf_high"))
    return number(row["difference"], signed=True) + ("" if pd.isna(row["conf_low"]) else f" ({low}, {high})")


def _advice(advice: Mapping[str, Any], table: pd.DataFrame) -> tuple[str, str]:
    """The answer, and the reason for it."""
    method, baseline, fairest = advice["method"], advice["baseline"], advice["fairest"]
    gap, f1 = table.loc[GAP], table.loc["f1"]

    def scores(name: str) -> str:
        return f"a gap of {number(gap['value'][name])} and an F1 of {number(f1['value'][name])}"

    if len(gap) == 1:
        return f"One method was scored: {method}.", f"It had {scores(method)}."
    allowance = f"{advice['f1_allowance']:g} of F1"
    if method == baseline:
        answer, detail = f"Keep {baseline}.", f"It had {scores(method)}. Nothing was fairer within {allowance}."
    else:
        clear = gap["conf_high"][method] < 0
        answer = f"Use {method}." if clear else f"{method} did best, but is not clearly fairer than {baseline}."
        detail = (
            f"It had {scores(method)}, against {number(gap['value'][baseline])} and {number(f1['value'][baseline])} "
            f"for {baseline}, the starting point. That is the smallest gap among the methods that lose at most "
            f"{allowance}."
        )
        if advice["n_datasets"] > 1:
            detail += f" It was the fairer of the two on {advice['n_fairer']} of {advice['n_datasets']} data sets."
    if fairest != method:
        detail += f" If the gap matters more than F1, {fairest} had {scores(fairest)}."
    return answer, detail
