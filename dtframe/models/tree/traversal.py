"""Routing rows from the root of a tree to its leaves."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from dtframe.compilation.kernels import kernel
from dtframe.models.tree.conditions import THRESHOLD_SPLIT, SplitConditions
from dtframe.models.tree.routing import (
    FlatValues,
    RoutedRows,
    find_branch,
    flatten_values,
    route_fractional_rows,
)

BLOCK_ROWS = 16  # rows that descend together, so that their cache misses overlap
LEVELS_PER_PASS = 4  # levels that they descend before the finished rows are replaced
VALUES_PER_CACHE_LINE = 8
MAX_PREFETCH_VALUES = 8 * VALUES_PER_CACHE_LINE

# 16 bytes per node: all that a threshold split needs.
PACKED_NODE_DTYPE = np.dtype(
    [("threshold", np.float64), ("column", np.uint32), ("first_child", np.uint32)]
)


class TreeRouter:
    """Routes rows through one tree. It is available as `tree.router`.

    A row reaches several leaves if it passes a soft split, or has a missing value at a split whose
    `missing_child` is `ALL_CHILDREN`.

    Parameters
    ----------
    conditions : SplitConditions
        The condition of each node.
    first_child, parent, depth, node_weights : ndarray of shape (n_nodes,)
        The tree's `first_child`, `parent`, `depth` and `size`.
    """

    def __init__(
        self,
        conditions: SplitConditions,
        first_child: np.ndarray,
        parent: np.ndarray,
        depth: np.ndarray,
        node_weights: np.ndarray,
    ) -> None:
        self._conditions = conditions
        self._first_child = first_child
        self._parent = parent
        self._depth = depth
        self._node_weights = node_weights
        self._packed_nodes = _pack_nodes(conditions, first_child)

    def find_unique_leaves(
        self, values: np.ndarray, rows: np.ndarray | None = None
    ) -> np.ndarray | None:
        """Find each row's leaf, provided that no row reaches several.

        Parameters
        ----------
        values : ndarray of shape (n_rows, n_columns)
            The encoded rows.
        rows : ndarray of int, optional
            The rows of `values` to route. The default is all rows.

        Returns
        -------
        ndarray of int or None
            The leaf of each routed row, or None if any row reaches several leaves.
        """
        if rows is None:
            rows = np.arange(len(values))
        nodes = np.zeros(len(rows), np.int64)
        stopped_count = self._descend(flatten_values(values), rows, nodes)
        return None if stopped_count else nodes

    def route_rows(self, values: np.ndarray, rows: np.ndarray | None = None) -> RoutedRows:
        """Find all the leaves that each row reaches.

        Parameters
        ----------
        values : ndarray of shape (n_rows, n_columns)
            The encoded rows.
        rows : ndarray of int, optional
            The rows of `values` to route. The default is all rows.

        Returns
        -------
        RoutedRows
            One entry per row and leaf, sorted by `row_indices`, which index `rows`.
        """
        if rows is None:
            rows = np.arange(len(values))
        flat_values = flatten_values(values)
        row_indices = np.arange(len(rows))
        nodes = np.zeros(len(rows), np.int64)
        fractions = np.ones(len(rows))
        batches = []
        while self._descend(flat_values, rows[row_indices], nodes):
            leaf_mask = self._conditions.records["child_count"][nodes] == 0
            batches.append((row_indices[leaf_mask], nodes[leaf_mask], fractions[leaf_mask]))
            stopped_mask = ~leaf_mask
            row_indices = row_indices[stopped_mask]
            divided = route_fractional_rows(
                self._conditions,
                nodes[stopped_mask],
                values,
                rows[row_indices],
                self._node_weights,
                self._first_child,
            )
            row_indices = row_indices[divided.row_indices]
            nodes = divided.nodes
            fractions = fractions[stopped_mask][divided.row_indices] * divided.fractions
        if not batches:
            return RoutedRows(row_indices, nodes, fractions)
        batches.append((row_indices, nodes, fractions))
        row_indices, nodes, fractions = map(np.concatenate, zip(*batches, strict=True))
        order = np.argsort(row_indices, kind="stable")
        return RoutedRows(row_indices[order], nodes[order], fractions[order])

    def trace_paths(self, values: np.ndarray, rows: np.ndarray | None = None) -> RoutedRows:
        """Find the decision paths of rows.

        Parameters
        ----------
        values : ndarray of shape (n_rows, n_columns)
            The encoded rows.
        rows : ndarray of int, optional
            The rows of `values` to route. The default is all rows.

        Returns
        -------
        RoutedRows
            Each entry of `route_rows`, repeated for every node from its leaf up to the root.
        """
        row_indices, leaves, fractions = self.route_rows(values, rows)
        path_lengths = self._depth[leaves] - self._depth[0] + 1
        nodes = np.empty(path_lengths.sum(), np.int64)
        _write_paths(self._parent, leaves, nodes)
        return RoutedRows(row_indices.repeat(path_lengths), nodes, fractions.repeat(path_lengths))

    def iterate_node_rows(
        self, values: np.ndarray, rows: np.ndarray | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the rows that pass through each node, in node order.

        Parameters
        ----------
        values : ndarray of shape (n_rows, n_columns)
            The encoded rows.
        rows : ndarray of int, optional
            The rows of `values` to route. The default is all rows.

        Yields
        ------
        row_indices : ndarray of int
            Sorted, distinct indices into `rows`.
        fractions : ndarray of float
            The fraction of each of those rows in the node.
        """
        paths = self.trace_paths(values, rows)
        row_count = len(values) if rows is None else len(rows)
        # One sort key per (node, row) merges the paths of a row that reaches several leaves.
        keys, key_indices = np.unique(
            paths.nodes * row_count + paths.row_indices, return_inverse=True
        )
        fractions = np.bincount(key_indices, paths.fractions)
        node_offsets = keys.searchsorted(np.arange(len(self._parent) + 1) * row_count)
        for start, stop in pairwise(node_offsets):
            yield keys[start:stop] % row_count, fractions[start:stop]

    def _descend(self, flat_values: FlatValues, rows: np.ndarray, nodes: np.ndarray) -> int:
        conditions = self._conditions
        return traverse_tree(
            self._packed_nodes,
            conditions.records,
            conditions.terms,
            conditions.surrogates,
            self._first_child,
            flat_values,
            rows,
            nodes,
        )


def _pack_nodes(conditions: SplitConditions, first_child: np.ndarray) -> np.ndarray:
    """Pack the threshold splits for the inner loop of `traverse_tree`.

    Every other node is its own first child, with a threshold that no value exceeds: NaN in a leaf
    and +inf in an internal node. The inner loop therefore leaves a row in such a node.
    """
    records = conditions.records
    is_threshold_split = records["split_type"] == THRESHOLD_SPLIT
    thresholds = records["threshold"]
    thresholds = np.where(records["is_strict"], np.nextafter(thresholds, -np.inf), thresholds)
    sentinels = np.where(records["child_count"], np.inf, np.nan)
    packed_nodes = np.empty(len(records), PACKED_NODE_DTYPE)
    packed_nodes["threshold"] = np.where(is_threshold_split, thresholds, sentinels)
    packed_nodes["column"] = records["column"]
    packed_nodes["first_child"] = np.where(is_threshold_split, first_child, np.arange(len(records)))
    return packed_nodes


@kernel
def traverse_tree(
    packed_nodes: np.ndarray,
    records: np.ndarray,
    terms: np.ndarray,
    surrogates: np.ndarray,
    first_child: np.ndarray,
    flat_values: FlatValues,
    rows: np.ndarray,
    nodes: np.ndarray,
) -> int:
    """Move each row `rows[i]` down from `nodes[i]`, and write the node where it ends to `nodes[i]`.

    A row ends in a leaf, or stops at a node that divides it between several children. Return the
    number of rows that stopped. `packed_nodes`, `records` and `first_child` have shape (n_nodes,).
    """
    data, row_stride, column_stride = flat_values
    unsigned_column_stride = np.uint64(column_stride)
    block = np.empty((3, BLOCK_ROWS), np.uint64)
    block_nodes = block[0]
    block_offsets = block[1]  # of each row's first value in `data`
    block_indices = block[2]  # in `rows`

    # A short row loads much faster sequentially than in the order in which the tree reads it.
    # The sum only keeps the compiler from removing the reads.
    is_prefetched = row_stride <= MAX_PREFETCH_VALUES and column_stride == 1
    prefetch_count = row_stride if is_prefetched else 0
    prefetch_sum = np.zeros(1)

    block_size = 0
    next_index = 0
    stopped_count = 0
    while block_size or next_index < len(rows):
        while block_size < BLOCK_ROWS and next_index < len(rows):
            block_nodes[block_size] = nodes[next_index]
            block_indices[block_size] = next_index
            block_offsets[block_size] = rows[next_index] * row_stride
            for column in range(0, prefetch_count, VALUES_PER_CACHE_LINE):
                prefetch_sum[0] += data[block_offsets[block_size] + np.uint64(column)]
            block_size += 1
            next_index += 1

        # Fast path: threshold splits, without calls. A missing value stays in its node.
        for _ in range(LEVELS_PER_PASS):
            for i in range(block_size):
                packed = packed_nodes[block_nodes[i]]
                value = data[block_offsets[i] + packed["column"] * unsigned_column_stride]
                if not np.isnan(value):
                    block_nodes[i] = packed["first_child"] + np.uint64(value > packed["threshold"])

        # Slow path: other split types and missing values. Finished rows leave the block.
        active_count = 0
        for i in range(block_size):
            node = block_nodes[i]
            packed = packed_nodes[node]
            is_active = not np.isnan(packed["threshold"])
            value = data[block_offsets[i] + packed["column"] * unsigned_column_stride]
            if is_active & ((packed["first_child"] == node) | np.isnan(value)):
                row = rows[block_indices[i]]
                branch = find_branch(records[node], terms, surrogates, flat_values, row)
                is_active = branch >= 0
                stopped_count += branch < 0
                node = np.uint64(first_child[node] + branch) if is_active else node
            nodes[block_indices[i]] = node
            block_nodes[active_count] = node
            block_offsets[active_count] = block_offsets[i]
            block_indices[active_count] = block_indices[i]
            active_count += is_active
        block_size = active_count
    return stopped_count


@kernel
def _write_paths(parent: np.ndarray, leaves: np.ndarray, path_nodes: np.ndarray) -> None:
    """Write the nodes from each leaf up to the root to `path_nodes`, consecutively."""
    write_index = 0
    for leaf in leaves:
        node = leaf
        while node >= 0:
            path_nodes[write_index] = node
            node = parent[node]
            write_index += 1
