"""What the reports of comparisons and simulations draw, and what they leave out."""

import numpy as np
import pandas as pd
import pytest

import fairmiss_stats as fm
from fairmiss_stats.studies.comparison.drift import drift


def compare(**changes):
    random = np.random.default_rng(0)
    x = random.normal(size=(2, 300))
    people = pd.DataFrame({"a": x[0], "b": x[1], "sex": ["F", "M"] * 150, "y": x.sum(0) + random.normal(size=300) > 0})
    data = {"name": "d", "data": people, "outcome": "y", "group": "sex", "level": "F", "related": ["a"]}
    study = {"datasets": [data], "folds": 2, "mechanisms": ["mar"], "imputers": ["mean-mode"], "learners": ["logistic"]}
    return fm.compare(study | {"interventions": ["none", "reweight"]} | changes, jobs=1, quiet=True)


def test_a_drift_line_holds_the_training_rate_fixed():
    result = compare(train_rates=[0, 0.3], test_rates=[0, 0.3, 0.7])
    for panel, rate in zip(result.plot("drift_f1").axes, (0, 0.3), strict=True):
        (line,) = (line for line in panel.lines if line.get_label() == "reweight")
        scores = result.scores.query(f"metric == 'f1' and intervention == 'reweight' and train_rate == {rate}")
        assert dict(line.get_xydata()) == pytest.approx(scores.groupby("test_rate").value.mean().to_dict())


def test_with_one_test_rate_a_drift_line_follows_the_training_rate():
    result = compare(train_rates=[0, 0.3], test_rates=[0.5])
    (panel,) = result.plot("drift_gap").axes
    assert panel.get_xlabel().endswith("training rows") and panel.get_title().endswith("0.5")
    assert result.figure_names() == ["trade_off", "drift_gap", "drift_f1"]


def test_drift_pairs_the_interventions_and_counts_data_sets_equally():
    columns = ["dataset", "fold", "none", "mra", "eo-postprocess"]
    wide = pd.DataFrame([["a", 0, 1, 2, None], ["a", 1, 9, None, None], *(["b", k, 3, 6, None] for k in (0, 1))])
    scores = wide.set_axis(columns, axis=1).melt(columns[:2], var_name="intervention").astype({"value": float})
    scores = scores.assign(mechanism="mnar", train_rate=0, test_rate=0.5, imputer="knn", learner="forest", metric="f1")
    assert drift(scores, "f1")["mnar"].to_dict("records") == [{"none": 2, "mra": 4}]


def test_a_simulation_opens_with_its_errors_and_leaves_out_bounds_that_do_not_apply():
    study = {"replicates": 3, "pool": 1000, "training_rows": 300, "sizes": [300], "learner": "logistic"}
    study |= {
        "population": "classification",
        "estimators": ["aipw"],
        "mechanisms": [{"mechanism": "mcar", "rate": 0.02}],
    }
    result = fm.simulate(study, jobs=1, quiet=True)
    (row,) = result.performance.itertuples()
    markdown = result.to_markdown()
    missed = markdown.partition("missed the true gap by ")[2].split()[0]
    assert float(missed) == pytest.approx(row.mean_absolute_error, rel=0.05)
    assert "upper bound" not in markdown.lower() and "Fixed model" not in markdown
    assert "upper bound" not in result.to_html().lower()
