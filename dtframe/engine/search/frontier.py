"""The nodes that are being searched, with the per-row statistics that the search sums."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dtframe.engine.partition.row_partition import RowPartition
from dtframe.engine.search.row_statistics import RowStatistics
from dtframe.interfaces.group_statistics import ParentStatistics, SumFunction
from dtframe.interfaces.root_samples import RootSamples
from dtframe.interfaces.rows import Rows
from dtframe.models.ragged import get_segment_ids, lengths_to_offsets
from dtframe.models.tree.nodes import Nodes
from dtframe.tabular.table import Sample, Table

# Class counts are rounded up to 2, 3, 4, 6, 8, 12, ..., so that a level has few class groups.
COMPACT_CLASS_COUNTS = np.unique(np.outer([2, 3], 2 ** np.arange(24)))


class ClassGroup(NamedTuple):
    """Nodes with about equally many classes, whose statistics omit their absent classes."""

    node_mask: np.ndarray
    frontier: Frontier
    parent_statistics: ParentStatistics


class Frontier:
    """The open nodes of one level. Row statistics are computed on first use.

    Parameters
    ----------
    table, partition, nodes
        The table, the rows of the nodes, and the statistics of the nodes.
    root_samples, root_indices
        The training samples of the trees, and the tree of each node.
    compute_criterion_statistics
        Returns the statistics that the criterion declares, of shape (statistic, row).
    main_statistics
        Replaces the statistics of kind "main".
    """

    def __init__(
        self,
        table: Table,
        partition: RowPartition,
        nodes: Nodes,
        root_samples: RootSamples,
        root_indices: np.ndarray,
        compute_criterion_statistics: Callable[[Rows], np.ndarray],
        main_statistics: RowStatistics | None = None,
    ) -> None:
        self.table = table
        self.partition = partition
        self.nodes = nodes
        self.root_samples = root_samples
        self.root_indices = root_indices
        self.target = table.schema.target
        self.rows = Rows(table, Sample(partition.rows, partition.weights))
        self.labels = self.rows.y if self.target.classes else None
        self._compute_criterion_statistics = compute_criterion_statistics
        self._row_statistics = {"main": main_statistics} if main_statistics else {}

    def get_row_statistics(self, kind: str) -> RowStatistics:
        """Return the per-row statistics of one of the kinds that `GroupStatistics` sums."""
        if kind not in self._row_statistics:
            self._row_statistics[kind] = self._compute_row_statistics(kind)
        return self._row_statistics[kind]

    def make_parent_statistics(self) -> ParentStatistics:
        """Return the statistics of the whole nodes.

        The result refers to the frontier, so storing it here would create a reference cycle.
        """
        node_count = len(self.nodes)
        center = np.empty((0, node_count)) if self.target.classes else self.nodes.means
        return ParentStatistics(
            self.target,
            lambda kind: self.get_row_statistics(kind).totals,
            np.arange(node_count),
            center,
            self.nodes.depth,
        )

    def with_rows(self, keep_mask: np.ndarray) -> Frontier:
        """Return the same nodes with only the positions of `keep_mask`."""
        lengths = np.add.reduceat(keep_mask, self.partition.offsets[:-1], dtype=np.int64)
        partition = self.partition.take(np.flatnonzero(keep_mask), lengths_to_offsets(lengths))
        nodes, _ = partition.compute_node_statistics(self.table, self.nodes.depth)
        return self._replace(partition, nodes)

    @cached_property
    def class_groups(self) -> list[ClassGroup]:
        """The nodes grouped by their number of classes, with the classes renumbered per node."""
        partition = self.partition
        # Of shape (class, node): the number of present classes up to and including each class.
        present_counts = (self.nodes.counts > 0).cumsum(axis=0, dtype=np.int32)
        class_counts = COMPACT_CLASS_COUNTS[COMPACT_CLASS_COUNTS.searchsorted(present_counts[-1])]
        class_counts = np.minimum(class_counts, self.target.width)
        compact_labels = present_counts[self.labels, get_segment_ids(partition.lengths)] - 1
        statistics = RowStatistics.from_class_weights(
            compact_labels, partition.weights, class_counts.max(), partition.offsets
        )
        groups = []
        for class_count in np.unique(class_counts):
            frontier = self._replace(partition, self.nodes, statistics.truncate(class_count))
            node_mask = class_counts == class_count
            groups.append(ClassGroup(node_mask, frontier, frontier.make_parent_statistics()))
        return groups

    def _replace(
        self, partition: RowPartition, nodes: Nodes, main_statistics: RowStatistics | None = None
    ) -> Frontier:
        return Frontier(
            self.table,
            partition,
            nodes,
            self.root_samples,
            self.root_indices,
            self._compute_criterion_statistics,
            main_statistics,
        )

    def _compute_row_statistics(self, kind: str) -> RowStatistics:
        partition = self.partition
        weights = partition.weights
        if kind == "main" and self.labels is not None:
            if partition.has_integer_weights:  # Their sums are exact without quantization.
                return RowStatistics(
                    weights[:, None],
                    self.nodes.counts,
                    is_one_hot=True,
                    labels=self.labels,
                    counts_labels=partition.has_unit_weights,
                )
            return RowStatistics.from_class_weights(
                self.labels, weights, self.target.width, partition.offsets
            )
        if kind == "main":
            values = np.vstack([weights, weights * self._residuals])
        elif kind == "squares":
            values = weights * self._residuals**2
        elif kind == "rows":
            fractions = partition.fractions
            values = np.ones((1, len(weights))) if fractions is None else fractions[None]
        else:
            values = weights * self._compute_criterion_statistics(self.rows)
        return RowStatistics.from_dense(values, partition.offsets)

    @cached_property
    def _residuals(self) -> np.ndarray:
        """The target minus its node's mean, of shape (output, position).

        A second centering removes the rounding error of a large mean.
        """
        partition = self.partition
        residuals = self.rows.y.T - self.nodes.means.repeat(partition.lengths, axis=1)
        sums = np.add.reduceat(partition.weights * residuals, partition.offsets[:-1], axis=1)
        return residuals - (sums / self.nodes.size).repeat(partition.lengths, axis=1)


def make_non_missing_statistics(
    node_statistics: ParentStatistics, node_indices: np.ndarray, compute_sums: SumFunction
) -> ParentStatistics:
    """Return the statistics of the non-missing rows of some nodes, given their sums."""
    return ParentStatistics(
        node_statistics.target,
        compute_sums,
        node_indices,
        node_statistics.center[:, node_indices],
        node_statistics.depth[node_indices],
        total_sizes=node_statistics.sizes[node_indices],
    )
