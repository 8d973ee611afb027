"""Scoring candidate splits under the limits and tolerances of one level's nodes."""

from collections.abc import Sequence

import numpy as np

from dtframe.engine.search.best_splits import SCORE_ROUNDING, BestSplitTracker
from dtframe.engine.search.scoring import CandidateScorer
from dtframe.interfaces.group_statistics import ParentStatistics
from dtframe.interfaces.split import LeastChild, Split
from dtframe.models.model import TIE_TOLERANCE


class LevelScorer:
    """A `CandidateScorer` that is bound to the nodes of one level.

    Parameters
    ----------
    scorer
        Calls the criterion and the stopping rules on candidates.
    node_statistics
        The statistics of the whole nodes.
    child_limits
        Minimum child sizes, each with one entry per node.
    scores_missing_values
        Whether candidates assign missing values to a child. Otherwise they leave those rows out.

    Attributes
    ----------
    tie_tolerances : ndarray of shape (node,)
        The largest difference between two scores that counts as a tie.
    """

    def __init__(
        self,
        scorer: CandidateScorer,
        node_statistics: ParentStatistics,
        child_limits: Sequence[LeastChild],
        scores_missing_values: bool,
    ) -> None:
        self.scorer = scorer
        self.node_statistics = node_statistics
        self.child_limits = child_limits
        self.scores_missing_values = scores_missing_values
        self.tie_tolerances = scorer.compute_tie_tolerances(node_statistics)

    def make_tracker(
        self, parent_statistics: ParentStatistics, parent_indices: np.ndarray
    ) -> BestSplitTracker:
        """Return a tracker with one segment for each of `parent_indices`."""
        return BestSplitTracker(self.scorer, self.tie_tolerances, parent_statistics, parent_indices)

    def score_with_limits(self, split: Split) -> np.ndarray:
        """Return the scores; -inf where a rule rejects a candidate or a child is too small."""
        scores = self.scorer.score_candidates(split)
        for limit in self.child_limits:
            node_indices = split.parent_statistics.node_indices[split.parent_indices]
            is_nonempty = split.sizes > 0  # (child, candidate)
            is_large = is_nonempty.copy()
            if np.any(limit.rows):
                is_large &= split.rows >= np.take(limit.rows, node_indices) * (1 - TIE_TOLERANCE)
            if np.any(limit.weight):
                is_large &= split.sizes >= np.take(limit.weight, node_indices) * (1 - TIE_TOLERANCE)
            required_count = 2 if limit.only_two else np.maximum(is_nonempty.sum(axis=0), 2)
            scores = np.where(is_large.sum(axis=0) >= required_count, scores, -np.inf)
        return scores

    def score_segments(self, split: Split) -> np.ndarray:
        """Return the final scores of a batch in which each candidate is its segment's only one."""
        tracker = self.make_tracker(split.parent_statistics, split.parent_indices)
        indices = np.arange(len(split))
        scores = self.score_with_limits(split)
        tracker.update(split, scores, indices, first_segment=0, segment_stops=indices + 1)
        return tracker.scores

    def is_better(
        self, node_indices: np.ndarray, scores: np.ndarray, other_scores: np.ndarray
    ) -> np.ndarray:
        """Return whether each score exceeds the other by more than its node's tie tolerance."""
        magnitudes = np.where(np.isfinite(other_scores), abs(other_scores), 0)
        margins = self.tie_tolerances[node_indices] + SCORE_ROUNDING * magnitudes
        return scores > other_scores + margins
