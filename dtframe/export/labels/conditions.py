"""Conditions, operands and values as text."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from math import inf, isnan

from dtframe.export.formatting import (
    MICROSECOND,
    escape_control_characters,
    floor_timestamp,
    format_datetime,
    format_exact,
    format_rounded,
    format_threshold,
    format_timestamp,
    quote_name,
)
from dtframe.inspection.conditions import ALL_NUMBERS, Condition, Interval, Operand
from dtframe.tabular.schema import Column

_UNQUOTED_NAME = re.compile(r"\w([\w.+\-/ ]*[\w+])?")
_KEYWORD = re.compile(r"\b(and|or|is|in|not|if|then|missing|present|anything)\b", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class LabelStyle:
    """How conditions and predictions are written."""

    is_exact: bool = False  # write every digit, and quote each name that could be misparsed
    less_equal: str = "<="
    greater_equal: str = ">="
    max_categories: int | None = None  # a longer list ends in "and 7 more"


DEFAULT_STYLE = LabelStyle()
EXACT_STYLE = LabelStyle(is_exact=True)
COMPACT_STYLE = LabelStyle(max_categories=8)
DIAGRAM_STYLE = LabelStyle(less_equal="≤", greater_equal="≥", max_categories=6)


class ConditionFormatter:
    """Formats conditions on `columns`."""

    def __init__(self, columns: tuple[Column, ...], style: LabelStyle = DEFAULT_STYLE) -> None:
        self.columns = columns
        self.style = style

    def format_name(self, name: object) -> str:
        """Format the name of a column, category or class, in quotes if it needs them."""
        text = str(name)
        if self.style.is_exact and (not _UNQUOTED_NAME.fullmatch(text) or _KEYWORD.search(text)):
            return quote_name(text)
        if not text.strip() or text == "missing":
            return quote_name(text)
        return escape_control_characters(text)

    def format_operand(self, operand: Operand) -> str:
        """Return a column's name, or a sum such as `2 * age - 0.5 * fare`."""
        if isinstance(operand, int):
            return self._column_names[operand]
        terms = []
        for column, coefficient in operand:
            sign = "-" if coefficient < 0 else "+"
            terms.append(
                f"{sign} {self._format_number(abs(coefficient))} * {self._column_names[column]}"
            )
        return join_signed_terms(terms)

    def format_value(self, operand: Operand, value: float) -> str:
        """Format a threshold, or the encoded value of a cell."""
        if isnan(value):
            return "missing"
        if not isinstance(operand, int):
            return self._format_number(value)
        column = self.columns[operand]
        if column.categories:
            return self.format_name(column.categories[int(value)])
        if column.kind == "date":
            return format_timestamp(value)
        return format_exact(value) if self.style.is_exact else format_threshold(value)

    def format_condition(self, condition: Condition) -> str:
        """Return text such as `age <= 9.5 or missing`, `2 < size <= 5` or `port in {C, Q}`."""
        name = self.format_operand(condition.operand)
        if state := self._format_state(condition):
            return f"{name} is {state}"
        if condition.categories:
            text = f"{name} {self._format_membership(condition)}"
        else:
            text = self._format_intervals(condition, name)
        return append_or_missing(text, condition)

    def format_branch(self, condition: Condition) -> str:
        """Like `format_condition`, without the operand."""
        if state := self._format_state(condition):
            return state
        if condition.categories:
            text = self._format_category_range(condition)
            text = text or self._format_categories(condition.operand, condition.categories)
        else:
            text = self._format_intervals(condition, name="")
        return append_or_missing(text, condition)

    def format_split(self, branches: Iterable[Condition]) -> str:
        """Return all branches without the operand, such as `<= 9.5 | > 9.5 or missing`."""
        return " | ".join(map(self.format_branch, branches))

    @cached_property
    def _column_names(self) -> list[str]:
        return [self.format_name(column.name) for column in self.columns]

    def _format_number(self, number: float) -> str:
        return format_exact(number) if self.style.is_exact else format_rounded(number)

    def _format_state(self, condition: Condition) -> str:
        """Return one word for a condition that depends only on whether the value is missing."""
        if condition.intervals == ALL_NUMBERS or self._includes_all_categories(condition):
            return "anything" if condition.includes_missing else "present"
        if condition.intervals or condition.categories:
            return ""
        return "missing" if condition.includes_missing else "never here"

    def _includes_all_categories(self, condition: Condition) -> bool:
        if not self.style.is_exact or len(condition.categories) < 2:
            return False
        assert isinstance(condition.operand, int)
        return len(condition.categories) == len(self.columns[condition.operand].categories)

    def _format_intervals(self, condition: Condition, name: str) -> str:
        operand = condition.operand
        return " or ".join(
            [self._format_interval(interval, operand, name) for interval in condition.intervals]
        )

    def _format_interval(self, interval: Interval, operand: Operand, name: str) -> str:
        comparisons = []
        if interval.high < inf:
            operator = self.style.less_equal if interval.includes_high else "<"
            high = self._format_bound(operand, interval.high, interval.includes_high)
            comparisons.append(f"{operator} {high}")
        if interval.low > -inf:
            low = self._format_bound(operand, interval.low, interval.excludes_low)
            if name and comparisons:
                operator = "<" if interval.excludes_low else self.style.less_equal
                return f"{low} {operator} {name} {comparisons[0]}"
            operator = ">" if interval.excludes_low else self.style.greater_equal
            comparisons.insert(0, f"{operator} {low}")
        return f"{name} {', '.join(comparisons)}".lstrip()

    def _format_bound(self, operand: Operand, threshold: float, is_equal_below: bool) -> str:
        """`is_equal_below` tells whether a value equal to `threshold` is on its lower side."""
        is_exact_date = (
            self.style.is_exact
            and isinstance(operand, int)
            and self.columns[operand].kind == "date"
        )
        if not is_exact_date:
            return self.format_value(operand, threshold)
        # The threshold may lie between two microseconds.
        last_below = floor_timestamp(threshold, is_equal_below)
        return format_datetime(last_below if is_equal_below else last_below + MICROSECOND)

    def _format_membership(self, condition: Condition) -> str:
        names = self._format_categories(condition.operand, condition.categories)
        if len(condition.categories) == 1:
            return f"= {names}"
        return self._format_category_range(condition) or f"in {{{names}}}"

    def _format_category_range(self, condition: Condition) -> str:
        """Return a comparison for a prefix or suffix of ordered categories, or else ""."""
        operand = condition.operand
        assert isinstance(operand, int)
        column = self.columns[operand]
        low = min(condition.categories)
        high = max(condition.categories)
        is_range = 1 < len(condition.categories) == high - low + 1
        if self.style.is_exact or column.kind != "ordered" or not is_range:
            return ""
        if low == 0:
            return f"{self.style.less_equal} {self.format_value(operand, high)}"
        if high == len(column.categories) - 1:
            return f"{self.style.greater_equal} {self.format_value(operand, low)}"
        return ""

    def _format_categories(self, operand: Operand, categories: Collection[int]) -> str:
        listed = sorted(categories)
        max_count = self.style.max_categories
        if max_count is not None and len(listed) > max_count + 1:  # never "and 1 more"
            listed = listed[:max_count]
        names = [self.format_value(operand, index) for index in listed]
        if not self.style.is_exact:
            names = [quote_name(name) if "," in name else name for name in names]
        text = ", ".join(names)
        omitted_count = len(categories) - len(listed)
        return f"{text} and {omitted_count:,} more" if omitted_count else text


def append_or_missing(text: str, condition: Condition) -> str:
    return f"{text} or missing" if condition.includes_missing else text


def join_signed_terms(terms: Iterable[str]) -> str:
    """Join terms that start with "+ " or "- ", and make the first sign unary."""
    sign, _, text = " ".join(terms).partition(" ")
    return text if sign == "+" else f"-{text}"
