"""The generated tables that several benchmarks share."""

from functools import cache

import numpy as np
from sklearn.datasets import make_classification, make_friedman1


@cache
def make_classification_table(
    row_count: int = 200_000, column_count: int = 20, class_count: int = 2
) -> tuple[np.ndarray, np.ndarray]:
    """Ten columns are informative, and 5% of the labels are random."""
    return make_classification(
        row_count,
        column_count,
        n_informative=10,
        n_classes=class_count,
        flip_y=0.05,
        random_state=1,
    )


@cache
def make_regression_table(
    row_count: int = 200_000, column_count: int = 20
) -> tuple[np.ndarray, np.ndarray]:
    """The target is Friedman's first function, with noise."""
    return make_friedman1(row_count, column_count, noise=1.0, random_state=1)
