import json
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics as fairlearn
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.proportion import proportion_confint

import fairmiss_stats as fm
from benchmarks.impact_verdicts import one_run
from tests.auditing.helpers import audit, holey, one, rows

INPUTS = Path(__file__).parents[1] / "inputs"


def people(**groups):
    """From each group's numbers of selected people, and of all."""
    cells = [(name, int(at < selected)) for name, (selected, n) in groups.items() for at in range(n)]
    return pd.DataFrame(cells, columns=["sex", "hired"])


def decisions(frame, **options):
    return fm.audit(frame, **{"group": "sex", "prediction": "hired"} | options)


@pytest.mark.parametrize("weighted", [False, True])
def test_ratios_equal_fairlearns(weighted):
    full = holey(levels="ABC")[1].assign(w=lambda frame: np.exp(frame.x) if weighted else 1.0)
    result = audit(full, reference="B", **({"weights": "w"} if weighted else {}))
    theirs = {
        "selection_rate": fairlearn.selection_rate,
        "tpr": fairlearn.true_positive_rate,
        "fpr": fairlearn.false_positive_rate,
        "fnr": fairlearn.false_negative_rate,
    }
    by_group = fairlearn.MetricFrame(
        metrics=theirs,
        y_true=full.y,
        y_pred=full.yhat,
        sensitive_features=full.sex,
        sample_params={name: {"sample_weight": full.w} for name in theirs},
    ).by_group
    for metric, level, estimator in product(theirs, "AC", ("complete_case", "aipw")):
        ours = one(result.ratios, metric=metric, level=level, estimator=estimator).estimate
        assert ours == pytest.approx(by_group[metric][level] / by_group[metric]["B"], abs=1e-12)
    lowest = fairlearn.demographic_parity_ratio(full.y, full.yhat, sensitive_features=full.sex, sample_weight=full.w)
    for column in ("ratio", "estimate", "worst_low", "worst_high"):
        assert result.impact[column].min() == pytest.approx(lowest, abs=1e-12)


def test_the_example_of_new_yorks_rule():
    women = one(decisions(people(M=(667, 1390), F=(555, 1181))).impact, level="F")
    assert (round(women.ratio, 3), women.comparator, women.verdict) == (0.979, "M", "within")


def test_decisions_only():
    impact = decisions(INPUTS / "decisions_only.csv").impact.set_index("level")
    assert impact[["n_rows", "n_selected", "n_unknown"]].to_numpy().tolist() == [[200, 60, 50], [300, 120, 50]]
    assert impact.rate.tolist() == pytest.approx([0.3, 0.4]) and impact.ratio["F"] == pytest.approx(0.75)
    ends = (60 / 240) / (130 / 310), (70 / 210) / (120 / 340)
    assert impact.loc["F", ["worst_low", "worst_high"]].tolist() == pytest.approx(ends)


@pytest.mark.parametrize("selected", [0, 3, 120])
def test_the_interval_is_the_ratios_at_which_newcombes_holds_0(selected):
    ratio = one(decisions(people(F=(selected, 200), M=(40, 300))).ratios, estimator="aipw")
    a, b = selected / 200, 40 / 300
    (a_low, a_high), (b_low, b_high) = (
        proportion_confint(*each, method="wilson") for each in ((selected, 200), (40, 300))
    )
    grid = np.linspace(0, 10, 200_001)
    held = grid[
        (a - grid * b - np.hypot(a - a_low, grid * (b_high - b)) <= 1e-12)
        & (a - grid * b + np.hypot(a_high - a, grid * (b - b_low)) >= 0)
    ]
    assert (ratio.conf_low, ratio.conf_high) == pytest.approx((held.min(), held.max()), rel=0.01)


def test_the_standard_error_is_surveys(rscript, tmp_path):
    full = holey()[1].assign(w=lambda frame: np.exp(frame.z / 2), psu=lambda frame: frame.index // 10)
    full.to_csv(tmp_path / "d.csv")
    printed = rscript(
        """d <- survey::svydesign(~psu, weights = ~w, data = read.csv(commandArgs(TRUE)[1]))
        r <- survey::svycontrast(survey::svyby(~yhat, ~sex, d, survey::svymean, covmat = TRUE), quote(`F` / M))
        cat(format(c(coef(r), survey::SE(r)), digits = 15))""",
        tmp_path / "d.csv",
    )
    ours = one(audit(full, weights="w", cluster="psu", reference="M").ratios, metric="selection_rate", estimator="aipw")
    assert [ours.estimate, ours.std_error] == pytest.approx(list(map(float, printed.split())), rel=1e-9)


def test_a_reference_with_nobody_selected_leaves_a_lower_limit():
    result = decisions(people(F=(60, 200), M=(0, 300)))
    ratio = one(result.ratios, estimator="aipw")
    assert np.isnan(ratio.estimate) and ratio.conf_low > 10 and ratio.conf_high == np.inf and ratio.verdict == "outside"
    assert one(result.impact, level="M")[["ratio", "verdict"]].tolist() == [0, "outside"]
    assert "or more" in result.to_markdown()


def test_with_nobody_selected_there_is_no_ratio():
    result = decisions(people(F=(0, 200), M=(0, 300)))
    assert result.impact.ratio.isna().all() and set(result.impact.verdict) == {"undetermined"}
    assert "No impact ratio can be given" in repr(result)


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["a", "b", None]), st.sampled_from(["p", "q", None]), st.sampled_from([0, 1, 1, None])
        ),
        min_size=1,
        max_size=4,
    )
)
def test_all_three_tables_have_the_ranges_of_brute_force(cells):
    known = [("a", "p", 1), ("a", "p", 0), ("b", "q", 1), ("b", "p", 0)]
    frame = pd.DataFrame(known + cells, columns=["sex", "race", "hired"]).astype({"hired": float})
    impact = decisions(frame, group=["sex", "race"], estimators="complete_case").impact
    choices = [
        product(
            *([each] if each is not None else every for each, every in zip(cell, ("ab", "pq", (0, 1)), strict=True))
        )
        for cell in cells
    ]
    found = {}
    for filled, name in product(product(*choices), (lambda x: x[0], lambda x: x[1], lambda x: f"{x[0]} & {x[1]}")):
        decided = {}
        for person in (*known, *filled):
            decided.setdefault(name(person), []).append(person[2])
        for level, own in decided.items():
            found.setdefault(level, []).append(np.mean(own) / max(map(np.mean, decided.values())))
    assert list(dict.fromkeys(impact.attribute)) == ["sex", "race", "sex & race"]
    for row in impact.itertuples():
        assert (row.worst_low, row.worst_high) == pytest.approx((min(found[row.level]), max(found[row.level])))


def test_an_attribute_counts_the_people_who_lack_only_the_other():
    frame, full = holey(3000, lost=("site",))
    impact = audit(frame, group=["sex", "site"]).impact
    by_sex = rows(impact, attribute="sex")
    assert by_sex.rate.tolist() == pytest.approx(full.groupby("sex").yhat.mean().tolist())
    assert by_sex.estimate.tolist() == pytest.approx(by_sex.ratio.tolist()) and not by_sex.n_unknown.any()
    assert set(rows(impact, attribute="sex & site").n_unknown) == {frame.site.isna().sum()}


def test_the_estimate_corrects_what_the_counted_ratio_cannot():
    rng = np.random.default_rng(0)
    sex, online = rng.choice(["F", "M"], 20_000), rng.random(20_000) < 0.5
    hired = rng.random(20_000) < np.where(online == (sex == "F"), 0.45, 0.15)
    known = rng.random(20_000) < np.where(online, 0.2, 0.95)
    women = one(
        decisions(pd.DataFrame({"sex": pd.Series(sex).where(known), "online": online, "hired": hired})).impact,
        level="F",
    )
    assert women.ratio < 0.6 and women.estimate > 0.9 and women.verdict == "within"


def test_complete_cases_do_not_drop_a_decision_for_its_outcome():
    roles = {"outcome": "repaid", "group": "sex", "prediction": "approved", "estimators": "complete_case"}
    impact = fm.audit(INPUTS / "outcome_only_if_approved.csv", **roles).impact
    assert impact.estimate.tolist() == pytest.approx(impact.ratio.tolist()) and impact.ratio.min() < 0.8


def test_sensitivity_runs_from_the_estimate_to_the_worst_case():
    result = decisions(INPUTS / "decisions_only.csv", min_ratio=0.55)
    curve, worst = result.ratio_sensitivity, one(result.ratio_bounds, method="worst_case")
    assert curve.low[0] == curve.high[0] == pytest.approx(one(result.ratios, estimator="aipw").estimate)
    assert curve.low.is_monotonic_decreasing and worst.low <= curve.low.min() < worst.low + 0.02
    assert curve.high.is_monotonic_increasing and worst.high >= curve.high.max() > worst.high - 0.03
    gamma = one(result.ratio_tipping, changes="verdict").gamma
    assert np.interp(gamma, curve.gamma, curve.conf_low) == pytest.approx(0.55, abs=0.002)


def test_equal_groups_seldom_fail():
    runs = pd.DataFrame([one_run(7, 0.02, 1.0, 2 * seed) for seed in range(40)])
    assert runs.fails.mean() <= 0.05 and runs.covers.mean() >= 0.93


@pytest.mark.parametrize(("n", "verdict"), [(10_000, "outside"), (700, "undetermined")])
def test_selection_is_not_called_fair_while_its_ratio_fails(n, verdict):
    frame = people(F=(round(0.021 * n), n), M=(round(0.04 * n), n))
    result = decisions(frame.assign(y=np.arange(len(frame)) % 2), outcome="y")
    assert one(result.parity, criterion="demographic_parity", estimator="aipw").verdict == "within"
    (line,) = (line for line in repr(result).splitlines() if line.startswith("Demographic parity"))
    assert f"{verdict} by its ratio" in line and "This gap is within" not in repr(result)


def test_a_report_of_decisions_shows_nothing_that_needs_an_outcome(cli):
    cli("report", INPUTS / "decisions_only.csv", "--group", "sex", "--prediction", "hired", "--out", "r.md")
    text = Path("r.md").read_text()
    assert "0.750" in text and "no finding of compliance" in text
    assert not [word for word in ("outcome", "ccuracy", "positive rate", "None") if word in text]
    assert fm.query("SELECT min(ratio) AS lowest FROM impact").lowest[0] == pytest.approx(0.75)


def test_a_report_gives_no_way_back_to_a_small_group(tmp_path):
    base = pd.concat([people(F=(30, 100), M=(40, 100)).assign(race=race) for race in ("p", "q")])
    base = pd.concat([base, people(M=(10, 40)).assign(race="r")])

    def shown(n_selected):
        result = decisions(pd.concat([base, people(F=(n_selected, 3)).assign(race="r")]), group=["sex", "race"])
        assert one(result.impact, level="F & r").n_selected == n_selected
        return json.loads(result.to_json())["tables"], result

    (tables, result), (others, _) = shown(3), shown(0)
    assert tables["impact"] == others["impact"] and not tables["impact_shown"]
    assert {row["level"] for row in tables["impact"]} == set(result.impact.level) - {"F & r"}
    run_id = result.save(tmp_path / "s.duckdb")
    for min_cell, n_shown in ((1, len(result.impact)), (50, 0)):
        again = fm.load_run(run_id, tmp_path / "s.duckdb", min_cell=min_cell)
        assert len(json.loads(again.to_json())["tables"]["impact"]) == n_shown and again.to_html()


def published(*cells):
    table = pd.DataFrame(cells, columns=["sex", "hired", "n"])
    return decisions(table, count="n")


LARGE = [("M", 1, 3000), ("M", 0, 7000), ("F", 1, 1500), ("F", 0, 3500)]


@pytest.mark.parametrize("rest", [[("X", 1, 1), ("X", 0, 2), (None, 1, 30)], [("X", 0, 3), ("X", None, 2000)]])
def test_hiding_a_group_does_not_pass_the_others(rest):
    result = published(*LARGE, *rest)
    shown = pd.DataFrame(json.loads(result.to_json())["tables"]["impact"])
    assert "within" not in set(shown.verdict) and one(shown, level="M").worst_low < 0.35
    assert "0.8 or more" not in repr(result) and "never under" not in repr(result)


def test_one_group_that_can_be_shown_gives_no_ratio():
    assert "No gap can be shown" in repr(published(*LARGE[:2], ("X", 1, 1), ("X", 0, 2), (None, 1, 30)))


def test_hidden_impact_tables_still_keep_a_small_difference_from_passing(tmp_path):
    result = published(("M", 1, 300), ("M", 0, 9700), ("F", 1, 100), ("F", 0, 9900), ("X", 1, 3), ("X", 0, 4))
    text = " ".join(repr(fm.load_run(result.save(tmp_path / "s.duckdb"), tmp_path / "s.duckdb", min_cell=10)).split())
    assert "is within" not in text and "under 0.8 times" in text and "hidden whole" in text and "None" not in text


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        ("sex,hired,n/M,yes,3/M,no,7/M,Total,10/F,yes,2/F,no,3/F,Total,5", {"predicted_positive": "yes"}, "is a total"),
        ("sex,race,hired,n/M,All,1,9/F,All,0,8/All,p,1,9/All,q,0,7", {"group": ["sex", "race"]}, "is a total"),
        ("sex,n,hired/M,1000,300/F,500,80/X,300,90", {}, "looks like the number selected"),
    ],
)
def test_tables_that_count_people_twice_are_refused(lines, options, message, tmp_path):
    (tmp_path / "t.csv").write_text(lines.replace("/", "\n"))
    with pytest.raises(fm.FairmissError, match=message):
        decisions(tmp_path / "t.csv", count="n", **options)


def test_named_covariates_cannot_hide_that_only_the_approved_have_outcomes():
    frame = holey()[1]
    frame["y"] = frame.y.where(frame.yhat == 1)
    rates = rows(audit(frame, covariates=["z"]).rates, metric="tpr").query("estimator != 'complete_case'")
    assert rates.conf_low.isna().all() and len(rates) == 4
