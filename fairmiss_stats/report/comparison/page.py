"""The report of a comparison, from its recommendation to what was run."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from fairmiss_stats.base.run import Run
from fairmiss_stats.report import ranking as ranking_report
from fairmiss_stats.report.comparison.recommendation import GAP, recommendation, scope_title, standings, standings_table
from fairmiss_stats.report.document import Block, Bullets, Details, Document, Figure, Heading, Paragraph, Table
from fairmiss_stats.report.figures.curves import Series, chart
from fairmiss_stats.report.figures.drawing import styled
from fairmiss_stats.report.figures.scales import Axis
from fairmiss_stats.report.words import counted, joined, number, sentence

_METRICS = {GAP: ("Equalized-odds gap", "lower"), "f1": ("F1", "higher")}
_ERRORS_SHOWN = 5


def document(run: Run, brief: bool) -> Document:
    names = [dataset["name"] for dataset in run.facts["datasets"]]
    data = joined(names) if len(names) <= 3 else counted(len(names), "data set")
    subtitle = f"A comparison under simulated missingness on {data}, with {counted(run.options['folds'], 'fold')}"
    advice = [block for one in run.facts["recommendations"] for block in recommendation(run, one)]
    sections = () if brief else (_curves, _trade_off, _rankings, _by_dataset, _design)
    body = [block for section in sections for block in section(run)]
    return Document(run.options["name"], subtitle, [*_failures(run), *advice], body)


def _failures(run: Run) -> Iterator[Block]:
    errors = run.tables["failures"]["error"]
    if len(errors):
        yield Paragraph(f"{counted(len(errors), 'setting')} failed. The table `failures` lists them all.", "warning")
        yield Bullets(list(errors.unique()[:_ERRORS_SHOWN]))


def _curves(run: Run) -> Iterator[Block]:
    table = run.tables["curves"]
    plain = f"intervention {run.facts['plain_intervention']}"
    mean = " Data sets count equally." if len(run.facts["datasets"]) > 1 else ""
    fixed_rate = run.facts["curve_train_rate"]
    views = {
        "imputers": (
            "Imputers as the rate rises",
            "Rate in both training and test rows" if fixed_rate is None else "Test rate",
            f"The training rate is {'the test rate' if fixed_rate is None else fixed_rate}; {plain}.",
        ),
        "timing": (
            "Holes in training, in testing, or in both",
            "Rate",
            f"The other side's rate is 0, or the same when matched. Means over imputers; {plain}.",
        ),
        "interventions": (
            "Interventions as deployment drifts",
            "Test rate less training rate",
            "Right of 0, the model meets more holes than it was trained on. Each point averages the imputers and the "
            "pairs of rates with that difference, so uneven rates make the lines zigzag.",
        ),
    }
    for view, (heading, x_label, caption) in views.items():
        points = table[(table["view"] == view) & table["dataset"].isna()]
        if points["x"].nunique() < 2 or (view == "interventions" and points["series"].nunique() < 2):
            continue
        yield Heading(heading)
        across = Axis(x_label, rules=[0] if view == "interventions" else ())
        n_mechanisms = points["mechanism"].nunique()
        for metric, (label, better) in _METRICS.items():
            lines: dict[Any, pd.DataFrame] = dict(
                list(points[points["metric"] == metric].groupby(["mechanism", "series"], sort=False))
            )
            if not lines:
                continue
            series = [
                Series(name, list(line.x), list(line.value), panel=panel) for (panel, name), line in lines.items()
            ]
            up = Axis(label, include=[0] if metric == GAP else ())
            # Six mechanisms are three pairs, which two columns set side by side.
            drawing = chart(
                series, across, up, styles=styled(points["series"]), columns=2, height=170 - 30 * (n_mechanisms > 4)
            )
            xs = sorted(points["x"].unique())
            rows = [[*key, *map(number, line.set_index("x")["value"].reindex(xs))] for key, line in lines.items()]
            numbers = Table(["Mechanism", "", *(f"{x:g}" for x in xs)], rows, x_label, align="llr")
            yield Figure("results", drawing, f"{label} ({better} is better)", caption + mean, numbers)


def _trade_off(run: Run) -> Iterator[Block]:
    series, rows = [], []
    for advice in run.facts["recommendations"]:
        if advice["method"] is not None:
            values = standings(run, advice["scope"])["value"]
            for method, gap in values[GAP].items():
                series.append(Series(method, [gap], [values["f1", method]], panel=scope_title(advice), line=False))
                rows.append([advice["scope"], method, number(gap), number(values["f1", method])])
    if len({each.name for each in series}) > 1:
        yield Heading("Fairness against F1")
        drawing = chart(series, Axis(_METRICS[GAP][0], include=[0]), Axis("F1"), columns=2, height=250)
        numbers = Table(["Scope", "Method", "Gap", "F1"], rows, align="llr")
        yield Figure(
            "trade_off", drawing, "The trade-off", "The means of the opening table. Top left is best.", numbers
        )


def _rankings(run: Run) -> Iterator[Block]:
    if rankings := run.facts["rankings"]:
        yield Heading("Ranks over data sets")
        yield Paragraph(
            "Each data set is one block, within which folds, rates and mechanisms are averaged first. Rank 1 is the "
            "best. A bar joins methods that cannot be told apart."
        )
        if len(run.facts["datasets"]) == 1:
            yield Paragraph(
                "There is no test, as that needs several data sets. The opening table has intervals.", "note"
            )
    for ranking in rankings:
        scope = f", {ranking['scope']}" if len(run.facts["recommendations"]) > 1 else ""
        title = (
            f"{ranking['factor'].capitalize()}s by {_METRICS[ranking['metric']][0].replace('Equal', 'equal')}{scope}"
        )
        notes = ranking["notes"] if len(run.facts["datasets"]) > 1 else ranking["notes"][:-1]
        caption = [sentence(ranking["when"]), ranking_report.verdict(ranking, "data set"), *notes]
        drawing, numbers = ranking_report.diagram(ranking), ranking_report.ranks_table(ranking)
        yield Figure("drift", drawing, title, " ".join(filter(None, caption)), numbers)


def _by_dataset(run: Run) -> Iterator[Block]:
    if len(run.facts["datasets"]) > 1:
        yield Heading("Each data set")
        yield Paragraph("Changes have 95% intervals over folds, with Nadeau and Bengio's correction.")
        for dataset in run.facts["datasets"]:
            tables = [
                standings_table(table, caption=scope_title(advice))
                for advice in run.facts["recommendations"]
                if len(table := standings(run, advice["scope"], dataset["name"]))
            ]
            yield Details(dataset["name"], tables)


def _design(run: Run) -> Iterator[Block]:
    def columns(names: list[str] | int | None) -> str:
        return joined(names) if isinstance(names, list) else "chosen automatically"

    yield Heading("What was run")
    lists = ("mechanisms", "train_rates", "test_rates", "imputers", "interventions", "learners")
    yield Bullets([f"{key.replace('_', ' ').capitalize()}: {joined(run.options[key], most=30)}" for key in lists])
    datasets = run.facts["datasets"]
    rows = [
        [
            one["name"],
            number(one["n_rows"], 0),
            f"{one['outcome']} = {one['positive']}",
            f"{one['group']} = {joined(one['level'], last='or')}",
            columns(one.get("related")),
            columns(one.get("predictive")),
        ]
        for one in datasets
    ]
    yield Table(["Data set", "Rows", "Positive", "Loses values", "Related", "Predictive"], rows, align="lrl")
    notes = []
    for one in datasets:
        expected = [f"Interventions expected holes in {joined(one['expected'])}."] if "expected" in one else []
        credit = [f"Source: {one['credit'].rstrip('.')}."] if "credit" in one else []
        cluster = [f"Rows with the same {one['cluster']} share a fold."] if "cluster" in one else []
        if remarks := [*one["notes"], *cluster, *expected, *credit]:
            notes.append(f"{one['name']}: {' '.join(remarks)}")
    if notes:
        yield Bullets(notes)
