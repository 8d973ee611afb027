"""The weighted median as a node's prediction."""

from typing import Literal

import numpy as np

import dtframe
from dtframe import TIE_TOLERANCE


@dtframe.leaf_fitter(tasks="regression")
def median(
    tree: dtframe.Tree, training: dtframe.Rows, even: Literal["midway", "lower"] = "midway"
) -> np.ndarray:
    """The weighted median of the node's training targets.

    Parameters
    ----------
    even : {"midway", "lower"}, default="midway"
        The result if exactly half of the weight lies on each side of two adjacent values: their
        mean, or the lower one.
    """
    medians = np.zeros(tree.means.shape)
    for output_medians, y in zip(medians, training.y.T, strict=True):
        order = np.argsort(y)
        row_indices, nodes, fractions = tree.visits(training.table.values, training.index[order])
        weights = training.weights[order][row_indices] * fractions
        half_weights = np.bincount(nodes, weights, len(tree)) / 2
        if even == "lower":
            half_weights *= 1 - 2 * TIE_TOLERANCE  # the lower value then also exceeds the half
        _compute_medians(y[order][row_indices], weights, nodes, half_weights, output_medians)
    return medians


@dtframe.kernel
def _compute_medians(
    y: np.ndarray, weights: np.ndarray, nodes: np.ndarray, half_weights: np.ndarray, out: np.ndarray
) -> None:
    """Add to `out` the mean of the values at which each node reaches and exceeds half its weight.

    `y`, `weights` and `nodes` have one entry per (row, node) visit, sorted by `y`.
    """
    cumulative_weights = np.zeros(len(half_weights))
    for i, node in enumerate(nodes):
        half_weight = half_weights[node]
        for limit in half_weight * (1 - TIE_TOLERANCE), half_weight * (1 + TIE_TOLERANCE):
            if cumulative_weights[node] < limit <= cumulative_weights[node] + weights[i]:
                out[node] += y[i] / 2
        cumulative_weights[node] += weights[i]
