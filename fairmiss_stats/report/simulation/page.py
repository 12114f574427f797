"""The report of a simulation: for each experiment its design, its figures and its tables."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

import pandas as pd

from fairmiss_stats.base.run import Run
from fairmiss_stats.report.document import Block, Bullets, Details, Document, Heading, Paragraph, Span, Text
from fairmiss_stats.report.simulation import tables
from fairmiss_stats.report.simulation.figures import figures
from fairmiss_stats.report.words import counted, joined, percent, significant

_SCORINGS = {
    "fixed": "trained once, on {training_rows:,} rows that no replicate draws",
    "in_sample": "trained on each replicate's complete cases and scored on those same rows, which flatters it",
    "out_of_fold": "trained on each replicate's complete cases and scored out of fold, as an audit does",
}
_METHOD = (
    "A gap is how much better or worse a model does for one group than for another. Each sample is drawn from a "
    "population whose true gap is known, loses some of its values, and is used to estimate that gap."
)


def document(run: Run, brief: bool) -> Document:
    summary: list[Block] = [Paragraph(note, "warning") for note in run.facts["notes"]]
    if run.options["quick"]:
        quick = "This is the quick form of the study: too few replicates to conclude from."
        summary.insert(0, Paragraph(quick, "warning"))
    summary.append(Paragraph(_METHOD))
    described: list[Block] = [Paragraph(run.options["description"])] * bool(run.options["description"])
    findings: list[Text] = []
    body: list[Block] = []
    several = len(run.facts["experiments"]) > 1
    for experiment in run.facts["experiments"]:
        rows, slopes = (_of(run.tables[name], experiment) for name in ("performance", "slopes"))
        if rows.empty:
            continue
        findings.append([*[Span(f"{experiment['name']}. ")] * several, _finding(experiment, rows)])
        body.append(Heading(experiment["name"] if several else "Design and results"))
        if brief:
            body.append(tables.performance_table(rows, _caption(experiment, rows)))
        else:
            body += _section(experiment, rows, slopes)
    summary += [Bullets(findings)] if several else [Paragraph(finding) for finding in findings]
    title, subtitle = run.options["name"], "A simulation: how well a fairness gap is estimated when values are missing"
    if brief:
        return Document(title, subtitle, [*summary, *described, *body])
    reading = Bullets(list(_reading(run.tables["performance"])))
    return Document(title, subtitle, summary, [*described, *body, Heading("Reading this report"), reading])


def _finding(experiment: Mapping[str, Any], rows: pd.DataFrame) -> str:
    """The least and the most in the experiment's table."""
    errors, coverage = rows["mean_absolute_error"].dropna(), rows["coverage"].dropna()
    if errors.empty:
        return "No sample gave an estimate."
    missed = _between(significant(errors.min(), 2), significant(errors.max(), 2))
    text = f"Estimates missed the true gap by {missed} on average"
    if len(coverage):
        held = _between(percent(coverage.min(), 0), percent(coverage.max(), 0))
        text += f", and their {100 * experiment['conf_level']:g}% intervals held it in {held} of samples"
    if not (factors := tables.varying(rows, "estimator") or tables.varying(rows)):
        return f"{text}."
    worst = tables.label(next(rows.loc[[errors.idxmax()]].itertuples()), factors)
    return f"{text}. The largest miss was with {worst}."


def _between(least: str, most: str) -> str:
    return least if least == most else f"{least} to {most}"


def _reading(rows: pd.DataFrame) -> Iterator[str]:
    yield "A gap is signed: the group's rate minus the reference group's. Bias is the mean of estimate minus truth."
    yield "Coverage is the share of confidence intervals that held the true gap, and width is their mean width."
    shared = " Estimators share their samples." * (rows["estimator"].nunique() > 1)
    yield f"A Monte Carlo standard error is how much a figure would move in a fresh run.{shared}"
    if rows["floor"].notna().any():
        yield "The floor follows Theorem 2 of Zhang and Long (2021). It is no confidence interval."
    if rows["upper_bound"].notna().any():
        yield (
            "The upper bound follows Theorem 1 of Zhang and Long (2021), and is no confidence interval. Its formula is "
            "a reconstruction that has not been checked against the published statement."
        )


def _of(table: pd.DataFrame, experiment: Mapping[str, Any]) -> pd.DataFrame:
    return table[table["experiment"] == experiment["name"]]


def _section(experiment: Mapping[str, Any], rows: pd.DataFrame, slopes: pd.DataFrame) -> Iterator[Block]:
    if experiment["description"]:
        yield Paragraph(experiment["description"])
    yield Bullets(list(_design(experiment, rows)))
    if rows["n_replicates"].any():
        yield from figures(rows, _unit(experiment).capitalize(), experiment["conf_level"])
    if rows["mechanism"].nunique() > 1:
        yield tables.errors_by_mechanism(rows)
    yield tables.performance_table(rows, _caption(experiment, rows))
    if len(slopes):
        yield tables.slopes_table(slopes)
    bounds = tables.bounds_table(rows)
    yield bounds if rows["upper_bound"].notna().any() else Details("The spread of the errors", [bounds])
    # Scoring in sample can hide in a gap, but not in the rates behind it.
    rates = tables.rates_table(rows)
    yield rates if (rows["scoring"] == "in_sample").any() else Details("Usable rows and rates", [rates])


def _unit(experiment: Mapping[str, Any]) -> str:
    return "rows" if experiment["count"] == "rows" else "expected complete cases"


def _caption(experiment: Mapping[str, Any], rows: pd.DataFrame) -> str:
    group, estimators = experiment["group"], rows["estimator"].unique()
    by = f", by {estimators[0]}" * (len(estimators) == 1)
    return (
        f"The gap in {joined(rows['metric'].unique())}{by}: {group} = {joined(rows['level'].unique(), last='or')}, "
        f"minus {group} = {experiment['reference']}. {counted(experiment['replicates'], 'replicate')}; "
        f"{100 * experiment['conf_level']:g}% intervals."
        + " Figures leave out the replicates with no estimate." * bool(rows["n_undefined"].any())
        + " The model is scored on its own training rows." * bool((rows["scoring"] == "in_sample").all())
    )


def _design(experiment: Mapping[str, Any], rows: pd.DataFrame) -> Iterator[Text]:
    def swept(name: str) -> str:
        return joined(tables.shown(name, value) for value in rows[name].dropna().unique())

    about = [f"{experiment['data']}, {counted(experiment['n_rows'], 'complete row')}."] if "data" in experiment else []
    about += [
        *experiment["notes"],
        *([f"Source: {experiment['credit'].rstrip('.')}."] if experiment.get("credit") else []),
    ]
    if experiment["population"] in ("classification", "regression"):
        about.append(f"Their mean is {experiment['centre']:g} − 2 × distance × A, and the distance is 1 unless given.")
    yield [Span("Population. "), " ".join(about)]

    if experiment["learner"] is None:
        model = f"The column {experiment['prediction']} predicts {experiment['outcome']}."
    else:
        features = joined(experiment["features"], 9)
        ways = "; or ".join(_SCORINGS[name].format(**experiment) for name in rows["scoring"].unique())
        model = f"{experiment['learner']}, predicting {experiment['outcome']} from {features}: {ways}."
    yield [Span("Model. "), model]
    for mechanism in experiment["mechanisms"]:
        yield [Span(f"Mechanism: {mechanism['name']}. "), _mechanism(mechanism)]

    sample = f"{swept('size')} {_unit(experiment)}"
    sample += "".join(f"; {name} {swept(name)}" for name in ("ratio", "distance") if rows[name].notna().any())
    yield [Span("Samples. "), sample + "."]
    for covariates, methods in groupby(experiment["estimators"], lambda method: method.get("covariates")):
        names = [
            each["name"]
            for each in methods
            if each["estimator"] != "complete_case" and each.get("propensity") != "true"
        ]
        if names:
            given = "every fully observed column" if covariates is None else joined(covariates) or "none"
            yield [Span(f"Covariates of {joined(names)}: "), f"{given}."]

    noise = rows["truth_error"].dropna()
    if noise.any():
        spread = _between(significant(noise[noise > 0].min(), 2), significant(noise.max(), 2))
        truth = (
            f"For a model trained in the replicate, the gap in held-out rows. Its own standard error is {spread}, "
            "which adds to every error and lowers every coverage."
        )
    else:
        truth = "The gap in the scored pool that samples are drawn from, with replacement, so it is exact."
    yield [Span("Truth. "), truth]


def _mechanism(mechanism: Mapping[str, Any]) -> str:
    if mechanism["mechanism"] != "logistic":
        details = [
            f"{key} {joined(mechanism[key])}"
            for key in ("level", "columns", "related", "predictive")
            if key in mechanism
        ]
        rate = f" at rate {mechanism['rate']:g}" if "rate" in mechanism else ""
        return "; ".join([mechanism["mechanism"] + rate, *details]) + "."
    terms = [f"{mechanism['intercept']:g}" if "intercept" in mechanism else "c"]
    for term, value in mechanism.get("coefficients", {}).items():
        terms.append(f"{'−' if value < 0 else '+'} {abs(value):g} {f'sum({term})' if '..' in term else term}")
    solved = (
        f" The intercept c makes {percent(mechanism['rate'], 0)} of rows incomplete." if "rate" in mechanism else ""
    )
    form = " ".join([terms[0].replace("-", "−"), *terms[1:]])
    return f"A row stays complete with log-odds {form}, or else loses {joined(mechanism['columns'])}.{solved}"
