"""A table of counts gives what its expanded rows give."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fairmiss_stats as fm
from benchmarks.counts import ROLES, coverage, drawn, population
from fairmiss_stats.auditing.analysis import Analysis
from fairmiss_stats.auditing.options import AuditOptions
from fairmiss_stats.base.errors import FairmissError
from tests.auditing.helpers import one, rows

pytestmark = pytest.mark.filterwarnings("ignore::fairmiss_stats.base.errors.FairmissWarning")
HIRING = {"prediction": "hired", "group": "sex", "count": "n"}


def counts(n_people=3000, n_groups=4, unknown=0.1, unseen=0.3):
    return drawn(population(n_groups, unknown, unseen), n_people, np.random.default_rng(0))


def expanded(table):
    return table.loc[table.index.repeat(table.n)].drop(columns="n").reset_index(drop=True)


def hiring(n=(667, 723, 555, 626), sex=("M", "M", "F", "F")):
    return pd.DataFrame({"sex": sex, "hired": [1, 0] * (len(n) // 2), "n": n})


def assert_same(first, second, names=None, **tolerance):
    for name in names or first.table_names():
        pd.testing.assert_frame_equal(first.table(name), second.table(name), obj=name, **tolerance)


def test_counts_and_shuffled_rows_give_identical_runs():
    table = counts().fillna({"race": "Unknown"})
    by_count = fm.audit(table, **ROLES, count="n")
    by_row = fm.audit(expanded(table).sample(frac=1, random_state=0), **ROLES)
    assert_same(by_count, by_row, check_exact=True)
    assert by_count.run.facts == by_row.run.facts
    assert by_count.run.facts["n_rows"] == 3000
    kept = fm.audit(table, **ROLES, count="n", keep_levels=["Unknown"])
    assert one(kept.suspects, value="Unknown").n_rows == table.n[table.race == "Unknown"].sum()


@pytest.mark.parametrize("shape", [(800, 4, 0.1, 0.3), (300, 14, 0.03, 0.2), (400, 4, 0, 0.97)])
def test_a_cell_counts_as_its_people_one_by_one(monkeypatch, shape):
    """With the same models, on a table whose every count is 1."""
    table, options = counts(*shape), AuditOptions.of(**ROLES, count="n", unseen_rate="lower")
    cells = Analysis(table, options)
    monkeypatch.setattr("fairmiss_stats.auditing.counts.collapsed", lambda frame, people: (frame, people))
    people = Analysis(expanded(table), replace(options, count=None))
    assert len(people.roles.frame) == shape[0] > len(cells.roles.frame)
    assert_same(cells, people, set(cells.table_names()) - {"patterns", "gamma_scale"}, rtol=1e-4, atol=1e-6)
    assert_same(cells, people, ["gamma_scale"], rtol=1e-2)


def test_all_but_aipw_is_as_on_plain_rows():
    options = AuditOptions.of(**ROLES, count="n", estimators=["complete_case", "ipw"])
    cells, plain = (Analysis(counts(), options, keep_rows=keep) for keep in (False, True))
    assert plain.roles.design.counts is None
    names = ["rates", "gaps", "parity", "bounds", "ledger", "missingness", "diagnostics", "overlap", "balance"]
    assert_same(cells, plain, names, rtol=1e-5)


def test_aipw_is_begg_and_greenes_estimate_with_its_variance():
    (tn, fn, unseen_0), (fp, tp, unseen_1) = cells = np.array([[8e6, 1e6, 30e6], [2e6, 5e6, 1e6]])
    table = pd.DataFrame({"hired": [0, 0, 0, 1, 1, 1], "y": [0, 1, None] * 2, "n": cells.ravel()})
    table = pd.concat([table.assign(sex="F"), table.assign(sex="M")])
    found = one(fm.audit(table, outcome="y", **HIRING).rates, metric="tpr", level="F", estimator="aipw")
    n_0, n_1 = tn + fn + unseen_0, fp + tp + unseen_1
    tpr = n_1 * tp / (tp + fp) / (n_1 * tp / (tp + fp) + n_0 * fn / (fn + tn))
    variance = (tpr * (1 - tpr)) ** 2 * (1 / n_0 + 1 / n_1 + fp / (tp * (tp + fp)) + tn / (fn * (fn + tn)))
    assert found.estimate == pytest.approx(tpr, rel=1e-12)
    assert found.std_error == pytest.approx(np.sqrt(variance), rel=1e-5)


def test_people_of_unknown_race_are_shared_within_their_sex_and_decision():
    table = counts(3 * 10**8, 14, 0.1, 0).dropna(subset="sex").groupby(["sex", "race", "hired"], dropna=False).n.sum()
    known = table[table.index.get_level_values("race").notna()]
    shared = (known / known.groupby(["sex", "hired"]).sum() * table.groupby(["sex", "hired"]).sum()).unstack("hired")
    audit = fm.audit(table.reset_index(), prediction="hired", group=["sex", "race"], count="n")
    found = rows(audit.rates, estimator="aipw").estimate
    np.testing.assert_allclose(found, (shared[1] / shared.sum(axis=1)).sort_index(), rtol=1e-10)
    assert audit.ledger.n_rows.sum() == table.sum()


def test_stages_are_ordered_by_the_counts():
    """The outcome decides whose sex is known, so it comes first though it has more holes."""

    def audited(cells):
        return fm.audit(cells.drop(columns="p").assign(n=(cells.p * 1e8).round()), outcome="y", **HIRING)

    table = population(4).groupby(["sex", "y", "hired"], as_index=False).p.sum()
    lost = np.where(table.y == 1, 0.3, 0.05)
    parts = [
        table.assign(p=table.p * 0.5 * (1 - lost)),
        table.assign(p=table.p * 0.5 * lost, sex=None),
        table.assign(p=table.p * 0.5 * 0.9, y=np.nan),
        table.assign(p=table.p * 0.5 * 0.1, y=np.nan, sex=None),
    ]
    audit, truth = audited(pd.concat(parts)), audited(table)
    assert audit.run.facts["targets"]["complete_data"]["stages"] == ["the outcome", "the group"]
    found, wanted = (rows(each.rates, metric="tpr", estimator="aipw").estimate for each in (audit, truth))
    np.testing.assert_allclose(found, wanted, atol=1e-5)


@pytest.mark.parametrize(("n_unseen", "status"), [(5, "ok"), (500, "never_seen")])
def test_a_cell_in_which_nobody_is_seen(n_unseen, status):
    women = {"sex": "F", "hired": [1, 1, 0], "y": [1, 0, None], "n": [300, 100, n_unseen]}
    men = {"sex": "M", "hired": [1, 1, 0, 0], "y": [1, 0, 1, 0], "n": [300, 100, 100, 300]}
    audit = fm.audit(pd.concat(map(pd.DataFrame, (women, men))), outcome="y", **HIRING)
    found = one(audit.rates, metric="tpr", level="F", estimator="aipw")
    assert found.status == status
    if status == "ok":
        # A quarter of the refused men are positive; the interval allows for none or all of the refused women.
        assert found.estimate == pytest.approx(300 / (300 + n_unseen / 4))
        assert found.conf_low < 300 / (300 + n_unseen)


@pytest.mark.parametrize("case", ["200 in 14, both", "300,000,000 in 14, both"])
def test_intervals_cover(case):
    found = coverage(case, 12, keep_rows=False)
    assert found["covered"] > 0.9
    assert found["interval"] > 0.9


@pytest.mark.parametrize(
    "options",
    [
        {"prediction": "hired"},
        {"prediction": "hired", "weights": "w", "covariates": ["hired"]},
        {"prediction": "hired", "cluster": "site", "where": "site > 1", "covariates": ["hired"]},
        {"prediction": "w", "threshold": 1.5, "covariates": ["w"]},
        {"learner": "logistic", "estimators": "ipw"},
    ],
)
def test_other_audits_are_those_of_the_expanded_rows(options):
    table, rng = counts(400, 4, 0, 0.3), np.random.default_rng(0)
    table = table.assign(w=rng.uniform(1, 2, len(table)), site=rng.integers(8, size=len(table)))
    roles = {"outcome": "y", "group": "sex"} | options
    assert_same(fm.audit(table, count="n", **roles), fm.audit(expanded(table), **roles), ["rates", "ledger"])


@pytest.mark.parametrize("options", [{"threshold": "median"}, {"predicted_positive": [3, 4]}])
def test_complete_scores_are_read_by_their_people(options):
    table = pd.DataFrame({"sex": list("FFFFMMMM"), "hired": [1, 2, 3, 4] * 2, "n": [90, 9, 2, 9, 20, 30, 8, 8]})
    by_count = fm.audit(table, **HIRING, **options)
    assert_same(by_count, fm.audit(expanded(table), **HIRING | {"count": None}, **options))


def test_the_report_counts_people_and_says_what_was_done():
    table = counts(10**6)
    table.loc[len(table)] = ["F", "Rare", 1, 1, 7]
    shown, hidden = (fm.audit(table, **ROLES, count="n", min_cell=least).to_html() for least in (7, 8))
    assert "1,000,007 records" in shown
    assert "models were saturated" in shown
    assert "a table of counts (n)" in shown
    assert shown.count("Rare") > hidden.count("Rare")


def test_known_propensities_are_repeated_with_their_rows():
    table = counts(400, 4, 0, 0.3)
    chances = np.where(table.hired == 1, 0.8, 0.6)
    by_count = fm.audit(table, **ROLES, count="n", propensity=chances, estimators="ipw")
    by_row = fm.audit(expanded(table), **ROLES, propensity=np.repeat(chances, table.n), estimators="ipw")
    assert_same(by_count, by_row, ["rates"])


def test_other_columns_matter_only_where_something_is_missing():
    table = hiring(10**8 * np.array([1, 3, 1, 1])).assign(office=list("abab"), year=2024)
    assert fm.audit(table, **HIRING).gaps.estimate.iloc[0] == pytest.approx(0.25)
    table.loc[4] = [None, 1, 10, "a", 2024]
    with pytest.raises(FairmissError, match=r"600,000,010 people is past the limit of 10,000,000.*`query`"):
        fm.audit(table, **HIRING)
    facts = fm.audit(table.drop(columns="office"), **HIRING).run.facts["targets"]["complete_data"]
    assert (facts["covariates"], facts["left_out"], facts["saturated"]) == (["hired"], {"year": "constant"}, True)


def test_an_identifier_is_no_covariate_but_keeps_its_holes():
    frame = expanded(counts(500))
    audit = fm.audit(frame.assign(id=[None, *(f"p{at}" for at in range(499))]), **ROLES)
    assert_same(audit, fm.audit(frame, **ROLES), ["gaps"], check_exact=True)
    assert rows(audit.missingness, column="id").n_missing.sum() == 1


def test_groups_are_judged_by_their_people():
    table = hiring([5] * 28 + [90, 90, 0, 0], np.repeat([f"g{at:02}" for at in range(16)], 2)).drop(index=[0, 2, 4])
    facts = fm.audit(table, **HIRING).run.facts
    assert (len(facts["levels"]), facts["reference"]) == (15, "g14")


@pytest.mark.parametrize("n", [("667", "723", "1,110", "1,252"), ("667", "723", "1 110", "1 252")])
def test_thousands_as_people_type_them(tmp_path, n):
    hiring(n).to_csv(path := tmp_path / "hiring.csv", index=False)
    for data in (path, hiring(n)):
        assert list(fm.audit(data, outcome=None, **HIRING).ledger.n_rows) == [2362, 1390]


def test_only_needed_columns_include_the_count(tmp_path):
    counts().to_csv(path := tmp_path / "counts.csv", index=False)
    assert fm.audit(path, **ROLES, count="n", covariates=["hired"]).ledger.n_rows.sum() == 3000


@pytest.mark.parametrize(
    ("n", "options", "message"),
    [
        ((1, 2, 3, None), {}, "missing in 1 rows"),
        ((1, 2, 3, -4), {}, "negative"),
        ((1, 2, 3, 4.5), {}, "not a whole number.*`weights`"),
        ((1, 2, 3, "<5"), {}, "must be numeric"),
        ((0, 0, 0, 0), {}, "zero in every row"),
        ((1, 2, 3, 1e30), {}, "past the limit"),
        ((1, 2, 3, 4), {"covariates": ["n"]}, "is the count"),
        ((1, 2, 3, 4), {"weights": "n"}, "is the count"),
    ],
)
def test_bad_counts_are_refused(n, options, message):
    with pytest.raises(FairmissError, match=message):
        fm.audit(hiring(n), **HIRING, **options)


@pytest.mark.parametrize("total", [(40, 60), (45, 65)])
def test_a_total_row_is_refused_and_the_remedy_works(total):
    table = hiring((10, 20, 30, 40, 5, 5, *total), np.repeat(["M", "F", None, "All applicants"], 2))
    with pytest.raises(FairmissError, match="`where") as refusal:
        fm.audit(table, **HIRING)
    assert fm.audit(table, **HIRING, where=str(refusal.value).split('"')[1]).run.facts["n_rows"] == 110


def test_subtotals_are_refused_beside_a_grand_total_but_a_mere_name_is_not():
    body = counts(1000, 4, 0, 0).drop(columns="y")
    roles = HIRING | {"group": ["sex", "race"]}
    margins = [body.assign(race="Total"), body.assign(race="Total", sex="Total")]
    with pytest.raises(FairmissError, match="'Total' is a total of other levels"):
        fm.audit(pd.concat([body, *margins]), **roles)
    assert len(fm.audit(body.replace({"B": "Both"}), **roles).run.facts["levels"]) == 4
