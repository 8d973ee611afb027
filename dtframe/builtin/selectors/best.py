"""The default selector."""

import numpy as np

import dtframe


@dtframe.selector
def best(columns: dtframe.CandidateColumns, best_splits: dtframe.BestSplits) -> np.ndarray:
    """The column whose best split has the highest score; the earlier column on a tie."""
    return columns.select_best(best_splits.scores)
