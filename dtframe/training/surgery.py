"""Node-by-node editing of a grown tree, for pruners that also move subtrees."""

from dataclasses import replace

import numpy as np

from dtframe.compilation.kernels import kernel
from dtframe.engine.fixed_splits import build_tree
from dtframe.interfaces.rows import Rows
from dtframe.models.ragged import concatenate_ranges
from dtframe.models.tree.conditions import SOFT_SPLIT, THRESHOLD_SPLIT
from dtframe.models.tree.routing import FlatValues, evaluate_condition_records, flatten_values
from dtframe.models.tree.tree import Tree
from dtframe.tabular.table import Sample


class Surgery:
    """An editable copy of a tree. Nodes keep their indices until `finish`.

    Until `finish`, a soft split is treated as a hard split at its threshold.

    Parameters
    ----------
    tree : Tree
        The tree to edit. It is not modified.
    training : Rows
        The rows that the tree was grown on.

    Examples
    --------
    A pruner that replaces the root with the subtree of its first child:

    >>> import dtframe
    >>> @dtframe.pruner
    ... def first_subtree(tree, training):
    ...     surgery = dtframe.Surgery(tree, training)
    ...     if surgery.children(0):
    ...         surgery.lift(surgery.children(0)[0], 0)
    ...     return surgery.finish("pruned by first_subtree")
    """

    def __init__(self, tree: Tree, training: Rows) -> None:
        self._tree = tree
        self._training = training
        self._flat_values = flatten_values(training.table.values)
        self._is_forced: list[bool] = tree.is_forced.tolist()

        # The editable state, by node.
        self._source_nodes = np.arange(len(tree))  # the original node whose split it now has
        self._records = tree.conditions[self._source_nodes].records
        self._first_child = tree.first_child.copy()
        self._child_counts = tree.n_children.copy()
        self._is_pruned = np.zeros(len(tree), bool)

        split_types = self._records["split_type"]
        split_types[split_types == SOFT_SPLIT] = THRESHOLD_SPLIT

    def children(self, node: int) -> range:
        """Return the current children of a node.

        Parameters
        ----------
        node : int

        Returns
        -------
        range
            The indices of the children. It is empty for a leaf.
        """
        return range(self._first_child[node], self._first_child[node] + self._child_counts[node])

    def is_forced(self, node: int) -> bool:
        """Return whether a node's split comes from `first_splits`, so that it must not be changed.

        Parameters
        ----------
        node : int

        Returns
        -------
        bool
        """
        return self._is_forced[node]

    def send(self, node: int, sample: Sample, to_leaves: bool = False) -> tuple[Sample, np.ndarray]:
        """Route rows from a node to its children, or to the leaves under it.

        A row that goes to all children is divided in proportion to the weights that the other rows
        of `sample` give them, not to the weights that the tree stores.

        Parameters
        ----------
        node : int
        sample : Sample
            The rows that reach `node`, with their weights.
        to_leaves : bool, default=False
            Whether to continue down to the leaves.

        Returns
        -------
        routed : Sample
            The rows, grouped by child or by leaf, from left to right.
        offsets : ndarray of shape (n_groups + 1,)
            Group `i` is `routed[offsets[i]:offsets[i + 1]]`.
        """
        conditions = self._tree.conditions
        rows, weights, offsets = _route_sample(
            self._records,
            conditions.terms,
            conditions.surrogates,
            self._first_child,
            self._child_counts,
            self._flat_values,
            node,
            sample.rows,
            sample.weights,
            to_leaves,
        )
        return Sample(rows, weights), offsets

    def make_leaf(self, node: int) -> None:
        """Remove the descendants of a node.

        Parameters
        ----------
        node : int
        """
        self._child_counts[node] = 0
        self._is_pruned[node] = True

    def lift(self, child: int, node: int) -> None:
        """Replace the subtree of `node` with the subtree of `child`.

        Parameters
        ----------
        child : int
            The root of the subtree that moves up.
        node : int
            The node that takes over the split and the children of `child`.
        """
        self._source_nodes[node] = self._source_nodes[child]
        self._records[node] = self._records[child]
        self._first_child[node] = self._first_child[child]
        self._child_counts[node] = self._child_counts[child]
        self._is_pruned[node] = self._is_pruned[child]

    def finish(self, reason: str) -> Tree:
        """Return the edited tree, with its node statistics recomputed from the training rows.

        Parameters
        ----------
        reason : str
            The stopping reason to record for the nodes that `make_leaf` was called on.

        Returns
        -------
        Tree
            Its nodes are renumbered. Each split keeps its gain and its notes.
        """
        original = self._tree
        nodes = self._list_reachable_nodes()
        source_nodes = self._source_nodes[nodes]
        split_indices = np.flatnonzero(self._child_counts[nodes])
        splits = original.conditions[source_nodes[split_indices]]
        conditions = splits.pad_with_leaves(split_indices, len(nodes))
        tree = build_tree(self._training.table, conditions, self._training.sample)
        reason_index = len(original.reasons)
        return replace(
            tree,
            gain=np.where(tree.is_leaf, 0, original.gain[source_nodes]),
            reason=np.where(self._is_pruned[nodes], reason_index, original.reason[source_nodes]),
            reasons=(*original.reasons, reason),
            notes={name: values[source_nodes] for name, values in original.notes.items()},
            report=original.report,
        )

    def _list_reachable_nodes(self) -> np.ndarray:
        """Return the nodes of the edited tree in breadth-first order."""
        levels = []
        level = np.zeros(1, np.int64)
        while len(level):
            levels.append(level)
            level = concatenate_ranges(self._first_child[level], self._child_counts[level])
        return np.concatenate(levels)


@kernel
def _route_sample(
    records: np.ndarray,
    terms: np.ndarray,
    surrogates: np.ndarray,
    first_child: np.ndarray,
    child_counts: np.ndarray,
    flat_values: FlatValues,
    start_node: int,
    rows: np.ndarray,
    weights: np.ndarray,
    to_leaves: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rows, weights and offsets of `Surgery.send`, by a depth-first traversal."""
    row_range = np.zeros(2, np.int64)
    pending = [(start_node, rows, weights)]
    finished = pending[:0]  # an empty list whose item type numba can infer
    total_row_count = 0
    while len(pending):
        node, rows, weights = pending.pop()
        if child_counts[node] == 0 or not (to_leaves or node == start_node):
            finished.append((node, rows, weights))
            total_row_count += len(rows)
            continue
        row_range[1] = len(rows)
        branches = np.empty(len(rows), np.int32)
        evaluate_condition_records(
            records[node : node + 1],
            terms,
            surrogates,
            flat_values,
            rows,
            row_range[:1],
            row_range[1:],
            branches,
        )
        rows, weights, offsets = _group_by_branch(rows, weights, branches, child_counts[node])
        for branch in range(child_counts[node] - 1, -1, -1):
            start = offsets[branch]
            stop = offsets[branch + 1]
            pending.append((first_child[node] + branch, rows[start:stop], weights[start:stop]))

    rows = np.empty(total_row_count, np.int64)
    weights = np.empty(total_row_count)
    offsets = np.zeros(len(finished) + 1, np.int64)
    for group in range(len(finished)):
        _, group_rows, group_weights = finished[group]
        start = offsets[group]
        for i in range(len(group_rows)):
            rows[start + i] = group_rows[i]
            weights[start + i] = group_weights[i]
        offsets[group + 1] = start + len(group_rows)
    return rows, weights, offsets


@kernel
def _group_by_branch(
    rows: np.ndarray, weights: np.ndarray, branches: np.ndarray, child_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sort one node's rows by branch, and return them with their weights and offsets.

    A row with a negative branch is divided as in `route_fractional_rows`. That function is not
    compiled, and subtree raising routes every node's rows once per ancestor.
    """
    fractions = np.zeros(child_count)
    offsets = np.zeros(child_count + 2, np.int64)  # shifted by one, to serve as write indices
    undivided_weight = 0.0
    divided_count = 0
    for i in range(len(rows)):
        if branches[i] < 0:
            divided_count += 1
        else:
            fractions[branches[i]] += weights[i]
            offsets[branches[i] + 2] += 1
            undivided_weight += weights[i]
    for branch in range(child_count):
        if undivided_weight:
            fractions[branch] /= undivided_weight
        else:
            fractions[branch] = 1 / child_count
        offsets[branch + 2] += offsets[branch + 1]
        if fractions[branch] > 0:
            offsets[branch + 2] += divided_count

    sorted_rows = np.empty(offsets[-1], np.int64)
    sorted_weights = np.empty(offsets[-1])
    for i in range(len(rows)):
        is_divided = branches[i] < 0
        first_branch = 0 if is_divided else branches[i]
        stop_branch = child_count if is_divided else branches[i] + 1
        for branch in range(first_branch, stop_branch):
            if fractions[branch] > 0:
                write_index = offsets[branch + 1]
                sorted_rows[write_index] = rows[i]
                sorted_weights[write_index] = weights[i] * (fractions[branch] if is_divided else 1)
                offsets[branch + 1] += 1
    return sorted_rows, sorted_weights, offsets
