"""The report of a comparison, from its recommendation to what was run."""

from collections.abc import Iterator

from fairmiss_stats.base.run import Run
from fairmiss_stats.report import ranking as ranking_report
from fairmiss_stats.report.comparison import figures
from fairmiss_stats.report.comparison.recommendation import METRICS, each_dataset, every_method, opening
from fairmiss_stats.report.document import Block, Bullets, Document, Figure, Heading, Paragraph, Span, Table
from fairmiss_stats.report.words import counted, joined, number, sentence

_ERRORS_SHOWN = 5
_MEANINGS = {
    "mcar": "Any row loses each of the chosen cells at the rate.",
    "mar": "One group’s rows lose each related cell at the rate.",
    "ws-mar": "One group’s rows lose each related cell at the rate, and those that did, each predictive cell too.",
    "ss-mar": "One group’s rows lose each related cell at the rate, and those that did, all predictive cells.",
    "logistic": "A row loses the chosen columns with a chance that depends on its values.",
    "mimic": "Complete rows are given the patterns of holes that the real table has.",
    "reweight": "The group’s training rows with holes count double, or all rows with holes if the group is withheld.",
    "eo-postprocess": "Each group gets randomised thresholds that equalise the error rates.",
    "mra": "Training adds copies of rows whose values were removed and then imputed.",
    "pattern-thresholds": "Training adds masked copies of rows, and each pattern of holes gets its own threshold.",
}
_MEANINGS |= {
    name.replace("mar", "mnar"): f"{meaning} The group is withheld from every method."
    for name, meaning in _MEANINGS.items()
    if name.endswith("mar")
}


def document(run: Run, brief: bool) -> Document:
    """A terminal has room for the table of every method, and a page's first screen has not."""
    names = [dataset["name"] for dataset in run.facts["datasets"]]
    data = joined(names) if len(names) <= 3 else counted(len(names), "data set")
    subtitle = f"Ways to handle missing values, compared on {data} after values were removed on purpose"
    summary = [*_failures(run), *opening(run)]
    if brief:
        return Document(run.options["name"], subtitle, [*summary, *every_method(run)])
    sections = (
        figures.trade_off,
        figures.imputers,
        figures.timing,
        figures.interventions,
        _ranks,
        each_dataset,
        _design,
    )
    body = [Heading("Every method"), *every_method(run), *(block for section in sections for block in section(run))]
    return Document(run.options["name"], subtitle, summary, body)


def _failures(run: Run) -> Iterator[Block]:
    errors = run.tables["failures"]["error"]
    if len(errors):
        yield Paragraph(f"{counted(len(errors), 'setting')} failed. The table `failures` lists them all.", "warning")
        yield Bullets(list(errors.unique()[:_ERRORS_SHOWN]))


def _ranks(run: Run) -> Iterator[Block]:
    if len(run.facts["datasets"]) < 2 or not run.facts["rankings"]:
        return
    yield Heading("Ranks over data sets")
    yield Paragraph(
        "Methods are ranked within each data set, after averaging over folds, rates and mechanisms. Rank 1 is the "
        "best. A bar joins methods that cannot be told apart."
    )
    for ranking in run.facts["rankings"]:
        scope = f", {ranking['scope']}" * (len(run.facts["recommendations"]) > 1)
        metric = METRICS[ranking["metric"]][0].replace("Equal", "equal")
        title = f"{ranking['factor'].capitalize()}s ranked by {metric}{scope}"
        when = sentence(ranking["when"].replace("intervention none", "no intervention"))
        caption = " ".join(filter(None, [when, ranking_report.verdict(ranking, "data set"), *ranking["notes"]]))
        yield Figure("ranks", ranking_report.diagram(ranking), title, caption, ranking_report.ranks_table(ranking))


def _design(run: Run) -> Iterator[Block]:
    def columns(names: list[str] | int | None) -> str:
        return joined(names) if isinstance(names, list) else "chosen automatically"

    yield Heading("What was run")
    lists = ("mechanisms", "train_rates", "test_rates", "imputers", "interventions", "learners")
    settings = [f"{key.replace('_', ' ').capitalize()}: {joined(run.options[key], most=30)}" for key in lists]
    yield Bullets([*settings, f"Cross-validation: {counted(run.options['folds'], 'fold')}"])
    used = [name for name in (*run.options["mechanisms"], *run.options["interventions"]) if name in _MEANINGS]
    yield Table(["Name", "Meaning"], [[Span(name, "code"), _MEANINGS[name]] for name in used], align="l")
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
