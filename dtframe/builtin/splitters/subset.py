"""The best binary split of a column's categories."""

from functools import cache, reduce
from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval

import dtframe

MAX_OUTPUT_ORDERS = 8  # the heuristic sorts the categories by at most this many classes or outputs
POWER_ITERATIONS = 12
KEY_DECIMALS = 11  # sort keys that differ only by rounding tie


def _get_candidate_family(only_in_order: bool) -> Literal["subsets"] | None:
    return None if only_in_order else "subsets"


@dtframe.splitter(candidates=_get_candidate_family)
def subset(
    categories: dtframe.Categories,
    enumerate_up_to: Annotated[int, Interval(ge=2, le=16)] = 10,
    only_in_order: bool = False,
) -> dtframe.CategoryGrouping:
    """The best split of the categories into two subsets.

    With two classes or one output, and a criterion that declares `class_edges`, the best subsets
    are a split of the categories sorted by their mean target (Breiman et al. 1984), unless a limit
    on child size excludes that split. Otherwise all subsets are tried if there are few categories.

    With many categories the search is a heuristic. It sorts them along the first principal
    component of their means (Coppersmith, Hong and Hosking 1999) and by the proportion of each
    large class, and it tries each category against the rest.

    Parameters
    ----------
    enumerate_up_to : int, default=10
        The maximum number of categories in a node for which all subsets are tried; at most 16.
    only_in_order : bool, default=False
        Whether two classes or one output always use the best split of the sorted categories, as in
        rpart.
    """
    category_count = categories.category_count
    if category_count == 2:
        return categories.score_multiway()
    can_enumerate = category_count <= enumerate_up_to
    shifts = categories.split.shifts  # (category, output, segment)
    has_one_dimension = shifts.shape[1] == (2 if categories.split.target.classes else 1)

    if has_one_dimension:
        order = _argsort_categories(shifts[:, -1])
        may_miss_optimum = can_enumerate and categories.has_child_limits
        if only_in_order or (categories.is_criterion_convex and not may_miss_optimum):
            return categories.find_best_in_order(order)
        if can_enumerate:
            return categories.find_best_subset(_enumerate_subsets(category_count), order)
        orders = [order]
    elif can_enumerate:
        order = np.arange(category_count)[:, None].repeat(len(categories), axis=1)
        return categories.find_best_subset(_enumerate_subsets(category_count), order)
    else:
        orders = _make_heuristic_orders(categories.split)

    groupings = [categories.find_best_in_order(order) for order in orders]
    groupings.append(categories.find_best_one_vs_rest())
    return reduce(categories.choose_better, groupings)


def _argsort_categories(keys: np.ndarray) -> np.ndarray:
    """Return the stable order of the (category, segment) keys within each segment."""
    scales = abs(keys).max(axis=0)
    rounded_keys = np.round(keys / np.where(scales > 0, scales, 1), KEY_DECIMALS)
    return np.argsort(rounded_keys, axis=0, kind="stable")


@cache
def _enumerate_subsets(category_count: int) -> np.ndarray:
    """Return every binary split as a (candidate, position) mask of the right child.

    The splits that preserve the order come first, so that they win ties.
    """
    all_masks = np.arange(2, 2**category_count, 2)  # even: the first category always goes left
    ordered_masks = 2**category_count - 2 ** np.arange(1, category_count)
    masks = np.append(ordered_masks, np.setdiff1d(all_masks, ordered_masks))
    return ((masks[:, None] >> np.arange(category_count)) & 1).astype(bool)


def _make_heuristic_orders(split: dtframe.Split) -> list[np.ndarray]:
    """Return orders by the first principal component, and by each major class or output."""
    # Axes: c is the category, o the output and s the segment.
    between_squares = np.einsum("cs,cos,cos->os", split.sizes, split.shifts, split.shifts)
    importances = split.parent.means if split.target.classes else between_squares
    major_outputs = np.argsort(-importances, axis=0, kind="stable")[:MAX_OUTPUT_ORDERS]
    keys = [_project_on_principal_axis(split, between_squares.argmax(axis=0))]
    keys += [split.shifts[:, outputs, np.arange(len(split))] for outputs in major_outputs]
    return [_argsort_categories(key) for key in keys]


def _project_on_principal_axis(split: dtframe.Split, initial_outputs: np.ndarray) -> np.ndarray:
    """Return the (category, segment) first principal component of the means, by power iteration."""
    projections = split.shifts[:, initial_outputs, np.arange(len(split))]
    for _ in range(POWER_ITERATIONS):
        axis = np.einsum("cs,cos->os", split.sizes * projections, split.shifts)
        scales = abs(axis).max(axis=0)
        axis /= np.where(scales > 0, scales, 1)
        projections = np.einsum("os,cos->cs", axis, split.shifts)
    return projections
