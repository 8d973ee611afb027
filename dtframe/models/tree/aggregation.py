"""Kernels that accumulate node values in one pass over a tree.

All arrays have shape (n_nodes,). A parent has a lower index than its children.
"""

import numpy as np

from dtframe.compilation.kernels import kernel


@kernel
def accumulate_descendants(parent: np.ndarray, values: np.ndarray) -> None:
    """Add to each node's value, in place, the values of all its descendants."""
    for node in range(len(parent) - 1, 0, -1):
        values[parent[node]] += values[node]


@kernel
def accumulate_ancestors(parent: np.ndarray, values: np.ndarray) -> None:
    """Add to each node's value, in place, the values of all its ancestors."""
    for node in range(1, len(parent)):
        values[node] += values[parent[node]]


@kernel
def accumulate_min_costs(
    parent: np.ndarray, child_counts: np.ndarray, leaf_costs: np.ndarray, subtree_costs: np.ndarray
) -> None:
    """Add to `subtree_costs` the cost of each node's children after optimal pruning."""
    for node in range(len(parent) - 1, 0, -1):
        if child_counts[node]:
            subtree_costs[parent[node]] += min(leaf_costs[node], subtree_costs[node])
        else:
            subtree_costs[parent[node]] += leaf_costs[node]
