"""Conditional inference: a test selects the column, and only that column is searched."""

from typing import Literal

import numpy as np

import dtframe
from dtframe.builtin.p_values import compute_chi_square_log_sf
from dtframe.builtin.selectors.category_counts import count_categories


@dtframe.selector
def permutation_test(
    columns: dtframe.CandidateColumns,
    alpha: dtframe.Probability = 0.05,
    adjust: Literal["sidak", "bonferroni", "none"] = "sidak",
    tries: dtframe.Count = 2,
    weight_unit: float = 1.0,
) -> np.ndarray:
    """The column with the lowest p-value for its association with the target, if significant.

    Hothorn, Hornik and Zeileis (2006). Each column gets the quadratic permutation test, in its
    chi-square limit, on the rows in which it is not missing. A row of weight 2 counts as two rows.
    Multiple outputs are tested separately, and the lowest p-value is used. `tree.notes` holds each
    split's `statistic` and `p_value`.

    Parameters
    ----------
    alpha : float, default=0.05
        The significance level. A node becomes a leaf if every adjusted p-value is above it.
    adjust : {"sidak", "bonferroni", "none"}, default="sidak"
        The correction for the number of tests in the node.
    tries : int, default=2
        The maximum number of columns to search. If a column has no admissible split, the next most
        significant one is searched.
    """
    output_statistics, output_log_p = _test_columns(columns, weight_unit)
    test_counts = np.isfinite(output_log_p).sum(axis=(0, 1))
    best_outputs = output_log_p.argmin(axis=0, keepdims=True)
    statistics = np.take_along_axis(output_statistics, best_outputs, axis=0)[0]
    log_p_values = output_log_p.min(axis=0)

    p_values = np.exp(np.minimum(log_p_values, 0))
    if adjust == "sidak":
        p_values = -np.expm1(test_counts * np.log1p(-p_values))  # 1 - (1 - p)^n
    elif adjust == "bonferroni":
        p_values = np.minimum(test_counts * p_values, 1)
    columns.notes.update(statistic=statistics, p_value=p_values)
    merits = np.where(p_values <= alpha, -log_p_values, -np.inf)
    return columns.select_highest_splittable(merits, tries)


def _test_columns(
    columns: dtframe.CandidateColumns, weight_unit: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the statistics and ln p as (output, slot, node); NaN and +inf if there is no test."""
    rows = columns.rows
    schema = columns.table.schema
    category_counts = count_categories(schema)
    outputs = np.array(rows.y.reshape(len(rows), -1).T, np.float64, order="C")
    weights = rows.weights / weight_unit
    statistics = np.empty((len(outputs), *columns.column_indices.shape))
    log_p_values = np.empty(statistics.shape)
    for slot, column_indices in enumerate(columns.column_indices):
        values = columns.get_values(slot)
        for output, targets in enumerate(outputs):
            _test_nodes(
                values,
                category_counts[column_indices],
                targets,
                len(schema.target.classes),
                weights,
                columns.row_offsets,
                statistics[output, slot],
                log_p_values[output, slot],
            )
    return statistics, log_p_values


@dtframe.kernel
def _test_nodes(
    values: np.ndarray,
    category_counts: np.ndarray,
    targets: np.ndarray,
    class_count: int,
    weights: np.ndarray,
    row_offsets: np.ndarray,
    statistics: np.ndarray,
    log_p_values: np.ndarray,
) -> None:
    """Write each node's statistic, (n - 1) times the sum of the squared canonical correlations.

    `values`, `targets` and `weights` have one entry per row; the other arrays have one per node. A
    category count or class count of 0 denotes a numeric variable.
    """
    x_buffer = np.empty(len(values))
    y_buffer = np.empty(len(values))
    weight_buffer = np.empty(len(values))
    for node in range(len(category_counts)):
        row_count = 0
        total_weight = 0.0
        for i in range(row_offsets[node], row_offsets[node + 1]):
            if not np.isnan(values[i]):
                x_buffer[row_count] = values[i]
                y_buffer[row_count] = targets[i]
                weight_buffer[row_count] = weights[i]
                row_count += 1
                total_weight += weights[i]
        x = x_buffer[:row_count]
        y = y_buffer[:row_count]
        w = weight_buffer[:row_count]
        x_dof = _encode_variable(x, category_counts[node], w, total_weight)
        y_dof = _encode_variable(y, class_count, w, total_weight)
        if x_dof < 1 or y_dof < 1:
            statistics[node] = np.nan
            log_p_values[node] = np.inf
            continue

        # A categorical variable has one 0/1 dimension per category, and a numeric one has one.
        is_x_categorical = category_counts[node] > 0
        is_y_categorical = class_count > 0
        x_dimensions = x_dof + 1 if is_x_categorical else 1
        y_dimensions = y_dof + 1 if is_y_categorical else 1
        products = np.zeros((x_dimensions, y_dimensions))
        x_squares = np.zeros(x_dimensions)
        y_squares = np.zeros(y_dimensions)
        for i in range(row_count):
            j = int(x[i]) if is_x_categorical else 0
            k = int(y[i]) if is_y_categorical else 0
            x_value = 1.0 if is_x_categorical else x[i]
            y_value = 1.0 if is_y_categorical else y[i]
            products[j, k] += w[i] * x_value * y_value
            x_squares[j] += w[i] * x_value * x_value
            y_squares[k] += w[i] * y_value * y_value

        squared_correlations = 0.0
        for j in range(x_dimensions):
            for k in range(y_dimensions):
                expected = 0.0  # a numeric variable is centered
                if is_x_categorical and is_y_categorical:
                    expected = x_squares[j] * y_squares[k] / total_weight
                deviation = products[j, k] - expected
                squared_correlations += deviation**2 / x_squares[j] / y_squares[k]
        statistics[node] = max(total_weight - 1, 0.0) * squared_correlations
        log_p_values[node] = compute_chi_square_log_sf(statistics[node], float(x_dof * y_dof))


@dtframe.kernel
def _encode_variable(
    values: np.ndarray, category_count: int, weights: np.ndarray, total_weight: float
) -> int:
    """Renumber categories or center numbers, in place, and return the degrees of freedom."""
    if category_count:
        return _renumber_categories(values, category_count) - 1
    minimum = np.inf
    maximum = -np.inf
    for value in values:
        minimum = min(minimum, value)
        maximum = max(maximum, value)
    if not minimum < maximum:
        return 0
    total = 0.0
    for i in range(len(values)):
        values[i] = (values[i] - minimum) / (maximum - minimum)  # so that squares cannot overflow
        total += weights[i] * values[i]
    for i in range(len(values)):
        values[i] -= total / total_weight
    return 1


@dtframe.kernel
def _renumber_categories(codes: np.ndarray, category_count: int) -> int:
    """Number the codes that occur consecutively from 0, in place, and return how many there are."""
    ranks = np.zeros(category_count, np.int64)  # from 1, by first occurrence; 0 until then
    present_count = 0
    for i in range(len(codes)):
        code = int(codes[i])
        if not ranks[code]:
            present_count += 1
            ranks[code] = present_count
        codes[i] = ranks[code] - 1
    return present_count
