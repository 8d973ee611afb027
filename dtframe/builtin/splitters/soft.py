"""Soft splits: a row near the threshold belongs partly to each child."""

from dataclasses import replace

import numpy as np

import dtframe
from dtframe.builtin.splitters.threshold import threshold

# A split stays hard if its node holds less than this fraction of its average row. Each soft split
# copies rows into both children, so this bounds the memory.
MIN_MEAN_MEMBERSHIP = 1 / 8
# It also stays hard if its smaller child gets fewer rows, which would be divided without end.
MIN_CHILD_ROWS = 1 / 2


@dtframe.splitter(kinds=("numeric",))
def soft(segments: dtframe.Segments, width: dtframe.Positive = 0.5) -> dtframe.SplitResults:
    """The best threshold, with a band in which a row goes to both children (Olaru, Wehenkel 2003).

    A row's membership in the left child falls linearly from 1 to 0 across the band. The criterion
    scores the hard split at the same threshold.

    Parameters
    ----------
    width : float, default=0.5
        How far the band extends to each side of the threshold, in standard deviations of the column
        within the node.
    """
    hard_results = threshold(segments)

    def build_conditions(segment_indices: np.ndarray) -> dtframe.SplitConditions:
        records = hard_results.build_conditions(segment_indices).records
        thresholds = records["threshold"]
        selected = segments.take(segment_indices)
        rows, row_offsets = selected.get_rows()
        entry_counts = np.diff(row_offsets)
        values = segments.table.values[rows.index, selected.column_indices.repeat(entry_counts)]

        half_widths = width * _compute_deviations(selected, values, rows.weights, row_offsets)
        fractions = _compute_smaller_fractions(thresholds, values, rows.weights, row_offsets)
        row_counts = segments.parent.rows[segment_indices]  # the sum of the memberships
        is_soft = (
            (row_counts >= MIN_MEAN_MEMBERSHIP * entry_counts)
            & (fractions * row_counts >= MIN_CHILD_ROWS)
            & np.isfinite(thresholds)
            & np.isfinite(half_widths)
            & (half_widths > 0)
        )
        return dtframe.SplitConditions.from_arrays(
            np.where(is_soft, dtframe.SOFT_SPLIT, dtframe.THRESHOLD_SPLIT),
            records["column"],
            threshold=thresholds,
            missing_child=records["missing_child"],
            terms=np.column_stack([half_widths, np.zeros(len(half_widths))])[is_soft],
            term_counts=is_soft.astype(np.int64),
        )

    return replace(hard_results, build_conditions=build_conditions)


def _compute_smaller_fractions(
    thresholds: np.ndarray, values: np.ndarray, weights: np.ndarray, row_offsets: np.ndarray
) -> np.ndarray:
    """Return the fraction of each segment's weight on the lighter side of its threshold."""
    row_thresholds = thresholds.repeat(np.diff(row_offsets))
    left_weights = np.add.reduceat(weights * (values <= row_thresholds), row_offsets[:-1])
    right_weights = np.add.reduceat(weights * (values > row_thresholds), row_offsets[:-1])
    return np.minimum(left_weights, right_weights) / (left_weights + right_weights)


def _compute_deviations(
    segments: dtframe.Segments, values: np.ndarray, weights: np.ndarray, row_offsets: np.ndarray
) -> np.ndarray:
    """Return the weighted standard deviation of each segment's non-missing values."""
    row_starts = row_offsets[:-1]
    row_counts = np.diff(row_offsets)
    minima, maxima = segments.get_value_ranges()
    ranges = maxima - minima
    x = (values - minima.repeat(row_counts)) / ranges.repeat(row_counts)  # squares stay finite
    weights = weights * ~np.isnan(x)
    x = np.nan_to_num(x)
    total_weights = np.add.reduceat(weights, row_starts)
    x -= (np.add.reduceat(weights * x, row_starts) / total_weights).repeat(row_counts)
    return ranges * np.sqrt(np.add.reduceat(weights * x * x, row_starts) / total_weights)
