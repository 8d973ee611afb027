"""The arguments of a selector."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dtframe.interfaces.root_samples import RootSamples
from dtframe.interfaces.rows import Rows
from dtframe.interfaces.split import Split
from dtframe.models.tree.conditions import SplitConditions
from dtframe.models.tree.nodes import Nodes
from dtframe.tabular.table import Table


@dataclass(frozen=True, eq=False)
class BestSplits:
    """The best split of each candidate column in each node: the selector argument `best_splits`.

    Attributes
    ----------
    scores : ndarray of shape (slot, node)
        The score by which columns are compared; ``-inf`` if no split is admissible.
    gains : ndarray of shape (slot, node)
        The same as `scores`, unless the criterion declares a `compare` function.
    candidate_counts : ndarray of shape (slot, node)
        The number of candidate splits.
    """

    scores: np.ndarray
    gains: np.ndarray
    candidate_counts: np.ndarray


class CandidateColumns(Protocol):
    """The columns that each node may split on: the selector argument `columns`.

    Each node has the same number of slots, and each slot holds one column. Slot ``i`` is column
    ``i``, unless `max_features` draws columns for each node. A selector returns one slot per node,
    or -1 to make the node a leaf.

    If the selector also takes `best_splits`, every slot is searched before it is called. Otherwise
    only the slots that it passes to `find_best_splits` and the slots that it returns are searched.

    Attributes
    ----------
    table : Table
        The encoded table. It may hold test rows, so read only `rows`.
    nodes : Nodes
        The statistics of the nodes, as a stopping rule receives them.
    rows : Rows
        The rows of all nodes, concatenated.
    row_offsets : ndarray of shape (node + 1,)
        Node ``i`` has ``rows[row_offsets[i]:row_offsets[i + 1]]``.
    column_indices : ndarray of shape (slot, node)
        The column in each slot.
    tie_tolerances : ndarray of shape (node,)
        The largest difference between two scores that counts as a tie.
    root_samples : RootSamples
        The training rows of the trees that are being grown.
    root_indices : ndarray of shape (node,)
        The index in `root_samples` of each node's tree.
    notes : dict of str to ndarray of shape (slot, node)
        A selector may add arrays here. The value of each winning slot is kept in `tree.notes`.

    Examples
    --------
    >>> @dtframe.selector
    ... def highest_score(columns, best_splits):
    ...     return columns.select_best(best_splits.scores)
    """

    table: Table
    nodes: Nodes
    rows: Rows
    row_offsets: np.ndarray
    column_indices: np.ndarray
    tie_tolerances: np.ndarray
    root_samples: RootSamples
    root_indices: np.ndarray
    notes: dict[str, np.ndarray]

    def find_best_splits(self, search_mask: np.ndarray | None = None) -> BestSplits:
        """Search slots for their best splits. No slot is searched twice.

        Parameters
        ----------
        search_mask : bool ndarray that broadcasts to (slot, node), optional
            The slots to search; all by default.

        Returns
        -------
        BestSplits
            Scores and gains are ``-inf`` outside `search_mask`.
        """

    def select_best(self, scores: np.ndarray) -> np.ndarray:
        """Return each node's slot with the highest score, allowing for `tie_tolerances`.

        Parameters
        ----------
        scores : ndarray of shape (slot, node)
            Scores on the criterion's scale.

        Returns
        -------
        ndarray of shape (node,)
            The first slot of a tie, or -1 if all scores are ``-inf``.
        """

    def select_highest(self, merits: np.ndarray) -> np.ndarray:
        """Return each node's slot with the highest merit.

        Parameters
        ----------
        merits : ndarray of shape (slot, node)
            Numbers on any scale.

        Returns
        -------
        ndarray of shape (node,)
            The first slot of a tie, or -1 if all merits are ``-inf`` or NaN.
        """

    def select_highest_splittable(
        self, merits: np.ndarray, max_searches: int | None = None
    ) -> np.ndarray:
        """Search slots in descending order of merit, and return the first that has a split.

        Parameters
        ----------
        merits : ndarray of shape (slot, node)
            Numbers on any scale. A slot with ``-inf`` or NaN is not searched.
        max_searches : int, optional
            The maximum number of slots to search per node.

        Returns
        -------
        ndarray of shape (node,)
            The slot, or -1 if no searched slot has an admissible split.
        """

    def get_values(self, slot: int) -> np.ndarray:
        """Return each row's value in the column that its node has in `slot`.

        Parameters
        ----------
        slot : int

        Returns
        -------
        ndarray of shape (row,)
        """

    def argsort_rows(self, node_indices: np.ndarray, column_indices: np.ndarray) -> np.ndarray:
        """Sort the rows of some nodes, each by one column, with missing values last.

        Parameters
        ----------
        node_indices, column_indices : ndarray of int
            The nodes, and the column by which to sort each.

        Returns
        -------
        ndarray of int
            Indices into `rows`, concatenated over `node_indices`.
        """

    def build_conditions(self, slots: np.ndarray, node_indices: np.ndarray) -> SplitConditions:
        """Return the conditions of the best splits in some slots.

        Parameters
        ----------
        slots, node_indices : ndarray of int
            Pairs of a slot and a node that were searched and have a score above ``-inf``.

        Returns
        -------
        SplitConditions
        """

    def iter_split_batches(
        self, slots: np.ndarray, node_indices: np.ndarray
    ) -> Iterator[tuple[np.ndarray, Split]]:
        """Yield the statistics of the best splits in some slots, in batches.

        Parameters
        ----------
        slots, node_indices : ndarray of int
            Pairs of a slot and a node that were searched and have a score above ``-inf``.

        Yields
        ------
        batch_indices : ndarray of int
            The pairs in this batch, as indices into `slots`.
        best : Split
            Their splits, with the fields that a stopping rule on `best` receives.
        """

    def score_conditions(self, conditions: SplitConditions, node_indices: np.ndarray) -> np.ndarray:
        """Score any split conditions, each in its own node.

        Parameters
        ----------
        conditions : SplitConditions
        node_indices : ndarray of shape (condition,)

        Returns
        -------
        ndarray of shape (condition,)
            The criterion's scores; ``-inf`` for a split that is not admissible.
        """

    def with_rows(self, keep_mask: np.ndarray) -> CandidateColumns:
        """Return the same nodes and slots with a subset of the rows, and with no slot searched.

        Limits on the size of a child shrink in proportion to the node.

        Parameters
        ----------
        keep_mask : bool ndarray of shape (row,)
            The rows to keep; at least one in every node.

        Returns
        -------
        CandidateColumns
        """
