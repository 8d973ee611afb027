"""The implementation of `Segments` on sorted entries."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from dtframe.compilation.intrinsics import PREFETCH_DISTANCE, prefetch
from dtframe.compilation.kernels import kernel
from dtframe.engine import tuning
from dtframe.engine.partition.entries import POSITION_MASK, RANK_MASK, RANK_SHIFT
from dtframe.engine.partition.sorted_index import NodeSortedIndex, sort_entries_by_values
from dtframe.engine.search.category_segments import group_categories
from dtframe.engine.search.condition_scoring import score_conditions
from dtframe.engine.search.frontier import Frontier, make_non_missing_statistics
from dtframe.engine.search.level_scoring import LevelScorer
from dtframe.engine.search.result_buffer import SplitResultBuffer
from dtframe.engine.search.scan.category_runs import CategoryRuns
from dtframe.engine.search.scan.histogram_scan import SegmentCodes
from dtframe.engine.search.scan.segment_entries import SegmentEntries
from dtframe.engine.search.scan.threshold_scan import ScanResults, scan_thresholds
from dtframe.interfaces.group_statistics import Parent
from dtframe.interfaces.rows import Rows
from dtframe.interfaces.split_results import SplitResults
from dtframe.interfaces.splitters import BestThresholds, Categories, CategoryGrouping, Segments
from dtframe.models.ragged import concatenate_ranges, lengths_to_offsets
from dtframe.models.tree.conditions import ALL_CHILDREN, SplitConditions
from dtframe.models.tree.routing import FlatValues, flatten_values


class SortedSegments(Segments):
    """Implements `Segments`. Entries are sorted when a method first needs them.

    `custom_values` holds the argument of `with_values`, and `merged_entries` holds the entries and
    starts that `merge_values` computed. `BestThresholds.positions` are split indices.
    """

    def __init__(
        self,
        frontier: Frontier,
        level_scorer: LevelScorer,
        sorted_index: NodeSortedIndex,
        node_indices: np.ndarray,
        column_indices: np.ndarray,
        custom_values: np.ndarray | None = None,
        merged_entries: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> None:
        self.table = frontier.table
        self.node_indices = node_indices
        self.column_indices = column_indices
        self.root_samples = frontier.root_samples
        self._frontier = frontier
        self._partition = frontier.partition
        self._level_scorer = level_scorer
        self._sorted_index = sorted_index
        self._column_has_missing = sorted_index.encoded_columns.has_missing_values
        self._custom_values = custom_values
        self._merged_entries = merged_entries

    def __len__(self) -> int:
        return len(self.node_indices)

    @property
    def root_indices(self) -> np.ndarray:
        return self._frontier.root_indices[self.node_indices]

    @property
    def parent(self) -> Parent:
        return Parent(self._scored_entries.parent_statistics, self._scored_entries.parent_indices)

    @cached_property
    def missing_counts(self) -> np.ndarray:
        entries, starts = self._sorted_entries
        if self._custom_values is not None:
            return np.add.reduceat(np.isnan(self._custom_values), starts, dtype=np.int64)
        counts = np.zeros(len(self), np.int32)
        if self._column_has_missing.any():
            stops = starts + self._partition.lengths[self.node_indices]
            indices = np.flatnonzero(self._column_has_missing[self.column_indices])
            last_values = self._get_entry_values(indices, stops[indices] - 1)
            _count_last_rank(entries, starts, stops, indices[np.isnan(last_values)], counts)
        return counts

    @property
    def can_isolate_missing(self) -> np.ndarray:
        has_missing = self._column_has_missing[self.column_indices]
        return has_missing & self._level_scorer.scores_missing_values

    def get_rows(self) -> tuple[Rows, np.ndarray]:
        lengths = self._partition.lengths[self.node_indices]
        positions = concatenate_ranges(self._partition.offsets[self.node_indices], lengths)
        return self._frontier.rows[positions], lengths_to_offsets(lengths)

    def get_value_ranges(self) -> tuple[np.ndarray, np.ndarray]:
        minimums = np.empty(len(self))
        maximums = np.empty(len(self))
        _find_value_ranges(
            flatten_values(self.table.values),
            self._partition.rows,
            self._partition.offsets,
            self.node_indices,
            self.column_indices,
            minimums,
            maximums,
        )
        return minimums, maximums

    def take(self, segment_indices: np.ndarray) -> Segments:
        return type(self)(
            self._frontier,
            self._level_scorer,
            self._sorted_index,
            self.node_indices[segment_indices],
            self.column_indices[segment_indices],
        )

    def with_values(self, values: np.ndarray) -> Segments:
        return self._derive(custom_values=np.asarray(values, np.float64))

    def merge_values(
        self, resolution: np.ndarray | float = 0.0, bin_edges: np.ndarray | None = None
    ) -> Segments:
        entries, starts = self._sorted_entries
        offsets = lengths_to_offsets(self._partition.lengths[self.node_indices])
        has_bins = bin_edges is not None
        if bin_edges is None:
            bin_edges = np.empty((len(self), 0))
        merged_entries = np.empty(offsets[-1], np.uint64)
        _merge_ranks(
            flatten_values(self.table.values),
            self._partition.rows,
            self.column_indices,
            entries,
            starts,
            offsets,
            np.zeros(len(self)) + resolution,
            has_bins,
            np.ascontiguousarray(bin_edges),
            merged_entries,
        )
        return self._derive(merged_entries=(merged_entries, offsets[:-1]))

    def find_best_thresholds(self, min_child_weight: np.ndarray | None = None) -> BestThresholds:
        results = self._scan(scan_thresholds, self._scored_entries, min_child_weight)
        thresholds = BestThresholds(
            scores=results.scores,
            candidate_counts=results.candidate_counts,
            positions=results.best_ids,
            missing_children=np.full(len(self), ALL_CHILDREN, np.int32),
        )
        if self._level_scorer.scores_missing_values and self.missing_counts.any():
            self._try_missing_on_left(thresholds, min_child_weight)
        return thresholds

    def get_adjacent_values(
        self, thresholds: BestThresholds, segment_indices: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        split_indices = thresholds.positions[segment_indices]
        lower_values = self._get_entry_values(segment_indices, split_indices)
        upper_values = self._get_entry_values(segment_indices, split_indices + 1)
        return lower_values, upper_values

    def group_categories(
        self, category_splitter: Callable[[Categories], CategoryGrouping]
    ) -> SplitResults:
        segments = self._scored_entries
        runs = CategoryRuns(segments, self._get_entry_values)
        return group_categories(
            runs.category_counts,
            runs.make_source,
            segments.parent_statistics,
            segments.parent_indices,
            self.column_indices,
            self._level_scorer,
            category_splitter,
        )

    def score_conditions(
        self, conditions: SplitConditions, segment_indices: np.ndarray | None = None
    ) -> SplitResults:
        if segment_indices is None:
            segment_indices = np.arange(len(self))
        node_indices = self.node_indices[segment_indices]
        frontier = self._frontier
        level_scorer = self._level_scorer
        scores = np.full(len(self), -np.inf)
        if level_scorer.scores_missing_values and self._column_has_missing.any():
            missing_children = conditions.records["missing_child"]
            missing_children[:] = 1
            right_scores = score_conditions(frontier, level_scorer, conditions, node_indices)
            missing_children[:] = 0
            left_scores = score_conditions(frontier, level_scorer, conditions, node_indices)
            left_wins = level_scorer.is_better(node_indices, left_scores, right_scores)
            missing_children[~left_wins] = 1
            scores[segment_indices] = np.where(left_wins, left_scores, right_scores)
        else:
            scores[segment_indices] = score_conditions(
                frontier, level_scorer, conditions, node_indices
            )
        condition_indices = np.zeros(len(self), np.int64)
        condition_indices[segment_indices] = np.arange(len(segment_indices))
        return SplitResults(
            scores,
            candidate_counts=np.ones(len(self), np.int64),
            build_conditions=lambda indices: conditions[condition_indices[indices]],
        )

    def is_better(self, scores: np.ndarray, other_scores: np.ndarray) -> np.ndarray:
        return self._level_scorer.is_better(self.node_indices, scores, other_scores)

    def choose_better(self, first: SplitResults, second: SplitResults) -> SplitResults:
        winning_indices = np.flatnonzero(self.is_better(second.scores, first.scores))
        winning_results = SplitResults(
            second.scores[winning_indices],
            candidate_counts=(first.candidate_counts + second.candidate_counts)[winning_indices],
            build_conditions=lambda indices: second.build_conditions(winning_indices[indices]),
        )
        buffer = SplitResultBuffer(len(self))
        buffer.write(slice(None), first)
        buffer.write(winning_indices, winning_results)
        return buffer.to_results()

    def _derive(
        self,
        custom_values: np.ndarray | None = None,
        merged_entries: tuple[np.ndarray, np.ndarray] | None = None,
    ) -> SortedSegments:
        return SortedSegments(
            self._frontier,
            self._level_scorer,
            self._sorted_index,
            self.node_indices,
            self.column_indices,
            custom_values,
            merged_entries,
        )

    @cached_property
    def _sorted_entries(self) -> tuple[np.ndarray, np.ndarray]:
        """An array of entries, and the start of each segment in it."""
        if self._merged_entries is not None:
            return self._merged_entries
        labels = self._frontier.labels
        if self._custom_values is None:
            self._sorted_index.stop_counting()
            return self._sorted_index.get_entries(self.node_indices, self.column_indices, labels)
        entries = sort_entries_by_values(
            self._custom_values, self._partition, self.node_indices, labels
        )
        return entries, lengths_to_offsets(self._partition.lengths[self.node_indices])[:-1]

    @cached_property
    def _scored_entries(self) -> SegmentEntries:
        """The entries that candidates divide: all, or the non-missing ones."""
        frontier = self._frontier
        node_indices = self.node_indices
        node_statistics = self._level_scorer.node_statistics
        entries, starts = self._sorted_entries
        stops = starts + self._partition.lengths[node_indices]
        if self._level_scorer.scores_missing_values or not self.missing_counts.any():
            return SegmentEntries(frontier, entries, starts, stops, node_statistics, node_indices)
        missing_starts = stops - self.missing_counts

        def compute_sums(kind: str) -> np.ndarray:
            statistics = frontier.get_row_statistics(kind)
            missing_sums = statistics.sum_ranges(entries, missing_starts, stops)
            return statistics.totals.take(node_indices, axis=1) - missing_sums

        parent_statistics = make_non_missing_statistics(node_statistics, node_indices, compute_sums)
        parent_indices = np.arange(len(self))
        return SegmentEntries(
            frontier, entries, starts, missing_starts, parent_statistics, parent_indices
        )

    def _get_entry_values(
        self, segment_indices: np.ndarray, entry_indices: np.ndarray
    ) -> np.ndarray:
        entries, starts = self._sorted_entries
        positions = (entries[entry_indices] & POSITION_MASK).astype(np.int64)
        if self._custom_values is None:
            rows = self._partition.rows[positions]
            return self.table.values[rows, self.column_indices[segment_indices]]
        node_starts = self._partition.offsets[self.node_indices[segment_indices]]
        return self._custom_values[starts[segment_indices] + positions - node_starts]

    def _try_missing_on_left(
        self, thresholds: BestThresholds, min_child_weight: np.ndarray | None
    ) -> None:
        """Update `thresholds`, which have missing values on the right, where the left is better.

        Segments with missing values are scanned again, with those entries moved to the front.
        """
        segments = self._scored_entries
        indices = np.flatnonzero(self.missing_counts)
        node_indices = self.node_indices[indices]
        starts = segments.starts[indices]
        missing_counts = self.missing_counts[indices]
        offsets = lengths_to_offsets(segments.stops[indices] - starts)
        rotated_entries = np.empty(offsets[-1], np.uint64)
        _move_missing_first(segments.entries, starts, missing_counts, offsets, rotated_entries)
        rotated_segments = replace(
            segments,
            entries=rotated_entries,
            starts=offsets[:-1],
            stops=offsets[1:],
            parent_indices=node_indices,
        )
        if min_child_weight is not None:
            min_child_weight = min_child_weight[indices]
        left = self._scan(scan_thresholds, rotated_segments, min_child_weight)
        split_indices = left.best_ids - offsets[:-1] - missing_counts + starts
        split_indices[split_indices < starts] = -1
        self._choose_missing_side(thresholds, indices, left.scores, split_indices)

    def _choose_missing_side(
        self,
        thresholds: BestThresholds,
        indices: np.ndarray,
        left_scores: np.ndarray,
        left_positions: np.ndarray,
    ) -> None:
        """Replace the thresholds at `indices` where the one with missing values left is better.

        A negative position isolates the missing values, which the first scan has evaluated.
        """
        node_indices = self.node_indices[indices]
        right_scores = thresholds.scores[indices]
        is_higher = self._level_scorer.is_better(node_indices, left_scores, right_scores)
        is_lower = self._level_scorer.is_better(node_indices, right_scores, left_scores)
        wins_tie = ~is_lower & (left_positions < thresholds.positions[indices])
        left_wins = (is_higher | wins_tie) & (left_positions >= 0)
        thresholds.missing_children[indices] = np.where(left_wins, 0, 1)
        thresholds.scores[indices[left_wins]] = left_scores[left_wins]
        thresholds.positions[indices[left_wins]] = left_positions[left_wins]

    def _scan[S: (SegmentEntries, SegmentCodes)](
        self,
        scan: Callable[[S, LevelScorer, np.ndarray | None], ScanResults],
        segments: S,
        min_child_weight: np.ndarray | None,
    ) -> ScanResults:
        """Scan the segments, without each node's absent classes if that is valid and faster."""
        class_count = len(self._frontier.target.classes)
        node_indices = segments.parent_indices
        mean_node_length = len(self._partition) / len(self._partition.lengths)
        if not (
            class_count > 2
            and self._level_scorer.scorer.is_symmetric
            and segments.parent_statistics.includes_missing
            and class_count * mean_node_length * len(self) >= tuning.MIN_CELLS_TO_COMPACT_CLASSES
        ):
            return scan(segments, self._level_scorer, min_child_weight)

        scores = np.empty(len(node_indices))
        best_ids = np.empty(len(node_indices), np.int64)
        candidate_counts = np.empty(len(node_indices), np.int64)
        for group in self._frontier.class_groups:
            indices = np.flatnonzero(group.node_mask[node_indices])
            if not len(indices):
                continue
            group_segments = segments.take(
                indices, frontier=group.frontier, parent_statistics=group.parent_statistics
            )
            group_min_weight = None if min_child_weight is None else min_child_weight[indices]
            results = scan(group_segments, self._level_scorer, group_min_weight)
            scores[indices] = results.scores
            best_ids[indices] = results.best_ids
            candidate_counts[indices] = results.candidate_counts
        return ScanResults(scores, best_ids, candidate_counts)


@kernel
def _count_last_rank(
    entries: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    segment_indices: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Count the entries with the highest rank in each of these segments, by binary search."""
    for segment_index in segment_indices:
        low = starts[segment_index]
        high = stops[segment_index]
        min_entry = entries[high - 1] & RANK_MASK
        while low < high:
            middle = (low + high) >> 1
            if entries[middle] < min_entry:
                low = middle + 1
            else:
                high = middle
        counts[segment_index] = stops[segment_index] - low


@kernel
def _merge_ranks(
    flat_values: FlatValues,
    rows: np.ndarray,
    column_indices: np.ndarray,
    entries: np.ndarray,
    starts: np.ndarray,
    merged_offsets: np.ndarray,
    resolutions: np.ndarray,
    has_bins: bool,
    bin_edges: np.ndarray,
    merged_entries: np.ndarray,
) -> None:
    """Copy the entries with new ranks, which increase only between values that stay distinct."""
    values, row_stride, column_stride = flat_values
    for segment_index in range(len(starts)):
        segment = entries[starts[segment_index] :]
        merged = merged_entries[merged_offsets[segment_index] : merged_offsets[segment_index + 1]]
        column_offset = column_indices[segment_index] * column_stride
        rank = np.uint64(0)
        previous_value = -np.inf
        bin_index = 0
        for index in range(len(merged)):
            value = values[rows[segment[index] & POSITION_MASK] * row_stride + column_offset]
            if np.isnan(value):
                value = np.inf
            previous_bin = bin_index
            while bin_index < bin_edges.shape[1] and bin_edges[segment_index, bin_index] < value:
                bin_index += 1
            is_new_bin = bin_index > previous_bin or not has_bins or value == np.inf
            rank += np.uint64(is_new_bin and previous_value + resolutions[segment_index] < value)
            merged[index] = rank << RANK_SHIFT | segment[index] & ~RANK_MASK
            previous_value = value


@kernel
def _move_missing_first(
    entries: np.ndarray,
    starts: np.ndarray,
    missing_counts: np.ndarray,
    rotated_offsets: np.ndarray,
    rotated_entries: np.ndarray,
) -> None:
    """Copy each segment with its last `missing_counts` entries moved to the front."""
    for segment_index in range(len(starts)):
        segment = entries[starts[segment_index] :]
        start = rotated_offsets[segment_index]
        rotated = rotated_entries[start : rotated_offsets[segment_index + 1]]
        missing_count = missing_counts[segment_index]
        non_missing_count = len(rotated) - missing_count
        missing_entries = segment[non_missing_count:]
        rotated_tail = rotated[missing_count:]
        for index in range(missing_count):
            rotated[index] = missing_entries[index]
        for index in range(non_missing_count):
            rotated_tail[index] = segment[index]


@kernel
def _find_value_ranges(
    flat_values: FlatValues,
    rows: np.ndarray,
    offsets: np.ndarray,
    node_indices: np.ndarray,
    column_indices: np.ndarray,
    minimums: np.ndarray,
    maximums: np.ndarray,
) -> None:
    values, row_stride, column_stride = flat_values
    last_position = np.uint64(len(rows) - 1)
    for segment_index in range(len(node_indices)):
        node_index = node_indices[segment_index]
        column_offset = column_indices[segment_index] * column_stride
        minimum = np.inf
        maximum = -np.inf
        for position in range(np.uint64(offsets[node_index]), np.uint64(offsets[node_index + 1])):
            upcoming_row = rows[min(position + np.uint64(PREFETCH_DISTANCE), last_position)]
            prefetch(values, upcoming_row * row_stride + column_offset)
            value = values[np.uint64(rows[position] * row_stride + column_offset)]
            # Comparisons with NaN are false, so missing values are ignored.
            minimum = value if value < minimum else minimum
            maximum = value if value > maximum else maximum
        minimums[segment_index] = minimum
        maximums[segment_index] = maximum
