"""The mean absolute deviation from the median."""

import numpy as np

import dtframe

KEY = 0  # the fields of a heap item
WEIGHT = 1


@dtframe.criterion(
    tasks="regression",
    prefers={"leaf": "median"},
    scale=lambda parent: np.sqrt(parent.variances).sum(axis=0),
)
def absolute_error(split: dtframe.Split) -> np.ndarray:
    """The decrease in the mean absolute deviation from the median (Breiman et al. 1984)."""
    return split.running_decrease(_compute_running_deviations) / split.parent.size


def _compute_running_deviations(rows: dtframe.Rows, offsets: np.ndarray) -> np.ndarray:
    """Return for each row the weighted sum of |y - median| over its run, up to that row."""
    deviations = np.zeros(len(rows))
    for y in np.ascontiguousarray(rows.y.T):
        _add_running_deviations(y, rows.weights, offsets, deviations)
    return deviations


@dtframe.kernel
def _add_running_deviations(
    y: np.ndarray, weights: np.ndarray, offsets: np.ndarray, deviations: np.ndarray
) -> None:
    """Add the running deviations of one output. Run `i` is `y[offsets[i]:offsets[i + 1]]`.

    Two min-heaps track the median. `lower` holds the negated values up to the median, so that the
    median is on top, and `upper` holds the values above it.
    """
    lower = np.empty((len(y), 2))
    upper = np.empty((len(y), 2))
    for run in range(len(offsets) - 1):
        lower_count = 0
        upper_count = 0
        weight_difference = 0.0  # the weight in `lower` minus that in `upper`
        sum_difference = 0.0  # the same for the weighted sums of the values
        for row in range(offsets[run], offsets[run + 1]):
            value = y[row] - y[offsets[run]]  # the shift keeps a large mean from costing digits
            weight = weights[row]
            if lower_count and value > -lower[0, KEY]:
                _push_item(upper, upper_count, value, weight)
                upper_count += 1
                weight_difference -= weight
                sum_difference -= weight * value
            else:
                _push_item(lower, lower_count, -value, weight)
                lower_count += 1
                weight_difference += weight
                sum_difference += weight * value

            # Rebalance until `lower` has at least half of the weight, and less without its top.
            while weight_difference < 0 and upper_count:
                value = upper[0, KEY]
                weight = upper[0, WEIGHT]
                upper_count -= 1
                _pop_item(upper, upper_count)
                _push_item(lower, lower_count, -value, weight)
                lower_count += 1
                weight_difference += 2 * weight
                sum_difference += 2 * weight * value
            while weight_difference >= 2 * lower[0, WEIGHT] and lower_count > 1:
                value = -lower[0, KEY]
                weight = lower[0, WEIGHT]
                lower_count -= 1
                _pop_item(lower, lower_count)
                _push_item(upper, upper_count, value, weight)
                upper_count += 1
                weight_difference -= 2 * weight
                sum_difference -= 2 * weight * value

            median = -lower[0, KEY]
            deviations[row] += median * weight_difference - sum_difference


@dtframe.kernel
def _push_item(heap: np.ndarray, size: int, key: float, weight: float) -> None:
    """Insert an item into a binary min-heap that has `size` items."""
    index = size
    while index:
        parent = (index - 1) >> 1
        if heap[parent, KEY] <= key:
            break
        heap[index, KEY] = heap[parent, KEY]
        heap[index, WEIGHT] = heap[parent, WEIGHT]
        index = parent
    heap[index, KEY] = key
    heap[index, WEIGHT] = weight


@dtframe.kernel
def _pop_item(heap: np.ndarray, size: int) -> None:
    """Remove the item with the minimum key, which leaves `size` items."""
    key = heap[size, KEY]
    weight = heap[size, WEIGHT]
    index = 0
    while 2 * index + 1 < size:
        child = 2 * index + 1
        child += heap[child + 1, KEY] < heap[child, KEY]  # the item at `size` is still readable
        if heap[child, KEY] >= key:
            break
        heap[index, KEY] = heap[child, KEY]
        heap[index, WEIGHT] = heap[child, WEIGHT]
        index = child
    heap[index, KEY] = key
    heap[index, WEIGHT] = weight
