"""Moving the rows of split nodes to their children."""

from functools import cached_property

import numpy as np

from dtframe.compilation.kernels import kernel
from dtframe.engine.partition.row_partition import RowPartition
from dtframe.models.model import TIE_TOLERANCE
from dtframe.models.ragged import concatenate_ranges, get_segment_ids, lengths_to_offsets
from dtframe.models.tree.conditions import ALL_CHILDREN, SplitConditions
from dtframe.models.tree.routing import evaluate_conditions, flatten_values, route_to_children
from dtframe.tabular.table import Table


class ChildAssignment:
    """The result of evaluating one split condition in each of some nodes of a partition.

    The public attributes that it shares with `MissingValues` are documented there.
    """

    def __init__(
        self,
        table: Table,
        partition: RowPartition,
        node_indices: np.ndarray,
        conditions: SplitConditions,
    ) -> None:
        self.table = table
        self.partition = partition
        self.node_indices = node_indices
        self.conditions = conditions
        self.starts = partition.offsets[node_indices]
        self.stops = partition.offsets[node_indices + 1]
        self.row_children = evaluate_conditions(
            conditions, flatten_values(table.values), partition.rows, self.starts, self.stops
        )
        self.child_offsets = lengths_to_offsets(conditions.records["child_count"])
        self.child_weights = np.zeros(self.child_offsets[-1])
        self.heaviest_children = np.zeros(len(node_indices), np.int64)
        self.missing_counts = np.zeros(len(node_indices), np.int64)
        self.has_fractional_rows: bool = _sum_child_weights(
            self.row_children,
            self.starts,
            self.stops,
            partition.weights,
            partition.has_unit_weights,
            self.child_offsets,
            self.child_weights,
            self.heaviest_children,
            self.missing_counts,
        )

    @cached_property
    def lengths(self) -> np.ndarray:
        """The number of rows in each split node."""
        return self.stops - self.starts

    @cached_property
    def positions(self) -> np.ndarray:
        """The position in the partition of each entry of `row_children`."""
        return concatenate_ranges(self.starts, self.lengths)

    @cached_property
    def flat_row_children(self) -> np.ndarray:
        first_children = self.child_offsets[:-1].repeat(self.lengths)
        return np.where(self.row_children >= 0, first_children + self.row_children, -1)


def partition_rows(assignment: ChildAssignment) -> tuple[RowPartition, np.ndarray]:
    """Return the partition of the children, and the old position of each new position."""
    partition = assignment.partition
    child_count = len(assignment.child_weights)
    is_binary = child_count == 2 * len(assignment.node_indices)
    if is_binary and not assignment.has_fractional_rows:
        offsets = np.zeros(child_count + 1, np.int64)
        source_positions = np.empty(len(assignment.row_children), np.int64)
        _partition_binary(
            assignment.row_children, assignment.starts, assignment.stops, offsets, source_positions
        )
        return partition.take(source_positions, offsets), source_positions

    if not assignment.has_fractional_rows:
        order, offsets = _argsort_children(assignment.flat_row_children, child_count)
        source_positions = assignment.positions[order]
        return partition.take(source_positions, offsets), source_positions

    routed = route_to_children(
        assignment.conditions,
        get_segment_ids(assignment.lengths),
        assignment.row_children,
        assignment.table.values,
        partition.rows[assignment.positions],
        assignment.child_weights,
        assignment.child_offsets,
    )
    order, offsets = _argsort_children(routed.nodes, child_count)
    source_positions = assignment.positions[routed.row_indices[order]]
    return partition.take(source_positions, offsets, routed.fractions[order]), source_positions


def _argsort_children(children: np.ndarray, child_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the stable order of `children`, and the offsets of the children in that order."""
    order = np.empty(len(children), np.int64)
    offsets = np.zeros(child_count + 2, np.int64)
    _counting_sort(children, offsets, order)
    return order, offsets[:-1]


@kernel
def _sum_child_weights(
    row_children: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    weights: np.ndarray,
    has_unit_weights: bool,
    child_offsets: np.ndarray,
    child_weights: np.ndarray,
    heaviest_children: np.ndarray,
    missing_counts: np.ndarray,
) -> bool:
    """Fill the last three arrays, and return whether any row goes to several children."""
    read_index = 0
    fractional_count = 0
    for node_index in range(len(starts)):
        node_weights = weights[starts[node_index] : stops[node_index]]
        children = row_children[read_index:]
        first_child = child_offsets[node_index]
        # Counting has a loop of its own, because the compiler vectorizes only integer sums.
        left_count = 0
        right_count = 0
        missing_count = 0
        for index in range(len(node_weights)):
            left_count += children[index] == 0
            right_count += children[index] == 1
            missing_count += children[index] == ALL_CHILDREN
        if left_count + right_count < len(node_weights):
            for index in range(len(node_weights)):
                fractional_count += children[index] < 0
                if children[index] > 1:
                    child_weights[first_child + children[index]] += node_weights[index]
        left_weight = float(left_count)
        right_weight = float(right_count)
        if not has_unit_weights:
            left_weight = 0.0
            right_weight = 0.0
            for index in range(len(node_weights)):
                left_weight += node_weights[index] * (children[index] == 0)
                right_weight += node_weights[index] * (children[index] == 1)
        read_index += len(node_weights)
        child_weights[first_child] = left_weight
        child_weights[first_child + 1] = right_weight
        missing_counts[node_index] = missing_count
        for child in range(child_offsets[node_index + 1] - first_child):
            max_weight = child_weights[first_child + heaviest_children[node_index]]
            if child_weights[first_child + child] > max_weight * (1 + TIE_TOLERANCE):
                heaviest_children[node_index] = child
    return fractional_count > 0


@kernel
def _partition_binary(
    row_children: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    offsets: np.ndarray,
    source_positions: np.ndarray,
) -> None:
    """Write the `offsets` and `source_positions` of children, where every row's child is 0 or 1."""
    for node_index in range(len(starts)):
        length = stops[node_index] - starts[node_index]
        left_index = offsets[2 * node_index]
        children = row_children[left_index:]
        right_index = left_index + length
        offsets[2 * node_index + 2] = right_index
        for index in range(length):
            right_index -= children[index]
        offsets[2 * node_index + 1] = right_index
        for index in range(length):
            write_index = left_index + (right_index - left_index) * children[index]
            source_positions[np.uint64(write_index)] = starts[node_index] + index
            left_index += 1 - children[index]
            right_index += children[index]


@kernel
def _counting_sort(children: np.ndarray, offsets: np.ndarray, order: np.ndarray) -> None:
    """Write the stable `order` of `children`. `offsets` has one scratch element at its end."""
    for child in children:
        offsets[child + 2] += 1
    for index in range(2, len(offsets)):
        offsets[index] += offsets[index - 1]
    # `offsets[child + 1]` is the child's write index, and ends up as its stop.
    for index in range(len(children)):
        order[offsets[children[index] + 1]] = index
        offsets[children[index] + 1] += 1
