"""The column selection of C4.5."""

import numpy as np

import dtframe
from dtframe.builtin.criteria.gain_ratio import HIGH_CARDINALITY_RATIO
from dtframe.builtin.selectors.category_counts import count_categories


@dtframe.selector
def above_mean_gain(
    columns: dtframe.CandidateColumns,
    best_splits: dtframe.BestSplits,
    margin: dtframe.NonNegative = 0.0,
) -> np.ndarray:
    """The highest score among the columns with at least the mean gain (Quinlan 1993).

    A high-cardinality column, with at least 0.3 categories per training row, has a high gain by
    chance. It can be selected, but it enters the mean only if no other column has a split.

    Parameters
    ----------
    margin : float, default=0.0
        How far below the mean the gain of an eligible column may be.
    """
    has_split = best_splits.scores > -np.inf
    category_counts = count_categories(columns.table.schema)[columns.column_indices]
    root_row_counts = columns.root_samples.row_counts[columns.root_indices]
    mean_mask = has_split & (category_counts < HIGH_CARDINALITY_RATIO * root_row_counts)
    mean_mask = np.where(mean_mask.any(axis=0), mean_mask, has_split)

    gains = np.where(has_split, best_splits.gains, 0)
    mean_gains = dtframe.divide((gains * mean_mask).sum(axis=0), mean_mask.sum(axis=0))
    min_gains = mean_gains - margin - dtframe.TIE_TOLERANCE * abs(mean_gains)
    is_eligible = gains + columns.tie_tolerances >= min_gains
    return columns.select_best(np.where(is_eligible, best_splits.scores, -np.inf))
