"""`rank`: Friedman's and Nemenyi's tests on any table of scores."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
import pandas as pd

from fairmiss_stats.api.results import Result
from fairmiss_stats.api.sources import open_data
from fairmiss_stats.base.errors import FairmissError, listed, require_known
from fairmiss_stats.base.files import write_text
from fairmiss_stats.base.validation import Number, checked
from fairmiss_stats.data.names import folded
from fairmiss_stats.inference.ranking import Ranking, mean_interval, rank_blocks
from fairmiss_stats.inference.score_table import full_blocks, long_scores
from fairmiss_stats.reading.mixed import require_plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_INTERVALS = ["block", "method_a", "method_b", "difference", "conf_low", "conf_high"]
_GAP = "equalized_odds"


@dataclass(frozen=True, eq=False, repr=False)
class RankResult(Ranking):
    """`intervals` holds each pair's difference within each block, where the scores have folds."""

    intervals: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=_INTERVALS))
    input_file: Path | None = None

    def to_dict(self) -> dict[str, Any]:
        intervals = self.intervals.astype(dict.fromkeys(_INTERVALS[:3], str)).to_json(
            orient="records", double_precision=15
        )
        return super().to_dict() | {"intervals": json.loads(intervals)}

    def to_json(self, path: str | Path | None = None) -> str:
        return self._written(json.dumps(self.to_dict(), indent=2) + "\n", path)

    def to_svg(self, path: str | Path | None = None) -> str:
        """The critical difference diagram."""
        from fairmiss_stats.report.ranking import diagram

        return self._written(f"{diagram(self.to_dict()).svg('Critical difference diagram')}\n", path)

    def plot(self) -> Figure:
        """The critical difference diagram, to alter or to save.

        Returns
        -------
        matplotlib.figure.Figure
            A new figure, which pyplot does not manage.
        """
        from fairmiss_stats.report.ranking import diagram

        return diagram(self.to_dict()).figure()

    def __repr__(self) -> str:
        from fairmiss_stats.report.ranking import as_text

        return as_text(self.to_dict())

    def _written(self, text: str, path: str | Path | None) -> str:
        if path is not None:
            write_text(path, text, inputs=[self.input_file])
        return text


def rank(
    scores: Any,
    block: Any = None,
    method: Any = None,
    score: Any = None,
    higher_is_better: bool | None = None,
    alpha: float = 0.05,
    *,
    fold: Any = None,
    where: str | None = None,
    db: str | Path | None = None,
    drop_incomplete: bool = False,
    encoding: str | None = None,
    skip: int | str | None = None,
    names: Sequence[str] | None = None,
) -> RankResult:
    """Rank methods within blocks, such as data sets, and test whether they differ by Friedman's and Nemenyi's tests.

    Parameters
    ----------
    scores : DataFrame, ndarray, Comparison, str or Path
        Anything that `read` takes: long, with a column of methods and one of scores, or wide, with a column for each
        method. Several scores of a method in one block are averaged first. A matrix is wide, with a row for each block.
        Of a comparison, the `standings` are ranked over its data sets.
    block, method : column or list of columns, optional
        What names a block, and in a long table a method.
    score : column, optional
        In a long table, the scores. For a comparison, "equalized_odds" (the default), "f1" or "accuracy".
    higher_is_better : bool, optional
        Which score ranks first. By default the highest, but of a comparison's equalized odds the lowest.
    alpha : float, default 0.05
        The level of the tests.
    fold : column, optional
        By default a column of that name. With folds, each pair also gets a corrected interval in each block.
    where, db, encoding, skip, names : optional
        How to read `scores`, as in `read`.
    drop_incomplete : bool, default False
        Leave out the blocks that lack a score. Otherwise such a block is an error.

    Returns
    -------
    RankResult
        With `ranks`, `p_value`, `critical_difference`, `pairs` and `intervals`, and the methods `to_json` and `to_svg`.

    Examples
    --------
    >>> import pandas as pd
    >>> import fairmiss_stats as fm
    >>> scores = pd.DataFrame({"dataset": ["a", "b", "c"], "knn": [0.7, 0.5, 0.6], "mice": [0.8, 0.6, 0.5]})
    >>> fm.rank(scores).ranks.round(2).to_dict()
    {'mice': 1.33, 'knn': 1.67}
    """
    alpha = checked(Annotated[float, Number(gt=0, lt=1, example="0.05")], alpha, "--alpha")
    if isinstance(scores, Result):
        if any(role is not None for role in (block, method, fold)):
            raise FairmissError("A comparison is ranked by data set and method. Leave out --block, --method, --fold.")
        score = _GAP if score is None else score
        scores, block, method, where = _standings(scores, score, where), "dataset", "method", None
        higher_is_better = score != _GAP if higher_is_better is None else higher_is_better
    elif isinstance(scores, np.ndarray) and scores.ndim == 2:
        scores, block = pd.DataFrame(scores).rename(columns=str).reset_index(names="block"), "block"
    higher_is_better = True if higher_is_better is None else higher_is_better
    source = open_data(scores, db=db, where=where, encoding=encoding, skip=skip, names=names)
    # A method's column with a word among its scores would pass for a column of labels.
    labels = {folded(name) for role in (block, method, fold) for name in _names(role)}
    candidates = [name for name in source.frame if folded(name) not in labels]
    scored = {folded(name) for name in _names(score)}
    require_plain(source.frame, [name for name in candidates if score is None or folded(name) in scored])
    if fold is None and "fold" in source.frame.columns and not any("fold" in _names(one) for one in (block, method)):
        fold = "fold"
    long, notes = full_blocks(long_scores(source.frame, block, method, score, fold), drop_incomplete=drop_incomplete)
    means = long.groupby(["block", "fold", "method"], sort=False)["score"].mean()
    # In pandas 3.0, unstack(sort=False) puts scores under the wrong labels.
    by_fold = means.unstack().reindex(means.index.droplevel("method").unique(), columns=means.index.unique("method"))
    ranking = rank_blocks(by_fold.groupby("block").mean(), higher_is_better=higher_is_better, alpha=alpha)
    intervals = [
        (name, a, b, *mean_interval((folds[a] - folds[b]).to_numpy(), alpha, n_folds=len(folds)))
        for name, folds in by_fold.groupby("block", sort=False)
        if len(folds) > 1
        for a, b in combinations(ranking.ranks.index, 2)
    ]
    ranking = replace(ranking, notes=(*source.notes, *notes, *ranking.notes))
    return RankResult(**vars(ranking), intervals=pd.DataFrame(intervals, columns=_INTERVALS), input_file=source.path)


def _standings(result: Result, metric: str, where: str | None) -> pd.DataFrame:
    """One score for each data set and method: a second scope would hold the same data sets again."""
    if result.run.kind != "comparison":
        raise FairmissError(f"This {result.run.kind} has no methods to rank. Give a comparison, or a table of scores.")
    standings = result.table("standings").dropna(subset="dataset")
    require_known("score of a comparison called", [metric], standings["metric"].unique().tolist())
    standings = open_data(standings[standings["metric"] == metric], where=where).frame
    if len(scopes := standings["scope"].unique()) > 1:
        raise FairmissError(
            f"The comparison has the scopes {listed(scopes)}. Keep one, as with --where \"scope = '{scopes[0]}'\"."
        )
    return standings[["dataset", "method", "value"]].rename(columns={"value": metric})


def _names(columns: Any) -> list[Any]:
    return list(columns) if pd.api.types.is_list_like(columns) else [columns]
