"""Rules that reject splits with no effect, independently of the criterion."""

import numpy as np

import dtframe
from dtframe.builtin.pruners.error_estimates import compute_error_cost


@dtframe.stopping_rule
def no_gain(best: dtframe.BestSplit) -> np.ndarray:
    """Stop if every child of the best split has the node's class proportions or mean."""
    between_variance = np.nansum(best.fractions[:, None] * best.shifts**2, axis=(0, 1))
    return between_variance <= dtframe.TIE_TOLERANCE * best.parent.variances.sum(axis=0)


@dtframe.stopping_rule(afterwards=True)
def no_fewer_errors(
    tree: dtframe.Tree, margin: dtframe.NonNegative = 0.0, weight_unit: float = 1.0
) -> np.ndarray:
    """After growth, remove each subtree that saves at most `margin` errors (Quinlan 1993).

    Parameters
    ----------
    margin : float, default=0.0
        A number of training errors. With misclassification costs, one error is the cost of
        misclassifying a typical row.
    """
    margin_risk = margin * weight_unit * compute_error_cost(tree)
    return tree.subtree_risk >= tree.risk * (1 - dtframe.TIE_TOLERANCE) - margin_risk
