"""Per-row statistics whose sums describe the children of a candidate split.

Each node's statistics are quantized to multiples of about 2**-51 of their absolute sum. float64
adds such numbers without rounding error. A sum therefore does not depend on the order of the rows,
and one child is exactly the parent minus the other: an absent class has weight 0, never 1e-17.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dtframe.compilation.kernels import as_kernel_array, kernel
from dtframe.engine.partition.entries import POSITION_MASK

QUANTUM = 2.0**-51  # the grid spacing, relative to the power of two above the absolute sum
SMALLEST_FLOAT = 5e-324
UNUSED_LABELS = np.empty(0, np.int32)  # gives the dense layout the same kernel signatures

# An accumulator holds a running sum of each statistic, followed by the range of entries summed.
ACCUMULATOR_START = -2
ACCUMULATOR_STOP = -1


@dataclass(frozen=True, eq=False)
class RowStatistics:
    """The quantized statistics of each position of a `RowPartition`, in one of two layouts.

    In the dense layout, `values` has shape (position, statistic). In the one-hot layout, which
    holds class weights, it has shape (position, 1), and each row adds to the statistic `labels`
    names.
    """

    values: np.ndarray
    totals: np.ndarray  # (statistic, node)
    is_one_hot: bool
    labels: np.ndarray  # (position,) in the one-hot layout
    counts_labels: bool = False  # all weights are 1, and `labels` are the table's own classes

    @classmethod
    def from_dense(cls, values: np.ndarray, offsets: np.ndarray) -> RowStatistics:
        """Quantize `values` of shape (statistic, position) within the nodes of `offsets`."""
        quantized = np.empty(values.shape[::-1])
        totals = np.zeros((len(values), len(offsets) - 1))
        values = as_kernel_array(values)
        _quantize_statistics(values, False, UNUSED_LABELS, offsets, quantized, totals)
        return cls(quantized, totals, is_one_hot=False, labels=UNUSED_LABELS)

    @classmethod
    def from_class_weights(
        cls, labels: np.ndarray, weights: np.ndarray, class_count: int, offsets: np.ndarray
    ) -> RowStatistics:
        """Quantize the weights within the nodes of `offsets`, with one statistic per class."""
        quantized = np.empty((len(weights), 1))
        totals = np.zeros((class_count, len(offsets) - 1))
        _quantize_statistics(weights[None], True, labels, offsets, quantized, totals)
        return cls(quantized, totals, is_one_hot=True, labels=labels)

    def truncate(self, class_count: int) -> RowStatistics:
        """Return the first `class_count` class weights, for nodes that have no other classes."""
        return replace(self, totals=self.totals[:class_count])

    @cached_property
    def two_columns(self) -> np.ndarray:
        """Two statistics in the dense layout, which the threshold scan sums in registers."""
        if not self.is_one_hot:
            return self.values
        values = np.empty((len(self.labels), 2))
        _expand_two_classes(self.values, self.labels, values)
        return values

    def make_accumulator(self) -> np.ndarray:
        """Return the state with which a sum continues from one call to the next."""
        return np.zeros(len(self.totals) + 2)

    def sum_ranges(
        self,
        entries: np.ndarray,
        starts: np.ndarray,
        stops: np.ndarray,
        accumulator: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return the sums over each `entries[start:stop]`, of shape (statistic, range).

        A range that extends the previous one reuses its sum, so all prefixes take linear time.
        """
        if accumulator is None:
            accumulator = self.make_accumulator()
        sums = np.empty((len(self.totals), len(starts)))
        _sum_ranges(
            self.values, self.is_one_hot, self.labels, entries, starts, stops, accumulator, sums
        )
        return sums

    def sum_children(
        self,
        row_children: np.ndarray,
        row_offsets: np.ndarray,
        starts: np.ndarray,
        stops: np.ndarray,
        child_count: int,
    ) -> np.ndarray:
        """Return the sums of shape (statistic, child, candidate), skipping negative children.

        Candidate `c` divides positions `starts[c]:stops[c]`, whose children begin at
        `row_children[row_offsets[c]]`.
        """
        sums = np.zeros((len(self.totals), child_count, len(starts)))
        _sum_children(
            self.values,
            self.is_one_hot,
            self.labels,
            row_children,
            row_offsets,
            starts,
            stops,
            sums,
        )
        return sums


def quantize_statistics(values: np.ndarray) -> np.ndarray:
    """Round per-row statistics so that their sums have no rounding error.

    Sums of the result do not depend on the order of the rows, and the sum of a subset is exactly
    the total minus the sum of its complement.

    Parameters
    ----------
    values : ndarray of shape (row, statistic)
        Finite numbers.

    Returns
    -------
    ndarray of shape (row, statistic)
        Multiples of about ``2**-51`` of each statistic's absolute sum. No nonzero value becomes 0.
    """
    return RowStatistics.from_dense(values.T, np.array([0, len(values)])).values


def complete_child_sums(
    left_sums: np.ndarray, start: int, totals: np.ndarray, parent_indices: np.ndarray
) -> np.ndarray:
    """Return sums of shape (statistic, child, candidate), given those of the left children.

    Those are `left_sums[:, start:]`. `totals` has shape (statistic, parent).
    """
    sums = np.empty((len(left_sums), 2, len(parent_indices)))
    _subtract_left_sums(left_sums, start, totals, parent_indices, sums)
    return sums


@kernel
def _quantize_statistics(
    values: np.ndarray,
    is_one_hot: bool,
    labels: np.ndarray,
    offsets: np.ndarray,
    quantized: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Round `values` (statistic, position) into `quantized` (position, statistic), and sum them."""
    for statistic_index in range(len(values)):
        for node_index in range(len(offsets) - 1):
            absolute_sum = 0.0
            start = np.uint64(offsets[node_index])
            stop = np.uint64(offsets[node_index + 1])
            for position in range(start, stop):
                absolute_sum += abs(values[statistic_index, position])
            scale = math.ldexp(1.0, math.frexp(absolute_sum)[1])
            # `value + shift` lies in [2 * scale, 4 * scale), where floats are one quantum apart.
            shift = 3 * scale
            quantum = max(scale * QUANTUM, SMALLEST_FLOAT)
            total = 0.0
            for position in range(start, stop):
                value = values[statistic_index, position]
                rounded = (value + shift) - shift
                if rounded == 0 and value != 0:  # A row must not lose all of its weight.
                    rounded = math.copysign(quantum, value)
                quantized[position, statistic_index] = rounded
                if is_one_hot:
                    totals[labels[position], node_index] += rounded
                total += rounded
            if not is_one_hot:
                totals[statistic_index, node_index] = total


@kernel
def _expand_two_classes(weights: np.ndarray, labels: np.ndarray, values: np.ndarray) -> None:
    """Convert one-hot `weights` (position, 1) to dense `values` (position, 2)."""
    for position in range(len(labels)):
        values[position, 0] = weights[position, 0] * (labels[position] == 0)
        values[position, 1] = weights[position, 0] * (labels[position] == 1)


@kernel
def _sum_ranges(
    values: np.ndarray,
    is_one_hot: bool,
    labels: np.ndarray,
    entries: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    accumulator: np.ndarray,
    sums: np.ndarray,
) -> None:
    statistic_count = len(sums)
    summed_start = np.int64(accumulator[ACCUMULATOR_START])
    summed_stop = np.int64(accumulator[ACCUMULATOR_STOP])
    for range_index in range(len(starts)):
        if starts[range_index] != summed_start or stops[range_index] < summed_stop:
            summed_start = starts[range_index]
            summed_stop = summed_start
            for statistic_index in range(statistic_count):
                accumulator[statistic_index] = 0.0
        start = np.uint64(summed_stop)
        stop = np.uint64(stops[range_index])
        if is_one_hot:
            for index in range(start, stop):
                position = entries[index] & POSITION_MASK
                accumulator[np.uint64(labels[position])] += values[position, 0]
        elif statistic_count == 2:
            first_sum = accumulator[0]
            second_sum = accumulator[1]
            for index in range(start, stop):
                position = entries[index] & POSITION_MASK
                first_sum += values[position, 0]
                second_sum += values[position, 1]
            accumulator[0] = first_sum
            accumulator[1] = second_sum
        else:
            for index in range(start, stop):
                position = entries[index] & POSITION_MASK
                for statistic_index in range(statistic_count):
                    accumulator[statistic_index] += values[position, statistic_index]
        summed_stop = stops[range_index]
        for statistic_index in range(statistic_count):
            sums[statistic_index, range_index] = accumulator[statistic_index]
    accumulator[ACCUMULATOR_START] = summed_start
    accumulator[ACCUMULATOR_STOP] = summed_stop


@kernel
def _sum_children(
    values: np.ndarray,
    is_one_hot: bool,
    labels: np.ndarray,
    row_children: np.ndarray,
    row_offsets: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    sums: np.ndarray,
) -> None:
    for candidate in range(len(starts)):
        start = np.uint64(starts[candidate])
        row_offset = np.uint64(row_offsets[candidate])
        for index in range(np.uint64(stops[candidate]) - start):
            if row_children[row_offset + index] < 0:
                continue
            child = np.uint64(row_children[row_offset + index])
            position = start + index
            if is_one_hot:
                sums[np.uint64(labels[position]), child, candidate] += values[position, 0]
            else:
                for statistic in range(values.shape[1]):
                    sums[statistic, child, candidate] += values[position, statistic]


@kernel
def _subtract_left_sums(
    left_sums: np.ndarray,
    start: int,
    totals: np.ndarray,
    parent_indices: np.ndarray,
    sums: np.ndarray,
) -> None:
    for statistic_index in range(len(left_sums)):
        source = left_sums[statistic_index, start:]
        parent_sums = totals[statistic_index]
        left = sums[statistic_index, 0]
        right = sums[statistic_index, 1]
        for candidate in range(len(parent_indices)):
            left_sum = source[candidate]
            parent_sum = parent_sums[np.uint64(parent_indices[candidate])]
            left[candidate] = left_sum
            right[candidate] = parent_sum - left_sum
