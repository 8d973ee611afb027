"""Tracking the best candidate of each segment across batches."""

import math

import numpy as np

from dtframe.compilation.kernels import kernel
from dtframe.engine.partition.encoded_columns import MAGNITUDE_MASK
from dtframe.engine.partition.entries import ONE
from dtframe.engine.search.scoring import CandidateScorer
from dtframe.interfaces.group_statistics import ParentStatistics
from dtframe.interfaces.split import Split

# The rounding error of a score relative to the score, which may be far larger than its gain.
SCORE_ROUNDING = 1e-13
INFINITY_BITS = int(np.float64(np.inf).view(np.int64))
MIN_INT64 = -(2**63)
NO_NAN = -1


class BestSplitTracker:
    """The best candidate so far of each segment. The first candidate of a tie wins.

    Parameters
    ----------
    scorer
        Explains a NaN score.
    tie_tolerances
        The tolerance of each node.
    parent_statistics, parent_indices
        The rows that candidates divide, and the index among them of each segment.

    Attributes
    ----------
    best_ids : ndarray of shape (segment,)
        The identifier of the best candidate, or -1 if there is none.
    """

    def __init__(
        self,
        scorer: CandidateScorer,
        tie_tolerances: np.ndarray,
        parent_statistics: ParentStatistics,
        parent_indices: np.ndarray,
    ) -> None:
        self._scorer = scorer
        self._parent_statistics = parent_statistics
        self._parent_indices = parent_indices
        if parent_statistics.includes_missing:  # The parents are the nodes.
            self._tie_tolerances = tie_tolerances[parent_indices]
        else:
            self._tie_tolerances = tie_tolerances[parent_statistics.node_indices[parent_indices]]
        self._best_scores = np.full(len(parent_indices), -np.inf)
        self.best_ids = np.full(len(parent_indices), -1)

    def update(
        self,
        split: Split,
        scores: np.ndarray,
        candidate_ids: np.ndarray,
        first_segment: int,
        segment_stops: np.ndarray,
        batch_start: int = 0,
    ) -> None:
        """Compare a batch of scored candidates with the best ones so far.

        Candidates are numbered consecutively from the first one of `first_segment`. In that
        numbering, the segments end at `segment_stops` and the batch starts at `batch_start`.
        """
        nan_index = _update_best_candidates(
            scores,
            candidate_ids,
            segment_stops,
            batch_start,
            self._tie_tolerances[first_segment:],
            self._best_scores[first_segment:],
            self.best_ids[first_segment:],
        )
        if nan_index != NO_NAN:
            raise self._scorer.make_nan_error(split, nan_index)

    @property
    def scores(self) -> np.ndarray:
        """The best scores. If missing values were left out, times the non-missing fraction."""
        parents = self._parent_statistics
        if parents.includes_missing:
            return self._best_scores
        non_missing_fractions = parents.sizes / (parents.sizes + parents.missing)
        scores = self._best_scores * non_missing_fractions[self._parent_indices]
        return np.where(self.best_ids >= 0, scores, -np.inf)


@kernel
def _update_best_candidates(
    scores: np.ndarray,
    candidate_ids: np.ndarray,
    segment_stops: np.ndarray,
    batch_start: int,
    tie_tolerances: np.ndarray,
    best_scores: np.ndarray,
    best_ids: np.ndarray,
) -> int:
    """Update `best_scores` and `best_ids` (segment). Return the index of a NaN score, or `NO_NAN`.

    The maximum is found first and located afterwards, which avoids a mispredicted branch at each
    improvement. It is found on the scores' bits, because the compiler vectorizes integer maxima.
    """
    score_bits = scores.view(np.int64)
    start = np.uint64(0)
    for segment_index in range(len(segment_stops)):
        if segment_stops[segment_index] <= batch_start:
            continue
        stop = np.uint64(min(segment_stops[segment_index] - batch_start, len(scores)))
        max_key = np.int64(MIN_INT64)
        max_magnitude = np.int64(0)
        for index in range(start, stop):
            magnitude = score_bits[index] & MAGNITUDE_MASK
            max_key = max(max_key, -magnitude if score_bits[index] < 0 else magnitude)
            max_magnitude = max(max_magnitude, magnitude)
        if max_magnitude > INFINITY_BITS:
            while not np.isnan(scores[start]):
                start += ONE
            return int(np.int64(start))

        max_score = -np.inf
        if stop > start:
            max_score = math.copysign(np.int64(abs(max_key)).view(np.float64), max_key)
        tolerance = tie_tolerances[segment_index]
        score_to_beat = best_scores[segment_index]
        if score_to_beat > -np.inf:
            score_to_beat = score_to_beat + tolerance + SCORE_ROUNDING * abs(score_to_beat)
        if max_score > score_to_beat:
            min_tied_score = max_score
            if max_score < np.inf:
                min_tied_score = max_score - tolerance - SCORE_ROUNDING * abs(max_score)
            while scores[start] < min_tied_score:
                start += ONE
            best_scores[segment_index] = scores[start]
            best_ids[segment_index] = candidate_ids[start]
        start = stop
        if stop == len(scores):
            break
    return NO_NAN
