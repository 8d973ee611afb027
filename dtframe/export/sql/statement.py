"""A tree, a decision graph or a decision list as one SQL CASE expression."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from dtframe.errors import UserError, make_unknown_name_error
from dtframe.export import control_flow
from dtframe.export.sql.dialects import DIALECTS
from dtframe.export.sql.literals import format_double
from dtframe.export.sql.predicates import PredicateFormatter
from dtframe.export.sql.syntax import Dialect
from dtframe.inspection.conditions import TreeReader
from dtframe.inspection.outputs import find_output_index
from dtframe.models.graph import RuleList
from dtframe.models.model import Model
from dtframe.models.tree.tree import Tree
from dtframe.tabular.schema import Label


def to_sql(
    model: Model, dialect: str = "standard", output: Any = None, partial: bool = False
) -> str:
    """Return an expression that predicts as `model` does, or fails on a cell that it cannot read.

    Parameters
    ----------
    model : Model
        A tree with constant leaves, a decision graph or a decision list.
    dialect : str
        A key of `DIALECTS`. The default runs in SQLite, DuckDB and PostgreSQL.
    output : class label or target name, optional
        Return this class's probability, or this one of several numeric targets.
    partial : bool
        Return NULL for a row that the tree would divide between leaves, instead of refusing
        such a tree.

    Returns
    -------
    str
        A CASE expression over the model's columns.
    """
    if isinstance(model, RuleList):
        return _convert_rule_list(model, dialect, output)
    tree = control_flow.convert_to_exportable_tree(model, "SQL")
    syntax = _resolve_dialect(tree, dialect)
    control_flow.reject_fractional_routing(tree, "SQL", partial)
    if output is None and not control_flow.has_fractional_routing(tree):
        tree = control_flow.collapse_redundant_splits(tree)
    results = _format_results(tree, syntax, output)
    reader = TreeReader(tree)
    formatter = PredicateFormatter(tree.schema.columns, syntax)
    routing = control_flow.compute_tree_routing(reader)
    parents = tree.parent.tolist()
    *statements, last_return = control_flow.generate_statements(reader)
    lines = []
    branch_node = None  # the node of the latest WHEN; if it is a leaf, that line has its result
    for kind, node, nesting in statements:
        indent = "  " * (nesting + 1)
        is_leaf = not reader.records[node].child_count
        if kind == "if":
            if syntax.max_case_depth and nesting >= syntax.max_case_depth:
                raise UserError(
                    f"This tree needs more than the {syntax.max_case_depth} nested CASEs that "
                    f"dialect={dialect} allows. Prune it, or export it as Python."
                )
            if parents[node] in routing.fractional:
                predicate = formatter.format_predicate([routing.fractional.pop(parents[node])])
                lines.append(f"{indent}WHEN {predicate} THEN NULL")
            predicate = formatter.format_predicate(routing.by_node[node])
            lines.append(f"{indent}WHEN {predicate} THEN {results[node] if is_leaf else 'CASE'}")
            branch_node = node
        elif kind == "end" and not is_leaf:
            lines.append(f"{indent}END")
        elif kind == "return" and node != branch_node:
            lines.append(f"{indent}ELSE {results[node]}")
    default = _cast_result(results[last_return.node], tree, syntax, output)
    return _format_case(formatter, lines, default)


def _convert_rule_list(model: RuleList, dialect: str, output: Any) -> str:
    tree, _, tree_nodes = model.spanning_tree
    syntax = _resolve_dialect(tree, dialect)
    results = _format_results(tree, syntax, output)
    reader = TreeReader(tree)
    formatter = PredicateFormatter(tree.schema.columns, syntax)
    *rules, (_, default_leaf) = model.rules
    lines = []
    for branches, leaf in rules:
        conjunction = []
        for node, child_index in branches:
            conjunction += reader.compute_routing(tree_nodes[node]).by_child[child_index][0]
        predicate = formatter.format_predicate([conjunction])
        lines.append(f"  WHEN {predicate} THEN {results[tree_nodes[leaf]]}")
    default = _cast_result(results[tree_nodes[default_leaf]], tree, syntax, output)
    return _format_case(formatter, lines, default)


def _format_case(formatter: PredicateFormatter, when_lines: list[str], default: str) -> str:
    if not when_lines:
        return f"CASE WHEN 1 = 1 THEN {default} END"
    validation = formatter.format_validation()
    return "\n".join(["CASE", *validation, *when_lines, f"  ELSE {default}", "END"])


def _format_results(tree: Tree, dialect: Dialect, output: Any) -> dict[int, str]:
    """Return the literal of each leaf, by node index."""
    target = tree.schema.target
    leaves = np.flatnonzero(tree.is_leaf).tolist()
    if target.classes and output is None:
        labels = [_format_label(label, dialect) for label in target.classes]
        return {leaf: labels[tree.decision[leaf]] for leaf in leaves}
    if output is None and target.width > 1:
        raise UserError(
            "One SQL expression gives one number. Choose it with --value (output=): "
            f"{', '.join(target.names)}."
        )
    values = tree.value[find_output_index(target, output), leaves].tolist()
    return dict(zip(leaves, map(format_double, values), strict=True))


def _format_label(label: Label, dialect: Dialect) -> str:
    if isinstance(label, str):
        return dialect.quote_string(label)
    if isinstance(label, bool):
        return dialect.booleans[label]
    return str(label) if isinstance(label, int) else format_double(label)


def _cast_result(result: str, tree: Tree, dialect: Dialect, output: Any) -> str:
    """Give `result` the type float64 if the predictions are floats."""
    classes = tree.schema.target.classes
    is_float = output is not None or all(isinstance(label, float) for label in classes)
    return dialect.double_result.format(result) if is_float else result


def _resolve_dialect(tree: Tree, name: str) -> Dialect:
    """Return the dialect called `name`, if it can distinguish the columns of `tree`."""
    if name not in DIALECTS:
        raise make_unknown_name_error("SQL dialect", name, DIALECTS)
    dialect = DIALECTS[name]
    column_names = [column.name for column in tree.schema.columns]
    name_counts = Counter(column_name.lower() for column_name in column_names)
    if not dialect.is_case_sensitive:
        for index in tree.used_columns.tolist():
            if name_counts[column_names[index].lower()] > 1:
                raise UserError(
                    f"The column {column_names[index]!r} differs from another only in case, which "
                    "most databases ignore. Rename it and fit again."
                )
    if dialect.has_boolean_type and name_counts.keys() & {"true", "false"}:
        return replace(dialect, booleans=("(1 = 0)", "(1 = 1)"))  # SQLite would read the column
    return dialect
