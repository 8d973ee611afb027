"""Column selection by leave-one-out cross-validation within the node.

Removing a row of weight w from a child of weight W and mean m lowers the child's squared error by
w W / (W - w) |y - m|^2. The best split without each row therefore follows from the sums with it.

A split's *score* here is the sum over its children of W |m|^2, so a higher one means a lower
squared error. *Boundary* `b` separates the first `b + 1` distinct values from the others.
"""

import numpy as np

import dtframe
from dtframe import TIE_TOLERANCE
from dtframe.builtin.selectors.category_counts import count_categories

MERIT_DECIMALS = 10  # columns whose losses differ only by rounding tie
NO_LABEL = -1
NO_BOUNDARY = -1

# The last axis of `value_sums`: the weight, then the weighted sum of each output.
WEIGHT = 0
FIRST_SUM = 1

# The last axis of `children`, which is (side, boundary, field). Only side 0 holds the score.
SCORE = 0
CHILD_WEIGHT = 1
FIRST_MEAN = 2

# The last axis of `blocks`, which is (side, block of consecutive boundaries, field).
MAX_SCORE = 0
MIN_WEIGHT = 1
MAX_MEAN_DISTANCE = 2  # from the mean at the block's first boundary


@dtframe.selector
def leave_one_out(columns: dtframe.CandidateColumns, stop: bool = True) -> np.ndarray:
    """The column with the lowest leave-one-out error (Painsky and Rosset 2017).

    For each row, the column's best binary split by squared error (for classification, Gini) is
    found on the other rows, and the row is predicted by the child that it falls in. A row with a
    missing value, or with a category that no other row has, is predicted by the whole node. The
    criterion and the splitter then split the selected column.

    Parameters
    ----------
    stop : bool, default=True
        Whether a node becomes a leaf if no column has a lower error than not splitting.
    """
    rows = columns.rows
    row_offsets = columns.row_offsets
    row_counts = np.diff(row_offsets)
    y = _center_targets(columns)
    is_classification = bool(columns.table.schema.target.classes)
    labels = rows.y if is_classification else np.full(len(rows), NO_LABEL, np.int32)
    is_categorical = count_categories(columns.table.schema) > 0

    node_weights = columns.nodes.size.repeat(row_counts)
    squared_errors = rows.weights * (y * y).sum(axis=1)
    unsplit_losses = squared_errors * dtframe.divide(node_weights, node_weights - rows.weights) ** 2
    node_errors = np.add.reduceat(squared_errors, row_offsets[:-1])
    tolerances = TIE_TOLERANCE * node_errors

    node_indices = np.arange(len(columns.nodes))
    loss_decreases = np.empty(columns.column_indices.shape)
    for slot, column_indices in enumerate(columns.column_indices):
        order = columns.argsort_rows(node_indices, column_indices)
        _compute_loss_decreases(
            columns.get_values(slot)[order],
            y[order],
            rows.weights[order],
            labels[order],
            unsplit_losses[order],
            row_offsets,
            is_categorical[column_indices],
            tolerances,
            loss_decreases[slot],
        )
    merits = np.round(loss_decreases / node_errors, MERIT_DECIMALS)
    if stop:
        merits = np.where(merits > 0, merits, -np.inf)
    return columns.select_highest_splittable(merits)


def _center_targets(columns: dtframe.CandidateColumns) -> np.ndarray:
    """Return the (row, output) targets minus their node's mean. Classes are one-hot encoded."""
    target = columns.table.schema.target
    y = np.eye(target.width)[columns.rows.y] if target.classes else columns.rows.y
    y = y - columns.nodes.means.T.repeat(np.diff(columns.row_offsets), axis=0)
    return y[:, 1:] if len(target.classes) == 2 else y  # of two indicators, one is redundant


@dtframe.kernel
def _compute_loss_decreases(
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    unsplit_losses: np.ndarray,
    row_offsets: np.ndarray,
    is_categorical: np.ndarray,
    tolerances: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write by how much one column lowers each node's leave-one-out loss; -inf if it is constant.

    The first five arrays have one entry per row. Node `i` has the rows from `row_offsets[i]` to
    `row_offsets[i + 1]`, sorted by `x` with missing values last.
    """
    output_count = y.shape[1]
    for node in range(len(out)):
        row = row_offsets[node]
        row_stop = row_offsets[node + 1]
        value_offsets = np.empty(row_stop - row + 1, np.int64)  # the rows of each distinct value
        value_count = 0
        while row < row_stop and not np.isnan(x[row]):
            if value_count == 0 or x[row] != x[row - 1]:
                value_offsets[value_count] = row
                value_count += 1
            row += 1
        value_offsets[value_count] = row
        if value_count < 2:
            out[node] = -np.inf
            continue

        value_sums = np.zeros((value_count, FIRST_SUM + output_count))
        for value in range(value_count):
            for i in range(value_offsets[value], value_offsets[value + 1]):
                _add_row(value_sums[value], y[i], weights[i])
        if is_categorical[node]:
            out[node] = _sum_category_decreases(
                y, weights, labels, unsplit_losses, value_offsets, value_sums, tolerances[node]
            )
        else:
            out[node] = _sum_threshold_decreases(
                x, y, weights, labels, unsplit_losses, value_offsets, value_sums, tolerances[node]
            )


@dtframe.kernel
def _add_row(sums: np.ndarray, y: np.ndarray, weight: float) -> None:
    sums[WEIGHT] += weight
    for output in range(len(y)):
        sums[FIRST_SUM + output] += weight * y[output]


@dtframe.kernel
def _sum_threshold_decreases(
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    unsplit_losses: np.ndarray,
    value_offsets: np.ndarray,
    value_sums: np.ndarray,
    tolerance: float,
) -> float:
    """Return the loss decrease of one node on an ordered column."""
    value_count = len(value_sums)
    children = _compute_children(value_sums)
    blocks, best_boundary = _compute_block_bounds(children)
    # Rows with the same value, class and weight have the same loss, so it is cached by class.
    cached_weights = np.zeros(y.shape[1] + 1)
    cached_losses = np.zeros(y.shape[1] + 1)
    total_decrease = 0.0
    for value in range(value_count):
        start = value_offsets[value]
        stop = value_offsets[value + 1]
        # Without its only row a value disappears, and the two boundaries next to it become one
        # threshold midway between its neighbors. Exclude the one that puts it on the wrong side.
        excluded_boundary = NO_BOUNDARY
        if stop - start == 1 and 0 < value < value_count - 1:
            goes_left = x[start] <= x[start - 1] / 2 + x[start + 1] / 2
            excluded_boundary = value - 1 if goes_left else value
        for label in range(len(cached_weights)):
            cached_weights[label] = 0.0
        for i in range(start, stop):
            label = labels[i]
            if label == NO_LABEL or cached_weights[label] != weights[i]:
                cached_weights[label] = weights[i]
                cached_losses[label] = _compute_threshold_loss(
                    children,
                    blocks,
                    best_boundary,
                    value,
                    excluded_boundary,
                    y[i],
                    weights[i],
                    tolerance,
                )
            if not np.isnan(cached_losses[label]):
                total_decrease += unsplit_losses[i] - cached_losses[label]
    return total_decrease


@dtframe.kernel
def _compute_children(value_sums: np.ndarray) -> np.ndarray:
    """Return the score of each boundary, and the weight and means on each side of it."""
    boundary_count = len(value_sums) - 1
    output_count = value_sums.shape[1] - FIRST_SUM
    children = np.zeros((2, boundary_count, FIRST_MEAN + output_count))
    cumulative = np.zeros((2, value_sums.shape[1]))  # from the left end, and from the right end
    for step in range(boundary_count):
        for side in range(2):
            boundary = boundary_count - 1 - step if side else step
            for statistic in range(value_sums.shape[1]):
                cumulative[side, statistic] += value_sums[boundary + side, statistic]
            children[side, boundary, CHILD_WEIGHT] = cumulative[side, WEIGHT]
            for output in range(output_count):
                output_sum = cumulative[side, FIRST_SUM + output]
                mean = output_sum / cumulative[side, WEIGHT]
                children[side, boundary, FIRST_MEAN + output] = mean
                children[0, boundary, SCORE] += mean * output_sum
    return children


@dtframe.kernel
def _compute_block_bounds(children: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the bounds of each block of sqrt(n) boundaries, and the best boundary on all rows."""
    boundary_count = children.shape[1]
    block_length = int(np.sqrt(boundary_count))
    blocks = np.zeros((2, (boundary_count + block_length - 1) // block_length, 3))
    best_boundary = 0
    for boundary in range(boundary_count):
        score = children[0, boundary, SCORE]
        if score > children[0, best_boundary, SCORE]:
            best_boundary = boundary
        first = boundary - boundary % block_length
        for side in range(2):
            bounds = blocks[side, boundary // block_length]
            bounds[MAX_SCORE] = max(bounds[MAX_SCORE], score)
            weight = children[side, boundary, CHILD_WEIGHT]
            bounds[MIN_WEIGHT] = weight if boundary == first else min(bounds[MIN_WEIGHT], weight)
            squared_distance = 0.0
            for field in range(FIRST_MEAN, children.shape[2]):
                difference = children[side, boundary, field] - children[side, first, field]
                squared_distance += difference**2
            bounds[MAX_MEAN_DISTANCE] = max(bounds[MAX_MEAN_DISTANCE], np.sqrt(squared_distance))
    return blocks, best_boundary


@dtframe.kernel
def _compute_threshold_loss(
    children: np.ndarray,
    blocks: np.ndarray,
    best_boundary: int,
    value: int,
    excluded_boundary: int,
    y: np.ndarray,
    weight: float,
    tolerance: float,
) -> float:
    """Return one row's loss under the best threshold without it; NaN if there is none.

    A block is skipped if its upper bound is below the score of `best_boundary`.
    """

    def compute_squared_distance(side: int, boundary: int) -> float:
        total = 0.0
        for output in range(len(y)):
            total += (y[output] - children[side, boundary, FIRST_MEAN + output]) ** 2
        return total

    def evaluate_boundary(boundary: int) -> tuple[float, float]:
        """Return the score without the row, up to a constant, and the row's loss."""
        side = int(value > boundary)
        size = children[side, boundary, CHILD_WEIGHT]
        if boundary == excluded_boundary or size <= weight * (1 + TIE_TOLERANCE):
            return -np.inf, np.nan
        decrease = weight * size / (size - weight) * compute_squared_distance(side, boundary)
        return children[0, boundary, SCORE] + decrease, decrease * size / (size - weight)

    boundary_count = children.shape[1]
    block_length = int(np.sqrt(boundary_count))
    min_score = evaluate_boundary(best_boundary)[0] - 2 * tolerance
    best_score = -np.inf
    best_loss = np.nan
    for block in range(blocks.shape[1]):
        first = block * block_length
        side = int(value > first)
        min_size = blocks[side, block, MIN_WEIGHT]
        changes_side = first < value < first + block_length
        if min_size > weight and not changes_side:
            max_distance = np.sqrt(compute_squared_distance(side, first))
            max_distance += blocks[side, block, MAX_MEAN_DISTANCE]
            max_decrease = weight * min_size / (min_size - weight) * max_distance**2
            if blocks[side, block, MAX_SCORE] + max_decrease < max(min_score, best_score):
                continue
        for boundary in range(first, min(first + block_length, boundary_count)):
            score, loss = evaluate_boundary(boundary)
            if score > best_score + tolerance:
                best_score = score
                best_loss = loss
    return best_loss


@dtframe.kernel
def _sum_category_decreases(
    y: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    unsplit_losses: np.ndarray,
    value_offsets: np.ndarray,
    value_sums: np.ndarray,
    tolerance: float,
) -> float:
    """Return the loss decrease of one node on a categorical column."""
    output_count = y.shape[1]
    category_count = len(value_sums)
    orders = np.empty((output_count, category_count), np.int64)
    for output in range(output_count):
        for category in range(category_count):
            orders[output, category] = category
    cached_weights = np.zeros(output_count + 1)  # by class, as for an ordered column
    cached_losses = np.zeros(output_count + 1)
    total_decrease = 0.0
    for category in range(category_count):
        start = value_offsets[category]
        stop = value_offsets[category + 1]
        if stop - start == 1:  # no other row has this category
            continue
        for label in range(len(cached_weights)):
            cached_weights[label] = 0.0
        for i in range(start, stop):
            label = labels[i]
            if label == NO_LABEL or cached_weights[label] != weights[i]:
                cached_weights[label] = weights[i]
                cached_losses[label] = _compute_category_loss(
                    value_sums, orders, category, y[i], weights[i], tolerance
                )
            if not np.isnan(cached_losses[label]):
                total_decrease += unsplit_losses[i] - cached_losses[label]
    return total_decrease


@dtframe.kernel
def _compute_category_loss(
    sums: np.ndarray,
    orders: np.ndarray,
    row_category: int,
    y: np.ndarray,
    weight: float,
    tolerance: float,
) -> float:
    """Return one row's loss under the best split without it, with categories sorted by their mean.

    `orders` is (output, position), and is sorted again in place. `sums` is restored on return.
    """
    statistic_count = sums.shape[1]
    buffer = np.zeros((3, statistic_count))
    original_sums = buffer[0]
    total = buffer[1]
    left = buffer[2]
    for statistic in range(statistic_count):
        original_sums[statistic] = sums[row_category, statistic]
    _add_row(sums[row_category], y, -weight)
    for category in range(len(sums)):
        for statistic in range(statistic_count):
            total[statistic] += sums[category, statistic]

    best_score = -np.inf
    best_loss = np.nan
    for output, order in enumerate(orders):
        _sort_by_mean(order, sums, FIRST_SUM + output)
        is_row_left = False
        for statistic in range(statistic_count):
            left[statistic] = 0.0
        for category in order[:-1]:
            is_row_left |= category == row_category
            left[WEIGHT] += sums[category, WEIGHT]
            score = 0.0
            loss = 0.0
            for statistic in range(FIRST_SUM, statistic_count):
                left[statistic] += sums[category, statistic]
                right_sum = total[statistic] - left[statistic]
                left_mean = left[statistic] / left[WEIGHT]
                right_mean = right_sum / (total[WEIGHT] - left[WEIGHT])
                score += left_mean * left[statistic] + right_mean * right_sum
                prediction = left_mean if is_row_left else right_mean
                loss += weight * (y[statistic - FIRST_SUM] - prediction) ** 2
            if score > best_score + tolerance:
                best_score = score
                best_loss = loss

    for statistic in range(statistic_count):
        sums[row_category, statistic] = original_sums[statistic]
    return best_loss


@dtframe.subkernel
def _sort_by_mean(order: np.ndarray, sums: np.ndarray, statistic: int) -> None:
    """Sort the categories in `order` by insertion, since few of them move from row to row."""
    for unsorted_position in range(1, len(order)):
        category = order[unsorted_position]
        mean = sums[category, statistic] / sums[category, WEIGHT]
        position = unsorted_position
        while position:
            previous = order[position - 1]
            if not sums[previous, statistic] / sums[previous, WEIGHT] > mean:
                break
            order[position] = previous
            position -= 1
        order[position] = category
