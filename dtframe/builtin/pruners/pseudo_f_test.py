"""Pruning by a permutation test of each split's discrepancy."""

import numpy as np

import dtframe
from dtframe.builtin.pruners.error_estimates import get_cost_matrix

STATISTIC_TOLERANCE = 1000 * dtframe.TIE_TOLERANCE  # permuted rows are summed in another order


@dtframe.pruner(tasks="classification")
def pseudo_f_test(
    tree: dtframe.Tree,
    training: dtframe.Rows,
    rng: np.random.Generator,
    alpha: dtframe.Share = 0.01,
    permutations: dtframe.Count = 999,
) -> np.ndarray:
    """Prune a split unless it lowers the discrepancy significantly (Studer et al. 2011).

    The test permutes the node's rows among its children. It ignores that the split was the best of
    many candidates, so it is liberal.

    Parameters
    ----------
    alpha : float, default=0.01
        The significance level. It must be at least 1 / (`permutations` + 1).
    permutations : int, default=999
        The number of random permutations per split.
    """
    if alpha * (permutations + 1) < 1:
        raise dtframe.UserError(
            f"With {permutations=}, no split can reach {alpha=}: the smallest possible p-value is "
            "1 / (permutations + 1). Increase one of them."
        )
    distances = get_cost_matrix(tree.schema.target)
    node_rows = list(tree.router.iterate_node_rows(training.table.values, training.index))
    prune_mask = np.zeros(len(tree), bool)
    for node in np.flatnonzero(~tree.is_leaf).tolist():
        if node and prune_mask[tree.parent[node]]:
            prune_mask[node] = True
            continue
        child_rows = [node_rows[child] for child in tree.children(node)]
        row_indices = np.concatenate([indices for indices, _ in child_rows])
        fractions = np.concatenate([child_fractions for _, child_fractions in child_rows])
        child_lengths = [len(indices) for indices, _ in child_rows if len(indices)]
        labels = training.y[row_indices]
        weights = training.weights[row_indices] * fractions
        p_value = _compute_p_value(distances, labels, weights, child_lengths, permutations, rng)
        prune_mask[node] = p_value > alpha
    return prune_mask


def _compute_p_value(
    distances: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    child_lengths: list[int],
    permutation_count: int,
    rng: np.random.Generator,
) -> float:
    """Return the p-value of one split, whose rows are given child by child."""
    present_labels, labels = np.unique(labels, return_inverse=True)
    distances = distances[np.ix_(present_labels, present_labels)]
    orders = np.tile(np.arange(len(labels)), (permutation_count + 1, 1))
    orders[1:] = rng.permuted(orders[1:], axis=1)  # the first order is the observed one
    within_squares = np.zeros(len(orders))
    for rows in np.split(orders, np.cumsum(child_lengths)[:-1], axis=1):
        within_squares += _compute_sums_of_squares(distances, labels[rows], weights[rows])
    return np.mean(within_squares <= within_squares[0] * (1 + STATISTIC_TOLERANCE))


def _compute_sums_of_squares(
    distances: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return twice the sum of squares of each group. `labels` and `weights` are (group, row)."""
    group_count = len(labels)
    flat_indices = labels + len(distances) * np.arange(group_count)[:, None]
    flat_counts = np.bincount(flat_indices.ravel(), weights.ravel(), group_count * len(distances))
    counts = flat_counts.reshape(group_count, -1)  # (group, class)
    return (counts @ distances * counts).sum(axis=1) / counts.sum(axis=1)
