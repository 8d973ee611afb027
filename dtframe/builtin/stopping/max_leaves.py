"""Best-first growth."""

from heapq import heappop, heappush

import numpy as np

import dtframe

PRIORITY_DECIMALS = 10  # gains that differ only by rounding tie, and the earlier node goes first
FORCED_PRIORITY = -2  # before all other priorities, which lie in [-1, 1]


@dtframe.stopping_rule(limit="max_leaves")
def max_leaves(tree: dtframe.Tree, leaves: dtframe.Count) -> np.ndarray:
    """Keep at most this many leaves, always splitting the one with the highest gain (Shi 2007).

    Parameters
    ----------
    leaves : int
        The maximum number of leaves.
    """
    if tree.is_leaf.sum() <= leaves:
        return np.zeros(len(tree), bool)
    weighted_gains = tree.gain * tree.size
    relative_gains = np.round(weighted_gains / (abs(weighted_gains).max() or 1), PRIORITY_DECIMALS)
    priorities = np.where(tree.is_forced, FORCED_PRIORITY, -relative_gains).tolist()

    is_rejected = ~tree.is_leaf
    leaf_count = 1
    queue = [(priorities[0], 0)]
    while queue:
        _, node = heappop(queue)
        leaf_count += tree.n_children[node] - 1
        if leaf_count > leaves:
            break
        is_rejected[node] = False
        for child in tree.children(node):
            if is_rejected[child]:
                heappush(queue, (priorities[child], child))
    return is_rejected
