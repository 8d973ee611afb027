"""What the exports to rules, SQL and Python share: which trees they accept, and their logic."""

from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from dtframe.errors import UserError
from dtframe.inspection.conditions import Condition, Conjunction, TreeReader
from dtframe.models.graph import Graph
from dtframe.models.model import Model
from dtframe.models.tree.conditions import ALL_CHILDREN, SOFT_SPLIT
from dtframe.models.tree.tree import Tree


class Statement(NamedTuple):
    """One step of a tree as a program: "if" and "end" enclose the subtree of `node`."""

    kind: Literal["if", "return", "end"]
    node: int
    nesting: int


class TreeRouting(NamedTuple):
    """The exact conditions of all splits of a tree."""

    by_node: list[list[Conjunction]]  # a row in the parent enters a node if any of these holds
    fractional: dict[int, Conjunction]  # when a node divides a row between its children


def has_constant_leaves(model: Model) -> bool:
    """Return whether `model` is a single tree that predicts its leaves' `value`."""
    return isinstance(model, Tree) and type(model).predict_scores is Tree.predict_scores


def convert_to_exportable_tree(model: Model, language: str) -> Tree:
    """Return `model` as a tree, or raise if `language` cannot express it exactly."""
    if isinstance(model, Graph):
        model = model.to_tree()
    if not has_constant_leaves(model):
        raise UserError(
            f"Only a single tree with constant leaves can be written as {language}, and this "
            f"model is of kind {model.kind!r}. Score rows with: dtframe predict"
        )
    assert isinstance(model, Tree)
    reader = TreeReader(model)
    for primary in reader.records:
        for record in [primary, *reader.get_surrogates(primary)]:
            operand = reader.get_operand(record)
            if isinstance(operand, int):
                continue
            for column_index, _ in operand:
                column = reader.columns[column_index]
                if column.kind != "numeric":
                    raise UserError(
                        f"This tree cannot be written exactly as {language}: an oblique split uses "
                        f"the {column.kind} column {column.name!r}. Fit on that column as numbers."
                    )
    return model


def has_fractional_routing(tree: Tree) -> bool:
    """Return whether the tree may divide a row between several children."""
    records = tree.conditions.records[~tree.is_leaf]
    is_soft = records["split_type"] == SOFT_SPLIT
    return bool((is_soft | (records["missing_child"] == ALL_CHILDREN)).any())


def reject_fractional_routing(tree: Tree, language: str, partial: bool) -> None:
    """Raise if the tree may average leaves, unless `partial` lets such rows go unpredicted."""
    prefix = f"This tree cannot be written exactly as {language}:"
    if (tree.conditions.records["split_type"] == SOFT_SPLIT).any():
        raise UserError(f"{prefix} its soft splits average several leaves. Export it as Python.")
    if has_fractional_routing(tree) and not partial:
        raise UserError(
            f"{prefix} it divides a row with a missing value between several leaves. Export it as "
            "Python, refit with missing=majority, or pass --partial (partial=True) to leave such "
            "rows without a prediction."
        )


def collapse_redundant_splits(tree: Tree) -> Tree:
    """Collapse each subtree whose nodes all predict the same."""
    decisions = tree.decision.reshape(len(tree), -1)
    differs_from_parent = (decisions != decisions[np.maximum(tree.parent, 0)]).any(axis=1)
    is_redundant = tree.sum_subtrees(differs_from_parent) == differs_from_parent
    return tree.collapse(is_redundant, "merged")


def compute_tree_routing(reader: TreeReader) -> TreeRouting:
    routing = TreeRouting(by_node=[[]], fractional={})
    for node, record in enumerate(reader.records):
        if record.child_count:
            split_routing = reader.compute_routing(node)
            routing.by_node.extend(split_routing.by_child)  # nodes are in breadth-first order
            if record.missing_child == ALL_CHILDREN:
                routing.fractional[node] = split_routing.all_missing
    return routing


def format_disjunction(
    conjunctions: list[Conjunction],
    format_alternatives: Callable[[Condition], list[str]],
    and_operator: str,
    or_operator: str,
) -> str:
    """Return the expression that any of `conjunctions` holds, or "" if there are none.

    `format_alternatives` returns the expressions of which at least one is true for a condition.
    """
    alternatives = []
    for conjunction in conjunctions:
        clauses = [format_alternatives(condition) for condition in conjunction]
        if len(clauses) == 1:
            alternatives += clauses[0]
        else:
            factors = [
                f"({or_operator.join(clause)})" if len(clause) > 1 else clause[0]
                for clause in clauses
            ]
            alternatives.append(and_operator.join(factors))
    return or_operator.join(alternatives)


def generate_statements(reader: TreeReader) -> Iterator[Statement]:
    """Yield the tree as `if` blocks that return, nested at most log2(leaf count) deep.

    One child of each node needs neither a test nor a block: it follows when the tests of its
    siblings fail. That is the child that nests deepest, so a chain of any length stays flat.
    """
    required_nestings = _compute_required_nestings(reader)
    stack: list[tuple[Literal["enter", "if", "end"], int, int]] = [("enter", 0, 0)]
    while stack:
        action, node, nesting = stack.pop()
        if action == "if":
            yield Statement("if", node, nesting)
            stack += [("end", node, nesting), ("enter", node, nesting + 1)]
        elif action == "end":
            yield Statement("end", node, nesting)
        elif children := reader.get_children(node)[::-1]:
            default_child = max(children, key=required_nestings.__getitem__)
            stack.append(("enter", default_child, nesting))
            stack += [("if", child, nesting) for child in children if child != default_child]
        else:
            yield Statement("return", node, nesting)


def _compute_required_nestings(reader: TreeReader) -> list[int]:
    """Return the nesting depth that each subtree needs: its Strahler number, less one."""
    nestings = [0] * len(reader.records)
    for node in reversed(range(len(nestings))):
        if children := reader.get_children(node):
            *_, second_deepest, deepest = sorted(nestings[child] for child in children)
            nestings[node] = max(deepest, second_deepest + 1)
    return nestings
