"""A fitted decision tree."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from dtframe.models.model import TIE_TOLERANCE, Model, normalize_to_unit_sum, predict_from_scores
from dtframe.models.ragged import get_segment_ids, lengths_to_offsets
from dtframe.models.tree.aggregation import (
    accumulate_ancestors,
    accumulate_descendants,
    accumulate_min_costs,
)
from dtframe.models.tree.conditions import SplitConditions
from dtframe.models.tree.importances import sum_gains_by_column
from dtframe.models.tree.nodes import Nodes
from dtframe.models.tree.routing import RoutedRows
from dtframe.models.tree.traversal import TreeRouter

FORCED_REASON = "forced"  # marks an internal node whose split the user specified


@dataclass(frozen=True, eq=False)
class Tree(Nodes, Model):
    """A decision tree, stored as arrays whose last axis is the node axis.

    Pruners and leaf fitters receive it as `tree`, and an estimator holds it as `tree_`. It has all
    the statistics of `Nodes`. Nodes are numbered in breadth-first order, so the root is node 0,
    siblings are adjacent, and `n_children` alone determines the structure.

    A tree is immutable. Create one with `from_nodes`, and change a field with
    `dataclasses.replace`.

    Attributes
    ----------
    conditions : SplitConditions
        The split condition of each node.
    gain : ndarray of shape (n_nodes,)
        The criterion's score for each node's split; 0 in a leaf.
    reason : ndarray of shape (n_nodes,)
        Each node's index in `reasons`.
    reasons : tuple of str
        Descriptions of why a node is a leaf. The first one is empty.
    fitted : ndarray of shape (n_classes, n_nodes) or (n_outputs, n_nodes), or None
        The predictions of a leaf fitter. If None, each node predicts its `means`.
    notes : mapping of str to ndarray of shape (n_nodes,)
        Numbers or strings that components recorded for each node, such as p-values.
    report : mapping
        JSON-compatible details of the fit, such as a pruning table.
    """

    kind: ClassVar[str] = "tree"
    conditions: SplitConditions
    gain: np.ndarray
    reason: np.ndarray
    reasons: tuple[str, ...] = ("",)
    fitted: np.ndarray | None = None
    notes: Mapping[str, np.ndarray] = field(default_factory=dict)
    report: Mapping[str, Any] = field(default_factory=dict)

    @staticmethod
    def from_nodes(
        nodes: Nodes,
        conditions: SplitConditions,
        *,
        gain: np.ndarray | None = None,
        reason: np.ndarray | None = None,
        reasons: tuple[str, ...] = ("",),
        notes: Mapping[str, np.ndarray] | None = None,
    ) -> Tree:
        """Create a tree from node statistics and split conditions.

        Parameters
        ----------
        nodes : Nodes
            The statistics of all nodes, in breadth-first order.
        conditions : SplitConditions
            One condition per node.
        gain, reason : ndarray of shape (n_nodes,), optional
            The attributes of the same names. The default is zeros.
        reasons : tuple of str, default=("",)
            The descriptions that `reason` indexes.
        notes : mapping of str to ndarray of shape (n_nodes,), optional
            Additional values by node.

        Returns
        -------
        Tree
        """
        return Tree(
            schema=nodes.schema,
            rows=nodes.rows,
            size=nodes.size,
            moments=nodes.moments,
            depth=nodes.depth,
            conditions=conditions,
            gain=np.zeros(len(nodes)) if gain is None else gain,
            reason=np.zeros(len(nodes), np.int64) if reason is None else reason,
            reasons=reasons,
            notes=notes or {},
        )

    # Structure

    @cached_property
    def n_children(self) -> np.ndarray:
        """The number of children of each node."""
        return self.conditions.records["child_count"].astype(np.int64)

    @cached_property
    def is_leaf(self) -> np.ndarray:
        """Whether each node is a leaf."""
        return self.n_children == 0

    @cached_property
    def first_child(self) -> np.ndarray:
        """The index of each internal node's first child."""
        return 1 + lengths_to_offsets(self.n_children)[:-1]

    @cached_property
    def parent(self) -> np.ndarray:
        """The index of each node's parent; -1 at the root."""
        return np.concatenate([[-1], get_segment_ids(self.n_children)])

    @property
    def is_forced(self) -> np.ndarray:
        """Whether the user specified each node's split. `collapse` keeps such a split."""
        if FORCED_REASON not in self.reasons:
            return np.zeros(len(self), bool)
        return self.reason == self.reasons.index(FORCED_REASON)

    def children(self, node: int) -> range:
        """Return the children of a node.

        Parameters
        ----------
        node : int
            A node index.

        Returns
        -------
        range
            The indices of its children; empty for a leaf.
        """
        return range(self.first_child[node], self.first_child[node] + self.n_children[node])

    # Sums over subtrees and paths

    @property
    def n_leaves(self) -> np.ndarray:
        """The number of leaves in each node's subtree; 1 in a leaf."""
        return self.sum_leaves(1.0)

    @property
    def subtree_risk(self) -> np.ndarray:
        """The total `risk` of the leaves in each node's subtree."""
        return self.sum_leaves(self.risk)

    def sum_subtrees(self, values: np.ndarray) -> np.ndarray:
        """Sum node values over each node and all its descendants.

        Parameters
        ----------
        values : ndarray of shape (n_nodes,)

        Returns
        -------
        ndarray of shape (n_nodes,)
        """
        sums = np.array(values, np.float64)
        accumulate_descendants(self.parent, sums)
        return sums

    def sum_leaves(self, values: np.ndarray | float) -> np.ndarray:
        """Sum node values over the leaves of each node's subtree.

        Parameters
        ----------
        values : float or ndarray of shape (n_nodes,)
            The values of internal nodes are ignored.

        Returns
        -------
        ndarray of shape (n_nodes,)
        """
        return self.sum_subtrees(np.where(self.is_leaf, values, 0))

    def sum_paths(self, values: np.ndarray) -> np.ndarray:
        """Sum node values over each node and all its ancestors.

        Parameters
        ----------
        values : ndarray of shape (n_nodes,)

        Returns
        -------
        ndarray of shape (n_nodes,)
        """
        sums = np.array(values, np.float64)
        accumulate_ancestors(self.parent, sums)
        return sums

    # Pruning and copying

    def cheapest(self, leaf_cost: np.ndarray, split_cost: np.ndarray | float = 0.0) -> np.ndarray:
        """Find the pruning with the lowest total cost. A tie goes to the smaller tree.

        Parameters
        ----------
        leaf_cost : ndarray of shape (n_nodes,)
            The cost of each node if it is a leaf.
        split_cost : float or ndarray of shape (n_nodes,), default=0.0
            The cost of each node if it keeps its split, excluding the cost of its children.

        Returns
        -------
        ndarray of bool, of shape (n_nodes,)
            The internal nodes to turn into leaves. A pruner can return it as it is.

        Examples
        --------
        Cost-complexity pruning with a penalty of two errors per leaf:

        >>> def two_errors_per_leaf(tree):
        ...     return tree.cheapest(tree.risk + 2)
        """
        leaf_costs = np.array(leaf_cost, np.float64)
        subtree_costs = np.zeros(len(self)) + split_cost
        accumulate_min_costs(self.parent, self.n_children, leaf_costs, subtree_costs)
        return ~self.is_leaf & (leaf_costs <= subtree_costs + TIE_TOLERANCE * abs(leaf_costs))

    def collapse(self, marked: np.ndarray, reason: str) -> Self:
        """Turn nodes into leaves, and remove their descendants.

        Parameters
        ----------
        marked : ndarray of bool, of shape (n_nodes,)
            The nodes to turn into leaves. Marks on leaves and on forced splits are ignored.
        reason : str
            The description that is stored for the new leaves.

        Returns
        -------
        Tree
            The pruned tree, with its nodes renumbered.
        """
        marked = marked & ~self.is_leaf & ~self.is_forced
        if not marked.any():
            return self
        has_marked_ancestor = self.sum_paths(marked) > marked
        remaining_nodes = np.flatnonzero(~has_marked_ancestor)
        pruned = self.select_nodes(remaining_nodes)
        new_leaf_mask = marked[remaining_nodes]
        unchanged_nodes = np.flatnonzero(~new_leaf_mask)
        reasons = self.reasons if reason in self.reasons else (*self.reasons, reason)
        return replace(
            pruned,
            conditions=pruned.conditions[unchanged_nodes].pad_with_leaves(
                unchanged_nodes, len(pruned)
            ),
            gain=np.where(new_leaf_mask, 0, pruned.gain),
            reason=np.where(new_leaf_mask, reasons.index(reason), pruned.reason),
            reasons=reasons,
        )

    def select_nodes(self, indices: np.ndarray) -> Self:
        """Index every per-node array, to extract, reorder or remove nodes.

        Parameters
        ----------
        indices : ndarray of int
            The nodes of the result. For a valid tree, they must be in breadth-first order and
            include the children of every selected internal node.

        Returns
        -------
        Tree
        """
        nodes = self.take(indices)
        conditions = self.conditions[indices]
        return replace(
            self,
            rows=nodes.rows,
            size=nodes.size,
            moments=nodes.moments,
            depth=nodes.depth,
            conditions=conditions.compact() if len(conditions.terms) else conditions,
            gain=self.gain[indices],
            reason=self.reason[indices],
            fitted=None if self.fitted is None else self.fitted[:, indices],
            notes={name: values[indices] for name, values in self.notes.items()},
        )

    def reporting(self, **facts: Any) -> Self:
        """Return a copy with additional entries in `report`.

        Parameters
        ----------
        **facts
            JSON-compatible values, by name.

        Returns
        -------
        Tree
        """
        return replace(self, report={**self.report, **facts})

    # Prediction

    @cached_property
    def value(self) -> np.ndarray:
        """Each node's scores, of shape (n_classes, n_nodes) or (n_outputs, n_nodes).

        An empty node has the scores of its nearest non-empty ancestor.
        """
        scores = self.means if self.fitted is None else self.fitted
        source_nodes = np.arange(len(self))
        while (empty_mask := (self.size[source_nodes] == 0) & (source_nodes > 0)).any():
            source_nodes[empty_mask] = self.parent[source_nodes[empty_mask]]
        # Each node's scores are contiguous in memory, because prediction gathers them by node.
        return scores.T[source_nodes].T

    @cached_property
    def decision(self) -> np.ndarray:
        """Each node's prediction: class indices, or outputs of shape (n_nodes, n_outputs)."""
        return predict_from_scores(self.schema.target, self.value.T)

    @cached_property
    def router(self) -> TreeRouter:
        """The `TreeRouter` that finds the leaves and the paths of rows in this tree."""
        return TreeRouter(self.conditions, self.first_child, self.parent, self.depth, self.size)

    def visits(self, values: np.ndarray, rows: np.ndarray | None = None) -> RoutedRows:
        """Find the decision paths of rows.

        Parameters
        ----------
        values : ndarray of shape (n_rows, n_columns)
            The encoded rows.
        rows : ndarray of int, optional
            The rows of `values` to route. The default is all rows.

        Returns
        -------
        RoutedRows
            The arrays `row_indices` (into `rows`), `nodes` and `fractions`. For each leaf that a
            row reaches, they have one entry per node from that leaf up to the root, each with the
            row's fraction in the leaf.
        """
        return self.router.trace_paths(values, rows)

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Find the leaf of each row.

        Parameters
        ----------
        values : ndarray of shape (n_rows, n_columns)
            The encoded rows.

        Returns
        -------
        ndarray of shape (n_rows,)
            For a row that reaches several leaves, the leaf with its largest fraction.
        """
        leaves = self.router.find_unique_leaves(values)
        if leaves is not None:
            return leaves
        row_indices, leaves, fractions = self.router.route_rows(values)
        order = np.lexsort((-fractions, row_indices))
        return leaves[order[_find_run_starts(row_indices)]]

    def predict_scores(self, values: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """Predict class probabilities or regression outputs.

        Parameters
        ----------
        values : ndarray of shape (n_rows, n_columns)
            The encoded rows.
        rows : ndarray of int, optional
            The rows of `values` to predict. The default is all rows.

        Returns
        -------
        ndarray of shape (n_predicted_rows, n_classes) or (n_predicted_rows, n_outputs)
            For a row that reaches several leaves, their scores weighted by its fractions.
        """
        leaves = self.router.find_unique_leaves(values, rows)
        if leaves is not None:
            return self.value.T.take(leaves, axis=0)
        row_indices, leaves, fractions = self.router.route_rows(values, rows)
        weighted_scores = self.value.T[leaves] * fractions[:, None]
        return np.add.reduceat(weighted_scores, _find_run_starts(row_indices))

    def predict_node_scores(
        self, values: np.ndarray, rows: np.ndarray, nodes: np.ndarray
    ) -> np.ndarray:
        """Predict the scores of rows in given nodes, as if those nodes were leaves.

        Parameters
        ----------
        values : ndarray of shape (n_rows, n_columns)
            The encoded rows.
        rows, nodes : ndarray of shape (n_pairs,)
            Pairs of a row of `values` and a node.

        Returns
        -------
        ndarray of shape (n_pairs, n_classes) or (n_pairs, n_outputs)
        """
        return self.value.T[nodes]

    def predict(self, values: np.ndarray) -> np.ndarray:
        """Predict the class index with the lowest expected cost, or the regression outputs.

        Parameters
        ----------
        values : ndarray of shape (n_rows, n_columns)
            The encoded rows.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
        """
        leaves = self.router.find_unique_leaves(values)
        return super().predict(values) if leaves is None else self.decision.take(leaves, axis=0)

    # Summaries

    @cached_property
    def used_columns(self) -> np.ndarray:
        return self.conditions.get_used_columns()

    def compute_column_gains(self) -> np.ndarray:
        """Compute the unnormalized importances.

        Returns
        -------
        ndarray of shape (n_columns,)
            For each column, the sum of gain times node weight over its splits.
        """
        weighted_gains = np.maximum(self.gain, 0) * self.size
        return sum_gains_by_column(self.conditions, weighted_gains, len(self.schema.columns))

    def compute_importances(self) -> np.ndarray:
        """Normalize the result of `compute_column_gains`.

        Returns
        -------
        ndarray of shape (n_columns,)
            Sums to 1, or is all zero if the model has no gain.
        """
        return normalize_to_unit_sum(self.compute_column_gains())

    def compute_size_metrics(self) -> dict[str, float]:
        """Compute the size metrics that a run logs.

        Returns
        -------
        dict of str to float
            `n_leaves`, `depth`, and `mean_path_length`: the weighted mean number of splits that a
            training row passes.
        """
        return {
            "n_leaves": int(self.is_leaf.sum()),
            "depth": int(self.depth[-1]),
            "mean_path_length": float(self.size[~self.is_leaf].sum() / self.size[0]),
        }


def _find_run_starts(sorted_indices: np.ndarray) -> np.ndarray:
    """Return the position at which each distinct non-negative index first occurs."""
    return np.flatnonzero(np.diff(sorted_indices, prepend=-1))
