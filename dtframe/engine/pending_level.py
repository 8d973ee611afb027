"""The nodes that wait to be split: the roots, or the children of the previous level."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dtframe.engine import tuning
from dtframe.engine.partition.row_partition import RowPartition
from dtframe.engine.partition.sorted_index import NodeSortedIndex
from dtframe.tabular.table import Sample


@dataclass(frozen=True, eq=False)
class ParentLinks:
    """The parent level's sorted index, and the arguments that advance it to the children."""

    sorted_index: NodeSortedIndex
    parent_indices: np.ndarray  # (node,): the parent's index among the open nodes of its level
    source_positions: np.ndarray  # (position,): the row's position in that level


@dataclass(frozen=True, eq=False)
class PendingLevel:
    """The input of one iteration of the level loop. Siblings are adjacent."""

    partition: RowPartition
    root_indices: np.ndarray  # (node,): the tree of each node
    depths: np.ndarray  # (node,)
    links: ParentLinks | None = None  # None for roots, and if the parents were not searched

    @classmethod
    def from_samples(cls, samples: Sequence[Sample], depths: np.ndarray | int = 0) -> PendingLevel:
        """Return one root per sample."""
        root_depths = np.zeros(len(samples), np.int64) + depths
        return cls(RowPartition.from_samples(samples), np.arange(len(samples)), root_depths)

    def make_children(
        self, partition: RowPartition, parent_indices: np.ndarray, links: ParentLinks | None = None
    ) -> PendingLevel:
        """Return the next level, given its rows and the parent of each of its nodes."""
        depths = self.depths[parent_indices] + 1
        return PendingLevel(partition, self.root_indices[parent_indices], depths, links)

    def select_nodes(self, node_mask: np.ndarray) -> PendingLevel:
        """Return the level without the nodes outside `node_mask`."""
        node_indices = node_mask.nonzero()[0]
        partition = self.partition.take_nodes(node_indices)
        links = self.links
        if links is not None:
            links = ParentLinks(
                links.sorted_index,
                links.parent_indices[node_indices],
                self.partition.gather_nodes(links.source_positions, node_indices, len(partition)),
            )
        root_indices = self.root_indices[node_indices]
        return PendingLevel(partition, root_indices, self.depths[node_indices], links)

    def bisect(self) -> list[PendingLevel]:
        """Return two independent halves with about equally many rows, or only `self`.

        Siblings stay together, so there may be no acceptable halves.
        """
        if self.links is None:
            return [self]
        parent_indices = self.links.parent_indices
        boundaries = np.flatnonzero(np.diff(parent_indices)) + 1
        imbalances = abs(self.partition.offsets[boundaries] / len(self.partition) - 0.5)
        if not len(boundaries) or imbalances.min() > tuning.MAX_FORK_IMBALANCE:
            return [self]
        boundary = boundaries[imbalances.argmin()]
        middle_parent = parent_indices[boundary]
        first_index, second_index = self.links.sorted_index.split_at(middle_parent)
        return [
            self._slice_nodes(0, boundary, first_index, first_parent=0),
            self._slice_nodes(boundary, len(parent_indices), second_index, middle_parent),
        ]

    def _slice_nodes(
        self, start: int, stop: int, sorted_index: NodeSortedIndex, first_parent: int
    ) -> PendingLevel:
        """Return nodes `start:stop`, linked to an index of the parents from `first_parent` on."""
        assert self.links is not None
        positions = slice(self.partition.offsets[start], self.partition.offsets[stop])
        first_source = self.links.sorted_index.partition.offsets[first_parent]
        links = ParentLinks(
            sorted_index,
            self.links.parent_indices[start:stop] - first_parent,
            self.links.source_positions[positions] - first_source,
        )
        partition = self.partition.slice_nodes(start, stop)
        root_indices = self.root_indices[start:stop]
        return PendingLevel(partition, root_indices, self.depths[start:stop], links)
