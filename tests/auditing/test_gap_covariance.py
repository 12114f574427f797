"""The joint covariance of gaps, against the tables' standard errors and against the spread over samples."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from fairmiss_stats.auditing import gap_covariance
from fairmiss_stats.auditing.gap_covariance import gap_covariances
from tests.auditing.helpers import audit, holey, rows

LEVELS = ("A", "B", "C")


def holes(**how):
    return holey(400, levels=LEVELS, **how)[0].drop(columns=["z", "site"])


def scored():
    frame = holes(lost=("y", "sex"))
    return audit(frame.assign(yhat=expit(2 * frame.yhat - 1 + frame.x)), estimators=["ipw", "aipw"])


def counted():
    cells = holes(lost=("y", "sex")).drop(columns="x").value_counts(dropna=False).reset_index()
    return audit(cells, count="count")


def followed_up():
    frame, full = (each[["sex", "y", "yhat"]] for each in holey(400, levels=LEVELS, lost=("y",)))
    plan = audit(frame, estimators=["ipw"]).follow_up(60, metric="tpr")
    frame.loc[plan.row[plan.chosen], "y"] = full.y
    return audit(frame, estimators=["ipw"], follow_up=plan)


def replicated():
    frame, units = holes(lost=("y",)), np.arange(400) % 10
    weights = {f"w{at}": (units != at) * 10 / 9 for at in range(10)}
    frame = frame.assign(w=1.0, yhat=expit(2 * frame.yhat - 1 + frame.x), **weights)
    return audit(frame, weights="w", replicate_weights=list(weights), replicate_type="JK1", estimators=["ipw"])


AUDITS = {
    "replicates": replicated,
    "half a population": lambda: audit(holes(lost=("y", "sex")).assign(n=800), fpc="n", estimators=["ipw", "aipw"]),
    "scores": scored,
    "counts": counted,
    "follow-up": followed_up,
    "splits": lambda: audit(holes(lost=("y",)), prediction=None, learner="logistic", estimators=["ipw"]),
    "imputations": lambda: audit(holes(lost=("y",)), estimators=["mi"], imputations=3),
    "clusters": lambda: audit(holes(regression=True).assign(c=np.arange(400) // 8), cluster="c", estimators=["ipw"]),
}


@pytest.mark.parametrize("case", AUDITS)
def test_every_gap_has_the_variance_of_its_table(case):
    made, n_gaps = AUDITS[case](), 0
    for block in gap_covariances(made._analysis):
        gaps = rows(made.gaps, target=block.target, estimator=block.estimator).set_index(["metric", "level"])
        errors = gaps.std_error[pd.MultiIndex.from_product([block.metrics, block.levels])].to_numpy()
        np.testing.assert_allclose(np.sqrt(np.diag(block.matrix)), errors, rtol=1e-8)
        known = np.isfinite(errors)
        assert known.any() and np.linalg.eigvalsh(block.matrix[known][:, known]).min() > -1e-12
        n_gaps += len(errors)
    assert n_gaps == len(made.gaps)


def test_correlations_are_those_over_samples():
    """The selection rate uses every row, and the other metrics only those with an outcome."""
    found, matrices = [], []
    for seed in range(100):
        analysis = audit(holes(lost=("y",), seed=seed), estimators=["ipw"], reference="A")._analysis
        (target,), (block,) = analysis.targets, gap_covariances(analysis)
        found.append(target.gap.of(target.estimate("ipw").values).T.ravel())
        matrices.append(block.matrix)
    ours = np.mean(matrices, axis=0)
    deviations = np.sqrt(np.diag(ours))
    errors = ours / np.outer(deviations, deviations) - np.corrcoef(np.transpose(found))
    # A correlation from 100 samples has a standard error of at most 0.1.
    assert np.abs(errors).max() < 0.3 and np.sqrt(np.mean(errors**2)) < 0.1


def test_past_the_limit_each_metric_keeps_its_own_block(monkeypatch):
    analysis = audit(holes(), estimators=["ipw"])._analysis
    (joint,) = gap_covariances(analysis)
    monkeypatch.setattr(gap_covariance, "MOST_JOINT_GAPS", 10)
    blocks = list(gap_covariances(analysis))
    assert [block.metrics for block in blocks] == [[name] for name in joint.metrics]
    for at, block in enumerate(blocks):
        np.testing.assert_allclose(block.matrix, joint.matrix[2 * at : 2 * at + 2, 2 * at : 2 * at + 2])
