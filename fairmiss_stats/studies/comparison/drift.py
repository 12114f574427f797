"""Each intervention's mean score at each pair of a training rate and a test rate."""

import pandas as pd

_PLACE = ["train_rate", "test_rate"]


def drift(scores: pd.DataFrame, metric: str) -> dict[str, pd.DataFrame]:
    """For each mechanism, pairs of rates x interventions, from a comparison's table `scores`.

    As in the standings, a setting counts only if every intervention has a score there, and data sets count equally.
    """
    means = {}
    for mechanism, rows in scores[scores["metric"] == metric].groupby("mechanism", sort=False):
        settings = [*_PLACE, "dataset", "fold", "imputer", "learner"]
        table = rows.pivot(index=settings, columns="intervention", values="value")[rows["intervention"].unique()]
        table = table.dropna(axis="columns", how="all").dropna()
        if not table.empty:
            for kept in (["dataset", "fold"], ["dataset"], []):
                table = table.groupby([*_PLACE, *kept]).mean()
            means[str(mechanism)] = table
    return means
