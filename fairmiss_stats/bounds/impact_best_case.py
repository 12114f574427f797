"""The highest impact ratio of one group: the maximum of r(x) / t, where t is the highest rate among its rivals.

A person of unknown group and decision helps either way: selected in the group, or rejected in a rival. The group
takes x of them, which gives it the rate r(x). Placing everybody else is a flow problem, so by Hall's theorem
divisible people can hold every rival to t exactly when, for each set H of rivals,

    t >= selected(H) / size(H)

where H counts the selected who can go nowhere else, and all the rejected who can reach it and are not among the x.
Cutting planes find the few sets that bind. That optimum is an outer bound for whole people. Rounding it gives a
rival at most one more selected and one fewer rejected, so its relative excess is at most about 1 / (the fewest
selected in a rival) + 1 / (the group's own selected).

For whole people, branch and bound on t asks for the greatest x at each threshold. That is still a flow if no
selected person is left to place, as with one attribute, and otherwise an integer programme.
"""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import combinations
from math import floor, inf, sqrt

import numpy as np

from fairmiss_stats.bounds.transport import transport

# Budgets count work and never time, so that a table has one result. Each is shared among the groups.
_FLOW_WORK = 3_000_000  # links visited
_PROGRAMME_WORK = 30_000  # nodes of branch and bound
_NODES_TO_START = 50  # what a programme costs before its first branch
# Past these numbers of people, products of counts overflow 64 bits, or one person is lost in the solver's tolerance.
_MOST_FOR_FLOWS = 2_000_000_000
_MOST_FOR_PROGRAMMES = 100_000
_MOST_RIVALS_FOR_PROGRAMMES = 50
_INFEASIBLE = 2  # a status of scipy.optimize.milp


@dataclass(frozen=True)
class Contest:
    """One group against the others, its rivals."""

    selected: float
    rejected: float
    rival_selected: np.ndarray
    rival_size: np.ndarray
    allowed: np.ndarray  # patterns x rivals
    loose_selected: np.ndarray  # by pattern: must join a rival
    loose_rejected: np.ndarray
    contested: np.ndarray  # by pattern: selected in the group, or rejected in a rival

    @cached_property
    def most_taken(self) -> float:
        return float(self.contested.sum())

    @cached_property
    def largest_rival(self) -> int:
        """The most people that any rival can come to hold."""
        loose = self.loose_selected + self.loose_rejected + self.contested
        return int((self.rival_size + loose @ self.allowed).max())

    def rate(self, taken: float) -> float:
        return (self.selected + taken) / (self.selected + self.rejected + taken)


@dataclass(frozen=True)
class _Network:
    """Rivals open to the same patterns are of one kind, and share their nodes.

    Needs: each kind's rivals above the threshold, each pattern's selected, and last the group.
    Supplies: each pattern's rejected, each pattern's contested, and each kind's room below the threshold.
    """

    kind: np.ndarray
    n_kinds: int
    links: list[list[int]]

    @classmethod
    def of(cls, contest: Contest) -> _Network:
        numbers: dict[bytes, int] = {}
        kind = np.array([numbers.setdefault(column.tobytes(), len(numbers)) for column in contest.allowed.T])
        allowed = contest.allowed[:, np.unique(kind, return_index=True)[1]]
        overlap = allowed @ allowed.T
        held = np.concatenate([contest.loose_rejected, contest.contested]) > 0
        links = [np.flatnonzero(row) for row in np.hstack([allowed.T, allowed.T]) & held]
        links += [np.flatnonzero(row) for row in np.hstack([np.hstack([overlap, overlap]) & held, allowed])]
        links.append(len(allowed) + np.flatnonzero(contest.contested))
        return cls(kind, len(numbers), [each.tolist() for each in links])

    def pooled(self, amounts: np.ndarray) -> list[float]:
        """The positive amounts, summed by kind."""
        return np.bincount(self.kind, np.maximum(amounts, 0), self.n_kinds).tolist()


@dataclass(frozen=True)
class _Cut:
    """t >= selected / (size + slope * the contested people whom the group leaves)."""

    selected: float
    size: float
    slope: int


class _Unsettled(Exception):
    """The search for whole people ran out of its budget."""


# From a threshold to the most that the group can take and the rivals' highest rate then; None if it cannot be held.
_Placer = Callable[[Fraction], tuple[int, Fraction] | None]


def best_case(contest: Contest, whole: bool) -> tuple[float, bool]:
    """The highest ratio, and whether it is exact. If not, it is that of divisible people, which is no lower."""
    if not contest.rival_selected.any() and not contest.loose_selected.any():
        return 1.0, True
    network = _Network.of(contest)
    taken, threshold, least = _divisible_optimum(contest, network)
    bound = min(contest.rate(taken) / threshold, 1.0)
    if not whole or (bound == 1.0 and _leads_after_rounding(contest, network, floor(taken))):
        return bound, True
    try:
        placer = _by_programme(contest) if contest.loose_selected.any() else _by_flow(contest, network)
        return _whole_optimum(contest, placer, threshold, least), True
    except _Unsettled:
        return bound, False


def _overfull(contest: Contest, network: _Network, taken: float, threshold: float, margin: float = 0) -> np.ndarray:
    """The set of rivals that most exceeds the threshold, as a mask: empty if all can stay `margin` people under it."""
    excess = contest.rival_selected - threshold * contest.rival_size + margin
    needs = [*network.pooled(excess), *((1 - threshold) * contest.loose_selected).tolist(), threshold * taken]
    rejected = threshold * np.concatenate([contest.loose_rejected, contest.contested])
    short = np.zeros(len(needs), dtype=bool)
    short[list(transport(needs, rejected.tolist() + network.pooled(-excess), network.links)[1])] = True
    return (short[network.kind] & (excess > 0)) | contest.allowed[short[network.n_kinds : -1]].any(axis=0)


def _leads_after_rounding(contest: Contest, network: _Network, taken: int) -> bool:
    """Whether whole people surely leave no rival above the group.

    A flow can be rounded so that each total moves by under 1, which adds under (1 - t) + t to a rival's excess.
    """
    return not _overfull(contest, network, taken, contest.rate(taken), margin=1).any()


def _divisible_optimum(contest: Contest, network: _Network) -> tuple[float, float, float]:
    """The best x and t, and a floor under t at any x: the best under the cuts so far, until no set forbids it."""
    cuts = _cuts(contest, np.ones(len(contest.rival_size), dtype=bool))
    while True:
        taken = max(_turning_points(contest, cuts), key=lambda x: contest.rate(x) / _threshold(contest, cuts, x))
        threshold = _threshold(contest, cuts, taken)
        found = _cuts(contest, _overfull(contest, network, taken, threshold))
        if _threshold(contest, found, taken) <= threshold:
            return taken, threshold, _threshold(contest, cuts, 0)
        cuts += found


def _cuts(contest: Contest, rivals: np.ndarray) -> list[_Cut]:
    """Hall's condition for a set of rivals: with the contested who can reach it, and with all that are not taken."""
    inside = ~contest.allowed[:, ~rivals].any(axis=1)
    reaching = contest.allowed[:, rivals].any(axis=1)
    trapped = contest.loose_selected[inside].sum()
    selected = float(contest.rival_selected[rivals].sum() + trapped)
    size = float(contest.rival_size[rivals].sum() + trapped + contest.loose_rejected[reaching].sum())
    if selected == 0:
        return []
    return [_Cut(selected, size + float(contest.contested[reaching].sum()), 0), _Cut(selected, size, 1)]


def _threshold(contest: Contest, cuts: list[_Cut], taken: float) -> float:
    left = contest.most_taken - taken
    return max((cut.selected / (cut.size + cut.slope * left) for cut in cuts), default=0.0)


def _turning_points(contest: Contest, cuts: list[_Cut]) -> list[float]:
    """Each x at which the ratio can peak: the ends, the peak under one cut, and where two cuts cross."""
    most, size = contest.most_taken, contest.selected + contest.rejected
    if most == 0:
        return [0.0]
    points = [sqrt(contest.rejected * (cut.size + most + size)) - size for cut in cuts if cut.slope]
    for one, other in combinations(cuts, 2):
        if closing := one.selected * other.slope - other.selected * one.slope:
            points.append(most - (other.selected * one.size - one.selected * other.size) / closing)
    return [0.0, most, *(x for x in points if 0 < x < most)]


def _whole_optimum(contest: Contest, place: _Placer, start: float, least: float) -> float:
    """Branch and bound on the rivals' highest rate, in exact fractions.

    For divisible people that rate is `start` at the optimum, and never under `least`.
    """
    selected, size = int(contest.selected), int(contest.selected + contest.rejected)
    largest, most = contest.largest_rival, int(contest.most_taken)

    def rate(taken: int) -> Fraction:
        return Fraction(selected + taken, size + taken)

    # A good first assignment lies just above the divisible optimum. At a threshold of 1 there is always one.
    step = 2 / largest
    while True:
        first = place(min(_fraction_below(Fraction(start + step), largest), Fraction(1)))
        if first is not None and rate(first[0]) > 0:
            break
        step *= 4
    best = rate(first[0]) / first[1]
    # Each entry: thresholds from `low` up to but not including `high`, at which the group takes at most `taken`.
    pending = [(Fraction(least * (1 - 1e-12)), Fraction(2), most)]
    while pending and best < 1.0:
        low, high, taken = pending.pop()
        high = min(high, rate(taken) / best)
        if high <= low or (threshold := _fraction_below(high, largest)) < low:
            continue
        placed = place(min(threshold, Fraction(1))) if threshold > 0 else None
        if placed is not None:
            taken, highest = placed
            best = max(best, rate(taken) / highest)
            high = rate(taken) / best
            middle = (low + high) / 2
            if low < high:
                pending += [(middle, high, taken), (low, middle, taken)]
    return min(float(best), 1.0)


def _fraction_below(value: Fraction, largest: int) -> Fraction:
    """The greatest rate under `value` that a group of at most `largest` people can have."""
    nearest = value.limit_denominator(largest)
    if nearest < value:
        return nearest
    # Neighbours c/d < a/b in a Farey sequence have a d - b c = 1.
    a, b = nearest.numerator, nearest.denominator
    d = largest - (largest - pow(a, -1, b)) % b
    return Fraction((a * d - 1) // b, d)


def _highest_rate(selected: np.ndarray, size: np.ndarray) -> Fraction:
    top = np.argmax(selected / np.maximum(size, 1))
    return Fraction(int(selected[top]), int(size[top]))


def _by_flow(contest: Contest, network: _Network) -> _Placer:
    """With no selected to place, each rival needs a known number of the rejected, and the group takes the rest."""
    if contest.largest_rival > _MOST_FOR_FLOWS:
        raise _Unsettled
    selected, size = contest.rival_selected.astype(np.int64), contest.rival_size.astype(np.int64)
    supplies = [*contest.loose_rejected.tolist(), *contest.contested.tolist()]
    links = [*network.links[: network.n_kinds], network.links[-1]]
    calls = _FLOW_WORK // (len(size) * sum(len(each) + 10 for each in links))

    def place(threshold: Fraction) -> tuple[int, Fraction] | None:
        nonlocal calls
        calls -= 1
        if calls < 0:
            raise _Unsettled
        filled = np.maximum(size, -(-selected * threshold.denominator // threshold.numerator))
        unmet, _ = transport([*network.pooled(filled - size), contest.most_taken], supplies, links)
        if any(unmet[:-1]):
            return None
        return int(contest.most_taken - unmet[-1]), _highest_rate(selected, filled)

    return place


def _by_programme(contest: Contest) -> _Placer:
    """The integers are each rival's gain of selected and of rejected, and x: whole totals have whole flows."""
    n_patterns, n_rivals = contest.allowed.shape
    sources = np.concatenate([contest.loose_selected, contest.loose_rejected, contest.contested])
    if contest.rival_size.sum() + sources.sum() > _MOST_FOR_PROGRAMMES or n_rivals > _MOST_RIVALS_FOR_PROGRAMMES:
        raise _Unsettled
    from scipy.optimize import LinearConstraint, milp

    # Each source flows into the totals that are open to it.
    n_totals = 2 * n_rivals + 1
    routes = np.zeros((len(sources), n_totals), dtype=bool)
    routes[:n_patterns, :n_rivals] = contest.allowed
    routes[n_patterns:, n_rivals:-1] = np.vstack([contest.allowed, contest.allowed])
    routes[2 * n_patterns :, -1] = True
    source, destination = np.nonzero(routes & (sources > 0)[:, None])
    variables = np.eye(n_totals + len(source))
    totals, flows = variables[:n_totals], variables[n_totals:]
    # All the selected must be placed. The rejected who are left over harm nobody.
    least = np.concatenate([contest.loose_selected, np.zeros(2 * n_patterns)])
    balance = [
        LinearConstraint(np.eye(len(sources))[:, source] @ flows, least, sources),
        LinearConstraint(np.eye(n_totals)[:, destination] @ flows - totals, 0, 0),
    ]
    nodes = _PROGRAMME_WORK // max(n_rivals, 10)

    def place(threshold: Fraction) -> tuple[int, Fraction] | None:
        nonlocal nodes
        nodes -= _NODES_TO_START
        if nodes <= 0:
            raise _Unsettled
        p, q = threshold.numerator, threshold.denominator
        room = p * contest.rival_size - q * contest.rival_selected
        held = LinearConstraint((q - p) * totals[:n_rivals] - p * totals[n_rivals:-1], -inf, room)
        result = milp(
            -totals[-1],
            integrality=totals.sum(axis=0),
            constraints=[*balance, held],
            # Presolving is slower here, and can make HiGHS print as it repairs a solution.
            options={"node_limit": nodes, "mip_rel_gap": 0, "presolve": False},
        )
        nodes -= result.mip_node_count or 0
        if result.status == _INFEASIBLE:
            return None
        if not result.success:
            raise _Unsettled
        gains = np.rint(result.x[:n_totals])
        gained_selected, gained_rejected = gains[:n_rivals], gains[n_rivals:-1]
        highest = _highest_rate(
            contest.rival_selected + gained_selected, contest.rival_size + gained_selected + gained_rejected
        )
        if highest > threshold:
            raise _Unsettled
        return int(gains[-1]), highest

    return place
