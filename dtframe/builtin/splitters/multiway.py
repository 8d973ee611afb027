"""Splits that give single categories their own branch."""

import numpy as np

import dtframe


@dtframe.splitter
def multiway(categories: dtframe.Categories) -> dtframe.CategoryGrouping:
    """One branch for each category that occurs in the node."""
    return categories.score_multiway()


@dtframe.splitter(candidates="one_vs_rest")
def one_vs_rest(categories: dtframe.Categories) -> dtframe.CategoryGrouping:
    """One category against all the others."""
    return categories.find_best_one_vs_rest()


@dtframe.splitter(kinds=("ordered", "categorical"))
def every_level(segments: dtframe.Segments) -> dtframe.SplitResults:
    """One branch for each category of the column, even if it does not occur in the node.

    An empty branch predicts the same as its parent, as in ID3 and C4.5.
    """
    results = segments.group_categories(multiway)
    schema_counts = np.array([len(column.categories) for column in segments.table.schema.columns])

    def build_conditions(segment_indices: np.ndarray) -> dtframe.SplitConditions:
        column_indices = segments.column_indices[segment_indices]
        category_counts = schema_counts[column_indices]
        has_missing_values = segments.missing_counts[segment_indices] > 0
        has_missing_branch = has_missing_values & segments.can_isolate_missing[segment_indices]
        term_starts = category_counts.cumsum() - category_counts
        categories = np.arange(category_counts.sum()) - term_starts.repeat(category_counts)
        return dtframe.SplitConditions.from_arrays(
            dtframe.CATEGORY_SPLIT,
            column_indices,
            child_count=category_counts + has_missing_branch,
            missing_child=np.where(has_missing_branch, category_counts, dtframe.ALL_CHILDREN),
            terms=np.column_stack([categories, categories]),  # category i goes to child i
            term_counts=category_counts,
        )

    return dtframe.SplitResults(results.scores, results.candidate_counts, build_conditions)
