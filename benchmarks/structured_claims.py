"""The figures behind the claims in docs/paper-structured-missingness.md, from a store that holds a finished study.

    python -m benchmarks.structured_claims imputers STORE > benchmarks/results/structured_imputers.txt
    python -m benchmarks.structured_claims interventions STORE > benchmarks/results/structured_interventions.txt

Each figure is a mean over folds and over all that its table does not name. A test takes each data set as one block.
"""

import argparse

import numpy as np

import fairmiss_stats as fm

GAP, F1 = "equalized_odds", "f1"
HIGHEST = 0.7


def latest(view, study, db):
    named = f"SELECT max(run_id) FROM runs WHERE (options ->> 'name') ILIKE '{study} under structured missingness'"
    return fm.query(f"FROM {view} WHERE run_id = ({named})", db)


def show(title, rows, index, columns="metric"):
    print(f"{title}\n{rows.pivot_table('value', index, columns).round(3).to_string()}\n")


def show_ranks(title, rows, methods):
    for metric in (GAP, F1):
        means = rows[rows["metric"] == metric].pivot_table("value", "dataset", methods)
        ranking = fm.rank(means.reset_index(), higher_is_better=metric == F1)
        pairs = ranking.pairs.query("p_value < 0.05")
        print(f"{title}: {metric}. Friedman p = {ranking.p_value:.2g}")
        print(f"  mean ranks {ranking.ranks.round(2).to_dict()}\n  means {means.mean().round(3).to_dict()}")
        print(f"  differing by Nemenyi's test: {list(zip(pairs['method_a'], pairs['method_b'], strict=True))}\n")


def imputers(scores, db):
    rates, corners = ["train_rate", "test_rate"], f"train_rate in (0, {HIGHEST}) and test_rate in (0, {HIGHEST})"
    matched, strong = scores.query("train_rate == test_rate"), scores.query("mechanism == 'ss-mar'")
    show("At matched rates", matched, "mechanism", ["metric", "test_rate"])
    on_adult = matched.query("dataset == 'adult' and mechanism == 'ss-mar' and metric == @GAP")
    show("Adult's gap under ss-mar, at matched rates", on_adult, "imputer", "test_rate")
    holey = scores.query("train_rate + test_rate > 0")
    withheld = holey["mechanism"].str.endswith("mnar")
    show_ranks("With holes, and the group", holey[~withheld], "imputer")
    show_ranks("With holes, and no group", holey[withheld], "imputer")
    show("Under ss-mar", strong, "train_rate", ["metric", "test_rate"])
    show("Under ss-mar, by data set", strong.query(corners), "dataset", ["metric", *rates])
    groups = latest("group_scores", "imputers", db).query("mechanism == 'ss-mar' and metric in ('accuracy', 'tpr')")
    complete = groups.query(f"train_rate == 0 and {corners}")
    show("Under ss-mar, trained complete", complete, ["dataset", "level"], ["metric", "test_rate"])


def interventions(scores, _):
    sides = np.array(["lower", "the same", "higher"])
    scores = scores.assign(test_rate_is=sides[1 + np.sign(scores["test_rate"] - scores["train_rate"]).astype(int)])
    higher = scores.query("test_rate_is == 'higher'")
    show("By the test rate, beside the training rate", scores, "intervention", ["metric", "test_rate_is"])
    show("Where the test rate is the higher", higher, "intervention", ["metric", "imputer"])
    show_ranks("There, the paper's four", higher.query("intervention != 'pattern-thresholds'"), "intervention")
    show_ranks("There, all five", higher, "intervention")


if __name__ == "__main__":
    studies = {"imputers": imputers, "interventions": interventions}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", choices=list(studies))
    parser.add_argument("db")
    args = parser.parse_args()
    studies[args.study](latest("scores", args.study, args.db).query("metric in (@GAP, @F1)"), args.db)
