"""Calling the missing policy, which decides where each split sends missing values."""

from functools import cached_property

import numpy as np

from dtframe.engine.partition.children import ChildAssignment
from dtframe.engine.partition.sorted_index import NodeSortedIndex
from dtframe.engine.search.frontier import Frontier
from dtframe.interfaces.missing_values import MissingValues
from dtframe.interfaces.rows import Rows
from dtframe.models.ragged import lengths_to_offsets
from dtframe.models.tree.conditions import ALL_CHILDREN, SplitConditions
from dtframe.plugin.component import Component
from dtframe.plugin.contract_errors import make_contract_error, validate_output


def route_missing_values(
    policy: Component,
    frontier: Frontier,
    sorted_index: NodeSortedIndex,
    node_indices: np.ndarray,
    conditions: SplitConditions,
    rng: np.random.Generator | None,
) -> tuple[SplitConditions, ChildAssignment]:
    """Return the final conditions of these nodes, and the children of their rows.

    `conditions` come from the search, and are modified.
    """
    missing_values = NodeMissingValues(frontier, sorted_index, node_indices, conditions)
    output = policy(missing_values=missing_values, rng=rng)
    if isinstance(output, SplitConditions):
        conditions = output
        output = conditions.records["missing_child"]
    children = validate_output(policy.spec, output, node_indices.shape, int)
    child_counts = conditions.records["child_count"]
    is_invalid = (children < ALL_CHILDREN) | (children >= child_counts)
    if is_invalid.any():
        index = is_invalid.argmax()
        message = (
            f"returned child {children[index]} for the missing values of a node with "
            f"{child_counts[index]} children. Return a child of the node, or ALL_CHILDREN."
        )
        raise make_contract_error(policy.spec, message)
    conditions.records["missing_child"] = children

    if not np.count_nonzero(missing_values.missing_counts):
        return conditions, missing_values  # The policy's output moves no row.
    return conditions, ChildAssignment(frontier.table, frontier.partition, node_indices, conditions)


class NodeMissingValues(ChildAssignment, MissingValues):
    """Implements `MissingValues`: an assignment of rows that leaves the missing values open.

    The constructor clears `missing_child` in `conditions`, and sets `has_missing_values`.
    """

    def __init__(
        self,
        frontier: Frontier,
        sorted_index: NodeSortedIndex,
        node_indices: np.ndarray,
        conditions: SplitConditions,
    ) -> None:
        records = conditions.records
        searched_children = records["missing_child"].copy()
        records["missing_child"] = ALL_CHILDREN
        super().__init__(frontier.table, frontier.partition, node_indices, conditions)
        has_missing_values = self.missing_counts > 0
        records["has_missing_values"] = has_missing_values
        self.searched_children = np.where(has_missing_values, searched_children, ALL_CHILDREN)
        self._frontier = frontier
        self._sorted_index = sorted_index

    @property
    def rows(self) -> Rows:
        return self._frontier.rows[self.positions]

    @cached_property
    def row_offsets(self) -> np.ndarray:
        return lengths_to_offsets(self.lengths)

    def argsort_rows(self, column_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        column_count = len(column_indices)
        row_order, is_new_value = self._sorted_index.argsort_rows(
            np.tile(self.node_indices, column_count),
            column_indices.repeat(len(self.node_indices)),
            np.tile(self.row_offsets[:-1], column_count),
            self._frontier.labels,
        )
        return row_order.reshape(column_count, -1), is_new_value.reshape(column_count, -1)
