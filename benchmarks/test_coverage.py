"""Short forms of the coverage benchmarks, as tests. `make simulations` runs them; do so after changing an estimator."""

import pytest

from benchmarks import hard_cases, ordinary
from benchmarks.coverage import coverage, sensitivity_coverage
from benchmarks.designs import DESIGNS
from benchmarks.random_worlds import random_worlds, summary

pytestmark = pytest.mark.filterwarnings("ignore::fairmiss_stats.FairmissWarning")


def test_random_worlds():
    results = random_worlds(5000, 20, real=False)
    found = summary(results[results.table == "gaps"])
    assert summary(results[results.table != "gaps"])["coverage"] >= 0.9
    assert found["coverage"] >= 0.9 > 0.8 > found["complete_case"]
    assert found["with_interval"] >= 0.95 and found["far_off"] == found["errors"] == 0


def test_aipw_covers_in_every_design():
    found = coverage(list(DESIGNS), [500], 25, ["aipw"])
    assert found.coverage.mean() >= 0.93 and found.groupby("design").coverage.mean().min() >= 0.85


def test_mi_covers():
    assert coverage(["linear", "regression"], [500], 20, ["mi"]).coverage.mean() >= 0.9


def test_sensitivity_intervals_cover_under_hidden_dependence():
    found = sensitivity_coverage(n=2000, runs=15)
    assert found.within_gamma.mean() >= 0.95 and found.missing_at_random.mean() < 0.7


def test_the_ordinary_tables():
    names = [case.__name__ for case in ordinary.script().CASES if case.__name__ != "two_million_rows"]
    found = ordinary.coverage(names, runs=2, first=5000).query("estimator == 'aipw'")
    assert found.misses.sum() <= 2 and not found.no_interval.any() and (found.bias.abs() < found.width / 2).all()


def test_heavy_tailed_losses_are_covered():
    assert hard_cases.heavy_tails(runs=50, sizes=[900]).coverage.mean() >= 0.87


def test_a_learner_moves_less_with_the_seed_than_its_interval_allows():
    found = hard_cases.fold_noise(seeds=4, n=1500)
    assert (found.between_seeds / found.std_error).mean() < 0.4
