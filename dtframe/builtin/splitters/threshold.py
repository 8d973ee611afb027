"""Threshold splits of numeric and ordered columns."""

from typing import Literal

import numpy as np

import dtframe

ORDERED_KINDS = ("numeric", "ordered")

PRINTED_DIGITS = 15  # any decimal with this many significant digits survives conversion to float64
MAX_EXACT_EXPONENT = 22  # 1e22 is the highest power of ten that float64 holds exactly
ROUNDING_ERROR = 2.0**-51  # relative; two machine epsilons


def _get_candidate_family(at: str, equal: str) -> Literal["thresholds"] | None:
    return "thresholds" if at == "midpoint" and equal == "left" else None


@dtframe.splitter(kinds=ORDERED_KINDS, candidates=_get_candidate_family)
def threshold(
    segments: dtframe.Segments,
    at: Literal["midpoint", "lower"] = "midpoint",
    equal: Literal["left", "right"] = "left",
) -> dtframe.SplitResults:
    """The best threshold between two adjacent values.

    Parameters
    ----------
    at : {"midpoint", "lower"}, default="midpoint"
        Where the threshold lies: midway between the two values, or on the lower one.
    equal : {"left", "right"}, default="left"
        The child that receives a value equal to the threshold. "right" requires `at="midpoint"`.
    """
    if at == "lower" and equal == "right":
        raise dtframe.UserError(
            "The splitter 'threshold' needs equal='left' with at='lower'; got equal='right'."
        )
    is_strict = equal == "right"
    best_thresholds = segments.find_best_thresholds()

    def build_conditions(segment_indices: np.ndarray) -> dtframe.SplitConditions:
        lower, upper = segments.get_adjacent_values(best_thresholds, segment_indices)
        if at == "lower":
            thresholds = np.where(np.isnan(upper), np.inf, lower)
        else:
            thresholds = compute_midpoints(lower, upper, is_strict)
        return dtframe.SplitConditions.from_arrays(
            dtframe.THRESHOLD_SPLIT,
            segments.column_indices[segment_indices],
            threshold=thresholds,
            missing_child=best_thresholds.missing_children[segment_indices],
            is_strict=is_strict,
        )

    return dtframe.SplitResults(
        best_thresholds.scores, best_thresholds.candidate_counts, build_conditions
    )


@dtframe.splitter(kinds=ORDERED_KINDS, candidates="thresholds")
def best(segments: dtframe.Segments) -> dtframe.SplitResults:
    """scikit-learn's name for `threshold`."""
    return threshold(segments)


@dtframe.splitter(kinds=ORDERED_KINDS, sorts=False)
def random(segments: dtframe.Segments, rng: np.random.Generator) -> dtframe.SplitResults:
    """One threshold, drawn uniformly from the node's range (Geurts, Ernst and Wehenkel 2006)."""
    minima, maxima = segments.get_value_ranges()
    fractions = rng.random(len(segments))
    draws = np.maximum(minima, minima * (1 - fractions) + maxima * fractions)
    thresholds = np.where(draws < maxima, draws, minima)  # a draw may round up to the maximum

    # A constant column can only separate the missing values, with an infinite threshold.
    is_constant = minima == maxima
    thresholds[is_constant] = np.inf
    is_splittable = (minima < maxima) | (is_constant & segments.can_isolate_missing)
    segment_indices = np.flatnonzero(is_splittable)
    conditions = dtframe.SplitConditions.from_arrays(
        dtframe.THRESHOLD_SPLIT,
        segments.column_indices[segment_indices],
        threshold=thresholds[segment_indices],
    )
    return segments.score_conditions(conditions, segment_indices)


def compute_midpoints(lower: np.ndarray, upper: np.ndarray, strict: bool = False) -> np.ndarray:
    """Return thresholds that separate each `lower` value from its `upper` value.

    The threshold is +inf where `upper` is NaN, which separates the missing values. With `strict`,
    a value equal to the threshold goes right.
    """
    midpoints = np.empty(len(lower))
    _write_midpoints(lower, upper, strict, midpoints)
    return midpoints


@dtframe.kernel
def _write_midpoints(lower: np.ndarray, upper: np.ndarray, strict: bool, out: np.ndarray) -> None:
    for i in range(len(out)):
        if np.isnan(upper[i]):
            out[i] = np.inf
            continue
        midpoint = lower[i] / 2 + upper[i] / 2

        # In floating point the midpoint of 0.3 and 0.6 is just below 0.45, yet it prints as 0.45,
        # so the value 0.45 must go left. Use the printed value if only rounding separates the two.
        magnitude = max(abs(lower[i]), abs(upper[i]))
        decimals = PRINTED_DIGITS - 1 - np.floor(np.log10(magnitude))
        if 0 <= decimals <= MAX_EXACT_EXPONENT:
            printed = np.rint(midpoint * 10.0**decimals) / 10.0**decimals
            margin = printed - midpoint if strict else midpoint - printed
            is_rounding = abs(margin) <= magnitude * ROUNDING_ERROR
            is_routed_as_printed = 0 < margin <= abs(midpoint) * ROUNDING_ERROR
            if is_rounding and not is_routed_as_printed and lower[i] < printed < upper[i]:
                midpoint = printed

        if not lower[i] < midpoint < upper[i]:  # no float lies between the two
            midpoint = upper[i] if strict else lower[i]
        out[i] = midpoint
