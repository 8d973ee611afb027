"""The numeric features that MARS derives from the columns, and their candidate knots."""

from math import log

import numpy as np

import dtframe

MAX_INDICATORS = 100  # per categorical column, for its most frequent categories
MAX_OFFSET_RATIO = 100  # of a column's minimum to its range; beyond it, as for dates, it is shifted
SPAN_ALPHA = 0.05  # in equations 43 and 45 of Friedman (1991), which space the knots
INTERACTION_END_SPAN_FACTOR = 3


class Features:
    """A numeric column is one feature. A category, or a value being missing, is an indicator.

    Attributes
    ----------
    factors : list of Factor
        The definition of each feature.
    columns : ndarray of shape (feature,)
        The column that each feature reads.
    fill_values : ndarray of shape (column,)
        What replaces a missing value: the mean, or the most frequent category.
    value_ranges : ndarray of shape (column, 2)
        The minimum and maximum.
    row_order, sorted_values, scaled_values : ndarray of shape (feature, position)
        The rows by descending value, their values, and those values scaled to [0, 1].
    """

    def __init__(self, rows: dtframe.Rows) -> None:
        column_count = len(rows.table.schema.columns)
        self.fill_values = np.zeros(column_count)
        self.value_ranges = np.zeros((column_count, 2))
        self.factors: list[dtframe.Factor] = []
        for column in range(column_count):
            self._add_column(rows, column)
        self.columns = np.array([factor.column for factor in self.factors], np.int64)

        self.row_order = np.empty((len(self), len(rows)), np.uint32)
        self.sorted_values = np.empty(self.row_order.shape)
        for feature, factor in enumerate(self.factors):
            unshifted = factor._replace(knot=0.0) if factor.form == "linear" else factor
            values = unshifted.evaluate(rows.values, self.fill_values)
            order = np.argsort(values, kind="stable")[::-1]
            self.row_order[feature] = order
            self.sorted_values[feature] = values[order]
        minima = self.sorted_values[:, -1:]
        maxima = self.sorted_values[:, :1]
        ranges = np.where(maxima > minima, maxima - minima, 1)
        self.scaled_values = (self.sorted_values - minima) / ranges

    def __len__(self) -> int:
        return len(self.factors)

    def list_knots(
        self, feature: int, active_mask: np.ndarray, is_interaction: bool, max_count: int
    ) -> np.ndarray:
        """Return the positions of the knots below a parent that is nonzero in `active_mask`.

        As in earth, knots are `min_span` rows apart and `end_span` rows from either end. The last
        position is the minimum, where the hinge is the linear feature itself.
        """
        values = self.sorted_values[feature]
        row_count = len(active_mask)
        active_count = int(active_mask.sum())
        run_term = -log(-log(1 - SPAN_ALPHA))
        min_span = int((run_term + log(len(self) * active_count)) / (2.5 * log(2)))
        min_span = max(min_span, 1, active_count // max_count)
        end_span = int(3 - np.log2(SPAN_ALPHA / len(self)))
        if is_interaction:
            end_span *= INTERACTION_END_SPAN_FACTOR
        end_span = max(1, min(end_span, row_count // 2 - 1))

        # The knots are centered between the two end spans.
        inner_count = max(0, row_count - 2 * end_span)
        leftover = inner_count if inner_count <= min_span else inner_count % min_span or min_span
        first_knot = end_span + leftover // 2

        positions = np.flatnonzero(active_mask[self.row_order[feature]]) + 1
        max_value = values[positions[0] - 1]
        positions = positions[positions < row_count - end_span]
        positions = positions[values[positions] < max_value][first_knot - 1 :: min_span]
        knots = values[positions]
        is_distinct = (np.diff(knots, prepend=max_value) != 0) & (knots > values[-1])
        return np.append(positions[is_distinct], row_count - 1)

    def _add_column(self, rows: dtframe.Rows, column: int) -> None:
        missing_mask = np.isnan(rows.values[:, column])
        values = rows.values[~missing_mask, column]
        weights = rows.weights[~missing_mask]
        if not len(values):
            return
        minimum = values.min()
        maximum = values.max()
        self.value_ranges[column] = (minimum, maximum)
        if rows.table.schema.columns[column].kind == "categorical":
            self._add_indicators(column, values.astype(np.int64), weights)
        else:
            mean = np.average(values, weights=weights)
            self.fill_values[column] = np.clip(mean, minimum, maximum)
            if minimum < maximum:
                is_shifted = abs(minimum) > MAX_OFFSET_RATIO * (maximum - minimum)
                origin = float(minimum) if is_shifted else 0.0
                self.factors.append(dtframe.Factor(column, "linear", origin))
        if missing_mask.any():
            self.factors.append(dtframe.Factor(column, "missing"))

    def _add_indicators(self, column: int, codes: np.ndarray, weights: np.ndarray) -> None:
        category_weights = np.bincount(codes, weights)
        kept_count = min(MAX_INDICATORS, (category_weights > 0).sum())
        most_frequent = np.argsort(-category_weights, kind="stable")[:kept_count]
        self.fill_values[column] = most_frequent[0]
        categories = np.sort(most_frequent)
        if len(categories) <= 2:  # one indicator determines the other
            categories = categories[1:]
        # The indicator of a single row would act as its identifier.
        categories = categories[np.bincount(codes)[categories] > 1]
        self.factors += [dtframe.Factor(column, "level", float(code)) for code in categories]
