"""A tree with a linear or logistic model in each node."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from dtframe.models.model import normalize_to_unit_sum, predict_from_scores, softmax
from dtframe.models.tree.tree import Tree

MAX_BLOCK_SLOPES = 1 << 20  # bounds the memory of prediction, which gathers slopes for each row


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelTree(Tree):
    """A tree with a linear or logistic model in each node. Create it with `from_tree`.

    A node computes `intercepts + slopes @ (x[input_columns] - centers)`, which gives its regression
    outputs or its class logits. A missing value is imputed with the node's center. The inherited
    `value` and `decision` ignore the linear models.

    Attributes
    ----------
    input_columns : ndarray of shape (n_inputs,)
        The sorted indices of the columns that the linear models read.
    centers : ndarray of shape (n_nodes, n_inputs)
        The point at which each node's model equals its intercept.
    intercepts : ndarray of shape (n_nodes, n_outputs)
        For classification, `n_outputs` is the number of classes.
    slopes : ndarray of shape (n_nodes, n_outputs, n_inputs)
        The coefficients, in the units of the columns.
    scales : ndarray of shape (n_inputs,)
        The standard deviation of each input in the training rows. Importances use it.
    """

    kind: ClassVar[str] = "model_tree"
    input_columns: np.ndarray
    centers: np.ndarray
    intercepts: np.ndarray
    slopes: np.ndarray
    scales: np.ndarray

    @classmethod
    def from_tree(
        cls,
        tree: Tree,
        *,
        input_columns: np.ndarray,
        centers: np.ndarray,
        intercepts: np.ndarray,
        slopes: np.ndarray,
        scales: np.ndarray,
    ) -> Self:
        """Add linear models to the nodes of a tree.

        Parameters
        ----------
        tree : Tree
            Supplies the structure and the node statistics.
        input_columns, centers, intercepts, slopes, scales : ndarray
            The attributes of the same names.

        Returns
        -------
        ModelTree
        """
        tree_fields = {field.name: getattr(tree, field.name) for field in fields(Tree)}
        return cls(
            **tree_fields,
            input_columns=input_columns,
            centers=centers,
            intercepts=intercepts,
            slopes=slopes,
            scales=scales,
        )

    def select_nodes(self, indices: np.ndarray) -> Self:
        """Index every per-node array, including the linear models.

        Parameters
        ----------
        indices : ndarray of int
            The nodes of the result, as in `Tree.select_nodes`.

        Returns
        -------
        ModelTree
        """
        return replace(
            super().select_nodes(indices),
            centers=self.centers[indices],
            intercepts=self.intercepts[indices],
            slopes=self.slopes[indices],
        )

    def center_inputs(self, values: np.ndarray, rows: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """Subtract node centers from the input columns of rows.

        Parameters
        ----------
        values : ndarray of shape (n_rows, n_columns)
            The encoded rows.
        rows, nodes : ndarray of shape (n_pairs,)
            Pairs of a row of `values` and a node.

        Returns
        -------
        ndarray of shape (n_pairs, n_inputs)
            Zero where a value is missing.
        """
        centered_inputs = values[rows[:, None], self.input_columns] - self.centers[nodes]
        return np.where(np.isnan(centered_inputs), 0, centered_inputs)

    def predict_node_scores(
        self, values: np.ndarray, rows: np.ndarray, nodes: np.ndarray
    ) -> np.ndarray:
        """Evaluate the linear models of given nodes.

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
        outputs = self.intercepts[nodes]
        block_size = max(1, MAX_BLOCK_SLOPES // max(1, self.slopes[0].size))
        for start in range(0, len(rows), block_size):
            block = slice(start, start + block_size)
            centered_inputs = self.center_inputs(values, rows[block], nodes[block])
            outputs[block] += (self.slopes[nodes[block]] * centered_inputs[:, None]).sum(axis=2)
        return softmax(outputs) if self.schema.target.classes else outputs

    def predict_scores(self, values: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """Predict class probabilities or regression outputs with the linear models of the leaves.

        Parameters
        ----------
        values : ndarray of shape (n_rows, n_columns)
            The encoded rows.
        rows : ndarray of int, optional
            The rows of `values` to predict. The default is all rows.

        Returns
        -------
        ndarray of shape (n_predicted_rows, n_classes) or (n_predicted_rows, n_outputs)
        """
        if rows is None:
            rows = np.arange(len(values))
        row_indices, leaves, fractions = self.router.route_rows(values, rows)
        weighted_scores = self.predict_node_scores(values, rows[row_indices], leaves).T * fractions
        return np.column_stack(
            [np.bincount(row_indices, scores, len(rows)) for scores in weighted_scores]
        )

    def predict(self, values: np.ndarray) -> np.ndarray:
        """Predict class indices or regression outputs with the linear models of the leaves.

        Parameters
        ----------
        values : ndarray of shape (n_rows, n_columns)
            The encoded rows.

        Returns
        -------
        ndarray of shape (n_rows,) or (n_rows, n_outputs)
        """
        return predict_from_scores(self.schema.target, self.predict_scores(values))

    @cached_property
    def used_columns(self) -> np.ndarray:
        return np.union1d(self.conditions.get_used_columns(), self.input_columns)

    def compute_column_gains(self) -> np.ndarray:
        """Compute the unnormalized importances.

        Returns
        -------
        ndarray of shape (n_columns,)
            The squared error that each column's splits remove, plus a part of the squared error
            left in the leaves, in proportion to the column's squared standardized slopes.
        """
        gains = super().compute_column_gains()
        squared_errors = self.variances.sum(axis=0) * self.size
        leaf_errors = squared_errors[self.is_leaf]
        removed_error = squared_errors[0] - leaf_errors.sum()
        if gains.sum() > 0 and removed_error > 0:
            gains *= removed_error / gains.sum()  # from the criterion's unit to squared error
        slope_effects = ((self.slopes[self.is_leaf] * self.scales) ** 2).sum(axis=1)
        input_fractions = normalize_to_unit_sum(leaf_errors @ slope_effects)
        gains[self.input_columns] += leaf_errors.sum() * input_fractions
        return gains
