"""The gain ratio of C4.5."""

import numpy as np

import dtframe
from dtframe.builtin.criteria.impurities import entropy

HIGH_CARDINALITY_RATIO = 0.3  # categories per row from which C4.5 treats a column as many-valued


def _compare_by_ratio(
    best: dtframe.BestSplit, cut_cost: bool = False, weight_unit: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's penalized gain, and its gain ratio as the score."""
    branch_weights = np.vstack([best.sizes, best.parent.missing])  # missing values are a branch
    node_weights = branch_weights.sum(axis=0)
    gain = np.maximum(best.gain - _compute_grouping_penalty(best), 0)
    is_rejected = np.zeros(len(best), bool)
    if cut_cost:
        threshold_bits = best.is_cut * np.log2(np.maximum(best.tried, 1))
        gain = gain - threshold_bits / (node_weights / weight_unit)
        is_rejected = best.is_cut & (gain <= dtframe.TIE_TOLERANCE)
    split_information = entropy(branch_weights / node_weights)
    return gain, np.where(is_rejected, -np.inf, dtframe.divide(gain, split_information))


def _compute_grouping_penalty(best: dtframe.BestSplit) -> np.ndarray:
    """Return the bits per row that encode how a high-cardinality column's categories are grouped.

    Two subsets of an identifier column fit any labels, and their split information is that of any
    other binary split. The ratio alone would therefore not penalize that column.
    """
    bits = np.maximum(best.n_levels - best.n_children, 0)
    row_counts = best.parent.rows
    return np.where(best.n_levels >= HIGH_CARDINALITY_RATIO * row_counts, bits / row_counts, 0)


def _compute_scale(parent: dtframe.Parent, tolerance: float = 0.0) -> np.ndarray:
    """Return a score scale at which the tie tolerance is at least `tolerance`."""
    return np.maximum(entropy(parent.proportions), tolerance / dtframe.TIE_TOLERANCE)


@dtframe.impurity(
    class_edges=True,
    symmetric=True,
    compare=_compare_by_ratio,
    scale=_compute_scale,
    prefers={"selector": "above_mean_gain"},
)
def gain_ratio(
    p: np.ndarray, cut_cost: bool = False, tolerance: dtframe.NonNegative = 0.0
) -> np.ndarray:
    """Information gain divided by split information (Quinlan 1993).

    The split of each column is chosen by information gain. The columns with at least the average
    gain are then compared by their ratio.

    Parameters
    ----------
    cut_cost : bool, default=False
        Whether to subtract from the gain of a threshold split the bits that identify its threshold
        among the candidates. A split with no gain left is rejected (Quinlan 1996).
    tolerance : float, default=0.0
        Scores that differ by no more than this are tied.
    """
    return entropy(p)
