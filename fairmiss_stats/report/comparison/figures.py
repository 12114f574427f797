"""A comparison's scores as the rate of missingness rises, and against each other."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from fairmiss_stats.base.run import Run
from fairmiss_stats.report.comparison.recommendation import GAP, METRICS, scope_title, standings
from fairmiss_stats.report.document import Block, Figure, Heading, Table
from fairmiss_stats.report.figures.curves import Series, chart
from fairmiss_stats.report.figures.drawing import styled
from fairmiss_stats.report.figures.scales import Axis
from fairmiss_stats.report.words import number
from fairmiss_stats.studies.comparison.drift import drift

_SUFFIXES = {GAP: "gap", "f1": "f1"}
_MOST_COLUMNS = 5


def imputers(run: Run) -> Iterator[Block]:
    fixed = run.facts["curve_train_rate"]
    x_label = f"Rate of missingness in {'both training and test rows' if fixed is None else 'the test rows'}"
    caption = "" if fixed is None else f"The rate in the training rows is {fixed:g}. "
    return _view(run, "imputers", "Imputers as the rate rises", "imputer", x_label, caption)


def timing(run: Run) -> Iterator[Block]:
    caption = "Matched means the same rate in training and test rows. Imputers are averaged. "
    heading = "Holes in training, in testing, or in both"
    return _view(run, "timing", heading, "where the holes are", "Rate of missingness", caption)


def _view(run: Run, view: str, heading: str, by: str, x_label: str, caption: str) -> Iterator[Block]:
    table, plain = run.tables["curves"], run.facts["plain_intervention"]
    points = table[(table["view"] == view) & table["dataset"].isna()]
    # With one way to place the holes, the imputers' figures have said it all.
    lines = points.groupby("series")["x"].nunique() > 1
    if lines.sum() < (2 if view == "timing" else 1):
        return
    yield Heading(heading)
    caption += "No intervention is used." if plain == "none" else f"The intervention is {plain}."
    for metric, rows in points.groupby("metric"):
        series = [
            Series(str(name), list(line["x"]), list(line["value"]), panel=str(panel))
            for (panel, name), line in rows.groupby(["mechanism", "series"], sort=False)
        ]
        # Six mechanisms are three pairs, which two columns set side by side.
        layout = {
            "styles": styled(points["series"]),
            "columns": 2,
            "height": 170 - 30 * (rows["mechanism"].nunique() > 4),
        }
        yield _figure(run, view, str(metric), by, series, x_label, caption, **layout)


def interventions(run: Run) -> Iterator[Block]:
    """A line holds the training rate fixed, as one model meets test rows with ever more holes."""
    along, fixed = ("test", "train") if len(run.options["test_rates"]) > 1 else ("train", "test")
    words, rates = {"train": "training", "test": "test"}, sorted(run.options[f"{fixed}_rates"])
    if len(run.options["interventions"]) < 2 or len(run.options[f"{along}_rates"]) < 2:
        return
    caption = "The vertical line is where the two rates are equal. "
    if along == "test":
        caption += "To its right, the model meets more holes than it was trained on. "
    caption += "Imputers and learners are averaged."
    x_label = f"Rate of missingness in the {words[along]} rows"
    columns = min(len(rates), _MOST_COLUMNS) if len(rates) > 1 else 2
    figures = []
    for metric in METRICS:
        series, rules = [], {}
        for (mechanism, means), rate in product(drift(run.tables["scores"], metric).items(), rates):
            panel = f"{mechanism}, {words[fixed]}\N{NO-BREAK SPACE}rate\N{NO-BREAK SPACE}{rate:g}"
            lines = means[means.index.get_level_values(f"{fixed}_rate") == rate].droplevel(f"{fixed}_rate")
            series += [Series(str(name), list(line.index), list(line), panel=panel) for name, line in lines.items()]
            rules[panel] = rate
        if series:
            layout = {"styles": styled(run.options["interventions"]), "columns": columns, "height": 150, "rules": rules}
            figures.append(_figure(run, "drift", metric, "intervention", series, x_label, caption, **layout))
    if figures:
        yield Heading("Interventions as deployment drifts")
        yield from figures


def _figure(
    run: Run, view: str, metric: str, by: str, series: Sequence[Series], x_label: str, caption: str, **layout: Any
) -> Figure:
    label, better = METRICS[metric]
    up = Axis(label, include=[0] if metric == GAP else ())
    drawing = chart(series, Axis(x_label), up, **layout)
    xs = sorted({x for line in series for x in line.x})
    rows = [
        [line.panel, line.name, *map(number, map(dict(zip(line.x, line.y, strict=True)).get, xs))] for line in series
    ]
    numbers = Table(["Mechanism", by.capitalize(), *(f"{x:g}" for x in xs)], rows, f"{x_label}.", align="llr")
    caption = f"{better.capitalize()} is better. {caption}"
    caption += " Data sets count equally." * (len(run.facts["datasets"]) > 1)
    return Figure(f"{view}_{_SUFFIXES[metric]}", drawing, f"{label} by {by}", caption, numbers)


def trade_off(run: Run) -> Iterator[Block]:
    series, rows, several = [], [], len(run.facts["recommendations"]) > 1
    for advice in run.facts["recommendations"]:
        if advice["method"] is not None:
            values, panel = standings(run, advice["scope"])["value"], scope_title(advice) * several
            for method, gap in values[GAP].items():
                series.append(Series(method, [gap], [values["f1", method]], panel=panel, line=False))
                rows.append([*[advice["scope"]] * several, method, number(gap), number(values["f1", method])])
    if len({each.name for each in series}) > 1:
        drawing = chart(series, Axis(METRICS[GAP][0], include=[0]), Axis("F1"), columns=2, height=230)
        numbers = Table([*["Scope"] * several, "Method", "Gap", "F1"], rows, align="l" * several + "lr")
        yield Figure("trade_off", drawing, "Fairness against F1", "The means above. Top left is best.", numbers)
