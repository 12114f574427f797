"""Completed tables that the user gives must be the data with its holes filled."""

import numpy as np
import pandas as pd
import pytest

import fairmiss_stats as fm
from fairmiss_stats.base.errors import FairmissError


@pytest.fixture
def full():
    rng, n = np.random.default_rng(1), 300
    y = rng.integers(0, 2, n)
    columns = {"sex": rng.choice(["F", "M"], n), "y": y, "guess": y ^ (rng.random(n) < 0.2), "pay": rng.normal(size=n)}
    return pd.DataFrame(columns | {"remark": [f"secret {at % 7}" for at in range(n)]})


def pooled(full, completed):
    frame = full.assign(y=full.y.mask(full.index % 5 == 0))
    return fm.audit(frame, "y", "sex", "guess", completions=[full, completed], estimators="mi").rates


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda full: full.sort_values("pay"), "'sex', 'y', 'guess'.* same order"),
        (lambda full: full.assign(y=1 - full.y), "of 'y' in 240 of 300 rows"),
        (lambda full: full.assign(pay=full.pay.mask(full.index == 3, 98765.0)), "of 'pay' in 1 of 300 rows"),
        (lambda full: full.assign(remark=full.remark.to_numpy()[::-1]), "of 'remark' in"),
    ],
)
def test_a_contradiction_is_refused_without_quoting_a_cell(full, change, message):
    with pytest.raises(FairmissError, match=message) as caught:
        pooled(full, change(full))
    assert "secret" not in str(caught.value) and "98765" not in str(caught.value)


def test_another_way_of_storing_the_same_values_is_no_contradiction(full):
    stored = full.astype({"y": bool, "guess": "category", "pay": "float32", "sex": "category"})
    pd.testing.assert_frame_equal(pooled(full, stored.set_axis(full.index[::-1])), pooled(full, full))
