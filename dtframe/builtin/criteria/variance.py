"""Variance reduction."""

import numpy as np

import dtframe


@dtframe.criterion(
    class_edges=True, symmetric=True, scale=lambda parent: parent.variances.sum(axis=0)
)
def variance(split: dtframe.Split) -> np.ndarray:
    """The parent's variance minus the mean variance of the children (Morgan and Sonquist 1963).

    This equals the variance of the children's means, sum P_child (mean_child - mean)^2, summed over
    the outputs. For classification it equals the Gini gain.
    """
    return split.average(split.shifts**2).sum(axis=0)


@dtframe.criterion(symmetric=True, scale=lambda parent: parent.variances.sum(axis=0))
def pairwise_variance(split: dtframe.Split) -> np.ndarray:
    """The parent's variance minus sum P_child^2 variance_child.

    A variance is half the mean squared difference over all pairs of rows. This score sums over the
    pairs that the split separates, so it favors balanced splits more than `variance` does.
    """
    # Axes: c is the child, o the output and m the candidate.
    within_children = np.einsum("cm,cm,com->m", split.fractions, split.fractions, split.variances)
    return split.parent.variances.sum(axis=0) - within_children
