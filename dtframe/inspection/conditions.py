"""Splits as logical conditions on a row. Every export and report reads a tree through these."""

from math import inf, isnan
from typing import NamedTuple

import numpy as np

from dtframe.models.tree.conditions import (
    CATEGORY_SPLIT,
    INTERVAL_SPLIT,
    OBLIQUE_SPLIT,
    SplitConditions,
)
from dtframe.models.tree.tree import Tree
from dtframe.tabular.schema import Column

# What a split compares: a column index, or the (column index, coefficient) terms of a sum.
type Operand = int | tuple[tuple[int, float], ...]
type Conjunction = list[Condition]  # all of the conditions hold


class SplitRecord(NamedTuple):
    """One of `SplitConditions.records` as Python scalars, which are much faster to read."""

    threshold: float
    column: int
    child_count: int
    missing_child: int
    term_start: int
    term_stop: int
    surrogate_start: int
    surrogate_stop: int
    split_type: int
    is_strict: bool
    has_missing_values: bool


class Interval(NamedTuple):
    """The numbers between two bounds. It is false if it is empty.

    A bound is a pair (x, flag) that lies just above x if the flag is set, and else just below x.
    Bounds therefore compare as tuples in the order of the number line.
    """

    low: float = -inf
    excludes_low: bool = True
    high: float = inf
    includes_high: bool = False

    @property
    def lower_bound(self) -> tuple[float, bool]:
        return self.low, self.excludes_low

    @property
    def upper_bound(self) -> tuple[float, bool]:
        return self.high, self.includes_high

    def contains(self, value: float) -> bool:
        return self.lower_bound <= (value, False) and (value, True) <= self.upper_bound

    def __and__(self, other: Interval) -> Interval:
        low, excludes_low = max(self.lower_bound, other.lower_bound)
        high, includes_high = min(self.upper_bound, other.upper_bound)
        return Interval(low, excludes_low, high, includes_high)

    def __bool__(self) -> bool:
        return self.lower_bound < self.upper_bound and self.low < inf and self.high > -inf


ALL_NUMBERS = (Interval(),)


class Condition(NamedTuple):
    """A set of values of one operand: intervals of numbers, or category indices."""

    operand: Operand
    intervals: tuple[Interval, ...] = ()
    categories: frozenset[int] = frozenset()
    includes_missing: bool = False  # a category that training never saw counts as missing

    @property
    def is_satisfiable(self) -> bool:
        return bool(self.intervals or self.categories or self.includes_missing)

    def contains(self, value: float) -> bool:
        if isnan(value):
            return self.includes_missing
        if value in self.categories:
            return True
        return any(interval.contains(value) for interval in self.intervals)

    def __and__(self, other: Condition) -> Condition:
        intersections = (first & second for first in self.intervals for second in other.intervals)
        return Condition(
            self.operand,
            tuple(filter(None, intersections)),
            self.categories & other.categories,
            self.includes_missing and other.includes_missing,
        )

    def __or__(self, other: Condition) -> Condition:
        return Condition(
            self.operand,
            _merge_intervals(sorted(self.intervals + other.intervals)),
            self.categories | other.categories,
            self.includes_missing or other.includes_missing,
        )


class SplitRouting(NamedTuple):
    """The exact routing of one split, including its surrogates."""

    by_child: list[list[Conjunction]]  # a row goes to a child if any of its conjunctions holds
    all_missing: Conjunction  # neither the split nor any surrogate has a value


class SplitReader:
    """Translates splits, which need not belong to a tree, into conditions."""

    def __init__(self, columns: tuple[Column, ...], splits: SplitConditions) -> None:
        self.columns = columns
        self.records = _convert_records(splits.records)
        self._surrogates = _convert_records(splits.surrogates)
        self._terms = splits.terms

    def get_surrogates(self, record: SplitRecord) -> list[SplitRecord]:
        return self._surrogates[record.surrogate_start : record.surrogate_stop]

    def get_terms(self, record: SplitRecord) -> list[list[float]]:
        """Return the pairs of numbers whose meaning depends on `record.split_type`."""
        return self._terms[record.term_start : record.term_stop].tolist()

    def get_operand(self, record: SplitRecord) -> Operand:
        if record.split_type != OBLIQUE_SPLIT:
            return record.column
        return tuple((int(column), coefficient) for column, coefficient in self.get_terms(record))

    def get_categories(self, operand: Operand) -> tuple[str, ...]:
        """Return the categories of `operand`, or an empty tuple if it is numeric."""
        return self.columns[operand].categories if isinstance(operand, int) else ()

    def compute_value_conditions(self, record: SplitRecord, child_count: int) -> list[Condition]:
        """Return the non-missing values that `record` sends to each child.

        For a surrogate, `child_count` is that of the primary split.
        """
        operand = self.get_operand(record)
        if record.split_type == CATEGORY_SPLIT:
            groups: list[list[int]] = [[] for _ in range(child_count)]
            for category, child in self.get_terms(record):
                groups[int(child)].append(int(category))
            return [Condition(operand, categories=frozenset(group)) for group in groups]
        child_intervals = self._compute_intervals(record, child_count)
        if category_count := len(self.get_categories(operand)):
            return [
                Condition(operand, categories=_find_categories(intervals, category_count))
                for intervals in child_intervals
            ]
        return [Condition(operand, intervals) for intervals in child_intervals]

    def compute_branch_conditions(self, split_index: int) -> list[Condition]:
        """Return each child's condition for display.

        It includes missing values only if training saw some, or if nothing else reaches the child.
        """
        record = self.records[split_index]
        conditions = self.compute_value_conditions(record, record.child_count)
        if record.missing_child >= 0 and record.surrogate_start == record.surrogate_stop:
            condition = conditions[record.missing_child]
            if record.has_missing_values or not condition.is_satisfiable:
                conditions[record.missing_child] = condition._replace(includes_missing=True)
        return conditions

    def compute_routing(self, split_index: int) -> SplitRouting:
        """Return conditions that route every row as prediction does."""
        primary = self.records[split_index]
        records = [primary, *self.get_surrogates(primary)]
        routing = SplitRouting([[] for _ in range(primary.child_count)], [])
        for record in records:
            conditions = self.compute_value_conditions(record, primary.child_count)
            is_missing = self._make_missing_condition(conditions)
            if record is records[-1] and primary.missing_child >= 0:
                conditions[primary.missing_child] |= is_missing
            for conjunctions, condition in zip(routing.by_child, conditions, strict=True):
                if condition.is_satisfiable:
                    conjunctions.append([*routing.all_missing, condition])
            routing.all_missing.append(is_missing)
        return routing

    def is_always_true(self, condition: Condition) -> bool:
        if not condition.includes_missing:
            return False
        if categories := self.get_categories(condition.operand):
            return len(condition.categories) == len(categories)
        return condition.intervals == ALL_NUMBERS

    def _make_missing_condition(self, value_conditions: list[Condition]) -> Condition:
        """Return the complement of `value_conditions`: missing values and unlisted categories."""
        operand = value_conditions[0].operand
        unlisted = set(range(len(self.get_categories(operand))))
        for condition in value_conditions:
            unlisted -= condition.categories
        return Condition(operand, categories=frozenset(unlisted), includes_missing=True)

    def _compute_intervals(
        self, record: SplitRecord, child_count: int
    ) -> list[tuple[Interval, ...]]:
        """Return the intervals that a split of ordered values sends to each child."""
        includes_edge = not record.is_strict
        child_intervals: list[tuple[Interval, ...]] = [()] * child_count
        if record.split_type == INTERVAL_SPLIT:
            edges = self.get_terms(record)
        elif -inf < record.threshold < inf:  # the common case, without the loop below
            child_intervals[0] = (Interval(-inf, True, record.threshold, includes_edge),)
            child_intervals[1] = (Interval(record.threshold, includes_edge),)
            return child_intervals
        else:
            edges = [[record.threshold, 0], [inf, 1]]
        low = -inf
        for high, child in edges:
            excludes_low = includes_edge or low == -inf
            includes_high = includes_edge and high < inf
            if interval := Interval(low, excludes_low, high, includes_high):
                index = int(child)
                child_intervals[index] = _merge_intervals([*child_intervals[index], interval])
            low = high
        return child_intervals


class TreeReader(SplitReader):
    """A `SplitReader` whose split indices are the nodes of a tree."""

    def __init__(self, tree: Tree) -> None:
        super().__init__(tree.schema.columns, tree.conditions)
        self._first_children: list[int] = tree.first_child.tolist()

    def get_children(self, node: int) -> range:
        first_child = self._first_children[node]
        return range(first_child, first_child + self.records[node].child_count)


def _convert_records(records: np.ndarray) -> list[SplitRecord]:
    return list(map(SplitRecord._make, records[list(SplitRecord._fields)].tolist()))


def _merge_intervals(sorted_intervals: list[Interval]) -> tuple[Interval, ...]:
    """Merge the intervals that overlap or touch."""
    merged = sorted_intervals[:1]
    for interval in sorted_intervals[1:]:
        previous = merged[-1]
        if interval.lower_bound <= previous.upper_bound:
            high, includes_high = max(previous.upper_bound, interval.upper_bound)
            merged[-1] = Interval(previous.low, previous.excludes_low, high, includes_high)
        else:
            merged.append(interval)
    return tuple(merged)


def _find_categories(intervals: tuple[Interval, ...], category_count: int) -> frozenset[int]:
    """Return the indices of the ordered categories that lie in `intervals`."""
    return frozenset(
        index
        for interval in intervals
        for index in range(category_count)
        if interval.contains(index)
    )
