"""The splits of CHAID: categories are merged until the remaining groups differ significantly."""

from dataclasses import replace
from functools import cache
from math import comb
from typing import Annotated

import numpy as np
from annotated_types import Interval

import dtframe
from dtframe import TIE_TOLERANCE
from dtframe.builtin.p_values import ROW_COUNT, WEIGHT, compute_group_sums, compute_log_p_value

CategoryCount = Annotated[int, Interval(ge=2, le=200)]  # more would overflow the grouping count

MAX_ENUMERATED_SIZE = 10  # a larger unordered group is only split as one category against the rest
RESPLIT_MARGIN = 1e-6  # relative; a `resplit` of `alpha` or more would undo each merge
LOG_P_TOLERANCE = 1000 * TIE_TOLERANCE  # tail probabilities have more rounding error than sums
NO_GROUP = -1

# Kass's predictor types, which determine the groups that may be merged.
FREE = 0  # any two
MONOTONIC = 1  # adjacent ones
FLOATING = 2  # adjacent ones, or any group with the last category, which holds the missing values


@dtframe.splitter
def merged_levels(
    categories: dtframe.Categories,
    alpha: dtframe.Share = 0.05,
    resplit: dtframe.Probability = 0.049,
    most_levels: CategoryCount = 100,
) -> dtframe.CategoryGrouping:
    """Merge similar categories until all groups differ, with a branch for each group (Kass 1980).

    The test is the chi-square test for classification and the F test for regression. A group that
    is too small to be a child is merged with the most similar group.

    Parameters
    ----------
    alpha : float, default=0.05
        The two most similar groups are merged while their p-value is above this.
    resplit : float, default=0.049
        A merged group is split again if the p-value of its best binary split is below this. 0
        disables that step.
    most_levels : int, default=100
        If a node has more categories than this, those with the least weight start as one group.
    """
    predictor_types = np.full(len(categories), FREE)
    return _merge_categories(categories, predictor_types, alpha, resplit, most_levels)


@dtframe.splitter(kinds=("numeric", "ordered"))
def merged_bins(
    segments: dtframe.Segments,
    bins: CategoryCount = 10,
    alpha: dtframe.Share = 0.05,
    resplit: dtframe.Probability = 0.049,
) -> dtframe.SplitResults:
    """Bin the column, then merge adjacent bins as `merged_levels` merges categories (Kass 1980).

    If the missing policy searches missing values, they may join any group or form their own.

    Parameters
    ----------
    bins : int, default=10
        The number of bins, which have equal weight in the tree's training rows.
    alpha : float, default=0.05
        The two most similar adjacent groups are merged while their p-value is above this.
    resplit : float, default=0.049
        A merged group is split again if the p-value of its best binary split is below this. 0
        disables that step.
    """

    def merge_adjacent(categories: dtframe.Categories) -> dtframe.CategoryGrouping:
        has_missing_values = np.isnan(categories.values[-1])
        predictor_types = np.where(has_missing_values, FLOATING, MONOTONIC)
        max_count = categories.category_count
        return _merge_categories(categories, predictor_types, alpha, resplit, max_count)

    root_edges = segments.root_samples.get_bin_edges(bins)
    bin_edges = root_edges[segments.root_indices, segments.column_indices]  # (segment, bin)
    results = segments.merge_values(bin_edges=bin_edges).group_categories(merge_adjacent)

    def build_conditions(segment_indices: np.ndarray) -> dtframe.SplitConditions:
        groupings = results.build_conditions(segment_indices)
        return _convert_to_intervals(groupings, bin_edges[segment_indices])

    return replace(results, build_conditions=build_conditions)


def _convert_to_intervals(
    groupings: dtframe.SplitConditions, bin_edges: np.ndarray
) -> dtframe.SplitConditions:
    """Convert category splits that list one value of each bin into interval or threshold splits."""
    groupings = groupings.compact()
    records = groupings.records
    values, children = groupings.terms.T
    term_counts = records["term_stop"] - records["term_start"]
    term_conditions = np.arange(len(records)).repeat(term_counts)

    # An interval ends at the last bin of each run of bins that go to the same child.
    is_last_term = np.append(term_conditions[1:] != term_conditions[:-1], True)
    interval_ends = np.flatnonzero(is_last_term | np.append(children[1:] != children[:-1], True))
    condition_indices = term_conditions[interval_ends]
    bin_indices = (bin_edges[condition_indices] < values[interval_ends, None]).sum(axis=1)
    upper_edges = bin_edges[condition_indices, bin_indices]
    upper_edges[is_last_term[interval_ends]] = np.inf
    conditions = dtframe.SplitConditions.from_arrays(
        dtframe.INTERVAL_SPLIT,
        records["column"],
        child_count=records["child_count"],
        missing_child=records["missing_child"],
        terms=np.column_stack([upper_edges, children[interval_ends]]),
        term_counts=np.bincount(condition_indices),
    )

    is_binary = records["child_count"] == 2
    first_terms = conditions.records["term_start"][is_binary]
    conditions.records["split_type"][is_binary] = dtframe.THRESHOLD_SPLIT
    conditions.records["threshold"][is_binary] = upper_edges[first_terms]
    conditions.records["term_stop"][is_binary] = first_terms
    return conditions


def _merge_categories(
    categories: dtframe.Categories,
    predictor_types: np.ndarray,
    alpha: float,
    resplit: float,
    max_category_count: int,
) -> dtframe.CategoryGrouping:
    """Return each segment's grouping, with Kass's multiplier as its candidate count."""
    if resplit >= alpha:
        resplit = alpha * (1 - RESPLIT_MARGIN)
    sums, pooled_indices = _pool_rare_categories(
        compute_group_sums(categories.split), max_category_count
    )
    is_classification = bool(categories.split.target.classes)
    min_child_sizes = np.ascontiguousarray(categories.min_child_sizes.T) * (1 - TIE_TOLERANCE)
    groups = np.empty(sums.shape[:2], np.int64)
    _merge_segments(
        sums,
        is_classification,
        predictor_types,
        np.log(alpha),
        np.log(resplit),
        min_child_sizes,
        groups,
    )
    children = np.take_along_axis(groups, pooled_indices, axis=1).T
    multipliers = _count_groupings(sums.shape[1])[predictor_types, groups.max(axis=1) + 1]
    return replace(categories.score_grouping(children), candidate_counts=multipliers)


def _pool_rare_categories(sums: np.ndarray, max_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Pool the lightest categories of (segment, category, statistic) sums, to leave `max_count`.

    Return the pooled sums, and the new index of each (segment, category).
    """
    segment_count, category_count, statistic_count = sums.shape
    if category_count <= max_count:
        return sums, np.arange(category_count)[None]
    weight_ranks = np.argsort(-sums[..., WEIGHT], kind="stable").argsort()
    pooled_indices = np.minimum(weight_ranks, max_count - 1)
    pooled_sums = np.zeros((segment_count, max_count, statistic_count))
    np.add.at(pooled_sums, (np.arange(segment_count)[:, None], pooled_indices), sums)
    return pooled_sums, pooled_indices


@cache
def _count_groupings(category_count: int) -> np.ndarray:
    """Return Kass's multipliers: the number of groupings, by (predictor type, group count)."""
    n = category_count
    counts = np.zeros((3, n + 1))
    counts[FREE, 0] = 1
    for _ in range(n):  # Stirling numbers of the second kind
        counts[FREE] = np.arange(n + 1) * counts[FREE] + np.append(0, counts[FREE, :-1])
    for k in range(2, n + 1):
        counts[MONOTONIC, k] = comb(n - 1, k - 1)
        counts[FLOATING, k] = comb(n - 2, k - 2) + k * comb(n - 2, k - 1)
    return counts


@dtframe.kernel
def _merge_segments(
    all_sums: np.ndarray,
    is_classification: bool,
    predictor_types: np.ndarray,
    log_alpha: float,
    log_resplit: float,
    min_child_sizes: np.ndarray,
    all_groups: np.ndarray,
) -> None:
    """Write the group of each (segment, category), numbered consecutively from 0.

    `all_sums` is (segment, category, statistic), and `min_child_sizes` is (segment, 2) with rows
    and weight. During merging, a group is identified by the index of its first category.
    """
    category_count, statistic_count = all_sums.shape[1:]
    group_sums = np.empty((category_count, statistic_count))
    pair_sums = np.empty((2, statistic_count))  # a buffer for the two groups under test
    pair_log_p = np.empty((category_count, category_count))  # a cache; NaN until computed
    for segment in range(len(all_sums)):
        sums = all_sums[segment]
        groups = all_groups[segment]
        predictor_type = predictor_types[segment]
        for category in range(category_count):
            groups[category] = category
        for category in range(category_count):
            _update_group(sums, groups, category, group_sums, pair_log_p)

        group_count = category_count
        remaining_resplits = category_count  # guarantees termination
        while group_count > 2:
            first, second, log_p = _find_most_similar(
                group_sums,
                is_classification,
                predictor_type,
                groups,
                NO_GROUP,
                pair_log_p,
                pair_sums,
            )
            if log_p <= log_alpha:  # all groups differ, so only undersized ones are still merged
                undersized = _find_undersized(group_sums, groups, min_child_sizes[segment])
                if undersized == NO_GROUP:
                    break
                first, second, _ = _find_most_similar(
                    group_sums,
                    is_classification,
                    predictor_type,
                    groups,
                    undersized,
                    pair_log_p,
                    pair_sums,
                )
                remaining_resplits = 0
            for category in range(category_count):
                if groups[category] == second:
                    groups[category] = first
            group_count -= 1

            if remaining_resplits and log_resplit > -np.inf:
                new_group = _resplit_group(
                    sums, is_classification, predictor_type, groups, first, log_resplit, pair_sums
                )
                if new_group != NO_GROUP:
                    group_count += 1
                    remaining_resplits -= 1
                    _update_group(sums, groups, new_group, group_sums, pair_log_p)
            _update_group(sums, groups, first, group_sums, pair_log_p)
        _renumber_groups(groups)


@dtframe.kernel
def _update_group(
    sums: np.ndarray, groups: np.ndarray, group: int, group_sums: np.ndarray, pair_log_p: np.ndarray
) -> None:
    """Recompute the sums of a group that has changed, and invalidate its cached p-values."""
    for statistic in range(group_sums.shape[1]):
        group_sums[group, statistic] = 0.0
    for category in range(len(groups)):
        pair_log_p[group, category] = np.nan
        pair_log_p[category, group] = np.nan
        if groups[category] == group:
            for statistic in range(group_sums.shape[1]):
                group_sums[group, statistic] += sums[category, statistic]


@dtframe.subkernel
def _find_undersized(group_sums: np.ndarray, groups: np.ndarray, min_sizes: np.ndarray) -> int:
    """Return the lightest group with too few rows or too little weight, or NO_GROUP."""
    lightest = NO_GROUP
    for group in range(len(groups)):
        if groups[group] != group:
            continue
        weight = group_sums[group, WEIGHT]
        is_undersized = group_sums[group, ROW_COUNT] < min_sizes[0] or weight < min_sizes[1]
        if is_undersized and (lightest == NO_GROUP or weight < group_sums[lightest, WEIGHT]):
            lightest = group
    return lightest


@dtframe.subkernel
def _renumber_groups(groups: np.ndarray) -> None:
    """Replace each group's identifier, the index of its first category, by its rank."""
    group_count = 0
    for category in range(len(groups)):
        if groups[category] == category:
            groups[category] = group_count
            group_count += 1
        else:
            groups[category] = groups[groups[category]]


@dtframe.kernel
def _find_most_similar(
    group_sums: np.ndarray,
    is_classification: bool,
    predictor_type: int,
    groups: np.ndarray,
    required_group: int,
    pair_log_p: np.ndarray,
    pair_sums: np.ndarray,
) -> tuple[int, int, float]:
    """Return the two mergeable groups with the highest p-value, and its logarithm.

    One of them is `required_group`, unless that is NO_GROUP.
    """
    category_count = len(groups)
    best_first = NO_GROUP
    best_second = NO_GROUP
    best_log_p = -np.inf
    for first in range(category_count):
        if groups[first] != first:
            continue
        is_adjacent = True
        for second in range(first + 1, category_count):
            if groups[second] != second:
                continue
            is_floating = predictor_type == FLOATING and second == category_count - 1
            is_mergeable = is_adjacent or is_floating or predictor_type == FREE
            is_adjacent = False
            is_required = first == required_group or second == required_group
            if not is_mergeable or (required_group != NO_GROUP and not is_required):
                continue
            if np.isnan(pair_log_p[first, second]):
                for statistic in range(group_sums.shape[1]):
                    pair_sums[0, statistic] = group_sums[first, statistic]
                    pair_sums[1, statistic] = group_sums[second, statistic]
                pair_log_p[first, second] = compute_log_p_value(pair_sums, is_classification)
            if _is_higher(pair_log_p[first, second], best_log_p):
                best_first = first
                best_second = second
                best_log_p = pair_log_p[first, second]
    return best_first, best_second, best_log_p


@dtframe.kernel
def _resplit_group(
    sums: np.ndarray,
    is_classification: bool,
    predictor_type: int,
    groups: np.ndarray,
    group: int,
    log_resplit: float,
    pair_sums: np.ndarray,
) -> int:
    """Apply the most significant binary split of a group, if its ln p is below `log_resplit`.

    Return the new group, or NO_GROUP.
    """
    members = np.empty(len(groups), np.int64)
    size = 0
    for category in range(len(groups)):
        if groups[category] == group:
            members[size] = category
            size += 1
    if size <= 2:  # its only split is the merge that was just made
        return NO_GROUP
    has_floating = predictor_type == FLOATING and groups[-1] == group

    def is_moved(candidate: int, position: int) -> bool:
        """Return whether a candidate separates the member at `position` from the first member."""
        if predictor_type == FREE:
            if size <= MAX_ENUMERATED_SIZE:
                return ((2 * candidate + 2) >> position) & 1 == 1  # the even, nonzero bit masks
            return (position == candidate) != (candidate == 0)
        # The first `size - 1` candidates split the order. The rest repeat them, but leave the
        # floating category with the first member.
        if has_floating and position == size - 1:
            return candidate < size - 1
        return position > candidate % (size - 1)

    if predictor_type != FREE:
        candidate_count = 2 * size - 3 if has_floating else size - 1
    elif size <= MAX_ENUMERATED_SIZE:
        candidate_count = 2 ** (size - 1) - 1
    else:
        candidate_count = size

    best_candidate = -1
    best_log_p = log_resplit
    for candidate in range(candidate_count):
        for statistic in range(pair_sums.shape[1]):
            pair_sums[0, statistic] = 0.0
            pair_sums[1, statistic] = 0.0
        for position in range(size):
            side = int(is_moved(candidate, position))
            for statistic in range(pair_sums.shape[1]):
                pair_sums[side, statistic] += sums[members[position], statistic]
        log_p = compute_log_p_value(pair_sums, is_classification)
        if _is_higher(best_log_p, log_p):
            best_candidate = candidate
            best_log_p = log_p
    if best_candidate < 0:
        return NO_GROUP

    new_group = NO_GROUP
    for position in range(size):
        if is_moved(best_candidate, position):
            if new_group == NO_GROUP:
                new_group = members[position]
            groups[members[position]] = new_group
    return new_group


@dtframe.kernel
def _is_higher(log_p: float, other_log_p: float) -> bool:
    """Return whether `log_p` exceeds `other_log_p` by more than rounding error."""
    return log_p - LOG_P_TOLERANCE * (1 - log_p) > other_log_p
