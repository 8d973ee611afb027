"""Stopping by a significance test of the best split."""

import numpy as np

import dtframe
from dtframe.builtin.p_values import compute_log_p_values


@dtframe.stopping_rule
def significance(
    best: dtframe.BestSplit, alpha: dtframe.Probability = 0.05, adjust: bool = True
) -> np.ndarray:
    """Stop unless the p-value of the best split is at most `alpha` (Quinlan 1986).

    The test is Pearson's chi-square test for classification, and the F test of the children's means
    for regression. The sample size is the number of rows, regardless of their weights. The p-values
    are saved in `tree.notes["p_value"]`.

    Parameters
    ----------
    alpha : float, default=0.05
        The significance level.
    adjust : bool, default=True
        Whether to multiply the p-value by the number of candidates of the split's column
        (Bonferroni), which corrects for having chosen the best of them.
    """
    p_values = np.exp(np.minimum(compute_log_p_values(best, adjust), 0))
    best.notes["p_value"] = p_values
    return p_values > alpha
