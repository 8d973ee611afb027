"""Leaf fitters that regularize the predictions of small nodes."""

import numpy as np

import dtframe


@dtframe.leaf_fitter(tasks="classification")
def laplace(
    tree: dtframe.Tree, alpha: dtframe.Positive = 1.0, weight_unit: float = 1.0
) -> np.ndarray:
    """Laplace smoothing, (count + alpha) / (size + alpha K) (Provost and Domingos 2003).

    Parameters
    ----------
    alpha : float, default=1.0
        The number of rows that is added to each of the K classes.
    """
    added_weight = alpha * weight_unit
    class_count = len(tree.counts)
    return (tree.counts + added_weight) / (tree.size + added_weight * class_count)


@dtframe.leaf_fitter
def shrinkage(
    tree: dtframe.Tree, strength: dtframe.NonNegative = 10.0, weight_unit: float = 1.0
) -> np.ndarray:
    """Hierarchical shrinkage toward the means of the ancestors (Agarwal et al. 2022).

    A node predicts the root's mean plus, for each step on its path, the child's mean minus the
    parent's, divided by 1 + strength / N. N is the parent's weight, counted in rows.

    Parameters
    ----------
    strength : float, default=10.0
        The regularization strength, in rows. 0 gives the plain means.
    """
    parents = np.maximum(tree.parent, 0)
    parent_row_counts = np.where(tree.size > 0, tree.size / weight_unit, 1)[parents]
    steps = (tree.means - tree.means[:, parents]) / (1 + strength / parent_row_counts)
    path_sums = np.array([tree.sum_paths(output_steps) for output_steps in steps])
    predictions = tree.means[:, :1] + path_sums
    return predictions.clip(0, 1) if tree.schema.target.classes else predictions
