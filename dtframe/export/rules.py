"""A model as if-then rules."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from dtframe.export import control_flow
from dtframe.export.formatting import format_percent, format_quantity
from dtframe.export.labels.conditions import EXACT_STYLE
from dtframe.export.labels.graphs import RuleListLabels
from dtframe.export.labels.nodes import NodeLabels
from dtframe.inspection.conditions import Condition, Conjunction, Operand, TreeReader
from dtframe.models.graph import Graph, RuleList
from dtframe.models.model import Model

_UNSEEN_CATEGORY_NOTE = "A category that training never saw counts as missing."


@dataclass(frozen=True)
class Rule:
    """The conditions under which a row reaches one of `leaves`."""

    conditions: dict[Operand, Condition]
    disjunctions: tuple[list[Conjunction], ...] = ()  # one per split that has surrogates
    leaves: tuple[int, ...] = ()


def to_rules(model: Model, partial: bool = False) -> str:
    """Return one rule per line, after a comment line.

    For a tree or a decision graph, exactly one rule holds for any row, and the rule with the most
    rows comes first. Conditions on one column are merged, splits that change no prediction are
    dropped, and rules that predict the same and differ in one column are merged. The rules of a
    decision list keep their order.

    Parameters
    ----------
    model : Model
        A tree with constant leaves, a decision graph or a decision list.
    partial : bool
        Let no rule hold for a row that the tree would divide between leaves, instead of refusing
        such a tree.

    Returns
    -------
    str
        The rules. The text ends in a newline.
    """
    if isinstance(model, RuleList):
        return "\n".join(_format_rule_list(model)) + "\n"
    tree = control_flow.convert_to_exportable_tree(model, "rules")
    control_flow.reject_fractional_routing(tree, "rules", partial)
    is_fractional = control_flow.has_fractional_routing(tree)
    if not is_fractional:
        tree = control_flow.collapse_redundant_splits(tree)
    labels = NodeLabels(tree, EXACT_STYLE)
    rules = _extract_merged_rules(labels)
    lines = [
        f"# {', '.join(labels.target_names)}: {format_quantity(len(rules), 'rule')}. "
        f"{'At most' if is_fractional else 'Exactly'} one holds for any row. "
        f"{_UNSEEN_CATEGORY_NOTE}"
    ]
    for rule in rules:
        prediction = labels.format_prediction(rule.leaves[0])
        line = f"if {_format_antecedent(rule, labels)} then {prediction}"
        if not isinstance(model, Graph):  # a graph has row counts per node, not per path
            line += f"  # {_format_support(rule, labels)}"
        lines.append(line)
    return "\n".join(lines) + "\n"


def _format_rule_list(model: RuleList) -> list[str]:
    labels = RuleListLabels(model, EXACT_STYLE)
    lines = [f"# {labels.format_title()}. {_UNSEEN_CATEGORY_NOTE}"]
    for rule in labels.rules:
        leaf = rule.leaf
        support = f"{labels.format_confidence(leaf)} likely, {labels.format_row_count(leaf)}"
        lines.append(f"{rule.format_rule(labels.format_prediction(leaf))}  # {support}")
    return lines


def _extract_merged_rules(labels: NodeLabels) -> list[Rule]:
    """Return the simplified rules of a tree, by decreasing number of rows."""
    rules_by_prediction = defaultdict(list)
    for rule in _extract_leaf_rules(labels.reader):
        rules_by_prediction[labels.format_prediction(rule.leaves[0])].append(rule)
    rules = [rule for group in rules_by_prediction.values() for rule in _merge_rules(group)]
    rules.sort(key=lambda rule: -sum(labels.row_counts[leaf] for leaf in rule.leaves))
    return rules


def _extract_leaf_rules(reader: TreeReader) -> list[Rule]:
    """Return one rule per reachable leaf."""
    routing = control_flow.compute_tree_routing(reader)
    rules = []
    stack = [(0, Rule({}))]
    while stack:
        node, rule = stack.pop()
        children = reader.get_children(node)
        if not children:
            rules.append(replace(rule, leaves=(node,)))
        for child in reversed(children):
            match routing.by_node[child]:
                case [[condition]]:
                    condition = rule.conditions.get(condition.operand, condition) & condition
                    if condition.is_satisfiable:
                        conditions = rule.conditions | {condition.operand: condition}
                        stack.append((child, Rule(conditions, rule.disjunctions)))
                case [_, *_] as disjunction:
                    stack.append((child, Rule(rule.conditions, (*rule.disjunctions, disjunction))))
    return rules


def _merge_rules(rules: list[Rule]) -> list[Rule]:
    """Merge rules that differ in the condition on one operand, until no two do."""
    previous_count = len(rules) + 1
    while 1 < len(rules) < previous_count:
        previous_count = len(rules)
        for operand in dict.fromkeys(operand for rule in rules for operand in rule.conditions):
            rules = _merge_on_operand(rules, operand)
    return rules


def _merge_on_operand(rules: list[Rule], operand: Operand) -> list[Rule]:
    merged_rules: dict[object, Rule] = {}  # by what the rule requires of the other operands
    for rule in rules:
        condition = rule.conditions.get(operand)
        if condition is None:
            merged_rules[id(rule)] = rule
            continue
        other_conditions = frozenset(rule.conditions.values()) - {condition}
        key = (other_conditions, tuple(map(id, rule.disjunctions)))
        if earlier := merged_rules.get(key):
            conditions = earlier.conditions | {operand: condition | earlier.conditions[operand]}
            merged_rules[key] = Rule(conditions, rule.disjunctions, earlier.leaves + rule.leaves)
        else:
            merged_rules[key] = rule
    return list(merged_rules.values())


def _format_antecedent(rule: Rule, labels: NodeLabels) -> str:
    clauses = _format_clauses(list(rule.conditions.values()), labels)
    for disjunction in rule.disjunctions:
        alternatives = [
            " and ".join(_format_clauses(conjunction, labels)) or "true"
            for conjunction in disjunction
        ]
        clauses.append(f"({' or '.join(alternatives)})")
    return " and ".join(clauses) or "true"


def _format_clauses(conjunction: Conjunction, labels: NodeLabels) -> list[str]:
    """Format the conditions that can be false, in parentheses if they contain "or"."""
    clauses = []
    for condition in conjunction:
        if labels.reader.is_always_true(condition):
            continue
        text = labels.formatter.format_condition(condition)
        alternative_count = (
            len(condition.intervals) + bool(condition.categories) + condition.includes_missing
        )
        clauses.append(f"({text})" if alternative_count > 1 else text)
    return clauses


def _format_support(rule: Rule, labels: NodeLabels) -> str:
    tree = labels.tree
    leaves = list(rule.leaves)
    row_count = format_quantity(tree.rows[leaves].sum(), "row")
    if not labels.class_names or not tree.size[leaves].any():
        return row_count
    predicted_class = tree.decision[leaves[0]]
    probability = np.average(tree.value[predicted_class, leaves], weights=tree.size[leaves])
    return f"{format_percent(probability)} likely, {row_count}"
