"""No report or stored run holds a cell of a column without a role, and no report the figures of a few people."""

import gzip
import json
import re
from dataclasses import replace
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest

import fairmiss_stats as fm
from fairmiss_stats.api.results import Result
from fairmiss_stats.report.audit.denominators import denominators
from tests.auditing.helpers import holey

ROLES = {"outcome": "y", "group": "g", "prediction": "p"}
FIGURES = ["estimate", "std_error", "conf_low", "conf_high"]

pytestmark = pytest.mark.filterwarnings("ignore::fairmiss_stats.base.errors.FairmissWarning")


def reports(result):
    return "\n".join([result.to_html(), result.to_markdown(), result.to_json(), repr(result), result._repr_html_()])


def shown(result):
    return {name: pd.DataFrame(rows) for name, rows in json.loads(result.to_json())["tables"].items()}


def stored_runs(db):
    with duckdb.connect(db, read_only=True) as con:
        names = con.sql("SELECT schema_name || '.' || table_name FROM duckdb_tables()").fetchall()
        return "\n".join(str(con.sql(f"FROM {name}").fetchall()) for (name,) in names)


def people(n=300, seed=0, holes=0.2):
    rng = np.random.default_rng(seed)
    y, x = rng.integers(0, 2, n), rng.normal(size=n).round(2)
    p = y ^ (rng.random(n) < 0.25)
    return pd.DataFrame(
        {"y": np.where(rng.random(n) < holes, np.nan, y), "p": p, "g": rng.choice(["A", "B"], n), "x": x}
    )


def with_group(frame, y, p, level="Rare"):
    return pd.concat([frame, pd.DataFrame({"y": y, "p": p, "g": level, "x": 0.5})], ignore_index=True)


def as_of_0_2(run):
    diagnostics = run.tables["diagnostics"]
    tables = {**run.tables, "diagnostics": diagnostics[~diagnostics.name.str.startswith("n_for_")]}
    return replace(run, tables=tables, facts={name: fact for name, fact in run.facts.items() if name != "min_cell"})


def private_columns(rng, n):
    def some(cells, rare):
        return rng.permutation([*rng.choice(cells, n - len(rare)), *rare])

    return {
        "name": [f"Zq{at}ann Zq{at}son" for at in range(n)],
        "ssn": [f"000{at}" for at in rng.integers(771_000, 772_000, n)],
        "card": [f"9999{at}" for at in rng.integers(10**11, 10**12, n)],
        "dob": [f"{day:02}/{month:02}/1955" for day, month in rng.integers(1, 13, (n, 2))],
        "ward": some(["ZqNorth", "ZqSouth", "zqnorth", "ZqSouth.", "ZqEast  wing", "ZqEast wing"], ["ZqIsolation"]),
        "visits": some(["1", "2", "3"], ["ZqDeceased", "ZqMoved"]),
        "status": some(["ZqYes", "ZqNo"], ["prefer not to say"]),
        "income": some([f"{at}.7351" for at in range(40, 60)], ["", "-9999"]),
        "comment": some([""], ["ZqOwes money", "ZqIs ill"]),
    }


@pytest.mark.parametrize("seed", range(4))
def test_no_private_cell_is_in_any_report_or_stored_run(seed, tmp_path):
    rng, frame = np.random.default_rng(seed), people(seed=seed)
    private = private_columns(rng, len(frame))
    frame = frame.assign(**{name: private[name] for name in rng.permutation(list(private))})
    title = "Patients of Dr ZqHouse\n\n" * (seed % 2)
    (path := tmp_path / "people.csv").write_text(title + frame.to_csv(index=False))
    options = [
        ROLES,
        ROLES | {"estimators": ["ipw", "mi"], "imputations": 2},
        {"outcome": "y", "group": "g", "features": ["x", "p"], "learner": "logistic", "estimators": "ipw"},
        ROLES | {"covariates": ["ward", "visits", "status"], "estimators": "ipw"},
    ][seed]
    audit = fm.audit(frame if seed == 2 else path, **options)
    audit.save(db := tmp_path / "runs.duckdb")
    text = (reports(audit) + stored_runs(db)).lower()
    cells = {cell.lower() for column in private.values() for cell in column if len(cell) > 4}
    assert "zq" not in text and not [cell for cell in cells if cell in text]
    assert "-9999" in audit.suspects.value.tolist() or seed > 1


def test_the_trace_of_a_column_with_no_role_is_not_kept(tmp_path):
    frame = people().assign(bill=lambda rows: (rows.index % 50 + 0.7351).where(rows.y.notna() | (rows.index % 2 == 0)))
    audit = fm.audit(frame, **ROLES, covariates=["x", "bill"], estimators="mi", imputations=2)
    stored = fm.load_run(audit.save(tmp_path / "runs.duckdb"), tmp_path / "runs.duckdb")
    assert set(audit.traces.column) - set(stored.traces.column) == {"bill"}
    assert "bill" not in set(shown(audit)["traces"].column)


OLD_NOTES = [
    "These lines were not read as data: 'line 1: Patients of Dr ZqHouse', 'line 2: empty'.",
    "In 'ward', 'ZqNorth', 'zqnorth' were read as one level, 'ZqNorth'.",
    """In "nurse's", levels that differ only in spaces, punctuation or typeface were merged: "ZqO'Neil.".""",
    "In 'ward', 'ZqNorth ' differed from a level only in spaces or encoding: merged.",
    "Column 'ssn' holds codes such as '0Zq771266', and was read as text.",
    "Column 'visits' mixes numbers with 'ZqMoved', so its values count as categories. If those stand for missing "
    "values, name them with --na.",
    "Column 'dob' looks like dates ('Zq/03/55'), but the day could come first or second, so its values count as "
    "categories. Write them as YYYY-MM-DD.",
    "Column 'pay' stays numeric, as only some values have labels: '7 = ZqRetired'. If any of these stands for a "
    "missing value, name its number with --na.",
]


def test_an_older_runs_notes_lose_their_cells_in_reports_and_copies(cli):
    db = Path("old.duckdb")
    db.write_bytes(gzip.decompress((Path(__file__).parents[1] / "store" / "format_2.duckdb.gz").read_bytes()))
    with duckdb.connect(db) as con:
        runs = con.sql("SELECT run_id, kind, facts FROM meta.runs").fetchall()
        for run_id, _, text in runs:
            facts = json.loads(text)
            for holder in facts.get("datasets") or facts.get("experiments") or [facts, *facts["targets"].values()]:
                holder["notes"] += [*OLD_NOTES, "Left out as constant: 'site'."]
            con.execute("UPDATE meta.runs SET facts = ? WHERE run_id = ?", [json.dumps(facts), run_id])
    assert {kind for _, kind, _ in runs} == {"audit", "comparison", "simulation"}
    fm.query("SELECT 1", db)  # upgrades its format
    before = db.read_bytes()
    for run_id, _, _ in runs:
        text = reports(fm.load_run(run_id, db))
        assert "zq" not in text.lower() and "Column 'ssn' holds codes" in text and "constant: 'site'" in text
    cli("import", db, "--db", "new.duckdb")
    assert "zq" not in stored_runs("new.duckdb").lower()
    assert db.read_bytes() == before


@pytest.mark.parametrize("age", [lambda run: run, as_of_0_2], ids=["new", "old"])
def test_a_report_is_the_same_whatever_the_values_of_a_group_of_one(age):
    texts = set()
    for y, p in [(0, 0), (1, 0), (1, 1)]:
        audit = fm.audit(with_group(people(holes=0), [y], [p]), **ROLES)
        assert audit.rates.query("level == 'Rare' and metric == 'accuracy'").estimate.eq(y == p).all()
        texts.add(reports(Result(replace(age(audit.run), data_hash=None))))
    (text,) = texts
    assert "Some figures are hidden" in text and "300 rows counted" in text and not re.search(r"\b301\b", text)


def test_no_table_holds_a_figure_of_a_small_group():
    frame = with_group(people(), [1, 0, np.nan], [1, 1, 0])
    audit = fm.audit(frame, **ROLES, estimators=["complete_case", "aipw", "mi"], imputations=2)
    tables = shown(audit)
    for name, table in tables.items():
        if "level" in table:
            rows = table[table.level == "Rare"]
            rows = rows[rows.name != "total_variation"] if name == "diagnostics" else rows
            assert rows.select_dtypes("number").isna().all(axis=None), name
    assert tables["ledger"].n_rows.sum() == json.loads(audit.to_json())["facts"]["n_rows"] == 300
    gap = audit.gaps.query("level != 'Rare' and metric == 'accuracy' and estimator == 'aipw'").estimate.item()
    parity = tables["parity"].query("criterion == 'accuracy_parity' and estimator == 'aipw'")
    assert parity.estimate.item() == pytest.approx(abs(gap)) and parity.conf_high.isna().all()
    assert not re.findall(r".{0,60}\b(?:nan|NaN|None|inf)\b.{0,20}", audit.to_markdown() + audit.to_html())


@pytest.mark.parametrize("age", [lambda run: run, as_of_0_2], ids=["new", "old"])
@pytest.mark.parametrize(("positives", "hidden"), [(2, True), (4, True), (5, False), (0, False)])
def test_a_small_denominator_hides_every_rate_that_uses_the_outcome(positives, hidden, age):
    frame = with_group(people(), np.arange(60) < positives, np.arange(60) % 3 == 0).astype({"y": float})
    rates = shown(Result(age(fm.audit(frame, **ROLES, estimators=["complete_case", "ipw"]).run)))["rates"]
    concealed = rates[rates.status == "hidden"]
    assert set(concealed.metric) == (set(rates.metric) - {"selection_rate"} if hidden else set())
    assert set(concealed.level) <= {"Rare"} and concealed[FIGURES].isna().all(axis=None)


def test_the_denominators_of_an_older_run_are_found_from_its_intervals():
    run = fm.audit(with_group(people(holes=0), [1, 1, 0, 0, 0, 0, 0], [1, 0, 0, 1, 1, 0, 0]), **ROLES).run
    exact, implied = (denominators(each).drop("f1", level="metric") for each in (run, as_of_0_2(run)))
    assert exact.sort_index()["complete_data", "Rare"][["tpr", "fpr", "ppv", "npv"]].tolist() == [2, 5, 3, 4]
    assert implied.le(exact.reindex(implied.index)).all() and implied.gt(0).all()


def test_a_small_reference_leaves_no_gap_to_show():
    audit = fm.audit(with_group(people(), [1, 0], [1, 1]), **ROLES, reference="Rare")
    assert "No gap can be shown" in repr(audit) and "hidden" in audit.to_markdown()
    assert shown(audit)["gaps"][FIGURES].isna().all(axis=None)


def test_two_targets_that_differ_by_one_row_are_not_both_shown():
    frame = people(holes=0)
    frame.loc[frame.g.eq("A").idxmax(), "x"] = np.nan
    tables = shown(fm.audit(frame, **ROLES, features=["x"]))
    hidden = tables["rates"].query("status == 'hidden'")
    assert set(zip(hidden.target, hidden.level, strict=True)) == {("complete_data", "A")}
    assert "A" not in set(tables["balance"].get("level", ()))


def test_min_cell_1_hides_nothing(cli):
    with_group(people(), [1], [0]).to_csv("people.csv", index=False)
    audit = fm.audit("people.csv", **ROLES, min_cell=1)
    for name, table in shown(audit).items():
        numbers = audit.table(name).select_dtypes("number")
        assert np.allclose(table.reindex(columns=numbers.columns).astype(float), numbers, equal_nan=True), name
    assert "figures are hidden" not in repr(audit)


def test_a_stored_run_keeps_its_figures_and_takes_another_min_cell(cli):
    with_group(people(), [1], [0]).to_csv("people.csv", index=False)
    assert "figures are hidden" in cli("report", "people.csv", "--outcome=y", "--group=g", "--prediction=p").stdout
    assert fm.load_run(1).rates.query("level == 'Rare' and metric == 'tpr'").estimate.eq(0).all()
    assert "figures are hidden" not in cli("report", "--run", 1, "--min-cell", 1).stdout
    assert "No gap can be shown" in cli("report", "--run", 1, "--min-cell", 1000).stdout
    assert "1 or more" in cli("report", "--run", 1, "--min-cell", 0, exit_code=2).output


def test_a_comparison_hides_the_scores_of_folds_with_few_cases():
    frame = with_group(people(holes=0), np.arange(20) < 3, 0).astype({"y": int})
    dataset = {"data": frame, "outcome": "y", "group": "g", "level": "A", "related": ["x"], "predictive": ["p"]}
    crossed = {"mechanisms": ["mcar"], "train_rates": [0.1], "test_rates": [0.1], "imputers": ["mean-mode"]}
    study = crossed | {"folds": 2, "interventions": ["none"], "learners": ["logistic"], "datasets": [dataset]}
    comparison = fm.compare(study, quiet=True)
    assert len(comparison.group_scores) and shown(comparison)["group_scores"].empty
    assert "own scores are hidden" in comparison.to_markdown() and "3 positive" not in reports(comparison)


@pytest.mark.parametrize(("reference", "levels"), [("A", {"B"}), ("Rare", set())])
def test_a_simulation_hides_the_truth_of_a_small_real_group(reference, levels):
    frame = with_group(people(holes=0), [1, 0, 1], [1, 1, 0])
    study = {"data": frame, **ROLES, "reference": reference, "features": ["x"], "sizes": [300], "replicates": 2}
    study |= {"estimators": "complete_case", "mechanisms": [{"rate": 0.2, "columns": "x"}]}
    simulation = fm.simulate(study, quiet=True)
    assert {level for table in shown(simulation).values() for level in table.get("level", ())} == levels
    assert len(simulation.performance) == 2 and "gaps of Rare are hidden" in reports(simulation)


def test_one_row_of_unknown_group_is_counted_but_not_described():
    audit = fm.audit(with_group(people(), [np.nan], [1], level=None), **ROLES, estimators="complete_case")
    unknown = {name: shown(audit)[name].query("level == '(unknown)'") for name in ("ledger", "missingness", "patterns")}
    assert unknown["ledger"].n_rows.tolist() == [1] and unknown["patterns"].empty
    assert unknown["missingness"].column.tolist() == ["g"]
    assert "few rows of unknown group lack is hidden" in audit.to_markdown()


@pytest.mark.parametrize("lacking", ["sex", "yhat"])
def test_bounds_do_not_tell_what_the_one_incomplete_row_holds(lacking):
    _, full = holey(600)
    result = fm.audit(full.assign(**{lacking: full[lacking].mask(full.index == 0)}), "y", "sex", "yhat")
    tables = json.loads(result.to_json())["tables"]
    assert {row["low"] for row in tables["bounds"] if row["method"] == "worst_case"} == {None}
    assert tables["sensitivity"] == tables["tipping"] == []
    assert "Hidden" in result.to_html()
    assert result.bounds.query("method == 'worst_case'").low.notna().all()


def test_one_persons_outcome_is_not_quoted_as_a_code():
    _, full = holey(600, regression=True)
    result = fm.audit(full.assign(y=full.y.mask(full.index == 0, 9999)), "y", "sex", "yhat")
    assert "a value in y" in (text := result.to_markdown())
    assert "9999" not in text
