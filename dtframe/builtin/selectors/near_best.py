"""A random choice among the columns with a high score."""

import numpy as np

import dtframe


@dtframe.selector
def near_best(
    columns: dtframe.CandidateColumns,
    best_splits: dtframe.BestSplits,
    rng: np.random.Generator,
    share: dtframe.Probability = 0.5,
) -> np.ndarray:
    """A random column among those whose score is close to the highest one (Ali 1995).

    Parameters
    ----------
    share : float, default=0.5
        The minimum score of an eligible column, as a fraction of the highest score.
    """
    scores = best_splits.scores
    max_scores = scores.max(axis=0)
    min_scores = max_scores - (1 - share) * abs(max_scores) - columns.tie_tolerances
    is_eligible = (scores > -np.inf) & (scores >= min_scores)
    return columns.select_highest(np.where(is_eligible, rng.random(scores.shape), -np.inf))
