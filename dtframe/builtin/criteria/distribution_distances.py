"""Distances between the distributions P(child | class) of different classes.

They do not depend on the class priors, so a rare class counts as much as a frequent one.
"""

import numpy as np

import dtframe


@dtframe.criterion(tasks="classification", class_edges=True, scale=lambda parent: 1)
def youden(split: dtframe.Split) -> np.ndarray:
    """Youden's J, TPR - FPR, with the children labeled so as to maximize it (Youden 1950).

    With more than two classes and none named positive, it is the maximum over all classes.
    """
    positive, negative = _compute_child_distributions(split)
    return _maximize_over_classes(np.maximum(positive - negative, 0).sum(axis=0))


@dtframe.criterion(tasks="classification", class_edges=True, scale=lambda parent: 1)
def hellinger(split: dtframe.Split) -> np.ndarray:
    """Hellinger distance, sqrt(sum (sqrt P(child|+) - sqrt P(child|-))^2) (Cieslak, Chawla 2008).

    With more than two classes and none named positive, it is the maximum over all classes.
    """
    positive, negative = _compute_child_distributions(split)
    squared_distances = ((np.sqrt(positive) - np.sqrt(negative)) ** 2).sum(axis=0)
    return _maximize_over_classes(np.sqrt(squared_distances))


@dtframe.criterion(
    tasks="classification", class_edges=True, symmetric=True, binary=True, scale=lambda parent: 1
)
def kolmogorov_smirnov(split: dtframe.Split) -> np.ndarray:
    """Kolmogorov-Smirnov distance, the maximum over classes of P(L|i) - P(L|j) (Friedman 1977)."""
    # An absent class gives NaN, which fmax and fmin ignore.
    left_fractions = split.counts[0] / split.parent.counts
    return np.fmax.reduce(left_fractions) - np.fmin.reduce(left_fractions)


def _compute_child_distributions(split: dtframe.Split) -> tuple[np.ndarray, np.ndarray]:
    """Return P(child | positive) and P(child | negative), as (child, positive class, candidate)."""
    positives = split.counts[:, split.positives]
    negatives = split.sizes[:, None] - positives
    return positives / positives.sum(axis=0), negatives / negatives.sum(axis=0)


def _maximize_over_classes(distances: np.ndarray) -> np.ndarray:
    """Return the maximum over the first axis, or -inf where all distances are NaN.

    A distance is NaN if the node has no positive rows or no negative rows.
    """
    return np.fmax.reduce(distances, initial=-np.inf)
