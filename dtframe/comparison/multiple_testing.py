"""Which pairs of variants are tested, and the correction for their number."""

from itertools import combinations
from math import comb

import numpy as np

MAX_VARIANTS_FOR_ALL_PAIRS = 40


def list_pairs(variant_count: int) -> list[tuple[int, int]]:
    """Return the pairs of ranking indices to test, starting with those of the leader, index 0."""
    if variant_count > MAX_VARIANTS_FOR_ALL_PAIRS:
        return [(0, index) for index in range(1, variant_count)]
    return list(combinations(range(variant_count), 2))


def count_pairs(variant_count: int) -> int:
    """Return the size of the family of tests.

    The leader is chosen after the scores are seen, so untested pairs count too.
    """
    return comb(variant_count, 2)


def adjust_p_values(p_values: np.ndarray, family_size: int) -> np.ndarray:
    """Apply Holm's correction. Tests of the family that are not in `p_values` count as p = 1."""
    order = np.argsort(p_values, kind="stable")  # NaN sorts last, and stays NaN
    multipliers = family_size - np.arange(len(p_values))
    adjusted_p_values = np.empty(len(p_values))
    adjusted_p_values[order] = np.maximum.accumulate(p_values[order] * multipliers)
    return np.minimum(adjusted_p_values, 1)
