"""The argument of a missing policy."""

from typing import Protocol

import numpy as np

from dtframe.interfaces.rows import Rows
from dtframe.models.tree.conditions import SplitConditions
from dtframe.tabular.table import Table


class MissingValues(Protocol):
    """Splits that need a child for missing values: the missing policy's argument `missing_values`.

    The policy returns one child per node, or ``ALL_CHILDREN`` to divide such a row among the
    children in proportion to their weights. To set surrogates it returns conditions instead. It is
    called for every split, also where no training row has a missing value.

    Attributes
    ----------
    table : Table
        The encoded table. It may hold test rows, so read only `rows`.
    conditions : SplitConditions
        The split condition of each node, with no child for missing values yet.
    missing_counts : ndarray of shape (node,)
        The number of rows whose value for the condition is missing.
    heaviest_children : ndarray of shape (node,)
        The child with the largest entry in `child_weights`; the first of a tie.
    searched_children : ndarray of shape (node,)
        The child in which the search scored missing values, or ``ALL_CHILDREN`` if it scored none.
    child_offsets : ndarray of shape (node + 1,)
        Children are numbered across all nodes; those of node ``i`` start at ``child_offsets[i]``.
    child_weights : ndarray of shape (child,)
        The weight of the rows that the condition assigns to each child.
    row_children : ndarray of shape (row,)
        The child of each of `rows` within its node. It is ``ALL_CHILDREN`` for a missing value,
        and also negative inside the band of a soft split.

    Examples
    --------
    >>> @dtframe.missing_policy
    ... def heaviest_child(missing_values):
    ...     return missing_values.heaviest_children
    """

    table: Table
    conditions: SplitConditions
    missing_counts: np.ndarray
    heaviest_children: np.ndarray
    searched_children: np.ndarray
    child_offsets: np.ndarray
    child_weights: np.ndarray
    row_children: np.ndarray

    @property
    def rows(self) -> Rows:
        """The rows of all nodes, concatenated."""

    @property
    def row_offsets(self) -> np.ndarray:
        """The offsets into `rows`: node ``i`` has ``rows[row_offsets[i]:row_offsets[i + 1]]``."""

    @property
    def flat_row_children(self) -> np.ndarray:
        """`row_children` numbered across all nodes; -1 for a row without a single child."""

    def argsort_rows(self, column_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Sort the rows of every node by each of some columns, with missing values last.

        Parameters
        ----------
        column_indices : ndarray of int

        Returns
        -------
        row_order : ndarray of shape (column, row)
            Indices into `rows`. Each node keeps its range of `row_offsets`.
        is_new_value : bool ndarray of shape (column, row)
            Whether each value in that order differs from the previous one in its node.
        """
