"""Criteria that reward two children of equal size with different class proportions."""

import numpy as np

import dtframe


@dtframe.criterion(
    tasks="classification", class_edges=True, symmetric=True, binary=True, scale=lambda parent: 1
)
def goodness(split: dtframe.Split) -> np.ndarray:
    """Goodness of split, 2 P_L P_R sum_j |P(j|L) - P(j|R)| (Larose 2005)."""
    left, right = split.proportions
    p_left, p_right = split.fractions
    return 2 * p_left * p_right * abs(left - right).sum(axis=0)


@dtframe.criterion(
    tasks="classification", class_edges=True, symmetric=True, binary=True, scale=lambda parent: 1
)
def twoing(split: dtframe.Split) -> np.ndarray:
    """Twoing, P_L P_R / 4 (sum_j |P(j|L) - P(j|R)|)^2 (Breiman et al. 1984)."""
    left, right = split.proportions
    p_left, p_right = split.fractions
    return p_left * p_right / 4 * abs(left - right).sum(axis=0) ** 2
