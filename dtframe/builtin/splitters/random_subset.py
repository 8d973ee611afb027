"""Random binary splits of a column's categories."""

import numpy as np

import dtframe


@dtframe.splitter
def random_subset(
    categories: dtframe.Categories, rng: np.random.Generator
) -> dtframe.CategoryGrouping:
    """One random split of the categories into two subsets (Geurts, Ernst and Wehenkel 2006)."""
    ranks = rng.random((categories.category_count, len(categories))).argsort(axis=0)
    subset_sizes = rng.integers(1, categories.category_count, len(categories))
    is_in_subset = ranks < subset_sizes
    goes_right = is_in_subset != is_in_subset[0]  # the first category always goes left
    return categories.score_grouping(goes_right.astype(np.int64))
