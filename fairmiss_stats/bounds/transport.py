"""Maximum flow from supplies to needs along links of unlimited capacity, by shortest augmenting paths."""

from collections.abc import Sequence
from itertools import pairwise


def transport(
    needs: Sequence[float], supplies: Sequence[float], links: Sequence[Sequence[int]]
) -> tuple[list[float], set[int]]:
    """What is left unmet of each need, and the set of needs that most exceeds all the supplies linked to it.

    `links[i]` are the supplies that need i may draw on. Needs are served in order, and none loses to a later one.
    By Hall's theorem the set is empty exactly when all are met. Whole amounts give whole flows.
    """
    unmet, left = list(needs), list(supplies)
    drawn: list[dict[int, float]] = [{} for _ in left]
    short: set[int] = set()
    for need in range(len(unmet)):
        while unmet[need] > 0:
            path, reached = _shortest_path(need, left, drawn, links, short)
            if not path:
                short.update(reached)
                break
            # Each need on the path takes from its supply what the next need gives up there.
            given_up = [(supply, loser) for (_, supply), (loser, _) in pairwise(path)]
            last = path[-1][1]
            amount = min(unmet[need], left[last], *(drawn[supply][loser] for supply, loser in given_up))
            unmet[need] -= amount
            left[last] -= amount
            for taker, supply in path:
                drawn[supply][taker] = drawn[supply].get(taker, 0) + amount
            for supply, loser in given_up:
                drawn[supply][loser] -= amount
                if drawn[supply][loser] <= 0:
                    del drawn[supply][loser]
    return unmet, short


def _shortest_path(
    start: int, left: list[float], drawn: list[dict[int, float]], links: Sequence[Sequence[int]], short: set[int]
) -> tuple[list[tuple[int, int]], list[int]]:
    """Pairs of (need, supply) from `start` to a supply with some left, or no pairs; and the needs reached."""
    paths: dict[int, list[tuple[int, int]]] = {start: []}
    queue, seen = [start], set()
    for need in queue:
        for supply in links[need]:
            if left[supply] > 0:
                return [*paths[need], (need, supply)], queue
        for supply in links[need]:
            if supply not in seen:
                seen.add(supply)
                path = [*paths[need], (need, supply)]
                for other in drawn[supply]:
                    if other not in paths and other not in short:
                        paths[other] = path
                        queue.append(other)
    return [], queue
