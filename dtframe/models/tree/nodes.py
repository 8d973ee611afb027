"""Statistics of the training rows in a batch of nodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dtframe.errors import InputUnavailable
from dtframe.tabular.schema import Schema, Target


def require_classes(target: Target, attribute_name: str) -> None:
    """Raise an error that names the requested attribute if `target` is a regression target."""
    if not target.classes:
        raise InputUnavailable(f"`{attribute_name}` needs a class target, and this one is numeric.")


@dataclass(frozen=True, eq=False)
class Nodes:
    """Statistics of the training rows in a batch of nodes. Stopping rules receive it as `nodes`.

    The last axis of every array is the node axis.

    Attributes
    ----------
    schema : Schema
        The columns and the target of the training data.
    rows : ndarray of shape (n_nodes,)
        The unweighted number of rows. A row that is divided between nodes counts by its fraction.
    size : ndarray of shape (n_nodes,)
        The total weight of the rows.
    moments : ndarray of shape (n_classes, n_nodes) or (2 * n_outputs, n_nodes)
        The weight of each class, or the means of all outputs followed by their variances.
    depth : ndarray of shape (n_nodes,)
        The depth of each node; 0 at the root.
    """

    schema: Schema
    rows: np.ndarray
    size: np.ndarray
    moments: np.ndarray
    depth: np.ndarray

    @staticmethod
    def concatenate(batches: Sequence[Nodes]) -> Nodes:
        """Concatenate node statistics along the node axis.

        Parameters
        ----------
        batches : sequence of Nodes
            At least one batch. All must have the same schema.

        Returns
        -------
        Nodes
        """
        return Nodes(
            batches[0].schema,
            np.concatenate([batch.rows for batch in batches]),
            np.concatenate([batch.size for batch in batches]),
            np.concatenate([batch.moments for batch in batches], axis=1),
            np.concatenate([batch.depth for batch in batches]),
        )

    def __len__(self) -> int:
        return len(self.size)

    def take(self, indices: np.ndarray) -> Nodes:
        """Copy the statistics of the selected nodes.

        Parameters
        ----------
        indices : ndarray of int
            Node indices.

        Returns
        -------
        Nodes
        """
        return Nodes(
            self.schema,
            self.rows[indices],
            self.size[indices],
            self.moments.take(indices, axis=1),
            self.depth[indices],
        )

    @property
    def counts(self) -> np.ndarray:
        """The weight of each class, of shape (n_classes, n_nodes). Classification only."""
        require_classes(self.schema.target, "counts")
        return self.moments

    @cached_property
    def proportions(self) -> np.ndarray:
        """The class proportions, of shape (n_classes, n_nodes); all zero in an empty node."""
        return self.counts / np.where(self.size > 0, self.size, 1)

    @property
    def means(self) -> np.ndarray:
        """The target means, of shape (n_outputs, n_nodes). Classes count as one-hot outputs."""
        target = self.schema.target
        return self.proportions if target.classes else self.moments[: target.width]

    @property
    def variances(self) -> np.ndarray:
        """The target variances, of shape (n_outputs, n_nodes). Classes count as one-hot outputs."""
        target = self.schema.target
        return self.means * (1 - self.means) if target.classes else self.moments[target.width :]

    @property
    def risk(self) -> np.ndarray:
        """Each node's training loss as a leaf: total misclassification cost or squared error."""
        target = self.schema.target
        if not target.classes:
            return self.size * self.variances.sum(axis=0)
        if target.costs is None:
            return self.size - self.counts.max(axis=0)
        return (np.array(target.costs).T @ self.counts).min(axis=0)
