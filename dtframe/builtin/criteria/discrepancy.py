"""Discrepancy: the analog of variance for objects that have only pairwise dissimilarities."""

import numpy as np

import dtframe


@dtframe.criterion(
    tasks="classification", scale=lambda parent: compute_discrepancies(parent.target, parent.counts)
)
def discrepancy(split: dtframe.Split) -> np.ndarray:
    """The decrease in sum_ij p_i p_j d_ij / 2 (Studer, Ritschard, Gabadinho and Müller 2011).

    d is the distance of the `dissimilarity` learner, or else the matrix of misclassification costs.
    Without either, it is 1 between any two classes, which gives half the Gini gain. If d is a
    squared difference, the discrepancy is the variance.
    """
    parent = compute_discrepancies(split.target, split.parent.counts)
    children = np.array([compute_discrepancies(split.target, counts) for counts in split.counts])
    decrease = parent - (split.fractions * children).sum(axis=0)
    return np.where(parent > 0, decrease, -np.inf)


def compute_discrepancies(target: dtframe.Target, counts: np.ndarray) -> np.ndarray:
    """Return half the mean dissimilarity of two rows in each group. `counts` is (class, group)."""
    sizes = counts.sum(axis=0)
    if target.costs is None:
        pair_sums = sizes**2 - (counts**2).sum(axis=0)
    else:
        distances = np.ascontiguousarray(target.costs, np.float64)
        pair_sums = np.empty(len(sizes))
        _compute_quadratic_forms(distances, np.array(counts.T, order="C"), pair_sums)
    return np.divide(pair_sums, 2 * sizes**2, out=np.zeros(len(sizes)), where=sizes > 0)


@dtframe.kernel
def _compute_quadratic_forms(distances: np.ndarray, counts: np.ndarray, out: np.ndarray) -> None:
    """Write `c @ distances @ c` for each row `c` of the (group, class) array `counts`.

    Consecutive groups differ in few classes, so `c @ distances` is updated incrementally.
    """
    previous_counts = np.zeros(len(distances))
    product = np.zeros(len(distances))  # previous_counts @ distances
    for group, group_counts in enumerate(counts):
        changed_count = 0
        nonzero_count = 0
        for i in range(len(group_counts)):
            changed_count += group_counts[i] != previous_counts[i]
            nonzero_count += group_counts[i] != 0
        if changed_count >= nonzero_count:  # recomputing takes no more steps than updating
            previous_counts[:] = 0.0
            product[:] = 0.0
        for i in range(len(group_counts)):
            if group_counts[i] != previous_counts[i]:
                change = group_counts[i] - previous_counts[i]
                previous_counts[i] = group_counts[i]
                for j in range(len(group_counts)):
                    product[j] += change * distances[i, j]
        total = 0.0
        for i in range(len(group_counts)):
            total += group_counts[i] * product[i]
        out[group] = total
