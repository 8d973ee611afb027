"""A tree as a Python module that needs only the standard library."""

from importlib.resources import files
from math import inf
from typing import Any

import numpy as np

from dtframe.export import control_flow
from dtframe.export.formatting import format_exact, format_timestamp
from dtframe.inspection.conditions import Condition, Conjunction, Interval, Operand, TreeReader
from dtframe.models.model import TIE_TOLERANCE, Model
from dtframe.models.tree.conditions import SOFT_SPLIT
from dtframe.models.tree.tree import Tree
from dtframe.tabular.formats import get_bare_percentage_range
from dtframe.tabular.parsing.centuries import choose_last_year
from dtframe.tabular.schema import Column, Target

_INDENT = "    "
_HEADER = '''"""A decision tree, written by dtframe. It needs only the standard library.

A row maps column names to values: a dict, a pandas row, a line of csv.DictReader.
None, NaN, empty text and a category that training never saw are missing values.
"""

import re
import unicodedata
from datetime import datetime, timedelta, timezone
from math import inf, isnan, nan
'''
_CLASSIFIER_FUNCTIONS = '''
def predict(row):
    """Return the class of minimum expected cost; the first on a tie."""
    probabilities = list(predict_proba(row).values())
    utilities = {utilities}
    min_utility = max(utilities) - {tolerance} * abs(max(utilities))
    return next(label for label, utility in zip(CLASSES, utilities) if utility >= min_utility)


def predict_proba(row):
    """Return each class's probability."""
    return dict(zip(CLASSES, _predict_scores(_parse_row(row))))
'''
_NEGATED_COSTS = "[-sum(p * c for p, c in zip(probabilities, costs)) for costs in zip(*COSTS)]"
_SINGLE_TARGET_FUNCTION = '''
def predict(row):
    """Return the predicted number."""
    return _predict_scores(_parse_row(row))[0]
'''
_MULTI_TARGET_FUNCTION = '''
def predict(row):
    """Return a number for each of TARGETS."""
    return _predict_scores(_parse_row(row))
'''


def to_python(model: Model) -> str:
    """Return the source of a module that predicts as `model` does.

    Parameters
    ----------
    model : Model
        A tree with constant leaves, a decision graph or a decision list.

    Returns
    -------
    str
        A module with `predict(row)`, and for a classifier `predict_proba(row)`.
    """
    tree = control_flow.convert_to_exportable_tree(model, "Python")
    formatter = ExpressionFormatter(TreeReader(tree))
    if control_flow.has_fractional_routing(tree):
        body = _format_fractional_body(tree, formatter)
    else:
        body = _format_nested_body(tree, formatter)
    parsers = files(__package__).joinpath("templates/row_parser.txt").read_text(encoding="utf-8")
    lines = [
        _HEADER,
        *_format_columns([tree.schema.columns[index] for index in tree.used_columns]),
        *_format_predict_functions(tree.schema.target),
        "",
        "def _predict_scores(x):",
        *_indent(body),
        "\n",
        parsers,
    ]
    return "\n".join(lines)


class ExpressionFormatter:
    """Formats conditions on the parsed row `x`. A missing number is NaN, so it compares false."""

    def __init__(self, reader: TreeReader) -> None:
        self.reader = reader

    def format_if(self, conjunctions: list[Conjunction]) -> str:
        """Return an `if` line. Dates are compared as seconds, so a comment shows them."""
        expression = control_flow.format_disjunction(
            conjunctions, self._format_alternatives, " and ", " or "
        )
        line = f"if {expression or False}:"
        dates = [
            date
            for conjunction in conjunctions
            for condition in conjunction
            for date in self._format_dates(condition)
        ]
        return f"{line}  # {', '.join(dates)}" if dates else line

    def format_operand(self, operand: Operand) -> str:
        if isinstance(operand, int):
            return f"x[{self.reader.columns[operand].name!r}]"
        return " + ".join(
            f"{coefficient!r} * {self.format_operand(column)}" for column, coefficient in operand
        )

    def _format_alternatives(self, condition: Condition) -> list[str]:
        operand = self.format_operand(condition.operand)
        if categories := self.reader.get_categories(condition.operand):
            members = [repr(categories[index]) for index in sorted(condition.categories)]
            if condition.includes_missing:
                members.append("None")
            return [f"{operand} in {{{', '.join(members)}}}"]
        comparisons = [_format_interval(operand, interval) for interval in condition.intervals]
        return [f"isnan({operand})", *comparisons] if condition.includes_missing else comparisons

    def _format_dates(self, condition: Condition) -> list[str]:
        operand = condition.operand
        if not isinstance(operand, int) or self.reader.columns[operand].kind != "date":
            return []
        return [
            format_timestamp(bound)
            for interval in condition.intervals
            for bound in (interval.low, interval.high)
            if abs(bound) < inf
        ]


def _format_interval(operand: str, interval: Interval) -> str:
    low = format_exact(interval.low)
    upper_comparison = f"{'<=' if interval.includes_high else '<'} {format_exact(interval.high)}"
    if interval.low == -inf:
        return f"{operand} {upper_comparison}" if interval.high < inf else f"not isnan({operand})"
    if interval.high == inf:
        return f"{operand} {'>' if interval.excludes_low else '>='} {low}"
    return f"{low} {'<' if interval.excludes_low else '<='} {operand} {upper_comparison}"


def _format_columns(columns: list[Column]) -> list[str]:
    kinds = [f"{column.name!r}: {list(column.categories) or column.kind!r}," for column in columns]
    formats = []
    for column in columns:
        if options := _get_parser_options(column):
            formats.append(f"{column.name!r}: {options!r},")
    return [
        "COLUMNS = {",
        *_indent(kinds),
        "}",
        "FORMATS = {  # how the training data was written",
        *_indent(formats),
        "}",
    ]


def _get_parser_options(column: Column) -> dict[str, Any]:
    """Return the keyword arguments with which the exported module parses `column`."""
    column_format = column.format
    options: dict[str, Any] = {"missing_values": column_format.missing_values}
    if column.kind == "numeric":
        if column_format.decimal_mark == ",":
            options["decimal_mark"] = ","
        options["unit"] = column_format.unit
        if column_format.unit == "%":
            options["divisor"] = 100 if column_format.is_percent_fraction else 1
            options["bare_range"] = get_bare_percentage_range(column_format)
    elif column.kind == "date" and column_format.date_format:
        options["date_format"] = column_format.date_format
        options["last_year"] = choose_last_year(column_format.year_range)
    return {name: value for name, value in options.items() if value}


def _format_predict_functions(target: Target) -> list[str]:
    if target.classes:
        lines = [f"CLASSES = {list(target.classes)!r}"]
        utilities = "probabilities"
        if target.costs:
            lines.append(f"COSTS = {target.costs!r}  # true class, predicted class")
            utilities = _NEGATED_COSTS
        functions = _CLASSIFIER_FUNCTIONS.format(utilities=utilities, tolerance=TIE_TOLERANCE)
        return [*lines, "", functions]
    if target.width == 1:
        return ["", _SINGLE_TARGET_FUNCTION]
    return [f"TARGETS = {list(target.names)!r}", "", _MULTI_TARGET_FUNCTION]


def _format_nested_body(tree: Tree, formatter: ExpressionFormatter) -> list[str]:
    """Format a tree that sends each row to one leaf, as `if` blocks that return."""
    routing = control_flow.compute_tree_routing(formatter.reader)
    lines = []
    for kind, node, nesting in control_flow.generate_statements(formatter.reader):
        if kind == "if":
            lines.append(_INDENT * nesting + formatter.format_if(routing.by_node[node]))
        elif kind == "return":
            lines.append(f"{_INDENT * nesting}return {tree.value[:, node].tolist()}")
    return lines


def _format_fractional_body(tree: Tree, formatter: ExpressionFormatter) -> list[str]:
    """Format a tree that may divide a row: each node passes its fraction on to its children."""
    reader = formatter.reader
    routing = control_flow.compute_tree_routing(reader)
    lines = [f"fractions = [1.0] + [0.0] * {len(tree) - 1}  # of the row, by node"]
    for node in np.flatnonzero(~tree.is_leaf).tolist():
        children = reader.get_children(node)
        fraction = f"fractions[{node}]"
        block = []
        for child in children:
            block.append(formatter.format_if(routing.by_node[child]))
            block.append(f"{_INDENT}fractions[{child}] = {fraction}")
        if node in routing.fractional:
            sizes = tree.size[children.start : children.stop]
            products = f"[{fraction} * weight for weight in {(sizes / sizes.sum()).tolist()}]"
            block.append(formatter.format_if([routing.fractional[node]]))
            block.append(f"{_INDENT}fractions[{children.start}:{children.stop}] = {products}")
        if reader.records[node].split_type == SOFT_SPLIT:
            block += _format_soft_split(node, formatter)
        lines += [f"if {fraction}:", *_indent(block)]
    leaves = [f"{leaf}: {tree.value[:, leaf].tolist()}," for leaf in np.flatnonzero(tree.is_leaf)]
    return [
        *lines,
        "leaf_scores = {",
        *_indent(leaves),
        "}",
        "weighted_scores = [",
        "    [fractions[leaf] * score for score in scores]",
        "    for leaf, scores in leaf_scores.items()",
        "    if fractions[leaf]",
        "]",
        "return [sum(scores) for scores in zip(*weighted_scores)]",
    ]


def _format_soft_split(node: int, formatter: ExpressionFormatter) -> list[str]:
    """Format the linear transition between the two children near the threshold."""
    reader = formatter.reader
    record = reader.records[node]
    left, right = reader.get_children(node)
    half_width, _ = reader.get_terms(record)[0]
    value = formatter.format_operand(record.column)
    if categories := reader.get_categories(record.column):
        indices = {category: index for index, category in enumerate(categories)}
        value = f"{indices}.get({value}, nan)"
    return [
        f"offset = {value} - {record.threshold!r}",
        f"if abs(offset) < {half_width!r}:",
        f"    fractions[{left}] = fractions[{node}] * (0.5 - offset / {2 * half_width!r})",
        f"    fractions[{right}] = fractions[{node}] * (0.5 + offset / {2 * half_width!r})",
    ]


def _indent(lines: list[str]) -> list[str]:
    return [_INDENT + line for line in lines]
