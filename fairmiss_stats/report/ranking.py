"""A ranking, as `Ranking.to_dict` gives it, in words and as a critical difference diagram."""

from collections.abc import Mapping
from typing import Any

from fairmiss_stats.report import as_text as text_format
from fairmiss_stats.report.document import Block, Document, Paragraph, Table
from fairmiss_stats.report.figures.drawing import Drawing
from fairmiss_stats.report.figures.ranks import critical_difference
from fairmiss_stats.report.words import counted, joined, number, p_value, significant

Ranking = Mapping[str, Any]


def verdict(ranking: Ranking, blocks: str = "block") -> str:
    if ranking["p_value"] is None:
        return ""
    k, n = len(ranking["methods"]), ranking["n_blocks"]
    tests = f"Friedman's χ²({k - 1}) = {number(ranking['statistic'], 2)}, {p_value(ranking['p_value'])}"
    if ranking["f_p_value"] is not None:
        degrees = f"{k - 1}, {(k - 1) * (n - 1)}"
        tests += f"; Iman-Davenport F({degrees}) = {number(ranking['f_statistic'], 2)}, {p_value(ranking['f_p_value'])}"
    level, critical = ranking["alpha"], number(ranking["critical_difference"], 2)
    tests += f". Nemenyi's critical difference at level {level:g} is {critical}."
    if ranking["p_value"] >= level:
        return f"Over {counted(n, blocks)}, the methods cannot be told apart. {tests}"
    beaten: dict[str, list[str]] = {}
    for pair in ranking["pairs"]:
        if pair["p_value"] < level:
            beaten.setdefault(pair["method_a"], []).append(pair["method_b"])
    wins = "; ".join(f"{winner} beats {joined(losers, most=k)}" for winner, losers in beaten.items())
    found = f": {wins}" if wins else ", though no single pair is clearly apart"
    return f"Over {counted(n, blocks)}, the methods differ{found}. {tests}"


def ranks_table(ranking: Ranking) -> Table:
    rows = [[one["method"], number(one["mean_rank"], 2), significant(one["mean_score"])] for one in ranking["methods"]]
    return Table(["Method", "Mean rank", "Mean score"], rows)


def as_text(ranking: Ranking) -> str:
    blocks: list[Block] = [*map(Paragraph, filter(None, [verdict(ranking), *ranking["notes"]])), ranks_table(ranking)]
    if ranking["p_value"] is None and ranking["intervals"]:
        rows = [
            [row["block"], f"{row['method_a']} less {row['method_b']}"]
            + [significant(row[column]) for column in ("difference", "conf_low", "conf_high")]
            for row in ranking["intervals"]
        ]
        caption = f"{100 * (1 - ranking['alpha']):g}% intervals over folds, with Nadeau and Bengio's correction."
        blocks.append(Table(["Block", "Pair", "Difference", "Low", "High"], rows, caption, align="llr"))
    return text_format.as_text(Document("Ranks", "Rank 1 is the best.", blocks)).replace("χ²", "chi-squared")


def diagram(ranking: Ranking) -> Drawing:
    ranks = {one["method"]: one["mean_rank"] for one in ranking["methods"]}
    return critical_difference(ranks, ranking["cliques"], ranking["critical_difference"])
