"""Parsing of `first_splits`: the splits that the user wants at the top of a tree."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from dtframe.errors import UserError, make_unknown_name_error
from dtframe.models.tree.conditions import CATEGORY_SPLIT, THRESHOLD_SPLIT, SplitConditions
from dtframe.tabular.categories import match_categories
from dtframe.tabular.column_lookup import find_column_indices
from dtframe.tabular.schema import Column
from dtframe.tabular.series import encode_new_column

OPERATOR_PATTERN = re.compile(r"<=|>=|==|[<>=≤≥]| in (?=[{\[(])| is (?=missing$|present$)")
LIST_ITEM_PATTERN = re.compile(r"""\s*("[^"]*"|'[^']*'|[^,]+)\s*(?:,|$)""")
OPERATOR_ALIASES = {"≤": "<=", "≥": ">=", "==": "="}
BRANCH_NAMES = {"yes": True, "true": True, "no": False, "false": False}
SYNTAX_HINT = "Write a column, or a condition such as age <= 10, port in {C, Q} or age is missing."

LEFT = 0
RIGHT = 1


@dataclass(frozen=True, eq=False)
class ForcedSplitSpec:
    """One forced split, with the forced splits below it.

    Attributes
    ----------
    text : str
        The split as the user wrote it.
    column : int
        The index of its column.
    condition : SplitConditions or None
        Its one condition. None stands for the best split of the column.
    default_child_spec : ForcedSplitSpec or None
        The forced split of each child that neither mapping covers.
    specs_by_child : mapping of int to ForcedSplitSpec or None
        The forced split of a child, by the index of that child.
    specs_by_category : mapping of int to ForcedSplitSpec or None
        The forced split of a child, by the index of a category that goes to that child.
    """

    text: str
    column: int
    condition: SplitConditions | None = None
    default_child_spec: ForcedSplitSpec | None = None
    specs_by_child: Mapping[int, ForcedSplitSpec | None] = field(default_factory=dict)
    specs_by_category: Mapping[int, ForcedSplitSpec | None] = field(default_factory=dict)


class ParsedSplit(NamedTuple):
    column_index: int
    condition: SplitConditions | None  # None if only the column is named
    true_child: int  # the child that receives the rows for which the condition holds


def parse_forced_splits(first_splits: Any, columns: Sequence[Column]) -> ForcedSplitSpec | None:
    """Parse one split, or a list with one split per depth, and return the root's spec.

    The last item of a list may be a mapping from the branches of the preceding split to further
    splits in the same format.
    """
    if first_splits is None:
        return None
    items = list(first_splits) if isinstance(first_splits, list | tuple) else [first_splits]
    has_branches = len(items) > 1 and isinstance(items[-1], Mapping)
    branches = items.pop() if has_branches else {}
    spec = None
    for item in reversed(items):
        if not isinstance(item, str | int):
            raise UserError(
                f"first_splits has the invalid item {item!r}. List one split for each depth; "
                "only the last item may be a mapping from branches to further splits."
            )
        spec = _make_spec(str(item), branches, spec, columns)
        branches = {}
    return spec


def _make_spec(
    text: str,
    branches: Mapping[Any, Any],
    default_child_spec: ForcedSplitSpec | None,
    columns: Sequence[Column],
) -> ForcedSplitSpec:
    split = _parse_split(text, columns)
    column = columns[split.column_index]
    specs_by_child = {}
    specs_by_category = {}
    for branch_name, child_splits in branches.items():
        if split.condition is None and column.categories:
            category = _find_category(branch_name, column)
            specs_by_category[category] = parse_forced_splits(child_splits, columns)
            continue
        is_true_branch = BRANCH_NAMES.get(str(branch_name).lower())
        if is_true_branch is None:
            raise UserError(
                f"first_splits: the branches of {text!r} are yes and no, not {branch_name!r}."
            )
        child = split.true_child if is_true_branch else 1 - split.true_child
        specs_by_child[child] = parse_forced_splits(child_splits, columns)
    return ForcedSplitSpec(
        text=text,
        column=split.column_index,
        condition=split.condition,
        default_child_spec=default_child_spec,
        specs_by_child=specs_by_child,
        specs_by_category=specs_by_category,
    )


def _parse_split(text: str, columns: Sequence[Column]) -> ParsedSplit:
    """Parse a column name, optionally followed by an operator and its operand."""
    names = tuple(column.name for column in columns)
    column_index = find_column_indices([text], names)[0]
    if column_index >= 0:
        return ParsedSplit(column_index, None, LEFT)
    matches = list(OPERATOR_PATTERN.finditer(text))
    for match in matches:  # a column name may itself contain an operator
        column_index = find_column_indices([text[: match.start()]], names)[0]
        if column_index >= 0:
            operator = match[0].strip()
            operator = OPERATOR_ALIASES.get(operator, operator)
            operand = text[match.end() :].strip()
            return _parse_comparison(column_index, columns[column_index], operator, operand)
    unknown_name = text[: matches[0].start()].strip() if matches else text
    raise make_unknown_name_error("column", unknown_name, names, SYNTAX_HINT)


def _parse_comparison(
    column_index: int, column: Column, operator: str, operand: str
) -> ParsedSplit:
    column_indices = np.array([column_index])
    if operator == "is":
        condition = SplitConditions.from_arrays(
            THRESHOLD_SPLIT, column_indices, threshold=np.inf, missing_child=RIGHT
        )
        return ParsedSplit(column_index, condition, RIGHT if operand == "missing" else LEFT)

    if operator in ("=", "in"):
        terms = _parse_category_terms(column, operator, operand)
        condition = SplitConditions.from_arrays(
            CATEGORY_SPLIT, column_indices, terms=terms, term_counts=np.array([len(terms)])
        )
        return ParsedSplit(column_index, condition, LEFT)

    condition = SplitConditions.from_arrays(
        THRESHOLD_SPLIT,
        column_indices,
        threshold=_parse_threshold(column, operand),
        is_strict=operator in ("<", ">="),
    )
    return ParsedSplit(column_index, condition, RIGHT if operator in (">", ">=") else LEFT)


def _parse_category_terms(column: Column, operator: str, operand: str) -> np.ndarray:
    """Return a (category, child) pair for each category. The named categories go left."""
    if not column.categories:
        raise UserError(
            f"first_splits: column {column.name!r} is {column.kind}; "
            f"compare it with <=, <, > or >=, not with {operator!r}."
        )
    names = [operand] if operator == "=" else LIST_ITEM_PATTERN.findall(operand[1:-1])
    left_categories = [_find_category(name, column) for name in names]
    categories = np.arange(len(column.categories))
    children = np.where(np.isin(categories, left_categories), LEFT, RIGHT)
    return np.column_stack([categories, children])


def _parse_threshold(column: Column, operand: str) -> float:
    if column.kind == "categorical":
        raise UserError(
            f"first_splits: the categories of {column.name!r} have no order; use = or in {{...}}."
        )
    if column.categories:
        return float(_find_category(operand, column))
    threshold = encode_new_column(column, np.array([operand], object))[0]
    if not np.isfinite(threshold):
        raise UserError(
            f"first_splits: column {column.name!r} cannot be compared with {operand!r}. "
            f"{SYNTAX_HINT}"
        )
    return threshold


def _find_category(name: Any, column: Column) -> int:
    """Return the index of a category, whose name may be quoted."""
    spellings = [name, name.strip().strip("\"'")] if isinstance(name, str) else [name]
    for index in match_categories(spellings, column.categories):
        if index >= 0:
            return index
    raise make_unknown_name_error(f"category of {column.name!r}", name, column.categories)
