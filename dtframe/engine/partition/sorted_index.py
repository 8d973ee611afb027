"""The rows of each node in the order of each column."""

from functools import partial
from itertools import pairwise

import numpy as np

from dtframe.compilation.kernels import kernel
from dtframe.engine import tuning
from dtframe.engine.partition.encoded_columns import (
    NEW_VALUE_FLAG,
    ROW_MASK,
    EncodedColumns,
    compute_ranks,
)
from dtframe.engine.partition.entries import (
    MAX_RANK,
    ONE,
    POSITION_MASK,
    RANK_SHIFT,
    make_unranked_entries,
)
from dtframe.engine.partition.row_partition import RowPartition
from dtframe.engine.threads import ThreadPool
from dtframe.models.ragged import concatenate_ranges, get_segment_ids, lengths_to_offsets

NO_POSITION = np.uint32(2**32 - 1)
NO_ENTRY = np.uint64(2**64 - 1)


class NodeSortedIndex:
    """Provides the sorted entries of any segment (one node and one column) of a level.

    The index has two modes. If a level reads few columns, as in a forest, each segment is sorted on
    demand. Otherwise the index is materialized, with one buffer per column. A buffer has the node
    offsets of the `RowPartition`, and is sorted within each node (entries are shown as
    rank:position):

                      node 0          node 1
                  +-------------+-----------------+
        column 0  | 0:2 3:0 3:1 | 1:5 2:3 4:6 5:4 |
        column 1  | 1:0 2:2 6:1 | 0:4 0:6 3:3 4:5 |
        spare     |             |                 |
                  +-------------+-----------------+
        offsets   0             3                 7

    `advance` partitions each column stably into a spare buffer, which keeps it sorted, and then
    swaps the two buffers. There is one spare buffer per thread.

    While `is_counting` is set, the search reads histograms, and the index is not materialized.

    Methods take `labels`, the class index of each position, or None for a numeric target.
    """

    def __init__(
        self,
        encoded_columns: EncodedColumns,
        partition: RowPartition,
        thread_pool: ThreadPool,
        is_counting: bool = False,
    ) -> None:
        self.is_counting = is_counting
        self._is_order_needed = False
        self.encoded_columns = encoded_columns
        self.partition = partition
        self.thread_pool = thread_pool
        self._column_count = encoded_columns.values.shape[1]
        self._buffers: np.ndarray | None = None  # (buffer, entry); None unless materialized
        self._buffer_indices = np.empty(0, np.int64)  # the buffer of each column, then the spares
        self._read_count = 0  # the entries read in this level

    def stop_counting(self) -> None:
        """Search the following levels in sorted order, because a component needs that order."""
        self._is_order_needed = True

    def prepare_reads(self, entry_count: int, labels: np.ndarray | None) -> None:
        """Announce reads of `entry_count` entries, and materialize the index if that is cheaper."""
        self._read_count += entry_count
        sorted_rows = self.encoded_columns.get_sorted_rows(self.thread_pool)
        if self._buffers is not None:
            return
        partition_cost = self._column_count * len(self.partition)
        build_cost = len(self.partition.lengths) * sorted_rows.size // tuning.INDEX_PAYOFF_LEVELS
        if max(partition_cost, build_cost) <= tuning.SORT_COST * entry_count:
            self._materialize(sorted_rows, labels)

    def get_entries(
        self, node_indices: np.ndarray, column_indices: np.ndarray, labels: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return an array of entries, and the start of each segment's sorted entries in it."""
        partition = self.partition
        if self._buffers is not None:
            buffer_starts = self._buffer_indices[column_indices] * self._buffers.shape[1]
            return self._buffers.ravel(), buffer_starts + partition.offsets[node_indices]
        offsets = lengths_to_offsets(partition.lengths[node_indices])
        entries = np.empty(offsets[-1], np.uint64)
        block_stops = np.empty(len(node_indices), np.int64)
        block_count = _gather_entries(
            self.encoded_columns.ranks,
            partition.rows,
            make_unranked_entries(len(partition), labels),
            partition.offsets,
            node_indices,
            column_indices,
            tuning.MIN_ENTRIES_PER_SORT,
            entries,
            block_stops,
        )
        for start, stop in pairwise([0, *block_stops[:block_count].tolist()]):
            entries[start:stop].sort()
        return entries, offsets[:-1]

    def argsort_rows(
        self,
        node_indices: np.ndarray,
        column_indices: np.ndarray,
        first_indices: np.ndarray,
        labels: np.ndarray | None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the sorted rows of the segments, concatenated, and whether each has a new value.

        The rows of each segment's node are numbered from the segment's entry in `first_indices`.
        """
        lengths = self.partition.lengths[node_indices]
        entry_count = int(lengths.sum())
        self.prepare_reads(entry_count, labels)
        entries, starts = self.get_entries(node_indices, column_indices, labels)
        index_shifts = first_indices - self.partition.offsets[node_indices]
        row_order = np.empty(entry_count, np.uint32)
        is_new_value = np.empty(entry_count, np.bool_)
        _unpack_entries(entries, starts, lengths, index_shifts, row_order, is_new_value)
        return row_order, is_new_value

    def advance(
        self, partition: RowPartition, source_positions: np.ndarray, parent_indices: np.ndarray
    ) -> None:
        """Move to the next level, whose rows are `partition`.

        `source_positions` maps each new position to its old one, and `parent_indices` maps each
        new node to its old one.
        """
        old_partition = self.partition
        sort_cost = tuning.SORT_COST * self._read_count
        partition_cost = self._column_count * len(old_partition)
        self.partition = partition
        self._read_count = 0
        self.is_counting &= not self._is_order_needed
        row_count = len(partition)
        if self._buffers is None or row_count > POSITION_MASK or sort_cost < partition_cost:
            self._buffers = None
            return

        capacity = self._buffers.shape[1]
        if row_count >= capacity:  # Fractional rows occupy several positions.
            self._resize(int(row_count * tuning.INDEX_GROWTH_FACTOR), len(old_partition))
        self._partition_buffers(old_partition, source_positions, parent_indices)
        segment_count = len(partition.lengths) * self._column_count
        is_underused = row_count < tuning.MIN_INDEX_OCCUPANCY * capacity
        if is_underused and segment_count > tuning.MIN_SEGMENTS_TO_SHRINK_INDEX:
            self._resize(row_count + 1, row_count)

    def split_at(self, node_index: int) -> tuple[NodeSortedIndex, NodeSortedIndex]:
        """Return single-threaded indexes of the nodes before `node_index` and of the others.

        The first one takes over the buffers, so this index must not be used afterwards.
        """
        first = self._slice_nodes(0, node_index)
        second = self._slice_nodes(node_index, len(self.partition.lengths))
        if self._buffers is not None:
            first._buffers = self._buffers
            first._buffer_indices = self._buffer_indices
            second_buffers = second._allocate_buffers()
            second_positions = slice(len(first.partition), len(self.partition))
            position_shift = np.uint64(len(first.partition))
            for column_index in range(self._column_count):
                entries = self._buffers[self._buffer_indices[column_index], second_positions]
                np.subtract(entries, position_shift, out=second_buffers[column_index, :-1])
        return first, second

    def _slice_nodes(self, start: int, stop: int) -> NodeSortedIndex:
        partition = self.partition.slice_nodes(start, stop)
        index = NodeSortedIndex(self.encoded_columns, partition, ThreadPool(), self.is_counting)
        index._is_order_needed = self._is_order_needed
        index._read_count = self._read_count * len(partition) // len(self.partition)
        return index

    def _allocate_buffers(self) -> np.ndarray:
        buffer_count = self._column_count + self.thread_pool.thread_count
        # Branchless kernels write one entry past the end.
        self._buffers = np.empty((buffer_count, len(self.partition) + 1), np.uint64)
        self._buffer_indices = np.arange(buffer_count)
        return self._buffers

    def _resize(self, capacity: int, used_count: int) -> None:
        assert self._buffers is not None
        buffers = np.empty((len(self._buffers), capacity), np.uint64)
        buffers[:, :used_count] = self._buffers[:, :used_count]
        self._buffers = buffers

    def _materialize(self, sorted_rows: np.ndarray, labels: np.ndarray | None) -> None:
        """Fill the buffers by filtering the table's sorted rows once per node."""
        partition = self.partition
        buffers = self._allocate_buffers()
        unranked_entries = make_unranked_entries(len(partition), labels)
        entries_by_row = np.empty(sorted_rows.shape[1], np.uint64)

        def fill_columns(node_start: int, columns: range) -> None:
            _filter_sorted_rows(
                sorted_rows, entries_by_row, node_start, columns.start, columns.stop, buffers
            )

        for start, stop in pairwise(partition.offsets):
            entries_by_row[:] = NO_ENTRY
            entries_by_row[partition.rows[start:stop]] = unranked_entries[start:stop]
            fill_node = partial(fill_columns, start)
            self.thread_pool.map_ranges(fill_node, self._column_count, sorted_rows.size)

    def _partition_buffers(
        self, old_partition: RowPartition, source_positions: np.ndarray, parent_indices: np.ndarray
    ) -> None:
        """Move the entries of every column from the old nodes to their children."""
        partition = self.partition
        first_copies = np.full(len(old_partition), NO_POSITION)
        next_copies = np.empty(len(partition), np.uint32)
        has_fractional_rows = _link_positions(source_positions, first_copies, next_copies)
        child_offsets = parent_indices.searchsorted(np.arange(len(old_partition.offsets)))
        nodes_by_position = get_segment_ids(partition.lengths)
        spare_indices = iter(range(self._column_count, len(self._buffer_indices)))

        def partition_columns(columns: range) -> None:
            _partition_entries(
                self._buffers,
                self._buffer_indices,
                next(spare_indices),
                columns.start,
                columns.stop,
                old_partition.offsets,
                child_offsets,
                partition.offsets,
                first_copies,
                next_copies,
                nodes_by_position,
                has_fractional_rows,
            )

        entry_count = self._column_count * len(old_partition)
        self.thread_pool.map_ranges(partition_columns, self._column_count, entry_count)


def sort_entries_by_values(
    values: np.ndarray,
    partition: RowPartition,
    node_indices: np.ndarray,
    labels: np.ndarray | None,
) -> np.ndarray:
    """Return the concatenated entries of the nodes, each sorted by its part of `values`."""
    lengths = partition.lengths[node_indices]
    positions = concatenate_ranges(partition.offsets[node_indices], lengths)
    ranks = compute_ranks(values).astype(np.uint64)
    entries = ranks << RANK_SHIFT | make_unranked_entries(len(partition), labels)[positions]
    sort_keys = get_segment_ids(lengths).astype(np.uint64) << RANK_SHIFT | ranks
    return entries[sort_keys.argsort()]


@kernel
def _filter_sorted_rows(
    sorted_rows: np.ndarray,
    entries_by_row: np.ndarray,
    node_start: int,
    column_start: int,
    column_stop: int,
    buffers: np.ndarray,
) -> None:
    """Write one node's entries in sorted order. Rows outside the node have `NO_ENTRY`."""
    for column_index in range(column_start, column_stop):
        buffer = buffers[column_index]
        write_index = np.uint64(node_start)
        rank = np.uint64(0)
        for flagged_row in sorted_rows[column_index]:
            rank += np.uint64(flagged_row >= NEW_VALUE_FLAG)
            entry = entries_by_row[flagged_row & ROW_MASK]
            buffer[write_index] = rank << RANK_SHIFT | np.uint64(entry)
            write_index += np.uint64(entry != NO_ENTRY)


@kernel
def _gather_entries(
    ranks: np.ndarray,
    rows: np.ndarray,
    unranked_entries: np.ndarray,
    offsets: np.ndarray,
    node_indices: np.ndarray,
    column_indices: np.ndarray,
    min_block_size: int,
    entries: np.ndarray,
    block_stops: np.ndarray,
) -> int:
    """Write the unsorted entries of the segments in blocks, and return the block count.

    Within a block, each segment's ranks are offset above those of the previous segment. Sorting
    the block therefore sorts all of its segments.
    """
    write_index = 0
    block_count = 0
    block_start = 0
    rank_offset = np.uint64(0)
    rank_range = np.uint64(ranks.shape[1])
    for segment_index in range(len(node_indices)):
        column_ranks = ranks[column_indices[segment_index]]
        start = offsets[node_indices[segment_index]]
        stop = offsets[node_indices[segment_index] + 1]
        node_rows = rows[start:stop]
        node_entries = unranked_entries[start:]
        segment = entries[write_index:]
        for index in range(len(node_rows)):
            rank = rank_offset + np.uint64(column_ranks[np.uint64(node_rows[index])])
            segment[index] = rank << RANK_SHIFT | node_entries[index]
        write_index += len(node_rows)
        rank_offset += rank_range
        if (
            write_index - block_start >= min_block_size
            or rank_offset + rank_range > MAX_RANK
            or segment_index == len(node_indices) - 1
        ):
            block_stops[block_count] = write_index
            block_count += 1
            block_start = write_index
            rank_offset = np.uint64(0)
    return block_count


@kernel
def _unpack_entries(
    entries: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    index_shifts: np.ndarray,
    row_order: np.ndarray,
    is_new_value: np.ndarray,
) -> None:
    """Write each entry's shifted position, and whether its rank differs from the previous one."""
    write_index = 0
    for segment_index in range(len(starts)):
        segment = entries[starts[segment_index] :]
        next_entries = entries[starts[segment_index] + 1 :]
        index_shift = index_shifts[segment_index]
        segment_order = row_order[write_index:]
        next_is_new = is_new_value[write_index + 1 :]
        is_new_value[write_index] = False
        for index in range(lengths[segment_index]):
            segment_order[index] = np.int64(segment[index] & POSITION_MASK) + index_shift
        for index in range(lengths[segment_index] - 1):
            next_is_new[index] = (segment[index] ^ next_entries[index]) >> RANK_SHIFT != 0
        write_index += lengths[segment_index]


@kernel
def _link_positions(
    source_positions: np.ndarray, first_copies: np.ndarray, next_copies: np.ndarray
) -> bool:
    """Build a linked list of the new positions of each old one; return whether any has several.

    `first_copies` (old position) holds the heads, and `next_copies` (new position) the links.
    """
    has_fractional_rows = False
    for position in range(len(source_positions)):
        next_copies[position] = first_copies[source_positions[position]]
        first_copies[source_positions[position]] = position
        has_fractional_rows |= next_copies[position] != NO_POSITION
    return has_fractional_rows


@kernel
def _partition_entries(
    buffers: np.ndarray,
    buffer_indices: np.ndarray,
    spare_index: int,
    column_start: int,
    column_stop: int,
    old_offsets: np.ndarray,
    child_offsets: np.ndarray,
    new_offsets: np.ndarray,
    first_copies: np.ndarray,
    next_copies: np.ndarray,
    nodes_by_position: np.ndarray,
    has_fractional_rows: bool,
) -> None:
    """Partition each column's entries stably into the spare buffer, and swap the two buffers.

    The open children of old node `i` are the new nodes `child_offsets[i]:child_offsets[i + 1]`.
    Entries keep their rank and label, and receive their new position.
    """
    write_indices = np.empty(len(new_offsets), np.uint64)
    for column_index in range(column_start, column_stop):
        source_buffer_index = buffer_indices[column_index]
        buffer_indices[column_index] = buffer_indices[spare_index]
        buffer_indices[spare_index] = source_buffer_index
        source = buffers[source_buffer_index]
        target = buffers[buffer_indices[column_index]]
        for node_index in range(len(old_offsets) - 1):
            child_start = child_offsets[node_index]
            child_stop = child_offsets[node_index + 1]
            child_count = child_stop - child_start
            if child_count == 0:
                continue
            start = np.uint64(old_offsets[node_index])
            stop = np.uint64(old_offsets[node_index + 1])
            left_index = np.uint64(new_offsets[child_start])
            keeps_all_rows = np.uint64(new_offsets[child_stop]) - left_index == stop - start
            if child_count == 1 and not has_fractional_rows:
                for index in range(start, stop):
                    position = first_copies[source[index] & POSITION_MASK]
                    target[left_index] = source[index] & ~POSITION_MASK | np.uint64(position)
                    left_index += np.uint64(position != NO_POSITION)
            elif child_count == 2 and not has_fractional_rows and keeps_all_rows:
                right_start = np.uint64(new_offsets[child_start + 1])
                right_index = right_start
                for index in range(start, stop):
                    new_position = np.uint64(first_copies[source[index] & POSITION_MASK])
                    goes_right = np.uint64(new_position >= right_start)
                    write_index = left_index + (right_index - left_index) * goes_right
                    target[write_index] = source[index] & ~POSITION_MASK | new_position
                    left_index += goes_right ^ ONE
                    right_index += goes_right
            else:
                for child_index in range(child_start, child_stop):
                    write_indices[child_index] = new_offsets[child_index]
                for index in range(start, stop):
                    position = first_copies[source[index] & POSITION_MASK]
                    while position != NO_POSITION:
                        child_index = nodes_by_position[position]
                        entry = source[index] & ~POSITION_MASK | np.uint64(position)
                        target[write_indices[child_index]] = entry
                        write_indices[child_index] += ONE
                        position = next_copies[position]
