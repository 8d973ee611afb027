"""Enumerating thresholds by counting, without sorting.

The rows of a segment are added to a histogram with one bin per distinct value of the column, so
the result is exact. Each occupied bin but the last is a candidate, whose left child holds that bin
and all lower ones:

    code            0     1     2     3     4
    histogram       3     .     1     .     2      (one such row per statistic)
    candidates    (0, 2)      (2, 4)               (lower code, upper code)
    left sums       3           4

A candidate's identifier packs the two codes as `upper << 32 | lower`.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from dtframe.compilation.intrinsics import PREFETCH_DISTANCE, count_trailing_zeros, prefetch
from dtframe.compilation.kernels import inlined_subkernel, kernel
from dtframe.engine import tuning
from dtframe.engine.partition.entries import ONE
from dtframe.engine.partition.value_codes import ValueCodes
from dtframe.engine.search.frontier import Frontier
from dtframe.engine.search.row_statistics import UNUSED_LABELS, RowStatistics
from dtframe.interfaces.group_statistics import SumFunction

UPPER_CODE_SHIFT = 32
LOWER_CODE_MASK = 2**UPPER_CODE_SHIFT - 1
WORD_SHIFT = np.uint64(6)  # a bitmap word has 2**6 bits
BIT_MASK = np.uint64(63)
TWO = np.uint64(2)


@dataclass(eq=False)
class CountedThresholds:
    """The candidates of consecutive segments."""

    first_segment: int
    segment_stops: np.ndarray  # (segment,): the end of each segment's candidates
    ids: np.ndarray  # (candidate,)
    node_indices: np.ndarray  # (candidate,)
    get_left_sums: SumFunction  # (statistic, candidate), and possibly unused columns after them


class ThresholdCounter:
    """Counts the candidates of some segments. It is fastest if a node's segments are adjacent.

    `max_bin_count` is an upper bound on the occupied bins of all segments.
    """

    def __init__(
        self,
        frontier: Frontier,
        value_codes: ValueCodes,
        node_indices: np.ndarray,
        column_indices: np.ndarray,
    ) -> None:
        self._frontier = frontier
        self._value_codes = value_codes
        self._node_indices = node_indices
        self._column_indices = column_indices
        self._max_node_segments, self._max_node_bins, self.max_bin_count = _measure_segments(
            value_codes.value_counts, frontier.partition.lengths, node_indices, column_indices
        )
        self._recount_statistics: dict[str, RowStatistics] = {}

    def iter_thresholds(self, capacity: int) -> Iterator[CountedThresholds]:
        """Yield the candidates of whole nodes, about `capacity` at a time.

        Each result is overwritten by the next.
        """
        statistics = self._frontier.get_row_statistics("main")
        buffer_size = min(capacity + self._max_node_bins, self.max_bin_count) + 1
        buffers = self._allocate_buffers(len(statistics.totals), buffer_size)
        left_sums, ids, node_indices, segment_stops = buffers[:4]
        segment_count = len(self._node_indices)
        start = 0
        while start < segment_count:
            stop = self._count(statistics, start, segment_count, capacity, buffers)
            candidate_count = segment_stops[stop - 1]
            yield CountedThresholds(
                start,
                segment_stops[start:stop],
                ids[:candidate_count],
                node_indices[:candidate_count],
                partial(self._get_left_sums, {"main": left_sums}, start, stop, candidate_count),
            )
            start = stop

    def _get_left_sums(
        self,
        sums_by_kind: dict[str, np.ndarray],
        start: int,
        stop: int,
        candidate_count: int,
        kind: str,
    ) -> np.ndarray:
        """Return the left sums of the segments `start:stop`; count them again for a new kind."""
        if kind in sums_by_kind:
            return sums_by_kind[kind]
        if kind not in self._recount_statistics:
            # A leading statistic of ones marks the occupied bins, even where the others sum to 0.
            statistics = self._frontier.get_row_statistics(kind)
            values = np.column_stack([np.ones(len(statistics.values)), statistics.values])
            self._recount_statistics[kind] = RowStatistics(
                values, statistics.totals, is_one_hot=False, labels=UNUSED_LABELS
            )
        statistics = self._recount_statistics[kind]
        buffer_size = candidate_count + 2
        buffers = self._allocate_buffers(statistics.values.shape[1], buffer_size)
        self._count(statistics, start, stop, buffer_size, buffers)
        sums_by_kind[kind] = buffers[0][1:]
        return sums_by_kind[kind]

    def _allocate_buffers(self, statistic_count: int, size: int) -> tuple[np.ndarray, ...]:
        """Return the arguments of `_count_thresholds` from `left_sums` on."""
        value_counts = self._value_codes.value_counts
        max_value_count = int(value_counts.max())
        return (
            np.empty((statistic_count, size)),
            np.empty(size, np.int64),
            np.empty(size, np.int32),
            np.empty(len(self._node_indices), np.int64),
            np.zeros((max_value_count + self._max_node_bins) * statistic_count),
            np.zeros(max_value_count // 64 + 1, np.uint64),
            np.zeros(max_value_count // 64**2 + 1, np.uint64),
            np.empty((3, self._max_node_segments), np.uint64),
        )

    def _count(
        self,
        statistics: RowStatistics,
        start: int,
        stop: int,
        capacity: int,
        buffers: tuple[np.ndarray, ...],
    ) -> int:
        partition = self._frontier.partition
        return _count_thresholds(
            self._value_codes.codes,
            self._value_codes.value_counts,
            partition.rows,
            partition.offsets,
            statistics.values,
            statistics.is_one_hot,
            statistics.labels,
            self._node_indices,
            self._column_indices,
            start,
            stop,
            capacity,
            tuning.MAX_DENSE_BINS,
            *buffers,
        )


@kernel
def _measure_segments(
    value_counts: np.ndarray,
    node_lengths: np.ndarray,
    node_indices: np.ndarray,
    column_indices: np.ndarray,
) -> tuple[int, int, int]:
    """Return the most segments and occupied bins of any node, and a bound on all occupied bins."""
    max_segment_count = 0
    max_bin_count = 0
    total_bin_count = 0
    segment_count = 0
    bin_count = 0
    for index in range(len(node_indices)):
        if index and node_indices[index] != node_indices[index - 1]:
            segment_count = 0
            bin_count = 0
        segment_bins = min(value_counts[column_indices[index]], node_lengths[node_indices[index]])
        segment_count += 1
        bin_count += segment_bins
        total_bin_count += segment_bins
        max_segment_count = max(max_segment_count, segment_count)
        max_bin_count = max(max_bin_count, bin_count)
    return max_segment_count, max_bin_count, total_bin_count


@kernel
def _count_thresholds(
    codes: np.ndarray,
    value_counts: np.ndarray,
    rows: np.ndarray,
    offsets: np.ndarray,
    values: np.ndarray,
    is_one_hot: bool,
    labels: np.ndarray,
    node_indices: np.ndarray,
    column_indices: np.ndarray,
    segment_start: int,
    segment_stop: int,
    capacity: int,
    max_dense_bins: int,
    left_sums: np.ndarray,
    ids: np.ndarray,
    candidate_nodes: np.ndarray,
    segment_stops: np.ndarray,
    histograms: np.ndarray,
    bitmap: np.ndarray,
    summary_bitmap: np.ndarray,
    scratch: np.ndarray,
) -> int:
    """Write the candidates of whole nodes until there are `capacity`; return the next segment.

    A segment with no more bins than rows is dense: all of a node's dense segments are filled in one
    pass over its rows, and every bin is read. Any other segment is filled on its own, and records
    its occupied bins in `bitmap`, and the nonzero words of that in `summary_bitmap`, so that its
    cost does not depend on the number of bins.

    `histograms` is flat, (bin, statistic). It and the bitmaps are zero on entry and on return.
    """
    statistic_count = np.uint64(len(left_sums))
    histogram_starts = scratch[0]  # by segment of the node
    dense_starts = scratch[1]  # by dense segment
    dense_columns = scratch[2]
    shared_size = np.uint64(0)  # The histogram of the other segments comes first, at index 0.
    for value_count in value_counts:
        shared_size = max(shared_size, np.uint64(value_count) * statistic_count)

    count = np.uint64(0)
    while segment_start < segment_stop and count < capacity:
        node_index = node_indices[segment_start]
        row_start = np.uint64(offsets[node_index])
        row_stop = np.uint64(offsets[node_index + 1])
        max_bins = min(max_dense_bins, np.int64(row_stop - row_start))

        segment_count = 0
        dense_count = np.uint64(0)
        next_start = shared_size
        while (
            segment_start + segment_count < segment_stop
            and node_indices[segment_start + segment_count] == node_index
        ):
            column_index = column_indices[segment_start + segment_count]
            is_dense = np.uint64(value_counts[column_index] <= max_bins)
            histogram_starts[segment_count] = next_start * is_dense
            dense_starts[dense_count] = next_start
            dense_columns[dense_count] = column_index
            next_start += np.uint64(value_counts[column_index]) * statistic_count * is_dense
            dense_count += is_dense
            segment_count += 1
        _fill_dense_histograms(
            codes,
            rows,
            row_start,
            row_stop,
            values,
            is_one_hot,
            labels,
            statistic_count,
            dense_starts,
            dense_columns,
            dense_count,
            histograms,
        )

        for segment_offset in range(segment_count):
            column = np.uint64(column_indices[segment_start + segment_offset])
            value_count = np.uint64(value_counts[column])
            start = histogram_starts[segment_offset]
            if start:
                stop = _list_dense_bins(histograms, start, value_count, statistic_count, ids, count)
            else:
                _fill_marked_histogram(
                    codes,
                    rows,
                    row_start,
                    row_stop,
                    values,
                    is_one_hot,
                    labels,
                    statistic_count,
                    column,
                    histograms,
                    bitmap,
                    summary_bitmap,
                )
                stop = _list_marked_bins(bitmap, summary_bitmap, value_count, ids, count)
            _accumulate_bins(histograms, start, ids, count, stop, left_sums)
            stop -= ONE  # The last bin would leave the right child empty.
            for candidate in range(count, stop):
                ids[candidate] |= ids[candidate + ONE] << UPPER_CODE_SHIFT
                candidate_nodes[candidate] = node_index
            count = stop
            segment_stops[segment_start + segment_offset] = count
        segment_start += segment_count
    return segment_start


@inlined_subkernel
def _fill_dense_histograms(
    codes: np.ndarray,
    rows: np.ndarray,
    row_start: np.uint64,
    row_stop: np.uint64,
    values: np.ndarray,
    is_one_hot: bool,
    labels: np.ndarray,
    statistic_count: np.uint64,
    starts: np.ndarray,
    columns: np.ndarray,
    column_count: np.uint64,
    histograms: np.ndarray,
) -> None:
    """Add each row to the histograms of the first `column_count` of `columns`, at `starts`."""
    row_length = codes.shape[1]
    last_position = np.uint64(len(rows) - 1)
    for position in range(row_start, row_stop):
        # A node's rows are scattered over the table, so each would be a cache miss.
        upcoming_cell = (
            rows[min(position + np.uint64(PREFETCH_DISTANCE), last_position)] * row_length
        )
        prefetch(codes, upcoming_cell)
        prefetch(codes, upcoming_cell + row_length - 1)
        row = np.uint64(rows[position])
        if is_one_hot:
            label = np.uint64(labels[position])
            weight = values[position, 0]
            for index in range(column_count):
                cell = starts[index] + np.uint64(codes[row, columns[index]]) * statistic_count
                histograms[cell + label] += weight
        elif statistic_count == 2:
            first_value = values[position, 0]
            second_value = values[position, 1]
            for index in range(column_count):
                cell = starts[index] + np.uint64(codes[row, columns[index]]) * TWO
                histograms[cell] += first_value
                histograms[cell + ONE] += second_value
        else:
            for index in range(column_count):
                cell = starts[index] + np.uint64(codes[row, columns[index]]) * statistic_count
                for statistic in range(statistic_count):
                    histograms[cell + statistic] += values[position, statistic]


@inlined_subkernel
def _fill_marked_histogram(
    codes: np.ndarray,
    rows: np.ndarray,
    row_start: np.uint64,
    row_stop: np.uint64,
    values: np.ndarray,
    is_one_hot: bool,
    labels: np.ndarray,
    statistic_count: np.uint64,
    column: np.uint64,
    histogram: np.ndarray,
    bitmap: np.ndarray,
    summary_bitmap: np.ndarray,
) -> None:
    """Add each row to the histogram of one column, and mark its bin in the bitmaps."""
    for position in range(row_start, row_stop):
        code = np.uint64(codes[np.uint64(rows[position]), column])
        word = code >> WORD_SHIFT
        bitmap[word] |= ONE << (code & BIT_MASK)
        summary_bitmap[word >> WORD_SHIFT] |= ONE << (word & BIT_MASK)
        cell = code * statistic_count
        if is_one_hot:
            histogram[cell + np.uint64(labels[position])] += values[position, 0]
        elif statistic_count == 2:
            histogram[cell] += values[position, 0]
            histogram[cell + ONE] += values[position, 1]
        else:
            for statistic in range(statistic_count):
                histogram[cell + statistic] += values[position, statistic]


@inlined_subkernel
def _list_dense_bins(
    histograms: np.ndarray,
    start: np.uint64,
    bin_count: np.uint64,
    statistic_count: np.uint64,
    bins: np.ndarray,
    write_index: np.uint64,
) -> np.uint64:
    """Append the nonzero bins of the histogram at `start` to `bins`, and return their end."""
    for code in range(bin_count):
        cell = start + code * statistic_count
        if statistic_count == 2:
            is_occupied = (histograms[cell] != 0) | (histograms[cell + ONE] != 0)
        else:
            is_occupied = False
            for statistic in range(statistic_count):
                is_occupied |= histograms[cell + statistic] != 0
        bins[write_index] = code
        write_index += np.uint64(is_occupied)
    return write_index


@inlined_subkernel
def _list_marked_bins(
    bitmap: np.ndarray,
    summary_bitmap: np.ndarray,
    bin_count: np.uint64,
    bins: np.ndarray,
    write_index: np.uint64,
) -> np.uint64:
    """Append the marked bins to `bins`, clear the bitmaps, and return the end of the bins."""
    for summary_index in range((bin_count >> WORD_SHIFT >> WORD_SHIFT) + ONE):
        summary_bits = summary_bitmap[summary_index]
        summary_bitmap[summary_index] = 0
        while summary_bits:
            word = summary_index << WORD_SHIFT | count_trailing_zeros(summary_bits)
            summary_bits &= summary_bits - ONE
            bits = bitmap[word]
            bitmap[word] = 0
            while bits:
                bins[write_index] = word << WORD_SHIFT | count_trailing_zeros(bits)
                bits &= bits - ONE
                write_index += ONE
    return write_index


@inlined_subkernel
def _accumulate_bins(
    histograms: np.ndarray,
    start: np.uint64,
    bins: np.ndarray,
    first_index: np.uint64,
    stop_index: np.uint64,
    left_sums: np.ndarray,
) -> None:
    """Write the cumulative sums of `bins[first_index:stop_index]`, and clear those bins."""
    statistic_count = np.uint64(len(left_sums))
    if statistic_count == 2:
        first_sum = 0.0
        second_sum = 0.0
        for index in range(first_index, stop_index):
            cell = start + np.uint64(bins[index]) * TWO
            first_sum += histograms[cell]
            second_sum += histograms[cell + ONE]
            histograms[cell] = 0.0
            histograms[cell + ONE] = 0.0
            left_sums[0, index] = first_sum
            left_sums[1, index] = second_sum
    else:
        for statistic in range(statistic_count):
            left_sum = 0.0
            for index in range(first_index, stop_index):
                cell = start + np.uint64(bins[index]) * statistic_count + statistic
                left_sum += histograms[cell]
                histograms[cell] = 0.0
                left_sums[statistic, index] = left_sum
