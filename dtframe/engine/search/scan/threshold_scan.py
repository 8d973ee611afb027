"""The search for the best threshold in sorted segments: the engine's inner loop.

A candidate threshold is identified by its split index, the index of the last entry that goes left.
A kernel enumerates the candidates of whole segments until a buffer is full. The criterion then
scores that buffer in batches, which may begin and end inside a segment:

    segments    |  first_segment  |    |        |           |
    candidates  0 . . . . . . . . 9 . 12 . . . 17 . . . . . 23     segment_stops = [9, 12, 17, 23]
    batches     |          0:11         |       11:23       |
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dtframe.compilation.kernels import kernel
from dtframe.engine import tuning
from dtframe.engine.partition.entries import (
    LABEL_MASK,
    LABEL_SHIFT,
    MAX_CLASS_COUNT,
    ONE,
    POSITION_MASK,
    RANK_SHIFT,
)
from dtframe.engine.search.level_scoring import LevelScorer
from dtframe.engine.search.row_statistics import (
    ACCUMULATOR_START,
    ACCUMULATOR_STOP,
    RowStatistics,
    complete_child_sums,
)
from dtframe.engine.search.scan.segment_entries import SegmentEntries
from dtframe.interfaces.rows import Rows
from dtframe.interfaces.split import LeastChild, Split
from dtframe.models.model import TIE_TOLERANCE
from dtframe.models.ragged import concatenate_ranges, lengths_to_offsets

LABEL_ONE = ONE << LABEL_SHIFT

# How the left children's main statistics are summed.
SUM_ON_DEMAND = 0  # per batch, after the enumeration
SUM_TWO_STATISTICS = 1  # during the enumeration, from two dense statistics
COUNT_TWO_CLASSES = 2  # during the enumeration, from the entries' labels; all weights are 1


class ScanResults(NamedTuple):
    """The best threshold of each segment."""

    scores: np.ndarray
    best_ids: np.ndarray  # the identifier of the candidate; -1 where the score is -inf
    candidate_counts: np.ndarray


def scan_thresholds(
    segments: SegmentEntries, level_scorer: LevelScorer, min_child_weight: np.ndarray | None
) -> ScanResults:
    """Find the best threshold of each segment."""
    scorer = level_scorer.scorer
    segment_count = len(segments.starts)
    split_starts, split_stops = _compute_split_ranges(
        segments, level_scorer.child_limits, min_child_weight
    )
    statistics = segments.frontier.get_row_statistics("main")
    sum_mode = _choose_sum_mode(statistics)
    class_count = len(segments.frontier.target.classes)
    skips_class_runs = scorer.is_convex and 0 < class_count <= MAX_CLASS_COUNT

    batch_capacity = get_batch_capacity(len(statistics.totals))
    # The last segment may overshoot the capacity, and the kernel writes one candidate past the end.
    max_range_length = int((split_stops - split_starts).max())
    entry_count = int((segments.stops - segments.starts).sum())
    buffer_size = min(batch_capacity + max_range_length, entry_count) + 1
    split_indices = np.empty(buffer_size, np.int64)
    parent_indices = np.empty(buffer_size, np.int32)
    left_sums = np.empty((2, buffer_size))
    keep_mask = np.empty(buffer_size, np.bool_)
    segment_stops = np.empty(segment_count, np.int64)
    candidate_counts = np.empty(segment_count, np.int32)

    tracker = level_scorer.make_tracker(segments.parent_statistics, segments.parent_indices)
    accumulators: dict[str, np.ndarray] = {}
    first_segment = 0
    while first_segment < segment_count:
        next_segment = _enumerate_thresholds(
            segments.entries,
            segments.starts,
            segments.parent_indices,
            split_starts,
            split_stops,
            first_segment,
            batch_capacity,
            sum_mode,
            statistics.two_columns if sum_mode == SUM_TWO_STATISTICS else statistics.values,
            skips_class_runs,
            keep_mask,
            split_indices,
            parent_indices,
            left_sums,
            segment_stops,
            candidate_counts,
        )
        for start, stop in iter_batches(int(segment_stops[next_segment - 1]), batch_capacity):
            batch = _ThresholdBatch(
                segments,
                first_segment,
                segment_stops[first_segment:next_segment],
                start,
                split_indices[start:stop],
                parent_indices[start:stop],
                None if sum_mode == SUM_ON_DEMAND else left_sums,
                accumulators,
            )
            split = Split(segments.parent_statistics, batch.parent_indices, batch)
            scores = scorer.score_candidates(split)
            tracker.update(
                split, scores, batch.split_indices, first_segment, batch.segment_stops, start
            )
        first_segment = next_segment
    return ScanResults(tracker.scores, tracker.best_ids, candidate_counts)


def get_batch_capacity(statistic_count: int) -> int:
    """Return the number of candidates that the criterion should receive in one call."""
    return max(tuning.MIN_BATCH_CANDIDATES, tuning.BATCH_CELLS // statistic_count)


def iter_batches(candidate_count: int, capacity: int) -> Iterator[tuple[int, int]]:
    """Yield the start and stop of equal batches of about `capacity` candidates."""
    batch_count = max(1, round(candidate_count / capacity)) if candidate_count else 0
    for index in range(batch_count):
        yield candidate_count * index // batch_count, candidate_count * (index + 1) // batch_count


def _choose_sum_mode(statistics: RowStatistics) -> int:
    if len(statistics.totals) != 2:
        return SUM_ON_DEMAND
    return COUNT_TWO_CLASSES if statistics.counts_labels else SUM_TWO_STATISTICS


def _compute_split_ranges(
    segments: SegmentEntries,
    child_limits: Sequence[LeastChild],
    min_child_weight: np.ndarray | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the range of split indices in each segment that leaves both children large enough."""
    partition = segments.frontier.partition
    # Each constraint is the minimum of each segment, and the amount per position (None for 1).
    constraints: list[tuple[np.ndarray, np.ndarray | None]] = []
    if min_child_weight is not None:
        constraints.append((min_child_weight, partition.weights))
    for limit in child_limits:
        node_indices = segments.parent_statistics.node_indices[segments.parent_indices]
        constraints.append((np.take(limit.rows, node_indices), partition.fractions))
        constraints.append((np.take(limit.weight, node_indices), partition.weights))

    split_starts = segments.starts.copy()
    split_stops = segments.stops - 1
    for minimums, amounts in constraints:
        if not minimums.any():
            continue
        minimums = minimums * (1 - TIE_TOLERANCE)
        if amounts is None:
            min_row_counts = np.ceil(minimums).astype(np.int64)
            split_starts = np.maximum(split_starts, segments.starts + min_row_counts - 1)
            split_stops = np.minimum(split_stops, segments.stops - min_row_counts)
        else:
            _restrict_split_ranges(
                segments.entries,
                segments.starts,
                segments.stops,
                amounts,
                minimums,
                split_starts,
                split_stops,
            )
    return split_starts, np.maximum(split_stops, split_starts)


@dataclass(eq=False)
class _ThresholdBatch:
    """The `ChildStatisticsSource` of the buffered thresholds from `start` on."""

    segments: SegmentEntries
    first_segment: int  # the first segment in the buffer
    segment_stops: np.ndarray  # the end in the buffer of each segment from `first_segment` on
    start: int
    split_indices: np.ndarray  # (candidate,)
    parent_indices: np.ndarray  # (candidate,)
    left_sums: np.ndarray | None  # the main statistics of the whole buffer, if already summed
    accumulators: dict[str, np.ndarray]  # by kind of statistic; shared by the batches of a scan

    def compute_sums(self, kind: str) -> np.ndarray:
        segments = self.segments
        totals = segments.parent_statistics.get_sums(kind)
        if kind == "main" and self.left_sums is not None:
            return complete_child_sums(self.left_sums, self.start, totals, self.parent_indices)

        statistics = segments.frontier.get_row_statistics(kind)
        if kind not in self.accumulators:
            self.accumulators[kind] = statistics.make_accumulator()
        accumulator = self.accumulators[kind]
        if statistics.is_one_hot:
            sums = np.empty((len(totals), 2, len(self.split_indices)))
            _sum_class_weights(
                statistics.values,
                statistics.labels,
                segments.entries,
                segments.starts[self.first_segment :],
                self.segment_stops,
                self.start,
                self.split_indices,
                self.parent_indices,
                totals,
                accumulator,
                sums,
            )
            return sums
        segment_indices, candidate_counts = self._count_candidates()
        starts = segments.starts[segment_indices].repeat(candidate_counts)
        stops = self.split_indices + 1
        left_sums = statistics.sum_ranges(segments.entries, starts, stops, accumulator)
        return complete_child_sums(left_sums, 0, totals, self.parent_indices)

    def get_child_rows(self, candidate: int, /) -> list[Rows]:
        segments = self.segments
        buffered_index = self.segment_stops.searchsorted(self.start + candidate, "right")
        segment_index = self.first_segment + buffered_index
        right_start = self.split_indices[candidate] + 1
        left_rows = segments.get_rows(slice(segments.starts[segment_index], right_start))
        right_rows = segments.get_rows(slice(right_start, segments.stops[segment_index]))
        return [left_rows, right_rows]

    def get_row_runs(self) -> tuple[Rows, np.ndarray, np.ndarray]:
        """Return one run per segment, followed by the mirror image of all those runs.

        A left child is a prefix of a forward run, and a right child is a prefix of a mirrored one.
        """
        segment_indices, candidate_counts = self._count_candidates()
        has_candidates = candidate_counts > 0
        segment_indices = segment_indices[has_candidates]
        candidate_counts = candidate_counts[has_candidates]
        starts = self.segments.starts[segment_indices]
        lengths = self.segments.stops[segment_indices] - starts
        entry_indices = concatenate_ranges(starts, lengths)
        rows = self.segments.get_rows(np.append(entry_indices, entry_indices[::-1]))
        offsets = lengths_to_offsets(np.append(lengths, lengths[::-1]))

        forward_offsets = offsets[: len(segment_indices) + 1]
        left_ends = self.split_indices + (forward_offsets[:-1] - starts).repeat(candidate_counts)
        right_ends = len(rows) - 2 - left_ends
        parent_ends = (forward_offsets[1:] - 1).repeat(candidate_counts)
        return rows, offsets, np.array([left_ends, right_ends, parent_ends])

    def _count_candidates(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the segments that overlap the batch, and each one's candidates in the batch."""
        stop = self.start + len(self.split_indices)
        first, last = self.segment_stops.searchsorted([self.start, stop - 1], "right")
        offsets = np.concatenate([[self.start], self.segment_stops[first:last], [stop]])
        segment_indices = np.arange(self.first_segment + first, self.first_segment + last + 1)
        return segment_indices, offsets[1:] - offsets[:-1]


@kernel
def _restrict_split_ranges(
    entries: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    amounts: np.ndarray,
    minimums: np.ndarray,
    split_starts: np.ndarray,
    split_stops: np.ndarray,
) -> None:
    """Exclude the splits where a child's `amounts` (position) sum to less than the minimum."""
    for segment_index in range(len(starts)):
        minimum = minimums[segment_index]
        left_stop = starts[segment_index]
        left_amount = 0.0
        while left_stop < stops[segment_index] and left_amount < minimum:
            left_amount += amounts[entries[left_stop] & POSITION_MASK]
            left_stop += 1
        split_starts[segment_index] = max(split_starts[segment_index], left_stop - 1)

        right_start = stops[segment_index]
        right_amount = 0.0
        while right_start > starts[segment_index] and right_amount < minimum:
            right_start -= 1
            right_amount += amounts[entries[right_start] & POSITION_MASK]
        split_stops[segment_index] = min(split_stops[segment_index], right_start)


@kernel
def _enumerate_thresholds(
    entries: np.ndarray,
    starts: np.ndarray,
    segment_parents: np.ndarray,
    split_starts: np.ndarray,
    split_stops: np.ndarray,
    first_segment: int,
    capacity: int,
    sum_mode: int,
    statistics: np.ndarray,
    skips_class_runs: bool,
    keep_mask: np.ndarray,
    split_indices: np.ndarray,
    parent_indices: np.ndarray,
    left_sums: np.ndarray,
    segment_stops: np.ndarray,
    candidate_counts: np.ndarray,
) -> int:
    """Buffer the candidates of whole segments until there are `capacity`; return the next segment.

    Per candidate, this writes `split_indices`, `parent_indices` and, depending on `sum_mode`,
    `left_sums` (2, candidate). Per segment, it writes `segment_stops` and `candidate_counts`, which
    includes skipped candidates. `statistics` has shape (position, 2) if it is read, and `keep_mask`
    is scratch memory.

    With `skips_class_runs`, thresholds inside a run of one class are skipped, because a convex
    criterion has no optimum there. Tied values may hide a mix of classes, so the thresholds next to
    them are kept, as are the first and last ones of the range.

    The loops are branchless: every threshold is written, and the count advances if it is kept.
    """
    count = np.uint64(0)
    first_sums = left_sums[0]
    second_sums = left_sums[1]
    inner_keep_mask = keep_mask[1:]
    segment_index = first_segment
    while segment_index < len(starts) and count < capacity:
        segment_start = np.uint64(starts[segment_index])
        split_start = np.uint64(split_starts[segment_index])
        split_count = np.uint64(split_stops[segment_index] - split_starts[segment_index])
        first_candidate = count
        segment = entries[split_start:]

        # Step 1: mark the thresholds at class boundaries.
        distinct_count = 0
        if skips_class_runs and split_count:
            lower = segment[1:]
            upper = segment[2:]
            following = segment[3:]
            for index in range(split_stops[segment_index] - split_starts[segment_index] - 2):
                changed_bits = lower[index] ^ upper[index]
                is_new_value = changed_bits >> RANK_SHIFT != 0
                is_new_class = changed_bits & LABEL_MASK != 0
                is_lower_tied = (segment[index] ^ lower[index]) >> RANK_SHIFT == 0
                is_upper_tied = (upper[index] ^ following[index]) >> RANK_SHIFT == 0
                is_boundary = is_new_class | (is_lower_tied | is_upper_tied)
                inner_keep_mask[index] = is_new_value & is_boundary
                distinct_count += is_new_value
            last_index = split_count - ONE
            keep_mask[0] = (segment[0] ^ segment[1]) >> RANK_SHIFT != 0
            keep_mask[last_index] = (segment[last_index] ^ segment[split_count]) >> RANK_SHIFT != 0
            distinct_count += keep_mask[0] + (keep_mask[last_index] & (split_count > 1))

        # Step 2: write the kept thresholds.
        if sum_mode == SUM_TWO_STATISTICS:
            first_sum = 0.0
            second_sum = 0.0
            if split_count:
                for offset in range(segment_start, split_start):
                    first_sum += statistics[entries[offset] & POSITION_MASK, 0]
                    second_sum += statistics[entries[offset] & POSITION_MASK, 1]
            if skips_class_runs:
                for offset in range(split_count):
                    first_sum += statistics[segment[offset] & POSITION_MASK, 0]
                    second_sum += statistics[segment[offset] & POSITION_MASK, 1]
                    first_sums[count] = first_sum
                    second_sums[count] = second_sum
                    split_indices[count] = split_start + offset
                    count += np.uint64(keep_mask[offset])
            else:
                for offset in range(split_count):
                    first_sum += statistics[segment[offset] & POSITION_MASK, 0]
                    second_sum += statistics[segment[offset] & POSITION_MASK, 1]
                    first_sums[count] = first_sum
                    second_sums[count] = second_sum
                    split_indices[count] = split_start + offset
                    count += np.uint64((segment[offset] ^ segment[offset + ONE]) >> RANK_SHIFT != 0)
        else:
            # The count of class 1 is packed above the offset, which saves a store per entry.
            packed_ones = np.uint64(0)
            if split_count:
                for offset in range(segment_start, split_start):
                    packed_ones += entries[offset] & LABEL_ONE
            if skips_class_runs:
                for offset in range(split_count):
                    packed_ones += segment[offset] & LABEL_ONE
                    split_indices[count] = packed_ones | offset
                    count += np.uint64(keep_mask[offset])
            else:
                for offset in range(split_count):
                    packed_ones += segment[offset] & LABEL_ONE
                    split_indices[count] = packed_ones | offset
                    count += np.uint64((segment[offset] ^ segment[offset + ONE]) >> RANK_SHIFT != 0)
            first_split_index = split_starts[segment_index]
            if sum_mode == COUNT_TWO_CLASSES:
                min_left_count = first_split_index - starts[segment_index] + 1
                for candidate in range(first_candidate, count):
                    packed = split_indices[candidate]
                    one_count = packed >> np.int64(LABEL_SHIFT)
                    left_count = (packed & np.int64(POSITION_MASK)) + min_left_count
                    second_sums[candidate] = one_count
                    first_sums[candidate] = left_count - one_count
            for candidate in range(first_candidate, count):
                split_offset = split_indices[candidate] & np.int64(POSITION_MASK)
                split_indices[candidate] = first_split_index + split_offset

        # Step 3: record the segment.
        for candidate in range(first_candidate, count):
            parent_indices[candidate] = segment_parents[segment_index]
        segment_stops[segment_index] = count
        kept_count = np.int64(count - first_candidate)
        candidate_counts[segment_index] = distinct_count if skips_class_runs else kept_count
        segment_index += 1
    return segment_index


@kernel
def _sum_class_weights(
    weights: np.ndarray,
    labels: np.ndarray,
    entries: np.ndarray,
    starts: np.ndarray,
    segment_stops: np.ndarray,
    batch_start: int,
    split_indices: np.ndarray,
    parent_indices: np.ndarray,
    totals: np.ndarray,
    accumulator: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Write the class weights of a batch's children to `sums` (class, child, candidate).

    Each entry is added to the first candidate that sends it left, and each class is then summed
    cumulatively over the candidates. That needs no branch on the distance between two candidates.
    `accumulator` continues a segment that began in an earlier batch.
    """
    class_count = len(sums)
    batch_size = len(split_indices)
    for class_index in range(class_count):
        for index in range(batch_size):
            sums[class_index, 0, index] = 0.0
    start = 0
    for segment_index in range(len(segment_stops)):
        stop = min(segment_stops[segment_index] - batch_start, batch_size)
        if stop <= start:
            continue
        entry_start = starts[segment_index]
        entry_stop = split_indices[stop - 1] + 1
        if (
            accumulator[ACCUMULATOR_START] == entry_start
            and accumulator[ACCUMULATOR_STOP] <= split_indices[start]
        ):
            entry_start = np.int64(accumulator[ACCUMULATOR_STOP])
            for class_index in range(class_count):
                sums[class_index, 0, start] = accumulator[class_index]

        next_candidate = np.uint64(start)
        for entry_index in range(entry_start, entry_stop):
            position = entries[np.uint64(entry_index)] & POSITION_MASK
            sums[np.uint64(labels[position]), 0, next_candidate] += weights[position, 0]
            next_candidate += np.uint64(entry_index == split_indices[next_candidate])

        for class_index in range(class_count):
            left_weight = 0.0
            total_weight = totals[class_index, parent_indices[start]]
            for candidate in range(np.uint64(start), np.uint64(stop)):
                left_weight += sums[class_index, 0, candidate]
                sums[class_index, 0, candidate] = left_weight
                sums[class_index, 1, candidate] = total_weight - left_weight
            accumulator[class_index] = left_weight
        accumulator[ACCUMULATOR_START] = starts[segment_index]
        accumulator[ACCUMULATOR_STOP] = entry_stop
        start = stop
        if stop == batch_size:
            break
