"""Classifiers whose binary splits form a directed acyclic graph: decision graphs and rule lists."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from dtframe.errors import UserError
from dtframe.models.model import Model, normalize_to_unit_sum
from dtframe.models.tree.conditions import SplitConditions
from dtframe.models.tree.importances import sum_gains_by_column
from dtframe.models.tree.nodes import Nodes
from dtframe.models.tree.routing import evaluate_conditions, flatten_values
from dtframe.models.tree.tree import Tree
from dtframe.tabular.schema import Schema
from dtframe.tabular.table import Sample, Table

MAX_UNFOLDED_NODES = 20_000  # unfolding can multiply the number of nodes exponentially


class SpanningTree(NamedTuple):
    """A graph as a tree in which only the first copy of each node has children.

    Attributes
    ----------
    tree : Tree
        Every later copy of a node is a leaf.
    graph_nodes : ndarray of shape (n_tree_nodes,)
        The graph node that each tree node copies.
    tree_nodes : ndarray of shape (n_graph_nodes,)
        The first copy of each graph node.
    """

    tree: Tree
    graph_nodes: np.ndarray
    tree_nodes: np.ndarray


@dataclass(frozen=True, eq=False)
class Graph(Model):
    """A classifier with binary splits, in which a node may have several parents.

    Create it with `from_sample`. The root is node 0, and every node comes after all its parents.

    Attributes
    ----------
    schema : Schema
        The columns and the target of the training data.
    conditions : SplitConditions
        One binary threshold or category split per node. Missing values go to one child.
    children : ndarray of shape (n_nodes, 2)
        The node that each branch leads to; 0 in a leaf.
    branch_statistics : ndarray of shape (n_nodes, 2, 1 + n_classes)
        For each branch, the number of training rows followed by the weight of each class. The rows
        of a leaf are counted in its branch 0.
    report : mapping
        JSON-compatible details of the fit.
    """

    kind: ClassVar[str] = "graph"
    schema: Schema
    conditions: SplitConditions
    children: np.ndarray
    branch_statistics: np.ndarray
    report: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def from_sample(
        cls, table: Table, sample: Sample, conditions: SplitConditions, children: np.ndarray
    ) -> Self:
        """Create a model with the given structure, and compute its statistics.

        Parameters
        ----------
        table : Table
            The encoded data.
        sample : Sample
            The training rows and their weights.
        conditions : SplitConditions
            One condition per node.
        children : ndarray of shape (n_nodes, 2)
            The node that each branch leads to; 0 in a leaf.

        Returns
        -------
        Graph
        """
        class_count = table.schema.target.width
        statistics = np.zeros((len(children), 2, 1 + class_count))
        graph = cls(table.schema, conditions, children, statistics)
        for node, row_indices, branches in graph.traverse(table.values, sample.rows):
            bins = branches * class_count + table.y[sample.rows[row_indices]]
            class_weights = np.bincount(bins, sample.weights[row_indices], 2 * class_count)
            statistics[node, :, 0] = np.bincount(branches, minlength=2)
            statistics[node, :, 1:] = class_weights.reshape(2, class_count)
        return graph

    def __len__(self) -> int:
        return len(self.children)

    @cached_property
    def is_leaf(self) -> np.ndarray:
        """Whether each node is a leaf."""
        return self.conditions.records["child_count"] == 0

    @cached_property
    def nodes(self) -> Nodes:
        """The statistics of all nodes. The depth is that of the longest path from the root."""
        depth = np.zeros(len(self), np.int64)
        for node in np.flatnonzero(~self.is_leaf):
            np.maximum.at(depth, self.children[node], depth[node] + 1)
        totals = self.branch_statistics.sum(axis=1).T
        class_weights = totals[1:]
        return Nodes(self.schema, totals[0], class_weights.sum(axis=0), class_weights, depth)

    def traverse(
        self, values: np.ndarray, rows: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Route rows through the graph, and yield every node in order.

        Parameters
        ----------
        values : ndarray of shape (n_rows, n_columns)
            The encoded rows.
        rows : ndarray of int
            The rows of `values` to route.

        Yields
        ------
        node : int
        row_indices : ndarray of int
            The indices into `rows` of the rows that reach the node.
        branches : ndarray of int
            The branch that each of them takes; 0 in a leaf.
        """
        flat_values = flatten_values(values)
        pending_indices = {0: [np.arange(len(rows))]}
        for node in range(len(self)):
            row_indices = np.concatenate(pending_indices.pop(node))
            if self.is_leaf[node]:
                yield node, row_indices, np.zeros(len(row_indices), np.int32)
                continue
            branches = evaluate_conditions(
                self.conditions[np.array([node])],
                flat_values,
                rows[row_indices],
                starts=np.array([0]),
                stops=np.array([len(row_indices)]),
            )
            for branch, child in enumerate(self.children[node].tolist()):
                pending_indices.setdefault(child, []).append(row_indices[branches == branch])
            yield node, row_indices, branches

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Find the leaf of each row.

        Parameters
        ----------
        values : ndarray of shape (n_rows, n_columns)
            The encoded rows.

        Returns
        -------
        ndarray of shape (n_rows,)
        """
        leaves = np.zeros(len(values), np.int64)
        for node, row_indices, _ in self.traverse(values, np.arange(len(values))):
            leaves[row_indices] = node
        return leaves

    def predict_scores(self, values: np.ndarray) -> np.ndarray:
        """Predict the class proportions of each row's leaf.

        Parameters
        ----------
        values : ndarray of shape (n_rows, n_columns)
            The encoded rows.

        Returns
        -------
        ndarray of shape (n_rows, n_classes)
        """
        return self.nodes.proportions.T[self.apply(values)]

    @cached_property
    def spanning_tree(self) -> SpanningTree:
        """The graph as a `SpanningTree`, which text and diagram exports display."""
        tree, graph_nodes = self._unfold(expand_repeated_nodes=False)
        _, tree_nodes = np.unique(graph_nodes, return_index=True)
        return SpanningTree(tree, graph_nodes, tree_nodes)

    def to_tree(self) -> Tree:
        """Unfold the graph into a tree with the same predictions.

        Returns
        -------
        Tree
            A node with several parents is copied. Each copy has the statistics of the whole node.

        Raises
        ------
        UserError
            If the tree would have more than about 20,000 nodes.
        """
        tree, _ = self._unfold(expand_repeated_nodes=True)
        return tree

    def _unfold(self, *, expand_repeated_nodes: bool) -> tuple[Tree, np.ndarray]:
        """Copy the nodes breadth-first. Return the tree, and the graph node of each tree node."""
        queue = [0]
        depths = [0]
        expanded_indices = []
        is_expandable = ~self.is_leaf
        for queue_index, node in enumerate(queue):
            if is_expandable[node]:
                expanded_indices.append(queue_index)
                queue += self.children[node].tolist()
                depths += [depths[queue_index] + 1] * 2
                is_expandable[node] = expand_repeated_nodes
            if len(queue) > MAX_UNFOLDED_NODES + 2 * len(self):
                raise UserError(
                    f"Unfolded into a tree, this model has over {MAX_UNFOLDED_NODES:,} nodes. "
                    "Export it as text, or score rows with: dtframe predict"
                )
        graph_nodes = np.array(queue)
        internal_nodes = np.array(expanded_indices, np.int64)
        nodes = replace(self.nodes.take(graph_nodes), depth=np.array(depths))
        splits = self.conditions[graph_nodes[internal_nodes]]
        tree = Tree.from_nodes(nodes, splits.pad_with_leaves(internal_nodes, len(nodes)))
        return tree, graph_nodes

    @cached_property
    def used_columns(self) -> np.ndarray:
        return self.conditions.get_used_columns()

    def compute_importances(self) -> np.ndarray:
        """Compute each column's fraction of the total decrease in weighted Gini impurity.

        Returns
        -------
        ndarray of shape (n_columns,)
            Sums to 1, or is all zero if no split decreases the impurity.
        """
        class_weights = self.branch_statistics[:, :, 1:]
        branch_purities = _compute_weighted_purity(class_weights)
        node_purities = _compute_weighted_purity(class_weights.sum(axis=1))
        gains = np.maximum(branch_purities.sum(axis=1) - node_purities, 0) * ~self.is_leaf
        column_gains = sum_gains_by_column(self.conditions, gains, len(self.schema.columns))
        return normalize_to_unit_sum(column_gains)

    def compute_size_metrics(self) -> dict[str, float]:
        """Compute the size metrics that a run logs.

        Returns
        -------
        dict of str to float
            `n_leaves`, `depth` and `mean_path_length`, as for a tree.
        """
        nodes = self.nodes
        return {
            "n_leaves": int(self.is_leaf.sum()),
            "depth": int(nodes.depth.max()),
            "mean_path_length": float(nodes.size[~self.is_leaf].sum() / nodes.size[0]),
        }


@dataclass(frozen=True, eq=False)
class RuleList(Graph):
    """An ordered list of if-then rules, of which the first that matches a row predicts it.

    It is a `Graph` whose nodes are the conditions of each rule followed by that rule's leaf. The
    last node is the leaf of the default rule. A row that satisfies a condition proceeds to the next
    node, and any other row to the next rule.
    """

    kind: ClassVar[str] = "rule_list"

    @cached_property
    def rules(self) -> list[tuple[list[tuple[int, int]], int]]:
        """For each rule, the (node, required branch) of each condition, and the rule's leaf."""
        next_nodes = np.arange(1, len(self) + 1)
        required_branches = (self.children[:, 1] == next_nodes).astype(int).tolist()
        rules = []
        first_node = 0
        for leaf in np.flatnonzero(self.is_leaf).tolist():
            antecedent = [(node, required_branches[node]) for node in range(first_node, leaf)]
            rules.append((antecedent, leaf))
            first_node = leaf + 1
        return rules

    def compute_size_metrics(self) -> dict[str, float]:
        """Compute the size metrics that a run logs.

        Returns
        -------
        dict of str to float
            Those of a `Graph`, and `n_rules`, which excludes the default rule.
        """
        return super().compute_size_metrics() | {"n_rules": len(self.rules) - 1}


def _compute_weighted_purity(class_weights: np.ndarray) -> np.ndarray:
    """Return the total weight times (1 - Gini impurity). The last axis is the class axis."""
    total_weights = class_weights.sum(axis=-1, keepdims=True)
    proportions = class_weights / np.where(total_weights > 0, total_weights, 1)
    return (class_weights * proportions).sum(axis=-1)
