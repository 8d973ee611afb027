"""The criterion of CHAID."""

import numpy as np

import dtframe
from dtframe.builtin.criteria.chi_square import chi_square
from dtframe.builtin.criteria.variance import variance
from dtframe.builtin.p_values import compute_log_p_values


def _compare_by_p_value(best: dtframe.BestSplit, adjust: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's gain, and -ln p as the score."""
    gain = best.gain
    if not best.target.classes:
        gain = gain * best.parent.variances.sum(axis=0)  # from R^2 back to a variance
    return gain, -compute_log_p_values(best, adjust)


@dtframe.criterion(
    class_edges=True, symmetric=True, scale=lambda parent: 1, compare=_compare_by_p_value
)
def p_value(split: dtframe.Split, adjust: bool = True) -> np.ndarray:
    """-ln p of the chi-square test, or of the F test for a numeric target (Kass 1980).

    The split of each column is chosen by the test statistic. The columns are then compared by their
    p-value.

    Parameters
    ----------
    adjust : bool, default=True
        Whether to multiply each p-value by the column's number of candidates (Bonferroni).
    """
    if split.target.classes:
        return chi_square(split)
    return dtframe.divide(variance(split), split.parent.variances.sum(axis=0))
