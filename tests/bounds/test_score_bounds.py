from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import minimize

from benchmarks.score_sensitivity import BOUNDED, THRESHOLD, coverage, world
from fairmiss_stats.bounds.score_tilting import BenefitTilt, OutcomeTilt
from fairmiss_stats.bounds.worst_case_auc import auc_range
from tests.auditing.helpers import audit, one, rows
from tests.bounds.test_sensitivity import saturated

bits = st.sampled_from([0.0, 1.0, np.nan])
scores = st.sampled_from([0, 0.2, 0.2, 0.6, 0.9, 1, np.nan])


def metrics(y, s, w):
    """Fillings x BOUNDED, from fillings x rows. A row outside the group has no weight."""
    wins = np.sign(s[:, :, None] - s[:, None]) / 2 + 0.5
    pairs = (w * y)[:, :, None] * (w * (1 - y))[:, None]
    benefit = (s >= THRESHOLD) * (y - (1 - y) * THRESHOLD / (1 - THRESHOLD))
    tops = [(pairs * wins).sum(axis=(1, 2)), *((w * each).sum(axis=1) for each in ((y - s) ** 2, y, benefit))]
    bottoms = np.array([pairs.sum(axis=(1, 2)), w.sum(axis=1), (w * s).sum(axis=1), w.sum(axis=1)])
    return (tops / np.where(bottoms > 0, bottoms, np.nan)).T


def fillings(y, s, places, fill_scores):
    """Outcomes, scores and places, each fillings x rows."""
    options = [
        product([0, 1] if np.isnan(outcome) else [outcome], fill_scores if np.isnan(score) else [score], own)
        for outcome, score, own in zip(y, s, places, strict=True)
    ]
    return np.moveaxis(np.array(list(product(*options)), dtype=float), -1, 0)


def extremes(values):
    return np.fmin.reduce(values), np.fmax.reduce(values)


@settings(max_examples=250)
@given(
    st.lists(st.tuples(bits, scores, st.sampled_from([1, 2, 5]), st.integers(0, 5)), min_size=1, max_size=6),
    st.sampled_from(["plain", "weights", "counts"]),
    st.booleans(),
)
def test_auc_against_brute_force(cells, design, is_probability):
    y, s, w, optional = np.array(cells).T
    w, optional = {"plain": w**0, "weights": w * 0.3, "counts": np.minimum(w, 2)}[design], optional == 5
    limits = (0, 1) if is_probability else (-np.inf, np.inf)
    if design == "counts":
        y, s, w, optional = y[:3], s[:3], w[:3], optional[:3]
    *ours, exact = auc_range(s, y, w, optional, limits, design != "weights")
    if design == "counts":
        y, s, optional, w = (np.repeat(each, w.astype(int)) for each in (y, s, optional, w**0))
    y, s, inside = fillings(y, s, [[0, 1] if each else [1] for each in optional], np.clip(limits, -1, 2))
    low, high = extremes(metrics(y, s, w * inside)[:, 0])
    assert exact or design == "weights" or optional.any()
    if exact:
        assert ours == pytest.approx([low, high], abs=1e-9, nan_ok=True)
    else:
        assert ours[0] <= low + 1e-9 and high - 1e-9 <= ours[1]


@settings(max_examples=60)
@given(st.lists(st.tuples(bits, st.floats(0.01, 100)), min_size=2, max_size=8))
def test_weights_leave_the_auc_exact_where_no_scores_tie(cells):
    y, w = np.array(cells).T
    s = np.linspace(0.1, 0.9, len(y))
    *ours, exact = auc_range(s, y, w, np.zeros(len(y), bool), (0, 1), whole=False)
    y, s, inside = fillings(y, s, [[1]] * len(y), [])
    assert exact and ours == pytest.approx(extremes(metrics(y, s, w * inside)[:, 0]), abs=1e-7, nan_ok=True)


@settings(max_examples=30)
@given(
    st.lists(
        st.tuples(bits, scores, st.sampled_from(["a", "b", "c", None]), st.sampled_from(["p", "p", "q", None]), bits),
        max_size=3,
    ),
    st.sampled_from([["sex"], ["sex", "site"]]),
    st.booleans(),
)
def test_gaps_against_brute_force(cells, group, weighted):
    known = [(0, 0.1, "a", "p", 0), (1, 0.7, "a", "p", 1), (1, 0.4, "b", "p", 0), (0, 0.6, "b", "p", 0)]
    frame = pd.DataFrame(known + cells, columns=["y", "yhat", "sex", "site", "w"])
    frame["w"] = frame.w.map({0: 1, 1: 3.5}).fillna(0.5) if weighted else 1
    options = {"weights": "w"} if weighted else {}
    bounds = audit(frame, group=group, threshold=THRESHOLD, estimators="complete_case", **options).bounds
    levels = [frame[name].dropna().unique() for name in group]
    names = [
        [
            " & ".join(each)
            for each in product(*(all_ if pd.isna(x) else [x] for x, all_ in zip(row, levels, strict=True)))
        ]
        for row in frame[group].to_numpy()
    ]
    for (level, reference), found in rows(bounds, method="worst_case").groupby(["level", "reference"]):
        places = [{(name == level) - (name == reference) for name in own} for own in names]
        y, s, side = fillings(frame.y, frame.yhat, places, [0, 1e-13, 1])
        gaps = np.subtract(*(metrics(y, s, frame.w.to_numpy() * (side == each)) for each in (1, -1)))
        for metric, low, high in zip(BOUNDED, *extremes(gaps), strict=True):
            ours = one(found, metric=metric)
            if "wider" in str(ours.note) or "Says nothing" in str(ours.note):
                assert not ours.low > low + 1e-9 and not ours.high < high - 1e-9 and not np.isnan(ours.low)
            else:
                expected = np.where(np.abs([low, high]) > 1e9, np.copysign(np.inf, [low, high]), [low, high])
                assert (ours.low, ours.high) == pytest.approx(expected, abs=1e-9, nan_ok=True), metric


def scored(frame, **options):
    return audit(frame, **{"threshold": THRESHOLD, "reference": "M"} | options)


def test_with_nothing_missing_a_bound_is_the_estimate():
    result = scored(world(500)[1])
    for metric in [*BOUNDED, "calibration_slope"]:
        gap, bound = one(result.gaps, metric=metric, estimator="aipw"), one(result.bounds, metric=metric)
        assert (bound.low, bound.high) == pytest.approx((gap.estimate, gap.estimate), abs=1e-12)
        assert rows(result.sensitivity, metric=metric).high.to_numpy() == pytest.approx(gap.estimate)
        assert one(result.tipping, metric=metric, changes="sign").status == "never"


@pytest.mark.parametrize("lost", ["y", "yhat", "sex"])
def test_curves_start_at_the_headline_and_stay_inside_the_worst_case(lost):
    frame, full = world(1500)
    result = scored(full.assign(**{lost: full[lost].where(frame.y.notna())}))
    truth = rows(scored(full).gaps, estimator="aipw").set_index("metric").estimate
    for metric in [*BOUNDED, "calibration_slope"]:
        curve, worst = rows(result.sensitivity, metric=metric), one(result.bounds, metric=metric)
        tipping = rows(result.tipping, metric=metric)
        assert ("verdict" in set(tipping.changes)) == (metric == "auc")
        if metric == "calibration_slope":
            assert np.isnan(worst.low) and "no worst case" in worst.note
        else:
            assert worst.low < truth[metric] < worst.high
        if metric == "calibration_slope" or (lost != "y" and metric != "net_benefit"):
            assert curve.empty and (tipping.status == "undefined").all()
            assert tipping.note.str.contains("no sensitivity bound").all()
            continue
        start, gap = curve.iloc[0], one(result.gaps, metric=metric, estimator="aipw")
        assert (start.low, start.high) == (gap.estimate, gap.estimate)
        assert (start.conf_low, start.conf_high) == pytest.approx((gap.conf_low, gap.conf_high))
        assert (np.diff(curve.low) < 0).all() and (np.diff(curve.high) > 0).all()
        assert worst.low <= curve.low.min() and curve.high.max() <= worst.high


def test_selective_labels_leave_only_the_worst_case():
    full = world(1500)[1]
    result = scored(full.assign(y=full.y.where(full.yhat >= THRESHOLD)))
    truth, worst = one(scored(full).gaps, metric="auc", estimator="aipw"), one(result.bounds, metric="auc")
    assert worst.informative and worst.low < truth.estimate < worst.high
    assert rows(result.sensitivity, metric="auc").low.isna().all()


def test_a_score_without_a_threshold_has_bounds_for_its_auc():
    frame = world(800)[0]
    plain, probability = (
        scored(frame.assign(yhat=-40 * frame.yhat), threshold=None, lower_is_positive=True),
        scored(frame),
    )
    assert set(plain.bounds.metric) == set(plain.sensitivity.metric) == set(plain.tipping.metric) == {"auc"}
    assert one(plain.bounds, metric="auc").low == pytest.approx(one(probability.bounds, metric="auc").low)


@pytest.mark.parametrize("seed", range(3))
def test_tilted_bounds_match_a_search_over_the_strata(seed):
    """Two strata share a score, and each stratum's unseen rows have any probability that gamma allows."""
    rng, gamma, by_stratum = np.random.default_rng(seed), 2.5, np.array([0.1, 0.4, 0.4, 0.6, 0.9])
    strata, usable = rng.integers(5, size=200), rng.random(200) < 0.4
    s = by_stratum[strata]
    y = rng.random(200) < s
    entries = saturated(np.eye(4)[2 * y + (s >= THRESHOLD)], strata, usable)
    sample = SimpleNamespace(scores=s, design=SimpleNamespace(weights=np.ones(200)))
    tilts = OutcomeTilt(entries, 1, sample, tuple(BOUNDED[:3])), BenefitTilt(entries, 1, THRESHOLD / (1 - THRESHOLD))
    ours = np.concatenate([tilt.rates(np.array([gamma])) for tilt in tilts], axis=-1)[:, 0, 0]

    sizes, unseen, seen_positive = (np.bincount(strata, each) for each in (None, ~usable, y & usable))
    m = seen_positive / (sizes - unseen)
    box = np.column_stack([np.maximum(m / gamma, 1 - gamma * (1 - m)), np.minimum(gamma * m, 1 - (1 - m) / gamma)])

    def value(chances, at, sign):
        positive = seen_positive + unseen * chances
        weights = np.append(sizes - positive, positive)
        return sign * metrics(np.repeat([[0, 1]], 5, axis=1), np.tile(by_stratum, (1, 2)), weights[None])[0, at]

    for at, (end, sign) in product(range(4), enumerate((1, -1))):
        start = min(product(*box), key=lambda corner: value(np.array(corner), at, sign))
        best = minimize(value, start, (at, sign), bounds=box, tol=1e-14)
        assert ours[end, at] == pytest.approx(sign * best.fun, abs=1e-6), BOUNDED[at]


@pytest.mark.parametrize(("by_score", "pushed"), [(True, BOUNDED[:2]), (False, BOUNDED[2:])])
def test_intervals_cover_at_the_true_gamma_and_not_at_1(by_score, pushed):
    found = coverage(n=3000, repeats=5, gamma=2, by_score=by_score).loc[pushed]
    assert (found.covered >= 0.8).all() and (found.covered_at_1 <= 0.2).all()
    assert (found.end_less_truth.abs() < 3 * found.end_sd / np.sqrt(5) + 0.01).all()
