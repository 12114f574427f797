"""A ranking, as `Ranking.to_dict` gives it, in words and as a critical difference diagram."""

from collections.abc import Mapping
from typing import Any

from fairmiss_stats.report import as_text as text_format
from fairmiss_stats.report.document import Block, Document, Paragraph, Table
from fairmiss_stats.report.figures.drawing import Drawing
from fairmiss_stats.report.figures.ranks import critical_difference
from fairmiss_stats.report.words import counted, number, p_value, significant

Ranking = Mapping[str, Any]


def verdict(ranking: Ranking, blocks: str = "block") -> str:
    if ranking["p_value"] is None:
        return ""
    k, n = len(ranking["methods"]), ranking["n_blocks"]
    tests = f"Friedman's χ²({k - 1}) = {number(ranking['statistic'], 2)}, {p_value(ranking['p_value'])}"
    if ranking["f_p_value"] is not None:
        degrees = f"{k - 1}, {(k - 1) * (n - 1)}"
        tests += f"; Iman-Davenport F({degrees}) = {number(ranking['f_statistic'], 2)}, {p_value(ranking['f_p_value'])}"
    differ = ranking["p_value"] < ranking["alpha"]
    opening = f"Over {counted(n, blocks)}, the methods {'differ' if differ else 'cannot be told apart'} ({tests})."
    critical = (
        f"Nemenyi's critical difference at level {ranking['alpha']:g} is {number(ranking['critical_difference'], 2)}"
    )
    if not differ:
        return f"{opening} {critical}."
    pairs = [
        f"{pair['method_a']} beats {pair['method_b']}"
        for pair in ranking["pairs"]
        if pair["p_value"] < ranking["alpha"]
    ]
    return f"{opening} {critical}: {'; '.join(pairs) or 'no single pair is that far apart'}."


def ranks_table(ranking: Ranking) -> Table:
    rows = [[one["method"], number(one["mean_rank"], 2), significant(one["mean_score"])] for one in ranking["methods"]]
    return Table(["Method", "Mean rank", "Mean score"], rows)


def as_text(ranking: Ranking) -> str:
    blocks: list[Block] = [ranks_table(ranking), *map(Paragraph, [verdict(ranking), *ranking["notes"]])]
    if ranking["p_value"] is None and ranking["intervals"]:
        rows = [
            [row["block"], f"{row['method_a']} less {row['method_b']}"]
            + [significant(row[column]) for column in ("difference", "conf_low", "conf_high")]
            for row in ranking["intervals"]
        ]
        caption = f"{100 * (1 - ranking['alpha']):g}% intervals over folds, with Nadeau and Bengio's correction."
        blocks.append(Table(["Block", "Pair", "Difference", "Low", "High"], rows, caption, align="llr"))
    return text_format.as_text(Document("Ranks", "Rank 1 is the best.", blocks)).replace("χ²", "chi-squared")


def diagram_file(ranking: Ranking) -> str:
    return f"{diagram(ranking).svg('Critical difference diagram')}\n"


def diagram(ranking: Ranking) -> Drawing:
    ranks = {one["method"]: one["mean_rank"] for one in ranking["methods"]}
    return critical_difference(ranks, ranking["cliques"], ranking["critical_difference"])
