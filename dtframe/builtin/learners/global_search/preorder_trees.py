"""Trees as integer arrays, for the searches that modify them at random.

An array lists the nodes in preorder, left child first. An entry is the index of a candidate
split, or `LEAF`. For example, [7, LEAF, 2, LEAF, LEAF] splits by candidate 7, and then splits the
right child by candidate 2.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

import dtframe
from dtframe.builtin.learners.global_search.binarized_dataset import BinarizedDataset
from dtframe.builtin.learners.global_search.bitsets import BitStatistics, count_bits, sum_statistics
from dtframe.builtin.learners.global_search.candidate_families import CandidateSplit, PreorderSplits
from dtframe.builtin.learners.global_search.constraints import SizeLimits
from dtframe.builtin.learners.global_search.rng_state import draw_uniform
from dtframe.builtin.learners.global_search.split_checker import SplitChecker

MAX_LEAVES = 512
MAX_DEPTH = 60
LEAF = -1
NO_NODE = -1

# The columns of `RoutedTree.node_fields`.
DEPTH = 0
NODE_ROW_COUNT = 1
PARENT = 2
PENDING_ANCESTOR = 3  # the nearest ancestor whose right child comes later in preorder
FIELD_COUNT = 4


class TreeSpace(NamedTuple):
    """The trees that a search may visit."""

    right_rows: np.ndarray  # (candidate, word)
    candidate_groups: np.ndarray  # (candidate,): the group of the candidate's column
    group_offsets: np.ndarray  # (group + 1,)
    weights: BitStatistics
    limits: SizeLimits
    needs_approval: bool  # a kernel returns each tree that it would accept, for `SplitChecker`

    @classmethod
    def from_dataset(
        cls, dataset: BinarizedDataset, limits: SizeLimits, checker: SplitChecker
    ) -> Self:
        offsets = dataset.group_offsets
        min_weight = limits.min_weight_leaf / dataset.weight_unit * (1 - dtframe.TIE_TOLERANCE)
        return cls(
            right_rows=dataset.right_rows,
            candidate_groups=np.arange(len(offsets) - 1).repeat(np.diff(offsets)),
            group_offsets=offsets,
            weights=dataset.make_statistics(np.ones((len(dataset.rows), 1))),
            limits=limits._replace(
                max_leaves=min(limits.max_leaves, MAX_LEAVES), min_weight_leaf=min_weight
            ),
            needs_approval=checker.is_active,
        )


class RoutedTree(NamedTuple):
    """A preorder tree, and what `route_rows` computes for each of its nodes."""

    nodes: np.ndarray  # (node,)
    node_rows: np.ndarray  # (node, word)
    node_fields: np.ndarray  # (node, field)
    weight_buffer: np.ndarray  # (2, 1): the weights of a node and of its left child

    @classmethod
    def make_leaf(cls, space: TreeSpace, dataset: BinarizedDataset) -> Self:
        """Return a single leaf, in buffers that can hold the nodes of any two trees."""
        capacity = 4 * space.limits.max_leaves + 4
        node_rows = np.empty((capacity, len(dataset.all_rows)), np.uint64)
        node_rows[0] = dataset.all_rows
        node_fields = np.zeros((capacity, FIELD_COUNT), np.int64)
        node_fields[0, NODE_ROW_COUNT] = len(dataset.rows)
        node_fields[0, PARENT] = NO_NODE
        node_fields[0, PENDING_ANCESTOR] = NO_NODE
        return cls(np.full(capacity, LEAF, np.int32), node_rows, node_fields, np.empty((2, 1)))


def check_tree(
    dataset: BinarizedDataset, checker: SplitChecker, nodes: Sequence[int]
) -> PreorderSplits | None:
    """Return the splits of a preorder tree, or None if one of them is inadmissible."""
    pending = [(dataset.all_rows, 0)]
    splits: list[CandidateSplit | None] = []
    for candidate in nodes:
        node_rows, depth = pending.pop()
        if candidate == LEAF:
            splits.append(None)
            continue
        split = checker.check_split(node_rows, depth, candidate)
        if split is None:
            return None
        splits.append(split)
        right_rows = node_rows & dataset.right_rows[candidate]
        pending.append((right_rows, depth + 1))
        pending.append((node_rows ^ right_rows, depth + 1))
    return tuple(splits)


def build_accepted_tree(
    dataset: BinarizedDataset, checker: SplitChecker, nodes: Sequence[int], leaf_reason: str
) -> dtframe.Tree:
    """Return a preorder tree that a search has accepted, after the rules on `tree`."""
    splits = check_tree(dataset, checker, nodes)
    assert splits is not None, "the checker caches its results, so an accepted tree stays valid"
    return checker.apply_tree_rules(dataset.build_tree(splits, leaf_reason))


@dtframe.subkernel
def find_subtree_stop(nodes: np.ndarray, node: int) -> int:
    """Return the index after the last node of the subtree at `node`."""
    open_branch_count = 1
    while open_branch_count:
        open_branch_count += 1 if nodes[node] >= 0 else -1
        node += 1
    return node


@dtframe.subkernel
def replace_subtree(
    nodes: np.ndarray,
    node_count: int,
    node: int,
    source: np.ndarray,
    source_start: int,
    source_stop: int,
    out: np.ndarray,
) -> int:
    """Write the tree with `source[source_start:source_stop]` as the subtree at `node`.

    Return the node count of the result.
    """
    old_stop = find_subtree_stop(nodes, node)
    new_stop = node + source_stop - source_start
    for index in range(node):
        out[index] = nodes[index]
    for index in range(source_start, source_stop):
        out[index - source_start + node] = source[index]
    for index in range(old_stop, node_count):
        out[index - old_stop + new_stop] = nodes[index]
    return node_count - old_stop + new_stop


@dtframe.subkernel
def draw_nearby_candidate(space: TreeSpace, rng_state: np.ndarray, candidate: int) -> int:
    """Return a candidate of the same column, or `candidate` if the draw is out of range.

    The distance is log-uniform, up to a tenth of the column's candidates.
    """
    group = space.candidate_groups[candidate]
    start = space.group_offsets[group]
    stop = space.group_offsets[group + 1]
    distance = int((2 + (stop - start) / 10) ** draw_uniform(rng_state))
    nearby = candidate + distance if draw_uniform(rng_state) < 0.5 else candidate - distance
    return nearby if start <= nearby < stop else candidate


@dtframe.subkernel
def route_rows(space: TreeSpace, tree: RoutedTree) -> int:
    """Compute the rows and fields of every node, and return the node count.

    A split that violates a size limit becomes a leaf, and its subtree is removed in place.
    """
    nodes = tree.nodes
    node_rows = tree.node_rows
    fields = tree.node_fields
    weights = tree.weight_buffer
    right_rows = space.right_rows
    limits = space.limits
    word_count = node_rows.shape[1]
    read_index = 0
    node = 0
    leaf_count = 1
    while True:
        candidate = nodes[read_index]
        row_count = fields[node, NODE_ROW_COUNT]
        next_row_count = 0
        is_split = (
            candidate >= 0
            and fields[node, DEPTH] < limits.max_depth
            and leaf_count < limits.max_leaves
        )
        if is_split:
            for word in range(word_count):
                node_rows[node + 1, word] = node_rows[node, word] & ~right_rows[candidate, word]
                next_row_count += count_bits(node_rows[node + 1, word])
            min_child_rows = min(next_row_count, row_count - next_row_count)
            is_split = (
                row_count >= limits.min_samples_split and min_child_rows >= limits.min_samples_leaf
            )
        if is_split and limits.min_weight_leaf > 0:
            sum_statistics(space.weights, node_rows[node], weights[0])
            sum_statistics(space.weights, node_rows[node + 1], weights[1])
            is_split = min(weights[1, 0], weights[0, 0] - weights[1, 0]) >= limits.min_weight_leaf

        if is_split:  # the next node is the left child
            read_index += 1
            leaf_count += 1
            parent = node
            pending_ancestor = node
            nodes[node] = candidate
        else:  # the next node is the right child of the pending ancestor
            read_index = find_subtree_stop(nodes, read_index)
            nodes[node] = LEAF
            parent = fields[node, PENDING_ANCESTOR]
            if parent == NO_NODE:
                return node + 1
            for word in range(word_count):
                node_rows[node + 1, word] = node_rows[parent, word] ^ node_rows[parent + 1, word]
            next_row_count = fields[parent, NODE_ROW_COUNT] - fields[parent + 1, NODE_ROW_COUNT]
            pending_ancestor = fields[parent, PENDING_ANCESTOR]
        node += 1
        fields[node, DEPTH] = fields[parent, DEPTH] + 1
        fields[node, NODE_ROW_COUNT] = next_row_count
        fields[node, PARENT] = parent
        fields[node, PENDING_ANCESTOR] = pending_ancestor
