"""Pearson's test of independence between child and class."""

import numpy as np

import dtframe


def _compare_by_statistic(
    best: dtframe.BestSplit, weight_unit: float = 1.0
) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's gain, and its chi-square statistic as the score."""
    row_counts = best.parent.size / weight_unit
    return best.gain, best.gain * row_counts


@dtframe.criterion(
    tasks="classification",
    class_edges=True,
    symmetric=True,
    scale=lambda parent: 1,
    compare=_compare_by_statistic,
)
def chi_square(split: dtframe.Split) -> np.ndarray:
    """Pearson's chi-square, sum (observed - expected)^2 / expected (Pearson 1900; Kass 1980).

    The gain of a split is the statistic per unit of weight, because best-first growth and the
    feature importances multiply each gain by the weight of its node.
    """
    # Axes: c is the child, k the class and m the candidate.
    squared_shifts = np.einsum("cm,ckm,ckm->km", split.fractions, split.shifts, split.shifts)
    return dtframe.divide(squared_shifts, split.parent.proportions).sum(axis=0)
