"""Optimal subtrees of depth 3 or less, from sums over pairs of candidate splits.

The statistics are those of `BinarizedDataset.make_sized_statistics` if `Settings.has_size_limits`,
and else those of `make_objective_statistics`.
"""

from typing import NamedTuple, Self

import numpy as np

import dtframe
from dtframe.builtin.learners.global_search.binarized_dataset import ROW_COUNT, WEIGHT
from dtframe.builtin.learners.global_search.bitsets import (
    BitStatistics,
    sum_right_children,
    sum_statistics,
)

MAX_SHALLOW_DEPTH = 3
MAX_CHILD_LEAVES = 4
MIN_WEIGHT = 1e-300  # the divisor for an empty leaf, whose sums are zero
OBJECTIVE_TOLERANCE = 1e-13  # relative; of two roots that differ by less, the first is kept

# The rows of a child, or of the node that is being solved.
LEFT, RIGHT, NODE = range(3)
# Indices into `RootScan.scores`.
BEST_SCORE, PREVIOUS_SCORE = range(2)


class Settings(NamedTuple):
    """The constants of one search."""

    first_target: int  # the first statistic of the target; for regression, the weight precedes it
    is_regression: bool
    has_size_limits: bool
    min_samples_leaf: float
    min_weight_leaf: float
    min_samples_split: float
    leaf_penalty: float
    uses_similarity_bound: bool  # skip a root that differs in few rows from a poor one


class ParetoFront(NamedTuple):
    """The best subtree of one node for each number of leaves. Index k has k + 1 leaves."""

    objectives: np.ndarray  # -inf where no subtree is known
    roots: np.ndarray  # the candidate at the root
    left_leaf_counts: np.ndarray


class RootScan(NamedTuple):
    """The state of `evaluate_roots` for one node, which it carries from one root to the next."""

    node_rows: np.ndarray  # (word,)
    right_rows: np.ndarray  # (candidate, word)
    right_rows_by_word: np.ndarray  # (word, candidate)
    previous_rows: np.ndarray  # (word,): the right child of the previous root
    # (LEFT or RIGHT of the root, or NODE; LEFT or RIGHT of the candidate; statistic; candidate)
    child_sums: np.ndarray
    # (candidate i, statistic, candidate j): the rows that both send right. Used at depth 3 only.
    node_pair_sums: np.ndarray
    right_pair_sums: np.ndarray  # the same within `previous_rows`
    scores: np.ndarray  # penalized objectives
    child_fronts: np.ndarray  # (root, LEFT or RIGHT, leaves - 1): objectives, once evaluated

    @classmethod
    def start(
        cls, statistics: BitStatistics, node_rows: np.ndarray, right_rows: np.ndarray, depth: int
    ) -> Self:
        """Return the state before the first root, with the sums of the whole node."""
        candidate_count = len(right_rows)
        statistic_count = statistics.values.shape[1]
        right_rows_by_word = np.ascontiguousarray(right_rows.T)
        no_rows = np.zeros_like(node_rows)

        node_sums = np.empty(statistic_count)
        sum_statistics(statistics, node_rows, node_sums)
        child_sums = np.zeros((3, 2, statistic_count, candidate_count))
        right_sums = child_sums[NODE, RIGHT]
        sum_right_children(statistics, right_rows_by_word, node_rows, no_rows, right_sums)
        child_sums[NODE, LEFT] = node_sums[:, None] - right_sums

        paired_count = candidate_count if depth == MAX_SHALLOW_DEPTH else 0
        node_pair_sums = np.zeros((paired_count, statistic_count, candidate_count))
        for index, pair_sums in enumerate(node_pair_sums):
            sum_right_children(
                statistics, right_rows_by_word, right_rows[index], no_rows, pair_sums
            )
        return cls(
            node_rows=node_rows,
            right_rows=right_rows,
            right_rows_by_word=right_rows_by_word,
            previous_rows=no_rows,
            child_sums=child_sums,
            node_pair_sums=node_pair_sums,
            right_pair_sums=np.zeros(node_pair_sums.shape),
            scores=np.array([-np.inf, np.inf]),
            child_fronts=np.empty((candidate_count, 2, MAX_CHILD_LEAVES)),
        )


def compute_leaf_objectives(settings: Settings, sums: np.ndarray) -> np.ndarray:
    """Return the objective of each leaf with these (statistic, leaf) sums; -inf if too small."""
    objectives = np.empty(sums.shape[1])
    _fill_leaf_objectives(settings, sums, sums, 0.0, objectives)
    return objectives


@dtframe.kernel
def _fill_leaf_objectives(
    settings: Settings, sums: np.ndarray, offsets: np.ndarray, sign: float, out: np.ndarray
) -> None:
    """Write the objective of each leaf whose (statistic, leaf) sums are `offsets + sign * sums`."""
    for leaf in range(len(out)):
        out[leaf] = 0.0
    for statistic in range(settings.first_target, len(sums)):
        if settings.is_regression:
            for leaf in range(len(out)):
                out[leaf] += (offsets[statistic, leaf] + sign * sums[statistic, leaf]) ** 2
        else:
            for leaf in range(len(out)):
                out[leaf] = max(out[leaf], offsets[statistic, leaf] + sign * sums[statistic, leaf])
    if settings.is_regression:
        weight_index = settings.first_target - 1
        for leaf in range(len(out)):
            weight = offsets[weight_index, leaf] + sign * sums[weight_index, leaf]
            out[leaf] /= max(weight, MIN_WEIGHT)
    if settings.has_size_limits:
        for leaf in range(len(out)):
            row_count = offsets[ROW_COUNT, leaf] + sign * sums[ROW_COUNT, leaf]
            weight = offsets[WEIGHT, leaf] + sign * sums[WEIGHT, leaf]
            is_large = (row_count >= settings.min_samples_leaf) & (
                weight >= settings.min_weight_leaf
            )
            out[leaf] = out[leaf] if is_large else -np.inf


@dtframe.subkernel
def _update_best_stumps(
    settings: Settings,
    pair_sums: np.ndarray,
    child_sums: np.ndarray,
    side: int,
    i: int,
    buffers: np.ndarray,
    best_stumps: np.ndarray,
) -> None:
    """Within one `side` of the root, split each child of every candidate j by candidate i.

    `pair_sums` is (statistic, j), over the rows that both i and j send right. `best_stumps` is
    (side, child of j, j), and keeps the highest objective of two leaves.
    """
    candidate_count = pair_sums.shape[1]
    sums = child_sums[side]
    if len(pair_sums) == 2:  # two classes or one output: a single pass
        for child in range(2):
            # In the left child of j, the rows right of i are all such rows less `pair_sums`.
            sign = -1.0 if child == LEFT else 1.0
            first_offset = sums[RIGHT, 0, i] if child == LEFT else 0.0
            second_offset = sums[RIGHT, 1, i] if child == LEFT else 0.0
            if settings.is_regression:
                for j in range(candidate_count):
                    right_weight = first_offset + sign * pair_sums[0, j]
                    right_sum = second_offset + sign * pair_sums[1, j]
                    left_weight = sums[child, 0, j] - right_weight
                    left_sum = sums[child, 1, j] - right_sum
                    objective = right_sum * right_sum / max(right_weight, MIN_WEIGHT)
                    objective += left_sum * left_sum / max(left_weight, MIN_WEIGHT)
                    best_stumps[side, child, j] = max(best_stumps[side, child, j], objective)
            else:
                for j in range(candidate_count):
                    right_first = first_offset + sign * pair_sums[0, j]
                    right_second = second_offset + sign * pair_sums[1, j]
                    left_first = sums[child, 0, j] - right_first
                    left_second = sums[child, 1, j] - right_second
                    objective = max(right_first, right_second) + max(left_first, left_second)
                    best_stumps[side, child, j] = max(best_stumps[side, child, j], objective)
        return

    right_sums = buffers[0]
    zeros = buffers[1]
    right_objectives = buffers[2, 0]
    left_objectives = buffers[3, 0]
    for child in range(2):
        sign = -1.0 if child == LEFT else 1.0
        for statistic in range(len(pair_sums)):
            offset = sums[RIGHT, statistic, i] if child == LEFT else 0.0
            for j in range(candidate_count):
                right_sums[statistic, j] = offset + sign * pair_sums[statistic, j]
        _fill_leaf_objectives(settings, right_sums, zeros, 1.0, right_objectives)
        _fill_leaf_objectives(settings, right_sums, sums[child], -1.0, left_objectives)
        for j in range(candidate_count):
            objective = right_objectives[j] + left_objectives[j]
            best_stumps[side, child, j] = max(best_stumps[side, child, j], objective)


@dtframe.subkernel
def _fill_child_front(
    settings: Settings,
    sums: np.ndarray,
    best_stumps: np.ndarray,
    zeros: np.ndarray,
    leaves: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write the best objectives with 2, 3 and 4 leaves of one child of the root to `out[1:]`.

    `sums` is (child of j, statistic, j). `best_stumps` and the buffer `leaves` are (child of j, j).
    """
    for child in range(2):
        _fill_leaf_objectives(settings, sums[child], zeros, 1.0, leaves[child])
    two_leaves = -np.inf
    three_leaves = -np.inf
    four_leaves = -np.inf
    for j in range(leaves.shape[1]):
        left_stump = best_stumps[LEFT, j]
        right_stump = best_stumps[RIGHT, j]
        if settings.has_size_limits:
            if sums[LEFT, ROW_COUNT, j] < settings.min_samples_split:
                left_stump = -np.inf
            if sums[RIGHT, ROW_COUNT, j] < settings.min_samples_split:
                right_stump = -np.inf
        two_leaves = max(two_leaves, leaves[LEFT, j] + leaves[RIGHT, j])
        three_leaves = max(
            three_leaves, max(left_stump + leaves[RIGHT, j], leaves[LEFT, j] + right_stump)
        )
        four_leaves = max(four_leaves, left_stump + right_stump)
    out[1] = two_leaves
    out[2] = three_leaves
    out[3] = four_leaves


@dtframe.kernel
def update_front(
    settings: Settings,
    left_objectives: np.ndarray,
    right_objectives: np.ndarray,
    root: int,
    front: ParetoFront,
) -> float:
    """Enter a root, given the fronts of its children. Return its best penalized objective."""
    best_score = -np.inf
    for left in range(len(left_objectives)):
        for right in range(min(len(right_objectives), len(front.objectives) - left - 1)):
            objective = left_objectives[left] + right_objectives[right]
            index = left + right + 1
            best_score = max(best_score, objective - settings.leaf_penalty * (index + 1))
            if objective > front.objectives[index] + OBJECTIVE_TOLERANCE * abs(objective):
                front.objectives[index] = objective
                front.roots[index] = root
                front.left_leaf_counts[index] = left + 1
    return best_score


@dtframe.kernel
def evaluate_roots(
    settings: Settings,
    statistics: BitStatistics,
    objective_bounds: BitStatistics,
    scan: RootScan,
    depth: int,
    start: int,
    stop: int,
    front: ParetoFront,
) -> None:
    """Enter the roots from `start` to `stop` into `front`, each with its optimal children.

    `objective_bounds` has one statistic: the most that moving a row can change an objective.
    """
    node_rows = scan.node_rows
    right_rows = scan.right_rows
    by_word = scan.right_rows_by_word
    previous_rows = scan.previous_rows
    child_sums = scan.child_sums
    node_pair_sums = scan.node_pair_sums
    right_pair_sums = scan.right_pair_sums
    scores = scan.scores
    candidate_count, word_count = right_rows.shape
    statistic_count = child_sums.shape[2]

    rows = np.empty(word_count, np.uint64)
    previous_pair_rows = np.empty(word_count, np.uint64)
    totals = np.empty((3, statistic_count))  # LEFT or RIGHT of the root, or NODE
    max_change = np.empty(1)
    buffers = np.zeros((4, statistic_count, candidate_count))
    zeros = buffers[1]
    left_pair_sums = np.empty((statistic_count, candidate_count))
    best_stumps = np.empty((2, 2, candidate_count))
    leaves = np.empty((2, candidate_count))
    sum_statistics(statistics, node_rows, totals[NODE])

    for root in range(start, stop):
        if settings.uses_similarity_bound:
            for word in range(word_count):
                rows[word] = right_rows[root, word] ^ previous_rows[word]
            sum_statistics(objective_bounds, rows, max_change)
            if scores[PREVIOUS_SCORE] + max_change[0] < scores[BEST_SCORE]:
                continue

        root_rows = right_rows[root]
        sum_right_children(statistics, by_word, root_rows, previous_rows, child_sums[RIGHT, RIGHT])
        for statistic in range(statistic_count):
            totals[RIGHT, statistic] = child_sums[NODE, RIGHT, statistic, root]
            totals[LEFT, statistic] = totals[NODE, statistic] - totals[RIGHT, statistic]
            for j in range(candidate_count):
                child_sums[LEFT, RIGHT, statistic, j] = (
                    child_sums[NODE, RIGHT, statistic, j] - child_sums[RIGHT, RIGHT, statistic, j]
                )
            for side in range(2):
                for j in range(candidate_count):
                    child_sums[side, LEFT, statistic, j] = (
                        totals[side, statistic] - child_sums[side, RIGHT, statistic, j]
                    )

        best_stumps.fill(-np.inf)
        if depth == MAX_SHALLOW_DEPTH:
            for i in range(candidate_count):
                for word in range(word_count):
                    rows[word] = root_rows[word] & right_rows[i, word]
                    previous_pair_rows[word] = previous_rows[word] & right_rows[i, word]
                sum_right_children(
                    statistics, by_word, rows, previous_pair_rows, right_pair_sums[i]
                )
                for statistic in range(statistic_count):
                    for j in range(candidate_count):
                        left_pair_sums[statistic, j] = (
                            node_pair_sums[i, statistic, j] - right_pair_sums[i, statistic, j]
                        )
                for side in range(2):
                    pair_sums = left_pair_sums if side == LEFT else right_pair_sums[i]
                    _update_best_stumps(
                        settings, pair_sums, child_sums, side, i, buffers, best_stumps
                    )
        for word in range(word_count):
            previous_rows[word] = root_rows[word]

        fronts = scan.child_fronts[root]
        for side in range(2):
            _fill_leaf_objectives(settings, child_sums[NODE, side], zeros, 1.0, leaves[0])
            fronts[side, 0] = leaves[0, root]
            if settings.has_size_limits and totals[side, ROW_COUNT] < settings.min_samples_split:
                for index in range(1, MAX_CHILD_LEAVES):
                    fronts[side, index] = -np.inf
            else:
                _fill_child_front(
                    settings, child_sums[side], best_stumps[side], zeros, leaves, fronts[side]
                )
        scores[PREVIOUS_SCORE] = update_front(settings, fronts[LEFT], fronts[RIGHT], root, front)
        scores[BEST_SCORE] = max(scores[BEST_SCORE], scores[PREVIOUS_SCORE])
