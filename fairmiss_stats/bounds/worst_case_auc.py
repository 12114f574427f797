"""The range of one group's AUC over every way to fill the unknown outcomes, scores and groups.

Let the rows weigh W in all and the positives P, and let r be a row's weighted midrank less W / 2. Then

    AUC = 1/2 + (sum of w r over the positives) / (P (W - P))                  (Mann and Whitney 1947)

Ranks do not depend on outcomes. Of two unknown rows, the one with the higher score gains more per unit of weight by
being positive, so at the largest AUC the unknown positives lie above a cut, whatever the weights, and a scan finds it.
A row without a score goes to the top of the scale if it is positive, and to the bottom if not. The least AUC is 1 less
the largest with the scores reversed.

The best filling may part rows with equal scores, or rows with neither score nor outcome. With weights that is a
subset-sum problem, so any share of their weight is allowed, and the bound is not exact if it takes one.
"""

import numpy as np

_NEGATIVE, _POSITIVE, _UNKNOWN = range(3)


def auc_range(
    scores: np.ndarray,
    outcome: np.ndarray,
    weights: np.ndarray,
    optional: np.ndarray,
    limits: tuple[float, float],
    whole: bool,
) -> tuple[float, float, bool]:
    """The least and greatest AUC, and whether fillings reach both. NaN where no filling has both outcomes.

    `optional` rows may be in the group or not. A score lies within its `limits`. `whole` weights count people.
    """
    if len(scores) == 0:
        return np.nan, np.nan, True
    scored = ~np.isnan(scores)
    levels, places = np.unique(np.append(scores[scored], limits), return_inverse=True)
    kinds = 3 * optional + np.nan_to_num(outcome, nan=_UNKNOWN).astype(np.intp)
    cells = kinds[scored] * len(levels) + places[:-2]
    masses = np.bincount(cells, weights[scored], 6 * len(levels)).astype(float).reshape(2, 3, -1)
    unscored = np.bincount(kinds[~scored], weights[~scored], 6).reshape(2, 3)
    unit = 1.0 if whole else float(weights.min())
    unknown = kinds[scored] == _UNKNOWN
    tied = np.bincount(places[:-2][unknown], weights[scored][unknown] if whole else None, len(levels)) > 1

    def least(masses: np.ndarray, tied: np.ndarray) -> tuple[float, bool]:
        if not optional.any():
            return _least_discordance(masses[0], tied, unscored[0], unit, whole)
        # No optional row helps more than one beyond the ends of the scale. Either bound can be the tighter.
        masses, anywhere = np.pad(masses, ((0, 0), (0, 0), (1, 1))), unscored.sum(axis=0)
        beyond, _ = _least_discordance(masses[0], np.pad(tied, 1), anywhere + masses[1].sum(axis=1), unit, whole)
        return max(beyond, _least_against_known(masses, anywhere)), False

    (low, low_exact), (discordance, high_exact) = least(masses[..., ::-1], tied[::-1]), least(masses, tied)
    if np.isinf(low + discordance):
        return np.nan, np.nan, True
    return float(np.clip(low, 0, 1)), float(np.clip(1 - discordance, 0, 1)), low_exact and high_exact


def centred_ranks(masses: np.ndarray) -> np.ndarray:
    """Of distinct scores in order."""
    return np.cumsum(masses) - (masses + masses.sum()) / 2


def least_per_pair(
    starts: np.ndarray,
    stops: np.ndarray,
    values: np.ndarray,
    slopes: np.ndarray,
    total: float,
    unit: float,
    whole: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """On each segment of P, the minimum of (value + slope (P - start)) / (P (total - P)), and the P that gives it.
    Each class holds at least a `unit`; the minimum is infinite on a segment where it cannot.

    With a and c the numerator at 0 and at the total, this is (a / P + c / (total - P)) / total. It has a minimum
    inside only if both are positive, where P : total - P is sqrt(a) : sqrt(c).
    """
    low, high = np.maximum(np.minimum(starts, stops), unit), np.minimum(np.maximum(starts, stops), total - unit)
    first, last = (np.sqrt(np.maximum(values + slopes * (end - starts), 0)) for end in (0, total))
    stationary = total * first / np.maximum(first + last, 1e-300)
    # Where neither is positive the stationary point is 0, which tries the low end.
    sizes = np.clip([high, *((np.floor(stationary), np.ceil(stationary)) if whole else (stationary,))], low, high)
    found = np.full(sizes.shape, np.inf)
    np.divide(values + slopes * (sizes - starts), sizes * (total - sizes), out=found, where=low <= high + 1e-6 * unit)
    best = found.argmin(axis=0), np.arange(len(starts))
    return found[best], sizes[best]


def _least_discordance(
    masses: np.ndarray, tied: np.ndarray, unscored: np.ndarray, unit: float, whole: bool
) -> tuple[float, bool]:
    """1 less the largest AUC. `masses` are outcomes x distinct scores, from one end of the scale to the other.
    A cut can part the unknown outcomes at a score that is `tied`.

    There are two choices: the cut, and how much of the `blank` weight, which has neither score nor outcome, is
    positive. At a given P the discordant pairs are concave between two cuts, so one choice at most is not at an end.
    """
    total, blank, cuts = masses.sum() + unscored.sum(), unscored[_UNKNOWN], np.flatnonzero(masses[_UNKNOWN])[::-1]
    steps, parted = masses[_UNKNOWN, cuts], np.flatnonzero(tied[cuts])
    least, reached, paths = np.inf, np.inf, []
    for blank_positive in {0.0, blank}:
        placed = masses.copy()
        placed[_NEGATIVE, 0] += unscored[_NEGATIVE] + blank - blank_positive
        placed[_POSITIVE, -1] += unscored[_POSITIVE] + blank_positive
        ranks = centred_ranks(placed.sum(axis=0))
        sizes = np.cumsum(np.append(placed[_POSITIVE].sum(), steps))
        sums = np.cumsum(np.append(placed[_POSITIVE] @ ranks, steps * ranks[cuts]))
        runs = sizes[parted], sizes[parted + 1], -sums[parted], -ranks[cuts[parted]]
        least = min(least, 0.5 + least_per_pair(*runs, total, unit, whole)[0].min(initial=np.inf))
        pairs, defined = sizes * (total - sizes), np.minimum(sizes, total - sizes) > unit / 2
        reached = min(reached, np.min(0.5 - sums[defined] / pairs[defined], initial=np.inf))
        paths.append((sizes, pairs / 2 - sums))
    if blank:
        (starts, first), (stops, last) = paths
        slopes = (last - first) / (stops - starts)
        least = min(least, least_per_pair(starts, stops, first, slopes, total, unit, whole)[0].min())
    return min(least, reached), whole or reached <= least + 1e-12


def _least_against_known(masses: np.ndarray, unscored: np.ndarray) -> float:
    """A lower bound on the discordance that counts only pairs with a fully known row. Any other row may join each
    class that it could be in. Positives join from the top and negatives from the bottom, each while it lowers the
    share of discordant pairs. `masses` are (certain, optional) x outcomes x scores, and empty at both ends."""
    negative, positive = masses[0, :_UNKNOWN]
    joining = masses[1, :_UNKNOWN] + masses[:, _UNKNOWN].sum(axis=0)
    joining[[_NEGATIVE, _POSITIVE], [0, -1]] += unscored[:_UNKNOWN] + unscored[_UNKNOWN]
    above, below = negative.sum() - np.cumsum(negative) + negative / 2, np.cumsum(positive) - positive / 2

    def joined(size: float, steps: np.ndarray, costs: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        steps, costs = steps[steps > 0], costs[steps > 0]
        return np.cumsum(np.append(size, steps)), np.cumsum(np.append(0, steps * costs)), costs

    positives, discordant, _ = joined(positive.sum(), joining[_POSITIVE, ::-1], above[::-1])
    negatives, added, costs = joined(negative.sum(), joining[_NEGATIVE], below)
    discordant += positive @ above
    taken = np.searchsorted(costs * negatives[:-1] - added[:-1], discordant + 1e-12 * positives * negatives[-1])
    pairs = positives * negatives[taken]
    return float(np.min((discordant + added[taken])[pairs > 0] / pairs[pairs > 0], initial=np.inf))
