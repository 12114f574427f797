"""What the declared dependencies promise."""

import numpy as np
import pandas as pd
import pytest
from xgboost import XGBClassifier

import fairmiss_stats as fm


def test_a_users_xgboost_reads_categories_by_name():
    rng = np.random.default_rng(0)
    job = pd.Categorical(rng.choice(["clerk", "nurse", "smith"], 600), ["smith", "nurse", "clerk"])
    people = pd.DataFrame({"job": job, "sex": rng.choice(["f", "m"], 600), "hired": (job == "smith").astype(int)})
    model = XGBClassifier(n_estimators=5, enable_categorical=True, n_jobs=1).fit(people[["job"]], people["hired"])
    people["job"] = job.reorder_categories(["clerk", "nurse", "smith"])
    rates = fm.audit(people, outcome="hired", group="sex", model=model, estimators="complete_case").rates
    assert list(rates.query("metric == 'accuracy'")["estimate"].unique()) == pytest.approx([1])


def test_ordered_categories_keep_their_order_through_duckdb():
    frame = pd.DataFrame({"size": pd.Categorical(["low", None, "high"], ["low", "high"], ordered=True)})
    pd.testing.assert_frame_equal(fm.read(frame, query="SELECT size FROM data"), frame)
