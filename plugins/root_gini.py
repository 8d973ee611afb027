"""An example impurity. Try it: dtframe run -m criterion=gini,root_gini"""

import numpy as np

import dtframe


# class_edges=True declares that the formula is concave, so the search may skip most thresholds.
@dtframe.impurity(class_edges=True)
def root_gini(p: np.ndarray) -> np.ndarray:
    """The sum of sqrt(p (1 - p)), which has the best boosting bound (Kearns and Mansour 1996)."""
    return np.sqrt(p * (1 - p)).sum(axis=0)  # p has shape (class, node)
