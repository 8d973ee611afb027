"""The first node at which two trees differ."""

from collections import deque

from dtframe.errors import UserError
from dtframe.inspection.conditions import Condition, TreeReader
from dtframe.models.tree.tree import Tree


def find_first_difference(first: Tree, second: Tree) -> tuple[int, int] | None:
    """Return the shallowest differing node, as its index in each tree, or None if there is none.

    The order of a node's children does not count as a difference.
    """
    if first.schema.columns != second.schema.columns:
        raise UserError("The trees were fitted on different columns. Fit both on one table.")
    first_reader = TreeReader(first)
    second_reader = TreeReader(second)
    pending = deque([(0, 0)])
    while pending:
        first_node, second_node = pending.popleft()
        first_children = _map_conditions_to_children(first_reader, first_node)
        second_children = _map_conditions_to_children(second_reader, second_node)
        if first_children.keys() != second_children.keys():
            return first_node, second_node
        for condition, child in first_children.items():
            pending.append((child, second_children[condition]))
    return None


def _map_conditions_to_children(reader: TreeReader, node: int) -> dict[Condition, int]:
    children = reader.get_children(node)
    if not children:
        return {}
    return dict(zip(reader.compute_branch_conditions(node), children, strict=True))
