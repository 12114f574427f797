"""Selective labels: a decision let only some people show their outcome, as when only the approved can repay."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fairmiss_stats.auditing.facts import SelectiveLabels
from fairmiss_stats.auditing.roles import Table
from fairmiss_stats.data.sample import Sample
from fairmiss_stats.inference.overlap import FEWEST_IN_DENOMINATOR, MOST_WITHOUT_OVERLAP, measure_overlap
from fairmiss_stats.metrics import Role

_ROWS_JUDGED_FIRST = 200


def find_selective_labels(table: Table, sample: Sample) -> SelectiveLabels | None:
    """A column is named only if it accounts for more unseen outcomes than the prediction does."""
    seen, weights = sample.seen(Role.OUTCOME) & sample.counted, sample.design.weights
    if not sample.family.n_classes or seen[sample.counted].all():
        return None
    if table.outcome.follow_up is not None or table.censoring_doubt is not None:
        return None
    predicted, column = unseen_class(sample), None
    shut_out = np.zeros(len(seen), dtype=bool) if predicted is None else sample.prediction == predicted
    for name, rows in _halves(table):
        if weights @ (rows & ~seen) > weights @ (shut_out & ~seen) and _shuts_out(sample, rows):
            column, shut_out = name, rows
    return SelectiveLabels(predicted, column, not seen[shut_out].any()) if shut_out.any() else None


def unseen_class(sample: Sample) -> int | None:
    """The predicted class in which outcomes are all but never seen."""
    return next((each for each in (0, 1) if _shuts_out(sample, sample.prediction == each)), None)


def _halves(table: Table) -> Iterator[tuple[str, np.ndarray]]:
    """The rows at each value of each two-level column that could record a decision."""
    options = table.options
    taken = {options.outcome, options.prediction, options.count, *options.group}
    for name in sorted(set(table.frame.columns) - taken, key=str):
        column = table.frame[name]
        try:
            if column.iloc[:_ROWS_JUDGED_FIRST].nunique() > 2:
                continue
            codes, levels = pd.factorize(column)
        except TypeError:  # Its cells are lists or the like.
            continue
        if len(levels) == 2:
            yield from ((str(name), codes == code) for code in range(2))


def _shuts_out(sample: Sample, rows: np.ndarray) -> bool:
    """Whether overlap fails for these rows, when their chance of a seen outcome is the share of them that have one.

    That must be no accident: at the other rows' rate, they would have shown enough outcomes to estimate from.
    """
    seen, weights = sample.seen(Role.OUTCOME), sample.design.weights
    size, rest = weights @ rows, weights @ ~rows
    if not rest or size * (weights @ (seen & ~rows)) / rest < FEWEST_IN_DENOMINATOR:
        return False
    chances = np.where(rows, weights @ (seen & rows) / size, 1)
    return bool((measure_overlap(sample, sample.counted & ~seen, chances).poor[:, 0] > MOST_WITHOUT_OVERLAP).any())
