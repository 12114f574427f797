"""The compiled forest behind `MissForestImputer`: trees on features that are binned into bytes.

A node is a row of integers: its feature (-1 in a leaf), then either its left child (the right one is next) or the span
of its sampled rows. A number goes left up to a threshold bin, and a category if its bit is set, as `rules` says.
"""

import numpy as np
from numba import njit

from fairmiss_stats.imputers.bins import NUMBER_BINS
from fairmiss_stats.imputers.compiling import compiled

_BATCH = 16


@compiled
def grow_tree(
    bins: np.ndarray,
    coded: np.ndarray,
    values: np.ndarray,
    slots: np.ndarray,
    n_slots: int,
    tries: int,
    min_leaf: int,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Nodes, rules, and the sampled rows in leaf order. `bins` holds a feature in each row.

    Row i adds `values[i]` to sum `slots[i]`, and a split maximises the squared sums over the counts. With one slot
    that is least squares; with a slot for each class and values of 1, it is Gini's index.
    """
    n_features, n_rows = bins.shape
    rows, spare = np.arange(n_rows, dtype=np.uint32), np.empty(n_rows, dtype=np.uint32)
    nodes, rules = np.empty((2 * n_rows, 3), dtype=np.int32), np.zeros(2 * n_rows, dtype=np.int64)
    features = np.arange(n_features)
    sums, counts = np.zeros((NUMBER_BINS, n_slots)), np.zeros(NUMBER_BINS, dtype=np.int32)
    present, keys = np.empty(NUMBER_BINS + 1, dtype=np.uint8), np.empty(NUMBER_BINS)
    totals, left_sums, live = np.zeros(n_slots), np.zeros(n_slots), np.empty(n_slots + 1, dtype=np.uint8)
    nodes[0], n_nodes, node = (-1, 0, n_rows), 1, -1
    while node + 1 < n_nodes:
        node += 1
        start, stop = np.uint32(nodes[node, 1]), np.uint32(nodes[node, 2])
        size = nodes[node, 2] - nodes[node, 1]
        if size < 3 * min_leaf:
            continue
        mixed = False
        for slot in range(n_slots):
            totals[slot] = 0
        for i in range(start, stop):
            totals[slots[rows[i]]] += values[rows[i]]
            mixed |= (slots[rows[i]] != slots[rows[start]]) | (values[rows[i]] != values[rows[start]])
        if not mixed:
            continue
        n_live = 0
        for slot in range(n_slots):
            live[n_live] = slot
            n_live += (totals[slot] != 0) | (n_slots == 1)

        best_gain, best_feature, best_rule, tried = -1.0, -1, 0, 0
        for draw in range(n_features):
            other = draw + int(rng.random() * (n_features - draw))
            features[draw], features[other] = features[other], features[draw]
            feature, n_present = features[draw], 0
            for i in range(start, stop):
                row = rows[i]
                at = bins[feature, row]
                present[n_present] = at
                n_present += counts[at] == 0
                counts[at] += 1
                sums[at, slots[row]] += values[row]
            # Categories are ranked by their mean, or by their share of the class of a row picked at random.
            slot = slots[rows[start + int(rng.random() * size)]] if coded[feature] and n_slots > 1 else 0
            if coded[feature] or n_present < 24:
                for i in range(n_present):
                    at = present[i]
                    key, place = sums[at, slot] / counts[at] if coded[feature] else at, i
                    while place and key < keys[place - 1]:
                        keys[place], present[place] = keys[place - 1], present[place - 1]
                        place -= 1
                    keys[place], present[place] = key, at
            else:
                n_present = 0
                for at in range(NUMBER_BINS):
                    present[n_present] = at
                    n_present += counts[at] > 0

            for i in range(n_live):
                left_sums[live[i]] = 0
            n_left, levels_left = 0, 0
            for i in range(n_present):
                at = present[i]
                n_left += counts[at]
                counts[at], left, right = 0, 0.0, 0.0
                levels_left |= 1 << (at & 63)
                for j in range(n_live):
                    slot = live[j]
                    left_sums[slot] += sums[at, slot]
                    sums[at, slot] = 0
                    left += left_sums[slot] ** 2
                    right += (totals[slot] - left_sums[slot]) ** 2
                gain = left / n_left + right / (size - n_left)
                if min(n_left, size - n_left) >= min_leaf and gain > best_gain:
                    best_gain, best_feature = gain, feature
                    best_rule = levels_left if coded[feature] else (np.int64(at) + present[i + 1]) // 2
            tried += n_present > 1
            if tried == tries:
                break
        if best_feature < 0:
            continue

        middle, n_right = np.int64(start), 0
        for i in range(start, stop):
            row = rows[i]
            left_side = _goes_left(bins[best_feature, row], best_rule, coded[best_feature])
            rows[np.uint32(middle)] = spare[np.uint32(n_right)] = row
            middle += left_side
            n_right += 1 - left_side
        for i in range(n_right):
            rows[middle + i] = spare[i]
        if coded[best_feature] and 2 * n_right < size:
            # A level that this node never saw follows the larger side.
            right_levels = 0
            for i in range(n_right):
                right_levels |= 1 << bins[best_feature, spare[i]]
            best_rule = ~right_levels
        nodes[n_nodes, 0], nodes[n_nodes, 1], nodes[n_nodes, 2] = -1, start, middle
        nodes[n_nodes + 1, 0], nodes[n_nodes + 1, 1], nodes[n_nodes + 1, 2] = -1, middle, stop
        nodes[node, 0], nodes[node, 1], rules[node] = best_feature, n_nodes, best_rule
        n_nodes += 2
    return nodes[:n_nodes].copy(), rules[:n_nodes].copy(), rows


@njit(inline="always")
def _goes_left(at: int, rule: int, coded: bool) -> int:
    return ((rule >> (at & 63)) & coded) | ((at <= rule) & (not coded))


@compiled
def summarise_leaves(nodes: np.ndarray, labels: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each leaf's labels, and their summed values over its size: a mean, or class shares. Spans now point to these."""
    leaf_labels, amounts = np.empty(len(labels), dtype=np.int32), np.zeros(len(labels))
    entry_of = np.full(labels.max() + 1, -1)
    n_entries = 0
    for node in range(len(nodes)):
        if nodes[node, 0] < 0:
            first, start, stop = n_entries, nodes[node, 1], nodes[node, 2]
            for i in range(start, stop):
                if entry_of[labels[i]] < first:
                    entry_of[labels[i]], leaf_labels[n_entries] = n_entries, labels[i]
                    n_entries += 1
                amounts[entry_of[labels[i]]] += values[i] / (stop - start)
            nodes[node, 1], nodes[node, 2] = first, n_entries
    return leaf_labels[:n_entries].copy(), amounts[:n_entries].copy()


@compiled
def add_votes(
    votes: np.ndarray,
    bins: np.ndarray,
    coded: np.ndarray,
    nodes: np.ndarray,
    rules: np.ndarray,
    labels: np.ndarray,
    amounts: np.ndarray,
) -> None:
    """Rows descend in batches, a level at a time, so that the processor need not wait for each or guess its path."""
    places = np.empty(_BATCH, dtype=np.uint32)
    for first in range(0, len(votes), _BATCH):
        count, moving = min(_BATCH, len(votes) - first), nodes[0, 0] >= 0
        places[:] = 0
        while moving:
            moving = False
            for i in range(count):
                node = places[i]
                feature = np.uint32(max(nodes[node, 0], 0))
                child = (
                    nodes[node, 1] + 1 - _goes_left(bins[feature, np.uint32(first + i)], rules[node], coded[feature])
                )
                inner = nodes[node, 0] >= 0
                places[i] = node + inner * (child - node)
                moving |= inner
        for i in range(count):
            for entry in range(nodes[places[i], 1], nodes[places[i], 2]):
                votes[first + i, labels[entry]] += amounts[entry]
