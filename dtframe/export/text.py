"""A model as indented text."""

from typing import Any

import numpy as np

from dtframe.export.formatting import escape_control_characters, format_quantity, format_rounded
from dtframe.export.labels.conditions import ConditionFormatter
from dtframe.export.labels.ensembles import (
    format_ensemble_summary,
    format_member_caption,
    get_member_tree,
)
from dtframe.export.labels.graphs import RuleListLabels, format_graph_title
from dtframe.export.labels.nodes import ROOT_LABEL, NodeLabels
from dtframe.export.labels.splines import format_splines_formula, format_splines_title
from dtframe.export.labels.summary import format_report_summary
from dtframe.models.ensemble import Ensemble
from dtframe.models.graph import Graph, RuleList
from dtframe.models.model import Model
from dtframe.models.splines import Splines
from dtframe.models.tree.tree import Tree

# The connector in front of a child, and the indentation of the lines under it.
_CHILD_PREFIXES = ("├─ ", "│  ")
_LAST_CHILD_PREFIXES = ("└─ ", "   ")
_UNITS_BY_COLUMN_KIND = {"date": "seconds", "ordered": "steps from its first category"}


def to_text(model: Model, **options: Any) -> str:
    """Return a model as text: one line per node, rule or term.

    Parameters
    ----------
    model : Model
        A fitted model. For a custom type, the text is its kind and size.
    **options
        `max_depth` is the number of tree levels or rules to list. For an ensemble it defaults to
        3, and `tree` is the index of the tree to show.

    Returns
    -------
    str
        The text, which ends in a newline.
    """
    match model:
        case Tree():
            lines = _format_tree(model, **options)
        case Ensemble():
            lines = _format_ensemble(model, **options)
        case RuleList():
            lines = _format_rule_list(model, **options)
        case Graph():
            lines = _format_graph(model, **options)
        case Splines():
            lines = _format_splines(model, **options)
        case _:
            metrics = model.compute_size_metrics()
            sizes = [f"{name} {format_rounded(value)}" for name, value in metrics.items()]
            lines = [f"{model.kind}: {', '.join(sizes)}"]
    return "\n".join(lines) + "\n"


def _format_tree(tree: Tree, max_depth: int | None = None) -> list[str]:
    labels = NodeLabels(tree)
    lines = [labels.format_title()]
    for role, choice in tree.chosen_settings.items():
        lines.append(escape_control_characters(f"chosen {role.replace('_', ' ')}: {choice}"))
    # Each entry: node, depth, connector, condition, indentation of the node's children.
    stack = [(0, 0, "", ROOT_LABEL, "")]
    while stack:
        node, depth, connector, condition, indentation = stack.pop()
        is_leaf = not labels.reader.records[node].child_count
        is_collapsed = not is_leaf and max_depth is not None and depth >= max_depth
        if is_collapsed:
            annotations = [labels.format_hidden_leaves(node)]
        else:
            annotations = labels.format_annotations(node)
        separator = " ->" if is_leaf else ":"
        line = f"{connector}[{node}] {condition}{separator} {labels.format_outcome(node)}"
        lines.append(f"{line}  [{'; '.join(annotations)}]" if annotations else line)
        if not is_leaf and not is_collapsed:
            stack += _make_child_entries(labels, node, depth, indentation)
    return lines + format_report_summary(tree)


def _format_graph(graph: Graph, max_depth: int | None = None) -> list[str]:
    """A node that several branches reach is written out under only one of them."""
    tree, graph_nodes, tree_nodes = graph.spanning_tree
    labels = NodeLabels(tree)
    has_several_parents = np.bincount(graph_nodes) > 1
    lines = [format_graph_title(graph, labels)]
    stack = [(0, 0, "", ROOT_LABEL, "")]
    while stack:
        node, depth, connector, condition, indentation = stack.pop()
        graph_node = graph_nodes[node]
        if tree_nodes[graph_node] != node:
            lines.append(f"{connector}{condition} -> joins [{graph_node}]")
            continue
        separator = " ->" if tree.is_leaf[node] else ":"
        line = f"{connector}[{graph_node}] {condition}{separator} {labels.format_outcome(node)}"
        if has_several_parents[graph_node]:
            line += "  [with the rows that join it]"
        if not tree.is_leaf[node]:
            if max_depth is not None and depth >= max_depth:
                line += "  [goes on]"
            else:
                stack += _make_child_entries(labels, node, depth, indentation)
        lines.append(line)
    return lines + format_report_summary(graph)


def _make_child_entries(
    labels: NodeLabels, node: int, depth: int, indentation: str
) -> list[tuple[int, int, str, str, str]]:
    """Return the stack entries of the children of `node`, last child first."""
    children = labels.reader.get_children(node)
    branches = labels.reader.compute_branch_conditions(node)
    entries = []
    connector, guide = _LAST_CHILD_PREFIXES
    for child, branch in zip(reversed(children), reversed(branches), strict=True):
        condition = labels.formatter.format_condition(branch)
        entries.append((child, depth + 1, indentation + connector, condition, indentation + guide))
        connector, guide = _CHILD_PREFIXES
    return entries


def _format_ensemble(model: Ensemble, tree: int = 0, max_depth: int | None = 3) -> list[str]:
    tree_lines = _format_tree(get_member_tree(model, tree), max_depth)
    caption = format_member_caption(model, tree)
    return [*format_ensemble_summary(model), "", f"{caption}:", *tree_lines]


def _format_rule_list(model: RuleList, max_depth: int | None = None) -> list[str]:
    labels = RuleListLabels(model)
    lines = [rule.format_rule(labels.format_outcome(rule.leaf)) for rule in labels.rules]
    rule_count = len(lines) - 1  # without the default rule
    if max_depth is not None and max_depth < rule_count:
        lines[max_depth:] = [f"[{format_quantity(rule_count - max_depth, 'more rule')}]"]
    return [labels.format_title(), *lines, *format_report_summary(model)]


def _format_splines(model: Splines, max_depth: int | None = None) -> list[str]:
    """`max_depth` does not apply, and is accepted so that all models take the same options."""
    formatter = ConditionFormatter(model.schema.columns)
    lines = [format_splines_title(model, formatter)]
    for output in range(model.schema.target.width):
        lines += format_splines_formula(model, formatter, output)
    numeric_columns = {
        factor.column
        for term in model.terms
        for factor in term
        if factor.form not in ("level", "missing")
    }
    for column in sorted(numeric_columns):
        if unit := _UNITS_BY_COLUMN_KIND.get(model.schema.columns[column].kind):
            lines.append(f"{formatter.format_operand(column)} counts in {unit}.")
    if numeric_columns:
        lines.append("A missing number is replaced by its column's training mean.")
    return lines + format_report_summary(model)
