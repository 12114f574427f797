import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fairmiss_stats as fm
from fairmiss_stats.api.results import Result
from fairmiss_stats.base.run import Run


def wide(n=12, k=4, decimals=8, seed=0):
    values = np.random.default_rng(seed).normal(np.linspace(0, 1.5, k), 1, (n, k)).round(decimals)
    return pd.DataFrame(values, columns=list("abcdefgh"[:k])).assign(dataset=[f"d{i}" for i in range(n)])


def long(**options):
    return wide(**options).melt("dataset", var_name="method", value_name="f1")


def test_agrees_with_r_ties_included(rscript, tmp_path):
    cases = [{"decimals": 8}, {"decimals": 0}, {"n": 9, "k": 7, "decimals": 0}, {"n": 20, "k": 2, "decimals": 0}]
    for i, case in enumerate(cases):
        wide(**case).drop(columns="dataset").to_csv(tmp_path / f"{i}.csv", index=False)
    printed = rscript(
        """for (file in sort(list.files(commandArgs(TRUE)[1], full.names = TRUE))) {
          y <- as.matrix(read.csv(file)); rownames(y) <- seq_len(nrow(y)); k <- ncol(y)
          f <- friedman.test(y); p <- PMCMRplus::frdAllPairsNemenyiTest(y)$p.value
          cd <- qtukey(0.95, k, Inf) / sqrt(2) * sqrt(k * (k + 1) / (6 * nrow(y)))
          cat(format(c(f$statistic, f$p.value, cd, p[lower.tri(p, diag = TRUE)]), digits = 15), "\\n")
        }""",
        tmp_path,
    )
    for case, line in zip(cases, printed.splitlines(), strict=True):
        statistic, p_value, critical, *pairs = map(float, line.split())
        ours = fm.rank(long(**case), block="dataset", method="method", score="f1")
        np.testing.assert_allclose([ours.statistic, ours.p_value], [statistic, p_value], rtol=1e-10)
        assert ours.critical_difference == pytest.approx(critical, rel=1e-6)
        by_name = sorted((sorted([a, b]), p) for a, b, p in ours.pairs[["method_a", "method_b", "p_value"]].to_numpy())
        np.testing.assert_allclose([p for _, p in by_name], pairs, atol=1e-7)


def test_iman_davenport_is_the_anova_of_the_ranks():
    ranks = wide(decimals=0).drop(columns="dataset").rank(axis=1)
    between = len(ranks) * ((ranks.mean() - 2.5) ** 2).sum() / 3
    within = ((ranks - ranks.mean()) ** 2).to_numpy().sum() / (3 * 11)
    ours = fm.rank(wide(decimals=0))
    assert (ours.f_statistic, ours.f_p_value) == pytest.approx((between / within, stats.f.sf(between / within, 3, 33)))


def test_shape_order_and_direction_do_not_matter():
    first = fm.rank(wide())
    flipped = long().sample(frac=1, random_state=0).assign(f1=lambda table: -table.f1)
    for other in (fm.rank(long()), fm.rank(wide().set_index("dataset")), fm.rank(flipped, higher_is_better=False)):
        assert other.ranks.to_dict() == first.ranks.to_dict()
    assert first.means.idxmax() == first.ranks.index[0]


@pytest.mark.parametrize("seed", range(4))
def test_the_diagrams_bars_join_the_pairs_that_do_not_differ(seed):
    ranking = fm.rank(wide(n=40, k=5, seed=seed))
    assert ranking.p_value < 0.05
    for a, b, _, p_value in ranking.pairs.to_numpy():
        assert any(a in clique and b in clique for clique in ranking.cliques) == (p_value > 0.05)


def test_folds_are_averaged_and_do_not_count_as_blocks():
    repeated = pd.concat([long().assign(fold=fold) for fold in range(5)])
    assert fm.rank(repeated, score="f1").statistic == fm.rank(long()).statistic


def test_one_data_set_gets_corrected_intervals_and_no_test():
    scores = long(n=5, k=2).rename(columns={"dataset": "fold"}).assign(dataset="only")
    ranking = fm.rank(scores)
    assert np.isnan(ranking.p_value)
    assert "There is no test" in repr(ranking)
    [(_, a, b, *ours)] = ranking.intervals.to_numpy()
    differences = wide(n=5, k=2)[a] - wide(n=5, k=2)[b]
    radius = stats.t.ppf(0.975, 4) * differences.std() * np.sqrt(1 / 5 + 20 / 80)
    assert ours == pytest.approx(differences.mean() + np.array([0, -radius, radius]))


def test_ties_everywhere_and_unanimity():
    assert "tie in every block" in fm.rank(long().assign(f1=0.5)).notes[0]
    unanimous = fm.rank(long().assign(f1=lambda table: table.method.map(ord)))
    assert unanimous.statistic == pytest.approx(36)
    assert json.loads(unanimous.to_json())["f_statistic"] is None


@pytest.mark.parametrize("holey", [long().iloc[1:], long().assign(f1=lambda table: table.f1.mask(table.index == 0))])
def test_a_block_with_a_hole_is_never_dropped_silently(holey):
    with pytest.raises(fm.FairmissError, match="in 'd0', 'a'"):
        fm.rank(holey)
    ranking = fm.rank(holey, drop_incomplete=True)
    assert ranking.n_blocks == 11
    assert "'d0'" in ranking.notes[0]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (long(), {"score": "F2"}, "no column 'F2'"),
        (long().assign(other=1.0), {}, "Name the one column"),
        (long().assign(f1="high"), {"score": "f1"}, "not all numbers"),
        (long().query("method == 'a'"), {}, "two methods or more"),
        (long().assign(metric=["f1", "auc"] * 24), {}, "mixes several metrics"),
        (long(), {"alpha": 5}, "above 0 and below 1"),
    ],
)
def test_mistakes_are_named(table, options, message):
    with pytest.raises(fm.FairmissError, match=message):
        fm.rank(table, **options)


def test_command(cli, tmp_path):
    long().replace({"a": "<b>a & b</b>"}).to_csv("scores.csv", index=False)
    outs = [word for name in ("cd.svg", "cd.pdf", "r.json") for word in ("--out", name)]
    printed = cli("rank", "scores.csv", "--lower-is-better", *outs).stdout
    assert (tmp_path / "cd.pdf").read_bytes().startswith(b"%PDF")
    assert fm.rank(long()).plot().axes[0].get_xlim()[0] == 1
    result = json.loads((tmp_path / "r.json").read_text())
    assert result["statistic"] == pytest.approx(fm.rank(long()).statistic)
    assert f"{result['critical_difference']:.2f}" in printed
    cli("import", "scores.csv", "--name", "kept", "--db", "s.duckdb")
    assert cli("rank", "kept", "--lower-is-better", "--db", "s.duckdb").stdout == printed
    assert "&lt;b&gt;a &amp; b" in (tmp_path / "cd.svg").read_text()


def test_a_matrix_has_a_row_for_each_block():
    scores = np.random.default_rng(0).permuted(np.tile(np.arange(6)[:, None], 3), axis=0)
    assert fm.rank(scores).statistic == pytest.approx(stats.friedmanchisquare(*scores.T).statistic)


def test_a_comparison_is_ranked_over_its_data_sets_in_each_scores_own_direction():
    scores = long().rename(columns={"f1": "value"}).assign(scope="group available")
    standings = pd.concat([scores.assign(metric="f1"), scores.assign(metric="equalized_odds")])

    def comparison(*parts):
        overall = standings.head(4).assign(dataset=None)
        return Result(Run("comparison", {}, {}, {"standings": pd.concat([*parts, overall])}, 0, None))

    assert fm.rank(comparison(standings), score="f1").ranks.equals(fm.rank(long()).ranks)
    lowest_first = fm.rank(long(), higher_is_better=False).ranks
    assert fm.rank(comparison(standings)).ranks.equals(lowest_first)
    both = comparison(standings, standings.assign(scope="group withheld", value=0.0))
    with pytest.raises(fm.FairmissError, match="has the scopes"):
        fm.rank(both)
    assert fm.rank(both, where="scope = 'group available'").ranks.equals(lowest_first)
