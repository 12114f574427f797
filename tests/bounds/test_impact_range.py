from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog, minimize_scalar

from benchmarks.impact_range import agrees, brute_force, close_table, hiring_table, patterns, small_table
from fairmiss_stats.bounds import impact_best_case
from fairmiss_stats.bounds.impact_range import Applicants, impact_range


def one_attribute(known, loose, whole=True):
    return Applicants(np.array(known), np.array([loose]), patterns((len(known),)), whole)


@pytest.mark.parametrize(("table", "n_tables"), [(small_table, 250), (close_table, 60)])
def test_equals_brute_force(table, n_tables):
    rng = np.random.default_rng(14)
    for _ in range(n_tables):
        applicants = table(rng)
        assert agrees(applicants), applicants


@pytest.mark.parametrize("whole", [True, False])
def test_nothing_unknown_gives_the_plain_ratio(whole):
    applicants = one_attribute([[723, 667, 0], [626, 555, 0], [1, 9, 0]], [0, 0, 0], whole)
    low, high, exact = impact_range(applicants)
    plain = np.array([667 / 1390, 555 / 1181, 0.9]) / 0.9
    np.testing.assert_allclose([low, high], [plain, plain], rtol=1e-15)
    assert exact.all()


def test_the_low_end_can_split_the_undecided():
    low, _, _ = impact_range(one_attribute([[8, 3, 0], [9, 4, 0]], [0, 0, 30]))
    y = np.arange(31)
    lows = 3 / (41 - y) * (13 + y) / (4 + y)
    assert 0 < lows.argmin() < 30 and low[0] == pytest.approx(lows.min(), rel=1e-14)


def test_a_group_with_nobody_known_can_become_the_comparator():
    low, high, _ = impact_range(one_attribute([[3, 1, 0], [0, 0, 0]], [0, 1, 0]))
    assert (low[0], high[0]) == (0.25, 1)


def test_divisible_range_holds_the_whole_one_and_ignores_scale():
    rng = np.random.default_rng(1)
    for _ in range(200):
        applicants = small_table(rng)
        low, high = brute_force(applicants)
        divisible = replace(applicants, whole=False)
        ends = impact_range(divisible)[:2]
        defined = applicants.known.any(axis=1) & ~np.isnan(low)
        assert (ends[0] <= low * (1 + 1e-12))[defined].all() and (ends[1] >= high * (1 - 1e-12))[defined].all()
        scaled = replace(divisible, known=0.0137 * applicants.known, loose=0.0137 * applicants.loose)
        np.testing.assert_allclose(impact_range(scaled)[:2], ends, rtol=1e-9)


def highest_by_linear_programmes(applicants, group):
    """At each ceiling on the comparators' rates, the group's best rate is a linear-fractional programme."""
    pattern, home = np.nonzero(applicants.allowed)
    # Columns: a scale (Charnes and Cooper), then the rejected, the selected, and the undecided as each of those.
    into = np.eye(len(applicants.known))[:, home]
    out = np.eye(len(applicants.loose))[:, pattern]
    size = np.column_stack([applicants.known.sum(axis=1), np.kron([1, 1, 1, 1], into)])
    selected = np.column_stack([applicants.known[:, 1], np.kron([0, 1, 0, 1], into)])
    spent = np.column_stack([-applicants.loose.T.ravel(), np.kron([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 1]], out)])

    def loss(t):
        held = (selected - t * size)[np.arange(len(size)) != group]
        result = linprog(
            -selected[group], held, 0 * held[:, 0], np.vstack([spent, size[group]]), [0] * len(spent) + [1]
        )
        return result.fun / t if result.success else 1 - t

    return -minimize_scalar(loss, bounds=(0.01, 0.99), method="bounded", options={"xatol": 1e-9}).fun


@pytest.mark.parametrize("seed", range(6))
def test_divisible_high_end_equals_linear_programmes(seed):
    rng = np.random.default_rng(seed)
    applicants = hiring_table(rng, (2, 3), 1000, [0.1, 0.5][seed % 2], [0, 0.3, 0.9][seed % 3])
    applicants = replace(applicants, known=applicants.known * rng.uniform(0.5, 2, (6, 3)), whole=False)
    group = np.argmin(applicants.known[:, 1] / applicants.known.sum(axis=1))
    _, high, exact = impact_range(applicants)
    assert exact.all()
    assert high[group] == pytest.approx(min(highest_by_linear_programmes(applicants, group), 1), rel=1e-5)


def test_a_spent_budget_gives_a_flagged_outer_bound(monkeypatch):
    applicants = hiring_table(np.random.default_rng(2), (2, 3), 600, 0.05)
    low, high, exact = impact_range(applicants)
    monkeypatch.setattr(impact_best_case, "_FLOW_WORK", 0)
    monkeypatch.setattr(impact_best_case, "_PROGRAMME_WORK", 0)
    same_low, outer, settled = impact_range(applicants)
    assert exact.all() and not settled.all()
    np.testing.assert_array_equal(same_low, low)
    np.testing.assert_allclose(outer[settled], high[settled], rtol=1e-14)
    assert (outer >= high - 1e-14).all() and (outer > high + 1e-6).any()
    assert (outer / high - 1 < 2 / applicants.known[:, 1].min()).all()
