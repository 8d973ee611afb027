"""Weighted rows of a table, for components that need more than sums."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dtframe.errors import InputUnavailable
from dtframe.models.model import compute_losses
from dtframe.models.tree.tree import Tree
from dtframe.tabular.table import Sample, Table


@dataclass(frozen=True, eq=False)
class Rows:
    """A weighted selection of a table's rows.

    `len(rows)` is the number of rows. Indexing with a slice, a mask or indices selects a subset.

    Parameters
    ----------
    table : Table
        The table that holds the rows.
    sample : Sample
        Their indices and weights.
    """

    table: Table
    sample: Sample

    def __len__(self) -> int:
        return len(self.sample)

    def __getitem__(self, selection: np.ndarray | slice) -> Rows:
        return Rows(self.table, self.sample[selection])

    @property
    def index(self) -> np.ndarray:
        """Row indices in the table, of shape (n_rows,)."""
        return self.sample.rows

    @property
    def weights(self) -> np.ndarray:
        """Sample weights, of shape (n_rows,)."""
        return self.sample.weights

    @cached_property
    def y(self) -> np.ndarray:
        """Class indices of shape (n_rows,), or numeric targets of shape (n_rows, n_outputs)."""
        return self.table.y.take(self.index, axis=0)

    @cached_property
    def values(self) -> np.ndarray:
        """Encoded features, of shape (n_rows, n_columns), with NaN for a missing value."""
        return self.table.values[self.index]

    def side(self, name: str) -> np.ndarray:
        """Return a side column: one that plugins may read and that no split uses.

        Parameters
        ----------
        name : str
            A name from `data.side`, or from the `side` argument of `fit`.

        Returns
        -------
        ndarray of shape (n_rows,)

        Raises
        ------
        NotApplicable
            If the table has no such side column.
        """
        if name not in self.table.side:
            raise InputUnavailable(
                f"`{name}` is not among the side columns. Name it with data.side=[{name}], "
                f"or pass fit(..., side={{{name!r}: values}})."
            )
        return self.table.side[name][self.index]

    def standard(self) -> tuple[np.ndarray, np.ndarray]:
        """Compute the statistics that standardize each column, ignoring missing values.

        Returns
        -------
        means, standard_deviations : ndarray of shape (n_columns,)
            Weighted by `weights`. Both are 0 for a column that is not numeric or a date.
        """
        columns = self.table.schema.columns
        means = np.zeros(len(columns))
        standard_deviations = np.zeros(len(columns))
        for column_index, column in enumerate(columns):
            if column.kind not in ("numeric", "date"):
                continue
            values = self.table.values[self.index, column_index]
            non_missing_mask = ~np.isnan(values)
            if not non_missing_mask.any():
                continue
            values = values[non_missing_mask]
            weights = self.weights[non_missing_mask]
            fractions = weights / weights.sum()
            # Subtracting the first value makes the mean of a constant column exact.
            means[column_index] = values[0] + fractions @ (values - values[0])
            deviations = values - means[column_index]
            # Dividing by the largest deviation keeps the squares from overflowing.
            max_deviation = abs(deviations).max()
            if max_deviation:
                scaled_variance = fractions @ (deviations / max_deviation) ** 2
                standard_deviations[column_index] = max_deviation * np.sqrt(scaled_variance)
        return means, standard_deviations

    def losses_in(self, tree: Tree, unit: float = 1.0) -> np.ndarray:
        """Sum the losses of the rows that reach each node, as if the node were a leaf.

        Parameters
        ----------
        tree : Tree
            The tree that routes the rows.
        unit : float, default=1.0
            Losses are divided by it. Pass a typical loss to keep the squares finite.

        Returns
        -------
        ndarray of shape (2, n_nodes)
            The weighted sums of the losses and of their squares. A loss is the misclassification
            cost or the squared error.
        """
        row_indices, node_indices, fractions = tree.visits(self.table.values, self.index)
        predictions = tree.decision[node_indices]
        losses = compute_losses(tree.schema.target, self.y[row_indices], predictions) / unit
        weighted_losses = self.weights[row_indices] * fractions * losses
        with np.errstate(over="ignore"):
            weighted_squares = weighted_losses * losses
        loss_sums = np.bincount(node_indices, weighted_losses, len(tree))
        square_sums = np.bincount(node_indices, weighted_squares, len(tree))
        return np.array([loss_sums, square_sums])
