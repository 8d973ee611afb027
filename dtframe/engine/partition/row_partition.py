"""The training rows of all nodes of a level, in one set of arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dtframe.compilation.kernels import kernel
from dtframe.models.ragged import get_segment_ids, lengths_to_offsets
from dtframe.models.tree.nodes import Nodes
from dtframe.tabular.table import Sample, Table

MAX_EXACT_TOTAL = 2.0**50  # below this, quantization leaves integer weights unchanged
NEGLIGIBLE_WEIGHT_FRACTION = 1e-9  # such a row may change a score by less than the tie tolerance


@dataclass(frozen=True, eq=False)
class FractionalSample(Sample):
    """The rows of a node below a split that divided some rows among its children."""

    fractions: np.ndarray  # (row,): the fraction of each row that reaches the node


@dataclass(frozen=True, eq=False)
class RowPartition:
    """Table rows grouped by node. An index into its arrays is called a position.

    In this example, row 4 has a missing value and was divided between nodes 1 and 2:

                     node 0       node 1      node 2
                  +-----------+-------------+---------+
        position  | 0   1   2 |  3   4   5  |  6   7  |
        rows      | 0   3   6 |  1   5   4  |  2   4  |
        weights   | 1   2   1 |  1   1  2/3 |  1  1/3 |
        fractions | 1   1   1 |  1   1  2/3 |  1  1/3 |
                  +-----------+-------------+---------+
        offsets   0           3             6         8

    A row may occur in several nodes, also of different trees, but only once in each.
    """

    rows: np.ndarray  # (position,): the index in the table
    weights: np.ndarray  # (position,): the row's weight times its fraction
    offsets: np.ndarray  # (node + 1,)
    has_unit_weights: bool  # all weights are 1, so sums of weights are counts
    has_integer_weights: bool  # as in a bootstrap sample; their sums have no rounding error
    fractions: np.ndarray | None = None  # (position,); None if all are 1

    @classmethod
    def from_samples(cls, samples: Sequence[Sample]) -> RowPartition:
        """Return the partition that has one node per sample."""
        rows = np.concatenate([sample.rows for sample in samples], dtype=np.int64)
        weights = np.concatenate([sample.weights for sample in samples], dtype=np.float64)
        offsets = lengths_to_offsets(np.array([len(sample) for sample in samples]))
        has_unit_weights = not np.count_nonzero(weights != 1)
        has_integer_weights = has_unit_weights or bool(
            weights.sum() < MAX_EXACT_TOTAL and (weights == weights.round()).all()
        )
        fractions = None
        if any(isinstance(sample, FractionalSample) for sample in samples):
            fractions = np.concatenate([_get_fractions(sample) for sample in samples])
        return cls(rows, weights, offsets, has_unit_weights, has_integer_weights, fractions)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def lengths(self) -> np.ndarray:
        """The number of positions in each node."""
        return self.offsets[1:] - self.offsets[:-1]

    def get_sample(self, node_index: int) -> Sample:
        """Return the rows of one node."""
        positions = slice(self.offsets[node_index], self.offsets[node_index + 1])
        rows = self.rows[positions]
        weights = self.weights[positions]
        if self.fractions is None:
            return Sample(rows, weights)
        return FractionalSample(rows, weights, self.fractions[positions])

    def take(
        self,
        positions: np.ndarray | slice,
        offsets: np.ndarray,
        fractions: np.ndarray | None = None,
    ) -> RowPartition:
        """Return the rows at `positions`, or `fractions` of them, in the nodes of `offsets`."""
        rows = self.rows[positions]
        if self.has_unit_weights and len(rows) <= len(self.rows):
            weights = self.weights[: len(rows)]  # Any slice holds ones, and needs no copy.
        else:
            weights = self.weights[positions]
        inherited_fractions = None if self.fractions is None else self.fractions[positions]
        if fractions is None:
            return replace(
                self, rows=rows, weights=weights, offsets=offsets, fractions=inherited_fractions
            )
        weights = weights * fractions
        if inherited_fractions is not None:
            fractions = inherited_fractions * fractions
        return RowPartition(
            rows,
            weights,
            offsets,
            has_unit_weights=False,
            has_integer_weights=False,
            fractions=fractions,
        )

    @cached_property
    def has_negligible_weights(self) -> bool:
        if self.has_unit_weights:
            return False
        return self.weights.min() < NEGLIGIBLE_WEIGHT_FRACTION * self.weights.sum()

    def take_nodes(self, node_indices: np.ndarray) -> RowPartition:
        """Return the partition of these nodes, which are distinct."""
        offsets = lengths_to_offsets(self.lengths[node_indices])
        row_count = offsets[-1]
        rows = self.gather_nodes(self.rows, node_indices, row_count)
        weights = self.weights[:row_count]
        if not self.has_unit_weights:
            weights = self.gather_nodes(self.weights, node_indices, row_count)
        fractions = self.fractions
        if fractions is not None:
            fractions = self.gather_nodes(fractions, node_indices, row_count)
        return replace(self, rows=rows, weights=weights, offsets=offsets, fractions=fractions)

    def gather_nodes(
        self, values: np.ndarray, node_indices: np.ndarray, row_count: int
    ) -> np.ndarray:
        """Return the `row_count` entries of these nodes in `values`, of 8 bytes per position."""
        gathered = np.empty(row_count, values.dtype)
        _copy_nodes(values.view(np.int64), self.offsets, node_indices, gathered.view(np.int64))
        return gathered

    def slice_nodes(self, start: int, stop: int) -> RowPartition:
        """Return the partition of nodes `start:stop`."""
        offsets = self.offsets[start : stop + 1]
        return self.take(slice(offsets[0], offsets[-1]), offsets - offsets[0])

    def compute_node_statistics(self, table: Table, depths: np.ndarray) -> tuple[Nodes, np.ndarray]:
        """Return the statistics of the nodes, and a mask of those whose target is constant."""
        target = table.schema.target
        node_count = len(self.lengths)
        y = table.y.take(self.rows, axis=0)
        sizes = np.zeros(node_count)
        pure_mask = np.empty(node_count, bool)
        if target.classes:
            moments = np.zeros((target.width, node_count))
            _sum_class_weights(y, self.weights, self.offsets, sizes, moments, pure_mask)
        else:
            moments = np.zeros((2 * target.width, node_count))
            _compute_moments(y, self.weights, self.offsets, sizes, moments, pure_mask)
        if self.fractions is None:
            row_counts: np.ndarray = self.lengths.astype(np.float64)
        else:
            row_counts = np.bincount(get_segment_ids(self.lengths), self.fractions, node_count)
        return Nodes(table.schema, row_counts, sizes, moments, depths), pure_mask


def _get_fractions(sample: Sample) -> np.ndarray:
    return sample.fractions if isinstance(sample, FractionalSample) else np.ones(len(sample))


@kernel
def _copy_nodes(
    values: np.ndarray, offsets: np.ndarray, node_indices: np.ndarray, gathered: np.ndarray
) -> None:
    write_index = np.uint64(0)
    for node_index in node_indices:
        start = np.uint64(offsets[node_index])
        length = np.uint64(offsets[node_index + 1]) - start
        for index in range(length):
            gathered[write_index + index] = values[start + index]
        write_index += length


@kernel
def _sum_class_weights(
    labels: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    sizes: np.ndarray,
    class_weights: np.ndarray,
    pure_mask: np.ndarray,
) -> None:
    """Write `sizes` (node), `class_weights` (class, node) and `pure_mask` (node)."""
    for node_index in range(len(sizes)):
        node_labels = labels[offsets[node_index] : offsets[node_index + 1]]
        node_weights = weights[offsets[node_index] :]
        differing_bits = 0
        for index in range(len(node_labels)):
            differing_bits |= node_labels[index] ^ node_labels[0]
        pure_mask[node_index] = differing_bits == 0
        if len(class_weights) == 2:
            # Two sums in registers avoid the store-to-load latency of the general loop.
            first_weight = 0.0
            second_weight = 0.0
            for index in range(len(node_labels)):
                first_weight += node_weights[index] * (1 - node_labels[index])
                second_weight += node_weights[index] * node_labels[index]
            class_weights[0, node_index] = first_weight
            class_weights[1, node_index] = second_weight
            sizes[node_index] = first_weight + second_weight
        else:
            total_weight = 0.0
            for index in range(len(node_labels)):
                class_weights[np.uint64(node_labels[index]), node_index] += node_weights[index]
                total_weight += node_weights[index]
            sizes[node_index] = total_weight


@kernel
def _compute_moments(
    y: np.ndarray,
    weights: np.ndarray,
    offsets: np.ndarray,
    sizes: np.ndarray,
    moments: np.ndarray,
    pure_mask: np.ndarray,
) -> None:
    """Write `sizes`, `pure_mask` and `moments` (means, then variances; node).

    `y` has shape (position, output). An empty node keeps its zeros and counts as pure.
    """
    output_count = y.shape[1]
    for node_index in range(len(sizes)):
        start = offsets[node_index]
        stop = offsets[node_index + 1]
        if start == stop:
            pure_mask[node_index] = True
            continue
        has_variation = False
        for output_index in range(output_count):
            # Summing differences from the first value keeps the mean of a constant exact.
            first_value = y[start, output_index]
            total_weight = 0.0
            difference_sum = 0.0
            for position in range(start, stop):
                total_weight += weights[position]
                difference_sum += weights[position] * (y[position, output_index] - first_value)
                has_variation |= y[position, output_index] != first_value
            mean = first_value + difference_sum / total_weight
            square_sum = 0.0
            for position in range(start, stop):
                square_sum += weights[position] * (y[position, output_index] - mean) ** 2
            sizes[node_index] = total_weight
            moments[output_index, node_index] = mean
            moments[output_count + output_index, node_index] = square_sum / total_weight
        pure_mask[node_index] = not has_variation
