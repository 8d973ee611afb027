"""The labels of decision graphs and decision lists, built on those of their spanning trees."""

from typing import NamedTuple

from dtframe.export.formatting import format_leaf_count, format_percent, format_quantity
from dtframe.export.labels.conditions import DEFAULT_STYLE, LabelStyle, append_or_missing
from dtframe.export.labels.nodes import NodeLabels
from dtframe.models.graph import Graph, RuleList


def format_graph_title(graph: Graph, labels: NodeLabels) -> str:
    """Return the title of `graph`, given the labels of its spanning tree."""
    metrics = graph.compute_size_metrics()
    branch_count = 2 * int((~graph.is_leaf).sum())
    join_count = branch_count - (len(graph) - 1)  # a tree has one branch per non-root node
    return labels.format_summary(
        format_leaf_count(metrics["n_leaves"]),
        format_quantity(join_count, "join"),
        f"depth {metrics['depth']:,}",
    )


class RuleLabel(NamedTuple):
    """The left-hand side of one rule of a decision list."""

    keyword: str  # "if", "else if", "else" or "always"
    antecedent: str  # empty for the default rule
    leaf: int  # in the spanning tree

    def format_rule(self, consequent: str) -> str:
        if self.antecedent:
            return f"{self.keyword} {self.antecedent} then {consequent}"
        return f"{self.keyword} {consequent}"


class RuleListLabels(NodeLabels):
    """Formats a decision list. `rules` ends with the default rule."""

    def __init__(self, model: RuleList, style: LabelStyle = DEFAULT_STYLE) -> None:
        tree, _, tree_nodes = model.spanning_tree
        super().__init__(tree, style)
        self._falling_class = model.report.get("falling")
        self.rules = []
        for index, (branches, leaf) in enumerate(model.rules):
            conditions = [
                self._format_branch(tree_nodes[node], child_index) for node, child_index in branches
            ]
            if index == len(model.rules) - 1:
                keyword = "else" if index else "always"
            else:
                keyword = "else if" if index else "if"
            self.rules.append(RuleLabel(keyword, " and ".join(conditions), int(tree_nodes[leaf])))

    def format_title(self) -> str:
        rule_count = format_quantity(len(self.rules) - 1, "rule")
        return f"{self.format_summary(rule_count)}; the first that holds decides"

    def format_confidence(self, node: int) -> str:
        """In a falling rule list, return the probability of the class whose risk decreases."""
        index = self._falling_class
        if type(index) is not int or not 0 <= index < len(self.class_names) or self.style.is_exact:
            return super().format_confidence(node)
        return f"{format_percent(self.tree.value[index, node])} {self.class_names[index]}"

    def _format_branch(self, node: int, child_index: int) -> str:
        branches = self.reader.compute_branch_conditions(node)
        condition = branches[child_index]
        excluded = branches[1 - child_index].categories
        if len(condition.categories) > 2 and len(excluded) == 1 and not self.style.is_exact:
            name = self.formatter.format_operand(condition.operand)
            category = self.formatter.format_value(condition.operand, min(excluded))
            text = append_or_missing(f"{name} is not {category}", condition)
        else:
            text = self.formatter.format_condition(condition)
        has_values = bool(condition.intervals or condition.categories)
        return f"({text})" if has_values and condition.includes_missing else text
