"""Surrogate splits: splits on other columns that replace a split whose column is missing.

The *agreement* of a surrogate is the weight that it sends to the same child as the primary split.
"""

import numpy as np

import dtframe
from dtframe import TIE_TOLERANCE
from dtframe.builtin.splitters.threshold import compute_midpoints

MAX_BLOCK_CELLS = 1 << 18  # rows x columns that are sorted at once
MIN_SIDE_ROWS = 2  # rows that a surrogate threshold must send to each side
AGREEMENT_DECIMALS = 10  # agreements that differ only by rounding tie

# The last axis of `results`, which holds the best surrogate of each (column, node).
AGREEMENT = 0
LOWER_VALUE = 1  # the last three are for thresholds: the two adjacent values,
UPPER_VALUE = 2
IS_REVERSED = 3  # and whether the lower values go to the lighter child
RESULT_FIELD_COUNT = 4

# The last axis of `assignments`, which holds the child of each category, by column and node.
COLUMN = 0
NODE = 1
CATEGORY = 2
CHILD = 3
ASSIGNMENT_FIELD_COUNT = 4


def _has_only_missing_values(rows: dtframe.Rows) -> np.ndarray:
    return np.isnan(rows.values).all(axis=1)


@dtframe.missing_policy(skips=_has_only_missing_values)
def surrogate(
    missing_values: dtframe.MissingValues, most: dtframe.Count = 5, min_misses: dtframe.Whole = 0
) -> dtframe.SplitConditions:
    """The splits on other columns that best predict the split, and then the heaviest child.

    Breiman, Friedman, Olshen and Stone (1984). A surrogate must agree with the primary split on
    more weight than the heaviest child has. A threshold surrogate chooses between the node's two
    heaviest children. A row in which every value is missing is excluded from training.

    Parameters
    ----------
    most : int, default=5
        The maximum number of surrogates per node.
    min_misses : int, default=0
        The number of rows that a categorical surrogate must misroute in order to be kept. rpart
        requires 2.
    """
    records = missing_values.conditions.records
    node_count = len(records)
    columns = missing_values.table.schema.columns
    is_categorical = np.array([column.kind == "categorical" for column in columns])
    two_heaviest = _rank_children(missing_values, missing_values.child_weights, 2)
    results, assignments = _search_columns(missing_values, is_categorical, two_heaviest, min_misses)
    node_indices, column_indices = _select_surrogates(missing_values, results[..., AGREEMENT], most)

    threshold_indices = np.flatnonzero(~is_categorical[column_indices])
    threshold_columns = column_indices[threshold_indices]
    threshold_nodes = node_indices[threshold_indices]
    threshold_surrogates = _build_threshold_surrogates(
        threshold_columns,
        results[threshold_columns, threshold_nodes],
        two_heaviest[:, threshold_nodes],
    )
    category_indices = np.flatnonzero(is_categorical[column_indices])
    category_surrogates = _build_category_surrogates(
        column_indices[category_indices], node_indices[category_indices], assignments, node_count
    )
    surrogates = dtframe.SplitConditions.concatenate([threshold_surrogates, category_surrogates])
    surrogates = surrogates[np.append(threshold_indices, category_indices).argsort()]
    surrogates.records["child_count"] = records["child_count"][node_indices]

    records["missing_child"] = missing_values.heaviest_children
    surrogate_counts = np.bincount(node_indices, minlength=node_count)
    return missing_values.conditions.with_surrogates(surrogates, surrogate_counts)


def _search_columns(
    missing_values: dtframe.MissingValues,
    is_categorical: np.ndarray,
    two_heaviest: np.ndarray,
    min_misses: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the `results` of every column and node, and the category `assignments`."""
    rows = missing_values.rows
    row_offsets = missing_values.row_offsets
    row_children = missing_values.row_children
    child_counts = np.diff(missing_values.child_offsets)
    preferred_children = _find_highest_mean_children(missing_values, rows)
    heaviest, second_heaviest = two_heaviest.repeat(np.diff(row_offsets), axis=1)
    signs = (row_children == heaviest).astype(np.float64) - (row_children == second_heaviest)
    signed_weights = rows.weights * signs
    values = missing_values.table.values
    flat_values = dtframe.flatten_values(values)

    column_count = len(is_categorical)
    results = np.zeros((column_count, len(child_counts), RESULT_FIELD_COUNT))
    assignments = [np.empty((0, ASSIGNMENT_FIELD_COUNT))]
    block_size = max(1, MAX_BLOCK_CELLS // len(rows))
    for block_start in range(0, column_count, block_size):
        block = np.arange(block_start, min(block_start + block_size, column_count))
        orders, is_new_value = missing_values.argsort_rows(block)
        for block_index, column in enumerate(block):
            if is_categorical[column]:
                buffer = np.empty((len(rows), ASSIGNMENT_FIELD_COUNT))
                assignment_count = _search_categories(
                    values[:, column][rows.index],
                    column,
                    orders[block_index],
                    row_offsets,
                    row_children,
                    rows.weights,
                    child_counts,
                    preferred_children,
                    min_misses,
                    results[column],
                    buffer,
                )
                assignments.append(buffer[:assignment_count].copy())
            else:
                _search_thresholds(
                    flat_values,
                    column,
                    rows.index,
                    orders[block_index],
                    is_new_value[block_index],
                    row_offsets,
                    signed_weights,
                    results[column],
                )
    return results, np.concatenate(assignments)


def _select_surrogates(
    missing_values: dtframe.MissingValues, agreements: np.ndarray, max_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the node and column of each surrogate, by node and then by decreasing agreement."""
    heaviest_children = missing_values.child_offsets[:-1] + missing_values.heaviest_children
    majority_weights = missing_values.child_weights[heaviest_children]
    improvements = np.round(agreements / majority_weights - 1, AGREEMENT_DECIMALS).T
    primary_columns = missing_values.conditions.records["column"]
    improvements[np.arange(len(primary_columns)), primary_columns] = 0
    ranked_columns = np.argsort(-improvements, axis=1, kind="stable")[:, :max_count]
    node_indices, ranks = np.nonzero(np.take_along_axis(improvements, ranked_columns, axis=1) > 0)
    return node_indices, ranked_columns[node_indices, ranks]


def _find_highest_mean_children(
    missing_values: dtframe.MissingValues, rows: dtframe.Rows
) -> np.ndarray:
    """Return each node's child with the highest mean of the first output or the class index."""
    children = missing_values.flat_row_children
    has_child = children >= 0
    weighted_targets = rows.weights * rows.y.reshape(len(rows), -1)[:, 0]
    child_weights = missing_values.child_weights
    sums = np.bincount(children[has_child], weighted_targets[has_child], len(child_weights))
    return _rank_children(missing_values, dtframe.divide(sums, child_weights), 1)[0]


def _rank_children(
    missing_values: dtframe.MissingValues, keys: np.ndarray, count: int
) -> np.ndarray:
    """Return (rank, node): each node's `count` children with the highest keys."""
    offsets = missing_values.child_offsets
    child_nodes = np.arange(len(offsets) - 1).repeat(np.diff(offsets))
    order = np.lexsort((keys, child_nodes))
    return order[offsets[1:] - 1 - np.arange(count)[:, None]] - offsets[:-1]


def _build_threshold_surrogates(
    column_indices: np.ndarray, results: np.ndarray, two_heaviest: np.ndarray
) -> dtframe.SplitConditions:
    """Return interval splits, because unlike threshold splits they can name any two children."""
    thresholds = compute_midpoints(
        results[:, LOWER_VALUE].copy(), results[:, UPPER_VALUE].copy(), strict=True
    )
    lower_children, upper_children = np.where(
        results[:, IS_REVERSED], two_heaviest[::-1], two_heaviest
    )
    last_edges = np.full(len(thresholds), np.inf)
    terms = np.column_stack([thresholds, lower_children, last_edges, upper_children])
    return dtframe.SplitConditions.from_arrays(
        dtframe.INTERVAL_SPLIT,
        column_indices,
        is_strict=True,
        terms=terms.reshape(-1, 2),
        term_counts=np.full(len(column_indices), 2),
    )


def _build_category_surrogates(
    column_indices: np.ndarray, node_indices: np.ndarray, assignments: np.ndarray, node_count: int
) -> dtframe.SplitConditions:
    """Return the category splits of these (column, node) pairs, from the sorted `assignments`."""
    keys = assignments[:, COLUMN] * node_count + assignments[:, NODE]
    requested_keys = column_indices * node_count + node_indices
    starts = keys.searchsorted(requested_keys)
    term_counts = keys.searchsorted(requested_keys, "right") - starts
    term_starts = term_counts.cumsum() - term_counts
    term_indices = np.arange(term_counts.sum()) + (starts - term_starts).repeat(term_counts)
    return dtframe.SplitConditions.from_arrays(
        dtframe.CATEGORY_SPLIT,
        column_indices,
        terms=assignments[term_indices, CATEGORY : CHILD + 1],
        term_counts=term_counts,
    )


@dtframe.kernel
def _search_thresholds(
    flat_values: tuple[np.ndarray, int, int],
    column: int,
    rows: np.ndarray,
    order: np.ndarray,
    is_new_value: np.ndarray,
    row_offsets: np.ndarray,
    signed_weights: np.ndarray,
    results: np.ndarray,
) -> None:
    """Write each node's best surrogate threshold on one column to the (node, field) `results`.

    A row's signed weight is positive in the heaviest child and negative in the second heaviest. The
    best threshold is where the cumulative signed weight is furthest from half of its total.
    """
    values, row_stride, column_stride = flat_values
    buffer = np.empty(len(order))

    def get_value(position: int) -> float:
        return values[rows[order[position]] * row_stride + column * column_stride]

    for node in range(len(results)):
        start = row_offsets[node]
        stop = row_offsets[node + 1]
        while start < stop and np.isnan(get_value(stop - 1)):
            stop -= 1

        # A threshold may lie before any position from `first` to `last`.
        first = start
        left_count = 0
        while first < stop and left_count < MIN_SIDE_ROWS:
            left_count += signed_weights[order[first]] != 0
            first += 1
        last = stop
        right_count = 0
        while start < last and right_count < MIN_SIDE_ROWS:
            last -= 1
            right_count += signed_weights[order[last]] != 0
        if first > last:
            continue

        node_order = order[start:stop]
        node_sums = buffer[start:stop]  # the signed weight before each position
        signed_total = 0.0
        total_weight = 0.0
        for i in range(len(node_order)):
            node_sums[i] = signed_total
            weight = signed_weights[node_order[i]]
            signed_total += weight
            total_weight += abs(weight)

        left_sums = buffer[first : last + 1]
        is_boundary = is_new_value[first : last + 1]
        half_total = signed_total / 2
        max_distance = -1.0
        for i in range(len(left_sums)):
            distance = abs(left_sums[i] - half_total) if is_boundary[i] else -1.0
            max_distance = distance if distance > max_distance else max_distance
        min_tied_distance = max_distance - TIE_TOLERANCE * total_weight
        for i in range(len(left_sums)):
            if abs(left_sums[i] - half_total) >= min_tied_distance and is_boundary[i]:
                results[node, AGREEMENT] = total_weight / 2 + max_distance
                results[node, LOWER_VALUE] = get_value(first + i - 1)
                results[node, UPPER_VALUE] = get_value(first + i)
                results[node, IS_REVERSED] = left_sums[i] < half_total
                break


@dtframe.kernel
def _search_categories(
    values: np.ndarray,
    column: int,
    order: np.ndarray,
    row_offsets: np.ndarray,
    row_children: np.ndarray,
    weights: np.ndarray,
    child_counts: np.ndarray,
    preferred_children: np.ndarray,
    min_misses: int,
    results: np.ndarray,
    assignments: np.ndarray,
) -> int:
    """Write each node's agreement and `assignments` for one column, and return how many there are.

    A category goes to the child that has most of its weight. A tie goes to the heavier child, and
    then to the node's preferred child.
    """
    assignment_count = 0
    for node in range(len(child_counts)):
        node_order = order[row_offsets[node] : row_offsets[node + 1]]
        child_count = child_counts[node]
        child_weights = np.zeros(child_count)
        for row in node_order:
            if row_children[row] >= 0 and not np.isnan(values[row]):
                child_weights[row_children[row]] += weights[row]
        default_child = _find_heaviest_child(child_weights, preferred_children[node])

        first_assignment = assignment_count
        misrouted_count = 0
        category_weights = np.zeros(child_count)  # of the current category, by child
        category_row_counts = np.zeros(child_count, np.int64)
        for i, row in enumerate(node_order):
            if np.isnan(values[row]):
                break
            if row_children[row] >= 0:
                category_weights[row_children[row]] += weights[row]
                category_row_counts[row_children[row]] += 1
            if i + 1 < len(node_order) and values[node_order[i + 1]] == values[row]:
                continue

            # This row is the last of its category.
            best_child = _find_heaviest_child(category_weights, default_child)
            if category_weights[best_child] > 0:
                results[node, AGREEMENT] += category_weights[best_child]
                assignments[assignment_count, COLUMN] = column
                assignments[assignment_count, NODE] = node
                assignments[assignment_count, CATEGORY] = values[row]
                assignments[assignment_count, CHILD] = best_child
                assignment_count += 1
            for child in range(child_count):
                if child != best_child:
                    misrouted_count += category_row_counts[child]
                category_weights[child] = 0.0
                category_row_counts[child] = 0
        if misrouted_count < min_misses:
            results[node, AGREEMENT] = 0.0
            assignment_count = first_assignment
    return assignment_count


@dtframe.subkernel
def _find_heaviest_child(weights: np.ndarray, default_child: int) -> int:
    """Return the index of the highest weight; `default_child` if that is tied for it."""
    heaviest = default_child
    for child in range(len(weights)):
        if weights[child] > weights[heaviest] * (1 + TIE_TOLERANCE):
            heaviest = child
    return heaviest
