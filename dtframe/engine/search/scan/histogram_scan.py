"""The search for the best threshold among the candidates that a histogram gives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NoReturn, Self

import numpy as np

from dtframe.engine.partition.value_codes import ValueCodes
from dtframe.engine.search.frontier import Frontier
from dtframe.engine.search.level_scoring import LevelScorer
from dtframe.engine.search.row_statistics import complete_child_sums
from dtframe.engine.search.scan.histograms import CountedThresholds, ThresholdCounter
from dtframe.engine.search.scan.threshold_scan import ScanResults, get_batch_capacity, iter_batches
from dtframe.interfaces.group_statistics import ParentStatistics
from dtframe.interfaces.split import LeastChild, Split
from dtframe.models.model import TIE_TOLERANCE

ONLY_MISSING = -2  # the identifier of the candidate that sends only the missing values left


class RowOrderNeeded(BaseException):
    """A component read the rows of a child, so the search must be repeated in sorted order.

    It is not an `Exception`, so that a component's own error handling cannot intercept it.
    """


@dataclass(frozen=True, eq=False)
class SegmentCodes:
    """Segment `s` is the column `column_indices[s]` of the node `parent_indices[s]`.

    With `is_missing_first`, every segment has missing values, and they go to the left child.
    """

    frontier: Frontier
    value_codes: ValueCodes
    parent_statistics: ParentStatistics
    parent_indices: np.ndarray
    column_indices: np.ndarray
    is_missing_first: bool = False

    def take(self, indices: np.ndarray, **changes: object) -> Self:
        return replace(
            self,
            parent_indices=self.parent_indices[indices],
            column_indices=self.column_indices[indices],
            **changes,  # type: ignore[arg-type]
        )

    def make_counter(self) -> ThresholdCounter:
        return ThresholdCounter(
            self.frontier, self.value_codes, self.parent_indices, self.column_indices
        )


def scan_histograms(
    segments: SegmentCodes, level_scorer: LevelScorer, min_child_weight: np.ndarray | None
) -> ScanResults:
    """Find the best threshold of each segment, or raise `RowOrderNeeded`."""
    parents = segments.parent_statistics
    tracker = level_scorer.make_tracker(parents, segments.parent_indices)
    candidate_counts = np.empty(len(segments.parent_indices), np.int32)
    capacity = get_batch_capacity(len(parents.get_sums("main")))
    for thresholds in segments.make_counter().iter_thresholds(capacity):
        if segments.is_missing_first:
            thresholds = _move_missing_left(thresholds, parents)
        if level_scorer.child_limits or min_child_weight is not None:
            limits = level_scorer.child_limits
            thresholds = _drop_small_children(thresholds, segments, limits, min_child_weight)
        first_segment = thresholds.first_segment
        segment_stops = thresholds.segment_stops
        counts = candidate_counts[first_segment : first_segment + len(segment_stops)]
        counts[:] = segment_stops
        counts[1:] -= segment_stops[:-1]
        for start, stop in iter_batches(len(thresholds.ids), capacity):
            node_indices = thresholds.node_indices[start:stop]
            split = Split(parents, node_indices, _CountedBatch(thresholds, parents, start, stop))
            scores = level_scorer.scorer.score_candidates(split)
            ids = thresholds.ids[start:stop]
            tracker.update(split, scores, ids, first_segment, segment_stops, start)
    return ScanResults(tracker.scores, tracker.best_ids, candidate_counts)


def _move_missing_left(
    thresholds: CountedThresholds, parents: ParentStatistics
) -> CountedThresholds:
    """Return the candidates that result when each segment's missing values come first.

    They are the last bin, so a segment's last candidate isolates them. It becomes the first.
    """
    counts = np.diff(thresholds.segment_stops, prepend=0)
    last_indices = (thresholds.segment_stops - 1).repeat(counts)
    first_indices = (thresholds.segment_stops - counts)[counts > 0]
    source_indices = np.arange(len(thresholds.ids)) - 1
    ids = thresholds.ids[source_indices]
    ids[first_indices] = ONLY_MISSING

    def compute_left_sums(kind: str) -> np.ndarray:
        sums = thresholds.get_left_sums(kind)
        totals = parents.get_sums(kind).take(thresholds.node_indices, axis=1)
        non_missing_sums = sums.take(source_indices, axis=1)
        non_missing_sums[:, first_indices] = 0
        return non_missing_sums + (totals - sums.take(last_indices, axis=1))

    return replace(thresholds, ids=ids, get_left_sums=cache(compute_left_sums))


def _drop_small_children(
    thresholds: CountedThresholds,
    segments: SegmentCodes,
    child_limits: Sequence[LeastChild],
    min_child_weight: np.ndarray | None,
) -> CountedThresholds:
    """Return the candidates that leave both children large enough."""
    node_indices = thresholds.node_indices
    frontier = segments.frontier

    @cache
    def compute_smaller_child(amount: str) -> np.ndarray:
        kind = "rows" if amount == "rows" and not frontier.partition.has_unit_weights else "main"
        left_sums = thresholds.get_left_sums(kind)[:, : len(node_indices)]
        totals = segments.parent_statistics.get_sums(kind)
        if frontier.target.classes:
            left_amounts = left_sums.sum(axis=0)
            parent_amounts = totals.sum(axis=0)
        else:
            left_amounts = left_sums[0]
            parent_amounts = totals[0]
        return np.minimum(left_amounts, parent_amounts[node_indices] - left_amounts)

    constraints = []  # the amount, and its minimum for each candidate
    if min_child_weight is not None:
        counts = np.diff(thresholds.segment_stops, prepend=0)
        minimums = min_child_weight[thresholds.first_segment :][: len(counts)].repeat(counts)
        constraints.append(("weight", minimums))
    for limit in child_limits:
        for amount, node_minimums in ("rows", limit.rows), ("weight", limit.weight):
            if np.any(node_minimums):
                constraints.append((amount, np.take(node_minimums, node_indices)))
    keep_mask = np.ones(len(node_indices), bool)
    for amount, minimums in constraints:
        keep_mask &= compute_smaller_child(amount) >= minimums * (1 - TIE_TOLERANCE)

    indices = np.flatnonzero(keep_mask)
    return CountedThresholds(
        thresholds.first_segment,
        indices.searchsorted(thresholds.segment_stops),
        thresholds.ids[indices],
        node_indices[indices],
        cache(lambda kind: thresholds.get_left_sums(kind).take(indices, axis=1)),
    )


class CountedSource:
    """A `ChildStatisticsSource` that has sums, but not the rows of the children."""

    def get_child_rows(self, candidate: int, /) -> NoReturn:
        raise RowOrderNeeded

    def get_row_runs(self) -> NoReturn:
        raise RowOrderNeeded


@dataclass(eq=False)
class _CountedBatch(CountedSource):
    """The candidates `start:stop` of `thresholds`."""

    thresholds: CountedThresholds
    parents: ParentStatistics
    start: int
    stop: int

    def compute_sums(self, kind: str) -> np.ndarray:
        left_sums = self.thresholds.get_left_sums(kind)
        node_indices = self.thresholds.node_indices[self.start : self.stop]
        return complete_child_sums(left_sums, self.start, self.parents.get_sums(kind), node_indices)
