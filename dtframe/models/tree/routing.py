"""Routing rows from a node to its children.

Training and prediction both use this module, so they route every row identically. A *branch* is the
index of a child among its siblings. A negative branch means that the row goes to several children.
"""

from typing import NamedTuple

import numpy as np

from dtframe.compilation.intrinsics import PREFETCH_DISTANCE, prefetch
from dtframe.compilation.kernels import kernel, subkernel
from dtframe.models.ragged import concatenate_ranges, get_segment_ids, lengths_to_offsets
from dtframe.models.tree.conditions import (
    ALL_CHILDREN,
    CATEGORY_SPLIT,
    INTERVAL_SPLIT,
    OBLIQUE_SPLIT,
    SOFT_SPLIT,
    THRESHOLD_SPLIT,
    SplitConditions,
)

IN_SOFT_BAND = -2  # the branch of a value inside the transition band of a soft split
MAX_LOOKUP_CATEGORIES = 256  # higher categories are found by binary search

type FlatValues = tuple[np.ndarray, int, int]  # data, row stride, column stride


class RoutedRows(NamedTuple):
    """Assignments of rows to nodes. The three arrays have one entry per assignment.

    Attributes
    ----------
    row_indices : ndarray of int
        The index of the row among the routed rows.
    nodes : ndarray of int
        The node that the row reaches.
    fractions : ndarray of float
        The fraction of the row's weight in that node.
    """

    row_indices: np.ndarray
    nodes: np.ndarray
    fractions: np.ndarray


def flatten_values(values: np.ndarray) -> FlatValues:
    """Flatten a matrix, so that a kernel is compiled once for both C and Fortran order.

    Parameters
    ----------
    values : ndarray of shape (n_rows, n_columns)
        It is copied only if it is not contiguous.

    Returns
    -------
    data : ndarray of shape (n_rows * n_columns,)
        Read-only. `values[row, column]` is `data[row * row_stride + column * column_stride]`.
    row_stride, column_stride : int
        The strides, in elements.
    """
    row_count, column_count = values.shape
    is_column_major = values.flags.f_contiguous and not values.flags.c_contiguous
    data = values.ravel("F" if is_column_major else "C").view()
    data.flags.writeable = False
    return (data, 1, row_count) if is_column_major else (data, column_count, 1)


@subkernel
def _evaluate_record(record: np.void, terms: np.ndarray, flat_values: FlatValues, row: int) -> int:
    """Return the row's branch under one condition, or ALL_CHILDREN if its value is missing."""
    data, row_stride, column_stride = flat_values
    split_type = record["split_type"]
    term_start = np.int64(record["term_start"])
    term_stop = np.int64(record["term_stop"])
    value = data[row * row_stride + record["column"] * column_stride]
    if split_type == OBLIQUE_SPLIT:
        value = 0.0
        for term_index in range(term_start, term_stop):
            column = np.int64(terms[term_index, 0])
            value += terms[term_index, 1] * data[row * row_stride + column * column_stride]
    if np.isnan(value):
        return ALL_CHILDREN
    # numba compiles `in (a, b)` to slower code.
    if split_type == CATEGORY_SPLIT or split_type == INTERVAL_SPLIT:  # noqa: SIM109
        # Binary search for the first term whose category or upper edge admits the value.
        low = term_start
        high = term_stop
        while low < high:
            middle = (low + high) >> 1
            if terms[middle, 0] < value or (record["is_strict"] and terms[middle, 0] == value):
                low = middle + 1
            else:
                high = middle
        if low == term_stop or (split_type == CATEGORY_SPLIT and terms[low, 0] != value):
            return ALL_CHILDREN
        return int(terms[low, 1])
    threshold = record["threshold"]
    if split_type == SOFT_SPLIT and abs(value - threshold) < terms[term_start, 0]:
        return IN_SOFT_BAND
    return int(value >= threshold if record["is_strict"] else value > threshold)


@subkernel
def find_branch(
    record: np.void, terms: np.ndarray, surrogates: np.ndarray, flat_values: FlatValues, row: int
) -> int:
    """Return the row's branch. A missing value tries the surrogates, then `missing_child`."""
    branch = _evaluate_record(record, terms, flat_values, row)
    surrogate_index = record["surrogate_start"]
    while branch == ALL_CHILDREN and surrogate_index < record["surrogate_stop"]:
        branch = _evaluate_record(surrogates[surrogate_index], terms, flat_values, row)
        surrogate_index += 1
    return record["missing_child"] if branch == ALL_CHILDREN else branch


@kernel
def evaluate_condition_records(
    records: np.ndarray,
    terms: np.ndarray,
    surrogates: np.ndarray,
    flat_values: FlatValues,
    rows: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    branches: np.ndarray,
) -> None:
    """Write the branches of `rows[starts[c]:stops[c]]` under each record `c`, consecutively."""
    data, row_stride, column_stride = flat_values
    branches_by_category = np.empty(MAX_LOOKUP_CATEGORIES, np.int32)
    write_index = 0
    for condition_index in range(len(records)):
        # The rows are scattered over the table, so each value is requested well before it is read.
        if condition_index + 1 < len(records):
            next_start = starts[condition_index + 1]
            next_stop = min(stops[condition_index + 1], next_start + PREFETCH_DISTANCE)
            next_offset = records[condition_index + 1]["column"] * column_stride
            for position in range(next_start, next_stop):
                prefetch(data, rows[np.uint64(position)] * row_stride + next_offset)

        record = records[condition_index]
        node_rows = rows[starts[condition_index] : stops[condition_index]]
        node_branches = branches[write_index:]
        write_index += len(node_rows)
        last_index = len(node_rows) - 1
        column_offset = record["column"] * column_stride
        category_count = _fill_category_lookup(record, terms, branches_by_category)
        is_resolved = True
        if record["split_type"] == THRESHOLD_SPLIT:
            threshold = record["threshold"]
            if record["is_strict"]:
                threshold = np.nextafter(threshold, -np.inf)
            for i in range(len(node_rows)):
                upcoming_row = node_rows[min(i + PREFETCH_DISTANCE, last_index)]
                prefetch(data, upcoming_row * row_stride + column_offset)
                value = data[np.uint64(node_rows[i] * row_stride + column_offset)]
                node_branches[i] = ALL_CHILDREN if np.isnan(value) else value > threshold
                is_resolved &= not np.isnan(value)
        elif category_count:
            for i in range(len(node_rows)):
                upcoming_row = node_rows[min(i + PREFETCH_DISTANCE, last_index)]
                prefetch(data, upcoming_row * row_stride + column_offset)
                value = data[np.uint64(node_rows[i] * row_stride + column_offset)]
                node_branches[i] = ALL_CHILDREN
                if 0 <= value < category_count and value == np.int32(value):
                    node_branches[i] = branches_by_category[np.uint64(np.int32(value))]
                is_resolved &= node_branches[i] >= 0
        else:
            node_branches[:] = ALL_CHILDREN
            is_resolved = False
        if is_resolved:
            continue
        for i in range(len(node_rows)):
            if node_branches[i] < 0:
                node_branches[i] = find_branch(record, terms, surrogates, flat_values, node_rows[i])


@subkernel
def _fill_category_lookup(record: np.void, terms: np.ndarray, branches: np.ndarray) -> int:
    """Write a category split's branch for each small index; return their number, or 0 if none."""
    if record["split_type"] != CATEGORY_SPLIT:
        return 0
    category_count = 0
    for term_index in range(record["term_start"], record["term_stop"]):
        category = terms[term_index, 0]
        if not category_count <= category < len(branches) or category != np.int32(category):
            return 0
        while category_count < category:
            branches[category_count] = ALL_CHILDREN
            category_count += 1
        branches[category_count] = terms[term_index, 1]
        category_count += 1
    return category_count


def evaluate_conditions(
    conditions: SplitConditions,
    flat_values: FlatValues,
    rows: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
) -> np.ndarray:
    """Return the branches of `rows[starts[c]:stops[c]]` under each condition `c`, concatenated."""
    branches = np.empty((stops - starts).sum(), np.int32)
    evaluate_condition_records(
        conditions.records,
        conditions.terms,
        conditions.surrogates,
        flat_values,
        rows,
        starts,
        stops,
        branches,
    )
    return branches


def route_to_children(
    conditions: SplitConditions,
    condition_indices: np.ndarray,
    branches: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    child_weights: np.ndarray,
    first_child: np.ndarray,
) -> RoutedRows:
    """Assign rows to children: first the rows with one branch, then the fractional rows.

    `branches` has one entry per row. See `route_fractional_rows` for the other parameters.
    """
    undivided_indices = np.flatnonzero(branches >= 0)
    undivided_nodes = (
        first_child[condition_indices[undivided_indices]] + branches[undivided_indices]
    )
    divided_indices = np.flatnonzero(branches < 0)
    divided = route_fractional_rows(
        conditions,
        condition_indices[divided_indices],
        values,
        rows[divided_indices],
        child_weights,
        first_child,
    )
    return RoutedRows(
        np.append(undivided_indices, divided_indices[divided.row_indices]),
        np.append(undivided_nodes, divided.nodes),
        np.append(np.ones(len(undivided_indices)), divided.fractions),
    )


def route_fractional_rows(
    conditions: SplitConditions,
    condition_indices: np.ndarray,
    values: np.ndarray,
    rows: np.ndarray,
    child_weights: np.ndarray,
    first_child: np.ndarray,
) -> RoutedRows:
    """Divide rows whose branch is negative between the children of their nodes.

    A value inside the band of a soft split is divided by its distance from the threshold. A missing
    value is divided in proportion to the children's weights, or equally if they are all zero.

    Parameters
    ----------
    conditions : SplitConditions
    condition_indices, rows : ndarray of shape (n_routed_rows,)
        Each row's index in `conditions`, and its index in `values`.
    values : ndarray of shape (n_rows, n_columns)
    child_weights : ndarray of shape (n_nodes,)
    first_child : ndarray of shape (n_conditions,)
        The children of condition `c` are the nodes `first_child[c] + branch`.
    """
    records = conditions[condition_indices].records
    child_counts = records["child_count"]
    row_indices = get_segment_ids(child_counts)
    branches = concatenate_ranges(0, child_counts)
    nodes = first_child[condition_indices][row_indices] + branches

    weights = child_weights[nodes]
    total_weights = np.add.reduceat(weights, lengths_to_offsets(child_counts)[:-1])
    if not total_weights.all():
        is_empty = total_weights == 0
        weights = np.where(is_empty[row_indices], 1, weights)
        total_weights = np.where(is_empty, child_counts, total_weights)
    fractions = weights / total_weights[row_indices]

    distances = values[rows, records["column"]] - records["threshold"]
    soft_mask = ((records["split_type"] == SOFT_SPLIT) & ~np.isnan(distances))[row_indices]
    if soft_mask.any():
        soft_indices = row_indices[soft_mask]
        half_widths = conditions.terms[records["term_start"][soft_indices], 0]
        shifts = distances[soft_indices] / (2 * half_widths)
        fractions[soft_mask] = 0.5 + np.where(branches[soft_mask] == 0, -shifts, shifts)

    keep_mask = fractions > 0
    return RoutedRows(row_indices[keep_mask], nodes[keep_mask], fractions[keep_mask])
