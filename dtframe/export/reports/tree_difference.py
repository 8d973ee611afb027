"""The first difference between two trees, as text."""

from dataclasses import dataclass

from dtframe.export.formatting import format_quantity
from dtframe.export.labels.nodes import NodeLabels
from dtframe.inspection.tree_difference import find_first_difference
from dtframe.models.tree.tree import Tree


@dataclass(frozen=True)
class TreeDifference:
    """The shallowest node at which two trees differ. `print` shows it as a paragraph.

    Attributes
    ----------
    nodes : tuple of (int, int)
        The node's index in each tree.
    path : str
        The conditions from the root to the node, which both trees share.
    row_count : float
        The number of the first tree's training rows in the node.
    actions : tuple of (str, str)
        The split or the prediction that each tree makes there.
    """

    nodes: tuple[int, int]
    path: str
    row_count: float
    actions: tuple[str, str]

    def describe(self, first: str = "the first tree", second: str = "the second tree") -> str:
        """Return the difference as text.

        Parameters
        ----------
        first, second : str
            The names of the two trees.

        Returns
        -------
        str
            A line that locates the node, and a line for each tree.
        """
        location = f"where {self.path}" if self.nodes[0] else "at the root"
        size = format_quantity(self.row_count, "row")
        return (
            f"{first} and {second} first differ {location} ({size}):\n"
            f"  {first}, node {self.nodes[0]}: {self.actions[0]}\n"
            f"  {second}, node {self.nodes[1]}: {self.actions[1]}"
        )

    def __str__(self) -> str:
        return self.describe().replace("the", "The", count=1)


def describe_first_difference(first: Tree, second: Tree) -> TreeDifference | None:
    """Return the shallowest difference between two trees, or None if there is none."""
    nodes = find_first_difference(first, second)
    if nodes is None:
        return None
    first_node, second_node = nodes
    first_labels = NodeLabels(first)
    return TreeDifference(
        nodes=nodes,
        path=first_labels.format_path(first_node),
        row_count=first_labels.row_counts[first_node],
        actions=(
            _format_action(first_labels, first_node),
            _format_action(NodeLabels(second), second_node),
        ),
    )


def _format_action(labels: NodeLabels, node: int) -> str:
    tree = labels.tree
    if tree.is_leaf[node]:
        return f"predicts {labels.format_prediction(node)} ({tree.reasons[tree.reason[node]]})"
    branches = labels.reader.compute_branch_conditions(node)
    operand = labels.formatter.format_operand(branches[0].operand)
    return f"splits on {operand}: {labels.formatter.format_split(branches)}"
