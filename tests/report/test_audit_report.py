"""What the audit's report says, checked against its tables."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import fairmiss_stats as fm
from fairmiss_stats.base.language import speaking
from fairmiss_stats.report.as_text import as_text
from fairmiss_stats.report.document import Details, Figure, Table
from fairmiss_stats.report.render import document_of

INPUTS = Path(__file__).parents[1] / "inputs"
ROLES = {"outcome": "y", "group": "sex", "prediction": "yhat"}
JARGON = r"ipw|influence|MAR|at random|gamma|estimand|estimator|covariate|[Oo]verlap|effective sample|pointwise|fold"

pytestmark = pytest.mark.filterwarnings("ignore::fairmiss_stats.base.errors.FairmissWarning")


def summary(audit):
    return " ".join(repr(audit).split())


def table(n=3000, seed=0):
    """The model errs more for women, and mostly where the outcome tends to be missing."""
    rng = np.random.default_rng(seed)
    x, sex, y = rng.normal(size=n), rng.choice(["Men", "Women"], n, p=[0.6, 0.4]), rng.integers(0, 2, n)
    wrong = rng.random(n) < 0.1 + 0.5 * (sex == "Women") * (x > 0)
    hidden = rng.random(n) < 1 / (1 + np.exp(1 - x))
    return pd.DataFrame({"x": x, "sex": sex, "y": np.where(hidden, np.nan, y), "yhat": y ^ wrong})


@pytest.fixture(scope="module")
def audit():
    return fm.audit(table(), **ROLES)


def test_the_answer_quotes_the_tables(audit):
    gaps = audit.gaps.query("metric == 'accuracy'").set_index("estimator")
    gap, plain = (-100 * gaps.loc[name, ["estimate", "conf_high", "conf_low"]] for name in ("aipw", "complete_case"))
    gamma = audit.tipping.query("metric == 'accuracy' and changes == 'verdict'").gamma.item()
    text = summary(audit)
    assert f"accuracy is {gap.estimate:.1f} percentage points lower for sex = Women than for sex = Men" in text
    assert f"95% confidence interval {gap.conf_high:.1f} to {gap.conf_low:.1f}" in text
    assert "This gap is outside the tolerance" in text
    assert f"gives {plain.estimate:.1f} points lower, a gap {gap.estimate - plain.estimate:.1f} smaller than" in text
    assert float(re.search(r"factor of ([\d.]+) or more", text)[1]) == pytest.approx(gamma, rel=0.05)
    assert f"column, x, changes them by {audit.gamma_scale.gamma[0]:.1f}" in text


def test_the_direction_follows_the_reference():
    assert "higher for sex = Men than for sex = Women" in summary(fm.audit(table(), **ROLES, reference="Women"))


def test_every_rung_has_its_kind():
    text = fm.audit(table(), **ROLES, pseudo_dimension=100_000).to_markdown()
    assert re.findall(r"\| \*\*([^*]+)\*\* \| (Confidence|Error|Identification)", text.replace("\xa0", " ")) == [
        ("Doubly robust (aipw)", "Confidence"),
        ("Fixed model", "Error"),
        ("Uniform over models", "Error"),
        ("Hidden dependence, Γ = 2", "Identification"),
        ("Hidden dependence, Γ = 5", "Identification"),
        ("Worst case", "Identification"),
    ]
    assert "Error bound | says nothing" in text
    assert "has not been checked against the published statement" in text


def test_noise_among_many_groups_is_not_announced_as_a_finding():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.integers(0, [2, 2, 200], (20_000, 3)), columns=["y", "yhat", "sex"])
    audit = fm.audit(frame, **ROLES)
    assert (audit.gaps.status == "multiplicity").any() and not (audit.gaps.verdict == "outside").any()
    assert "the clearest gap could be chance" in summary(audit)
    assert "is outside the tolerance" not in summary(audit)
    assert "Of the 200 groups, only the reference and" in audit.to_html()
    assert len(audit.to_html()) < 200_000


def test_complete_data_has_no_empty_sections():
    text = fm.audit(table().dropna(), **ROLES).to_markdown()
    assert "Nothing that the audit needs is missing" in text
    assert not re.search("ipw|Complete case|bound|## Weights|## Missing data|Γ", text)


def test_complete_cases_make_no_claim_about_the_population():
    text = summary(fm.audit(table(), **ROLES, estimators="complete_case"))
    assert "Among complete cases" in text
    assert "Across all" not in text


def test_only_survey_weights_claim_a_population(audit):
    assert "Across all 3,000 rows, incomplete ones included" in summary(audit)
    assert "population" not in audit.to_markdown()
    weighted = fm.audit(table(300).dropna().assign(w=lambda rows: 1 + rows.index % 3), **ROLES, weights="w")
    assert "In the population that the survey weights stand for" in summary(weighted)


def test_groups_are_named_with_their_columns():
    frame = table(300).dropna().assign(sex=lambda rows: rows.sex == "Men", old=lambda rows: 1 * (rows.x > 1.2))
    text = fm.audit(frame, **ROLES | {"group": ["sex", "old"]}).to_markdown().replace("\\", "")
    assert "than for sex = True & old = 0" in text and "sex = False & old = 1 has an effective sample size" in text


def test_the_bounds_are_of_a_gap_that_the_holes_bear_on():
    frame = table(1500).assign(yhat=lambda rows: rows.yhat * ((rows.sex == "Men") | (rows.index % 3 == 0)))
    frame["y"] = frame.yhat.mask(frame.index % 10 == 0, 1 - frame.yhat).mask(frame.index % 7 == 0)
    text = fm.audit(frame, **ROLES, estimators="ipw").to_markdown()
    assert "the model’s selection rate is" in text and "The leading gap needs none of the missing values" in text
    low, high = re.search(r"Worst case\*\* \| Identification bound \| (\S+) to (\S+)", text).groups()
    assert low != high and "Uniform" not in text


def test_a_group_with_no_usable_rows_leads_with_the_worst_case():
    text = summary(fm.audit(INPUTS / "group_never_complete.csv", **ROLES, reference="M"))
    assert text.index("worst-case bound, not a confidence interval") < text.index("No row of sex = F is complete")


def test_a_disagreement_is_explained():
    rng, frame = np.random.default_rng(2), table(8000)
    y, far = rng.integers(0, 2, len(frame)), (frame.x.abs() > 1) & (frame.sex == "Women")
    frame["yhat"] = y ^ (rng.random(len(frame)) < 0.05 + 0.6 * far)
    frame["y"] = np.where(rng.random(len(frame)) < 0.1 + 0.6 * far, np.nan, y)
    assert "misses curvature" in fm.audit(frame, **ROLES).to_markdown()


def test_a_disagreement_with_mi_is_on_the_first_screen():
    frame = table()
    careless = [frame.fillna({"y": frame.yhat}), frame.fillna({"y": frame.yhat})]
    audit = fm.audit(frame, **ROLES, completions=careless)
    assert "Multiple imputation disagrees with these figures" in summary(audit)
    assert "mi rests on its imputation model" in audit.to_markdown()


def test_a_complete_case_figure_within_the_noise_is_not_called_wrong():
    frame = table().dropna()
    text = summary(fm.audit(frame.assign(y=frame.y.mask(frame.index % 3 == 0)), **ROLES))
    assert re.search("inside the corrected interval|the same to this precision", text)


def test_given_predictions_lead_as_deployed():
    frame = table().dropna()
    audit = fm.audit(frame.assign(x=frame.x.mask(frame.index % 3 == 0)), **ROLES, features=["x"])
    gap = audit.gaps.query("target == 'deployed' and estimator == 'aipw' and metric == 'accuracy'").iloc[0]
    assert f"accuracy is {-100 * gap.estimate:.1f} percentage points lower" in summary(audit)
    assert "Had no feature been missing" in summary(audit) and "## Had no feature been missing" in audit.to_markdown()


def test_a_covariate_that_decides_who_is_seen_is_no_ground_for_confidence():
    rng, n = np.random.default_rng(4), 20_000
    sex, flagged = rng.choice(["Men", "Women"], n), rng.random(n) < 0.1
    y = flagged | (rng.random(n) < np.where(sex == "Women", 0.4, 0.05))
    frame = pd.DataFrame({"sex": sex, "yhat": flagged, "y": np.where(flagged | (rng.random(n) < 0.03), y, np.nan)})
    audit = fm.audit(frame.assign(x=rng.normal(size=n)), **ROLES)
    assert audit.gamma_scale.set_index("covariate").gamma.to_dict() == pytest.approx({"yhat": 1000, "x": 1}, abs=0.3)
    assert "yhat, all but decides" in summary(audit) and "Only a strong" not in summary(audit)


def test_a_mask_shows_errors_and_imputations(cli):
    frame = table(600).dropna().assign(z=lambda rows: rows.x + rows.y, w=lambda rows: rows.x**2)
    frame.to_csv("full.csv", index=False)
    cli("ampute", "full.csv", "--mechanism", "mcar", "--rate", "0.2", "--columns", "z,w")
    roles = ["--outcome", "y", "--group", "sex", "--features", "z,w", "--learner", "logistic"]
    cli("report", "mask:1", *roles, "--estimator", "aipw,mi", "--imputations", "3", "--out", "report.md")
    text = Path("report.md").read_text("utf-8")
    for part in ("Errors against the full data", "Fraction of missing information", "Mean of the imputed values"):
        assert part in text
    assert "## The model as deployed" in text


def tables_in(blocks):
    for block in blocks:
        match block:
            case Table():
                yield block
            case Figure(numbers=Table() as numbers):
                yield numbers
            case Details():
                yield from tables_in(block.blocks)


def awkward_audits():
    frame = table(300)
    numeric = frame.assign(y=frame.y + frame.x, yhat=frame.x)
    yield "regression", numeric, {}
    yield (
        "tiny units",
        numeric.assign(y=numeric.y / 1e9, yhat=frame.x / 1e9),
        {"outcome_range": [-1, 1], "tolerance": 0},
    )
    yield "no errors", numeric.assign(yhat=numeric.y), {"tolerance": 0.1}
    yield "no usable row", frame.assign(yhat=frame.yhat.where(frame.y.isna())), {}
    yield "few rows", frame.dropna().head(8), {}
    yield "one class predicted", frame.assign(yhat=0), {}
    yield "unknown groups", frame.assign(sex=frame.sex.mask(frame.index % 7 == 0)), {"estimators": ["ipw", "mi"]}
    yield "no covariates", frame, {"covariates": [], "estimators": "ipw"}
    yield "a thin group", frame.assign(sex=frame.sex.mask(frame.index < 4, "Other")), {}
    yield "survey", frame.assign(w=1 + frame.index % 3, c=frame.index % 20), {"weights": "w", "cluster": "c"}


@pytest.mark.parametrize(("frame", "options"), [pytest.param(*case, id=name) for name, *case in awkward_audits()])
def test_no_report_has_raw_values_empty_columns_or_a_first_screen_of_jargon(frame, options):
    audit = fm.audit(frame, **ROLES, **options)
    for text in (audit.to_html(), audit.to_markdown(), repr(audit), audit._repr_html_()):
        assert not re.findall(r".{0,60}\b(?:nan|NaN|None|inf)\b.{0,20}", text)
    assert json.loads(audit.to_json(), parse_constant=pytest.fail)["kind"] == "audit"
    document = document_of(audit.run)
    for each in tables_in([*document.summary, *document.body]):
        assert each.rows and all(set(map(str, cells)) != {"–"} for cells in zip(*each.rows, strict=True)), each.header
    assert not re.findall(JARGON, as_text(document))


def test_json_holds_every_table_and_no_input_path(monkeypatch):
    monkeypatch.chdir(INPUTS)
    audit = fm.audit("no_positives_in_group.csv", **ROLES)
    record = json.loads(audit.to_json(), parse_constant=pytest.fail)
    assert set(record["tables"]) == set(audit.table_names())
    pd.testing.assert_series_equal(pd.DataFrame(record["tables"]["gaps"]).estimate, audit.gaps.estimate)
    assert str(INPUTS) not in audit.to_json() + audit.to_html()


def test_no_cell_of_a_row_reaches_the_report():
    frame = table(400).assign(name=lambda rows: [f"Patient-{at}" for at in rows.index])
    frame.loc[0, "x"] = 3.7654321
    audit = fm.audit(frame, **ROLES)
    assert not re.search("Patient-|3\\.76543", audit.to_html() + audit.to_markdown() + audit.to_json())


def test_a_stored_run_renders_identically(tmp_path):
    frame = table(500).assign(z=lambda rows: rows.x.mask(rows.index % 5 == 0), name=lambda rows: rows.index.map(hex))
    audit = fm.audit(frame, "y", "sex", learner="logistic", estimators=["complete_case", "aipw", "mi"], imputations=3)
    stored = fm.load_run(audit.save(tmp_path / "runs.duckdb"), db=tmp_path / "runs.duckdb")
    for form in ("to_html", "to_markdown", "to_json", "__repr__"):
        assert getattr(stored, form)() == getattr(audit, form)()


def test_the_command_repeats_the_run(cli):
    frame = table(500).rename(columns={"x": 'a "b", $(c)', "sex": "it's"}).assign(age=lambda rows: rows.index % 60)
    frame.to_csv("my data.csv", index=False)
    with speaking("shell"):
        audit = fm.audit(
            "my data.csv", "y", ["it's", "age"], "yhat", cuts={"age": [30]}, covariates=['a "b", $(c)'], positive=0,
            estimators=["ipw", "aipw"], where="age::TEXT <> '7'", na={"age": [8, 9]}, tolerance=0.1, conf_level=0.9,
            seed=4,
        )  # fmt: skip
    command = re.search(r"```sh\nfairmiss-stats (.*)\n```", audit.to_markdown(), re.DOTALL)[1]
    words = subprocess.run(["sh", "-c", f"printf '%s\\0' {command}"], capture_output=True, text=True, check=True).stdout
    cli(*words.split("\0")[:-1], "--out", "again.json")
    assert json.loads(Path("again.json").read_text("utf-8"))["tables"] == json.loads(audit.to_json())["tables"]


def test_objects_are_repeated_by_a_python_call():
    data = table(500)
    model = LogisticRegression().fit(data[["x"]], data.yhat)
    audit = fm.audit(data, "y", "sex", model=model, features=["x"], seed=3)
    call = re.search(r"```python\n.*(fm\.audit.*)\n```", audit.to_markdown(), re.DOTALL)[1]
    pd.testing.assert_frame_equal(eval(call, {"fm": fm, "data": data, "model": model}).gaps, audit.gaps)
