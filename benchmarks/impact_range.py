"""The range of the impact ratio: agreement with brute force, speed, and how often the high end is exact.

    python -m benchmarks.impact_range [--tables N] [--repeats N]

The excess is that of the divisible high end over the whole one, and can be seen only where the latter is exact.
"""

import argparse
import time
from dataclasses import replace
from itertools import product
from math import prod

import numpy as np

from fairmiss_stats.bounds.impact_range import Applicants, impact_range

SHAPES = [(1,), (2,), (3,), (4,), (2, 2), (2, 3), (2, 2, 2)]


def patterns(shape: tuple[int, ...]) -> np.ndarray:
    """The cells of a cross that are open to a person, for each way to have some attribute unknown."""
    cells = np.array(list(product(*map(range, shape))))
    seen = np.array([each for each in product(*(range(-1, n) for n in shape)) if -1 in each])
    return ((seen[:, None] == cells) | (seen[:, None] < 0)).all(axis=2)


def small_table(rng: np.random.Generator) -> Applicants:
    """Few enough unknown people to enumerate, with empty groups and zero rates."""
    allowed = patterns(SHAPES[rng.integers(len(SHAPES))])
    n_groups = allowed.shape[1]
    known = rng.poisson(rng.choice([0.5, 2, 8, 40]) * rng.uniform(0.1, 1, (n_groups, 3)) * [1, 1, 0])
    known *= rng.random((n_groups, 1)) < rng.choice([0.6, 1, 1])
    loose = np.zeros((len(allowed), 3), dtype=int)
    decisions = rng.choice([2, 3])
    for _ in range(rng.integers(7 if n_groups < 6 else 6)):
        loose[rng.integers(len(allowed)), rng.integers(decisions)] += 1
    if decisions == 3:
        np.add.at(known[:, 2], rng.integers(n_groups, size=rng.integers(3)), 1)
    return Applicants(known, loose, allowed, True)


def close_table(rng: np.random.Generator) -> Applicants:
    """Groups of up to thousands with nearly one rate, and unknown people in few patterns: every person matters."""
    allowed = patterns([(2,), (3,), (2, 2), (2, 3)][rng.integers(4)])
    n_groups = allowed.shape[1]
    sizes = rng.choice([10, 100, 5000]) * rng.uniform(0.2, 1, (n_groups, 1))
    rate = rng.uniform(0.05, 0.95)
    known = np.rint(sizes * [1 - rate, rate, 0]).astype(int)
    loose = np.zeros((len(allowed), 3), dtype=int)
    for _ in range(3):
        loose[rng.integers(len(allowed)), rng.integers(3)] += rng.integers({2: 14, 3: 6, 4: 5, 6: 4}[n_groups])
    return Applicants(known, loose, allowed, True)


def brute_force(applicants: Applicants) -> tuple[np.ndarray, np.ndarray]:
    """The ends over every table that the unknown people can make, adding one person at a time."""
    n_groups = len(applicants.known)
    people = [([group], [0, 1]) for group in range(n_groups) for _ in range(applicants.known[group, 2])]
    for allowed, counts in zip(applicants.allowed, applicants.loose, strict=True):
        for decisions, count in zip([[0], [1], [0, 1]], counts, strict=True):
            people += [(np.flatnonzero(allowed), decisions)] * count
    tables = {tuple(applicants.known[:, :2].ravel().tolist())}
    for groups, decisions in people:
        cells = [2 * group + decision for group in groups for decision in decisions]
        tables = {(*table[:cell], table[cell] + 1, *table[cell + 1 :]) for table in tables for cell in cells}
    counts = np.array(list(tables)).reshape(-1, n_groups, 2)
    with np.errstate(divide="ignore", invalid="ignore"):
        rates = counts[:, :, 1] / counts.sum(axis=2)
        ratios = rates / np.fmax.reduce(rates, axis=1, keepdims=True)
    return np.fmin.reduce(ratios), np.fmax.reduce(ratios)


def agrees(applicants: Applicants) -> bool:
    """Whether both ends of every group with somebody known are exact, and those of brute force."""
    shown = applicants.known.any(axis=1)
    *ends, exact = impact_range(applicants)
    truth = np.array(brute_force(applicants))
    return exact.all() and np.allclose(np.array(ends)[:, shown], truth[:, shown], rtol=1e-12, atol=0, equal_nan=True)


def hiring_table(
    rng: np.random.Generator, shape: tuple[int, ...], people: int, unknown: float, undecided: float = 0
) -> Applicants:
    """Unequal groups and rates. Of the `unknown` share, `undecided` lack the decision too."""
    allowed = patterns(shape)
    shares = rng.dirichlet(np.full(prod(shape), 2))
    rates = rng.uniform(0.15, 0.45, len(shares))
    cells = shares[:, None] * np.column_stack([1 - rates, rates, 0 * rates])
    known = rng.multinomial(round(people * (1 - unknown)), cells.ravel()).reshape(-1, 3)
    cells = np.outer(allowed @ shares, [0.7 * (1 - undecided), 0.3 * (1 - undecided), undecided])
    loose = rng.multinomial(round(people * unknown), cells.ravel() / cells.sum()).reshape(-1, 3)
    return Applicants(known, loose, allowed, True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=5000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    rng = np.random.default_rng(0)
    agreed = sum(agrees((close_table if i % 4 == 3 else small_table)(rng)) for i in range(arguments.tables))
    print(f"Equal to brute force on {agreed:,} of {arguments.tables:,} tables\n")
    print("| Groups | People | Unknown | Of those, undecided | Exact | Most excess if divisible | Most CPU seconds |")
    print("| --- " * 7 + "|")
    sizes = [*product([(7,), (2, 7)], [500, 5000, 50_000, 10**6]), ((500,), 10**6), ((10, 20), 10**6)]
    for (shape, people), (unknown, undecided) in product(sizes, [(0.03, 0), (0.2, 0), (0.2, 0.5), (0.2, 1)]):
        exact, excess, seconds = [], [], []
        for _ in range(arguments.repeats):
            applicants = hiring_table(rng, shape, people, unknown, undecided)
            start = time.process_time()
            _, high, settled = impact_range(applicants)
            seconds.append(time.process_time() - start)
            exact.append(settled)
            excess.append(np.nanmax(impact_range(replace(applicants, whole=False))[1] / high - 1))
        groups = " x ".join(map(str, shape))
        shares = f"{unknown:.0%} | {undecided:.0%} | {np.mean(exact):.0%}"
        print(f"| {groups} | {people:,} | {shares} | {max(0, *excess):.0e} | {max(seconds):.2f} |", flush=True)


if __name__ == "__main__":
    main()
