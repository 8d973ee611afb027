"""The return value of a splitter that takes `segments`."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dtframe.models.tree.conditions import SplitConditions


@dataclass(frozen=True, eq=False)
class SplitResults:
    """The best split of each segment, where a segment is one node and one column.

    Parameters
    ----------
    scores : ndarray of shape (segment,)
        The criterion's score of the best split; ``-inf`` if no split is admissible.
    candidate_counts : ndarray of shape (segment,)
        The number of candidate splits. Criteria and stopping rules read it as ``best.tried``.
    build_conditions : callable
        ``build_conditions(segment_indices)`` returns the `SplitConditions` of those segments. It
        is a function because most segments lose to another column and never need a condition. It
        is called only for segments whose score is above ``-inf``.
    gains : ndarray of shape (segment,), optional
        The gains to record in the tree, if they differ from `scores`.
    """

    scores: np.ndarray
    candidate_counts: np.ndarray
    build_conditions: Callable[[np.ndarray], SplitConditions]
    gains: np.ndarray | None = None
