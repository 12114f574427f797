"""What a report says of a score, and what it hides of its curves."""

import json
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import fairmiss_stats as fm

ROLES = {"outcome": "y", "group": "g", "prediction": "p", "estimators": "ipw"}

pytestmark = pytest.mark.filterwarnings("ignore::fairmiss_stats.base.errors.FairmissWarning")


def risks(n=20_000, shifts=(0, 0), slopes=(1, 1), centre=-0.5, seed=0):
    """Each group's true log odds are its shift, plus its slope times the model's."""
    rng = np.random.default_rng(seed)
    group, x = rng.integers(0, len(shifts), n), rng.normal(size=n)
    y = rng.random(n) < expit(centre + np.take(shifts, group) + np.take(slopes, group) * x)
    names = np.array(["North", "South", "East", "West", "Isles", "Hills"])
    return pd.DataFrame({"y": 1.0 * y, "p": expit(centre + x), "g": names[group]})


def screen(frame, **options):
    return " ".join(repr(fm.audit(frame, **ROLES, reference="North", **options)).split())


def shown(result):
    return {name: pd.DataFrame(rows) for name, rows in json.loads(result.to_json())["tables"].items()}


@pytest.mark.parametrize(
    ("world", "said"),
    [
        ({"shifts": (0, 0.5)}, "The model ranks equally well, but is miscalibrated for South. For South its"),
        ({"shifts": (-0.5, 0)}, "is miscalibrated for North. For North its probabilities are too high"),
        ({"shifts": (0.5, 0.5)}, "is miscalibrated for both groups."),
        ({"shifts": (0, 0.9), "n": 900}, "no clear difference in ranking, but the model is miscalibrated for South."),
        ({"slopes": (1, 0.4)}, "ranks some groups better than others, and is miscalibrated for South. The gap in AUC"),
    ],
)
def test_the_first_screen_says_whom_the_score_fails(world, said):
    text = screen(risks(**world))
    assert said in text and text.count("miscalibrated") == 1


def test_a_clear_but_small_miscalibration_is_not_raised():
    audit = fm.audit(risks(100_000, shifts=(0, 0.1)), **ROLES)
    rate = audit.rates.set_index(["metric", "level"]).loc["observed_expected", "South"]
    assert 1 < rate.conf_low < rate.estimate < 1.1 and "miscalibrated" not in repr(audit)


def test_chance_among_many_groups_is_not_raised():
    worlds = (fm.audit(risks(900, (0,) * 6, (1,) * 6, seed=seed), **ROLES) for seed in range(20))
    off = "metric == 'observed_expected' and (conf_low > 1 or conf_high < 1) and abs(estimate - 1) > 0.1"
    audit = next(each for each in worlds if len(each.rates.query(off)))
    assert "miscalibrated" not in repr(audit)


def test_a_small_group_that_is_not_named_is_not_called_better():
    frame = risks(shifts=(0.3, 0.3))
    text = screen(pd.concat([frame[frame.g == "North"], frame[frame.g == "South"][:100]]))
    assert "miscalibrated for North." in text and "the two do not clearly differ" in text


def test_a_threshold_that_flags_nobody_leaves_the_score_to_lead():
    text = screen(risks(shifts=(0, 0.5), centre=-4.5).query("p < 0.5"))
    assert text.index("AUC") < text.index("miscalibrated for South") < text.index("flags nobody")
    assert "do not vary" not in text and "parity" not in text


def test_a_threshold_with_no_odds_still_gets_the_net_benefit_of_the_others():
    text = fm.audit(risks(300), **ROLES, threshold=1).to_markdown()
    assert "| Net benefit |" in text and "| 1 (chosen) |" in text


def test_a_reversed_score_gets_no_claim():
    text = screen(risks().eval("p = 1 - p"))
    assert "looks reversed" in text and "miscalibrated" not in text


def test_a_score_with_no_threshold_shows_no_trace_of_its_median():
    frame = risks(600).eval("p = 100 * p")
    frame.loc[::7, "y"] = np.nan
    # Two of this group lie above the median.
    low = pd.DataFrame({"y": [0, 1] * 20, "p": [*np.linspace(1, 9, 38), 90, 91], "g": "Low"})
    audit = fm.audit(pd.concat([frame, low]), **ROLES)
    text, tables = audit.to_markdown(), shown(audit)
    assert "`threshold`" in text and "## Missing data" in text and "hidden." not in text
    assert not any(word in text for word in ("ositive rate", "percentage points", "the median of", "(prediction)"))
    assert tables["rates"].estimate.notna().all() and "n_for_ppv" not in set(tables["diagnostics"].name)
    assert tables["thresholds"].empty


def test_a_score_goes_with_the_rates_that_use_the_outcome():
    rare = pd.DataFrame({"y": [1, 1] + [0] * 60, "p": np.linspace(0.9, 0.1, 62), "g": "Rare"})
    tables = shown(fm.audit(pd.concat([risks(600), rare]), **ROLES))
    for name in ("rates", "gaps", "thresholds", "threshold_gaps"):
        own = tables[name].query("level == 'Rare'").dropna(subset="estimate")
        assert own.metric.tolist() == ["selection_rate"]
    assert tables["calibration"].query("level == 'Rare'")[["score", "observed", "n_rows"]].isna().all(axis=None)
    assert tables["thresholds"].query("level == 'Rare'").n_flagged.isna().all()


@pytest.mark.parametrize(("min_cell", "lower"), [(5, False), (12, True)])
def test_no_two_cuts_that_are_shown_lie_a_few_people_apart(min_cell, lower, tmp_path):
    frame = risks(900, (0, 0, 0), (1, 1, 1), seed=3)
    audit = fm.audit(frame.eval("p = 1 - p") if lower else frame, **ROLES, lower_is_positive=lower)
    stored = fm.load_run(audit.save(db := tmp_path / "runs.duckdb"), db, min_cell=min_cell)
    tables = shown(stored)
    for level, people in frame.groupby("g"):
        rates = tables["thresholds"].query(f"level == {level!r}").dropna(subset="estimate")
        cuts = {0, len(people), *((people.p >= (1 - each if lower else each)).sum() for each in rates.threshold)}
        sizes = audit.calibration.query(f"level == {level!r}").n_rows.to_numpy()
        seen = tables["calibration"].query(f"level == {level!r}").observed.notna().to_numpy()
        above = len(people) - sizes.cumsum()
        cuts |= {*above[seen], *(above + sizes)[seen]}
        assert len(cuts) > 8 and min(abs(a - b) for a, b in combinations(cuts, 2)) >= min_cell
    hidden = set(tables["thresholds"].query("status == 'hidden'")[["level", "threshold"]].itertuples(False, None))
    gaps = tables["threshold_gaps"].dropna(subset="estimate")
    assert hidden and not hidden & {
        (side, gap.threshold) for gap in gaps.itertuples() for side in (gap.level, gap.reference)
    }
    assert "| hidden |" in stored.to_markdown()


def test_the_section_has_its_figures_and_says_whose_curves_they_are():
    frame = risks(1000)
    frame.loc[::5, "y"] = np.nan
    audit = fm.audit(frame, **ROLES | {"estimators": "mi"}, imputations=2)
    html = audit.to_html()
    for words in ("Calibration curves", "Gaps across thresholds", "What each group gains", "chosen threshold, 0.5"):
        assert words in html
    assert "by aipw, since mi gives no curves" in html
    auc = audit.gaps.set_index("metric").estimate["auc"]
    assert f"{auc:+.3f} (".replace("-", "−") in html
