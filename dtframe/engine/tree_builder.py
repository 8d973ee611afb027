"""Recording the nodes of trees that grow together, and assembling the trees."""

from collections.abc import Iterable, Mapping

import numpy as np

from dtframe.models.ragged import lengths_to_offsets
from dtframe.models.tree.conditions import SplitConditions
from dtframe.models.tree.editing import concatenate_notes
from dtframe.models.tree.nodes import Nodes
from dtframe.models.tree.tree import Tree
from dtframe.tabular.schema import Schema

NO_REASON = 0  # the reason code of an open node, and of a node that was split


class Level:
    """The record of one level's nodes, from all trees. Every node starts open.

    Attributes
    ----------
    nodes : Nodes
    root_indices, reason_codes, gains : ndarray of shape (node,)
        The tree of each node, why it is a leaf, and the gain of its split.
    split_indices : ndarray of int
        The nodes that were split, in ascending order.
    conditions : SplitConditions
        The condition of each of those.
    notes : dict of str to ndarray of shape (node,)
    """

    def __init__(
        self, nodes: Nodes, root_indices: np.ndarray, codes_by_reason: Mapping[str, int]
    ) -> None:
        node_count = len(root_indices)
        self.nodes = nodes
        self.root_indices = root_indices
        self.reason_codes = np.zeros(node_count, np.int32)
        self.gains = np.zeros(node_count)
        self.split_indices = np.empty(0, np.int64)
        self.conditions = SplitConditions.make_leaves(0)
        self.notes: dict[str, np.ndarray] = {}
        self._codes_by_reason = codes_by_reason

    @property
    def open_mask(self) -> np.ndarray:
        """The nodes that have not been closed."""
        return self.reason_codes == NO_REASON

    def close_nodes(self, node_indices: np.ndarray, reason: str) -> None:
        """Record `reason` for those of the nodes that are still open."""
        if len(node_indices):
            open_indices = node_indices[self.reason_codes[node_indices] == NO_REASON]
            self.reason_codes[open_indices] = self._codes_by_reason[reason]

    def set_splits(
        self, node_indices: np.ndarray, conditions: SplitConditions, gains: np.ndarray
    ) -> None:
        """Record the splits of the level. A gain that is not finite is stored as 0."""
        self.split_indices = node_indices
        self.conditions = conditions
        self.gains[node_indices] = np.where(np.isfinite(gains), gains, 0)

    def set_note(self, name: str, node_indices: np.ndarray, values: np.ndarray) -> None:
        """Record one number for each of the nodes; the others have NaN."""
        self.notes[name] = np.full(len(self.root_indices), np.nan)
        self.notes[name][node_indices] = values


class TreeBuilder:
    """Collects levels. `reasons` lists every reason for which a node may be closed.

    Attributes
    ----------
    roots : Nodes
        The nodes of the first level; None before it is added.
    """

    def __init__(self, schema: Schema, reasons: Iterable[str] = ()) -> None:
        self.column_count = len(schema.columns)
        self.roots: Nodes | None = None
        self._schema = schema
        self._reasons = tuple(dict.fromkeys(["", *reasons]))
        self._codes_by_reason = {reason: code for code, reason in enumerate(self._reasons)}
        self._levels: list[Level] = []
        self._first_level_number = 0
        self._forks: list[TreeBuilder] = []

    def add_level(self, nodes: Nodes, root_indices: np.ndarray) -> Level:
        level = Level(nodes, root_indices, self._codes_by_reason)
        self._levels.append(level)
        if self.roots is None:
            self.roots = nodes
        return level

    def fork(self) -> TreeBuilder:
        """Return a builder for the second half of the next level, and for its descendants."""
        fork = TreeBuilder(self._schema, self._reasons)
        fork.roots = self.roots
        fork._first_level_number = self._first_level_number + len(self._levels)
        self._forks.append(fork)
        return fork

    def build_trees(self) -> list[Tree]:
        """Return one tree per root, from the levels so far. Open nodes become leaves."""
        numbered_levels = sorted(self._list_numbered_levels(), key=lambda pair: pair[0])
        levels = [level for _, level in numbered_levels]
        node_counts = [len(level.root_indices) for level in levels]
        offsets = lengths_to_offsets(np.array(node_counts))
        split_indices = np.concatenate(
            [level.split_indices + offsets[index] for index, level in enumerate(levels)]
        )
        conditions = SplitConditions.concatenate([level.conditions for level in levels])
        forest = Tree.from_nodes(
            Nodes.concatenate([level.nodes for level in levels]),
            conditions.pad_with_leaves(split_indices, offsets[-1]),
            gain=np.concatenate([level.gains for level in levels]),
            reason=np.concatenate([level.reason_codes for level in levels]),
            reasons=self._reasons,
            notes=concatenate_notes([level.notes for level in levels], node_counts),
        )
        if node_counts[0] == 1:
            return [forest]
        root_indices = np.concatenate([level.root_indices for level in levels])
        tree_stops = np.bincount(root_indices).cumsum()
        nodes_by_tree = np.split(root_indices.argsort(kind="stable"), tree_stops[:-1])
        return [forest.select_nodes(node_indices) for node_indices in nodes_by_tree]

    def _list_numbered_levels(self) -> list[tuple[int, Level]]:
        """Return the levels of this builder and its forks; those of one number left to right."""
        numbered_levels = list(enumerate(self._levels, self._first_level_number))
        for fork in reversed(self._forks):  # A later fork took nodes to the left of earlier ones.
            numbered_levels += fork._list_numbered_levels()
        return numbered_levels
