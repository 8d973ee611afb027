"""The threshold splits of C4.5."""

from typing import Literal

import numpy as np

import dtframe
from dtframe.builtin.splitters.threshold import ORDERED_KINDS, compute_midpoints

C45_RESOLUTION = 1e-5
MAX_MERGED_FRACTION = 0.25  # of a column's pairs of adjacent values


@dtframe.splitter(kinds=ORDERED_KINDS)
def cautious_threshold(
    segments: dtframe.Segments,
    share: dtframe.Probability = 0.1,
    at_most: dtframe.NonNegative = 25,
    resolution: dtframe.NonNegative | Literal["auto"] = "auto",
    weight_unit: float = 1.0,
) -> dtframe.SplitResults:
    """The best threshold that leaves a minimum weight in each child, as in C4.5 (Quinlan 1993).

    The threshold is the largest value among all training rows that does not exceed the midpoint of
    the two adjacent values.

    Parameters
    ----------
    share : float, default=0.1
        The minimum weight of a child, as a fraction of the node's weight per class.
    at_most : float, default=25
        An upper limit on that minimum weight, counted in rows.
    resolution : float or "auto", default="auto"
        Values that differ by no more than this are not separated. "auto" is C4.5's 1e-5 for a
        column in which that is only the last digit, and 0 for any other column.
    """
    resolutions = _choose_resolutions(segments) if resolution == "auto" else resolution
    if np.any(resolutions):
        segments = segments.merge_values(resolution=resolutions)
    class_count = max(len(segments.table.schema.target.classes), 1)
    min_weights = np.minimum(share * segments.parent.size / class_count, at_most * weight_unit)
    best_thresholds = segments.find_best_thresholds(min_weights)

    def build_conditions(segment_indices: np.ndarray) -> dtframe.SplitConditions:
        lower, upper = segments.get_adjacent_values(best_thresholds, segment_indices)
        midpoints = compute_midpoints(lower, upper)
        column_indices = segments.column_indices[segment_indices]
        observed_values = segments.root_samples.floor_to_observed(
            segments.root_indices[segment_indices], column_indices, midpoints
        )
        return dtframe.SplitConditions.from_arrays(
            dtframe.THRESHOLD_SPLIT,
            column_indices,
            threshold=np.where(midpoints < np.inf, observed_values, midpoints),
            missing_child=best_thresholds.missing_children[segment_indices],
        )

    return dtframe.SplitResults(
        best_thresholds.scores, best_thresholds.candidate_counts, build_conditions
    )


def _choose_resolutions(segments: dtframe.Segments) -> np.ndarray:
    """Return each segment's resolution: 0 where C4.5's would hide the structure of its column.

    That is the case if the column has finer digits, or if many adjacent values are that close.
    """
    max_spacings = (C45_RESOLUTION / 2, C45_RESOLUTION * 1.5, np.inf)
    root_counts = segments.root_samples.count_spacings(max_spacings)
    counts = root_counts[:, segments.root_indices, segments.column_indices]
    finer_count, merged_count, total_count = counts
    is_last_digit = (finer_count == 0) & (merged_count > 0)
    is_sparse = merged_count <= MAX_MERGED_FRACTION * total_count
    return np.where(is_last_digit & is_sparse, C45_RESOLUTION, 0.0)
