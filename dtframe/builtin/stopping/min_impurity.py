"""A lower limit on the impurity of a node that is split."""

from typing import Literal

import numpy as np

import dtframe
from dtframe.builtin.criteria.impurities import entropy, gini, misclassification

CLASS_IMPURITIES = {"gini": gini, "entropy": entropy, "misclassification": misclassification}


@dtframe.stopping_rule
def min_impurity(
    nodes: dtframe.Nodes,
    impurity: dtframe.NonNegative,
    measure: Literal["variance", "gini", "entropy", "misclassification"] = "variance",
) -> np.ndarray:
    """Stop at a node whose impurity is at most `impurity`.

    Parameters
    ----------
    impurity : float
        The highest impurity at which a node becomes a leaf.
    measure : {"variance", "gini", "entropy", "misclassification"}, default="variance"
        The impurity measure. Only "variance" applies to regression; for classification it equals
        "gini".
    """
    if measure == "variance":
        node_impurities = nodes.variances.sum(axis=0)
    else:
        node_impurities = CLASS_IMPURITIES[measure](nodes.proportions)
    return node_impurities <= impurity * (1 + dtframe.TIE_TOLERANCE)
